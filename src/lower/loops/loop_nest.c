/* Splits a space into pieces in which the body's indices are affine. */
#include "lower/loops/loop_nest.h"

#include <string.h>

#include "base/numbers.h"

/* Each piece repeats the body's code. This much of it, and more for a large step, is allowed. */
enum { CODE_BUDGET = 6000, CODE_BUDGET_PER_OP = 40 };

void space_add(Space *space, int64_t extent, int64_t stride)
{
    Axis *last = &space->axes[MAX(space->rank - 1, 0)];
    if (space->rank > 0 && last->stride == extent * stride)
        *last = (Axis){last->extent * extent, stride, false};
    else if (extent != 1)
        space->axes[space->rank++] = (Axis){extent, stride, false};
}

Space flat_space(Index origin, int64_t count)
{
    Space space = {.origin = origin};
    space_add(&space, count, 1);
    return space;
}

int64_t space_count(const Space *space)
{
    int64_t count = 1;
    for (int a = 0; a < space->rank; a++)
        count *= space->axes[a].extent;
    return count;
}

Index space_position(Lowering *l, const Space *space, KValue number)
{
    Index rest = index_variable(l->x, number, 0, space_count(space) - 1);
    Index position = space->origin;
    for (int a = space->rank - 1; a >= 0; a--) {
        Index along;
        rest = index_divide(l->x, rest, space->axes[a].extent, &along);
        position = index_add(l->x, position, along, space->axes[a].stride);
    }
    return position;
}

static void factor_axis(Space *space, int a, int64_t inner)
{
    Axis axis = space->axes[a];
    memmove(&space->axes[a + 1], &space->axes[a], (space->rank++ - a) * sizeof(Axis));
    space->axes[a] = (Axis){axis.extent / inner, axis.stride * inner, false};
    space->axes[a + 1].extent = inner;
}

/* Keeps the steps from `begin` to `end` of an axis. */
static void narrow_axis(Space *space, int a, int64_t begin, int64_t end)
{
    space->origin.constant += begin * space->axes[a].stride;
    space->axes[a].extent = end - begin;
    if (end - begin == 1)
        memmove(&space->axes[a], &space->axes[a + 1], (--space->rank - a) * sizeof(Axis));
}

static AxisSet axis_set(int first, int count)
{
    return (((AxisSet)1 << count) - 1) << first;
}

static int64_t unrolled_steps(const Space *space)
{
    int64_t steps = 1;
    for (int a = 0; a < space->rank; a++)
        steps *= space->axes[a].unrolled ? space->axes[a].extent : 1;
    return steps;
}

/* The position in one of the copies of the body that the unrolled axes make. */
static Index probed_position(Lowering *l, const Space *space, int first_axis, int64_t copy)
{
    Index position = space->origin;
    for (int a = 0; a < space->rank; a++) {
        Axis axis = space->axes[a];
        Index along = axis.unrolled ? index_constant(copy % axis.extent)
                                    : index_axis(l->x, first_axis + a, axis.extent);
        copy /= axis.unrolled ? axis.extent : 1;
        position = index_add(l->x, position, along, axis.stride);
    }
    return position;
}

/* The costs become the mean of the copies', and the size their sum. */
static void probe_copies(Lowering *l, const LoopNest *nest, const Space *space, int first_axis,
                         Probe *probe)
{
    int64_t copies = unrolled_steps(space);
    *probe = (Probe){.axis_count = first_axis + space->rank, .first_axis = first_axis};
    for (int64_t copy = 0; copy < copies; copy++)
        nest->probe(l, nest, probe, probed_position(l, space, first_axis, copy));
    probe->work /= (double)copies;
    probe->scalar_work /= (double)copies;
    for (int a = 0; a < probe->axis_count; a++)
        probe->lane_work[a] /= (double)copies;
}

/* Returns the split that the body asks for, if any. */
static Split probe_space(Lowering *l, const LoopNest *nest, const Space *space, int first_axis,
                         bool may_split, Probe *probe)
{
    Indexer outer = *l->x;
    int epoch = l->epoch;
    l->epoch = ++l->epochs;
    l->x->probing = true;
    if (may_split && space->rank < MAX_SPACE_AXES && first_axis + space->rank < MAX_AXES)
        l->x->splittable |= axis_set(first_axis, space->rank);

    probe_copies(l, nest, space, first_axis, probe);

    Split split = l->x->split;
    l->x->probing = outer.probing;
    l->x->splittable = outer.splittable;
    l->epoch = epoch;
    if (split.kind == SPLIT_NONE || split.axis < first_axis)
        return (Split){SPLIT_NONE, 0, 0};
    l->x->split.kind = SPLIT_NONE;
    split.axis -= first_axis;
    return split;
}

