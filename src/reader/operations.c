/* The table from vhlo and sdy ops to the tensor IR, and the translators that it names. */
#include "reader/translators.h"

#include <string.h>

#include "base/numbers.h"
#include "format/call_site.h"

/* Properties that translators read for themselves. */
enum { FIRST_PROPERTY = 0 };
enum { ABSENT = -1 }; /* in place of a property: the attribute is an empty list */
enum { COMPARISON_TYPE_TOTAL_ORDER = 2 };

static void forward_operands(Translation *t)
{
    for (int i = 0; i < t->operands.count; i++)
        add_result(t, t->operands.at[i]);
}

static void translate_barrier(Translation *t)
{
    for (int i = 0; i < t->operands.count; i++) {
        Value *x = t->operands.at[i];
        add_result(t, x->type.count > 0 ? build_unary(t->builder, OP_BARRIER, x) : x);
    }
}

static void translate_constant(Translation *t)
{
    TensorAttribute tensor = decode_tensor(t->decoder, op_property(t->header, FIRST_PROPERTY));
    t->spec.data = tensor.data;
    t->spec.type = tensor.is_splat ? scalar_type(tensor.type.element) : tensor.type;
    Value *value = build_op(t->builder, &t->spec)->results;
    add_result(t, tensor.is_splat ? build_spread(t, value, 0, tensor.type) : value);
}

static void translate_token(Translation *t)
{
    TensorType token = {ELEMENT_TOKEN, 1, (int64_t[]){0}, 0};
    OpSpec spec = {.code = OP_CONSTANT, .data = "", .type = token};
    add_result(t, build_op(t->builder, &spec)->results);
}

static void translate_bitcast(Translation *t)
{
    ElementType from = first_operand(t)->type.element;
    if (element_info[from].bits == element_info[t->spec.type.element].bits)
        t->spec.code = OP_BITCAST;
    build_as_is(t);
}

static void translate_compare(Translation *t)
{
    int64_t total_order = property_number(t, FIRST_PROPERTY) == COMPARISON_TYPE_TOTAL_ORDER &&
                          element_is(first_operand(t)->type.element, CLASS_FLOAT);
    static const int64_t truths[] = {false, true};
    t->attrs[COMPARE_TOTAL_ORDER] = (Ints){&truths[total_order], 1};
    build_as_is(t);
}

/* Any stride past the end takes one element. A small one keeps flat strides from overflowing. */
void translate_slice(Translation *t)
{
    TensorType operand = first_operand(t)->type;
    for (int d = 0; d < MIN(operand.rank, t->attrs[SLICE_STRIDES].count); d++)
        if (t->attrs[SLICE_STRIDES].at[d] > MAX(operand.dims[d], 1))
            edit_attr(t, SLICE_STRIDES)[d] = MAX(operand.dims[d], 1);
    build_as_is(t);
}

static void translate_sort(Translation *t)
{
    if (property_number(t, FIRST_PROPERTY) < 0)
        edit_attr(t, ATTR_DIM)[0] += first_operand(t)->type.rank;
    build_as_is(t);
}

/* A region may combine in wider types than its op's operands have, whereas in the tensor IR they
 * are the same. Each half of the operands, one at either end of the list, is converted. */
static void translate_combining(Translation *t)
{
    int count = t->operands.count / 2;
    if (t->region_count == 1 && t->regions[0]->yield_count == count) {
        Value **firsts = t->operands.at;
        for (int i = 0; i < count; i++) {
            ElementType element = t->regions[0]->yields[i]->type.element;
            Value **second = &firsts[t->operands.count - count + i];
            firsts[i] = build_convert(t->builder, firsts[i], element);
            *second = build_convert(t->builder, *second, element);
        }
    }
    build_as_is(t);
}

static void translate_reduce(Translation *t)
{
    int64_t *dims = edit_attr(t, ATTR_DIMS);
    for (int i = 1; i < t->attrs[ATTR_DIMS].count; i++) {
        int64_t dim = dims[i];
        int place = i;
        for (; place > 0 && dims[place - 1] > dim; place--)
            dims[place] = dims[place - 1];
        dims[place] = dim;
    }
    translate_combining(t);
}

void translate_reduce_window(Translation *t)
{
    split_padding(t, t->attrs[WINDOW_LOW], &t->attrs[WINDOW_LOW], &t->attrs[WINDOW_HIGH]);
    translate_combining(t);
}

