/*
 * Fake memory that starts as a copy of a real interpreter's, since random bytes never get past the
 * first pointer. An input chooses the interpreter, and overwrites words that a clean run reads.
 */
#pragma once

#include "python/detect/runtime.h"

struct image {
    pid_t pid;
    struct python_runtime runtime;
    uint64_t thread_id; /* of its first thread */
};

/* Calls `run` on the damaged image; and before, once for each interpreter, on the whole one. */
void image_fuzz_script(const char *script, const uint8_t *data, size_t size,
                       void (*run)(const struct image *image, bool whole));

static inline void image_fuzz(const uint8_t *data, size_t size,
                              void (*run)(const struct image *image, bool whole))
{
    image_fuzz_script("tests/fuzz/specimen.py", data, size, run);
}

bool image_read(void *out, size_t bytes, uint64_t address);

/* After a clean run that read whole pages: lets inputs damage any number or pointer in them. */
void image_note_all(void);
