/* Records the next seconds for one caller. */
#include "agent/http/live_recordings.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "agent/http/listener.h"
#include "base/clock.h"
#include "profile/labels.h"
#include "profile/merge.h"

#define MAX_RECORDINGS 32
#define LIMIT_BYTES ((size_t)16 << 20)
#define CUT_TIMEOUT_NS (10 * NS_PER_SECOND)

struct live_recording {
    LIST_ENTRY(live_recording) link;
    const struct live_request *request;
    uint64_t start_ns, end_ns; /* the first cut sets the end anew, so that no seconds are lost */
    struct merge merge;
    struct error *error;
    int result;
    bool done;
};

int live_recordings_init(struct live_recordings *recordings)
{
    *recordings = (struct live_recordings){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                           .lock = PTHREAD_MUTEX_INITIALIZER,
                                           .changed = PTHREAD_COND_INITIALIZER};
    return recordings->cut_fd < 0 ? -errno : 0;
}

static void feed(struct live_recording *recording, const struct window *fragment)
{
    const struct profile *profile = window_find(fragment, recording->request->mode);

    if (!profile)
        recording->result = error_set(recording->error, -ENOENT,
                                      "the agent does not sample in mode '%.40s'. See its --mode.",
                                      recording->request->mode);
    else if (fragment->start_ns >= recording->start_ns)
        recording->result = merge_add(&recording->merge, profile, recording->error);
    else if (fragment->end_ns >= recording->start_ns)
        recording->end_ns = fragment->end_ns + recording->request->duration_ns;
    if (recording->result == 0 && recording->merge.profile)
        recording->result =
            reply_reserve(recording->request->reply, window_profile_bytes(recording->merge.profile),
                          recording->error);
    /* Its thread may take a while to wake, during which the other recordings grow. */
    if (recording->result < 0)
        profile_free(take_ptr(recording->merge.profile));
    recording->done = recording->result < 0 ||
                      (recording->merge.profile && fragment->end_ns >= recording->end_ns);
}

void live_recordings_feed(struct live_recordings *recordings, const struct window *fragment)
{
    pthread_mutex_lock(&recordings->lock);
    for (struct live_recording *recording = LIST_FIRST(&recordings->list); recording;
         recording = LIST_NEXT(recording, link)) {
        if (!recording->done)
            feed(recording, fragment);
    }
    pthread_cond_broadcast(&recordings->changed);
    pthread_mutex_unlock(&recordings->lock);
}

void live_recordings_close(struct live_recordings *recordings)
{
    pthread_mutex_lock(&recordings->lock);
    recordings->closed = true;
    pthread_cond_broadcast(&recordings->changed);
    pthread_mutex_unlock(&recordings->lock);
}

/* Returns true if the recording is unfinished `extra_ns` after its end. */
static bool wait_for_end(struct live_recordings *recordings, struct live_recording *recording,
                         uint64_t extra_ns)
{
    while (!recording->done && !recordings->closed) {
        uint64_t deadline_ns = recording->end_ns + extra_ns;
        uint64_t now_ns = clock_now_ns(), check_ns = now_ns + NS_PER_SECOND;
        struct timespec wake = clock_timespec(check_ns < deadline_ns ? check_ns : deadline_ns);

        if (now_ns >= deadline_ns)
            return true;
        if (listener_client_has_gone(recording->request->client_fd)) {
            recording->result = error_set(recording->error, -ECANCELED, "the caller has gone.");
            break;
        }
        pthread_cond_clockwait(&recordings->changed, &recordings->lock, CLOCK_MONOTONIC, &wake);
    }
    return false;
}

static void run(struct live_recordings *recordings, struct live_recording *recording)
{
    LIST_INSERT_HEAD(&recordings->list, recording, link);
    recording->start_ns = clock_now_ns();
    recording->end_ns = recording->start_ns + CUT_TIMEOUT_NS + recording->request->duration_ns;
    eventfd_write(recordings->cut_fd, 1);
    if (wait_for_end(recordings, recording, 0)) {
        eventfd_write(recordings->cut_fd, 1);
        wait_for_end(recordings, recording, CUT_TIMEOUT_NS);
    }
    LIST_REMOVE(recording, link);
}

static bool is_fleeting(const void *context, const char *key)
{
    (void)context;
    return label_is_fleeting(key);
}

int live_recordings_record(struct live_recordings *recordings, const struct live_request *request,
                           struct profile **out, struct error *error)
{
    struct live_recording recording = {
        .request = request,
        .merge = {.filter = request->filter,
                  .limit_bytes = LIMIT_BYTES,
                  .drops_label = request->keeps_fleeting_labels ? NULL : is_fleeting},
        .error = error,
    };

    pthread_mutex_lock(&recordings->lock);
    if (++recordings->count <= MAX_RECORDINGS)
        run(recordings, &recording);
    else
        recording.result = error_set(
            error, -EBUSY, "%d profiles are being recorded, which is the limit. Try later.",
            MAX_RECORDINGS);
    recordings->count--;
    pthread_mutex_unlock(&recordings->lock);
    if (recording.result == 0 && !recording.merge.profile)
        recording.result = error_set(error, -EAGAIN, "the agent is not sampling. Try again later.");
    if (recording.result == 0)
        *out = merge_finish(&recording.merge);
    merge_release(&recording.merge);
    return recording.result;
}
