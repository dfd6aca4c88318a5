/* Elements in memory and as bits: loads, stores, constants and bitcasts. */
#include <string.h>

#include "lower/scalar/integer.h"
#include "lower/scalar/narrow.h"

/* The kind in which a real element is loaded and stored. */
static KKind stored_kind(ElementType element)
{
    return element == ELEMENT_BOOL ? K_I8 : element_kind(element);
}

static KValue from_stored(KBuilder *k, ElementType element, KValue stored)
{
    if (element == ELEMENT_BOOL)
        return k_compare(k, K_NE, stored, k_bits(k, K_I8, 0));
    return element_is(element, CLASS_SIGNED) ? wrap_integer(k, element, stored)
                                             : low_bits(k, element, stored);
}

static KValue to_stored(KBuilder *k, ElementType element, KValue value)
{
    if (element != ELEMENT_BOOL)
        return low_bits(k, element, value);
    KValue one = k_bits(k, K_I8, 1);
    return k_select(k, value, one, k_bits(k, K_I8, 0));
}

KValue element_from_bytes(KBuilder *k, ElementType element, const void *bytes)
{
    int size = element_bytes(element);
    if (element_is(element, CLASS_COMPLEX)) {
        KValue real = element_from_bytes(k, part_element(element), bytes);
        const char *second = (const char *)bytes + size / 2;
        return k_tuple(k, real, element_from_bytes(k, part_element(element), second));
    }
    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    return from_stored(k, element, k_bits(k, stored_kind(element), (int64_t)bits));
}

/* The parts of complex numbers alternate in memory, as the columns of a tile do. */
static KAccess one_part(ElementType element, KAccess access, int part)
{
    access.offset += (int64_t)part * element_bytes(element) / 2;
    access.before = 2 * access.before + part;
    access.after = 2 * access.after + 1 - part;
    return access;
}

KValue load_element(KBuilder *k, ElementType element, KAccess access)
{
    if (!element_is(element, CLASS_COMPLEX))
        return from_stored(k, element, k_load(k, stored_kind(element), access));
    KValue real = k_load(k, element_kind(element), one_part(element, access, 0));
    return k_tuple(k, real, k_load(k, element_kind(element), one_part(element, access, 1)));
}

void store_element(KBuilder *k, ElementType element, KAccess access, KValue value)
{
    if (!element_is(element, CLASS_COMPLEX)) {
        k_store(k, access, to_stored(k, element, value));
        return;
    }
    k_hold_stores(k);
    for (int part = 0; part < 2; part++)
        k_store(k, one_part(element, access, part), k_field(k, value, part));
    k_release_stores(k);
}

/* ---- Bitcasts ---- */

/* An integer with the element's bits at its low end. */
static KValue to_bit_pattern(KBuilder *k, ElementType element, KValue x)
{
    if (element == ELEMENT_C64) {
        KValue parts[2];
        for (int part = 0; part < 2; part++)
            parts[part] =
                k_convert(k, K_ZEXT, K_I64, to_bit_pattern(k, ELEMENT_F32, k_field(k, x, part)));
        return k_binary(k, K_OR, parts[0], k_binary(k, K_SHL, parts[1], k_int(k, 32)));
    }
    return k_convert(k, K_BITCAST, k_integer_of_size(element_bytes(element)),
                     to_stored(k, element, x));
}

KValue element_from_bits(KBuilder *k, ElementType element, KValue bits)
{
    if (element == ELEMENT_C64) {
        KValue parts[2] = {bits, k_binary(k, K_SHR, bits, k_int(k, 32))};
        for (int part = 0; part < 2; part++)
            parts[part] =
                k_convert(k, K_BITCAST, K_F32, k_convert(k, K_NARROW, K_I32, parts[part]));
        return k_tuple(k, parts[0], parts[1]);
    }
    return from_stored(k, element, k_convert(k, K_BITCAST, stored_kind(element), bits));
}

KValue bitcast_element(KBuilder *k, ElementType from, ElementType to, KValue x)
{
    return from == to ? x : element_from_bits(k, to, to_bit_pattern(k, from, x));
}
