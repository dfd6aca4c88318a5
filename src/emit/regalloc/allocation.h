/* The allocator's state, which its files share. */
#ifndef SPRAT_EMIT_REGALLOC_ALLOCATION_H
#define SPRAT_EMIT_REGALLOC_ALLOCATION_H

#include "emit/regalloc/allocator.h"
#include "emit/regalloc/liveness.h"

/* A live value is in a register, in its slot, or both, unless it is a constant. */
typedef struct {
    RegOrSlot slot; /* 0 if it has none */
    RegOrSlot home; /* where a carry or a result is at its definition; NO_REGISTER until chosen */
    Site site;      /* just after its definition, where it is in `first_register` */
    int read_at;
    int next_use;
    int16_t reg, first_register, former_register;
    bool borrows_slot;
} Holding;

typedef struct {
    Registers occupied;
    KValue owners[MAX_REGISTERS];
} RegisterFile;

typedef struct OpenLoop {
    const struct OpenLoop *outer;
    const LoopFacts *facts;
    RegisterFile head; /* but for the carries */
    Registers spoken_for;
} OpenLoop;

typedef struct {
    const RegisterFile *start;
    int position;
    Site site;
} RareBranch;

typedef struct {
    RegOrSlot slot;
    int since;
} FreeSlot;

typedef struct {
    RegOrSlot to, from;
    KType type;
    bool done;
} Move;

/* The part that a place has in a parallel move. */
typedef struct {
    int readers;
    int writer; /* a move's index, plus 1 */
} Traffic;

enum { SLOT_SIZES = 4 };

struct Allocator {
    Arena *arena;
    const Machine *machine;
    const EmitterHooks *hooks;
    Emitter *emitter;

    const KFunction *function;
    const KInst *insts;
    const Selection *selection;
    Liveness liveness;
    const Life *lives;
    VEC(Holding) holdings;

    int position, next_loop, next_call;
    RegisterFile file;
    Registers locked;
    int result; /* the register of the value being made */
    const OpenLoop *loop;
    const RareBranch *rare;

    CodeNames names;
    FrameNeeds frame;
    VEC(FreeSlot) free_slots[SLOT_SIZES]; /* oldest first */
    VEC(Move) moves;
    VEC(Traffic) traffic;
};

/* allocator.c */
void ra_start(Allocator *a, const KFunction *function, const Selection *selection);
/* Releases what lasts until this position, and goes to the next. */
void ra_advance(Allocator *a);
void ra_define(Allocator *a, KValue value, int reg);
/* Where the value is, without counting as a read. */
RegOrSlot ra_locate(const Allocator *a, KValue value);
int ra_hint(const Allocator *a, KValue value);
/* The best of some registers for `value`, which may be 0. */
int ra_pick(Allocator *a, Registers choices, KValue value, int hint);
/* Frees and locks a register. */
int ra_take(Allocator *a, Bank bank, KValue value, int hint);
void ra_evict(Allocator *a, int reg);
/* The registers whose values last beyond `position`. */
Registers ra_lasting(const Allocator *a, int position);
/* Makes `file` the state, less its dead values. It emits nothing. */
void ra_assume(Allocator *a, const RegisterFile *file);
/* A slot that nothing has been in after the position `since`. */
RegOrSlot ra_take_slot(Allocator *a, KType type, int since);
void ra_free_slot(Allocator *a, KType type, RegOrSlot slot);

/* moves.c */
void ra_add_move(Allocator *a, RegOrSlot to, KValue value, RegOrSlot from);
/* Emits the moves that were added, as if at once. Beyond their targets, only `kept` survive. */
void ra_flush_moves(Allocator *a, Registers kept);

#endif
