/* The devices of a program, and what its attributes say of how arrays are sharded over them.
 *
 * A program names meshes and their axes. The tensor IR does not: it knows an axis only by its size
 * and by the stride between its positions (tensor/sharding.h). This folder resolves the names, and
 * checks that each sharding makes sense on the program's devices.
 *
 *     mesh ["x"=2, "y"=4],  sharding [{"y"}, {"x"}]     becomes     <[4:1],[2:4]>
 *
 * Shardy's attributes and the strings of GSPMD, its predecessor, give the same structs. */
#ifndef SPRAT_READER_SHARDING_SHARDINGS_H
#define SPRAT_READER_SHARDING_SHARDINGS_H

#include "base/table.h"
#include "reader/mlir_sharding.h"
#include "tensor/sharding.h"

/* A program runs on several replicas or on several partitions, but not on both. */
typedef struct {
    MlirModule *mlir;
    int count, replicas, partitions;
    /* Many ops share an attribute, so each is resolved once. These are keyed by its address. */
    Table meshes, shardings;
    Table named_meshes; /* leads from a name to its MlirAttribute */
} Devices;

/* A list of shardings as they are written. One for a token, or one that cuts nothing, may have no
 * dimensions, whatever the rank of its array. */
typedef struct {
    const MeshSharding **at;
    int count;
} Shardings;

/* ---- meshes.c ---- */

typedef struct {
    const MlirMesh *written; /* it has the names of the axes */
    const MeshAxis *axes;    /* unlike those of the tensor IR, these may have the size 1 */
    int positions;
    const int64_t *order;
    int only_device;
} Mesh;

Devices read_devices(MlirModule *mlir);

/* Gives the axes their strides. The mesh is not compared with the program's devices. */
Mesh lay_out_mesh(const MlirModule *mlir, const MlirMesh *written);

/* The attribute is a mesh, or the name of one. It must fit the program's partitions. */
const Mesh *read_mesh(Devices *devices, MlirAttribute *attribute);

/* Returns the place of an axis among those of the mesh, or -1. */
int find_axis(const Mesh *mesh, const char *name);

/* ---- gspmd.c ---- */

Shardings parse_hlo_shardings(const Devices *devices, const char *text);

/* Finds the number after "shard_as", by which GSPMD puts arrays in a sharding group. */
bool find_hlo_group(const char *text, int64_t *group);

/* Returns the dimensions that the configuration of a call to Sharding leaves open, a bit each. */
uint64_t parse_unspecified_dims(const Devices *devices, const char *config, int rank);

/* ---- shardings.c ---- */

/* The attribute is Shardy's or GSPMD's, and is one sharding or a list. */
Shardings read_shardings(Devices *devices, MlirAttribute *attribute);

/* Reads those in a dictionary. There are none if the program has only one partition. */
Shardings find_shardings(Devices *devices, MlirAttribute *dictionary);

/* Returns the sharding at `index`, with the rank of `type`. If the list is too short, its last
 * sharding stands for the rest. */
const MeshSharding *sharding_for(const Devices *devices, Shardings list, int index,
                                 TensorType type);
const MeshSharding *replicated_sharding(Arena *arena, int rank);

/* Sets the axes and the order of a manual region. `names` lists the axes, and `lists` are the
 * region's shardings of operands and of results, which say what mesh they belong to. */
void read_manual_axes(Devices *devices, MlirAttribute *names, MlirAttribute *const lists[2],
                      ManualRegion *manual);

/* ---- mesh_groups.c ---- */

/* Returns the groups of a collective as a table of i64, with a row for each group. */
MlirTensor read_group_table(Devices *devices, MlirAttribute *attribute);

/* ---- factor_rules.c ---- */

/* Reads the `sdy.sharding_rule` or the `num_batch_dims` in a custom call's dictionary. Returns NULL
 * if it has neither. */
const FactorRule *find_factor_rule(MlirModule *mlir, MlirAttribute *dictionary,
                                   const CallSite *site);

#endif
