/* Decides which values are stored, and which share a loop.
 *
 * One backward sweep: an op is decided when all its users have been. Each user belongs to a group
 * (a future step), and reads the op's result through an index map. A computed value is fused into
 * a group only if that evaluates it at one index for each point of the loop; views, which cost
 * nothing, are fused into every user.
 *
 * Each group has a level, above that of every group that reads it. Only groups of one level merge,
 * so no merge can close a cycle. */
#include "passes/planning.h"

#include "base/numbers.h"

enum {
    MAX_GROUP_SIZE = 1000, /* in operations and operands; it also bounds the lowering's recursion */
    MAX_USES = 12,         /* distinct ones; a value with more is simply stored */
    MAX_VIEW_CHAIN = 12,
    MAX_FUSED_FOLD = 4,     /* a longer fold wants a loop nest shaped for it alone */
    MAX_COPIES = 16,        /* of a value's code, for the short folds that read it */
    MIN_SPARSENESS = 4,     /* a take that reads so small a share computes just that */
    MAX_FUSED_PIECES = 8,   /* each piece of a concatenation gets its own copy of the nest */
    MAX_RECOMPUTED_OPS = 3, /* for large values that are made from small ones */
    MIN_RECOMPUTED_COUNT = 4096,
    NEVER_RECOMPUTED = MAX_RECOMPUTED_OPS + 1,
};

typedef struct Group {
    struct Group *merged_into;
    Step *step;
    int level;
} Group;

#define SAME_INDEX UINT64_C(0)

typedef struct {
    Group *group;
    uint64_t map; /* names the chain of views between the group's loop and the value */
    bool opaque;  /* the group reads elements repeatedly, or cannot take in a producer */
    int copies;   /* of the value's code in the group, beyond the first */
} Use;

typedef struct {
    VEC(Use) uses;
    int level;         /* the highest of its users' */
    bool scattered;    /* it has more uses than are listed */
    bool must_store;   /* some user needs it in its home */
    int view_chain;    /* views between it and a value that is not one */
    int recompute_ops; /* to make it from broadcasts and iotas */
    Value *viewed;     /* the value under those views */
    Group *group;      /* that stores it */
} Usage;

typedef struct {
    Arena *arena;
    Plan *plan;
    Usage *usages;
    Group *owners[MAX_NESTING + 2]; /* by depth: the group whose region is being fused */
    const Block *block;
} Fuser;

static Usage *usage_of(const Fuser *f, const Value *value)
{
    return &f->usages[value->id];
}

static Group *find_group(Group *group)
{
    while (group->merged_into) {
        if (group->merged_into->merged_into)
            group->merged_into = group->merged_into->merged_into;
        group = group->merged_into;
    }
    return group;
}

static bool is_view(const Op *op)
{
    return op->code == OP_VIEW || op->code == OP_RESHAPE;
}

static bool repeats_elements(const Op *view)
{
    TensorType type = view->results[0].type;
    for (int d = 0; d < type.rank; d++)
        if (type.dims[d] > 1 && view->attrs[VIEW_STRIDES].at[d] == 0)
            return true;
    return type.count > view->operands[0]->type.count;
}

/* ---- A forward survey ---- */

static int count_recompute_ops(const Fuser *f, const Op *op)
{
    if (op->code == OP_IOTA)
        return 0;
    if (op->code == OP_VIEW && op->results[0].type.count / 8 >= op->operands[0]->type.count) {
        int operand = usage_of(f, op->operands[0])->recompute_ops;
        return operand == NEVER_RECOMPUTED ? 0 : operand;
    }
    if (is_view(op))
        return usage_of(f, op->operands[0])->recompute_ops;
    if (!op_is(op, OP_ELEMENTWISE) || op_is(op, OP_COSTLY) ||
        op->results[0].type.count < MIN_RECOMPUTED_COUNT)
        return NEVER_RECOMPUTED;
    int ops = 1;
    for (int i = 0; i < op->operand_count; i++)
        if (op->operands[i]->type.rank > 0)
            ops += usage_of(f, op->operands[i])->recompute_ops;
    return MIN(ops, NEVER_RECOMPUTED);
}

static void survey_value(Fuser *f, Value *value)
{
    Usage *usage = usage_of(f, value);
    const Op *op = value->op;
    usage->viewed = value;
    usage->recompute_ops = op ? count_recompute_ops(f, op) : NEVER_RECOMPUTED;
    if (!op || !is_view(op))
        return;
    const Usage *operand = usage_of(f, op->operands[0]);
    usage->must_store = operand->view_chain == MAX_VIEW_CHAIN;
    if (!usage->must_store) {
        usage->view_chain = operand->view_chain + 1;
        usage->viewed = operand->viewed;
    }
}

