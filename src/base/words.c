/* Compares the names that people type. */
#include "base/words.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NAME = 63, SHORTEST_PART = 4, MOST_MISTAKES = 2 };

const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool is_word(const char *text, const char *word)
{
    text = skip_spaces(text);
    return strncasecmp(text, word, strlen(word)) == 0 && !*skip_spaces(text + strlen(word));
}

static char plain(char c)
{
    return c == '_' ? '-' : c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

bool names_match(const char *a, const char *b)
{
    for (; *a && plain(*a) == plain(*b); a++)
        b++;
    return *a == *b;
}

typedef struct {
    char text[LONGEST_NAME + 1];
} Letters;

static Letters letters_of(const char *text, size_t size)
{
    Letters letters = {""};
    for (size_t i = 0, count = 0; i < size && count < LONGEST_NAME; i++)
        if (text[i] != '_')
            letters.text[count++] = (char)tolower((unsigned char)text[i]);
    return letters;
}

/* A mistake is a letter that is added, missing or wrong. */
static bool is_within(const char *a, const char *b, int mistakes)
{
    for (; *a && *a == *b; a++)
        b++;
    if (*a == *b || mistakes == 0)
        return *a == *b;
    return (*a && is_within(a + 1, b, mistakes - 1)) || (*b && is_within(a, b + 1, mistakes - 1)) ||
           (*a && *b && is_within(a + 1, b + 1, mistakes - 1));
}

static bool is_part(const char *part, const char *whole)
{
    return strlen(part) >= SHORTEST_PART && strstr(whole, part);
}

bool resembles(const char *text, size_t size, const char *name)
{
    Letters given = letters_of(text, size), known = letters_of(name, strlen(name));
    return is_within(given.text, known.text, MOST_MISTAKES) || is_part(given.text, known.text) ||
           is_part(known.text, given.text);
}
