/* Chooses, names and rations the labels of Pyroscope's series and samples. */
#include "agent/push/pyroscope_labels.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "agent/labels.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/label_sets.h"
#include "profile/label_drop.h"
#include "profile/labels.h"

/* The server takes 30 labels a series, its samples' included, and may add one itself. */
#define MAX_LABELS 29
/* What is left of the 30 when the agent sets all 12 that a series can have. */
#define MAX_USER_LABELS 18
#define VARIABLE_PREFIX "var_"
#define NAME_BYTES (sizeof(VARIABLE_PREFIX) + MAX_VARIABLE_NAME_BYTES + 1)
#define WARNING_INTERVAL_NS (3600 * NS_PER_SECOND)

/* The labels of one sample, other than its trace and span id. */
struct sample_labels {
    struct pyroscope_label items[MAX_LABELS];
    char names[MAX_LABELS][NAME_BYTES];
    size_t count;
};

static bool are_same_name(const char *a, const char *b)
{
    while (*a && pyroscope_name_character(*a) == pyroscope_name_character(*b))
        a++, b++;
    return !*a && !*b;
}

static bool has_name(const struct pyroscope_label *items, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (are_same_name(items[i].name, name))
            return true;
    }
    return false;
}

/* The server would refuse such a name, or take it for another label. */
static bool is_reserved(const struct agent_config *config, const char *name)
{
    if (isdigit((unsigned char)name[0]) || text_after(name, "__") || label_find(name) ||
        strcmp(name, "service_name") == 0 || strcmp(name, "pyroscope_spy") == 0 ||
        strcmp(name, "profile_id") == 0)
        return true;
    for (size_t i = 0; i < config->labels.count; i++) {
        const char *key = config->labels.items[i], *rest = name;

        while (*rest && *rest == pyroscope_name_character(*key))
            key++, rest++;
        if (!*rest && *key == '=')
            return true;
    }
    return false;
}

/* A variable's name is any text, and servers before version 2 take only [A-Za-z_][A-Za-z0-9_]*. */
static void name_variable(const struct agent_config *config, const char *key, char out[NAME_BYTES])
{
    char name[NAME_BYTES - sizeof(VARIABLE_PREFIX)];
    size_t size = 0;

    for (; key[size] && size + 1 < sizeof(name); size++)
        name[size] = (char)(isalnum((unsigned char)key[size]) ? key[size] : '_');
    name[size] = '\0';
    snprintf(out, NAME_BYTES, "%s%s", is_reserved(config, name) ? VARIABLE_PREFIX : "", name);
}

int pyroscope_labels_check(const struct agent_config *config, struct error *error)
{
    const struct agent_list *variables = &config->variables;
    char names[AGENT_MAX_LIST][NAME_BYTES];

    if (config->labels.count > MAX_USER_LABELS)
        return error_set(error, -EINVAL,
                         "Pyroscope refuses a series with more than 30 labels, the agent's own "
                         "included. Give --label at most %d times.",
                         MAX_USER_LABELS);
    for (size_t i = 0; i < variables->count; i++) {
        name_variable(config, variables->items[i], names[i]);
        for (size_t k = 0; k < i; k++) {
            if (strcmp(names[k], names[i]) == 0)
                return error_set(
                    error, -EINVAL,
                    "--context-var '%.100s' and '%.100s' would both be the label %s in "
                    "Pyroscope. Give one of them.",
                    variables->items[k], variables->items[i], names[i]);
        }
    }
    return 0;
}

void pyroscope_labels_prepare(struct pyroscope_labels *labels)
{
    struct push_run *run = labels->run;
    uint64_t now_ns = profile_get_header(labels->profile)->start_unix_ns;

    series_budget_advance(&run->endpoint_series, now_ns);
    series_budget_advance(&run->variable_series, now_ns);
    run->has_seen_spans =
        run->has_seen_spans || profile_has_label(labels->profile, label_is_span_id);
}

bool pyroscope_labels_divide(const struct pyroscope_labels *labels, const char *key)
{
    return !label_is_fleeting(key) && !agent_label_varies(labels->run->config, key);
}

static bool is_warning_due(uint64_t *next_ns)
{
    uint64_t now_ns = clock_now_ns();

    if (now_ns < *next_ns)
        return false;
    *next_ns = now_ns + WARNING_INTERVAL_NS;
    return true;
}

/* Whether the series can take `key` after `used` further labels. */
static bool has_room(const struct pyroscope_labels *labels, size_t used, const char *key)
{
    if (labels->count + used < MAX_LABELS)
        return true;
    if (is_warning_due(&labels->run->next_room_warning_ns))
        log_warning("Pyroscope takes 30 labels a series, so it does not get '%.100s'. Give --label "
                    "fewer times.",
                    key);
    return false;
}

/* The first label of a name wins, since the server refuses a series with duplicates. */
static void add_to_series(struct pyroscope_labels *labels, const char *name, const char *value)
{
    if (!has_name(labels->series, labels->count, name))
        labels->series[labels->count++] = (struct pyroscope_label){name, value};
}

