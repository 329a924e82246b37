/* Opens the signalfd. Threads that start later inherit the blocked signals. */
#include "cli/session/signals.h"

#include <errno.h>
#include <sys/signalfd.h>

int signals_open(const sigset_t *more)
{
    sigset_t set;
    int fd;

    sigemptyset(&set);
    if (more)
        set = *more;
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN); /* a failed write must not kill us */
    signal(SIGXFSZ, SIG_IGN);
    return fd;
}
