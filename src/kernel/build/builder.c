/* Starts a builder, and connects the files of this folder.
 *
 * They form a stack, and each calls only those before it:
 *
 *     graph, range, fold   nodes, constants, value numbering, and what is known of a value
 *     registers            wide vectors as pairs of registers
 *     arithmetic           brings operands to one type, and adds the instruction
 *     lanes, permute,      move lanes about: by a pattern, by data, and between many registers
 *     transpose
 *     simplify, narrowing, rewrite an instruction into others
 *     divide, expand
 *     access, memory       addresses and plain accesses; accesses of any pattern
 *     control, function    loops and branches, functions and kernels
 *
 * A rewrite builds instructions, and building an instruction tries the rewrites. That recursion
 * goes through the two function pointers that are set here. */
#include "kernel/build/graph.h"

enum { FIRST_SLOT_COUNT = 256 };

KBuilder *k_builder(Arena *arena, const Target *target)
{
    KBuilder *k = NEW(arena, KBuilder);
    k->arena = arena;
    k->target = target;
    k->simplify = k_simplify;
    k->expand = k_expand;
    k->slots = NEW_ARRAY(arena, KSlot, FIRST_SLOT_COUNT);
    k->slot_mask = FIRST_SLOT_COUNT - 1;
    PUSH(arena, k->chunks, NEW_ARRAY(arena, KNode, K_CHUNK_NODES));
    k->node_count = 1;
    k->zero32 = k_bits(k, K_I32, 0);
    k->zero64 = k_int(k, 0);
    return k;
}
