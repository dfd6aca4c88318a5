/* Gives each value a wish, from what the program states, and links the wishes that are related. */
#include "passes/partition/wishes.h"

#include "base/numbers.h"
#include "passes/partition/rule_calls.h"

typedef struct {
    int64_t id;
    Wish *member; /* NULL in an empty slot */
} ShardingGroup;

typedef struct {
    Arena *arena;
    Wishes *wishes;
    Worklist work;
    Instance *instance;
    Scope scope;
    ShardingGroup *groups; /* a hash table, made when the instance needs one */
} Linker;

static Wish *wish_of(const Linker *linker, const Value *value)
{
    return &linker->instance->wishes[value->id];
}

static void open_wish(const Linker *linker, Wish *wish, TensorType type)
{
    *wish = (Wish){type, whole_spread(linker->arena, type.rank), UINT64_MAX, linker->scope.manual,
                   .may_be_unreduced = true};
}

static void open_values(const Linker *linker, const Value *values, int count)
{
    for (int i = 0; i < count; i++)
        open_wish(linker, wish_of(linker, &values[i]), values[i].type);
}

static Digits free_digits(const Linker *linker, MeshAxes axes)
{
    Numbering *numbering = &linker->wishes->numbering;
    Digits all = axes_digits(numbering, axes), digits = {0};
    for (int i = 0; i < all.count; i++)
        if (!(numbering->clashes[all.at[i]] & linker->scope.manual))
            digits.at[digits.count++] = all.at[i];
    return digits;
}

/* Takes as much of the sharding as cuts evenly. Returns whether that is all of it. */
static bool state_wish(const Linker *linker, Wish *wish, const MeshSharding *sharding)
{
    bool is_even = true;
    wish->spread.unreduced = digit_set(free_digits(linker, sharding->unreduced));
    for (int d = 0; d < wish->type.rank; d++) {
        Digits stated = free_digits(linker, sharding->dims[d]);
        wish->spread.dims[d] = usable_prefix(&linker->wishes->numbering, stated,
                                             spread_digits(wish->spread), wish->type.dims[d]);
        is_even &= wish->spread.dims[d].count == stated.count;
    }
    wish->open_dims = sharding->open_dims;
    wish->barred |= digit_set(free_digits(linker, sharding->replicated));
    wish->may_be_unreduced = false;
    return is_even;
}

static DimensionMap map_for(const Linker *linker, Wish *const *wishes, int count)
{
    TensorType *types = NEW_ARRAY(linker->arena, TensorType, count);
    for (int i = 0; i < count; i++)
        types[i] = wishes[i]->type;
    return begin_map(linker->arena, count, types);
}

static void link_equal(Linker *linker, Wish *a, Wish *b)
{
    Wish **pair = arena_copy(linker->arena, (Wish *[]){a, b}, 2, sizeof(Wish *));
    DimensionMap map = map_for(linker, pair, 2);
    map_alike(&map);
    map.allows_uneven = linker->wishes->rules != NULL;
    add_link(&linker->work, LINK_EQUAL, map, pair);
}

/* The manual digits come first in each dimension, and the two wishes share those that follow. */
static void link_part(Linker *linker, Wish *whole, Wish *part)
{
    Wish **pair = arena_copy(linker->arena, (Wish *[]){whole, part}, 2, sizeof(Wish *));
    DimensionMap map = map_for(linker, pair, 2);
    for (int d = 0; d < part->type.rank; d++) {
        int64_t size = part->type.dims[d];
        use_factor(&map, 0, d, add_factor(&map, whole->type.dims[d] / MAX(size, 1), FACTOR_FREE));
        int shared = add_factor(&map, size, FACTOR_FREE);
        use_factor(&map, 0, d, shared);
        use_factor(&map, 1, d, shared);
    }
    whole->barred |= part->barred;
    add_link(&linker->work, LINK_SIMPLE, map, pair);
}

