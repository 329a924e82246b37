/*
 * The model of `top`: the samples, the user's choices, and the rows or flame graph that
 * model_rebuild() derives from both. The model draws nothing and knows no keys.
 */
#pragma once

#include "analysis/app/own_code.h"
#include "analysis/call_tree.h"
#include "analysis/findings/finding.h"
#include "analysis/recent.h"
#include "base/buffer.h"
#include "ui/top/host.h"

#define MAX_VIEWS 32
#define MAX_PANES 4
#define MAX_FLAME_DEPTH 1100
#define MAX_INPUT_BYTES 256
#define MAX_MESSAGES 100

/* Each level narrows the one before by a label. */
enum level {
    LEVEL_HOST,
    LEVEL_SERVICE,
    LEVEL_PROCESS,
    LEVEL_THREAD,
};

enum view_kind {
    VIEW_OVERVIEW,
    VIEW_FUNCTION,
    VIEW_SOURCE,
    VIEW_FLAME,
};

enum pane_kind {
    PANE_SERVICES, /* PANE_SERVICES + level is the pane of groups at that level */
    PANE_PROCESSES,
    PANE_THREADS,
    PANE_ENDPOINTS,
    PANE_STATES,
    PANE_FUNCTIONS,
    PANE_OWN_FUNCTIONS,
    PANE_LINES,
    PANE_CALLERS,
    PANE_CALLEES,
    PANE_SOURCE,
    PANE_KIND_COUNT,
};

enum order {
    ORDER_OWN,
    ORDER_TOTAL,
    ORDER_NAME,
    ORDER_COUNT,
};

/* Whose functions the overview lists. */
enum listed_code {
    LISTED_UNDECIDED, /* all, until the application's are found to say more */
    LISTED_OWN,
    LISTED_ALL,
};

struct row {
    uint32_t id; /* stable across rebuilds */
    uint32_t function;
    int32_t line;
    uint32_t labels, members; /* of a group; `function` and `own` then tell its hottest function */
    int64_t own, total;
    int64_t gil_held, gil_wait, gc; /* of a group */
    int64_t largest;                /* of own code: see struct ranking_row */
    uint32_t largest_stack;
    size_t name; /* an offset in the pane's names */
};

struct pane {
    enum pane_kind kind;
    struct row *rows;
    size_t count, capacity;
    size_t unfiltered; /* `count` before the filter */
    struct buffer names;
    int height; /* screen rows, without the title */
};

/* A cursor stays on the first row until the user moves it, and then follows the row with `id`. */
struct cursor {
    bool moved;
    uint32_t id;
    size_t index, scroll;
};

/* One entry of the navigation stack: all that going back restores. */
struct view {
    enum view_kind kind;
    enum level level;
    uint32_t labels;   /* a label set within the level */
    uint32_t endpoint; /* a string id: only its samples count; 0 for all */
    uint32_t function;
    char filter[MAX_INPUT_BYTES];
    size_t focus;       /* the index of a pane */
    bool has_endpoints; /* their pane is there, and stays, so that the others keep their cursors */
    struct cursor cursors[MAX_PANES];

    /* In a flame graph: the subjects from below the root to the selected box. */
    uint32_t path[MAX_FLAME_DEPTH];
    uint32_t path_depth, zoom_depth;
};

enum overlay {
    OVERLAY_NONE,
    OVERLAY_FILTER,
    OVERLAY_SAVE,
    OVERLAY_HELP, /* from here on, pages of text */
    OVERLAY_MESSAGES,
    OVERLAY_STALLS,
    OVERLAY_FINDINGS,
};

enum top_mode {
    TOP_CPU,
    TOP_WALL,
    TOP_GIL,
    TOP_BLAME,
    TOP_AWAIT,
    TOP_MODE_COUNT,
};

/* Whether the mode's samples end in states, of which some are idle. */
static inline bool top_mode_has_waits(enum top_mode mode)
{
    return mode == TOP_WALL || mode == TOP_AWAIT;
}

struct mode_words {
    const char *value_type;
    const char *rate;     /* after the total over the span; NULL for a share of the host's cores */
    const char *heading;  /* of that figure's column */
    const char *if_empty; /* after "No samples: " */
};

struct model {
    struct top_host host;
    int outcome; /* see top_outcome() */
    int screen_rows, cpus;

    struct profile *profile;
    struct own_code own;
    struct idmap folded_stacks;    /* from a stack to its folded form */
    uint32_t folded_package_count; /* that of `own`, when they were folded */
    enum top_mode mode;
    const struct mode_words *words;
    struct recent recent;
    struct weights spans[SPAN_COUNT];
    struct top_status status, status_at_reset;
    double decayed_cost_ns, decayed_ns; /* exponentially decaying sums, for the overhead */
    uint64_t updated_ns;

