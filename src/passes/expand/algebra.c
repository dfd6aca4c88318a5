/* Brings factorizations and solves into the forms of the core operations. */
#include <math.h>

#include "passes/expand/expander.h"

enum { BATCH, ROWS, COLUMNS };

Value *as_members(Rewriter *rewriter, const Value *old, int rank)
{
    TensorType type = old->type;
    int64_t dims[3] = {dims_product(type, 0, type.rank - rank)};
    for (int d = 1; d <= rank; d++)
        dims[d] = type.dims[type.rank - 1 - rank + d];
    Value *x = build_reshape(&rewriter->builder, mapped(rewriter, old), 1 + rank, dims);
    return build_convert(&rewriter->builder, x, accumulation_element(type.element));
}

Value *build_algebra(Builder *builder, Opcode code, int count, Value *const *operands,
                     int64_t first, int64_t second)
{
    OpSpec spec = {.code = code,
                   .operand_count = count,
                   .operands = operands,
                   .attr_count = op_info[code].attr_count,
                   .attrs = (Ints[]){one_int(&first), one_int(&second)}};
    return build_op(builder, &spec)->results;
}

Value *matrix_transposed(Builder *builder, Value *x)
{
    return array_swapped(builder, x, ROWS, COLUMNS);
}

Value *matrix_adjoint(Builder *builder, Value *x)
{
    return array_conjugated(builder, matrix_transposed(builder, x));
}

/* The mask is built as JAX builds that of `tril`, so that the simplifier finds them equal. */
Value *lower_triangle(Builder *builder, Value *inside, Value *outside)
{
    TensorType type = inside->type.rank > 0 ? inside->type : outside->type;
    TensorType places = tensor_type(builder->arena, ELEMENT_I32, 2, type.dims + type.rank - 2);
    Value *rows = array_iota(builder, places, 0);
    Value *mask = build_compare(builder, DIRECTION_GE, rows, array_iota(builder, places, 1));
    Strided pattern;
    strided_point(&pattern, 0);
    for (int d = 0; d < type.rank; d++)
        strided_append(&pattern, type.dims[d],
                       d < type.rank - 2 ? 0 : dims_product(type, d + 1, type.rank));
    return build_select(builder, build_strided_view(builder, mask, &pattern), inside, outside);
}

/* x a = b is the transpose of a solve from the left. */
Value *build_triangular_solve(Builder *builder, Value *a, Value *b, const int64_t *attributes)
{
    bool on_right = !attributes[SOLVE_LEFT_SIDE];
    bool transposes = (attributes[SOLVE_TRANSPOSE] != TRANSPOSE_NONE) != on_right;
    if (attributes[SOLVE_TRANSPOSE] == TRANSPOSE_ADJOINT)
        a = array_conjugated(builder, a);
    a = transposes ? matrix_transposed(builder, a) : a;
    b = on_right ? matrix_transposed(builder, b) : b;
    Value *x =
        build_algebra(builder, OP_SUBSTITUTE, 2, (Value *[]){a, b},
                      attributes[SOLVE_LOWER] != transposes, attributes[SOLVE_UNIT_DIAGONAL]);
    return on_right ? matrix_transposed(builder, x) : x;
}

static Value *as_result(Builder *builder, Value *x, const Op *op)
{
    TensorType type = op->results[0].type;
    return build_convert(builder, array_reshaped(builder, x, type), type.element);
}

Value *expand_triangular_solve(Rewriter *rewriter, const Op *op)
{
    int64_t attributes[SOLVE_UNIT_DIAGONAL + 1] = {0};
    for (int i = 0; i < op->attr_count; i++)
        attributes[i] = op_number(op, i);
    Value *a = as_members(rewriter, op->operands[0], 2);
    Value *b = as_members(rewriter, op->operands[1], 2);
    Builder *builder = &rewriter->builder;
    return as_result(builder, build_triangular_solve(builder, a, b, attributes), op);
}

/* A pivot that fails, or that is NaN, leaves the last one zero or NaN. */
Value *expand_cholesky(Rewriter *rewriter, const Op *op)
{
    Builder *builder = &rewriter->builder;
    bool upper = !op_number(op, CHOLESKY_LOWER);
    Value *a = as_members(rewriter, op->operands[0], 2);
    a = upper ? matrix_transposed(builder, a) : a;
    ElementType element = a->type.element;
    Value *factor = build_algebra(builder, OP_CHOLESKY_FACTOR, 1, &a, 0, 0);

    Value *pivot = factor;
    for (int d = ROWS; d <= COLUMNS; d++)
        pivot = array_range(builder, pivot, d, a->type.dims[d] - 1, 1, 1);
    pivot = build_unary(builder, OP_REAL, pivot);
    Value *zero = array_number(builder, pivot->type.element, 0);
    Value *worked =
        array_spread(builder, build_compare(builder, DIRECTION_GT, pivot, zero), a->type);
    factor = lower_triangle(builder, factor, array_number(builder, element, 0));
    factor = build_select(builder, worked, factor, array_scalar(builder, element, NAN));
    return as_result(builder, upper ? matrix_transposed(builder, factor) : factor, op);
}
