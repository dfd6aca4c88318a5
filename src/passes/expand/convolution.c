/* Expands a convolution into a contraction of its kernel with a view of the padded input's windows.
 *
 * A dilated input, as in a transposed convolution or the gradient of a strided one, has zeros
 * between its elements. Which taps of the kernel meet true elements then depends on the position,
 * modulo a period. For a dilation of 2 and three taps:
 *
 *     result[2q]     = w[0] * x[q - 1] + w[2] * x[q]
 *     result[2q + 1] = w[1] * x[q]
 *
 * Each such *phase* is a dense convolution, so the zeros are never stored or multiplied. Phases
 * with equally many taps, at evenly spaced places, form a *run*, and are one more axis of a single
 * contraction. The results of the runs are then interleaved. */
#include "base/numbers.h"
#include "passes/expand/expander.h"

/* With more runs than this in all dimensions together, the zeros are stored after all. */
enum { MAX_RUNS = 512, MAX_PERIOD = 1 << 16 };

typedef struct {
    int64_t phases, taps;
    int64_t first_tap, first_input; /* of its first phase, at the first position */
    int64_t tap_shift, input_shift; /* from each phase to the next */
} PhaseRun;

/* One spatial dimension. */
typedef struct {
    int64_t period, positions; /* the result has up to `positions` periods */
    int64_t input_per_position, input_per_tap, kernel_per_tap;
    int64_t dilation; /* what is left of it in the padded input */
    int64_t low, end; /* the part of the input that is read, which may pass both its ends */
    VEC(PhaseRun) runs;
    PhaseRun run; /* that is being built */
} Spatial;

typedef struct {
    Builder *builder;
    const Target *target;
    const Op *op;
    int spatial_rank;
    Spatial spatial[MAX_RANK];
    Value *input, *kernel;
    int64_t input_strides[MAX_RANK], kernel_strides[MAX_RANK]; /* in the order of a layout */
} Convolution;

static int64_t layout_dim(const Op *op, int layout, int place)
{
    return op->attrs[layout].at[place];
}

static int64_t result_size(const Op *op, int place)
{
    return op->results[0].type.dims[layout_dim(op, CONV_RESULT_LAYOUT, place)];
}

static int64_t kernel_size(const Op *op, int place)
{
    return op->operands[1]->type.dims[layout_dim(op, CONV_KERNEL_LAYOUT, place)];
}

/* ---- Phases ---- */

/* The step of attribute `attr` in the spatial dimension `s`, or 0 if it is never taken. */
static int64_t step_of(const Op *op, int attr, int s, int64_t count)
{
    return count == 1 ? 0 : op->attrs[attr].at[s];
}

static void add_phase(Arena *arena, Spatial *spatial, PhaseRun phase)
{
    PhaseRun *last = spatial->runs.count ? &spatial->runs.at[spatial->runs.count - 1] : NULL;
    if (last && last->taps == phase.taps && last->phases == 1) {
        last->tap_shift = phase.first_tap - last->first_tap;
        last->input_shift = phase.first_input - last->first_input;
    }
    if (last && last->taps == phase.taps &&
        phase.first_tap == last->first_tap + last->phases * last->tap_shift &&
        phase.first_input == last->first_input + last->phases * last->input_shift)
        last->phases++;
    else
        PUSH(arena, spatial->runs, phase);
}

/* Takes out `dilation`, which is that of the input or else 1. */
static void find_phases(const Convolution *c, int s, int64_t dilation, Spatial *spatial)
{
    const Op *op = c->op;
    int64_t size = result_size(op, LAYOUT_SPATIAL + s),
            window = kernel_size(op, LAYOUT_SPATIAL + s);
    int64_t stride = step_of(op, CONV_STRIDES, s, size);
    int64_t tap_stride = step_of(op, CONV_KERNEL_DILATIONS, s, window);
    int64_t period = dilation / gcd(dilation, stride),
            tap_period = dilation / gcd(dilation, tap_stride);
    *spatial = (Spatial){MIN(period, size),
                         ceil_div(size, period),
                         stride / gcd(dilation, stride),
                         tap_stride / gcd(dilation, tap_stride),
                         tap_period,
                         op->attrs[CONV_INPUT_DILATIONS].at[s] / dilation,
                         .low = INT64_MAX,
                         .end = INT64_MIN};
    for (int64_t phase = 0; phase < spatial->period; phase++) {
        int64_t start = phase * stride - op->attrs[CONV_LOW].at[s], tap = 0;
        while (tap < MIN(window, tap_period) && (start + tap * tap_stride) % dilation != 0)
            tap++;
        PhaseRun run = {1, .taps = 0};
        if (tap < MIN(window, tap_period)) {
            run = (PhaseRun){1, ceil_div(window - tap, tap_period), tap,
                             .first_input = (start + tap * tap_stride) / dilation};
            spatial->low = MIN(spatial->low, run.first_input);
            spatial->end =
                MAX(spatial->end, run.first_input + 1 +
                                      (spatial->positions - 1) * spatial->input_per_position +
                                      (run.taps - 1) * spatial->input_per_tap);
        }
        add_phase(c->builder->arena, spatial, run);
    }
}

