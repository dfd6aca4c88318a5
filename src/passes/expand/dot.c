/* Expands dot_general into a matrix product, a reduction or a multiply, and chooses the layouts in
 * which a matrix product reads its operands. */
#include <stdlib.h>

#include "base/numbers.h"
#include "passes/expand/expander.h"

typedef enum { BATCH, FREE, CONTRACTING, GROUP_COUNT } Group;

/* An operand, as three groups of dimensions over the elements of `source`. */
typedef struct {
    Value *source;
    Strided groups[GROUP_COUNT]; /* without dimensions of size 1 */
    int64_t sizes[GROUP_COUNT];
    int64_t offset;
} DotOperand;

static void add_dim(DotOperand *operand, Group group, const Strided *pattern, int64_t dim)
{
    strided_extend(&operand->groups[group], pattern->dims[dim], pattern->strides[dim]);
    operand->sizes[group] *= pattern->dims[dim];
}

static void describe_operand(DotOperand *operand, Builder *builder, Value *x, ElementType element,
                             const Ints *roles, int side)
{
    Strided pattern;
    strided_whole(&pattern, x->type);
    if (defined_by(x, OP_VIEW) && x->op->operands[0]->type.count == x->type.count) {
        strided_from_op(&pattern, x->op, x->type);
        x = x->op->operands[0];
    }
    operand->source = build_convert(builder, x, element);
    operand->offset = pattern.offset;
    for (int group = 0; group < GROUP_COUNT; group++) {
        strided_point(&operand->groups[group], 0);
        operand->sizes[group] = 1;
    }
    Ints batching = roles[DOT_LHS_BATCHING + side];
    Ints contracting = roles[DOT_LHS_CONTRACTING + side];
    for (int i = 0; i < batching.count; i++)
        add_dim(operand, BATCH, &pattern, batching.at[i]);
    for (int i = 0; i < contracting.count; i++)
        add_dim(operand, CONTRACTING, &pattern, contracting.at[i]);
    for (int d = 0; d < pattern.rank; d++)
        if (!ints_contain(batching, d) && !ints_contain(contracting, d))
            add_dim(operand, FREE, &pattern, d);
}

/* Appends the dimensions of `group`, along which the pattern moves or else repeats itself. */
static void append_group(Strided *pattern, const Strided *group, bool moves)
{
    for (int d = 0; d < group->rank; d++)
        strided_append(pattern, group->dims[d], moves ? group->strides[d] : 0);
}

/* A operand over [batch..., lhs free..., rhs free..., contracting...]. */
static Value *spread(Builder *builder, const DotOperand *operand, const DotOperand *lhs,
                     const DotOperand *rhs)
{
    Strided pattern;
    strided_point(&pattern, operand->offset);
    append_group(&pattern, &operand->groups[BATCH], true);
    append_group(&pattern, &lhs->groups[FREE], operand == lhs);
    append_group(&pattern, &rhs->groups[FREE], operand == rhs);
    append_group(&pattern, &operand->groups[CONTRACTING], true);
    return build_strided_view(builder, operand->source, &pattern);
}

static Value *build_reduced_product(Builder *builder, const DotOperand *lhs, const DotOperand *rhs,
                                    const Target *target)
{
    Value *a = spread(builder, lhs, lhs, rhs);
    Value *b = spread(builder, rhs, lhs, rhs);
    int reduced_rank = lhs->groups[CONTRACTING].rank;
    return reduced_rank == 0 ? build_binary(builder, OP_MULTIPLY, a, b)
                             : expand_sum_of_products(builder, a, b, reduced_rank, target);
}

static Group other_group(Group group)
{
    return group == FREE ? CONTRACTING : FREE;
}

/* The operand as a batch of matrices, whose rows run over the group `rows`. */
static void matrix_pattern(Strided *pattern, const DotOperand *operand, Group rows)
{
    strided_point(pattern, operand->offset);
    append_group(pattern, &operand->groups[BATCH], true);
    append_group(pattern, &operand->groups[rows], true);
    append_group(pattern, &operand->groups[other_group(rows)], true);
}

static bool needs_no_copy(const DotOperand *operand, Group rows)
{
    Strided pattern;
    matrix_pattern(&pattern, operand, rows);
    return strided_is_whole(&pattern, operand->source->type.count);
}

static Value *matrices(Builder *builder, const DotOperand *operand, Group rows)
{
    Strided pattern;
    matrix_pattern(&pattern, operand, rows);
    int64_t dims[] = {operand->sizes[BATCH], operand->sizes[rows],
                      operand->sizes[other_group(rows)]};
    return build_reshape(builder, build_strided_view(builder, operand->source, &pattern), 3, dims);
}

