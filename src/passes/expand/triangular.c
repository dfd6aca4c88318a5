/* Expands triangular solves and Cholesky factorizations into loops over blocks.
 *
 * Both work on [batch, rows, columns], and on the lower triangle; views turn the other cases into
 * that. The result starts as zeros, so that a product with all of it, which has a fixed shape,
 * takes in just the part that is known. */
#include <math.h>

#include "base/numbers.h"
#include "passes/expand/expander.h"

enum { BATCH, ROWS, COLUMNS };

typedef struct {
    Builder *builder;
    const Target *target;
} Solver;

static int64_t block_size(const Solver *s, const Value *a)
{
    const Tuning *tuning = s->target->tuning;
    return a->type.dims[ROWS] > tuning->algebra.max_unblocked ? tuning->algebra.block : 1;
}

static Value *transposed(Builder *builder, Value *x)
{
    return array_swapped(builder, x, ROWS, COLUMNS);
}

/* Padding comes last, so whatever it turns into reaches no true element. */
static Value *resized_square(Builder *builder, Value *a, int64_t size)
{
    return array_resized(builder, array_resized(builder, a, ROWS, size), COLUMNS, size);
}

/* x - a b, where the sum runs along the dimension `summed` of b. */
static Value *less_product(const Solver *s, Value *x, Value *a, Value *b, int64_t summed)
{
    static const int64_t batch = BATCH;
    static const int64_t columns = COLUMNS;
    const Ints roles[] = {one_int(&batch), one_int(&batch), one_int(&columns), one_int(&summed)};
    Value *product = expand_product(s->builder, a, b, roles, s->target);
    return build_binary(s->builder, OP_SUBTRACT, x, array_reshaped(s->builder, product, x->type));
}

/* Compares the place of each element of `x` along `dim` with the start of a loop's block. */
static Value *compare_with_block(Builder *builder, Direction direction, const Value *x, int dim,
                                 const ArrayLoop *loop, int64_t block)
{
    Value *step = build_integer(builder, ELEMENT_I32, block);
    Value *start =
        build_binary(builder, OP_MULTIPLY, build_convert(builder, loop->index, ELEMENT_I32), step);
    Value *places = array_iota(builder, with_element(x->type, ELEMENT_I32), dim);
    return build_compare(builder, direction, places, start);
}

static Value *zero_unless(Builder *builder, Value *condition, Value *x)
{
    return build_select(builder, condition, x, array_number(builder, x->type.element, 0));
}

/* The x for which a x = b, by forward substitution. */
static Value *solve_lower(const Solver *s, Value *a, Value *b, bool unit_diagonal)
{
    Builder *builder = s->builder;
    int64_t n = a->type.dims[ROWS];
    if (n == 1)
        return unit_diagonal
                   ? b
                   : build_binary(builder, OP_DIVIDE, b, array_spread(builder, a, b->type));
    int64_t block = block_size(s, a);
    a = resized_square(builder, a, round_up(n, block));
    b = array_resized(builder, b, ROWS, round_up(n, block));

    ArrayLoop loop = begin_array_loop(builder, ceil_div(n, block), array_zeros(builder, b->type));
    Value *rows = array_block(builder, a, ROWS, block, loop.index);
    Value *diagonal = array_block(builder, rows, COLUMNS, block, loop.index);
    Value *is_left = compare_with_block(builder, DIRECTION_LT, rows, COLUMNS, &loop, block);
    Value *left = zero_unless(builder, is_left, rows);
    Value *rest =
        less_product(s, array_block(builder, b, ROWS, block, loop.index), left, loop.carry, ROWS);
    Value *solved = solve_lower(s, diagonal, rest, unit_diagonal);
    Value *next = array_with_block(builder, loop.carry, ROWS, solved, loop.index);
    return array_resized(builder, end_array_loop(builder, &loop, next), ROWS, n);
}

/* NaN unless `a` is positive. */
static Value *pivot_root(Builder *builder, Value *a)
{
    Value *real = build_unary(builder, OP_REAL, a);
    ElementType element = real->type.element;
    Value *positive = build_compare(builder, DIRECTION_GT, real, array_number(builder, element, 0));
    real = build_select(builder, positive, real, array_scalar(builder, element, NAN));
    return build_convert(builder, build_unary(builder, OP_SQRT, real), a->type.element);
}

