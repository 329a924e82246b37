/* Reads a page only if the page map has it in RAM, and in the way that leaves it as it is. */
#include "proc/resident.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/array.h"
#include "proc/files.h"
#include "proc/process.h"

#define PAGE RESIDENT_PAGE_BYTES
#define CHUNK_PAGES 64
#define CHUNK_BYTES ((uint64_t)CHUNK_PAGES * PAGE)
#define READ_AHEAD_PAGES 16
/* Two misses in one chunk, with fewer than this many between them, suggest a sweep through it. */
#define SWEEP_MISSES 8
#define MAX_STATUS_BYTES (1 << 20)
#define NO_PAGE UINT64_MAX

/* Bits of an entry in /proc/PID/pagemap. */
#define ENTRY_EXCLUSIVE 56
#define ENTRY_SWAPPED 62
#define ENTRY_PRESENT 63

/* The masks have a bit for each page. */
struct chunk {
    uint64_t present, swapped, exclusive;
    uint64_t last_miss; /* the reader's `loads` then, or 0 */
};

static uint64_t status_bytes(const struct buffer *status, const char *key)
{
    const char *line = strstr(buffer_string(status), key);

    return line ? strtoull(line + strlen(key), NULL, 10) * 1024 : 0;
}

int resident_sizes_read(pid_t pid, struct resident_sizes *out)
{
    auto_buffer struct buffer status = {0};
    pid_t thread = process_live_thread(pid);
    int result =
        thread < 0 ? thread : process_read_file(thread, "status", MAX_STATUS_BYTES, &status);

    if (result < 0)
        return result;
    *out = (struct resident_sizes){
        .anonymous_bytes = status_bytes(&status, "\nRssAnon:"),
        .mapped_bytes = status_bytes(&status, "\nRssFile:") + status_bytes(&status, "\nRssShmem:"),
        .swapped_bytes = status_bytes(&status, "\nVmSwap:"),
    };
    return 0;
}

/* struct maps lists no anonymous mappings, but its text has every line, each ending in a NUL. */
static int list_regions(struct resident *reader)
{
    const struct buffer *text = &reader->maps.text;

    for (size_t at = 0; at < text->size; at += strlen(text->data + at) + 1) {
        char *rest;
        uint64_t start = strtoull(text->data + at, &rest, 16);
        uint64_t end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
        const struct mapping *file = maps_find(&reader->maps, start);

        if (end <= start || strnlen(rest, 5) < 5 || rest[2] != 'w' || rest[4] != 'p')
            continue;
        if (array_reserve(reader->regions, reader->region_capacity, reader->region_count + 1) < 0)
            return -ENOMEM;
        reader->regions[reader->region_count++] = (struct resident_region){start, end, !file};
    }
    return 0;
}

int resident_open(struct resident *reader, pid_t pid, size_t cache_bytes)
{
    struct resident_sizes sizes = {0};
    size_t slots = CHUNK_PAGES;
    int result;

    while (2 * slots * PAGE <= cache_bytes)
        slots *= 2;
    *reader = (struct resident){.pagemap_fd = -1,
                                .memory_fd = -1,
                                .data = aligned_alloc(PAGE, slots * PAGE),
                                .page_in_slot = malloc(slots * sizeof(uint64_t)),
                                .slot_mask = slots - 1};
    if (!reader->data || !reader->page_in_slot)
        return -ENOMEM;
    resident_forget_all(reader);
    resident_sizes_read(pid, &sizes);
    reader->uses_swap = sizes.swapped_bytes > 0;
    result = maps_read(pid, &reader->maps);
    if (result >= 0)
        result = list_regions(reader);
    if (result >= 0)
        result = reader->pagemap_fd = process_open(reader->maps.thread, "pagemap", O_RDONLY);
    if (result >= 0)
        result = reader->memory_fd = process_open(reader->maps.thread, "mem", O_RDONLY);
    return result < 0 ? result : 0;
}

void resident_close(struct resident *reader)
{
    closep(&reader->pagemap_fd);
    closep(&reader->memory_fd);
    maps_release(&reader->maps);
    free(take_ptr(reader->regions));
    idmap_release_with(&reader->chunks, free);
    free(take_ptr(reader->data));
    free(take_ptr(reader->page_in_slot));
}

static void note_progress(struct resident *reader)
{
    if (reader->progress)
        atomic_fetch_add_explicit(reader->progress, 1, memory_order_relaxed);
}

/* The kernel's pages may be larger than ours, as on arm64. */
static struct chunk ask_page_map(struct resident *reader, uint64_t start)
{
    uint64_t entries[CHUNK_PAGES] = {0}, system_page = (uint64_t)getpagesize();
    struct chunk chunk = {0};

