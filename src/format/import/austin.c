/*
 * Reads Austin's text. A line is one sample, such as `P12;T0:13;app.py:main:4 10083`. Its value is
 * microseconds or bytes, as the line `# mode:` says.
 */
#include <errno.h>

#include "base/text.h"
#include "format/import/spellings.h"
#include "format/import/stack_lines.h"
#include "profile/reader.h"

#define NS_PER_MICROSECOND 1000
#define MAX_METRICS 3
#define MAX_VALUES 5

enum mode {
    MODE_WALL,
    MODE_CPU,
    MODE_MEMORY,
    MODE_FULL,
    MODE_COUNT
};

static const struct {
    const char *name;
    size_t metric_count;
    struct value_names types[MAX_VALUES + 1];
    size_t shown;
} modes[MODE_COUNT] = {
    [MODE_WALL] = {"wall", 1, {SAMPLE_COUNTS, {"wall", "nanoseconds"}}, 1},
    [MODE_CPU] = {"cpu", 1, {SAMPLE_COUNTS, {"cpu", "nanoseconds"}}, 1},
    [MODE_MEMORY] = {"memory", 1, {{"memory", "bytes"}, {"released", "bytes"}}, 0},
    /* Its metrics are the time, whether the thread was idle, and the change of memory. */
    [MODE_FULL] = {"full",
                   3,
                   {SAMPLE_COUNTS,
                    {"wall", "nanoseconds"},
                    {"cpu", "nanoseconds"},
                    {"memory", "bytes"},
                    {"released", "bytes"}},
                   1},
};

struct reader {
    struct stack_lines lines;
    enum mode mode; /* MODE_COUNT until it is known */
    int64_t interval_ns, duration_ns;
};

static void reader_release(struct reader *reader)
{
    stack_lines_release(&reader->lines);
}

static bool is_sample(const char *text)
{
    size_t size = spelling_numbered(text, "P");

    return size > 0 && text_after(text + size, ";T");
}

bool import_is_austin(const char *text)
{
    text = text_after(text, TEXT_BYTE_ORDER_MARK) ?: text;
    for (; *(text += strspn(text, BLANKS "\r\n")) == '#'; text += strcspn(text, "\r\n")) {
        if (text_after(text, AUSTIN_FIRST_NOTE))
            return true;
    }
    return is_sample(text);
}

static int64_t to_ns(int64_t microseconds)
{
    int64_t ns;

    return __builtin_mul_overflow(microseconds, NS_PER_MICROSECOND, &ns) ? INT64_MAX : ns;
}

static int set_mode(struct reader *reader, enum mode mode)
{
    if (reader->mode != MODE_COUNT && reader->mode != mode)
        return stack_lines_refuse(&reader->lines, "changes the mode",
                                  "Give the recordings of each mode apart.");
    reader->mode = mode;
    return builder_set_types(reader->lines.builder.profile, modes[mode].types, modes[mode].shown);
}

static int64_t note_ns(const char *text, const char *key)
{
    return spelling_numbered(text, key) > 0 ? to_ns(strtoll(text + strlen(key), NULL, 10)) : 0;
}

/* Recordings that were joined repeat their notes. */
static int read_note(struct reader *reader, const char *text)
{
    const char *name = text_after(text, "# mode: ");

    reader->interval_ns = note_ns(text, "# interval: ") ?: reader->interval_ns;
    reader->duration_ns = profile_sum(reader->duration_ns, note_ns(text, "# duration: "));
    for (enum mode mode = 0; name && mode < MODE_COUNT; mode++) {
        if (strcmp(name, modes[mode].name) == 0)
            return set_mode(reader, mode);
    }
    return name ? stack_lines_refuse(&reader->lines, "names an unknown mode",
                                     "Record in wall, cpu, memory or full.")
                : 0;
}

/* Returns how many whole numbers the text is, with commas between them; or 0. */
static size_t parse_metrics(const char *text, int64_t out[MAX_METRICS])
{
    for (size_t count = 0; count < MAX_METRICS;) {
        char *end;

        errno = 0;
        out[count++] = strtoll(text, &end, 10);
        if (end == text || errno != 0 || out[count - 1] == INT64_MIN || (*end && *end != ','))
            break;
        if (!*end)
            return count;
        text = end + 1;
    }
    return 0;
}

static void split_growth(int64_t change_bytes, int64_t out[2])
{
    out[0] = change_bytes > 0 ? change_bytes : 0;
    out[1] = change_bytes < 0 ? -change_bytes : 0;
}

/* People strip the notes for flamegraph.pl. */
static int assume_mode(struct reader *reader, size_t metric_count)
{
    if (metric_count == 1)
        error_set(&reader->lines.import->caveat, 0,
                  "it is Austin's but lacks the line '# mode:', so its values are taken for "
                  "microseconds of wall time. Put '# mode: cpu' or '# mode: memory' first if they "
                  "are not.");
    return set_mode(reader, metric_count == 1 ? MODE_WALL : MODE_FULL);
}

static int read_sample(struct reader *reader)
{
    char *value = stack_lines_value(&reader->lines);
    int64_t metrics[MAX_METRICS] = {0};
    size_t count = parse_metrics(value, metrics);
    int result = reader->mode == MODE_COUNT ? assume_mode(reader, count) : 0;

    if (result < 0)
        return result;
    if (!is_sample(reader->lines.text + strspn(reader->lines.text, BLANKS)) ||
        count != modes[reader->mode].metric_count ||
        (reader->mode != MODE_MEMORY && metrics[0] < 0))
        return stack_lines_refuse(&reader->lines, "is not one of Austin's samples",
                                  "Remove it, or record with `austin -o FILE`.");

    int64_t values[MAX_VALUES] = {1, to_ns(metrics[0]), metrics[1] ? 0 : to_ns(metrics[0])};

    if (reader->mode == MODE_MEMORY)
        split_growth(metrics[0], values);
    else
        split_growth(metrics[2], values + 3);
    return stack_lines_add(&reader->lines, SPELLING_COLONS, value, values);
}

int import_austin(struct import *import)
{
    auto_with(reader_release) struct reader reader = {stack_lines_start(import),
                                                      .mode = MODE_COUNT};
    int result = 0;

    while (result == 0 && (result = stack_lines_next(&reader.lines)) > 0) {
        const char *text = reader.lines.text + strspn(reader.lines.text, BLANKS);

        result = text[0] == '#' || !text[0] ? read_note(&reader, text) : read_sample(&reader);
    }
    if (result == 0 && reader.mode == MODE_COUNT)
        result = set_mode(&reader, MODE_WALL);
    /* Without a period, a full recording goes with profiles of either kind of time. */
    if (result == 0 && (reader.mode == MODE_WALL || reader.mode == MODE_CPU))
        result = builder_set_period(import->profile, reader.interval_ns);
    profile_set_span(import->profile, 0, (uint64_t)reader.duration_ns);
    return result;
}
