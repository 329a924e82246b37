/* Judges a death's cause and endpoint, and lays out its keys. */
#include "capture/death/death_event.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "capture/event_threads.h"

/* Bounds an event at about 8 MiB. The thread that reaches it is still whole. */
#define MAX_FRAMES_IN_ALL 32768

static json_t *signal_name(int signal)
{
    static const char names[][7] = {
        "",     "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
        "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
        "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"};

    return signal < (int)ARRAY_SIZE(names) ? json_sprintf("SIG%s", names[signal])
                                           : json_sprintf("SIG%d", signal);
}

static json_t *sender_of(const struct signal_origin *origin)
{
    auto_buffer struct buffer name = {0};

    if (!origin->sender)
        return json_null();
    text_append_valid(&name, origin->sender_name, strnlen(origin->sender_name, SENDER_NAME_BYTES));
    return json_pack("{sI ss}", "pid", (json_int_t)origin->sender, "name", buffer_string(&name));
}

/* A SIGSEGV or SIGABRT from another process is a kill like any other. */
static const char *cause_of(const struct death *death)
{
    const struct death_record *first = &death->threads.items[0];
    bool raised_itself = first->origin.sender == target_id_pid(death->process);

    if (death->is_oom && first->signal == SIGNAL_KILL)
        return "oom";
    if (first->origin.is_fault ||
        (raised_itself && (first->signal == SIGNAL_ABRT || signal_reports_faults(first->signal))))
        return "crash";
    return "killed";
}

static json_t *thread_of(struct event_threads *maker, const struct death_record *record)
{
    const struct count count = {.key = record->key,
                                .process = record->event.record.process,
                                .thread_id = record->thread_id,
                                .tid = record->event.tid};
    json_t *thread = event_threads_describe(maker, &count);

    json_object_set_new(thread, "received_signal", json_boolean(record->step != DEATH_FOLLOWED));
    return thread;
}

/* The thread that received the signal comes first, and then the others by their ids. */
static int compare_threads(const void *left, const void *right)
{
    const struct death_record *a = left, *b = right;

    return (a->step - b->step) ?: (a->event.tid > b->event.tid) - (a->event.tid < b->event.tid);
}

static json_t *threads_of(struct event_threads *maker, const struct death *death)
{
    json_t *threads = json_array();

    qsort(death->threads.items, death->threads.count, sizeof(*death->threads.items),
          compare_threads);
    for (size_t i = 0; i < death->threads.count && maker->frame_count < MAX_FRAMES_IN_ALL; i++)
        json_array_append_new(threads, thread_of(maker, &death->threads.items[i]));
    return threads;
}

/* The thread whose endpoint is the event's. NULL if threads served different endpoints. */
static const json_t *serving_thread(const json_t *threads, const json_t *earlier, bool is_crash)
{
    const json_t *serving = NULL;

    if (is_crash)
        return json_array_get(threads, 0);
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        const char *endpoint = event_text(thread, "endpoint");

        if (endpoint[0] && serving && strcmp(endpoint, event_text(serving, "endpoint")) != 0)
            return NULL;
        if (endpoint[0] && !serving)
            serving = thread;
    }
    return serving ?: earlier;
}

json_t *death_event_new(const struct death *death, struct tracked *process,
                        struct sample_sink *sink)
{
    auto_with(event_threads_release) struct event_threads maker = {.sink = sink,
                                                                   .process = process};
    json_t *threads = threads_of(&maker, death);
    const struct death_record *first = &death->threads.items[0], *before = &death->earlier;
    json_auto_t *event = event_new(EVENT_DEATH, first->event.time_ns + sink->unix_offset_ns,
                                   target_id_pid(process->id));
    json_t *earlier =
        before->step == DEATH_NONE
            ? json_null()
            : json_pack("{so so so}", "signal", signal_name(before->signal), "sender",
                        sender_of(&before->origin), "thread", thread_of(&maker, before));
    size_t total = death->live_threads > death->arrived ? death->live_threads : death->arrived;
    const char *cause = cause_of(death);
    const json_t *serving =
        serving_thread(threads, json_object_get(earlier, "thread"), strcmp(cause, "crash") == 0);
    json_t *labels = event_threads_process_labels(&maker);

    json_object_set(labels, "endpoint",
                    json_object_get(json_object_get(serving, "labels"), "endpoint"));
    event_set_labels(event, labels);

    json_int_t missing = (json_int_t)(total - json_array_size(threads));
    json_auto_t *keys = json_pack(
        "{so ss so sb so so sI so}", "signal", signal_name(first->signal), "cause", cause, "sender",
        sender_of(&first->origin), "handled", !death->is_fatal, "fault_address",
        first->origin.has_address ? json_sprintf("0x%" PRIx64, first->origin.fault_address)
                                  : json_null(),
        "threads", threads, "threads_missing", missing, "preceded_by", earlier);

    return json_object_update(event, keys) == 0 ? take_ptr(event) : NULL;
}
