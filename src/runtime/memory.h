/* The memory of arrays and of scratch. */
#ifndef SPRAT_RUNTIME_MEMORY_H
#define SPRAT_RUNTIME_MEMORY_H

#include <stddef.h>

#include "base/error.h"

/* Uninitialised memory at a multiple of BLOCK_ALIGNMENT. The size may be 0. */
Error *memory_allocate(size_t size, void **out);

/* Accepts NULL. A large block is kept for reuse, within a bound. */
void memory_free(void *memory);

#endif
