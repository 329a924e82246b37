/* The event loop. It has few sources, so one ppoll() serves descriptors and timers alike. */
#include "base/loop.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"

#define MAX_SOURCES 32

struct source {
    void (*callback)(void *context); /* NULL in a free slot */
    void *context;
    uint64_t due_ns;
};

struct loop {
    struct pollfd polled[MAX_SOURCES]; /* a timer's fd is -1, which ppoll() passes over */
    struct source sources[MAX_SOURCES];
    int count;
};

int loop_new(struct loop **out)
{
    struct loop *loop = calloc(1, sizeof(*loop));

    if (!loop)
        return -ENOMEM;
    *out = loop;
    return 0;
}

void loop_free(struct loop *loop)
{
    free(loop);
}

static int add_source(struct loop *loop, int fd, void (*callback)(void *), void *context)
{
    int index = 0;

    while (index < loop->count && loop->sources[index].callback)
        index++;
    if (index == MAX_SOURCES)
        return -ENOSPC;
    if (index == loop->count)
        loop->count++;
    loop->polled[index] = (struct pollfd){.fd = fd, .events = POLLIN};
    loop->sources[index] = (struct source){.callback = callback, .context = context};
    return index;
}

static void remove_source(struct loop *loop, int index)
{
    loop->polled[index] = (struct pollfd){.fd = -1};
    loop->sources[index] = (struct source){0};
}

int loop_watch(struct loop *loop, int fd, void (*callback)(void *context), void *context)
{
    int index = add_source(loop, fd, callback, context);

    return index < 0 ? index : 0;
}

void loop_unwatch(struct loop *loop, int fd)
{
    for (int i = 0; i < loop->count && fd >= 0; i++) {
        if (loop->polled[i].fd == fd)
            remove_source(loop, i);
    }
}

int loop_timer_add(struct loop *loop, void (*callback)(void *context), void *context)
{
    return add_source(loop, -1, callback, context);
}

void loop_timer_set(struct loop *loop, int timer, uint64_t due_ns)
{
    loop->sources[timer].due_ns = due_ns;
}

void loop_timer_advance(struct loop *loop, int timer, uint64_t due_ns)
{
    if (loop->sources[timer].due_ns == 0 || due_ns < loop->sources[timer].due_ns)
        loop_timer_set(loop, timer, due_ns);
}

void loop_timer_remove(struct loop *loop, int timer)
{
    if (timer >= 0)
        remove_source(loop, timer);
}

int loop_step(struct loop *loop, uint64_t deadline_ns)
{
    uint64_t now_ns = clock_now_ns();
    struct timespec timeout;

    for (int i = 0; i < loop->count; i++) {
        if (loop->sources[i].due_ns != 0 && loop->sources[i].due_ns < deadline_ns)
            deadline_ns = loop->sources[i].due_ns;
    }
    timeout = clock_timespec(deadline_ns > now_ns ? deadline_ns - now_ns : 0);
    if (ppoll(loop->polled, (nfds_t)loop->count, deadline_ns == LOOP_FOREVER ? NULL : &timeout,
              NULL) < 0)
        return errno == EINTR ? 0 : -errno;

    now_ns = clock_now_ns();
    for (int i = 0; i < loop->count; i++) {
        struct source *source = &loop->sources[i];

        if (loop->polled[i].revents || (source->due_ns != 0 && source->due_ns <= now_ns)) {
            loop->polled[i].revents = 0;
            source->due_ns = 0;
            source->callback(source->context);
        }
    }
    return 0;
}
