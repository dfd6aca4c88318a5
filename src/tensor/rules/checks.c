/* The checks that the type rules share. */
#include "tensor/rules/rules.h"

#include <inttypes.h>

void require_count(const Typing *t, const char *what, int count, int expected)
{
    REQUIRE(t, expected < 0 || count == expected, "has %d %s, expected %d", count, what, expected);
}

Value *typing_results(const Typing *t, int count)
{
    if (count > 1)
        t->op->results = NEW_ARRAY(t->arena, Value, count);
    t->op->result_count = count;
    return t->op->results;
}

void typing_results_shaped(const Typing *t, int count, TensorType shape)
{
    Value *results = typing_results(t, count);
    for (int i = 0; i < count; i++)
        results[i].type = with_element(shape, typing_operand(t, i).element);
}

TensorType typing_given(const Typing *t, ElementType element)
{
    return tensor_type(t->arena, element, t->given.rank, t->given.dims);
}

int64_t typing_add(const Typing *t, int64_t a, int64_t b)
{
    int64_t sum = 0;
    REQUIRE(t, !__builtin_add_overflow(a, b, &sum), "its sizes overflow");
    return sum;
}

int64_t typing_multiply(const Typing *t, int64_t a, int64_t b)
{
    int64_t product = 0;
    REQUIRE(t, !__builtin_mul_overflow(a, b, &product), "its sizes overflow");
    return product;
}

int64_t typing_dilate(const Typing *t, int64_t size, int64_t step)
{
    return size == 0 ? 0 : typing_add(t, typing_multiply(t, size - 1, step), 1);
}

static _Noreturn void fail_attribute(const Typing *t, int attr, const char *expectation)
{
    Text text = {.arena = t->arena};
    print_attribute(&text, t->op, attr);
    op_fail(t->arena, t->op, ERROR_INVALID_ARGUMENT, "%s must be %s", text_string(&text),
            expectation);
}

int64_t require_number(const Typing *t, int attr, int64_t low, int64_t high)
{
    Ints list = t->op->attrs[attr];
    if (list.count == 1 && list.at[0] >= low && list.at[0] <= high)
        return list.at[0];
    Text text = {.arena = t->arena};
    text_printf(&text, "one number from %" PRId64 " to %" PRId64, low, high);
    fail_attribute(t, attr, text_string(&text));
}

const int64_t *require_list(const Typing *t, int attr, int count, int64_t low)
{
    Ints list = t->op->attrs[attr];
    bool good = list.count == count;
    for (int i = 0; good && i < count; i++)
        good = list.at[i] >= low && list.at[i] <= MAX_ELEMENTS;
    if (good)
        return list.at;
    Text text = {.arena = t->arena};
    text_printf(&text, "a list of %d, each from %" PRId64 " to %" PRId64, count, low, MAX_ELEMENTS);
    fail_attribute(t, attr, text_string(&text));
}

DimSet require_dims(const Typing *t, int attr, int rank)
{
    Ints list = t->op->attrs[attr];
    DimSet set = 0;
    for (int i = 0; i < list.count; i++) {
        int64_t dim = list.at[i];
        if (dim < 0 || dim >= rank || dim_in(set, dim)) {
            Text text = {.arena = t->arena};
            text_printf(&text, "distinct dimensions of an array of rank %d", rank);
            fail_attribute(t, attr, text_string(&text));
        }
        set |= (DimSet)1 << dim;
    }
    return set;
}

DimSet require_ascending_dims(const Typing *t, int attr, int rank)
{
    Ints list = t->op->attrs[attr];
    for (int i = 1; i < list.count; i++)
        if (list.at[i] < list.at[i - 1])
            fail_attribute(t, attr, "in ascending order");
    return require_dims(t, attr, rank);
}

void require_class(const Typing *t, ElementType element, unsigned classes)
{
    REQUIRE(t, classes >> element_info[element].class & 1, "is not defined for elements of type %s",
            element_info[element].name);
}

void require_type(const Typing *t, const char *what, int index, TensorType type,
                  TensorType expected)
{
    REQUIRE(t, same_type(type, expected), "%s %d is %s, expected %s", what, index,
            type_string(t->arena, type), type_string(t->arena, expected));
}

TensorType require_one_shape(const Typing *t, int first, int count)
{
    REQUIRE(t, count > 0, "has too few operands");
    TensorType shape = typing_operand(t, first);
    for (int i = first; i < first + count; i++) {
        ElementType element = typing_operand(t, i).element;
        require_class(t, element, NON_TOKENS);
        require_operand(t, i, with_element(shape, element));
    }
    return shape;
}

void require_starts(const Typing *t, int first, TensorType shape)
{
    for (int i = first; i < t->op->operand_count; i++) {
        TensorType start = typing_operand(t, i);
        REQUIRE(t, element_is_integer(start.element), "operand %d is %s, expected integers", i,
                type_string(t->arena, start));
        if (start.rank > 0)
            require_operand(t, i, with_element(shape, start.element));
    }
}

void require_partners(const Typing *t, int first, int count, TensorType shape)
{
    for (int i = 0; i < count; i++)
        require_operand(t, first + i, with_element(shape, typing_operand(t, i).element));
}

int require_inputs_and_initials(const Typing *t)
{
    int count = t->op->operand_count / 2;
    REQUIRE(t, t->op->operand_count == 2 * count, "needs an initial value for each input");
    require_partners(t, count, count, scalar_type(require_one_shape(t, 0, count).element));
    return count;
}

void require_region_counts(const Typing *t, const Block *region, int arguments, int yields)
{
    require_count(t, "region arguments", region->argument_count, arguments);
    require_count(t, "region results", region->yield_count, yields);
}

void require_combining_region(const Typing *t, int count)
{
    const Block *region = t->op->regions[0];
    require_region_counts(t, region, 2 * count, count);
    for (int i = 0; i < count; i++) {
        TensorType scalar = scalar_type(typing_operand(t, i).element);
        require_type(t, "region argument", i, region->arguments[i].type, scalar);
        require_type(t, "region argument", count + i, region->arguments[count + i].type, scalar);
        require_type(t, "region result", i, region->yields[i]->type, scalar);
    }
}
