/* Packs what the pipeline made into an executable. */
#ifndef SPRAT_COMPILER_PACKAGE_H
#define SPRAT_COMPILER_PACKAGE_H

#include "compiler/compiler.h"
#include "emit/emit.h"
#include "kernel/split/split.h"
#include "lower/lower.h"

typedef struct {
    Bytes artifact;
    const Module *as_read, *module; /* before the passes, and after them */
    Cost cost;
    Lowered lowered;
    MachineCode machine;
    SplitProgram split; /* these two only for a device */
    const char *kernel_source;
} Products;

/* The caller owns the executable, so this is the last thing that a compile does. */
Executable *package(Arena *arena, const Products *products, const CompileOptions *options);

#endif
