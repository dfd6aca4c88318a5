/* Partitions an op by its dimension map: chooses how to cut its work, brings its operands into that
 * form, and combines partial results. Whatever the map leaves out is gathered, which is always
 * right. */
#include "base/numbers.h"
#include "passes/partition/factors.h"
#include "passes/partition/partitioner.h"
#include "tensor/arrays.h"
#include "tensor/combiners.h"

static bool is_contraction(const Op *op)
{
    return op->code == OP_DOT || op->code == OP_CONVOLUTION;
}

/* The operand in which a product is taken to be linear: the first that is unreduced, if any. */
static int linear_factor(const Op *op, const Spread *held)
{
    bool is_product = op->code == OP_MULTIPLY || is_contraction(op);
    return is_product ? !held[0].unreduced : -1;
}

static bool passes_sums(const Op *op, const Spread *held, int operand)
{
    return adds_through(op, operand) || operand == linear_factor(op, held);
}

/* The digits along which the operands' addends can go through the op without being summed. */
static DigitSet passing_sums(const Partitioner *p, const Op *op, const Spread *held)
{
    DigitSet passing = 0;
    for (int i = 0; i < op->operand_count; i++)
        if (held[i].unreduced && !passing && passes_sums(op, held, i))
            passing = held[i].unreduced;
    return passing & ~p->scope.manual;
}

/* Whether the partial results of the op are addends. */
static bool gives_addends(const Op *op)
{
    return op->code != OP_REDUCE || adds_through(op, 0);
}

/* Whether partial sums start from that operand, which must then count once in all. */
static bool starts_sums(const Op *op, int operand)
{
    return gives_addends(op) &&
           ((op->code == OP_REDUCE && operand == 1) || (op->code == OP_SCATTER && operand == 0));
}

static void plan_spreads(const Partitioner *p, LocalOp *local, const Spread *given)
{
    const Op *op = local->op;
    DimensionMap map = dimension_map(p->builder.arena, op);
    DigitSet passing = passing_sums(p, op, given);
    const Digits *cuts =
        choose_cuts(p->numbering, &map, given, op->operand_count, p->scope.manual | passing);
    for (int factor = 0; factor < map.factors.count; factor++)
        if (map.factors.at[factor].role == FACTOR_REDUCED)
            append_digits(&local->reduced, cuts[factor]);
    for (int i = 0; i < map.tensor_count; i++) {
        Spread *spread = &local->spreads[i];
        *spread = whole_spread(p->builder.arena, map.types[i].rank);
        for (int d = 0; d < spread->rank; d++)
            spread->dims[d] = dimension_cuts(p->numbering, &map, cuts, map.dims[i][d]);
        bool is_result = i >= op->operand_count;
        if (is_result || passes_sums(op, given, i))
            spread->unreduced = passing;
        if (is_result ? gives_addends(op) : starts_sums(op, i))
            spread->unreduced |= digit_set(local->reduced);
    }
}

/* An operand may be cut otherwise than wished only because the op before needed that. A product
 * would then gather its other operand to suit, so it takes the wish instead. */
static Spread offered_spread(const Partitioner *p, const Op *op, const Value *operand)
{
    Spread held = p->shards[operand->id]->spread, wish = wished(p, operand);
    bool is_recut = spread_digits(held) == spread_digits(wish) && held.unreduced == wish.unreduced;
    return is_contraction(op) && is_recut ? wish : held;
}

static void plan_op(const Partitioner *p, LocalOp *local)
{
    const Op *op = local->op;
    int count = op->operand_count + op->result_count;
    Spread *given = local->spreads = NEW_ARRAY(p->builder.arena, Spread, count);
    DigitSet digits = 0;
    for (int i = 0; i < count; i++) {
        const Value *old = op_tensor(op, i);
        given[i] = i < op->operand_count ? offered_spread(p, op, old) : wished(p, old);
        digits |= spread_digits(given[i]);
    }
    if (digits) {
        local->spreads = NEW_ARRAY(p->builder.arena, Spread, count);
        plan_spreads(p, local, given);
    }
}

