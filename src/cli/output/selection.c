/* Turns options into a filter. --service and its like use the selector of live processes. */
#include "cli/output/selection.h"

#include <string.h>

#include "base/log.h"
#include "proc/info.h"
#include "profile/mismatch.h"
#include "profile/transform.h"

static char *label_or_null(const struct profile *profile, uint32_t labels, const char *key)
{
    const char *value = profile_label_value(profile, labels, key);

    return value[0] ? (char *)value : NULL;
}

static bool selector_takes(const void *selector, const struct profile *profile, uint32_t labels)
{
    const struct process_info info = {
        .service = label_or_null(profile, labels, "service"),
        .container_id = label_or_null(profile, labels, "container_id"),
        .container = label_or_null(profile, labels, "container"),
        .pod = label_or_null(profile, labels, "pod"),
        .namespace = label_or_null(profile, labels, "namespace"),
    };

    return selector_accepts(selector, &info);
}

static struct label_condition *add_condition(struct selection *selection, const char *key,
                                             const char *value)
{
    struct label_condition *added = &selection->conditions[selection->filter.condition_count++];

    selection->filter.conditions = selection->conditions;
    *added = (struct label_condition){key, strlen(key), .value = value};
    return added;
}

int selection_init(struct selection *selection, const struct options *options, struct error *error)
{
    const struct query_options *query = &options->query;
    const struct selector_options *given = &options->capture.targets.select;
    /* Each option has a selector of its own, so that an empty result can name the one at fault. */
    const struct {
        const char *key, *value;
        struct selector_options alone;
    } places[SELECTION_PLACES] = {
        {"service", given->service, {.service = given->service}},
        {"container", given->container, {.container = given->container}},
        {"pod", given->pod, {.pod = given->pod}},
        {"namespace", given->namespace, {.namespace = given->namespace}},
    };

    *selection = (struct selection){.filter = {
                                        .where = query->where.words,
                                        .where_count = query->where.count,
                                        .focus = query->focus ? &query->focus_regex : NULL,
                                        .value_type = query->sample_type,
                                    }};
    for (size_t i = 0; i < SELECTION_PLACES; i++) {
        struct label_condition *condition;
        int result;

        if (!places[i].value)
            continue;
        result = selector_new(&places[i].alone, &selection->selectors[i], error);
        if (result < 0)
            return result;
        condition = add_condition(selection, places[i].key, places[i].value);
        condition->test = selector_takes;
        condition->context = selection->selectors[i];
    }
    if (query->endpoint)
        add_condition(selection, "endpoint", query->endpoint);
    return 0;
}

void selection_release(struct selection *selection)
{
    for (size_t i = 0; i < SELECTION_PLACES; i++)
        selector_free(selection->selectors[i]);
}

bool selection_is_given(const struct options *options)
{
    const struct query_options *query = &options->query;

    return query->where.count > 0 || query->endpoint || query->focus || query->sample_type ||
           selector_options_any(&options->capture.targets.select);
}

static bool has_endpoint(const struct options *options, const struct profile *profile,
                         const struct profile_sample *sample)
{
    return strcmp(profile_label_value(profile, sample->labels, "endpoint"),
                  options->query.endpoint) == 0;
}

static bool misses_endpoint(const struct options *options, const struct profile *profile)
{
    bool has_samples = false;

    for (uint32_t id = 0; options->query.endpoint && id < profile_count(profile).samples; id++) {
        const struct profile_sample *sample = profile_get_sample(profile, id);

        if (profile_sample_is_empty(profile, sample))
            continue;
        if (has_endpoint(options, profile, sample))
            return false;
        has_samples = true;
    }
    return has_samples;
}

bool selection_explain_miss(const struct options *options, const struct profile *profile,
                            struct buffer *out)
{
    auto_with(mismatch_release) struct mismatch mismatch = {0};
    struct selection selection = {0};

    if (!misses_endpoint(options, profile))
        return false;
    add_condition(&selection, "endpoint", options->query.endpoint);
    buffer_truncate(out, 0);
    buffer_puts(out, "no sample passes --endpoint.");
    if (mismatch_note(&mismatch, &selection.filter, profile) == 0)
        mismatch_explain(&mismatch, &selection.filter, out);
    return true;
}

bool selection_skips_request(const struct options *options, const struct profile *request)
{
    auto_buffer struct buffer why = {0};

    if (!selection_explain_miss(options, request, &why))
        return false;
    log_info("left out %s: %s", profile_get_string(request, profile_get_header(request)->title),
             buffer_string(&why));
    return true;
}

bool selection_takes_event(const struct options *options, const json_t *event)
{
    return !options->query.endpoint ||
           strcmp(event_text(event, "endpoint"), options->query.endpoint) == 0;
}

static bool keeps_sample(struct transform *transform, const struct profile_sample *sample)
{
    return has_endpoint(transform->rules.context, transform->from, sample);
}

int selection_copy_endpoint(const struct options *options, const struct profile *profile,
                            struct profile **out)
{
    return profile_transform(
        profile, &(struct transform_rules){.keeps = keeps_sample, .context = (void *)options}, out);
}
