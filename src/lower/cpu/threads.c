/* Shares independent positions, and the tiles of bands, among vectors and threads. */
#include <string.h>

#include "base/numbers.h"
#include "lower/cpu/cpu.h"

enum {
    MIN_PARALLEL_COST = 100000,
    GRAIN_COST = 12000,
    BAND_GRAIN_BYTES = 48 << 10,
    ENOUGH_TASKS = 16,
    TRANSPOSED_BLOCK = 16,
};

int64_t grain_for(const Lowering *l, int64_t steps, double step_cost)
{
    if (target_is_c(l->target) || k_in_kernel(l->k) || steps < 2 ||
        (double)steps * step_cost < MIN_PARALLEL_COST)
        return 0;
    return 1 + (int64_t)(GRAIN_COST / step_cost);
}

/* Threads share out the first loop, so it should be one with enough steps. */
static void move_long_axis_first(Space *space, Shape *shape)
{
    int first = 0;
    for (int a = 1; a < space->rank && steps_along(space, *shape, first) < ENOUGH_TASKS; a++)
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
static void block_transposition(Space *space, Shape *shape, const Probe *probe)
{
    int vector = shape->vector_axis;
    int outer = vector - 1;
    if (outer < 0 || !is_lanewise(probe, vector) || probe->has_loop ||
        space->rank == MAX_SPACE_AXES)
        return;
    while (outer > 0 &&
           (probe->lane_work[outer] == 0 || space->axes[outer].extent % TRANSPOSED_BLOCK))
        outer--;
    Axis axis = space->axes[outer];
    if (probe->lane_work[outer] == 0 || axis.extent % TRANSPOSED_BLOCK ||
        space->axes[vector].extent < 4 * TRANSPOSED_BLOCK)
        return;
    space->axes[outer] =
        (Axis){axis.extent / TRANSPOSED_BLOCK, axis.stride * TRANSPOSED_BLOCK, false};
    memmove(&space->axes[vector + 2], &space->axes[vector + 1],
            (space->rank++ - vector - 1) * sizeof(Axis));
    space->axes[vector + 1] = (Axis){TRANSPOSED_BLOCK, axis.stride, false};
    shape->unrolled = shape->unrolled >> (vector + 1) << (vector + 2);
}

/* More registers for each value hide the latency of a running sum or a long chain, and the cost of
 * a short loop. */
static int registers_per_value(const Probe *probe, int vector_axis)
{
    if (vector_axis == NO_AXIS || is_lanewise(probe, vector_axis))
        return 1;
    if (probe->has_loop)
        return probe->size <= 6 ? 8 : probe->size <= 16 ? 4 : 2;
    return probe->size <= 4 ? 4 : probe->size <= 600 ? 2 : 1;
}

static void emit_independent(Lowering *l, const Sweep *sweep, Space *space, const Probe *probe)
{
    double cost = 0;
    int axis = best_vector_axis(l, space, probe, 0, 0, &cost);
    Shape shape = shape_loops(l, space, probe, axis, registers_per_value(probe, axis));
    cost *= (double)space_count(space);
    if (!probe->serial)
        block_transposition(space, &shape, probe);
    if (!probe->serial && space->rank > 0 && grain_for(l, 2, cost / 2) > 0) {
        move_long_axis_first(space, &shape);
        int64_t steps = steps_along(space, shape, 0);
        shape.grain = grain_for(l, steps, cost / (double)MAX(steps, 1));
    }
    emit_loops(l, sweep, space, shape, NULL);
}

static void lower_band(Lowering *l, const Step *band)
{
    int64_t grain = ceil_div(BAND_GRAIN_BYTES, band->span / band->tiles * band->members.count);
    l->tiles = band->tiles;
    l->tile = index_variable(
        l->x, begin_kernel(l, band->members.at[band->members.count - 1], l->tiles, grain), 0,
        l->tiles - 1);
    for (int m = 0; m < band->members.count; m++) {
        l->step = band->members.at[m];
        l->epoch = ++l->epochs;
        lower_nest(l, l->step);
    }
    k_end_kernel(l->k);
    l->tiles = 1;
    l->tile = index_constant(0);
    for (int m = 0; m < band->members.count; m++)
        for (int i = 0; i < band->members.at[m]->results.count; i++)
            bind(l, band->members.at[m]->results.at[i], NULL);
}

const Schedules cpu_schedules = {
    .independent = emit_independent,
    .matmul = cpu_matmul,
    .sort = cpu_sort,
    .order = cpu_order,
    .band = lower_band,
};

const Schedules vectorized_c_schedules = {
    .independent = emit_independent,
    .matmul = cpu_matmul,
    .sort = cpu_sort,
    .order = cpu_order,
    .fold = fold_in_memory,
};
