/* Chooses the shape of the loops over one piece of a space, and emits them. */
#include <string.h>

#include "base/numbers.h"
#include "lower/loops/loop_nest.h"

int usual_lane_bytes(const Probe *probe)
{
    const int *widths = probe->widths;
    int all = widths[0] + widths[1] + widths[2] + widths[3];
    int width = 0;
    for (int narrower = widths[0]; 2 * narrower < all;)
        narrower += widths[++width];
    return all ? 1 << width : 4;
}

int native_lanes(const Lowering *l, const Probe *probe)
{
    return l->target->can.vector_bytes / usual_lane_bytes(probe);
}

/* A part of a vector is accessed in pieces whose sizes are powers of two. */
static double tail_cost(const Lowering *l, int64_t lanes)
{
    int pieces = l->target->can.has_mask_registers ? 0 : __builtin_popcountll((uint64_t)lanes);
    return MAX(pieces - 1, 0) * l->tuning->nest.step_cost;
}

bool is_lanewise(const Probe *probe, int vector_axis)
{
    return probe->lane_work[vector_axis] > probe->work / 16;
}

int best_vector_axis(const Lowering *l, const Space *space, const Probe *probe, int first_axis,
                     double overhead, double *cost)
{
    int best = NO_AXIS;
    *cost = probe->scalar_work + l->tuning->nest.step_cost;
    for (int a = space->rank - 1; a >= 0 && l->vectorize; a--) {
        int64_t extent = space->axes[a].extent;
        if (probe->scalar_only >> (first_axis + a) & 1 || extent < 3 || space->axes[a].unrolled)
            continue;
        int lanes = native_lanes(l, probe);
        double line = (probe->work + l->tuning->nest.step_cost) * (double)ceil_div(extent, lanes) +
                      tail_cost(l, extent % lanes);
        double with = line / (double)extent + probe->lane_work[first_axis + a] +
                      overhead / (double)space_count(space);
        if (probe->constant_wanted >> (first_axis + a) & 1 &&
            space_count(space) <= l->tuning->registers.max_elements)
            with += 2; /* the scalars would have to be gathered into a vector first */
        if (with < *cost) {
            best = a;
            *cost = with;
        }
    }
    return best;
}

int registers_for_size(const int *sizes, int size)
{
    int registers = 8;
    for (; registers > 1 && size > *sizes; sizes++)
        registers /= 2;
    return registers;
}

int64_t steps_along(const Space *space, LoopShape shape, int axis)
{
    int width = shape.rows && axis == shape.row_axis ? shape.strip : 1;
    return space->axes[axis].extent / (axis == shape.vector_axis ? shape.lanes : width);
}

LoopShape shape_loops(const Lowering *l, const Space *space, const Probe *probe, int vector_axis,
                      int registers)
{
    LoopShape shape = {vector_axis, .lanes = 1};
    int64_t size = MAX(probe->size, 1);
    if (vector_axis != NO_AXIS) {
        int most = MIN(native_lanes(l, probe) * registers, MAX_LANES);
        for (shape.lanes = 4; shape.lanes < MIN(most, space->axes[vector_axis].extent);)
            shape.lanes *= 2;
        size *= ceil_div(shape.lanes, native_lanes(l, probe));
    }
    for (int a = space->rank - 1; a >= 0 && !probe->has_loop; a--) {
        int64_t steps = space->axes[a].unrolled ? 1 : steps_along(space, shape, a);
        int64_t most = probe->constant_wanted >> a & 1 ? l->tuning->registers.max_elements
                                                       : l->tuning->nest.max_unrolled_steps;
        if (steps > most || size * steps > l->tuning->nest.max_unrolled_size)
            break;
        shape.unrolled |= (AxisSet)1 << a;
        size *= MAX(steps, 1);
    }
    return shape;
}

/* The axes inside the vector axis, as far as they make one short row of the results together. */
static AxisSet short_last_axes(const Lowering *l, const Space *space, const Probe *probe,
                               const LoopShape *shape)
{
    AxisSet axes = 0;
    int64_t steps = 1, copies = shape->rows;
    for (int a = space->rank - 1; a > shape->vector_axis; a--) {
        steps *= space->axes[a].extent;
        copies *= a == shape->row_axis || space->axes[a].unrolled ? 1 : space->axes[a].extent;
        if (steps > l->tuning->nest.max_shuffled_stride ||
            copies * probe->size > l->tuning->nest.max_tile_size)
            break;
        axes |= (AxisSet)1 << a;
    }
    return axes;
}

void add_tiles(const Lowering *l, const Space *space, const Probe *probe, LoopShape *shape)
{
    const Tuning *tuning = l->tuning;
    RowAxis along = probe->row_axes[shape->vector_axis == NO_AXIS ? MAX_AXES : shape->vector_axis];
    if (!along.bytes || probe->has_loop)
        return;
    int64_t extent = space->axes[along.axis].extent;
    int rows =
        extent <= tuning->nest.max_shuffled_stride ? (int)extent : K_BLOCK_BYTES / along.bytes;
    if (probe->size * rows > tuning->nest.max_tile_size)
        return;
    shape->row_axis = along.axis;
    shape->rows = shape->strip = rows;
    shape->unrolled = short_last_axes(l, space, probe, shape);
}

typedef struct {
    Lowering *l;
    const LoopNest *nest;
    const Space *space;
    LoopShape shape;
    KValue *carries;
    int first_unrolled; /* from this axis on, there are no more loops */
    int strip;          /* the steps in the strip that is being emitted */
} Loops;

