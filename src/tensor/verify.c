/* Checks that a module is well formed. A fault here is a bug in the pass that made it. */
#include "tensor/rules/rules.h"

typedef struct {
    Arena *arena;
    const Module *module;
    const Function *function;
    const Value **visible; /* by id: the value, while it is in scope */
    bool *defined;         /* by id */
} Verifier;

static void verify_that(const Verifier *v, bool condition, const Op *op, const char *fault)
{
    if (condition)
        return;
    Text text = {.arena = v->arena};
    text_printf(&text, "in function %s: %s", v->function->name, fault);
    if (!op)
        arena_failf(v->arena, ERROR_INTERNAL, "%s", text_string(&text));
    text_printf(&text, ": ");
    print_op(&text, op);
    op_fail(v->arena, op, ERROR_INTERNAL, "%s", text_string(&text));
}

static bool has_valid_id(const Verifier *v, const Value *value)
{
    return value->id >= 0 && value->id < v->function->value_count;
}

static void define_values(Verifier *v, const Value *values, int count, const Op *op,
                          const Block *block)
{
    for (int i = 0; i < count; i++) {
        const Value *value = &values[i];
        verify_that(v, has_valid_id(v, value) && !v->defined[value->id], op,
                    "a value's id is out of range or taken");
        verify_that(v, value->op == op && value->block == block && value->index == i, op,
                    "a value does not point back at its definition");
        v->defined[value->id] = true;
        v->visible[value->id] = value;
    }
}

static void hide_values(Verifier *v, const Value *values, int count)
{
    for (int i = 0; i < count; i++)
        v->visible[values[i].id] = NULL;
}

static void verify_uses(const Verifier *v, Value *const *values, int count, const Op *op,
                        const char *fault)
{
    for (int i = 0; i < count; i++)
        verify_that(v, has_valid_id(v, values[i]) && v->visible[values[i]->id] == values[i], op,
                    fault);
}

static void verify_types(const Verifier *v, const Op *op)
{
    Value result = {0};
    Op again = *op;
    again.results = &result;
    apply_type_rule(&(Typing){v->arena, &again, given_type(op)});

    bool same = again.result_count == op->result_count;
    for (int i = 0; same && i < op->result_count; i++) {
        TensorType expected = again.results[i].type, type = op->results[i].type;
        same = same_type(type, expected) && type.count == expected.count;
    }
    verify_that(v, same, op, "the results are not those of the type rule");
}

static bool precedes(const Verifier *v, const Function *callee)
{
    return callee->index >= 0 && callee->index < v->function->index &&
           v->module->functions.at[callee->index] == callee;
}

static void verify_block(Verifier *v, const Block *block, const Op *owner, int depth)
{
    verify_that(v, block->depth == depth && depth <= MAX_NESTING, owner,
                "a block has the wrong depth");
    define_values(v, block->arguments, block->argument_count, NULL, block);
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        verify_uses(v, op->operands, op->operand_count, op, "an operand is not in scope");
        for (int r = 0; r < op->region_count; r++)
            verify_block(v, op->regions[r], op, depth + 1);
        verify_that(v, !op->callee || precedes(v, op->callee), op,
                    "the callee is not earlier in the module");
        verify_types(v, op);
        define_values(v, op->results, op->result_count, op, block);
    }
    verify_uses(v, block->yields, block->yield_count, owner, "a yielded value is not in scope");

    hide_values(v, block->arguments, block->argument_count);
    for (int i = 0; i < block->ops.count; i++)
        hide_values(v, block->ops.at[i]->results, block->ops.at[i]->result_count);
}

void verify_module(Arena *arena, const Module *module)
{
    if (module->functions.count == 0)
        arena_failf(arena, ERROR_INTERNAL, "the module has no entry");
    for (int i = 0; i < module->functions.count; i++) {
        const Function *function = module->functions.at[i];
        Verifier v = {arena, module, function,
                      NEW_ARRAY(arena, const Value *, function->value_count),
                      NEW_ARRAY(arena, bool, function->value_count)};
        verify_that(&v, function->index == i, NULL, "its index is not its place in the module");
        verify_block(&v, function->body, NULL, 0);
    }
}
