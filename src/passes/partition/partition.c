/* Turns a program on whole arrays into the one that each device runs: the pass itself, its table of
 * shards, and the entry's signature. */
#include "format/port.h"
#include "passes/partition/partitioner.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

static Shard *new_shard(Arena *arena, Value *value, Spread spread, Shard *next)
{
    return arena_copy(arena, &(Shard){value, spread, next}, 1, sizeof(Shard));
}

void bind_shard(Partitioner *p, const Value *old, Value *value, Spread spread)
{
    Arena *arena = p->builder.arena;
    if (!same_type(value->type, shard_type(p->numbering, old->type, spread)))
        arena_failf(arena, ERROR_INVALID_ARGUMENT, "a sharding of %s does not give shards of %s",
                    type_string(arena, old->type), type_string(arena, value->type));
    p->shards[old->id] = new_shard(arena, value, spread, NULL);
}

Value *shard_as(Partitioner *p, const Value *old, Spread spread)
{
    Shard *first = p->shards[old->id];
    if (same_spread(first->spread, spread))
        return first->value;
    for (const Shard *shard = first->next; shard; shard = shard->next)
        if (same_spread(shard->spread, spread))
            return shard->value;
    Block *user = p->builder.block;
    p->builder.block = first->value->block;
    Value *value = reshard(p, first->value, first->spread, spread);
    p->builder.block = user;
    first->next = new_shard(p->builder.arena, value, spread, first->next);
    return value;
}

Value *whole_value(Partitioner *p, const Value *old)
{
    return shard_as(p, old, whole_spread(p->builder.arena, old->type.rank));
}

static void partition_constraint(Partitioner *p, const Op *op)
{
    Spread spread = wished(p, op->results);
    bind_shard(p, op->results, shard_as(p, op->operands[0], spread), spread);
}

void partition_ops(Partitioner *p, const Block *old)
{
    static void (*const rules[OP_COUNT])(Partitioner *, const Op *) = {
        [OP_WHILE] = partition_loop,
        [OP_FOR] = partition_loop,
        [OP_CASE] = partition_case,
        [OP_CALL] = partition_call,
        [OP_CUSTOM_CALL] = partition_custom_call,
        [OP_MANUAL] = partition_manual,
        [OP_SHARDING] = partition_constraint,
        [OP_SHARDING_GROUP] = partition_constraint,
    };
    const Location *outer = p->builder.location;
    for (int i = 0; i < old->ops.count; i++) {
        const Op *op = old->ops.at[i];
        p->builder.location = op->location;
        (rules[op->code] ? rules[op->code] : partition_by_map)(p, op);
    }
    p->builder.location = outer;
}

/* Only the entry has `stated` shardings. */
static const int64_t *port_order(const Instance *instance, const MeshSharding *const *stated,
                                 int port)
{
    for (int d = 0; stated && stated[port] && d < stated[port]->rank; d++)
        if (stated[port]->dims[d].count > 0)
            return stated[port]->order;
    bool has_addends = stated && stated[port] && stated[port]->unreduced.count > 0;
    return has_addends ? stated[port]->order : instance->scope.order;
}

static Function *partition_function(Wishes *wishes, const Instance *instance,
                                    const MeshSharding *const *stated)
{
    Arena *arena = wishes->numbering.arena;
    const Function *old = instance->function;
    const Block *body = old->body;
    int count = body->argument_count;
    TensorType *types = NEW_ARRAY(arena, TensorType, count);
    for (int i = 0; i < count; i++)
        types[i] =
            shard_type(&wishes->numbering, body->arguments[i].type, port_wish(instance, i)->spread);
    Partitioner p = {begin_function(arena, old->name, count, types),
                     wishes,
                     &wishes->numbering,
                     instance,
                     instance->scope,
                     .shards = NEW_ARRAY(arena, Shard *, old->value_count)};
    for (int i = 0; i < count; i++) {
        Spread spread = port_wish(instance, i)->spread;
        Value *x = reorder(&p, &p.builder.block->arguments[i], spread,
                           port_order(instance, stated, i), p.scope.order);
        bind_shard(&p, &body->arguments[i], x, spread);
    }
    partition_ops(&p, body);
    Value **yields = NEW_ARRAY(arena, Value *, body->yield_count);
    for (int i = 0; i < body->yield_count; i++) {
        Spread spread = instance->results[i].spread;
        yields[i] = reorder(&p, shard_as(&p, body->yields[i], spread), spread, p.scope.order,
                            port_order(instance, stated, count + i));
    }
    set_yields(&p.builder, p.builder.block, body->yield_count, yields);
    return p.builder.function;
}

static Signature partition_signature(const Wishes *wishes, const Instance *entry,
                                     const Module *module)
{
    const Numbering *numbering = &wishes->numbering;
    Signature signature = module->signature;
    int count = signature_port_count(&signature);
    Port *ports = NEW_ARRAY(numbering->arena, Port, count);
    signature.shardings = NEW_ARRAY(numbering->arena, Sharding, count);
    for (int i = 0; i < count; i++) {
        const Wish *wish = port_wish(entry, i);
        ports[i] = *signature_port(&signature, i);
        ports[i].dims = shard_type(numbering, wish->type, wish->spread).dims;
        signature.shardings[i] =
            sharding_of(numbering, wish->spread, port_order(entry, module->port_shardings, i));
        /* Arrays of one size may have shards of two. */
        if (ports[i].alias != NO_ALIAS && port_size(&ports[i]) != port_size(&ports[ports[i].alias]))
            ports[i].alias = NO_ALIAS;
    }
    signature.arguments = ports;
    signature.results = ports + signature.argument_count;
    return signature;
}

const Module *partition(Arena *arena, const Module *module, const ShardingOptions *options)
{
    Wishes *wishes = propagate(arena, module, options, NULL);
    Module *result = empty_module_like(arena, module);
    int entry = module->functions.count - 1;
    for (int i = 0; i <= entry; i++) {
        for (Instance *instance = wishes->instances[i]; instance; instance = instance->next) {
            instance->rewritten =
                partition_function(wishes, instance, i == entry ? module->port_shardings : NULL);
            module_add(arena, result, instance->rewritten);
        }
    }
    result->signature = partition_signature(wishes, wishes->instances[entry], module);
    result->port_shardings = NULL;
    return result;
}
