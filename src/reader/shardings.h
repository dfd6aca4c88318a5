/* The devices of a program, and what Shardy's attributes say of them. */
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

typedef struct Mesh Mesh;

/* The devices are either replicas or partitions. */
typedef struct {
    Decoder *decoder;
    int count, replicas, partitions;
    /* These are for several partitions only. The first two are by attribute. */
    const Mesh **meshes; /* a mesh's name leads to it too */
    const MeshSharding **shardings;
    VEC(const Mesh *) named_meshes;
} Devices;

Devices read_devices(Decoder *decoder, const OpHeader *module);
void list_mesh(Devices *devices, const OpHeader *mesh);

/* A sharding has the rank of the array that it is read for. */
const MeshSharding *decode_sharding(Devices *devices, int attribute, TensorType type);
const MeshSharding *replicated_sharding(Arena *arena, int rank);

/* The shardings of an op's operands or results, for take_attribute. */
Run decode_sharding_list(const Devices *devices, int attribute);

/* The `sdy.sharding` in a dictionary. NO_ENTRY if there is none, or only one partition. */
int find_sharding(const Devices *devices, int dictionary);

/* Sets the axes and the order of a manual region from their names. `lists` are its shardings. */
void decode_manual_axes(Devices *devices, int names, const int lists[2], ManualRegion *manual);

/* The `sdy.sharding_rule` in a custom call's dictionary, or NULL. */
const FactorRule *find_factor_rule(Decoder *decoder, int dictionary, const Signature *call);

#endif
