/* Works out the arithmetic on sizes in a program with symbolic shapes, as its ops are built.
 *
 * Such a program computes its shapes as values, starting from those of its arguments:
 *
 *     %n = get_dimension_size %x, dim = 0        known to be 6, since %x is now f32[6,3]
 *     %half = divide %n, %two                    known to be 3
 *     %y = dynamic_iota (reshape %half)          so this becomes a plain iota of 3
 *
 * Sizes are short arrays of i32, i64 and bool. Whatever overflows or divides by zero stays unknown,
 * and is left to the running program. */
#include "reader/translate/sizes.h"

#include "base/numbers.h"
#include "tensor/constants.h"

const int64_t *known_numbers(const FunctionInstance *function, const Value *value)
{
    static const int64_t none[1];
    if (value->type.count == 0)
        return none;
    return value->id < function->known.count ? function->known.at[value->id] : NULL;
}

void set_known(Arena *arena, FunctionInstance *function, const Value *value, const int64_t *numbers)
{
    if (!numbers)
        return;
    while (function->known.count <= value->id)
        PUSH(arena, function->known, NULL);
    function->known.at[value->id] = numbers;
}

bool find_known(const Translation *t, const Value *value, Ints *numbers)
{
    *numbers = (Ints){known_numbers(t->function, value), (int)MIN(value->type.count, MAX_NUMBERS)};
    return numbers->at != NULL;
}

Ints require_known(const Translation *t, const Value *value)
{
    Ints numbers;
    if (!find_known(t, value, &numbers))
        mlir_fail(t->mlir, ERROR_UNIMPLEMENTED,
                  "its sizes do not follow from the shapes of the arguments");
    return numbers;
}

TensorType resolved_type(const Translation *t, TensorType declared, const Value *shape)
{
    Ints dims;
    if (declared.count != SYMBOLIC || !shape || !find_known(t, shape, &dims))
        return require_static(t->mlir, declared);
    return tensor_type(t->builder->arena, declared.element, dims.count, dims.at);
}

static bool may_hold_sizes(TensorType type)
{
    return type.count > 0 && type.count <= MAX_NUMBERS &&
           (type.element == ELEMENT_I32 || type.element == ELEMENT_I64 ||
            type.element == ELEMENT_BOOL);
}

static bool fold_elementwise(const FunctionInstance *function, const Op *op, int64_t *numbers)
{
    TensorType type = op->results->type;
    for (int64_t i = 0; i < type.count; i++) {
        int64_t x[3] = {0};
        for (int k = 0; k < op->operand_count; k++)
            x[k] = known_numbers(function, op->operands[k])[op->operands[k]->type.rank ? i : 0];
        if (evaluate_integer_op(op->code, op->attrs, op->operands[0]->type.element, type.element, x,
                                &numbers[i]) != EVALUATED_EXACTLY)
            return false;
    }
    return true;
}

static void fold_concatenate(const FunctionInstance *function, const Op *op, int64_t *numbers)
{
    int64_t rows = dims_product(op->results->type, 0, op_number(op, ATTR_DIM));
    for (int64_t row = 0; row < rows; row++) {
        for (int k = 0; k < op->operand_count; k++) {
            int64_t width = op->operands[k]->type.count / rows;
            for (int64_t i = 0; i < width; i++)
                *numbers++ = known_numbers(function, op->operands[k])[row * width + i];
        }
    }
}

/* Returns the flat index, in the operand, of an element of a slice or a broadcast. */
static int64_t source_index(const Op *op, int64_t index)
{
    TensorType from = op->operands[0]->type, to = op->results->type;
    int64_t place[MAX_RANK] = {0}, flat = 0;
    for (int d = to.rank - 1; d >= 0; index /= to.dims[d--])
        place[d] = index % to.dims[d];
    for (int d = 0; d < from.rank; d++) {
        flat *= from.dims[d];
        if (op->code == OP_SLICE)
            flat += op->attrs[SLICE_STARTS].at[d] + place[d] * op->attrs[SLICE_STRIDES].at[d];
        else
            flat += place[op->attrs[ATTR_DIMS].at[d]] % from.dims[d];
    }
    return flat;
}

static const int64_t *fold(Arena *arena, const FunctionInstance *function, const Op *op)
{
    for (int k = 0; k < op->operand_count; k++)
        if (!known_numbers(function, op->operands[k]))
            return NULL;
    if (op->code == OP_RESHAPE || op->code == OP_SHARDING)
        return known_numbers(function, op->operands[0]);

    int64_t count = op->results->type.count, *numbers = NEW_ARRAY(arena, int64_t, count);
    switch (op->code) {
    case OP_CONSTANT:
        for (int64_t i = 0; i < count; i++)
            numbers[i] = load_integer(op->results->type.element, op->data, i);
        return numbers;
    case OP_BROADCAST:
    case OP_SLICE:
        for (int64_t i = 0; i < count; i++)
            numbers[i] = known_numbers(function, op->operands[0])[source_index(op, i)];
        return numbers;
    case OP_CONCATENATE:
        fold_concatenate(function, op, numbers);
        return numbers;
    default:
        return op_is(op, OP_ELEMENTWISE) && fold_elementwise(function, op, numbers) ? numbers
                                                                                    : NULL;
    }
}

void fold_ops_from(Translation *t, int first)
{
    Arena *arena = t->builder->arena;
    const Block *block = t->builder->block;
    for (int i = first; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        if (op->result_count == 1 && may_hold_sizes(op->results->type))
            set_known(arena, t->function, op->results, fold(arena, t->function, op));
    }
}

void use_known_scalars(Translation *t, Value **values, int count)
{
    for (int i = 0; i < count; i++) {
        const Value *value = values[i];
        if (is_tuple(value) || value->type.rank > 0 || defined_by(value, OP_CONSTANT))
            continue;
        const int64_t *number = known_numbers(t->function, value);
        if (!number)
            continue;
        values[i] = build_integer(t->builder, value->type.element, *number);
        set_known(t->builder->arena, t->function, values[i], number);
    }
}
