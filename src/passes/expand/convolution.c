/* Expands a convolution into a product of its kernel with a view of the padded input's patches. */
#include "base/numbers.h"
#include "passes/expand/expander.h"

/* A convolution sums input * kernel over some axes, for each place along the others. */
typedef enum { GROUP, POSITION, OUTPUT, SUMMED } Role;

typedef struct {
    Role role;
    int64_t size, input_stride, kernel_stride;
    int64_t dim; /* of the result; its features are a group and then an output */
} Axis;

typedef struct {
    Value *input, *kernel;
    int64_t kernel_offset;
    int count;
    Axis axes[2 * MAX_RANK]; /* a position or a summed one of size 1 is left out */
} Convolution;

static void add_axis(Convolution *c, Axis axis)
{
    if (axis.size > 1 || axis.role == GROUP || axis.role == OUTPUT)
        c->axes[c->count++] = axis;
}

/* The step of attribute `attr` in the spatial dimension `s`, or 0 if it is never taken. */
static int64_t step_of(const Op *op, int attr, int s, int64_t count)
{
    return count == 1 ? 0 : op->attrs[attr].at[s];
}

static int64_t layout_dim(const Op *op, int layout, int place)
{
    return op->attrs[layout].at[place];
}

static int64_t position_count(const Op *op, int s)
{
    return op->results[0].type.dims[layout_dim(op, CONV_RESULT_LAYOUT, LAYOUT_SPATIAL + s)];
}

static int64_t window_size(const Op *op, int s)
{
    return op->operands[1]->type.dims[layout_dim(op, CONV_KERNEL_LAYOUT, LAYOUT_SPATIAL + s)];
}

/* The input, dilated and padded, as far as the windows reach. */
static Value *padded_input(Builder *builder, const Op *op, Value *x)
{
    int64_t covered[MAX_RANK];
    int64_t low[MAX_RANK] = {0};
    int64_t interior[MAX_RANK] = {0};
    for (int d = 0; d < x->type.rank; d++)
        covered[d] = x->type.dims[d];
    for (int s = 0; s < x->type.rank - LAYOUT_SPATIAL; s++) {
        int64_t d = layout_dim(op, CONV_INPUT_LAYOUT, LAYOUT_SPATIAL + s);
        covered[d] = (position_count(op, s) - 1) * op->attrs[CONV_STRIDES].at[s] +
                     (window_size(op, s) - 1) * op->attrs[CONV_KERNEL_DILATIONS].at[s] + 1;
        low[d] = op->attrs[CONV_LOW].at[s];
        interior[d] = op->attrs[CONV_INPUT_DILATIONS].at[s] - 1;
    }
    TensorType shape = tensor_type(builder->arena, x->type.element, x->type.rank, covered);
    return array_padded(builder, x, array_number(builder, shape.element, 0), shape, low, interior);
}

/* The strides of `x`, in the order of a layout. */
static void layout_strides(const Op *op, int layout, const Value *x, int64_t *strides)
{
    Strided whole;
    strided_whole(&whole, x->type);
    for (int i = 0; i < whole.rank; i++)
        strides[i] = whole.strides[layout_dim(op, layout, i)];
}

