/* Runs on the caller's whole arrays. The executables' code is a jump to a C function here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "expect_error.h"
#include "format/convention.h"
#include "format/port.h"
#include "jump.h"
#include "sprat.h"

enum { ROWS = 4, COLUMNS = 6, SIZE = ROWS * COLUMNS, DEVICES = 4 };

static const int64_t whole[] = {ROWS, COLUMNS}, row_major[] = {1, 0}, column_major[] = {0, 1};
static int shard_size;

/* (a, b) gives (a + b in place of a, 2 * b). */
static int32_t add_and_double(RunContext *run, void *const *buffers, void *scratch)
{
    (void)run, (void)scratch;
    int32_t *a = buffers[0], *b = buffers[1], *doubled = buffers[3];
    for (int i = 0; i < shard_size; i++) {
        a[i] += b[i];
        doubled[i] = 2 * b[i];
    }
    return buffers[2] == a ? STATUS_OK : STATUS_IMPORT_FAILED;
}

static Error *try_create(const int64_t *layout, const Sharding *sharding, Executable **out)
{
    EntryFunction entry = add_and_double;
    uint8_t code[JUMP_BYTES];
    write_jump(code, entry);
    int64_t dims[] = {ROWS, COLUMNS};
    for (int d = 0; sharding && d < 2; d++)
        dims[d] /= sharding->tiles[d];
    shard_size = (int)(dims[0] * dims[1]);
    Port matrix = {ELEMENT_I32, 2, dims, layout, .alias = NO_ALIAS};
    Port ports[] = {matrix, matrix, matrix, matrix};
    ports[0].donated = true;
    ports[2].alias = 0;
    Sharding shardings[4];
    for (int i = 0; sharding && i < 4; i++)
        shardings[i] = *sharding;
    const char *names[] = {"state", "step", "", ""};
    ExecutableParts parts = {
        .name = "update",
        .target = HOST_TARGET,
        .device_count = sharding ? DEVICES : 1,
        .signature = {2, 2, ports, ports + 2, names, sharding ? shardings : NULL},
        .code = {code, sizeof code},
    };
    return executable_create(&parts, out);
}

static SpratLoadedExecutable *load(const int64_t *layout, const Sharding *sharding)
{
    Executable *executable = NULL;
    SpratLoadedExecutable *loaded = NULL;
    assert_null(try_create(layout, sharding, &executable));
    assert_null(sprat_load(executable, NULL, &loaded));
    sprat_executable_free(executable);
    return loaded;
}

typedef struct {
    int32_t data[4][SIZE];
    SpratArray arrays[4];
} Call;

static void prepare(Call *call)
{
    for (int i = 0; i < 4; i++) {
        call->arrays[i] = (SpratArray){"i32", 2, whole, call->data[i], sizeof call->data[i]};
        for (int j = 0; j < SIZE; j++)
            call->data[i][j] = i < 2 ? j * (1 + 99 * i) : -1;
    }
}

static Error *run(SpratLoadedExecutable *loaded, const Call *call)
{
    return sprat_run(loaded, call->arrays, 2, call->arrays + 2, 2);
}

static void check_results(const SpratArray *results)
{
    for (int j = 0; j < SIZE; j++) {
        assert_int_equal(((int32_t *)results[0].data)[j], 101 * j);
        assert_int_equal(((int32_t *)results[1].data)[j], 200 * j);
    }
}

static void check_every_way(SpratLoadedExecutable *loaded)
{
    Call call;
    prepare(&call);
    assert_null(run(loaded, &call));
    check_results(call.arrays + 2);
    assert_int_equal(call.data[0][5], 5); /* donated, but not given as the result */

    SpratResults *results = NULL;
    assert_null(sprat_call(loaded, call.arrays, 2, &results));

    prepare(&call);
    call.arrays[2] = call.arrays[0];
    assert_null(run(loaded, &call));
    check_results(call.arrays + 2);

    sprat_unload(loaded);
    assert_int_equal(results->count, 2);
    assert_int_equal(results->arrays[1].dims[1], COLUMNS);
    check_results(results->arrays);
    sprat_results_free(results);
}

static void runs_in_any_layout(void **state)
{
    (void)state;
    check_every_way(load(row_major, NULL));
    check_every_way(load(column_major, NULL));
}

