/* What every thread of one process is doing now, read without stopping it and without BPF. */
#pragma once

#include "proc/threads.h"
#include "python/frameworks/rules.h"
#include "python/snapshot/frames.h"

enum python_task_kind {
    TASK_ASYNCIO,
    TASK_TRIO,
    TASK_GREENLET,
};

enum python_task_state {
    TASK_SUSPENDED,
    TASK_RUNNING,
    TASK_READY,    /* waits only to be scheduled */
    TASK_STRANDED, /* no thread runs its event loop */
};

/* A task of asyncio or trio, or a greenlet. */
struct python_task {
    enum python_task_kind kind;
    enum python_task_state state;
    uint64_t address;
    char *name;     /* NULL if it has none */
    char *awaits;   /* the type of the future that it waits for, or NULL */
    char **awaited; /* the names of the tasks behind that future */
    size_t awaited_count;
    struct python_stack stack;
};

enum python_lock_kind {
    PYTHON_LOCK_NONE,
    PYTHON_LOCK_PLAIN,
    PYTHON_LOCK_REENTRANT,
    PYTHON_LOCK_MODULE, /* held while one module is imported */
    PYTHON_LOCK_IMPORT, /* the global one, held while a finder looks for a module */
};

struct python_place {
    const struct python_function *function; /* NULL if the place is not known */
    int32_t line;
};

/* The lock that a thread waits for. All zeroes is none. */
struct python_lock_wait {
    enum python_lock_kind kind;
    uint64_t address; /* tells locks apart; of the object, unless it is PYTHON_LOCK_IMPORT */
    char *name;       /* NULL if none was found */
    bool has_timeout;
    bool has_holder; /* false if the holder is unknown */
    size_t holder;   /* the index of a thread */
    struct python_place taken;
};

struct python_thread {
    uint64_t thread_id;         /* threading.get_ident() */
    char *name;                 /* NULL if it has none */
    const struct os_thread *os; /* NULL if it is not known */
    bool holds_gil;
    bool awaits_gil;
    bool collects_garbage;
    bool lacks_native; /* native frames were asked for, but the thread was running */
    bool holds_awaited_lock;
    bool is_deadlocked;       /* it is on a cycle of waits for locks */
    size_t deadlock;          /* which cycle it is on or held up by, counted from 1; or 0 */
    bool runs_asyncio;        /* it is inside a running loop, asyncio's own or uvloop */
    char *task_name;          /* of the task that it is running now; else NULL */
    uint64_t context_version; /* rises whenever it enters or leaves a contextvars.Context */
    struct python_lock_wait lock;
    struct python_stack stack;
    struct python_task *tasks;
    size_t task_count;
    size_t task_capacity;
};

/* A PyThreadState. A thread has one in each interpreter that it has entered. */
struct python_state {
    uint64_t address;
    uint64_t interpreter;
    size_t thread; /* an index */
};

/* What a snapshot lacks. */
enum python_gap {
    GAP_THREADS = 1 << 0,
    GAP_TASKS = 1 << 1,
    GAP_GREENLETS = 1 << 2,
    GAP_OLD_VERSION = 1 << 3,   /* tasks and greenlets before 3.8 */
    GAP_FREE_THREADED = 1 << 4, /* greenlets in a free-threaded build */
    GAP_TIME = 1 << 5,
    GAP_NATIVE = 1 << 6, /* of some thread */
    GAP_KERNEL = 1 << 7,
    GAP_TASK_OFFSETS = 1 << 8, /* 3.14+: _asyncio's table of offsets cannot be read */
};

/* All zeroes is an empty snapshot. */
struct python_snapshot {
    struct python_thread *threads; /* the oldest first */
    size_t thread_count;
    struct python_state *states; /* those of an interpreter lie together */
    size_t state_count;
    size_t state_capacity;
    struct os_threads os_threads;
    struct python_functions functions;
    size_t deadlock_count;
    unsigned gaps;
};

void python_snapshot_release(struct python_snapshot *snapshot);

struct python_snapshot_request {
    const struct python_runtime *runtime;
    pid_t pid;
    const char *directory;  /* for relative paths; may be NULL */
    unsigned locals_detail; /* 0 for no locals */
    struct label_choice labels;
    uint64_t deadline_ns; /* what has not been read by then is a gap */
};

/* Fills an empty snapshot. These four may block on the target, and give -ESRCH if it has ended. */
int python_snapshot_take(const struct python_snapshot_request *request,
                         struct python_snapshot *snapshot);

/*
 * From 3.8, finds the locks that threads wait for, their holders, and deadlocks. Call it straight
 * after python_snapshot_take(): a thread that has run since then is given no wait.
 */
int python_snapshot_add_locks(const struct python_snapshot_request *request,
                              struct python_snapshot *snapshot);

/* From 3.8, sets each thread's runs_asyncio, task_name and context_version. It lists no tasks. */
int python_snapshot_add_running_tasks(const struct python_snapshot_request *request,
                                      struct python_snapshot *snapshot);

/* Gives the threads their tasks and suspended greenlets. */
int python_snapshot_add_tasks(const struct python_snapshot_request *request,
                              struct python_snapshot *snapshot);

/* Adds an empty task. The pointer is valid until the thread gets another. */
struct python_task *python_thread_add_task(struct python_thread *thread, enum python_task_kind kind,
                                           uint64_t address);

/* If `frame` is in its thread's stack, makes the task a running one, with the frames from there. */
int python_task_take_running(struct python_task *task, const struct python_stack *stack,
                             uint64_t frame);

/* The PID of the snapshot's process as it sees it itself, given ours for it. */
pid_t python_snapshot_own_pid(const struct python_snapshot *snapshot, pid_t pid);

/* The first two steps of python_snapshot_take(): the threads with their states, and their `os`. */
int python_threads_list(struct python_reader *reader, struct python_snapshot *snapshot);
int python_threads_identify(struct python_reader *reader, struct python_snapshot *snapshot);
/* A hash that is equal for two listings of the same threads, to spare identifying them again. */
uint64_t python_threads_stamp(struct python_memory *memory, const struct python_snapshot *snapshot);

/* The work of python_snapshot_add_running_tasks(). */
void python_asyncio_read_running(struct python_reader *reader, struct python_snapshot *snapshot);
void python_trio_read_running(struct python_reader *reader, struct python_thread *thread);

int python_trio_read(struct python_reader *reader, struct python_thread *thread, unsigned *gaps);

/* The work of python_snapshot_add_locks(). */
int python_locks_read(struct python_reader *reader, struct python_snapshot *snapshot);

/* The parts of a snapshot, each for one interpreter. */
void python_activity_read(struct python_reader *reader, uint64_t interpreter,
                          struct python_snapshot *snapshot);
int python_asyncio_read(struct python_reader *reader, uint64_t interpreter,
                        struct python_snapshot *snapshot);
int python_greenlets_read(struct python_reader *reader, uint64_t interpreter,
                          struct python_snapshot *snapshot);
