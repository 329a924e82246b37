/* What both sides know of traced calls and requests. */
#pragma once

#include "fixed.h"
#include "records.h"

/* Which touch of the watched byte is a call. The touching frame always runs the watched code. */
enum watch_rule {
    WATCH_UNSTARTED, /* the frame has not begun its first instruction */
    WATCH_RESUME,    /* it runs its first RESUME, which may touch the byte up to three times */
};

/* Offsets, as in struct layout. */
struct call_layout {
    uint16_t code_watched;
    uint16_t code_first_traceable;
    uint16_t type_flags;
    uint16_t object_size;
    uint16_t tuple_items;
    uint16_t list_items;
    uint8_t rule;
    uint8_t resume_opcode;
    uint8_t padding[2];
};
ASSERT_SIZE(struct call_layout, 16);

#define LAST_HIT_SLOTS 65536
#define ARGUMENTS_PER_SECOND 20
#define MAX_PIECES 128
#define MAX_PIECE_BYTES 576 /* a string's header and 120 wide characters */
#define PIECES_BYTES 16384

struct record_piece {
    uint64_t address;
    uint32_t start; /* in the data */
    uint32_t size_bytes;
};

/* Copies of a frame that has just been called, and of the objects that it leads to. */
struct arguments_record {
    struct record_header header;
    uint64_t time_ns;
    uint64_t frame;
    uint64_t code;
    uint32_t tid;
    uint32_t piece_count;
    struct record_piece pieces[MAX_PIECES];
    uint8_t data[PIECES_BYTES]; /* only what the pieces take is sent */
};
ASSERT_SIZE(struct arguments_record, 56 + 16 * MAX_PIECES + PIECES_BYTES);

#define MAX_HEADER_NAME_BYTES 64
#define MAX_SECRET_BYTES 128
#define MAX_REQUEST_HEAD_BYTES 8192
#define REQUEST_LINE_BYTES 256
#define MAX_OPEN_REQUESTS 64

/* The header that asks for a request to be traced. */
struct request_key {
    uint8_t name[MAX_HEADER_NAME_BYTES]; /* in lower case */
    uint8_t secret[MAX_SECRET_BYTES];
    uint32_t name_bytes; /* 0 unless requests are traced */
    uint32_t secret_bytes;
};

/* In the order of the activities from ACTIVITY_NETWORK_RECEIVED on. */
#define TRANSFER_KINDS 6

struct request_progress {
    uint64_t bytes[TRANSFER_KINDS]; /* that its thread moved */
    uint64_t shares_thread;         /* the thread runs an event loop, or read another request */
};

/* The header's id is its key: the PID, times 2^32, plus the socket's descriptor. */
struct request_record {
    struct record_header header;
    uint32_t tid;
    uint32_t padding;
    uint64_t start_ns;
    uint64_t written_ns; /* of the last write to its socket, or 0 */
    struct request_progress now;
    struct request_progress written; /* as of that write */
    char line[REQUEST_LINE_BYTES];   /* the method and the path, padded with NULs */
};
ASSERT_SIZE(struct request_record, 48 + 16 * (TRANSFER_KINDS + 1) + REQUEST_LINE_BYTES);
