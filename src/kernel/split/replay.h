/* Builds a finished function of scalars again, or a part of one, in another builder. */
#ifndef SPRAT_KERNEL_SPLIT_REPLAY_H
#define SPRAT_KERNEL_SPLIT_REPLAY_H

#include "kernel/builder.h"

typedef struct {
    KBuilder *k;
    const KFunction *from;
    KValue *values;       /* what each value of `from` has become */
    const int *functions; /* and each function that it calls */
} Replay;

/* Whether the value is made afresh wherever it is used. */
static inline bool is_leaf(const KInst *inst)
{
    return k_op_is(inst->op, K_LEAF);
}

KValue replayed(const Replay *replay, KValue value);
/* One instruction, with all that is inside it. */
void replay_inst(const Replay *replay, KValue value);
void replay_block(const Replay *replay, const KBlock *block);

/* Any scalar as a K_I64, and back. */
KValue to_word(KBuilder *k, KValue value);
KValue from_word(KBuilder *k, KKind kind, KValue word);

#endif
