/* Compiles and runs one elementwise operation over arrays, for the tests of element code. */
#include "elements.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jit.h"
#include "runtime/processor.h"

enum { CONSTANT_SAMPLES = 32 };

/* One way to compile an operation. */
typedef struct {
    const char *target;
    int lanes;
    int first_constant, constant_count; /* which operands */
    int step;                           /* with constants: only every so many elements run */
} Way;

typedef struct {
    Operation operation;
    const Operands *operands;
    Way way;
    Jit *jit;
} Run;

int make_operands(void **state)
{
    *state = calloc(1, sizeof(Operands));
    return *state ? 0 : -1;
}

int free_operands(void **state)
{
    free(*state);
    return 0;
}

static int part_count(ElementType type)
{
    return element_is(type, CLASS_COMPLEX) ? 2 : 1;
}

void pack_element(ElementType type, Element element, void *bytes)
{
    int size = element_bytes(part_element(type));
    for (int part = 0; part < part_count(type); part++)
        memcpy((char *)bytes + part * size, &element.parts[part], size);
}

static Element unpack_element(ElementType type, const char *bytes)
{
    Element element = {{0}};
    int size = element_bytes(part_element(type));
    for (int part = 0; part < part_count(type); part++)
        memcpy(&element.parts[part], bytes + part * size, size);
    return element;
}

static int arity(Operation operation)
{
    return op_info[operation.code].operand_count;
}

static ElementType stored_type(Operation operation)
{
    if (!operation.widened)
        return operation.to;
    return element_is_integer(operation.to) ? ELEMENT_I64 : ELEMENT_F32;
}

static KValue lower(KBuilder *k, Operation operation, const KValue *operands)
{
    Value operand = {.type.element = operation.from};
    Value result = {.type.element = operation.to};
    Ints attrs[] = {{&operation.attributes[0], 1}, {&operation.attributes[1], 1}};
    Op op = {.code = operation.code,
             .operands = (Value *[]){&operand, &operand, &operand},
             .results = &result,
             .attrs = attrs};
    KValue value = lower_elementwise(k, &op, operands);
    return convert_element(k, operation.to, stored_type(operation), value);
}

static KAccess access_to(KValue base, KValue index, ElementType type, int lanes, int active)
{
    return (KAccess){.base = base,
                     .index = index,
                     .scale = element_bytes(type),
                     .stride = element_bytes(type),
                     .lanes = lanes,
                     .active = active};
}

/* `arrays` are the results, and the operands one after another. */
static void build_step(KBuilder *k, const Run *run, const KValue *arrays, KValue index, int active)
{
    Operation operation = run->operation;
    Way way = run->way;
    KValue operands[3];
    for (int i = 0; i < arity(operation); i++) {
        KAccess access = access_to(arrays[1], index, operation.from, way.lanes, active);
        access.offset = i * run->operands->count * access.scale;
        operands[i] = load_element(k, operation.from, access);
    }
    for (int i = way.first_constant; i < way.first_constant + way.constant_count; i++) {
        char bytes[sizeof(Element)];
        pack_element(operation.from, run->operands->at[i][k_range(k, index).low], bytes);
        operands[i] = element_from_bytes(k, operation.from, bytes);
    }
    ElementType to = stored_type(operation);
    store_element(k, to, access_to(arrays[0], index, to, way.lanes, active),
                  lower(k, operation, operands));
}

static void compile(Arena *arena, void *context)
{
    Run *run = context;
    int count = run->operands->count;
    int lanes = run->way.lanes;
    KBuilder *k = k_builder(arena, jit_target(run->way.target));
    KValue arrays[2];
    int entry = k_begin_function(k, "map", 2, arrays);
    if (run->way.constant_count) {
        for (int i = 0; i < count; i += run->way.step)
            build_step(k, run, arrays, k_int(k, i), 1);
    } else {
        KValue end = k_int(k, count - count % lanes);
        build_step(k, run, arrays, k_begin_for(k, k_int(k, 0), end, lanes, 0, NULL), lanes);
        k_end_for(k, NULL);
        if (count % lanes)
            build_step(k, run, arrays, end, count % lanes);
    }
    k_end_function(k);
    run->jit = jit_finish(k, entry);
}

static void run_one_way(Operation operation, const Operands *operands, Way way, Element *results)
{
    Run run = {operation, operands, .way = way};
    jit_require(jit_target(way.target));
    jit_in_arena(compile, &run);

    int count = operands->count;
    int size = element_bytes(operation.from);
    int result_size = element_bytes(stored_type(operation));
    char *in = test_malloc(arity(operation) * count * size);
    char *out = test_malloc(count * result_size); /* its guard shows a store past the end */
    for (int i = 0; i < arity(operation) * count; i++)
        pack_element(operation.from, operands->at[i / count][i % count], in + i * size);

    unsigned mode = get_float_mode();
    set_float_mode(operation.flushing ? mode | FLUSH_DENORMALS : mode);
    int32_t status = jit_call(run.jit, out, in, NULL);
    set_float_mode(mode);
    assert_int_equal(status, STATUS_OK);

    for (int i = 0; i < count; i++)
        results[i] = unpack_element(stored_type(operation), out + i * result_size);
    test_free(in);
    test_free(out);
    jit_free(run.jit);
}

static Element last_results[MAX_SAMPLES];

