/* Describes a contraction by probing it, and runs its epilogue. */
#include "lower/loops/contraction.h"

#include <stdlib.h>

#include "base/numbers.h"

/* How deep an operand is searched for the array that it reads. */
enum { MAX_SOURCE_DEPTH = 6 };

static Value *find_source(Lowering *l, Value *value, Index *index, int depth)
{
    if (is_stored(l, value))
        return value->type.count > 1 && plan_of(l->plan, value)->home != HOME_SSA ? value : NULL;
    const Op *op = value->op;
    if (depth == 0 || !op_is(op, OP_ELEMENTWISE | OP_IS_VIEW))
        return NULL;
    Index at = op->code == OP_VIEW ? strided_index(l, op, value->type, *index) : *index;
    Value *largest = NULL;
    for (int i = 0; i < op->operand_count; i++) {
        Index inside = at;
        Value *source = find_source(l, op->operands[i], &inside, depth - 1);
        if (source && (!largest || source->type.count > largest->type.count)) {
            largest = source;
            *index = inside;
        }
    }
    return largest;
}

Value *main_source(Lowering *l, Value *value, Index *index)
{
    return find_source(l, value, index, MAX_SOURCE_DEPTH);
}

static bool is_small(const Lowering *l, const Contraction *c)
{
    return plan_of(l->plan, c->op->results)->home == HOME_SSA;
}

Index first_result(Lowering *l, const Contraction *c)
{
    return tile_start(l, c->op->results);
}

void finish_sum(Lowering *l, const Contraction *c, Index index, KValue sum)
{
    if (is_small(l, c)) {
        store_at(l, c->result, c->type, index, sum);
        return;
    }
    remember_element(l, c->op->results, index, sum);
    store_step_results(l, index);
}

void probe_finish(Lowering *l, const Contraction *c, Probe *probe, Index index)
{
    Binding *binding = binding_of(l, c->op->results);
    binding->epoch = l->epoch;
    binding->index = index;
    binding->axes = index_axes(index);
    probe_step_results(l, probe, index);
}

/* The index in the result, for a position in the operands whose summed axes are at their start. */
static Index without_summed_axes(Lowering *l, const Contraction *c, Index position)
{
    Index within;
    return index_divide(l->x, position, c->depth, &within);
}

static void note_traversal(Traversal *traversal, const Probe *probe, AxisSet axes)
{
    *traversal = (Traversal){probe->work, .axes = axes};
    for (int a = 0; a < probe->axis_count; a++)
        traversal->lane_work[a] = probe->lane_work[a];
}

static void probe_operand(Lowering *l, Contraction *c, int side, Probe blank, Index position)
{
    Value *operand = c->op->operands[side];
    Traversal *traversal = &c->operands[side];
    l->epoch = ++l->epochs;
    AxisSet axes = probe_element(l, &blank, operand, position);
    note_traversal(traversal, &blank, axes);
    const Value *source = main_source(l, operand, &position);
    traversal->bytes = source ? type_bytes(source->type) : 0;
    for (int a = 0; source && a < blank.axis_count; a++)
        traversal->strides[a] = llabs(index_coefficient(position, VARIABLE_FIRST_AXIS - a)) *
                                element_bytes(source->type.element);
}

/* The nest splits the axes until both operands and the epilogue are affine along them. */
static void probe_contraction(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    Contraction *c = nest->context;
    for (int side = LHS; side <= RHS; side++)
        probe_operand(l, c, side, *probe, position);
    probe_finish(l, c, probe, without_summed_axes(l, c, position));
    note_traversal(&c->epilogue, probe, 0);
}

static AxisRole role_of(const Contraction *c, int a, Axis axis)
{
    if (axis.stride < c->depth)
        return AXIS_SUMMED;
    bool lhs = c->operands[LHS].axes >> a & 1, rhs = c->operands[RHS].axes >> a & 1;
    return lhs == rhs ? AXIS_BATCH : lhs ? AXIS_LHS : AXIS_RHS;
}

void describe_contraction(Lowering *l, Contraction *c)
{
    const Op *op = l->step->contraction;
    int64_t count = op->results->type.count;
    *c = (Contraction){op, op->results->type.element, .depth = op->operands[0]->type.count / count};
    Space space = flat_space(index_add(l->x, index_constant(0), first_result(l, c), c->depth), 1);
    space_add(&space, tile_size(l, op->results), c->depth);
    space.axes[space.rank++] = (Axis){.extent = c->depth, .stride = 1};

    /* A tile needs one body for all of its positions, so pads and concatenations stay tests. */
    bool splits_ranges = l->x->splits_ranges;
    l->x->splits_ranges = false;
    Probe probe;
    space = probe_inner(l, &(LoopNest){probe_contraction, .context = c}, space, 0, &probe);
    l->x->splits_ranges = splits_ranges;

    c->rank = space.rank;
    for (int a = 0; a < space.rank; a++) {
        Axis axis = space.axes[a];
        c->axes[a] = (ContractionAxis){role_of(c, a, axis), axis.extent, axis.stride};
        c->free_rank += c->axes[a].role != AXIS_SUMMED;
    }
}

void begin_contraction(Lowering *l, Contraction *c)
{
    if (is_small(l, c))
        c->result = begin_result(l, c->op->results);
}

void end_contraction(Lowering *l, const Contraction *c)
{
    for (int i = 0; i < l->step->results.count; i++)
        end_result(l, l->step->results.at[i], c->result);
}
