/* Collectives as call sites. */
#include "format/collective.h"

#include <string.h>

#include "base/numbers.h"

#define X(id, name) name,
const char *const collective_names[] = {SPRAT_COLLECTIVES(X)};
#undef X

#define X(id, name) "sprat." name,
static const char *const targets[] = {SPRAT_COLLECTIVES(X)};
#undef X

enum { DEVICES, GROUP_SIZE, REDUCTION, ATTRIBUTE_COUNT };

static const char *const attribute_names[] = {"devices", "group_size", "reduction"};

bool reduction_is_native(Reduction reduction, ElementType element)
{
    bool is_bitwise =
        reduction == REDUCTION_AND || reduction == REDUCTION_OR || reduction == REDUCTION_XOR;
    if (element == ELEMENT_BOOL)
        return is_bitwise;
    if (element == ELEMENT_F32 || element == ELEMENT_F64)
        return !is_bitwise;
    if (element_is(element, CLASS_COMPLEX))
        return reduction == REDUCTION_ADD;
    return element_is_integer(element) && element_info[element].bits >= 32;
}

const char *collective_target(CollectiveKind kind)
{
    return targets[kind];
}

size_t collective_put_attributes(const Collective *collective, uint8_t *to)
{
    const int64_t group_size = collective->group_size, reduction = collective->reduction;
    const int64_t *const values[] = {collective->devices, &group_size, &reduction};
    size_t size = 0;
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        size_t count = i == DEVICES ? (size_t)(collective->group_count * group_size) : 1;
        CallAttribute attribute = {
            .name = {(const uint8_t *)attribute_names[i], strlen(attribute_names[i])},
            .kind = i == DEVICES ? ATTRIBUTE_ARRAY : ATTRIBUTE_SCALAR,
            .element = ELEMENT_I64,
            .value = {(const uint8_t *)values[i], count * sizeof(int64_t)},
        };
        if (to)
            call_attribute_put(to + size, &attribute);
        size += call_attribute_size(&attribute);
    }
    return size;
}

static bool take_attributes(Bytes dictionary, Bytes values[ATTRIBUTE_COUNT])
{
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        CallAttribute attribute;
        if (!call_attribute_take(&dictionary, &attribute) ||
            attribute.kind != (i == DEVICES ? ATTRIBUTE_ARRAY : ATTRIBUTE_SCALAR) ||
            attribute.element != ELEMENT_I64 ||
            strcmp((const char *)attribute.name.at, attribute_names[i]) != 0)
            return false;
        values[i] = attribute.value;
    }
    return true;
}

bool collective_of_site(const CallSite *site, Collective *out)
{
    int kind = 0;
    while (kind < COLLECTIVE_KIND_COUNT && strcmp(site->target, targets[kind]) != 0)
        kind++;
    Bytes values[ATTRIBUTE_COUNT];
    if (kind == COLLECTIVE_KIND_COUNT || !take_attributes(site->attributes, values))
        return false;
    int64_t count = (int64_t)(values[DEVICES].size / sizeof(int64_t));
    int64_t size = *(const int64_t *)values[GROUP_SIZE].at;
    int64_t reduction = *(const int64_t *)values[REDUCTION].at;
    if (size < 1 || size > MAX_DEVICES || count % size || count > 2 * MAX_DEVICES ||
        reduction < 0 || reduction >= REDUCTION_COUNT)
        return false;
    *out = (Collective){(CollectiveKind)kind, (Reduction)reduction, (int)(count / size), (int)size,
                        (const int64_t *)values[DEVICES].at};
    return true;
}
