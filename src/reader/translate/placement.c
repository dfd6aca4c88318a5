/* Translates the ops and attributes that say how arrays are sharded. With one partition they say
 * nothing, and make no op. */
#include "base/numbers.h"
#include "reader/translate/translators.h"

static Value *build_constraint(Translation *t, Value *x, const MeshSharding *sharding)
{
    OpSpec spec = {.code = OP_SHARDING, .operand_count = 1, .operands = &x, .data = sharding};
    return x->type.element == ELEMENT_TOKEN ? x : build_op(t->builder, &spec)->results;
}

void constrain(Translation *t, Value **values, int count, Shardings shardings)
{
    for (int i = 0; shardings.count > 0 && i < count; i++) {
        require_well_formed(t->mlir, !is_tuple(values[i]), "a tuple has a sharding");
        values[i] =
            build_constraint(t, values[i], sharding_for(t->devices, shardings, i, values[i]->type));
    }
}

void translate_sharding_constraint(Translation *t)
{
    add_result(t, first_operand(t));
    if (t->devices->partitions > 1)
        constrain(t, t->results.at, 1,
                  read_shardings(t->devices, require_attribute(t, NAME_SHARDING)));
}

/* A custom call to Sharding is GSPMD's form of both a constraint and a sharding group. */
void translate_sharding_call(Translation *t)
{
    MlirAttribute *attribute = mlir_find(t->mlir, t->op->dictionary, "mhlo.sharding");
    if (t->devices->partitions == 1 || !attribute) {
        forward_marked(t);
        return;
    }
    t->has_read_sharding = true;
    Value *x = first_operand(t);
    int64_t group = 0;
    if (find_hlo_group(mlir_string(t->mlir, attribute), &group))
        x = build_with_dims(t, OP_SHARDING_GROUP, x, (Ints){&group, 1}, x->type);
    const MeshSharding *given =
        sharding_for(t->devices, read_shardings(t->devices, attribute), 0, x->type);
    MeshSharding *sharding = arena_copy(t->builder->arena, given, 1, sizeof *sharding);
    MlirAttribute *config = mlir_op_attribute(t->op, NAME_BACKEND_CONFIG);
    if (config)
        sharding->open_dims |=
            parse_unspecified_dims(t->devices, mlir_string(t->mlir, config), x->type.rank);
    add_result(t, build_constraint(t, x, sharding));
}

void translate_gspmd_manual(Translation *t)
{
    if (t->devices->partitions > 1)
        mlir_fail(t->mlir, ERROR_UNIMPLEMENTED,
                  "shard_map and pmap need jax_use_shardy_partitioner to be on");
    forward_marked(t);
}

void translate_sharding_group(Translation *t)
{
    if (t->devices->partitions > 1)
        build_with_dims(t, OP_SHARDING_GROUP, first_operand(t), attribute_numbers(t, NAME_GROUP_ID),
                        t->spec.type);
    forward_marked(t);
}

/* A call with no results has one sharding all the same, to say which device runs it. */
static const MeshSharding *read_call_results(Translation *t, const Signature *call)
{
    Shardings list = find_shardings(t->devices, t->op->dictionary);
    if (list.count == 0)
        return NULL;
    Arena *arena = t->builder->arena;
    int count = MAX(call->result_count, 1);
    MeshSharding *results = NEW_ARRAY(arena, MeshSharding, count);
    for (int i = 0; i < count; i++) {
        TensorType type = scalar_type(ELEMENT_TOKEN);
        if (i < call->result_count)
            type = tensor_type(arena, call->results[i].element, call->results[i].rank,
                               call->results[i].dims);
        results[i] = *sharding_for(t->devices, list, i, type);
    }
    return results;
}

/* A side effect happens once, so no rule lets the devices share such a call. */
const CallSharding *read_call_sharding(Translation *t, const CallSite *site, bool has_effects)
{
    if (t->devices->partitions == 1)
        return NULL;
    CallSharding sharding = {read_call_results(t, &site->signature),
                             has_effects ? NULL
                                         : find_factor_rule(t->mlir, t->op->dictionary, site)};
    t->has_read_sharding = true;
    if (!sharding.results && !sharding.rule)
        return NULL;
    return arena_copy(t->builder->arena, &sharding, 1, sizeof sharding);
}

