/* Gives each stored value a buffer, so that updates, carries and results need no copy.
 *
 * The steps are walked in order, keeping track of which buffers are busy. An op that updates an
 * operand takes over its buffer if nothing reads it later. Any other value goes to the buffer in
 * which it is wanted in the end (a carry's, a branch's or a result's), if that is free by then.
 * A yield that ends up elsewhere trades buffers with its carry. */
#include "passes/planning.h"

#include <limits.h>

#include "base/numbers.h"

typedef struct {
    const Step *last_reader; /* in the sequence being planned; NULL if it outlives that */
    bool last_in_place;      /* how that step reads it */
    Buffer *wanted;
} Life;

typedef struct {
    const Value *holder; /* NULL if it is free */
    int yield;           /* while swaps are worked out: the yield that it holds, or -1 */
    const Step *listed_in;
    int results_in_ring, yields_in_ring;
} Tenancy;

typedef struct {
    Arena *arena;
    Plan *plan;
    Life *lives;            /* by value id */
    VEC(Tenancy) tenancies; /* by buffer id */
    Buffers swapped;        /* the members of rings, as they joined */
    int clock;
} Planner;

static Life *life_of(const Planner *p, const Value *value)
{
    return &p->lives[value->id];
}

static Tenancy *tenancy_of(const Planner *p, const Buffer *buffer)
{
    return &p->tenancies.at[buffer->id];
}

static Buffer *buffer_of(const Planner *p, const Value *value)
{
    return placement_of(p->plan, value)->buffer;
}

static bool is_in_memory(const Planner *p, const Value *value)
{
    return placement_of(p->plan, value)->home == HOME_MEMORY;
}

static void touch(const Planner *p, Buffer *buffer)
{
    if (buffer) {
        buffer->birth = MIN(buffer->birth, p->clock);
        buffer->death = p->clock;
    }
}

static Buffer *new_buffer(Planner *p, Area area, int64_t size, int64_t offset)
{
    Buffer *buffer = NEW(p->arena, Buffer);
    *buffer = (Buffer){area, p->plan->buffers.count, size, offset, .birth = INT_MAX};
    PUSH(p->arena, p->plan->buffers, buffer);
    PUSH(p->arena, p->tenancies, (Tenancy){.yield = -1});
    touch(p, buffer);
    return buffer;
}

static void occupy(Planner *p, const Value *value, Buffer *buffer)
{
    placement_of(p->plan, value)->buffer = buffer;
    tenancy_of(p, buffer)->holder = value;
    touch(p, buffer);
}

static void release(Planner *p, const Value *value)
{
    Buffer *buffer = buffer_of(p, value);
    if (buffer && tenancy_of(p, buffer)->holder == value)
        tenancy_of(p, buffer)->holder = NULL;
}

/* Whether `step` may overwrite the value in this buffer. */
static bool dies_in_place(const Planner *p, const Buffer *buffer, const Step *step)
{
    const Value *holder = tenancy_of(p, buffer)->holder;
    return holder && buffer->area != AREA_ARGUMENT && life_of(p, holder)->last_reader == step &&
           life_of(p, holder)->last_in_place;
}

/* The buffer of `value`, if `step` may take it over. */
static Buffer *take_over(const Planner *p, Value *value, const Step *step)
{
    const Value *storage = storage_of(p->plan, value);
    if (!is_in_memory(p, storage))
        return NULL;
    Buffer *buffer = buffer_of(p, storage);
    return tenancy_of(p, buffer)->holder == storage && dies_in_place(p, buffer, step) ? buffer
                                                                                      : NULL;
}

/* A free buffer in a ring that is in use anyway. Without this, a ring would gain a member for each
 * loop or branch that it passes through. Only the latest members are looked at. */
