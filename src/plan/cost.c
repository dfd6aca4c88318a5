/* Counts the work of a plan. A loop with constant bounds counts every trip, any other loop one
 * trip, and a case its dearest branch. */
#include "plan/planning.h"

#include "base/numbers.h"
#include "tensor/constants.h"

static void add_cost(Cost *total, Cost cost, double times)
{
    total->flops += times * cost.flops;
    total->transcendentals += times * cost.transcendentals;
    total->bytes_accessed += times * cost.bytes_accessed;
}

double algebra_work(const Op *op)
{
    TensorType a = op->operands[0]->type;
    TensorType result = op->results[0].type;
    double rows = (double)a.dims[1];
    double columns = (double)a.dims[a.rank - 1];
    double least = MIN(rows, columns);
    double sides = (double)result.dims[result.rank - 1];
    double elimination = least * least * (MAX(rows, columns) - least / 3) / 2;
    double parts = element_is(a.element, CLASS_COMPLEX) ? 4 : 1;
    switch (op->code) {
    case OP_CHOLESKY_FACTOR:
        return parts * elimination / 2;
    case OP_LU_FACTOR:
        return parts * elimination;
    case OP_SUBSTITUTE:
        return parts * rows * rows * sides / 2;
    case OP_TRIDIAGONAL_SOLVE:
        return parts * rows * (4 + 4 * sides);
    case OP_QR_FACTOR:
        return parts * 2 * elimination;
    case OP_REFLECT:
        return parts * sides * least * (2 * rows - least);
    default:
        return parts * (op->results[2].type.count > 0 ? 16 : 4) * elimination + 40 * least * least;
    }
}

static double flops_of(const Op *op)
{
    if (op_is(op, OP_ALGEBRA))
        return 2 * algebra_work(op) * (double)op->operands[0]->type.dims[0];
    double results = (double)op->results[0].type.count;
    switch (op->code) {
    case OP_FMA:
        return 2 * results;
    case OP_MATMUL:
        return 2 * results * (double)op->operands[1]->type.dims[2];
    case OP_REDUCE_UNORDERED:
        return (double)op->operands[0]->type.count * (op->operand_count - op->result_count);
    case OP_SCAN:
        return op->region_count ? 0 : results;
    case OP_ORDER:
        return (double)op->operands[0]->type.count;
    default:
        return op_is(op, OP_ELEMENTWISE) && !op_is(op, OP_TRANSCENDENTAL) ? results : 0;
    }
}

/* How often the op runs each of its regions. */
static double trips_of(const Op *op)
{
    int64_t begin = 0;
    int64_t end = 1;
    switch (op->code) {
    case OP_FOR:
        if (!is_integer_constant(op->operands[0], &begin) ||
            !is_integer_constant(op->operands[1], &end))
            return 1;
        return MAX((double)end - (double)begin, 0);
    case OP_REDUCE:
    case OP_SCAN:
        return (double)op->operands[0]->type.count;
    case OP_PUT:
        return (double)op->operands[op->result_count]->type.count;
    case OP_SORT:
        while ((int64_t)1 << end < op->results[0].type.dims[op_number(op, ATTR_DIM)])
            end++;
        return (double)op->results[0].type.count * (double)end;
    default:
        return 1;
    }
}

/* An array counts once for each step that touches it, but never for more elements than the step
 * visits. A tile that stays in a worker's scratch, or a value in registers, does not count. */
static double bytes_touched(const Plan *plan, const Value *value, int64_t visited)
{
    const ValuePlan *planned = plan_of(plan, value);
    if (planned->home != HOME_MEMORY || planned->buffer->area == AREA_WORKER)
        return 0;
    return (double)MIN(value->type.count, visited) * element_bytes(value->type.element);
}

static double bytes_of(const Plan *plan, const Step *step)
{
    const Op *op = step->op;
    if (op_is(op, OP_CONTROL))
        return 0;
    int64_t visited = op->results[0].type.count;
    if (op->code == OP_PUT)
        visited = op->operands[op->result_count]->type.count;
    else if (op->code == OP_MATMUL || op_is(op, OP_ALGEBRA))
        visited = INT64_MAX;
    else if (op_is(op, OP_REDUCES) || op->code == OP_ORDER)
        visited = op->operands[0]->type.count;
    else
        visited = MAX(visited, step->largest_bytes / element_bytes(op->results[0].type.element));

    double bytes = 0;
    for (int i = 0; i < step->reads.count; i++)
        bytes += bytes_touched(plan, step->reads.at[i].value, visited);
    for (int i = 0; i < step->results.count; i++)
        bytes += bytes_touched(plan, step->results.at[i], visited);
    return bytes;
}

static Cost sequence_cost(const Plan *plan, const Sequence *sequence, const Cost *callees);

static Cost step_cost(const Plan *plan, const Step *step, const Cost *callees)
{
    Cost total = {0};
    for (int i = 0; i < step->members.count; i++)
        add_cost(&total, step_cost(plan, step->members.at[i], callees), 1);
    if (!step->op)
        return total;
    if (step->op->callee)
        return callees[step->op->callee->index];
    for (int r = 0; r < step->region_count; r++) {
        Cost region = sequence_cost(plan, step->regions[r], callees);
        if (step->op->code != OP_CASE)
            add_cost(&total, region, trips_of(step->op));
        else if (r == 0 || region.flops > total.flops)
            total = region;
    }
    total.bytes_accessed += bytes_of(plan, step);
    return total;
}

static Cost sequence_cost(const Plan *plan, const Sequence *sequence, const Cost *callees)
{
    Cost total = {0};
    for (int i = 0; i < sequence->block->ops.count; i++) {
        const Op *op = sequence->block->ops.at[i];
        if (op->result_count == 0)
            continue;
        total.flops += flops_of(op);
        total.transcendentals +=
            op_is(op, OP_TRANSCENDENTAL) ? (double)op->results[0].type.count : 0;
    }
    for (int i = 0; i < sequence->steps.count; i++)
        add_cost(&total, step_cost(plan, sequence->steps.at[i], callees), 1);
    return total;
}

/* The branches of a case have equal shares. */
static void count_runs(const Sequence *sequence, double runs, double *function_runs)
{
    for (int i = 0; i < sequence->steps.count; i++) {
        Step *step = sequence->steps.at[i];
        const Op *op = step->op;
        if (step->kind != STEP_OWN)
            continue;
        step->runs = runs;
        if (op->callee)
            function_runs[op->callee->index] += runs;
        double each = op->code == OP_CASE ? 1.0 / step->region_count : trips_of(op);
        for (int r = 0; r < step->region_count; r++)
            count_runs(step->regions[r], runs * each, function_runs);
    }
}

Cost count_cost(Arena *arena, Plan *const *plans, int count)
{
    Cost *costs = NEW_ARRAY(arena, Cost, count);
    for (int i = 0; i < count; i++)
        costs[i] = sequence_cost(plans[i], plans[i]->body, costs);
    double *runs = NEW_ARRAY(arena, double, count);
    runs[count - 1] = 1;
    for (int i = count - 1; i >= 0; i--)
        count_runs(plans[i]->body, runs[i], runs);
    return costs[count - 1];
}
