/* The clients of the public interface: topologies, targets, and what compiling depends on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "artifact.h"
#include "base/numbers.h"
#include "expect_error.h"
#include "format/target.h"
#include "sprat.h"

static SpratClient *compile_only(const char *target, int device_count)
{
    SpratClient *client = NULL;
    assert_null(sprat_compile_only_client_create(&(SpratTopology){target, device_count}, &client));
    return client;
}

static SpratClient *live(void)
{
    SpratClient *client = NULL;
    assert_null(sprat_client_create(&client));
    return client;
}

/* Frees the client, which the executable outlives. */
static SpratExecutable *compile_with(SpratClient *client, const char *name)
{
    Artifact artifact = load_artifact(name);
    SpratProgram program = {.data = artifact.bytes, .size = artifact.size};
    SpratExecutable *executable = NULL;
    assert_null(sprat_client_compile(client, &program, &executable));
    sprat_client_free(client);
    return executable;
}

static void expect_target(SpratClient *client, const char *target)
{
    SpratExecutable *executable = compile_with(client, "model");
    const SpratDescription *description = NULL;
    assert_null(sprat_executable_describe(executable, &description));
    assert_string_equal(description->target, target);
    sprat_description_free(description);
    sprat_executable_free(executable);
}

static void a_topology_is_checked_but_need_not_be_this_machine(void **state)
{
    (void)state;
    SpratClient *client = compile_only("x86-64-v4", 16);
    assert_string_equal(sprat_client_topology(client)->target, "x86-64-v4");
    assert_int_equal(sprat_client_topology(client)->device_count, 16);
    expect_target(client, "x86-64-v4");

    expect_error(sprat_compile_only_client_create(&(SpratTopology){"z80", 1}, &client),
                 "the targets are x86-64-v3");
    expect_error(sprat_compile_only_client_create(&(SpratTopology){NULL, 0}, &client),
                 "the number of devices");
    assert_string_equal(sprat_target_name(0), "x86-64-v3");
    assert_null(sprat_target_name(-1));
    assert_null(sprat_target_check(HOST_TARGET));
    expect_error(sprat_target_check("z80"), "unknown target");
}

static void a_program_must_fit_the_topology(void **state)
{
    (void)state;
    sprat_executable_free(compile_with(compile_only(NULL, 2), "two_devices"));
    Artifact artifact = load_artifact("two_devices");
    SpratProgram program = {.data = artifact.bytes, .size = artifact.size};
    SpratClient *client = compile_only(NULL, 1);
    SpratExecutable *executable = NULL;
    expect_error(sprat_client_compile(client, &program, &executable),
                 "needs 2 devices, but the topology has 1");
    sprat_client_free(client);
}

static const char *rule_answer; /* the name of an artifact; NULL for a rule that fails */
static int rules_asked;

static SpratError *answer_rule(const SpratRuleCall *call, void **artifact, size_t *size)
{
    assert_string_equal(call->key, "key");
    assert_true(call->device_count == 6 && call->operand_count == 1 && call->result_count == 1);
    assert_int_equal(call->ports[1]->array.dims[1], 6);
    assert_string_equal(call->ports[0]->sharding, "{devices=[3,2]0,3,1,4,2,5}");
    rules_asked |= 1 << call->rule;
    if (!rule_answer)
        return sprat_error_create(ERROR_INTERNAL, "no answer");
    Artifact answer = load_artifact(rule_answer);
    *size = answer.size;
    *artifact = malloc(answer.size);
    memcpy(*artifact, answer.bytes, answer.size);
    return NULL;
}

static Error *compile_with_answer(const char *answer)
{
    rule_answer = answer;
    Artifact artifact = load_artifact("rule_call");
    SpratProgram program = {.data = artifact.bytes, .size = artifact.size};
    SpratClient *client = live();
    SpratExecutable *executable = NULL;
    Error *error = sprat_client_compile(client, &program, &executable);
    sprat_executable_free(executable);
    sprat_client_free(client);
    return error;
}

static void partition_rules_are_asked_once_they_are_registered(void **state)
{
    (void)state;
    expect_error(compile_with_answer(NULL), "custom_partitioning: its rules are Python functions");
    sprat_register_partition_rules(answer_rule);
    assert_null(compile_with_answer("rule_answer"));
    assert_true(rules_asked & 1 << SPRAT_RULE_PARTITION);
    assert_true(rules_asked & 1 << SPRAT_RULE_INFER_FROM_OPERANDS);
    expect_error(compile_with_answer(NULL), "custom_partitioning: no answer");
    expect_error(compile_with_answer("model"), "does not fit its call");
    expect_error(compile_with_answer("rule_call"), "cannot call back to Python");
}

static void the_setting_chooses_the_target_unless_the_topology_names_one(void **state)
{
    (void)state;
    SpratClient *made_before = live();
    const char *usual = sprat_client_topology(made_before)->target;
    assert_null(sprat_set_setting(SPRAT_THREAD, "target", "x86-64-v4"));
    SpratClient *made_meanwhile = live();
    expect_target(made_before, "x86-64-v4");
    expect_target(compile_only(NULL, 1), "x86-64-v4");
    expect_target(compile_only("x86-64-v3", 1), "x86-64-v3");
    assert_null(sprat_set_setting(SPRAT_THREAD, "target", NULL));
    expect_target(made_meanwhile, usual);
}

