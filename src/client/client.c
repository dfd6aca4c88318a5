/* Joins the settings, the compiler and the loader. */
#include "client/client.h"

#include "base/settings.h"
#include "client/dump.h"
#include "client/profile.h"
#include "compiler/compiler.h"
#include "runtime/machine.h"

static Error *choose_target(const char *name, const Target **out)
{
    if (name)
        return target_find(name, out);
    if (!setting_target())
        return machine_default_target(machine_features(), out);
    Error *error = target_find(setting_target(), out);
    return error ? error_context(error, "the setting target (SPRAT_TARGET)") : NULL;
}

static Error *init(Client *client, const char *target, int device_count, bool compiles_only)
{
    if (device_count < 1 || device_count > MAX_DEVICES)
        return errorf(ERROR_INVALID_ARGUMENT, "the number of devices must be from 1 to %d, not %d",
                      MAX_DEVICES, device_count);
    *client = (Client){.device_count = device_count, .compiles_only = compiles_only};
    Error *error = settings_read_environment();
    return error ? error : choose_target(target, &client->target);
}

Error *client_init(Client *client, int device_count)
{
    return init(client, NULL, device_count, false);
}

Error *client_init_compile_only(Client *client, const char *target, int device_count)
{
    return init(client, target, device_count, true);
}

Error *client_compile(const Client *client, const Program *program, const Settings *settings,
                      Executable **out)
{
    const char *dump_dir = snapshot_dump_dir(settings);
    Dump dump = {.root = dump_dir};
    const char *profile_dir = snapshot_profile_dir(settings);
    Stopwatch watch = stopwatch_start();
    CompileOptions options = {
        .target = client->target,
        .flush_denormals = snapshot_flush_denormals(settings),
        .fuse_multiply_add = snapshot_fuse_multiply_add(settings),
        .fuse_loops = snapshot_fuse_loops(settings),
        .vectorize = snapshot_vectorize(settings),
        .dump = dump_dir ? dump_stage : NULL,
        .dump_context = &dump,
        .stage_done = profile_dir ? stopwatch_lap : NULL,
        .stage_context = &watch,
    };
    Executable *executable = NULL;
    Error *error = compile(program, &options, &executable);
    if (!error && profile_dir)
        error = profile_compile(profile_dir, executable, &watch);
    if (error)
        executable_release(executable);
    else
        *out = executable;
    return error;
}

Error *client_load(const Client *client, Executable *executable, LoadedProgram **out)
{
    if (client->compiles_only)
        return errorf(ERROR_FAILED_PRECONDITION, "a compile-only client cannot load or run %s",
                      executable_parts(executable)->name);
    LoadedProgram *program = NULL;
    Error *error = program_load(executable, &program);
    if (!error && setting_profile_dir())
        error = profile_load(setting_profile_dir(), program);
    if (error)
        program_unload(program);
    else
        *out = program;
    return error;
}
