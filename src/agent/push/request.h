/* One compressed request to a backend, from its encoding until its outcome is known. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

#include "agent/client.h"

struct push_request {
    STAILQ_ENTRY(push_request) link;
    struct buffer body;
    size_t plain_bytes;
    uint64_t window_ns;  /* when its window was handed over, which also tells windows apart */
    uint64_t spacing_ns; /* the longest that it waits for an answer to the request before it */
    unsigned tries;
    unsigned suspect_tries;    /* those that ended in PUSH_RETRY_A_FEW */
    unsigned failures_before;  /* the sender's failures in a row, when the latest try began */
    struct client_reply reply; /* to the latest try */
};

/* Compresses `data` as the body. Returns NULL if memory runs out. */
struct push_request *push_request_new(const char *data, size_t size);
void push_request_free(struct push_request *request);

static inline size_t push_request_bytes(const struct push_request *request)
{
    return sizeof(*request) + request->body.size;
}

static inline struct push_request *push_request_of_reply(struct client_reply *reply)
{
    return (struct push_request *)((char *)reply - offsetof(struct push_request, reply));
}
