/* Simplifies loops and cases: keeps only the carries and results that matter, finds counted loops,
 * and unrolls the short ones. */
#include "base/numbers.h"
#include "passes/simplify/simplifier.h"
#include "tensor/constants.h"

enum {
    AFFINE_DEPTH = 4, /* of the sums that give a row from a loop's index */
};

/* An old loop that runs for begin <= index < end, which are new values. */
typedef struct {
    const Op *op;
    Value *begin, *end;
} Counted;

/* The results of an old loop or case that the new one still has. */
typedef struct {
    int count;
    int *at;
} Kept;

/* Binds the results that only pass on a value. Returns those that are left to compute. */
static Kept bind_passed_results(Simplifier *simplifier, const Op *op)
{
    Rewriter *rewriter = &simplifier->rewriter;
    Kept kept = {0, NEW_ARRAY(rewriter->builder.arena, int, op->result_count)};
    for (int i = 0; i < op->result_count; i++) {
        const Value *result = &op->results[i];
        const Value *passed = simplifier->flow.passed[result->id];
        if (!simplifier->flow.live[result->id])
            continue;
        if (!passed) {
            kept.at[kept.count++] = i;
            continue;
        }
        bind_value(rewriter, result, mapped(rewriter, passed));
        if (op->code != OP_CASE)
            bind_value(rewriter, carry_argument(op, i), mapped(rewriter, passed));
        if (op->code == OP_WHILE)
            bind_value(rewriter, &op->regions[0]->arguments[i], mapped(rewriter, passed));
    }
    return kept;
}

/* The new values for the kept ones of `old`, after room for `reserved` others. */
static Value **mapped_kept(Simplifier *simplifier, Kept kept, Value *const *old, int reserved)
{
    Value **values = NEW_ARRAY(simplifier->rewriter.builder.arena, Value *, reserved + kept.count);
    for (int i = 0; i < kept.count; i++)
        values[reserved + i] = mapped(&simplifier->rewriter, old[kept.at[i]]);
    return values;
}

/* Binds the kept ones of an array of old values. */
static void bind_kept(Simplifier *simplifier, Kept kept, const Value *old, Value *const *values)
{
    for (int i = 0; i < kept.count; i++)
        bind_value(&simplifier->rewriter, &old[kept.at[i]], values[i]);
}

static void bind_kept_in_order(Simplifier *simplifier, Kept kept, const Value *old, Value *values)
{
    for (int i = 0; i < kept.count; i++)
        bind_value(&simplifier->rewriter, &old[kept.at[i]], &values[i]);
}

/* Makes the current block a new region that takes values like `like`. Returns the block around. */
static Block *open_region(Simplifier *simplifier, int count, Value *const *like)
{
    Builder *builder = &simplifier->rewriter.builder;
    Block *outer = builder->block;
    TensorType *types = NEW_ARRAY(builder->arena, TensorType, count);
    for (int i = 0; i < count; i++)
        types[i] = like[i]->type;
    builder->block = new_region(builder, count, types);
    if (!simplifier->sealed)
        simplifier->open[builder->block->depth] = builder->block;
    return outer;
}

/* Fills the open region from `old`, with the kept ones of its yields, and returns it. */
static Block *close_region(Simplifier *simplifier, Block *outer, const Block *old, Kept yields)
{
    Builder *builder = &simplifier->rewriter.builder;
    Block *region = builder->block;
    rewrite_ops(&simplifier->rewriter, old);
    drop_moved_ops(region);
    set_yields(builder, region, yields.count, mapped_kept(simplifier, yields, old->yields, 0));
    builder->block = outer;
    return region;
}

static void bind_control(Simplifier *simplifier, const Op *op, Kept kept, const OpSpec *spec)
{
    Op *built = build_op(&simplifier->rewriter.builder, spec);
    bind_kept_in_order(simplifier, kept, op->results, built->results);
}

void simplify_case(Simplifier *simplifier, const Op *op)
{
    Kept kept = bind_passed_results(simplifier, op);
    if (kept.count == 0)
        return;
    Value *index = mapped(&simplifier->rewriter, op->operands[0]);
    int64_t chosen = -1;
    if (op->region_count == 1 || is_integer_constant(index, &chosen)) {
        bool in_range = chosen >= 0 && chosen < op->region_count;
        const Block *branch = op->regions[in_range ? chosen : op->region_count - 1];
        rewrite_ops(&simplifier->rewriter, branch);
        bind_kept(simplifier, kept, op->results, mapped_kept(simplifier, kept, branch->yields, 0));
        return;
    }
    Block **branches = NEW_ARRAY(simplifier->rewriter.builder.arena, Block *, op->region_count);
    int floor = simplifier->floor;
    for (int i = 0; i < op->region_count; i++) {
        Block *outer = open_region(simplifier, 0, NULL);
        simplifier->floor = outer->depth + 1;
        branches[i] = close_region(simplifier, outer, op->regions[i], kept);
    }
    simplifier->floor = floor;
    OpSpec spec = {
        .code = OP_CASE,
        .operand_count = 1,
        .operands = &index,
        .region_count = op->region_count,
        .regions = branches,
    };
    bind_control(simplifier, op, kept, &spec);
}

