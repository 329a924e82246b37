/* Scope-bound ownership, so that a function's own body shows what it releases. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Calls `function` with the variable's address when the variable leaves scope. */
#define auto_with(function) __attribute__((cleanup(function)))

/* Defines `destroy##p`, the auto_with() form of a destructor that accepts NULL. */
#define DEFINE_CLEANUP(type, destroy)                                                              \
    static inline void destroy##p(type **pointer) /* NOLINT(bugprone-macro-parentheses) */         \
    {                                                                                              \
        destroy(*pointer);                                                                         \
    }

/* Moves a pointer out of a variable that would otherwise release it. */
#define take_ptr(variable)                                                                         \
    ({                                                                                             \
        __typeof__(variable) taken_ = (variable);                                                  \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}

static inline void closep(int *fd)
{
    if (*fd >= 0)
        close(take_fd(fd));
}

static inline void fclosep(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void closedirp(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

#define auto_free auto_with(freep)
#define auto_close auto_with(closep)
#define auto_fclose auto_with(fclosep)
#define auto_closedir auto_with(closedirp)