static void runs_in_any_sharding(void **state)
{
    (void)state;
    static const int64_t tilings[][2] = {{1, 1}, {4, 1}, {2, 2}, {1, 2}, {2, 1}};
    for (int i = 0; i < 5; i++) {
        Sharding sharding = {tilings[i], 1, (int64_t[]){2, 0, 3, 1}};
        check_every_way(load(row_major, &sharding));
        check_every_way(load(column_major, &sharding));
    }
}

static void the_description_has_whole_shapes(void **state)
{
    (void)state;
    Sharding sharding = {(int64_t[]){1, 2}, 1, (int64_t[]){2, 0, 3, 1}};
    SpratLoadedExecutable *loaded = load(row_major, &sharding);
    const SpratDescription *description = sprat_loaded_description(loaded);
    const SpratPort *step = description->arguments[1];
    assert_string_equal(step->name, "step");
    assert_memory_equal(step->array.dims, whole, sizeof whole);
    assert_string_equal(step->sharding, "{devices=[1,2,2]2,0,3,1 last_tile_dim_replicate}");
    assert_int_equal(description->device_count, DEVICES);
    assert_int_equal(description->argument_bytes, SIZE * sizeof(int32_t));
    assert_int_equal(description->aliased_bytes, SIZE / 2 * sizeof(int32_t));
    sprat_unload(loaded);
}

static void a_sharding_that_does_not_fit_is_refused(void **state)
{
    (void)state;
    const int64_t in_order[] = {0, 1, 2, 3};
    const Sharding shardings[] = {
        {(int64_t[]){1, 3}, 1, in_order},
        {(int64_t[]){2, 2}, 2, in_order},
        {(int64_t[]){2, 2}, 0, in_order},
        {(int64_t[]){2, 2}, 1, (int64_t[]){0, 1, 1, 3}},
        {(int64_t[]){2, 2}, 1, (int64_t[]){0, 1, 2, 4}},
    };
    Executable *executable = NULL;
    for (int i = 0; i < 5; i++)
        expect_error(try_create(row_major, &shardings[i], &executable), "does not fit 4 devices");
}

static void arrays_that_do_not_fit_are_named(void **state)
{
    (void)state;
    SpratLoadedExecutable *loaded = load(row_major, NULL);
    Call call;
    const size_t size = sizeof call.data[0];
    const struct {
        int port;
        SpratArray array;
        const char *message;
    } cases[] = {
        {1, {"f32", 2, whole, call.data[1], size}, "1 (step): expected i32[4,6], but got f32[4,6]"},
        {1, {"float", 2, whole, call.data[1], size}, "\"float\" is not an element type"},
        {1, {"i32", 1, whole, call.data[1], size}, "but got i32[4]"},
        {1, {"i32", 2, NULL, call.data[1], size}, "needs its dimensions"},
        {0, {"i32", 2, whole, call.data[0], size - 4}, "92 bytes, but its shape needs 96"},
        {3, {"i32", 2, whole, NULL, size}, "result 1: its data is null"},
        {0, {"i32", 2, whole, (char *)call.data[0] + 1, size}, "multiple of 4"},
        {3, {"i32", 2, whole, call.data[1], size}, "result 1 overlaps"},
        {3, {"i32", 2, whole, call.data[2] + 1, size}, "result 0 overlaps"},
        {2, {"i32", 2, whole, call.data[0] + 1, size}, "result 0 overlaps"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        prepare(&call);
        call.arrays[cases[i].port] = cases[i].array;
        expect_error(run(loaded, &call), cases[i].message);
    }
    prepare(&call);
    expect_error(sprat_run(loaded, call.arrays, 1, call.arrays + 2, 2),
                 "update has 2 arguments, but got 1");
    call.arrays[1] = call.arrays[2] = call.arrays[0];
    expect_error(run(loaded, &call), "result 0 overlaps");
    sprat_unload(loaded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_in_any_layout),
        cmocka_unit_test(runs_in_any_sharding),
        cmocka_unit_test(the_description_has_whole_shapes),
        cmocka_unit_test(a_sharding_that_does_not_fit_is_refused),
        cmocka_unit_test(arrays_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
