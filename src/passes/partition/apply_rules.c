/* Replaces each call of `custom_partitioning` by the code that its rule gives.
 *
 * It propagates shardings once, and shows each rule the hints of its call. The rule answers with a
 * function for one device's shards, and with the shardings that this needs:
 *
 *     %1 = custom_call %0                  %1 = manual_computation %0 axes=all in=... out=...
 *         target="CustomSPMDPartitioning"           { call @answer }
 *                                          %2 = sharding_constraint %1
 *
 * That is an ordinary manual region, so `partition` and the later passes know nothing of rules. */
#include "passes/partition/rule_calls.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    Rewriter rewriter;
    Propagation *propagation;
    const Instance *instance;
    Module *result; /* it has the rules' functions too, so the others do not keep their places */
} Applier;

static bool block_has(const Block *block, bool (*matches)(const Op *op))
{
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        if (matches(op))
            return true;
        for (int r = 0; r < op->region_count; r++)
            if (block_has(op->regions[r], matches))
                return true;
    }
    return false;
}

static bool module_has(const Module *module, bool (*matches)(const Op *op))
{
    for (int i = 0; i < module->functions.count; i++)
        if (block_has(module->functions.at[i]->body, matches))
            return true;
    return false;
}

/* JAX drops the Python objects that a rule's function refers to. So the number of a callback there
 * would name another callback, of the program's own. */
static bool refers_to_python(const Op *op)
{
    return (op->code == OP_CUSTOM_CALL && call_site_callback(op->data) >= 0) ||
           calls_target(op, TARGET_INSPECT_SHARDING) || has_partition_rules(op);
}

/* Builds a manual region that calls the entry of a rule's answer. */
static Op *build_call_on_shards(Applier *applier, const Op *op, const Module *answer)
{
    Builder *builder = &applier->rewriter.builder;
    Arena *arena = builder->arena;
    int count = op->operand_count + op->result_count;
    MeshSharding *shardings = NEW_ARRAY(arena, MeshSharding, count);
    TensorType *types = NEW_ARRAY(arena, TensorType, count);
    for (int i = 0; i < count; i++) {
        shardings[i] = *answer->port_shardings[i];
        types[i] = op_tensor(op, i)->type;
    }
    ManualRegion *manual = NEW(arena, ManualRegion);
    *manual = (ManualRegion){.operands = shardings,
                             .results = shardings + op->operand_count,
                             .result_types = types + op->operand_count,
                             .result_count = op->result_count,
                             .takes_all_axes = true};
    Function *callee = answer->functions.at[answer->functions.count - 1];
    Block *outer = builder->block;
    Block *region = builder->block =
        new_region(builder, op->operand_count, argument_types(arena, callee->body));
    build_whole_block(builder, (OpSpec){.code = OP_CALL, .callee = callee});
    builder->block = outer;
    Value **operands = mapped_list(&applier->rewriter, op->operand_count, op->operands);
    return build_op(builder, &(OpSpec){OP_MANUAL, op->operand_count, 1, .operands = operands,
                                       .regions = &region, .data = manual});
}

/* The rules of later calls are shown this result as propagation left it. So it is moved to that
 * sharding, whatever this call's rule has made of it. */
static Value *constrain_as_hinted(Applier *applier, Value *x, const RuleCall *call, int port)
{
    Builder *builder = &applier->rewriter.builder;
    const SubAxisTable *table = &applier->propagation->table;
    ArraySharding sharding = shown_sharding(table, call->ports[port]);
    MeshAxes *dims = NEW_ARRAY(builder->arena, MeshAxes, sharding.rank);
    for (int d = 0; d < sharding.rank; d++)
        dims[d] = named_axes(table, sharding.dims[d]);
    MeshSharding *stated = NEW(builder->arena, MeshSharding);
    *stated = (MeshSharding){sharding.rank, dims, .only_device = EVERY_DEVICE};
    return build_op(builder, &(OpSpec){OP_SHARDING, 1, .operands = &x, .data = stated})->results;
}

static void apply_rule(Applier *applier, const Op *op)
{
    Arena *arena = applier->rewriter.builder.arena;
    if (applier->instance->next)
        op_fail(arena, op, ERROR_RESOURCE_EXHAUSTED, "custom_partitioning is nested too deep");
    const RuleCall *call = applier->instance->hints[op->results->id].call;
    const Module *answer = ask_rule(applier->propagation, call, RULE_PARTITION, call->ports);
    if (module_has(answer, refers_to_python))
        op_fail(arena, op, ERROR_UNIMPLEMENTED,
                "the function that a rule of custom_partitioning gives cannot call back to Python");
    for (int i = 0; i < answer->functions.count; i++)
        module_add(arena, applier->result, answer->functions.at[i]);
    Op *built = build_call_on_shards(applier, op, answer);
    for (int i = 0; i < op->result_count; i++)
        bind_value(&applier->rewriter, &op->results[i],
                   constrain_as_hinted(applier, &built->results[i], call, op->operand_count + i));
}

/* Such a call has no side effects, so one without results does nothing. */
static void apply_to_op(Rewriter *rewriter, const Op *op)
{
    if (!has_partition_rules(op))
        copy_op(rewriter, op);
    else if (op->result_count > 0)
        apply_rule((Applier *)rewriter, op);
}

bool needs_partition_rules(const Module *module)
{
    return module_has(module, has_partition_rules);
}

Module *apply_partition_rules(Arena *arena, const Module *module, const Target *target,
                              const ShardingOptions *options, const PartitionRules *rules)
{
    Applier applier = {begin_pass(arena, module, target, apply_to_op),
                       propagate(arena, module, target, options, rules),
                       .result = empty_module_like(arena, module)};
    for (int i = 0; i < module->functions.count; i++) {
        applier.instance = applier.propagation->instances[i];
        begin_rewrite(&applier.rewriter, module->functions.at[i]);
        Function *function = finish_rewrite(&applier.rewriter, module->functions.at[i]);
        PUSH(arena, applier.rewriter.module->functions, function);
        module_add(arena, applier.result, function);
    }
    return applier.result;
}
