/* Lowers the steps of a sequence, one after another. */
#include "lower/lowering.h"

/* An op may make all its results at once, so they advance together. */
static void lower_scalars(Lowering *l, const Step *step)
{
    int64_t count = step->results.at[0]->type.count;
    KValue *scalars = NEW_ARRAY(l->arena, KValue, count * step->results.count);
    for (int at = 0; at < count; at++)
        for (int i = 0; i < step->results.count; i++)
            scalars[i * count + at] = element(l, step->results.at[i], index_constant(at));
    for (int i = 0; i < step->results.count; i++)
        bind(l, step->results.at[i], scalars + i * count);
}

static void lower_step(Lowering *l, const Step *step)
{
    const Schedules *schedules = l->schedules;
    if (step->kind == STEP_OWN)
        schedules->own[step->op->code](l, step);
    else if (step->kind == STEP_BAND)
        schedules->band(l, step);
    else if (!schedules->whole_reduction || !schedules->whole_reduction(l, step))
        (step->kind == STEP_NEST ? lower_nest : lower_scalars)(l, step);
}

void lower_steps(Lowering *l, const Sequence *sequence)
{
    int64_t scratch_top = l->scratch_top;
    for (int i = 0; i < sequence->steps.count; i++) {
        l->step = sequence->steps.at[i];
        l->epoch = ++l->epochs;
        if (l->step->kind != STEP_YIELD)
            lower_step(l, l->step);
        l->scratch_top = scratch_top;
    }
}

void apply_region(Lowering *l, const Sequence *region, const KValue *arguments, KValue *yields)
{
    const Block *block = region->block;
    const Step *step = l->step;
    int epoch = l->epoch;
    KValue *scalars = arena_copy(l->arena, arguments, block->argument_count, sizeof(KValue));
    for (int i = 0; i < block->argument_count; i++)
        bind(l, &block->arguments[i], &scalars[i]);
    KValue *addresses = moving_addresses(l, step);
    lower_steps(l, region);
    for (int i = 0; i < block->yield_count; i++)
        read_scalars(l, block->yields[i], &yields[i]);
    /* The buffers that traded places are dead now, and the region may lie in a loop. */
    set_moving_addresses(l, step, addresses);
    l->step = step;
    l->epoch = epoch;
}
