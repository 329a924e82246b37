/* Lists this node's pods, watches from that list's version, and lists again when it expires. */
#include "agent/kubernetes/pod_watch.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "agent/backoff.h"
#include "agent/client.h"
#include "agent/part.h"
#include "base/file.h"
#include "base/log.h"

#define ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"
#define MAX_TOKEN_BYTES 65536
/* The limit for one page of the list, or one line of a watch. */
#define MAX_TEXT_BYTES (32 << 20)
#define LIST_TIMEOUT_NS (60 * NS_PER_SECOND)
#define WATCH_NS (600 * NS_PER_SECOND)
#define FIRST_LIST_NS (2 * NS_PER_SECOND)
/* A watch that ends sooner is followed by a pause, even if it ended cleanly. */
#define STEADY_NS (10 * NS_PER_SECOND)

struct pod_watch {
    struct client *client;
    struct pods *pods;
    struct pod_watch_counters *counters;
    pthread_t thread;
    sem_t first_list_tried;
    struct buffer url; /* of this node's pods */

    char version[POD_TEXT_BYTES]; /* the resourceVersion to watch from; "" asks for a list */
    bool expired;       /* the server has forgotten our version, and its cache may be as stale */
    struct buffer text; /* received, and not yet parsed */
    char fault[512];    /* of this round of list and watch, or "" */
    char logged_fault[512];  /* the fault that was last logged */
    uint64_t retry_after_ns; /* from this round's last reply */
};

static void append_parameter(struct pod_watch *watch, struct buffer *url, const char *prefix,
                             const char *value)
{
    buffer_puts(url, prefix);
    client_escape(watch->client, value, url);
}

/* Keeps the first fault of a round, and returns false. */
static bool fail(struct pod_watch *watch, const char *what, const char *detail)
{
    if (!watch->fault[0])
        snprintf(watch->fault, sizeof(watch->fault), "%s%s", what, detail);
    return false;
}

static void note_up_to_date(struct pod_watch *watch)
{
    if (watch->logged_fault[0])
        log_info("the Kubernetes API answers again.");
    watch->logged_fault[0] = '\0';
    watch->counters->current = true;
}

/* The kubelet replaces the token, so it is read for each request. */
static bool read_token(struct pod_watch *watch, struct buffer *header)
{
    auto_buffer struct buffer token = {0};
    int result = file_read_secret(ACCOUNT "token", MAX_TOKEN_BYTES, &token);

    if (result < 0)
        return fail(watch, ACCOUNT "token: ",
                    result == -EBADMSG ? "not one line of text" : strerror(-result));
    buffer_printf(header, "Authorization: Bearer %s", buffer_string(&token));
    return !header->failed || fail(watch, "", strerror(ENOMEM));
}

/* Returns the HTTP status, or 0. A 410, for an expired version, is not a fault. */
static long get(struct pod_watch *watch, const struct buffer *url, uint64_t timeout_ns,
                bool (*stream)(void *context, const char *data, size_t size))
{
    auto_with(client_reply_release) struct client_reply reply = {0};
    auto_buffer struct buffer token = {0};
    char status[32];

    if (url->failed)
        fail(watch, "", strerror(ENOMEM));
    if (url->failed || !read_token(watch, &token))
        return 0;
    client_send(watch->client,
                &(struct client_request){
                    .url = url->data,
                    .headers = (const char *const[]){token.data, "Accept: application/json", NULL},
                    .timeout_ns = timeout_ns,
                    .stream = stream,
                    .context = watch,
                },
                &reply);
    watch->retry_after_ns = reply.retry_after_ns;
    snprintf(status, sizeof(status), "HTTP %ld", reply.status);
    if (reply.status == 401)
        fail(watch, status, ": the service account's token is not accepted");
    else if (reply.status == 403)
        fail(watch, status, ": the service account needs a ClusterRole to list and watch pods");
    else if (reply.status != 0 && reply.status != 200 && reply.status != 410)
        fail(watch, status, "");
    else if (reply.fault[0])
        fail(watch, "", reply.fault);
    return reply.status;
}

