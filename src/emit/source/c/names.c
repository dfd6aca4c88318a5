/* Makes identifiers and comments of any text. An identifier always has a prefix of Sprat's, so that
 * it is no keyword and no macro of the user's headers. */
#include "base/numbers.h"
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

static Binding *slot_for(const Scope *scope, const char *key)
{
    for (uint64_t hash = hash_string(0, key);; hash++) {
        Binding *slot = &scope->slots[hash % (uint64_t)scope->capacity];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

const char *c_look_up(const Scope *scope, const char *key)
{
    return scope->count ? slot_for(scope, key)->value : NULL;
}

void c_bind(Arena *arena, Scope *scope, const char *new_key, const char *value)
{
    if (2 * scope->count >= scope->capacity) {
        Scope old = *scope;
        scope->capacity = 4 * (old.count + 1);
        scope->slots = NEW_ARRAY(arena, Binding, scope->capacity);
        for (int i = 0; i < old.capacity; i++)
            if (old.slots[i].key)
                *slot_for(scope, old.slots[i].key) = old.slots[i];
    }
    *slot_for(scope, new_key) = (Binding){new_key, value};
    scope->count++;
}

const char *c_declare(Arena *arena, Scope *scope, const char *prefix, const char *name, int number)
{
    Text identifier = {.arena = arena};
    const char *word = c_word(arena, name);
    text_printf(&identifier, "%s%s", prefix, word);
    if (!*word)
        text_printf(&identifier, "%d", number);
    while (c_look_up(scope, text_string(&identifier)))
        text_printf(&identifier, "_%d", number);
    c_bind(arena, scope, text_string(&identifier), name);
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