    if (pread(reader->pagemap_fd, entries, CHUNK_BYTES / system_page * 8,
              (off_t)(start / system_page * 8)) <= 0)
        return chunk;
    note_progress(reader);
    for (unsigned i = 0, shift = (unsigned)__builtin_ctzll(system_page / PAGE); i < CHUNK_PAGES;
         i++) {
        chunk.present |= (entries[i >> shift] >> ENTRY_PRESENT & 1) << i;
        chunk.swapped |= (entries[i >> shift] >> ENTRY_SWAPPED & 1) << i;
        chunk.exclusive |= (entries[i >> shift] >> ENTRY_EXCLUSIVE & 1) << i;
    }
    /* A page that the kernel is moving looks swapped for a moment. */
    chunk.swapped = reader->uses_swap ? chunk.swapped : 0;
    return chunk;
}

static uint64_t page_bit(uint64_t address)
{
    return UINT64_C(1) << (address / PAGE % CHUNK_PAGES);
}

/*
 * A chunk without pages is not kept, so stray pointers take no memory; `spare` stands in for it. If
 * `insists`, the kernel is asked again about an absent page, which the process may have touched.
 */
static struct chunk *find_chunk(struct resident *reader, uint64_t address, bool insists,
                                struct chunk *spare)
{
    uint64_t id = address / CHUNK_BYTES + 1;
    struct chunk *chunk = idmap_pointer(&reader->chunks, id);

    if (chunk && (!insists || (chunk->present | chunk->swapped) & page_bit(address)))
        return chunk;
    *spare = ask_page_map(reader, address - address % CHUNK_BYTES);
    if (!chunk && (spare->present || spare->swapped))
        chunk = idmap_get_or_new(&reader->chunks, id, sizeof(*chunk));
    if (!chunk)
        return spare;
    *chunk = *spare;
    return chunk;
}

static struct iovec remote_range(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size}; /* NOLINT(performance-no-int-to-ptr) */
}

/*
 * process_vm_readv() is the faster, but it pins pages, and from Linux 5.19 a pin gives the process
 * its own copy of a page that it shares with a fork. A read of /proc/PID/mem does not.
 */
static size_t copy(struct resident *reader, uint64_t address, void *out, size_t size,
                   bool is_exclusive)
{
    struct iovec here = {out, size}, there = remote_range(address, size);
    ssize_t got = is_exclusive ? process_vm_readv(reader->maps.thread, &here, 1, &there, 1, 0) : -1;

    /* The file also outlives the thread that it was opened through. */
    if (got < 0 && (!is_exclusive || errno != EFAULT))
        got = pread(reader->memory_fd, out, size, (off_t)address);
    reader->has_ended |= got == 0;
    note_progress(reader);
    return got < 0 ? 0 : (size_t)got;
}

static bool is_program_or_library(const struct maps *maps, const struct mapping *mapping)
{
    /* A file's segments lie together, and its code is among the first few. */
    const ptrdiff_t reach = 4, index = mapping - maps->mappings;

    for (ptrdiff_t i = index < reach ? 0 : index - reach;
         i <= index + reach && i < (ptrdiff_t)maps->count; i++) {
        if (maps->mappings[i].executable && maps->mappings[i].inode == mapping->inode)
            return true;
    }
    return false;
}

/* A fork has not mapped the constants of its libraries, such as the names of types. */
static bool copy_from_file(struct resident *reader, uint64_t address, uint8_t *out)
{
    const struct mapping *mapping = maps_find(&reader->maps, address);

    if (!mapping || !mapping->inode || mapping->shared ||
        !is_program_or_library(&reader->maps, mapping))
        return false;

    auto_close int located = maps_locate_file(&reader->maps, mapping);
    auto_close int file = files_open_regular(located);

    memset(out, 0, PAGE);
    return file >= 0 &&
           pread(file, out, PAGE, (off_t)(mapping->offset_bytes + address - mapping->start)) > 0;
}

static bool can_join(const struct resident *reader, uint64_t alike, uint64_t page)
{
    return alike & page_bit(page * PAGE) && !resident_has_cached(reader, page * PAGE);
}

