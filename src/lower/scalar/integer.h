/* Operations on bools and on integers of every width. */
#ifndef SPRAT_LOWER_SCALAR_INTEGER_H
#define SPRAT_LOWER_SCALAR_INTEGER_H

#include "lower/scalar/scalar.h"

/* A constant of the element's kind, taken modulo the width of that kind. */
KValue integer_constant(KBuilder *k, ElementType element, int64_t number);

/* Keeps the element's own bits of `x`, extended by its signedness. */
KValue wrap_integer(KBuilder *k, ElementType element, KValue x);
/* The element's own bits of `x`, with zeros above them. The element may be of any real type. */
KValue low_bits(KBuilder *k, ElementType element, KValue x);

/* The element in lanes of at least 32 bits. */
KValue widen_integer(KBuilder *k, ElementType element, KValue x);

/* These give 0 for an operation that the type does not have. */
KValue bool_operation(KBuilder *k, Opcode code, const KValue *operands);
KValue integer_operation(KBuilder *k, Opcode code, ElementType element, const KValue *operands);

#endif
