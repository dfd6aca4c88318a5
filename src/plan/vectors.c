/* Decides which small values are one short vector each, and not a scalar for each element.
 *
 * A vector does the work of all its elements at once, in a fraction of the code. But moving
 * elements between scalars and vectors costs instructions and time, so a Lorenz system, which takes
 * its three components apart on every step, is better left in scalars. Values that are linked
 * element for element, by an elementwise op or as the carry of a loop, form a *web*, which is
 * decided as one.
 *
 * All webs start as vectors. Each round then adds up what each web gains over scalars, given the
 * homes of its neighbours, and drops those that gain nothing. */
#include "base/numbers.h"
#include "plan/planning.h"

enum { ROUNDS = 3 };

typedef struct {
    int parent;    /* in a union-find tree of value ids */
    int gain;      /* of a root, in instructions */
    int extracted; /* the elements that scalar code reads */
} Strand;

typedef struct {
    Plan *plan;
    const Tuning *tuning;
    Strand *strands; /* by value id */
    VEC(const Value *) candidates;
    VEC(const Step *) steps;
} VectorChooser;

static bool is_vector(const VectorChooser *c, const Value *value)
{
    return plan_of(c->plan, value)->is_vector;
}

static Strand *web_of(const VectorChooser *c, const Value *value)
{
    int id = value->id;
    while (c->strands[id].parent != id)
        id = c->strands[id].parent = c->strands[c->strands[id].parent].parent;
    return &c->strands[id];
}

static void link_values(VectorChooser *c, const Value *a, Value *b)
{
    b = storage_of(c->plan, b);
    if (is_vector(c, a) && is_vector(c, b) && a->type.count == b->type.count)
        web_of(c, a)->parent = web_of(c, b)->parent;
}

/* Long and ordered reductions have a loop for each element. */
static bool has_vector_form(const VectorChooser *c, const Step *step)
{
    const Op *op = step->op;
    if (step->kind != STEP_SCALARS || step->contraction || !op_is(op, OP_REDUCES))
        return true;
    return op->code == OP_REDUCE_UNORDERED && op->result_count == 1 &&
           op->operands[0]->type.count <=
               op->results->type.count * c->tuning->registers.max_elements;
}

static void add_candidate(Arena *arena, VectorChooser *c, const Value *value)
{
    ValuePlan *planned = plan_of(c->plan, value);
    planned->is_vector = planned->home == HOME_SSA && value->type.count > 1;
    c->strands[value->id].parent = value->id;
    if (planned->is_vector)
        PUSH(arena, c->candidates, value);
}

static void link_step(VectorChooser *c, const Step *step)
{
    const Op *op = step->op;
    for (int i = 0; step->kind == STEP_SCALARS && i < step->reads.count; i++)
        if (step->reads.at[i].in_place)
            link_values(c, op->results, step->reads.at[i].value);
    for (int i = 0; (op_is(op, OP_IS_LOOP) || op->code == OP_CASE) && i < op->result_count; i++) {
        for (int r = 0; r < op->region_count; r++) {
            Block *region = op->regions[r];
            if (op->code != OP_WHILE || r == 1)
                link_values(c, &op->results[i], region->yields[i]);
            if (op->code != OP_CASE)
                link_values(c, &op->results[i],
                            &region->arguments[region->argument_count - op->result_count + i]);
        }
    }
}

static void collect(Arena *arena, VectorChooser *c, const Sequence *sequence)
{
    for (int s = 0; s < sequence->steps.count; s++) {
        const Step *step = sequence->steps.at[s];
        for (int r = 0; r < step->region_count; r++) {
            const Block *region = step->regions[r]->block;
            for (int i = 0; op_is(step->op, OP_IS_LOOP) && i < region->argument_count; i++)
                add_candidate(arena, c, &region->arguments[i]);
            collect(arena, c, step->regions[r]);
        }
        for (int i = 0; i < step->results.count && has_vector_form(c, step); i++)
            add_candidate(arena, c, step->results.at[i]);
        if (step->op)
            link_step(c, step);
        if (step->op && !op_is(step->op, OP_IS_LOOP) && step->op->code != OP_CASE)
            PUSH(arena, c->steps, step);
    }
}

