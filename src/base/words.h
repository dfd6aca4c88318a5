/* Compares the names that people type. */
#ifndef SPRAT_BASE_WORDS_H
#define SPRAT_BASE_WORDS_H

#include <stdbool.h>
#include <stddef.h>

const char *skip_spaces(const char *text);

/* Case does not matter, nor do the spaces around `text`. */
bool is_word(const char *text, const char *word);

/* Case does not matter, and `_` is the same as `-`. */
bool names_match(const char *a, const char *b);

/* Whether the `size` characters of `text` were probably meant as `name`: one is within two typing
 * mistakes of the other, or is a part of it. Case and underscores do not matter. */
bool resembles(const char *text, size_t size, const char *name);

#endif
