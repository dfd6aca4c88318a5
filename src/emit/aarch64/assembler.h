/* Collects a module's instructions in a list that can grow anywhere, and lays it out: the
 * functions, then the literals. */
#ifndef SPRAT_EMIT_AARCH64_ASSEMBLER_H
#define SPRAT_EMIT_AARCH64_ASSEMBLER_H

#include "emit/aarch64/encode.h"
#include "emit/emit.h"
#include "emit/literals.h"
#include "emit/regalloc/machine.h"

typedef enum { NODE_WORD, NODE_LABEL, NODE_ALIGN, NODE_REFERENCE } A64NodeKind;

typedef struct {
    Site next;
    uint8_t kind;        /* A64NodeKind */
    uint8_t op, lane, d; /* of a reference, which is encoded once its distance is known */
    union {
        uint32_t word;
        int32_t target; /* a label; for FLDR_PC, an offset in the pool */
    };
    int32_t offset : 31;
    uint32_t is_near : 1;
} A64Node;

typedef struct {
    Arena *arena;
    VEC(A64Node) nodes; /* the list starts at the first */
    Site cursor;
    int function_count;
    LiteralPool pool;
} A64Assembler;

void a64_begin(A64Assembler *as, Arena *arena, const KModule *module);
MachineCode a64_link(A64Assembler *as);

/* These are placed already, in order. */
static inline Site a64_function_label(int64_t function)
{
    return (Site)(2 * function + 2);
}

Site a64_new_label(A64Assembler *as);

/* These insert after the cursor. */
void a64_place(A64Assembler *as, Site label);
void a64_align(A64Assembler *as);
void a64_insert(A64Assembler *as, const A64Inst *inst);
/* A branch, an ADR or an FLDR_PC, at any distance. A far FLDR_PC takes X16. */
void a64_refer(A64Assembler *as, A64Op op, int lane, int d, int target);

#endif
