/* The register allocator. It walks a function once, and gives out registers as code is made.
 *
 * Evicting a value costs no code where it happens: the value's one store is inserted back at its
 * definition. So a loop pays nothing for pushing out a value that it does not use, and the slot is
 * good on every path. The exception is a rare branch, which stores what it evicts at its own start
 * and puts all back before it ends. */
#ifndef SPRAT_EMIT_REGALLOC_ALLOCATOR_H
#define SPRAT_EMIT_REGALLOC_ALLOCATOR_H

#include "emit/emit.h"
#include "emit/regalloc/machine.h"

enum { MAX_FRAME_BYTES = 4 << 20 };

typedef struct Allocator Allocator;

typedef struct {
    int bytes, alignment; /* of the stack area and the slots together */
    Registers used;
} FrameNeeds;

Allocator *ra_new(Arena *arena, const Machine *machine, Emitter *emitter);

/* Emits the body of a function through the machine's hooks. The label `start` is ahead of its
 * prologue. */
FrameNeeds ra_function(Allocator *a, const KFunction *function, const Selection *selection,
                       Site start);

/* The names of all the code so far. Each has a label in place of its offset, for the emitter to
 * replace. */
CodeNames ra_names(const Allocator *a);

/* The rest is for the hooks. A register that any of these names is kept until the instruction
 * ends. */

int ra_use(Allocator *a, KValue value);         /* loads it if need be */
RegOrSlot ra_place(Allocator *a, KValue value); /* never loads it */
int ra_temporary(Allocator *a, Bank bank);
/* Empties these registers. It comes before all else that an instruction asks. */
void ra_claim(Allocator *a, Registers registers);

bool ra_in_register(const Allocator *a, KValue value);
/* How well `operand`'s register would suit the result: 0 if it has none, or is still needed. */
int ra_reusability(const Allocator *a, KValue result, KValue operand);

/* Each instruction with a value calls one of these four. */
/* May share a register with an operand, so it comes after they have all been asked for. */
int ra_result(Allocator *a, KValue value);
int ra_result_apart(Allocator *a, KValue value);
/* Starts as a copy of `operand`, and shares with no other. It too comes after the others. */
int ra_result_over(Allocator *a, KValue value, KValue operand);
void ra_result_in(Allocator *a, int claimed);

/* Passes a K_CALL's inputs, puts `target` (if not 0) in the machine's register for it, and makes
 * all that outlives the call safe. It settles the result too. */
void ra_call(Allocator *a, KValue call, KValue target);

#endif
