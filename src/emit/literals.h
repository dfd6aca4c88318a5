/* The constants that follow a module's instructions, each stored once and aligned to its size. */
#ifndef SPRAT_EMIT_LITERALS_H
#define SPRAT_EMIT_LITERALS_H

#include "base/table.h"
#include "kernel/ir.h"

enum { LITERAL_LINE = 64, LITERAL_SIZES = 4, SMALLEST_LITERAL = 8 };

typedef struct {
    VEC(uint8_t) bytes;
    int line_next[LITERAL_SIZES]; /* each line holds literals of one size */
    Table ends;                   /* from a literal to the offset just after it */
} LiteralPool;

/* Returns the offset of the bytes in the pool. `size` is 8, 16, 32 or a multiple of 64. */
int literal_offset(Arena *arena, LiteralPool *pool, const void *bytes, int size);

/* A constant's lane as it is in a general or a vector register. */
static inline int64_t lane_bits(const KInst *constant, int lane)
{
    int64_t bits = constant->lanes ? constant->lanes[lane] : constant->imm;
    if (k_kind_is_mask(constant->type.kind) && constant->type.lanes > 1)
        return bits ? -1 : 0;
    return bits;
}

/* Writes all of its lanes, little-endian. */
void constant_bytes(const KInst *constant, uint8_t *bytes);

#endif
