/* Instruction selection, as far as it is the same for all machines. It decides which instructions
 * become part of their users: one is folded if every one of its users absorbs it. */
#ifndef SPRAT_EMIT_SELECTOR_H
#define SPRAT_EMIT_SELECTOR_H

#include "emit/regalloc/machine.h"

/* The bits of Selection's `immediates`. */
enum { ARG0 = 1, ARG1 = 2, ARG2 = 4, EITHER = ARG0 | ARG1 };

typedef struct {
    int uses, absorbed;
    int block;
    int stretch; /* between stores, calls and controls: where it is, or where it is folded to */
} UseCounts;

typedef struct Selector {
    const Target *target;
    /* The machine's part: absorbs some args of `user`, and marks its immediates. */
    void (*choose)(struct Selector *s, KValue user);
    const KInst *insts;
    VEC(UseCounts) usage;
    VEC(Selection) selection;
    int blocks, stretches;
} Selector;

/* The result is good until the next function. */
const Selection *select_function(Arena *arena, Selector *s, const KFunction *function);

static inline bool is_uniform(const KInst *inst)
{
    return inst->op == K_CONSTANT && !inst->lanes;
}

static inline bool is_zero(const KInst *inst)
{
    return is_uniform(inst) && !inst->imm;
}

static inline bool is_shift(KOp op)
{
    return op == K_SHL || op == K_SHR || op == K_SAR;
}

static inline bool is_beside(const Selector *s, KValue user, KValue arg, KOp op)
{
    return s->insts[arg].op == op && s->usage.at[arg].block == s->usage.at[user].block;
}

static inline bool is_only_for(const Selector *s, KValue user, KValue arg, KOp op)
{
    return is_beside(s, user, arg, op) && s->usage.at[arg].uses == 1;
}

/* The count of a shift by a constant that only `user` needs, or 0. */
int64_t private_shift(const Selector *s, KValue user, KValue arg, KOp op);

void absorb(Selector *s, KValue user, KValue arg);
/* If it can be had as condition flags: it is a test, or the negation of one. */
void absorb_condition(Selector *s, KValue user, KValue condition);
/* Both args of a K_OR, if they are the two shifts of a rotation. */
bool absorb_rotation(Selector *s, KValue user);
/* Both args of a K_JOIN, if they narrow whole blocks to half their width in the same way. */
bool absorb_narrowings(Selector *s, KValue user);

#endif
