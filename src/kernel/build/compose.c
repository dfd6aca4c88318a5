/* Replaces a network of shuffles by shorter ways from its sources.
 *
 * A loop that only moves the elements of short rows, as a flip of pixels does, takes its tiles
 * apart and interleaves them again. Then each block of the result comes from two or three that were
 * loaded, and one shuffle of those does the work of both networks. */
#include "kernel/build/graph.h"

enum { MAX_SOURCES = 4, MAX_STEPS = 24, MAX_BLOCKS = K_MAX_LANES / K_BLOCK_BYTES };

/* A lane of a value, or the block that starts at it. */
typedef struct {
    KValue value;
    int lane;
} Origin;

/* How to make one register: block b of source s is `blocks[s][b]`. */
typedef struct {
    Origin blocks[MAX_SOURCES][MAX_BLOCKS];
    int source_count;
    int64_t picks[K_MAX_LANES];
} BlockRoute;

/* Follows a lane back through the instructions that only move it, and counts those in `steps`. */
static Origin trace(const KBuilder *k, Origin at, int *steps)
{
    for (int limit = *steps + MAX_STEPS; *steps < limit;) {
        const KInst *inst = k_inst(k, at.value);
        int lanes = inst->type.lanes;
        if (inst->op == K_SHUFFLE) {
            int pick = (int)inst->lanes[at.lane];
            at = (Origin){inst->args[pick >= lanes], pick & (lanes - 1)};
        } else if (inst->op == K_SELECT && k_inst(k, inst->args[0])->op == K_CONSTANT) {
            at.value = inst->args[k_constant_lane(k_inst(k, inst->args[0]), at.lane) ? 1 : 2];
        } else if (inst->op == K_JOIN && k_type_bytes(inst->type) > K_BLOCK_BYTES) {
            at = (Origin){inst->args[at.lane >= lanes / 2], at.lane & (lanes / 2 - 1)};
            continue;
        } else {
            break;
        }
        ++*steps;
    }
    return at;
}

/* False if some block has too many sources. */
static bool find_route(const KBuilder *k, KValue x, BlockRoute *route, int *steps)
{
    KType type = k_type(k, x);
    int block = K_BLOCK_BYTES / k_kind_bytes(type.kind);
    for (int lane = 0; lane < type.lanes; lane++) {
        Origin origin = trace(k, (Origin){x, lane}, steps);
        int within = origin.lane & (block - 1), b = lane / block, s = 0;
        origin.lane -= within;
        while (
            s < MAX_SOURCES && route->blocks[s][b].value &&
            (route->blocks[s][b].value != origin.value || route->blocks[s][b].lane != origin.lane))
            s++;
        if (s == MAX_SOURCES)
            return false;
        route->blocks[s][b] = origin;
        route->source_count = MAX(route->source_count, s + 1);
        route->picks[lane] = s * type.lanes + b * block + within;
    }
    return true;
}

/* Joins `count` blocks. Where one is not needed, that of `spare` stands in. */
static KValue join_blocks(KBuilder *k, const Origin *blocks, const Origin *spare, int count)
{
    if (count > 1) {
        KValue low = join_blocks(k, blocks, spare, count / 2);
        return k_join(k, low, join_blocks(k, blocks + count / 2, spare + count / 2, count / 2));
    }
    Origin at = blocks->value ? *blocks : *spare;
    while (k_type_bytes(k_type(k, at.value)) > K_BLOCK_BYTES) {
        int half = k_type(k, at.value).lanes / 2;
        at = (Origin){k_half(k, at.value, at.lane >= half), at.lane % half};
    }
    return at.value;
}

static KValue follow_route(KBuilder *k, const BlockRoute *route, int block_count)
{
    KValue sources[MAX_SOURCES] = {0};
    for (int s = 0; s < route->source_count; s++)
        sources[s] = join_blocks(k, route->blocks[s], route->blocks[0], block_count);
    return k_pick_lanes(k, sources, route->picks);
}

void k_compose_shuffles(KBuilder *k, int count, KValue *registers)
{
    KType type = k_type(k, registers[0]);
    if (k_type_bytes(type) < K_BLOCK_BYTES)
        return;
    BlockRoute *routes = NEW_ARRAY(k->arena, BlockRoute, count);
    int steps = 0, cost = 0;
    for (int r = 0; r < count; r++) {
        if (!find_route(k, registers[r], &routes[r], &steps))
            return;
        cost += 2 * routes[r].source_count - 1;
    }
    /* Each step that a whole register's lanes take is one instruction. */
    for (int r = 0; r < count && cost * type.lanes < steps; r++)
        registers[r] = follow_route(k, &routes[r], k_type_bytes(type) / K_BLOCK_BYTES);
}
