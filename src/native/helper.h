/* Our end of the helper process (protocol.h). One thread at a time may use it. */
#pragma once

#include <sys/types.h>

#include "native/protocol.h"

struct helper {
    pid_t pid; /* 0 while there is none */
    int socket;
};

/* Ends the process, if there is one. */
void helper_stop(struct helper *helper);

/*
 * Starts the process if need be. `fd` goes along unless it is -1. Returns the reply's error, or
 * -EPIPE if the process died or had to be killed. What the reply holds is made safe to use.
 */
int helper_ask(struct helper *helper, const struct helper_request *request, int fd,
               struct helper_reply *reply);
