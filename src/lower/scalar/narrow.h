/* Floats narrower than f32, which registers hold as the f32 of the same value. */
#ifndef SPRAT_LOWER_SCALAR_NARROW_H
#define SPRAT_LOWER_SCALAR_NARROW_H

#include "lower/scalar/math/real.h"
#include "lower/scalar/scalar.h"

static inline bool is_narrow_float(ElementType element)
{
    return element_is(element, CLASS_FLOAT) && element_info[element].bits < 32;
}

/* Between the f32 and the element's bits, in a K_I32 with zeros above them. One undoes the other
 * for every bit pattern. */
KValue decode_narrow(KBuilder *k, ElementType element, KValue code);
KValue encode_narrow(KBuilder *k, ElementType element, KValue x);

/* The element nearest to an f32 or an f64, ties to even. Overflow gives infinity, or else NaN, or
 * else the largest number: the first that the format has. */
KValue round_to_narrow(KBuilder *k, ElementType element, KValue x);

/* Whether the format has both signs of every number, zero included. */
bool is_symmetric(ElementType element);

/* StableHLO's reduce_precision, on a float element of any width. */
KValue reduce_precision(KBuilder *k, ElementType element, int64_t exponent_bits,
                        int64_t mantissa_bits, KValue x);

#endif
