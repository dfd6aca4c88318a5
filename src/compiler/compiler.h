/* The compiler: a pure function from a program to an executable. */
#ifndef SPRAT_COMPILER_COMPILER_H
#define SPRAT_COMPILER_COMPILER_H

#include "base/bytes.h"
#include "format/executable.h"
#include "format/target.h"

typedef struct {
    const Target *target;
    bool flush_denormals, fuse_multiply_add, fuse_loops, vectorize; /* as the settings */
    /* If set, it gets the program as text after each stage, in order. Its error ends the compile.
     * Each stage is then verified too. */
    Error *(*dump)(void *context, const char *program, const char *stage, const char *text);
    void *dump_context;
    /* If set, it is told as each stage ends. The name is static. */
    void (*stage_done)(void *context, const char *stage);
    void *stage_context;
} CompileOptions;

/* `artifact` is a portable StableHLO artifact: MLIR bytecode. */
Error *compile(Bytes artifact, const CompileOptions *options, Executable **out);

#endif