static int register_count(const VectorChooser *c, TensorType type)
{
    int bytes = MIN(MAX(element_bytes(type.element), 4), 8);
    return (int)ceil_div(type.count * bytes, c->plan->target->can.vector_bytes);
}

/* What it costs to have the elements of a read in lanes, `times` over, less what scalars would pay.
 * Anything from outside a loop is put together before it. */
static int gathering_cost(const VectorChooser *c, const Value *result, Read read, int times)
{
    int move = c->tuning->registers.move_cost, registers = register_count(c, result->type);
    int count = (int)MIN(read.value->type.count, result->type.count * times);
    bool is_same = read.in_place && read.value->type.count == result->type.count;
    if (read.value->block != result->block && !defined_by(result, OP_TAKE))
        return 0;
    if (is_vector(c, read.value))
        return is_same ? 0 : move * times * registers * MIN(register_count(c, read.value->type), 2);
    if (plan_of(c->plan, read.value)->home == HOME_MEMORY)
        return is_same || defined_by(result, OP_TAKE) ? registers - count : count;
    return count == 1 && op_is(result->op, OP_ELEMENTWISE) ? 1 : move * count;
}

static int gain_of(const VectorChooser *c, const Step *step)
{
    const Op *op = step->op;
    const Value *result = op->results;
    int times = op_is(op, OP_REDUCES) ? (int)(op->operands[0]->type.count / result->type.count) : 1;
    int each =
        op_is(op, OP_COSTLY) ? c->tuning->nest.costly_op : op_is(op, OP_ELEMENTWISE | OP_REDUCES);
    int gain = each * times * ((int)result->type.count - register_count(c, result->type));
    for (int i = 0; i < step->reads.count; i++)
        gain -= gathering_cost(c, result, step->reads.at[i], times);
    return gain;
}

static void weigh_step(VectorChooser *c, const Step *step)
{
    const Value *result = step->op->results;
    if (step->kind == STEP_SCALARS && is_vector(c, result) && !step->contraction) {
        web_of(c, result)->gain += gain_of(c, step);
        return;
    }
    /* A nest or a put takes a vector as it is, where it reads all of it in order. */
    bool is_scalar_code = step->kind == STEP_SCALARS && !step->contraction;
    for (int i = 0; i < step->reads.count; i++) {
        const Value *value = step->reads.at[i].value;
        int64_t wanted =
            op_is(step->op, OP_REDUCES) ? step->op->operands[0]->type.count : result->type.count;
        Strand *strand = &c->strands[value->id];
        int extracted = (int)MIN(wanted, value->type.count - strand->extracted);
        if (!is_scalar_code || !is_vector(c, value))
            continue;
        strand->extracted += extracted;
        web_of(c, value)->gain -= extracted;
    }
}

/* Returns whether it dropped any web. */
static bool run_round(VectorChooser *c)
{
    for (int i = 0; i < c->candidates.count; i++)
        c->strands[c->candidates.at[i]->id].gain = c->strands[c->candidates.at[i]->id].extracted =
            0;
    for (int i = 0; i < c->steps.count; i++)
        weigh_step(c, c->steps.at[i]);
    bool dropped = false;
    for (int i = 0; i < c->candidates.count; i++) {
        ValuePlan *planned = plan_of(c->plan, c->candidates.at[i]);
        bool drops = planned->is_vector &&
                     web_of(c, c->candidates.at[i])->gain < c->tuning->registers.min_vector_gain;
        planned->is_vector &= !drops;
        dropped |= drops;
    }
    return dropped;
}

void choose_vectors(Arena *arena, Plan *plan)
{
    if (plan->target->can.vector_bytes == 0)
        return;
    VectorChooser c = {plan, plan->target->tuning,
                       .strands = NEW_ARRAY(arena, Strand, plan->function->value_count)};
    collect(arena, &c, plan->body);
    for (int round = 0; round < ROUNDS && run_round(&c);)
        round++;
}
