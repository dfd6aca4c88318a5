/* Prints errors, types, and text that a terminal must not take for commands. */
#include <inttypes.h>

#include "base/utf8.h"
#include "cli/cli.h"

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
