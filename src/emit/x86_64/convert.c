/* Conversions between kinds. */
#include "base/numbers.h"
#include "emit/x86_64/emitter.h"

/* By whether the operand has 64-bit lanes, and whether the result has. */
typedef uint16_t ByWidths[2][2];

static const ByWidths packed_ops[K_OP_COUNT] = {
    [K_INT_TO_FLOAT] = {{X86_VCVTDQ2PS, X86_VCVTDQ2PD}, {X86_VCVTQQ2PS, X86_VCVTQQ2PD}},
    [K_UINT_TO_FLOAT] = {{X86_VCVTUDQ2PS, X86_VCVTUDQ2PD}, {X86_VCVTUQQ2PS, X86_VCVTUQQ2PD}},
    [K_FLOAT_TO_INT] = {{X86_VCVTTPS2DQ, X86_VCVTTPS2QQ}, {X86_VCVTTPD2DQ, X86_VCVTTPD2QQ}},
    [K_FLOAT_TO_UINT] = {{X86_VCVTTPS2UDQ, X86_VCVTTPS2UQQ}, {X86_VCVTTPD2UDQ, X86_VCVTTPD2UQQ}},
    [K_FLOAT_RESIZE] = {{0, X86_VCVTPS2PD}, {X86_VCVTPD2PS}},
};