void simplify_parallel(Simplifier *simplifier, const Op *op)
{
    Rewriter *rewriter = &simplifier->rewriter;
    Kept all = {op->result_count, NEW_ARRAY(rewriter->builder.arena, int, op->result_count)};
    for (int i = 0; i < all.count; i++)
        all.at[i] = i;
    Value *first = op->regions[0]->arguments;
    Block *outer = open_region(simplifier, 1, &first);
    bind_value(rewriter, first, rewriter->builder.block->arguments);
    Block *body = close_region(simplifier, outer, op->regions[0], all);
    OpSpec spec = spec_of(op);
    spec.regions = &body;
    bind_control(simplifier, op, all, &spec);
}

static void rebuild_while(Simplifier *simplifier, const Op *op, Kept kept)
{
    Value **initials = mapped_kept(simplifier, kept, op->operands, 0);
    Block *regions[2];
    int first = 0;
    const Kept yields[] = {{1, &first}, kept};
    for (int i = 0; i < 2; i++) {
        Block *outer = open_region(simplifier, kept.count, initials);
        bind_kept_in_order(simplifier, kept, op->regions[i]->arguments,
                           simplifier->rewriter.builder.block->arguments);
        regions[i] = close_region(simplifier, outer, op->regions[i], yields[i]);
        if (is_constant_zero(regions[0]->yields[0])) {
            bind_kept(simplifier, kept, op->results, initials);
            return;
        }
    }
    OpSpec spec = {
        .code = OP_WHILE,
        .operand_count = kept.count,
        .operands = initials,
        .region_count = 2,
        .regions = regions,
    };
    bind_control(simplifier, op, kept, &spec);
}

/* Whether a carry is a scalar integer to which each trip adds the constant `*step`. */
static bool is_counter(const Op *loop, int carry, int64_t *step)
{
    const Value *argument = carry_argument(loop, carry);
    const Op *next = loop_body(loop)->yields[carry]->op;
    if (!next || argument->type.rank > 0 || !element_is_integer(argument->type.element) ||
        (next->code != OP_ADD && next->code != OP_SUBTRACT))
        return false;
    int side = next->code == OP_ADD && next->operands[1] == argument;
    if (next->operands[side] != argument || !is_integer_constant(next->operands[1 - side], step))
        return false;
    *step = next->code == OP_ADD ? *step : (int64_t)(0 - (uint64_t)*step);
    return true;
}

/* Recognises a for, or a while that tests `counter < bound` and adds one to the counter. */
static bool find_count(const Simplifier *simplifier, const Op *op, Counted *loop)
{
    const Rewriter *rewriter = &simplifier->rewriter;
    if (op->code == OP_FOR) {
        *loop = (Counted){op, mapped(rewriter, op->operands[0]), mapped(rewriter, op->operands[1])};
        return true;
    }
    const Block *condition = op->regions[0];
    if (!defined_by(condition->yields[0], OP_COMPARE))
        return false;
    const Op *test = condition->yields[0]->op;
    int64_t direction = op_number(test, COMPARE_DIRECTION);
    const Value *counter = test->operands[direction == DIRECTION_GT];
    const Value *bound = test->operands[direction != DIRECTION_GT];
    int64_t step = 0;
    if ((direction != DIRECTION_LT && direction != DIRECTION_GT) || counter->op ||
        counter->block != condition || bound->block == condition ||
        counter->type.element == ELEMENT_U64 || !is_counter(op, counter->index, &step) || step != 1)
        return false;
    *loop = (Counted){op, mapped(rewriter, op->operands[counter->index]), mapped(rewriter, bound)};
    return true;
}

static Value *emit_arithmetic(Simplifier *simplifier, Opcode code, Value *a, Value *b)
{
    Value *operands[] = {a, b};
    OpSpec spec = {.code = code, .operand_count = 2, .operands = operands, .type = a->type};
    return emit_elementwise(simplifier, &spec);
}