static void find_axes(Convolution *c, const Op *op)
{
    int64_t input[MAX_RANK] = {0};
    int64_t kernel[MAX_RANK] = {0};
    layout_strides(op, CONV_INPUT_LAYOUT, c->input, input);
    layout_strides(op, CONV_KERNEL_LAYOUT, c->kernel, kernel);

    TensorType result = op->results[0].type;
    int64_t batch_dim = layout_dim(op, CONV_RESULT_LAYOUT, LAYOUT_BATCH);
    int64_t feature_dim = layout_dim(op, CONV_RESULT_LAYOUT, LAYOUT_FEATURE);
    int64_t batch = result.dims[batch_dim];
    int64_t features = c->kernel->type.dims[layout_dim(op, CONV_KERNEL_LAYOUT, LAYOUT_FEATURE)];
    int64_t groups = op_number(op, CONV_FEATURE_GROUPS) * op_number(op, CONV_BATCH_GROUPS);
    int64_t outputs = result.dims[feature_dim] / groups;
    int64_t group_stride = op_number(op, CONV_BATCH_GROUPS) > 1 ? batch * input[LAYOUT_BATCH]
                                                                : features * input[LAYOUT_FEATURE];
    add_axis(c, (Axis){GROUP, groups, group_stride, outputs * kernel[LAYOUT_BATCH], feature_dim});
    add_axis(c, (Axis){OUTPUT, outputs, 0, kernel[LAYOUT_BATCH], feature_dim});
    add_axis(c, (Axis){POSITION, batch, input[LAYOUT_BATCH], 0, batch_dim});
    add_axis(c, (Axis){SUMMED, features, input[LAYOUT_FEATURE], kernel[LAYOUT_FEATURE], MAX_RANK});

    for (int s = 0, i = LAYOUT_SPATIAL; i < result.rank; s++, i++) {
        int64_t count = position_count(op, s);
        int64_t size = window_size(op, s);
        if (op->attrs[CONV_REVERSED].at[s]) {
            c->kernel_offset += (size - 1) * kernel[i];
            kernel[i] = -kernel[i];
        }
        add_axis(c, (Axis){POSITION, count, step_of(op, CONV_STRIDES, s, count) * input[i], 0,
                           layout_dim(op, CONV_RESULT_LAYOUT, i)});
        add_axis(c, (Axis){SUMMED, size, step_of(op, CONV_KERNEL_DILATIONS, s, size) * input[i],
                           kernel[i], MAX_RANK});
    }
}

static bool in_result_order(const Axis *a, const Axis *b)
{
    if (a->dim != b->dim)
        return a->dim < b->dim;
    return a->role != b->role ? a->role < b->role : a->input_stride > b->input_stride;
}

static bool in_product_order(const Axis *a, const Axis *b)
{
    return a->role != b->role ? a->role < b->role : a->input_stride > b->input_stride;
}

static void sort_axes(Convolution *c, bool (*goes_before)(const Axis *, const Axis *))
{
    for (int i = 1; i < c->count; i++) {
        Axis axis = c->axes[i];
        int place = i;
        for (; place > 0 && goes_before(&axis, &c->axes[place - 1]); place--)
            c->axes[place] = c->axes[place - 1];
        c->axes[place] = axis;
    }
}

static int role_rank(const Convolution *c, Role role)
{
    int rank = 0;
    for (int i = 0; i < c->count; i++)
        rank += c->axes[i].role == role;
    return rank;
}

static int64_t role_size(const Convolution *c, Role role)
{
    int64_t size = 1;
    for (int i = 0; i < c->count; i++)
        size *= c->axes[i].role == role ? c->axes[i].size : 1;
    return size;
}

/* Reads the patches where they lie. */
static Value *convolve_by_reduction(Builder *builder, Convolution *c, const Target *target)
{
    sort_axes(c, in_result_order);
    Strided patches;
    Strided kernel;
    strided_point(&patches, 0);
    strided_point(&kernel, c->kernel_offset);
    for (int i = 0; i < c->count; i++) {
        strided_extend(&patches, c->axes[i].size, c->axes[i].input_stride);
        strided_extend(&kernel, c->axes[i].size, c->axes[i].kernel_stride);
    }
    Value *a = build_strided_view(builder, c->input, &patches);
    Value *b = build_strided_view(builder, c->kernel, &kernel);
    int summed_rank = role_rank(c, SUMMED);
    return summed_rank == 0 ? build_binary(builder, OP_MULTIPLY, a, b)
                            : expand_sum_of_products(builder, a, b, summed_rank, target);
}

/* Multiplies patches [group, positions..., summed...], or [group, summed..., positions...], by a
 * kernel [group, summed..., outputs], to give [group, positions..., outputs]. */
typedef struct {
    Builder *builder;
    const Target *target;
    int first_position, position_rank, first_summed, summed_rank; /* in the patches */
    int64_t most_elements;                                        /* of the patches, at a time */
} Product;

