/* Builds the program that a trial times: one collective in a counted loop.
 *
 * The compiler would hoist a collective whose operand never changes, and drop one whose result is
 * unused. So each trip replaces one element of the operand by one of the last result, if an
 * argument says so. That argument is always false, but the compiler cannot know it, and the loop
 * does next to nothing else. */
#include "format/port.h"
#include "tables/sweep/sweep.h"
#include "tensor/builder.h"
#include "tensor/sharding.h"

static const int64_t zeros[2] = {0, 0}, ones[2] = {1, 1};

int64_t trial_operand_count(const Trial *trial)
{
    const TablePoint *point = &trial->point;
    return point_elements(point) /
           (point->kind == COLLECTIVE_ALL_GATHER ? point->groups.group_size : 1);
}

int64_t trial_result_count(const Trial *trial)
{
    const TablePoint *point = &trial->point;
    return point_elements(point) /
           (point->kind == COLLECTIVE_REDUCE_SCATTER ? point->groups.group_size : 1);
}

static TensorType array_type(Arena *arena, const TablePoint *point, int64_t count)
{
    int64_t row = point->rank == 2 ? point->dims[1] : 1;
    return tensor_type(arena, point->element, point->rank, (int64_t[]){count / row, row});
}

/* The types at the program's addresses, with the arrays of `devices` devices joined. */
static const TensorType *address_types(Arena *arena, const Trial *trial, int devices)
{
    TensorType *types = NEW_ARRAY(arena, TensorType, TRIAL_ADDRESSES);
    types[TRIAL_OPERAND] = array_type(arena, &trial->point, trial_operand_count(trial) * devices);
    types[TRIAL_TRIPS] = scalar_type(ELEMENT_I32);
    types[TRIAL_FALSE] = scalar_type(ELEMENT_BOOL);
    types[TRIAL_KEPT] = types[TRIAL_OPERAND];
    types[TRIAL_RESULT] = array_type(arena, &trial->point, trial_result_count(trial) * devices);
    return types;
}

static Block *build_adder(Builder *b, ElementType element)
{
    Block *outer = b->block;
    b->block = new_region(b, 2, (TensorType[]){scalar_type(element), scalar_type(element)});
    Block *region = b->block;
    Value *sum = build_binary(b, OP_ADD, &region->arguments[0], &region->arguments[1]);
    set_yields(b, region, 1, &sum);
    b->block = outer;
    return region;
}

static Value *build_collective(Builder *b, const Trial *trial, Value *x)
{
    static const struct {
        Opcode code;
        int attr_count;
    } ops[] = {
        [COLLECTIVE_ALL_REDUCE] = {OP_ALL_REDUCE, 2},
        [COLLECTIVE_ALL_GATHER] = {OP_ALL_GATHER, 3},
        [COLLECTIVE_REDUCE_SCATTER] = {OP_REDUCE_SCATTER, 3},
        [COLLECTIVE_ALL_TO_ALL] = {OP_ALL_TO_ALL, 4},
        [COLLECTIVE_PERMUTE] = {OP_PERMUTE, 2},
        [COLLECTIVE_BROADCAST] = {OP_COLLECTIVE_BROADCAST, 2},
    };
    const TablePoint *point = &trial->point;
    if (trial->device_count == 1)
        return x;
    int64_t size = point->groups.group_size;
    const Ints attrs[] = {{trial->devices, point->groups.group_count * (int)size},
                          {&size, 1},
                          {zeros, 1},
                          {zeros, 1}};
    Block *adder = collective_reduces(point->kind) ? build_adder(b, point->element) : NULL;
    return build_op(b, &(OpSpec){ops[point->kind].code, 1, adder != NULL,
                                 ops[point->kind].attr_count, &x, &adder, .attrs = attrs})
        ->results;
}

static Value *build_first(Builder *b, Value *x)
{
    int rank = x->type.rank;
    const Ints attrs[] = {{zeros, rank}, {ones, rank}, {ones, rank}};
    return build_op(b, &(OpSpec){OP_SLICE, 1, .attr_count = 3, .operands = &x, .attrs = attrs})
        ->results;
}

static Block *build_trip(Builder *b, const Trial *trial, const TensorType *types, Value *never)
{
    Block *outer = b->block;
    b->block = new_region(
        b, 3, (TensorType[]){types[TRIAL_TRIPS], types[TRIAL_KEPT], types[TRIAL_RESULT]});
    Block *body = b->block;
    Value *x = &body->arguments[1], *y = build_collective(b, trial, x);
    Value *other = build_first(b, y), *zero = build_integer(b, ELEMENT_I32, 0);
    Value *first = build_select(b, never, other, build_first(b, x));
    Op *update = build_op(b, &(OpSpec){OP_UPDATE_SLICE, 2 + x->type.rank,
                                       .operands = (Value *[]){x, first, zero, zero}});
    set_yields(b, body, 2, (Value *[]){update->results, y});
    b->block = outer;
    return body;
}

