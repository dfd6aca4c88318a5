/* Scans: a running reduction along each line. Lanes and threads take different lines. */
#include <string.h>

#include "lower/loops/lines.h"

enum {
    MIN_BLOCK = 512,
};

typedef struct {
    const Op *op;
    const Sequence *region;
    Lines lines;
    ElementType type; /* of a known combiner's total */
    Place *results;
} Scan;

static void probe_line(Lowering *l, const LoopNest *nest, Probe *probe, Index start)
{
    const Scan *scan = nest->context;
    Probe inner = {.axis_count = probe->axis_count};
    Index position = line_position(l, &scan->lines, start, 0);
    for (int i = 0; i < scan->op->result_count; i++) {
        probe_element(l, &inner, scan->op->operands[i], position);
        probe_access(l, &inner, scan->op->results[i].type.element, position);
    }
    if (scan->region)
        probe_region(&inner, scan->region);
    probe_work(&inner, l->tuning->reduction.scan_latency);
    probe_loop(probe, &inner, (double)scan->lines.length, inner.scalar_work);
}

/* Combines `later` into `totals`. A region always gets the elements of lower index first. */
static void join(Lowering *l, const Scan *scan, KValue *totals, const KValue *later)
{
    int count = scan->op->result_count;
    bool reverse = op_number(scan->op, SCAN_REVERSE);
    if (!scan->region) {
        combine(l, (Combiner)op_number(scan->op, SCAN_COMBINER), &scan->type, totals, later);
        return;
    }
    KValue *arguments = NEW_ARRAY(l->arena, KValue, 2 * (size_t)count);
    for (int i = 0; i < count; i++) {
        arguments[i + (reverse ? count : 0)] = totals[i];
        arguments[i + (reverse ? 0 : count)] = later[i];
    }
    apply_region(l, scan->region, arguments, totals);
}

static Index step_position(Lowering *l, const Scan *scan, Index start, KValue step)
{
    if (op_number(scan->op, SCAN_REVERSE))
        step = k_binary(l->k, K_SUB, k_int(l->k, scan->lines.length - 1), step);
    return line_position(l, &scan->lines, start, step);
}

/* The elements of the operands from `first` on, one for each result, in all lanes. */
static KValue *read_operands(Lowering *l, const Scan *scan, int first, Index position)
{
    KValue *elements = NEW_ARRAY(l->arena, KValue, scan->op->result_count);
    for (int i = 0; i < scan->op->result_count; i++)
        elements[i] =
            k_splat(l->k, element(l, scan->op->operands[first + i], position), l->x->lanes);
    return elements;
}

static void store_totals(Lowering *l, const Scan *scan, Index position, const KValue *totals)
{
    for (int i = 0; i < scan->op->result_count; i++)
        store_at(l, scan->results[i], scan->op->results[i].type.element, position, totals[i]);
}

static void scan_in_order(Lowering *l, const Scan *scan, Index start, KValue *totals)
{
    KBuilder *k = l->k;
    KValue step = k_begin_for(k, k_int(k, 0), k_int(k, scan->lines.length), 1,
                              scan->op->result_count, totals);
    Index position = step_position(l, scan, start, step);
    join(l, scan, totals, read_operands(l, scan, 0, position));
    store_totals(l, scan, position, totals);
    k_end_for(k, totals);
}

/* Whether a product is neither zero, infinite nor NaN. */
static KValue is_in_range(Lowering *l, ElementType type, KValue product)
{
    KValue zero = neutral_element(l, COMBINE_ADD, type, 0);
    KValue difference = apply_elementwise(l->k, OP_SUBTRACT, type, (KValue[]){product, product});
    KValue is_finite = compare_elements(l->k, type, DIRECTION_EQ, false, difference, zero);
    return k_binary(l->k, K_AND, is_finite,
                    compare_elements(l->k, type, DIRECTION_NE, false, product, zero));
}

/* Takes a step within a block. `state` is the block's own totals, and then the latest results. */
static void step_in_block(Lowering *l, const Scan *scan, Index position, const KValue *base,
                          KValue *state)
{
    int count = scan->op->result_count;
    KValue *inputs = read_operands(l, scan, 0, position);
    KValue *results = state + count;
    KValue previous = results[0];
    join(l, scan, state, inputs);
    memcpy(results, base, count * sizeof *base);
    join(l, scan, results, state);
    /* A block's own product may overflow or vanish where the product of the whole line does not. */
    if (!scan->region && op_number(scan->op, SCAN_COMBINER) == COMBINE_MULTIPLY) {
        join(l, scan, &previous, inputs);
        results[0] = k_select(l->k, is_in_range(l, scan->type, state[0]), results[0], previous);
    }
    store_totals(l, scan, position, results);
}

/* One running total would stall once it dwarfs its terms. So each block has totals of its own,
 * which start as its first elements, and a result joins those to the `base` of all before. */
static void scan_in_blocks(Lowering *l, const Scan *scan, Index start, KValue *base)
{
    KBuilder *k = l->k;
    int count = scan->op->result_count;
    int64_t block = MIN_BLOCK;
    while (block * block < scan->lines.length)
        block *= 2;
    KValue length = k_int(k, scan->lines.length);
    KValue begin = k_begin_for(k, k_int(k, 0), length, block, count, base);
    KValue end = k_binary(k, K_MIN, k_binary(k, K_ADD, begin, k_int(k, block)), length);

    Index position = step_position(l, scan, start, begin);
    KValue *state = NEW_ARRAY(l->arena, KValue, 2 * (size_t)count);
    memcpy(state, read_operands(l, scan, 0, position), count * sizeof *state);
    memcpy(state + count, base, count * sizeof *state);
    join(l, scan, state + count, state);
    store_totals(l, scan, position, state + count);
    for (int i = 0; i < count; i++)
        state[count + i] = k_splat(k, state[count + i], l->x->lanes);

    KValue step = k_begin_for(k, k_binary(k, K_ADD, begin, k_int(k, 1)), end, 1, 2 * count, state);
    step_in_block(l, scan, step_position(l, scan, start, step), base, state);
    k_end_for(k, state);
    k_end_for(k, state + count);
}

static bool rounds(const Op *op)
{
    Combiner combiner = (Combiner)op_number(op, SCAN_COMBINER);
    bool inexact = false;
    for (int i = 0; i < op->result_count; i++)
        inexact |= element_is_inexact(op->results[i].type.element);
    return inexact &&
           (op->region_count > 0 || combiner == COMBINE_ADD || combiner == COMBINE_MULTIPLY);
}

static void scan_line(Lowering *l, const LoopNest *nest, Index start)
{
    const Scan *scan = nest->context;
    KValue *initials = read_operands(l, scan, scan->op->result_count, index_constant(0));
    if (rounds(scan->op) && scan->lines.length > MIN_BLOCK)
        scan_in_blocks(l, scan, start, initials);
    else
        scan_in_order(l, scan, start, initials);
}

void lower_scan(Lowering *l, const Step *step)
{
    const Op *op = step->op;
    int count = op->result_count;
    Scan scan = {
        .op = op,
        .region = step->region_count ? step->regions[0] : NULL,
        .lines = lines_along(op->results[0].type, op_number(op, SCAN_DIM)),
        .type = op->results[0].type.element,
        .results = NEW_ARRAY(l->arena, Place, count),
    };
    for (int i = 0; i < count; i++)
        scan.results[i] = begin_result(l, &op->results[i]);
    emit_loop_nest(l, &(LoopNest){probe_line, scan_line, .context = &scan}, scan.lines.starts);
    for (int i = 0; i < count; i++)
        end_result(l, &op->results[i], scan.results[i]);
}
