/* Text that grows in an arena. */
#include "base/text.h"

#include <stdio.h>

void text_printf(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    RESERVE(text->arena, text->chars, (size_t)text->chars.count + length + 1);
    va_start(arguments, format);
    vsnprintf(text->chars.at + text->chars.count, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->chars.count += length;
}

const char *text_string(const Text *text)
{
    return text->chars.at ? text->chars.at : "";
}