static void survey_block(Fuser *f, const Block *block)
{
    for (int i = 0; i < block->argument_count; i++)
        survey_value(f, &block->arguments[i]);
    for (int at = 0; at < block->ops.count; at++) {
        const Op *op = block->ops.at[at];
        for (int i = 0; i < op->result_count; i++)
            survey_value(f, &op->results[i]);
        for (int i = 0; i < op->operand_count; i++)
            if (is_updated_operand(op, i))
                placement_of(f->plan, usage_of(f, op->operands[i])->viewed)->updated = true;
        for (int i = 0; i < op->region_count; i++)
            survey_block(f, op->regions[i]);
    }
}

/* ---- Uses ---- */

static void add_use(Fuser *f, Value *value, Use use)
{
    if (value->block != f->block)
        use = (Use){f->owners[value->block->depth], .opaque = true};
    use.group = find_group(use.group);
    Usage *usage = usage_of(f, value);
    usage->level = MAX(usage->level, use.group->level);
    for (int i = 0; i < usage->uses.count; i++) {
        Use *known = &usage->uses.at[i];
        if (find_group(known->group) == use.group && known->map == use.map) {
            known->opaque |= use.opaque;
            return;
        }
    }
    if (usage->uses.count < MAX_USES)
        PUSH(f->arena, usage->uses, use);
    else
        usage->scattered = true;
}

static bool is_fill(const Fuser *f, const Value *value)
{
    const Value *viewed = usage_of(f, value)->viewed;
    return viewed->type.count == 1 || (viewed->op && viewed->op->operand_count == 0);
}

/* The group needs the bytes of `value`. If it copies them anyway, a mere fill is better redone. */
static void use_whole(Fuser *f, Value *value, Group *group, bool copies)
{
    add_use(f, value, (Use){group, .opaque = true});
    if (copies && is_fill(f, value))
        return;
    while (defined_by(value, OP_RESHAPE) &&
           home_for(value->type) == home_for(value->op->operands[0]->type))
        value = value->op->operands[0];
    usage_of(f, value)->must_store = true;
}

static uint64_t hash_ints(uint64_t hash, const int64_t *numbers, int count)
{
    for (int i = 0; i < count; i++)
        hash = hash_mix(hash, (uint64_t)numbers[i]);
    return hash_mix(hash, (uint64_t)count);
}

/* How a group reads operand `i` of `op`, given how it reads the result. Were two maps to get one
 * name, a value would be computed twice, and no worse. */
static Use use_through(const Op *op, int i, Use use)
{
    TensorType type = op->results[0].type;
    if (op_is(op, OP_ELEMENTWISE) || op->code == OP_RESHAPE || (op->code == OP_OVERLAY && i == 0))
        return use;
    if (op->code == OP_TAKE && i > 0)
        return use;
    int64_t share = op->operands[i]->type.count / type.count;
    if (op->code == OP_FOLD && share > 1 && share <= MAX_FUSED_FOLD)
        use.copies = MIN((use.copies + 1) * (int)share - 1, MAX_COPIES);
    use.opaque |= use.copies == MAX_COPIES || (op->code == OP_TAKE && share < MIN_SPARSENESS) ||
                  (op->code == OP_VIEW && repeats_elements(op));
    for (int start = 1; op->code == OP_TAKE && start < op->operand_count; start++)
        use.map = hash_mix(use.map, (uint64_t)op->operands[start]->id);
    use.map = hash_mix(use.map + op->code, (uint64_t)i);
    use.map = hash_ints(use.map, type.dims, type.rank);
    for (int a = 0; a < op->attr_count; a++)
        use.map = hash_ints(use.map, op->attrs[a].at, op->attrs[a].count);
    use.map |= 1;
    return use;
}

static void use_operands(Fuser *f, const Op *op, Use use)
{
    find_group(use.group)->step->size += 1 + op->operand_count;
    for (int i = 0; i < op->operand_count; i++)
        add_use(f, op->operands[i], use_through(op, i, use));
}

/* ---- Decisions ---- */

static Group *new_group(Fuser *f, StepKind kind, const Op *op, int position, int level)
{
    Group *group = NEW(f->arena, Group);
    group->step = NEW(f->arena, Step);
    *group->step = (Step){.kind = kind, .op = op, .position = position};
    group->level = level;
    return group;
}

