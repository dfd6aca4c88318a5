/* Moving lanes between registers and within them. */
#include <string.h>

#include "base/numbers.h"
#include "emit/aarch64/emitter.h"
#include "emit/pattern.h"

enum { NO_BYTE = 0xff };

/* ---- Shuffles ---- */

static int unzipping_form(int i, int lanes, int parity)
{
    (void)lanes;
    return 2 * i + parity;
}

static int transposing_form(int i, int lanes, int parity)
{
    return i % 2 * lanes + i / 2 * 2 + parity;
}

static int reversing_form(int i, int lanes, int group)
{
    (void)lanes;
    return i ^ (group - 1);
}

static int repeating_form(int i, int lanes, int lane)
{
    (void)i, (void)lanes;
    return lane;
}

/* Each instruction is tried with the variant that the first lane calls for. */
static bool try_forms(Emitter *e, KValue value, const Pattern *p)
{
    int first = p->picks[0], operands[2];
    A64Shape shape = {(uint8_t)p->width, p->width * p->lanes == K_BLOCK_BYTES};
    int lanes = (shape.whole ? K_BLOCK_BYTES : K_BLOCK_BYTES / 2) / p->width;
    const struct {
        A64Op op;
        ShuffleForm form;
        int variant, imm;
    } forms[] = {
        {first ? A64_V_ZIP2 : A64_V_ZIP1, zipping_form, first != 0, 0},
        {first ? A64_V_UZP2 : A64_V_UZP1, unzipping_form, first != 0, 0},
        {first ? A64_V_TRN2 : A64_V_TRN1, transposing_form, first != 0, 0},
        {A64_V_REV64, reversing_form, 8 / p->width, 0},
        {A64_V_DUP, repeating_form, first, first},
        {shape.whole ? A64_V_EXT : A64_NO_OP, sliding_form, first, first * p->width},
    };
    for (int i = 0; i < COUNT_OF(forms) && lanes > 1; i++) {
        A64Op op = forms[i].op;
        A64Shape used = op == A64_V_EXT ? A64_2D : shape;
        if (!(a64_rows[op].lane_sizes & used.lane) ||
            !pattern_matches(p, forms[i].form, lanes, forms[i].variant, operands))
            continue;
        bool is_unary = op == A64_V_REV64 || op == A64_V_DUP;
        a64_emit_with(e, op, used, ra_result(e->allocator, value), operands[0],
                      is_unary ? 0 : operands[1], forms[i].imm);
        return true;
    }
    return false;
}

/* If all lanes but one are those of an arg, in their places. */
static bool try_insert(Emitter *e, KValue value, const Pattern *p, int arg)
{
    int base = a64_arg(e, value, arg), odd = 0, odd_count = 0;
    for (int i = 0; i < p->lanes; i++) {
        if (pattern_source(p, i) != base || p->picks[i] != i) {
            odd = i;
            odd_count++;
        }
    }
    if (odd_count > 1)
        return false;
    a64_emit_with(e, A64_V_INS, (A64Shape){(uint8_t)p->width, true},
                  ra_result_over(e->allocator, value, e->insts[value].args[arg]),
                  pattern_source(p, odd), 0, odd + 16 * p->picks[odd]);
    return true;
}

/* The pattern is one of bytes. */
static void blend(Emitter *e, const Pattern *p, int result)
{
    uint8_t bytes[K_BLOCK_BYTES] = {0};
    for (int i = 0; i < p->lanes; i++)
        bytes[i] = (uint8_t)-p->sides[i];
    a64_load_literal(e, result, bytes, sizeof bytes);
    a64_emit(e, A64_V_BSL, A64_2D, result, p->sources[1], p->sources[0]);
}

static void look_up(Emitter *e, const Pattern *p, int side, int result)
{
    uint8_t bytes[K_BLOCK_BYTES];
    memset(bytes, NO_BYTE, sizeof bytes);
    for (int i = 0; i < p->lanes; i++)
        bytes[i] = p->sides[i] == side ? p->picks[i] : NO_BYTE;
    int indices = side ? ra_temporary(e->allocator, BANK_VECTOR) : result;
    a64_load_literal(e, indices, bytes, sizeof bytes);
    a64_emit(e, side ? A64_V_TBX : A64_V_TBL, A64_2D, result, p->sources[side], indices);
}

static void shuffle_lanes(Emitter *e, KValue value)
{
    int registers[2];
    for (int i = 0; i < 2; i++)
        registers[i] = a64_arg(e, value, i);
    Pattern p = pattern_of(&e->insts[value], registers);
    do {
        if (try_forms(e, value, &p) || try_insert(e, value, &p, 0) || try_insert(e, value, &p, 1))
            return;
    } while (p.width < 8 && pattern_resize(&p, 2 * p.width));
    int result = ra_result_apart(e->allocator, value);
    pattern_resize(&p, 1);
    if (pattern_stays_in_place(&p)) {
        blend(e, &p, result);
        return;
    }
    for (int side = 0; side < (pattern_has_one_source(&p) ? 1 : 2); side++)
        look_up(e, &p, side, result);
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
    A64Shape halves = {(uint8_t)k_type_bytes(e->insts[low].type), true};
    a64_emit(e, narrows ? A64_V_UZP1 : A64_V_ZIP1,
             narrows ? a64_shape(e->insts[value].type) : halves, ra_result(e->allocator, value), a,
             b);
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
    case K_RECAST:
        ra_result_over(e->allocator, value, inst->args[0]);
        break;
    case K_HIGH:
        take_from(e, value, A64_V_GET, (A64Shape){(uint8_t)k_type_bytes(inst->type), false}, 1);
        break;
    case K_JOIN:
        join(e, value);
        break;
    case K_LOOK_UP: {
        int table = a64_arg(e, value, 0);
        int indices = a64_arg(e, value, 1);
        a64_emit(e, A64_V_TBL, A64_2D, ra_result(e->allocator, value), table, indices);
        break;
    }
    default:
        shuffle_lanes(e, value);
    }
}
