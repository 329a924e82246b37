/* Remote reads through process_vm_readv(), which neither stops nor signals the target. */
#include "proc/remote.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "proc/process.h"
#include "proc/resident.h"

#define MIN_PAGE_BYTES 4096
#define CACHED_PAGES 96

/* The oldest page is evicted. */
struct remote_cache {
    int count;
    int next;
    int last;
    uint64_t pages[CACHED_PAGES];
    uint8_t data[CACHED_PAGES][MIN_PAGE_BYTES];
};

static int read_through(pid_t thread, uint64_t address, void *out, size_t size)
{
    struct iovec here = {out, size};
    struct iovec there = {(void *)(uintptr_t)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    ssize_t got = process_vm_readv(thread, &here, 1, &there, 1, 0);

    if (got < 0)
        return process_error(errno);
    return (size_t)got == size ? 0 : -EFAULT;
}

static int read_afresh(struct remote *remote, uint64_t address, void *out, size_t size)
{
    int result;

    if (remote->deadline_ns && clock_now_ns() >= remote->deadline_ns) {
        remote->allowance_bytes = 0;
        remote->has_refused = true;
        return -E2BIG;
    }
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

struct remote_cache *remote_cache_new(void)
{
    struct remote_cache *cache = malloc(sizeof(*cache));

    if (cache)
        cache->count = cache->next = cache->last = 0;
    return cache;
}

void remote_refresh(struct remote *remote)
{
    if (remote->cache)
        remote->cache->count = remote->cache->next = remote->cache->last = 0;
}

/* Returns the page's slot. */
static int load_page(struct remote *remote, uint64_t page)
{
    struct remote_cache *cache = remote->cache;
    int slot = cache->next, result;

    if (cache->count > 0 && cache->pages[cache->last] == page)
        return cache->last;
    for (int i = 0; i < cache->count; i++) {
        if (cache->pages[i] == page)
            return cache->last = i;
    }
    cache->pages[slot] = 0;
    result = read_afresh(remote, page, cache->data[slot], MIN_PAGE_BYTES);
    if (result < 0)
        return result;
    cache->pages[slot] = page;
    cache->next = (slot + 1) % CACHED_PAGES;
    cache->count += cache->count < CACHED_PAGES;
    return cache->last = slot;
}

static int read_cached(struct remote *remote, uint64_t address, uint8_t *out, size_t size)
{
    while (size > 0) {
        size_t start = address % MIN_PAGE_BYTES;
        size_t step = size < MIN_PAGE_BYTES - start ? size : MIN_PAGE_BYTES - start;
        int slot = load_page(remote, address - start);

        if (slot < 0)
            return slot;
        out = mempcpy(out, remote->cache->data[slot] + start, step);
        address += step;
        size -= step;
    }
    return 0;
}

static int read_live(struct remote *remote, uint64_t address, void *out, size_t size)
{
    size_t overhead_bytes = remote->cache || remote->resident ? 0 : REMOTE_READ_COST_BYTES;

    if (remote->pid <= 0)
        return -ESRCH;
    if (address < MIN_PAGE_BYTES)
        return -EFAULT;
    if (size > remote->allowance_bytes || remote->allowance_bytes - size < overhead_bytes) {
        remote->has_refused = true;
        return -E2BIG;
    }
    remote->allowance_bytes -= size + overhead_bytes;
    if (remote->resident)
        return resident_read(remote->resident, address, out, size);
    return remote->cache ? read_cached(remote, address, out, size)
                         : read_afresh(remote, address, out, size);
}

bool remote_lacks_copy(const struct remote *remote, uint64_t address)
{
    for (size_t i = 0; i < remote->copy_count; i++) {
        if (remote->copies[i].address == address)
            return false;
    }
    return remote->copy_count > 0;
}

int remote_read(struct remote *remote, uint64_t address, void *out, size_t size)
{
    const struct remote_copy *best = NULL;
    size_t held = 0;

    for (size_t i = 0; i < remote->copy_count; i++) {
        const struct remote_copy *copy = &remote->copies[i];
        uint64_t into = address - copy->address;

        if (into < copy->size && copy->size - into > held) {
            best = copy;
            held = copy->size - into;
        }
    }

    int result = best && held >= size ? 0 : read_live(remote, address, out, size);

    if (best && result == 0)
        memcpy(out, (const char *)best->data + (address - best->address),
               held < size ? held : size);
    return result;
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