static void yield_results(Builder *b, Op *op)
{
    set_yields(b, b->block, 2, (Value *[]){&op->results[0], &op->results[1]});
}

/* Fills the current block, which has one device's arguments. */
static void build_loop(Builder *b, const Trial *trial, const TensorType *types)
{
    Value *arguments = b->block->arguments;
    Value *begin = build_integer(b, ELEMENT_I32, 0);
    Op *unset = build_op(b, &(OpSpec){OP_UNDEFINED, .type = types[TRIAL_RESULT]});
    Block *body = build_trip(b, trial, types, &arguments[TRIAL_FALSE]);
    Value *operands[] = {begin, &arguments[TRIAL_TRIPS], &arguments[TRIAL_OPERAND], unset->results};
    yield_results(b, build_op(b, &(OpSpec){OP_FOR, 4, 1, .operands = operands, .regions = &body}));
}

/* Arrays are cut along their first dimension, and each device has the scalars. */
static const MeshSharding *address_shardings(Arena *arena, MeshAxes mesh, const TensorType *types)
{
    MeshAxes *dims = NEW_ARRAY(arena, MeshAxes, 2);
    dims[0] = mesh;
    MeshSharding *shardings = NEW_ARRAY(arena, MeshSharding, TRIAL_ADDRESSES);
    for (int i = 0; i < TRIAL_ADDRESSES; i++)
        shardings[i] = (MeshSharding){types[i].rank, dims, .only_device = EVERY_DEVICE};
    return shardings;
}

static void build_manual_loop(Builder *b, const Trial *trial, const TensorType *whole,
                              Module *module)
{
    MeshAxes mesh = {arena_copy(b->arena, &(MeshAxis){1, trial->device_count}, 1, sizeof(MeshAxis)),
                     1};
    const MeshSharding *shardings = address_shardings(b->arena, mesh, whole);
    module->port_shardings = NEW_ARRAY(b->arena, const MeshSharding *, TRIAL_ADDRESSES);
    for (int i = 0; i < TRIAL_ADDRESSES; i++)
        module->port_shardings[i] = &shardings[i];
    ManualRegion *manual = NEW(b->arena, ManualRegion);
    *manual = (ManualRegion){.axes = mesh,
                             .operands = shardings,
                             .results = shardings + TRIAL_ARGUMENTS,
                             .result_types = whole + TRIAL_ARGUMENTS,
                             .result_count = TRIAL_ADDRESSES - TRIAL_ARGUMENTS};

    const TensorType *types = address_types(b->arena, trial, 1);
    Block *outer = b->block, *region = new_region(b, TRIAL_ARGUMENTS, types);
    b->block = region;
    build_loop(b, trial, types);
    b->block = outer;
    Value *operands[] = {&outer->arguments[0], &outer->arguments[1], &outer->arguments[2]};
    yield_results(b, build_op(b, &(OpSpec){OP_MANUAL, TRIAL_ARGUMENTS, 1, .operands = operands,
                                           .regions = &region, .data = manual}));
}

Module *trial_build(Arena *arena, const void *context)
{
    const Trial *trial = context;
    const TensorType *whole = address_types(arena, trial, trial->device_count);
    Port *ports = NEW_ARRAY(arena, Port, TRIAL_ADDRESSES);
    for (int i = 0; i < TRIAL_ADDRESSES; i++)
        ports[i] = (Port){whole[i].element,
                          whole[i].rank,
                          whole[i].dims,
                          port_row_major(whole[i].rank),
                          .donated = i == TRIAL_OPERAND,
                          .alias = i == TRIAL_KEPT ? TRIAL_OPERAND : NO_ALIAS};
    Module *module = NEW(arena, Module);
    module->name = collective_names[trial->point.kind];
    module->device_count = trial->device_count;
    module->signature = (Signature){TRIAL_ARGUMENTS, TRIAL_ADDRESSES - TRIAL_ARGUMENTS,
                                    .arguments = ports, .results = ports + TRIAL_ARGUMENTS};
    Builder b = begin_function(arena, "main", TRIAL_ARGUMENTS, whole);
    if (trial->device_count == 1)
        build_loop(&b, trial, whole);
    else
        build_manual_loop(&b, trial, whole, module);
    module_add(arena, module, b.function);
    return module;
}