static TensorType product_type(const Product *p, const Value *patches, const Value *kernel)
{
    int64_t dims[MAX_RANK + 1] = {patches->type.dims[0]};
    for (int d = 0; d < p->position_rank; d++)
        dims[1 + d] = patches->type.dims[p->first_position + d];
    dims[1 + p->position_rank] = kernel->type.dims[kernel->type.rank - 1];
    return tensor_type(p->builder->arena, patches->type.element, p->position_rank + 2, dims);
}

static Value *multiply_whole(const Product *p, Value *patches, Value *kernel)
{
    int64_t dims[MAX_RANK];
    for (int d = 0; d < MAX_RANK; d++)
        dims[d] = d;
    const Ints roles[] = {
        [DOT_LHS_BATCHING] = {dims, 1},
        [DOT_RHS_BATCHING] = {dims, 1},
        [DOT_LHS_CONTRACTING] = {dims + p->first_summed, p->summed_rank},
        [DOT_RHS_CONTRACTING] = {dims + 1, p->summed_rank},
    };
    Value *product = expand_product(p->builder, patches, kernel, roles, p->target);
    return array_reshaped(p->builder, product, product_type(p, patches, kernel));
}

/* An axis along which a product is cut into parts, as a dimension of each array that has it. */
enum { ABSENT = -1 };
typedef struct {
    int in_patches, in_kernel, in_result;
} Cut;

/* The groups, or else the outermost axis of the longer side. */
static Cut choose_cut(const Product *p, TensorType patches)
{
    if (patches.dims[0] > 1)
        return (Cut){0, 0, 0};
    int64_t summed = dims_product(patches, p->first_summed, p->first_summed + p->summed_rank);
    bool cuts_sum = summed > patches.count / summed;
    int first = cuts_sum ? p->first_summed : p->first_position;
    int d = 0;
    while (patches.dims[first + d] == 1)
        d++;
    return (Cut){first + d, cuts_sum ? 1 + d : ABSENT, cuts_sum ? ABSENT : 1 + d};
}

/* At most `most`, and a divisor of `size` if one is near that. */
static int64_t choose_part(int64_t size, int64_t most)
{
    for (int64_t part = most; 2 * part > most; part--)
        if (size % part == 0)
            return part;
    return most;
}

/* Only a cut into parts that fit leaves a rest, so the code grows by one loop for each cut. */
static Value *multiply_in_parts(const Product *p, Value *patches, Value *kernel)
{
    if (patches->type.count <= p->most_elements)
        return multiply_whole(p, patches, kernel);
    Builder *builder = p->builder;
    Cut cut = choose_cut(p, patches->type);
    int64_t size = patches->type.dims[cut.in_patches];
    int64_t part = choose_part(size, MAX(1, p->most_elements / (patches->type.count / size)));
    int64_t rest = size % part;
    bool sums = cut.in_result == ABSENT;

    TensorType type = product_type(p, patches, kernel);
    Value *initial =
        sums ? array_zeros(builder, type)
             : array_undefined(builder, with_dim(builder->arena, type, cut.in_result, size - rest));
    ArrayLoop loop = begin_array_loop(builder, size / part, initial);
    Value *a = array_block(builder, patches, cut.in_patches, part, loop.index);
    Value *b = cut.in_kernel == ABSENT
                   ? kernel
                   : array_block(builder, kernel, cut.in_kernel, part, loop.index);
    Value *product = multiply_in_parts(p, a, b);
    Value *next = sums ? build_binary(builder, OP_ADD, loop.carry, product)
                       : array_with_block(builder, loop.carry, cut.in_result, product, loop.index);
    Value *pieces[2] = {end_array_loop(builder, &loop, next)};
    if (rest == 0)
        return pieces[0];

    a = array_range(builder, patches, cut.in_patches, size - rest, rest, 1);
    b = cut.in_kernel == ABSENT ? kernel
                                : array_range(builder, kernel, cut.in_kernel, size - rest, rest, 1);
    pieces[1] = multiply_whole(p, a, b);
    return sums ? build_binary(builder, OP_ADD, pieces[0], pieces[1])
                : array_join(builder, 2, pieces, cut.in_result);
}

/* Whether the patches are better copied out with the positions innermost, which reads the input
 * in longer runs. The axes are in product order, and the output's is between the two kinds. */
