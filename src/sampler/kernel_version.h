/* The one fact that cannot be probed: whether the kernel has the usercopy deadlock. */
#pragma once

#include <stdbool.h>

struct kernel_version {
    unsigned major;
    unsigned minor;
    unsigned patch;
};

/*
 * The upstream version that a kernel is based on. Debian and Ubuntu keep 0 as the patch level in
 * `release`, and tell the true one in `uname -v` and in /proc/version_signature.
 */
struct kernel_version kernel_version_parse(const char *release, const char *uname_version,
                                           const char *signature);

/* Whether reading user memory in an interrupt can lock the host up (fixed by d319f344561d). */
bool kernel_version_is_unsafe(struct kernel_version version);
