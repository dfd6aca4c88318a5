/* Loops and branches. Their carries and results are flattened into registers here. */
#include "kernel/build/graph.h"

/* ---- Scopes ---- */

KScope *k_open_scope(KBuilder *k, KValue control, bool hoists)
{
    KScope *parent = k->scope;
    KScope *scope = NEW(k->arena, KScope);
    *scope = (KScope){.parent = parent,
                      .floor = hoists ? parent->floor : scope,
                      .routine = k->routine,
                      .control = control,
                      .depth = parent ? parent->depth + 1 : 1,
                      .open = true,
                      .unreached = parent && parent->unreached};
    k->scope = scope;
    return scope;
}

void k_close_scope(KBuilder *k)
{
    k->scope->open = false;
    k->scope->ended = true;
    k->scope = k->scope->parent;
}

static void open_block(KBuilder *k, KValue control, KRuns runs)
{
    bool branches = k_inst(k, control)->op == K_IF;
    KScope *scope =
        k_open_scope(k, control, runs == K_RUNS_ONCE || (runs == K_RUNS_MAYBE && !branches));
    scope->unreached |= runs == K_RUNS_NEVER;
}

/* Moves the code of a block that runs exactly once to the end of the current one. */
static void splice(KBuilder *k, const KScope *block)
{
    KNode *first = NULL;
    for (KValue value = block->last; value; value = first->previous) {
        first = k_node(k, value);
        first->scope = k->scope;
        if (!k_op_is(first->inst.op, K_HAS_BLOCKS))
            continue;
        const KValues *results = &first->inst.control->results;
        for (int i = 0; i < results->count; i++)
            k_node(k, results->at[i])->scope = k->scope;
    }
    if (first) {
        first->previous = k->scope->last;
        k->scope->last = block->last;
    }
}

int k_current_depth(const KBuilder *k)
{
    return k->scope->depth;
}

void k_enter_outer(KBuilder *k, int depth)
{
    PUSH(k->arena, k->inner_scopes, k->scope);
    for (; k->scope->depth > depth && k->scope->parent; k->scope = k->scope->parent)
        k->scope->open = false;
    k->routine = k->scope->routine;
}

void k_leave_outer(KBuilder *k)
{
    KScope *inner = k->inner_scopes.at[--k->inner_scopes.count];
    for (KScope *scope = inner; scope != k->scope; scope = scope->parent)
        scope->open = true;
    k->scope = inner;
    k->routine = inner->routine;
}

/* ---- Tuples and wide values, as lists of registers ---- */

/* Lists the registers of `value`, after giving it the types of `shape`. */
static void flatten(KBuilder *k, KValue value, KValue shape, KValues *out)
{
    const KInst *like = k_inst(k, shape);
    if (like->op != K_TUPLE)
        value = k_coerce(k, value, like->type);
    if (like->op != K_TUPLE && like->op != K_PAIR) {
        PUSH(k->arena, *out, value);
        return;
    }
    assert(k_inst(k, value)->op == like->op);
    for (int i = 0; i < 2; i++)
        flatten(k, k_inst(k, value)->args[i], like->args[i], out);
}

static KValues flatten_all(KBuilder *k, const KValue *values, KValues shapes)
{
    KValues registers = k_reserve_values(k, shapes.count);
    for (int i = 0; i < shapes.count; i++)
        flatten(k, values[i], shapes.at[i], &registers);
    return registers;
}

static KValue regroup(KBuilder *k, KValue shape, const KValue **next)
{
    const KInst *like = k_inst(k, shape);
    if (like->op != K_TUPLE && like->op != K_PAIR)
        return *(*next)++;
    KValue first = regroup(k, like->args[0], next);
    KValue second = regroup(k, like->args[1], next);
    return like->op == K_TUPLE ? k_tuple(k, first, second) : k_pair(k, first, second);
}

static void regroup_all(KBuilder *k, const KValue *registers, KValues shapes, KValue *out)
{
    for (int i = 0; i < shapes.count; i++)
        out[i] = regroup(k, shapes.at[i], &registers);
}

/* Some value with the types that both `a` and `b` can take. */
static KValue common_shape(KBuilder *k, KValue a, KValue b)
{
    if (k_inst(k, a)->op != K_TUPLE) {
        KType type = k_common_type(k, a, b);
        return k_same_type(type, k_type(k, a)) ? a : b;
    }
    KValue first = common_shape(k, k_field(k, a, 0), k_field(k, b, 0));
    return k_tuple(k, first, common_shape(k, k_field(k, a, 1), k_field(k, b, 1)));
}

/* ---- What all controls share ---- */

