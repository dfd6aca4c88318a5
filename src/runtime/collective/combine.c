/* The arithmetic of reductions: one loop for each operation and type that differ in their bits. */
#include "runtime/collective/combine.h"

#define COMBINER(name, Type, expression)                                           \
    static void name(void *restrict total, const void *restrict next, size_t size) \
    {                                                                              \
        for (size_t i = 0; i < size / sizeof(Type); i++) {                         \
            Type a = ((Type *)total)[i], b = ((const Type *)next)[i];              \
            ((Type *)total)[i] = (expression);                                     \
        }                                                                          \
    }

/* The sum settles what comparing cannot: it passes a NaN on, and takes +0 over -0. */
#define FLOAT_MAXIMUM(a, b) ((a) < (b) ? (b) : (a) > (b) || ((a) == (b) && (a)) ? (a) : (a) + (b))

#define FLOAT_COMBINERS(name, Type)                     \
    COMBINER(add_##name, Type, a + b)                   \
    COMBINER(multiply_##name, Type, (a * b))            \
    COMBINER(maximum_##name, Type, FLOAT_MAXIMUM(a, b)) \
    COMBINER(minimum_##name, Type, -FLOAT_MAXIMUM(-a, -b))

#define INTEGER_COMBINERS(bits)                              \
    COMBINER(add_u##bits, uint##bits##_t, a + b)             \
    COMBINER(multiply_u##bits, uint##bits##_t, (a * b))      \
    COMBINER(maximum_u##bits, uint##bits##_t, a > b ? a : b) \
    COMBINER(minimum_u##bits, uint##bits##_t, a < b ? a : b) \
    COMBINER(maximum_i##bits, int##bits##_t, a > b ? a : b)  \
    COMBINER(minimum_i##bits, int##bits##_t, a < b ? a : b)

FLOAT_COMBINERS(f32, float)
FLOAT_COMBINERS(f64, double)
INTEGER_COMBINERS(32)
INTEGER_COMBINERS(64)
COMBINER(and_bytes, uint8_t, (a & b))
COMBINER(or_bytes, uint8_t, a | b)
COMBINER(xor_bytes, uint8_t, a ^ b)

/* The columns are in the order of `Reduction`. */
static const CombineFunction arithmetic[ELEMENT_C128 + 1][REDUCTION_AND] = {
    [ELEMENT_I32] = {add_u32, multiply_u32, maximum_i32, minimum_i32},
    [ELEMENT_I64] = {add_u64, multiply_u64, maximum_i64, minimum_i64},
    [ELEMENT_U32] = {add_u32, multiply_u32, maximum_u32, minimum_u32},
    [ELEMENT_U64] = {add_u64, multiply_u64, maximum_u64, minimum_u64},
    [ELEMENT_F32] = {add_f32, multiply_f32, maximum_f32, minimum_f32},
    [ELEMENT_F64] = {add_f64, multiply_f64, maximum_f64, minimum_f64},
    [ELEMENT_C64] = {add_f32},
    [ELEMENT_C128] = {add_f64},
};

CombineFunction combine_function(Reduction reduction, ElementType element)
{
    switch (reduction) {
    case REDUCTION_AND:
        return and_bytes;
    case REDUCTION_OR:
        return or_bytes;
    case REDUCTION_XOR:
        return xor_bytes;
    default:
        return arithmetic[element][reduction];
    }
}
