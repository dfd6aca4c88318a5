/* What the setting profile_dir asks for: the time of each stage of a compile, and the names of
 * generated functions for `perf`. */
#ifndef SPRAT_CLIENT_PROFILE_H
#define SPRAT_CLIENT_PROFILE_H

#include "runtime/program.h"

enum { MAX_STAGES = 32 };

typedef struct {
    int count;
    const char *stages[MAX_STAGES];
    int64_t ends[MAX_STAGES + 1]; /* in nanoseconds; the first is the start */
} Stopwatch;

Stopwatch stopwatch_start(void);

/* The `stage_done` of CompileOptions, whose context is a Stopwatch. */
void stopwatch_lap(void *context, const char *stage);

/* Tells a listening profiler of the compile and its stages. `executable` is NULL if it failed. */
void trace_compile(const Executable *executable, const Stopwatch *watch);

/* These append to FOLDER/compile-times-PID.txt and FOLDER/perf-PID.map. */
Error *profile_compile(const char *folder, const Executable *executable, const Stopwatch *watch);
Error *profile_load(const char *folder, const LoadedProgram *program);

#endif
