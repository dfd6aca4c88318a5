/* Translates convolutions, whose attributes are too many for a row of the table. */
#include "base/numbers.h"
#include "reader/translate/translators.h"

enum { ATTR_COUNT = CONV_BATCH_GROUPS + 1 };

/* A layout lists the batch dimension, the feature dimension and then the spatial ones. */
static Ints read_layout(Translation *t, AttributeName batch, AttributeName feature,
                        AttributeName spatial)
{
    Ints spatial_dims = attribute_numbers(t, spatial);
    int64_t *dims = NEW_ARRAY(t->builder->arena, int64_t, LAYOUT_SPATIAL + spatial_dims.count);
    dims[LAYOUT_BATCH] = attribute_number(t, batch);
    dims[LAYOUT_FEATURE] = attribute_number(t, feature);
    for (int i = 0; i < spatial_dims.count; i++)
        dims[LAYOUT_SPATIAL + i] = spatial_dims.at[i];
    return (Ints){dims, LAYOUT_SPATIAL + spatial_dims.count};
}

/* Reads all but the padding, which a dynamic convolution has as an operand. */
static Ints *read_attrs(Translation *t)
{
    Ints *attrs = NEW_ARRAY(t->builder->arena, Ints, ATTR_COUNT);
    attrs[CONV_INPUT_LAYOUT] = read_layout(
        t, NAME_INPUT_BATCH_DIMENSION, NAME_INPUT_FEATURE_DIMENSION, NAME_INPUT_SPATIAL_DIMENSIONS);
    attrs[CONV_KERNEL_LAYOUT] =
        read_layout(t, NAME_KERNEL_OUTPUT_FEATURE_DIMENSION, NAME_KERNEL_INPUT_FEATURE_DIMENSION,
                    NAME_KERNEL_SPATIAL_DIMENSIONS);
    attrs[CONV_RESULT_LAYOUT] =
        read_layout(t, NAME_OUTPUT_BATCH_DIMENSION, NAME_OUTPUT_FEATURE_DIMENSION,
                    NAME_OUTPUT_SPATIAL_DIMENSIONS);
    attrs[CONV_STRIDES] = attribute_numbers(t, NAME_WINDOW_STRIDES);
    attrs[CONV_INPUT_DILATIONS] = attribute_numbers(t, NAME_LHS_DILATION);
    attrs[CONV_KERNEL_DILATIONS] = attribute_numbers(t, NAME_RHS_DILATION);
    attrs[CONV_REVERSED] = attribute_numbers(t, NAME_WINDOW_REVERSAL);
    attrs[CONV_FEATURE_GROUPS] = attribute_numbers(t, NAME_FEATURE_GROUP_COUNT);
    attrs[CONV_BATCH_GROUPS] = attribute_numbers(t, NAME_BATCH_GROUP_COUNT);
    t->spec.attr_count = ATTR_COUNT;
    t->spec.attrs = attrs;
    return attrs;
}

void translate_convolution(Translation *t)
{
    Ints *attrs = read_attrs(t);
    split_padding(t, attribute_numbers(t, NAME_PADDING), &attrs[CONV_LOW], &attrs[CONV_HIGH]);
    build_as_is(t);
}

/* Returns how far the windows must reach along the spatial dimension `s` to give the declared
 * result. */
static int64_t covered_size(Translation *t, const Ints *attrs, int s)
{
    MlirModule *mlir = t->mlir;
    TensorType kernel = t->operands.at[1]->type, result = require_static(t->mlir, t->spec.type);
    int i = LAYOUT_SPATIAL + s;
    int64_t window = kernel.dims[checked_index(mlir, attrs[CONV_KERNEL_LAYOUT].at[i], kernel.rank)];
    int64_t count = result.dims[checked_index(mlir, attrs[CONV_RESULT_LAYOUT].at[i], result.rank)];
    int64_t steps = 0, span = 0, size = 0;
    bool overflows =
        __builtin_mul_overflow(count - 1, attrs[CONV_STRIDES].at[s], &steps) ||
        __builtin_mul_overflow(window - 1, attrs[CONV_KERNEL_DILATIONS].at[s], &span) ||
        __builtin_add_overflow(steps, span, &size) || size > MAX_ELEMENTS;
    require_well_formed(mlir, !overflows, "its sizes overflow");
    return count == 0 ? 0 : window == 0 ? MAX(steps, 1) : size + 1;
}

/* If the padding is not known, the input is dilated and padded first, and the convolution does
 * neither. Only the low padding is read, since the high one follows from the result's shape. */
static void pad_input_at_run_time(Translation *t, Ints *attrs)
{
    MlirModule *mlir = t->mlir;
    Value **operands = t->operands.at;
    int count = attrs[CONV_STRIDES].count;
    bool counts_agree =
        attrs[CONV_INPUT_DILATIONS].count == count && attrs[CONV_KERNEL_DILATIONS].count == count;
    const int layouts[] = {CONV_INPUT_LAYOUT, CONV_KERNEL_LAYOUT, CONV_RESULT_LAYOUT};
    for (int i = 0; i < COUNT_OF(layouts); i++)
        counts_agree &= attrs[layouts[i]].count == LAYOUT_SPATIAL + count;
    require_well_formed(mlir, counts_agree, "its spatial dimensions are not of one number");

    Value *padding = build_reshape(t->builder, operands[2], 1, (int64_t[]){2 * count});
    Value *zero = build_zero(t, operands[0]->type.element);
    int64_t *zeros = NEW_ARRAY(t->builder->arena, int64_t, count);
    int64_t *ones = NEW_ARRAY(t->builder->arena, int64_t, count);
    for (int s = 0; s < count; s++) {
        int dim = checked_index(mlir, attrs[CONV_INPUT_LAYOUT].at[LAYOUT_SPATIAL + s],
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
    Ints *attrs = read_attrs(t), pairs;
    if (find_known(t, padding, &pairs))
        split_padding(t, pairs, &attrs[CONV_LOW], &attrs[CONV_HIGH]);
    else
        pad_input_at_run_time(t, attrs);
    t->spec.operand_count = 2;
    build_as_is(t);
}