static int load_page(struct resident *reader, uint64_t page)
{
    struct chunk spare, *chunk = find_chunk(reader, page * PAGE, true, &spare);
    uint64_t bit = page_bit(page * PAGE), first = page, end = page + 1;
    bool is_exclusive = chunk->exclusive & bit;
    uint64_t alike = chunk->present & (is_exclusive ? chunk->exclusive : ~chunk->exclusive);

    reader->loads++;
    if (chunk->swapped & bit)
        return -ENODATA;
    if (chunk->present & bit && chunk->last_miss &&
        reader->loads - chunk->last_miss <= SWEEP_MISSES) {
        while (first % READ_AHEAD_PAGES != 0 && can_join(reader, alike, first - 1))
            first--;
        while (end % READ_AHEAD_PAGES != 0 && can_join(reader, alike, end))
            end++;
    }
    chunk->last_miss = reader->loads;

    uint8_t *out = reader->data + (first & reader->slot_mask) * PAGE;
    size_t copied = chunk->present & bit
                        ? copy(reader, first * PAGE, out, (end - first) * PAGE, is_exclusive) / PAGE
                        : copy_from_file(reader, page * PAGE, out);

    for (uint64_t each = first; each < end; each++)
        reader->page_in_slot[each & reader->slot_mask] = each - first < copied ? each : NO_PAGE;
    return page - first < copied ? 0 : -EFAULT;
}

int resident_read_slowly(struct resident *reader, uint64_t address, void *out, size_t size)
{
    if (address < PAGE || address > INT64_MAX - size)
        return -EFAULT;
    while (size > 0) {
        size_t start = address % PAGE, step = size < PAGE - start ? size : PAGE - start;
        int result = reader->has_ended                      ? -ESRCH
                     : resident_has_cached(reader, address) ? 0
                                                            : load_page(reader, address / PAGE);

        if (result < 0)
            return result;
        out =
            mempcpy(out, reader->data + (address / PAGE & reader->slot_mask) * PAGE + start, step);
        address += step;
        size -= step;
    }
    return 0;
}

void resident_forget(struct resident *reader, uint64_t address, uint64_t size)
{
    uint64_t first = address / PAGE, count = (address % PAGE + size + PAGE - 1) / PAGE;

    for (uint64_t i = 0; i < count && i <= reader->slot_mask; i++) {
        uint64_t *held = &reader->page_in_slot[(first + i) & reader->slot_mask];

        if (*held - first < count)
            *held = NO_PAGE;
    }
}

void resident_forget_all(struct resident *reader)
{
    memset(reader->page_in_slot, 0xff, (reader->slot_mask + 1) * sizeof(uint64_t));
}

bool resident_is_writable(const struct resident *reader, uint64_t address)
{
    size_t at = array_first_above(reader->regions, reader->region_count, .end, address);

    return at < reader->region_count && address >= reader->regions[at].start;
}

uint64_t resident_bytes_in(struct resident *reader, uint64_t address, uint64_t size)
{
    uint64_t bytes = 0;

    for (uint64_t step; size > 0; address += step, size -= step) {
        struct chunk spare;
        uint64_t present = find_chunk(reader, address, false, &spare)->present;
        uint64_t start = address % CHUNK_BYTES;

        step = size < CHUNK_BYTES - start ? size : CHUNK_BYTES - start;
        present &= UINT64_MAX << start / PAGE & UINT64_MAX >> (63 - (start + step - 1) / PAGE);
        bytes += (uint64_t)__builtin_popcountll(present) * PAGE;
    }
    return bytes;
}

void resident_gather(struct resident *reader, const uint64_t *addresses, size_t count, size_t size,
                     uint8_t *out)
{
    struct iovec here[RESIDENT_MAX_GATHERED], there[RESIDENT_MAX_GATHERED];
    unsigned long listed = 0;

    memset(out, 0, count * size);
    for (size_t i = 0; i < count && i < RESIDENT_MAX_GATHERED; i++) {
        struct chunk spare;
        const struct chunk *chunk = find_chunk(reader, addresses[i], false, &spare);

        if (!(chunk->present & page_bit(addresses[i])))
            continue;
        if (resident_has_cached(reader, addresses[i])) {
            resident_read(reader, addresses[i], out + i * size, size);
        } else if (chunk->exclusive & page_bit(addresses[i])) {
            here[listed] = (struct iovec){out + i * size, size};
            there[listed++] = remote_range(addresses[i], size);
        } else {
            copy(reader, addresses[i], out + i * size, size, false);
        }
    }
    if (listed == 0)
        return;

    ssize_t got = process_vm_readv(reader->maps.thread, here, listed, there, listed, 0);

    note_progress(reader);
    for (size_t i = got < 0 ? 0 : (size_t)got / size; i < listed; i++)
        copy(reader, (uintptr_t)there[i].iov_base, here[i].iov_base, size, false);
}