static Buffer *find_spare(const Planner *p, int64_t size)
{
    enum { MAX_SEARCHED = 32 };
    int first = MAX(p->swapped.count - MAX_SEARCHED, 0);
    for (int i = p->swapped.count - 1; i >= first; i--) {
        Buffer *spare = p->swapped.at[i];
        const Tenancy *tenancy = tenancy_of(p, spare);
        if (spare->size != size || tenancy->holder || tenancy->yield >= 0)
            continue;
        for (int j = first; j < p->swapped.count; j++)
            if (tenancy_of(p, p->swapped.at[j])->holder &&
                ring_of(p->swapped.at[j]) == ring_of(spare))
                return spare;
    }
    return NULL;
}

static Buffer *wanted_or_new(Planner *p, Buffer *wanted, TensorType type)
{
    if (wanted && !tenancy_of(p, wanted)->holder && tenancy_of(p, wanted)->yield < 0)
        return wanted;
    Buffer *spare = find_spare(p, type_bytes(type));
    return spare ? spare : new_buffer(p, AREA_SCRATCH, type_bytes(type), 0);
}

static void place_small(Planner *p, const Value *value)
{
    if (value->type.count > 1)
        occupy(p, value, new_buffer(p, AREA_SCRATCH, type_bytes(value->type), 0));
}

static void place_result(Planner *p, const Value *value, Buffer *buffer)
{
    if (!is_in_memory(p, value))
        place_small(p, value);
    else
        occupy(p, value,
               buffer ? buffer : wanted_or_new(p, life_of(p, value)->wanted, value->type));
}

/* ---- Sequences ---- */

static void plan_steps(Planner *p, Sequence *sequence);

static void note_readers(Planner *p, const Step *step)
{
    for (int i = 0; i < step->members.count; i++)
        note_readers(p, step->members.at[i]);
    for (int i = 0; i < step->reads.count; i++) {
        Life *life = life_of(p, step->reads.at[i].value);
        life->last_reader = step;
        life->last_in_place = step->reads.at[i].in_place;
    }
}

static void want(Planner *p, const Block *block, Value *value, Buffer *buffer)
{
    value = storage_of(p->plan, value);
    if (value->block == block && !life_of(p, value)->wanted)
        life_of(p, value)->wanted = buffer;
}

/* Passes each destination back along the chain of updates that ends in its yield. */
static void note_destinations(Planner *p, const Sequence *sequence, Buffer *const *destinations)
{
    const Block *block = sequence->block;
    for (int i = 0; destinations && i < block->yield_count; i++)
        want(p, block, block->yields[i], destinations[i]);
    for (int s = sequence->steps.count - 1; s >= 0; s--) {
        const Step *step = sequence->steps.at[s];
        for (int i = 0; step->kind == STEP_OWN && i < step->op->result_count; i++) {
            int operand = updated_operand(step->op, i);
            if (operand >= 0)
                want(p, block, step->op->operands[operand],
                     life_of(p, &step->op->results[i])->wanted);
        }
    }
}

/* Puts each yield in a buffer that the sequence may hand over, its destination if possible. */
static void place_yields(Planner *p, Sequence *sequence, Buffer *const *destinations)
{
    const Block *block = sequence->block;
    const Step *step = sequence->steps.at[sequence->steps.count - 1];
    Buffer **buffers = sequence->yield_buffers = NEW_ARRAY(p->arena, Buffer *, block->yield_count);
    for (int i = 0; destinations && i < block->yield_count; i++) {
        if (home_for(block->yields[i]->type) != HOME_MEMORY)
            continue;
        Buffer *buffer = take_over(p, block->yields[i], step);
        if (!buffer || tenancy_of(p, buffer)->yield >= 0)
            buffer = wanted_or_new(p, destinations[i], block->yields[i]->type);
        tenancy_of(p, buffer)->yield = i;
        touch(p, buffer);
        buffers[i] = buffer;
    }
}

static void join_rings(Planner *p, Buffer *a, Buffer *b)
{
    if (!a->ring)
        PUSH(p->arena, p->swapped, a);
    if (!b->ring)
        PUSH(p->arena, p->swapped, b);
    a = ring_of(a);
    b = ring_of(b);
    a->ring = b->ring = a->id < b->id ? a : b;
}

