/* The x86-64 emitter's state, and what its files share.
 *
 * A value that does not fill its general or vector register has anything above it. A scalar truth
 * value is 0 or 1 as an I32. A mask register is zero beyond its lanes. */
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
typedef uint16_t ByKind[K_KIND_COUNT];
/* An instruction for lanes of 1, 2, 4 and 8 bytes. */
typedef uint16_t ByWidth[4];

static inline int x86_width(KKind kind)
{
    return __builtin_ctz((unsigned)k_kind_bytes(kind));
}

/* ---- select.c ---- */

void x86_choose_args(Selector *s, KValue user);
/* Whether it is a scalar integer constant that an instruction can hold. */
bool x86_is_immediate(const KInst *inst);

static inline bool x86_is_folded(const Emitter *e, KValue value, KOp op)
{
    return e->selection[value].folded && e->insts[value].op == op;
}

/* What a scalar K_NARROW takes, if it is folded into a user that reads only the low bits. */
static inline KValue x86_unnarrowed(const Emitter *e, KValue value)
{
    return x86_is_folded(e, value, K_NARROW) ? e->insts[value].args[0] : value;
}

/* The `size` of an instruction on this type. */
static inline int x86_size(KType type)
{
    return is_general(type) || k_type_bytes(type) > 16 ? k_type_bytes(type) : 16;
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
/* Clears the bits of a mask register from `lanes` on. */
void x86_trim_mask(Emitter *e, int to, int from, int lanes);
X86Op x86_broadcast_op(KType type);
X86Op x86_masked_move_op(KKind kind);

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
void x86_shuffle(Emitter *e, KValue value);

/* convert.c */
void x86_convert(Emitter *e, KValue value);
/* A K_JOIN whose args are narrowings that it has absorbed. */
void x86_pack(Emitter *e, KValue value);

/* compare.c */
/* Sets the flags from a scalar truth value. */
X86Condition x86_test(Emitter *e, KValue condition);
void x86_compare(Emitter *e, KValue value); /* also K_ANY */
void x86_choose(Emitter *e, KValue value);  /* K_SELECT */

/* lanes.c */
void x86_lanes(Emitter *e, KValue value);
/* Writes what a K_EXTRACT, a K_LOW or a K_HIGH gives to memory. */
void x86_store_part(Emitter *e, const KInst *part, X86Operand to);

/* memory.c */
void x86_access(Emitter *e, KValue value);

#endif
