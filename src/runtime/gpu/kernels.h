/* The device's half of a loaded program, and the imports through which the host's half uses it. */
#ifndef SPRAT_RUNTIME_GPU_KERNELS_H
#define SPRAT_RUNTIME_GPU_KERNELS_H

#include "runtime/imports.h"

/* Builds the kernels for the platform's first device. Others get theirs when they first run. */
Error *kernels_load(LoadedProgram *program);
void kernels_unload(GpuCode *code);

/* Gives the run the kernels and the constants of its accelerator. */
Error *kernels_prepare(const LoadedProgram *program, Run *run);

/* Runs the entry, and waits for what it has started. A failure leaves its error in the run. */
int32_t kernels_enter(const LoadedProgram *program, Run *run, void *const *addresses);

/* IMPORT_LAUNCH and IMPORT_READ_WORD. */
int32_t launch_kernel(RunContext *context, int64_t launch, const uint64_t *words);
int32_t read_word(RunContext *context, const void *from, uint64_t *to);

#endif
