/* Reads the flags of a command line, one at a time. */
#include "cli/flags.h"

#include <string.h>

#include "base/words.h"

enum { LONGEST_NAME = 63, NO_ROW = -1 };

static int find_by_name(const FlagReader *reader, const char *name)
{
    for (int row = 0; row < reader->count; row++) {
        const Flag *flag = &reader->flags[row];
        if (flag->name && (names_match(name, flag->name) ||
                           (flag->letter && names_match(name, (char[]){flag->letter, 0}))))
            return row;
    }
    return NO_ROW;
}

/* Finds the only flag whose name starts with `start`. */
static int find_by_start(const FlagReader *reader, const char *start)
{
    int found = NO_ROW, count = 0;
    for (int row = 0; row < reader->count; row++) {
        const char *name = reader->flags[row].name;
        if (name && strncmp(name, start, strlen(start)) == 0) {
            found = row;
            count++;
        }
    }
    return count == 1 ? found : NO_ROW;
}

/* Finds the flag that a word names. `*value` becomes the value within the word, if it has one. */
static int find_flag(const FlagReader *reader, const char *word, const char **value)
{
    const char *start = word + strspn(word, "-");
    size_t size = strcspn(start, "=");
    char name[LONGEST_NAME + 1] = "";
    memcpy(name, start, size <= LONGEST_NAME ? size : 0);
    *value = start[size] ? start + size + 1 : NULL;
    int row = find_by_name(reader, name);
    if (row != NO_ROW)
        return row;
    if (word[1] == '-')
        return *name ? find_by_start(reader, name) : NO_ROW;
    *value = word + 2;
    row = find_by_name(reader, (char[]){word[1], 0});
    return row != NO_ROW && reader->flags[row].value ? row : NO_ROW;
}

/* Whether the word after a flag is that flag's value. */
static bool is_value_of(const FlagReader *reader, const Flag *flag, const char *next)
{
    if (!reader->follows_xla)
        return flag->value != NULL;
    return flag->value ? strncmp(next, "--", 2) != 0
                       : names_match(next, "true") || names_match(next, "false");
}

static Error *read_flag(FlagReader *reader, const char *word, FlagWord *out)
{
    const char *value = NULL, *next = *reader->words;
    int row = find_flag(reader, word, &value);
    if (row == NO_ROW || (value && !reader->flags[row].value && !reader->follows_xla))
        return errorf(ERROR_INVALID_ARGUMENT, "there is no option '%s'", word);
    const Flag *flag = &reader->flags[row];
    if (!value && next && is_value_of(reader, flag, next))
        value = *reader->words++;
    if (!value && flag->value)
        return errorf(ERROR_INVALID_ARGUMENT, "%s needs a value", word);
    *out = (FlagWord){row, value ? value : "true"};
    return NULL;
}

bool flags_next(FlagReader *reader, FlagWord *out, Error **error)
{
    const char *word = *reader->words;
    if (!word)
        return false;
    reader->words++;
    if (!reader->is_past_flags && strcmp(word, "--") == 0) {
        reader->is_past_flags = true;
        return flags_next(reader, out, error);
    }
    *out = (FlagWord){NOT_A_FLAG, word};
    if (!reader->is_past_flags && word[0] == '-' && word[1])
        *error = read_flag(reader, word, out);
    return !*error;
}