static void emit_axis(Loops *loops, int a, Index position);

static bool is_unrolled(const Loops *loops, int a)
{
    return loops->space->axes[a].unrolled || loops->shape.unrolled >> a & 1;
}

/* `steps` times what lies inside axis `a`, each `width` further along it. */
static void emit_steps(Loops *loops, int a, Index position, int64_t steps, int width)
{
    Lowering *l = loops->l;
    KBuilder *k = l->k;
    int64_t stride = loops->space->axes[a].stride;
    bool parallel = a == 0 && loops->shape.grain > 0;
    if (steps <= 1 || (!parallel && is_unrolled(loops, a))) {
        for (int64_t step = 0; step < steps; step++)
            emit_axis(loops, a + 1, index_offset(position, step * width * stride));
        return;
    }
    KValue counter =
        parallel ? k_binary(k, K_MUL, k_begin_kernel(k, steps, loops->shape.grain), k_int(k, width))
                 : k_begin_for(k, k_int(k, 0), k_int(k, steps * width), width,
                               loops->nest->carry_count, loops->carries);
    Index along = index_variable(l->x, counter, 0, (steps - 1) * width);
    emit_axis(loops, a + 1, index_add(l->x, position, along, stride));
    if (parallel)
        k_end_kernel(k);
    else
        k_end_for(k, loops->carries);
}

/* Whole vectors, and then a tail in which only the first lanes are active. */
static void emit_vector_axis(Loops *loops, int a, Index position)
{
    Indexer *x = loops->l->x;
    Axis axis = loops->space->axes[a];
    int lanes = x->lanes = x->active = loops->shape.lanes;
    emit_steps(loops, a, index_add(x, position, index_lane(x), axis.stride), axis.extent / lanes,
               lanes);
    x->active = (int)(axis.extent % lanes);
    if (x->active > 0) {
        position = index_offset(position, (axis.extent - x->active) * axis.stride);
        emit_axis(loops, a + 1, index_add(x, position, index_lane(x), axis.stride));
    }
    x->lanes = x->active = 1;
}

/* Whole strips, and then a shorter one. */
static void emit_row_axis(Loops *loops, int a, Index position)
{
    Axis axis = loops->space->axes[a];
    loops->strip = loops->shape.strip;
    emit_steps(loops, a, position, axis.extent / loops->strip, loops->strip);
    loops->strip = (int)(axis.extent % loops->strip);
    if (loops->strip > 0)
        emit_axis(loops, a + 1, index_offset(position, (axis.extent - loops->strip) * axis.stride));
}

/* The body for each of `rows` steps. A short tile may read back into the `earlier` steps. */
static void emit_tile(const Loops *loops, Index position, int rows, int earlier)
{
    Lowering *l = loops->l;
    int64_t stride = loops->space->axes[loops->shape.row_axis].stride;
    if (loops->shape.holds_stores)
        k_hold_stores(l->k);
    for (int row = 0; row < rows; row++) {
        Index along = index_offset(index_row(l->x, earlier + row, rows - 1 - row), row);
        loops->nest->body(l, loops->nest, index_add(l->x, position, along, stride));
    }
    if (loops->shape.holds_stores)
        k_release_stores(l->k);
}

static void emit_strip(const Loops *loops, Index position)
{
    Lowering *l = loops->l;
    KBuilder *k = l->k;
    int64_t stride = loops->space->axes[loops->shape.row_axis].stride;
    int rows = loops->shape.rows, rest = loops->strip % rows, whole = loops->strip - rest;
    if (whole == rows) {
        emit_tile(loops, position, rows, 0);
    } else if (whole) {
        KValue first = k_begin_for(k, k_int(k, 0), k_int(k, whole), rows, loops->nest->carry_count,
                                   loops->carries);
        Index along = index_variable(l->x, first, 0, whole - rows);
        emit_tile(loops, index_add(l->x, position, along, stride), rows, 0);
        k_end_for(k, loops->carries);
    }
    if (rest)
        emit_tile(loops, index_offset(position, whole * stride), rest, rows);
}

static void emit_axis(Loops *loops, int a, Index position)
{
    const LoopShape *shape = &loops->shape;
    bool holds = shape->holds_stores && a == loops->first_unrolled;
    if (holds)
        k_hold_stores(loops->l->k);
    if (a == loops->space->rank && shape->rows)
        emit_strip(loops, position);
    else if (a == loops->space->rank)
        loops->nest->body(loops->l, loops->nest, position);
    else if (a == shape->vector_axis)
        emit_vector_axis(loops, a, position);
    else if (shape->rows && a == shape->row_axis)
        emit_row_axis(loops, a, position);
    else
        emit_steps(loops, a, position, loops->space->axes[a].extent, 1);
    if (holds)
        k_release_stores(loops->l->k);
}

void emit_loops(Lowering *l, const LoopNest *nest, const Space *space, LoopShape shape,
                KValue *carries)
{
    Loops loops = {l, nest, space, shape, .first_unrolled = space->rank};
    loops.carries = carries;
    while (loops.first_unrolled > shape.vector_axis + 1 &&
           is_unrolled(&loops, loops.first_unrolled - 1))
        loops.first_unrolled--;
    if (shape.shared_axes > 1 && shape.grain > 0) {
        Space shared = *space;
        shared.rank = shape.shared_axes;
        KValue number = k_begin_kernel(l->k, space_count(&shared), shape.grain);
        emit_axis(&loops, shared.rank, space_position(l, &shared, number));
        k_end_kernel(l->k);
    } else {
        emit_axis(&loops, 0, space->origin);
    }
}
