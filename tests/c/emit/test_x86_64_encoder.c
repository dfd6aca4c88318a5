/* Every row of the x86-64 instruction table, against the Zydis disassembler. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <Zydis/Zydis.h>
#include <cmocka.h>

#include "base/numbers.h"
#include "emit/x86_64/encode.h"

#define X(name, ...) [X86_##name] = #name,
static const char *const names[X86_ROW_COUNT] = {X86_INSTRUCTIONS(X)};
#undef X

/* Rows whose VEX form has another mnemonic. */
static const char *const vex_names[X86_ROW_COUNT] = {
    [X86_VPANDD] = "vpand",
    [X86_VPANDQ] = "vpand",
    [X86_VPANDND] = "vpandn",
    [X86_VPANDNQ] = "vpandn",
    [X86_VPORD] = "vpor",
    [X86_VPORQ] = "vpor",
    [X86_VPXORD] = "vpxor",
    [X86_VPXORQ] = "vpxor",
    [X86_VRNDSCALEPS] = "vroundps",
    [X86_VRNDSCALEPD] = "vroundpd",
    [X86_VRNDSCALESS] = "vroundss",
    [X86_VRNDSCALESD] = "vroundsd",
    [X86_VEXTRACTF32X4] = "vextractf128",
    [X86_VINSERTF32X4] = "vinsertf128",
};

static const char *const conditions[] = {
    [CC_BELOW] = "b",       [CC_ABOVE_EQ] = "nb", [CC_EQ] = "z",   [CC_NE] = "nz",
    [CC_BELOW_EQ] = "be",   [CC_ABOVE] = "nbe",   [CC_SIGN] = "s", [CC_PARITY] = "p",
    [CC_PARITY ^ 1] = "np", [CC_LT] = "l",        [CC_GE] = "nl",  [CC_LE] = "le",
    [CC_GT] = "nle",
};

