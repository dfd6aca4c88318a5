/* Finds a short way to do a K_SHUFFLE. Every pattern is treated as one on 32-bit lanes. */
#include "emit/x86_64/emitter.h"

enum { BLOCK_LANES = 4, MAX_LANES = 16 };

/* Lane i of the result is lane picks[i] of the first source followed by the second. */
typedef struct {
    int lanes;
    int picks[MAX_LANES];
    int sources[2];
} Pattern;

/* One instruction that does a whole pattern. */
typedef struct {
    X86Op op;
    int first, second, imm;
} Step;

static int source_of(const Pattern *p, int lane)
{
    return p->sources[p->picks[lane] >= p->lanes];
}

static int lane_of(const Pattern *p, int lane)
{
    return p->picks[lane] & (p->lanes - 1);
}

static bool has_one_source(const Pattern *p)
{
    for (int i = 1; i < p->lanes; i++)
        if (source_of(p, i) != source_of(p, 0))
            return false;
    return true;
}

static bool stays_in_place(const Pattern *p)
{
    for (int i = 0; i < p->lanes; i++)
        if (lane_of(p, i) != i)
            return false;
    return true;
}

/* Whether each block is shuffled within itself, and as the first is. */
static bool repeats_in_blocks(const Pattern *p)
{
    for (int i = 0; i < p->lanes; i++)
        if (lane_of(p, i) / BLOCK_LANES != i / BLOCK_LANES ||
            p->picks[i] != p->picks[i % BLOCK_LANES] + i - i % BLOCK_LANES)
            return false;
    return true;
}

/* Whether aligned groups of this many lanes move whole. */
static bool moves_groups(const Pattern *p, int group)
{
    for (int i = 0; i < p->lanes; i++)
        if (p->picks[i] != p->picks[i - i % group] / group * group + i % group)
            return false;
    return true;
}

static Step step_within_blocks(const Pattern *p)
{
    int imm = 0;
    for (int i = 0; i < BLOCK_LANES; i++)
        imm |= lane_of(p, i) << 2 * i;
    if (source_of(p, 0) == source_of(p, 1) && source_of(p, 2) == source_of(p, 3))
        return (Step){X86_VSHUFPS, source_of(p, 0), source_of(p, 2), imm};

    enum { LOW_PAIRS = 0x50, HIGH_PAIRS = 0xfa };
    bool alternates = source_of(p, 0) == source_of(p, 2) && source_of(p, 1) == source_of(p, 3);
    if (!alternates || (imm != LOW_PAIRS && imm != HIGH_PAIRS))
        return (Step){0};
    return (Step){imm == LOW_PAIRS ? X86_VUNPCKLPS : X86_VUNPCKHPS, source_of(p, 0),
                  source_of(p, 1), 0};
}

static Step step_of_blocks(const Emitter *e, const Pattern *p)
{
    int half = p->lanes / 2, imm = 0;
    int bits = e->has_avx512 ? p->lanes / 8 : 4;
    for (int i = 0; i < p->lanes; i += BLOCK_LANES) {
        if (source_of(p, i) != source_of(p, i - i % half))
            return (Step){0};
        int block = lane_of(p, i) / BLOCK_LANES + (!e->has_avx512 && i ? 2 : 0);
        imm |= block << bits * (i / BLOCK_LANES);
    }
    return (Step){e->has_avx512 ? X86_VSHUFF32X4 : X86_VPERM2F128, source_of(p, 0),
                  source_of(p, half), imm};
}

static Step step_of_pairs(const Pattern *p)
{
    int imm = 0;
    for (int i = 0; i < p->lanes; i += 2)
        imm |= lane_of(p, i) / 2 << i;
    return (Step){X86_VPERMPD, 0, source_of(p, 0), imm};
}

static Step step_of_blend(const Pattern *p, int first, int second)
{
    int imm = 0;
    for (int i = 0; i < p->lanes; i++)
        imm |= (p->picks[i] >= p->lanes) << i;
    return (Step){X86_VBLENDPS, first, second, imm};
}

/* An instruction that needs no vector of indices, or none. */
static Step find_step(const Emitter *e, const Pattern *p)
{
    if (stays_in_place(p) && has_one_source(p))
        return (Step){X86_VMOVAPS, 0, source_of(p, 0), 0};
    if (stays_in_place(p) && !e->has_avx512)
        return step_of_blend(p, p->sources[0], p->sources[1]);
    if (repeats_in_blocks(p))
        return step_within_blocks(p);
    if (p->lanes == 8 && has_one_source(p) && moves_groups(p, 2))
        return step_of_pairs(p);
    return moves_groups(p, BLOCK_LANES) ? step_of_blocks(e, p) : (Step){0};
}

static void emit_step(Emitter *e, const Pattern *p, Step step, int result)
{
    if (step.op != X86_VMOVAPS || step.second != result)
        x86_emit(e, step.op, 4 * p->lanes, result, step.first, x86_direct(step.second))->imm =
            step.imm;
}

/* `result` is apart from the sources: it holds the indices first. */
static void permute(Emitter *e, const Pattern *p, int result)
{
    uint8_t indices[4 * MAX_LANES] = {0};
    int size = 4 * p->lanes;
    for (int i = 0; i < size; i += 4)
        indices[i] = (uint8_t)p->picks[i / 4];
    x86_emit(e, X86_VMOVUPS, size, result, 0, x86_literal(&e->as, indices, size));
    if (has_one_source(p))
        x86_emit(e, X86_VPERMPS, size, result, result, x86_direct(source_of(p, 0)));
    else
        x86_emit(e, X86_VPERMI2PS, size, result, p->sources[0], x86_direct(p->sources[1]));
}

/* A register in which the lanes that come from one source are in their places. */
static int arrange_side(Emitter *e, const Pattern *p, int side)
{
    Pattern own = {.lanes = p->lanes, .sources = {p->sources[side], p->sources[side]}};
    for (int i = 0; i < p->lanes; i++)
        own.picks[i] = p->picks[i] / p->lanes == side ? lane_of(p, i) : i;
    if (stays_in_place(&own))
        return p->sources[side];
    int arranged = ra_temporary(e->allocator, BANK_VECTOR);
    Step step = find_step(e, &own);
    if (step.op)
        emit_step(e, &own, step, arranged);
    else
        permute(e, &own, arranged);
    return arranged;
}

void x86_shuffle(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    int parts = k_kind_bytes(inst->type.kind) / 4;
    Pattern p = {.lanes = inst->type.lanes * parts};
    for (int i = 0; i < 2; i++)
        p.sources[i] = x86_use(e, inst->args[i]);
    for (int i = 0; i < p.lanes; i++) {
        p.picks[i] = (int)inst->lanes[i / parts] * parts + i % parts;
        if (p.sources[0] == p.sources[1])
            p.picks[i] %= p.lanes;
    }

    Step step = find_step(e, &p);
    if (!step.op && (e->has_avx512 || has_one_source(&p))) {
        permute(e, &p, ra_result_apart(e->allocator, value));
        return;
    }
    if (!step.op) {
        int first = arrange_side(e, &p, 0);
        step = step_of_blend(&p, first, arrange_side(e, &p, 1));
    }
    emit_step(e, &p, step, ra_result(e->allocator, value));
}
