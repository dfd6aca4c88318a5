/* Executables that earlier builds wrote, in each version of the format, still load and run. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "expect_error.h"
#include "format/executable.h"
#include "sprat.h"

static SpratExecutable *read_stored(const char *name, int version)
{
    char path[100];
    snprintf(path, sizeof path, "tests/c/data/stored/%s-%d.sprat", name, version);
    SpratExecutable *executable = NULL;
    SpratError *error = sprat_executable_read(path, &executable);
    if (error)
        fail_msg("%s; see docs/format.md", sprat_error_message(error));
    uint64_t header[2];
    memcpy(header, executable_bytes(executable).at, sizeof header);
    assert_int_equal(header[1], version);
    return executable;
}

static SpratLoadedExecutable *load_stored(const char *name, int version, SpratCallbacks *callbacks)
{
    SpratError *unfit = sprat_target_check("x86-64-v3");
    if (unfit) {
        sprat_error_free(unfit);
        skip();
    }
    SpratExecutable *executable = read_stored(name, version);
    SpratLoadedExecutable *loaded = NULL;
    assert_null(sprat_load(executable, callbacks, &loaded));
    sprat_executable_free(executable);
    return loaded;
}

static SpratError *negate(void *context, const SpratCallbackCall *call)
{
    (void)context;
    *(int32_t *)call->results[0].data = -*(const int32_t *)call->operands[0].data;
    return NULL;
}

static void loops_constants_and_callbacks_run(void **state)
{
    (void)state;
    enum { SIZE = 1 << 20 };
    static int32_t cells[SIZE];
    for (int version = 1; version <= FORMAT_VERSION; version++) {
        SpratCallbacks callbacks = {&(SpratCallback){negate, NULL}, 1};
        SpratLoadedExecutable *loaded = load_stored("steps", version, &callbacks);
        for (int i = 0; i < SIZE; i++)
            cells[i] = i;
        int32_t count = 4, answer = 0;
        SpratArray donated = {"i32", 1, (int64_t[]){SIZE}, cells, sizeof cells};
        SpratArray arguments[] = {donated, {"i32", 0, NULL, &count, sizeof count}};
        SpratArray results[] = {donated, {"i32", 0, NULL, &answer, sizeof answer}};
        assert_null(sprat_run(loaded, arguments, 2, results, 2));
        for (int i = 0; i < SIZE; i++)
            assert_int_equal(cells[i], 81 * i + 18);
        assert_int_equal(answer, -16);
        sprat_unload(loaded);
    }
}

static void a_load_takes_no_other_number_of_callbacks(void **state)
{
    (void)state;
    SpratCallback two[] = {{negate, NULL}, {negate, NULL}};
    SpratLoadedExecutable *loaded = load_stored("steps", 1, &(SpratCallbacks){two, 1}),
                          *other = NULL;
    const SpratExecutable *executable = sprat_loaded_executable(loaded);
    expect_error(sprat_load(executable, NULL, &other), "has 1 callback, but was given 0");
    expect_error(sprat_load(executable, &(SpratCallbacks){two, 2}, &other), "but was given 2");
    sprat_unload(loaded);
}

static void the_description_and_the_program_are_kept(void **state)
{
    (void)state;
    for (int version = 1; version <= FORMAT_VERSION; version++) {
        SpratExecutable *executable = read_stored("steps", version);
        const SpratDescription *description = NULL;
        assert_null(sprat_executable_describe(executable, &description));
        assert_string_equal(description->name, "jit_steps");
        assert_string_equal(description->arguments[1]->name, "count");
        assert_int_equal(description->aliased_bytes, 4 << 20);
        assert_int_equal(description->callback_count, 1);
        char *text = NULL;
        assert_null(sprat_executable_text(executable, &text));
        assert_non_null(strstr(text, "while"));
        free(text);
        sprat_description_free(description);
        sprat_executable_free(executable);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_constants_and_callbacks_run),
        cmocka_unit_test(a_load_takes_no_other_number_of_callbacks),
        cmocka_unit_test(the_description_and_the_program_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
