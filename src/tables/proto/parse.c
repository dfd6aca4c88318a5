/* Parses protobuf's text format into wire bytes. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tables/proto/message.h"

enum { LONGEST_NUMBER = 400, SHOWN = 40 };

typedef struct {
    const uint8_t *start, *end;
    Bytes token; /* a word or a number, a quoted string, or one other character; empty at the end */
    Text out;
    bool echoes; /* inside an unknown field, whose tokens are copied to `out` */
    int depth;
} TextParser;

PRINTF_LIKE(2, 3) static _Noreturn void fail(const TextParser *p, const char *format, ...)
{
    int line = 1, column = 1;
    for (const uint8_t *at = p->start; at < p->token.at; at++) {
        bool ends_line = *at == '\n' || (*at == '\r' && (at + 1 == p->end || at[1] != '\n'));
        line += ends_line;
        column = ends_line ? 1 : column + 1;
    }
    va_list arguments;
    va_start(arguments, format);
    Error *error = verrorf(ERROR_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    arena_fail(p->out.arena, error_context(error, "line %d, column %d", line, column));
}

/* Invisible characters that editors, web pages and terminals leave in text. */
static const struct {
    const char *bytes, *name;
} strays[] = {
    {"\xc2\xa0", "a no-break space"},      {"\xe2\x80\x8b", "a zero-width space"},
    {"\xe2\x80\x98", "a curly quote"},     {"\xe2\x80\x9c", "a curly quote"},
    {"\xef\xbb\xbf", "a byte-order mark"}, {"\x1b", "a terminal's escape code"},
    {"", "a NUL; the text must be UTF-8"},
};

static _Noreturn void fail_expecting(const TextParser *p, const char *expected)
{
    if (!p->token.size)
        fail(p, "expected %s, but the text ends", expected);
    for (int i = 0; i < COUNT_OF(strays); i++) {
        size_t size = MAX(strlen(strays[i].bytes), 1);
        if (size <= (size_t)(p->end - p->token.at) && !memcmp(p->token.at, strays[i].bytes, size))
            fail(p, "expected %s, not %s", expected, strays[i].name);
    }
    size_t shown = 0;
    while (shown < MIN(p->token.size, SHOWN) && p->token.at[shown] >= ' ' &&
           p->token.at[shown] <= '~')
        shown++;
    if (!shown)
        fail(p, "expected %s, not the byte 0x%02x", expected, *p->token.at);
    fail(p, "expected %s, not `%.*s`", expected, (int)shown, p->token.at);
}

static bool is_word(int c)
{
    return isalnum(c) || c == '_' || c == '.';
}

static bool is_quote(int c)
{
    return c == '"' || c == '\'';
}

static const uint8_t *skip_space(const uint8_t *at, const uint8_t *end)
{
    for (bool in_comment = false; at < end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
        if (!in_comment && !isspace(*at))
            break;
    }
    return at;
}

static const uint8_t *string_end(const TextParser *p, const uint8_t *start)
{
    for (const uint8_t *at = start + 1; at < p->end && *at && *at != '\n'; at++) {
        if (*at == *start)
            return at + 1;
        at += *at == '\\' && at + 1 < p->end && at[1] >= ' ';
    }
    fail(p, "the string has no closing quote");
}

static const uint8_t *word_end(const TextParser *p, const uint8_t *start)
{
    bool is_number = !isalpha(*start) && *start != '_';
    const uint8_t *at = start + 1;
    while (at < p->end &&
           (is_word(*at) || (is_number && (*at == '-' || *at == '+') && tolower(at[-1]) == 'e')))
        at++;
    return at;
}

static void advance(TextParser *p)
{
    if (p->echoes) {
        proto_write_raw(&p->out, p->token);
        proto_write_raw(&p->out, bytes_of_string(" "));
    }
    const uint8_t *at = skip_space(p->token.at + p->token.size, p->end);
    p->token = (Bytes){at, 0};
    if (at == p->end)
        return;
    if (is_quote(*at))
        p->token.size = string_end(p, at) - at;
    else
        p->token.size = is_word(*at) || *at == '-' ? word_end(p, at) - at : 1;
}

static int peek(const TextParser *p)
{
    return p->token.size ? *p->token.at : EOF;
}

static bool accept(TextParser *p, int c)
{
    if (peek(p) != c)
        return false;
    advance(p);
    return true;
}

static bool token_is(const TextParser *p, const char *word)
{
    return bytes_equal(p->token, bytes_of_string(word));
}

/* Copies the token for the C library to read. One that is too long is no number. */
static void copy_number(const TextParser *p, char *to)
{
    size_t size = p->token.size < LONGEST_NUMBER ? p->token.size : 0;
    memcpy(to, p->token.at, size);
    to[size] = 0;
}

static int64_t integer_token(const TextParser *p, const char *expected)
{
    char digits[LONGEST_NUMBER], *end = NULL;
    copy_number(p, digits);
    errno = 0;
    int64_t value = strtoll(digits, &end, 0);
    if (errno || end == digits || *end)
        fail_expecting(p, expected);
    return value;
}

static double double_token(const TextParser *p)
{
    char digits[LONGEST_NUMBER], *end = NULL;
    copy_number(p, digits);
    double value = strtod(digits, &end);
    if (end == digits || (*end && (tolower(*end) != 'f' || end[1])))
        fail_expecting(p, "a number");
    return value;
}

static bool bool_token(const TextParser *p)
{
    static const char *const words[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (token_is(p, words[i]))
            return i % 2;
    fail_expecting(p, "true or false");
}

static int64_t enum_token(const TextParser *p, const ProtoSchema *values)
{
    const ProtoSchemaField *named = proto_field_by_name(values, p->token);
    return named ? named->id : integer_token(p, "the name or the number of a value of the enum");
}

/* Takes from `least` to `most` digits. The string's closing quote stops it. */
static uint32_t take_digits(const TextParser *p, const uint8_t **at, int base, int least, int most)
{
    uint32_t value = 0;
    int count = 0;
    for (; count < most && isxdigit(**at); count++, ++*at) {
        int digit = isdigit(**at) ? **at - '0' : tolower(**at) - 'a' + 10;
        if (digit >= base)
            break;
        value = value * base + digit;
    }
    if (count < least)
        fail(p, "the string has a bad escape");
    return value;
}

static void write_byte(TextParser *p, uint32_t value)
{
    proto_write_raw(&p->out, (Bytes){&(uint8_t){(uint8_t)value}, 1});
}

static void write_utf8(TextParser *p, uint32_t code)
{
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        fail(p, "the string has an escape that is no Unicode character");
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    write_byte(p, more ? 0xff80 >> more | code >> 6 * more : code);
    while (more--)
        write_byte(p, 0x80 | (code >> 6 * more & 0x3f));
}

/* Takes what follows a backslash. */
static const uint8_t *write_escape(TextParser *p, const uint8_t *at)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *letter = strchr(letters, *at);
    int kind = *at;
    at += !isdigit(kind);
    if (letter)
        write_byte(p, meanings[letter - letters]);
    else if (kind == 'u' || kind == 'U')
        write_utf8(p, take_digits(p, &at, 16, kind == 'u' ? 4 : 8, kind == 'u' ? 4 : 8));
    else if (kind == 'x' || kind == 'X')
        write_byte(p, take_digits(p, &at, 16, 1, 2));
    else if (isdigit(kind))
        write_byte(p, take_digits(p, &at, 8, 1, 3));
    else
        fail(p, "the string has a bad escape");
    return at;
}

/* Adjacent strings are joined into one, as in C. */
static void parse_string(TextParser *p, int id)
{
    if (!is_quote(peek(p)))
        fail_expecting(p, "a string in quotes");
    int begun = proto_begin(&p->out, id);
    for (; is_quote(peek(p)); advance(p))
        for (const uint8_t *at = p->token.at + 1; at < p->token.at + p->token.size - 1;) {
            if (*at == '\\')
                at = write_escape(p, at + 1);
            else
                write_byte(p, *at++);
        }
    proto_end(&p->out, begun);
}

static void parse_fields(TextParser *p, const ProtoSchema *schema, int closer);

/* With no schema, the message is part of an unknown field. */
static void parse_message(TextParser *p, const ProtoSchema *schema)
{
    int closer = peek(p) == '<' ? '>' : '}';
    if (!accept(p, '{') && !accept(p, '<'))
        fail_expecting(p, "`{`");
    if (++p->depth > PROTO_MAX_DEPTH)
        fail(p, "messages nest more than %d deep", PROTO_MAX_DEPTH);
    parse_fields(p, schema, closer);
    advance(p);
    p->depth--;
}

static void parse_unknown_value(TextParser *p)
{
    if (peek(p) == '{' || peek(p) == '<')
        parse_message(p, NULL);
    else if (is_word(peek(p)) || peek(p) == '-')
        advance(p);
    else if (!is_quote(peek(p)))
        fail_expecting(p, "a value");
    else
        while (is_quote(peek(p)))
            advance(p);
}

static void parse_value(TextParser *p, const ProtoSchemaField *known)
{
    if (!known) {
        parse_unknown_value(p);
    } else if (known->type == PROTO_MESSAGE) {
        int begun = proto_begin(&p->out, known->id);
        parse_message(p, known->schema);
        proto_end(&p->out, begun);
    } else if (known->type == PROTO_STRING) {
        parse_string(p, known->id);
    } else if (known->type == PROTO_DOUBLE) {
        proto_write_double(&p->out, known->id, double_token(p));
        advance(p);
    } else {
        proto_write_integer(&p->out, known->id,
                            known->type == PROTO_BOOL   ? bool_token(p)
                            : known->type == PROTO_ENUM ? enum_token(p, known->schema)
                                                        : integer_token(p, "a 64-bit integer"));
        advance(p);
    }
}

/* From the name to the end of the value, or of the list of values. */
static void parse_field(TextParser *p, const ProtoSchemaField *known)
{
    advance(p);
    /* Other parsers need the colon before a scalar, so the copy of an unknown field gets one. */
    if (!accept(p, ':') && p->echoes)
        proto_write_raw(&p->out, bytes_of_string(": "));
    if (peek(p) != '[' || (known && !known->repeated)) {
        parse_value(p, known);
        return;
    }
    advance(p);
    if (accept(p, ']'))
        return;
    do
        parse_value(p, known);
    while (accept(p, ','));
    if (!accept(p, ']'))
        fail_expecting(p, "`,` or `]`");
}

static void keep_unknown_field(TextParser *p)
{
    int begun = proto_begin(&p->out, PROTO_UNKNOWN_TEXT);
    p->echoes = true;
    parse_field(p, NULL);
    p->echoes = false;
    p->out.chars.count--; /* the last space */
    proto_end(&p->out, begun);
}

static void parse_fields(TextParser *p, const ProtoSchema *schema, int closer)
{
    uint64_t seen = 0;
    while (peek(p) != closer) {
        if (!isalpha(peek(p)) && peek(p) != '_')
            fail_expecting(p, closer == EOF   ? "the name of a field"
                              : closer == '}' ? "the name of a field or `}`"
                                              : "the name of a field or `>`");
        const ProtoSchemaField *known = schema ? proto_field_by_name(schema, p->token) : NULL;
        uint64_t bit = known && !known->repeated ? (uint64_t)1 << (known - schema->fields) : 0;
        if (seen & bit)
            fail(p, "%s is given twice", known->name);
        seen |= bit;
        if (known || !schema)
            parse_field(p, known);
        else if (schema->partial)
            keep_unknown_field(p);
        else
            fail(p, "there is no field `%.*s` here", (int)MIN(p->token.size, SHOWN), p->token.at);
        if (!accept(p, ','))
            accept(p, ';');
    }
}

Bytes proto_parse_text(Arena *arena, Bytes text, const ProtoSchema *schema)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (!text.size)
        return text;
    if (text.size >= 2 && (!memcmp(text.at, "\xff\xfe", 2) || !memcmp(text.at, "\xfe\xff", 2)))
        arena_failf(arena, ERROR_INVALID_ARGUMENT, "the text is not UTF-8; save it as that");
    bool has_mark = text.size >= strlen(mark) && !memcmp(text.at, mark, strlen(mark));
    const uint8_t *start = text.at + (has_mark ? strlen(mark) : 0);
    TextParser p = {start, text.at + text.size, {start, 0}, .out = {.arena = arena}};
    advance(&p);
    parse_fields(&p, schema, EOF);
    return proto_written(&p.out);
}