/* A sum of these does not depend on the order of the labels, which differs between windows. */
static uint64_t hash_label(struct pyroscope_label label)
{
    return XXH3_64bits_withSeed(label.value, strlen(label.value),
                                XXH3_64bits(label.name, strlen(label.name)));
}

void pyroscope_labels_of_series(struct pyroscope_labels *labels, uint32_t set)
{
    const struct profile *profile = labels->profile;
    const char *mode = history_mode_of(profile);
    const char *service = profile_label_value(profile, set, "service");
    size_t count;
    const struct profile_label *items = profile_get_labels(profile, set, &count);

    labels->count = labels->hash = 0;
    add_to_series(labels, "__name__", strcmp(mode, "cpu") == 0 ? "process_cpu" : mode);
    add_to_series(labels, "__delta__", "false");
    for (size_t i = 0; i < count; i++) {
        const char *key = profile_get_string(profile, items[i].key);

        if (pyroscope_labels_divide(labels, key) && strcmp(key, "service") != 0)
            add_to_series(labels, key, profile_get_string(profile, items[i].value));
    }
    add_to_series(labels, "service_name", service[0] ? service : "unknown_service");
    add_to_series(labels, "pyroscope_spy", "pyspybpf");
    for (size_t i = 1; i < labels->count; i++)
        labels->hash += hash_label(labels->series[i]);
    /*
     * Servers before 2.1 would make a series of each sample's trace_id, unless the series has a
     * label of that name itself. Later ones keep both. One place stays free for the endpoint.
     */
    labels->sends_trace_ids = labels->run->has_seen_spans && has_room(labels, 1, "trace_id");
    if (labels->sends_trace_ids)
        add_to_series(labels, "trace_id", "per-sample");
}

/*
 * Returns `hash` plus the labels from `first` on. If the budget has no place for that series, their
 * values become LABEL_OVERFLOW first.
 */
static uint64_t ration(struct sample_labels *sample, size_t first, uint64_t hash,
                       struct series_budget *budget, const char *subject, struct push_run *run)
{
    uint64_t own = hash, rationed = hash;

    for (size_t i = first; i < sample->count; i++)
        own += hash_label(sample->items[i]);
    if (first == sample->count || series_budget_admits(budget, own))
        return own;
    for (size_t i = first; i < sample->count; i++) {
        sample->items[i].value = LABEL_OVERFLOW;
        rationed += hash_label(sample->items[i]);
    }
    if (is_warning_due(&run->next_ration_warning_ns))
        log_warning("Pyroscope has %d series by %s, which is the limit. Further values are sent as "
                    "%s, until others have been idle for an hour.",
                    SERIES_BUDGET_COUNT, subject, LABEL_OVERFLOW);
    return rationed;
}

static void add_variables(const struct pyroscope_labels *labels, uint32_t set,
                          struct sample_labels *sample)
{
    const struct agent_config *config = labels->run->config;
    size_t count;
    const struct profile_label *items = profile_get_labels(labels->profile, set, &count);

    for (size_t i = 0; i < count; i++) {
        const char *key = profile_get_string(labels->profile, items[i].key);
        char *name;

        if (!agent_label_is_variable(config, key) || !has_room(labels, sample->count, key))
            continue;
        name = sample->names[sample->count];
        name_variable(config, key, name);
        if (!has_name(sample->items, sample->count, name))
            sample->items[sample->count++] =
                (struct pyroscope_label){name, profile_get_string(labels->profile, items[i].value)};
    }
}

/* Endpoints have a budget of their own, so that a variable of many values cannot use it up. */
static void choose_for_sample(const struct pyroscope_labels *labels, uint32_t set,
                              struct sample_labels *sample)
{
    const char *endpoint = profile_label_value(labels->profile, set, "endpoint");
    struct push_run *run = labels->run;
    size_t first_variable;
    uint64_t hash;

    sample->count = 0;
    if (endpoint[0] && !pyroscope_labels_divide(labels, "endpoint") &&
        has_room(labels, 0, "endpoint"))
        sample->items[sample->count++] = (struct pyroscope_label){"endpoint", endpoint};
    hash = ration(sample, 0, labels->hash, &run->endpoint_series, "endpoint", run);
    first_variable = sample->count;
    add_variables(labels, set, sample);
    ration(sample, first_variable, hash, &run->variable_series, "--context-var", run);
}

int pyroscope_labels_of_sample(struct pyroscope_labels *labels, uint32_t set, struct profile *part)
{
    const struct profile *profile = labels->profile;
    struct profile_label interned[MAX_LABELS + 2];
    struct sample_labels sample;
    size_t count = 0;
    int result = label_intern(part, "span_id", profile_label_value(profile, set, "span_id"),
                              &interned[count++]);

    if (result == 0 && labels->sends_trace_ids)
        result = label_intern(part, "trace_id", profile_label_value(profile, set, "trace_id"),
                              &interned[count++]);
    choose_for_sample(labels, set, &sample);
    for (size_t i = 0; result == 0 && i < sample.count; i++)
        result =
            label_intern(part, sample.items[i].name, sample.items[i].value, &interned[count++]);
    return result < 0 ? result : profile_intern_labels(part, interned, count);
}
