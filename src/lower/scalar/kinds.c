/* The kinds of kernel value that hold each element type. */
#include "lower/scalar/scalar.h"

ElementType part_element(ElementType element)
{
    if (!element_is(element, CLASS_COMPLEX))
        return element;
    return element == ELEMENT_C64 ? ELEMENT_F32 : ELEMENT_F64;
}

KKind element_kind(ElementType element)
{
    const ElementInfo *info = &element_info[part_element(element)];
    if (info->class == CLASS_BOOL)
        return K_MASK32;
    if (info->class == CLASS_FLOAT && info->bits >= 32)
        return info->bits == 64 ? K_F64 : K_F32;
    return k_integer_of_size(element_bytes(element));
}
