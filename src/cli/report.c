/* Prints errors, types, and text that a terminal must not take for commands. */
#include <inttypes.h>

#include "cli/cli.h"

/* The bytes of the printable UTF-8 character at `text`, or 0 if there is none. */
static int printable_size(const unsigned char *text)
{
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    bool is_control = text[0] == 0xc2 && text[1] < 0xa0;
    bool is_overlong = (text[0] == 0xe0 && text[1] < 0xa0) || (text[0] == 0xf0 && text[1] < 0x90);
    if (text[0] < 0xc2 || text[0] > 0xf4 || is_control || is_overlong)
        return 0;
    int size = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    for (int i = 1; i < size; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return size;
}

void print_text(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int size = printable_size(at);
        if (size)
            fwrite(at, 1, (size_t)size, stream);
        else
            fprintf(stream, "\\x%02x", *at);
        at += size ? size : 1;
    }
}

TypeName type_name(const SpratArray *array)
{
    TypeName name;
    const int room = sizeof name.text;
    int length = snprintf(name.text, room, "%s[", array->type);
    for (int i = 0; i < array->rank && length < room; i++)
        length +=
            snprintf(name.text + length, room - length, "%s%" PRId64, i ? "," : "", array->dims[i]);
    if (length < room)
        snprintf(name.text + length, room - length, "]");
    return name;
}

int report(Error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    fputs("sprat: ", stderr);
    print_text(stderr, error->message);
    fputc('\n', stderr);
    error_free(error);
    return EXIT_FAILURE;
}

int report_usage(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(verrorf(ERROR_INVALID_ARGUMENT, format, arguments));
    va_end(arguments);
    fprintf(stderr, "Try 'sprat %s%s--help'.\n", command ? command : "", command ? " " : "");
    return EXIT_USAGE;
}
