/* A fold or a reduce at one index of its result, for the schedules that share out its steps. */
#ifndef SPRAT_LOWER_LOOPS_REDUCTION_H
#define SPRAT_LOWER_LOOPS_REDUCTION_H

#include "lower/loops/sweep.h"

typedef struct {
    const Op *op;
    const Sequence *region; /* of a reduce */
    Combiner combiner;      /* of a fold */
    int input_count;
    ElementType types[2]; /* of a fold's totals */
    KValue *totals;
    KValue lanes[2]; /* the running totals of each lane, if it has the vector */
    KValue *scratch; /* room for a region's arguments */
    bool has_vector;
    AxisSet axes;  /* that the probed inputs change along */
    void *context; /* for its ReductionLoops */
} Reduction;

Reduction reduction_of(Lowering *l, const Op *op);

/* The probe of a sweep over positions in the inputs, whose context is a Reduction. */
void probe_inputs(Lowering *l, const Sweep *sweep, Probe *probe, Index position);

/* Combines the inputs at the positions of `space` into the totals. */
typedef void (*ReductionLoops)(Lowering *l, Reduction *r, const Space *space);

void reduce_with(Lowering *l, const Op *op, Index index, ReductionLoops loops, void *context,
                 KValue *results);

/* Combines the inputs at one position into the totals. */
void accumulate(Lowering *l, Reduction *r, Index position);

#endif