static const MeshSharding *read_manual_shardings(Translation *t, AttributeName name, int count,
                                                 Value *const *values)
{
    Shardings list = read_shardings(t->devices, require_attribute(t, name));
    require_well_formed(t->mlir, list.count == count,
                        "a manual computation has the wrong number of shardings");
    MeshSharding *shardings = NEW_ARRAY(t->builder->arena, MeshSharding, count);
    for (int i = 0; i < count; i++)
        shardings[i] = *sharding_for(t->devices, list, i, values[i]->type);
    return shardings;
}

/* Reads all of a manual region but what concerns its results. */
static ManualRegion read_manual(Translation *t)
{
    MlirAttribute *const lists[] = {require_attribute(t, NAME_IN_SHARDINGS),
                                    require_attribute(t, NAME_OUT_SHARDINGS)};
    ManualRegion manual = {
        .operands = read_manual_shardings(t, NAME_IN_SHARDINGS, t->operands.count, t->operands.at)};
    read_manual_axes(t->devices, require_attribute(t, NAME_MANUAL_AXES), lists, &manual);
    return manual;
}

/* Returns into how many parts the manual axes among `axes` cut a dimension. */
static int64_t manual_parts(MeshAxes manual, MeshAxes axes)
{
    int64_t parts = 1;
    for (int i = 0; i < axes.count; i++)
        for (int j = 0; j < manual.count; j++)
            if (axes.at[i].stride >= manual.at[j].stride &&
                axes.at[i].stride < manual.at[j].stride * manual.at[j].size)
                parts *= axes.at[i].size;
    return parts;
}

void manual_argument_types(Translation *t, TensorType *types)
{
    ManualRegion manual = read_manual(t);
    for (int i = 0; i < t->operands.count; i++) {
        TensorType whole = t->operands.at[i]->type;
        int64_t dims[MAX_RANK];
        for (int d = 0; d < whole.rank; d++) {
            int64_t parts = manual_parts(manual.axes, manual.operands[i].dims[d]);
            if (whole.dims[d] % parts != 0)
                mlir_fail(t->mlir, ERROR_INVALID_ARGUMENT,
                          "dimension %d of %s does not split into %d equal parts", d,
                          type_string(t->builder->arena, whole), (int)parts);
            dims[d] = whole.dims[d] / parts;
        }
        types[i] = tensor_type(t->builder->arena, whole.element, whole.rank, dims);
    }
}

/* Returns the type of the whole result, of which each device yields a `part`. */
static TensorType joined_type(const Translation *t, MeshAxes manual, const MeshSharding *sharding,
                              TensorType part)
{
    int64_t dims[MAX_RANK];
    for (int d = 0; d < part.rank; d++)
        require_well_formed(t->mlir,
                            !__builtin_mul_overflow(
                                part.dims[d], manual_parts(manual, sharding->dims[d]), &dims[d]),
                            "its sizes overflow");
    return tensor_type(t->builder->arena, part.element, part.rank, dims);
}

void translate_manual(Translation *t)
{
    if (t->devices->partitions == 1) {
        forward_marked(t);
        return;
    }
    Arena *arena = t->builder->arena;
    const Block *body = t->regions[0];
    ManualRegion manual = read_manual(t);
    manual.result_count = body->yield_count;
    manual.results = read_manual_shardings(t, NAME_OUT_SHARDINGS, body->yield_count, body->yields);
    TensorType *types = NEW_ARRAY(arena, TensorType, body->yield_count);
    for (int i = 0; i < body->yield_count; i++)
        types[i] = joined_type(t, manual.axes, &manual.results[i], body->yields[i]->type);
    manual.result_types = types;
    t->spec.code = OP_MANUAL;
    t->spec.data = arena_copy(arena, &manual, 1, sizeof manual);
    build_as_is(t);
}