Scope region_scope(Wishes *wishes, const Op *op, Scope outer)
{
    if (op->code != OP_MANUAL)
        return op_is(op, OP_CONTROL) ? outer : (Scope){ALL_DIGITS, outer.order};
    const ManualRegion *manual = op->data;
    if (manual->takes_all_axes)
        return (Scope){ALL_DIGITS, outer.order};
    DigitSet digits = digit_set(axes_digits(&wishes->numbering, manual->axes));
    if (clashing(&wishes->numbering, digits) & outer.manual)
        op_fail(wishes->numbering.arena, op, ERROR_INVALID_ARGUMENT,
                "one of its axes is manual already");
    return (Scope){outer.manual | digits, digits && !outer.manual ? manual->order : outer.order};
}

Instance *find_instance(const Wishes *wishes, const Function *function, Scope scope)
{
    Instance *instance = wishes->instances[function->index];
    while (instance && (instance->scope.manual != scope.manual ||
                        !same_order(&wishes->numbering, instance->scope.order, scope.order)))
        instance = instance->next;
    return instance;
}

/* Its arguments and yields get their wishes at once, and the other values when it is linked. */
static Instance *need_instance(const Linker *linker, const Function *function)
{
    Instance *instance = find_instance(linker->wishes, function, linker->scope);
    if (instance)
        return instance;
    Instance **first = &linker->wishes->instances[function->index];
    const Block *body = function->body;
    instance = NEW(linker->arena, Instance);
    *instance =
        (Instance){function, linker->scope, NEW_ARRAY(linker->arena, Wish, function->value_count),
                   NEW_ARRAY(linker->arena, Wish, body->yield_count), .next = *first};
    for (int i = 0; i < body->argument_count; i++)
        open_wish(linker, &instance->wishes[body->arguments[i].id], body->arguments[i].type);
    for (int i = 0; i < body->yield_count; i++)
        open_wish(linker, &instance->results[i], body->yields[i]->type);
    return *first = instance;
}

static void link_call(Linker *linker, const Op *op)
{
    Instance *callee = need_instance(linker, op->callee);
    for (int i = 0; i < op->operand_count; i++)
        link_equal(linker, wish_of(linker, op->operands[i]),
                   &callee->wishes[op->callee->body->arguments[i].id]);
    for (int i = 0; i < op->result_count; i++)
        link_equal(linker, &callee->results[i], wish_of(linker, &op->results[i]));
}

static void link_loop(Linker *linker, const Op *op)
{
    const Block *body = op->regions[op->region_count - 1];
    for (int i = 0; i < op->result_count; i++) {
        int from_end = op->result_count - i;
        Wish *carry = wish_of(linker, &body->arguments[body->argument_count - from_end]);
        link_equal(linker, wish_of(linker, op->operands[op->operand_count - from_end]), carry);
        link_equal(linker, wish_of(linker, body->yields[i]), carry);
        link_equal(linker, carry, wish_of(linker, &op->results[i]));
        if (op->code == OP_WHILE)
            link_equal(linker, carry, wish_of(linker, &op->regions[0]->arguments[i]));
    }
}

static void link_case(Linker *linker, const Op *op)
{
    for (int r = 0; r < op->region_count; r++)
        for (int i = 0; i < op->result_count; i++)
            link_equal(linker, wish_of(linker, op->regions[r]->yields[i]),
                       wish_of(linker, &op->results[i]));
}

static void link_manual(Linker *linker, const Op *op)
{
    const ManualRegion *manual = op->data;
    const Block *body = op->regions[0];
    for (int i = 0; i < op->operand_count; i++) {
        Wish *part = wish_of(linker, &body->arguments[i]);
        Wish *whole = part->outside = NEW(linker->arena, Wish);
        open_wish(linker, whole, op->operands[i]->type);
        state_wish(linker, whole, &manual->operands[i]);
        link_equal(linker, wish_of(linker, op->operands[i]), whole);
        link_part(linker, whole, part);
    }
    for (int i = 0; i < op->result_count; i++) {
        state_wish(linker, wish_of(linker, &op->results[i]), &manual->results[i]);
        link_part(linker, wish_of(linker, &op->results[i]), wish_of(linker, body->yields[i]));
    }
}

/* Every device can make any part of such a value for itself. It has no wish of its own, so that it
 * does not tie its users together. */
