/* The devices of a program, and what Shardy's attributes say of them. */
#ifndef SPRAT_READER_SHARDINGS_H
#define SPRAT_READER_SHARDINGS_H

#include "reader/attributes.h"
#include "tensor/sharding.h"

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
const FactorRule *find_factor_rule(const Devices *devices, int dictionary, const Signature *call);

#endif
