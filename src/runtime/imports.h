/* What generated code can call, and the state of the run that calls it. */
#ifndef SPRAT_RUNTIME_IMPORTS_H
#define SPRAT_RUNTIME_IMPORTS_H

#include <stddef.h>

#include "format/convention.h"

/* An import gets the address of `context`, and so of the whole. */
typedef struct {
    RunContext context;
    int threads;
    size_t slice_size; /* each worker's scratch follows that of the one before */
} Run;

/* NULL if there is none of that name. */
ImportFunction import_find(const char *name);

#endif
