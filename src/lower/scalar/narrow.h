/* Floats narrower than f32, which registers hold as their bits. */
#ifndef SPRAT_LOWER_SCALAR_NARROW_H
#define SPRAT_LOWER_SCALAR_NARROW_H

#include "lower/scalar/math/real.h"
#include "lower/scalar/scalar.h"

static inline bool is_narrow_float(ElementType element)
{
    return element_is(element, CLASS_FLOAT) && element_info[element].bits < 32;
}

/* The f32 of the same value. */
KValue decode_narrow(KBuilder *k, ElementType element, KValue x);

/* A float element of any width, as a K_F32 or a K_F64. */
static inline KValue float_of(KBuilder *k, ElementType element, KValue x)
{
    return is_narrow_float(element) ? decode_narrow(k, element, x) : x;
}

/* The element for an f32 that needs no rounding. */
KValue encode_narrow(KBuilder *k, ElementType element, KValue x);

/* The element nearest to an f32 or an f64, ties to even. Overflow gives infinity, or else NaN, or
 * else the largest number: the first that the format has. */
KValue round_to_narrow(KBuilder *k, ElementType element, KValue x);

/* The same for bf16, if any NaN has nothing in its low 16 bits. That holds for what one vector
 * instruction makes of bf16 operands: a CPU gives one of their NaNs, or else its default one. */
KValue round_tidy_bf16(KBuilder *k, KValue x);

/* Whether the format has both signs of every number, zero included. */
bool is_symmetric(ElementType element);

/* The negative or the magnitude of an element of such a format, with any NaN's payload intact. */
KValue change_narrow_sign(KBuilder *k, ElementType element, Opcode code, KValue x);

/* StableHLO's reduce_precision, on a float element of any width. */
KValue reduce_precision(KBuilder *k, ElementType element, int64_t exponent_bits,
                        int64_t mantissa_bits, KValue operand);

#endif
