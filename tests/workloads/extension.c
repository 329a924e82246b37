/*
 * C functions for natives.py, built without frame pointers. They use only what every CPython has
 * laid out alike, so that one file serves all interpreters.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, noclone)) static
#define TAKES_ONE_ARGUMENT 8

struct method {
    const char *name;
    void *(*call)(void *self, void *argument);
    int flags;
    const char *doc;
};

void *PyCFunction_NewEx(const struct method *method, void *self, void *module);
void *PyObject_CallObject(void *callable, void *arguments);
long PyLong_AsLong(void *number);
void *PyLong_FromLong(long number);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
void *extension_function(const char *name);
void without_table(long rounds);

/* Work after a call keeps it from becoming a jump. */
static volatile long sink;

FUNCTION void count_down(long rounds)
{
    while (rounds-- > 0)
        sink = rounds;
}

FUNCTION void *relay(void *callback)
{
    void *result = PyObject_CallObject(callback, NULL);

    sink++;
    return result;
}

/* Its frame has a size that only its unwind table's rule for the frame pointer can follow. */
FUNCTION void *relay_with_room(void *callback)
{
    volatile char *room = __builtin_alloca(64 + (size_t)(sink & 255));

    room[0] = 1;
    callback = PyObject_CallObject(callback, NULL);
    sink += room[0];
    return callback;
}

FUNCTION void *outer(void *self, void *callback)
{
    self = relay(callback);
    sink++;
    return self;
}

FUNCTION void *inner(void *self, void *callback)
{
    self = relay_with_room(callback);
    sink++;
    return self;
}

/* Defines a function for Python that does this with its argument `n`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WITH_NUMBER(name, statement)                                                               \
    FUNCTION void *name(void *self, void *number)                                                  \
    {                                                                                              \
        long n = PyLong_AsLong(number);                                                            \
                                                                                                   \
        statement;                                                                                 \
        self = PyLong_FromLong(n);                                                                 \
        sink++;                                                                                    \
        return self;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FUNCTION void read_zeroes(long rounds)
{
    static char zeroes[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);

    while (rounds-- > 0)
        sink = read(fd, zeroes, sizeof(zeroes));
    sink = close(fd);
}

FUNCTION void read_clock(long rounds)
{
    struct timespec now;

    while (rounds-- > 0)
        sink = clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION void doze(long ms)
{
    void *state = PyEval_SaveThread();

    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
    PyEval_RestoreThread(state);
    sink++;
}

static long signal_rounds;

FUNCTION void on_signal(int number)
{
    count_down(signal_rounds);
    sink = number;
}

FUNCTION void *pool_worker(void *rounds)
{
    count_down(*(long *)rounds);
    sink++;
    return NULL;
}

FUNCTION void *parked_worker(void *unused)
{
    for (;;)
        sink = pause();
    return unused;
}

FUNCTION void dig(long levels, long rounds)
{
    volatile char room[1024];

    room[0] = 1;
    if (levels > 0)
        dig(levels - 1, rounds);
    else
        count_down(rounds);
    sink += room[0];
}

FUNCTION void as_cpp(long rounds) __asm__("_ZN4shop4CartIiE5totalEl");
FUNCTION void as_rust(long rounds) __asm__("_ZN4shop4cart5total17h0123456789abcdefE");
FUNCTION void as_new_rust(long rounds) __asm__("_RNvNtCs1234_4shop4cart3add");

FUNCTION void as_new_rust(long rounds)
{
    count_down(rounds);
    sink += 3;
}

FUNCTION void as_rust(long rounds)
{
    as_new_rust(rounds);
    sink += 2;
}

FUNCTION void as_cpp(long rounds)
{
    as_rust(rounds);
    sink++;
}

__asm__(".text\n.hidden without_table\n.type without_table, %function\nwithout_table:\n"
#ifdef __x86_64__
        "1: dec %rdi\njnz 1b\nret\n"
#else
        "1: subs x0, x0, 1\nb.ne 1b\nret\n"
#endif
        ".size without_table, . - without_table\n");

static pthread_t thread;

WITH_NUMBER(spin, count_down(n))
WITH_NUMBER(in_call, read_zeroes(n))
WITH_NUMBER(in_vdso, read_clock(n))
WITH_NUMBER(in_sleep, doze(n))
WITH_NUMBER(in_assembly, without_table(n))
WITH_NUMBER(in_depth, dig(100, n))
WITH_NUMBER(in_mangled, as_cpp(n))
WITH_NUMBER(in_handler, signal_rounds = n; signal(SIGUSR1, on_signal); raise(SIGUSR1))
WITH_NUMBER(in_pool, pthread_create(&thread, NULL, pool_worker, &n); pthread_join(thread, NULL))
WITH_NUMBER(park_thread, pthread_create(&thread, NULL, parked_worker, NULL))

#define METHOD(name)                                                                               \
    {                                                                                              \
#name, name, TAKES_ONE_ARGUMENT, NULL                                                      \
    }

void *extension_function(const char *name)
{
    static const struct method methods[] = {
        METHOD(outer),      METHOD(inner),      METHOD(spin),        METHOD(in_call),
        METHOD(in_vdso),    METHOD(in_sleep),   METHOD(in_assembly), METHOD(in_depth),
        METHOD(in_mangled), METHOD(in_handler), METHOD(in_pool),     METHOD(park_thread),
    };

    for (size_t i = 0; i < sizeof(methods) / sizeof(methods[0]); i++) {
        if (strcmp(methods[i].name, name) == 0)
            return PyCFunction_NewEx(&methods[i], NULL, NULL);
    }
    return NULL;
}
