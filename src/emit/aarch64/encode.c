/* Fills in the fields of a row. */
#include "emit/aarch64/encode.h"

#include <assert.h>

enum { ANY = 1 | 2 | 4 | 8 };

#define X(id, bits, shape, lanes, immediate, assembly) \
    [A64_##id] = {bits, SHAPE_##shape, lanes, FIELD_##immediate},
const A64Row a64_rows[A64_OP_COUNT] = {SPRAT_A64_OPS(X)};
#undef X

static uint32_t register_field(int reg)
{
    return (uint32_t)(reg < V16 ? reg : reg + 16) % 32;
}

static uint32_t log_of(int bytes)
{
    return (uint32_t)__builtin_ctz((unsigned)bytes);
}

static uint32_t shape_bits(A64ShapeField field, A64Shape shape)
{
    uint32_t log = log_of(shape.lane), wide = shape.lane == 8, q = (uint32_t)shape.whole << 30;
    switch (field) {
    case SHAPE_SF:
        return wide << 31;
    case SHAPE_SF_N:
        return wide << 31 | wide << 22;
    case SHAPE_FTYPE:
        return wide << 22;
    case SHAPE_SIZE:
        return log % 4 << 30 | log / 4 << 23;
    case SHAPE_OPC:
        return (log - 2) << 30;
    case SHAPE_Q:
        return q;
    case SHAPE_Q_SIZE:
        return q | log << 22;
    case SHAPE_Q_SZ:
        return q | wide << 22;
    case SHAPE_Q_HALF:
        return q | (log - 1) << 22;
    case SHAPE_Q_IMMH:
        return q | (uint32_t)shape.lane << 19;
    case SHAPE_Q_LANE:
        return q | (uint32_t)shape.lane << 16;
    case SHAPE_Q_WIDE:
        return wide << 30;
    default:
        return 0;
    }
}

bool a64_is_imm12(int64_t number)
{
    return !(number & ~0xfff) || !(number & ~0xfff000);
}

static uint64_t rotate_right(uint64_t bits, unsigned count)
{
    return bits >> count % 64 | bits << -count % 64;
}

/* N:immr:imms for a rotated run of ones that repeats every 2, 4, .. or 64 bits; or else -1. */
static int bitmask_fields(int64_t number, int bytes)
{
    uint64_t bits = bytes == 8 ? (uint64_t)number : (uint32_t)number * UINT64_C(0x100000001);
    if (!bits || !~bits)
        return -1;
    unsigned period = 2;
    while (rotate_right(bits, period) != bits)
        period *= 2;
    uint64_t starts = bits & ~rotate_right(bits, 63);
    if (__builtin_popcountll(starts) * period != 64)
        return -1;
    unsigned ones = __builtin_popcountll(bits) * period / 64;
    unsigned rotation = (period - __builtin_ctzll(starts)) % period;
    return (int)(period / 64 << 12 | rotation << 6 | (-2 * period & 0x3f) | (ones - 1));
}

bool a64_is_bitmask(int64_t bits, int bytes)
{
    return bitmask_fields(bits, bytes) >= 0;
}

static bool is_scaled_offset(int64_t offset, int bytes)
{
    return offset >= 0 && offset % bytes == 0 && offset / bytes < 4096;
}

bool a64_is_offset(int64_t offset, int access_bytes)
{
    return is_scaled_offset(offset, access_bytes) || (offset >= -256 && offset < 256);
}

static uint32_t address_bits(const A64Inst *inst)
{
    uint32_t imm = (uint32_t)inst->imm;
    if (inst->m != ZR)
        return 0x00206800 | register_field(inst->m) << 16 | imm << 12;
    assert(a64_is_offset(inst->imm, inst->shape.lane));
    if (is_scaled_offset(inst->imm, inst->shape.lane))
        return 0x01000000 | imm / inst->shape.lane << 10;
    return (imm & 0x1ff) << 12;
}

static uint32_t immediate_bits(A64ImmediateField field, int lane, int64_t number)
{
    uint32_t imm = (uint32_t)number, width = 8 * (uint32_t)lane;
    switch (field) {
    case FIELD_SHIFTED:
        return imm / 64 << 22 | imm % 64 << 10;
    case FIELD_IMM4:
        return imm << 11;
    case FIELD_IMM6:
        return imm << 10;
    case FIELD_IMM12:
        assert(a64_is_imm12(number));
        return imm < 4096 ? imm << 10 : 1 << 22 | imm >> 2;
    case FIELD_IMM16: {
        uint32_t half = number ? (uint32_t)__builtin_ctzll((uint64_t)number) / 16 : 0;
        return half << 21 | (uint32_t)((uint64_t)number >> 16 * half) << 5;
    }
    case FIELD_BITMASK:
        assert(a64_is_bitmask(number, lane));
        return (uint32_t)bitmask_fields(number, lane) << 10;
    case FIELD_LEFT:
        return (width - imm) % width << 16 | (width - 1 - imm) << 10;
    case FIELD_RIGHT:
        return imm << 16 | (width - 1) << 10;
    case FIELD_V_LEFT:
        return imm << 16;
    case FIELD_V_RIGHT:
        return (width - imm) << 16;
    case FIELD_RA:
        return register_field((int)imm) << 10;
    case FIELD_COND:
        return imm << 12;
    case FIELD_INTEGER:
        return imm / 8 << 31;
    case FIELD_LANE:
        return (2 * imm + 1) * lane << 16;
    case FIELD_LANES:
        return (2 * (imm % 16) + 1) * lane << 16 | imm / 16 * lane << 11;
    case FIELD_REL19:
        return (imm >> 2 & 0x7ffff) << 5;
    case FIELD_REL26:
        return imm >> 2 & 0x3ffffff;
    case FIELD_PAGES:
        return (uint32_t)((uint64_t)number >> 14 & 0x7ffff) << 5 | (imm >> 12 & 3) << 29;
    default:
        return 0;
    }
}

uint32_t a64_encode(const A64Inst *inst)
{
    const A64Row *row = &a64_rows[inst->op];
    assert(row->lane_sizes & inst->shape.lane);
    uint32_t word = row->bits | shape_bits(row->shape_field, inst->shape) |
                    register_field(inst->n) << 5 | register_field(inst->d);
    if (row->immediate_field == FIELD_ADDRESS)
        return word | address_bits(inst);
    return word | register_field(inst->m) << 16 |
           immediate_bits(row->immediate_field, inst->shape.lane, inst->imm);
}
