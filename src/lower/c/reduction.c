/* Reductions in plain C. A C compiler may not reorder a sum, and seldom vectorises an outer loop.
 * So several totals lie in memory, and the innermost loop advances each by one step: those of
 * neighbouring results, or else partial totals of one. */
#include "lower/loops/reduction.h"
#include "base/numbers.h"
#include "lower/c/plain_c.h"

enum { MAX_RESULTS = 2 };

typedef struct {
    ReductionLoop r; /* first, for `probe_inputs` */
    Place totals[MAX_RESULTS], results[MAX_RESULTS];
    int dim; /* of the inputs, along which the innermost loop goes */
    int64_t strides[MAX_RANK], result_strides[MAX_RANK]; /* for each dimension of the inputs */
    int partials;                                        /* 0 if the totals are the results' */
} MemoryReduction;

static TensorType input_type(const MemoryReduction *m)
{
    return m->r.op->operands[0]->type;
}

static Index begin_counting(Lowering *l, int64_t count, int carry_count, KValue *carries)
{
    KValue counter = k_begin_for(l->k, k_int(l->k, 0), k_int(l->k, count), 1, carry_count, carries);
    return index_variable(l->x, counter, 0, count - 1);
}

static void load_totals(Lowering *l, const MemoryReduction *m, Index at, KValue *totals)
{
    for (int i = 0; i < m->r.op->result_count; i++)
        totals[i] = load_at(l, m->totals[i], m->r.types[i], at);
}

static void store_totals(Lowering *l, const MemoryReduction *m, Index at, const KValue *totals)
{
    for (int i = 0; i < m->r.op->result_count; i++)
        store_at(l, m->totals[i], m->r.types[i], at, totals[i]);
}

static void fill_totals(Lowering *l, const MemoryReduction *m, int64_t count, const KValue *totals)
{
    store_totals(l, m, begin_counting(l, count, 0, NULL), totals);
    k_end_for(l->k, NULL);
}

static Index total_at(Lowering *l, const MemoryReduction *m, Index position)
{
    TensorType input = input_type(m);
    if (!m->partials)
        return index_strided(l->x, position, input.rank, input.dims, m->result_strides);
    Index along, partial;
    Index outer = index_divide(l->x, position, m->strides[m->dim], &along);
    index_divide(l->x, outer, input.dims[m->dim], &along);
    index_divide(l->x, along, m->partials, &partial);
    return partial;
}

static void advance_total(Lowering *l, const LoopNest *nest, Index position)
{
    MemoryReduction *m = nest->context;
    KValue totals[MAX_RESULTS], scratch[2 * MAX_RESULTS];
    ReductionLoop r = m->r;
    r.totals = totals;
    r.scratch = scratch;
    Index at = total_at(l, m, position);
    load_totals(l, m, at, totals);
    accumulate(l, &r, position);
    store_totals(l, m, at, totals);
}

static void emit_in_order(Lowering *l, const LoopNest *nest, Space *space, const Probe *probe)
{
    emit_loops(l, nest, space, shape_loops(l, space, probe, NO_AXIS, 1), NULL);
}

/* The axes are not merged, so that the place of each total is affine in them. */
static void add_axis(Space *space, int64_t extent, int64_t stride)
{
    if (extent != 1)
        space->axes[space->rank++] = (Axis){extent, stride, false};
}

static void add_dims(Space *space, const MemoryReduction *m, bool reduced)
{
    for (int d = 0; d < input_type(m).rank; d++)
        if (d != m->dim && (m->result_strides[d] == 0) == reduced)
            add_axis(space, input_type(m).dims[d], m->strides[d]);
}

static void advance_totals(Lowering *l, MemoryReduction *m, Space space)
{
    emit_loop_nest(l, &(LoopNest){probe_inputs, advance_total, emit_in_order, .context = m}, space);
}

static void store_results(Lowering *l, const MemoryReduction *m, Index at, const KValue *totals)
{
    for (int i = 0; i < l->step->results.count; i++) {
        const Value *result = l->step->results.at[i];
        store_at(l, m->results[result->index], result->type.element, at, totals[result->index]);
    }
}

/* ---- A total for each result ---- */

/* Whether the totals can be kept where the results go, which is never where an input is. */
static bool totals_fit_results(const MemoryReduction *m)
{
    const Op *op = m->r.op;
    for (int i = 0; i < op->result_count; i++)
        if (!m->results[i].base || m->r.types[i] != op->results[i].type.element)
            return false;
    return true;
}

static void reduce_columns(Lowering *l, MemoryReduction *m)
{
    const Op *op = m->r.op;
    int64_t count = op->results[0].type.count;
    bool is_direct = totals_fit_results(m);
    KValue totals[MAX_RESULTS] = {0};
    for (int i = 0; i < op->result_count; i++) {
        m->totals[i] =
            is_direct ? m->results[i] : temporary(l, count * element_bytes(m->r.types[i]));
        totals[i] = reduction_operand(l, &m->r, m->r.input_count + i, index_constant(0));
    }
    fill_totals(l, m, count, totals);

    Space space = {.rank = 0};
    add_dims(&space, m, false);
    add_dims(&space, m, true);
    add_axis(&space, input_type(m).dims[m->dim], m->strides[m->dim]);
    advance_totals(l, m, space);
    if (is_direct)
        return;
    Index at = begin_counting(l, count, 0, NULL);
    load_totals(l, m, at, totals);
    for (int i = 0; i < op->result_count; i++)
        if (m->r.types[i] != op->results[i].type.element)
            totals[i] =
                convert_element(l->k, m->r.types[i], op->results[i].type.element, totals[i]);
    store_results(l, m, at, totals);
    k_end_for(l->k, NULL);
}

