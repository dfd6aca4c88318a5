/* Moving lanes between registers and within them. */
#include <assert.h>

#include <string.h>

#include "base/numbers.h"
#include "emit/aarch64/emitter.h"

enum { WORDS = 4, WORD_BYTES = 4, NO_BYTE = 0xff };

/* ---- Shuffles, as picks among the words of a (0 to 3) and of b (4 to 7) ---- */

typedef struct {
    uint8_t picks[WORDS];
    uint8_t op, lane, imm;
} Pattern;

static const Pattern patterns[] = {
    {{0, 4, 1, 5}, A64_V_ZIP1, 4, 0}, {{2, 6, 3, 7}, A64_V_ZIP2, 4, 0},
    {{0, 2, 4, 6}, A64_V_UZP1, 4, 0}, {{1, 3, 5, 7}, A64_V_UZP2, 4, 0},
    {{0, 4, 2, 6}, A64_V_TRN1, 4, 0}, {{1, 5, 3, 7}, A64_V_TRN2, 4, 0},
    {{0, 1, 4, 5}, A64_V_ZIP1, 8, 0}, {{2, 3, 6, 7}, A64_V_ZIP2, 8, 0},
    {{1, 2, 3, 4}, A64_V_EXT, 8, 4},  {{2, 3, 4, 5}, A64_V_EXT, 8, 8},
    {{3, 4, 5, 6}, A64_V_EXT, 8, 12}, {{1, 0, 3, 2}, A64_V_REV64, 4, 0},
    {{0, 0, 0, 0}, A64_V_DUP, 4, 0},  {{1, 1, 1, 1}, A64_V_DUP, 4, 1},
    {{2, 2, 2, 2}, A64_V_DUP, 4, 2},  {{3, 3, 3, 3}, A64_V_DUP, 4, 3},
};

/* For each word of the result, a value and one of its words. */
typedef struct {
    KValue sources[WORDS];
    int words[WORDS];
    int count;
} Shuffle;

static Shuffle read_shuffle(const KInst *inst)
{
    int lanes = inst->type.lanes, per_lane = k_kind_bytes(inst->type.kind) / WORD_BYTES;
    Shuffle shuffle = {.count = lanes * per_lane};
    for (int i = 0; i < shuffle.count; i++) {
        int pick = (int)inst->lanes[i / per_lane];
        shuffle.sources[i] = inst->args[pick / lanes];
        shuffle.words[i] = pick % lanes * per_lane + i % per_lane;
    }
    return shuffle;
}

static bool try_pattern(Emitter *e, KValue value, const Shuffle *shuffle, const Pattern *pattern)
{
    KValue operands[2] = {0};
    for (int i = 0; i < shuffle->count; i++) {
        KValue *operand = &operands[pattern->picks[i] / WORDS];
        if (shuffle->words[i] != pattern->picks[i] % WORDS ||
            (*operand && *operand != shuffle->sources[i]))
            return false;
        *operand = shuffle->sources[i];
    }
    int n = ra_use(e->allocator, operands[0]);
    int m = operands[1] ? ra_use(e->allocator, operands[1]) : 0;
    a64_emit_with(e, pattern->op, (A64Shape){pattern->lane, true}, ra_result(e->allocator, value),
                  n, m, pattern->imm);
    return true;
}

/* If all lanes but one are those of `base`, in their places. */
static bool try_insert(Emitter *e, KValue value, KValue base)
{
    const KInst *inst = &e->insts[value];
    int lanes = inst->type.lanes, odd = 0, odd_count = 0;
    for (int i = 0; i < lanes; i++) {
        if (inst->args[inst->lanes[i] / lanes] != base || inst->lanes[i] % lanes != i) {
            odd = i;
            odd_count++;
        }
    }
    if (odd_count > 1)
        return false;
    assert(lanes > 0);
    int source = a64_arg(e, value, (int)inst->lanes[odd] / lanes);
    a64_emit_with(e, A64_V_INS, a64_shape(inst->type), ra_result_over(e->allocator, value, base),
                  source, 0, odd + 4 * (inst->lanes[odd] % lanes));
    return true;
}

