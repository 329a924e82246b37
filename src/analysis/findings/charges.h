/* A profile's samples as the rules read them: each charged to a line of the application. */
#pragma once

#include "analysis/app/own_code.h"
#include "analysis/findings/evidence.h"

struct charge {
    uint32_t service, endpoint, thread; /* string ids */
    uint64_t process;                   /* the node's string id, and the PID in the lower half */
    uint32_t stack;
    uint32_t own;        /* the stack up to the application's frame that is charged; or 0 */
    enum activity state; /* the wait that it ends in, or ACTIVITY_NONE on a CPU */
    bool collects, is_idle;
    double threads; /* its time over the span's: how many threads, tasks or cores on average */
};

/* 0 if the samples have no PID, as over a long span of a history. */
static inline pid_t charge_pid(const struct charge *charge)
{
    return (pid_t)(uint32_t)charge->process;
}

/*
 * The stack up to the application's innermost frame, or 0. While a thread `serves` an endpoint,
 * code that calls a library but that none has called does not count: it only launched the server.
 */
uint32_t charged_stack(const struct own_code *own, uint32_t stack, bool serves);

/* The charges of one service. */
struct charges {
    const struct profile *profile;
    const struct charge *items;
    size_t count;
    bool *failed; /* set if memory runs out */
};

/* The charges of a whole profile. All zeroes is empty. */
struct ledger {
    struct own_code own;
    struct charge *items; /* by service */
    size_t count;
    bool failed;
};

void ledger_release(struct ledger *ledger);
/* `profile` may be NULL. Returns 0 or -ENOMEM. */
int ledger_build(struct ledger *ledger, const struct profile *profile,
                 const struct evidence *evidence);
/* The charges of the service that starts at this index, which is below the count. */
struct charges ledger_service_at(struct ledger *ledger, size_t index);
/* They are empty if there is no such service. */
struct charges ledger_service_named(struct ledger *ledger, const char *service);

/* Chooses charges. Its members are conditions, of which zero means any. */
struct choice {
    bool (*test)(const struct charges *charges, const struct charge *charge);
    uint64_t process;
    uint64_t place; /* as from charge_place() */
};

typedef uint64_t charge_key(const struct charges *charges, const struct charge *charge);

/* The charged function; or, for time outside the application, the endpoint. Never 0. */
uint64_t charge_place(const struct charges *charges, const struct charge *charge);
uint64_t charge_process(const struct charges *charges, const struct charge *charge);
bool charge_runs(const struct charges *charges, const struct charge *charge);

struct heaviest {
    const struct charge *example; /* NULL if no charge was chosen */
    double threads;
};

double charges_sum(const struct charges *charges, struct choice choice);
/* Sums the chosen charges by a key, and returns the largest sum. */
struct heaviest charges_heaviest(const struct charges *charges, struct choice choice,
                                 charge_key *key);

/* The place with most of the chosen charges, as a finding that still lacks its kind and summary. */
struct culprit {
    struct finding finding; /* points into the profile; `size` has the place's threads */
    char name[256];         /* the function, or the library code if it is not the application's */
    char in_endpoint[272];  /* ", in /orders" or "" */
};

/* Without a chosen charge, `size` is 0. */
void charges_blame(const struct charges *charges, struct choice choice, struct culprit *out);
