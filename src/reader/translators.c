/* What the translators share. */
#include "reader/translators.h"

void add_result(Translation *t, Value *value)
{
    PUSH(t->builder->arena, t->results, value);
}

void add_results(Translation *t, Op *op)
{
    for (int i = 0; i < op->result_count; i++)
        add_result(t, &op->results[i]);
}

void build_as_is(Translation *t)
{
    add_results(t, build_op(t->builder, &t->spec));
}

void forward_marked(Translation *t)
{
    for (int i = 0; t->header->result_types.count > 0 && i < t->operands.count; i++)
        add_result(t, t->operands.at[i]);
}

Value *first_operand(const Translation *t)
{
    require_well_formed(t->decoder->file, t->operands.count > 0, "an op has no operand");
    return t->operands.at[0];
}

Value **require_arrays(const Translation *t, int count)
{
    bool as_expected = t->operands.count == count;
    for (int i = 0; as_expected && i < count; i++)
        as_expected = t->operands.at[i]->type.element != ELEMENT_TOKEN;
    require_well_formed(t->decoder->file, as_expected, "an op has the wrong operands");
    return t->operands.at;
}

TensorType declared_type(const Translation *t, int result)
{
    Run types = t->header->result_types;
    require_well_formed(t->decoder->file, result < types.count, "an op has too few results");
    for (int i = 0; i < result; i++)
        take_type(&types.cursor);
    return *decode_type(t->decoder, take_type(&types.cursor));
}

TensorType resolved_type(const Translation *t, TensorType declared, const Value *shape)
{
    Ints dims;
    if (declared.count != SYMBOLIC || !shape || !find_known(t, shape, &dims))
        return require_static(t->decoder, declared);
    return tensor_type(t->builder->arena, declared.element, dims.count, dims.at);
}

Ints property_numbers(Translation *t, int position)
{
    return decode_numbers(t->decoder, op_property(t->header, position));
}

int64_t property_number(Translation *t, int position)
{
    return decode_number(t->decoder, op_property(t->header, position));
}

int64_t *edit_attr(Translation *t, int attr)
{
    Ints *list = &t->attrs[attr];
    int64_t *copy = arena_copy(t->builder->arena, list->at, (size_t)list->count, sizeof *copy);
    list->at = copy;
    return copy;
}

void split_padding(Translation *t, Ints pairs, Ints *low, Ints *high)
{
    require_well_formed(t->decoder->file, pairs.count % 2 == 0, "a padding is not in pairs");
    int count = pairs.count / 2;
    int64_t *numbers = NEW_ARRAY(t->builder->arena, int64_t, pairs.count);
    for (int i = 0; i < pairs.count; i++)
        numbers[i % 2 * count + i / 2] = pairs.at[i];
    *low = (Ints){numbers, count};
    *high = (Ints){numbers + count, count};
}

Ints dims_from(Translation *t, int first, int count)
{
    int64_t *dims = NEW_ARRAY(t->builder->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        dims[i] = first + i;
    return (Ints){dims, count};
}

Value *build_with_dims(Translation *t, Opcode code, Value *x, Ints dims, TensorType type)
{
    OpSpec spec = {.code = code,
                   .operand_count = x ? 1 : 0,
                   .operands = &x,
                   .attr_count = 1,
                   .attrs = &dims,
                   .type = type};
    return build_op(t->builder, &spec)->results;
}

Value *build_spread(Translation *t, Value *x, int dim, TensorType shape)
{
    return build_with_dims(t, OP_BROADCAST, x, dims_from(t, dim, x->type.rank > 0), shape);
}

Value *build_zero(Translation *t, ElementType element)
{
    static const int64_t zeros[2] = {0};
    OpSpec spec = {.code = OP_CONSTANT, .data = zeros, .type = scalar_type(element)};
    return build_op(t->builder, &spec)->results;
}

Value *build_sum(Translation *t, Value *x, Ints dims)
{
    Builder *builder = t->builder;
    Block *outer = builder->block;
    TensorType scalar = scalar_type(x->type.element);
    Block *region = builder->block = new_region(builder, 2, (TensorType[]){scalar, scalar});
    Value *sum = build_binary(builder, OP_ADD, &region->arguments[0], &region->arguments[1]);
    set_yields(builder, region, 1, &sum);
    builder->block = outer;
    OpSpec spec = {.code = OP_REDUCE,
                   .operand_count = 2,
                   .operands = (Value *[]){x, build_zero(t, scalar.element)},
                   .region_count = 1,
                   .regions = &region,
                   .attr_count = 1,
                   .attrs = &dims};
    return build_op(builder, &spec)->results;
}