/* As in the other ops that combine, the second region may have a wider type than the operands. */
static void translate_select_and_scatter(Translation *t)
{
    Value **operands = require_arrays(t, 3);
    for (int i = 1; i < 3; i++)
        operands[i] = build_convert(t->builder, operands[i], t->spec.type.element);
    split_padding(t, t->attrs[SELECTION_LOW], &t->attrs[SELECTION_LOW], &t->attrs[SELECTION_HIGH]);
    build_as_is(t);
}

/* The op's hidden state is the runtime's. Asking for a seed is a side effect, so it happens on each
 * trip of a loop, and once for all devices unless each runs a region of its own. */
static void translate_random(Translation *t)
{
    Value **operands = require_arrays(t, 3);
    t->spec.type = resolved_type(t, t->spec.type, operands[2]);
    TensorType seed = scalar_type(ELEMENT_U64);
    RuntimeCall call = {TARGET_SEED, .result = &seed, .has_effects = true};
    operands[2] = build_runtime_call(t->builder, &call)->results;
    build_as_is(t);
}

static void translate_random_bits(Translation *t)
{
    t->spec.type = declared_type(t, 1);
    build_as_is(t);
}

static void translate_if(Translation *t)
{
    Value *condition = first_operand(t);
    require_well_formed(t->decoder->file,
                        t->region_count == 2 && condition->type.element == ELEMENT_BOOL,
                        "an if needs a bool and two branches");
    Block *when_true = t->regions[0];
    t->regions[0] = t->regions[1];
    t->regions[1] = when_true;
    t->operands.at[0] = build_convert(t->builder, condition, ELEMENT_I32);
    build_as_is(t);
}

static void translate_dimension_size(Translation *t)
{
    TensorType operand = first_operand(t)->type;
    int dim =
        checked_index(t->decoder->file, (uint64_t)property_number(t, FIRST_PROPERTY), operand.rank);
    if (operand.dims[dim] > INT32_MAX)
        bytecode_fail(t->decoder->file, ERROR_INVALID_ARGUMENT,
                      "dimension %d of %s is too large for an i32", dim,
                      type_string(t->builder->arena, operand));
    add_result(t, build_integer(t->builder, ELEMENT_I32, operand.dims[dim]));
}

Value *new_tuple(Arena *arena, int count, Value *const *items)
{
    Value *tuple = NEW(arena, Value);
    tuple->op = NEW(arena, Op);
    tuple->op->operand_count = count;
    tuple->op->operands = arena_copy(arena, items, (size_t)count, sizeof(Value *));
    return tuple;
}

static void translate_tuple(Translation *t)
{
    add_result(t, new_tuple(t->builder->arena, t->operands.count, t->operands.at));
}

static void translate_tuple_element(Translation *t)
{
    const Value *tuple = first_operand(t);
    require_well_formed(t->decoder->file, is_tuple(tuple), "an operand is not a tuple");
    int index = checked_index(t->decoder->file, (uint64_t)property_number(t, FIRST_PROPERTY),
                              tuple->op->operand_count);
    add_result(t, tuple->op->operands[index]);
}

/* Narrow floats compute in f32, where this would round twice. */
static void translate_fma(Translation *t)
{
    ElementType element = first_operand(t)->type.element;
    if (element != ELEMENT_F32 && element != ELEMENT_F64)
        bytecode_fail(t->decoder->file, ERROR_UNIMPLEMENTED, "only f32 and f64 are supported");
    build_as_is(t);
}

/* Further operands hold scales, or the places of a sparse operand's elements. */
static void translate_extended_dot(Translation *t)
{
    if (t->operands.count > 2)
        bytecode_fail(t->decoder->file, ERROR_UNIMPLEMENTED,
                      "block scaling and sparsity are not supported");
    build_as_is(t);
}

static void refuse_quantized(Translation *t)
{
    bytecode_fail(t->decoder->file, ERROR_UNIMPLEMENTED, "quantized types are not supported");
}

enum { UNVERSIONED = 0, V1 = 1 << 1, V2 = 1 << 2, V3 = 1 << 3, LAST_VERSION = 3 };

#define PROPERTIES(...) .attr_count = COUNT_OF(((int[]){__VA_ARGS__})), .properties = {__VA_ARGS__}

