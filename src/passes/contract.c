/* Fuses multiplies into the adds and subtracts that are their only users. This is the last
 * rewrite, so barriers have done their job, and go. */
#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    Rewriter rewriter;
    const int *uses;
    bool fuses;
} Contractor;

/* The multiply that gives operand `side` of `sum`, if it may be fused. */
static const Op *fusable_multiply(const Contractor *contractor, const Op *sum, int side)
{
    const Value *product = sum->operands[side];
    const Value *result = &sum->results[0];
    bool fusable = defined_by(product, OP_MULTIPLY) && contractor->uses[product->id] == 1 &&
                   product->block == result->block && same_shape(product->type, result->type);
    return fusable ? product->op : NULL;
}

static Value *build_fused(Rewriter *rewriter, const Op *sum, const Op *multiply, int side)
{
    Value *operands[] = {
        mapped(rewriter, multiply->operands[0]),
        mapped(rewriter, multiply->operands[1]),
        mapped(rewriter, sum->operands[1 - side]),
    };
    if (sum->code == OP_SUBTRACT) {
        int smaller_factor = operands[1]->type.count < operands[0]->type.count;
        int negated = side == 0 ? 2 : smaller_factor;
        operands[negated] = build_unary(&rewriter->builder, OP_NEGATE, operands[negated]);
    }
    OpSpec spec = {.code = OP_FMA, .operand_count = 3, .operands = operands};
    return build_op(&rewriter->builder, &spec)->results;
}

static void contract_op(Rewriter *rewriter, const Op *op)
{
    if (op->code == OP_BARRIER) {
        bind_value(rewriter, op->results, mapped(rewriter, op->operands[0]));
        return;
    }
    if (((Contractor *)rewriter)->fuses && (op->code == OP_ADD || op->code == OP_SUBTRACT)) {
        ElementType element = op->results[0].type.element;
        for (int side = 0; side < 2 && (element == ELEMENT_F32 || element == ELEMENT_F64); side++) {
            const Op *multiply = fusable_multiply((Contractor *)rewriter, op, side);
            if (multiply) {
                bind_value(rewriter, &op->results[0], build_fused(rewriter, op, multiply, side));
                return;
            }
        }
    }
    copy_op(rewriter, op);
}

Module *contract_multiply_adds(Arena *arena, const Module *module, bool fuses)
{
    Module *result = empty_module_like(arena, module);
    Contractor contractor = {.rewriter = {.module = result, .rewrite_op = contract_op},
                             .fuses = fuses};
    for (int i = 0; i < module->functions.count; i++) {
        const Function *old = module->functions.at[i];
        contractor.uses = count_uses(arena, old);
        begin_rewrite(&contractor.rewriter, arena, old);
        Function *function = finish_rewrite(&contractor.rewriter, old);
        remove_dead_ops(arena, function);
        module_add(arena, result, function);
    }
    return result;
}
