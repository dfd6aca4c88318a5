/* Evaluates finished kernel IR, a lane at a time. */
#include "kernel_model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 UnsignedWide;

/* Lanes are sign-extended, and masks are 0 or 1. */
typedef struct {
    int64_t at[K_MAX_LANES];
} Lanes;

typedef struct {
    const KModule *module;
    const KInst *insts;
    Lanes *values;
    char *frame;
    int32_t status;
} Model;

static uint64_t as_unsigned(KKind kind, int64_t bits)
{
    return (uint64_t)bits & UINT64_MAX >> (64 - 8 * k_kind_bytes(kind));
}

static double as_float(KKind kind, int64_t bits)
{
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return kind == K_F32 ? narrow : wide;
}

static int64_t float_bits(KKind kind, long double number)
{
    int64_t bits = 0;
    if (kind == K_F32)
        memcpy(&bits, &(float){(float)number}, sizeof(float));
    else
        memcpy(&bits, &(double){(double)number}, sizeof(double));
    return bits;
}

static double from_half(int64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

static int64_t to_half(double x)
{
    double size = fmin(fabs(x), 65536);
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    int64_t bits = (exponent + 14) * 1024 + (int64_t)nearbyint(ldexp(size, 10 - exponent));
    return bits | (signbit(x) ? 0x8000 : 0);
}

/* F32 results may pass through F64, which is wide enough to round these operations only once. */
static double float_lane(KOp op, KKind kind, double a, double b, double c)
{
    /* clang-format off */
    switch (op) {
    case K_ADD: return a + b;
    case K_SUB: return a - b;
    case K_MUL: return a * b;
    case K_DIV: return a / b;
    case K_NEG: return -a;
    case K_ABS: return fabs(a);
    case K_MIN: return a < b ? a : b;
    case K_MAX: return a > b ? a : b;
    case K_FMA: return kind == K_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case K_SQRT: return sqrt(a);
    case K_FLOOR: return floor(a);
    case K_CEIL: return ceil(a);
    case K_TRUNC: return trunc(a);
    default: return nearbyint(a);
    }
    /* clang-format on */
}

static uint64_t integer_lane(KOp op, KKind kind, int64_t a, int64_t b)
{
    int width = 8 * k_kind_bytes(kind);
    uint64_t x = as_unsigned(kind, a), y = as_unsigned(kind, b);
    /* clang-format off */
    switch (op) {
    case K_ADD: return x + y;
    case K_SUB: return x - y;
    case K_MUL: return x * y;
    case K_NEG: return -x;
    case K_ABS: return a < 0 ? -x : x;
    case K_MIN: return a < b ? x : y;
    case K_MAX: return a > b ? x : y;
    case K_AND: return x & y;
    case K_OR: return x | y;
    case K_XOR: return x ^ y;
    case K_AND_NOT: return x & ~y;
    case K_UMIN: return x < y ? x : y;
    case K_UMAX: return x > y ? x : y;
    case K_SHL: return x << y;
    case K_SHR: return x >> y;
    case K_SAR: return (uint64_t)(a >> y);
    case K_MUL_HIGH: return (uint64_t)((Wide)a * b >> width);
    case K_UMUL_HIGH: return (uint64_t)((UnsignedWide)x * y >> width);
    case K_UMUL_HALVES: return (x & UINT32_MAX) * (y & UINT32_MAX);
    case K_MUL_PAIRS: return (uint64_t)((a >> 16) * (b >> 16) + (int16_t)a * (int16_t)b);
    case K_POPCOUNT: return (uint64_t)__builtin_popcountll(x);
    case K_CLZ: return (uint64_t)(x ? __builtin_clzll(x) - 64 + width : width);
    case K_SDIV: return (uint64_t)(a / b);
    case K_SREM: return (uint64_t)(a % b);
    case K_UDIV: return x / y;
    default: return x % y;
    }
    /* clang-format on */
}

static bool compare(KPredicate predicate, KKind kind, int64_t a, int64_t b)
{
    long double x = k_kind_is_float(kind) ? as_float(kind, a) : (long double)a;
    long double y = k_kind_is_float(kind) ? as_float(kind, b) : (long double)b;
    uint64_t u = as_unsigned(kind, a), v = as_unsigned(kind, b);
    bool answers[] = {
        [K_EQ] = x == y,
        [K_NE] = x != y,
        [K_LT] = x<y, [K_LE] = x <= y, [K_GT] = x> y,
        [K_GE] = x >= y,
        [K_BELOW] = u<v, [K_BELOW_EQ] = u <= v, [K_ABOVE] = u> v,
        [K_ABOVE_EQ] = u >= v,
        [K_UNORDERED] = isunordered(x, y),
    };
    return answers[predicate];
}

static int64_t convert(KOp op, KKind from, KKind to, int64_t x)
{
    /* clang-format off */
    switch (op) {
    case K_ZEXT: return (int64_t)as_unsigned(from, x);
    case K_INT_TO_FLOAT: return float_bits(to, (long double)x);
    case K_UINT_TO_FLOAT: return float_bits(to, (long double)as_unsigned(from, x));
    case K_FLOAT_TO_INT: return (int64_t)as_float(from, x);
    case K_FLOAT_TO_UINT: return (int64_t)(uint64_t)as_float(from, x);
    case K_FLOAT_RESIZE: return float_bits(to, as_float(from, x));
    case K_HALF_TO_FLOAT: return float_bits(to, from_half(x));
    case K_FLOAT_TO_HALF: return to_half(as_float(from, x));
    default: return x;
    }
    /* clang-format on */
}

static int64_t arg(const Model *m, const KInst *inst, int index, int lane)
{
    return m->values[inst->args[index]].at[lane];
}

static int64_t recast_lane(const Model *m, const KInst *inst, int i)
{
    int from = k_kind_bytes(m->insts[inst->args[0]].type.kind), to = k_kind_bytes(inst->type.kind);
    uint64_t bits = 0;
    for (int byte = (i + 1) * to - 1; byte >= i * to; byte--)
        bits = bits << 8 | ((uint64_t)arg(m, inst, 0, byte / from) >> byte % from * 8 & 0xff);
    return (int64_t)bits;
}

static int64_t compressed_lane(const Model *m, const KInst *inst, int i)
{
    for (int j = 0; j < inst->type.lanes; j++)
        if (arg(m, inst, 1, j) && i-- == 0)
            return arg(m, inst, 0, j);
    return 0;
}

static int64_t moved_lane(const Model *m, const KInst *inst, int i)
{
    int lanes = m->insts[inst->args[0]].type.lanes;
    uint64_t bits = 0;
    switch (inst->op) {
    case K_SPLAT:
        return arg(m, inst, 0, 0);
    case K_EXTRACT:
        return arg(m, inst, 0, (int)inst->imm);
    case K_INSERT:
        return i == inst->imm ? arg(m, inst, 1, 0) : arg(m, inst, 0, i);
    case K_HIGH:
        return arg(m, inst, 0, i + lanes / 2);
    case K_SHUFFLE:
        return arg(m, inst, (int)inst->lanes[i] / lanes, (int)inst->lanes[i] % lanes);
    case K_RECAST:
        return recast_lane(m, inst, i);
    case K_PERMUTE:
        return arg(m, inst, 0, (int)(arg(m, inst, 1, i) & (lanes - 1)));
    case K_LOOK_UP:
        return arg(m, inst, 0, i - i % K_BLOCK_BYTES + (int)arg(m, inst, 1, i));
    case K_COMPRESS:
        return compressed_lane(m, inst, i);
    case K_MASK_BITS:
    case K_ANY:
        for (int j = 0; j < lanes; j++)
            bits |= (uint64_t)arg(m, inst, 0, j) << j;
        return inst->op == K_ANY ? bits != 0 : (int64_t)bits;
    default:
        return arg(m, inst, i / lanes, i % lanes);
    }
}

static void *address(const Model *m, const KInst *inst, int bytes, int lane)
{
    bool gathers = inst->op == K_GATHER;
    int64_t offset = gathers || inst->op == K_LOAD_SPLAT ? 0 : lane * bytes;
    return (void *)(arg(m, inst, 0, 0) + arg(m, inst, 1, gathers ? lane : 0) * inst->scale +
                    inst->imm + offset);
}

static int64_t load(const Model *m, const KInst *inst, int lane)
{
    int bytes = k_kind_bytes(inst->type.kind);
    int64_t bits = 0;
    if (inst->args[2] && !arg(m, inst, 2, lane))
        return 0;
    memcpy(&bits, address(m, inst, bytes, lane), (size_t)bytes);
    return bits;
}

static void store(const Model *m, const KInst *inst)
{
    KType type = m->insts[inst->args[2]].type;
    int bytes = k_kind_bytes(type.kind);
    for (int i = 0; i < type.lanes; i++)
        if (!inst->args[3] || arg(m, inst, 3, i))
            memcpy(address(m, inst, bytes, i), &m->values[inst->args[2]].at[i], (size_t)bytes);
}

static int32_t call(const Model *m, const KInst *inst)
{
    int64_t x[6] = {0};
    for (int i = 0; i < inst->control->inputs.count; i++)
        x[i] = m->values[inst->control->inputs.at[i]].at[0];
    int64_t target = arg(m, inst, 0, 0);
    if (target < m->module->functions.count)
        return model_run(m->module, (int)target, x);
    int32_t (*foreign)(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t) = NULL;
    memcpy((void *)&foreign, &target, sizeof target);
    return foreign(x[0], x[1], x[2], x[3], x[4], x[5]);
}

static int64_t lane(const Model *m, const KInst *inst, int i)
{
    KOp op = inst->op;
    KKind kind = inst->type.kind, from = m->insts[inst->args[0]].type.kind;
    int64_t a = arg(m, inst, 0, i), b = arg(m, inst, 1, i), c = arg(m, inst, 2, i);
    if (op == K_CONSTANT)
        return inst->lanes ? inst->lanes[i] : inst->imm;
    if (op == K_FRAME || op == K_FUNCTION)
        return inst->imm + (op == K_FRAME ? (int64_t)m->frame : 0);
    if (op == K_CALL)
        return call(m, inst);
    if (k_op_is(op, K_ACCESSES_MEMORY))
        return load(m, inst, i);
    if (k_op_is(op, K_MOVES_LANES))
        return moved_lane(m, inst, i);
    if (k_op_is(op, K_CONVERTS))
        return convert(op, from, kind, a);
    if (op == K_SELECT)
        return a ? b : c;
    if (k_op_is(op, K_DOTS))
        return model_dot(op, a, b, c);
    if (op == K_COMPARE)
        return compare((KPredicate)inst->imm, from, a, b);
    if (!k_kind_is_float(kind) || k_op_is(op, K_ON_MASKS))
        return (int64_t)integer_lane(op, kind, a, b);
    return float_bits(
        kind, float_lane(op, kind, as_float(kind, a), as_float(kind, b), as_float(kind, c)));
}

static void compute(Model *m, KValue value)
{
    const KInst *inst = &m->insts[value];
    for (int i = 0; i < inst->type.lanes; i++) {
        int unused = 64 - 8 * k_kind_bytes(inst->type.kind);
        m->values[value].at[i] = (int64_t)((uint64_t)lane(m, inst, i) << unused) >> unused;
    }
}

static void assign(Model *m, const KValue *targets, KValues sources)
{
    Lanes *copies = calloc((size_t)sources.count + 1, sizeof *copies);
    for (int i = 0; i < sources.count; i++)
        copies[i] = m->values[sources.at[i]];
    for (int i = 0; i < sources.count; i++)
        m->values[targets[i]] = copies[i];
    free(copies);
}

static void run_block(Model *m, const KBlock *block);

static void run_loop(Model *m, const KInst *inst)
{
    const KControl *control = inst->control;
    const KBlock *first = &control->blocks[0];
    bool counted = inst->op == K_FOR;
    KValues carries = {counted ? first->parameters.at + 1 : first->parameters.at,
                       control->inputs.count, 0};
    assign(m, carries.at, control->inputs);
    for (int64_t i = arg(m, inst, 0, 0); !m->status; i += inst->imm) {
        if (counted)
            m->values[first->parameters.at[0]].at[0] = i;
        else
            run_block(m, first);
        if (counted ? i >= arg(m, inst, 1, 0) : !m->values[first->yields.at[0]].at[0])
            break;
        run_block(m, &control->blocks[!counted]);
        assign(m, carries.at, control->blocks[!counted].yields);
    }
    assign(m, control->results.at, carries);
}

static void run_block(Model *m, const KBlock *block)
{
    for (int i = 0; i < block->insts.count && !m->status; i++) {
        const KInst *inst = &m->insts[block->insts.at[i]];
        if (inst->op == K_IF) {
            const KBlock *taken = &inst->control->blocks[!arg(m, inst, 0, 0)];
            run_block(m, taken);
            assign(m, inst->control->results.at, taken->yields);
        } else if (inst->op == K_FOR || inst->op == K_WHILE) {
            run_loop(m, inst);
        } else if (inst->op == K_STORE || inst->op == K_STORE_MASKED) {
            store(m, inst);
        } else if (inst->op == K_CHECK) {
            m->status = (int32_t)arg(m, inst, 0, 0);
        } else if (inst->op != K_PREFETCH) {
            compute(m, block->insts.at[i]);
        }
    }
}

int32_t model_run(const KModule *module, int function, const int64_t *arguments)
{
    const KFunction *f = module->functions.at[function];
    Model m = {.module = module,
               .insts = f->insts.at,
               .values = calloc((size_t)f->insts.count, sizeof(Lanes)),
               .frame = calloc((size_t)f->frame_size + 1, 1)};
    for (KValue value = 1; value < f->insts.count; value++)
        if (m.insts[value].op == K_CONSTANT)
            compute(&m, value);
    for (int i = 0; i < f->body.parameters.count; i++)
        m.values[f->body.parameters.at[i]].at[0] = arguments[i];
    run_block(&m, &f->body);
    free(m.values);
    free(m.frame);
    return m.status;
}

int64_t model_dot(KOp op, int64_t a, int64_t b, int64_t c)
{
    if (op == K_DOT_HALVES)
        return (int32_t)(c + (int64_t)integer_lane(K_MUL_PAIRS, K_I32, a, b));
    for (int i = 0; i < 4; i++, a >>= 8, b >>= 8)
        c += (int64_t)(op == K_DOT_SIGNED ? (int8_t)a : (uint8_t)a) *
             (op == K_DOT_UNSIGNED ? (uint8_t)b : (int8_t)b);
    return (int32_t)c;
}