/* Returns false if no tap ever meets an element of the input. */
static bool find_all_phases(Convolution *c)
{
    int64_t runs = 1;
    for (int s = 0; s < c->spatial_rank; s++) {
        Spatial *spatial = &c->spatial[s];
        int64_t dilation = c->op->attrs[CONV_INPUT_DILATIONS].at[s];
        bool has_room = c->op->results->type.rank + c->spatial_rank < MAX_RANK;
        int64_t searched = MIN(dilation, MAX_PERIOD) *
                           MIN(dilation, MIN(kernel_size(c->op, LAYOUT_SPATIAL + s), MAX_PERIOD));
        find_phases(c, s, has_room && dilation <= MAX_PERIOD && searched <= MAX_OPS ? dilation : 1,
                    spatial);
        if (runs * spatial->runs.count > MAX_RUNS)
            find_phases(c, s, 1, spatial);
        if (spatial->low > spatial->end)
            return false;
        runs *= spatial->runs.count;
    }
    return true;
}

/* ---- Operands ---- */

static Value *padded_input(const Convolution *c, Value *x)
{
    int64_t covered[MAX_RANK];
    int64_t low[MAX_RANK] = {0};
    int64_t interior[MAX_RANK] = {0};
    for (int d = 0; d < x->type.rank; d++)
        covered[d] = x->type.dims[d];
    for (int s = 0; s < c->spatial_rank; s++) {
        int64_t d = layout_dim(c->op, CONV_INPUT_LAYOUT, LAYOUT_SPATIAL + s);
        covered[d] = c->spatial[s].end - c->spatial[s].low;
        low[d] = -c->spatial[s].low;
        interior[d] = c->spatial[s].dilation - 1;
    }
    /* That type has no zero. */
    x = x->type.element == ELEMENT_F8E8M0FNU ? build_convert(c->builder, x, ELEMENT_F32) : x;
    TensorType shape = tensor_type(c->builder->arena, x->type.element, x->type.rank, covered);
    return array_padded(c->builder, x, array_number(c->builder, shape.element, 0), shape, low,
                        interior);
}

static void layout_strides(const Op *op, int layout, const Value *x, int64_t *strides)
{
    Strided whole;
    strided_whole(&whole, x->type);
    for (int i = 0; i < whole.rank; i++)
        strides[i] = whole.strides[layout_dim(op, layout, i)];
}

/* ---- One run of each dimension ---- */

static int64_t tap_stride(const Convolution *c, int s)
{
    int64_t stride = c->kernel_strides[LAYOUT_SPATIAL + s];
    return c->op->attrs[CONV_REVERSED].at[s] ? -stride : stride;
}

static void add_feature_axes(const Convolution *c, Product *product)
{
    const Op *op = c->op;
    const int64_t *input = c->input_strides;
    int64_t groups = op_number(op, CONV_FEATURE_GROUPS) * op_number(op, CONV_BATCH_GROUPS);
    int64_t outputs = result_size(op, LAYOUT_FEATURE) / groups;
    int place = op_number(op, CONV_BATCH_GROUPS) > 1 ? LAYOUT_BATCH : LAYOUT_FEATURE;
    int64_t group_size = place == LAYOUT_BATCH ? result_size(op, place) : kernel_size(op, place);
    add_product_axis(product, groups, group_size * input[place],
                     outputs * c->kernel_strides[LAYOUT_BATCH]);
    add_product_axis(product, outputs, 0, c->kernel_strides[LAYOUT_BATCH]);
}

static void add_spatial_axes(const Convolution *c, int s, Product *product)
{
    const Spatial *spatial = &c->spatial[s];
    const PhaseRun *run = &spatial->run;
    int64_t input = c->input_strides[LAYOUT_SPATIAL + s];
    add_product_axis(product, spatial->positions,
                     spatial->positions > 1 ? spatial->input_per_position * input : 0, 0);
    add_product_axis(product, run->phases, run->input_shift * input,
                     run->tap_shift * tap_stride(c, s));
    int64_t last_tap = kernel_size(c->op, LAYOUT_SPATIAL + s) - 1;
    product->patterns[0].offset += (run->first_input - spatial->low) * input;
    product->patterns[1].offset +=
        (run->first_tap - (tap_stride(c, s) < 0 ? last_tap : 0)) * tap_stride(c, s);
}

