/* `sprat targets`. */
#include "cli/input.h"
#include "runtime/gpu/gpu.h"

static Error *print_devices(const char *name)
{
    const TargetId *target = NULL;
    int count = 0;
    Error *error = target_find(name, &target);
    if (!error && target_is_gpu(target))
        error = gpu_count(target->platform, &count);
    for (int i = 0; !error && i < count; i++) {
        const Gpu *gpu = NULL;
        error = gpu_find(target->platform, i, &gpu);
        fputs(i ? "; " : ", on ", stdout);
        if (!error)
            print_text(stdout, gpu->info.name);
    }
    return error;
}

static void print_verdict(const char *name)
{
    Error *obstacle = sprat_target_check(name);
    fputs(obstacle ? "does not run here: " : "runs here", stdout);
    if (!obstacle)
        obstacle = print_devices(name);
    if (obstacle)
        print_text(stdout, obstacle->message);
    error_free(obstacle);
    putchar('\n');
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
        printf("%-15s %s", name, is_default ? "the default; " : "");
        print_verdict(name);
    }
    sprat_client_free(client);
    return NULL;
}

int targets_command(int argc, char **argv)
{
    static const Subcommand subcommand = {
        "Usage: sprat targets\n"
        "List the machines that Sprat compiles for, and say whose code runs here, and on what.\n",
        0, list_targets};
    return run_subcommand(&subcommand, argc, argv);
}