static bool is_made_anywhere(const Linker *linker, const Op *op)
{
    bool is_constant = linker->wishes->rules && (op_is(op, OP_ELEMENTWISE) ||
                                                 op->code == OP_BROADCAST || op->code == OP_SLICE);
    for (int i = 0; is_constant && i < op->operand_count; i++)
        is_constant = wish_of(linker, op->operands[i])->is_made_anywhere;
    return !op_is(op, OP_CONTROL) && (op->operand_count == 0 || is_splat(op) || is_constant);
}

static void link_group(Linker *linker, const Op *op)
{
    size_t slots = 2 * (size_t)linker->instance->function->value_count;
    if (!linker->groups)
        linker->groups = NEW_ARRAY(linker->arena, ShardingGroup, slots);
    int64_t id = op_number(op, SHARDING_GROUP_ID);
    size_t slot = hash_mix(0, (uint64_t)id) % slots;
    while (linker->groups[slot].member && linker->groups[slot].id != id)
        slot = (slot + 1) % slots;
    Wish *member = wish_of(linker, op->operands[0]), *other = linker->groups[slot].member;
    if (member->is_made_anywhere)
        member->open_dims = UINT64_MAX;
    if (other && same_shape(other->type, member->type))
        link_equal(linker, other, member);
    linker->groups[slot] = (ShardingGroup){id, member};
    link_equal(linker, member, wish_of(linker, op->results));
}

static void link_constraint(Linker *linker, const Op *op)
{
    state_wish(linker, wish_of(linker, op->results), op->data);
    link_equal(linker, wish_of(linker, op->operands[0]), wish_of(linker, op->results));
}

/* For the rules, a slice keeps its cuts however small it is, and they need not divide it. */
static DimensionMap propagation_map(const Linker *linker, const Op *op)
{
    DimensionMap map = dimension_map(linker->arena, op);
    if (linker->wishes->rules && op->code == OP_SLICE) {
        map = begin_map(linker->arena, map.tensor_count, map.types);
        map_alike(&map);
    }
    map.allows_uneven = linker->wishes->rules && op->code != OP_RESHAPE;
    return map;
}

/* A rule is shown an operand that is made anywhere as the call would have it. Without a factor
 * rule, the results have wishes apart from their values', since a rule stands between the two. */
static void link_rule_call(Linker *linker, const Op *op)
{
    int count = op->operand_count + op->result_count;
    bool has_factors = op->sharding && op->sharding->rule;
    RuleCall *call = NEW(linker->arena, RuleCall);
    *call = (RuleCall){op, linker->scope, NEW_ARRAY(linker->arena, Wish *, count),
                       NEW_ARRAY(linker->arena, Wish *, count)};
    for (int i = 0; i < count; i++) {
        const Value *value = op_tensor(op, i);
        call->ports[i] = call->values[i] = wish_of(linker, value);
        if (i < op->operand_count ? !call->values[i]->is_made_anywhere : has_factors)
            continue;
        call->ports[i] = NEW(linker->arena, Wish);
        open_wish(linker, call->ports[i], value->type);
        if (i >= op->operand_count)
            call->values[i]->open_dims = 0;
    }
    wish_of(linker, op->results)->call = call;
    if (has_factors)
        add_link(&linker->work, LINK_OTHER, propagation_map(linker, op), call->ports);
    else
        add_rule_link(&linker->work, call);
}

static void link_by_map(Linker *linker, const Op *op)
{
    int count = op->operand_count + op->result_count;
    if (has_partition_rules(op) && op->result_count > 0) {
        link_rule_call(linker, op);
        return;
    }
    for (int i = 0; op->sharding && op->sharding->results && i < op->result_count; i++)
        state_wish(linker, wish_of(linker, &op->results[i]), &op->sharding->results[i]);
    if (is_made_anywhere(linker, op)) {
        wish_of(linker, op->results)->is_made_anywhere = true;
        wish_of(linker, op->results)->open_dims = 0;
        return;
    }
    DimensionMap map = propagation_map(linker, op);
    if (map.factors.count == 0)
        return;
    Wish **wishes = NEW_ARRAY(linker->arena, Wish *, count);
    for (int i = 0; i < count; i++)
        wishes[i] = wish_of(linker, op_tensor(op, i));
    bool is_simple =
        op_is(op, OP_ELEMENTWISE) || op->code == OP_RESHAPE || op->code == OP_TRANSPOSE;
    add_link(&linker->work, is_simple ? LINK_SIMPLE : LINK_OTHER, map, wishes);
}

