/* Moves, constants, loads and stores. */
#include "base/numbers.h"
#include "emit/aarch64/emitter.h"

enum { VECTOR_BYTES = 16, PAGE = 4096 };

/* ---- Constants ---- */

static int count_halves(uint64_t bits)
{
    int count = 0;
    for (; bits; bits >>= 16)
        count += (bits & 0xffff) != 0;
    return count;
}

/* Starts from all zeros or all ones, and sets each 16 bits that differ. */
static void set_general(Emitter *e, A64Shape shape, int reg, int64_t number)
{
    uint64_t all = shape.lane == 8 ? UINT64_MAX : UINT32_MAX, bits = (uint64_t)number & all;
    bool inverted = count_halves(bits ^ all) < count_halves(bits);
    uint64_t left = inverted ? bits ^ all : bits;
    if (count_halves(left) > 1 && a64_is_bitmask(number, shape.lane)) {
        a64_emit_with(e, A64_ORR_IMM, shape, reg, ZR, 0, number);
        return;
    }
    /* The encoder finds the place of a piece from its bits, so a later piece may not be 0. */
    if (inverted && count_halves(left) > 1 && 2 * count_halves(bits) < shape.lane) {
        inverted = false;
        left = bits;
    }
    A64Op op = inverted ? A64_MOVN : A64_MOVZ;
    do {
        uint64_t half = UINT64_C(0xffff) << (left ? __builtin_ctzll(left) / 16 * 16 : 0);
        a64_emit_with(e, op, shape, reg, 0, 0, (int64_t)((op == A64_MOVK ? bits : left) & half));
        left &= ~half;
        op = A64_MOVK;
    } while (left);
}

void a64_load_literal(Emitter *e, int reg, const uint8_t *bytes, int size)
{
    a64_refer(&e->as, A64_FLDR_PC, size, reg, literal_offset(e->arena, &e->as.pool, bytes, size));
}

static void make_constant(Emitter *e, int reg, const KInst *constant)
{
    if (is_general(constant->type)) {
        set_general(e, constant->type.kind == K_I64 ? A64_X : A64_W, reg, constant->imm);
    } else if (is_zero(constant)) {
        a64_emit(e, A64_V_ZERO, A64_2D, reg, 0, 0);
    } else {
        uint8_t bytes[VECTOR_BYTES] = {0};
        constant_bytes(constant, bytes);
        a64_load_literal(e, reg, bytes, MAX(k_type_bytes(constant->type), (int)SMALLEST_LITERAL));
    }
}

/* ---- Addresses ---- */

void a64_add_number(Emitter *e, int d, int n, int64_t number)
{
    A64Op op = number < 0 ? A64_SUB_IMM : A64_ADD_IMM;
    if (a64_is_addend(number)) {
        a64_emit_with(e, op, A64_X, d, n, 0, number < 0 ? -number : number);
    } else if (a64_is_addend(number - number % PAGE)) {
        a64_add_number(e, d, n, number - number % PAGE);
        a64_add_number(e, d, d, number % PAGE);
    } else {
        /* Between registers, 31 is not SP. */
        if (n == SP) {
            a64_emit(e, A64_ADD_IMM, A64_X, X17, SP, 0);
            n = X17;
        }
        set_general(e, A64_X, X16, number);
        a64_emit(e, A64_ADD, A64_X, d, n, X16);
    }
}

void a64_transfer(Emitter *e, A64Op op, int bytes, int reg, int base, int64_t offset)
{
    if (!a64_is_offset(offset, bytes)) {
        int64_t near = offset & (PAGE - 1) & -bytes;
        near = a64_is_addend(offset) ? 0 : near;
        a64_add_number(e, X16, base, offset - near);
        base = X16;
        offset = near;
    }
    a64_emit_with(e, op, (A64Shape){.lane = (uint8_t)bytes}, reg, base, ZR, offset);
}

typedef struct {
    int base, index; /* ZR if there is no index */
    int scale;
    int64_t offset;
} Address;

static Address address_of(Emitter *e, KValue access)
{
    const KInst *inst = &e->insts[access];
    bool in_frame = a64_has_immediate(e, access, 0);
    int base = in_frame ? SP : ra_use(e->allocator, inst->args[0]);
    int index = inst->args[1] ? ra_use(e->allocator, inst->args[1]) : ZR;
    return (Address){base, index, inst->scale,
                     inst->imm + (in_frame ? e->insts[inst->args[0]].imm : 0)};
}

static Address without_index(Emitter *e, Address address)
{
    if (address.index == ZR)
        return address;
    if (address.base == SP) {
        a64_add_number(e, X17, SP, 0);
        address.base = X17;
    }
    a64_emit_with(e, A64_ADD, A64_X, X17, address.base, address.index,
                  BY_LSL + __builtin_ctz((unsigned)address.scale));
    return (Address){X17, ZR, 1, address.offset};
}

static void transfer_at(Emitter *e, A64Op op, int bytes, int reg, Address address)
{
    if (address.index != ZR && !address.offset && (address.scale == 1 || address.scale == bytes)) {
        a64_emit_with(e, op, (A64Shape){.lane = (uint8_t)bytes}, reg, address.base, address.index,
                      address.scale > 1);
        return;
    }
    address = without_index(e, address);
    a64_transfer(e, op, bytes, reg, address.base, address.offset);
}

/* ---- Moves ---- */

void a64_move(Emitter *e, KType type, RegOrSlot to, RegOrSlot from)
{
    bool general = is_general(type);
    if (from < 0)
        make_constant(e, to, &e->insts[-from]);
    else if (place_is_slot(to))
        a64_transfer(e, general ? A64_STR : A64_FSTR, k_type_bytes(type), from, SP,
                     slot_offset(to));
    else if (place_is_slot(from))
        a64_transfer(e, general ? A64_LDR : A64_FLDR, k_type_bytes(type), to, SP,
                     slot_offset(from));
    else if (to != from && general)
        a64_emit(e, A64_ORR, A64_X, to, ZR, from);
    else if (to != from)
        a64_emit(e, A64_V_ORR, A64_2D, to, from, from);
}

/* ---- Loads and stores ---- */

static void load(Emitter *e, KValue value, Address address)
{
    KType type = e->insts[value].type;
    transfer_at(e, is_general(type) ? A64_LDR : A64_FLDR, k_type_bytes(type),
                ra_result(e->allocator, value), address);
}

void a64_load_extended(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    Address address = address_of(e, inst->args[0]);
    transfer_at(e, inst->op == K_SEXT ? A64_LDRS : A64_LDR,
                k_type_bytes(e->insts[inst->args[0]].type), ra_result(e->allocator, value),
                address);
}

static void store(Emitter *e, KValue value, Address address)
{
    KType type = e->insts[e->insts[value].args[2]].type;
    transfer_at(e, is_general(type) ? A64_STR : A64_FSTR, k_type_bytes(type), a64_arg(e, value, 2),
                address);
}

void a64_access(Emitter *e, KValue value)
{
    Address address = address_of(e, value);
    switch (e->insts[value].op) {
    case K_STORE:
        store(e, value, address);
        break;
    case K_PREFETCH:
        transfer_at(e, A64_PRFM, 8, 0, address);
        break;
    default:
        load(e, value, address);
    }
}
