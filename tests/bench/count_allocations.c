/*
 * For LD_PRELOAD: counts calls of glibc's allocator in the first 8 bytes of the file that
 * ALLOCATIONS_FILE names, where another process can watch them.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static uint64_t *counter;

__attribute__((constructor)) static void open_counter(void)
{
    const char *path = getenv("ALLOCATIONS_FILE");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapped == MAP_FAILED)
        err(1, "cannot map ALLOCATIONS_FILE");
    close(fd);
    counter = mapped;
}

static void *counted(void *block)
{
    if (counter)
        __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
    return block;
}

void *malloc(size_t size)
{
    return counted(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
    return counted(__libc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    return counted(__libc_realloc(ptr, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return counted(__libc_memalign(alignment, size));
}
