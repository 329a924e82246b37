/* The parameters of requests, and the routes for machines: health, metrics and pprof. */
#include "agent/http/routes.h"

#include <errno.h>
#include <string.h>

#include "agent/labels.h"
#include "base/clock.h"
#include "format/format.h"
#include "profile/labels.h"

#define DEFAULT_SECONDS 30 /* as in Go */
#define MAX_SECONDS 300

const char *request_parameter(const struct request *request, const char *key)
{
    for (size_t i = request->parameter_count; i-- > 0;) {
        if (strcmp(request->parameters[i].key, key) == 0)
            return request->parameters[i].value[0] ? request->parameters[i].value : NULL;
    }
    return NULL;
}

const char *request_mode(const struct request *request)
{
    return window_value_type(request_parameter(request, "mode"))
               ?: window_default_mode(&request->site->config->modes);
}

int request_detail(struct request *request, bool *wants_detail)
{
    const char *text = request_parameter(request, "detail");

    if (text && strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
        return error_set(&request->error, -EINVAL, "give detail as 0 or 1.");
    if (text)
        *wants_detail = text[0] == '1';
    return 0;
}

bool parameter_is_filter(const struct parameter *parameter, const char *const *own)
{
    while (*own && strcmp(*own, parameter->key) != 0)
        own++;
    return !*own && parameter->value[0];
}

static bool is_label(const struct agent_config *config, const char *key)
{
    const struct known_label *label = label_find(key);

    for (size_t i = 0; i < config->variables.count; i++) {
        if (strcmp(config->variables.items[i], key) == 0)
            return true;
    }
    return (label && !label->needs_where) ||
           pairs_have_key(config->labels.items, config->labels.count, key);
}

int request_filter(struct request *request, const char *const *own, struct profile_filter *filter)
{
    filter->where = (const char *const *)request->where;
    for (size_t i = 0; i < request->parameter_count; i++) {
        const char *key = request->parameters[i].key, *value = request->parameters[i].value;
        bool is_where = strcmp(key, "where") == 0;
        char *pair;

        if (!parameter_is_filter(&request->parameters[i], own))
            continue;
        if (is_where ? value[0] == '=' || !strchr(value, '=')
                     : !is_label(request->site->config, key))
            return error_set(
                &request->error, -EINVAL,
                "cannot use the parameter '%.100s'. Choose samples as in service=shop, "
                "or by any label with where=KEY=VALUE.",
                key);
        if (asprintf(&pair, "%s%s%s", is_where ? "" : key, is_where ? "" : "=", value) < 0)
            return error_no_memory(&request->error);
        request->where[filter->where_count++] = pair;
    }
    return 0;
}

int route_health(struct request *request)
{
    if (!agent_is_healthy(request->site->agent))
        return error_set(&request->error, -EAGAIN, "not sampling");
    fputs("ok\n", reply_stream(request->reply));
    return 0;
}

int route_metrics(struct request *request)
{
    auto_buffer struct buffer text = {0};

    agent_write_metrics(request->site->agent, &text);
    if (text.failed)
        return error_no_memory(&request->error);
    fputs(buffer_string(&text), reply_stream(request->reply));
    request->content_type = "text/plain; version=0.0.4; charset=utf-8";
    return 0;
}

static int parse_seconds(struct request *request, uint64_t *out_ns)
{
    const char *text = request_parameter(request, "seconds");
    char *end = NULL;
    double seconds = text ? strtod(text, &end) : DEFAULT_SECONDS;

    if ((text && (*end || text[strspn(text, "0123456789.")])) || seconds < 0.1 ||
        seconds > MAX_SECONDS)
        return error_set(&request->error, -EINVAL, "give seconds as a number from 0.1 to %d.",
                         MAX_SECONDS);
    *out_ns = (uint64_t)(seconds * (double)NS_PER_SECOND);
    return 0;
}

int route_profile(struct request *request)
{
    /* Clients of Go's endpoint may send debug and gc. */
    static const char *const own[] = {"seconds", "mode", "detail", "debug", "gc", NULL};
    auto_with(profile_freep) struct profile *profile = NULL;
    struct live_request recording = {
        .mode = request_mode(request),
        .keeps_fleeting_labels = true,
        .client_fd = request->client_fd,
        .reply = request->reply,
    };
    int result = parse_seconds(request, &recording.duration_ns);

    if (result == 0)
        result = request_detail(request, &recording.keeps_fleeting_labels);
    if (result == 0)
        result = request_filter(request, own, &recording.filter);
    if (result == 0)
        result = live_recordings_record(agent_recordings(request->site->agent), &recording,
                                        &profile, &request->error);
    if (result == 0 && format_write_pprof(profile, &(struct format_target){
                                                       .file = reply_stream(request->reply)}) < 0)
        result = error_no_memory(&request->error);
    request->content_type = "application/octet-stream";
    return result;
}
