/* The queue of one receiver's requests, and the thread that sends them and retries. */
#include "agent/push/sender.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "agent/backoff.h"
#include "agent/push/request.h"
#include "base/log.h"
#include "format/timeline/sentry.h"

#define MAX_QUEUE_BYTES (8 << 20)
/* Pyroscope refuses profiles that are an hour old. */
#define MAX_AGE_NS (NS_PER_SECOND * 50 * 60)
#define MAX_RETRY_AFTER_NS (NS_PER_SECOND * 10 * 60)
#define TIMEOUT_NS (10 * NS_PER_SECOND)
#define FEW_TRIES 4
#define MIN_REQUEST_BYTES (32 << 10)
#define WARNING_PAUSE_NS (NS_PER_SECOND * 5 * 60)
/* A window's requests all start within a quarter of the interval, and within this time. */
#define MAX_SPREAD_NS (4 * NS_PER_SECOND)
#define MAX_CATCH_UP_NS (20 * NS_PER_MS)
/* With very short windows, one slow answer would already be a lag of two. */
#define MIN_WARNED_LAG_NS (2 * NS_PER_SECOND)
#define NEVER UINT64_MAX

/* Each outcome is a kind of warning too. */
enum {
    WARNING_OF_FAILED_TRY = PUSH_OUTCOME_COUNT,
    WARNING_OF_LAG,
    WARNING_KIND_COUNT
};

struct push_sender {
    const struct push_receiver *receiver;
    struct push_run run; /* only for push_sender_add() */
    pthread_t thread;

    pthread_mutex_t lock;   /* for all that follows */
    pthread_cond_t changed; /* for push_sender_flush(); the thread waits in client_wait() */
    STAILQ_HEAD(, push_request) queue;
    /* Requests in flight are not in the queue, and are all of one window. */
    size_t in_flight;
    uint64_t flight_window_ns, last_start_ns;
    bool hurried, stopped;
    size_t max_bytes;
    unsigned failures;             /* in a row; requests that fail together count once */
    uint64_t next_try_ns;          /* from our own backoff */
    uint64_t retry_after_until_ns; /* from the receiver's Retry-After */
    uint64_t discard_until_ns;     /* from the receiver's rate limit */
    bool warned_of_outage;
    uint64_t next_warning_ns[WARNING_KIND_COUNT];
    struct push_counters counters;
};

/* An outage of a day must not fill the log, so each kind of warning is rate-limited. */
static bool warn_throttled(struct push_sender *sender, size_t kind, const char *what,
                           const char *why)
{
    uint64_t now_ns = clock_now_ns();
    bool due = now_ns >= sender->next_warning_ns[kind];

    if (due)
        sender->next_warning_ns[kind] = now_ns + WARNING_PAUSE_NS;
    log_message(due ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, "%s at %s: %s (%s).",
                sender->receiver->backend->name, sender->receiver->url.origin, what, why);
    return due;
}

static void count_outcome(struct push_sender *sender, enum push_outcome outcome, const char *why)
{
    sender->counters.outcomes[outcome]++;
    if (outcome != PUSH_SENT)
        warn_throttled(
            sender, outcome,
            outcome == PUSH_PARTIAL ? "a part of a push was rejected" : "a push is dropped", why);
}

static void end_request(struct push_sender *sender, struct push_request *request,
                        enum push_outcome outcome, const char *why)
{
    count_outcome(sender, outcome, why);
    sender->counters.queued_bytes -= push_request_bytes(request);
    push_request_free(request);
    pthread_cond_broadcast(&sender->changed);
}

static struct push_request *take_first(struct push_sender *sender)
{
    struct push_request *request = STAILQ_FIRST(&sender->queue);

    STAILQ_REMOVE_HEAD(&sender->queue, link);
    return request;
}

static uint64_t next_send_ns(const struct push_sender *sender)
{
    return sender->next_try_ns > sender->retry_after_until_ns ? sender->next_try_ns
                                                              : sender->retry_after_until_ns;
}

static void retry_later(struct push_sender *sender, struct push_request *request, const char *why)
{
    if (sender->failures <= request->failures_before)
        sender->next_try_ns = clock_now_ns() + backoff_ns(++sender->failures);
    STAILQ_INSERT_HEAD(&sender->queue, request, link);
    if (!sender->stopped)
        sender->warned_of_outage |= warn_throttled(sender, WARNING_OF_FAILED_TRY,
                                                   "a push failed and will be tried again", why);
    pthread_cond_broadcast(&sender->changed);
}