static void fetch_operands(Partitioner *p, LocalOp *local)
{
    const Op *op = local->op;
    int count = op->operand_count + op->result_count;
    local->types = NEW_ARRAY(p->builder.arena, TensorType, count);
    local->operands = NEW_ARRAY(p->builder.arena, Value *, count);
    local->results = local->operands + op->operand_count;
    for (int i = 0; i < count; i++)
        local->types[i] = shard_type(p->numbering, op_tensor(op, i)->type, local->spreads[i]);
    for (int i = 0; i < op->operand_count; i++)
        local->operands[i] = shard_as(p, op->operands[i], local->spreads[i]);
}

OpSpec local_spec(const LocalOp *local)
{
    const Op *op = local->op;
    OpSpec spec = spec_of(op);
    spec.operands = local->operands;
    spec.sharding = NULL;
    if (op->result_count == 1)
        spec.type = local->types[op->operand_count];
    return spec;
}

void build_local(Partitioner *p, LocalOp *local, OpSpec spec)
{
    Block **regions = NEW_ARRAY(p->builder.arena, Block *, spec.region_count);
    for (int r = 0; r < spec.region_count; r++)
        regions[r] = partition_scalar_region(p, local->op, r);
    spec.regions = regions;
    Op *built = build_op(&p->builder, &spec);
    for (int i = 0; i < built->result_count; i++)
        local->results[i] = &built->results[i];
}

Ints *copied_attrs(Arena *arena, const Op *op)
{
    return arena_copy(arena, op->attrs, op->attr_count, sizeof(Ints));
}

/* Narrow floats are rounded once, when the sum is whole. */
static void local_contraction(Partitioner *p, LocalOp *local)
{
    const Op *op = local->op;
    OpSpec spec = local_spec(local);
    if (local->reduced.count > 0)
        spec.type.element = accumulation_element(spec.type.element);
    int64_t groups = 1;
    if (op->code == OP_CONVOLUTION) {
        int attr = op_number(op, CONV_BATCH_GROUPS) > 1 ? CONV_BATCH_GROUPS : CONV_FEATURE_GROUPS;
        Digits cuts = local->spreads[1].dims[op->attrs[CONV_KERNEL_LAYOUT].at[LAYOUT_BATCH]];
        groups = ceil_div(op_number(op, attr), parts_of(p->numbering, cuts));
        Ints *attrs = copied_attrs(p->builder.arena, op);
        attrs[attr] = one_int(&groups);
        spec.attrs = attrs;
    }
    build_local(p, local, spec);
}

/* Gathers the results of reducing the dimensions `done`, each to the place of the elements behind
 * it, and reduces again. */
static void reduce_partials(Partitioner *p, LocalOp *local, Ints done)
{
    Builder *builder = &p->builder;
    TensorType shard = local->types[0];
    int64_t dims[MAX_RANK];
    for (int d = 0; d < shard.rank; d++)
        dims[d] = ints_contain(done, d) ? 1 : shard.dims[d];
    Spread gathered = spread_without(builder->arena, local->spreads[0], digit_set(local->reduced));
    for (int i = 0; i < local->op->result_count; i++) {
        Value *partial = build_reshape(builder, local->results[i], shard.rank, dims);
        local->operands[i] = reshard(p, partial, local->spreads[0], gathered);
    }
    build_local(p, local, local_spec(local));
}

/* Narrow floats are left as f32, to be rounded once. */
static Value *reduce_shard(Builder *builder, const LocalOp *local, Combiner combiner)
{
    TensorType scalar = scalar_type(accumulation_element(local->types[0].element));
    Value *operands[] = {build_convert(builder, local->operands[0], scalar.element),
                         build_convert(builder, local->operands[1], scalar.element)};
    Block *outer = builder->block;
    Block *region = builder->block = new_region(builder, 2, (TensorType[]){scalar, scalar});
    Value *pair = region->arguments;
    Value *total = build_binary(builder, combiner_ops[combiner], &pair[0], &pair[1]);
    set_yields(builder, region, 1, &total);
    builder->block = outer;
    OpSpec spec = local_spec(local);
    spec.operands = operands;
    spec.regions = &region;
    return build_op(builder, &spec)->results;
}