const Element *run_on_scalars(Operation operation, const Operands *operands)
{
    jit_require(tested_target());
    run_one_way(operation, operands, (Way){.lanes = 1}, last_results);
    return last_results;
}

const Element *run_with_constant(Operation operation, const Operands *operands, int which)
{
    jit_require(tested_target());
    run_one_way(operation, operands, (Way){NULL, 1, which, 1, 1}, last_results);
    return last_results;
}

/* Which NaN an operation gives depends on the order of its operands in the instruction. */
static bool same_result(Operation operation, Element a, Element b)
{
    ElementType type = part_element(stored_type(operation));
    bool computed = operation.code != OP_BITCAST && element_is(type, CLASS_FLOAT);
    for (int part = 0; part < 2; part++) {
        bool both_nan = computed && element_bytes(type) >= 4 &&
                        isnan(real_value(type, a.parts[part])) &&
                        isnan(real_value(type, b.parts[part]));
        if (a.parts[part] != b.parts[part] && !both_nan)
            return false;
    }
    return true;
}

static void compare_with_scalars(Operation operation, const Operands *operands, Way way)
{
    static Element results[MAX_SAMPLES];
    run_one_way(operation, operands, way, results);
    for (int i = 0; i < operands->count; i += MAX(way.step, 1)) {
        if (same_result(operation, results[i], last_results[i]))
            continue;
        print_error("%d lanes and %d constants on %s differ from the scalar %" PRIx64 "\n",
                    way.lanes, way.constant_count, jit_target(way.target)->name,
                    last_results[i].parts[0]);
        expect(false, operation, operands, i, results[i]);
    }
}

const Element *run_every_way(Operation operation, const Operands *operands)
{
    const char *target = tested_target()->name;
    bool is_host = strcmp(target, HOST_TARGET) == 0;
    run_on_scalars(operation, operands);
    compare_with_scalars(operation, operands, (Way){target, .lanes = is_host ? 8 : 1});
    compare_with_scalars(operation, operands, (Way){target, .lanes = 4});
    compare_with_scalars(operation, operands, (Way){target, .lanes = 16});
    if (!is_host || operation.constants_may_differ)
        return last_results;

    /* An odd step, so that it falls on every row and column of a table of pairs. */
    int step = operands->count / CONSTANT_SAMPLES | 1;
    compare_with_scalars(operation, operands, (Way){NULL, 1, 0, arity(operation), step});
    for (int i = 0; arity(operation) > 1 && i < arity(operation); i++)
        compare_with_scalars(operation, operands, (Way){NULL, i ? 8 : 1, i, 1, step});
    return last_results;
}

static void lower_on_zeros(Arena *arena, void *context)
{
    const Operation *operation = context;
    KBuilder *k = k_builder(arena, jit_target(NULL));
    k_begin_function(k, "refused", 0, NULL);
    KValue zero = element_from_bytes(k, operation->from, &(Element){{0}});
    lower(k, *operation, (KValue[]){zero, zero, zero});
}

Error *lowering_error(Operation operation)
{
    return arena_run(lower_on_zeros, &operation);
}

static void print_element(const char *label, ElementType type, Element element)
{
    print_error("  %s %s", label, element_info[type].name);
    for (int part = 0; part < part_count(type); part++) {
        print_error(" 0x%" PRIx64, element.parts[part]);
        if (element_is_inexact(type) && !is_narrow_float(type))
            print_error(" (%.17Lg)", real_value(type, element.parts[part]));
    }
    print_error("\n");
}

void expect(bool holds, Operation operation, const Operands *operands, int index, Element got)
{
    if (holds)
        return;
    print_error("%s%s, element %d\n", op_info[operation.code].name,
                operation.flushing ? ", flushing" : "", index);
    for (int i = 0; i < arity(operation); i++)
        print_element("of", operation.from, operands->at[i][index]);
    print_element("gave", stored_type(operation), got);
    fail();
}

uint64_t real_bits(ElementType type, long double x)
{
    uint64_t bits = 0;
    if (part_element(type) == ELEMENT_F32)
        memcpy(&bits, &(float){(float)x}, sizeof(float));
    else
        memcpy(&bits, &(double){(double)x}, sizeof(double));
    return bits;
}

long double real_value(ElementType type, uint64_t bits)
{
    float single;
    double wide;
    memcpy(&single, &bits, sizeof single);
    memcpy(&wide, &bits, sizeof wide);
    return part_element(type) == ELEMENT_F32 ? single : wide;
}

long double unit_in_last_place(ElementType type, long double x)
{
    bool single = part_element(type) == ELEMENT_F32;
    long double size =
        fminl(fmaxl(fabsl(x), single ? FLT_MIN : DBL_MIN), single ? FLT_MAX : DBL_MAX);
    return ldexpl(single ? FLT_EPSILON : DBL_EPSILON, ilogbl(size));
}

void fill_real_pairs(Operands *operands, ElementType type, int count, const double *values)
{
    operands->count = count * count;
    for (int i = 0; i < operands->count; i++) {
        operands->at[0][i] = (Element){{real_bits(type, values[i / count])}};
        operands->at[1][i] = (Element){{real_bits(type, values[i % count])}};
    }
}

uint64_t next_sample(uint64_t *seed)
{
    *seed += 0x9e3779b97f4a7c15;
    return hash_mix(hash_mix(0, *seed), *seed >> 29);
}

double sample_between(uint64_t *seed, double low, double high)
{
    return low + (high - low) * ldexp((double)next_sample(seed), -64);
}
