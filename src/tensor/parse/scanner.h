/* Reads the smallest parts of the text: words, numbers, strings, types and the elements of arrays.
 *
 * Every function first skips spaces and comments. The end of a line ends an op, so it is skipped
 * only inside a list. A `scan_` function fails if the text is not what it reads; an `accept_`
 * function then takes nothing and returns false. */
#ifndef SPRAT_TENSOR_PARSE_SCANNER_H
#define SPRAT_TENSOR_PARSE_SCANNER_H

#include "tensor/ir.h"

typedef struct {
    int line, column; /* both count from 1, and the column counts bytes */
} TextPosition;

typedef struct {
    Arena *arena;
    const char *file;
    const char *at, *end; /* a NUL follows the end */
    const char *line_start;
    int line;
    int open_lists;
} Scanner;

Scanner new_scanner(Arena *arena, const char *file, Bytes text);

/* Where the next token starts. */
TextPosition next_position(Scanner *s);
_Noreturn void fail_at(const Scanner *s, TextPosition where, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The first character of the next token, or NUL at the end. */
char peek_token(Scanner *s);

/* A token that ends in a word character does not match the start of a longer word. */
bool accept_token(Scanner *s, const char *token);
void scan_token(Scanner *s, const char *token);

/* Requires the end of a line or of the text, and skips any empty lines after it. */
void scan_line_end(Scanner *s);
void skip_empty_lines(Scanner *s);

/* Reads the brackets and the commas of a list, such as "(a, b)" for the `brackets` "()":
 *
 *     for (int i = 0; list_continues(s, "()", i); i++)
 *         scan_item(s);
 */
bool list_continues(Scanner *s, const char *brackets, int index);

/* The same for a list that must have `count` items. */
bool list_of_continues(Scanner *s, const char *brackets, int index, int64_t count);

Bytes scan_word(Scanner *s, const char *expectation);
Bytes scan_string(Scanner *s);       /* it may hold NULs, and one follows it */
const char *scan_text(Scanner *s);   /* a string without NULs */
const char *scan_symbol(Scanner *s); /* with its "@" */

int64_t scan_integer(Scanner *s, int64_t least, int64_t most);
Ints scan_integers(Scanner *s, int64_t least, int64_t most);

/* A list that has each number below `count` once. */
const int64_t *scan_permutation(Scanner *s, int count);

TensorType scan_type(Scanner *s);
const void *scan_elements(Scanner *s, TensorType type);

#endif
