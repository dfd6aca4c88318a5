/* Parses the header of a .npy file. */
#include "cli/npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static void skip_space(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

static bool take(const char **at, const char *word)
{
    skip_space(at);
    bool found = strncmp(*at, word, strlen(word)) == 0;
    if (found)
        *at += strlen(word);
    return found;
}

static bool take_string(const char **at, char *to, size_t room)
{
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || (size_t)(end - *at) >= room)
        return false;
    memcpy(to, *at, (size_t)(end - *at));
    to[end - *at] = '\0';
    *at = end + 1;
    return true;
}

static bool take_descr(const char **at, NpyHeader *header)
{
    return take_string(at, header->descr, sizeof header->descr);
}

static bool take_order(const char **at, NpyHeader *header)
{
    header->fortran_order = take(at, "True");
    return header->fortran_order || take(at, "False");
}

static bool take_shape(const char **at, NpyHeader *header)
{
    if (!take(at, "("))
        return false;
    for (header->rank = 0; !take(at, ")");) {
        if (header->rank == MAX_RANK || !isdigit((unsigned char)**at))
            return false;
        char *end = NULL;
        errno = 0;
        header->dims[header->rank++] = strtoll(*at, &end, 10);
        *at = end + (*end == 'L'); /* as Python 2 wrote a long */
        if (errno || (!take(at, ",") && **at != ')'))
            return false;
    }
    return true;
}

static const struct {
    const char *key;
    bool (*take)(const char **at, NpyHeader *header);
    const char *fault;
} fields[] = {
    {"descr", take_descr, "its descr is not a plain type; structured arrays are not supported"},
    {"fortran_order", take_order, "its fortran_order is neither True nor False"},
    {"shape", take_shape, "its shape is not a tuple of at most 64 sizes"},
};

Error *npy_header_parse(const char *text, NpyHeader *out)
{
    unsigned seen = 0;
    bool is_sound = take(&text, "{");
    while (is_sound && !take(&text, "}")) {
        char key[16];
        is_sound = take_string(&text, key, sizeof key) && take(&text, ":");
        int field = 0;
        while (is_sound && strcmp(key, fields[field].key) != 0)
            is_sound = ++field < COUNT_OF(fields);
        if (is_sound && !fields[field].take(&text, out))
            return errorf(ERROR_INVALID_ARGUMENT, "%s", fields[field].fault);
        seen |= 1U << field;
        is_sound = is_sound && (take(&text, ",") || *text == '}');
    }
    skip_space(&text);
    if (is_sound && !*text && seen == (1U << COUNT_OF(fields)) - 1)
        return NULL;
    return errorf(ERROR_DATA_LOSS,
                  "its header is damaged; expected a dictionary of descr, fortran_order and shape");
}