static void note_success(struct push_sender *sender, const struct push_request *request)
{
    if (sender->warned_of_outage)
        log_info("%s at %s takes pushes again.", sender->receiver->backend->name,
                 sender->receiver->url.origin);
    sender->warned_of_outage = false;
    sender->counters.sent_bytes += request->body.size;
    sender->counters.last_success_unix_seconds = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND;
}

static void handle_reply(struct push_sender *sender, struct push_request *request)
{
    const struct client_reply *reply = &request->reply;
    struct push_verdict verdict = {PUSH_RETRY, 0, cursor_over(reply->body.data, reply->body.size)};
    auto_buffer struct buffer why = {0};
    uint64_t now_ns = clock_now_ns(), asked_ns = reply->retry_after_ns;

    if (reply->status != 0)
        sender->receiver->backend->protocol->classify_reply(reply, &verdict);
    push_receiver_describe(sender->receiver, reply, verdict.message, &why);
    /* This frees only the reply's buffers. Its status is still read below. */
    client_reply_release(&request->reply);
    if (now_ns + verdict.discard_ns > sender->discard_until_ns)
        sender->discard_until_ns = now_ns + verdict.discard_ns;
    /* A proxy may take less than the protocol does. Later windows are then cut smaller. */
    if (reply->status == 413 && request->plain_bytes / 2 < sender->max_bytes)
        sender->max_bytes = request->plain_bytes / 2 > MIN_REQUEST_BYTES ? request->plain_bytes / 2
                                                                         : MIN_REQUEST_BYTES;
    if (verdict.action == PUSH_RETRY ||
        (verdict.action == PUSH_RETRY_A_FEW && ++request->suspect_tries < FEW_TRIES)) {
        uint64_t until_ns =
            now_ns + (asked_ns < MAX_RETRY_AFTER_NS ? asked_ns : MAX_RETRY_AFTER_NS);

        if (until_ns > sender->retry_after_until_ns)
            sender->retry_after_until_ns = until_ns;
        retry_later(sender, request, buffer_string(&why));
        return;
    }
    sender->failures = 0;
    if (verdict.action == PUSH_DONE || verdict.action == PUSH_PARTLY_DONE) {
        note_success(sender, request);
        end_request(sender, request, verdict.action == PUSH_DONE ? PUSH_SENT : PUSH_PARTIAL,
                    buffer_string(&why));
    } else {
        end_request(sender, request, reply->status == 429 ? PUSH_RATE_LIMITED : PUSH_REFUSED,
                    buffer_string(&why));
    }
}

/*
 * When the request may start. It joins those in flight only if they are of its window, so each
 * series arrives in order of time; and not after a failure, so one request probes a sick receiver.
 */
static uint64_t start_due_ns(const struct push_sender *sender, const struct push_request *request)
{
    uint64_t paced_ns = sender->hurried ? 0 : sender->last_start_ns + request->spacing_ns;

    if (sender->in_flight == 0)
        return next_send_ns(sender);
    if (sender->in_flight == CLIENT_MAX_REQUESTS || sender->failures > 0 ||
        request->window_ns != sender->flight_window_ns)
        return NEVER;
    return paced_ns > next_send_ns(sender) ? paced_ns : next_send_ns(sender);
}

static void start_first(struct push_sender *sender, uint64_t now_ns)
{
    const struct push_receiver *receiver = sender->receiver;
    struct push_request *request = take_first(sender);
    uint64_t due_ns = sender->in_flight > 0 ? start_due_ns(sender, request) : now_ns;

    /*
     * The next request is paced from when this one was due, so that late wake-ups do not add up.
     * Catching up is bounded: a thread that is busy with handshakes must not start ever more.
     */
    sender->last_start_ns = due_ns + MAX_CATCH_UP_NS > now_ns ? due_ns : now_ns - MAX_CATCH_UP_NS;
    sender->flight_window_ns = request->window_ns;
    sender->counters.retries += request->tries++ > 0;
    request->failures_before = sender->failures;
    request->reply = (struct client_reply){0};
    if (client_start(receiver->client,
                     &(struct client_request){.url = receiver->endpoint.url.data,
                                              .headers = receiver->headers,
                                              .body = &request->body,
                                              .timeout_ns = TIMEOUT_NS},
                     &request->reply))
        sender->in_flight++;
    else
        handle_reply(sender, request);
}