/* By the narrower width, and then by the wider. */
#define RESIZES(prefix, BW, BD, BQ, WD, WQ, DQ)                                  \
    {                                                                            \
        {0, prefix##BW, prefix##BD, prefix##BQ}, {0, 0, prefix##WD, prefix##WQ}, \
        {                                                                        \
            0, 0, 0, prefix##DQ                                                  \
        }                                                                        \
    }
static const ByWidth sign_extensions[] = RESIZES(X86_VPMOVSX, BW, BD, BQ, WD, WQ, DQ);
static const ByWidth zero_extensions[] = RESIZES(X86_VPMOVZX, BW, BD, BQ, WD, WQ, DQ);
static const ByWidth truncations[] = RESIZES(X86_VPMOV, WB, DB, QB, DW, QW, QD);

enum { ROUND_TO_EVEN = 0, EVEN_LANES = 0x88, SWAP_MIDDLE_LANES = 0xd8 };

typedef struct {
    KValue value, x;
    KOp op;
    KType from, to;
} Conversion;

/* ---- Scalars ---- */

static void integer_to_float(Emitter *e, Conversion c)
{
    static const uint16_t ops[2][2] = {{X86_VCVTSI2SS, X86_VCVTSI2SD},
                                       {X86_VCVTUSI2SS, X86_VCVTUSI2SD}};
    bool is_unsigned = c.op == K_UINT_TO_FLOAT;
    X86Op op = ops[is_unsigned && e->has_avx512][c.to.kind == K_F64];
    int size = x86_size(c.from);
    X86Operand x = x86_source(e, c.x, op, size);
    if (is_unsigned && !e->has_avx512) {
        int wide = ra_temporary(e->allocator, BANK_GENERAL);
        x86_emit(e, X86_MOV, 4, wide, 0, x);
        x = x86_direct(wide);
        size = 8;
    }
    /* Otherwise it would wait for the old upper lanes. */
    int result = ra_result(e->allocator, c.value);
    x86_clear_vector(e, result);
    x86_emit(e, op, size, result, result, x);
}

static void float_to_integer(Emitter *e, Conversion c)
{
    static const uint16_t ops[2][2] = {{X86_VCVTTSS2SI, X86_VCVTTSD2SI},
                                       {X86_VCVTTSS2USI, X86_VCVTTSD2USI}};
    bool is_unsigned = c.op == K_FLOAT_TO_UINT;
    int size = is_unsigned && !e->has_avx512 ? 8 : x86_size(c.to);
    x86_unary(e, ops[is_unsigned && e->has_avx512][c.from.kind == K_F64], size, c.value, c.x);
}

static void resize_float(Emitter *e, Conversion c)
{
    int x = x86_use(e, c.x);
    x86_emit(e, c.to.kind == K_F64 ? X86_VCVTSS2SD : X86_VCVTSD2SS, 16,
             ra_result(e->allocator, c.value), x, x86_direct(x));
}

static void cast_scalar(Emitter *e, Conversion c)
{
    bool wide = k_kind_bytes(c.to.kind) == 8;
    if (k_kind_is_float(c.to.kind)) {
        x86_unary(e, wide ? X86_VMOVQ : X86_VMOVD, 16, c.value, c.x);
        return;
    }
    int x = x86_use(e, c.x);
    x86_emit(e, wide ? X86_VMOVQ_STORE : X86_VMOVD_STORE, 16, x, 0,
             x86_direct(ra_result(e->allocator, c.value)));
}

static void scalar_to_half(Emitter *e, Conversion c)
{
    int x = x86_use(e, c.x), half = ra_temporary(e->allocator, BANK_VECTOR);
    int result = ra_result(e->allocator, c.value);
    x86_emit(e, X86_VCVTPS2PH, 16, x, 0, x86_direct(half))->imm = ROUND_TO_EVEN;
    x86_emit(e, X86_VMOVD_STORE, 16, half, 0, x86_direct(result));
}

static void convert_scalar(Emitter *e, Conversion c)
{
    static const ByWidth by_sign = {X86_MOVSX_8, X86_MOVSX_16, X86_MOVSXD};
    static const ByWidth by_zeros = {X86_MOVZX_8, X86_MOVZX_16, X86_MOV};
    switch (c.op) {
    case K_SEXT:
        x86_unary(e, by_sign[x86_width(c.from.kind)], MAX(x86_size(c.to), 4), c.value,
                  x86_unnarrowed(e, c.x));
        break;
    case K_ZEXT:
        x86_unary(e, by_zeros[x86_width(c.from.kind)], 4, c.value, x86_unnarrowed(e, c.x));
        break;
    case K_INT_TO_FLOAT:
    case K_UINT_TO_FLOAT:
        integer_to_float(e, c);
        break;
    case K_FLOAT_TO_INT:
    case K_FLOAT_TO_UINT:
        float_to_integer(e, c);
        break;
    case K_FLOAT_RESIZE:
        resize_float(e, c);
        break;
    case K_BITCAST:
        cast_scalar(e, c);
        break;
    case K_HALF_TO_FLOAT: {
        int result = x86_unary(e, X86_VMOVD, 16, c.value, c.x)->reg;
        x86_emit(e, X86_VCVTPH2PS, 16, result, 0, x86_direct(result));
        break;
    }
    case K_FLOAT_TO_HALF:
        scalar_to_half(e, c);
        break;
    default:
        x86_result_over(e, c.value, c.x);
    }
}

/* ---- Vectors ---- */

/* What is known of the lanes that a K_NARROW or a K_MASK_RESIZE takes. */
static KFit fit_of(const KInst *narrowing)
{
    return narrowing->op == K_MASK_RESIZE ? K_FITS_SIGNED : (KFit)narrowing->imm;
}

/* The packing instructions saturate, so lanes that may wrap first lose their upper halves. */
static int use_packable(Emitter *e, KValue wide, KFit fit)
{
    KType type = e->insts[wide].type;
    int x = x86_use(e, wide), size = x86_size(type), bytes = k_kind_bytes(type.kind);
    if (fit != K_MAY_WRAP || bytes == 8)
        return x;
    int cleared = ra_temporary(e->allocator, BANK_VECTOR);
    x86_emit(e, X86_VPANDD, size, cleared, x,
             x86_repeated(e, type.kind, (1 << 4 * bytes) - 1, X86_VPANDD, size));
    return cleared;
}

/* Each block of the result has the narrowed block of `low`, and then that of `high`. */
static int pack_blocks(Emitter *e, KValue value, KFit fit, int size, int low, int high)
{
    static const ByWidth ops[] = {{X86_VPACKUSWB, X86_VPACKUSDW, X86_VSHUFPS},
                                  {X86_VPACKSSWB, X86_VPACKSSDW, X86_VSHUFPS}};
    X86Op op = ops[fit == K_FITS_SIGNED][x86_width(e->insts[value].type.kind)];
    int result = ra_result(e->allocator, value);
    x86_emit(e, op, size, result, low, x86_direct(high))->imm = EVEN_LANES;
    return result;
}

void x86_pack(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    const KInst *first = &e->insts[inst->args[0]], *second = &e->insts[inst->args[1]];
    KFit fit = fit_of(first) == fit_of(second) ? fit_of(first) : K_MAY_WRAP;
    int size = x86_size(inst->type), low = use_packable(e, first->args[0], fit);
    int result = pack_blocks(e, value, fit, size, low, use_packable(e, second->args[0], fit));
    if (size > K_BLOCK_BYTES)
        x86_emit(e, X86_VPERMPD, size, result, 0, x86_direct(result))->imm = SWAP_MIDDLE_LANES;
}

static void narrow_by_packing(Emitter *e, Conversion c)
{
    KFit fit = fit_of(&e->insts[c.value]);
    int low = use_packable(e, c.x, fit), high = low;
    if (x86_size(c.from) > K_BLOCK_BYTES) {
        high = ra_temporary(e->allocator, BANK_VECTOR);
        x86_emit(e, X86_VEXTRACTF32X4, 32, low, 0, x86_direct(high))->imm = 1;
    }
    pack_blocks(e, c.value, fit, K_BLOCK_BYTES, low, high);
}

/* These instructions have their result in `rm`. */
static void narrow_with(Emitter *e, X86Op op, Conversion c)
{
    int x = x86_use(e, c.x);
    X86Operand result = x86_direct(ra_result(e->allocator, c.value));
    x86_emit(e, op, x86_size(c.from), x, 0, result)->imm = ROUND_TO_EVEN;
}

static void convert_vector(Emitter *e, Conversion c)
{
    int from = x86_width(c.from.kind), to = x86_width(c.to.kind);
    X86Op op = c.op == K_HALF_TO_FLOAT ? X86_VCVTPH2PS : packed_ops[c.op][from == 3][to == 3];
    if (!op && to > from)
        op = (c.op == K_ZEXT ? zero_extensions : sign_extensions)[from][to];
    if (c.op == K_BITCAST || bank_of(&e->machine, c.to) == BANK_MASK)
        x86_result_over(e, c.value, c.x);
    else if (op)
        x86_unary(e, op, MAX(x86_size(c.from), x86_size(c.to)), c.value, c.x);
    else if (c.op == K_FLOAT_TO_HALF)
        narrow_with(e, X86_VCVTPS2PH, c);
    else if (e->has_avx512)
        narrow_with(e, truncations[to][from], c);
    else
        narrow_by_packing(e, c);
}

void x86_convert(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    Conversion c = {value, inst->args[0], inst->op, e->insts[inst->args[0]].type, inst->type};
    if (c.to.lanes == 1)
        convert_scalar(e, c);
    else
        convert_vector(e, c);
}
