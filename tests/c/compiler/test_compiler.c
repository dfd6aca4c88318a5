/* The whole pipeline, with every stage verified, for each target and setting. */
#include <fenv.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "artifact.h"
#include "base/numbers.h"
#include "compiler/compiler.h"
#include "expect_error.h"

static const char *const programs[] = {"mixed",    "loop",     "shapes", "placed",
                                       "model",    "rare",     "donors", "constants",
                                       "spectrum", "composed", "factor"};

static Error *count_stage(void *context, const char *program, const char *stage, const char *text)
{
    (void)program, (void)stage;
    assert_true(strlen(text) > 0);
    ++*(int *)context;
    return NULL;
}

static CompileOptions options_for(const char *target, bool optimises)
{
    CompileOptions options = {NULL, true, optimises, optimises, optimises, .dump = NULL};
    assert_null(target_find(target, &options.target));
    return options;
}

static void check_program(const char *name, CompileOptions options)
{
    Artifact artifact = load_artifact(name);
    Bytes bytes = {artifact.bytes, artifact.size};
    Executable *plain = NULL;
    Executable *verified = NULL;
    int stages = 0;
    assert_null(compile(&(Program){.artifact = bytes}, &options, &plain));
    options.dump = count_stage;
    options.dump_context = &stages;
    assert_null(compile(&(Program){.artifact = bytes}, &options, &verified));

    assert_int_equal(stages, 16 + options.check_nans);
    assert_int_equal(executable_parts(plain)->features, options.target->features);
    assert_int_equal(executable_bytes(plain).size, executable_bytes(verified).size);
    assert_memory_equal(executable_bytes(plain).at, executable_bytes(verified).at,
                        executable_bytes(plain).size);
    executable_release(plain);
    executable_release(verified);
}

static void every_stage_verifies_and_the_bytes_repeat(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(programs); i++) {
        check_program(programs[i], options_for("x86-64-v3", true));
        check_program(programs[i], options_for("x86-64-v3", false));
        check_program(programs[i], options_for("x86-64-v4", true));
        check_program(programs[i], options_for("aarch64", true));
        CompileOptions checking = options_for("x86-64-v3", true);
        checking.check_nans = true;
        check_program(programs[i], checking);
    }
}

static uint64_t fingerprint_when_rounding(const char *name, int direction)
{
    Artifact artifact = load_artifact(name);
    CompileOptions options = options_for("x86-64-v3", true);
    Executable *executable = NULL;
    fesetround(direction);
    assert_null(
        compile(&(Program){.artifact = {artifact.bytes, artifact.size}}, &options, &executable));
    assert_int_equal(fegetround(), direction);
    fesetround(FE_TONEAREST);
    uint64_t fingerprint = executable_checksum(executable);
    executable_release(executable);
    return fingerprint;
}

static void the_callers_float_mode_neither_matters_nor_changes(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(programs); i++)
        assert_int_equal(fingerprint_when_rounding(programs[i], FE_UPWARD),
                         fingerprint_when_rounding(programs[i], FE_TONEAREST));
}

static Error *refuse_plan(void *context, const char *program, const char *stage, const char *text)
{
    (void)context, (void)program, (void)text;
    return strcmp(stage, "plan") == 0 ? errorf(ERROR_DATA_LOSS, "the disk is full") : NULL;
}

static void a_failure_midway_is_returned_and_leaks_nothing(void **state)
{
    (void)state;
    Artifact artifact = load_artifact("mixed");
    CompileOptions options = options_for("x86-64-v3", true);
    options.dump = refuse_plan;
    Executable *executable = NULL;
    expect_error(
        compile(&(Program){.artifact = {artifact.bytes, artifact.size}}, &options, &executable),
        "the disk is full");
    assert_null(executable);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stage_verifies_and_the_bytes_repeat),
        cmocka_unit_test(the_callers_float_mode_neither_matters_nor_changes),
        cmocka_unit_test(a_failure_midway_is_returned_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
