/* What examinations have shown of executables, so that the kernel can act at their next exec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "python/detect/runtime.h"
#include "sampler/sampler.h"

/* An executable as one process has it mapped. All zeroes if it is not known. */
struct program_image {
    uint64_t key;
    uint64_t data_start;
    uint64_t data_end;
};

/* User space's half of the kernel's table: the Pythons in it, each as it was first seen. */
struct programs {
    struct {
        struct program_image image;
        struct python_runtime runtime;
    } pythons[PROGRAM_SLOTS];
};

/* Remembers a verdict. With a `layout` of 0 or more, the next exec is sampled unexamined. */
void programs_learn(struct programs *programs, struct sampler *sampler,
                    const struct program_image *image, const struct python_runtime *runtime,
                    int layout);

/* The runtime of a process that the kernel recognised. Leaves `out` alone if it is forgotten. */
void programs_recall(const struct programs *programs, const struct program_image *image,
                     struct python_runtime *out);
