/* A file's .eh_frame, through libdw. Only the helper process uses it. */
#pragma once

#include "native/rule.h"
#include "proc/elf_file.h"

/* All zeroes is a table with no rules. */
struct cfi {
    struct Dwarf_CFI_s *table;
    struct elf_section index; /* .eh_frame_hdr */
    size_t bytes;
    uint64_t digest;
};

/* Reads all that it needs, so that the file may be closed. `file->elf` must outlive it. */
void cfi_load(const struct elf_file *file, struct cfi *out);
void cfi_release(struct cfi *cfi);

/* Returns where the rule stops to hold, or 0 if there is none for the address. */
uint64_t cfi_find_rule(const struct cfi *cfi, uint64_t address, struct unwind_rule *out);

/* Where the function starts that has a rule for the address, or 0 if that is not known. */
uint64_t cfi_function_start(const struct cfi *cfi, uint64_t address);