/* Releases the lock while it waits. */
static void await_reply(struct push_sender *sender, uint64_t deadline_ns)
{
    struct client_reply *reply;

    pthread_mutex_unlock(&sender->lock);
    reply = client_wait(sender->receiver->client, deadline_ns);
    pthread_mutex_lock(&sender->lock);
    if (!reply)
        return;
    sender->in_flight--;
    handle_reply(sender, push_request_of_reply(reply));
}

static void *run(void *context)
{
    struct push_sender *sender = context;

    pthread_setname_np(pthread_self(), "push");
    pthread_mutex_lock(&sender->lock);
    while (!sender->stopped) {
        const struct push_request *first = STAILQ_FIRST(&sender->queue);
        uint64_t now_ns = clock_now_ns();

        if (!first)
            await_reply(sender, NEVER);
        else if (now_ns < sender->discard_until_ns)
            end_request(sender, take_first(sender), PUSH_RATE_LIMITED,
                        "its rate limit is in force");
        else if (now_ns - first->window_ns > MAX_AGE_NS)
            end_request(sender, take_first(sender), PUSH_EXPIRED, "it has waited for 50 minutes");
        else if (now_ns < start_due_ns(sender, first))
            await_reply(sender, start_due_ns(sender, first));
        else
            start_first(sender, now_ns);
    }
    while (sender->in_flight > 0)
        await_reply(sender, NEVER);
    pthread_mutex_unlock(&sender->lock);
    return NULL;
}

int push_sender_new(const struct push_receiver *receiver, const struct agent_config *config,
                    struct push_sender **out)
{
    auto_free struct push_sender *sender = malloc(sizeof(*sender));
    int result;

    if (!sender)
        return -ENOMEM;
    *sender = (struct push_sender){
        .receiver = receiver,
        .run.config = config,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .queue = STAILQ_HEAD_INITIALIZER(sender->queue),
        .max_bytes = receiver->backend->protocol->max_bytes,
    };
    result = sentry_new_id(sender->run.id);
    if (result == 0)
        result = -pthread_create(&sender->thread, NULL, run, sender);
    if (result == 0)
        *out = take_ptr(sender);
    return result;
}

/* What one call of push_sender_add() has queued. */
struct addition {
    struct push_sender *sender;
    uint64_t window_ns, spread_ns;
    size_t count;
};

static int enqueue(void *context, const char *data, size_t size)
{
    struct addition *addition = context;
    struct push_sender *sender = addition->sender;
    struct push_request *request = push_request_new(data, size);

    if (!request)
        return -ENOMEM;
    request->window_ns = addition->window_ns;
    request->spacing_ns = addition->spread_ns;
    addition->count++;
    pthread_mutex_lock(&sender->lock);
    sender->counters.queued_bytes += push_request_bytes(request);
    while (sender->counters.queued_bytes > MAX_QUEUE_BYTES && !STAILQ_EMPTY(&sender->queue))
        end_request(sender, take_first(sender), PUSH_QUEUE_FULL, "8 MiB of later ones are waiting");
    STAILQ_INSERT_TAIL(&sender->queue, request, link);
    if (sender->in_flight == 0)
        client_wake(sender->receiver->client);
    pthread_mutex_unlock(&sender->lock);
    return 0;
}

static const struct profile *find_single(const struct push_protocol *protocol,
                                         const struct window *window)
{
    const struct profile *profile = NULL;

    for (const char *const *mode = protocol->one_of_modes; *mode && !profile; mode++)
        profile = window_find(window, window_value_type(*mode));
    return profile;
}

/* The age of the oldest window that still has a request to send. */
static uint64_t lag_ns(const struct push_sender *sender)
{
    if (sender->in_flight > 0)
        return clock_now_ns() - sender->flight_window_ns;
    return STAILQ_EMPTY(&sender->queue) ? 0
                                        : clock_now_ns() - STAILQ_FIRST(&sender->queue)->window_ns;
}

/* Says nothing while requests fail, since retry_later() warns of that. */
static void warn_of_lag(struct push_sender *sender)
{
    uint64_t behind_ns = lag_ns(sender);
    char what[64];

    if (sender->failures > 0 || behind_ns < MIN_WARNED_LAG_NS ||
        behind_ns < 2 * sender->run.config->interval_ns)
        return;
    snprintf(what, sizeof(what), "pushes are %" PRIu64 " s behind",
             (uint64_t)(behind_ns / NS_PER_SECOND));
    warn_throttled(sender, WARNING_OF_LAG, what,
                   "if that lasts, it answers too slowly for windows this short: raise --interval");
}

