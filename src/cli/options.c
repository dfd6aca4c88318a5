/* Parses the command lines of subcommands, from one table of options. */
#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/npy.h"
#include "runtime/api/loaded.h"

enum { MOST_RUNS = 10000000 };

/* What getopt returns for a long option: past any letter. */
enum { LONG_OPTION = 256 };

static const struct {
    Takes flag;
    const char *name, *value, *help;
} table[] = {
    {TAKES_OUTPUT, "output", "PATH", "where to write; -o for short"},
    {TAKES_TARGET, "target", "T", "the machine to compile for; see 'sprat targets'"},
    {TAKES_DEVICES, "devices", "N", "the devices that it has; by default what the program needs"},
    {TAKES_SHAPE, "shape", "TYPE", "for symbolic shapes: once for each argument, as in 'f32[8,3]'"},
    {TAKES_RUNS, "runs", "N", "how many runs to time; by default half a second's worth"},
    {TAKES_TEXT, "text", NULL, "print the program too"},
    {TAKES_HELP, "help", NULL, "print this; -h for short"},
};

static bool accepts(const Subcommand *subcommand, int row)
{
    return table[row].flag == TAKES_HELP || subcommand->takes & table[row].flag;
}

static void print_help(const Subcommand *subcommand)
{
    printf("%s\nOptions:\n", subcommand->help);
    for (int i = 0; i < COUNT_OF(table); i++)
        if (accepts(subcommand, i))
            printf("  --%s %-*s %s\n", table[i].name, 12 - (int)strlen(table[i].name),
                   table[i].value ? table[i].value : "", table[i].help);
}

/* Takes digits and the spaces around them. -1 if there are none, or too many. */
static int64_t take_number(const char **at)
{
    *at += strspn(*at, " ");
    if (!isdigit((unsigned char)**at))
        return -1;
    char *end = NULL;
    errno = 0;
    int64_t number = strtoll(*at, &end, 10);
    *at = end + strspn(end, " ");
    return errno ? -1 : number;
}

static Error *parse_count(const char *text, int most, int *out)
{
    const char *at = text;
    int64_t count = take_number(&at);
    if (*at || count < 1 || count > most)
        return errorf(ERROR_INVALID_ARGUMENT, "expected a number from 1 to %d, but got '%s'", most,
                      text);
    *out = (int)count;
    return NULL;
}

static bool parse_dims(const char *at, int64_t *dims, int *rank)
{
    if (!*at || strcmp(at, "[]") == 0)
        return true;
    do {
        at++;
        if (*rank == MAX_RANK || (dims[(*rank)++] = take_number(&at)) < 0)
            return false;
    } while (*at == ',');
    return strcmp(at, "]") == 0;
}

/* The name of the type is kept behind the dimensions. */
static Error *parse_shape(const char *text, SpratArray *shape)
{
    size_t name_size = strcspn(text, "[");
    int64_t *dims = calloc(1, MAX_RANK * sizeof *dims + name_size + 1);
    if (!dims)
        return error_out_of_memory();
    *shape = (SpratArray){.type = memcpy(dims + MAX_RANK, text, name_size), .dims = dims};
    if (!parse_dims(text + name_size, dims, &shape->rank))
        return errorf(ERROR_INVALID_ARGUMENT, "expected a type such as f32[8,3], but got '%s'",
                      text);
    return port_from_array(shape, &(Port){0});
}

static Error *set_option(Options *options, Takes flag, const char *value)
{
    switch (flag) {
    case TAKES_OUTPUT:
        options->output = value;
        return NULL;
    case TAKES_TARGET:
        options->topology.target = value;
        return NULL;
    case TAKES_DEVICES:
        return parse_count(value, MAX_DEVICES, &options->topology.device_count);
    case TAKES_SHAPE:
        return parse_shape(value, &options->shapes[options->shape_count++]);
    case TAKES_RUNS:
        return parse_count(value, MOST_RUNS, &options->runs);
    default:
        options->wants_text = true;
        return NULL;
    }
}

static Error *bad_option(int code, const char *word)
{
    if (code == ':')
        return errorf(ERROR_INVALID_ARGUMENT, "%s needs a value", word);
    if (optopt > 0 && optopt < LONG_OPTION)
        return errorf(ERROR_INVALID_ARGUMENT, "there is no option '-%c'", optopt);
    return errorf(ERROR_INVALID_ARGUMENT, "there is no option '%s'", word);
}

static Error *parse_options(const Subcommand *subcommand, int argc, char **argv, Options *options,
                            bool *wants_help)
{
    struct option long_options[COUNT_OF(table) + 1] = {{0}};
    for (int i = 0, count = 0; i < COUNT_OF(table); i++)
        if (accepts(subcommand, i))
            long_options[count++] =
                (struct option){table[i].name, table[i].value != NULL, NULL, LONG_OPTION + i};
    const char *letters = subcommand->takes & TAKES_OUTPUT ? ":ho:" : ":h";
    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (code == ':' || code == '?')
            return bad_option(code, argv[optind - 1]);
        *wants_help = code == 'h' || (code != 'o' && table[code - LONG_OPTION].flag == TAKES_HELP);
        if (*wants_help)
            return NULL;
        int row = code == 'o' ? 0 : code - LONG_OPTION;
        Error *error = set_option(options, table[row].flag, optarg);
        if (error)
            return error_context(error, "--%s", table[row].name);
    }
    return NULL;
}

static Error *take_files(unsigned takes, char *const *words, int count, Options *options)
{
    if (takes & TAKES_FILE) {
        if (count-- == 0)
            return errorf(ERROR_INVALID_ARGUMENT, "no file was given");
        options->file = *words++;
    }
    if (count && !(takes & TAKES_ARGUMENTS))
        return errorf(ERROR_INVALID_ARGUMENT, "did not expect '%s'", *words);
    if (takes & TAKES_OUTPUT && (!options->output || !*options->output))
        return errorf(ERROR_INVALID_ARGUMENT, "say where to write, with -o");
    options->argument_files = words;
    options->argument_file_count = count;
    return NULL;
}

int run_subcommand(const Subcommand *subcommand, int argc, char **argv)
{
    Options options = {.shapes = calloc((size_t)argc, sizeof *options.shapes)};
    if (!options.shapes)
        return report(error_out_of_memory());
    bool wants_help = false;
    Error *fault = parse_options(subcommand, argc, argv, &options, &wants_help);
    if (!fault && !wants_help)
        fault = take_files(subcommand->takes, argv + optind, argc - optind, &options);

    int status = EXIT_SUCCESS;
    if (fault)
        status = report_usage(argv[0], "%s", fault->message);
    else if (wants_help)
        print_help(subcommand);
    else
        status = report(subcommand->act(&options));
    error_free(fault);
    for (int i = 0; i < options.shape_count; i++)
        array_free(&options.shapes[i]);
    free(options.shapes);
    return status;
}
