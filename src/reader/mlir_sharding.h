/* The attributes that speak of meshes, as they were written: with axes by name, and unchecked.
 * This is part of the seam that reader/mlir.h describes. Fields are named as in Shardy. */
#ifndef SPRAT_READER_MLIR_SHARDING_H
#define SPRAT_READER_MLIR_SHARDING_H

#include "reader/mlir.h"

enum { MAX_MESH_AXES = 64 };

typedef struct {
    const char *name;
    int64_t size;
} MlirMeshAxis;

/* As in #sdy.mesh<["x"=2, "y"=4], device_ids=[...]>, or StableHLO's own form of that. */
typedef struct MlirMesh {
    const MlirMeshAxis *axes; /* from major to minor */
    int axis_count;
    Ints device_ids; /* empty if the devices are in the order of their numbers */
} MlirMesh;

/* A whole axis, as in "y", or a sub-axis, as in "y":(pre_size)size. */
typedef struct {
    const char *name;
    bool is_sub_axis;
    int64_t pre_size, size;
} MlirAxisRef;

typedef struct {
    const MlirAxisRef *at;
    int count;
} MlirAxisRefs;

typedef struct {
    MlirAxisRefs axes;
    bool is_closed;
} MlirDimSharding;

/* As in #sdy.sharding<@mesh, [{"x"}, {?}], replicated={"y"}>. A `sharding_per_value` is an
 * MLIR_LIST of these, and the `manual_axes` of a manual computation are one of strings. */
typedef struct MlirSharding {
    MlirAttribute *mesh; /* an MLIR_MESH, or the name of one of the module's */
    int rank;            /* at most MAX_RANK */
    const MlirDimSharding *dims;
    MlirAxisRefs replicated, unreduced;
} MlirSharding;

/* The groups of a collective, given as the axes along which the members of a group differ. */
typedef struct MlirMeshGroups {
    MlirAttribute *mesh; /* as above */
    MlirAxisRefs axes;
} MlirMeshGroups;

/* The factors of each dimension of one operand or result. */
typedef struct {
    int rank;
    const Ints *dims;
} MlirTensorFactors;

/* As in #sdy.op_sharding_rule<([i, k], [k, j])->([i, j]) {i=8, j=4, k=16} reduction={k}>. A factor
 * is named by its place in `factor_sizes`. */
typedef struct MlirFactorRule {
    Ints factor_sizes;
    int operand_count, result_count;
    const MlirTensorFactors *operands, *results;
    Ints reduction, need_replication, permutation;
} MlirFactorRule;

#endif
