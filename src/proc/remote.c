/* Remote reads through process_vm_readv(), which neither stops nor signals the target. */
#include "proc/remote.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "proc/process.h"

#define MIN_PAGE_BYTES 4096

static int read_through(pid_t thread, uint64_t address, void *out, size_t size)
{
    struct iovec here = {out, size};
    struct iovec there = {(void *)(uintptr_t)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    ssize_t got = process_vm_readv(thread, &here, 1, &there, 1, 0);

    if (got < 0)
        return process_error(errno);
    return (size_t)got == size ? 0 : -EFAULT;
}

int remote_read(struct remote *remote, uint64_t address, void *out, size_t size)
{
    int result;

    if (remote->pid <= 0)
        return -ESRCH;
    if (address < MIN_PAGE_BYTES)
        return -EFAULT;
    if (size > remote->allowance_bytes || remote->allowance_bytes - size < REMOTE_READ_COST_BYTES)
        return -E2BIG;
    remote->allowance_bytes -= size + REMOTE_READ_COST_BYTES;

    result = read_through(remote->thread, address, out, size);
    if (result != -ESRCH)
        return result;
    remote->thread = process_live_thread(remote->pid);
    if (remote->thread < 0) {
        remote->pid = 0;
        return -ESRCH;
    }
    return read_through(remote->thread, address, out, size);
}

uint64_t remote_word(struct remote *remote, uint64_t address)
{
    uint64_t word;

    return remote_read(remote, address, &word, sizeof(word)) < 0 ? 0 : word;
}

int remote_string(struct remote *remote, uint64_t address, char *out, size_t size)
{
    /* The page after the string's end may not be mapped. */
    for (size_t done = 0; done < size;) {
        size_t step = MIN_PAGE_BYTES - (address + done) % MIN_PAGE_BYTES;
        int result;

        if (step > size - done)
            step = size - done;
        result = remote_read(remote, address + done, out + done, step);
        if (result < 0)
            return result;
        if (memchr(out + done, '\0', step))
            return 0;
        done += step;
    }
    return -ENAMETOOLONG;
}
