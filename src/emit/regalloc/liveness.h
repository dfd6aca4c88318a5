/* Where each value of a function is defined and used, on a line of positions.
 *
 * An instruction that is not folded takes one position. Controls take more:
 *   for:    entry, head, body..., end, exit
 *   while:  entry, head, test block..., test, body..., end, exit
 *   if:     entry, first branch..., its end, second branch..., end, exit
 * Inputs are used at the entry and yields at an end; parameters are defined at the head and
 * results at the exit. A rare branch comes second. The function's parameters are at 1. */
#ifndef SPRAT_EMIT_REGALLOC_LIVENESS_H
#define SPRAT_EMIT_REGALLOC_LIVENESS_H

#include <string.h>

#include "emit/regalloc/machine.h"

/* Makes a VEC hold `size` zeroed items, in the memory that it had if that is enough. */
#define REFILL(arena, vec, size)                      \
    (RESERVE(arena, vec, size), (vec).count = (size), \
     (void)memset((vec).at, 0, (size_t)(vec).count * sizeof *(vec).at))

typedef struct {
    /* A value used in a loop that it is defined outside of lasts to that loop's end. Constants are
     * defined at 0. For a control, these are its entry and its end. */
    int defined, last;
    int first_use, last_use; /* in `uses`; 0 if there is none */
    int depth;               /* loops around the definition */
    int outlasts;            /* the last loop that it must outlast, or 0 */
    int invariant;           /* its latest entry in `invariants` */
    KValue next_dying;
    KValue partner; /* the carry or result that it flows into */
    uint8_t bank;
    bool has_value, is_rare;
} Life;

typedef struct {
    int position, next;
} UsePosition;

/* A value from outside that a loop uses, other than in its rare branches. */
typedef struct {
    KValue value;
    int uses;
} Invariant;

typedef struct {
    int entry, end;
    bool is_innermost, calls;
    Registers claimed;
    /* For innermost loops only. */
    int first_invariant, invariant_count;
    int first_definition, definition_count;
    int pressure[BANK_COUNT]; /* the most values of its own that are live at once */
} LoopFacts;

typedef struct {
    VEC(Life) lives;
    VEC(UsePosition) uses;
    VEC(LoopFacts) loops; /* in order of entry, from 1 */
    VEC(Invariant) invariants;
    VEC(int) calls;      /* the positions of those outside rare branches */
    KValues dying;       /* for each position, a list of the values that last until it */
    KValues definitions; /* in order */
    VEC(int) open_loops;
} Liveness;

static inline const KBlock *first_branch(const KInst *inst)
{
    return &inst->control->blocks[inst->imm ? 1 : 0];
}

static inline const KBlock *second_branch(const KInst *inst)
{
    return &inst->control->blocks[inst->imm ? 0 : 1];
}

/* Overwrites `liveness`, whose memory serves one function after another. */
void liveness_find(Liveness *liveness, Arena *arena, const Machine *machine,
                   const KFunction *function, const Selection *selection);

#endif
