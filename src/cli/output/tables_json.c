/* The text summary's tables as JSON, with all their rows and exact values. */
#include "cli/output/tables_json.h"

#include <jansson.h>

#include "analysis/app/fold.h"
#include "analysis/breakdown.h"
#include "analysis/ranking.h"
#include "cli/output/print.h"
#include "profile/describe.h"

/* Jansson's functions fail on a NULL, so one flag gathers all lack of memory. */
struct document {
    json_t *root;
    bool failed;
};

static void document_release(struct document *document)
{
    json_decref(document->root);
}

static bool print_document(const struct document *document)
{
    auto_buffer struct buffer text = {0};

    text.failed = document->failed || json_dump_callback(document->root, buffer_take_chunk, &text,
                                                         JSON_INDENT(2) | JSON_ENSURE_ASCII |
                                                             JSON_REAL_PRECISION(12)) < 0;
    buffer_putc(&text, '\n');
    return print_text(&text);
}

static json_t *add_table(struct document *document, const char *name)
{
    document->failed |= json_object_set_new(document->root, name, json_array()) < 0;
    return json_object_get(document->root, name);
}

/* Takes the references to the row's two parts. */
static void add_row(struct document *document, json_t *table, json_t *name, json_t *figures)
{
    document->failed |= json_object_update_new(name, figures) < 0;
    document->failed |= json_array_append_new(table, name) < 0;
}

static json_t *text_or_null(const struct profile *profile, uint32_t string)
{
    return string ? json_string(profile_get_string(profile, string)) : json_null();
}

static json_t *name_function(const struct profile *profile, uint32_t id)
{
    const struct profile_function *function = profile_get_function(profile, id);

    return json_pack("{ss so so}", "qualname", profile_get_string(profile, function->name),
                     "filename", text_or_null(profile, function->path), "short_filename",
                     text_or_null(profile, function->short_path));
}

static json_t *name_line(const struct profile *profile, uint32_t id)
{
    const struct profile_frame *frame = profile_get_frame(profile, id);
    json_t *name = name_function(profile, frame->function);

    json_object_set_new(name, "line", json_integer(frame->line));
    return name;
}

static json_t *name_endpoint(const struct profile *profile, uint32_t labels)
{
    return json_pack(
        "{so so}", "endpoint", text_or_null(profile, profile_label_id(profile, labels, "endpoint")),
        "service", text_or_null(profile, profile_label_id(profile, labels, "service")));
}

static json_t *name_group(const struct profile *profile, uint32_t stack)
{
    auto_buffer struct buffer text = {0};

    profile_describe_groups(profile, stack, &text);
    return json_pack("{ss}", "group", buffer_string(&text));
}

static void add_ranking(struct document *document, const char *title, const struct profile *profile,
                        enum ranking_subject subject)
{
    auto_with(ranking_release) struct ranking ranking = {0};
    json_t *table = add_table(document, title);

    document->failed |=
        profile && ranking_build(profile, subject, profile_shown_value(profile), &ranking) < 0;
    for (size_t i = 0; i < ranking.count; i++) {
        const struct ranking_row *row = &ranking.rows[i];

        add_row(document, table,
                subject == RANKING_GROUPS     ? name_group(profile, row->id)
                : ranking_is_by_line(subject) ? name_line(profile, row->id)
                                              : name_function(profile, row->id),
                json_pack("{sI sI}", "own", (json_int_t)row->own, "total", (json_int_t)row->total));
    }
}

static void add_endpoints(struct document *document, const struct profile *profile,
                          const struct weights *all)
{
    auto_with(breakdown_release) struct breakdown endpoints = {0};
    json_t *table = add_table(document, "endpoints");

    document->failed |= breakdown_of_endpoints(profile, all, false, &endpoints) < 0;
    for (size_t i = 0; i < endpoints.count; i++)
        add_row(document, table, name_endpoint(profile, endpoints.rows[i].labels),
                json_pack("{sI}", "total", (json_int_t)endpoints.rows[i].total));
}

static void add_stalls(struct document *document, const struct stall_list *stalls,
                       struct app_names apps)
{
    auto_with(stall_list_release) struct stall_list lines = {0};
    json_t *table = add_table(document, "stalls");

    document->failed |= stall_list_by_line(stalls, apps, &lines) < 0;
    for (size_t i = 0; i < lines.sum_count; i++) {
        const struct stall *row = &lines.sums[i];
        json_t *name = name_line(stalls->symbols, row->frame);

        document->failed |=
            json_object_update_new(name, name_endpoint(stalls->symbols, row->labels)) < 0;
        add_row(document, table, name,
                json_pack("{sI sI sI}", "count", (json_int_t)row->count, "longest_ns",
                          (json_int_t)row->longest_ns, "total_ns", (json_int_t)row->total_ns));
    }
}

