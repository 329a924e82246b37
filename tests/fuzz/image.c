/* The linker sends the readers' calls here. Pages are fetched once, from a child that sleeps. */
#include "image.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/idmap.h"
#include "fuzz.h"
#include "proc/remote.h"

#define PAGE 4096
#define MAX_CHANGES 32
#define MAX_WIDE_CHANGES 4096 /* after image_note_all(), which gives far more words to damage */
#define NOTED_WORDS 16        /* of one read */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_remote_read(struct remote *remote, uint64_t address, void *out, size_t size);
uint64_t __real_remote_word(struct remote *remote, uint64_t address);
int __wrap_remote_read(struct remote *remote, uint64_t address, void *out, size_t size);
uint64_t __wrap_remote_word(struct remote *remote, uint64_t address);
ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *here, unsigned long count,
                                const struct iovec *there, unsigned long other,
                                unsigned long flags);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct copy {
    struct image image;
    struct idmap pages, noted;
    uint64_t *words; /* the addresses that a clean run reads */
    size_t word_count, word_capacity;
    bool noting, is_wide;
};

static const char *const versions[] = {"", "3.8", "3.10", "3.12", "3.14", "3.14t"};
static struct copy copies[ARRAY_SIZE(versions)], *current;

static uint8_t *page_at(uint64_t page)
{
    uint8_t *data = idmap_pointer(&current->pages, page), fetched[PAGE];
    struct iovec here = {fetched, PAGE}, there = {(void *)page, PAGE}; /* NOLINT(performance-*) */

    if (data || syscall(SYS_process_vm_readv, current->image.pid, &here, 1, &there, 1, 0) != PAGE)
        return data;
    return idmap_insert(&current->pages, page)->pointer = fuzz_copy(fetched, PAGE);
}

static void note(uint64_t address, size_t bytes)
{
    for (size_t i = 0; current->noting && i < NOTED_WORDS && 8 * i < bytes; i++) {
        uint64_t word = (address & ~UINT64_C(7)) + 8 * i;

        if (idmap_find(&current->noted, word) || !page_at(word & ~(uint64_t)(PAGE - 1)))
            continue;
        require(idmap_insert(&current->noted, word));
        require(array_reserve(current->words, current->word_capacity, current->word_count + 1) ==
                0);
        current->words[current->word_count++] = word;
    }
}

static bool copy_out(uint8_t *out, size_t bytes, uint64_t address)
{
    while (bytes > 0) {
        size_t start = address % PAGE, step = bytes < PAGE - start ? bytes : PAGE - start;
        const uint8_t *page = page_at(address - start);

        if (!page)
            return false;
        out = mempcpy(out, page + start, step);
        address += step;
        bytes -= step;
    }
    return true;
}

bool image_read(void *out, size_t bytes, uint64_t address)
{
    for (size_t done = 0; current->noting && done < bytes; done += (size_t)8 * NOTED_WORDS)
        note(address + done, bytes - done);
    return copy_out(out, bytes, address);
}

int __wrap_remote_read(struct remote *remote, uint64_t address, void *out, size_t size)
{
    note(address, size);
    return __real_remote_read(remote, address, out, size);
}

uint64_t __wrap_remote_word(struct remote *remote, uint64_t address)
{
    note(address, 8);
    return __real_remote_word(remote, address);
}

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *here, unsigned long count,
                                const struct iovec *there, unsigned long other, unsigned long flags)
{
    size_t done = 0;

    (void)pid, (void)other, (void)flags;
    for (unsigned long i = 0;
         i < count && copy_out(here[i].iov_base, here[i].iov_len, (uintptr_t)there[i].iov_base);
         i++)
        done += here[i].iov_len;
    errno = EFAULT;
    return done > 0 || here->iov_len == 0 ? (ssize_t)done : -1;
}

void image_note_all(void)
{
    current->is_wide = true;
    idmap_for_each(page, &current->pages) {
        const uint64_t *words = page->pointer;

        for (size_t i = 0; i < PAGE / 8; i++) {
            /* Text and hashes are most of the rest, and lead nowhere. */
            if (words[i] != 0 && words[i] >> 48 == 0)
                note(page->id + 8 * i, 8);
        }
    }
}

/* One that is not installed gives way to the system's. */
static void start_interpreter(const char *version, const char *script, struct image *out)
{
    static struct python_binaries *binaries;
    char path[4096], line[32] = "";
    int ends[2];

    snprintf(path, sizeof(path), "%s/%s/bin/python", getenv("PYSPYBPF_PYTHONS") ?: "", version);
    require(pipe(ends) == 0 && (out->pid = fork()) >= 0);
    if (out->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execl(path, path, "-BIS", script, NULL);
        execl("/usr/bin/python3", "/usr/bin/python3", "-BIS", script, NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    require(read(ends[0], line, sizeof(line) - 1) > 0);
    out->thread_id = strtoull(line, NULL, 10);
    require(binaries || python_binaries_new(&binaries) == 0);
    require(python_runtime_find(binaries, out->pid, &out->runtime) == 0);
    require(out->runtime.verdict == PYTHON_FOUND);
}

static uint64_t *word_at(struct cursor *input)
{
    size_t index = cursor_u8(input);
    uint64_t address;

    for (size_t reach = 1 << 8; reach == 1 << 8 || reach < current->word_count; reach <<= 8)
        index = index << 8 | cursor_u8(input);
    address = current->words[index % current->word_count];
    return (uint64_t *)(page_at(address - address % PAGE) + address % PAGE);
}

static uint64_t next_value(struct cursor *input, uint64_t old)
{
    uint8_t kind = cursor_u8(input), amount = cursor_u8(input);

    switch (kind % 6) {
    case 0:
        return amount;
    case 1:
        return old + (uint64_t)(int8_t)amount;
    case 2:
        return old ^ UINT64_C(1) << amount % 64;
    case 3:
        return UINT64_MAX >> amount % 64;
    case 4:
        return current->words[amount % current->word_count];
    default:
        return *word_at(input);
    }
}

void image_fuzz_script(const char *script, const uint8_t *data, size_t size,
                       void (*run)(const struct image *image, bool whole))
{
    struct cursor input = cursor_over(data, size);
    size_t choice = cursor_u8(&input) % ARRAY_SIZE(versions), count = 0;
    uint64_t *changed[MAX_WIDE_CHANGES], before[MAX_WIDE_CHANGES];

    current = &copies[choice];
    if (!current->image.pid) {
        start_interpreter(versions[choice], script, &current->image);
        current->noting = true;
        run(&current->image, true);
        current->noting = false;
    }
    /* The reader under test does not support this interpreter. */
    if (current->word_count == 0)
        return;
    for (; input.left > 0 && count < (current->is_wide ? MAX_WIDE_CHANGES : MAX_CHANGES); count++) {
        changed[count] = word_at(&input);
        before[count] = *changed[count];
        *changed[count] = next_value(&input, before[count]);
    }
    run(&current->image, false);
    while (count-- > 0)
        *changed[count] = before[count];
}
