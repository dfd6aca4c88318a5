/* Applies an op's type rule, which its row names. */
#include "tensor/rules/rules.h"

typedef void TypeRule(const Typing *t);

#define X(id, name, operands, regions, traits, rule, ...) [OP_##id] = (rule),
static TypeRule *const type_rules[OP_COUNT] = {SPRAT_OPS(X)};
#undef X

void apply_type_rule(const Typing *t)
{
    const Op *op = t->op;
    const OpInfo *info = &op_info[op->code];
    require_count(t, "operands", op->operand_count, info->operand_count);
    require_count(t, "regions", op->region_count, info->region_count);
    require_count(t, "attributes", op->attr_count, info->attr_count);
    type_rules[op->code](t);
}
