/* The real functions of the math library, for f32 and f64; docs/accuracy.md gives their errors.
 *
 * They use only operations that IEEE 754 defines exactly, and no lane's result depends on another
 * lane, so the bits are the same at every lane count and on every target. Special values follow
 * C99, with subnormals flushed or not. */
#ifndef SPRAT_LOWER_SCALAR_MATH_FUNCTIONS_H
#define SPRAT_LOWER_SCALAR_MATH_FUNCTIONS_H

#include "lower/scalar/math/real.h"

/* exponential.c */
KValue real_exp(const Real *m, KValue x);
KValue real_exp_of_sum(const Real *m, Sum x); /* any tail will do if the head is out of range */
KValue real_exp2(const Real *m, KValue x);
KValue real_expm1(const Real *m, KValue x);
KValue real_logistic(const Real *m, KValue x);
KValue real_tanh(const Real *m, KValue x);

/* logarithm.c */
KValue real_log(const Real *m, KValue x);
KValue real_log2(const Real *m, KValue x);
KValue real_log1p(const Real *m, KValue x);
KValue real_power(const Real *m, KValue x, KValue y);
KValue real_cbrt(const Real *m, KValue x);

/* trigonometric.c */
KValue real_sin(const Real *m, KValue x);
KValue real_cos(const Real *m, KValue x);
KValue real_tan(const Real *m, KValue x);
KValue real_atan2(const Real *m, KValue y, KValue x);

/* arithmetic.c. But for rsqrt, these round once or not at all. */
KValue real_rsqrt(const Real *m, KValue x);
KValue real_remainder(const Real *m, KValue x, KValue y);
KValue real_maximum(const Real *m, KValue a, KValue b);
KValue real_minimum(const Real *m, KValue a, KValue b);
KValue real_sign(const Real *m, KValue x);
KValue real_floor(const Real *m, KValue x);
KValue real_ceil(const Real *m, KValue x);
KValue real_round_away(const Real *m, KValue x);

#endif
