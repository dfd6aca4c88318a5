/* Folds for plain C. A C compiler may not reorder a sum, and seldom puts an outer loop in vectors.
 * So several totals lie in memory, and the innermost loop advances each by one step: those of
 * neighbouring results, or else partial totals of one. */
#include "base/numbers.h"
#include "lower/cpu/cpu.h"
#include "lower/loops/reduction.h"

enum { MIN_COLUMNS = 8, MIN_STEPS = 8, PARTIAL_BYTES = 64, MAX_RESULTS = 2 };

typedef struct {
    Reduction r; /* first, for `probe_inputs` */
    Place totals[MAX_RESULTS], results[MAX_RESULTS];
    int dim; /* of the inputs, along which the innermost loop goes */
    int64_t strides[MAX_RANK], result_strides[MAX_RANK]; /* for each dimension of the inputs */
    int partials;                                        /* 0 if the totals are the results' */
} Fold;

static TensorType input_type(const Fold *fold)
{
    return fold->r.op->operands[0]->type;
}

static Index begin_counting(Lowering *l, int64_t count, int carry_count, KValue *carries)
{
    KValue counter = k_begin_for(l->k, k_int(l->k, 0), k_int(l->k, count), 1, carry_count, carries);
    return index_variable(l->x, counter, 0, count - 1);
}

static void load_totals(Lowering *l, const Fold *fold, Index at, KValue *totals)
{
    for (int i = 0; i < fold->r.op->result_count; i++)
        totals[i] = load_at(l, fold->totals[i], fold->r.types[i], at);
}

static void store_totals(Lowering *l, const Fold *fold, Index at, const KValue *totals)
{
    for (int i = 0; i < fold->r.op->result_count; i++)
        store_at(l, fold->totals[i], fold->r.types[i], at, totals[i]);
}

static void fill_totals(Lowering *l, const Fold *fold, int64_t count, const KValue *totals)
{
    store_totals(l, fold, begin_counting(l, count, 0, NULL), totals);
    k_end_for(l->k, NULL);
}

static Index total_at(Lowering *l, const Fold *fold, Index position)
{
    TensorType input = input_type(fold);
    if (!fold->partials)
        return index_strided(l->x, position, input.rank, input.dims, fold->result_strides);
    Index along, partial;
    Index outer = index_divide(l->x, position, fold->strides[fold->dim], &along);
    index_divide(l->x, outer, input.dims[fold->dim], &along);
    index_divide(l->x, along, fold->partials, &partial);
    return partial;
}

static void advance_total(Lowering *l, const Sweep *sweep, Index position)
{
    Fold *fold = sweep->context;
    KValue totals[MAX_RESULTS], scratch[2 * MAX_RESULTS];
    Reduction r = fold->r;
    r.totals = totals;
    r.scratch = scratch;
    Index at = total_at(l, fold, position);
    load_totals(l, fold, at, totals);
    accumulate(l, &r, position);
    store_totals(l, fold, at, totals);
}

static void emit_in_order(Lowering *l, const Sweep *sweep, Space *space, const Probe *probe)
{
    emit_loops(l, sweep, space, shape_loops(l, space, probe, NO_AXIS, 1), NULL);
}

/* The axes are not merged, so that the place of each total is affine in them. */
static void add_axis(Space *space, int64_t extent, int64_t stride)
{
    if (extent != 1)
        space->axes[space->rank++] = (Axis){extent, stride, false};
}

static void add_dims(Space *space, const Fold *fold, bool folded)
{
    for (int d = 0; d < input_type(fold).rank; d++)
        if (d != fold->dim && (fold->result_strides[d] == 0) == folded)
            add_axis(space, input_type(fold).dims[d], fold->strides[d]);
}

static void advance_totals(Lowering *l, Fold *fold, Space space)
{
    run_sweep(l, &(Sweep){probe_inputs, advance_total, emit_in_order, .context = fold}, space);
}

static void store_results(Lowering *l, const Fold *fold, Index at, const KValue *totals)
{
    for (int i = 0; i < l->step->results.count; i++) {
        const Value *result = l->step->results.at[i];
        store_at(l, fold->results[result->index], result->type.element, at, totals[result->index]);
    }
}

/* ---- A total for each result ---- */

/* Whether the totals can be kept where the results go, which is never where an input is. */
static bool folds_in_results(const Fold *fold)
{
    const Op *op = fold->r.op;
    for (int i = 0; i < op->result_count; i++)
        if (!fold->results[i].base || fold->r.types[i] != op->results[i].type.element)
            return false;
    return true;
}

static void fold_columns(Lowering *l, Fold *fold)
{
    const Op *op = fold->r.op;
    int64_t count = op->results[0].type.count;
    bool is_direct = folds_in_results(fold);
    KValue totals[MAX_RESULTS] = {0};
    for (int i = 0; i < op->result_count; i++) {
        fold->totals[i] =
            is_direct ? fold->results[i] : temporary(l, count * element_bytes(fold->r.types[i]));
        totals[i] = element(l, op->operands[fold->r.input_count + i], index_constant(0));
    }
    fill_totals(l, fold, count, totals);

    Space space = {.rank = 0};
    add_dims(&space, fold, false);
    add_dims(&space, fold, true);
    add_axis(&space, input_type(fold).dims[fold->dim], fold->strides[fold->dim]);
    advance_totals(l, fold, space);
    if (is_direct)
        return;
    Index at = begin_counting(l, count, 0, NULL);
    load_totals(l, fold, at, totals);
    for (int i = 0; i < op->result_count; i++)
        if (fold->r.types[i] != op->results[i].type.element)
            totals[i] =
                convert_element(l->k, fold->r.types[i], op->results[i].type.element, totals[i]);
    store_results(l, fold, at, totals);
    k_end_for(l->k, NULL);
}

