/* Turns lists of instructions into bytes, with their jumps and their literals. */
#include "emit/x86_64/assembler.h"

#include <string.h>

#include "base/numbers.h"

enum { FUNCTION_ALIGNMENT = 16, LOOP_ALIGNMENT = 32, UNPLACED = -1, MAX_CODE_BYTES = 1 << 30 };
enum { INT3 = 0xcc, CALL_NEAR = 0xe8, JMP_NEAR = 0xe9, JMP_SHORT = 0xeb };
enum { JCC_SHORT = 0x70, JCC_NEAR = 0x80 };

/* ---- The list ---- */

void x86_begin_function(X86Assembler *as, int expected_insts)
{
    as->insts.count = 0;
    as->uses_wide_vectors = false;
    RESERVE(as->arena, as->insts, expected_insts);
    as->cursor = x86_new_label(as);
}

/* A label's `imm` becomes its offset in the code. */
Site x86_new_label(X86Assembler *as)
{
    PUSH(as->arena, as->insts, (X86Inst){.op = X86_LABEL, .imm = UNPLACED});
    return as->insts.count - 1;
}

void x86_place(X86Assembler *as, Site site)
{
    as->insts.at[site].next = as->insts.at[as->cursor].next;
    as->insts.at[as->cursor].next = site;
    as->cursor = site;
}

X86Inst *x86_insert(X86Assembler *as, X86Op op, int size, int reg, int vvvv, X86Operand rm)
{
    RESERVE(as->arena, as->insts, as->insts.count + 1);
    Site site = as->insts.count++;
    as->insts.at[site] = (X86Inst){.op = (uint16_t)op,
                                   .size = (uint8_t)size,
                                   .reg = (uint8_t)reg,
                                   .vvvv = (uint8_t)vvvv,
                                   .rm = rm};
    as->uses_wide_vectors |= size > 16;
    x86_place(as, site);
    return &as->insts.at[site];
}

X86Operand x86_literal(X86Assembler *as, const void *bytes, int size)
{
    return x86_at(BASE_LITERAL, literal_offset(as->arena, &as->pool, bytes, size));
}

/* ---- Bytes ---- */

static void make_room(X86Assembler *as, size_t bytes)
{
    if ((size_t)as->code.count + bytes > MAX_CODE_BYTES)
        arena_failf(as->arena, ERROR_RESOURCE_EXHAUSTED, "the program needs over 1 GiB of code");
    RESERVE(as->arena, as->code, (size_t)as->code.count + bytes);
}

static void put(X86Assembler *as, int byte)
{
    as->code.at[as->code.count++] = (uint8_t)byte;
}

static void add_to_field(X86Assembler *as, int at, int amount)
{
    uint8_t *field = as->code.at + at;
    uint32_t sum = (uint32_t)amount;
    for (int i = 0; i < 4; i++)
        sum += (uint32_t)field[i] << 8 * i;
    for (int i = 0; i < 4; i++)
        field[i] = (uint8_t)(sum >> 8 * i);
}

/* The field at `at` counts from the end of its instruction, which is the end of the code. */
static void refer(X86Assembler *as, X86Fixups *fixups, int at, int target)
{
    add_to_field(as, at, -as->code.count);
    PUSH(as->arena, *fixups, (X86Fixup){at, target});
}

static void put_reference(X86Assembler *as, X86Fixups *fixups, int target)
{
    for (int i = 0; i < 4; i++)
        put(as, 0);
    refer(as, fixups, as->code.count - 4, target);
}

static void pad_with_traps(X86Assembler *as, int alignment)
{
    make_room(as, (size_t)alignment);
    while (as->code.count % alignment)
        put(as, INT3);
}

static void pad_with_nops(X86Assembler *as)
{
    static const uint8_t nops[][8] = {
        {0x90},
        {0x66, 0x90},
        {0x0f, 0x1f, 0x00},
        {0x0f, 0x1f, 0x40},
        {0x0f, 0x1f, 0x44},
        {0x66, 0x0f, 0x1f, 0x44},
        {0x0f, 0x1f, 0x80},
        {0x0f, 0x1f, 0x84},
    };
    while (as->code.count % LOOP_ALIGNMENT) {
        int length = MIN(LOOP_ALIGNMENT - as->code.count % LOOP_ALIGNMENT, COUNT_OF(nops));
        for (int i = 0; i < length; i++)
            put(as, nops[length - 1][i]);
    }
}