/* An initial value that would change the result again on each device comes last instead. */
static void reduce_by_combiner(Partitioner *p, LocalOp *local, Combiner combiner)
{
    Builder *builder = &p->builder;
    Value *initial = local->operands[1], **x = local->results;
    bool is_deferred = combiner == COMBINE_MULTIPLY || combiner == COMBINE_XOR ||
                       (combiner == COMBINE_ADD && !gives_addends(local->op));
    if (is_deferred)
        local->operands[1] = array_number(builder, accumulation_element(initial->type.element),
                                          combiner == COMBINE_MULTIPLY);
    *x = reduce_shard(builder, local, combiner);
    if (gives_addends(local->op))
        return;
    if (can_reduce_across(combiner, (*x)->type.element))
        *x = build_all_reduce(builder, *x, groups_along(p, local->reduced), combiner);
    else
        reduce_partials(p, local, local->op->attrs[ATTR_DIMS]);
    if (is_deferred)
        *x = build_binary(builder, combiner_ops[combiner], *x,
                          build_convert(builder, initial, (*x)->type.element));
}

static Block *partition_optional_body(Partitioner *p, const Block *body, Value *const *initials)
{
    Builder *builder = &p->builder;
    int count = body->yield_count;
    Block *outer = builder->block, *region = open_combiner(builder, count + 1, initials);
    for (int i = 0; i < 2 * count; i++)
        bind_shard(p, &body->arguments[i], &region->arguments[i + (i >= count)], (Spread){0});
    DigitSet manual = p->scope.manual;
    p->scope.manual = ALL_DIGITS;
    partition_ops(p, body);
    Value **both = NEW_ARRAY(builder->arena, Value *, count);
    for (int i = 0; i < count; i++)
        both[i] = whole_value(p, body->yields[i]);
    yield_optional(builder, count, both);
    p->scope.manual = manual;
    builder->block = outer;
    return region;
}

/* Reduces some dimensions of a shard. The initial values are absent, and every element present. */
static void reduce_elements(Partitioner *p, LocalOp *local, Ints dims)
{
    Builder *builder = &p->builder;
    int count = local->op->result_count, width = count + 1;
    Value **operands = NEW_ARRAY(builder->arena, Value *, 2 * (size_t)width);
    for (int i = 0; i < count; i++) {
        operands[i] = local->operands[i];
        operands[width + i] = local->operands[count + i];
    }
    Value *present = build_integer(builder, ELEMENT_BOOL, true);
    operands[count] = array_splat(builder, present, with_element(local->types[0], ELEMENT_BOOL));
    operands[width + count] = build_integer(builder, ELEMENT_BOOL, false);
    Block *region = partition_optional_body(p, local->op->regions[0], operands + width);
    OpSpec spec = local_spec(local);
    spec.attrs = &dims;
    spec.operand_count = 2 * width;
    spec.operands = operands;
    spec.regions = &region;
    Op *built = build_op(builder, &spec);
    for (int i = 0; i < count; i++)
        local->results[i] = &built->results[i];
}

/* A body need not commute, so a device may reduce only consecutive elements: those of the last
 * reduced dimension that is cut, and of the reduced ones after it. */
static Ints consecutive_dims(Arena *arena, const LocalOp *local)
{
    int64_t *dims = NEW_ARRAY(arena, int64_t, local->types[0].rank);
    int count = 0;
    for (int d = 0; d < local->types[0].rank; d++) {
        if (!ints_contain(local->op->attrs[ATTR_DIMS], d))
            continue;
        count = local->spreads[0].dims[d].count > 0 ? 0 : count;
        dims[count++] = d;
    }
    return (Ints){dims, count};
}

