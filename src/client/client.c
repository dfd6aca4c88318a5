/* Joins the settings, the compiler and the loader. */
#include "client/client.h"

#include "base/settings.h"
#include "client/dump.h"
#include "client/profile.h"
#include "compiler/compiler.h"
#include "runtime/machine.h"

Error *client_init(Client *client)
{
    Error *error = settings_read_environment();
    if (error)
        return error;
    const char *name = setting_target();
    if (!name)
        return machine_default_target(machine_features(), &client->target);
    error = target_find(name, &client->target);
    return error ? error_context(error, "the setting target (SPRAT_TARGET)") : NULL;
}

Error *client_compile(const Client *client, Bytes artifact, Executable **out)
{
    Settings settings = settings_snapshot();
    const SettingValue *dump_dir = settings.dump_dir;
    Dump dump = {.root = dump_dir ? dump_dir->text : NULL};
    const char *profile_dir = setting_profile_dir();
    Stopwatch watch = stopwatch_start();
    CompileOptions options = {
        .target = client->target,
        .flush_denormals = setting_or_default(settings.flush_denormals)->flag,
        .fuse_multiply_add = setting_or_default(settings.fuse_multiply_add)->flag,
        .fuse_loops = setting_or_default(settings.fuse_loops)->flag,
        .vectorize = setting_or_default(settings.vectorize)->flag,
        .dump = dump_dir ? dump_stage : NULL,
        .dump_context = &dump,
        .stage_done = profile_dir ? stopwatch_lap : NULL,
        .stage_context = &watch,
    };
    Executable *executable = NULL;
    Error *error = compile(artifact, &options, &executable);
    if (!error && profile_dir)
        error = profile_compile(profile_dir, executable, &watch);
    if (error)
        executable_release(executable);
    else
        *out = executable;
    return error;
}

static Error *load_and_release(Executable *executable, LoadedProgram **out)
{
    LoadedProgram *program = NULL;
    Error *error = program_load(executable, &program);
    executable_release(executable);
    if (!error && setting_profile_dir())
        error = profile_load(setting_profile_dir(), program);
    if (error)
        program_unload(program);
    else
        *out = program;
    return error;
}

Error *client_compile_and_load(const Client *client, Bytes artifact, LoadedProgram **out)
{
    Executable *executable = NULL;
    Error *error = client_compile(client, artifact, &executable);
    return error ? error : load_and_release(executable, out);
}

Error *client_load(Bytes executable, LoadedProgram **out)
{
    Executable *decoded = NULL;
    Error *error = executable_decode(executable, &decoded);
    return error ? error : load_and_release(decoded, out);
}
