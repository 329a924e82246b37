/* What the BPF program sends through the ring buffer: new stacks and code, and native samples. */
#pragma once

#include "fixed.h"
#include "layout.h"

#define MAX_FRAMES 1024

enum record_type {
    RECORD_STACK = 1,
    RECORD_CODE,
    RECORD_NATIVE,
    RECORD_ARGUMENTS, /* these two are in trace.h */
    RECORD_REQUEST,
};

struct record_header {
    uint32_t type;
    uint32_t epoch;   /* of the caches; ids of different epochs never meet */
    uint64_t id;      /* of the stack or the code */
    uint64_t process; /* the id of the process where it was first seen */
};

struct record_frame {
    uint64_t code;  /* its id */
    int32_t offset; /* of the current instruction, in bytes; negative before the first */
    uint32_t padding;
};

struct stack_record {
    struct record_header header;
    uint32_t depth;
    uint32_t loss;                          /* why the root end is missing, or LOSS_NONE */
    struct record_frame frames[MAX_FRAMES]; /* leaf first; only `depth` of them are sent */
};
ASSERT_SIZE(struct stack_record, 32 + 16 * MAX_FRAMES);

/* The str and bytes objects that name a code object, in the order of their data. */
enum code_part {
    CODE_PART_NAME,
    CODE_PART_FILENAME,
    CODE_PART_LINE_TABLE,
    CODE_PART_GLOBAL_KEY, /* the first entry of the frame's globals: __name__, in a module's */
    CODE_PART_GLOBAL_VALUE,
    CODE_PART_COUNT,
};

#define CODE_MAX_TEXT_BYTES 1024
#define CODE_MAX_TABLE_BYTES 16384
#define CODE_MAX_DATA_BYTES (4 * CODE_MAX_TEXT_BYTES + CODE_MAX_TABLE_BYTES)

struct record_part {
    uint64_t address;      /* of the object; 0 if it was not found */
    uint64_t type;         /* its ob_type, which for the global's key and value may be anything */
    uint32_t size_bytes;   /* of its whole data */
    uint16_t copied_bytes; /* fewer if it is long or paged out */
    uint8_t width;         /* bytes a character: 1, 2 or 4; 0 if its header was unreadable */
    uint8_t padding;
};

#define CODE_MAX_OWNERS 4

/* Before 3.11: what may be `self` or `cls`. It is the first argument, or the first cells. */
struct record_owner {
    uint64_t object; /* 0 if there is none */
    uint64_t type;
};

struct code_record {
    struct record_header header;
    uint64_t address;
    uint64_t globals;
    struct record_owner owners[CODE_MAX_OWNERS];
    struct record_part parts[CODE_PART_COUNT];
    uint8_t object[LAYOUT_MAX_CODE_BYTES]; /* the first code_bytes of the code object */
    /* The parts' copied bytes, each padded to a multiple of 8. Only that much is sent. */
    uint8_t data[CODE_MAX_DATA_BYTES];
};
ASSERT_SIZE(struct code_record, 480 + CODE_MAX_DATA_BYTES);

#define MAX_KERNEL_FRAMES 127
#define MAX_ANCHORS 256
#define NATIVE_STACK_BYTES 65536

/* The start of the kernel's struct pt_regs, which is part of its interface. */
#if defined(TARGET_aarch64) || defined(__aarch64__)
#define REGISTER_WORDS 33
#define STACK_POINTER_WORD 31
#define PC_WORD 32
#else
#define REGISTER_WORDS 21
#define STACK_POINTER_WORD 19
#define PC_WORD 16
#endif

/* From 3.11: the first `depth` frames from the leaf run in the C frame around `address`. */
static inline uint64_t anchor_make(uint64_t address, uint32_t depth)
{
    return address << 11 | depth;
}

static inline uint64_t anchor_address(uint64_t anchor)
{
    return anchor >> 11;
}

static inline uint32_t anchor_depth(uint64_t anchor)
{
    return anchor & 2047;
}

/* What makes a stack with native or kernel frames from one of Python's. */
struct native_record {
    struct record_header header;
    uint64_t python_stack;
    uint64_t kernel_count;
    uint64_t kernel[MAX_KERNEL_FRAMES]; /* leaf first */

    /* Sent only for native frames, and only `stack_bytes` of the stack. */
    uint32_t code_pages;
    uint32_t anchor_count;
    uint64_t anchors[MAX_ANCHORS];
    uint64_t registers[REGISTER_WORDS];
    uint64_t stack_start;
    uint64_t stack_bytes;
    uint8_t stack[NATIVE_STACK_BYTES];
};
ASSERT_SIZE(struct native_record,
            64 + 8 * (MAX_KERNEL_FRAMES + MAX_ANCHORS + REGISTER_WORDS) + NATIVE_STACK_BYTES);