static void look_up(Emitter *e, const Shuffle *shuffle, A64Op op, KValue source, int result)
{
    uint8_t bytes[WORDS * WORD_BYTES];
    memset(bytes, NO_BYTE, sizeof bytes);
    for (int i = 0; i < shuffle->count * WORD_BYTES; i++)
        if (shuffle->sources[i / WORD_BYTES] == source)
            bytes[i] = (uint8_t)(shuffle->words[i / WORD_BYTES] * WORD_BYTES + i % WORD_BYTES);
    int table = ra_use(e->allocator, source);
    int indices = ra_temporary(e->allocator, BANK_VECTOR);
    a64_load_literal(e, indices, bytes, sizeof bytes);
    a64_emit(e, op, A64_2D, result, table, indices);
}

static void shuffle_lanes(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    Shuffle shuffle = read_shuffle(inst);
    for (int i = 0; i < COUNT_OF(patterns); i++)
        if (try_pattern(e, value, &shuffle, &patterns[i]))
            return;
    if (try_insert(e, value, inst->args[0]) || try_insert(e, value, inst->args[1]))
        return;
    KValue first = shuffle.sources[0], second = first;
    for (int i = 1; i < shuffle.count; i++)
        second = shuffle.sources[i] == first ? second : shuffle.sources[i];
    int result = ra_result_apart(e->allocator, value);
    look_up(e, &shuffle, A64_V_TBL, first, result);
    if (second != first)
        look_up(e, &shuffle, A64_V_TBX, second, result);
}

/* ---- The rest ---- */

static void join(Emitter *e, KValue value)
{
    KValue low = e->insts[value].args[0], high = e->insts[value].args[1];
    if (a64_is_folded(e, high, K_FLOAT_RESIZE)) {
        int wide = a64_arg(e, high, 0);
        a64_emit(e, A64_V_FCVTN, A64_4S, ra_result_over(e->allocator, value, low), wide, 0);
        return;
    }
    bool narrows = e->selection[high].folded;
    int a = narrows ? a64_arg(e, low, 0) : a64_arg(e, value, 0);
    int b = narrows ? a64_arg(e, high, 0) : a64_arg(e, value, 1);
    a64_emit(e, narrows ? A64_V_UZP1 : A64_V_ZIP1, narrows ? A64_4S : A64_2D,
             ra_result(e->allocator, value), a, b);
}

static void take_from(Emitter *e, KValue value, A64Op op, A64Shape shape, int64_t lane)
{
    int x = a64_arg(e, value, 0);
    a64_emit_with(e, op, shape, ra_result(e->allocator, value), x, 0, lane);
}

void a64_lanes(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Shape shape = a64_shape(inst->type);
    bool real = k_kind_is_float(inst->type.kind);
    switch (inst->op) {
    case K_SPLAT:
        take_from(e, value, real ? A64_V_DUP : A64_V_DUP_IN, shape, 0);
        break;
    case K_EXTRACT:
        if (real && !inst->imm)
            ra_result_over(e->allocator, value, inst->args[0]);
        else
            take_from(e, value, real ? A64_V_GET : A64_V_GET_OUT, shape, inst->imm);
        break;
    case K_INSERT: {
        int scalar = a64_arg(e, value, 1);
        a64_emit_with(e, real ? A64_V_INS : A64_V_INS_IN, shape,
                      ra_result_over(e->allocator, value, inst->args[0]), scalar, 0, inst->imm);
        break;
    }
    case K_LOW:
        ra_result_over(e->allocator, value, inst->args[0]);
        break;
    case K_HIGH:
        take_from(e, value, A64_V_GET, A64_X, 1);
        break;
    case K_JOIN:
        join(e, value);
        break;
    default:
        shuffle_lanes(e, value);
    }
}
