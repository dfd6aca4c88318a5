/* Expands a collective's groups into a table, when they are given as some axes of a mesh. */
#include <string.h>

#include "reader/entries.h"
#include "reader/translators.h"

static const int64_t *read_order(Decoder *d, int attribute, int positions)
{
    TensorAttribute ids = decode_tensor(d, attribute);
    if (ids.type.count == 0)
        return NULL;
    require_well_formed(d->file, ids.type.element == ELEMENT_I64 && ids.type.count == positions,
                        "a mesh lists the wrong number of devices");
    int64_t *order = NEW_ARRAY(d->file->arena, int64_t, positions);
    for (int i = 0; i < positions; i++)
        memcpy(&order[i], (const char *)ids.data + (ids.is_splat ? 0 : i * sizeof *order),
               sizeof *order);
    return order;
}

/* StableHLO's own kind of mesh, which is written in place. */
static const Mesh *read_mesh(Decoder *d, int attribute)
{
    Cursor c = open_expected(d, attribute, VHLO_MESH);
    Run axes = decode_array(d, take_attribute(&c));
    Mesh *mesh = NEW(d->file->arena, Mesh);
    for (int i = 0; i < axes.count; i++) {
        Cursor axis = open_expected(d, take_attribute(&axes.cursor), VHLO_MESH_AXIS);
        const char *name = decode_string(d, take_attribute(&axis));
        add_mesh_axis(d->file, mesh, name, take_signed(&axis));
    }
    int ids = take_optional_attribute(&c);
    mesh->order = ids == NO_ENTRY ? NULL : read_order(d, ids, mesh_positions(mesh));
    return mesh;
}

static const Mesh *find_mesh(const Devices *devices, int attribute)
{
    Decoder *d = devices->decoder;
    if (attribute_class(d, attribute) != IS_STRING)
        return read_mesh(d, attribute);
    const char *name = decode_string(d, attribute);
    for (int i = 0; i < devices->named_meshes.count; i++)
        if (strcmp(devices->named_meshes.at[i].name, name) == 0)
            return devices->named_meshes.at[i].mesh;
    fail_malformed(d->file, "its groups are not on a mesh of the program's partitions");
}

static MeshAxis claim_axis(Decoder *d, int reference, const Mesh *mesh, bool *is_claimed)
{
    Cursor c = open_expected(d, reference, VHLO_AXIS_REFERENCE);
    const char *name = decode_string(d, take_attribute(&c));
    if (take_varint(&c))
        bytecode_fail(d->file, ERROR_UNIMPLEMENTED, "groups on part of an axis are not supported");
    for (int i = 0; i < mesh->axis_count; i++) {
        if (!is_claimed[i] && strcmp(mesh->names[i], name) == 0) {
            is_claimed[i] = true;
            return mesh->axes[i];
        }
    }
    fail_malformed(d->file, "its groups name an axis twice, or one that their mesh lacks");
}

/* Repeats the first `count` positions along the axis, which so becomes their most significant. */
static int repeat_along(int64_t *positions, int count, MeshAxis axis)
{
    for (int i = count; i < count * axis.size; i++)
        positions[i] = positions[i - count] + axis.stride;
    return count * axis.size;
}

TensorAttribute decode_groups(const Devices *devices, int attribute)
{
    Decoder *d = devices->decoder;
    Cursor c;
    if (open_attribute(d, attribute, &c) != VHLO_MESH_GROUPS)
        return decode_tensor(d, attribute);
    const Mesh *mesh = find_mesh(devices, take_attribute(&c));
    Run references = decode_array(d, take_attribute(&c));
    require_well_formed(d->file, references.count <= mesh->axis_count,
                        "its groups name too many axes");
    MeshAxis within[MAX_MESH_AXES] = {0};
    bool is_within[MAX_MESH_AXES] = {0};
    for (int i = 0; i < references.count; i++)
        within[i] = claim_axis(d, take_attribute(&references.cursor), mesh, is_within);

    int64_t *ids = NEW_ARRAY(d->file->arena, int64_t, mesh_positions(mesh));
    int size = 1;
    for (int i = references.count - 1; i >= 0; i--)
        size = repeat_along(ids, size, within[i]);
    int count = size;
    for (int i = mesh->axis_count - 1; i >= 0; i--)
        if (!is_within[i])
            count = repeat_along(ids, count, mesh->axes[i]);
    for (int i = 0; mesh->order && i < count; i++)
        ids[i] = mesh->order[ids[i]];
    const int64_t dims[] = {count / size, size};
    return (TensorAttribute){tensor_type(d->file->arena, ELEMENT_I64, 2, dims), ids, false};
}
