/* Sentry's rate limits and envelopes. Each holds a profile chunk of one service and namespace. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

#include "agent/push/protocol.h"
#include "agent/push/series.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/timeline/sentry.h"
#include "profile/reader.h"

#define DEFAULT_LIMIT_NS (60 * NS_PER_SECOND)
#define MAX_LIMIT_SECONDS 86400.0
#define ENVELOPE_BYTES 128
/* The last hex digits of a UUID, which hold no version bits and so may be replaced. */
#define FREE_ID_DIGITS 12

struct services {
    const struct profile *whole;
    const char *run_id;
    const struct chunk_sink *sink;
};

static bool is_key(const char *text)
{
    while (isalnum((unsigned char)*text) || *text == '-' || *text == '_')
        text++;
    return !*text;
}

static int make_endpoint(const struct client_url *url, struct push_endpoint *out)
{
    const char *project = text_basename(url->path);

    if (!url->user || !url->user[0] || !is_key(url->user) || !project[0] ||
        (url->password && !is_key(url->password)))
        return -EINVAL;
    buffer_printf(&out->url, "%s%.*sapi/%s/envelope/", url->origin, (int)(project - url->path),
                  url->path, project);
    buffer_printf(&out->own_header,
                  "X-Sentry-Auth: Sentry sentry_version=7, sentry_client=pyspybpf/" PYSPYBPF_VERSION
                  ", sentry_key=%s",
                  url->user);
    if (url->password && url->password[0])
        buffer_printf(&out->own_header, ", sentry_secret=%s", url->password);
    return 0;
}

/* There is no `sent_at`: Sentry would take a wait in the queue for a wrong clock. */
static int take_chunk(void *context, const char *data, size_t size)
{
    const struct services *services = context;
    auto_buffer struct buffer envelope = {0};

    buffer_printf(&envelope,
                  "{}\n{\"type\":\"profile_chunk\",\"platform\":\"python\",\"length\":%zu}\n",
                  size);
    buffer_append(&envelope, data, size);
    buffer_putc(&envelope, '\n');
    if (envelope.failed)
        return -ENOMEM;
    return services->sink->take(services->sink->context, envelope.data, envelope.size);
}

static const char *label_or_null(const struct profile *profile, uint32_t labels, const char *key)
{
    const char *value = profile_label_value(profile, labels, key);

    return value[0] ? value : NULL;
}

/*
 * Chunks of one profiler must not overlap in time, so each service of each namespace counts as a
 * profiler. Within a project, Sentry's flame graph can choose chunks only by their environment.
 */
static int take_service(void *context, struct profile *part, uint32_t labels)
{
    struct services *services = context;
    const char *service = profile_label_value(services->whole, labels, "service");
    const char *namespace = profile_label_value(services->whole, labels, "namespace");
    uint64_t seed = XXH3_64bits_withSeed(namespace, strlen(namespace),
                                         XXH3_64bits(services->run_id, strlen(services->run_id)));
    struct sentry_session session = {
        .release = label_or_null(services->whole, labels, "release"),
        .environment = label_or_null(services->whole, labels, "environment")
                           ?: label_or_null(services->whole, labels, "namespace"),
    };

    snprintf(session.profiler_id, sizeof(session.profiler_id), "%.*s%0*" PRIx64,
             SENTRY_ID_BYTES - 1 - FREE_ID_DIGITS, services->run_id, FREE_ID_DIGITS,
             (uint64_t)XXH3_64bits_withSeed(service, strlen(service), seed) >>
                 (64 - 4 * FREE_ID_DIGITS));
    return sentry_encode(
        part, &session,
        &(struct chunk_sink){services->sink->max_bytes - ENVELOPE_BYTES, take_chunk, services});
}

static bool divides(void *context, const char *key)
{
    (void)context;
    return strcmp(key, "service") == 0 || strcmp(key, "namespace") == 0;
}

static int encode(const struct profile *profile, struct push_run *run,
                  const struct chunk_sink *sink)
{
    struct services services = {profile, run->id, sink};

    return series_split(profile, &(struct series_split){.divides = divides,
                                                        .with_ticks = true,
                                                        .take = take_service,
                                                        .context = &services});
}

static bool covers_chunks(char *categories)
{
    bool any = false;

    for (char *rest, *name = strtok_r(categories, "; \t", &rest); name;
         name = strtok_r(NULL, "; \t", &rest)) {
        if (strcmp(name, "profile_chunk") == 0)
            return true;
        any = true;
    }
    return !any;
}

/* The longest of SECONDS:CATEGORIES:...,SECONDS:CATEGORIES:... that applies to us. */
static uint64_t longest_limit_ns(char *limits)
{
    double longest = 0;

    for (char *limit; (limit = strsep(&limits, ","));) {
        double seconds = strtod(strsep(&limit, ":"), NULL);

        if (seconds > longest && (!limit || covers_chunks(strsep(&limit, ":"))))
            longest = seconds < MAX_LIMIT_SECONDS ? seconds : MAX_LIMIT_SECONDS;
    }
    return (uint64_t)(longest * (double)NS_PER_SECOND);
}

/* A request that Sentry has answered is never retried, whatever the status. */
static void classify_reply(const struct client_reply *reply, struct push_verdict *verdict)
{
    auto_buffer struct buffer limits = {0};

    verdict->action = reply->status / 100 == 2 ? PUSH_DONE : PUSH_GIVE_UP;
    if (client_reply_header(reply, "X-Sentry-Rate-Limits", &limits))
        verdict->discard_ns = longest_limit_ns(limits.data);
    else if (reply->status == 429)
        verdict->discard_ns = reply->retry_after_ns ? reply->retry_after_ns : DEFAULT_LIMIT_NS;
}

const struct push_protocol push_sentry = {
    .example = "https://KEY@HOST/PROJECT",
    .content_type = "Content-Type: application/x-sentry-envelope",
    /* Relay takes 50 MiB, which would not fit the agent's memory. */
    .max_bytes = 4 << 20,
    /* A chunk has no type, so only one mode can go. It must be of time; Sentry's own is wall. */
    .one_of_modes = (const char *const[]){"wall", "cpu", "gil", "gil-blame", NULL},
    .make_endpoint = make_endpoint,
    .encode = encode,
    .classify_reply = classify_reply,
};