/* ---- Partial totals for one result ---- */

static void join_partials(Lowering *l, const MemoryReduction *m, Index at, KValue *totals)
{
    KValue others[MAX_RESULTS];
    load_totals(l, m, at, others);
    Combiner combiner = m->r.combiner == COMBINE_DOT ? COMBINE_ADD : m->r.combiner;
    combine(l, combiner, m->r.types, totals, others);
}

static void reduce_partials(Lowering *l, ReductionLoop *r, const Space *reduced)
{
    MemoryReduction *m = r->context;
    KValue totals[MAX_RESULTS] = {0};
    for (int i = 0; i < r->op->result_count; i++)
        totals[i] = neutral_element(l, r->combiner, r->types[i], r->totals[i]);
    fill_totals(l, m, m->partials, totals);

    int64_t extent = input_type(m).dims[m->dim], stride = m->strides[m->dim];
    Space whole = {.origin = reduced->origin};
    add_dims(&whole, m, true);
    Space rest = whole;
    add_axis(&whole, extent / m->partials, stride * m->partials);
    add_axis(&whole, m->partials, stride);
    advance_totals(l, m, whole);
    rest.origin.constant += (extent - extent % m->partials) * stride;
    add_axis(&rest, extent % m->partials, stride);
    if (extent % m->partials)
        advance_totals(l, m, rest);

    for (int half = m->partials / 2; half > 0; half /= 2) {
        Index at = begin_counting(l, half, 0, NULL);
        load_totals(l, m, at, totals);
        join_partials(l, m, index_offset(at, half), totals);
        store_totals(l, m, at, totals);
        k_end_for(l->k, NULL);
    }
    join_partials(l, m, index_constant(0), r->totals);
}

static void probe_row(Lowering *l, const LoopNest *nest, Probe *probe, Index at)
{
    const MemoryReduction *m = nest->context;
    probe_reduction(l, probe, m->r.op, at);
}

static void reduce_row(Lowering *l, const LoopNest *nest, Index at)
{
    MemoryReduction *m = nest->context;
    KValue totals[MAX_RESULTS];
    reduce_with(l, m->r.op, at, reduce_partials, m, totals);
    store_results(l, m, at, totals);
}

static void reduce_rows(Lowering *l, MemoryReduction *m)
{
    const Op *op = m->r.op;
    for (int i = 0; i < op->result_count; i++)
        m->totals[i] = temporary(l, (int64_t)m->partials * element_bytes(m->r.types[i]));
    emit_loop_nest(l, &(LoopNest){probe_row, reduce_row, emit_in_order, .context = m},
                   flat_space(index_constant(0), op->results[0].type.count));
}

/* ---- The choice ---- */

/* Makes the last dimension that is reduced, or kept, the innermost. Returns how many steps along it
 * read neighbours in memory, in the middle of the other dimensions. */
static int64_t try_innermost(Lowering *l, MemoryReduction *m, bool reduced)
{
    TensorType input = input_type(m);
    Space space = {.rank = 0};
    for (m->dim = input.rank - 1; m->dim >= 0; m->dim--)
        if (input.dims[m->dim] > 1 && (m->result_strides[m->dim] == 0) == reduced)
            break;
    if (m->dim < 0)
        return 0;
    for (int d = 0; d < input.rank; d++)
        space.origin.constant += d == m->dim ? 0 : input.dims[d] / 2 * m->strides[d];
    add_axis(&space, input.dims[m->dim], m->strides[m->dim]);
    Probe probe;
    space = probe_inner(l, &(LoopNest){probe_inputs, .context = m}, space, 0, &probe);
    bool suits = space.rank > 0 && !probe.has_loop && !is_lanewise(&probe, space.rank - 1);
    return suits ? space.axes[space.rank - 1].extent : 0;
}

static bool is_long_reduction(const Lowering *l, const Step *step)
{
    const Op *op = step->op;
    for (int i = 0; i < step->results.count; i++)
        if (step->results.at[i]->op != op)
            return false;
    return op->code == OP_REDUCE_UNORDERED && op->operands[0]->type.rank < MAX_SPACE_AXES &&
           op->operands[0]->type.count / op->results[0].type.count >= l->tuning->totals.min_steps;
}

bool reduce_in_memory(Lowering *l, const Step *step)
{
    if (!l->wants_vectors || !is_long_reduction(l, step))
        return false;
    const Op *op = step->op;
    MemoryReduction m = {.r = reduction_of(l, op)};
    TensorType input = input_type(&m);
    row_major_strides(input, m.strides);
    for (int64_t d = input.rank - 1, stride = 1; d >= 0; d--) {
        m.result_strides[d] = ints_contain(op->attrs[ATTR_DIMS], d) ? 0 : stride;
        stride *= m.result_strides[d] ? input.dims[d] : 1;
    }
    if (try_innermost(l, &m, false) < l->tuning->totals.min_columns) {
        m.partials =
            l->tuning->totals.partial_bytes / MAX(element_bytes(m.r.types[0]), (int)sizeof(float));
        if (try_innermost(l, &m, true) < 2 * (int64_t)m.partials)
            return false;
    }
    for (int i = 0; i < step->results.count; i++)
        m.results[step->results.at[i]->index] = begin_result(l, step->results.at[i]);
    (m.partials ? reduce_rows : reduce_columns)(l, &m);
    for (int i = 0; i < step->results.count; i++)
        end_result(l, step->results.at[i], m.results[step->results.at[i]->index]);
    return true;
}
