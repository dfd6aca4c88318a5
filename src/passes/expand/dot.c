/* Expands dot_general into a contraction: a sum of products of two views, which repeat each operand
 * along the dimensions that only the other has. lower/loops/contraction.h takes it from there. */
#include <stdlib.h>

#include "base/numbers.h"
#include "passes/expand/expander.h"

void add_product_axis(Product *product, int64_t size, int64_t lhs_stride, int64_t rhs_stride)
{
    strided_extend(&product->patterns[0], size, lhs_stride);
    strided_extend(&product->patterns[1], size, rhs_stride);
}

static int64_t size_between(const Product *product, int first, int end, int unmoved_side)
{
    int64_t size = 1;
    for (int d = first; d < end; d++)
        if (unmoved_side < 0 || product->patterns[unmoved_side].strides[d] == 0)
            size *= product->patterns[0].dims[d];
    return size;
}

/* Orders the summed axes as they lie in the larger operand. */
static void order_summed_axes(Product *product)
{
    Strided *patterns = product->patterns;
    const int64_t *strides =
        patterns[product->sources[1]->type.count > product->sources[0]->type.count].strides;
    for (int end = product->free_rank + 1; end < patterns[0].rank; end++)
        for (int d = end; d > product->free_rank && llabs(strides[d]) > llabs(strides[d - 1]); d--)
            for (int side = 0; side < 2; side++)
                strided_swap(&patterns[side], d, d - 1);
}

static Value *build_sums(Builder *builder, const Product *product, Value *lhs, Value *rhs,
                         const Target *target)
{
    Value *a = build_strided_view(builder, lhs, &product->patterns[0]);
    Value *b = build_strided_view(builder, rhs, &product->patterns[1]);
    int summed_rank = a->type.rank - product->free_rank;
    return summed_rank == 0 ? build_binary(builder, OP_MULTIPLY, a, b)
                            : expand_sum_of_products(builder, a, b, summed_rank, target);
}

/* Four real products, each of which can use register tiles. */
static Value *build_complex_sums(Builder *builder, const Product *product, Value *const *sources,
                                 const Target *target)
{
    Value *parts[2][2], *sums[2][2];
    for (int side = 0; side < 2; side++)
        for (int part = 0; part < 2; part++)
            parts[side][part] = build_unary(builder, part ? OP_IMAG : OP_REAL, sources[side]);
    for (int a = 0; a < 2; a++)
        for (int b = 0; b < 2; b++)
            sums[a][b] = build_sums(builder, product, parts[0][a], parts[1][b], target);
    Value *real = build_binary(builder, OP_SUBTRACT, sums[0][0], sums[1][1]);
    Value *imaginary = build_binary(builder, OP_ADD, sums[0][1], sums[1][0]);
    return build_binary(builder, OP_COMPLEX, real, imaginary);
}

/* Narrow integers wrap alike whether they are cut short at each step or only at the end. */
static ElementType summed_element(ElementType element)
{
    bool is_narrow = element_is_integer(element) && element_info[element].bits < 32;
    return is_narrow ? ELEMENT_I32 : accumulation_element(element);
}

/* The operand that is large, computed, and summed along its rows, as the scores of attention are;
 * or -1. */
static int dominant_operand(const Product *product, const Tuning *tuning)
{
    const Strided *patterns = product->patterns;
    int64_t results = size_between(product, 0, product->free_rank, -1);
    for (int side = 0; side < 2; side++) {
        const Value *x = product->sources[side];
        if (x->op && op_is(x->op, OP_ELEMENTWISE | OP_IS_VIEW) && x->type.count >= 4 * results &&
            type_bytes(x->type) >= tuning->bands.min_product_bytes &&
            patterns[side].rank > product->free_rank &&
            patterns[side].strides[patterns[side].rank - 1] == 1)
            return side;
    }
    return -1;
}

/* Orders the result like that operand, so that the two can be cut into matching tiles. `view` then
 * gives the order that was asked for. */
