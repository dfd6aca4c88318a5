/* Puts the partitioner's questions to the caller of the compile, who has the user's rules, and
 * reads the programs that come back. */
#include "compiler/custom_partitioning.h"

#include <stdlib.h>

#include "passes/passes.h"
#include "reader/reader.h"

typedef struct {
    Arena *arena;
    const Program *program;
    int device_count;
    void **pending;
} Asker;

static Error *unreachable(void)
{
    return errorf(ERROR_FAILED_PRECONDITION,
                  "its rules are Python functions, which this compile cannot reach; compile with "
                  "jax.jit, or from a Lowered, and save the executable rather than the program");
}

static const Module *ask(void *context, RuleKind kind, const CallSite *site)
{
    const Asker *asker = context;
    const Program *program = asker->program;
    size_t size = 0;
    Error *error = program->ask_rule
                       ? program->ask_rule(kind, site, asker->device_count, asker->pending, &size)
                       : unreachable();
    if (error)
        arena_fail(asker->arena, error_context(error, "%s%scustom_partitioning", site->origin,
                                               *site->origin ? ": " : ""));
    if (!*asker->pending)
        return NULL;
    Bytes artifact = {arena_copy(asker->arena, *asker->pending, size, 1), size};
    free(*asker->pending);
    *asker->pending = NULL;
    return read_artifact(asker->arena, artifact, NULL, 0);
}

Module *follow_partition_rules(Arena *arena, const Module *module, const Target *target,
                               const Program *program, void **pending)
{
    Asker asker = {arena, program, module->device_count, pending};
    return apply_partition_rules(arena, module, target, &program->sharding,
                                 &(PartitionRules){ask, &asker});
}