/* Version 2 of a math function adds the accuracy that is asked for, which is always the best. */
static const OpRow vhlo_rows[] = {
    {"abs", V1, .code = OP_ABS},
    {"add", V1, .code = OP_ADD},
    {"after_all", V1, NO_OPCODE, .translate = translate_token},
    {"all_gather", V1 | V2, OP_ALL_GATHER, PROPERTIES(1, 0, ABSENT, 3),
     .translate = translate_collective},
    {"all_reduce", V1 | V2, OP_ALL_REDUCE, PROPERTIES(0, ABSENT, ABSENT, 2),
     .translate = translate_collective},
    {"all_to_all", V1 | V2, OP_ALL_TO_ALL, PROPERTIES(0, 4, 1, ABSENT),
     .translate = translate_collective},
    {"and", V1, .code = OP_AND},
    {"atan2", V1, .code = OP_ATAN2},
    {"batch_norm_grad", V1, NO_OPCODE, .translate = translate_batch_norm_gradient},
    {"batch_norm_inference", V1, NO_OPCODE, .translate = translate_batch_norm_inference},
    {"batch_norm_training", V1, NO_OPCODE, .translate = translate_batch_norm_training},
    {"bitcast_convert", V1, OP_REINTERPRET, .translate = translate_bitcast},
    {"broadcast", V1, OP_BROADCAST, PROPERTIES(0), .translate = translate_leading_broadcast},
    {"broadcast_in_dim", V1, OP_BROADCAST, PROPERTIES(0)},
    {"call", V1, OP_CALL, .translate = translate_call, .form = FORM_CALL},
    {"case", V1, .code = OP_CASE},
    {"cbrt", V1 | V2, .code = OP_CBRT},
    {"ceil", V1, .code = OP_CEIL},
    {"cholesky", V1, OP_CHOLESKY, PROPERTIES(0)},
    {"clamp", V1, .code = OP_CLAMP},
    {"collective_broadcast", V1, OP_COLLECTIVE_BROADCAST, PROPERTIES(0, ABSENT, ABSENT, ABSENT),
     .translate = translate_collective_transfer},
    {"collective_broadcast", V2, OP_COLLECTIVE_BROADCAST, PROPERTIES(0, ABSENT, ABSENT, ABSENT),
     .translate = translate_collective_broadcast},
    {"collective_permute", V1, OP_PERMUTE, PROPERTIES(0, ABSENT, ABSENT, ABSENT),
     .translate = translate_collective_transfer},
    {"compare", V1, OP_COMPARE, PROPERTIES(1, 0), .translate = translate_compare},
    {"complex", V1, .code = OP_COMPLEX},
    {"composite", V1 | V2, OP_CALL, .translate = translate_composite, .form = FORM_CALL},
    {"concatenate", V1, OP_CONCATENATE, PROPERTIES(0)},
    {"constant", V1, OP_CONSTANT, .translate = translate_constant},
    {"convert", V1, .code = OP_CONVERT},
    {"convolution", V1, OP_CONVOLUTION, .translate = translate_convolution},
    {"cosine", V1 | V2, .code = OP_COS},
    {"count_leading_zeros", V1, .code = OP_CLZ},
    {"create_token", V1, NO_OPCODE, .translate = translate_token},
    {"custom_call", V1 | V2, NO_OPCODE, .translate = translate_custom_call},
    {"divide", V1, .code = OP_DIVIDE},
    {"dot", V1, NO_OPCODE, .translate = translate_plain_dot},
    {"dot_general", V1, OP_DOT, PROPERTIES(0, 3, 1, 4)},
    {"dot_general", V2, OP_DOT, PROPERTIES(2, 8, 4, 10)},
    {"dot_general", V3, OP_DOT, PROPERTIES(3, 9, 5, 11), .translate = translate_extended_dot},
    {"dynamic_broadcast_in_dim", V1, OP_BROADCAST, PROPERTIES(0), .translate = translate_shaped},
    {"dynamic_conv", V2, OP_CONVOLUTION, .translate = translate_dynamic_convolution},
    {"dynamic_gather", V1, OP_GATHER, PROPERTIES(3, 0, ABSENT, ABSENT, 4, 1, ABSENT),
     .translate = translate_dynamic_gather},
    {"dynamic_gather", V2, OP_GATHER, PROPERTIES(3, 0, 4, 6, 5, 1, ABSENT),
     .translate = translate_dynamic_gather},
    {"dynamic_iota", V1, OP_IOTA, PROPERTIES(0), .translate = translate_shaped},
    {"dynamic_pad", V1, NO_OPCODE, .translate = translate_dynamic_pad},
    {"dynamic_reshape", V1, OP_RESHAPE, .translate = translate_shaped},
    {"dynamic_slice", V1, OP_DYNAMIC_SLICE, PROPERTIES(0)},
    {"dynamic_update_slice", V1, .code = OP_UPDATE_SLICE},
    {"einsum", V1, NO_OPCODE, .translate = translate_einsum},
    {"exp2", V1, .code = OP_EXP2},
    {"exponential", V1 | V2, .code = OP_EXP},
    {"exponential_minus_one", V1 | V2, .code = OP_EXPM1},
    {"fft", V1, OP_FFT, PROPERTIES(1, 0)},
    {"floor", V1, .code = OP_FLOOR},
    {"fma", V1, OP_FMA, .translate = translate_fma},
    {"gather", V1, OP_GATHER, PROPERTIES(3, 0, ABSENT, ABSENT, 5, 1, 4)},
    {"gather", V2, OP_GATHER, PROPERTIES(3, 0, 4, 7, 6, 1, 5)},
    {"get_dimension_size", V1, NO_OPCODE, .translate = translate_dimension_size},
    {"get_tuple_element", V1, NO_OPCODE, .translate = translate_tuple_element,
     .form = FORM_ON_TUPLES},
    {"if", V1, OP_CASE, .translate = translate_if},
    {"imag", V1, .code = OP_IMAG},
    {"iota", V1, OP_IOTA, PROPERTIES(0)},
    {"is_finite", V1, .code = OP_IS_FINITE},
    {"log", V1 | V2, .code = OP_LOG},
    {"log2", V1, .code = OP_LOG2},
    {"log_plus_one", V1 | V2, .code = OP_LOG1P},
    {"logistic", V1 | V2, .code = OP_LOGISTIC},
    {"map", V1, .code = OP_MAP},
    {"maximum", V1, .code = OP_MAXIMUM},
    {"minimum", V1, .code = OP_MINIMUM},
    {"multiply", V1, .code = OP_MULTIPLY},
    {"negate", V1, .code = OP_NEGATE},
    {"not", V1, .code = OP_NOT},
    {"optimization_barrier", V1, NO_OPCODE, .translate = translate_barrier},
    {"or", V1, .code = OP_OR},
    {"pad", V1, OP_PAD, PROPERTIES(1, 0, 2)},
    {"partition_id", V1, NO_OPCODE, .translate = translate_partition_id},
    {"popcnt", V1, .code = OP_POPCOUNT},
    {"power", V1, .code = OP_POWER},
    {"real", V1, .code = OP_REAL},
    {"real_dynamic_slice", V1, NO_OPCODE, .translate = translate_real_dynamic_slice},
    {"reduce", V1, OP_REDUCE, PROPERTIES(0), .translate = translate_reduce},
    {"reduce_precision", V1, OP_REDUCE_PRECISION, PROPERTIES(0, 1)},
    {"reduce_scatter", V1, OP_REDUCE_SCATTER, PROPERTIES(0, 2, ABSENT, 3),
     .translate = translate_collective},
    {"reduce_window", V1, OP_REDUCE_WINDOW, PROPERTIES(3, 4, 0, 2, 1, 1),
     .translate = translate_reduce_window},
    {"remainder", V1, .code = OP_REMAINDER},
    {"replica_id", V1, NO_OPCODE, .translate = translate_replica_id},
    {"reshape", V1, .code = OP_RESHAPE},
    {"return", V1, NO_OPCODE, .form = FORM_RETURN},
    {"reverse", V1, OP_REVERSE, PROPERTIES(0)},
    {"rng", V1, OP_RANDOM, PROPERTIES(0), .translate = translate_random},
    {"rng_bit_generator", V1, OP_RANDOM_BITS, PROPERTIES(0), .translate = translate_random_bits},
    {"round_nearest_afz", V1, .code = OP_ROUND_AWAY},
    {"round_nearest_even", V1, .code = OP_ROUND_EVEN},
    {"rsqrt", V1 | V2, .code = OP_RSQRT},
    {"scatter", V1, OP_SCATTER, PROPERTIES(5, 2, ABSENT, ABSENT, 3, 0),
     .translate = translate_combining},
    {"scatter", V2, OP_SCATTER, PROPERTIES(7, 3, 2, 5, 4, 0), .translate = translate_combining},
    {"select", V1, .code = OP_SELECT},
    {"select_and_scatter", V1, OP_SELECT_AND_SCATTER, PROPERTIES(1, 2, 0, 0),
     .translate = translate_select_and_scatter},
    {"shift_left", V1, .code = OP_SHL},
    {"shift_right_arithmetic", V1, .code = OP_SAR},
    {"shift_right_logical", V1, .code = OP_SHR},
    {"sign", V1, .code = OP_SIGN},
    {"sine", V1 | V2, .code = OP_SIN},
    {"slice", V1, OP_SLICE, PROPERTIES(1, 0, 2), .translate = translate_slice},
    {"sort", V1, OP_SORT, PROPERTIES(0), .translate = translate_sort},
    {"sqrt", V1 | V2, .code = OP_SQRT},
    {"subtract", V1, .code = OP_SUBTRACT},
    {"tan", V1 | V2, .code = OP_TAN},
    {"tanh", V1 | V2, .code = OP_TANH},
    {"torch_index_select", V1, NO_OPCODE, .translate = translate_index_select},
    {"transpose", V1, OP_TRANSPOSE, PROPERTIES(0)},
    {"triangular_solve", V1, OP_TRIANGULAR_SOLVE, PROPERTIES(0, 1, 2, 3)},
    {"tuple", V1, NO_OPCODE, .translate = translate_tuple, .form = FORM_ON_TUPLES},
    {"unary_einsum", V1, NO_OPCODE, .translate = translate_einsum},
    {"uniform_dequantize", V1, NO_OPCODE, .translate = refuse_quantized},
    {"uniform_quantize", V1, NO_OPCODE, .translate = refuse_quantized},
    {"while", V1, OP_WHILE, .form = FORM_LOOP},
    {"xor", V1, .code = OP_XOR},
};

