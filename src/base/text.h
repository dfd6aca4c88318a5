/* Text that grows in an arena. */
#ifndef SPRAT_BASE_TEXT_H
#define SPRAT_BASE_TEXT_H

#include "base/arena.h"

/* Start one as `Text text = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    VEC(char) chars;
} Text;

void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_string(const Text *text);

#endif
