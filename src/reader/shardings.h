/* The devices of a program, and what its attributes say of how arrays are spread over them. */
#ifndef SPRAT_READER_SHARDINGS_H
#define SPRAT_READER_SHARDINGS_H

#include "reader/attributes.h"
#include "tensor/sharding.h"

/* The codes that start Shardy's attributes. */
enum {
    SDY_MANUAL_AXES = 0,
    SDY_MESH_AXIS = 1,
    SDY_MESH = 2,
    SDY_SUB_AXIS = 3,
    SDY_AXIS = 4,
    SDY_DIMENSION = 5,
    SDY_SHARDING = 6,
    SDY_SHARDINGS = 7,
    SDY_DIMENSION_FACTORS = 8,
    SDY_TENSOR_FACTORS = 9,
    SDY_RULE = 10,
    SDY_UNREDUCED_SHARDING = 15,
    SDY_UNREDUCED_SHARDINGS = 16,
    SDY_SHARDING_WITH_REDUCTION = 17,
};

enum { MAX_MESH_AXES = 64 };

typedef struct {
    int axis_count;
    const char *names[MAX_MESH_AXES];
    MeshAxis axes[MAX_MESH_AXES]; /* of any size */
    const int64_t *order;
    int only_device;
} Mesh;

typedef struct {
    const char *name;
    const Mesh *mesh;
} NamedMesh;

/* The new axis is the least significant. */
void add_mesh_axis(const Bytecode *file, Mesh *mesh, const char *name, int64_t size);
int mesh_positions(const Mesh *mesh);

/* As they are written: one for a token, or one that cuts nothing, may have no dimensions. */
typedef struct {
    const MeshSharding **at;
    int count;
} Shardings;

/* The devices are either replicas or partitions. */
typedef struct {
    Decoder *decoder;
    int count, replicas, partitions;
    /* These are for several partitions only. The first two are by attribute. */
    const Mesh **meshes; /* a mesh's name leads to it too */
    Shardings *shardings;
    VEC(NamedMesh) named_meshes;
} Devices;

Devices read_devices(Decoder *decoder, const OpHeader *module);
void list_mesh(Devices *devices, const OpHeader *mesh);

/* The attribute is Shardy's or HLO's, and one sharding or a list. */
Shardings decode_shardings(Devices *devices, int attribute);

/* The sharding at `index`, with the rank of `type`. A short list's last one stands for the rest. */
const MeshSharding *sharding_for(const Devices *devices, Shardings list, int index,
                                 TensorType type);
const MeshSharding *replicated_sharding(Arena *arena, int rank);

/* Those in a dictionary. There are none if the program has only one partition. */
Shardings find_shardings(Devices *devices, int dictionary);

/* Sets the axes and the order of a manual region from their names. `lists` are its shardings. */
void decode_manual_axes(Devices *devices, int names, const int lists[2], ManualRegion *manual);

/* mesh_groups.c */

/* A collective's groups, a row for each. */
TensorAttribute decode_groups(const Devices *devices, int attribute);

/* factor_rules.c */

/* The `sdy.sharding_rule` or the `num_batch_dims` in a custom call's dictionary, or NULL. */
const FactorRule *find_factor_rule(Decoder *decoder, int dictionary, const CallSite *site);

/* gspmd.c */

Shardings parse_hlo_shardings(const Devices *devices, const char *text);
bool find_hlo_group(const char *text, int64_t *group);

/* The dimensions that the configuration of a call to Sharding leaves open, a bit each. */
uint64_t parse_unspecified_dims(const Devices *devices, const char *config, int rank);

#endif
