/* Nests, which store values element by element, and copies. */
#include "lower/loops/sweep.h"

static void probe_nest(Lowering *l, const Sweep *sweep, Probe *probe, Index position)
{
    (void)sweep;
    for (int i = 0; i < l->step->results.count; i++) {
        Value *result = l->step->results.at[i];
        probe_element(l, probe, result, position);
        probe_access(probe, result->type.element, position);
    }
}

/* All reads come before the first store, since a result may take the place of an operand. */
static void store_results(Lowering *l, const Sweep *sweep, Index position)
{
    KValue *elements = sweep->context;
    for (int i = 0; i < l->step->results.count; i++)
        elements[i] = element(l, l->step->results.at[i], position);
    for (int i = 0; i < l->step->results.count; i++)
        store_result(l, l->step->results.at[i], position, elements[i]);
}

void lower_nest(Lowering *l, const Step *step)
{
    int64_t count = step->results.at[0]->type.count / l->tiles;
    Sweep sweep = {probe_nest, store_results,
                   .context = NEW_ARRAY(l->arena, KValue, step->results.count)};
    run_sweep(l, &sweep, flat_space(index_add(l->x, index_constant(0), l->tile, count), count));
    for (int i = 0; i < step->results.count; i++)
        bind(l, step->results.at[i], NULL);
}

typedef struct {
    ElementType type;
    Value *value; /* or else `from` */
    Place from, to;
} Copy;

static void probe_copy(Lowering *l, const Sweep *sweep, Probe *probe, Index position)
{
    const Copy *copy = sweep->context;
    if (copy->value)
        probe_element(l, probe, copy->value, position);
    probe_access(probe, copy->type, position);
}

static void copy_element(Lowering *l, const Sweep *sweep, Index position)
{
    const Copy *copy = sweep->context;
    KValue value = copy->value ? element(l, copy->value, position)
                               : load_at(l, copy->from, copy->type, position);
    store_at(l, copy->to, copy->type, position, value);
}

static void run_copy(Lowering *l, Copy copy, int64_t count)
{
    Sweep sweep = {probe_copy, copy_element, .context = &copy};
    run_sweep(l, &sweep, flat_space(index_constant(0), count));
}

void lower_copy(Lowering *l, Value *value, Place to)
{
    run_copy(l, (Copy){value->type.element, value, .to = to}, value->type.count);
}

void lower_copy_memory(Lowering *l, TensorType type, Place from, Place to)
{
    run_copy(l, (Copy){type.element, NULL, from, to}, type.count);
}
