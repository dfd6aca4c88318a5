/* What generated code can call, and the state of the run that calls it. */
#ifndef SPRAT_RUNTIME_IMPORTS_H
#define SPRAT_RUNTIME_IMPORTS_H

#include <stddef.h>

#include "runtime/program.h"

typedef struct SiteRun SiteRun;

/* An import gets the address of `context`, and so of the whole. */
typedef struct {
    RunContext context;
    int threads;
    size_t slice_size; /* each worker's scratch follows that of the one before */
    unsigned float_mode, caller_float_mode;

    /* For calls to handlers. */
    const RunOptions *options;
    int64_t id;
    BoundSite *sites;
    int site_count;
    SiteRun *site_runs; /* one for each site, from when the first is needed */
    Error *error;       /* why an import failed */
} Run;

/* NULL if there is none of that name. */
ImportFunction import_find(const char *name);

#endif
