/* Collects the instructions of each function in a list that can grow anywhere, and lays out the
 * module: the functions, then the literals. */
#ifndef SPRAT_EMIT_X86_64_ASSEMBLER_H
#define SPRAT_EMIT_X86_64_ASSEMBLER_H

#include "emit/emit.h"
#include "emit/literals.h"
#include "emit/regalloc/machine.h"
#include "emit/x86_64/encode.h"

/* A 32-bit field, to which the address of its target is yet to be added. */
typedef struct {
    int at, target;
} X86Fixup;
typedef VEC(X86Fixup) X86Fixups;

typedef struct {
    Arena *arena;
    VEC(X86Inst) insts; /* of one function: a list that starts at the first */
    Site cursor;
    bool uses_wide_vectors;

    VEC(uint8_t) code;
    VEC(int) function_offsets;
    X86Fixups label_fixups, function_fixups, literal_fixups;
    LiteralPool pool;
} X86Assembler;

void x86_begin_function(X86Assembler *as, int expected_insts);
void x86_end_function(X86Assembler *as);
MachineCode x86_link(X86Assembler *as);

Site x86_new_label(X86Assembler *as);
void x86_place(X86Assembler *as, Site site);
/* Inserts after the cursor. The pointer is good until the next instruction or label. */
X86Inst *x86_insert(X86Assembler *as, X86Op op, int size, int reg, int vvvv, X86Operand rm);

/* `size` is 8, 16, 32 or a multiple of 64. */
X86Operand x86_literal(X86Assembler *as, const void *bytes, int size);

#endif