    enum recent_span span;
    enum order order;
    bool paused, by_line, was_reset, hide_idle, my_code;
    enum listed_code listed;
    unsigned mode_steps; /* asked for, and not yet taken by the host */
    struct view views[MAX_VIEWS];
    struct view *view; /* the top of that stack */

    /* Derived by model_rebuild(). */
    struct weights scoped; /* the span, narrowed to the view's level */
    struct weights folded; /* the same with folded stacks, if a pane needs them */
    bool has_hidden;       /* idle threads were left out of it */
    struct pane panes[MAX_PANES];
    size_t pane_count;
    bool only_focus_fits; /* the screen has no room for the other panes */
    int64_t function_own, function_total;
    pid_t source_pids[TOP_MAX_SOURCE_PIDS];
    struct call_tree tree;
    uint32_t box, zoom; /* the selected node, and the one that fills the width */

    /* Derived too, but only while their page is open, and once for each reading of the span. */
    struct findings findings;
    bool has_findings;
    size_t sourced_count; /* the first findings, whose source lines have been looked up */

    enum overlay overlay;
    int page_scroll; /* of a page of text */
    char file_name[MAX_INPUT_BYTES];
    char *messages[MAX_MESSAGES]; /* a ring */
    size_t message_count;
    char notice[sizeof(struct error)];
    uint64_t notice_end_ns;
};

static inline double model_share(const struct model *model, int64_t value)
{
    return model->scoped.total > 0 ? (double)value / (double)model->scoped.total : 0;
}

static inline double model_cores(const struct model *model, int64_t value_ns)
{
    return model->scoped.span_ns > 0 ? (double)value_ns / (double)model->scoped.span_ns : 0;
}

static inline const struct call_node *model_node(const struct model *model, uint32_t id)
{
    return call_tree_node(&model->tree, id);
}

static inline bool pane_has_groups(const struct pane *pane)
{
    return pane->kind <= PANE_ENDPOINTS;
}

static inline bool pane_has_functions(const struct pane *pane)
{
    return pane->kind == PANE_FUNCTIONS || pane->kind == PANE_OWN_FUNCTIONS;
}

/* model.c */
void model_release(struct model *model);
/* Forgets the previous profile, and returns to the first view. */
void model_restart(struct model *model, struct profile *profile);
/* Takes in the host's latest samples. model_set_span() then brings them into view. */
void model_update(struct model *model);
void model_set_span(struct model *model, enum recent_span span);
void model_toggle_pause(struct model *model);
void model_reset(struct model *model);
void model_request_mode(struct model *model);
void model_save(struct model *model);
/* Pushes a view of the same samples on the stack, and returns it. */
struct view *model_enter(struct model *model, enum view_kind kind);
void model_notify(struct model *model, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Ends `top` if `result` is a failure. */
void model_check(struct model *model, int result);
/* The label that narrows a level to the next; NULL for the last. */
const char *model_level_key(enum level level);

/* model_flame.c: a box is a node of `tree`. */
int model_build_flame(struct model *model);
void model_select_box(struct model *model, uint32_t id);
/* Selects a function's widest box. */
void model_select_function(struct model *model, uint32_t function);
/* Moves the selection towards the root if `steps` is negative, else down the widest callees. */
void model_move_depth(struct model *model, int steps);
/* Selects the nearest box of the same depth within the zoom: -1 to the left, 1 to the right. */
void model_move_sideways(struct model *model, int side);
uint32_t model_hottest_below(const struct model *model, uint32_t id);
/* Scrolls so that the selected box shows within `height` rows. */
void model_fit_flame(struct model *model, size_t height);

/* model_findings.c */
/* Judges the span unless that is done, and adds the source lines that the host has ready. */
void model_build_findings(struct model *model);
/* Makes the next build judge again. */
void model_forget_findings(struct model *model);

/* model_scope.c */
/* Fills `scoped` and `folded`, and decides `listed`. */
int model_narrow(struct model *model);

/* model_rows.c */
void model_rebuild(struct model *model);
/* Divides `height` rows among the panes, and scrolls each to its cursor. */
void model_fit_panes(struct model *model, int height);
void model_name_level(const struct model *model, enum level level, uint32_t labels,
                      struct buffer *out);
/* Appends `shop/cart.py:41`, without a line of 0; nothing for a marker. */
void model_name_location(const struct model *model, uint32_t function, int32_t line,
                         struct buffer *out);
const char *model_function_name(const struct model *model, uint32_t function);
struct top_text model_source(const struct model *model);
const char *model_command_line(const struct model *model, uint32_t labels);
/* The parent of a process that has the same command line, as a server's worker has; or 0. */
pid_t model_forked_from(const struct model *model, uint32_t labels);
