/* Nests, which store values element by element, and copies. */
#include "lower/loops/loop_nest.h"

void probe_step_results(Lowering *l, Probe *probe, Index position)
{
    for (int i = 0; i < l->step->results.count; i++) {
        Value *result = l->step->results.at[i];
        probe_element(l, probe, result, position);
        probe_access(l, probe, result->type.element, position);
    }
}

/* All reads come before the first store, since a result may take the place of an operand. */
void store_step_results(Lowering *l, Index position)
{
    KValue *elements = NEW_ARRAY(l->arena, KValue, l->step->results.count);
    for (int i = 0; i < l->step->results.count; i++)
        elements[i] = element(l, l->step->results.at[i], position);
    for (int i = 0; i < l->step->results.count; i++)
        store_result(l, l->step->results.at[i], position, elements[i]);
}

static void probe_nest(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    (void)nest;
    probe_step_results(l, probe, position);
}

static void store_results(Lowering *l, const LoopNest *nest, Index position)
{
    (void)nest;
    store_step_results(l, position);
}

void lower_nest(Lowering *l, const Step *step)
{
    const Value *result = step->results.at[0];
    LoopNest nest = {probe_nest, store_results, .only_writes = true};
    emit_loop_nest(l, &nest, flat_space(tile_start(l, result), tile_size(l, result)));
    for (int i = 0; i < step->results.count; i++)
        bind(l, step->results.at[i], NULL);
}

typedef struct {
    ElementType type;
    Value *value; /* or else `from` */
    Place from, to;
} Copy;

static void probe_copy(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    const Copy *copy = nest->context;
    if (copy->value)
        probe_element(l, probe, copy->value, position);
    probe_access(l, probe, copy->type, position);
}

static void copy_element(Lowering *l, const LoopNest *nest, Index position)
{
    const Copy *copy = nest->context;
    KValue value = copy->value ? element(l, copy->value, position)
                               : load_at(l, copy->from, copy->type, position);
    store_at(l, copy->to, copy->type, position, value);
}

static void run_copy(Lowering *l, Copy copy, int64_t count)
{
    LoopNest nest = {probe_copy, copy_element, .context = &copy, .only_writes = true};
    emit_loop_nest(l, &nest, flat_space(index_constant(0), count));
}

void lower_copy(Lowering *l, Value *value, Place to)
{
    run_copy(l, (Copy){value->type.element, value, .to = to}, value->type.count);
}

void lower_copy_memory(Lowering *l, TensorType type, Place from, Place to)
{
    run_copy(l, (Copy){type.element, NULL, from, to}, type.count);
}

void move_to_buffer(Lowering *l, Value *value, const PlanBuffer *buffer)
{
    Value *storage = storage_of(l->plan, value);
    if (plan_of(l->plan, storage)->buffer != buffer && !defined_by(storage, OP_UNDEFINED))
        lower_copy(l, value, buffer_place(l, buffer));
}

void move_to_result(Lowering *l, Value *value, const Value *result, Place place)
{
    const ValuePlan *planned = plan_of(l->plan, result);
    if (planned->home == HOME_MEMORY)
        move_to_buffer(l, value, planned->buffer);
    else if (home_for(l->plan, value->type) == HOME_MEMORY)
        lower_copy(l, value, place);
    else
        copy_scalars(l, value, place);
}
