/* Converts a legacy CPU profile from a little-endian host. Its frames have addresses, not names. */
#include "format/pprof_legacy.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "format/pprof_index.h"
#include "format/protobuf.h"

#define MAX_MAPPINGS 256

/* The strings that every conversion starts with. */
enum {
    EMPTY,
    SAMPLES,
    COUNT,
    CPU,
    NANOSECONDS,
    FIRST_PATH
};

struct converter {
    struct cursor words;
    size_t word_bytes;
    uint64_t period_ns;
    struct protobuf out;
    struct idmap locations; /* from an address plus one to its id */
    struct buffer stack;
    struct range {
        uint64_t start, limit;
    } mappings[MAX_MAPPINGS];
    size_t mapping_count;
};

static void converter_release(struct converter *converter)
{
    idmap_release(&converter->locations);
    buffer_release(&converter->stack);
}

static uint64_t take_word(struct cursor *words, size_t word_bytes)
{
    uint64_t word = 0;

    for (size_t i = 0; i < word_bytes; i++)
        word |= (uint64_t)cursor_u8(words) << 8 * i;
    return word;
}

/* The header starts with the words 0, 3 and 0. Returns their size, or 0. */
static size_t find_word_bytes(const struct buffer *bytes)
{
    for (size_t size = 4; size <= 8; size *= 2) {
        struct cursor words = cursor_over(bytes->data, bytes->size);
        uint64_t header[3];

        for (size_t i = 0; i < ARRAY_SIZE(header); i++)
            header[i] = take_word(&words, size);
        if (header[0] == 0 && header[1] == 3 && header[2] == 0)
            return size;
    }
    return 0;
}

bool pprof_is_legacy(const struct buffer *bytes)
{
    return find_word_bytes(bytes) != 0;
}

/* The subject lists the values of the fields 1, 2, 3 and so on, after their number. */
static void fill_numbers(struct protobuf *out, const void *subject)
{
    const uint64_t *numbers = subject;

    for (uint32_t field = 1; field <= numbers[0]; field++)
        protobuf_integer(out, field, numbers[field]);
}

static void write_header(struct converter *converter)
{
    static const char *const strings[] = {"", "samples", "count", "cpu", "nanoseconds"};
    static const uint64_t samples[] = {2, SAMPLES, COUNT}, cpu[] = {2, CPU, NANOSECONDS};
    struct protobuf *out = &converter->out;

    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        protobuf_string(out, PPROF_PROFILE_STRING, strings[i]);
    protobuf_nested(out, PPROF_PROFILE_SAMPLE_TYPE, fill_numbers, samples);
    protobuf_nested(out, PPROF_PROFILE_SAMPLE_TYPE, fill_numbers, cpu);
    protobuf_nested(out, PPROF_PROFILE_PERIOD_TYPE, fill_numbers, cpu);
    protobuf_integer(out, PPROF_PROFILE_PERIOD, converter->period_ns);
}

/* Returns 1 after a sample, and 0 at the trailer, which is the words 0, 1 and 0. */
static int convert_sample(struct converter *converter, struct error *error)
{
    uint64_t count = take_word(&converter->words, converter->word_bytes);
    uint64_t depth = take_word(&converter->words, converter->word_bytes), leaf = 0;
    struct protobuf sample = {protobuf_to_buffer, &converter->stack, 0};

    buffer_truncate(&converter->stack, 0);
    for (uint64_t i = 0; i < depth && !converter->words.failed; i++) {
        uint64_t address = take_word(&converter->words, converter->word_bytes);
        struct idmap_entry *location;

        if (i == 0 && (leaf = address) == 0 && count == 0)
            return converter->words.failed ? pprof_corrupt(error, "it is cut short") : 0;
        /* The unwinder may list the leaf again. A caller's address is that after its call. */
        if (i == 1 && address == leaf)
            continue;
        location = idmap_insert(&converter->locations, address + (i == 0) ?: 1);
        if (!location)
            return error_no_memory(error);
        location->number = location->number ?: converter->locations.count;
        protobuf_integer(&sample, PPROF_SAMPLE_LOCATIONS, location->number);
    }
    if (converter->words.failed)
        return pprof_corrupt(error, "it is cut short");
    protobuf_integer(&sample, PPROF_SAMPLE_VALUES, count);
    protobuf_integer(&sample, PPROF_SAMPLE_VALUES, count * converter->period_ns);
    if (count != 0)
        protobuf_bytes(&converter->out, PPROF_PROFILE_SAMPLE, converter->stack.data,
                       converter->stack.size);
    return converter->stack.failed ? error_no_memory(error) : 1;
}

/* `start-limit permissions offset device inode path` */
static void convert_mapping(struct converter *converter, char *line)
{
    struct range range = {strtoull(line, &line, 16), 0};
    uint64_t offset;

    if (*line != '-')
        return;
    range.limit = strtoull(line + 1, &line, 16);
    if (strnlen(line, 5) < 5 || line[3] != 'x')
        return;
    offset = strtoull(line + 5, &line, 16);
    protobuf_string(&converter->out, PPROF_PROFILE_STRING, line + strcspn(line, "/["));
    protobuf_nested(&converter->out, PPROF_PROFILE_MAPPING, fill_numbers,
                    (uint64_t[]){5, converter->mapping_count + 1, range.start, range.limit, offset,
                                 FIRST_PATH + converter->mapping_count});
    converter->mappings[converter->mapping_count++] = range;
}

static void write_locations(struct converter *converter)
{
    idmap_for_each(location, &converter->locations) {
        uint64_t address = location->id - 1, mapping = converter->mapping_count;

        while (mapping > 0 && (address < converter->mappings[mapping - 1].start ||
                               address >= converter->mappings[mapping - 1].limit))
            mapping--;
        protobuf_nested(&converter->out, PPROF_PROFILE_LOCATION, fill_numbers,
                        (uint64_t[]){3, location->number, mapping, address});
    }
}

int pprof_convert_legacy(const struct buffer *bytes, struct buffer *out, struct error *error)
{
    auto_with(converter_release) struct converter converter = {
        .words = cursor_over(bytes->data, bytes->size),
        .word_bytes = find_word_bytes(bytes),
        .out = {protobuf_to_buffer, out, 0},
    };
    auto_free char *maps = NULL;
    int result;

    cursor_take(&converter.words, 3 * converter.word_bytes);
    converter.period_ns = take_word(&converter.words, converter.word_bytes) * NS_PER_US;
    cursor_take(&converter.words, converter.word_bytes);
    buffer_truncate(out, 0);
    write_header(&converter);
    do
        result = convert_sample(&converter, error);
    while (result > 0);
    if (result < 0)
        return result;
    maps = strndup((const char *)converter.words.next, converter.words.left);
    for (char *rest = maps; rest && converter.mapping_count < MAX_MAPPINGS;)
        convert_mapping(&converter, strsep(&rest, "\n"));
    write_locations(&converter);
    return !maps || out->failed ? error_no_memory(error) : 0;
}
