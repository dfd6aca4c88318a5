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

static StepLowering own_lowering(const Schedules *schedules, Opcode code)
{
    switch (code) {
    case OP_PUT:
        return lower_put;
    case OP_SCAN:
        return lower_scan;
    case OP_SORT:
        return schedules->sort;
    case OP_ORDER:
        return schedules->order;
    case OP_MATMUL:
        return schedules->matmul;
    case OP_CALL:
        return lower_call;
    case OP_CUSTOM_CALL:
        return lower_custom_call;
    default:
        return lower_control;
    }
}

static void lower_step(Lowering *l, const Step *step)
{
    const Schedules *schedules = l->schedules;
    if (step->kind == STEP_OWN)
        own_lowering(schedules, step->op->code)(l, step);
    else if (step->kind == STEP_BAND)
        schedules->band(l, step);
    else if (!schedules->fold || !schedules->fold(l, step))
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

bool is_simple_region(const Sequence *region)
{
    for (int i = 0; i < region->steps.count - 1; i++) {
        const Step *step = region->steps.at[i];
        bool scalar = step->kind == STEP_SCALARS && step->results.at[0]->type.count == 1;
        if (!scalar || !op_is(step->op, OP_ELEMENTWISE) || step->size > 1 + step->op->operand_count)
            return false;
    }
    return true;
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

void move_to_buffer(Lowering *l, Value *value, const Buffer *buffer)
{
    Value *storage = storage_of(l->plan, value);
    if (placement_of(l->plan, storage)->buffer != buffer && !defined_by(storage, OP_UNDEFINED))
        lower_copy(l, value, buffer_place(l, buffer));
}

void move_to_result(Lowering *l, Value *value, const Value *result, Place place)
{
    const Placement *placement = placement_of(l->plan, result);
    if (placement->home == HOME_MEMORY)
        move_to_buffer(l, value, placement->buffer);
    else if (home_for(value->type) == HOME_MEMORY)
        lower_copy(l, value, place);
    else
        copy_scalars(l, value, place);
}
