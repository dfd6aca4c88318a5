/* Makes identifiers and comments of any text. An identifier always has a prefix of Sprat's, so that
 * it is no keyword and no macro of the user's headers. */
#include "emit/source/c/parts.h"

enum { LAST_ASCII = 127 };

static bool is_letter_or_digit(unsigned char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

/* Bytes beyond ASCII become digits, so that names in other scripts stay apart. */
const char *c_word(Arena *arena, const char *name)
{
    Text word = {.arena = arena};
    bool after_gap = false;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool is_kept = is_letter_or_digit(*at) || *at > LAST_ASCII;
        if (is_kept && after_gap && word.chars.count)
            text_printf(&word, "_");
        if (is_kept)
            text_printf(&word, *at > LAST_ASCII ? "%x" : "%c", *at);
        after_gap = !is_kept;
    }
    return text_string(&word);
}

const char **c_binding(Arena *arena, NameTable *scope, const char *key)
{
    return (const char **)&table_entry_for(arena, scope, key, strlen(key))->pointer;
}

const char *c_declare(Arena *arena, NameTable *scope, const char *prefix, const char *name,
                      int number)
{
    Text identifier = {.arena = arena};
    const char *word = c_word(arena, name);
    text_printf(&identifier, "%s%s", prefix, word);
    if (!*word)
        text_printf(&identifier, "%d", number);
    while (*c_binding(arena, scope, text_string(&identifier)))
        text_printf(&identifier, "_%d", number);
    *c_binding(arena, scope, text_string(&identifier)) = name;
    return text_string(&identifier);
}

/* A star could end the comment or start another, and question marks could make a trigraph. */
const char *c_remark(Arena *arena, const char *text)
{
    Text remark = {.arena = arena};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_safe = *at >= ' ' && *at < LAST_ASCII && !strchr("*?\\", *at);
        text_printf(&remark, is_safe ? "%c" : "\\x%02x", *at);
    }
    return text_string(&remark);
}
