/* Which operations each target's emitter takes: all but those that a table here refuses. */
#include "kernel/native.h"

#include "kernel/ir.h"

/* Sets of kinds. */
enum {
    INT32 = 1 << K_I32,
    INT64 = 1 << K_I64,
    EVERY = 0xff,
};

/* An operation is refused if its row has the kind that it takes or the kind that it gives. */
typedef uint8_t Refusals[K_OP_COUNT];

struct NativeOps {
    Refusals scalar, vector;
    bool compares_unsigned_vectors, masks_narrow_lanes;
    bool rounds_long_to_float_twice;
};

const NativeOps avx2_ops = {
    .scalar = {[K_UINT_TO_FLOAT] = INT64,
               [K_FLOAT_TO_UINT] = INT64,
               [K_LOAD_MASKED] = EVERY,
               [K_STORE_MASKED] = EVERY,
               [K_GATHER] = EVERY},
    .vector = {[K_MUL] = INT64,
               [K_ABS] = INT64,
               [K_MIN] = INT64,
               [K_MAX] = INT64,
               [K_UMIN] = INT64,
               [K_UMAX] = INT64,
               [K_SAR] = INT64,
               [K_MUL_HIGH] = EVERY,
               [K_UMUL_HIGH] = EVERY,
               [K_POPCOUNT] = EVERY,
               [K_CLZ] = EVERY,
               [K_SDIV] = EVERY,
               [K_UDIV] = EVERY,
               [K_SREM] = EVERY,
               [K_UREM] = EVERY,
               [K_INT_TO_FLOAT] = INT64,
               [K_FLOAT_TO_INT] = INT64,
               [K_UINT_TO_FLOAT] = EVERY,
               [K_FLOAT_TO_UINT] = EVERY,
               /* On many AVX2 machines these two are no quicker than single accesses. */
               [K_GATHER] = EVERY,
               [K_STORE_MASKED] = EVERY},
};

const NativeOps avx512_ops = {
    .scalar = {[K_LOAD_MASKED] = EVERY, [K_STORE_MASKED] = EVERY, [K_GATHER] = EVERY},
    .vector = {[K_MUL_HIGH] = EVERY,
               [K_UMUL_HIGH] = EVERY,
               [K_POPCOUNT] = EVERY,
               [K_SDIV] = EVERY,
               [K_UDIV] = EVERY,
               [K_SREM] = EVERY,
               [K_UREM] = EVERY},
    .compares_unsigned_vectors = true,
    .masks_narrow_lanes = true,
};

const NativeOps gpu_ops = {.scalar = {[K_PREFETCH] = EVERY}};

const NativeOps plain_c_ops = {.scalar = {[K_MUL_HIGH] = EVERY,
                                          [K_UMUL_HIGH] = EVERY,
                                          [K_POPCOUNT] = EVERY,
                                          [K_CLZ] = EVERY,
                                          [K_PREFETCH] = EVERY}};

const NativeOps neon_ops = {
    .scalar = {[K_LOAD_MASKED] = EVERY, [K_STORE_MASKED] = EVERY, [K_GATHER] = EVERY},
    .vector = {[K_MUL] = INT64,
               [K_MIN] = INT64,
               [K_MAX] = INT64,
               [K_UMIN] = INT64,
               [K_UMAX] = INT64,
               [K_CLZ] = INT64,
               [K_MUL_HIGH] = EVERY,
               [K_UMUL_HIGH] = EVERY,
               [K_SDIV] = EVERY,
               [K_UDIV] = EVERY,
               [K_SREM] = EVERY,
               [K_UREM] = EVERY,
               /* A plain load has more address modes, and a product takes a scalar as it is. */
               [K_LOAD_SPLAT] = EVERY,
               [K_LOAD_MASKED] = EVERY,
               [K_STORE_MASKED] = EVERY,
               [K_GATHER] = EVERY},
    .compares_unsigned_vectors = true,
    .rounds_long_to_float_twice = true,
};

bool k_is_native(const Target *target, const KInst *inst, KType from)
{
    const NativeOps *native = target->can.native;
    int kinds = 1 << from.kind | 1 << inst->type.kind;

    if (from.lanes <= 1)
        return !(native->scalar[inst->op] & kinds);
    if (!target->can.vector_bytes || native->vector[inst->op] & kinds)
        return false;
    switch (inst->op) {
    case K_INT_TO_FLOAT:
    case K_UINT_TO_FLOAT:
        return !native->rounds_long_to_float_twice || kinds != (INT64 | 1 << K_F32);
    case K_COMPARE:
        return !k_kind_is_mask(from.kind) &&
               (native->compares_unsigned_vectors || !k_is_unsigned(inst->imm));
    case K_LOAD_MASKED:
    case K_STORE_MASKED:
        return native->masks_narrow_lanes || inst->storage == K_AS_IS;
    case K_GATHER:
        return inst->storage == K_AS_IS;
    default:
        return true;
    }
}
