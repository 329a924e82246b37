/* Cuts a capture into windows. */
#include "agent/rotation.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"

#define STATUS_INTERVAL_NS (5 * NS_PER_SECOND)
#define SETTLE_POLL_NS (5 * NS_PER_MS)
#define NOTABLE_STEP_SECONDS 1.0

static int64_t clock_offset_ns(void)
{
    return (int64_t)(clock_read_ns(CLOCK_REALTIME) - clock_now_ns());
}

static void notice_clock_step(struct rotation *rotation)
{
    int64_t offset_ns = clock_offset_ns();
    double seconds = (double)(offset_ns - rotation->clock_offset_ns) / (double)NS_PER_SECOND;

    if (seconds > NOTABLE_STEP_SECONDS || seconds < -NOTABLE_STEP_SECONDS)
        log_warning("the clock stepped by %+.0f s. Earlier windows keep the times that they have.",
                    seconds);
    rotation->clock_offset_ns = offset_ns;
}

static void publish_status(void *context)
{
    struct rotation *rotation = context;
    struct capture_stats stats;

    capture_get_stats(rotation->settings.capture, &stats);
    status_publish(rotation->settings.status, &stats);
    loop_timer_set(rotation->settings.loop, rotation->status_timer,
                   clock_now_ns() + STATUS_INTERVAL_NS);
}

static void cut(struct rotation *rotation, bool is_fragment)
{
    auto_with(window_unrefp) struct window *window = window_new();
    uint64_t now_ns = clock_now_ns();
    int result =
        window ? capture_take_window(rotation->settings.capture, window->profiles) : -ENOMEM;

    if (result < 0) {
        log_warning("cannot close a window (%s). Its samples go to the next.", strerror(-result));
        return;
    }
    window->count = (size_t)result;
    window->start_ns = rotation->cut_ns;
    window->end_ns = rotation->cut_ns = now_ns;
    window->is_fragment = is_fragment;
    publish_status(rotation);
    worker_offer(rotation->settings.dispatcher, window);
    notice_clock_step(rotation);
}

/* The schedule does not drift, and a stall makes one long window, not a burst of short ones. */
static void plan_next(struct rotation *rotation)
{
    uint64_t now_ns = clock_now_ns();

    rotation->due_ns += rotation->settings.interval_ns;
    if (rotation->due_ns < now_ns + rotation->settings.interval_ns / 2)
        rotation->due_ns = now_ns + rotation->settings.interval_ns;
    loop_timer_set(rotation->settings.loop, rotation->window_timer, rotation->due_ns);
}

static void on_window_due(void *context)
{
    struct rotation *rotation = context;

    if (rotation->asked_ns)
        rotation->closes_window = true;
    else
        cut(rotation, false);
    plan_next(rotation);
}

/* A sample that still waited for its names would land on the wrong side of the cut. */
static void cut_once_settled(void *context)
{
    struct rotation *rotation = context;

    if (!capture_settle(rotation->settings.capture, rotation->asked_ns)) {
        loop_timer_set(rotation->settings.loop, rotation->settle_timer,
                       clock_now_ns() + SETTLE_POLL_NS);
        return;
    }
    loop_timer_set(rotation->settings.loop, rotation->settle_timer, 0);
    cut(rotation, !rotation->closes_window);
    rotation->asked_ns = 0;
    rotation->closes_window = false;
}

static void on_cut_wanted(void *context)
{
    struct rotation *rotation = context;
    eventfd_t count;

    if (eventfd_read(rotation->settings.cut_fd, &count) < 0)
        return;
    capture_drain(rotation->settings.capture);
    rotation->asked_ns = clock_now_ns();
    cut_once_settled(rotation);
}

int rotation_start(struct rotation *rotation, const struct rotation_settings *settings)
{
    *rotation = (struct rotation){.settings = *settings};
    rotation->window_timer = loop_timer_add(settings->loop, on_window_due, rotation);
    rotation->status_timer = loop_timer_add(settings->loop, publish_status, rotation);
    rotation->settle_timer = loop_timer_add(settings->loop, cut_once_settled, rotation);
    if (rotation->window_timer < 0 || rotation->status_timer < 0 || rotation->settle_timer < 0)
        return -ENOSPC;
    rotation->cut_ns = rotation->due_ns = clock_now_ns();
    rotation->clock_offset_ns = clock_offset_ns();
    plan_next(rotation);
    publish_status(rotation);
    return loop_watch(settings->loop, settings->cut_fd, on_cut_wanted, rotation);
}

void rotation_finish(struct rotation *rotation)
{
    if (rotation->cut_ns != 0)
        cut(rotation, false);
    loop_unwatch(rotation->settings.loop, rotation->settings.cut_fd);
    loop_timer_remove(rotation->settings.loop, rotation->window_timer);
    loop_timer_remove(rotation->settings.loop, rotation->status_timer);
    loop_timer_remove(rotation->settings.loop, rotation->settle_timer);
}
