/* Moves, constants, and values as the operands of instructions. */
#include <string.h>

#include "base/numbers.h"
#include "emit/x86_64/emitter.h"

enum { MAX_VECTOR_BYTES = 64 };

static bool is_in_mask_register(const Emitter *e, KType type)
{
    return bank_of(&e->machine, type) == BANK_MASK;
}

void x86_load(Emitter *e, KType type, int reg, X86Operand from)
{
    static const ByWidth general = {X86_MOVZX_8, X86_MOVZX_16, X86_MOV, X86_MOV};
    static const uint16_t parts[] = {[2] = X86_VPBROADCASTW, [4] = X86_VMOVSS, [8] = X86_VMOVSD};
    int bytes = k_type_bytes(type);
    if (is_in_mask_register(e, type))
        x86_emit(e, X86_KMOVQ, 0, reg, 0, from);
    else if (is_general(type))
        x86_emit(e, general[x86_width(type.kind)], MAX(bytes, 4), reg, 0, from);
    else
        x86_emit(e, bytes < 16 ? parts[bytes] : X86_VMOVUPS, x86_size(type), reg, 0, from);
}

void x86_store(Emitter *e, KType type, X86Operand to, int reg)
{
    static const ByWidth general = {X86_MOV_STORE8, X86_MOV_STORE16, X86_MOV_STORE, X86_MOV_STORE};
    static const uint16_t parts[] = {
        [2] = X86_VPEXTRW, [4] = X86_VMOVSS_STORE, [8] = X86_VMOVSD_STORE};
    int bytes = k_type_bytes(type);
    if (is_in_mask_register(e, type))
        x86_emit(e, X86_KMOVQ_STORE, 0, reg, 0, to);
    else if (is_general(type))
        x86_emit(e, general[x86_width(type.kind)], bytes, reg, 0, to);
    else
        x86_emit(e, bytes < 16 ? parts[bytes] : X86_VMOVUPS_STORE, x86_size(type), reg, 0, to);
}

X86Op x86_masked_move_op(KKind kind)
{
    static const ByWidth ops = {X86_VMOVDQU8, X86_VMOVDQU16, X86_VMOVUPS, X86_VMOVUPD};
    return ops[x86_width(kind)];
}

void x86_trim_mask(Emitter *e, int to, int from, int lanes)
{
    x86_emit(e, X86_KSHIFTLQ, 0, to, 0, x86_direct(from))->imm = K_MAX_LANES - lanes;
    x86_emit(e, X86_KSHIFTRQ, 0, to, 0, x86_direct(to))->imm = K_MAX_LANES - lanes;
}

/* ---- Constants ---- */

static X86Operand repeated_literal(Emitter *e, KKind kind, int64_t bits, int size)
{
    uint8_t bytes[MAX_VECTOR_BYTES];
    for (int i = 0; i < SMALLEST_LITERAL; i++)
        bytes[i] = (uint8_t)((uint64_t)bits >> 8 * (i & (k_kind_bytes(kind) - 1)));
    for (int i = SMALLEST_LITERAL; i < size; i += SMALLEST_LITERAL)
        memcpy(bytes + i, bytes, SMALLEST_LITERAL);
    return x86_literal(&e->as, bytes, MAX(size, (int)SMALLEST_LITERAL));
}

static bool can_broadcast(const Emitter *e, KKind kind, X86Op op)
{
    return e->has_avx512 && x86_rows[op].flags & BROADCASTS &&
           x86_broadcast_bytes(op) == k_kind_bytes(kind);
}

X86Operand x86_repeated(Emitter *e, KKind kind, int64_t bits, X86Op op, int size)
{
    bool broadcast = can_broadcast(e, kind, op);
    X86Operand operand =
        repeated_literal(e, kind, bits, broadcast ? SMALLEST_LITERAL : x86_memory_bytes(op, size));
    operand.broadcast = broadcast;
    return operand;
}

static X86Operand listed_literal(Emitter *e, const KInst *constant)
{
    uint8_t bytes[MAX_VECTOR_BYTES] = {0};
    constant_bytes(constant, bytes);
    return x86_literal(&e->as, bytes, x86_size(constant->type));
}

void x86_set_general(Emitter *e, int reg, int64_t bits)
{
    if (bits >= 0 && bits <= UINT32_MAX)
        x86_emit(e, X86_MOV_SHORT, 4, 0, 0, x86_direct(reg))->imm = (int32_t)bits;
    else if (bits < 0 && bits >= INT32_MIN)
        x86_emit(e, X86_MOV_IMM, 8, 0, 0, x86_direct(reg))->imm = (int32_t)bits;
    else
        x86_emit(e, X86_MOV, 8, reg, 0, repeated_literal(e, K_I64, bits, 8));
}

void x86_clear_vector(Emitter *e, int reg)
{
    x86_emit(e, X86_VXORPS, 16, reg, reg, x86_direct(reg));
}

X86Op x86_broadcast_op(KType type)
{
    static const ByWidth ops = {X86_VPBROADCASTB, X86_VPBROADCASTW, X86_VBROADCASTSS,
                                X86_VPBROADCASTQ};
    X86Op op = ops[x86_width(type.kind)];
    return op == X86_VPBROADCASTQ && k_type_bytes(type) > 16 ? X86_VBROADCASTSD : op;
}

static void make_mask(Emitter *e, int reg, const KInst *constant)
{
    uint64_t bits = 0;
    for (int i = 0; i < constant->type.lanes; i++)
        bits |= ((uint64_t)lane_bits(constant, i) & 1) << i;
    if (bits)
        x86_load(e, constant->type, reg, repeated_literal(e, K_I64, (int64_t)bits, 8));
    else
        x86_emit(e, X86_KXORQ, 0, reg, reg, x86_direct(reg));
}