/* The rows that keep neighbours in memory side by side, so that a copy, if any, is a plain one. */
static Group natural_rows(const DotOperand *operand)
{
    const Strided *free_dims = &operand->groups[FREE];
    return llabs(free_dims->strides[free_dims->rank - 1]) == 1 ? CONTRACTING : FREE;
}

static int64_t lane_count(const DotOperand *operand, const Target *target)
{
    return target->tuning->product.vector_bytes / element_bytes(operand->source->type.element);
}

static bool stays_unpacked(const DotOperand *lhs, const DotOperand *rhs, const Target *target)
{
    int64_t bytes = type_bytes(rhs->source->type) / rhs->sizes[BATCH];
    return needs_no_copy(rhs, CONTRACTING) &&
           (bytes <= target->tuning->product.unpacked_bytes ||
            lhs->sizes[FREE] <= target->tuning->product.unpacked_rows ||
            rhs->sizes[FREE] <= target->tuning->product.panel_vectors * lane_count(rhs, target));
}

static Value *packed_panels(Builder *builder, Value *rhs, int64_t width)
{
    static const int64_t no_padding[3] = {0};
    int64_t batch = rhs->type.dims[0];
    int64_t k = rhs->type.dims[1];
    int64_t n = round_up(rhs->type.dims[2], width);
    if (n > rhs->type.dims[2]) {
        TensorType shape =
            tensor_type(builder->arena, rhs->type.element, 3, (int64_t[]){batch, k, n});
        Value *zero = array_number(builder, shape.element, 0);
        rhs = array_padded(builder, rhs, zero, shape, no_padding, no_padding);
    }
    Strided panels;
    strided_point(&panels, 0);
    strided_append(&panels, batch, k * n);
    strided_append(&panels, n / width, width);
    strided_append(&panels, k, n);
    strided_append(&panels, width, 1);
    return build_unary(builder, OP_STORE, build_strided_view(builder, rhs, &panels));
}

static Value *build_matmul(Builder *builder, const DotOperand *lhs, const DotOperand *rhs,
                           const Target *target)
{
    int64_t batch = lhs->sizes[BATCH];
    int64_t n = rhs->sizes[FREE];
    Value *operands[2];
    operands[0] = matrices(builder, lhs, natural_rows(lhs));
    operands[1] = matrices(builder, rhs, CONTRACTING);
    if (stays_unpacked(lhs, rhs, target)) {
        int64_t one_panel[] = {batch, 1, rhs->sizes[CONTRACTING], n};
        operands[1] = build_reshape(builder, operands[1], 4, one_panel);
    } else {
        operands[1] = packed_panels(
            builder, operands[1], target->tuning->product.panel_vectors * lane_count(rhs, target));
    }
    int64_t lhs_transposed = natural_rows(lhs) == CONTRACTING;
    int64_t dims[] = {batch, lhs->sizes[FREE], n};
    Ints attr = one_int(&lhs_transposed);
    OpSpec spec = {
        .code = OP_MATMUL,
        .operand_count = 2,
        .operands = operands,
        .attr_count = 1,
        .attrs = &attr,
        .type = tensor_type(builder->arena, lhs->source->type.element, 3, dims),
    };
    return build_op(builder, &spec)->results;
}

static int64_t result_count(const DotOperand *lhs, const DotOperand *rhs)
{
    return lhs->sizes[BATCH] * lhs->sizes[FREE] * rhs->sizes[FREE];
}

static bool suits_matmul(const DotOperand *lhs, const DotOperand *rhs, const Target *target)
{
    ElementType element = lhs->source->type.element;
    int64_t k = lhs->sizes[CONTRACTING];
    return (element == ELEMENT_F32 || element == ELEMENT_F64) &&
           lhs->sizes[FREE] >= target->tuning->product.min_rows &&
           rhs->sizes[FREE] >= MAX(2, lane_count(rhs, target) / 2) && k >= 2 &&
           result_count(lhs, rhs) >= ceil_div(target->tuning->product.min_work, k);
}

/* Of the copies that must be made before a matrix product can read these operands. */
static int64_t copy_cost(const DotOperand *lhs, const DotOperand *rhs, const Target *target)
{
    int64_t packing =
        natural_rows(rhs) == CONTRACTING ? 1 : target->tuning->product.transposed_copy_cost;
    return (needs_no_copy(lhs, natural_rows(lhs)) ? 0 : lhs->source->type.count) +
           (stays_unpacked(lhs, rhs, target) ? 0 : packing * rhs->source->type.count);
}

