/* Prints lists, types, strings, names and the elements of arrays. */
#include "tensor/print/literals.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"

enum { MAX_PRINTED_ELEMENTS = 8 };

void print_numbers(Text *text, Ints list)
{
    text_printf(text, "[");
    for (int i = 0; i < list.count; i++)
        text_printf(text, "%s%" PRId64, i ? "," : "", list.at[i]);
    text_printf(text, "]");
}

void print_type(Text *text, TensorType type)
{
    text_printf(text, "%s", element_info[type.element].name);
    if (type.rank > 0 && type.element != ELEMENT_TOKEN)
        print_numbers(text, (Ints){type.dims, type.rank});
}

const char *type_string(Arena *arena, TensorType type)
{
    Text text = {.arena = arena};
    print_type(&text, type);
    return text_string(&text);
}

void print_string(Text *text, Bytes string)
{
    text_printf(text, "\"");
    for (size_t i = 0; i < string.size; i++) {
        uint8_t c = string.at[i];
        bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
        text_printf(text, is_plain ? "%c" : "\\%02x", c);
    }
    text_printf(text, "\"");
}

void print_symbol(Text *text, const char *name)
{
    const char *end = name;
    while (is_word_character(*end))
        end++;
    text_printf(text, "@");
    if (end > name && *end == '\0')
        text_printf(text, "%s", name);
    else
        print_string(text, bytes_of_string(name));
}

/* An f32 or an f64, with enough digits to tell it from its neighbours. The word "nan" says nothing
 * of a payload, so a NaN that has one shows as its bits. */
static void print_real(Text *text, const uint8_t *bytes, int size, bool with_sign, PrintStyle style)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } value = {0};
    memcpy(&value, bytes, (size_t)size);
    bool is_f32 = size == sizeof(float);
    double number = is_f32 ? value.f32 : value.f64;
    uint64_t payload_mask = (UINT64_C(1) << (is_f32 ? 22 : 51)) - 1;
    if (style != PRINT_OUTLINE && isnan(number) && (value.bits & payload_mask))
        text_printf(text, "%s%#" PRIx64, with_sign ? "+" : "", value.bits);
    else
        text_printf(text, with_sign ? "%+.*g" : "%.*g", is_f32 ? 9 : 17, number);
}

/* Floats narrower than f32 show as their bits. */
static void print_element(Text *text, ElementType element, const uint8_t *bytes, PrintStyle style)
{
    int size = element_bytes(element);
    if (element_is(element, CLASS_COMPLEX)) {
        print_real(text, bytes, size / 2, false, style);
        print_real(text, bytes + size / 2, size / 2, true, style);
        text_printf(text, "i");
        return;
    }
    uint64_t bits = 0;
    memcpy(&bits, bytes, (size_t)size);
    int unused_bits = 64 - element_info[element].bits;
    if (element == ELEMENT_BOOL)
        text_printf(text, "%s", bits ? "true" : "false");
    else if (element_is(element, CLASS_SIGNED))
        text_printf(text, "%" PRId64, (int64_t)(bits << unused_bits) >> unused_bits);
    else if (element_is(element, CLASS_UNSIGNED))
        text_printf(text, "%" PRIu64, bits << unused_bits >> unused_bits);
    else if (element == ELEMENT_F32 || element == ELEMENT_F64)
        print_real(text, bytes, size, false, style);
    else
        text_printf(text, "%#" PRIx64, bits << unused_bits >> unused_bits);
}

void print_elements(Text *text, TensorType type, const uint8_t *data, PrintStyle style)
{
    int64_t count = style == PRINT_EXACT ? type.count : MIN(type.count, MAX_PRINTED_ELEMENTS);
    if (type.rank > 0)
        text_printf(text, "{");
    for (int64_t i = 0; i < count; i++) {
        text_printf(text, "%s", i ? ", " : "");
        print_element(text, type.element, data + i * element_bytes(type.element), style);
    }
    if (type.rank > 0)
        text_printf(text, count < type.count ? ", ...}" : "}");
}
