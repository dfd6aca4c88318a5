/* The passes from tensor IR to tensor IR: what they make of small programs. Whether the results
 * are right is for the Python tests, which run them. */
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

#define LIST(...) ((Ints){(int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__}))})
#define NONE ((Ints){NULL, 0})
#define VALUES(...) COUNT_OF(((Value *[]){__VA_ARGS__})), ((Value *[]){__VA_ARGS__})
#define ATTRS(...) COUNT_OF(((Ints[]){__VA_ARGS__})), ((Ints[]){__VA_ARGS__})
#define TYPES(...) COUNT_OF(((TensorType[]){__VA_ARGS__})), ((TensorType[]){__VA_ARGS__})
#define F32(...) shaped(ELEMENT_F32, LIST(__VA_ARGS__))
#define I32(...) shaped(ELEMENT_I32, LIST(__VA_ARGS__))
#define FLOAT scalar_type(ELEMENT_F32)
#define INT scalar_type(ELEMENT_I32)

#define TARGET jit_target("x86-64-v3")

/* The program that the running test builds. */
static Arena *arena;
static Module *module;
static Builder builder;

static TensorType shaped(ElementType element, Ints dims)
{
    return tensor_type(arena, element, dims.count, dims.at);
}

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

static Value *add_op(OpSpec spec, int count, Value *const *operands, int attr_count,
                     const Ints *attrs)
{
    spec.operand_count = count;
    spec.operands = operands;
    spec.attr_count = attr_count;
    spec.attrs = attrs;
    return build_op(&builder, &spec)->results;
}

static OpSpec plain(Opcode code)
{
    return (OpSpec){.code = code};
}

static OpSpec typed(Opcode code, TensorType type)
{
    return (OpSpec){.code = code, .type = type};
}

static OpSpec with_regions(Opcode code, int count, Block *const *regions)
{
    return (OpSpec){.code = code, .region_count = count, .regions = regions};
}

static Value *integer(int number)
{
    return build_integer(&builder, ELEMENT_I32, number);
}

static Value *real(float number)
{
    OpSpec spec = typed(OP_CONSTANT, FLOAT);
    spec.data = arena_copy(arena, &number, 1, sizeof number);
    return build_op(&builder, &spec)->results;
}

static Value *unary(Opcode code, Value *x)
{
    return build_unary(&builder, code, x);
}

static Value *binary(Opcode code, Value *a, Value *b)
{
    return build_binary(&builder, code, a, b);
}

static Value *broadcast(Value *x, TensorType type, Ints dims)
{
    return add_op(typed(OP_BROADCAST, type), VALUES(x), ATTRS(dims));
}

static Value *transpose(Value *x)
{
    return add_op(plain(OP_TRANSPOSE), VALUES(x), ATTRS(LIST(1, 0)));
}

static Value *dot(Value *a, int a_dim, Value *b, int b_dim)
{
    return add_op(typed(OP_DOT, FLOAT), VALUES(a, b), ATTRS(NONE, NONE, LIST(a_dim), LIST(b_dim)));
}

static Value *call(Function *callee, Value *x)
{
    return add_op((OpSpec){.code = OP_CALL, .callee = callee}, VALUES(x), 0, NULL);
}

static Block *combining(Opcode code)
{
    Region region = enter(TYPES(FLOAT, FLOAT));
    return leave(region, VALUES(binary(code, &region.arguments[1], &region.arguments[0])));
}