/* The lower triangular l for which a = l l*, a panel of columns at a time. A NaN in one pivot
 * reaches all the later ones. */
static Value *factor_lower(const Solver *s, Value *a)
{
    Builder *builder = s->builder;
    int64_t n = a->type.dims[ROWS];
    if (n == 1)
        return pivot_root(builder, a);
    int64_t block = block_size(s, a);
    a = resized_square(builder, a, round_up(n, block));

    ArrayLoop loop = begin_array_loop(builder, ceil_div(n, block), array_zeros(builder, a->type));
    Value *rows =
        array_conjugated(builder, array_block(builder, loop.carry, ROWS, block, loop.index));
    Value *panel = array_block(builder, a, COLUMNS, block, loop.index);
    panel = less_product(s, panel, loop.carry, rows, COLUMNS);
    Value *diagonal = factor_lower(s, array_block(builder, panel, ROWS, block, loop.index));
    Value *divisor = array_conjugated(builder, diagonal);
    panel = transposed(builder, solve_lower(s, divisor, transposed(builder, panel), false));
    Value *is_below = compare_with_block(builder, DIRECTION_GT, panel, ROWS, &loop, block);
    panel = zero_unless(builder, is_below, panel);
    panel = array_with_block(builder, panel, ROWS, diagonal, loop.index);
    Value *next = array_with_block(builder, loop.carry, COLUMNS, panel, loop.index);
    return resized_square(builder, end_array_loop(builder, &loop, next), n);
}

static Value *as_matrices(Rewriter *rewriter, const Value *old)
{
    TensorType type = old->type;
    int64_t dims[] = {dims_product(type, 0, type.rank - 2), type.dims[type.rank - 2],
                      type.dims[type.rank - 1]};
    Value *x = build_reshape(&rewriter->builder, mapped(rewriter, old), 3, dims);
    return build_convert(&rewriter->builder, x, accumulation_element(type.element));
}

static Value *as_result(Builder *builder, Value *x, const Op *op)
{
    TensorType type = op->results[0].type;
    return build_convert(builder, array_reshaped(builder, x, type), type.element);
}

Value *expand_triangular_solve(Rewriter *rewriter, const Op *op)
{
    Builder *builder = &rewriter->builder;
    Value *a = as_matrices(rewriter, op->operands[0]);
    Value *b = as_matrices(rewriter, op->operands[1]);
    bool on_right = !op_number(op, SOLVE_LEFT_SIDE);
    bool transposes = (op_number(op, SOLVE_TRANSPOSE) != TRANSPOSE_NONE) != on_right;
    bool upper = op_number(op, SOLVE_LOWER) == transposes;
    if (op_number(op, SOLVE_TRANSPOSE) == TRANSPOSE_ADJOINT)
        a = array_conjugated(builder, a);
    a = transposes ? transposed(builder, a) : a;
    b = on_right ? transposed(builder, b) : b;
    if (upper) {
        a = array_reversed(builder, array_reversed(builder, a, ROWS), COLUMNS);
        b = array_reversed(builder, b, ROWS);
    }
    Value *x =
        solve_lower(&(Solver){builder, rewriter->target}, a, b, op_number(op, SOLVE_UNIT_DIAGONAL));
    x = upper ? array_reversed(builder, x, ROWS) : x;
    return as_result(builder, on_right ? transposed(builder, x) : x, op);
}

Value *expand_cholesky(Rewriter *rewriter, const Op *op)
{
    Builder *builder = &rewriter->builder;
    Value *a = as_matrices(rewriter, op->operands[0]);
    bool upper = !op_number(op, CHOLESKY_LOWER);
    Value *factor =
        factor_lower(&(Solver){builder, rewriter->target}, upper ? transposed(builder, a) : a);

    Value *pivot = factor;
    for (int d = ROWS; d <= COLUMNS; d++)
        pivot = array_range(builder, pivot, d, a->type.dims[d] - 1, 1, 1);
    Value *failed =
        array_spread(builder, build_compare(builder, DIRECTION_NE, pivot, pivot), a->type);
    factor = build_select(builder, failed, array_scalar(builder, a->type.element, NAN), factor);
    return as_result(builder, upper ? transposed(builder, factor) : factor, op);
}
