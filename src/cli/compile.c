/* `sprat compile` and `sprat targets`. */
#include <string.h>

#include "cli/input.h"

static Error *write_executable(const Input *input, const Options *options)
{
    SpratExecutable *executable = NULL;
    Error *error = input_executable(input, options, NULL, 0, &executable);
    if (!error)
        error = sprat_executable_write(executable, options->output);
    sprat_executable_free(executable);
    return error;
}

static Error *compile(const Options *options)
{
    Input input;
    Error *error = input_read(options->file, &input);
    if (!error && !input.is_program)
        error = errorf(ERROR_INVALID_ARGUMENT,
                       "%s is already an executable, for 'sprat run'; 'sprat compile' takes the "
                       "portable StableHLO artifact that it was made from",
                       options->file);
    bool wants_c = options->topology.target && strcmp(options->topology.target, "c") == 0;
    if (!error)
        error = wants_c ? input_export_c(&input, options) : write_executable(&input, options);
    free((void *)input.bytes.at);
    return error;
}

int compile_command(int argc, char **argv)
{
    static const Subcommand subcommand = {
        "Usage: sprat compile PROGRAM -o FILE [OPTION]...\n"
        "Compile a portable StableHLO artifact to an executable, by default for this machine.\n"
        "With --target c, write plain C instead: FILE, which ends in .c, and its header.\n",
        TAKES_FILE | TAKES_OUTPUT | TAKES_TARGET | TAKES_DEVICES | TAKES_SHAPE, compile};
    return run_subcommand(&subcommand, argc, argv);
}

static Error *list_targets(const Options *options)
{
    (void)options;
    SpratClient *client = NULL;
    Error *error = sprat_compile_only_client_create(&(SpratTopology){NULL, 1}, &client);
    if (error)
        return error;
    for (int i = 0; sprat_target_name(i); i++) {
        const char *name = sprat_target_name(i);
        bool is_default = strcmp(name, sprat_client_topology(client)->target) == 0;
        SpratError *obstacle = sprat_target_check(name);
        printf("%-12s %s%s%s\n", name, is_default ? "the default; " : "",
               obstacle ? "does not run here: " : "runs here",
               obstacle ? sprat_error_message(obstacle) : "");
        sprat_error_free(obstacle);
    }
    sprat_client_free(client);
    return NULL;
}

int targets_command(int argc, char **argv)
{
    static const Subcommand subcommand = {
        "Usage: sprat targets\n"
        "List the machines that Sprat compiles for, and say whose code this one can run.\n",
        0, list_targets};
    return run_subcommand(&subcommand, argc, argv);
}
