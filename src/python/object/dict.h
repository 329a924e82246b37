/* Reads a target's dicts and instance attributes. Hashes are salted, so a look-up is a scan. */
#pragma once

#include "python/object/objects.h"

#define DICT_BATCH_ENTRIES 128

/* Goes through a dict's entries, each with its `key`. If it is cut short, `next` < `count`. */
struct dict_scan {
    struct python_memory *memory;
    uint64_t entries;
    uint64_t split_values; /* where the values lie if the keys are shared, or 0 */
    uint64_t count;
    uint64_t next;
    unsigned entry_words; /* an entry ends with its key and value */
    uint64_t batch[DICT_BATCH_ENTRIES * 3];
    uint64_t key;
    uint64_t value;
};

/* An object that is not a dict has no entries. */
void dict_scan_start(struct dict_scan *scan, struct python_memory *memory, uint64_t dict);
/* Starts a scan of an instance's own attributes. */
void dict_scan_attributes(struct dict_scan *scan, struct python_memory *memory, uint64_t object);
bool dict_scan_next(struct dict_scan *scan);
/* 0 for a shared key that this dict does not use. */
uint64_t dict_scan_value(const struct dict_scan *scan);

/* `key` is as for python_text_equals(). These two return 0 where there is no such entry. */
uint64_t python_dict_get(struct python_memory *memory, uint64_t dict, const char *key);
uint64_t python_attribute(struct python_memory *memory, uint64_t object, const char *name);

/* The interpreter's module of this name, if it has been imported. */
uint64_t python_module(struct python_memory *memory, uint64_t interpreter, const char *name);

/* The __dict__ of an object that keeps it at a fixed offset, as all do before 3.11. */
uint64_t python_plain_dict(struct python_memory *memory, uint64_t object);