/* The initial values count once, when the partial results are combined. Only a search, which has a
 * faster form and which they cannot sway twice, starts from them on each device too. */
static void reduce_by_body(Partitioner *p, LocalOp *local)
{
    Ints dims = consecutive_dims(p->builder.arena, local);
    OpSpec spec = local_spec(local);
    spec.attrs = &dims;
    if (match_index_search(partition_scalar_region(p, local->op, 0), &(Combiner){0}))
        build_local(p, local, spec);
    else
        reduce_elements(p, local, dims);
    reduce_partials(p, local, dims);
}

static void local_reduce(Partitioner *p, LocalOp *local)
{
    Combiner combiner = COMBINE_ADD;
    if (local->reduced.count > 0 && region_combiner(local->op->regions[0], &combiner))
        reduce_by_combiner(p, local, combiner);
    else if (local->reduced.count > 0 && local->types[0].count > 0)
        reduce_by_body(p, local);
    else
        build_local(p, local, local_spec(local));
}

static void local_partition_id(Partitioner *p, LocalOp *local)
{
    local->results[0] = device_number(p);
}

/* Whether one device has each element of a partial result, and the others have zeros. */
static bool fetches(const Op *op)
{
    return op->code == OP_SLICE || op->code == OP_DYNAMIC_SLICE || op->code == OP_GATHER;
}

/* Completes the sums that the op left partial, unless the program wants them so. */
static void bind_result(Partitioner *p, const LocalOp *local, int index)
{
    const Value *old = &local->op->results[index];
    Spread computed = local->spreads[local->op->operand_count + index], wish = wished(p, old);
    DigitSet due = digit_set(local->reduced) & computed.unreduced & ~wish.unreduced;
    Spread spread = computed;
    spread.unreduced &= ~due;
    if (due & spread_digits(wish)) {
        spread.dims = wish.dims;
        spread.unreduced &= wish.unreduced;
    }
    Value *x = local->results[index];
    x = fetches(local->op) && due && due == computed.unreduced
            ? join_fetched(p, x, computed, spread)
            : reshard(p, x, computed, spread);
    bind_shard(p, old, build_convert(&p->builder, x, old->type.element), spread);
}

static void run_locally(Partitioner *p, LocalOp *local)
{
    static void (*const rules[OP_COUNT])(Partitioner *, LocalOp *) = {
        [OP_DOT] = local_contraction,
        [OP_CONVOLUTION] = local_contraction,
        [OP_REDUCE] = local_reduce,
        [OP_SLICE] = local_slice,
        [OP_DYNAMIC_SLICE] = local_slice,
        [OP_UPDATE_SLICE] = local_update_slice,
        [OP_GATHER] = local_gather,
        [OP_SCATTER] = local_scatter,
        [OP_CUSTOM_CALL] = local_custom_call,
        [OP_PARTITION_ID] = local_partition_id,
        [OP_ALL_REDUCE] = local_reduction_across,
        [OP_REDUCE_SCATTER] = local_reduction_across,
        [OP_ALL_GATHER] = local_exchange,
        [OP_ALL_TO_ALL] = local_exchange,
        [OP_PERMUTE] = local_exchange,
        [OP_COLLECTIVE_BROADCAST] = local_exchange,
    };
    const Op *op = local->op;
    fetch_operands(p, local);
    if (rules[op->code])
        rules[op->code](p, local);
    else
        build_local(p, local, local_spec(local));
    for (int i = 0; i < op->result_count; i++)
        bind_result(p, local, i);
}

void partition_by_map(Partitioner *p, const Op *op)
{
    LocalOp local = {.op = op};
    plan_op(p, &local);
    run_locally(p, &local);
}

void partition_as_spread(Partitioner *p, const Op *op, Spread *spreads)
{
    run_locally(p, &(LocalOp){.op = op, .spreads = spreads});
}
