/* Translates convolutions, whose attributes are too many and too scattered for a row. */
#include "base/numbers.h"
#include "reader/translators.h"

/* The properties. A dynamic convolution has the same, less the padding. */
enum {
    BATCH_GROUP_COUNT,
    FEATURE_GROUP_COUNT,
    INPUT_BATCH,
    INPUT_FEATURE,
    INPUT_SPATIAL,
    KERNEL_INPUT_FEATURE,
    KERNEL_OUTPUT_FEATURE,
    KERNEL_SPATIAL,
    LHS_DILATION,
    OUTPUT_BATCH,
    OUTPUT_FEATURE,
    OUTPUT_SPATIAL,
    PADDING,
    PRECISION,
    RHS_DILATION,
    WINDOW_REVERSAL,
    STRIDES,
};

enum { ATTR_COUNT = CONV_BATCH_GROUPS + 1 };

static Ints read_layout(Translation *t, int batch, int feature, int spatial)
{
    Ints spatial_dims = property_numbers(t, spatial);
    int64_t *dims = NEW_ARRAY(t->builder->arena, int64_t, LAYOUT_SPATIAL + spatial_dims.count);
    dims[LAYOUT_BATCH] = property_number(t, batch);
    dims[LAYOUT_FEATURE] = property_number(t, feature);
    for (int i = 0; i < spatial_dims.count; i++)
        dims[LAYOUT_SPATIAL + i] = spatial_dims.at[i];
    return (Ints){dims, LAYOUT_SPATIAL + spatial_dims.count};
}

/* All but the padding. */
static Ints *read_attrs(Translation *t, bool has_padding)
{
    Ints *attrs = NEW_ARRAY(t->builder->arena, Ints, ATTR_COUNT);
    attrs[CONV_INPUT_LAYOUT] = read_layout(t, INPUT_BATCH, INPUT_FEATURE, INPUT_SPATIAL);
    attrs[CONV_KERNEL_LAYOUT] =
        read_layout(t, KERNEL_OUTPUT_FEATURE, KERNEL_INPUT_FEATURE, KERNEL_SPATIAL);
    attrs[CONV_RESULT_LAYOUT] = read_layout(t, OUTPUT_BATCH, OUTPUT_FEATURE, OUTPUT_SPATIAL);
    attrs[CONV_STRIDES] = property_numbers(t, STRIDES - !has_padding);
    attrs[CONV_INPUT_DILATIONS] = property_numbers(t, LHS_DILATION);
    attrs[CONV_KERNEL_DILATIONS] = property_numbers(t, RHS_DILATION - !has_padding);
    attrs[CONV_REVERSED] = property_numbers(t, WINDOW_REVERSAL - !has_padding);
    attrs[CONV_FEATURE_GROUPS] = property_numbers(t, FEATURE_GROUP_COUNT);
    attrs[CONV_BATCH_GROUPS] = property_numbers(t, BATCH_GROUP_COUNT);
    t->spec.attr_count = ATTR_COUNT;
    t->spec.attrs = attrs;
    return attrs;
}

void translate_convolution(Translation *t)
{
    Ints *attrs = read_attrs(t, true);
    split_padding(t, property_numbers(t, PADDING), &attrs[CONV_LOW], &attrs[CONV_HIGH]);
    build_as_is(t);
}

/* How far the windows reach along the spatial dimension `s`, to give the declared result. */
static int64_t covered_size(Translation *t, const Ints *attrs, int s)
{
    const Bytecode *file = t->decoder->file;
    TensorType kernel = t->operands.at[1]->type, result = require_static(t->decoder, t->spec.type);
    int i = LAYOUT_SPATIAL + s;
    int64_t window = kernel.dims[checked_index(file, attrs[CONV_KERNEL_LAYOUT].at[i], kernel.rank)];
    int64_t count = result.dims[checked_index(file, attrs[CONV_RESULT_LAYOUT].at[i], result.rank)];
    int64_t steps = 0, span = 0, size = 0;
    bool overflows =
        __builtin_mul_overflow(count - 1, attrs[CONV_STRIDES].at[s], &steps) ||
        __builtin_mul_overflow(window - 1, attrs[CONV_KERNEL_DILATIONS].at[s], &span) ||
        __builtin_add_overflow(steps, span, &size) || size > MAX_ELEMENTS;
    require_well_formed(file, !overflows, "its sizes overflow");
    return count == 0 ? 0 : window == 0 ? MAX(steps, 1) : size + 1;
}

/* The input is dilated and padded first. The high padding follows from the result's shape. */
static void pad_input_at_run_time(Translation *t, Ints *attrs)
{
    const Bytecode *file = t->decoder->file;
    Value **operands = t->operands.at;
    int count = attrs[CONV_STRIDES].count;
    bool counts_agree =
        attrs[CONV_INPUT_DILATIONS].count == count && attrs[CONV_KERNEL_DILATIONS].count == count;
    for (int layout = CONV_INPUT_LAYOUT; layout <= CONV_RESULT_LAYOUT; layout++)
        counts_agree &= attrs[layout].count == LAYOUT_SPATIAL + count;
    require_well_formed(file, counts_agree, "its spatial dimensions are not of one number");

    Value *padding = build_reshape(t->builder, operands[2], 1, (int64_t[]){2 * count});
    Value *zero = build_zero(t, operands[0]->type.element);
    int64_t *zeros = NEW_ARRAY(t->builder->arena, int64_t, count);
    int64_t *ones = NEW_ARRAY(t->builder->arena, int64_t, count);
    for (int s = 0; s < count; s++) {
        int dim = checked_index(file, attrs[CONV_INPUT_LAYOUT].at[LAYOUT_SPATIAL + s],
                                operands[0]->type.rank);
        Value *step = build_integer(t->builder, ELEMENT_I64, attrs[CONV_INPUT_DILATIONS].at[s]);
        Value *low = build_component(t, padding, 2 * s);
        operands[0] =
            build_dynamic_pad(t, operands[0], zero, dim, covered_size(t, attrs, s), low, step);
        ones[s] = 1;
    }
    attrs[CONV_LOW] = attrs[CONV_HIGH] = (Ints){zeros, count};
    attrs[CONV_INPUT_DILATIONS] = (Ints){ones, count};
}

void translate_dynamic_convolution(Translation *t)
{
    const Value *padding = require_arrays(t, 3)[2];
    Ints *attrs = read_attrs(t, false), pairs;
    if (find_known(t, padding, &pairs))
        split_padding(t, pairs, &attrs[CONV_LOW], &attrs[CONV_HIGH]);
    else
        pad_input_at_run_time(t, attrs);
    t->spec.operand_count = 2;
    build_as_is(t);
}
