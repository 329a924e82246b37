/*
 * The text summary, for people. After the totals come the time axis, the stalls, the endpoints, the
 * application's lines and functions, and the imports; then the groups, the states, and the
 * functions and lines of all code.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "analysis/app/fold.h"
#include "analysis/app/imports.h"
#include "analysis/breakdown.h"
#include "analysis/census/holders.h"
#include "analysis/compare/comparison.h"
#include "analysis/ranking.h"
#include "base/amounts.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/format.h"
#include "format/text/plot.h"
#include "profile/describe.h"
#include "profile/label_drop.h"
#include "profile/reader.h"

#define MAX_ROWS 20
/* The opening tables are shorter, so that the first two share a screen of 24 rows. */
#define MAX_OPENING_ROWS 10
#define MAX_STALL_ROWS 10
#define MAX_PADDED_COLUMNS 40
#define AMOUNT_COLUMNS 19
#define MANY_BYTES 10000
/* A row without own time is listed only if its total reaches this share. */
#define MIN_CALLER_SHARE 0.05
#define MIN_IMPORT_SHARE 0.05

struct summary {
    const struct profile *profile; /* of the table that is being written */
    const struct format_target *target;
    size_t value_index;
    bool is_time, is_bytes;
    int64_t total;
    struct buffer *text;
};

static double seconds(double ns)
{
    return ns / (double)NS_PER_SECOND;
}

static bool is_estimate_key(const char *key)
{
    return strcmp(key, "estimated") == 0;
}

/* "297 samples in 3.0 s; cpu time 3.00 s, 1.00 cores on average" */
static void append_totals(struct summary *summary)
{
    const struct profile *profile = summary->profile;
    const struct profile_header *header = profile_get_header(profile);
    struct buffer *text = summary->text;

    if (header->title) {
        profile_describe_string(profile, header->title, text);
        buffer_putc(text, '\n');
    }
    /* Time alone comes with no count to start with. */
    bool has_count = !summary->is_time || summary->value_index != 0 || summary->total == 0;

    if (has_count) {
        buffer_printf(text, "%" PRId64 " %s", profile_total(profile, 0),
                      summary->is_bytes && summary->value_index == 0 ? "bytes of " : "");
        profile_describe_string(profile, header->value_types[0].type, text);
    }
    if (header->duration_ns != 0)
        buffer_printf(text, "%s %.1f s", has_count ? " in" : "In",
                      seconds((double)header->duration_ns));
    if (summary->is_time && summary->total != 0) {
        uint32_t type = header->value_types[summary->value_index].type;
        const char *unit = profile_busy_unit(profile_get_string(profile, type));

        buffer_puts(text, has_count || header->duration_ns != 0 ? "; " : "");
        profile_describe_string(profile, type, text);
        buffer_printf(text, "%s %.2f s", profile_time_suffix(profile_get_string(profile, type)),
                      seconds((double)summary->total));
        if (header->duration_ns != 0)
            buffer_printf(text, ", %.2f %s on average",
                          (double)summary->total / (double)header->duration_ns, unit);
    } else if (!summary->is_time && summary->value_index != 0) {
        buffer_printf(text, "; %" PRId64 " ", summary->total);
        profile_describe_string(profile, header->value_types[summary->value_index].unit, text);
        buffer_puts(text, " of ");
        profile_describe_string(profile, header->value_types[summary->value_index].type, text);
    }
    if (profile_find_value(profile, "memory") == 0)
        buffer_puts(text, "; this is growth, not live objects: for leaks, use `heap`");
    if (profile_has_label(profile, is_estimate_key))
        buffer_puts(text, "; scaled up from part of that time");
    buffer_putc(text, '\n');
}

static void append_amount(struct summary *summary, int64_t value)
{
    buffer_printf(summary->text, "%6.1f%% ", 100.0 * (double)value / (double)summary->total);
    if (summary->is_time)
        buffer_printf(summary->text, "%8.2fs  ", seconds((double)value));
    else if (summary->is_bytes && (value >= MANY_BYTES || value <= -MANY_BYTES))
        buffer_printf(summary->text, "%9s  ", amount_of_bytes(value, false).text);
    else
        buffer_printf(summary->text, "%9" PRId64 "  ", value);
}

