/* Only a linked-in runtime is remembered: where a library lands is not known at exec. */
#include "capture/process/programs.h"

void programs_learn(struct programs *programs, struct sampler *sampler,
                    const struct program_image *image, const struct python_runtime *runtime,
                    int layout)
{
    if (image->key == 0)
        return;
    if (runtime->verdict == PYTHON_ABSENT) {
        sampler_remember_program(sampler, &(struct program){.key = image->key});
        return;
    }
    if (layout < 0 || runtime->code_type < image->data_start ||
        runtime->code_type >= image->data_end) {
        sampler_forget_program(sampler, image->key);
        return;
    }
    programs->pythons[image->key % PROGRAM_SLOTS].image = *image;
    programs->pythons[image->key % PROGRAM_SLOTS].runtime = *runtime;
    sampler_remember_program(sampler, &(struct program){
                                          .key = image->key,
                                          .interpreters = runtime->interpreters - image->data_start,
                                          .code_type = runtime->code_type - image->data_start,
                                          .is_python = true,
                                          .layout = (uint32_t)layout,
                                      });
}

void programs_recall(const struct programs *programs, const struct program_image *image,
                     struct python_runtime *out)
{
    const struct program_image *first = &programs->pythons[image->key % PROGRAM_SLOTS].image;
    uint64_t shift = image->data_start - first->data_start;

    if (first->key != image->key)
        return;
    *out = programs->pythons[image->key % PROGRAM_SLOTS].runtime;
    out->interpreters += shift;
    out->code_type += shift;
    out->base += shift;
    out->code += shift;
    for (size_t i = 0; i < STATIC_COUNT; i++)
        out->statics[i] += out->statics[i] ? shift : 0;
}
