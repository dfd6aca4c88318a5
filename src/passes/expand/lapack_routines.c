/* Cholesky and LU factorizations and triangular solves, as straight-line elementwise code. */
#include "base/numbers.h"
#include "passes/expand/lapack.h"

static bool is_complex(const Value *x)
{
    return element_is(x->type.element, CLASS_COMPLEX);
}

static Value *real_part(Builder *builder, Value *x)
{
    return is_complex(x) ? build_unary(builder, OP_REAL, x) : x;
}

static Value *number_like(Builder *builder, const Value *x, int number)
{
    return array_number(builder, x->type.element, number);
}

static Value *reciprocal(Builder *builder, Value *x)
{
    return build_binary(builder, OP_DIVIDE, number_like(builder, x, 1), x);
}

static Value *less_product(Builder *builder, Value *x, Value *a, Value *b)
{
    return build_binary(builder, OP_SUBTRACT, x, build_binary(builder, OP_MULTIPLY, a, b));
}

/* LAPACK counts rows and columns from 1. */
static Value *ordinal(Builder *builder, int index)
{
    return build_integer(builder, ELEMENT_I32, index + 1);
}

/* The ordinal of the first step that failed, or 0. */
static Value *first_failure(Builder *builder, int steps, Value *const *failed)
{
    Value *info = build_integer(builder, ELEMENT_I32, 0);
    for (int step = steps - 1; step >= 0; step--)
        info = build_select(builder, failed[step], ordinal(builder, step), info);
    return info;
}

Value *matrix_cholesky(Builder *builder, Matrix *a)
{
    Value *failed[MAX_MATRIX_SIZE] = {0};
    for (int step = 0; step < a->rows; step++) {
        ElementType element = a->at[step][step]->type.element;
        Value *pivot = real_part(builder, a->at[step][step]);
        failed[step] = build_compare(builder, DIRECTION_LE, pivot, number_like(builder, pivot, 0));
        Value *root = build_unary(builder, OP_SQRT, pivot);
        Value *scale = build_convert(builder, reciprocal(builder, root), element);
        a->at[step][step] = build_convert(builder, root, element);
        for (int i = step + 1; i < a->rows; i++)
            a->at[i][step] = build_binary(builder, OP_MULTIPLY, a->at[i][step], scale);
        for (int j = step + 1; j < a->rows; j++) {
            Value *factor = array_conjugated(builder, a->at[j][step]);
            for (int i = j; i < a->rows; i++)
                a->at[i][j] = less_product(builder, a->at[i][j], a->at[i][step], factor);
        }
    }
    return first_failure(builder, a->rows, failed);
}

/* What pivots are chosen by. */
static Value *magnitude(Builder *builder, Value *x)
{
    Value *real = build_unary(builder, OP_ABS, real_part(builder, x));
    if (!is_complex(x))
        return real;
    Value *imaginary = build_unary(builder, OP_ABS, build_unary(builder, OP_IMAG, x));
    return build_binary(builder, OP_ADD, real, imaginary);
}

/* The ordinal of the first row from `step` on whose entry in that column is the largest. */
static Value *find_pivot(Builder *builder, const Matrix *a, int step)
{
    Value *largest = magnitude(builder, a->at[step][step]);
    Value *row = array_splat(builder, ordinal(builder, step), largest->type);
    for (int i = step + 1; i < a->rows; i++) {
        Value *size = magnitude(builder, a->at[i][step]);
        Value *larger = build_compare(builder, DIRECTION_GT, size, largest);
        largest = build_select(builder, larger, size, largest);
        row = build_select(builder, larger, ordinal(builder, i), row);
    }
    return row;
}

static void exchange_rows(Builder *builder, Matrix *a, int step, Value *pivot_row)
{
    Value *chosen[MAX_MATRIX_SIZE] = {0};
    for (int i = step + 1; i < a->rows; i++)
        chosen[i] = build_compare(builder, DIRECTION_EQ, pivot_row, ordinal(builder, i));
    for (int j = 0; j < a->columns; j++) {
        Value *displaced = a->at[step][j];
        for (int i = step + 1; i < a->rows; i++) {
            a->at[step][j] = build_select(builder, chosen[i], a->at[i][j], a->at[step][j]);
            a->at[i][j] = build_select(builder, chosen[i], displaced, a->at[i][j]);
        }
    }
}

Value *matrix_lu(Builder *builder, Matrix *a, Matrix *pivots)
{
    Value *failed[MAX_MATRIX_SIZE] = {0};
    pivots->rows = 1;
    pivots->columns = MIN(a->rows, a->columns);
    for (int step = 0; step < pivots->columns; step++) {
        pivots->at[0][step] = find_pivot(builder, a, step);
        exchange_rows(builder, a, step, pivots->at[0][step]);
        Value *pivot = a->at[step][step];
        failed[step] = build_compare(builder, DIRECTION_EQ, pivot, number_like(builder, pivot, 0));
        /* A column of zeros stays as it is, and the factorization goes on. */
        Value *divisor = build_select(builder, failed[step], number_like(builder, pivot, 1), pivot);
        for (int i = step + 1; i < a->rows; i++) {
            a->at[i][step] = build_binary(builder, OP_DIVIDE, a->at[i][step], divisor);
            for (int j = step + 1; j < a->columns; j++)
                a->at[i][j] = less_product(builder, a->at[i][j], a->at[i][step], a->at[step][j]);
        }
    }
    return first_failure(builder, pivots->columns, failed);
}

void matrix_solve(Builder *builder, const Matrix *a, Matrix *b, bool lower, bool unit_diagonal)
{
    int last = a->rows - 1;
    for (int step = 0; step <= last; step++) {
        int row = lower ? step : last - step;
        Value *scale = unit_diagonal ? NULL : reciprocal(builder, a->at[row][row]);
        for (int j = 0; j < b->columns; j++) {
            Value *x = b->at[row][j];
            for (int earlier = 0; earlier < step; earlier++) {
                int known = lower ? earlier : last - earlier;
                x = less_product(builder, x, a->at[row][known], b->at[known][j]);
            }
            b->at[row][j] = scale ? build_binary(builder, OP_MULTIPLY, x, scale) : x;
        }
    }
}