Space probe_inner(Lowering *l, const LoopNest *nest, Space space, int first_axis, Probe *probe)
{
    space.rank = MIN(space.rank, MAX_AXES - 1 - first_axis);
    for (int tries = 0;; tries++) {
        Split split = probe_space(l, nest, &space, first_axis, tries < MAX_SPACE_AXES, probe);
        if (split.kind == SPLIT_NONE)
            return space;
        int64_t extent = space.axes[split.axis].extent;
        if (split.kind == SPLIT_FACTOR)
            factor_axis(&space, split.axis, split.at);
        else if (2 * split.at >= extent)
            narrow_axis(&space, split.axis, 0, split.at);
        else
            narrow_axis(&space, split.axis, split.at, extent);
    }
}

static bool is_worth_unrolling(const Lowering *l, const Space *space, int a)
{
    const Tuning *tuning = l->tuning;
    bool makes_tiles = l->vectorize && a == space->rank - 1 &&
                       l->step->size <= tuning->nest.max_column_size &&
                       space->axes[a - 1].extent >= MAX_LANES;
    return space->axes[a].extent * unrolled_steps(space) <=
           (makes_tiles ? tuning->nest.max_columns : tuning->nest.max_copies);
}

typedef VEC(Piece) Pieces;

static void emit_pieces(Lowering *l, const LoopNest *nest, Pieces *pieces)
{
    if (pieces->count == 1)
        l->schedules->independent(l, nest, &pieces->at->space, &pieces->at->probe);
    else if (pieces->count > 1)
        l->schedules->side_by_side(l, nest, pieces->at, pieces->count);
    pieces->count = 0;
}

/* Whether the piece was cut from the same steps of the first axis as `first` was. */
static bool lies_beside(const Space *first, const Space *space)
{
    Axis rows = first->axes[0];
    return space->rank > 0 && space->axes[0].extent == rows.extent &&
           space->axes[0].stride == rows.stride &&
           space->origin.constant - first->origin.constant < rows.stride &&
           space->origin.constant >= first->origin.constant;
}

/* A piece of a large nest waits for those beside it, with which it shares cache lines. */
static void add_piece(Lowering *l, const LoopNest *nest, Pieces *waiting, Space *space,
                      const Probe *probe)
{
    if (waiting->count && (!lies_beside(&waiting->at->space, space) || probe->serial))
        emit_pieces(l, nest, waiting);
    bool waits = !nest->piece && l->schedules->side_by_side && !probe->serial && space->rank > 0 &&
                 !space->axes[0].unrolled &&
                 space->axes[0].extent * space->axes[0].stride >= l->tuning->nest.min_side_by_side;
    if (waits)
        PUSH(l->arena, *waiting, (Piece){*space, *probe});
    else
        (nest->piece ? nest->piece : l->schedules->independent)(l, nest, space, probe);
}

void emit_loop_nest(Lowering *l, const LoopNest *nest, Space space)
{
    int64_t budget = CODE_BUDGET + (int64_t)CODE_BUDGET_PER_OP * l->step->size;
    VEC(Space) later = {0};
    Pieces waiting = {0};
    for (;;) {
        Probe probe;
        Split split = probe_space(l, nest, &space, 0, budget > 0, &probe);
        bool is_inner_range = split.kind == SPLIT_RANGE && split.axis > 0;
        if (is_inner_range && is_worth_unrolling(l, &space, split.axis)) {
            space.axes[split.axis].unrolled = true;
            continue;
        }
        if (is_inner_range && nest->in_order)
            split = probe_space(l, nest, &space, 0, false, &probe);

        if (split.kind == SPLIT_FACTOR) {
            factor_axis(&space, split.axis, split.at);
        } else if (split.kind == SPLIT_RANGE) {
            PUSH(l->arena, later, space);
            Space *rest = &later.at[later.count - 1];
            narrow_axis(rest, split.axis, split.at, rest->axes[split.axis].extent);
            narrow_axis(&space, split.axis, 0, split.at);
        } else {
            add_piece(l, nest, &waiting, &space, &probe);
            budget -= probe.size + 8;
            if (later.count == 0)
                break;
            space = later.at[--later.count];
        }
    }
    emit_pieces(l, nest, &waiting);
}
