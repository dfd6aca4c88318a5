/* Elements in memory and as bits: loads, stores, constants and bitcasts. */
#include <string.h>

#include "lower/scalar/integer.h"
#include "lower/scalar/narrow.h"

static KStorage storage_of(ElementType element)
{
    bool is_signed = element_is(element, CLASS_SIGNED);
    switch (element_bytes(element)) {
    case 1:
        return is_signed ? K_AS_I8 : K_AS_U8;
    case 2:
        return is_signed ? K_AS_I16 : K_AS_U16;
    default:
        return K_AS_IS;
    }
}

/* The kind in which a real element is loaded and stored. */
static KKind stored_kind(ElementType element)
{
    return element_bytes(element) < 4 ? K_I32 : element_kind(element);
}

static KValue from_stored(KBuilder *k, ElementType element, KValue stored)
{
    if (element == ELEMENT_BOOL)
        return k_compare(k, K_GT, stored, k_bits(k, K_I32, 0));
    if (is_narrow_float(element))
        return decode_narrow(k, element, low_bits(k, element, stored));
    return element_info[element].bits < 8 ? wrap_integer(k, element, stored) : stored;
}

static KValue to_stored(KBuilder *k, ElementType element, KValue value)
{
    if (element == ELEMENT_BOOL)
        return k_select(k, value, k_bits(k, K_I32, 1), k_bits(k, K_I32, 0));
    if (is_narrow_float(element))
        return encode_narrow(k, element, value);
    return element_info[element].bits < 8 ? low_bits(k, element, value) : value;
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
    if (size == 4 || element_is(element, CLASS_SIGNED)) {
        uint64_t sign = (uint64_t)1 << (8 * size - 1);
        bits = (bits ^ sign) - sign;
    }
    return from_stored(k, element, k_bits(k, stored_kind(element), (int64_t)bits));
}

/* ---- Complex numbers, whose parts alternate in memory ---- */

enum { MAX_LANES = 64 };

static bool is_dense(ElementType element, KBuilder *k, KAccess access)
{
    bool gathers = access.index && k_type(k, access.index).lanes > 1;
    return access.lanes > 1 && access.stride == element_bytes(element) && !gathers;
}

/* The first or the second vector of parts that a dense access covers. */
static KAccess dense_half(KAccess access, int half)
{
    int remaining = 2 * access.active - half * access.lanes;
    access.stride /= 2;
    access.offset += (int64_t)half * access.lanes * access.stride;
    access.active = remaining < access.lanes ? remaining : access.lanes;
    return access;
}

static KAccess one_part(ElementType element, KAccess access, int part)
{
    access.offset += (int64_t)part * element_bytes(element) / 2;
    return access;
}

static KValue load_complex(KBuilder *k, ElementType element, KAccess access)
{
    KKind kind = element_kind(element);
    KValue parts[2];
    if (!is_dense(element, k, access)) {
        for (int part = 0; part < 2; part++)
            parts[part] = k_load(k, kind, one_part(element, access, part));
        return k_tuple(k, parts[0], parts[1]);
    }
    KValue first = k_load(k, kind, dense_half(access, 0));
    KValue second =
        dense_half(access, 1).active > 0 ? k_load(k, kind, dense_half(access, 1)) : first;
    for (int part = 0; part < 2; part++) {
        int64_t lanes[MAX_LANES];
        for (int i = 0; i < access.lanes; i++)
            lanes[i] = 2 * i + part;
        parts[part] = k_shuffle(k, first, second, lanes);
    }
    return k_tuple(k, parts[0], parts[1]);
}

static void store_complex(KBuilder *k, ElementType element, KAccess access, KValue value)
{
    if (!is_dense(element, k, access)) {
        for (int part = 0; part < 2; part++)
            k_store(k, one_part(element, access, part), k_field(k, value, part));
        return;
    }
    KValue real = k_splat(k, k_field(k, value, 0), access.lanes);
    KValue imaginary = k_splat(k, k_field(k, value, 1), access.lanes);
    for (int half = 0; half < 2 && dense_half(access, half).active > 0; half++) {
        int64_t lanes[MAX_LANES];
        for (int i = 0; i < access.lanes; i++)
            lanes[i] = (half * access.lanes + i) / 2 + i % 2 * access.lanes;
        k_store(k, dense_half(access, half), k_shuffle(k, real, imaginary, lanes));
    }
}

KValue load_element(KBuilder *k, ElementType element, KAccess access)
{
    access.storage = storage_of(element);
    if (element_is(element, CLASS_COMPLEX))
        return load_complex(k, element, access);
    return from_stored(k, element, k_load(k, stored_kind(element), access));
}

void store_element(KBuilder *k, ElementType element, KAccess access, KValue value)
{
    access.storage = storage_of(element);
    if (element_is(element, CLASS_COMPLEX))
        store_complex(k, element, access, value);
    else
        k_store(k, access, to_stored(k, element, value));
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
    return k_convert(k, K_BITCAST, element_bytes(element) == 8 ? K_I64 : K_I32,
                     to_stored(k, element, x));
}

static KValue from_bit_pattern(KBuilder *k, ElementType element, KValue bits)
{
    if (element == ELEMENT_C64) {
        KValue parts[2] = {bits, k_binary(k, K_SHR, bits, k_int(k, 32))};
        for (int part = 0; part < 2; part++)
            parts[part] =
                k_convert(k, K_BITCAST, K_F32, k_convert(k, K_NARROW, K_I32, parts[part]));
        return k_tuple(k, parts[0], parts[1]);
    }
    if (element_is_integer(element))
        return wrap_integer(k, element, bits);
    return from_stored(k, element, k_convert(k, K_BITCAST, stored_kind(element), bits));
}

KValue bitcast_element(KBuilder *k, ElementType from, ElementType to, KValue x)
{
    return from == to ? x : from_bit_pattern(k, to, to_bit_pattern(k, from, x));
}
