/* Expands a collective's groups into a table, when they are given as some axes of a mesh. The
 * members of a group differ along those axes, and agree along the others. */
#include "reader/sharding/shardings.h"

/* A mesh that is written in place may be one of replicas, so the collective checks its devices. */
static Mesh mesh_of_groups(Devices *devices, MlirAttribute *attribute)
{
    MlirModule *mlir = devices->mlir;
    if (mlir_kind(mlir, attribute) == MLIR_STRING) {
        require_well_formed(mlir, devices->partitions > 1,
                            "its groups are not on a mesh of the program's partitions");
        return *read_mesh(devices, attribute);
    }
    Mesh mesh = lay_out_mesh(mlir, mlir_expect(mlir, attribute, MLIR_MESH)->mesh);
    Ints ids = mesh.written->device_ids;
    require_well_formed(mlir, ids.count == 0 || ids.count == mesh.positions,
                        "a mesh lists the wrong number of devices");
    mesh.order = ids.count > 0 ? ids.at : NULL;
    return mesh;
}

static MeshAxis claim_axis(const MlirModule *mlir, const Mesh *mesh, MlirAxisRef axis,
                           bool *is_claimed)
{
    if (axis.is_sub_axis)
        mlir_fail(mlir, ERROR_UNIMPLEMENTED, "groups on part of an axis are not supported");
    int place = find_axis(mesh, axis.name);
    require_well_formed(mlir, place >= 0 && !is_claimed[place],
                        "its groups name an axis twice, or one that their mesh lacks");
    is_claimed[place] = true;
    return mesh->axes[place];
}

/* Repeats the first `count` positions along the axis, which so becomes their most significant.
 * Returns how many there are then. */
static int repeat_along(int64_t *positions, int count, MeshAxis axis)
{
    for (int i = count; i < count * axis.size; i++)
        positions[i] = positions[i - count] + axis.stride;
    return count * axis.size;
}

MlirTensor read_group_table(Devices *devices, MlirAttribute *attribute)
{
    MlirModule *mlir = devices->mlir;
    if (mlir_kind(mlir, attribute) != MLIR_MESH_GROUPS)
        return mlir_expect(mlir, attribute, MLIR_TENSOR)->tensor;
    MlirAxisRefs within = attribute->mesh_groups->axes;
    Mesh mesh = mesh_of_groups(devices, attribute->mesh_groups->mesh);
    bool *is_within = NEW_ARRAY(mlir->arena, bool, mesh.written->axis_count);

    int64_t *ids = NEW_ARRAY(mlir->arena, int64_t, mesh.positions);
    int size = 1;
    for (int i = within.count - 1; i >= 0; i--)
        size = repeat_along(ids, size, claim_axis(mlir, &mesh, within.at[i], is_within));
    int count = size;
    for (int i = mesh.written->axis_count - 1; i >= 0; i--)
        if (!is_within[i])
            count = repeat_along(ids, count, mesh.axes[i]);
    for (int i = 0; mesh.order && i < count; i++)
        ids[i] = mesh.order[ids[i]];
    const int64_t dims[] = {count / size, size};
    return (MlirTensor){tensor_type(mlir->arena, ELEMENT_I64, 2, dims), ids, false};
}
