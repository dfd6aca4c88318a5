/* The integer evaluator, against arithmetic in 128 bits, at the edges of every type. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "tensor/constants.h"

__extension__ typedef __int128 Wide;

static Wide least(ElementType element)
{
    return element_is(element, CLASS_SIGNED) ? -((Wide)1 << (element_info[element].bits - 1)) : 0;
}

static Wide span(ElementType element)
{
    return (Wide)1 << element_info[element].bits;
}

static Wide wrapped(ElementType element, Wide number)
{
    return ((number - least(element)) & (span(element) - 1)) + least(element);
}

enum { EDGE_COUNT = 10 };

static Wide edge(ElementType element, int index)
{
    Wide low = least(element), root = (Wide)1 << element_info[element].bits / 2;
    const Wide edges[EDGE_COUNT] = {0,   1,       2,       -1,   -7,
                                    low, low + 1, low - 1, root, span(element) / 2};
    return wrapped(element, edges[index]);
}

/* A product of two u64 may not fit, but then it stays out of their range and keeps its low bits. */
static Wide product(Wide a, Wide b)
{
    Wide result = 0;
    return __builtin_mul_overflow(a, b, &result) ? (Wide)(uint64_t)result + ((Wide)1 << 64)
                                                 : result;
}

static void expect(Opcode code, ElementType from, ElementType to, Wide a, Wide b, Wide truth)
{
    int64_t result = 0;
    Evaluation outcome =
        evaluate_integer_op(code, NULL, from, to, (int64_t[]){(int64_t)a, (int64_t)b, 0}, &result);
    assert_int_equal(outcome, wrapped(to, truth) == truth ? EVALUATED_EXACTLY : EVALUATED_WRAPPED);
    assert_int_equal(result, (int64_t)wrapped(to, truth));
}

static void check_pair(ElementType e, Wide a, Wide b)
{
    expect(OP_ADD, e, e, a, b, a + b);
    expect(OP_SUBTRACT, e, e, a, b, a - b);
    expect(OP_MULTIPLY, e, e, a, b, product(a, b));
    expect(OP_MAXIMUM, e, e, a, b, MAX(a, b));
    expect(OP_MINIMUM, e, e, a, b, MIN(a, b));
    expect(OP_XOR, e, e, a, b, a ^ b);
    if (b != 0) {
        expect(OP_DIVIDE, e, e, a, b, a / b);
        expect(OP_REMAINDER, e, e, a, b, a % b);
    }
}

static void check_single(ElementType e, Wide a)
{
    expect(OP_NEGATE, e, e, a, 0, -a);
    expect(OP_ABS, e, e, a, 0, a < 0 ? -a : a);
    expect(OP_SIGN, e, e, a, 0, (a > 0) - (a < 0));
    expect(OP_NOT, e, e, a, 0, wrapped(e, ~a));
    expect(OP_CONVERT, e, ELEMENT_BOOL, a, 0, a != 0);
    for (int to = 0; to < ELEMENT_COUNT; to++)
        if (element_is_integer(to))
            expect(OP_CONVERT, e, to, a, 0, a);
}

static void results_wrap_and_say_so(void **state)
{
    (void)state;
    for (int e = 0; e < ELEMENT_COUNT; e++) {
        for (int i = 0; element_is_integer(e) && i < EDGE_COUNT; i++) {
            check_single(e, edge(e, i));
            for (int j = 0; j < EDGE_COUNT; j++)
                check_pair(e, edge(e, i), edge(e, j));
        }
    }
    expect(OP_ADD, ELEMENT_BOOL, ELEMENT_BOOL, true, true, true);
    expect(OP_NOT, ELEMENT_BOOL, ELEMENT_BOOL, true, 0, false);
}

static void floats_and_division_by_zero_are_left_alone(void **state)
{
    (void)state;
    const int64_t x[3] = {1, 0, 0};
    int64_t result = 0;
    assert_int_equal(evaluate_integer_op(OP_DIVIDE, NULL, ELEMENT_I32, ELEMENT_I32, x, &result),
                     NOT_EVALUATED);
    assert_int_equal(evaluate_integer_op(OP_REMAINDER, NULL, ELEMENT_U64, ELEMENT_U64, x, &result),
                     NOT_EVALUATED);
    assert_int_equal(evaluate_integer_op(OP_CONVERT, NULL, ELEMENT_I32, ELEMENT_F32, x, &result),
                     NOT_EVALUATED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_wrap_and_say_so),
        cmocka_unit_test(floats_and_division_by_zero_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
