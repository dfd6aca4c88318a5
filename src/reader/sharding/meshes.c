/* Counts the program's devices, and resolves its meshes. */
#include <inttypes.h>
#include <string.h>

#include "reader/sharding/shardings.h"

static int read_count(MlirModule *mlir, const char *key)
{
    MlirAttribute *attribute = mlir_find(mlir, mlir->dictionary, key);
    int64_t count = attribute ? mlir_number(mlir, attribute) : 1;
    if (count < 1 || count > MAX_DEVICES)
        mlir_fail(mlir, ERROR_INVALID_ARGUMENT, "%s is %" PRId64 ", expected 1 to %d", key, count,
                  MAX_DEVICES);
    return (int)count;
}

static TableEntry *named_mesh(Devices *devices, const char *name)
{
    return table_entry_for(devices->mlir->arena, &devices->named_meshes, name, strlen(name) + 1);
}

Devices read_devices(MlirModule *mlir)
{
    Devices devices = {.mlir = mlir,
                       .replicas = read_count(mlir, "mhlo.num_replicas"),
                       .partitions = read_count(mlir, "mhlo.num_partitions")};
    if (devices.replicas > 1 && devices.partitions > 1)
        mlir_fail(mlir, ERROR_UNIMPLEMENTED,
                  "programs with both several replicas and several partitions are not supported");
    devices.count = devices.replicas * devices.partitions;
    for (int i = 0; devices.partitions > 1 && i < mlir->meshes.count; i++) {
        MlirNamedMesh named = mlir->meshes.at[i];
        mlir_expect(mlir, named.mesh, MLIR_MESH);
        read_mesh(&devices,
                  named.mesh); /* one that does not fit is refused, even if it is unused */
        named_mesh(&devices, named.name)->pointer = named.mesh;
    }
    return devices;
}

Mesh lay_out_mesh(const MlirModule *mlir, const MlirMesh *written)
{
    MeshAxis *axes = NEW_ARRAY(mlir->arena, MeshAxis, written->axis_count);
    int positions = 1;
    for (int i = written->axis_count - 1; i >= 0; i--) {
        int64_t size = written->axes[i].size;
        require_well_formed(mlir, size >= 1 && size <= MAX_DEVICES / positions,
                            "the size of a mesh is out of range");
        axes[i] = (MeshAxis){.stride = positions, .size = (int)size};
        positions *= (int)size;
    }
    return (Mesh){written, axes, positions, .only_device = EVERY_DEVICE};
}

/* A mesh has all the devices, or none at all. One that lists a single device puts whole arrays
 * there. */
static void set_mesh_devices(const Devices *devices, Mesh *mesh)
{
    int positions = mesh->positions;
    Ints ids = mesh->written->device_ids;
    MlirModule *mlir = devices->mlir;
    if (positions != 1 && positions != devices->count)
        mlir_fail(mlir, ERROR_INVALID_ARGUMENT, "a mesh has %d devices, but the program runs on %d",
                  positions, devices->count);
    require_well_formed(mlir, ids.count == 0 || ids.count == positions,
                        "a mesh lists the wrong number of devices");
    if (ids.count == 1) {
        mesh->only_device = checked_index(mlir, (uint64_t)ids.at[0], devices->count);
        return;
    }
    bool *is_listed = NEW_ARRAY(mlir->arena, bool, ids.count);
    for (int i = 0; i < ids.count; i++) {
        int device = checked_index(mlir, (uint64_t)ids.at[i], ids.count);
        require_well_formed(mlir, !is_listed[device], "a mesh lists a device twice");
        is_listed[device] = true;
        if (device != i)
            mesh->order = ids.at;
    }
}

const Mesh *read_mesh(Devices *devices, MlirAttribute *attribute)
{
    MlirModule *mlir = devices->mlir;
    if (mlir_kind(mlir, attribute) == MLIR_STRING) {
        const char *name = mlir_string(mlir, attribute);
        attribute = named_mesh(devices, name)->pointer;
        if (!attribute)
            mlir_fail(mlir, ERROR_INVALID_ARGUMENT, "the program has no mesh named %s", name);
    }
    TableEntry *entry = table_entry_for(mlir->arena, &devices->meshes, &attribute, sizeof(void *));
    if (!entry->pointer) {
        Mesh mesh = lay_out_mesh(mlir, mlir_expect(mlir, attribute, MLIR_MESH)->mesh);
        set_mesh_devices(devices, &mesh);
        entry->pointer = arena_copy(mlir->arena, &mesh, 1, sizeof mesh);
    }
    return entry->pointer;
}

int find_axis(const Mesh *mesh, const char *name)
{
    for (int i = 0; i < mesh->written->axis_count; i++)
        if (strcmp(mesh->written->axes[i].name, name) == 0)
            return i;
    return -1;
}
