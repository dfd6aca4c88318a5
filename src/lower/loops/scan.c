/* Scans: a running reduction along each line. Lanes and threads take different lines. */
#include "base/numbers.h"
#include "lower/loops/lines.h"

enum {
    STEP_LATENCY = 8, /* each step waits for the last, for as long as this many instructions take */
    MIN_SUM_BLOCK = 512,
};

typedef struct {
    const Op *op;
    const Sequence *region;
    Lines lines;
    ElementType type; /* of a known combiner's total */
    Place *results;
    KValue *totals, *arguments;
} Scan;

static void probe_line(Lowering *l, const Sweep *sweep, Probe *probe, Index start)
{
    const Scan *scan = sweep->context;
    Probe inner = {.axis_count = probe->axis_count};
    Index position = line_position(l, &scan->lines, start, 0);
    for (int i = 0; i < scan->op->result_count; i++) {
        probe_element(l, &inner, scan->op->operands[i], position);
        probe_access(&inner, scan->op->results[i].type.element, position);
    }
    if (scan->region)
        probe_region(&inner, scan->region);
    probe_work(&inner, STEP_LATENCY);
    probe_loop(probe, &inner, (double)scan->lines.length, inner.scalar_work);
}

/* A region always gets the earlier elements first. */
static void advance(Lowering *l, const Scan *scan, Index position)
{
    const Op *op = scan->op;
    int count = op->result_count;
    bool reverse = op_number(op, SCAN_REVERSE);
    KValue *inputs = scan->arguments + (reverse ? 0 : count);
    for (int i = 0; i < count; i++) {
        inputs[i] = element(l, op->operands[i], position);
        scan->arguments[i + (reverse ? count : 0)] = scan->totals[i];
    }
    if (scan->region)
        apply_region(l, scan->region, scan->arguments, scan->totals);
    else
        combine(l, (Combiner)op_number(op, SCAN_COMBINER), &scan->type, scan->totals, inputs);
}

/* Takes the steps from `begin` to `end`. What is stored is the total, plus `base` if there is one.
 */
static void scan_steps(Lowering *l, const Scan *scan, Index start, KValue begin, KValue end,
                       KValue base)
{
    KBuilder *k = l->k;
    const Op *op = scan->op;
    KValue at = k_begin_for(k, begin, end, 1, op->result_count, scan->totals);
    if (op_number(op, SCAN_REVERSE))
        at = k_binary(k, K_SUB, k_int(k, scan->lines.length - 1), at);
    Index position = line_position(l, &scan->lines, start, at);
    advance(l, scan, position);
    for (int i = 0; i < op->result_count; i++) {
        ElementType type = op->results[i].type.element;
        KValue total = scan->totals[i];
        if (base)
            combine(l, COMBINE_ADD, &scan->type, &total, &base);
        if (!scan->region)
            total = convert_element(k, scan->type, type, total);
        store_at(l, scan->results[i], type, position, total);
    }
    k_end_for(k, scan->totals);
}

/* One running sum would stall once it dwarfs its terms, so each block is summed from zero. */
static void sum_in_blocks(Lowering *l, const Scan *scan, Index start)
{
    KBuilder *k = l->k;
    int64_t block = MIN_SUM_BLOCK;
    while (block * block < scan->lines.length)
        block *= 2;
    KValue length = k_int(k, scan->lines.length);
    KValue base = scan->totals[0];
    KValue begin = k_begin_for(k, k_int(k, 0), length, block, 1, &base);
    KValue end = k_binary(k, K_MIN, k_binary(k, K_ADD, begin, k_int(k, block)), length);
    scan->totals[0] = k_splat(k, neutral_element(l, COMBINE_ADD, scan->type, 0), l->x->lanes);
    scan_steps(l, scan, start, begin, end, base);
    combine(l, COMBINE_ADD, &scan->type, &base, scan->totals);
    k_end_for(k, &base);
}

static void scan_line(Lowering *l, const Sweep *sweep, Index start)
{
    const Scan *scan = sweep->context;
    const Op *op = scan->op;
    for (int i = 0; i < op->result_count; i++) {
        KValue initial = element(l, op->operands[op->result_count + i], index_constant(0));
        scan->totals[i] = k_splat(l->k, initial, l->x->lanes);
    }
    bool rounds = element_is(scan->type, CLASS_FLOAT) || element_is(scan->type, CLASS_COMPLEX);
    bool sums = !scan->region && op_number(op, SCAN_COMBINER) == COMBINE_ADD;
    if (rounds && sums && scan->lines.length > MIN_SUM_BLOCK)
        sum_in_blocks(l, scan, start);
    else
        scan_steps(l, scan, start, k_int(l->k, 0), k_int(l->k, scan->lines.length), 0);
}

void lower_scan(Lowering *l, const Step *step)
{
    const Op *op = step->op;
    int count = op->result_count;
    Scan scan = {
        .op = op,
        .region = step->region_count ? step->regions[0] : NULL,
        .lines = lines_along(op->results[0].type, op_number(op, SCAN_DIM)),
        .type = accumulation_element(op->results[0].type.element),
        .results = NEW_ARRAY(l->arena, Place, count),
        .totals = NEW_ARRAY(l->arena, KValue, count),
        .arguments = NEW_ARRAY(l->arena, KValue, 2 * (size_t)count),
    };
    for (int i = 0; i < count; i++)
        scan.results[i] = begin_result(l, &op->results[i]);
    run_sweep(l, &(Sweep){probe_line, scan_line, .context = &scan}, scan.lines.starts);
    for (int i = 0; i < count; i++)
        end_result(l, &op->results[i], scan.results[i]);
}
