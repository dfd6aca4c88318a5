/* Moves lanes and halves into and out of vectors. */
#include "emit/x86_64/emitter.h"

/* Most instructions move lanes only within blocks of this size. */
enum { BLOCK_BYTES = 16, MASK_BITS = 16 };

/* Immediates of VSHUFPS and VPERMPD: two bits for each lane of the result. */
#define PICK(a, b, c, d) ((a) | (b) << 2 | (c) << 4 | (d) << 6)

static bool is_wide(KType type)
{
    return k_kind_bytes(type.kind) == 8;
}

static void splat(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    KValue x = inst->args[0];
    X86Op op = x86_broadcast_op(inst->type);
    int size = x86_size(inst->type);
    bool wide = is_wide(inst->type);
    if (k_kind_is_float(inst->type.kind) || !ra_in_register(e->allocator, x)) {
        x86_unary(e, op, size, value, x);
    } else if (e->has_avx512) {
        x86_unary(e, wide ? X86_VPBROADCASTQ_GENERAL : X86_VPBROADCASTD_GENERAL, size, value, x);
    } else {
        int result = x86_unary(e, wide ? X86_VMOVQ : X86_VMOVD, 16, value, x)->reg;
        x86_emit(e, op, size, result, 0, x86_direct(result));
    }
}

/* Where a K_EXTRACT's lane is: a register whose first block has it, and its index there. */
typedef struct {
    int reg, lane;
} Lane;

static Lane find_lane(Emitter *e, const KInst *extract)
{
    KType type = e->insts[extract->args[0]].type;
    int per_block = BLOCK_BYTES / k_kind_bytes(type.kind), block = (int)extract->imm / per_block;
    Lane found = {x86_use(e, extract->args[0]), (int)extract->imm % per_block};
    if (block) {
        int moved = ra_temporary(e->allocator, BANK_VECTOR);
        x86_emit(e, X86_VEXTRACTF32X4, x86_size(type), found.reg, 0, x86_direct(moved))->imm =
            block;
        found.reg = moved;
    }
    return found;
}

static void write_lane(Emitter *e, bool wide, Lane from, X86Operand to)
{
    static const uint16_t ops[2][2] = {{X86_VMOVD_STORE, X86_VMOVQ_STORE},
                                       {X86_VPEXTRD, X86_VPEXTRQ}};
    x86_emit(e, ops[from.lane != 0][wide], 16, from.reg, 0, to)->imm = from.lane;
}

void x86_store_lane(Emitter *e, const KInst *extract, X86Operand to)
{
    write_lane(e, is_wide(extract->type), find_lane(e, extract), to);
}

static void extract(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    KValue vector = inst->args[0];
    RegOrSlot place = ra_place(e->allocator, vector);
    if (place_is_slot(place)) {
        int offset = slot_offset(place) + (int)inst->imm * k_kind_bytes(inst->type.kind);
        x86_load(e, inst->type, ra_result(e->allocator, value), x86_at(RSP, offset));
        return;
    }
    Lane from = find_lane(e, inst);
    int result = ra_result(e->allocator, value);
    if (!k_kind_is_float(inst->type.kind))
        write_lane(e, is_wide(inst->type), from, x86_direct(result));
    else if (from.lane)
        x86_emit(e, X86_VSHUFPS, 16, result, from.reg, x86_direct(from.reg))->imm =
            is_wide(inst->type) ? PICK(2, 3, 2, 3) : from.lane;
    else
        x86_move(e, inst->type, result, from.reg);
}

static void insert(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    KValue vector = inst->args[0], x = inst->args[1];
    int lane = (int)inst->imm;
    if (inst->type.kind == K_F32) {
        x86_binary(e, X86_VINSERTPS, 16, value, vector, x)->imm = lane << 4;
    } else if (inst->type.kind != K_F64 || !ra_in_register(e->allocator, x)) {
        /* From memory, the integer instruction serves an F64 too. */
        X86Op op = is_wide(inst->type) ? X86_VPINSRQ : X86_VPINSRD;
        x86_binary(e, op, 16, value, vector, x)->imm = lane;
    } else if (lane) {
        x86_binary(e, X86_VSHUFPS, 16, value, vector, x)->imm = PICK(0, 1, 0, 1);
    } else {
        x86_binary(e, X86_VSHUFPS, 16, value, x, vector)->imm = PICK(0, 1, 2, 3);
    }
}

static void reshape_vector(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    int size = x86_size(inst->type);
    if (inst->op == K_JOIN) {
        X86Op op = size == 64 ? X86_VINSERTF64X4 : X86_VINSERTF32X4;
        x86_binary(e, op, size, value, inst->args[0], inst->args[1])->imm = 1;
    } else if (inst->op == K_HIGH) {
        int x = x86_use(e, inst->args[0]);
        X86Operand result = x86_direct(ra_result(e->allocator, value));
        x86_emit(e, size == 32 ? X86_VEXTRACTF64X4 : X86_VEXTRACTF32X4, 2 * size, x, 0, result)
            ->imm = 1;
    } else {
        x86_result_over(e, value, inst->args[0]);
    }
}

static void reshape_mask(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    int lanes = inst->type.lanes;
    X86Operand x = x86_direct(x86_use(e, inst->args[0]));
    if (inst->op == K_JOIN) {
        X86Operand high = x86_direct(x86_use(e, inst->args[1]));
        int result = ra_result_apart(e->allocator, value);
        x86_emit(e, X86_KSHIFTLW, 0, result, 0, high)->imm = lanes / 2;
        x86_emit(e, X86_KORW, 0, result, result, x);
    } else if (inst->op == K_HIGH) {
        x86_emit(e, X86_KSHIFTRW, 0, ra_result(e->allocator, value), 0, x)->imm = lanes;
    } else {
        int result = ra_result(e->allocator, value);
        x86_emit(e, X86_KSHIFTLW, 0, result, 0, x)->imm = MASK_BITS - lanes;
        x86_emit(e, X86_KSHIFTRW, 0, result, 0, x86_direct(result))->imm = MASK_BITS - lanes;
    }
}

void x86_lanes(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    if (inst->op == K_SPLAT)
        splat(e, value);
    else if (inst->op == K_EXTRACT)
        extract(e, value);
    else if (inst->op == K_INSERT)
        insert(e, value);
    else if (bank_of(&e->machine, inst->type) == BANK_MASK)
        reshape_mask(e, value);
    else
        reshape_vector(e, value);
}

int x86_pack(Emitter *e, KValue vector, int lane_bytes)
{
    int size = x86_size(e->insts[vector].type), x = x86_use(e, vector);
    int packed = ra_temporary(e->allocator, BANK_VECTOR);
    uint8_t picks[2 * BLOCK_BYTES];
    for (int i = 0; i < size; i++)
        picks[i] = (uint8_t)(i / lane_bytes % 4 * 4 + i % lane_bytes);
    x86_emit(e, X86_VPSHUFB, size, packed, x, x86_literal(&e->as, picks, size));
    if (size == BLOCK_BYTES)
        return packed;
    /* Each block now repeats its packed lanes. */
    x86_emit(e, X86_VPERMPD, size, packed, 0, x86_direct(packed))->imm = PICK(0, 2, 0, 2);
    if (lane_bytes == 1)
        x86_emit(e, X86_VSHUFPS, 16, packed, packed, x86_direct(packed))->imm = PICK(0, 2, 0, 2);
    return packed;
}
