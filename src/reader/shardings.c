/* Decodes Shardy's meshes and shardings. */
#include "reader/shardings.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"

/* Axes of size 2 or more that do not overlap. */
enum { MAX_CUTS = 16 };
_Static_assert(1 << MAX_CUTS >= MAX_DEVICES, "a mesh cannot be cut more often");

static int read_count(Decoder *decoder, const OpHeader *module, const char *key)
{
    int attribute = find_attribute(decoder, module->dictionary, key);
    int64_t count = attribute == NO_ENTRY ? 1 : decode_number(decoder, attribute);
    if (count < 1 || count > MAX_DEVICES)
        bytecode_fail(decoder->file, ERROR_INVALID_ARGUMENT, "%s is %" PRId64 ", expected 1 to %d",
                      key, count, MAX_DEVICES);
    return (int)count;
}

Devices read_devices(Decoder *decoder, const OpHeader *module)
{
    const Bytecode *file = decoder->file;
    Devices devices = {.decoder = decoder,
                       .replicas = read_count(decoder, module, "mhlo.num_replicas"),
                       .partitions = read_count(decoder, module, "mhlo.num_partitions")};
    if (devices.replicas > 1 && devices.partitions > 1)
        bytecode_fail(file, ERROR_UNIMPLEMENTED,
                      "programs with both several replicas and several partitions are not "
                      "supported");
    devices.count = devices.replicas * devices.partitions;
    if (devices.partitions > 1) {
        devices.meshes = NEW_ARRAY(file->arena, const Mesh *, file->attribute_count);
        devices.shardings = NEW_ARRAY(file->arena, Shardings, file->attribute_count);
    }
    return devices;
}

int mesh_positions(const Mesh *mesh)
{
    return mesh->axis_count ? mesh->axes[0].stride * mesh->axes[0].size : 1;
}

void add_mesh_axis(const Bytecode *file, Mesh *mesh, const char *name, int64_t size)
{
    if (mesh->axis_count == MAX_MESH_AXES)
        bytecode_fail(file, ERROR_UNIMPLEMENTED, "a mesh has too many axes; the limit is %d",
                      MAX_MESH_AXES);
    require_well_formed(file, size >= 1 && size <= MAX_DEVICES / mesh_positions(mesh),
                        "the size of a mesh is out of range");
    for (int i = 0; i < mesh->axis_count; i++)
        mesh->axes[i].stride *= (int)size;
    mesh->names[mesh->axis_count] = name;
    mesh->axes[mesh->axis_count++] = (MeshAxis){.stride = 1, .size = (int)size};
}

static void set_mesh_devices(const Devices *devices, Mesh *mesh, int positions, Ints ids)
{
    const Bytecode *file = devices->decoder->file;
    if (positions != 1 && positions != devices->count)
        bytecode_fail(file, ERROR_INVALID_ARGUMENT,
                      "a mesh has %d devices, but the program runs on %d", positions,
                      devices->count);
    require_well_formed(file, ids.count == 0 || ids.count == positions,
                        "a mesh lists the wrong number of devices");
    mesh->only_device = EVERY_DEVICE;
    if (ids.count == 1) {
        mesh->only_device = checked_index(file, (uint64_t)ids.at[0], devices->count);
        return;
    }
    bool *is_listed = NEW_ARRAY(file->arena, bool, ids.count);
    for (int i = 0; i < ids.count; i++) {
        int device = checked_index(file, (uint64_t)ids.at[i], ids.count);
        require_well_formed(file, !is_listed[device], "a mesh lists a device twice");
        is_listed[device] = true;
        if (device != i)
            mesh->order = ids.at;
    }
}

static const Mesh *decode_mesh(Devices *devices, int attribute)
{
    if (devices->meshes[attribute])
        return devices->meshes[attribute];
    Cursor c = open_sdy_expected(devices->decoder, attribute, SDY_MESH);
    Mesh *mesh = NEW(c.file->arena, Mesh);
    for (int count = take_count(&c); count > 0; count--) {
        Cursor axis = open_sdy_expected(devices->decoder, take_attribute(&c), SDY_MESH_AXIS);
        const char *name = take_string(&axis);
        add_mesh_axis(c.file, mesh, name, take_signed(&axis));
    }
    set_mesh_devices(devices, mesh, mesh_positions(mesh), take_ints(&c));
    return devices->meshes[attribute] = mesh;
}

void list_mesh(Devices *devices, const OpHeader *mesh)
{
    enum { MESH, NAME };
    if (devices->partitions == 1)
        return;
    const Mesh *decoded = decode_mesh(devices, op_property(mesh, MESH));
    devices->meshes[op_property(mesh, NAME)] = decoded;
    NamedMesh named = {decode_string(devices->decoder, op_property(mesh, NAME)), decoded};
    PUSH(devices->decoder->file->arena, devices->named_meshes, named);
}

