/* Sweeps: loops over a space of positions, shaped to fit what the body does at each.
 *
 * A sweep starts as few loops as possible, often one. Its body is probed with the loops' variables
 * as unknowns. Where an index would need a division or a test, the space is split and probed again;
 * a short inner axis is unrolled instead, so that its pieces share the loops around them.
 * The last probe of each piece gives the costs by which its vector axis, its unrolling and its use
 * of threads are chosen. A probe only guides: the body is right in loops of any shape. */
#ifndef SPRAT_LOWER_LOOPS_SWEEP_H
#define SPRAT_LOWER_LOOPS_SWEEP_H

#include "lower/lowering.h"

enum { MAX_SPACE_AXES = 30, NO_AXIS = -1 };

typedef struct {
    int64_t extent, stride;
    bool unrolled; /* the body is different at each of its few steps */
} Axis;

/* The positions origin + sum(i[a] * axes[a].stride), the first axis outermost. */
struct Space {
    Index origin;
    int rank;
    Axis axes[MAX_SPACE_AXES];
};

/* Costs are in instructions, for one position. */
struct Probe {
    int axis_count;             /* in use, by this space and those around it */
    double work;                /* that the lanes of a vector would share */
    double scalar_work;         /* if no axis of this space is a vector */
    double lane_work[MAX_AXES]; /* left to each lane, if that axis is the vector */
    AxisSet scalar_only;
    AxisSet constant_wanted; /* axes that index an SSA home */
    int size;                /* of the code */
    int wide_surplus;        /* operations on 64-bit lanes, less those on 32-bit ones */
    bool serial;             /* it must stay on one thread */
    bool has_loop;
};

typedef struct {
    int vector_axis, lanes;
    AxisSet unrolled;
    int64_t grain; /* steps of the first loop that are worth a thread; 0 to stay on this one */
} Shape;

struct Sweep {
    void (*probe)(Lowering *l, const Sweep *sweep, Probe *probe, Index position);
    void (*body)(Lowering *l, const Sweep *sweep, Index position);
    /* Emits one piece of the space. NULL will do for positions that are independent. */
    void (*piece)(Lowering *l, const Sweep *sweep, Space *space, const Probe *probe);
    void *context;
    int carry_count;
    bool in_order; /* splits must not change the order of the positions */
};

/* ---- sweep.c ---- */

/* An axis of one step is left out, and one that continues the last is merged with it. */
void space_add(Space *space, int64_t extent, int64_t stride);
Space flat_space(Index origin, int64_t count);
int64_t space_count(const Space *space);
/* The position with that number, counting in the order of the axes. */
Index space_position(Lowering *l, const Space *space, KValue number);
void run_sweep(Lowering *l, const Sweep *sweep, Space space);
/* For a loop inside a body that is being probed: probes its largest piece, which it returns. */
Space probe_inner(Lowering *l, const Sweep *sweep, Space space, int first_axis, Probe *probe);

/* ---- loops.c ---- */

/* The best vector axis, or none, and the cost of a position with it. The space's axes are those of
 * the probe from `first_axis` on; finishing each vector loop costs `overhead`. */
int best_vector_axis(const Lowering *l, const Space *space, const Probe *probe, int first_axis,
                     double overhead, double *cost);
/* Whether much of the work with that vector axis is done lane by lane. */
bool is_lanewise(const Probe *probe, int vector_axis);
/* Lanes for that axis, in up to `registers` registers a value. */
Shape shape_loops(const Lowering *l, const Space *space, const Probe *probe, int vector_axis,
                  int registers);
/* Begins a kernel that is named after the step, for profilers. */
KValue begin_kernel(Lowering *l, const Step *step, int64_t grid, int64_t grain);
void emit_loops(Lowering *l, const Sweep *sweep, const Space *space, Shape shape, KValue *carries);
int64_t steps_along(const Space *space, Shape shape, int axis);

/* ---- probe.c ---- */

/* These return the axes along which what they give changes. */
AxisSet probe_element(Lowering *l, Probe *probe, Value *value, Index index);
Index probe_starts(Lowering *l, Probe *probe, const Op *op, Index index);
void probe_access(Probe *probe, ElementType type, Index index);
void probe_region(Probe *probe, const Sequence *region);
void probe_work(Probe *probe, int instructions);
/* Adds a loop of `times` steps, each as `inner`, which costs `alone` a step if it has the vector.
 */
void probe_loop(Probe *probe, const Probe *inner, double times, double alone);

/* ---- fold.c ---- */

AxisSet probe_reduction(Lowering *l, Probe *probe, const Op *op, Index index);

#endif
