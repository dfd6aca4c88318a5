/* Loops, branches, calls and kernels from the builder, run against plain C. */
#include "kernel_trial.h"

enum { MAX_LANES = 64, GRID = 37 };

static KValue with(KBuilder *k, KOp op, KValue x, int64_t bits)
{
    return k_binary(k, op, x, k_bits(k, k_type(k, x).kind, bits));
}

static KValue is_odd(KBuilder *k, KValue x)
{
    return k_compare(k, K_NE, with(k, K_AND, x, 1), k_bits(k, k_type(k, x).kind, 0));
}

static KValue word(KBuilder *k, KValue base, int index)
{
    return k_load(k, K_I64, k_at(base, 8 * index));
}

/* Counts each lane's Collatz steps. The carries are a tuple of wide values, and a mask that is
 * handed back in the other width. */
static void build_collatz(KBuilder *k, const KValue *arguments, void *context)
{
    int lanes = *(int *)context;
    KValue x = k_load(k, K_I64, trial_elements(arguments[0], 0, K_I64, lanes));
    KValue carries[2] = {k_tuple(k, x, k_splat(k, k_bits(k, K_I32, 0), lanes)),
                         k_splat(k, k_bits(k, K_MASK32, 1), lanes)};
    k_begin_while(k, 2, carries);
    k_while_test(k, k_any(k, carries[1]));
    x = k_field(k, carries[0], 0);
    KValue next =
        k_select(k, is_odd(k, x), with(k, K_ADD, with(k, K_MUL, x, 3), 1), with(k, K_SDIV, x, 2));
    KValue stepped = k_tuple(k, next, with(k, K_ADD, k_field(k, carries[0], 1), 1));
    carries[0] = k_select(k, carries[1], stepped, carries[0]);
    carries[1] = k_compare(k, K_NE, k_field(k, carries[0], 0), k_int(k, 1));
    k_poll(k);
    k_end_while(k, carries);
    k_store(k, trial_elements(arguments[1], 0, K_I32, lanes), k_field(k, carries[0], 1));
}

static void while_carries_tuples_and_masks(void **state)
{
    (void)state;
    int64_t starts[MAX_LANES];
    for (int i = 0; i < MAX_LANES; i++)
        starts[i] = 2 + 5 * i;
    for (int lanes = 1; lanes <= MAX_LANES; lanes *= lanes == 1 ? 4 : 2) {
        int32_t counts[MAX_LANES];
        Trial trial = {build_collatz, &lanes, .arguments = {starts, counts}};
        if (!trial_run(&trial))
            continue;
        assert_int_equal(trial.status, STATUS_OK);
        for (int i = 0; i < lanes; i++) {
            int count = 0;
            for (int64_t x = starts[i]; x != 1; count++)
                x = x % 2 ? 3 * x + 1 : x / 2;
            assert_int_equal(counts[i], count);
        }
        trial.stop = STATUS_CANCELLED;
        trial_run(&trial);
        assert_int_equal(trial.status, STATUS_CANCELLED);
    }
}

/* Swaps two carries each trip, through an if whose branches each yield a scalar and a vector. */
static void build_swaps(KBuilder *k, const KValue *arguments, void *context)
{
    int lanes = *(int *)context;
    KValue start = k_load(k, K_I64, trial_elements(arguments[0], 0, K_I64, lanes));
    KValue carries[3] = {start, k_splat(k, k_int(k, 5), lanes), word(k, arguments[0], 0)};
    KValue i = k_begin_for(k, k_int(k, -2), arguments[2], 3, 3, carries);
    KValue sum = k_binary(k, K_ADD, carries[0], carries[2]);
    k_begin_if(k, is_odd(k, i), false);
    k_else(k, 2, (KValue[]){i, sum});
    KValue yields[2] = {carries[1], carries[2]};
    k_end_if(k, yields);
    carries[0] = k_binary(k, K_XOR, carries[1], yields[1]);
    carries[1] = k_binary(k, K_ADD, yields[0], sum);
    k_end_for(k, carries);
    k_store(k, trial_elements(arguments[1], 0, K_I64, lanes), carries[0]);
}

static void for_and_if_join_scalars_with_vectors(void **state)
{
    (void)state;
    int64_t starts[MAX_LANES];
    for (int i = 0; i < MAX_LANES; i++)
        starts[i] = 7 + i * i;
    for (int lanes = 1; lanes <= MAX_LANES; lanes *= 4)
        for (intptr_t end = -3; end < 30; end += 4) {
            int64_t results[MAX_LANES];
            Trial trial = {build_swaps, &lanes, .arguments = {starts, results, (void *)end}};
            if (!trial_run(&trial))
                continue;
            for (int lane = 0; lane < lanes; lane++) {
                int64_t a = starts[lane];
                int64_t b = 5;
                for (int64_t i = -2; i < end; i += 3) {
                    int64_t sum = a + starts[0];
                    a = b ^ (i & 1 ? sum : starts[0]);
                    b = (i & 1 ? i : b) + sum;
                }
                assert_int_equal(results[lane], a);
            }
        }
}

/* Mixes a mask of each width with a scalar truth value, through an if that yields a tuple, inside
 * a loop of one trip. */