static bool positions_go_last(const Convolution *c)
{
    const Axis *position = &c->axes[role_rank(c, POSITION)];
    const Axis *summed = &c->axes[c->count - 1];
    return position->input_stride != summed->input_stride
               ? position->input_stride < summed->input_stride
               : position->size > summed->size;
}

/* A view of the input or the kernel, over the axes that have these three roles in turn. */
static Value *view_roles(Builder *builder, const Convolution *c, bool of_kernel, const Role *roles)
{
    Strided pattern;
    strided_point(&pattern, of_kernel ? c->kernel_offset : 0);
    for (int r = 0; r < 3; r++)
        for (const Axis *axis = c->axes; axis < c->axes + c->count; axis++)
            if (axis->role == roles[r])
                strided_append(&pattern, axis->size,
                               of_kernel ? axis->kernel_stride : axis->input_stride);
    return build_strided_view(builder, of_kernel ? c->kernel : c->input, &pattern);
}

/* Views a product, whose dimensions are the first axes, in the order of the result. */
static Value *in_result_layout(Builder *builder, Convolution *c, Value *product)
{
    Strided pattern;
    strided_whole(&pattern, product->type);
    c->count = pattern.rank;
    for (int i = 0; i < c->count; i++)
        c->axes[i].input_stride = pattern.strides[i];
    sort_axes(c, in_result_order);
    strided_point(&pattern, 0);
    for (int i = 0; i < c->count; i++)
        strided_extend(&pattern, c->axes[i].size, c->axes[i].input_stride);
    return build_strided_view(builder, product, &pattern);
}

static Value *convolve_by_matmul(Builder *builder, Convolution *c, const Target *target)
{
    const Tuning *tuning = target->tuning;
    sort_axes(c, in_product_order);
    bool last = positions_go_last(c);
    Product p = {builder, target, .position_rank = role_rank(c, POSITION),
                 .summed_rank = role_rank(c, SUMMED)};
    p.first_position = last ? 1 + p.summed_rank : 1;
    p.first_summed = last ? 1 : 1 + p.position_rank;
    const Role patch_roles[] = {GROUP, last ? SUMMED : POSITION, last ? POSITION : SUMMED};
    Value *patches = view_roles(builder, c, false, patch_roles);
    Value *kernel = view_roles(builder, c, true, (Role[]){GROUP, SUMMED, OUTPUT});

    int64_t shorter_side = MIN(role_size(c, POSITION), role_size(c, SUMMED));
    p.most_elements = patches->type.count <= c->input->type.count
                          ? patches->type.count
                          : MAX(tuning->convolution.part_elements,
                                tuning->convolution.min_part_length * shorter_side);
    return in_result_layout(builder, c, multiply_in_parts(&p, patches, kernel));
}

Value *expand_convolution(Rewriter *rewriter, const Op *op)
{
    Builder *builder = &rewriter->builder;
    const Tuning *tuning = rewriter->target->tuning;
    TensorType type = op->results[0].type;
    if (op->operands[1]->type.count == 0)
        return array_zeros(builder, type);

    ElementType element = accumulation_element(type.element);
    Convolution c = {0};
    /* It is widened before it is padded, since not every type has a zero. */
    c.input = build_convert(builder, mapped(rewriter, op->operands[0]), element);
    c.input = padded_input(builder, op, c.input);
    c.kernel = build_convert(builder, mapped(rewriter, op->operands[1]), element);
    find_axes(&c, op);

    int64_t summed = role_size(&c, SUMMED);
    bool by_matmul = (element == ELEMENT_F32 || element == ELEMENT_F64) && summed > 1 &&
                     role_size(&c, OUTPUT) >= tuning->convolution.min_outputs &&
                     role_size(&c, POSITION) >= tuning->convolution.min_positions &&
                     type.count >= tuning->convolution.min_work / summed;
    Value *result = by_matmul ? convolve_by_matmul(builder, &c, rewriter->target)
                              : convolve_by_reduction(builder, &c, rewriter->target);
    return build_convert(builder, array_reshaped(builder, result, type), type.element);
}
