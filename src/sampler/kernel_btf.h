/* What the running kernel's own types say about it, whatever its version. */
#pragma once

#include <stdbool.h>

/* True only if BTF shows that spinlock_t sleeps, and that the ring buffer has a raw lock. */
bool kernel_btf_shows_ring_lock_fix(void);