static void build_masks(KBuilder *k, const KValue *arguments, void *context)
{
    int lanes = *(int *)context;
    KValue x = k_load(k, K_I64, trial_elements(arguments[0], 0, K_I64, lanes));
    KValue wide = is_odd(k, x);
    KValue narrow = is_odd(k, k_convert(k, K_NARROW, K_I32, with(k, K_SHR, x, 1)));
    KValue flag = is_odd(k, arguments[2]);
    KValue both = k_tuple(k, wide, k_splat(k, k_float(k, K_F32, 0), lanes));
    k_begin_for(k, k_int(k, 0), k_int(k, 1), 1, 1, &both);
    k_begin_if(k, is_odd(k, with(k, K_SHR, arguments[2], 1)), false);
    both = k_tuple(k, k_select(k, flag, wide, narrow), k_float(k, K_F32, -1));
    k_else(k, 1, &both);
    KValue small = k_convert(k, K_INT_TO_FLOAT, K_F32, with(k, K_AND, x, 0xff));
    both = k_tuple(k, k_binary(k, K_XOR, k_compare(k, K_LT, narrow, wide), flag), small);
    k_end_if(k, &both);
    k_end_for(k, &both);
    KValue result = k_select(k, k_field(k, both, 0), k_field(k, both, 1), k_float(k, K_F32, 0.5));
    k_store(k, trial_elements(arguments[1], 0, K_F32, lanes), result);
}

static void masks_of_both_widths_mix(void **state)
{
    (void)state;
    int64_t input[MAX_LANES];
    for (int i = 0; i < MAX_LANES; i++)
        input[i] = 7 * i + 1;
    for (int lanes = 1; lanes <= MAX_LANES; lanes *= lanes == 1 ? 4 : 2)
        for (intptr_t flags = 0; flags < 4; flags++) {
            float output[MAX_LANES];
            Trial trial = {build_masks, &lanes, .arguments = {input, output, (void *)flags}};
            if (!trial_run(&trial))
                continue;
            for (int i = 0; i < lanes; i++) {
                bool wide = input[i] & 1;
                bool narrow = input[i] & 2;
                bool mask = flags & 2 ? (flags & 1 ? wide : narrow) : (narrow < wide) ^ (flags & 1);
                float value = flags & 2 ? -1 : (float)(input[i] & 0xff);
                assert_true(output[i] == (mask ? value : 0.5F));
            }
        }
}

/* Squares the word at its parameter. It is built on first use, in the middle of its caller. */
static int square_function(KBuilder *k)
{
    int function = k_find_function(k, "square");
    if (function >= 0)
        return function;
    KValue address;
    function = k_begin_function(k, "square", 1, &address);
    KValue x = word(k, address, 0);
    k_store(k, k_at(address, 0), k_binary(k, K_MUL, x, x));
    k_end_function(k);
    return function;
}

static KValue square(KBuilder *k, KValue x)
{
    KValue address = k_transient(k, 8);
    k_store(k, k_at(address, 0), x);
    k_call(k, square_function(k), 1, &address);
    return word(k, address, 0);
}

/* Each row is a launch that captures a value of every kind. */
static void build_launches(KBuilder *k, const KValue *arguments, void *context)
{
    (void)context;
    KValue snapshot = k_snapshot(k);
    KValue row = k_begin_for(k, k_int(k, 0), k_int(k, 3), 1, 0, NULL);
    KValue odd = is_odd(k, row);
    KValue narrow = k_convert(k, K_NARROW, K_I32, square(k, with(k, K_ADD, row, 2)));
    KValue single = k_convert(k, K_INT_TO_FLOAT, K_F32, narrow);
    KValue twice = k_convert(k, K_INT_TO_FLOAT, K_F64, with(k, K_MUL, row, 2));
    KValue line = k_binary(k, K_ADD, arguments[1], with(k, K_MUL, row, GRID * 8));
    KValue point = k_begin_kernel(k, GRID, 5);
    KAccess input = trial_elements(arguments[0], point, K_F64, 1);
    input.snapshot = snapshot;
    KValue x =
        k_fma(k, k_load(k, K_F64, input), twice, k_convert(k, K_FLOAT_RESIZE, K_F64, single));
    k_begin_if(k, odd, true);
    KValue count = k_binary(k, K_ADD, square(k, point), k_convert(k, K_SEXT, K_I64, narrow));
    KValue extra = k_convert(k, K_INT_TO_FLOAT, K_F64, count);
    k_else(k, 1, &extra);
    extra = twice;
    k_end_if(k, &extra);
    k_store(k, trial_elements(line, point, K_F64, 1), k_binary(k, K_ADD, x, extra));
    k_store(k, k_at(k_worker_scratch(k), 0), point);
    k_end_kernel(k);
    k_end_for(k, NULL);
    k_store(k, k_at(k_worker_scratch(k), 8), k_int(k, 42));
}

static void kernels_capture_and_call(void **state)
{
    (void)state;
    double input[GRID];
    double output[3][GRID];
    int64_t scratch[2];
    for (int i = 0; i < GRID; i++)
        input[i] = 0.5 * i;
    Trial trial = {build_launches, .arguments = {input, output}, .worker_scratch = scratch};
    if (!trial_run(&trial))
        return;
    for (int row = 0; row < 3; row++)
        for (int i = 0; i < GRID; i++) {
            int narrow = (row + 2) * (row + 2);
            double extra = row % 2 ? i * i + narrow : 2 * row;
            assert_true(output[row][i] == input[i] * 2 * row + narrow + extra);
        }
    assert_in_range(scratch[0], 1, GRID - 1);
    assert_int_equal(scratch[1], 42);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(while_carries_tuples_and_masks),
        cmocka_unit_test(for_and_if_join_scalars_with_vectors),
        cmocka_unit_test(masks_of_both_widths_mix),
        cmocka_unit_test(kernels_capture_and_call),
    };
    return RUN_ON_EACH_TARGET(tests, NULL, NULL);
}
