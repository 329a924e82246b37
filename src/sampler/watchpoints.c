/* Breakpoint events of perf, each for one thread. */
#include "sampler/watchpoints.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/limits.h"

#define MAX_SLOTS 16 /* that arm64 allows for */
#define PROBE_ROUNDS 12
#define PROBE_HITS 30
/* A shared host is slow for milliseconds at a time, and one round must fall outside that. */
#define PROBE_PAUSE_US 4000
#define PROBE_TIMEOUT_MS 3000

#ifdef __aarch64__
#define CODE_LENGTH HW_BREAKPOINT_LEN_4
#else
#define CODE_LENGTH sizeof(long)
#endif

static int open_event(pid_t tid, struct watchpoint point, bool inherits)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(attributes),
        .bp_type = point.is_code ? HW_BREAKPOINT_X : HW_BREAKPOINT_RW,
        .bp_addr = point.address,
        .bp_len = point.is_code ? CODE_LENGTH : HW_BREAKPOINT_LEN_1,
        .sample_period = 1,
        .disabled = 1,
        .inherit = inherits,
        .remove_on_exec = inherits,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    long fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd < 0 && errno == EINVAL && inherits) { /* before Linux 5.13 */
        attributes.remove_on_exec = 0;
        fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
    return fd < 0 ? -errno : (int)fd;
}

int watchpoint_open(int program_fd, pid_t tid, struct watchpoint point)
{
    auto_close int fd = open_event(tid, point, true);

    if (fd < 0)
        return fd;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return -errno;
    return take_fd(&fd);
}

void watchpoint_set_paused(int fd, bool paused)
{
    ioctl(fd, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

uint64_t watchpoint_hits(int fd)
{
    uint64_t count;

    return read(fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

uint64_t watchpoint_stop(int fd)
{
    watchpoint_set_paused(fd, true);
    return watchpoint_hits(fd);
}

/* The kernel does not list a thread's watchpoints, but even a disabled one takes a slot. */
static int count_free_slots(pid_t tid)
{
    int fds[MAX_SLOTS], count = 0;

    while (count < MAX_SLOTS &&
           (fds[count] = open_event(tid, (struct watchpoint){4096, false}, false)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(fds[i]);
    return count;
}

bool watchpoint_is_set(pid_t tid)
{
    return count_free_slots(tid) < count_free_slots(gettid());
}

static const volatile char watched[64];

static char read_watched(void)
{
    return watched[32];
}

/* The mean time of a round's hits. */
static uint64_t time_round(void)
{
    char (*volatile hit)(void) = read_watched; /* so that the call is not inlined */
    uint64_t start_ns = clock_now_ns();

    for (int i = 0; i < PROBE_HITS; i++)
        hit();
    return (clock_now_ns() - start_ns) / PROBE_HITS;
}

uint64_t watchpoints_time_trap(int program_fd)
{
    auto_close int fd =
        watchpoint_open(program_fd, gettid(), (struct watchpoint){(uintptr_t)read_watched, true});

    if (fd < 0)
        return UINT64_MAX;

    uint64_t each_ns = time_round();

    return watchpoint_stop(fd) == PROBE_HITS ? each_ns : UINT64_MAX;
}

static _Noreturn void run_probe(int socket)
{
    uint64_t best_ns = UINT64_MAX;
    char go;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (read(socket, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    for (int round = 0; round < PROBE_ROUNDS; round++) {
        if (round > 0)
            usleep(PROBE_PAUSE_US);

        uint64_t each_ns = time_round();

        best_ns = each_ns < best_ns ? each_ns : best_ns;
    }
    _exit(write(socket, &best_ns, sizeof(best_ns)) < 0);
}

/* Returns the hits that were counted, or -ETIMEDOUT. */
static int64_t watch_probe(int program_fd, pid_t child, struct watchpoint point, int socket,
                           uint64_t *hit_ns)
{
    auto_close int fd = watchpoint_open(program_fd, child, point);

    if (fd < 0)
        return fd;
    if (send(socket, "", 1, MSG_NOSIGNAL) != 1 ||
        poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, PROBE_TIMEOUT_MS) != 1 ||
        read(socket, hit_ns, sizeof(*hit_ns)) != sizeof(*hit_ns))
        return -ETIMEDOUT;
    return (int64_t)watchpoint_stop(fd);
}

int watchpoints_try(int program_fd, enum watchpoint_trial trial, uint64_t *hit_ns,
                    struct error *error)
{
    const char *counted = trial == TRIAL_CALLS ? "calls" : "exceptions";
    const struct watchpoint data = {(uintptr_t)&watched[32], false},
                            code = {(uintptr_t)read_watched, true};
    auto_close int ours = -1, theirs = -1;
    int pair[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();

    ours = pair[0];
    theirs = pair[1];
    if (child < 0)
        return error_cannot_start(error, -errno);
    if (child == 0)
        run_probe(theirs);

    int64_t hits = watch_probe(program_fd, child, trial == TRIAL_CALLS ? data : code, ours, hit_ns);

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (hits == (int64_t)PROBE_ROUNDS * PROBE_HITS)
        return 0;
    if (hits == -ETIMEDOUT)
        return error_set(error, -ENOTSUP,
                         "on this kernel a watchpoint stalls its thread for ever, so %s cannot "
                         "be counted. On arm64, a current kernel has the fix.",
                         counted);
    if (hits < 0 && limits_remedy((int)hits, NULL))
        return error_cannot_start(error, (int)hits);
    if (hits < 0)
        return error_set(error, -ENOTSUP,
                         "this machine gives no hardware watchpoints (%s), so %s cannot be "
                         "counted. Use `pyspybpf record` to sample.",
                         strerror((int)-hits), counted);
    return error_set(error, -ENOTSUP,
                     "this machine's watchpoints reported %d of %d hits, so %s cannot be counted "
                     "exactly. Use `pyspybpf record` to sample.",
                     (int)hits, PROBE_ROUNDS * PROBE_HITS, counted);
}
