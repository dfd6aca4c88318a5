/* The x86-64 emitter's state, and what its files share.
 *
 * An I32 in a general register has any upper half, and a scalar float any upper lanes. A scalar
 * truth value is 0 or 1 as an I32. A mask register is zero beyond its lanes. */
#ifndef SPRAT_EMIT_X86_64_EMITTER_H
#define SPRAT_EMIT_X86_64_EMITTER_H

#include "emit/regalloc/allocator.h"
#include "emit/selector.h"
#include "emit/x86_64/assembler.h"

struct Emitter {
    Arena *arena;
    bool has_avx512;
    Machine machine;
    Allocator *allocator;
    X86Assembler as;

    const KInst *insts;
    Selector selector;
    const Selection *selection;
    Site epilogue, out_of_line;
    Site failures[R15 + 1]; /* each returns the status that is in its register */
};

/* An instruction for each kind of lane. */
typedef uint16_t ByKind[K_MASK64 + 1];

/* ---- select.c ---- */

void x86_choose_args(Selector *s, KValue user);
/* Whether it is a scalar integer constant that an instruction can hold. */
bool x86_is_immediate(const KInst *inst);

static inline bool x86_is_folded(const Emitter *e, KValue value, KOp op)
{
    return e->selection[value].folded && e->insts[value].op == op;
}

/* The `size` of an instruction on this type. */
static inline int x86_size(KType type)
{
    return type.lanes <= 1 && k_kind_is_float(type.kind) ? 16 : bytes_of(type);
}

/* ---- operands.c ---- */

static inline X86Inst *x86_emit(Emitter *e, X86Op op, int size, int reg, int vvvv, X86Operand rm)
{
    return x86_insert(&e->as, op, size, reg, vvvv, rm);
}

void x86_move(Emitter *e, KType type, RegOrSlot to, RegOrSlot from);
void x86_load(Emitter *e, KType type, int reg, X86Operand from);
void x86_store(Emitter *e, KType type, X86Operand to, int reg);
void x86_set_general(Emitter *e, int reg, int64_t bits); /* leaves the flags alone */
void x86_clear_vector(Emitter *e, int reg);
X86Op x86_broadcast_op(KType type);

X86Operand x86_address(Emitter *e, KValue access);

/* These take folded loads as well as the allocator's values. */
int x86_use(Emitter *e, KValue value);
/* The value as the `rm` operand of this instruction: in memory, if it is there and that will do. */
X86Operand x86_source(Emitter *e, KValue value, X86Op op, int size);
int x86_result_over(Emitter *e, KValue value, KValue operand);
/* Whether `a` is in memory and `b` is not, so that `a` would rather be the `rm` operand. */
bool x86_prefers_swap(const Emitter *e, KValue a, KValue b);

/* A literal with these bits in every lane, as the `rm` operand of this instruction. */
X86Operand x86_repeated(Emitter *e, KKind kind, int64_t bits, X86Op op, int size);

/* value = op(a), and value = op(a, b). */
X86Inst *x86_unary(Emitter *e, X86Op op, int size, KValue value, KValue a);
X86Inst *x86_binary(Emitter *e, X86Op op, int size, KValue value, KValue a, KValue b);

/* ---- A file for each family of operations ---- */

void x86_integer(Emitter *e, KValue value);    /* arithmetic in general registers */
void x86_arithmetic(Emitter *e, KValue value); /* and in the other registers */
void x86_convert(Emitter *e, KValue value);
void x86_shuffle(Emitter *e, KValue value);

/* compare.c */
/* Sets the flags from a scalar truth value. */
X86Condition x86_test(Emitter *e, KValue condition);
void x86_compare(Emitter *e, KValue value); /* also K_ANY */
void x86_choose(Emitter *e, KValue value);  /* K_SELECT */

/* lanes.c */
void x86_lanes(Emitter *e, KValue value);
/* Writes a K_EXTRACT's lane, as an integer, to memory. */
void x86_store_lane(Emitter *e, const KInst *extract, X86Operand to);
/* The low bytes or halves of a vector's I32 lanes, side by side in a temporary. For AVX2. */
int x86_pack(Emitter *e, KValue vector, int lane_bytes);

/* memory.c */
void x86_access(Emitter *e, KValue value);

#endif
