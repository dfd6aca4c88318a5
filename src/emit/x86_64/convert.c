/* Conversions between kinds. */
#include "base/numbers.h"
#include "emit/x86_64/emitter.h"

/* By whether the operand has 64-bit lanes, and whether the result has. */
typedef uint16_t ByWidths[2][2];

static const ByWidths packed_ops[K_OP_COUNT] = {
    [K_SEXT] = {{0, X86_VPMOVSXDQ}},
    [K_ZEXT] = {{0, X86_VPMOVZXDQ}},
    [K_MASK_RESIZE] = {{0, X86_VPMOVSXDQ}},
    [K_INT_TO_FLOAT] = {{X86_VCVTDQ2PS, X86_VCVTDQ2PD}, {X86_VCVTQQ2PS, X86_VCVTQQ2PD}},
    [K_UINT_TO_FLOAT] = {{X86_VCVTUDQ2PS, X86_VCVTUDQ2PD}, {X86_VCVTUQQ2PS, X86_VCVTUQQ2PD}},
    [K_FLOAT_TO_INT] = {{X86_VCVTTPS2DQ, X86_VCVTTPS2QQ}, {X86_VCVTTPD2DQ, X86_VCVTTPD2QQ}},
    [K_FLOAT_TO_UINT] = {{X86_VCVTTPS2UDQ, X86_VCVTTPS2UQQ}, {X86_VCVTTPD2UDQ, X86_VCVTTPD2UQQ}},
    [K_FLOAT_RESIZE] = {{0, X86_VCVTPS2PD}, {X86_VCVTPD2PS}},
};

enum { ROUND_TO_EVEN = 0, EVEN_LANES = 0x88 };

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
    x86_emit(e, X86_MOVZX_16, 4, result, 0, x86_direct(result));
}

static void convert_scalar(Emitter *e, Conversion c)
{
    switch (c.op) {
    case K_SEXT:
        x86_unary(e, X86_MOVSXD, 8, c.value, c.x);
        break;
    case K_ZEXT:
        x86_unary(e, X86_MOV, 4, c.value, c.x);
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

static void narrow(Emitter *e, Conversion c)
{
    int x = x86_use(e, c.x);
    if (e->has_avx512) {
        X86Operand result = x86_direct(ra_result(e->allocator, c.value));
        x86_emit(e, X86_VPMOVQD, x86_size(c.from), x, 0, result);
        return;
    }
    X86Operand high = x86_direct(ra_temporary(e->allocator, BANK_VECTOR));
    x86_emit(e, X86_VEXTRACTF32X4, 32, x, 0, high)->imm = 1;
    x86_emit(e, X86_VSHUFPS, 16, ra_result(e->allocator, c.value), x, high)->imm = EVEN_LANES;
}

static void halves_to_floats(Emitter *e, Conversion c)
{
    int size = x86_size(c.to), halves = 0;
    if (e->has_avx512) {
        int x = x86_use(e, c.x);
        halves = ra_temporary(e->allocator, BANK_VECTOR);
        x86_emit(e, X86_VPMOVDW, size, x, 0, x86_direct(halves));
    } else {
        halves = x86_pack(e, c.x, 2);
    }
    x86_emit(e, X86_VCVTPH2PS, size, ra_result(e->allocator, c.value), 0, x86_direct(halves));
}

static void floats_to_halves(Emitter *e, Conversion c)
{
    int size = x86_size(c.to), x = x86_use(e, c.x), result = ra_result(e->allocator, c.value);
    x86_emit(e, X86_VCVTPS2PH, size, x, 0, x86_direct(result))->imm = ROUND_TO_EVEN;
    x86_emit(e, X86_VPMOVZXWD, size, result, 0, x86_direct(result));
}

static void convert_vector(Emitter *e, Conversion c)
{
    X86Op op = packed_ops[c.op][k_kind_bytes(c.from.kind) == 8][k_kind_bytes(c.to.kind) == 8];
    if (c.op == K_BITCAST || bank_of(&e->machine, c.to) == BANK_MASK)
        x86_result_over(e, c.value, c.x);
    else if (op)
        x86_unary(e, op, MAX(x86_size(c.from), x86_size(c.to)), c.value, c.x);
    else if (c.op == K_HALF_TO_FLOAT)
        halves_to_floats(e, c);
    else if (c.op == K_FLOAT_TO_HALF)
        floats_to_halves(e, c);
    else
        narrow(e, c);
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