/* Leaves the cursor after the mesh, which is given in place or by its name. */
static const Mesh *open_sharding(Devices *devices, int attribute, Cursor *c, bool *is_unreduced)
{
    Decoder *decoder = devices->decoder;
    int code = open_sdy_attribute(decoder, attribute, c);
    if (code == SDY_SHARDING_WITH_REDUCTION)
        bytecode_fail(decoder->file, ERROR_UNIMPLEMENTED,
                      "unreduced axes are supported for sums only");
    *is_unreduced = code == SDY_UNREDUCED_SHARDING;
    require_well_formed(decoder->file, code == SDY_SHARDING || *is_unreduced,
                        "an attribute is not a sharding");
    int mesh = take_attribute(c), name = decode_symbol(decoder, mesh);
    if (name == NO_ENTRY)
        return decode_mesh(devices, mesh);
    if (!devices->meshes[name])
        bytecode_fail(decoder->file, ERROR_INVALID_ARGUMENT, "the program has no mesh named %s",
                      decode_string(decoder, name));
    return devices->meshes[name];
}

static const MeshAxis *find_axis(const Mesh *mesh, const char *name)
{
    for (int i = 0; i < mesh->axis_count; i++)
        if (strcmp(mesh->names[i], name) == 0)
            return &mesh->axes[i];
    return NULL;
}

static MeshAxis axis_named(const Bytecode *file, const Mesh *mesh, const char *name)
{
    const MeshAxis *axis = find_axis(mesh, name);
    if (!axis)
        bytecode_fail(file, ERROR_INVALID_ARGUMENT, "the mesh has no axis named %s", name);
    return *axis;
}

static MeshAxis decode_axis(const Devices *devices, const Mesh *mesh, int attribute)
{
    Cursor c = open_sdy_expected(devices->decoder, attribute, SDY_AXIS);
    const Bytecode *file = c.file;
    MeshAxis whole = axis_named(file, mesh, take_string(&c));
    int part = take_optional_attribute(&c);
    if (part == NO_ENTRY)
        return whole;
    c = open_sdy_expected(devices->decoder, part, SDY_SUB_AXIS);
    int64_t before = take_signed(&c), size = take_signed(&c);
    require_well_formed(file,
                        before >= 1 && size >= 1 && whole.size % before == 0 &&
                            whole.size / before % size == 0,
                        "a part of an axis does not divide it");
    return (MeshAxis){whole.stride * (int)(whole.size / before / size), (int)size};
}

/* All the axes of one sharding, or of one manual region. */
typedef struct {
    MeshAxis *at;
    int count;
} UsedAxes;

static UsedAxes no_axes_used(Arena *arena)
{
    return (UsedAxes){NEW_ARRAY(arena, MeshAxis, MAX_CUTS), 0};
}

static void use_axis(const Bytecode *file, UsedAxes *used, MeshAxis axis)
{
    if (axis.size == 1)
        return;
    for (int i = 0; i < used->count; i++) {
        MeshAxis other = used->at[i];
        require_well_formed(file,
                            axis.stride % (other.stride * other.size) == 0 ||
                                other.stride % (axis.stride * axis.size) == 0,
                            "a sharding uses an axis twice");
    }
    used->at[used->count++] = axis;
}

static MeshAxes take_axes(const Devices *devices, const Mesh *mesh, Cursor *c, UsedAxes *used)
{
    int first = used->count;
    for (int left = take_count(c); left > 0; left--)
        use_axis(c->file, used, decode_axis(devices, mesh, take_attribute(c)));
    return (MeshAxes){used->at + first, used->count - first};
}

