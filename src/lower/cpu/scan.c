/* Scans: a running fold along each line. Lanes and threads take different lines. */
#include "lower/cpu/lines.h"

/* Each step waits for the one before, which takes as long as this many instructions. */
enum { STEP_LATENCY = 8 };

typedef struct {
    const Op *op;
    Lines lines;
    Place result;
} Scan;

static void probe_line(Lowering *l, const Sweep *sweep, Probe *probe, Index start)
{
    const Scan *scan = sweep->context;
    Probe inner = {.axis_count = probe->axis_count, .widest = probe->widest};
    Index position = line_position(l, &scan->lines, start, 0);
    probe_element(l, &inner, scan->op->operands[0], position);
    probe_access(&inner, scan->op->results[0].type.element, position);
    probe_work(&inner, STEP_LATENCY);
    probe_loop(probe, &inner, (double)scan->lines.length, inner.scalar_work);
}

static void scan_line(Lowering *l, const Sweep *sweep, Index start)
{
    KBuilder *k = l->k;
    const Scan *scan = sweep->context;
    const Op *op = scan->op;
    ElementType type = op->results[0].type.element;
    ElementType total_type = accumulator_type(type);
    KValue total = k_splat(k, element(l, op->operands[1], index_constant(0)), l->x->lanes);

    KValue at = k_begin_for(k, k_int(k, 0), k_int(k, scan->lines.length), 1, 1, &total);
    if (op_number(op, SCAN_REVERSE))
        at = k_binary(k, K_SUB, k_int(k, scan->lines.length - 1), at);
    Index position = line_position(l, &scan->lines, start, at);
    KValue input = element(l, op->operands[0], position);
    combine(l, (Combiner)op_number(op, SCAN_COMBINER), &total_type, &total, &input);
    store_at(l, scan->result, type, position, convert_element(k, total_type, type, total));
    k_end_for(k, &total);
}

void lower_scan(Lowering *l, const Step *step)
{
    const Op *op = step->op;
    Scan scan = {op, lines_along(op->results[0].type, op_number(op, SCAN_DIM)),
                 begin_result(l, op->results)};
    run_sweep(l, &(Sweep){probe_line, scan_line, .context = &scan}, scan.lines.starts);
    end_result(l, op->results, scan.result);
}
