/* The stack that a module needs, along its deepest chain of calls and launches. */
#include "base/numbers.h"
#include "emit/emit.h"

/* No function calls itself, and the passes bound the length of a chain. */
static int64_t depth_from(const KModule *module, int index, const int *frames, int64_t *depths)
{
    const KFunction *function = module->functions.at[index];
    if (depths[index] > 0)
        return depths[index];
    int64_t deepest = 0;
    for (int i = 1; i < function->insts.count; i++) {
        const KInst *inst = &function->insts.at[i];
        if (inst->op != K_FUNCTION)
            continue;
        int64_t depth = depth_from(module, (int)inst->imm, frames, depths);
        deepest = MAX(deepest, depth);
    }
    return depths[index] = frames[index] + deepest;
}

uint64_t stack_depth(Arena *arena, const KModule *module, const int *frames)
{
    int64_t *depths = NEW_ARRAY(arena, int64_t, module->functions.count);
    return (uint64_t)depth_from(module, 0, frames, depths);
}