static int place_of_dim(const Op *op, int dim)
{
    int place = 0;
    while (layout_dim(op, CONV_RESULT_LAYOUT, place) != dim)
        place++;
    return place;
}

/* The shape of the result, where a dimension with phases is its periods and then those phases. */
static TensorType phased_type(const Convolution *c, int *phase_dims)
{
    TensorType type = c->op->results->type;
    int64_t dims[MAX_RANK];
    int rank = 0;
    for (int d = 0; d < type.rank; d++) {
        int s = place_of_dim(c->op, d) - LAYOUT_SPATIAL;
        dims[rank++] = s < 0 ? type.dims[d] : c->spatial[s].positions;
        if (s >= 0 && c->spatial[s].period > 1) {
            phase_dims[s] = rank;
            dims[rank++] = c->spatial[s].run.phases;
        }
    }
    return tensor_type(c->builder->arena, type.element, rank, dims);
}

static Value *convolve_runs(const Convolution *c, int *phase_dims)
{
    const Op *op = c->op;
    TensorType type = phased_type(c, phase_dims);
    for (int s = 0; s < c->spatial_rank; s++)
        if (c->spatial[s].run.taps == 0)
            return array_zeros(c->builder, type);
    Product product = {{c->input, c->kernel}, .free_rank = 0};
    for (int d = 0; d < op->results->type.rank; d++) {
        int place = place_of_dim(op, d);
        if (place == LAYOUT_BATCH)
            add_product_axis(&product, result_size(op, place), c->input_strides[place], 0);
        else if (place == LAYOUT_FEATURE)
            add_feature_axes(c, &product);
        else
            add_spatial_axes(c, place - LAYOUT_SPATIAL, &product);
    }
    product.free_rank = product.patterns[0].rank;
    add_product_axis(&product, kernel_size(op, LAYOUT_FEATURE), c->input_strides[LAYOUT_FEATURE],
                     c->kernel_strides[LAYOUT_FEATURE]);
    for (int s = 0; s < c->spatial_rank; s++) {
        const Spatial *spatial = &c->spatial[s];
        if (spatial->run.taps > 1)
            add_product_axis(&product, spatial->run.taps,
                             spatial->input_per_tap * c->input_strides[LAYOUT_SPATIAL + s],
                             spatial->kernel_per_tap * tap_stride(c, s));
    }
    return array_reshaped(c->builder, build_product(c->builder, &product, type.element, c->target),
                          type);
}

/* Joins the runs of the dimensions from `s` on. */
static Value *convolve(Convolution *c, int s, int *phase_dims)
{
    if (s == c->spatial_rank)
        return convolve_runs(c, phase_dims);
    Spatial *spatial = &c->spatial[s];
    Value **pieces = NEW_ARRAY(c->builder->arena, Value *, spatial->runs.count);
    for (int i = 0; i < spatial->runs.count; i++) {
        spatial->run = spatial->runs.at[i];
        pieces[i] = convolve(c, s + 1, phase_dims);
    }
    return spatial->runs.count == 1
               ? pieces[0]
               : array_join(c->builder, spatial->runs.count, pieces, phase_dims[s]);
}

/* The last period may pass the end of the result. */
static Value *without_phases(const Convolution *c, Value *x)
{
    TensorType type = c->op->results->type, whole = type;
    for (int s = 0; s < c->spatial_rank; s++)
        whole = with_dim(c->builder->arena, whole,
                         (int)layout_dim(c->op, CONV_RESULT_LAYOUT, LAYOUT_SPATIAL + s),
                         c->spatial[s].positions * c->spatial[s].period);
    Strided pattern;
    strided_whole(&pattern, whole);
    for (int d = 0; d < type.rank; d++)
        pattern.dims[d] = type.dims[d];
    return build_strided_view(c->builder, x, &pattern);
}

Value *expand_convolution(Rewriter *rewriter, const Op *op)
{
    TensorType type = op->results[0].type;
    Convolution *c = NEW(rewriter->builder.arena, Convolution);
    *c = (Convolution){&rewriter->builder, rewriter->target, op,
                       .spatial_rank = type.rank - LAYOUT_SPATIAL};
    if (op->operands[1]->type.count == 0 || !find_all_phases(c))
        return array_zeros(c->builder, type);
    c->input = padded_input(c, mapped(rewriter, op->operands[0]));
    c->kernel = mapped(rewriter, op->operands[1]);
    layout_strides(op, CONV_INPUT_LAYOUT, c->input, c->input_strides);
    layout_strides(op, CONV_KERNEL_LAYOUT, c->kernel, c->kernel_strides);
    int phase_dims[MAX_RANK] = {0};
    return without_phases(c, convolve(c, 0, phase_dims));
}