static void link_ops(Linker *linker, const Block *block)
{
    static void (*const rules[OP_COUNT])(Linker *, const Op *) = {
        [OP_CALL] = link_call,
        [OP_WHILE] = link_loop,
        [OP_FOR] = link_loop,
        [OP_CASE] = link_case,
        [OP_MANUAL] = link_manual,
        [OP_SHARDING] = link_constraint,
        [OP_SHARDING_GROUP] = link_group,
    };
    Scope scope = linker->scope;
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        for (int r = 0; r < op->region_count; r++) {
            linker->scope = region_scope(linker->wishes, op, scope);
            open_values(linker, op->regions[r]->arguments, op->regions[r]->argument_count);
            link_ops(linker, op->regions[r]);
        }
        linker->scope = scope;
        open_values(linker, op->results, op->result_count);
        (rules[op->code] ? rules[op->code] : link_by_map)(linker, op);
    }
}

static void link_instance(Linker *linker, Instance *instance)
{
    const Block *body = instance->function->body;
    linker->instance = instance;
    linker->scope = instance->scope;
    linker->groups = NULL;
    link_ops(linker, body);
    for (int i = 0; i < body->yield_count; i++)
        link_equal(linker, wish_of(linker, body->yields[i]), &instance->results[i]);
}

static bool flag_of(Bytes flags, int index)
{
    size_t at = flags.size == 1 ? 0 : (size_t)index;
    return at < flags.size && flags.at[at];
}

static void state_port(const Linker *linker, Wish *wish, const MeshSharding *sharding, bool is_free)
{
    if (sharding && !state_wish(linker, wish, sharding))
        arena_failf(linker->arena, ERROR_INVALID_ARGUMENT,
                    "the sharding of an argument or a result does not cut %s into equal parts",
                    type_string(linker->arena, wish->type));
    wish->open_dims = is_free ? wish->open_dims : 0;
    wish->may_be_unreduced = false;
}

Wish *port_wish(const Instance *entry, int port)
{
    const Block *body = entry->function->body;
    return port < body->argument_count ? &entry->wishes[body->arguments[port].id]
                                       : &entry->results[port - body->argument_count];
}

/* That of the first port that is cut. Arrays in any other order are permuted as they come or go. */
static const int64_t *main_order(const Module *module)
{
    for (int i = 0; i < signature_port_count(&module->signature); i++) {
        const MeshSharding *sharding = module->port_shardings[i];
        for (int d = 0; sharding && d < sharding->rank; d++)
            if (sharding->dims[d].count > 0)
                return sharding->order;
    }
    return NULL;
}

Wishes *propagate(Arena *arena, const Module *module, const ShardingOptions *options,
                  const PartitionRules *rules)
{
    int count = module->functions.count, arguments = module->signature.argument_count;
    int ports = signature_port_count(&module->signature);
    Wishes *wishes = NEW(arena, Wishes);
    wishes->options = options;
    wishes->rules = rules;
    wishes->numbering = (Numbering){.arena = arena, .device_count = module->device_count};
    wishes->instances = NEW_ARRAY(arena, Instance *, count);
    Linker linker = {arena, wishes, .work.wishes = wishes, .scope.order = main_order(module)};

    const Instance *entry = need_instance(&linker, module->functions.at[count - 1]);
    for (int i = 0; i < ports; i++)
        state_port(&linker, port_wish(entry, i), module->port_shardings[i],
                   i < arguments ? flag_of(options->free_arguments, i)
                                 : flag_of(options->free_results, i - arguments));
    for (int i = count - 1; i >= 0; i--)
        for (Instance *instance = wishes->instances[i]; instance; instance = instance->next)
            link_instance(&linker, instance);
    settle_links(&linker.work);

    for (int i = 0; i < ports; i++) {
        Spread spread = port_wish(entry, i)->spread;
        for (int d = 0; d < spread.rank; d++)
            spread.dims[d] = nameable_prefix(&wishes->numbering, spread.dims[d]);
    }
    return wishes;
}
