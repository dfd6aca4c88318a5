/* Copies an array from one arrangement in memory to another. */
#ifndef SPRAT_RUNTIME_STRIDED_H
#define SPRAT_RUNTIME_STRIDED_H

#include "format/executable.h"

/* Fills `to`, which is laid out as `port` says. The strides of `from` count bytes and may be
 * negative or zero. Neither address needs any alignment. */
void strided_copy(const Port *port, void *to, const void *from, const int64_t *from_strides);

/* The inverse: `from` is laid out as `port` says. */
void strided_spread(const Port *port, void *to, const int64_t *to_strides, const void *from);

/* Whether an array with these strides is already laid out as `port` says. */
bool strides_match(const Port *port, const int64_t *strides);

#endif