/* Shardy's values have builtin types, hence the casts. */
static const OpRow sdy_rows[] = {
    {"manual_computation", UNVERSIONED, NO_OPCODE, .translate = translate_manual,
     .form = FORM_MANUAL},
    {"propagation_barrier", UNVERSIONED, NO_OPCODE, .translate = forward_operands},
    {"reshard", UNVERSIONED, NO_OPCODE, .translate = translate_sharding_constraint},
    {"return", UNVERSIONED, NO_OPCODE, .form = FORM_RETURN},
    {"sharding_constraint", UNVERSIONED, NO_OPCODE, .translate = translate_sharding_constraint},
    {"sharding_group", UNVERSIONED, NO_OPCODE, .translate = translate_sharding_group},
};

static const OpRow builtin_rows[] = {
    {"unrealized_conversion_cast", UNVERSIONED, NO_OPCODE, .translate = forward_operands},
};

static bool row_matches(const OpRow *row, const char *name)
{
    if (row->name[0] != name[0])
        return false;
    size_t length = strlen(row->name);
    if (strncmp(name, row->name, length) != 0)
        return false;
    const char *suffix = name + length;
    if (row->versions == UNVERSIONED)
        return *suffix == '\0';
    return strncmp(suffix, "_v", 2) == 0 && suffix[2] >= '1' && suffix[2] <= '0' + LAST_VERSION &&
           suffix[3] == '\0' && row->versions >> (suffix[2] - '0') & 1;
}

