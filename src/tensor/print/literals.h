/* Prints the smallest parts of the text: lists, strings, names and the elements of arrays. */
#ifndef SPRAT_TENSOR_PRINT_LITERALS_H
#define SPRAT_TENSOR_PRINT_LITERALS_H

#include "tensor/print.h"

void print_numbers(Text *text, Ints list);

/* In quotes. A quote, a backslash or a byte that is not printable ASCII is written as in "\0a". */
void print_string(Text *text, Bytes string);

/* With its "@", and in quotes if it is not made of word characters alone. */
void print_symbol(Text *text, const char *name);

/* A scalar is one element, and any other array is a flat list in braces. */
void print_elements(Text *text, TensorType type, const uint8_t *data, PrintStyle style);

static inline bool is_word_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.';
}

#endif
