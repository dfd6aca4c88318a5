/* Comparisons, and the branches and selections that they steer. */
#include "emit/aarch64/emitter.h"

/* For vectors, `swaps` turns the comparison round, and K_NE and K_UNORDERED find the opposite. */
/* clang-format off */
static const struct {
    uint8_t integer, real, integers, reals;
    bool swaps;
} forms[] = {
    [K_EQ]        = {EQ, EQ, A64_V_CMEQ, A64_V_FCMEQ, false},
    [K_NE]        = {NE, NE, A64_V_CMEQ, A64_V_FCMEQ, false},
    [K_LT]        = {LT, MI, A64_V_CMGT, A64_V_FCMGT, true},
    [K_LE]        = {LE, LS, A64_V_CMGE, A64_V_FCMGE, true},
    [K_GT]        = {GT, GT, A64_V_CMGT, A64_V_FCMGT, false},
    [K_GE]        = {GE, GE, A64_V_CMGE, A64_V_FCMGE, false},
    [K_BELOW]     = {LO, 0,  A64_V_CMHI, 0,           true},
    [K_BELOW_EQ]  = {LS, 0,  A64_V_CMHS, 0,           true},
    [K_ABOVE]     = {HI, 0,  A64_V_CMHI, 0,           false},
    [K_ABOVE_EQ]  = {HS, 0,  A64_V_CMHS, 0,           false},
    [K_UNORDERED] = {0,  VS, 0,          A64_V_FCMEQ, false},
};
/* clang-format on */

/* A condition on the flags; or, if there is a register, on its being 0 (EQ) or not (NE). */
typedef struct {
    A64Condition condition;
    int reg;
    A64Shape shape;
} Test;

void a64_compare_number(Emitter *e, A64Shape shape, int reg, int64_t addend)
{
    a64_emit_with(e, addend < 0 ? A64_ADDS_IMM : A64_SUBS_IMM, shape, ZR, reg, 0,
                  addend < 0 ? -addend : addend);
}

static Test compare_scalars(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    KType type = e->insts[inst->args[0]].type;
    A64Shape shape = a64_shape(type);
    int a = a64_arg(e, value, 0);
    int b = a64_arg(e, value, 1);
    if (k_kind_is_float(type.kind)) {
        a64_emit(e, b == ZR ? A64_FCMP_ZERO : A64_FCMP, shape, 0, a, b == ZR ? 0 : b);
        return (Test){forms[inst->imm].real, NO_REGISTER, shape};
    }
    Test test = {forms[inst->imm].integer, NO_REGISTER, shape};
    if (b != ZR)
        a64_emit(e, A64_SUBS, shape, ZR, a, b);
    else if (test.condition <= NE && is_zero(&e->insts[inst->args[1]]))
        test.reg = a;
    else
        a64_compare_number(e, shape, a, e->insts[inst->args[1]].imm);
    return test;
}

static Test test_any(Emitter *e, KValue value)
{
    int mask = a64_arg(e, value, 0);
    int pairs = ra_temporary(e->allocator, BANK_VECTOR);
    a64_emit(e, A64_V_UMAXP, A64_4S, pairs, mask, mask);
    a64_emit(e, A64_FMOV_OUT, A64_X, X16, pairs, 0);
    return (Test){NE, X16, A64_X};
}

static Test test_of(Emitter *e, KValue condition)
{
    const KInst *inst = &e->insts[condition];
    if (!e->selection[condition].folded)
        return (Test){NE, ra_use(e->allocator, condition), A64_W};
    if (inst->op != K_XOR)
        return inst->op == K_ANY ? test_any(e, condition) : compare_scalars(e, condition);
    Test test = test_of(e, inst->args[0]);
    test.condition ^= 1;
    return test;
}

static A64Condition in_flags(Emitter *e, Test test)
{
    if (test.reg != NO_REGISTER)
        a64_compare_number(e, test.shape, test.reg, 0);
    return test.condition;
}

void a64_branch(Emitter *e, KValue condition, bool when, Site label)
{
    Test test = test_of(e, condition);
    test.condition ^= !when;
    if (test.reg == NO_REGISTER)
        a64_refer(&e->as, A64_B_IF, 8, test.condition, label);
    else
        a64_refer(&e->as, test.condition == EQ ? A64_CBZ : A64_CBNZ, test.shape.lane, test.reg,
                  label);
}

/* Two numbers are ordered if one is at least the other. */
static void find_ordered(Emitter *e, A64Shape shape, int result, int a, int b, int spare)
{
    a64_emit(e, A64_V_FCMGT, shape, spare, b, a);
    a64_emit(e, A64_V_FCMGE, shape, result, a, b);
    a64_emit(e, A64_V_ORR, shape, result, result, spare);
}

static void compare_vectors(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Shape shape = a64_shape(inst->type);
    bool real = k_kind_is_float(e->insts[inst->args[0]].type.kind);
    int a = a64_arg(e, value, forms[inst->imm].swaps);
    int b = a64_arg(e, value, !forms[inst->imm].swaps);
    bool takes_two = inst->imm == K_UNORDERED && a != b;
    int spare = takes_two ? ra_temporary(e->allocator, BANK_VECTOR) : NO_REGISTER;
    int result = ra_result(e->allocator, value);
    if (takes_two)
        find_ordered(e, shape, result, a, b, spare);
    else
        a64_emit(e, real ? forms[inst->imm].reals : forms[inst->imm].integers, shape, result, a, b);
    if (inst->imm == K_NE || inst->imm == K_UNORDERED)
        a64_emit(e, A64_V_MVN, shape, result, result, 0);
}

void a64_compare(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    if (inst->type.lanes > 1) {
        compare_vectors(e, value);
        return;
    }
    Test test = inst->op == K_ANY ? test_any(e, value) : compare_scalars(e, value);
    A64Condition fails = in_flags(e, test) ^ 1;
    a64_emit_with(e, A64_CSINC, A64_W, ra_result(e->allocator, value), ZR, ZR, fails);
}

/* Each instruction overwrites one of the three args, so the one whose register is free goes. */
static void choose_lanes(Emitter *e, KValue value)
{
    static const struct {
        uint8_t op, n, m;
    } over[] = {{A64_V_BSL, 1, 2}, {A64_V_BIF, 2, 0}, {A64_V_BIT, 1, 0}};
    const KInst *inst = &e->insts[value];
    int best = 0;
    for (int i = 1; i < 3; i++)
        if (ra_reusability(e->allocator, value, inst->args[i]) >
            ra_reusability(e->allocator, value, inst->args[best]))
            best = i;
    int n = a64_arg(e, value, over[best].n);
    int m = a64_arg(e, value, over[best].m);
    a64_emit(e, over[best].op, a64_shape(inst->type),
             ra_result_over(e->allocator, value, inst->args[best]), n, m);
}

void a64_choose(Emitter *e, KValue value)
{
    const KInst *inst = &e->insts[value];
    A64Shape shape = a64_shape(inst->type);
    if (inst->type.lanes == 1) {
        A64Condition condition = in_flags(e, test_of(e, inst->args[0]));
        int a = a64_arg(e, value, 1);
        int b = a64_arg(e, value, 2);
        a64_emit_with(e, is_general(inst->type) ? A64_CSEL : A64_FCSEL, shape,
                      ra_result(e->allocator, value), a, b, condition);
    } else if (a64_has_immediate(e, value, 2)) {
        int mask = a64_arg(e, value, 0);
        int a = a64_arg(e, value, 1);
        a64_emit(e, A64_V_AND, shape, ra_result(e->allocator, value), a, mask);
    } else {
        choose_lanes(e, value);
    }
}
