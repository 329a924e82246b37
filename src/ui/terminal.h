/* What a descriptor can show. */
#pragma once

#include <stdbool.h>

/* Whether it is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* The same, unless NO_COLOR forbids colour. */
bool terminal_has_colour(int fd);

/* False while a shell runs us as a background job there. */
bool terminal_is_ours(int fd);

/* 80 where it is unknown. */
unsigned terminal_columns(int fd);