static bool is_of_code(enum ranking_subject subject)
{
    return subject != RANKING_GROUPS && subject != RANKING_STATES;
}

static void append_frame(struct summary *summary, uint32_t id)
{
    const struct profile_frame *frame = profile_get_frame(summary->profile, id);

    profile_describe(summary->profile, frame->function, frame->line, summary->text);
}

static void append_row(struct summary *summary, enum ranking_subject subject,
                       const struct ranking_row *row)
{
    append_amount(summary, row->own);
    if (is_of_code(subject))
        append_amount(summary, row->total);
    if (subject == RANKING_GROUPS)
        profile_describe_groups(summary->profile, row->id, summary->text);
    else if (ranking_is_by_line(subject))
        append_frame(summary, row->id);
    else
        profile_describe(summary->profile, row->id, 0, summary->text);
    if (subject == RANKING_OWN_LINES)
        ranking_describe_largest(summary->profile, row, summary->text);
    buffer_putc(summary->text, '\n');
}

/* The caller appends the titles of the remaining columns, and then calls end_heading(). */
static void begin_heading(struct summary *summary, bool has_own)
{
    buffer_puts(summary->text, summary->target->colour ? "\n\033[1m" : "\n");
    if (has_own)
        buffer_printf(summary->text, "%7s %9s  ", "own%", "own");
    buffer_printf(summary->text, "%7s %9s  ", "total%", "total");
}

static void end_heading(struct summary *summary, const char *title)
{
    buffer_printf(summary->text, "%s%s\n", title, summary->target->colour ? "\033[0m" : "");
}

static void append_heading(struct summary *summary, enum ranking_subject subject,
                           const struct ranking_row *first)
{
    static const char *const titles[] = {
        [RANKING_GROUPS] = "",
        [RANKING_STATES] = "state",
        [RANKING_FUNCTIONS] = "function",
        [RANKING_LINES] = "line",
        [RANKING_OWN_FUNCTIONS] = "application function, with its libraries",
        [RANKING_OWN_LINES] = "application line, with its libraries",
    };
    const struct profile *profile = summary->profile;

    begin_heading(summary, is_of_code(subject));
    if (subject == RANKING_GROUPS) {
        uint32_t innermost = profile_get_stack(profile, first->id)->frame;

        profile_describe_string(profile, profile_frame_function(profile, innermost)->module,
                                summary->text);
    }
    end_heading(summary, titles[subject]);
}

static void append_rest(struct summary *summary, int amounts, size_t count)
{
    if (count > 0)
        buffer_printf(summary->text, "%*sand %zu more\n", amounts * AMOUNT_COLUMNS, "", count);
}

static bool is_notable(const struct summary *summary, const struct ranking_row *row)
{
    return row->own != 0 || (double)row->total >= MIN_CALLER_SHARE * (double)summary->total;
}

/* What the rows leave of the total has no frame of the application. */
static void append_uncharged(struct summary *summary, const struct ranking *ranking)
{
    int64_t charged = 0, rest;

    for (size_t i = 0; i < ranking->count; i++)
        charged = profile_sum(charged, ranking->rows[i].own);
    if (__builtin_sub_overflow(summary->total, charged, &rest) || rest == 0)
        return;
    append_amount(summary, rest);
    buffer_printf(summary->text, "%*s%s\n", AMOUNT_COLUMNS, "", "outside the application's code");
}

static int append_table(struct summary *summary, enum ranking_subject subject)
{
    auto_with(ranking_release) struct ranking ranking = {0};
    int result = ranking_build(summary->profile, subject, summary->value_index, &ranking);
    size_t most = ranking_is_of_own_code(subject) ? MAX_OPENING_ROWS : MAX_ROWS, shown = 0;

    if (result < 0 || ranking.count == 0)
        return result;
    append_heading(summary, subject, &ranking.rows[0]);
    while (shown < ranking.count && shown < most && is_notable(summary, &ranking.rows[shown]))
        append_row(summary, subject, &ranking.rows[shown++]);
    append_rest(summary, is_of_code(subject) ? 2 : 1, ranking.count - shown);
    if (ranking_is_of_own_code(subject))
        append_uncharged(summary, &ranking);
    return 0;
}