static void store_in(Fuser *f, Value *value, Group *group)
{
    placement_of(f->plan, value)->home = home_for(value->type);
    usage_of(f, value)->group = group;
}

static bool owns_loops(const Op *op)
{
    return op_is(op, OP_CONTROL) || op->code == OP_PUT || op->code == OP_SCAN ||
           op->code == OP_SORT || op->code == OP_ORDER || op->code == OP_MATMUL;
}

/* A small part of an array that is updated in place is read now, ahead of the update. */
static bool reads_before_update(const Fuser *f, const Op *op)
{
    if (op->code != OP_VIEW && op->code != OP_TAKE)
        return false;
    const Value *source = usage_of(f, op->operands[0])->viewed;
    return placement_of(f->plan, source)->updated && home_for(source->type) == HOME_MEMORY &&
           op->results[0].type.count <= source->type.count / 2;
}

static bool stands_alone(const Fuser *f, const Op *op)
{
    if (owns_loops(op) || op->code == OP_REDUCE || op->code == OP_STORE || op->result_count > 1)
        return true;
    if (!f->plan->fuse_loops && !is_view(op))
        return true;
    if (op->code == OP_FOLD)
        return op->operands[0]->type.count > MAX_FUSED_FOLD * op->results[0].type.count;
    if (op->code == OP_CONCATENATE)
        return op->operand_count > MAX_FUSED_PIECES;
    return reads_before_update(f, op);
}

static bool is_free(const Fuser *f, const Op *op)
{
    const Usage *usage = usage_of(f, op->results);
    return !usage->must_store && (is_view(op) || usage->recompute_ops <= MAX_RECOMPUTED_OPS);
}

static void fuse_into_all_users(Fuser *f, const Op *op)
{
    const Usage *usage = usage_of(f, op->results);
    for (int i = 0; i < usage->uses.count; i++)
        use_operands(f, op, usage->uses.at[i]);
    for (int i = 0; usage->scattered && i < op->operand_count; i++) {
        Usage *operand = usage_of(f, op->operands[i]);
        if (op->operands[i]->block == f->block)
            operand->level = MAX(operand->level, usage->level);
        operand->scattered = true;
    }
}

/* Merges the value's first users into one nest, if they all read it where they write. */
static Group *merge_first_users(const Usage *usage)
{
    Group *groups[MAX_USES];
    int count = 0;
    int size = 0;
    for (int i = 0; i < usage->uses.count; i++) {
        Use use = usage->uses.at[i];
        Group *group = find_group(use.group);
        if (group->level < usage->level)
            continue;
        if (use.opaque || use.map != SAME_INDEX || group->step->kind != STEP_NEST)
            return NULL;
        int known = 0;
        while (known < count && groups[known] != group)
            known++;
        if (known == count) {
            groups[count++] = group;
            size += group->step->size;
        }
    }
    if (count == 0 || size > MAX_GROUP_SIZE)
        return NULL;
    for (int i = 1; i < count; i++) {
        groups[i]->merged_into = groups[0];
        groups[0]->step->position = MAX(groups[0]->step->position, groups[i]->step->position);
    }
    groups[0]->step->size = size;
    return groups[0];
}

static bool has_one_reader(const Usage *usage)
{
    Use first = usage->uses.at[0];
    for (int i = 0; i < usage->uses.count; i++) {
        Use use = usage->uses.at[i];
        if (use.opaque || use.map != first.map || find_group(use.group) != find_group(first.group))
            return false;
    }
    return !usage->must_store;
}

static bool try_fusing(Fuser *f, const Op *op)
{
    const Usage *usage = usage_of(f, op->results);
    if (is_free(f, op)) {
        fuse_into_all_users(f, op);
        return true;
    }
    if (usage->scattered || home_for(op->results[0].type) == HOME_SSA)
        return false;
    Group *nest = merge_first_users(usage);
    Use use = nest ? (Use){nest, SAME_INDEX, false, 0} : usage->uses.at[0];
    if (!has_one_reader(usage)) {
        if (!nest)
            return false;
        store_in(f, op->results, nest);
    } else if (find_group(use.group)->step->size > MAX_GROUP_SIZE) {
        return false;
    }
    use_operands(f, op, use);
    return true;
}

/* Only the window of a put becomes vectors, and its producers would be held to the same. */
static bool has_window(const Op *put)
{
    TensorType type = put->operands[put->result_count]->type;
    for (int d = 0; d < type.rank; d++)
        if (type.dims[d] > 1 && put->attrs[VIEW_STRIDES].at[d] != 0)
            return true;
    return false;
}

