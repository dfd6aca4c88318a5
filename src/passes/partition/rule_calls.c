/* Asks the rules of `custom_partitioning`, and checks what they answer. */
#include "passes/partition/rule_calls.h"

#include "format/port.h"

static _Noreturn void refuse(const Wishes *wishes, const RuleCall *call, int port, ErrorCode code,
                             const char *fault)
{
    Arena *arena = wishes->numbering.arena;
    const Op *op = call->op;
    bool is_operand = port < op->operand_count;
    op_fail(arena, op, code, "a rule of custom_partitioning gives %s %d, %s, a sharding that %s",
            is_operand ? "operand" : "result", is_operand ? port : port - op->operand_count,
            type_string(arena, op_tensor(op, port)->type), fault);
}

static Spread answered_spread(Numbering *numbering, const MeshSharding *sharding)
{
    Spread spread = whole_spread(numbering->arena, sharding->rank);
    for (int d = 0; d < spread.rank; d++)
        spread.dims[d] = axes_digits(numbering, sharding->dims[d]);
    spread.unreduced = digit_set(axes_digits(numbering, sharding->unreduced));
    return spread;
}

/* A rule's function is written for the very shards that it names, so no others will do. */
static void check_sharding(Wishes *wishes, const RuleCall *call, int port,
                           const MeshSharding *sharding)
{
    Numbering *numbering = &wishes->numbering;
    TensorType type = op_tensor(call->op, port)->type;
    if (!sharding || sharding->rank != type.rank)
        refuse(wishes, call, port, ERROR_INVALID_ARGUMENT, "does not fit it");
    if (sharding->only_device != EVERY_DEVICE)
        refuse(wishes, call, port, ERROR_UNIMPLEMENTED, "names a single device");
    Spread spread = answered_spread(numbering, sharding);
    if (spread_digits(spread) && !same_order(numbering, sharding->order, call->scope.order))
        refuse(wishes, call, port, ERROR_UNIMPLEMENTED, "orders the devices unlike the mesh");
    if (clashing(numbering, spread_digits(spread)) & call->scope.manual)
        refuse(wishes, call, port, ERROR_INVALID_ARGUMENT, "uses an axis that is manual already");
    for (int d = 0; d < type.rank; d++)
        if (type.dims[d] % parts_of(numbering, spread.dims[d]) != 0)
            refuse(wishes, call, port, ERROR_UNIMPLEMENTED, "does not cut it into equal parts");
}

Spread shown_spread(const Numbering *numbering, const Wish *wish)
{
    Spread even = copy_spread(numbering->arena, wish->spread);
    for (int d = 0; d < even.rank; d++)
        even.dims[d] = usable_prefix(numbering, even.dims[d], 0, wish->type.dims[d]);
    return visible_spread(numbering, even);
}

const Module *ask_rule(Wishes *wishes, const RuleCall *call, RuleKind kind, Wish *const *shown)
{
    const Numbering *numbering = &wishes->numbering;
    const Op *op = call->op;
    CallSite site = *(const CallSite *)op->data;
    int count = signature_port_count(&site.signature);
    site.signature.shardings = NEW_ARRAY(numbering->arena, Sharding, count);
    for (int i = 0; i < count; i++)
        site.signature.shardings[i] =
            sharding_of(numbering, shown_spread(numbering, shown[i]), call->scope.order);
    const Module *answer = wishes->rules->ask(wishes->rules->context, kind, &site);
    if (!answer && kind != RULE_PARTITION)
        return NULL;
    if (!answer || answer->device_count != numbering->device_count ||
        answer->signature.argument_count != op->operand_count ||
        answer->signature.result_count != op->result_count)
        op_fail(numbering->arena, op, ERROR_INVALID_ARGUMENT,
                "the answer of a rule of custom_partitioning does not fit its call");
    for (int i = 0; i < count; i++)
        check_sharding(wishes, call, i, answer->port_shardings[i]);
    return answer;
}

/* The results gain the cuts that the rule gives them. With no rule, they gain those shown. */
static void follow_rule(Worklist *work, const RuleCall *call, RuleKind kind, Wish *const *shown)
{
    Wishes *wishes = work->wishes;
    const Module *answer = ask_rule(wishes, call, kind, shown);
    for (int i = 0; i < call->op->result_count; i++) {
        int port = call->op->operand_count + i;
        extend_wish(work, call->ports[port],
                    answer ? answered_spread(&wishes->numbering, answer->port_shardings[port])
                           : shown[port]->spread);
    }
}

/* As XLA does without Shardy. The operands have the first say, so the users of a result cannot cut
 * it until they have had it. */
void propagate_by_rules(Worklist *work, const RuleCall *call)
{
    const Op *op = call->op;
    follow_rule(work, call, RULE_INFER_FROM_OPERANDS, call->ports);
    bool users_differ = false;
    for (int i = op->operand_count; i < op->operand_count + op->result_count; i++) {
        open_all_dims(work, call->values[i]);
        extend_wish(work, call->values[i], call->ports[i]->spread);
        users_differ |= !same_spread(call->values[i]->spread, call->ports[i]->spread);
    }
    if (users_differ)
        follow_rule(work, call, RULE_PROPAGATE_FROM_USERS, call->values);
    for (int i = 0; op->result_count == 1 && i < op->operand_count; i++)
        if (same_shape(op->operands[i]->type, op->results->type))
            extend_wish(work, call->ports[i], call->ports[op->operand_count]->spread);
}