/* Appends a string of the profile, padded to `width`. Returns the columns that it needs. */
static int append_padded(const struct profile *profile, uint32_t string, int width,
                         struct buffer *out)
{
    size_t start = out->size;
    int columns = 0;

    profile_describe_string(profile, string, out);
    for (size_t i = start; i < out->size; i++)
        columns += (out->data[i] & 0xc0) != 0x80;
    buffer_printf(out, "%*s  ", columns < width ? width - columns : 0, "");
    return columns;
}

static void widen_column(const struct profile *profile, uint32_t string, int *width)
{
    auto_buffer struct buffer scratch = {0};
    int needed = append_padded(profile, string, 0, &scratch);

    if (needed > *width && needed <= MAX_PADDED_COLUMNS)
        *width = needed;
}

static int append_endpoints(struct summary *summary, bool is_folded)
{
    const struct profile *profile = summary->profile;
    auto_with(weights_release) struct weights all = {0};
    auto_with(breakdown_release) struct breakdown endpoints = {0};
    int endpoint_width = strlen("endpoint"), service_width = strlen("service");
    bool names_services = false;
    size_t shown;

    if (weights_add_all(&all, profile, summary->value_index) < 0 ||
        breakdown_of_endpoints(profile, &all, is_folded, &endpoints) < 0)
        return -ENOMEM;
    if (endpoints.count == 0)
        return 0;
    shown = endpoints.count < MAX_OPENING_ROWS ? endpoints.count : MAX_OPENING_ROWS;
    array_for_each(row, endpoints.rows, shown) {
        widen_column(profile, row->value, &endpoint_width);
        widen_column(profile, row->within, &service_width);
        names_services |= row->within != endpoints.rows[0].within;
    }
    begin_heading(summary, false);
    buffer_printf(summary->text, "%-*s  ", endpoint_width, "endpoint");
    if (names_services)
        buffer_printf(summary->text, "%-*s  ", service_width, "service");
    end_heading(summary, "hottest");
    array_for_each(row, endpoints.rows, shown) {
        append_amount(summary, row->total);
        append_padded(profile, row->value, endpoint_width, summary->text);
        /* A row has room for the service or for the place of the code, but not for both. */
        if (names_services) {
            append_padded(profile, row->within, service_width, summary->text);
            profile_describe_string(profile, profile_get_function(profile, row->hottest)->name,
                                    summary->text);
        } else {
            profile_describe(profile, row->hottest, row->hottest_line, summary->text);
        }
        buffer_putc(summary->text, '\n');
    }
    append_rest(summary, 1, endpoints.count - shown);
    return 0;
}

/* Returns whether imports took long enough for a table, or -ENOMEM. */
static int append_imports(struct summary *summary, const struct own_code *own,
                          const struct weights *all)
{
    auto_with(imports_release) struct imports imports = {0};
    size_t shown = 0;

    if (imports_build(own, all, &imports) < 0)
        return -ENOMEM;
    if (imports.count == 0 || (double)imports.total < MIN_IMPORT_SHARE * (double)summary->total)
        return false;
    begin_heading(summary, false);
    end_heading(summary, "import, with those that it leads to");
    for (; shown < imports.count && shown < MAX_OPENING_ROWS; shown++) {
        const char *name = own_code_name(own, imports.rows[shown].name);

        append_amount(summary, imports.rows[shown].total);
        text_append_printable(summary->text, name, strlen(name));
        buffer_puts(summary->text, " in ");
        append_frame(summary, imports.rows[shown].frame);
        buffer_putc(summary->text, '\n');
    }
    append_rest(summary, 1, imports.count - shown);
    return true;
}

