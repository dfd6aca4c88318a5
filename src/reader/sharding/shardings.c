/* Resolves the axes that Shardy's shardings and manual regions name. */
#include "reader/sharding/shardings.h"

#include "base/numbers.h"

static MeshAxis axis_named(const MlirModule *mlir, const Mesh *mesh, const char *name)
{
    int place = find_axis(mesh, name);
    if (place < 0)
        mlir_fail(mlir, ERROR_INVALID_ARGUMENT, "the mesh has no axis named %s", name);
    return mesh->axes[place];
}

/* A sub-axis is the middle one of three into which its axis is split. The major one has
 * `pre_size`. */
static MeshAxis resolve_axis(const MlirModule *mlir, const Mesh *mesh, MlirAxisRef axis)
{
    MeshAxis whole = axis_named(mlir, mesh, axis.name);
    if (!axis.is_sub_axis)
        return whole;
    require_well_formed(mlir,
                        axis.pre_size >= 1 && axis.size >= 1 && whole.size % axis.pre_size == 0 &&
                            whole.size / axis.pre_size % axis.size == 0,
                        "a part of an axis does not divide it");
    return (MeshAxis){whole.stride * (int)(whole.size / axis.pre_size / axis.size), (int)axis.size};
}

/* The axes that one sharding, or one manual region, has named so far. */
typedef struct {
    MeshAxis *at;
    int count;
} UsedAxes;

static UsedAxes no_axes_used(Arena *arena)
{
    return (UsedAxes){NEW_ARRAY(arena, MeshAxis, MAX_CUTS), 0};
}

/* An axis of size 1 cuts nothing, and is dropped. */
static void use_axis(const MlirModule *mlir, UsedAxes *used, MeshAxis axis)
{
    if (axis.size == 1)
        return;
    for (int i = 0; i < used->count; i++) {
        MeshAxis other = used->at[i];
        require_well_formed(mlir,
                            axis.stride % (other.stride * other.size) == 0 ||
                                other.stride % (axis.stride * axis.size) == 0,
                            "a sharding uses an axis twice");
    }
    used->at[used->count++] = axis;
}

static MeshAxes resolve_axes(const MlirModule *mlir, const Mesh *mesh, MlirAxisRefs axes,
                             UsedAxes *used)
{
    int first = used->count;
    for (int i = 0; i < axes.count; i++)
        use_axis(mlir, used, resolve_axis(mlir, mesh, axes.at[i]));
    return (MeshAxes){used->at + first, used->count - first};
}

static const MeshSharding *resolve_sharding(Devices *devices, MlirAttribute *attribute)
{
    MlirModule *mlir = devices->mlir;
    const MlirSharding *written = mlir_expect(mlir, attribute, MLIR_SHARDING)->sharding;
    const Mesh *mesh = read_mesh(devices, written->mesh);
    MeshAxes *dims = NEW_ARRAY(mlir->arena, MeshAxes, written->rank);
    MeshSharding *sharding = NEW(mlir->arena, MeshSharding);
    *sharding =
        (MeshSharding){written->rank, dims, .order = mesh->order, .only_device = mesh->only_device};
    UsedAxes used = no_axes_used(mlir->arena);
    for (int d = 0; d < written->rank; d++) {
        dims[d] = resolve_axes(mlir, mesh, written->dims[d].axes, &used);
        sharding->open_dims |= (uint64_t)!written->dims[d].is_closed << d;
    }
    sharding->replicated = resolve_axes(mlir, mesh, written->replicated, &used);
    sharding->unreduced = resolve_axes(mlir, mesh, written->unreduced, &used);
    return sharding;
}

static Shardings resolve_shardings(Devices *devices, MlirAttribute *attribute)
{
    MlirModule *mlir = devices->mlir;
    MlirAttributeKind kind = mlir_kind(mlir, attribute);
    if (kind == MLIR_STRING)
        return parse_hlo_shardings(devices, mlir_string(mlir, attribute));
    MlirList items = kind == MLIR_LIST ? attribute->list : (MlirList){&attribute, 1};
    Shardings list = {NEW_ARRAY(mlir->arena, const MeshSharding *, items.count), items.count};
    for (int i = 0; i < items.count; i++)
        list.at[i] = resolve_sharding(devices, items.at[i]);
    return list;
}