static void only_a_full_client_loads(void **state)
{
    (void)state;
    Artifact artifact = load_artifact("model");
    SpratProgram program = {.data = artifact.bytes, .size = artifact.size};
    SpratExecutable *executable = compile_with(compile_only(HOST_TARGET, 1), "model");
    SpratClient *absent = compile_only("x86-64-v3", 1), *client = live();
    SpratLoadedExecutable *loaded[2] = {0};
    expect_error(sprat_client_load(absent, executable, NULL, loaded), "compile-only");
    expect_error(sprat_client_compile_and_load(absent, &program, NULL, loaded), "compile-only");
    assert_null(sprat_client_load(client, executable, NULL, &loaded[0]));
    assert_null(sprat_client_compile_and_load(client, &program, NULL, &loaded[1]));
    sprat_executable_free(executable);
    sprat_client_free(absent);
    sprat_client_free(client);

    for (int i = 0; i < COUNT_OF(loaded); i++) {
        float x[] = {-1, 0, 2, 3}, y[4] = {0};
        const int64_t dims[] = {2, 2};
        assert_null(sprat_run(loaded[i], &(SpratArray){"f32", 2, dims, x, sizeof x}, 1,
                              &(SpratArray){"f32", 2, dims, y, sizeof y}, 1));
        assert_memory_equal(y, ((float[]){2, 2, 3, 4}), sizeof y);
        sprat_unload(loaded[i]);
    }
}

static bool same_bytes(const SpratExecutable *a, const SpratExecutable *b)
{
    size_t a_size = 0, b_size = 0;
    const void *a_bytes = sprat_executable_serialize(a, &a_size);
    const void *b_bytes = sprat_executable_serialize(b, &b_size);
    return a_size == b_size && memcmp(a_bytes, b_bytes, a_size) == 0;
}

static void only_the_settings_for_code_change_the_bytes(void **state)
{
    (void)state;
    static const struct {
        const char *name, *value;
        bool changes;
    } cases[] = {
        {"threads", "1", false},         {"threads", "64", false},
        {"default_device", "3", false},  {"extra_context", "x", false},
        {"flush_denormals", "no", true}, {"target", "aarch64", true},
    };
    SpratExecutable *first = compile_with(compile_only(NULL, 16), "mixed");
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_null(sprat_set_setting(SPRAT_THREAD, cases[i].name, cases[i].value));
        SpratExecutable *again = compile_with(live(), "mixed");
        assert_null(sprat_set_setting(SPRAT_THREAD, cases[i].name, NULL));
        assert_int_equal(same_bytes(first, again), !cases[i].changes);
        sprat_executable_free(again);
    }
    sprat_executable_free(first);
}

static void the_text_has_the_shapes_that_were_compiled_for(void **state)
{
    (void)state;
    Artifact artifact = load_artifact("jit_scale");
    SpratArray argument = {.type = "f32", .rank = 1, .dims = (int64_t[]){37}};
    SpratProgram program = {artifact.bytes, artifact.size, &argument, 1};
    SpratClient *client = compile_only(NULL, 1);
    SpratExecutable *executable = NULL;
    char *text = NULL;
    assert_null(sprat_client_compile(client, &program, &executable));
    assert_null(sprat_executable_text(executable, &text));
    assert_true(strstr(text, "f32[37]") && strstr(text, "multiply"));
    free(text);
    sprat_executable_free(executable);

    argument.type = "f33";
    expect_error(sprat_client_compile(client, &program, &executable), "argument 0");
    sprat_client_free(client);
}

/* Programs built against a released sprat.h have these sizes in their code. */
static void the_structs_that_callers_hold_keep_their_sizes(void **state)
{
    (void)state;
    assert_int_equal(sizeof(SpratArray), 40);
    assert_int_equal(sizeof(SpratHandler), 40);
    assert_int_equal(sizeof(SpratCallback), 16);
    assert_int_equal(sizeof(SpratCallbacks), 16);
    assert_int_equal(sizeof(SpratHook), 24);
    assert_int_equal(sizeof(SpratProgram), 32);
    assert_int_equal(sizeof(SpratTopology), 16);
    assert_int_equal(sizeof(SpratJitCounters), 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_topology_is_checked_but_need_not_be_this_machine),
        cmocka_unit_test(a_program_must_fit_the_topology),
        cmocka_unit_test(partition_rules_are_asked_once_they_are_registered),
        cmocka_unit_test(the_setting_chooses_the_target_unless_the_topology_names_one),
        cmocka_unit_test(only_a_full_client_loads),
        cmocka_unit_test(only_the_settings_for_code_change_the_bytes),
        cmocka_unit_test(the_text_has_the_shapes_that_were_compiled_for),
        cmocka_unit_test(the_structs_that_callers_hold_keep_their_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