/* ---- Partial totals for one result ---- */

static void join_partials(Lowering *l, const Fold *fold, Index at, KValue *totals)
{
    KValue others[MAX_RESULTS];
    load_totals(l, fold, at, others);
    Combiner combiner = fold->r.combiner == COMBINE_DOT ? COMBINE_ADD : fold->r.combiner;
    combine(l, combiner, fold->r.types, totals, others);
}

static void fold_partials(Lowering *l, Reduction *r, const Space *reduced)
{
    Fold *fold = r->context;
    KValue totals[MAX_RESULTS] = {0};
    for (int i = 0; i < r->op->result_count; i++)
        totals[i] = neutral_element(l, r->combiner, r->types[i], r->totals[i]);
    fill_totals(l, fold, fold->partials, totals);

    int64_t extent = input_type(fold).dims[fold->dim], stride = fold->strides[fold->dim];
    Space whole = {.origin = reduced->origin};
    add_dims(&whole, fold, true);
    Space rest = whole;
    add_axis(&whole, extent / fold->partials, stride * fold->partials);
    add_axis(&whole, fold->partials, stride);
    advance_totals(l, fold, whole);
    rest.origin.constant += (extent - extent % fold->partials) * stride;
    add_axis(&rest, extent % fold->partials, stride);
    if (extent % fold->partials)
        advance_totals(l, fold, rest);

    for (int half = fold->partials / 2; half > 0; half /= 2) {
        Index at = begin_counting(l, half, 0, NULL);
        load_totals(l, fold, at, totals);
        join_partials(l, fold, index_offset(at, half), totals);
        store_totals(l, fold, at, totals);
        k_end_for(l->k, NULL);
    }
    join_partials(l, fold, index_constant(0), r->totals);
}

static void probe_row(Lowering *l, const Sweep *sweep, Probe *probe, Index at)
{
    const Fold *fold = sweep->context;
    probe_reduction(l, probe, fold->r.op, at);
}

static void fold_row(Lowering *l, const Sweep *sweep, Index at)
{
    Fold *fold = sweep->context;
    KValue totals[MAX_RESULTS];
    reduce_with(l, fold->r.op, at, fold_partials, fold, totals);
    store_results(l, fold, at, totals);
}

static void fold_rows(Lowering *l, Fold *fold)
{
    const Op *op = fold->r.op;
    for (int i = 0; i < op->result_count; i++)
        fold->totals[i] = temporary(l, (int64_t)fold->partials * element_bytes(fold->r.types[i]));
    run_sweep(l, &(Sweep){probe_row, fold_row, emit_in_order, .context = fold},
              flat_space(index_constant(0), op->results[0].type.count));
}

/* ---- The choice ---- */

/* Makes the last dimension that is folded, or kept, the innermost. Returns how many steps along it
 * read neighbours in memory, in the middle of the other dimensions. */
static int64_t try_innermost(Lowering *l, Fold *fold, bool folded)
{
    TensorType input = input_type(fold);
    Space space = {.rank = 0};
    for (fold->dim = input.rank - 1; fold->dim >= 0; fold->dim--)
        if (input.dims[fold->dim] > 1 && (fold->result_strides[fold->dim] == 0) == folded)
            break;
    if (fold->dim < 0)
        return 0;
    for (int d = 0; d < input.rank; d++)
        space.origin.constant += d == fold->dim ? 0 : input.dims[d] / 2 * fold->strides[d];
    add_axis(&space, input.dims[fold->dim], fold->strides[fold->dim]);
    Probe probe;
    space = probe_inner(l, &(Sweep){probe_inputs, .context = fold}, space, 0, &probe);
    bool suits = space.rank > 0 && !probe.has_loop && !is_lanewise(&probe, space.rank - 1);
    return suits ? space.axes[space.rank - 1].extent : 0;
}

static bool is_long_fold(const Step *step)
{
    const Op *op = step->op;
    for (int i = 0; i < step->results.count; i++)
        if (step->results.at[i]->op != op)
            return false;
    return op->code == OP_FOLD && op->operands[0]->type.rank < MAX_SPACE_AXES &&
           op->operands[0]->type.count / op->results[0].type.count >= MIN_STEPS;
}

bool fold_in_memory(Lowering *l, const Step *step)
{
    if (!is_long_fold(step))
        return false;
    const Op *op = step->op;
    Fold fold = {.r = reduction_of(l, op)};
    TensorType input = input_type(&fold);
    row_major_strides(input, fold.strides);
    for (int64_t d = input.rank - 1, stride = 1; d >= 0; d--) {
        fold.result_strides[d] = ints_contain(op->attrs[FOLD_DIMS], d) ? 0 : stride;
        stride *= fold.result_strides[d] ? input.dims[d] : 1;
    }
    if (try_innermost(l, &fold, false) < MIN_COLUMNS) {
        fold.partials = PARTIAL_BYTES / MAX(element_bytes(fold.r.types[0]), (int)sizeof(float));
        if (try_innermost(l, &fold, true) < 2 * (int64_t)fold.partials)
            return false;
    }
    for (int i = 0; i < step->results.count; i++)
        fold.results[step->results.at[i]->index] = begin_result(l, step->results.at[i]);
    (fold.partials ? fold_rows : fold_columns)(l, &fold);
    for (int i = 0; i < step->results.count; i++)
        end_result(l, step->results.at[i], fold.results[step->results.at[i]->index]);
    return true;
}