static bool has_lines(const struct profile *profile)
{
    for (uint32_t id = 0; id < profile_count(profile).frames; id++) {
        if (profile_get_frame(profile, id)->line != 0)
            return true;
    }
    return false;
}

/* With a group for each endpoint, the table of groups is that of endpoints. */
static int append_opening(struct summary *summary, const struct profile *folded, bool by_endpoint)
{
    struct summary opening = *summary;
    int result;

    opening.profile = folded ?: summary->profile;
    result = by_endpoint ? append_table(&opening, RANKING_GROUPS)
                         : append_endpoints(&opening, folded != NULL);
    if (result == 0 && folded && has_lines(folded))
        result = append_table(&opening, RANKING_OWN_LINES);
    if (result == 0 && folded)
        result = append_table(&opening, RANKING_OWN_FUNCTIONS);
    return result;
}

static int append_all_code(struct summary summary, const struct own_code *own, bool has_imports)
{
    auto_with(profile_freep) struct profile *without_importer = NULL;
    int result = has_imports ? fold_profile(own, FOLD_IMPORTER, &without_importer) : 0;

    summary.profile = without_importer ?: summary.profile;
    if (result == 0)
        result = append_table(&summary, RANKING_FUNCTIONS);
    if (result == 0 && has_lines(summary.profile))
        result = append_table(&summary, RANKING_LINES);
    return result;
}

static int append_tables(struct summary *summary)
{
    auto_with(own_code_release) struct own_code own = {summary->profile,
                                                       .apps = summary->target->apps};
    auto_with(weights_release) struct weights all = {0};
    auto_with(profile_freep) struct profile *folded = NULL;
    bool by_endpoint = profile_is_grouped_by(summary->profile, PROFILE_BY_ENDPOINT);
    int has_imports;

    if (weights_add_all(&all, summary->profile, summary->value_index) < 0 ||
        fold_if_leading(&own, &all, &folded) < 0 ||
        append_opening(summary, folded, by_endpoint) < 0)
        return -ENOMEM;
    profile_free(take_ptr(folded));
    has_imports = append_imports(summary, &own, &all);
    if (has_imports < 0 || (!by_endpoint && append_table(summary, RANKING_GROUPS) < 0) ||
        append_table(summary, RANKING_STATES) < 0)
        return -ENOMEM;
    return append_all_code(*summary, &own, has_imports);
}

static int append_stalls(struct summary *summary)
{
    const struct format_target *target = summary->target;
    auto_buffer struct buffer table = {0};

    if (target->stalls &&
        stall_list_describe(target->stalls, target->apps, MAX_STALL_ROWS, &table) < 0)
        return -ENOMEM;
    if (table.size == 0)
        return 0;

    int heading = (int)strcspn(table.data, "\n");

    buffer_printf(summary->text, "\n%s%.*s%s%s", target->colour ? "\033[1m" : "", heading,
                  table.data, target->colour ? "\033[0m" : "", table.data + heading);
    return 0;
}

int format_write_text(const struct profile *profile, const struct format_target *target)
{
    const struct profile_header *header = profile_get_header(profile);
    size_t shown = profile_shown_value(profile);
    const char *unit = profile_get_string(profile, header->value_types[shown].unit);
    auto_buffer struct buffer text = {0};
    struct summary summary = {
        .profile = profile,
        .target = target,
        .value_index = shown,
        .is_time = strcmp(unit, "nanoseconds") == 0,
        .is_bytes = strcmp(unit, "bytes") == 0,
        .total = profile_total(profile, shown),
        .text = &text,
    };
    int result;

    if (profile_is_census(profile) && census_has_bytes(profile))
        return format_write_census(profile, target);
    if (profile_is_comparison(profile))
        return format_write_comparison(profile, target);
    append_totals(&summary);
    result = text_append_plot(target, &text) ?: append_stalls(&summary);
    if (result == 0 && summary.total != 0)
        result = append_tables(&summary);
    if (text.failed)
        return -ENOMEM;
    if (result == 0)
        fputs(text.data, target->file);
    return result;
}