static KValues copy_values(KBuilder *k, int count, const KValue *values)
{
    KValues copy = k_reserve_values(k, count);
    for (; copy.count < count; copy.count++)
        copy.at[copy.count] = values[copy.count];
    return copy;
}

KValue k_new_control(KBuilder *k, KOp op, KType type)
{
    KInst inst = {.op = op, .type = type, .control = &NEW(k->arena, KDraft)->control};
    return k_new_node(k, &inst, k->scope);
}

static KInst *begin_control(KBuilder *k, KOp op, KRuns runs, int count, const KValue *values)
{
    KOpenControl open = {.control = k_new_control(k, op, k_type_of(K_VOID, 1)),
                         .runs = runs,
                         .values = copy_values(k, count, values)};
    PUSH(k->arena, k->controls, open);
    return &k_node(k, open.control)->inst;
}

static KOpenControl *innermost(const KBuilder *k, KOp op)
{
    KOpenControl *open = &k->controls.at[k->controls.count - 1];
    assert(k->scope->control == open->control && k_inst(k, open->control)->op == op);
    (void)op;
    return open;
}

static KValue add_port(KBuilder *k, KOp op, KType type, KValue control, int place, KValues *list)
{
    KInst inst = {.op = op, .type = type, .args = {control}, .imm = place};
    KValue value = k_new_node(k, &inst, k->scope);
    PUSH(k->arena, *list, value);
    return value;
}

/* ---- Loops ---- */

const char *k_set_title(KBuilder *k, const char *title)
{
    const char *before = k->title;
    k->title = title;
    return before;
}

static void open_loop(KBuilder *k, KValue *carries)
{
    KOpenControl open = k->controls.at[k->controls.count - 1];
    KControl *control = k_inst(k, open.control)->control;
    KValues *parameters = &control->blocks[0].parameters;
    control->title = k->title;
    control->inputs = flatten_all(k, carries, open.values);
    open_block(k, open.control, open.runs);
    if (k_inst(k, open.control)->op == K_FOR)
        add_port(k, K_PARAMETER, k_type_of(K_I64, 1), open.control, -1, parameters);
    if (open.runs == K_RUNS_ONCE || !open.values.count)
        return;
    int first = parameters->count;
    for (int i = 0; i < control->inputs.count; i++)
        add_port(k, K_PARAMETER, k_type(k, control->inputs.at[i]), open.control, i, parameters);
    regroup_all(k, parameters->at + first, open.values, carries);
}

/* The values after a loop that has just joined its block. */
static KValues loop_results(KBuilder *k, KValue loop, KValues yields)
{
    KControl *control = k_inst(k, loop)->control;
    const KValues *parameters = &control->blocks[0].parameters;
    KValues after = copy_values(k, control->inputs.count, control->inputs.at);
    for (int i = 0; i < after.count; i++) {
        KValue input = control->inputs.at[i];
        KValue parameter = parameters->at[parameters->count - after.count + i];
        KValue result = add_port(k, K_RESULT, k_type(k, input), loop, i, &control->results);
        if (yields.at[i] == parameter || yields.at[i] == input) {
            KInst *carry = &k_node(k, parameter)->inst;
            carry->op = K_ALIAS;
            carry->args[0] = input;
        } else {
            after.at[i] = result;
        }
    }
    return after;
}

static void end_loop(KBuilder *k, KOp op, KValue *carries)
{
    KOpenControl open = *innermost(k, op);
    KDraft *draft = k_draft(k, open.control);
    int body = op == K_WHILE;
    KValues after = flatten_all(k, carries, open.values);
    KScope *scope = k->scope;
    draft->control.blocks[body].yields = after;
    draft->last[body] = scope->last;
    k_close_scope(k);
    k->controls.count--;
    if (open.runs == K_RUNS_ONCE) {
        splice(k, scope);
    } else if (open.runs == K_RUNS_NEVER) {
        after = draft->control.inputs;
    } else {
        k_link(k, open.control);
        after = loop_results(k, open.control, after);
    }
    regroup_all(k, after.at, open.values, carries);
}

static KRuns count_trips(KRange begin, KRange end, int64_t step)
{
    if (begin.low >= end.high)
        return K_RUNS_NEVER;
    bool once = begin.high < end.low && (uint64_t)end.high - (uint64_t)begin.low <= (uint64_t)step;
    return once ? K_RUNS_ONCE : K_RUNS_MAYBE;
}

