/* Runs the ops that reach beyond the device: custom calls, and the program's own collectives. */
#include "format/call_site.h"
#include "passes/partition/partitioner.h"
#include "tensor/arrays.h"

static Groups groups_of(const Op *op)
{
    Ints devices = op->attrs[COLLECTIVE_GROUPS];
    int size = (int)op_number(op, COLLECTIVE_GROUP_SIZE);
    return (Groups){devices.at, devices.count / size, size};
}

static int dim_of(const Op *op, int attr)
{
    return (int)op_number(op, attr);
}

void local_exchange(Partitioner *p, LocalOp *local)
{
    Builder *builder = &p->builder;
    const Op *op = local->op;
    Value *x = local->operands[0];
    Groups groups = groups_of(op);
    if (op->code == OP_ALL_GATHER)
        x = build_all_gather(builder, x, groups, dim_of(op, COLLECTIVE_DIM));
    else if (op->code == OP_ALL_TO_ALL)
        x = build_all_to_all(builder, x, groups, dim_of(op, COLLECTIVE_DIM),
                             dim_of(op, COLLECTIVE_CONCAT_DIM));
    else
        x = build_transfer(
            builder, op->code == OP_PERMUTE ? COLLECTIVE_PERMUTE : COLLECTIVE_BROADCAST, x, groups);
    local->results[0] = x;
}

/* The runtime has only a few combiners. For any other, this fetches each member's elements, and
 * combines them on the device, in the order of the members. */
static Value *reduce_by_region(Partitioner *p, const LocalOp *local, Groups groups)
{
    Builder *builder = &p->builder;
    const Op *op = local->op;
    bool scatters = op->code == OP_REDUCE_SCATTER;
    Value *x = local->operands[0];
    x = scatters ? parts_first(builder, x, dim_of(op, COLLECTIVE_DIM), groups.size) : x;
    x = build_reshape(builder, x, 1, &x->type.count);
    x = scatters ? build_all_to_all(builder, x, groups, 0, 0)
                 : build_all_gather(builder, x, groups, 0);

    int64_t count = local->types[1].count;
    ArrayLoop loop =
        begin_array_loop(builder, groups.size - 1, array_range(builder, x, 0, 0, count, 1));
    Value *member =
        build_binary(builder, OP_ADD, loop.index, build_integer(builder, ELEMENT_I64, 1));
    Value *operands[] = {loop.carry, array_block(builder, x, 0, count, member)};
    Block *region = partition_scalar_region(p, op, 0);
    OpSpec map = {OP_MAP, 2, 1, .operands = operands, .regions = &region};
    x = end_array_loop(builder, &loop, build_op(builder, &map)->results);
    return array_reshaped(builder, x, local->types[1]);
}

void local_reduction_across(Partitioner *p, LocalOp *local)
{
    const Op *op = local->op;
    Value *x = local->operands[0];
    Groups groups = groups_of(op);
    Combiner combiner = COMBINE_ADD;
    if (x->type.count == 0)
        x = array_empty(&p->builder, local->types[1]);
    else if (!region_combiner(op->regions[0], &combiner) ||
             !can_reduce_across(combiner, x->type.element))
        x = reduce_by_region(p, local, groups);
    else if (op->code == OP_ALL_REDUCE)
        x = build_all_reduce(&p->builder, x, groups, combiner);
    else
        x = build_reduce_scatter(&p->builder, x, groups, combiner, dim_of(op, COLLECTIVE_DIM));
    local->results[0] = x;
}

/* Copies the call site, with the shapes of the shards. */
static const CallSite *local_site(Arena *arena, const LocalOp *local)
{
    CallSite *site = arena_copy(arena, local->op->data, 1, sizeof *site);
    Signature *signature = &site->signature;
    int count = signature_port_count(signature);
    Port *ports = NEW_ARRAY(arena, Port, count);
    for (int i = 0; i < count; i++) {
        ports[i] = *signature_port(signature, i);
        ports[i].dims = local->types[i].dims;
    }
    signature->arguments = ports;
    signature->results = ports + signature->argument_count;
    return site;
}

/* Returns the one device that makes a call, or EVERY_DEVICE. Outside manual regions the user has
 * written one program, so each of its side effects must happen once. */
static int only_caller(const Partitioner *p, const Op *op)
{
    const CallSharding *sharding = op->sharding;
    if (p->scope.manual || (sharding && sharding->rule) ||
        calls_target(op, TARGET_PARTITIONED_CALLBACK))
        return EVERY_DEVICE;
    if (sharding && sharding->results->only_device != EVERY_DEVICE)
        return sharding->results->only_device;
    return op_number(op, CUSTOM_CALL_HAS_EFFECTS) ? 0 : EVERY_DEVICE;
}

/* Builds the branch for the device that makes the call or, if `call` is NULL, the branch for the
 * others. */
static Block *build_caller_branch(Partitioner *p, LocalOp *local, const OpSpec *call)
{
    Builder *builder = &p->builder;
    const Op *op = local->op;
    Block *outer = builder->block, *branch = builder->block = new_region(builder, 0, NULL);
    if (call)
        build_local(p, local, *call);
    for (int i = 0; !call && i < op->result_count; i++) {
        TensorType type = op->results[i].type;
        local->results[i] =
            type.count ? array_undefined(builder, type) : array_empty(builder, type);
    }
    set_yields(builder, branch, op->result_count, local->results);
    builder->block = outer;
    return branch;
}

/* One device makes the call, and broadcasts its results. */
static void call_once(Partitioner *p, LocalOp *local, const OpSpec *call, int caller)
{
    Builder *builder = &p->builder;
    Value *chosen = build_integer(builder, ELEMENT_U32, caller);
    Value *is_other = build_compare(builder, DIRECTION_NE, device_number(p), chosen);
    Value *index = build_convert(builder, is_other, ELEMENT_I32);
    Block *branches[2];
    for (int i = 0; i < 2; i++)
        branches[i] = build_caller_branch(p, local, i == 0 ? call : NULL);
    Op *choice =
        build_op(builder, &(OpSpec){OP_CASE, 1, 2, .operands = &index, .regions = branches});

    int count = p->table->device_count;
    int64_t *devices = NEW_ARRAY(builder->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        devices[i] = (caller + i) % count;
    for (int i = 0; i < choice->result_count; i++)
        local->results[i] = build_transfer(builder, COLLECTIVE_BROADCAST, &choice->results[i],
                                           (Groups){devices, 1, count});
}

void local_custom_call(Partitioner *p, LocalOp *local)
{
    OpSpec call = local_spec(local);
    call.data = local_site(p->builder.arena, local);
    int caller = only_caller(p, local->op);
    if (caller == EVERY_DEVICE)
        build_local(p, local, call);
    else
        call_once(p, local, &call, caller);
}

void local_partition_id(Partitioner *p, LocalOp *local)
{
    local->results[0] = device_number(p);
}
