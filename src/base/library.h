/* Libraries that only some users need, and that are therefore found at run time. */
#ifndef SPRAT_BASE_LIBRARY_H
#define SPRAT_BASE_LIBRARY_H

#include <stddef.h>

#include "base/error.h"

typedef struct {
    const char *name;
    size_t offset; /* of its pointer in the caller's table */
} LibrarySymbol;

/* Fills `table`. The library stays loaded. An error starts with `advice`. */
Error *library_load(const char *file, const LibrarySymbol *symbols, int count, void *table,
                    const char *advice);

#endif