Shardings read_shardings(Devices *devices, MlirAttribute *attribute)
{
    Arena *arena = devices->mlir->arena;
    TableEntry *entry = table_entry_for(arena, &devices->shardings, &attribute, sizeof(void *));
    if (!entry->pointer) {
        Shardings list = resolve_shardings(devices, attribute);
        entry->pointer = arena_copy(arena, &list, 1, sizeof list);
    }
    return *(const Shardings *)entry->pointer;
}

Shardings find_shardings(Devices *devices, MlirAttribute *dictionary)
{
    if (devices->partitions == 1)
        return (Shardings){0};
    MlirAttribute *attribute = mlir_find(devices->mlir, dictionary, "sdy.sharding");
    if (!attribute)
        attribute = mlir_find(devices->mlir, dictionary, "mhlo.sharding");
    return attribute ? read_shardings(devices, attribute) : (Shardings){0};
}

static MeshSharding *new_replicated(Arena *arena, int rank)
{
    MeshSharding *sharding = NEW(arena, MeshSharding);
    *sharding = (MeshSharding){rank, NEW_ARRAY(arena, MeshAxes, rank), .only_device = EVERY_DEVICE};
    return sharding;
}

const MeshSharding *replicated_sharding(Arena *arena, int rank)
{
    return new_replicated(arena, rank);
}

const MeshSharding *sharding_for(const Devices *devices, Shardings list, int index, TensorType type)
{
    MlirModule *mlir = devices->mlir;
    require_well_formed(mlir, list.count > 0, "a list of shardings is empty");
    const MeshSharding *given = list.at[MIN(index, list.count - 1)];
    if (given->rank == type.rank && type.rank > 0 && type.element != ELEMENT_TOKEN)
        return given;
    if (given->rank > 0 && type.element != ELEMENT_TOKEN)
        mlir_fail(mlir, ERROR_INVALID_ARGUMENT, "a sharding of %d dimensions does not fit %s",
                  given->rank, type_string(mlir->arena, type));
    MeshSharding *whole = new_replicated(mlir->arena, type.rank);
    whole->only_device = given->only_device;
    if (type.element != ELEMENT_TOKEN) {
        whole->open_dims = type.rank > 0 ? given->open_dims >> (MAX_RANK - type.rank) : 0;
        whole->replicated = given->replicated;
        whole->unreduced = given->unreduced;
        whole->order = given->order;
    }
    return whole;
}

/* A manual region is on the mesh of its shardings. One that has none is on the first mesh that has
 * an axis of the given name. */
static const Mesh *manual_mesh(Devices *devices, MlirAttribute *const lists[2], const char *axis)
{
    MlirModule *mlir = devices->mlir;
    for (int side = 0; side < 2; side++) {
        MlirList list = mlir_list(mlir, lists[side]);
        for (int i = 0; i < list.count; i++) {
            const MlirSharding *sharding = mlir_expect(mlir, list.at[i], MLIR_SHARDING)->sharding;
            const Mesh *mesh = read_mesh(devices, sharding->mesh);
            if (mesh->written->axis_count > 0)
                return mesh;
        }
    }
    for (int i = 0; i < mlir->meshes.count; i++) {
        const Mesh *mesh = read_mesh(devices, mlir->meshes.at[i].mesh);
        if (find_axis(mesh, axis) >= 0)
            return mesh;
    }
    mlir_fail(mlir, ERROR_INVALID_ARGUMENT, "no mesh has an axis named %s", axis);
}

void read_manual_axes(Devices *devices, MlirAttribute *names, MlirAttribute *const lists[2],
                      ManualRegion *manual)
{
    MlirModule *mlir = devices->mlir;
    MlirList list = mlir_list(mlir, names);
    UsedAxes used = no_axes_used(mlir->arena);
    const Mesh *mesh = NULL;
    for (int i = 0; i < list.count; i++) {
        const char *name = mlir_string(mlir, list.at[i]);
        mesh = mesh ? mesh : manual_mesh(devices, lists, name);
        use_axis(mlir, &used, axis_named(mlir, mesh, name));
    }
    manual->axes = (MeshAxes){used.at, used.count};
    manual->order = mesh ? mesh->order : NULL;
}
