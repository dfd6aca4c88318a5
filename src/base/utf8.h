/* Tells text that is safe to show from control characters and broken UTF-8. */
#ifndef SPRAT_BASE_UTF8_H
#define SPRAT_BASE_UTF8_H

#include <stdbool.h>

/* The bytes of the printable UTF-8 character at `text`, or 0 if there is none. */
static inline int printable_size(const unsigned char *text)
{
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    bool is_control = text[0] == 0xc2 && text[1] < 0xa0;
    bool is_overlong = (text[0] == 0xe0 && text[1] < 0xa0) || (text[0] == 0xf0 && text[1] < 0x90);
    bool is_no_code = (text[0] == 0xed && text[1] >= 0xa0) || (text[0] == 0xf4 && text[1] >= 0x90);
    if (text[0] < 0xc2 || text[0] > 0xf4 || is_control || is_overlong || is_no_code)
        return 0;
    int size = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    for (int i = 1; i < size; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return size;
}

#endif