static bool better_exchanged(const DotOperand *first, const DotOperand *second,
                             const Target *target)
{
    if (!suits_matmul(second, first, target))
        return false;
    if (!suits_matmul(first, second, target))
        return true;
    int64_t reading_result =
        target->tuning->product.transposed_read_cost * result_count(first, second);
    return copy_cost(second, first, target) + reading_result < copy_cost(first, second, target);
}

static Value *build_plain_product(Builder *builder, const DotOperand *first,
                                  const DotOperand *second, const Target *target)
{
    if (!better_exchanged(first, second, target))
        return suits_matmul(first, second, target)
                   ? build_matmul(builder, first, second, target)
                   : build_reduced_product(builder, first, second, target);
    int64_t m = first->sizes[FREE];
    int64_t n = second->sizes[FREE];
    Strided transposed;
    strided_point(&transposed, 0);
    strided_append(&transposed, first->sizes[BATCH], m * n);
    strided_append(&transposed, m, 1);
    strided_append(&transposed, n, m);
    return build_strided_view(builder, build_matmul(builder, second, first, target), &transposed);
}

static DotOperand part_of(Builder *builder, const DotOperand *operand, Opcode part)
{
    DotOperand result = *operand;
    result.source = build_unary(builder, part, operand->source);
    return result;
}

/* Four real products, each of which can use register tiles. NULL if they would be too small. */
static Value *build_complex_product(Builder *builder, const DotOperand *first,
                                    const DotOperand *second, const Target *target)
{
    if (MIN(MIN(first->sizes[FREE], second->sizes[FREE]), first->sizes[CONTRACTING]) <
        target->tuning->product.min_complex_side)
        return NULL;
    DotOperand *parts = NEW_ARRAY(builder->arena, DotOperand, 4);
    for (int i = 0; i < 4; i++)
        parts[i] = part_of(builder, i < 2 ? first : second, i % 2 ? OP_IMAG : OP_REAL);
    Value *products[2][2];
    for (int a = 0; a < 2; a++)
        for (int b = 0; b < 2; b++)
            products[a][b] = build_plain_product(builder, &parts[a], &parts[2 + b], target);
    Value *real = build_binary(builder, OP_SUBTRACT, products[0][0], products[1][1]);
    Value *imaginary = build_binary(builder, OP_ADD, products[0][1], products[1][0]);
    return build_binary(builder, OP_COMPLEX, real, imaginary);
}

/* The elements of [batch..., first free..., second free...], in some shape. */
static Value *build_product(Builder *builder, const DotOperand *first, const DotOperand *second,
                            const Target *target)
{
    bool is_complex = element_is(first->source->type.element, CLASS_COMPLEX);
    Value *product = is_complex ? build_complex_product(builder, first, second, target) : NULL;
    return product ? product : build_plain_product(builder, first, second, target);
}

Value *expand_product(Builder *builder, Value *a, Value *b, const Ints *roles, const Target *target)
{
    DotOperand operands[2];
    for (int side = 0; side < 2; side++)
        describe_operand(&operands[side], builder, side ? b : a, a->type.element, roles, side);
    return build_product(builder, &operands[0], &operands[1], target);
}

/* Which dimension of the result of `dot` is dimension `dim` of that with exchanged operands. */
static int exchanged_dim(const Op *dot, int dim)
{
    int batch_rank = dot->attrs[DOT_LHS_BATCHING].count;
    int free_rank = dot->results[0].type.rank - batch_rank;
    int lhs_rank = dot->operands[0]->type.rank - batch_rank - dot->attrs[DOT_LHS_CONTRACTING].count;
    return dim < batch_rank ? dim : batch_rank + (dim - batch_rank + lhs_rank) % free_rank;
}

bool exchanges_dot_operands(const Op *dot, Ints order)
{
    for (int d = 0; d < order.count; d++)
        if (order.at[d] != exchanged_dim(dot, d))
            return false;
    return true;
}

Value *expand_dot(Rewriter *rewriter, const Op *op, bool transposed)
{
    Builder *builder = &rewriter->builder;
    const Target *target = rewriter->target;
    TensorType type = op->results[0].type;
    int64_t dims[MAX_RANK];
    for (int d = 0; d < type.rank; d++)
        dims[d] = type.dims[transposed ? exchanged_dim(op, d) : d];
    type = tensor_type(builder->arena, type.element, type.rank, dims);
    if (op->operands[0]->type.count == 0)
        return array_splat(builder, array_number(builder, type.element, 0), type);

    DotOperand operands[2];
    for (int side = 0; side < 2; side++)
        describe_operand(&operands[side], builder, mapped(rewriter, op->operands[side]),
                         accumulation_element(type.element), op->attrs, side);
    Value *product = build_product(builder, &operands[transposed], &operands[!transposed], target);
    return build_convert(builder, array_reshaped(builder, product, type), type.element);
}
