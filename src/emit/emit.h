/* Kernel IR to machine code, or to source. */
#ifndef SPRAT_EMIT_EMIT_H
#define SPRAT_EMIT_EMIT_H

#include "base/bytes.h"
#include "kernel/ir.h"

/* The name of the code from `offset` on, until the next such name. */
typedef struct {
    int offset;
    int order; /* of two names at one offset, the later holds */
    const char *name;
} CodeName;

typedef VEC(CodeName) CodeNames;

/* Position-independent code with its literals, for mapping at a page boundary. */
typedef struct {
    Bytes code; /* in the arena */
    uint64_t entry_offset;
    uint64_t literal_offset; /* where the instructions end */
    uint64_t stack_size;
    CodeNames names; /* of the functions and their loops, in no order */
} MachineCode;

/* For emitters. `frames` has the bytes, more than 0, that each function puts on the stack. */
uint64_t stack_depth(Arena *arena, const KModule *module, const int *frames);

/* A CPU's backend makes machine code. A GPU's prints the kernels of a split program as source. */
struct Backend {
    MachineCode (*machine_code)(Arena *arena, const KModule *module);
    const char *(*kernel_source)(Arena *arena, const KModule *module);
};

extern const Backend x86_64_backend, aarch64_backend, opencl_backend, cuda_backend;

#endif