/* Works out the swaps that bring each yield to its destination. A missing one is filled in. */
static void plan_swaps(Planner *p, Sequence *sequence, Buffer **destinations)
{
    int count = sequence->block->yield_count;
    Buffer **holders = arena_copy(p->arena, sequence->yield_buffers, count, sizeof(Buffer *));
    for (int i = 0; i < count; i++) {
        if (!holders[i] || !destinations[i])
            continue;
        Buffer *from = holders[i];
        Buffer *to = destinations[i];
        int displaced = tenancy_of(p, to)->yield;
        tenancy_of(p, from)->yield = displaced;
        tenancy_of(p, to)->yield = -1;
        if (from == to)
            continue;
        if (displaced >= 0)
            holders[displaced] = from;
        join_rings(p, from, to);
        PUSH(p->arena, sequence->swaps, (Swap){from, to});
    }
    for (int i = 0; i < count; i++) {
        if (holders[i] && !destinations[i]) {
            destinations[i] = holders[i];
            tenancy_of(p, holders[i])->yield = -1;
        }
    }
}

/* Plans a region of `owner`. What it captures outlives it, unless a branch is the last to read. */
static void plan_region(Planner *p, const Step *owner, Sequence *region, Buffer **destinations,
                        bool owns_arguments)
{
    const Block *block = region->block;
    const Reads *captures = &region->captures;
    Life *outside = NEW_ARRAY(p->arena, Life, captures->count);
    for (int i = 0; i < captures->count; i++)
        outside[i] = *life_of(p, captures->at[i].value);
    for (int s = 0; s < region->steps.count; s++)
        note_readers(p, region->steps.at[s]);
    for (int i = 0; i < captures->count; i++)
        if (owner->op->code != OP_CASE || outside[i].last_reader != owner)
            life_of(p, captures->at[i].value)->last_reader = NULL;
    for (int i = 0; i < block->argument_count; i++) {
        Life *life = life_of(p, &block->arguments[i]);
        if (!owns_arguments)
            life->last_reader = NULL;
        else if (!life->last_reader)
            release(p, &block->arguments[i]);
    }

    note_destinations(p, region, destinations);
    plan_steps(p, region);
    place_yields(p, region, destinations);
    if (destinations)
        plan_swaps(p, region, destinations);

    const Reads *yielded = &region->steps.at[region->steps.count - 1]->reads;
    for (int i = 0; i < yielded->count; i++)
        release(p, yielded->at[i].value);
    for (int i = 0; i < captures->count; i++) {
        const Value *value = captures->at[i].value;
        *life_of(p, value) = outside[i];
        if (buffer_of(p, value))
            occupy(p, value, buffer_of(p, value));
    }
}

/* ---- Steps ---- */

static void list_moving(Planner *p, Step *control, Buffer *buffer)
{
    if (tenancy_of(p, buffer)->listed_in != control)
        PUSH(p->arena, control->moving, buffer);
    tenancy_of(p, buffer)->listed_in = control;
}

static void find_moving(Planner *p, Step *control)
{
    for (int r = 0; r < control->region_count; r++) {
        const Sequence *region = control->regions[r];
        for (int i = 0; i < region->swaps.count; i++) {
            list_moving(p, control, region->swaps.at[i].a);
            list_moving(p, control, region->swaps.at[i].b);
        }
        for (int s = 0; s < region->steps.count; s++)
            for (int i = 0; i < region->steps.at[s]->moving.count; i++)
                list_moving(p, control, region->steps.at[s]->moving.at[i]);
    }
}