static Value *reduce(Value *x, Opcode code, Ints dims)
{
    Block *region = combining(code);
    return add_op(with_regions(OP_REDUCE, 1, &region), VALUES(x, real(0)), ATTRS(dims));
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
    return add_op(with_regions(OP_WHILE, 2, regions), 3, loop->initials, 0, NULL) + 1;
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

static const Op *under_reshape(const Value *value, Opcode code)
{
    return made_by(made_by(value, OP_RESHAPE)->operands[0], code);
}

static void assert_ints(Ints got, Ints want)
{
    assert_int_equal(got.count, want.count);
    for (int i = 0; i < want.count; i++)
        assert_int_equal(got.at[i], want.at[i]);
}

static void assert_shape(const Value *value, Ints dims)
{
    assert_ints((Ints){value->type.dims, value->type.rank}, dims);
}

static void assert_argument(const Value *value, int index)
{
    assert_ptr_equal(value, &entry()->arguments[index]);
}

static void assert_view(const Value *value, int argument, Ints strides, int64_t offset)
{
    const Op *view = made_by(value, OP_VIEW);
    assert_argument(view->operands[0], argument);
    assert_ints(view->attrs[VIEW_STRIDES], strides);
    assert_int_equal(op_number(view, VIEW_OFFSET), offset);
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
    return add_op(with_regions(OP_CASE, 1, &branch), 1, &index, 0, NULL);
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

static void inlined_op_without_a_file_takes_the_location_of_its_call(void)
{
    static const Location own = {"callee.py", 1};
    static const Location site = {"caller.py", 2};
    Value *x = begin(TYPES(FLOAT));
    Value *sine = unary(OP_SIN, x);
    builder.location = &own;
    Function *callee = end(VALUES(unary(OP_COS, sine)));
    x = begin(TYPES(FLOAT));
    builder.location = &site;
    const Op *cosine = made_by(optimise(VALUES(call(callee, x)))[0], OP_COS);
    assert_ptr_equal(cosine->location, &own);
    assert_ptr_equal(made_by(cosine->operands[0], OP_SIN)->location, &site);
}

static void views_compose(void)
{
    Value *x = begin(TYPES(F32(6, 8)));
    Value *reversed = add_op(plain(OP_REVERSE), VALUES(transpose(x)), ATTRS(LIST(0)));
    Value *sliced =
        add_op(plain(OP_SLICE), 1, &reversed, ATTRS(LIST(1, 2), LIST(8, 6), LIST(3, 2)));
    Value *flat = build_reshape(&builder, transpose(x), 1, LIST(48).at);
    Value *const *results = optimise(VALUES(sliced, transpose(transpose(x)), flat));
    assert_view(results[0], 0, LIST(-3, 16), 22);
    assert_argument(results[1], 0);
    under_reshape(results[2], OP_VIEW);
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

static void slice_picks_a_piece_of_a_concatenate_or_a_pad(void)
{
    Value *x = begin(TYPES(F32(4, 3), F32(4, 5)));
    Value *joined = add_op(plain(OP_CONCATENATE), VALUES(&x[0], &x[1]), ATTRS(LIST(1)));
    Value *padded =
        add_op(plain(OP_PAD), VALUES(&x[0], real(0)), ATTRS(LIST(1, 2), LIST(1, 3), LIST(0, 0)));
    Value *const *results = optimise(
        VALUES(add_op(plain(OP_SLICE), 1, &joined, ATTRS(LIST(1, 4), LIST(4, 7), LIST(1, 1))),
               add_op(plain(OP_SLICE), 1, &padded, ATTRS(LIST(1, 2), LIST(5, 5), LIST(1, 1)))));
    assert_view(results[0], 1, LIST(5, 1), 6);
    assert_argument(results[1], 0);
}

static void negative_padding_slices(void)
{
    Value *x = begin(TYPES(F32(5)));
    Value *padded = add_op(plain(OP_PAD), VALUES(x, real(0)), ATTRS(LIST(-2), LIST(-1), LIST(2)));
    const Op *overlay = made_by(optimise(1, &padded)[0], OP_OVERLAY);
    assert_ints(overlay->attrs[OVERLAY_STARTS], LIST(1));
    assert_ints(overlay->attrs[OVERLAY_STEPS], LIST(3));
    assert_view(overlay->operands[1], 0, LIST(1), 1);
    assert_shape(overlay->operands[1], LIST(3));
}

static void entry_takes_and_yields_arrays_in_their_layouts(void)
{
    Port port = {.rank = 3, .minor_to_major = LIST(0, 2, 1).at};
    module->signature = (Signature){1, 1, &port, .results = &port};
    Value *x = begin(TYPES(F32(2, 3, 4)));
    Value *const *results = optimise(VALUES(x));
    assert_shape(entry()->arguments, LIST(3, 4, 2));
    assert_argument(results[0], 0);
}

static void empty_operands_leave_only_splats(void)
{
    Value *x = begin(TYPES(F32(0, 4)));
    Value *const *results =
        optimise(VALUES(reduce(x, OP_ADD, LIST(0)), dot(x, 0, x, 0), transpose(x)));
    made_by(made_by(results[0], OP_VIEW)->operands[0], OP_CONSTANT);
    made_by(made_by(results[1], OP_VIEW)->operands[0], OP_CONSTANT);
    made_by(results[2], OP_CONSTANT);
}

static void work_moves_before_a_repeating_view(void)
{
    Value *x = begin(TYPES(F32(30), FLOAT));
    Value *rows = broadcast(&x[0], F32(20, 30), LIST(1));
    Value *splat = unary(OP_EXP, broadcast(&x[1], F32(20, 30), NONE));
    Value *const *results = optimise(VALUES(binary(OP_DIVIDE, rows, splat)));
    const Op *divide = made_by(made_by(results[0], OP_VIEW)->operands[0], OP_DIVIDE);
    assert_argument(divide->operands[0], 0);
    assert_argument(made_by(divide->operands[1], OP_EXP)->operands[0], 1);
}

static void only_exact_identities_apply(void)
{
    Value *x = begin(TYPES(F32(9), I32(9)));
    Value *const *results =
        optimise(VALUES(binary(OP_MULTIPLY, real(1), &x[0]), binary(OP_ADD, &x[1], integer(0)),
                        binary(OP_ADD, &x[0], real(0)), binary(OP_MULTIPLY, &x[0], real(0)),
                        binary(OP_SUBTRACT, &x[0], &x[0]), binary(OP_ADD, real(0), &x[0])));
    assert_argument(results[0], 0);
    assert_argument(results[1], 1);
    made_by(results[2], OP_ADD);
    made_by(results[3], OP_MULTIPLY);
    made_by(results[4], OP_SUBTRACT);
    assert_ptr_equal(results[5], results[2]);
}

static void only_a_known_combiner_is_unordered(void)
{
    Value *x = begin(TYPES(F32(5, 7)));
    Value *const *results =
        optimise(VALUES(reduce(x, OP_MAXIMUM, LIST(1)), reduce(x, OP_SUBTRACT, LIST(1))));
    assert_int_equal(op_number(made_by(results[0], OP_REDUCE_UNORDERED), REDUCE_COMBINER),
                     COMBINE_MAXIMUM);
    made_by(results[1], OP_REDUCE);
}

static void long_sums_go_in_blocks(void)
{
    Value *x = begin(TYPES(F32(1 << 20), F32(2048, 100), F32(100003)));
    Value *const *results =
        optimise(VALUES(reduce(&x[0], OP_ADD, LIST(0)), reduce(&x[1], OP_ADD, LIST(0)),
                        reduce(&x[2], OP_ADD, LIST(0))));
    assert_shape(made_by(made_by(results[0], OP_REDUCE_UNORDERED)->operands[0], OP_REDUCE_UNORDERED)
                     ->operands[0],
                 LIST(256, 4096));
    assert_shape(made_by(made_by(results[1], OP_REDUCE_UNORDERED)->operands[0], OP_REDUCE_UNORDERED)
                     ->operands[0],
                 LIST(8, 256, 100));
    made_by(results[2], OP_ADD); /* a prime length leaves a remainder */
}

static Value *prefix_sums(Value *x, float initial)
{
    Block *region = combining(OP_ADD);
    return add_op(with_regions(OP_REDUCE_WINDOW, 1, &region), VALUES(x, real(initial)),
                  ATTRS(LIST(9), LIST(1), LIST(1), LIST(1), LIST(8), LIST(0)));
}

static void prefix_window_is_a_scan_if_padding_is_harmless(void)
{
    Value *x = begin(TYPES(F32(9)));
    Value *const *results = optimise(VALUES(prefix_sums(x, 0), prefix_sums(x, 1)));
    made_by(results[0], OP_SCAN);
    made_by(results[1], OP_REDUCE_UNORDERED);
}

static void products_take_the_form_that_suits_them(void)
{
    Value *x = begin(TYPES(F32(200, 300), F32(200, 100), F32(300), F32(100, 20)));
    Value *const *results =
        optimise(VALUES(dot(transpose(&x[0]), 1, &x[1], 0), dot(&x[0], 1, &x[2], 0),
                        dot(&x[1], 1, &x[3], 0), transpose(dot(&x[3], 0, &x[1], 1))));
    const Op *packed = under_reshape(results[0], OP_MATMUL);
    assert_true(op_number(packed, MATMUL_LHS_TRANSPOSED));
    assert_argument(made_by(packed->operands[0], OP_RESHAPE)->operands[0], 0);
    assert_shape(made_by(packed->operands[1], OP_STORE)->results, LIST(1, 7, 200, 16));
    assert_int_equal(op_number(made_by(results[1], OP_REDUCE_UNORDERED), REDUCE_COMBINER),
                     COMBINE_DOT);
    const Op *unpacked = under_reshape(results[2], OP_MATMUL);
    assert_argument(made_by(unpacked->operands[1], OP_RESHAPE)->operands[0], 3);
    assert_ptr_equal(results[3], results[2]);
}

static void constant_start_makes_a_view(void)
{
    Value *x = begin(TYPES(F32(10, 10)));
    Value *row = binary(OP_ADD, integer(1), integer(2));
    Value *slice = add_op(plain(OP_DYNAMIC_SLICE), VALUES(x, row, integer(99)), ATTRS(LIST(2, 4)));
    assert_view(optimise(1, &slice)[0], 0, LIST(10, 1), 36);
}

static Value *add_box(Value *x, Value *update, int corner)
{
    Value *start = broadcast(integer(corner), I32(1), NONE);
    Value *indices = add_op(plain(OP_CONCATENATE), VALUES(start, start), ATTRS(LIST(0)));
    Block *region = combining(OP_ADD);
    return add_op(with_regions(OP_SCATTER, 1, &region), VALUES(x, indices, update),
                  ATTRS(LIST(0, 1), NONE, NONE, NONE, LIST(0, 1), LIST(0)));
}

static void large_fixed_update_is_an_overlay(void)
{
    Value *x = begin(TYPES(F32(10, 10), F32(8, 8), F32(2, 2)));
    Value *const *results =
        optimise(VALUES(add_box(x, &x[1], 1), add_box(x, &x[2], 1), add_box(x, &x[1], 3)));
    const Op *sum = made_by(made_by(results[0], OP_OVERLAY)->operands[1], OP_ADD);
    assert_view(sum->operands[1], 0, LIST(10, 1), 11);
    assert_int_equal(op_number(made_by(results[1], OP_PUT), VIEW_OFFSET), 11);
    assert_argument(results[2], 0); /* it sticks out, and so is dropped */
}

static void counted_loop_loses_its_counters_and_invariants(void)
{
    Value *x = begin(TYPES(FLOAT, FLOAT));
    Loop loop = enter_loop(100, &x[0], integer(7));
    Value *term =
        binary(OP_DIVIDE, build_convert(&builder, loop.y, ELEMENT_F32), unary(OP_EXP, &x[1]));
    Value *carried =
        leave_loop(&loop, binary(OP_ADD, loop.x, term), binary(OP_SUBTRACT, loop.y, integer(3)));
    Value *const *results = optimise(VALUES(&carried[0], &carried[1]));
    const Op *counted = made_by(results[0], OP_FOR);
    assert_int_equal(counted->result_count, 1);
    assert_int_equal(count_in(counted->regions[0], OP_EXP), 0);
    assert_memory_equal(made_by(results[1], OP_CONSTANT)->data, &(int32_t){7 - 300}, 4);
}

static void large_result_of_small_operands_stays_in_its_loop(void)
{
    Value *x = begin(TYPES(F32(500, 500), F32(500)));
    Loop loop = enter_loop(100, &x[0], &x[1]);
    Value *table =
        binary(OP_ATAN2, broadcast(loop.y, x->type, LIST(0)), broadcast(loop.y, x->type, LIST(1)));
    Value *const *results =
        optimise(VALUES(leave_loop(&loop, binary(OP_ADD, loop.x, table), loop.y)));
    assert_int_equal(count_in(made_by(results[0], OP_FOR)->regions[0], OP_ATAN2), 1);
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

static Value *swap_and_sine(int trips, Value *x)
{
    Loop loop = enter_loop(trips, &x[0], &x[1]);
    return leave_loop(&loop, loop.y, unary(OP_SIN, loop.x));
}

static void short_loops_unroll(void)
{
    Value *x = begin(TYPES(FLOAT, FLOAT));
    Value *const *results =
        optimise(VALUES(swap_and_sine(0, x), swap_and_sine(1, x), swap_and_sine(5, x)));
    assert_argument(results[0], 0);
    assert_argument(results[1], 1);
    assert_argument(made_by(made_by(results[2], OP_SIN)->operands[0], OP_SIN)->operands[0], 1);
}

static Value *write_rows(int trips, bool backwards, bool reads, Value *row)
{
    Loop loop = enter_loop(trips, broadcast(real(0), F32(20, 3), NONE), row);
    Value *at = backwards ? binary(OP_SUBTRACT, integer(19), loop.i) : loop.i;
    Value *update = reads ? binary(OP_ADD, row, reduce(loop.x, OP_ADD, LIST(0, 1))) : row;
    Value *table = add_op(plain(OP_UPDATE_SLICE), VALUES(loop.x, update, at, integer(0)), 0, NULL);
    return leave_loop(&loop, table, loop.y);
}

static void fill_is_skipped_only_if_never_seen(void)
{
    Value *row = begin(TYPES(F32(1, 3)));
    Value *const *results =
        optimise(VALUES(write_rows(20, false, false, row), write_rows(20, true, false, row),
                        write_rows(19, false, false, row), write_rows(20, false, true, row)));
    for (int i = 0; i < 4; i++)
        made_by(made_by(results[i], OP_FOR)->operands[2], i < 2 ? OP_UNDEFINED : OP_VIEW);
}

static Value *choose(Value *index, Value *x)
{
    Block *branches[2];
    for (int i = 0; i < 2; i++) {
        Region region = enter(0, NULL);
        branches[i] = leave(region, VALUES(unary(i ? OP_SIN : OP_COS, x), x, unary(OP_EXP, x)));
    }
    return add_op(with_regions(OP_CASE, 2, branches), 1, &index, 0, NULL);
}

static void case_keeps_only_what_it_decides(void)
{
    Value *x = begin(TYPES(FLOAT, INT));
    Value *chosen = choose(&x[1], x);
    Value *const *results = optimise(VALUES(&chosen[0], &chosen[1], choose(integer(-4), x)));
    const Op *op = made_by(results[0], OP_CASE);
    assert_int_equal(op->result_count, 1);
    assert_int_equal(count_in(op->regions[0], OP_COS), 1);
    assert_argument(results[1], 0);
    made_by(results[2], OP_SIN);
}

static void only_a_multiply_with_one_user_is_fused(void)
{
    Value *x = begin(TYPES(F32(9), F32(9), FLOAT));
    Value *shared = binary(OP_MULTIPLY, &x[0], &x[1]);
    Value *const *results =
        optimise(VALUES(binary(OP_SUBTRACT, &x[1], binary(OP_MULTIPLY, &x[0], &x[2])),
                        binary(OP_ADD, &x[0], binary(OP_MULTIPLY, &x[2], &x[2])), shared,
                        binary(OP_ADD, shared, &x[0])));
    assert_argument(made_by(made_by(results[0], OP_FMA)->operands[1], OP_NEGATE)->operands[0], 2);
    made_by(results[1], OP_ADD);
    made_by(results[3], OP_ADD);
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
        PROGRAM_TEST(inlined_op_without_a_file_takes_the_location_of_its_call),
        PROGRAM_TEST(views_compose),
        PROGRAM_TEST(composed_patterns_reach_the_same_elements),
        PROGRAM_TEST(slice_picks_a_piece_of_a_concatenate_or_a_pad),
        PROGRAM_TEST(negative_padding_slices),
        PROGRAM_TEST(entry_takes_and_yields_arrays_in_their_layouts),
        PROGRAM_TEST(empty_operands_leave_only_splats),
        PROGRAM_TEST(work_moves_before_a_repeating_view),
        PROGRAM_TEST(only_exact_identities_apply),
        PROGRAM_TEST(only_a_known_combiner_is_unordered),
        PROGRAM_TEST(long_sums_go_in_blocks),
        PROGRAM_TEST(prefix_window_is_a_scan_if_padding_is_harmless),
        PROGRAM_TEST(products_take_the_form_that_suits_them),
        PROGRAM_TEST(constant_start_makes_a_view),
        PROGRAM_TEST(large_fixed_update_is_an_overlay),
        PROGRAM_TEST(counted_loop_loses_its_counters_and_invariants),
        PROGRAM_TEST(large_result_of_small_operands_stays_in_its_loop),
        PROGRAM_TEST(idle_carries_leave_deeply_nested_loops),
        PROGRAM_TEST(short_loops_unroll),
        PROGRAM_TEST(fill_is_skipped_only_if_never_seen),
        PROGRAM_TEST(case_keeps_only_what_it_decides),
        PROGRAM_TEST(only_a_multiply_with_one_user_is_fused),
        cmocka_unit_test(too_deep_a_chain_of_calls_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
