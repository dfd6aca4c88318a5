/* The parallel op. Each thread runs whole blocks, with their arrays in its own scratch, and copies
 * what they yield into the results. */
#include "base/numbers.h"
#include "lower/cpu/cpu.h"

typedef struct {
    Value *yield;
    Place result;
    Index origin;
    int64_t strides[3];
} Delivery;

static Index in_result(Lowering *l, const Delivery *delivery, Index position)
{
    TensorType type = delivery->yield->type;
    return index_add(l->x, delivery->origin,
                     index_strided(l->x, position, 3, type.dims, delivery->strides), 1);
}

static void probe_delivery(Lowering *l, const LoopNest *nest, Probe *probe, Index position)
{
    const Delivery *delivery = nest->context;
    probe_element(l, probe, delivery->yield, position);
    probe_access(l, probe, delivery->yield->type.element, in_result(l, delivery, position));
}

static void deliver_element(Lowering *l, const LoopNest *nest, Index position)
{
    const Delivery *delivery = nest->context;
    KValue value = element(l, delivery->yield, position);
    store_at(l, delivery->result, delivery->yield->type.element, in_result(l, delivery, position),
             value);
}

/* Where two blocks overlap, both write the same bytes. */
static void deliver(Lowering *l, const Op *op, int i, Place result, KValue first)
{
    Value *yield = op->regions[0]->yields[i];
    if (!op->attrs[PARALLEL_IS_CUT].at[i]) {
        k_begin_if(l->k, k_compare(l->k, K_EQ, first, k_int(l->k, 0)), false);
        lower_copy(l, yield, result);
        k_end_if(l->k, NULL);
        return;
    }
    int64_t size = op_number(op, PARALLEL_SIZE), inner = yield->type.dims[2];
    Index member = index_variable(l->x, first, 0, size - op_number(op, PARALLEL_WIDTH));
    Delivery delivery = {
        yield, result, index_add(l->x, index_constant(0), member, inner), {size * inner, inner, 1}};
    LoopNest nest = {probe_delivery, deliver_element, .context = &delivery, .only_writes = true};
    emit_loop_nest(l, &nest, flat_space(index_constant(0), yield->type.count));
}

/* The buffers that trade places in a block start each block at their own addresses. */
static void reset_addresses(Lowering *l, const Sequence *body)
{
    for (int s = 0; s < body->steps.count; s++) {
        const PlanBuffers *moving = &body->steps.at[s]->moving;
        for (int i = 0; i < moving->count; i++)
            if (!l->addresses[moving->at[i]->id])
                l->addresses[moving->at[i]->id] = place_address(l, buffer_place(l, moving->at[i]));
    }
}

void cpu_parallel(Lowering *l, const Step *step)
{
    KBuilder *k = l->k;
    const Op *op = step->op;
    int64_t size = op_number(op, PARALLEL_SIZE), width = op_number(op, PARALLEL_WIDTH);
    int64_t blocks = ceil_div(size, width);
    Place *results = NEW_ARRAY(l->arena, Place, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        results[i] = begin_result(l, &op->results[i]);

    /* Even on one thread it is a kernel, so that nothing inside it starts threads. */
    int64_t grain = grain_for(l, blocks, (double)op_number(op, PARALLEL_COST) / (double)blocks);
    grain = k_in_kernel(k) ? 0 : grain > 0 ? grain : blocks;
    KValue *first = NEW(l->arena, KValue);
    *first = k_binary(k, K_MUL, begin_tasks(l, blocks, grain), k_int(k, width));
    *first = k_binary(k, K_MIN, *first, k_int(k, size - width));
    bool in_parallel = l->in_parallel;
    l->in_parallel = true;
    bind(l, op->regions[0]->arguments, first);
    reset_addresses(l, step->regions[0]);
    lower_steps(l, step->regions[0]);
    for (int i = 0; i < op->result_count; i++)
        deliver(l, op, i, results[i], *first);
    l->in_parallel = in_parallel;
    end_tasks(l, grain);
    for (int i = 0; i < op->result_count; i++)
        end_result(l, &op->results[i], results[i]);
}
