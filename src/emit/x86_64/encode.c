/* Encodes a row of the instruction table with its operands. Fields have the names that Intel's
 * manual gives them (volume 2, chapter 2). */
#include "emit/x86_64/encode.h"

#include <assert.h>

#define X(name, schemes, prefix, map, opcode, w, reg, vvvv, rm, memory, flags) \
    [X86_##name] = {X86_##schemes, X86_##prefix, X86_##map, opcode, X86_##w,   \
                    X86_##reg,     X86_##vvvv,   X86_##rm,  memory, flags},
const X86Row x86_rows[X86_ROW_COUNT] = {X86_INSTRUCTIONS(X)};
#undef X

/* Register numbers within their banks, and what else the prefixes hold. */
typedef struct {
    unsigned reg, vvvv, base, index;
    unsigned w, length;
} Fields;

static unsigned number_of(unsigned reg)
{
    return reg >= XMM0 ? reg & 31 : reg & 15;
}

static unsigned bit(unsigned number, int index)
{
    return number >> index & 1;
}

static bool is_byte(int32_t number)
{
    return number >= INT8_MIN && number <= INT8_MAX;
}

static uint8_t *put32(uint8_t *out, int32_t number)
{
    for (int i = 0; i < 4; i++)
        out[i] = (uint8_t)((uint32_t)number >> 8 * i);
    return out + 4;
}

static uint8_t *put_legacy(uint8_t *out, const X86Row *row, const X86Inst *inst, Fields f)
{
    static const uint8_t prefixes[] = {[X86_P66] = 0x66, [X86_PF3] = 0xf3, [X86_PF2] = 0xf2};
    unsigned rex = f.w << 3 | bit(f.reg, 3) << 2 | bit(f.index, 3) << 1 | bit(f.base, 3);
    /* Without REX, byte registers 4 to 7 are AH to BH. */
    bool low_byte =
        (row->reg == X86_G8 && f.reg >= 4) || (row->rm == X86_G8 && !inst->rm.scale && f.base >= 4);
    if (row->prefix)
        *out++ = prefixes[row->prefix];
    if (rex || low_byte)
        *out++ = (uint8_t)(0x40 | rex);
    if (row->map == X86_M0F)
        *out++ = 0x0f;
    return out;
}

/* VEX and EVEX store the bits of register numbers inverted. */
static uint8_t *put_vex(uint8_t *out, const X86Row *row, Fields f)
{
    unsigned rxb = bit(f.reg, 3) << 2 | bit(f.index, 3) << 1 | bit(f.base, 3);
    unsigned last = (~f.vvvv & 15) << 3 | f.length << 2 | row->prefix;
    if (row->map == X86_M0F && !f.w && !(rxb & 3)) {
        *out++ = 0xc5;
        *out++ = (uint8_t)((~rxb & 4) << 5 | last);
    } else {
        *out++ = 0xc4;
        *out++ = (uint8_t)((~rxb & 7) << 5 | row->map);
        *out++ = (uint8_t)(f.w << 7 | last);
    }
    return out;
}

static uint8_t *put_evex(uint8_t *out, const X86Row *row, const X86Inst *inst, Fields f)
{
    unsigned x = inst->rm.scale ? bit(f.index, 3) : bit(f.base, 4);
    unsigned rxbr = bit(f.reg, 3) << 3 | x << 2 | bit(f.base, 3) << 1 | bit(f.reg, 4);
    unsigned high_v = bit(row->flags & GATHERS ? f.index : f.vvvv, 4);
    *out++ = 0x62;
    *out++ = (uint8_t)((~rxbr & 15) << 4 | row->map);
    *out++ = (uint8_t)(f.w << 7 | (~f.vvvv & 15) << 3 | 1 << 2 | row->prefix);
    *out++ = (uint8_t)((unsigned)inst->zeroing << 7 | f.length << 5 |
                       (unsigned)inst->rm.broadcast << 4 | (high_v ^ 1) << 3 | (inst->mask & 7U));
    return out;
}

/* ModRM, SIB and the displacement, whose one-byte form counts in steps of `unit`. */
static uint8_t *put_address(uint8_t *out, X86Operand rm, Fields f, int unit)
{
    unsigned reg = (f.reg & 7) << 3, base = f.base & 7;
    if (rm.base >= BASE_LITERAL) {
        *out++ = (uint8_t)(reg | RBP);
        return put32(out, rm.displacement);
    }
    int32_t steps = unit == 1 ? rm.displacement : rm.displacement / unit;
    bool is_short = steps * unit == rm.displacement && is_byte(steps);
    unsigned mod = is_short ? (steps || base == RBP) : 2;
    bool has_sib = rm.index != NO_INDEX || base == RSP;
    *out++ = (uint8_t)(mod << 6 | reg | (has_sib ? RSP : base));
    if (has_sib)
        *out++ = (uint8_t)((unsigned)__builtin_ctz(rm.scale) << 6 | (f.index & 7) << 3 | base);
    if (mod == 1)
        *out++ = (uint8_t)steps;
    return mod == 2 ? put32(out, rm.displacement) : out;
}

static uint8_t *put_immediate(uint8_t *out, const X86Row *row, int32_t imm)
{
    if (row->flags & IMM_REGISTER)
        *out++ = (uint8_t)(number_of((unsigned)imm) << 4);
    else if (row->flags & IMM8 || (row->flags & SHORTENS && is_byte(imm)))
        *out++ = (uint8_t)imm;
    else if (row->flags & IMM32)
        out = put32(out, imm);
    return out;
}

static uint8_t opcode_of(const X86Row *row, const X86Inst *inst)
{
    if (row->flags & CONDITIONAL)
        return (uint8_t)(row->opcode + inst->imm);
    if (row->flags & IN_OPCODE)
        return (uint8_t)(row->opcode + (inst->rm.base & 7));
    return (uint8_t)(row->opcode + (row->flags & SHORTENS && is_byte(inst->imm) ? 2 : 0));
}

static Fields fields_of(const X86Row *row, const X86Inst *inst)
{
    return (Fields){
        .reg = row->reg <= X86_NO ? row->reg & 7U : number_of(inst->reg),
        .vvvv = row->vvvv == X86_NO ? 0 : number_of(inst->vvvv),
        .base = inst->rm.base >= BASE_LITERAL ? 0 : number_of(inst->rm.base),
        .index = number_of(inst->rm.index),
        .w = row->w == X86_W1 || (row->w == X86_WS && inst->size == 8),
        .length = row->flags & SETS_L ? 1 : inst->size / 32U,
    };
}

X86Encoded x86_encode(const X86Inst *inst, uint8_t *out)
{
    const X86Row *row = &x86_rows[inst->op];
    const uint8_t *start = out;
    Fields f = fields_of(row, inst);
    int unit = 1;
    assert(inst->op != X86_NONE && (!inst->rm.scale || row->memory));

    if (row->schemes == X86_EVEX || (f.reg | f.vvvv | f.base) >= 16 || inst->size == 64 ||
        inst->mask || inst->rm.broadcast) {
        assert(row->schemes == X86_EVEX || row->schemes == X86_BOTH);
        f.w |= row->w == X86_WE;
        unit = inst->rm.broadcast ? x86_broadcast_bytes(inst->op)
                                  : x86_memory_bytes(inst->op, inst->size);
        out = put_evex(out, row, inst, f);
    } else {
        out = row->schemes == X86_LEGACY ? put_legacy(out, row, inst, f) : put_vex(out, row, f);
    }
    *out++ = opcode_of(row, inst);

    if (inst->rm.scale)
        out = put_address(out, inst->rm, f, unit);
    else if (row->rm != X86_NO && !(row->flags & IN_OPCODE))
        *out++ = (uint8_t)(0xc0 | (f.reg & 7) << 3 | (f.base & 7));
    int displacement_at = (int)(out - start) - 4;
    out = put_immediate(out, row, inst->imm);
    return (X86Encoded){(int)(out - start), displacement_at};
}