/* `index` times `step`, in the type of `step`. */
static Value *emit_scaled(Simplifier *simplifier, Value *index, Value *step)
{
    OpSpec spec = {.code = OP_CONVERT, .operand_count = 1, .operands = &index, .type = step->type};
    return emit_arithmetic(simplifier, OP_MULTIPLY, emit_elementwise(simplifier, &spec), step);
}

/* The value of a counter when the loop is at `index`. It wraps just as the carry would. */
static Value *emit_counter(Simplifier *simplifier, const Counted *loop, int carry, Value *index)
{
    const Op *op = loop->op;
    Value *initial = mapped(&simplifier->rewriter, op->operands[first_carry_operand(op) + carry]);
    int64_t number = 0;
    is_counter(op, carry, &number);
    if (initial == loop->begin && number == 1)
        return index;
    Value *step = emit_integer(simplifier, initial->type.element, number);
    Value *skipped = emit_scaled(simplifier, loop->begin, step);
    Value *base = emit_arithmetic(simplifier, OP_SUBTRACT, initial, skipped);
    return emit_arithmetic(simplifier, OP_ADD, emit_scaled(simplifier, index, step), base);
}

/* Whether the number of trips is constant. Any number past INT32_MAX is given as that. */
static bool count_trips(const Counted *loop, int64_t *begin, int64_t *trips)
{
    int64_t end = 0;
    if (!is_integer_constant(loop->begin, begin) || !is_integer_constant(loop->end, &end))
        return false;
    *trips = end <= *begin ? 0 : (int64_t)MIN((uint64_t)end - (uint64_t)*begin, INT32_MAX);
    return true;
}

static bool worth_unrolling(const Tuning *tuning, const Block *body, int64_t trips)
{
    if (trips <= 1 || trips > tuning->loops.unroll_trips)
        return trips <= 1;
    int64_t weight = 0;
    for (int i = 0; i < body->ops.count && weight * trips <= tuning->loops.unroll_budget; i++) {
        const Op *op = body->ops.at[i];
        if (op_is(op, OP_CONTROL))
            return false;
        bool has_loops =
            op_is(op, OP_OWNS_LOOPS | OP_REDUCES) && (op->code != OP_PUT || op->region_count > 0);
        weight += has_loops ? tuning->loops.loop_op_weight : 1;
    }
    return weight * trips <= tuning->loops.unroll_budget;
}

static void unroll(Simplifier *simplifier, const Counted *loop, Kept kept, int64_t begin,
                   int64_t trips)
{
    const Op *op = loop->op;
    const Block *body = loop_body(op);
    Value **carries = mapped_kept(simplifier, kept, op->operands + first_carry_operand(op), 0);
    for (int64_t trip = 0; trip < trips; trip++) {
        if (op->code == OP_FOR)
            bind_value(&simplifier->rewriter, &body->arguments[0],
                       emit_integer(simplifier, loop->begin->type.element, begin + trip));
        bind_kept(simplifier, kept, carry_argument(op, 0), carries);
        rewrite_ops(&simplifier->rewriter, body);
        carries = mapped_kept(simplifier, kept, body->yields, 0);
    }
    bind_kept(simplifier, kept, op->results, carries);
}

/* Whether `value` is scale * index + offset, in the wrapping arithmetic of the index's type. */
static bool find_affine(const Value *value, const Value *index, int depth, uint64_t *scale,
                        uint64_t *offset)
{
    int64_t number = 0;
    if (value == index || is_integer_constant(value, &number)) {
        *scale = value == index;
        *offset = number;
        return true;
    }
    uint64_t scales[2];
    uint64_t offsets[2];
    bool adds = defined_by(value, OP_ADD);
    if (depth == 0 || (!adds && !defined_by(value, OP_SUBTRACT)))
        return false;
    for (int i = 0; i < 2; i++)
        if (!find_affine(value->op->operands[i], index, depth - 1, &scales[i], &offsets[i]))
            return false;
    *scale = adds ? scales[0] + scales[1] : scales[0] - scales[1];
    *offset = adds ? offsets[0] + offsets[1] : offsets[0] - offsets[1];
    return true;
}

