/* Fuses multiplies into the adds and subtracts that are their only users. This is the last
 * rewrite, so barriers have done their job, and go. */
#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    Rewriter rewriter;
    const int *uses;
} AddFuser;

/* The multiply that gives operand `side` of `sum`, if it may be fused. */
static const Op *fusable_multiply(const AddFuser *fuser, const Op *sum, int side)
{
    const Value *product = sum->operands[side];
    const Value *result = &sum->results[0];
    bool fusable = defined_by(product, OP_MULTIPLY) && fuser->uses[product->id] == 1 &&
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

static void remove_barrier(Rewriter *rewriter, const Op *op)
{
    if (op->code == OP_BARRIER)
        bind_value(rewriter, op->results, mapped(rewriter, op->operands[0]));
    else
        copy_op(rewriter, op);
}

static void fuse_op(Rewriter *rewriter, const Op *op)
{
    if (op->code == OP_ADD || op->code == OP_SUBTRACT) {
        ElementType element = op->results[0].type.element;
        for (int side = 0; side < 2 && (element == ELEMENT_F32 || element == ELEMENT_F64); side++) {
            const Op *multiply = fusable_multiply((AddFuser *)rewriter, op, side);
            if (multiply) {
                bind_value(rewriter, &op->results[0], build_fused(rewriter, op, multiply, side));
                return;
            }
        }
    }
    remove_barrier(rewriter, op);
}

const Module *remove_barriers(Arena *arena, const Module *module, const Target *target)
{
    Rewriter rewriter = begin_pass(arena, module, target, remove_barrier);
    for (int i = 0; i < module->functions.count; i++)
        rewrite_function(&rewriter, module->functions.at[i]);
    return rewriter.module;
}

const Module *fuse_multiply_adds(Arena *arena, const Module *module, const Target *target)
{
    AddFuser fuser = {.rewriter = begin_pass(arena, module, target, fuse_op)};
    for (int i = 0; i < module->functions.count; i++) {
        fuser.uses = count_uses(arena, module->functions.at[i]);
        remove_dead_ops(arena, rewrite_function(&fuser.rewriter, module->functions.at[i]));
    }
    return fuser.rewriter.module;
}
