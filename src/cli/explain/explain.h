/* The parts of the `explain` command. */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/text.h"
#include "cli/args/options.h"
#include "event/lists.h"
#include "inspect/process_scan.h"

/* The findings, and the words around them. All zeroes is empty. */
struct explanation {
    const struct options *options;
    struct findings findings;
    struct event_lists events;
    struct finding_scope scope;
    struct buffer looked_at; /* whole lines, which say what the findings rest on */
    uint32_t told;           /* the kinds that those lines deal with */
    const char *unseen;      /* heads the list of kinds that were not examined */
};

bool explanation_print(const struct explanation *explanation);

/* These two print their own errors, and return the exit status. */
int explain_live(struct explanation *explanation);
int explain_saved(struct explanation *explanation);

/* `scan` has snapshots. */
void explain_deadlocks(struct explanation *explanation, const struct process_scan *scan);
