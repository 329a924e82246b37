/* Findings for people. A target's text is escaped, and in a command also quoted. */
#pragma once

#include "analysis/findings/finding.h"

/* What the findings are about, for the command to run next. */
struct finding_scope {
    const char *inputs; /* the saved inputs and their span, as quoted words; NULL if it is live */
    bool has_history;   /* among the inputs */
    bool names_nodes;   /* there are several inputs */
    bool by_pid;        /* the user named processes, so no command goes host-wide */
};

const char *finding_kind_name(enum finding_kind kind);

/* Appends a space and a word that a shell reads as this text. */
void finding_quote(const char *text, struct buffer *out);

/* One line without its end: the service and the sentence. */
void finding_summarize(const struct finding *finding, const struct finding_scope *scope,
                       struct buffer *out);
/* "shop/cart.py:41", and the line's text if it is known. */
void finding_describe_place(const struct finding *finding, struct buffer *out);
void finding_next_command(const struct finding *finding, const struct finding_scope *scope,
                          struct buffer *out);

/* Appends the summary, the place and the next command, a line each, and then a blank line. */
void finding_describe(const struct finding *finding, const struct finding_scope *scope,
                      bool has_colour, struct buffer *out);

/* Appends `before`, a list such as "a death or CPU throttling", and ".\n"; or nothing, if empty. */
void findings_list_kinds(const char *before, uint32_t kinds, struct buffer *out);
