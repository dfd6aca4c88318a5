/* The passes, on programs that are too large to write out: long chains of calls, deep nests of
 * loops and random views. Small programs are files in tests/passes/. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "jit.h"
#include "passes/passes.h"
#include "tensor/builder.h"
#include "tensor/strided.h"

#define VALUES(...) COUNT_OF(((Value *[]){__VA_ARGS__})), ((Value *[]){__VA_ARGS__})
#define TYPES(...) COUNT_OF(((TensorType[]){__VA_ARGS__})), ((TensorType[]){__VA_ARGS__})
#define FLOAT scalar_type(ELEMENT_F32)
#define INT scalar_type(ELEMENT_I32)

#define TARGET jit_target("x86-64-v3")

/* The program that the running test builds. */
static Arena *arena;
static Module *module;
static Builder builder;

static Value *begin(int count, const TensorType *types)
{
    builder = begin_function(arena, "f", count, types);
    return builder.block->arguments;
}

static Function *end(int count, Value *const *yields)
{
    set_yields(&builder, builder.block, count, yields);
    module_add(arena, module, builder.function);
    return builder.function;
}

/* A region that is being filled. */
typedef struct {
    Block *outer;
    Value *arguments;
} Region;

static Region enter(int count, const TensorType *types)
{
    Block *outer = builder.block;
    builder.block = new_region(&builder, count, types);
    return (Region){outer, builder.block->arguments};
}

static Block *leave(Region region, int count, Value *const *yields)
{
    Block *block = builder.block;
    set_yields(&builder, block, count, yields);
    builder.block = region.outer;
    return block;
}

static Value *add_op(OpSpec spec, int count, Value *const *operands)
{
    spec.operand_count = count;
    spec.operands = operands;
    return build_op(&builder, &spec)->results;
}

static OpSpec with_regions(Opcode code, int count, Block *const *regions)
{
    return (OpSpec){.code = code, .region_count = count, .regions = regions};
}

static Value *integer(int number)
{
    return build_integer(&builder, ELEMENT_I32, number);
}

static Value *unary(Opcode code, Value *x)
{
    return build_unary(&builder, code, x);
}

static Value *binary(Opcode code, Value *a, Value *b)
{
    return build_binary(&builder, code, a, b);
}

static Value *call(Function *callee, Value *x)
{
    return add_op((OpSpec){.code = OP_CALL, .callee = callee}, VALUES(x));
}

/* A while as JAX writes a counted one. Its carries are the counter, `x` and `y`. */
typedef struct {
    Value *initials[3];
    Block *condition;
    Region body;
    Value *i, *x, *y; /* in the body */
} Loop;

static Loop enter_loop(int trips, Value *x, Value *y)
{
    Loop loop = {.initials = {integer(0), x, y}};
    Region condition = enter(TYPES(INT, x->type, y->type));
    Value *below = build_compare(&builder, DIRECTION_LT, condition.arguments, integer(trips));
    loop.condition = leave(condition, 1, &below);
    loop.body = enter(TYPES(INT, x->type, y->type));
    loop.i = &loop.body.arguments[0];
    loop.x = &loop.body.arguments[1];
    loop.y = &loop.body.arguments[2];
    return loop;
}

/* Returns the results for `x` and `y`. */
static Value *leave_loop(const Loop *loop, Value *x, Value *y)
{
    Value *next[] = {binary(OP_ADD, loop->i, integer(1)), x, y};
    Block *regions[] = {loop->condition, leave(loop->body, 3, next)};
    return add_op(with_regions(OP_WHILE, 2, regions), 3, loop->initials) + 1;
}

static void advance(const Module *next)
{
    module = (Module *)next;
    verify_module(arena, module);
}

static const Block *entry(void)
{
    return module->functions.at[module->functions.count - 1]->body;
}

/* Ends the entry, and takes the module through all the passes. Returns the entry's results. */
static Value *const *optimise(int count, Value *const *yields)
{
    end(count, yields);
    advance(module);
    advance(inline_calls(arena, module, TARGET));
    advance(expand(arena, module, TARGET));
    advance(simplify(arena, module, TARGET));
    advance(fuse_multiply_adds(arena, module, TARGET));
    return entry()->yields;
}

/* With OP_COUNT, counts every op. */
static int count_in(const Block *block, Opcode code)
{
    int count = 0;
    for (int i = 0; i < block->ops.count; i++) {
        const Op *op = block->ops.at[i];
        count += code == OP_COUNT || op->code == code;
        for (int j = 0; j < op->region_count; j++)
            count += count_in(op->regions[j], code);
    }
    return count;
}

static int count_ops(Opcode code)
{
    int count = 0;
    for (int i = 0; i < module->functions.count; i++)
        count += count_in(module->functions.at[i]->body, code);
    return count;
}

static const Op *made_by(const Value *value, Opcode code)
{
    assert_string_equal(value->op ? op_info[value->op->code].name : "", op_info[code].name);
    return value->op;
}

static void assert_argument(const Value *value, int index)
{
    assert_ptr_equal(value, &entry()->arguments[index]);
}

static Function *negation(void)
{
    Value *x = begin(TYPES(FLOAT));
    return end(VALUES(unary(OP_NEGATE, x)));
}

static void long_chain_of_calls_is_inlined(void)
{
    Function *function = negation();
    for (int i = 0; i < 20000; i++) {
        Value *x = begin(TYPES(FLOAT));
        function = end(VALUES(call(function, unary(OP_SIN, x))));
    }
    advance(inline_calls(arena, module, TARGET));
    assert_int_equal(module->functions.count, 1);
    assert_int_equal(count_ops(OP_COUNT), 20001);
}