/* Whether a put in the body of a new counted loop writes, trip by trip, every row of its target. */
static bool writes_every_row(const Counted *loop, const Op *put, const Value *index)
{
    int64_t begin = 0;
    int64_t trips = 0;
    if (put->region_count > 0 || put->result_count != 1 || put->operand_count != 3 ||
        !count_trips(loop, &begin, &trips) || trips == INT32_MAX ||
        element_info[index->type.element].bits < 32)
        return false;
    int64_t row = put->operands[1]->type.count;
    int64_t total = put->results[0].type.count;
    Strided pattern;
    strided_from_op(&pattern, put, put->operands[1]->type);
    uint64_t scale = 0;
    uint64_t offset = 0;
    if (!strided_is_whole(&pattern, row) || op_number(put, START_STRIDES) != row ||
        op_number(put, START_LIMITS) != trips - 1 || total != row * trips ||
        !find_affine(put->operands[2], index, AFFINE_DEPTH, &scale, &offset))
        return false;
    uint64_t first_row = scale * (uint64_t)begin + offset;
    return (scale == 1 && first_row == 0) ||
           (scale == UINT64_MAX && first_row == (uint64_t)trips - 1);
}

/* Whether all that the loop does with an old carry, which is at `place` in the new `body`, is to
 * overwrite the whole of it. */
static bool is_overwritten(const Simplifier *simplifier, const Counted *loop, int carry,
                           const Block *body, int place)
{
    const Value *argument = carry_argument(loop->op, carry);
    const Value *old_next = loop_body(loop->op)->yields[carry];
    const Value *next = body->yields[place];
    return defined_by(old_next, OP_PUT) && old_next->op->operands[0] == argument &&
           simplifier->flow.uses[argument->id] == 1 && simplifier->flow.uses[old_next->id] == 1 &&
           defined_by(next, OP_PUT) && next->op->operands[0] == &body->arguments[1 + place] &&
           writes_every_row(loop, next->op, &body->arguments[0]);
}

/* Moves the counters out of `kept`, and returns them. */
static Kept split_off_counters(Simplifier *simplifier, const Op *op, Kept *kept)
{
    Kept counters = {0, NEW_ARRAY(simplifier->rewriter.builder.arena, int, kept->count)};
    int count = kept->count;
    kept->count = 0;
    for (int i = 0; i < count; i++) {
        int64_t step = 0;
        int carry = kept->at[i];
        Kept *list = is_counter(op, carry, &step) ? &counters : kept;
        list->at[list->count++] = carry;
    }
    return counters;
}

static void bind_counters(Simplifier *simplifier, const Counted *loop, Kept counters,
                          const Value *old, Value *index)
{
    for (int i = 0; i < counters.count; i++)
        bind_value(&simplifier->rewriter, &old[counters.at[i]],
                   emit_counter(simplifier, loop, counters.at[i], index));
}

static void build_for(Simplifier *simplifier, const Counted *loop, Kept kept)
{
    const Op *op = loop->op;
    Builder *builder = &simplifier->rewriter.builder;
    Kept counters = split_off_counters(simplifier, op, &kept);
    Value *last = emit_arithmetic(simplifier, OP_MAXIMUM, loop->begin, loop->end);
    bind_counters(simplifier, loop, counters, op->results, last);
    if (kept.count == 0)
        return;

    Value **operands = mapped_kept(simplifier, kept, op->operands + first_carry_operand(op), 2);
    operands[0] = loop->begin;
    operands[1] = loop->end;
    Block *outer = open_region(simplifier, 1 + kept.count, operands + 1);
    Value *index = &builder->block->arguments[0];
    if (op->code == OP_FOR)
        bind_value(&simplifier->rewriter, &loop_body(op)->arguments[0], index);
    bind_counters(simplifier, loop, counters, carry_argument(op, 0), index);
    bind_kept_in_order(simplifier, kept, carry_argument(op, 0), index + 1);
    Block *body = close_region(simplifier, outer, loop_body(op), kept);

    for (int i = 0; i < kept.count; i++) {
        OpSpec undefined = {.code = OP_UNDEFINED, .type = operands[2 + i]->type};
        if (is_overwritten(simplifier, loop, kept.at[i], body, i))
            operands[2 + i] = build_op(builder, &undefined)->results;
    }
    OpSpec spec = {
        .code = OP_FOR,
        .operand_count = 2 + kept.count,
        .operands = operands,
        .region_count = 1,
        .regions = &body,
    };
    bind_control(simplifier, op, kept, &spec);
}

void simplify_loop(Simplifier *simplifier, const Op *op)
{
    Kept kept = bind_passed_results(simplifier, op);
    if (kept.count == 0)
        return;
    Counted loop;
    int64_t begin = 0;
    int64_t trips = 0;
    if (!find_count(simplifier, op, &loop))
        rebuild_while(simplifier, op, kept);
    else if (count_trips(&loop, &begin, &trips) &&
             worth_unrolling(tuning_of(simplifier), loop_body(op), trips))
        unroll(simplifier, &loop, kept, begin, trips);
    else
        build_for(simplifier, &loop, kept);
}