static void make_vector(Emitter *e, int reg, const KInst *constant)
{
    KType type = constant->type;
    int size = x86_size(type);
    int64_t bits = lane_bits(constant, 0);
    if (constant->lanes)
        x86_load(e, type, reg, listed_literal(e, constant));
    else if (!bits)
        x86_clear_vector(e, reg);
    else if (bits == -1 && size <= 32 && reg < XMM0 + 16)
        x86_emit(e, X86_VPCMPEQD, size, reg, reg, x86_direct(reg));
    else if (type.lanes == 1)
        x86_load(e, type, reg, repeated_literal(e, type.kind, bits, 8));
    else
        x86_emit(e, k_kind_is_narrow(type.kind) ? X86_VBROADCASTSS : x86_broadcast_op(type), size,
                 reg, 0, repeated_literal(e, type.kind, bits, 8));
}

static void make_constant(Emitter *e, int reg, const KInst *constant)
{
    if (is_in_mask_register(e, constant->type))
        make_mask(e, reg, constant);
    else if (!is_general(constant->type))
        make_vector(e, reg, constant);
    else if (!constant->imm)
        x86_emit(e, X86_XOR, 4, reg, 0, x86_direct(reg));
    else
        x86_set_general(e, reg,
                        constant->type.kind == K_I64 ? constant->imm : (uint32_t)constant->imm);
}

void x86_move(Emitter *e, KType type, RegOrSlot to, RegOrSlot from)
{
    if (from < 0)
        make_constant(e, to, &e->insts[-from]);
    else if (place_is_slot(to))
        x86_store(e, type, x86_at(RSP, slot_offset(to)), from);
    else if (place_is_slot(from))
        x86_load(e, type, to, x86_at(RSP, slot_offset(from)));
    else if (to != from && to >= XMM0)
        x86_emit(e, X86_VMOVAPS, x86_size(type), to, 0, x86_direct(from));
    else if (to != from && to < K0)
        x86_emit(e, X86_MOV, MAX(x86_size(type), 4), to, 0, x86_direct(from));
    else if (to != from)
        x86_load(e, type, to, x86_direct(from));
}

/* ---- Operands ---- */

X86Operand x86_address(Emitter *e, KValue access)
{
    const KInst *inst = &e->insts[access];
    X86Operand address = e->selection[access].immediates & 1
                             ? x86_at(RSP, (int32_t)(inst->imm + e->insts[inst->args[0]].imm))
                             : x86_at(ra_use(e->allocator, inst->args[0]), (int32_t)inst->imm);
    if (inst->args[1]) {
        address.index = (uint8_t)ra_use(e->allocator, inst->args[1]);
        address.scale = inst->scale;
    }
    return address;
}

static void load_folded(Emitter *e, int reg, KValue load, X86Operand address)
{
    KType type = e->insts[load].type;
    if (e->insts[load].op == K_LOAD_SPLAT)
        x86_emit(e, x86_broadcast_op(type), x86_size(type), reg, 0, address);
    else
        x86_load(e, type, reg, address);
}

int x86_use(Emitter *e, KValue value)
{
    if (!e->selection[value].folded)
        return ra_use(e->allocator, value);
    X86Operand address = x86_address(e, value);
    int reg = ra_temporary(e->allocator, bank_of(&e->machine, e->insts[value].type));
    load_folded(e, reg, value, address);
    return reg;
}

int x86_result_over(Emitter *e, KValue value, KValue operand)
{
    if (!e->selection[operand].folded)
        return ra_result_over(e->allocator, value, operand);
    X86Operand address = x86_address(e, operand);
    int reg = ra_result_apart(e->allocator, value);
    load_folded(e, reg, operand, address);
    return reg;
}

X86Operand x86_source(Emitter *e, KValue value, X86Op op, int size)
{
    if (ra_in_register(e->allocator, value))
        return x86_direct(ra_use(e->allocator, value));
    const KInst *inst = &e->insts[value];
    int bytes = x86_memory_bytes(op, size);
    if (!bytes || is_in_mask_register(e, inst->type))
        return x86_direct(x86_use(e, value));
    if (is_uniform(inst))
        return x86_repeated(e, inst->type.kind, lane_bits(inst, 0), op, size);
    if (x86_is_folded(e, value, K_LOAD_SPLAT)) {
        if (!can_broadcast(e, inst->type.kind, op))
            return x86_direct(x86_use(e, value));
        X86Operand address = x86_address(e, value);
        address.broadcast = true;
        return address;
    }
    /* A packed instruction on a scalar or a short vector would read past it. */
    if (bytes > k_type_bytes(inst->type))
        return x86_direct(x86_use(e, value));
    if (inst->op == K_CONSTANT)
        return listed_literal(e, inst);
    if (e->selection[value].folded)
        return x86_address(e, value);
    return x86_at(RSP, slot_offset(ra_place(e->allocator, value)));
}

bool x86_prefers_swap(const Emitter *e, KValue a, KValue b)
{
    if (e->selection[a].folded || e->selection[b].folded)
        return e->selection[a].folded;
    return !ra_in_register(e->allocator, a) && ra_in_register(e->allocator, b);
}

X86Inst *x86_unary(Emitter *e, X86Op op, int size, KValue value, KValue a)
{
    X86Operand source = x86_source(e, a, op, size);
    return x86_emit(e, op, size, ra_result(e->allocator, value), 0, source);
}

X86Inst *x86_binary(Emitter *e, X86Op op, int size, KValue value, KValue a, KValue b)
{
    int first = x86_use(e, a);
    X86Operand second = x86_source(e, b, op, size);
    return x86_emit(e, op, size, ra_result(e->allocator, value), first, second);
}