KValue k_begin_for(KBuilder *k, KValue begin, KValue end, int64_t step, int count, KValue *carries)
{
    assert(step > 0);
    begin = k_widen(k, begin);
    end = k_widen(k, end);
    KRange first = k_range(k, begin);
    KRange limit = k_range(k, end);
    KRuns runs = count_trips(first, limit, step);
    KInst *loop = begin_control(k, K_FOR, runs, count, carries);
    loop->args[0] = begin;
    loop->args[1] = end;
    loop->imm = step;
    open_loop(k, carries);
    if (runs != K_RUNS_MAYBE)
        return begin;

    KValue index = loop->control->blocks[0].parameters.at[0];
    KRange range = {first.low, limit.high - 1};
    if (first.low == first.high)
        range.high -= (int64_t)(((uint64_t)range.high - (uint64_t)range.low) % (uint64_t)step);
    k_node(k, index)->range = range;
    return index;
}

void k_end_for(KBuilder *k, KValue *carries)
{
    end_loop(k, K_FOR, carries);
}

void k_begin_while(KBuilder *k, int count, KValue *carries)
{
    begin_control(k, K_WHILE, K_RUNS_MAYBE, count, carries);
    open_loop(k, carries);
}

void k_while_test(KBuilder *k, KValue condition)
{
    KDraft *draft = k_draft(k, innermost(k, K_WHILE)->control);
    condition = k_coerce(k, condition, k_type_of(K_MASK32, 1));
    PUSH(k->arena, draft->control.blocks[0].yields, condition);
    draft->last[0] = k->scope->last;
    k->scope->last = 0;
}

void k_end_while(KBuilder *k, KValue *carries)
{
    end_loop(k, K_WHILE, carries);
}

/* ---- Branches ---- */

void k_begin_if(KBuilder *k, KValue condition, bool rare)
{
    condition = k_coerce(k, condition, k_type_of(K_MASK32, 1));
    KRuns runs = K_RUNS_MAYBE;
    int64_t holds;
    if (k_is_constant(k, condition, &holds))
        runs = holds ? K_RUNS_ONCE : K_RUNS_NEVER;
    KInst *branch = begin_control(k, K_IF, runs, 0, NULL);
    branch->args[0] = condition;
    branch->imm = rare;
    open_block(k, k->controls.at[k->controls.count - 1].control, runs);
}

void k_else(KBuilder *k, int count, const KValue *yields)
{
    static const KRuns otherwise[] = {
        [K_RUNS_MAYBE] = K_RUNS_MAYBE, [K_RUNS_ONCE] = K_RUNS_NEVER, [K_RUNS_NEVER] = K_RUNS_ONCE};
    KOpenControl *open = innermost(k, K_IF);
    open->values = copy_values(k, count, yields);
    open->first = k->scope;
    k_close_scope(k);
    open_block(k, open->control, otherwise[open->runs]);
}

static KValues branch_results(KBuilder *k, KValue branch)
{
    KControl *control = k_inst(k, branch)->control;
    KValues first = control->blocks[0].yields;
    KValues second = control->blocks[1].yields;
    KValues after = copy_values(k, first.count, first.at);
    for (int i = 0; i < after.count; i++) {
        KValue result = add_port(k, K_RESULT, k_type(k, first.at[i]), branch, i, &control->results);
        k_node(k, result)->range = k_union(k_range(k, first.at[i]), k_range(k, second.at[i]));
        if (first.at[i] != second.at[i])
            after.at[i] = result;
    }
    return after;
}

void k_end_if(KBuilder *k, KValue *yields)
{
    if (!innermost(k, K_IF)->first)
        k_else(k, 0, NULL);
    KOpenControl open = k->controls.at[--k->controls.count];
    KDraft *draft = k_draft(k, open.control);
    KValues shapes = copy_values(k, open.values.count, open.values.at);
    for (int i = 0; i < shapes.count; i++)
        shapes.at[i] = common_shape(k, shapes.at[i], yields[i]);

    /* Only now are the types known, so the first branch opens again to convert its values. */
    KScope *scopes[2] = {open.first, k->scope};
    for (int side = 1; side >= 0; side--) {
        k->scope = scopes[side];
        k->scope->open = true;
        draft->control.blocks[side].yields = flatten_all(k, side ? yields : open.values.at, shapes);
        draft->last[side] = k->scope->last;
        k_close_scope(k);
    }
    if (open.runs == K_RUNS_MAYBE) {
        k_link(k, open.control);
        regroup_all(k, branch_results(k, open.control).at, shapes, yields);
    } else {
        int taken = open.runs == K_RUNS_NEVER;
        splice(k, scopes[taken]);
        regroup_all(k, draft->control.blocks[taken].yields.at, shapes, yields);
    }
}