static void use_operands_of_own(Fuser *f, const Op *op, Group *group)
{
    bool opaque = op->code == OP_PUT ? !has_window(op) : op->code != OP_ORDER;
    group->step->size = 1 + op->operand_count;
    for (int i = 0; i < op->operand_count; i++) {
        if (is_updated_operand(op, i))
            use_whole(f, op->operands[i], group, true);
        else if (op->code == OP_MATMUL || op->code == OP_CALL || op->code == OP_CUSTOM_CALL)
            use_whole(f, op->operands[i], group, false);
        else
            add_use(f, op->operands[i], (Use){group, SAME_INDEX, opaque, 0});
    }
}

static Sequence *fuse_block(Fuser *f, const Block *block);

static void give_own_group(Fuser *f, const Op *op, int position)
{
    int level = 0;
    for (int i = 0; i < op->result_count; i++)
        level = MAX(level, usage_of(f, &op->results[i])->level);
    StepKind kind = owns_loops(op)                              ? STEP_OWN
                    : home_for(op->results[0].type) == HOME_SSA ? STEP_SCALARS
                                                                : STEP_NEST;
    Group *group = new_group(f, kind, op, position, level + 1);
    for (int i = 0; i < op->result_count; i++)
        store_in(f, &op->results[i], group);
    if (kind == STEP_OWN)
        use_operands_of_own(f, op, group);
    else
        use_operands(f, op, (Use){group, SAME_INDEX, false, 0});

    f->owners[f->block->depth] = group;
    group->step->region_count = op->region_count;
    group->step->regions = NEW_ARRAY(f->arena, Sequence *, op->region_count);
    for (int i = 0; i < op->region_count; i++)
        group->step->regions[i] = fuse_block(f, op->regions[i]);
}

static bool is_needed(const Fuser *f, const Op *op)
{
    for (int i = 0; i < op->result_count; i++)
        if (usage_of(f, &op->results[i])->uses.count > 0 && op->results[i].type.count > 0)
            return true;
    return false;
}

static void fuse_op(Fuser *f, const Op *op, int position)
{
    if (!is_needed(f, op) || op->code == OP_CONSTANT)
        return;
    if (op->code == OP_UNDEFINED && !usage_of(f, op->results)->must_store)
        return;
    if (stands_alone(f, op) || !try_fusing(f, op))
        give_own_group(f, op, position);
}

static void collect_steps(Fuser *f, Sequence *sequence)
{
    const Block *block = sequence->block;
    for (int at = 0; at < block->ops.count; at++) {
        const Op *op = block->ops.at[at];
        for (int i = 0; i < op->result_count; i++) {
            Value *value = &op->results[i];
            if (!usage_of(f, value)->group)
                continue;
            Step *step = find_group(usage_of(f, value)->group)->step;
            if (step->results.count == 0)
                PUSH(f->arena, sequence->steps, step);
            PUSH(f->arena, step->results, value);
            placement_of(f->plan, value)->step = step;
        }
    }
}

static Sequence *fuse_block(Fuser *f, const Block *block)
{
    const Block *outer = f->block;
    f->block = block;
    Group *yield = new_group(f, STEP_YIELD, NULL, block->ops.count, 0);
    for (int i = 0; i < block->yield_count; i++)
        use_whole(f, block->yields[i], yield, true);
    for (int at = block->ops.count - 1; at >= 0; at--)
        fuse_op(f, block->ops.at[at], at);
    for (int i = 0; i < block->argument_count; i++)
        placement_of(f->plan, &block->arguments[i])->home = home_for(block->arguments[i].type);
    f->block = outer;

    Sequence *sequence = NEW(f->arena, Sequence);
    sequence->block = block;
    collect_steps(f, sequence);
    PUSH(f->arena, sequence->steps, yield->step);
    return sequence;
}

Plan *fuse(Arena *arena, const Function *function, const Signature *signature, bool fuse_loops)
{
    Plan *plan = NEW(arena, Plan);
    plan->function = function;
    plan->signature = signature;
    plan->fuse_loops = fuse_loops;
    plan->placements = NEW_ARRAY(arena, Placement, function->value_count);

    Fuser f = {arena, plan, .usages = NEW_ARRAY(arena, Usage, function->value_count)};
    survey_block(&f, function->body);
    plan->body = fuse_block(&f, function->body);
    find_reads(arena, plan);
    return plan;
}