static const MeshSharding *decode_sharding(Devices *devices, int attribute)
{
    Cursor c;
    bool is_unreduced = false;
    const Mesh *mesh = open_sharding(devices, attribute, &c, &is_unreduced);
    Arena *arena = c.file->arena;
    int rank = checked_index(c.file, take_varint(&c), MAX_RANK + 1);
    MeshAxes *dims = NEW_ARRAY(arena, MeshAxes, rank);
    MeshSharding *sharding = NEW(arena, MeshSharding);
    *sharding = (MeshSharding){rank, dims, .order = mesh->order, .only_device = mesh->only_device};
    UsedAxes used = no_axes_used(arena);
    for (int d = 0; d < rank; d++) {
        Cursor dim = open_sdy_expected(devices->decoder, take_attribute(&c), SDY_DIMENSION);
        dims[d] = take_axes(devices, mesh, &dim, &used);
        bool is_closed = take_byte(&dim);
        sharding->open_dims |= (uint64_t)!is_closed << d;
    }
    sharding->replicated = take_axes(devices, mesh, &c, &used);
    if (is_unreduced)
        sharding->unreduced = take_axes(devices, mesh, &c, &used);
    return sharding;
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

/* Returns false if the attribute is not a list. */
static bool open_sharding_list(const Devices *devices, int attribute, Run *list)
{
    int code = open_sdy_attribute(devices->decoder, attribute, &list->cursor);
    bool is_list = code == SDY_SHARDINGS || code == SDY_UNREDUCED_SHARDINGS;
    list->count = is_list ? take_count(&list->cursor) : 0;
    return is_list;
}

static Shardings decode_new_shardings(Devices *devices, int attribute)
{
    Decoder *decoder = devices->decoder;
    if (attribute_class(decoder, attribute) == IS_STRING)
        return parse_hlo_shardings(devices, decode_string(decoder, attribute));
    Run items;
    bool is_list = open_sharding_list(devices, attribute, &items);
    int count = is_list ? items.count : 1;
    Shardings list = {NEW_ARRAY(decoder->file->arena, const MeshSharding *, count), count};
    for (int i = 0; i < count; i++)
        list.at[i] = decode_sharding(devices, is_list ? take_attribute(&items.cursor) : attribute);
    return list;
}

Shardings decode_shardings(Devices *devices, int attribute)
{
    if (!devices->shardings[attribute].at)
        devices->shardings[attribute] = decode_new_shardings(devices, attribute);
    return devices->shardings[attribute];
}

const MeshSharding *sharding_for(const Devices *devices, Shardings list, int index, TensorType type)
{
    const Bytecode *file = devices->decoder->file;
    require_well_formed(file, list.count > 0, "a list of shardings is empty");
    const MeshSharding *given = list.at[MIN(index, list.count - 1)];
    if (given->rank == type.rank && type.rank > 0 && type.element != ELEMENT_TOKEN)
        return given;
    if (given->rank > 0 && type.element != ELEMENT_TOKEN)
        bytecode_fail(file, ERROR_INVALID_ARGUMENT, "a sharding of %d dimensions does not fit %s",
                      given->rank, type_string(file->arena, type));
    MeshSharding *whole = new_replicated(file->arena, type.rank);
    whole->only_device = given->only_device;
    if (type.element != ELEMENT_TOKEN) {
        whole->open_dims = type.rank > 0 ? given->open_dims >> (MAX_RANK - type.rank) : 0;
        whole->replicated = given->replicated;
        whole->unreduced = given->unreduced;
        whole->order = given->order;
    }
    return whole;
}

Shardings find_shardings(Devices *devices, int dictionary)
{
    if (devices->partitions == 1)
        return (Shardings){0};
    int attribute = find_attribute(devices->decoder, dictionary, "sdy.sharding");
    if (attribute == NO_ENTRY)
        attribute = find_attribute(devices->decoder, dictionary, "mhlo.sharding");
    return attribute == NO_ENTRY ? (Shardings){0} : decode_shardings(devices, attribute);
}

/* That of its shardings. A region that has none takes the first mesh with an axis of its own. */
static const Mesh *manual_mesh(Devices *devices, const int lists[2], const char *axis)
{
    for (int side = 0; side < 2; side++) {
        Run list;
        open_sharding_list(devices, lists[side], &list);
        for (int i = 0; i < list.count; i++) {
            const Mesh *mesh =
                open_sharding(devices, take_attribute(&list.cursor), &(Cursor){0}, &(bool){0});
            if (mesh->axis_count > 0)
                return mesh;
        }
    }
    for (int i = 0; i < devices->named_meshes.count; i++)
        if (find_axis(devices->named_meshes.at[i].mesh, axis))
            return devices->named_meshes.at[i].mesh;
    bytecode_fail(devices->decoder->file, ERROR_INVALID_ARGUMENT, "no mesh has an axis named %s",
                  axis);
}

void decode_manual_axes(Devices *devices, int names, const int lists[2], ManualRegion *manual)
{
    Cursor c = open_sdy_expected(devices->decoder, names, SDY_MANUAL_AXES);
    UsedAxes used = no_axes_used(c.file->arena);
    const Mesh *mesh = NULL;
    for (int left = take_count(&c); left > 0; left--) {
        const char *name = decode_string(devices->decoder, take_attribute(&c));
        mesh = mesh ? mesh : manual_mesh(devices, lists, name);
        use_axis(c.file, &used, axis_named(c.file, mesh, name));
    }
    manual->axes = (MeshAxes){used.at, used.count};
    manual->order = mesh ? mesh->order : NULL;
}
