/* What one element means in kernel IR, for every element type: its form in registers and in
 * memory, and each elementwise operation. All of it works on any number of lanes.
 *
 * In registers an element has the width that it has in memory, so moving it changes nothing. A
 * float of less than 32 bits is its bits, as an integer, and is decoded only for arithmetic. An
 * integer of less than 8 bits is extended by its own signedness. A bool is a mask, of any width,
 * and a complex number is a tuple. */
#ifndef SPRAT_LOWER_SCALAR_SCALAR_H
#define SPRAT_LOWER_SCALAR_SCALAR_H

#include "kernel/builder.h"
#include "tensor/ir.h"

/* The kind of an element in registers, or of each part of a complex one. */
KKind element_kind(ElementType element);
/* The type of each part of a complex element; any other is its own part. */
ElementType part_element(ElementType element);

/* `bytes` holds one element as in memory, perhaps unaligned. */
KValue element_from_bytes(KBuilder *k, ElementType element, const void *bytes);

/* `bits` is the integer that memory would hold. The element has at most 64 bits. */
KValue element_from_bits(KBuilder *k, ElementType element, KValue bits);

KValue load_element(KBuilder *k, ElementType element, KAccess access);
void store_element(KBuilder *k, ElementType element, KAccess access, KValue value);

KValue convert_element(KBuilder *k, ElementType from, ElementType to, KValue x);
KValue bitcast_element(KBuilder *k, ElementType from, ElementType to, KValue x); /* of one width */
KValue compare_elements(KBuilder *k, ElementType element, Direction direction, bool total_order,
                        KValue a, KValue b);

/* An elementwise operation without attributes, whose (first) operand is of type `element`. */
KValue apply_elementwise(KBuilder *k, Opcode code, ElementType element, const KValue *operands);

/* Any elementwise operation. */
KValue lower_elementwise(KBuilder *k, const Op *op, const KValue *operands);

#endif
