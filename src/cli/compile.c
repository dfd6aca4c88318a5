/* `sprat compile`. */
#include "base/words.h"
#include "cli/input.h"
#include "format/target.h"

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
    if (!error)
        error = input_protect(options, options->output);
    bool wants_c = options->topology.target && is_word(options->topology.target, c_target_id.name);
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