static void follow_dominant_operand(Product *product, const Tuning *tuning, Strided *view)
{
    int side = dominant_operand(product, tuning), rank = product->free_rank;
    const int64_t *strides = product->patterns[MAX(side, 0)].strides;
    int places[MAX_STRIDED_RANK];
    *view = product->patterns[0];
    for (int end = 0; end < rank; end++) {
        int d = end;
        for (; d > 0 && side >= 0 && strides[d] > strides[d - 1]; d--) {
            strided_swap(&product->patterns[0], d, d - 1);
            strided_swap(&product->patterns[1], d, d - 1);
            places[d] = places[d - 1];
        }
        places[d] = end;
    }
    view->rank = rank;
    view->offset = 0;
    for (int d = 0; d < rank; d++)
        view->strides[places[d]] = size_between(product, d + 1, rank, -1);
}

Value *build_product(Builder *builder, Product *product, ElementType element, const Target *target)
{
    Strided view;
    order_summed_axes(product);
    follow_dominant_operand(product, target->tuning, &view);
    int free_rank = product->free_rank, rank = product->patterns[0].rank;
    ElementType summed = rank > free_rank ? summed_element(element) : accumulation_element(element);
    Value *sources[2];
    for (int side = 0; side < 2; side++)
        sources[side] = build_convert(builder, product->sources[side], summed);
    int64_t least_side =
        MIN(size_between(product, 0, free_rank, 0), size_between(product, 0, free_rank, 1));
    least_side = MIN(least_side, size_between(product, free_rank, rank, -1));
    bool has_parts = element_is(element, CLASS_COMPLEX) &&
                     least_side >= target->tuning->contraction.min_complex_side;
    Value *sums = has_parts ? build_complex_sums(builder, product, sources, target)
                            : build_sums(builder, product, sources[0], sources[1], target);
    return build_strided_view(builder, build_convert(builder, sums, element), &view);
}

/* Looks through a view that only rearranges, so that the strides are those in memory. */
static Value *source_of(Value *x, Strided *pattern)
{
    if (!defined_by(x, OP_VIEW) || x->op->operands[0]->type.count != x->type.count) {
        strided_whole(pattern, x->type);
        return x;
    }
    strided_from_op(pattern, x->op, x->type);
    return x->op->operands[0];
}

/* The dimensions of a dot's result, with those of size 1, and the strides of both operands. */
static void find_result_dims(const Strided *operands, const Ints *roles, Strided *result)
{
    for (int side = 0; side < 2; side++) {
        strided_point(&result[side], 0);
        Ints batching = roles[DOT_LHS_BATCHING + side];
        for (int i = 0; i < batching.count; i++)
            strided_append(&result[side], operands[side].dims[batching.at[i]],
                           operands[side].strides[batching.at[i]]);
    }
    for (int side = 0; side < 2; side++) {
        for (int d = 0; d < operands[side].rank; d++) {
            if (ints_contain(roles[DOT_LHS_BATCHING + side], d) ||
                ints_contain(roles[DOT_LHS_CONTRACTING + side], d))
                continue;
            strided_append(&result[side], operands[side].dims[d], operands[side].strides[d]);
            strided_append(&result[!side], operands[side].dims[d], 0);
        }
    }
}

static void describe_dot(Product *product, Value *a, Value *b, const Ints *roles,
                         const int64_t *order)
{
    Strided operands[2], result[2];
    for (int side = 0; side < 2; side++) {
        product->sources[side] = source_of(side ? b : a, &operands[side]);
        strided_point(&product->patterns[side], operands[side].offset);
    }
    find_result_dims(operands, roles, result);
    for (int i = 0; i < result[0].rank; i++) {
        int64_t d = order ? order[i] : i;
        add_product_axis(product, result[0].dims[d], result[0].strides[d], result[1].strides[d]);
    }
    product->free_rank = product->patterns[0].rank;
    for (int i = 0; i < roles[DOT_LHS_CONTRACTING].count; i++) {
        int64_t lhs = roles[DOT_LHS_CONTRACTING].at[i], rhs = roles[DOT_RHS_CONTRACTING].at[i];
        add_product_axis(product, operands[0].dims[lhs], operands[0].strides[lhs],
                         operands[1].strides[rhs]);
    }
}

Value *expand_dot(Rewriter *rewriter, const Op *op, const int64_t *order, TensorType type)
{
    Builder *builder = &rewriter->builder;
    if (op->operands[0]->type.count == 0)
        return array_zeros(builder, type);
    Product product;
    describe_dot(&product, mapped(rewriter, op->operands[0]), mapped(rewriter, op->operands[1]),
                 op->attrs, order);
    return array_reshaped(builder, build_product(builder, &product, type.element, rewriter->target),
                          type);
}