static bool collect(void *context, const char *data, size_t size)
{
    struct pod_watch *watch = context;

    if (watch->text.size + size > MAX_TEXT_BYTES)
        return fail(watch, "an answer of more than 32 MiB", "");
    buffer_append(&watch->text, data, size);
    return !watch->text.failed || fail(watch, "", strerror(ENOMEM));
}

static json_t *parse(struct pod_watch *watch, const char *text, size_t size)
{
    json_t *value = json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);

    if (!value)
        fail(watch, "an answer that is not JSON", "");
    return value;
}

static bool put(struct pod_watch *watch, const json_t *pod, bool deleted)
{
    int result = pods_put(watch->pods, pod, deleted);

    return result == 0 || fail(watch, "a pod that cannot be kept: ", strerror(-result));
}

static void keep_version(struct pod_watch *watch, const json_t *object)
{
    snprintf(watch->version, sizeof(watch->version), "%s",
             JSON_TEXT(object, "metadata", "resourceVersion"));
}

static json_t *get_page(struct pod_watch *watch, const char *next)
{
    auto_buffer struct buffer url = {0};

    buffer_printf(&url, "%s&limit=100", watch->url.data);
    if (next[0])
        append_parameter(watch, &url, "&continue=", next);
    else if (!watch->expired) /* a restarting fleet is served from the server's cache */
        buffer_puts(&url, "&resourceVersion=0");
    buffer_truncate(&watch->text, 0);
    if (get(watch, &url, LIST_TIMEOUT_NS, collect) != 200 || watch->fault[0])
        return NULL;
    return parse(watch, buffer_string(&watch->text), watch->text.size);
}

static void list(struct pod_watch *watch)
{
    uint64_t start_ns = clock_now_ns();
    json_auto_t *page = NULL;

    do {
        json_t *next = get_page(watch, JSON_TEXT(page, "metadata", "continue"));
        const json_t *items = json_object_get(next, "items");

        json_decref(page);
        page = next;
        if (page && !JSON_TEXT(page, "metadata", "resourceVersion")[0])
            fail(watch, "an answer that is no list of pods", "");
        for (size_t i = 0; i < json_array_size(items); i++)
            put(watch, json_array_get(items, i), false);
        if (!page || watch->fault[0])
            return;
    } while (JSON_TEXT(page, "metadata", "continue")[0]);
    pods_sweep(watch->pods, start_ns);
    keep_version(watch, page);
    watch->expired = false;
    watch->counters->lists++;
    note_up_to_date(watch);
}

static bool take_event(struct pod_watch *watch, const char *line, size_t size)
{
    json_auto_t *event = parse(watch, line, size);
    const json_t *object = json_object_get(event, "object");
    const char *type = JSON_TEXT(event, "type");
    bool is_error = strcmp(type, "ERROR") == 0;

    if (is_error && json_number_value(json_object_get(object, "code")) != 410)
        fail(watch, "the watch ended with an error: ", JSON_TEXT(object, "reason"));
    if (!event || is_error ||
        (strcmp(type, "BOOKMARK") != 0 && !put(watch, object, strcmp(type, "DELETED") == 0))) {
        watch->version[0] = '\0';
        /* The server ends the stream itself after an error. */
        return is_error;
    }
    keep_version(watch, object);
    watch->counters->events++;
    note_up_to_date(watch);
    return true;
}

/* A watch sends one JSON object a line, split anywhere between reads. */
static bool take_events(void *context, const char *data, size_t size)
{
    struct pod_watch *watch = context;

    for (const char *end; (end = memchr(data, '\n', size));) {
        size_t length = (size_t)(end - data) + 1;

        if (!collect(watch, data, length) ||
            (watch->text.size > 1 && !take_event(watch, watch->text.data, watch->text.size)))
            return false;
        buffer_truncate(&watch->text, 0);
        data += length;
        size -= length;
    }
    return collect(watch, data, size);
}

