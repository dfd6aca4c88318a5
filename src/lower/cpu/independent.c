/* Chooses the vectors, the order of the loops and the threads for a piece of a nest whose positions
 * are independent. */
#include <string.h>

#include "base/numbers.h"
#include "lower/cpu/cpu.h"

/* Threads share out the first loop, so it should be one with enough steps. */
static void move_long_axis_first(const Lowering *l, Space *space, LoopShape *shape)
{
    int first = 0;
    for (int a = 1;
         a < space->rank && steps_along(space, *shape, first) < l->tuning->parallel.enough_tasks;
         a++)
        if (steps_along(space, *shape, a) > steps_along(space, *shape, first))
            first = a;
    Axis axis = space->axes[first];
    memmove(&space->axes[1], &space->axes[0], first * sizeof(Axis));
    space->axes[0] = axis;
    AxisSet before = ((AxisSet)1 << first) - 1;
    shape->unrolled = (shape->unrolled & before) << 1 | (shape->unrolled & ~before << 1);
    if (shape->vector_axis != NO_AXIS && shape->vector_axis <= first)
        shape->vector_axis = shape->vector_axis == first ? 0 : shape->vector_axis + 1;
}

/* In a transposition, each lane is in a cache line of its own, whose other elements belong to later
 * steps of an outer loop. A block of those steps goes inside the vector loop, while it is cached.
 */
static void block_transposition(const Lowering *l, Space *space, LoopShape *shape,
                                const Probe *probe)
{
    int64_t block = l->tuning->nest.transposed_block;
    int vector = shape->vector_axis;
    int outer = vector - 1;
    if (outer < 0 || !is_lanewise(probe, vector) || probe->has_loop ||
        space->rank == MAX_SPACE_AXES)
        return;
    while (outer > 0 && (probe->lane_work[outer] == 0 || space->axes[outer].extent % block))
        outer--;
    Axis axis = space->axes[outer];
    if (probe->lane_work[outer] == 0 || axis.extent % block ||
        space->axes[vector].extent < 4 * block)
        return;
    space->axes[outer] = (Axis){axis.extent / block, axis.stride * block, false};
    memmove(&space->axes[vector + 2], &space->axes[vector + 1],
            (space->rank++ - vector - 1) * sizeof(Axis));
    space->axes[vector + 1] = (Axis){block, axis.stride, false};
    shape->unrolled = shape->unrolled >> (vector + 1) << (vector + 2);
}

/* More registers for each value hide the latency of a running sum or a long chain, and the cost of
 * a short loop. */
static int registers_per_value(const Lowering *l, const Probe *probe, int vector_axis)
{
    if (vector_axis == NO_AXIS || is_lanewise(probe, vector_axis))
        return 1;
    const Tuning *tuning = l->tuning;
    return registers_for_size(probe->has_loop ? tuning->nest.looping_sizes : tuning->nest.sizes,
                              probe->size);
}

void cpu_independent(Lowering *l, const LoopNest *nest, Space *space, const Probe *probe)
{
    double cost = 0;
    int axis = best_vector_axis(l, space, probe, 0, 0, &cost);
    LoopShape shape = shape_loops(l, space, probe, axis, registers_per_value(l, probe, axis));
    cost *= (double)space_count(space);
    if (!probe->serial)
        block_transposition(l, space, &shape, probe);
    if (!probe->serial && space->rank > 0 && grain_for(l, 2, cost / 2) > 0) {
        move_long_axis_first(l, space, &shape);
        int64_t steps = steps_along(space, shape, 0);
        shape.grain = grain_for(l, steps, cost / (double)MAX(steps, 1));
    }
    emit_loops(l, nest, space, shape, NULL);
}
