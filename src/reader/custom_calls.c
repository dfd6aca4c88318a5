/* Translates the custom calls that need no handler. */
#include <string.h>

#include "base/numbers.h"
#include "reader/translators.h"

static int require_attribute(Translation *t, int dictionary, const char *key)
{
    int attribute = find_attribute(t->decoder, dictionary, key);
    if (attribute == NO_ENTRY)
        bytecode_fail(t->decoder->file, ERROR_INVALID_ARGUMENT, "the attribute %s is missing", key);
    return attribute;
}

static void translate_shape_assertion(Translation *t)
{
    Value *condition = first_operand(t);
    int message = require_attribute(t, t->header->dictionary, "error_message");
    OpSpec spec = {.code = OP_SHAPE_ASSERTION,
                   .operand_count = 1,
                   .operands = &condition,
                   .data = decode_string(t->decoder, message)};
    build_op(t->builder, &spec);
}

/* A region that calls the function that the custom call names. */
static Block *build_calling_region(Translation *t)
{
    Builder *builder = t->builder;
    Run names = decode_array(t->decoder, op_property(t->header, CUSTOM_CALLED_COMPUTATIONS));
    require_well_formed(t->decoder->file, names.count == 1, "a call does not name one function");
    OpSpec spec = {.code = OP_CALL};
    spec.callee =
        reach_function(t->functions, take_attribute(&names.cursor), t->function)->function;

    const Block *body = spec.callee->body;
    TensorType *types = NEW_ARRAY(builder->arena, TensorType, body->argument_count);
    Value **arguments = NEW_ARRAY(builder->arena, Value *, body->argument_count);
    for (int i = 0; i < body->argument_count; i++)
        types[i] = body->arguments[i].type;
    Block *outer = builder->block;
    Block *region = builder->block = new_region(builder, body->argument_count, types);
    for (int i = 0; i < body->argument_count; i++)
        arguments[i] = &region->arguments[i];
    spec.operand_count = body->argument_count;
    spec.operands = arguments;
    Op *call = build_op(builder, &spec);
    set_yields(builder, region, MIN(call->result_count, 1), &call->results);
    builder->block = outer;
    return region;
}

/* Exact: the operands are inputs and an initial value for each, and the results are the sorted
 * inputs, cut to the declared length. That is more than k if `aggregate_to_topk` is off. */
static void translate_top_k(Translation *t)
{
    static const int64_t zeros[MAX_RANK] = {0};
    int count = t->operands.count / 2;
    Value **operands = require_arrays(t, 2 * count);
    int config = find_attribute(t->decoder, t->header->dictionary, "mhlo.backend_config");
    config = config == NO_ENTRY ? op_property(t->header, CUSTOM_BACKEND_CONFIG) : config;
    Ints dims = decode_numbers(t->decoder, require_attribute(t, config, "reduction_dim"));
    Block *comparator = build_calling_region(t);
    OpSpec spec = {.code = OP_SORT,
                   .operand_count = count,
                   .operands = operands,
                   .region_count = 1,
                   .regions = &comparator,
                   .attr_count = 1,
                   .attrs = &dims};
    Value *sorted = build_op(t->builder, &spec)->results;

    TensorType result = declared_type(t, 0);
    int dim = checked_index(t->decoder->file, dims.at[0], result.rank), rank = sorted->type.rank;
    int64_t high[MAX_RANK] = {0};
    high[dim] = result.dims[dim] - sorted->type.dims[dim];
    for (int i = 0; i < count; i++) {
        OpSpec cut = {.code = OP_PAD,
                      .operand_count = 2,
                      .operands = (Value *[]){&sorted[i], operands[count + i]},
                      .attr_count = 3,
                      .attrs = (Ints[]){{zeros, rank}, {high, rank}, {zeros, rank}}};
        add_result(t, build_op(t->builder, &cut)->results);
    }
}

void translate_custom_call(Translation *t)
{
    static const struct {
        const char *name;
        void (*translate)(Translation *t);
    } targets[] = {
        {"ApproxTopK", translate_top_k}, {"LayoutConstraint", forward_marked},
        {"Sharding", forward_marked},    {"annotate_device_placement", forward_marked},
        {"dce_sink", forward_marked},    {"shape_assertion", translate_shape_assertion},
    };
    const char *target = decode_string(t->decoder, op_property(t->header, CUSTOM_TARGET));
    for (int i = 0; i < COUNT_OF(targets); i++) {
        if (strcmp(target, targets[i].name) == 0) {
            targets[i].translate(t);
            return;
        }
    }
    translate_handler_call(t, target);
}