static void follow(struct pod_watch *watch)
{
    auto_buffer struct buffer url = {0};
    uint64_t duration_ns = backoff_jitter(WATCH_NS);

    buffer_printf(&url, "%s&watch=1&allowWatchBookmarks=true&timeoutSeconds=%u", watch->url.data,
                  (unsigned)(duration_ns / NS_PER_SECOND));
    append_parameter(watch, &url, "&resourceVersion=", watch->version);
    /*
     * After a fault only a list shows that all is well again, and a server that was restored from
     * a backup would wait for ever for our version.
     */
    if (get(watch, &url, duration_ns + LIST_TIMEOUT_NS, take_events) != 200 || watch->fault[0])
        watch->version[0] = '\0';
    watch->expired = !watch->version[0] && !watch->fault[0];
}

static void report_fault(struct pod_watch *watch)
{
    watch->counters->failures++;
    watch->counters->current = false;
    log_message(strcmp(watch->fault, watch->logged_fault) ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                "cannot read pods from the Kubernetes API (%s). Until that works, new pods are "
                "named from the node's files, and their annotations are not seen.",
                watch->fault);
    memcpy(watch->logged_fault, watch->fault, sizeof(watch->logged_fault));
}

static void *run(void *context)
{
    struct pod_watch *watch = context;
    uint64_t pause_ns = 0;
    unsigned short_rounds = 0;

    pthread_setname_np(pthread_self(), "kubernetes");
    for (bool first = true; client_pause(watch->client, pause_ns); first = false) {
        uint64_t start_ns;

        watch->fault[0] = '\0';
        watch->retry_after_ns = 0;
        if (!watch->version[0])
            list(watch);
        if (first)
            sem_post(&watch->first_list_tried);
        buffer_release(&watch->text);
        start_ns = clock_now_ns();
        if (watch->version[0])
            follow(watch);
        if (watch->fault[0] && client_pause(watch->client, 0))
            report_fault(watch);
        buffer_truncate(&watch->text, 0);
        short_rounds = clock_now_ns() - start_ns < STEADY_NS ? short_rounds + 1 : 0;
        pause_ns =
            short_rounds || watch->fault[0] ? backoff_ns(short_rounds ? short_rounds : 1) : 0;
        if (watch->retry_after_ns > pause_ns)
            pause_ns = watch->retry_after_ns < WATCH_NS ? watch->retry_after_ns : WATCH_NS;
    }
    return NULL;
}

static void watch_free(struct pod_watch *watch)
{
    if (!watch)
        return;
    client_free(watch->client);
    buffer_release(&watch->url);
    buffer_release(&watch->text);
    free(watch);
}
DEFINE_CLEANUP(struct pod_watch, watch_free)

int pod_watch_start(const char *host, const char *port, const char *node, struct pods *pods,
                    struct pod_watch_counters *counters, struct pod_watch **out,
                    struct error *error)
{
    auto_with(watch_freep) struct pod_watch *watch = calloc(1, sizeof(*watch));
    struct timespec deadline;
    int result;

    if (!watch)
        return error_no_memory(error);
    result = client_new(&(struct client_settings){.ca_file = ACCOUNT "ca.crt", .direct = true},
                        &watch->client, error);
    if (result < 0)
        return result;
    watch->pods = pods;
    watch->counters = counters;
    sem_init(&watch->first_list_tried, 0, 0);
    buffer_printf(&watch->url, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    append_parameter(watch, &watch->url, "/api/v1/pods?fieldSelector=spec.nodeName%3D", node);
    result = watch->url.failed ? ENOMEM : pthread_create(&watch->thread, NULL, run, watch);
    if (result != 0)
        return agent_cannot_start("watching pods", -result, error);
    deadline = clock_timespec(clock_now_ns() + FIRST_LIST_NS);
    sem_clockwait(&watch->first_list_tried, CLOCK_MONOTONIC, &deadline);
    *out = take_ptr(watch);
    return 0;
}

void pod_watch_stop(struct pod_watch *watch)
{
    if (!watch)
        return;
    client_cancel(watch->client);
    pthread_join(watch->thread, NULL);
    watch_free(watch);
}