bool tables_print_summary(const struct profile *profile, struct app_names apps,
                          const struct stall_list *stalls)
{
    const struct profile_header *header = profile_get_header(profile);
    size_t shown = profile_shown_value(profile);
    int counted = profile_find_value(profile, "samples");
    auto_with(own_code_release) struct own_code own = {profile, .apps = apps};
    auto_with(weights_release) struct weights all = {0};
    auto_with(profile_freep) struct profile *folded = NULL;
    auto_with(document_release) struct document document = {
        .root = json_pack("{ss ss sI so sI}", "type",
                          profile_get_string(profile, header->value_types[shown].type), "unit",
                          profile_get_string(profile, header->value_types[shown].unit), "total",
                          (json_int_t)profile_total(profile, shown), "samples",
                          counted < 0 ? json_null()
                                      : json_integer(profile_total(profile, (size_t)counted)),
                          "duration_ns", (json_int_t)header->duration_ns)};

    document.failed = weights_add_all(&all, profile, shown) < 0 || own_code_update(&own) < 0 ||
                      fold_profile(&own, FOLD_OTHER_CODE, &folded) < 0;
    document.failed |=
        json_object_set_new(document.root, "title", text_or_null(profile, header->title)) < 0;
    add_stalls(&document, stalls, apps);
    add_endpoints(&document, profile, &all);
    add_ranking(&document, "application_lines", folded, RANKING_OWN_LINES);
    add_ranking(&document, "application_functions", folded, RANKING_OWN_FUNCTIONS);
    add_ranking(&document, "groups", profile, RANKING_GROUPS);
    add_ranking(&document, "states", profile, RANKING_STATES);
    add_ranking(&document, "functions", profile, RANKING_FUNCTIONS);
    add_ranking(&document, "lines", profile, RANKING_LINES);
    return print_document(&document);
}

static json_t *describe_measured(const struct changes *changes, const struct measured *measured)
{
    double old = measured->values[COMPARISON_OLD];
    bool is_sampled = changes->doubt.is_sampled;

    return json_pack(
        "{sf sf so so so sb}", "old", old, "new", measured->values[COMPARISON_NEW], "percent",
        old > 0 ? json_real(100 * measured_gain(measured) / old) : json_null(), "old_samples",
        is_sampled ? json_integer((json_int_t)measured->samples[COMPARISON_OLD]) : json_null(),
        "new_samples",
        is_sampled ? json_integer((json_int_t)measured->samples[COMPARISON_NEW]) : json_null(),
        "beyond_doubt", doubt_direction(&changes->doubt, measured) != 0);
}

static json_t *name_change(const struct changes *changes, enum change_subject subject, uint32_t id)
{
    const struct profile *profile = changes->tables[subject].profile;

    if (subject == CHANGED_ENDPOINTS)
        return name_endpoint(profile, id);
    return subject == CHANGED_GROUPS ? name_group(profile, id) : name_function(profile, id);
}

static json_t *describe_gate(const struct changes *changes, const struct gate *gate)
{
    static const char *const verdicts[] = {
        [GATE_PASSED] = "passed", [GATE_FAILED] = "failed", [GATE_CANNOT_TELL] = "cannot_tell"};

    return json_pack("{ss sf sI so}", "verdict", verdicts[gate->verdict], "limit_percent",
                     gate->limit_percent, "samples_needed", (json_int_t)gate->samples_needed,
                     "function",
                     gate->row ? name_change(changes, gate->subject, gate->row->id) : json_null());
}

bool tables_print_changes(const struct changes *changes, const char *scale, const struct gate *gate)
{
    static const char *const titles[] = {[CHANGED_ENDPOINTS] = "endpoints",
                                         [CHANGED_GROUPS] = "groups",
                                         [CHANGED_OWN_FUNCTIONS] = "application_functions",
                                         [CHANGED_FUNCTIONS] = "functions"};
    auto_with(document_release) struct document document = {
        .root = json_pack("{ss ss so so}", "scale", scale, "unit", changes->unit.name, "whole",
                          describe_measured(changes, &changes->doubt.whole), "gate",
                          gate ? describe_gate(changes, gate) : json_null())};

    for (enum change_subject subject = 0; subject < CHANGE_SUBJECT_COUNT; subject++) {
        json_t *table = add_table(&document, titles[subject]);

        for (size_t i = 0; i < changes->tables[subject].count; i++) {
            const struct change *row = &changes->tables[subject].rows[i];

            add_row(&document, table, name_change(changes, subject, row->id),
                    json_pack("{so so}", "own", describe_measured(changes, &row->own), "total",
                              describe_measured(changes, &row->total)));
        }
    }
    return print_document(&document);
}
