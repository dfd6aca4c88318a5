/* Chooses the shape of the loops over one piece of a space, and emits them. */
#include <string.h>

#include "base/numbers.h"
#include "lower/loops/loop_nest.h"

/* Those that fill a register with the width that most of the work has. */
static int native_lanes(const Lowering *l, const Probe *probe)
{
    return l->target->can.vector_bytes / (probe->wide_surplus > 0 ? 8 : 4);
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
        double vectors = (double)ceil_div(extent, native_lanes(l, probe));
        double with = (probe->work + l->tuning->nest.step_cost) * vectors / (double)extent +
                      probe->lane_work[first_axis + a] + overhead / (double)space_count(space);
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
    return space->axes[axis].extent / (axis == shape.vector_axis ? shape.lanes : 1);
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

KValue begin_kernel(Lowering *l, const Step *step, int64_t grid, int64_t grain)
{
    KValue point = k_begin_kernel(l->k, grid, grain);
    const Op *op = step->op;
    Text name = {.arena = l->arena};
    text_printf(&name, "%s ", op ? op_info[op->code].name : "copy");
    if (op)
        print_type(&name, op->results[0].type);
    if (op && op->location && op->location->file)
        text_printf(&name, " at %s:%d", op->location->file, op->location->line);
    k_rename_function(l->k, text_string(&name));
    return point;
}

typedef struct {
    Lowering *l;
    const LoopNest *nest;
    const Space *space;
    LoopShape shape;
    KValue *carries;
} Loops;

static void emit_axis(const Loops *loops, int a, Index position);

/* `steps` times what lies inside axis `a`, each `width` further along it. */
static void emit_steps(const Loops *loops, int a, Index position, int64_t steps, int width)
{
    Lowering *l = loops->l;
    KBuilder *k = l->k;
    int64_t stride = loops->space->axes[a].stride;
    bool parallel = a == 0 && loops->shape.grain > 0;
    bool unrolled = loops->space->axes[a].unrolled || loops->shape.unrolled >> a & 1;
    if (steps <= 1 || (!parallel && unrolled)) {
        for (int64_t step = 0; step < steps; step++)
            emit_axis(loops, a + 1, index_offset(position, step * width * stride));
        return;
    }
    KValue counter = parallel
                         ? k_binary(k, K_MUL, begin_kernel(l, l->step, steps, loops->shape.grain),
                                    k_int(k, width))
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
static void emit_vector_axis(const Loops *loops, int a, Index position)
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

static void emit_axis(const Loops *loops, int a, Index position)
{
    if (a == loops->space->rank)
        loops->nest->body(loops->l, loops->nest, position);
    else if (a == loops->shape.vector_axis)
        emit_vector_axis(loops, a, position);
    else
        emit_steps(loops, a, position, loops->space->axes[a].extent, 1);
}

void emit_loops(Lowering *l, const LoopNest *nest, const Space *space, LoopShape shape,
                KValue *carries)
{
    emit_axis(&(Loops){l, nest, space, shape, carries}, 0, space->origin);
}
