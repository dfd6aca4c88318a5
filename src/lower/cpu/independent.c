/* Chooses the vectors, the order of the loops and the threads for a piece of a nest whose positions
 * are independent. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "lower/cpu/cpu.h"

static int axis_after_move(int a, int moved_first)
{
    return a == NO_AXIS || a > moved_first ? a : a == moved_first ? 0 : a + 1;
}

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
    shape->vector_axis = axis_after_move(shape->vector_axis, first);
    shape->row_axis = axis_after_move(shape->row_axis, first);
}

/* In a transposition, each lane is in a cache line of its own, whose other elements belong to later
 * rows. A strip of those goes inside the vector loop, while the line is cached. */
static void lengthen_strips(const Lowering *l, const Space *space, const Probe *probe,
                            LoopShape *shape)
{
    int strip = (getenv("STRIP") ? atoi(getenv("STRIP")) : l->tuning->nest.strip_bytes) / probe->row_axes[shape->vector_axis].bytes;
    if (space->axes[shape->row_axis].extent > shape->rows)
        shape->strip = MAX(strip, shape->rows);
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
    shape.holds_stores = nest->only_writes && !probe->serial && axis != NO_AXIS;
    if (!probe->serial && axis != NO_AXIS)
        add_tiles(l, space, probe, &shape);
    if (shape.rows)
        lengthen_strips(l, space, probe, &shape);
    if (!probe->serial && space->rank > 0 && grain_for(l, 2, cost / 2) > 0) {
        move_long_axis_first(l, space, &shape);
        int64_t steps = steps_along(space, shape, 0);
        shape.grain = grain_for(l, steps, cost / (double)MAX(steps, 1));
    }
    emit_loops(l, nest, space, shape, NULL);
}