static void spread_out(const struct addition *addition)
{
    struct push_request *request;

    for (request = STAILQ_FIRST(&addition->sender->queue); request;
         request = STAILQ_NEXT(request, link)) {
        if (request->window_ns == addition->window_ns)
            request->spacing_ns = addition->spread_ns / addition->count;
    }
}

void push_sender_add(struct push_sender *sender, const struct window *window)
{
    uint64_t quarter_ns = sender->run.config->interval_ns / 4;
    struct addition addition = {sender, clock_now_ns(),
                                .spread_ns =
                                    quarter_ns < MAX_SPREAD_NS ? quarter_ns : MAX_SPREAD_NS};
    struct chunk_sink sink = {.take = enqueue, .context = &addition};
    const struct push_protocol *protocol = sender->receiver->backend->protocol;
    const struct profile *single = protocol->one_of_modes ? find_single(protocol, window) : NULL;
    size_t count = protocol->one_of_modes ? single != NULL : window->count;
    int failure = 0;

    pthread_mutex_lock(&sender->lock);
    sink.max_bytes = sender->max_bytes;
    warn_of_lag(sender);
    pthread_mutex_unlock(&sender->lock);
    for (size_t i = 0; i < count; i++) {
        int result = protocol->encode(single ?: window->profiles[i], &sender->run, &sink);

        failure = failure ?: result;
    }
    pthread_mutex_lock(&sender->lock);
    if (addition.count > 0)
        spread_out(&addition);
    if (failure < 0)
        count_outcome(sender, PUSH_NOT_ENCODED,
                      failure == -EMSGSIZE ? "one stack is larger than a request may be"
                                           : strerror(-failure));
    pthread_mutex_unlock(&sender->lock);
    client_wake(sender->receiver->client);
}

void push_sender_hurry(struct push_sender *sender)
{
    pthread_mutex_lock(&sender->lock);
    sender->failures = 0;
    sender->next_try_ns = 0;
    sender->hurried = true;
    pthread_mutex_unlock(&sender->lock);
    client_wake(sender->receiver->client);
}

static void stop(struct push_sender *sender)
{
    bool was_running;

    pthread_mutex_lock(&sender->lock);
    was_running = !sender->stopped;
    sender->stopped = true;
    pthread_mutex_unlock(&sender->lock);
    client_cancel(sender->receiver->client);
    if (was_running)
        pthread_join(sender->thread, NULL);
}

void push_sender_flush(struct push_sender *sender, uint64_t deadline_ns)
{
    const struct timespec deadline = clock_timespec(deadline_ns);
    const struct push_request *request;
    uint64_t left = 0, dropped = 0;

    pthread_mutex_lock(&sender->lock);
    while ((sender->in_flight > 0 || !STAILQ_EMPTY(&sender->queue)) &&
           sender->failures < FEW_TRIES && next_send_ns(sender) < deadline_ns &&
           clock_now_ns() < deadline_ns)
        pthread_cond_clockwait(&sender->changed, &sender->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&sender->lock);
    stop(sender);
    for (request = STAILQ_FIRST(&sender->queue); request; request = STAILQ_NEXT(request, link))
        left++;
    for (enum push_outcome outcome = PUSH_REFUSED; outcome < PUSH_OUTCOME_COUNT; outcome++)
        dropped += sender->counters.outcomes[outcome];
    log_message(left + dropped ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                "%s at %s: %" PRIu64 " pushes sent, %" PRIu64 " dropped, %" PRIu64 " left unsent.",
                sender->receiver->backend->name, sender->receiver->url.origin,
                sender->counters.outcomes[PUSH_SENT] + sender->counters.outcomes[PUSH_PARTIAL],
                dropped, left);
}

void push_sender_free(struct push_sender *sender)
{
    if (!sender)
        return;
    stop(sender);
    while (!STAILQ_EMPTY(&sender->queue))
        push_request_free(take_first(sender));
    push_run_release(&sender->run);
    free(sender);
}

struct push_counters push_sender_counters(struct push_sender *sender)
{
    struct push_counters counters;

    pthread_mutex_lock(&sender->lock);
    counters = sender->counters;
    counters.lag_seconds = lag_ns(sender) / NS_PER_SECOND;
    pthread_mutex_unlock(&sender->lock);
    return counters;
}