const OpRow *find_op_row(const Bytecode *file, const OpName *name)
{
    static const struct {
        const OpRow *rows;
        int count;
    } tables[DIALECT_COUNT] = {
        [DIALECT_BUILTIN] = {builtin_rows, COUNT_OF(builtin_rows)},
        [DIALECT_VHLO] = {vhlo_rows, COUNT_OF(vhlo_rows)},
        [DIALECT_SDY] = {sdy_rows, COUNT_OF(sdy_rows)},
    };
    const OpRow *rows = tables[name->dialect].rows;
    for (int i = 0; i < tables[name->dialect].count; i++)
        if (row_matches(&rows[i], name->name))
            return &rows[i];
    bytecode_fail(file, ERROR_UNIMPLEMENTED, "this operation is not supported");
}

void translate_op(Translation *t, const OpRow *row)
{
    for (int i = 0; i < row->attr_count; i++) {
        int position = row->properties[i];
        t->attrs[i] = position == ABSENT
                          ? (Ints){0}
                          : decode_numbers(t->decoder, op_property(t->header, position));
    }
    t->spec.code = row->code;
    t->spec.operand_count = t->operands.count;
    t->spec.operands = t->operands.at;
    t->spec.region_count = t->region_count;
    t->spec.regions = t->regions;
    t->spec.attr_count = row->attr_count;
    t->spec.attrs = t->attrs;
    t->spec.data = NULL;
    t->spec.callee = NULL;
    t->results.count = 0;
    t->has_read_sharding = false;
    (row->translate ? row->translate : build_as_is)(t);

    if (t->header->dictionary != NO_ENTRY && !t->has_read_sharding)
        constrain(t, t->results.at, t->results.count,
                  find_shardings(t->devices, t->header->dictionary));
}