static void doubling_calls_stay_within_the_budget(void)
{
    Function *function = negation();
    for (int i = 0; i < 60; i++) {
        Value *x = begin(TYPES(FLOAT));
        function = end(VALUES(call(function, call(function, x))));
    }
    advance(inline_calls(arena, module, TARGET));
    assert_in_range(count_ops(OP_COUNT), 1000, 60000);
    assert_true(count_ops(OP_CALL) > 0);
}

static Value *in_branch(Function *callee, Value *x)
{
    Value *index = integer(0);
    Region region = enter(0, NULL);
    Block *branch = leave(region, VALUES(call(callee, x)));
    return add_op(with_regions(OP_CASE, 1, &branch), 1, &index);
}

static void inlining_keeps_nesting_within_the_limit(void)
{
    Function *function = negation();
    for (int i = 0; i < 3 * MAX_NESTING; i++) {
        Value *x = begin(TYPES(FLOAT));
        function = end(VALUES(in_branch(function, x)));
    }
    advance(inline_calls(arena, module, TARGET));
    assert_in_range(module->functions.count, 3, 4);
}

static int64_t reached(const Strided *pattern, int64_t index)
{
    int64_t flat = pattern->offset;
    for (int d = pattern->rank - 1; d >= 0; d--) {
        flat += index % pattern->dims[d] * pattern->strides[d];
        index /= pattern->dims[d];
    }
    return flat;
}

static int64_t draw(uint64_t *seed, int low, int high)
{
    *seed = hash_mix(*seed, 1);
    return low + (int64_t)(*seed % (uint64_t)(high - low + 1));
}

/* Returns how many elements the pattern has. */
static int64_t draw_pattern(uint64_t *seed, Strided *pattern)
{
    int64_t count = 1;
    strided_point(pattern, draw(seed, 0, 30));
    for (int64_t rank = draw(seed, 0, 3); rank > 0; rank--) {
        int64_t size = draw(seed, 1, 5);
        strided_append(pattern, size, draw(seed, -6, 12));
        count *= size;
    }
    return count;
}

static void composed_patterns_reach_the_same_elements(void)
{
    uint64_t seed = 1;
    int composed_count = 0;
    for (int round = 0; round < 100000; round++) {
        Strided inner;
        Strided outer;
        Strided composed;
        Reach reach;
        int64_t inner_count = draw_pattern(&seed, &inner);
        int64_t count = draw_pattern(&seed, &outer);
        bool inside = true;
        for (int64_t i = 0; i < count && inside; i++)
            inside = reached(&outer, i) >= 0 && reached(&outer, i) < inner_count;
        Strided coalesced = inner;
        strided_coalesce(&coalesced);
        if (!inside || !strided_compose(&outer, &coalesced, &composed, &reach))
            continue;
        composed_count++;
        for (int64_t i = 0; i < count; i++)
            assert_int_equal(reached(&composed, i), reached(&inner, reached(&outer, i)));
    }
    assert_true(composed_count > 1000);
}

static Value *nest_loops(int depth, Value *x, Value *y, bool changes_y)
{
    Loop loop = enter_loop(100, x, y);
    if (depth == 1)
        return leave_loop(&loop, unary(OP_SIN, loop.x), changes_y ? unary(OP_COS, loop.y) : loop.y);
    Value *inner = nest_loops(depth - 1, loop.x, loop.y, changes_y);
    return leave_loop(&loop, &inner[0], &inner[1]);
}

static void idle_carries_leave_deeply_nested_loops(void)
{
    Value *x = begin(TYPES(FLOAT, FLOAT));
    Value *unchanged = nest_loops(200, &x[0], &x[1], false);
    Value *dead = nest_loops(200, &x[0], &x[1], true);
    Value *const *results = optimise(VALUES(&unchanged[0], &unchanged[1], &dead[0]));
    assert_int_equal(made_by(results[0], OP_FOR)->result_count, 1);
    assert_argument(results[1], 1);
    assert_int_equal(count_ops(OP_FOR), 400);
    assert_int_equal(count_ops(OP_COS), 0);
}

typedef struct {
    void (*run)(void);
} Program;

static void run_program(Arena *own_arena, void *program)
{
    arena = own_arena;
    module = NEW(arena, Module);
    ((Program *)program)->run();
}

static void run_in_arena(void **state)
{
    Error *error = arena_run(run_program, *state);
    if (error)
        fail_msg("%s", error->message);
}

static void nest_calls_too_deeply(void)
{
    Function *function = negation();
    for (int i = 0; i < 5000; i++) {
        Value *x = begin(TYPES(FLOAT));
        function = end(VALUES(call(function, call(function, x))));
    }
    inline_calls(arena, module, TARGET);
}

static void too_deep_a_chain_of_calls_is_an_error(void **state)
{
    (void)state;
    Error *error = arena_run(run_program, &(Program){nest_calls_too_deeply});
    assert_non_null(error);
    assert_non_null(strstr(error->message, "calls nest more than 256 deep"));
    error_free(error);
}

#define PROGRAM_TEST(run)                          \
    {                                              \
#run, run_in_arena, NULL, NULL, &(Program) \
        {                                          \
            run                                    \
        }                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROGRAM_TEST(long_chain_of_calls_is_inlined),
        PROGRAM_TEST(doubling_calls_stay_within_the_budget),
        PROGRAM_TEST(inlining_keeps_nesting_within_the_limit),
        PROGRAM_TEST(composed_patterns_reach_the_same_elements),
        PROGRAM_TEST(idle_carries_leave_deeply_nested_loops),
        cmocka_unit_test(too_deep_a_chain_of_calls_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