static bool falls_to(const X86Assembler *as, const X86Inst *jump, Site label)
{
    for (Site at = jump->next; at && as->insts.at[at].op == X86_LABEL; at = as->insts.at[at].next)
        if (at == label)
            return true;
    return false;
}

/* Only a jump backwards knows its distance, and so can be short. */
static void put_jump(X86Assembler *as, const X86Inst *jump)
{
    Site label = jump->rm.displacement;
    int target = as->insts.at[label].imm, distance = target - (as->code.count + 2);
    bool always = jump->imm == CC_ALWAYS;
    if (falls_to(as, jump, label))
        return;
    if (target != UNPLACED && distance >= INT8_MIN) {
        put(as, always ? JMP_SHORT : JCC_SHORT + jump->imm);
        put(as, distance);
        return;
    }
    if (!always)
        put(as, 0x0f);
    put(as, always ? JMP_NEAR : JCC_NEAR + jump->imm);
    put_reference(as, &as->label_fixups, label);
}

static void put_row(X86Assembler *as, const X86Inst *inst)
{
    int start = as->code.count;
    X86Encoded encoded = x86_encode(inst, as->code.at + start);
    int field = start + encoded.displacement_at;
    as->code.count += encoded.length;
    if (inst->rm.base == BASE_LITERAL) {
        refer(as, &as->literal_fixups, field, 0);
    } else if (inst->rm.base == BASE_FUNCTION) {
        add_to_field(as, field, -inst->rm.displacement);
        refer(as, &as->function_fixups, field, inst->rm.displacement);
    }
}

static void put_inst(X86Assembler *as, X86Inst *inst)
{
    make_room(as, MAX(LOOP_ALIGNMENT, (int)X86_MAX_LENGTH));
    switch (inst->op) {
    case X86_LABEL:
        inst->imm = as->code.count;
        break;
    case X86_ALIGN:
        pad_with_nops(as);
        break;
    case X86_JUMP:
        put_jump(as, inst);
        break;
    case X86_CALL_FUNCTION:
        put(as, CALL_NEAR);
        put_reference(as, &as->function_fixups, inst->imm);
        break;
    default:
        put_row(as, inst);
    }
}

void x86_end_function(X86Assembler *as)
{
    enum { USUAL_LENGTH = 7 };
    make_room(as, (size_t)as->insts.count * USUAL_LENGTH);
    pad_with_traps(as, FUNCTION_ALIGNMENT);
    PUSH(as->arena, as->function_offsets, as->code.count);
    for (Site at = as->insts.at[0].next; at; at = as->insts.at[at].next)
        put_inst(as, &as->insts.at[at]);
    for (int i = 0; i < as->label_fixups.count; i++) {
        X86Fixup fixup = as->label_fixups.at[i];
        add_to_field(as, fixup.at, as->insts.at[fixup.target].imm);
    }
    as->label_fixups.count = 0;
}

MachineCode x86_link(X86Assembler *as)
{
    pad_with_traps(as, LITERAL_LINE);
    int pool_offset = as->code.count;
    for (int i = 0; i < as->function_fixups.count; i++) {
        X86Fixup fixup = as->function_fixups.at[i];
        add_to_field(as, fixup.at, as->function_offsets.at[fixup.target]);
    }
    for (int i = 0; i < as->literal_fixups.count; i++)
        add_to_field(as, as->literal_fixups.at[i].at, pool_offset);

    size_t pool_size = (size_t)as->pool.bytes.count;
    make_room(as, pool_size);
    if (pool_size)
        memcpy(as->code.at + pool_offset, as->pool.bytes.at, pool_size);
    return (MachineCode){.code = {as->code.at, (size_t)pool_offset + pool_size},
                         .entry_offset = (uint64_t)as->function_offsets.at[0],
                         .literal_offset = (uint64_t)pool_offset};
}
