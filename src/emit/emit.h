/* Kernel IR to machine code, or to source. */
#ifndef SPRAT_EMIT_EMIT_H
#define SPRAT_EMIT_EMIT_H

#include "base/bytes.h"
#include "kernel/ir.h"

/* Position-independent code with its literals, for mapping at a page boundary. */
typedef struct {
    Bytes code; /* in the arena */
    uint64_t entry_offset;
    uint64_t literal_offset; /* where the instructions end */
    uint64_t stack_size;
    const int *function_offsets; /* which ascend */
} MachineCode;

/* For emitters. `frames` has the bytes, more than 0, that each function puts on the stack. */
uint64_t stack_depth(Arena *arena, const KModule *module, const int *frames);

MachineCode emit_x86_64(Arena *arena, const KModule *module);
MachineCode emit_aarch64(Arena *arena, const KModule *module);

static inline MachineCode emit_machine_code(Arena *arena, const KModule *module)
{
    return (module->target->features & FEATURE_NEON ? emit_aarch64 : emit_x86_64)(arena, module);
}

/* The device's half of a split program, as OpenCL C or CUDA C. */
const char *emit_kernel_source(Arena *arena, const KModule *module);

#endif
