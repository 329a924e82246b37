/* From a symbol to the name that its programmer wrote. */
#pragma once

#include <stddef.h>

/* Leaves out parameters, versions and a compiler's suffixes. What does not fit ends in `...`. */
void native_demangle(const char *symbol, char *out, size_t size);
