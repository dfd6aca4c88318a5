/* What one element means in kernel IR, for every element type: its form in registers and in
 * memory, and each elementwise operation. All of it works on any number of lanes.
 *
 * In registers a bool is a mask; an integer of up to 32 bits is K_I32, extended by its own
 * signedness; a narrow float is K_F32, already rounded; a complex number is a tuple. */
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

/* These set `access.storage` themselves. */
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
