/* The AArch64 emitter's state, and what its files share.
 *
 * A value that does not fill its register has anything above it. A scalar truth value is 0 or 1 as
 * an I32; a vector mask has all or none of a lane's bits.
 * X16 and X17 are scratch. Asking the allocator for a register may emit a move, which spoils X16
 * but never the condition flags. */
#ifndef SPRAT_EMIT_AARCH64_EMITTER_H
#define SPRAT_EMIT_AARCH64_EMITTER_H

#include "emit/aarch64/assembler.h"
#include "emit/regalloc/allocator.h"
#include "emit/selector.h"

struct Emitter {
    Arena *arena;
    Allocator *allocator;
    A64Assembler as;

    const KInst *insts;
    Selector selector;
    const Selection *selection;
    Site epilogue, out_of_line;
    Site failures[X28 + 1]; /* each returns the status that is in its register */
};

#define A64_W ((A64Shape){4, false})
#define A64_X ((A64Shape){8, false})
#define A64_4S ((A64Shape){4, true})
#define A64_2D ((A64Shape){8, true})

static inline A64Shape a64_shape(KType type)
{
    return (A64Shape){(uint8_t)k_kind_bytes(type.kind), k_type_bytes(type) == 16};
}

static inline void a64_emit_with(Emitter *e, A64Op op, A64Shape shape, int d, int n, int m,
                                 int64_t imm)
{
    a64_insert(&e->as, &(A64Inst){op, shape, (uint8_t)d, (uint8_t)n, (uint8_t)m, imm});
}

static inline void a64_emit(Emitter *e, A64Op op, A64Shape shape, int d, int n, int m)
{
    a64_emit_with(e, op, shape, d, n, m, 0);
}

static inline bool a64_is_folded(const Emitter *e, KValue value, KOp op)
{
    return e->selection[value].folded && e->insts[value].op == op;
}

static inline bool a64_has_immediate(const Emitter *e, KValue user, int arg)
{
    return e->selection[user].immediates >> arg & 1;
}

/* The register of an arg. That of a constant 0 which selection made an immediate is ZR. */
static inline int a64_arg(Emitter *e, KValue user, int arg)
{
    return a64_has_immediate(e, user, arg) ? ZR : ra_use(e->allocator, e->insts[user].args[arg]);
}

/* Whether an add or a compare can hold the number, or else its negation. */
static inline bool a64_is_addend(int64_t number)
{
    return number != INT64_MIN && a64_is_imm12(number < 0 ? -number : number);
}

/* select.c */
void a64_choose_args(Selector *s, KValue user);

/* memory.c */
void a64_move(Emitter *e, KType type, RegOrSlot to, RegOrSlot from);
void a64_load_literal(Emitter *e, int reg, const uint8_t *bytes, int size);
/* d = n + number, on registers that may be SP. It may take X16, which `n` is not. */
void a64_add_number(Emitter *e, int d, int n, int64_t number);
/* A load or a store at any offset. */
void a64_transfer(Emitter *e, A64Op op, int bytes, int reg, int base, int64_t offset);
void a64_access(Emitter *e, KValue value);
/* A scalar K_SEXT or K_ZEXT that has absorbed its load. */
void a64_load_extended(Emitter *e, KValue value);

/* compare.c */
void a64_compare_number(Emitter *e, A64Shape shape, int reg, int64_t addend);
void a64_branch(Emitter *e, KValue condition, bool when, Site label);
void a64_compare(Emitter *e, KValue value); /* also K_ANY */
void a64_choose(Emitter *e, KValue value);  /* K_SELECT */

/* A file for each of the other families of operations. */
void a64_integer(Emitter *e, KValue value);    /* arithmetic in general registers */
void a64_arithmetic(Emitter *e, KValue value); /* and in vector registers */
void a64_convert(Emitter *e, KValue value);
void a64_lanes(Emitter *e, KValue value);

#endif