static void plan_loop(Planner *p, Step *step)
{
    const Op *op = step->op;
    Buffer **carries = NEW_ARRAY(p->arena, Buffer *, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        if (is_in_memory(p, &op->results[i]))
            carries[i] = buffer_of(p, &op->results[i]);
    for (int r = 0; r < op->region_count; r++) {
        const Block *block = op->regions[r];
        const Value *arguments = block->arguments + block->argument_count - op->result_count;
        for (int i = 0; i < op->result_count; i++)
            place_result(p, &arguments[i], carries[i]);
        bool is_body = r == op->region_count - 1;
        plan_region(p, step, step->regions[r], is_body ? carries : NULL, is_body);
    }
    for (int i = 0; i < op->result_count; i++)
        if (carries[i])
            occupy(p, &op->results[i], carries[i]);
}

/* The results stay where the first branch leaves them, unless a place is free for them already. */
static void plan_case(Planner *p, Step *step)
{
    const Op *op = step->op;
    Buffer **results = NEW_ARRAY(p->arena, Buffer *, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        Buffer *wanted = life_of(p, &op->results[i])->wanted;
        results[i] = wanted && (!tenancy_of(p, wanted)->holder || dies_in_place(p, wanted, step))
                         ? wanted
                         : NULL;
    }
    for (int r = 0; r < op->region_count; r++)
        plan_region(p, step, step->regions[r], results, true);
    for (int i = 0; i < op->result_count; i++)
        place_result(p, &op->results[i], results[i]);
}

static Buffer *buffer_to_overwrite(const Planner *p, const Step *step, const Value *result)
{
    int operand = updated_operand(result->op, result->index);
    if (operand >= 0)
        return take_over(p, result->op->operands[operand], step);
    Buffer *wanted = life_of(p, result)->wanted;
    return step->kind == STEP_NEST && wanted && dies_in_place(p, wanted, step) ? wanted : NULL;
}

static void plan_computation(Planner *p, Step *step)
{
    for (int i = 0; i < step->results.count; i++)
        place_result(p, step->results.at[i], buffer_to_overwrite(p, step, step->results.at[i]));
    if (op_is(step->op, OP_CONTROL) && step->region_count > 0) {
        plan_loop(p, step);
        return;
    }
    for (int r = 0; r < step->region_count; r++) {
        for (int i = 0; i < step->op->regions[r]->argument_count; i++)
            place_small(p, &step->op->regions[r]->arguments[i]);
        plan_region(p, step, step->regions[r], NULL, false);
    }
}

static void touch_all(Planner *p, const Step *step)
{
    for (int i = 0; i < step->reads.count; i++)
        touch(p, buffer_of(p, step->reads.at[i].value));
    for (int i = 0; i < step->results.count; i++)
        touch(p, buffer_of(p, step->results.at[i]));
}

static void release_dead(Planner *p, const Step *step)
{
    for (int i = 0; i < step->reads.count; i++)
        if (life_of(p, step->reads.at[i].value)->last_reader == step)
            release(p, step->reads.at[i].value);
    for (int i = 0; i < step->results.count; i++)
        if (!life_of(p, step->results.at[i])->last_reader)
            release(p, step->results.at[i]);
}

/* A value that only the band reads needs room for one tile. The tiles run in any order, so all
 * other buffers are held from the band's start to its end. */
static void plan_band(Planner *p, const Step *band)
{
    int start = p->clock;
    for (int m = 0; m < band->members.count; m++)
        band->members.at[m]->tiles = band->tiles;
    for (int m = 0; m < band->members.count; m++) {
        const Step *member = band->members.at[m];
        p->clock++;
        for (int i = 0; i < member->results.count; i++) {
            const Value *value = member->results.at[i];
            const Step *reader = life_of(p, value)->last_reader;
            int64_t tile_size = type_bytes(value->type) / band->tiles;
            bool local = !reader || reader->tiles != 0;
            place_result(p, value, local ? new_buffer(p, AREA_WORKER, tile_size, 0) : NULL);
            if (!local)
                buffer_of(p, value)->birth = MIN(buffer_of(p, value)->birth, start);
        }
        touch_all(p, member);
    }
    for (int m = 0; m < band->members.count; m++) {
        Step *member = band->members.at[m];
        member->tiles = 0;
        for (int i = 0; i < member->reads.count; i++) {
            Buffer *buffer = buffer_of(p, member->reads.at[i].value);
            if (buffer && buffer->area != AREA_WORKER)
                touch(p, buffer);
        }
        release_dead(p, member);
    }
}

static void plan_steps(Planner *p, Sequence *sequence)
{
    for (int s = 0; s < sequence->steps.count; s++) {
        Step *step = sequence->steps.at[s];
        p->clock++;
        if (step->kind == STEP_BAND) {
            plan_band(p, step);
            continue;
        }
        if (step->kind == STEP_YIELD) {
            touch_all(p, step);
            continue;
        }
        if (step->op->code == OP_CASE)
            plan_case(p, step);
        else
            plan_computation(p, step);
        find_moving(p, step);
        touch_all(p, step);
        release_dead(p, step);
    }
}

/* ---- The function ---- */

static void place_arguments(Planner *p)
{
    Plan *plan = p->plan;
    const Block *body = plan->function->body;
    plan->result_buffers = NEW_ARRAY(p->arena, Buffer *, body->yield_count);
    Buffer **donated = NEW_ARRAY(p->arena, Buffer *, body->argument_count);
    for (int i = 0; i < delivered_count(plan); i++) {
        int64_t size = type_bytes(body->yields[i]->type);
        plan->result_buffers[i] = new_buffer(p, AREA_RESULT, size, body->argument_count + i);
        if (plan->signature && plan->signature->results[i].alias != NO_ALIAS)
            donated[plan->signature->results[i].alias] = plan->result_buffers[i];
    }
    /* A small argument is read where it lies, unless its memory is to be written. */
    for (int i = 0; i < body->argument_count; i++) {
        const Value *argument = &body->arguments[i];
        if (!donated[i] && argument->type.count > 0) {
            placement_of(plan, argument)->home = HOME_MEMORY;
            donated[i] = new_buffer(p, AREA_ARGUMENT, type_bytes(argument->type), i);
        }
        place_result(p, argument, donated[i]);
        if (!life_of(p, argument)->last_reader)
            release(p, argument);
    }
}

/* What a yield reads, under the views that are not stored. */
static const Value *stored_source(const Plan *plan, const Value *value)
{
    while (placement_of(plan, value)->home == HOME_NONE &&
           (defined_by(value, OP_VIEW) || defined_by(value, OP_RESHAPE)))
        value = value->op->operands[0];
    return value;
}

/* A yield that is not in its result's memory is copied there at the end. If it may lie in another
 * result's memory, it is first moved out of the way, to its entry in `yield_buffers`. */
static void stage_results(Planner *p)
{
    Plan *plan = p->plan;
    const Block *body = plan->function->body;
    plan->body->yield_buffers = NEW_ARRAY(p->arena, Buffer *, body->yield_count);
    for (int i = 0; i < delivered_count(plan); i++)
        tenancy_of(p, ring_of(plan->result_buffers[i]))->results_in_ring++;
    const Reads *yielded = &plan->body->steps.at[plan->body->steps.count - 1]->reads;
    for (int i = 0; i < yielded->count; i++)
        if (is_in_memory(p, yielded->at[i].value))
            tenancy_of(p, ring_of(buffer_of(p, yielded->at[i].value)))->yields_in_ring++;

    for (int i = 0; i < body->yield_count; i++) {
        Value *yield = body->yields[i];
        const Value *source = stored_source(plan, yield);
        if (!is_in_memory(p, source) || home_for(yield->type) != HOME_MEMORY)
            continue;
        Buffer *ring = ring_of(buffer_of(p, source));
        Tenancy tenancy = *tenancy_of(p, ring);
        bool alone = source == storage_of(plan, yield) &&
                     ring == ring_of(plan->result_buffers[i]) && tenancy.results_in_ring == 1 &&
                     tenancy.yields_in_ring == 1;
        if (tenancy.results_in_ring > 0 && !alone)
            plan->body->yield_buffers[i] = new_buffer(p, AREA_SCRATCH, type_bytes(yield->type), 0);
    }
}

void plan_memory(Arena *arena, Plan *plan)
{
    Planner p = {arena, plan, .lives = NEW_ARRAY(arena, Life, plan->function->value_count)};
    for (int s = 0; s < plan->body->steps.count; s++)
        note_readers(&p, plan->body->steps.at[s]);
    place_arguments(&p);
    note_destinations(&p, plan->body, plan->result_buffers);
    plan_steps(&p, plan->body);
    stage_results(&p);
    assign_offsets(arena, plan, p.clock);
}