typedef struct {
    X86Inst inst;
    const X86Row *row;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Trial;

static void expect(const Trial *t, bool holds, const char *what)
{
    const X86Inst *i = &t->inst;
    if (!holds)
        fail_msg("%s, size %d, registers %d %d, rm %d + %d * %d + %d, mask %d: wrong %s",
                 names[i->op], i->size, i->reg, i->vvvv, i->rm.base, i->rm.index, i->rm.scale,
                 i->rm.displacement, i->mask, what);
}

static bool is_vector_kind(int kind)
{
    return kind == X86_V || kind == X86_VH || kind == X86_XMM || kind == X86_YMM;
}

static bool is_register_kind(int kind)
{
    return kind == X86_G || kind == X86_G8 || kind == X86_G16 || kind == X86_G32 ||
           kind == X86_G64 || kind == X86_K || is_vector_kind(kind);
}

static ZydisRegister register_of(int kind, int size, int reg)
{
    static const int fixed[] = {
        [X86_G8] = 1, [X86_G16] = 2, [X86_G32] = 4, [X86_G64] = 8, [X86_XMM] = 16, [X86_YMM] = 32};
    static const ZydisRegister first[] = {
        [2] = ZYDIS_REGISTER_AX,    [4] = ZYDIS_REGISTER_EAX,   [8] = ZYDIS_REGISTER_RAX,
        [16] = ZYDIS_REGISTER_XMM0, [32] = ZYDIS_REGISTER_YMM0, [64] = ZYDIS_REGISTER_ZMM0};
    if (kind == X86_K)
        return ZYDIS_REGISTER_K0 + reg - K0;
    int bytes = kind == X86_VH ? MAX(size / 2, 16) : fixed[kind] ? fixed[kind] : size;
    if (bytes == 1)
        return reg < RSP ? ZYDIS_REGISTER_AL + reg : ZYDIS_REGISTER_SPL + reg - RSP;
    return first[bytes] + reg % XMM0;
}

static void check_mnemonic(const Trial *t)
{
    X86Op op = t->inst.op;
    bool renamed = vex_names[op] && t->decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
    const char *name = renamed ? vex_names[op] : names[op];
    char wanted[32];
    (void)snprintf(wanted, sizeof wanted, "%.*s%s", (int)strcspn(name, "_"), name,
                   t->row->flags & CONDITIONAL ? conditions[t->inst.imm] : "");
    expect(t, strcasecmp(wanted, ZydisMnemonicGetString(t->decoded.mnemonic)) == 0, "mnemonic");
}

static void check_memory(const Trial *t, const ZydisDecodedOperand *operand)
{
    X86Operand rm = t->inst.rm;
    X86Op op = t->inst.op;
    ZydisRegister base =
        rm.base == BASE_LITERAL ? ZYDIS_REGISTER_RIP : ZYDIS_REGISTER_RAX + rm.base;
    ZydisRegister index = rm.index == NO_INDEX ? ZYDIS_REGISTER_NONE
                          : rm.index >= XMM0   ? register_of(X86_V, t->inst.size, rm.index)
                                               : register_of(X86_G64, 8, rm.index);
    int bytes = rm.broadcast ? x86_broadcast_bytes(op) : x86_memory_bytes(op, t->inst.size);
    expect(t, operand->type == ZYDIS_OPERAND_TYPE_MEMORY, "kind of rm");
    expect(t, operand->mem.base == base && operand->mem.index == index, "address registers");
    expect(t, rm.index == NO_INDEX || operand->mem.scale == rm.scale, "scale");
    expect(t, operand->mem.disp.value == rm.displacement, "displacement");
    expect(t, op == X86_LEA || op == X86_PREFETCHT0 || operand->size == 8 * bytes, "memory size");
    expect(t, t->decoded.avx.broadcast.is_static || !t->decoded.avx.broadcast.mode == !rm.broadcast,
           "broadcast");
}

/* Returns whether the operand is one that the row has a column or a flag for. */
static bool check_operand(const Trial *t, const ZydisDecodedOperand *operand)
{
    const X86Inst *inst = &t->inst;
    switch (operand->encoding) {
    case ZYDIS_OPERAND_ENCODING_MODRM_REG:
        expect(t, operand->reg.value == register_of(t->row->reg, inst->size, inst->reg), "reg");
        return true;
    case ZYDIS_OPERAND_ENCODING_NDSNDD:
        expect(t, operand->reg.value == register_of(t->row->vvvv, inst->size, inst->vvvv), "vvvv");
        return true;
    case ZYDIS_OPERAND_ENCODING_IS4:
        expect(t, operand->reg.value == register_of(X86_V, inst->size, inst->imm), "register 4");
        return true;
    case ZYDIS_OPERAND_ENCODING_MASK:
        expect(t, (int)operand->reg.value == ZYDIS_REGISTER_K0 + inst->mask % 8, "mask");
        return false;
    case ZYDIS_OPERAND_ENCODING_OPCODE:
    case ZYDIS_OPERAND_ENCODING_MODRM_RM:
        if (inst->rm.scale)
            check_memory(t, operand);
        else
            expect(t, operand->reg.value == register_of(t->row->rm, inst->size, inst->rm.base),
                   "rm");
        if (t->row->flags & STORES || is_register_kind(t->row->reg))
            expect(t,
                   !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ==
                       !(t->row->flags & STORES),
                   "direction");
        return true;
    default:
        expect(t, operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE, "kind of operand");
        expect(t, (int32_t)operand->imm.value.s == inst->imm, "immediate");
        return true;
    }
}

static void check(X86Inst inst)
{
    Trial t = {.inst = inst, .row = &x86_rows[inst.op]};
    uint8_t bytes[X86_MAX_LENGTH];
    X86Encoded encoded = x86_encode(&inst, bytes);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZyanStatus status =
        ZydisDecoderDecodeFull(&decoder, bytes, (size_t)encoded.length, &t.decoded, t.operands);
    expect(&t, ZYAN_SUCCESS(status) && t.decoded.length == encoded.length, "encoding");
    check_mnemonic(&t);
    expect(&t,
           !inst.zeroing || t.decoded.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING ||
               t.decoded.avx.mask.mode == ZYDIS_MASK_MODE_CONTROL_ZEROING,
           "zeroing");
    expect(&t,
           !t.decoded.raw.evex.z || inst.zeroing ||
               t.decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX,
           "merging");
    expect(&t, inst.rm.base != BASE_LITERAL || encoded.displacement_at == t.decoded.raw.disp.offset,
           "place of the displacement");

    int count = 0;
    for (int i = 0; i < t.decoded.operand_count_visible; i++)
        count += check_operand(&t, &t.operands[i]);
    expect(&t,
           count == is_register_kind(t.row->reg) + is_register_kind(t.row->vvvv) +
                        (t.row->rm != X86_NO) + !!(t.row->flags & (IMM8 | IMM32 | IMM_REGISTER)),
           "number of operands");
}

/* ---- What to try ---- */

static bool has_evex(const X86Row *row)
{
    return row->schemes == X86_EVEX || row->schemes == X86_BOTH;
}

static int first_of(int kind)
{
    return kind == X86_K ? K0 : is_vector_kind(kind) ? XMM0 : RAX;
}

static int count_of(const X86Row *row, int kind)
{
    if (!is_register_kind(kind))
        return 1;
    return kind == X86_K ? 8 : is_vector_kind(kind) && has_evex(row) ? 32 : 16;
}

/* A gather may not write to its own index. */
static void check_unless_clashing(X86Inst inst)
{
    if (inst.reg != inst.rm.index || inst.rm.index < XMM0)
        check(inst);
}

/* Each register in each field, with the other fields at both their ends. */
static void try_registers(X86Inst inst)
{
    const X86Row *row = &x86_rows[inst.op];
    int kinds[] = {row->reg, row->vvvv, row->rm};
    uint8_t *fields[] = {&inst.reg, &inst.vvvv, &inst.rm.base};
    int used = inst.rm.scale ? 2 : 3;
    for (int varied = 0; varied < used; varied++)
        for (int n = 0; n < 2 * count_of(row, kinds[varied]); n++) {
            for (int i = 0; i < used; i++) {
                int number = i == varied ? n / 2 : n % 2 * (count_of(row, kinds[i]) - 1);
                *fields[i] = (uint8_t)(first_of(kinds[i]) + number);
            }
            check_unless_clashing(inst);
        }
}

static void try_addresses(X86Inst inst)
{
    static const int32_t displacements[] = {0,    1,    -1,   2,    4,    8,     16,
                                            32,   64,   127,  128,  -128, -129,  508,
                                            1016, 2032, 4064, 8128, 8192, -8192, INT32_MIN};
    bool gathers = x86_rows[inst.op].flags & GATHERS;
    for (int n = 0; n < (gathers ? 32 : 16) * 3; n++) {
        inst.rm.base = (uint8_t)(n % 16);
        inst.rm.index = (uint8_t)(gathers  ? XMM0 + n % 32
                                  : n < 16 ? NO_INDEX
                                           : (n * 5 + n / 16) % 16);
        inst.rm.scale = (uint8_t)(inst.rm.index == NO_INDEX ? 1 : 1 << (n + n / 16) % 4);
        inst.rm.displacement = 0;
        check_unless_clashing(inst);
        inst.rm.displacement = displacements[n % COUNT_OF(displacements)];
        check_unless_clashing(inst);
    }
    try_registers(inst);
    if (!gathers) {
        inst.rm = (X86Operand){BASE_LITERAL, NO_INDEX, 1, inst.rm.broadcast, 64};
        check(inst);
    }
}

static void try_operands(X86Inst inst)
{
    const X86Row *row = &x86_rows[inst.op];
    inst.vvvv = (uint8_t)first_of(row->vvvv);
    inst.rm = x86_direct(RAX);
    if (row->rm != X86_MEM)
        try_registers(inst);
    /* A high register forces EVEX, which scales short displacements. */
    for (int high = 0; high <= has_evex(row) && row->memory; high++) {
        inst.reg = (uint8_t)(first_of(row->reg) + high * (count_of(row, row->reg) - 1));
        inst.rm = x86_at(RAX, 0);
        inst.rm.broadcast = false;
        if (!inst.zeroing || !(row->flags & STORES))
            try_addresses(inst);
        inst.rm.broadcast = true;
        if (high && row->flags & BROADCASTS)
            try_addresses(inst);
    }
}

static void try_modifiers(X86Inst inst)
{
    int flags = x86_rows[inst.op].flags;
    if (flags & CONDITIONAL) {
        for (inst.imm = 0; inst.imm < COUNT_OF(conditions); inst.imm++)
            if (conditions[inst.imm])
                try_operands(inst);
        return;
    }
    inst.imm = flags & IMM_REGISTER ? XMM0 + 13 : 5;
    inst.mask = flags & GATHERS ? K0 + 1 : 0;
    try_operands(inst);
    if (flags & IMM32) {
        static const int32_t edges[] = {127, 128, -128, -129, INT32_MIN};
        for (int i = 0; i < COUNT_OF(edges); i++) {
            inst.imm = edges[i];
            try_operands(inst);
        }
    }
    for (int mask = 1; mask < 8 && flags & MASKS; mask++) {
        inst.mask = (uint8_t)(K0 + mask);
        inst.zeroing = mask % 2 && !(flags & (STORES | GATHERS) && x86_rows[inst.op].memory);
        try_operands(inst);
    }
}

static bool takes_size(const X86Row *row, int size)
{
    if (row->w == X86_WS)
        return size <= 8;
    if (row->reg != X86_V && row->vvvv != X86_V && row->rm != X86_V)
        return size == (row->schemes == X86_LEGACY ? 4 : 16);
    int least = row->flags & FROM_64 ? 64 : row->flags & FROM_32 ? 32 : 16;
    return size >= least && (size < 64 || has_evex(row));
}

static void test_every_row(void **state)
{
    (void)state;
    for (int op = X86_NONE + 1; op < X86_ROW_COUNT; op++) {
        int sizes = 0;
        for (int size = 4; size <= 64; size *= 2) {
            if (!takes_size(&x86_rows[op], size))
                continue;
            try_modifiers((X86Inst){.op = (uint16_t)op, .size = (uint8_t)size});
            sizes++;
        }
        assert_int_not_equal(sizes, 0);
    }
}

static int length_of(X86Inst inst)
{
    uint8_t bytes[X86_MAX_LENGTH];
    return x86_encode(&inst, bytes).length;
}

static void test_short_forms_are_taken(void **state)
{
    (void)state;
    assert_int_equal(length_of((X86Inst){X86_ADD_IMM, 4, .rm = x86_direct(RCX), .imm = -128}), 3);
    assert_int_equal(length_of((X86Inst){X86_VADDPD, 32, XMM0, XMM0, .rm = x86_at(RAX, 0)}), 4);
    assert_int_equal(length_of((X86Inst){X86_VADDPD, 64, XMM0, XMM0, .rm = x86_at(RAX, 8128)}), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_row),
        cmocka_unit_test(test_short_forms_are_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
