/* Settles an assertion about shapes, which are all known by now. */
#include "passes/expand/expander.h"
#include "tensor/constants.h"

void expand_shape_assertion(Rewriter *rewriter, const Op *op)
{
    Value *condition = mapped(rewriter, op->operands[0]);
    int64_t holds = 0;
    if (!constant_element(condition, 0, &holds))
        op_fail(rewriter->builder.arena, op, ERROR_UNIMPLEMENTED, "its condition is not constant");
    if (!holds)
        op_fail(rewriter->builder.arena, op, ERROR_INVALID_ARGUMENT, "%s", (const char *)op->data);
    bind_value(rewriter, op->results, condition);
}
