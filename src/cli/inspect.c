/* `sprat inspect`. */
#include <string.h>

#include "cli/input.h"

static void print_field(const char *label, const char *text)
{
    printf("%-16s ", label);
    print_text(stdout, text);
    putchar('\n');
}

static void print_ports(const char *role, const SpratPort *const *ports, int count, bool is_sharded)
{
    for (int i = 0; i < count; i++) {
        printf("%s %-*d %s", role, 15 - (int)strlen(role), i, type_name(&ports[i]->array).text);
        if (is_sharded)
            printf("  %s", ports[i]->sharding);
        if (*ports[i]->name)
            fputs("  ", stdout);
        print_text(stdout, ports[i]->name);
        putchar('\n');
    }
}

static void print_description(const SpratDescription *about)
{
    print_field("name", about->name);
    print_field("target", about->target);
    printf("%-16s %d\n", "devices", about->device_count);
    print_field("fingerprint", about->fingerprint);
    print_ports("argument", about->arguments, about->argument_count, about->device_count > 1);
    print_ports("result", about->results, about->result_count, about->device_count > 1);
    for (int i = 0; i < about->handler_count; i++)
        print_field("handler", about->handlers[i]);
    if (about->callback_count)
        printf("%-16s %d\n", "callbacks", about->callback_count);

    const struct {
        const char *label;
        double value;
    } figures[] = {
        {"argument bytes", (double)about->argument_bytes},
        {"result bytes", (double)about->result_bytes},
        {"aliased bytes", (double)about->aliased_bytes},
        {"scratch bytes", (double)about->scratch_bytes},
        {"code bytes", (double)about->code_bytes},
        {"constant bytes", (double)about->constant_bytes},
        {"flops", about->flops},
        {"transcendentals", about->transcendentals},
        {"bytes accessed", about->bytes_accessed},
    };
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        printf("%-16s %.0f\n", figures[i].label, figures[i].value);
}

static Error *print_program(const SpratExecutable *executable)
{
    char *text = NULL;
    Error *error = sprat_executable_text(executable, &text);
    if (error)
        return error;
    putchar('\n');
    for (char *rest = text; rest && *rest;) {
        print_text(stdout, strsep(&rest, "\n"));
        putchar('\n');
    }
    free(text);
    return NULL;
}

static Error *inspect(const Options *options)
{
    Input input;
    SpratExecutable *executable = NULL;
    const SpratDescription *description = NULL;
    Error *error = input_read(options->file, &input);
    if (!error)
        error = input_executable(&input, options, NULL, 0, &executable);
    if (!error)
        error = sprat_executable_describe(executable, &description);
    if (!error)
        print_description(description);
    if (!error && options->wants_text)
        error = print_program(executable);
    if (description)
        sprat_description_free(description);
    sprat_executable_free(executable);
    free((void *)input.bytes.at);
    return error;
}

int inspect_command(int argc, char **argv)
{
    static const Subcommand subcommand = {
        "Usage: sprat inspect FILE [OPTION]...\n"
        "Print an executable's target, signature, memory and cost. A program is compiled first.\n",
        TAKES_FILE | TAKES_SHAPE | TAKES_TEXT, inspect};
    return run_subcommand(&subcommand, argc, argv);
}
