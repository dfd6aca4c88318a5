/* The jit and the settings, from one thread and from many. It also runs under ThreadSanitizer. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "artifact.h"
#include "base/numbers.h"
#include "expect_error.h"
#include "runtime/ffi/abi.h"
#include "sprat.h"

enum { THREADS = 6, MAX_LENGTH = 16 };

static void set(SpratOrigin scope, const char *name, const char *value)
{
    assert_null(sprat_set_setting(scope, name, value));
}

static SpratJit *create(const char *name, const SpratCallbacks *callbacks)
{
    Artifact artifact = load_artifact(name);
    SpratJit *jit = NULL;
    assert_null(sprat_jit_create(artifact.bytes, artifact.size, callbacks, &jit));
    memset(artifact.bytes, 0, artifact.size);
    return jit;
}

/* Calls with 1, 2, ... `length`, and gives the last element of the result. */
static Error *try_call(SpratJit *jit, int64_t length, float *last)
{
    float x[MAX_LENGTH];
    for (int i = 0; i < length; i++)
        x[i] = (float)i + 1;
    SpratResults *results = NULL;
    Error *error =
        sprat_jit_call(jit, &(SpratArray){"f32", 1, &length, x, length * sizeof *x}, 1, &results);
    if (!error)
        *last = ((float *)results->arrays[0].data)[results->arrays[0].dims[0] - 1];
    sprat_results_free(results);
    return error;
}

static int call(SpratJit *jit, int length)
{
    float last = 0;
    Error *error = try_call(jit, length, &last);
    if (error)
        fail_msg("%s", error->message);
    return (int)last;
}

/* For jit_scale, which multiplies by the length. */
static bool compiles(SpratJit *jit, int length)
{
    uint64_t before = sprat_jit_counters(jit).misses;
    assert_int_equal(call(jit, length), length * length);
    return sprat_jit_counters(jit).misses > before;
}

static void expect_counters(SpratJit *jit, int hits, int misses, int size)
{
    SpratJitCounters counters = sprat_jit_counters(jit);
    assert_int_equal(counters.hits, hits);
    assert_int_equal(counters.misses, misses);
    assert_int_equal(counters.size, size);
}

static void start_threads(pthread_t *threads, void *(*function)(void *), void *context)
{
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, function, context), 0);
}

static void join_threads(const pthread_t *threads)
{
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void each_signature_compiles_once(void **state)
{
    (void)state;
    SpratJit *jit = create("jit_scale", NULL);
    for (int i = 0; i < 2 * MAX_LENGTH; i++)
        assert_int_equal(compiles(jit, i % MAX_LENGTH + 1), i < MAX_LENGTH);
    expect_counters(jit, MAX_LENGTH, MAX_LENGTH, MAX_LENGTH);
    sprat_jit_clear(jit);
    expect_counters(jit, 0, 0, 0);
    assert_true(compiles(jit, 1));
    sprat_jit_free(jit);
}

static void arguments_that_do_not_fit_are_refused_each_time(void **state)
{
    (void)state;
    SpratJit *jit = create("jit_pairs", NULL);
    float last = 0;
    assert_int_equal(call(jit, 4), 3 + 4);
    for (int i = 0; i < 2; i++)
        expect_error(try_call(jit, 5, &last), "remainder 1");
    expect_counters(jit, 0, 3, 1);

    SpratResults *results = NULL;
    int32_t x[4] = {0};
    const int64_t dims[] = {4};
    expect_error(sprat_jit_call(jit, &(SpratArray){"i32", 1, dims, x, 16}, 1, &results), "i32");
    expect_error(sprat_jit_call(jit, &(SpratArray){"f32", 1, dims, x, 12}, 1, &results), "12");
    expect_error(sprat_jit_call(jit, &(SpratArray){"f32", 1, NULL, x, 16}, 1, &results), "rank");
    expect_error(sprat_jit_call(jit, NULL, 1, &results), "no list");
    expect_error(sprat_jit_call(jit, NULL, 0, &results), "argument");
    assert_null(results);
    sprat_jit_free(jit);
}

static void compile_settings_are_in_the_key_by_value(void **state)
{
    (void)state;
    SpratJit *jit = create("jit_scale", NULL);
    assert_true(compiles(jit, 3));
    set(SPRAT_THREAD, "vectorize", "on");
    set(SPRAT_THREAD, "threads", "1");
    assert_false(compiles(jit, 3));
    set(SPRAT_THREAD, "vectorize", "off");
    assert_true(compiles(jit, 3));
    set(SPRAT_THREAD, "vectorize", NULL);
    assert_false(compiles(jit, 3));
    set(SPRAT_GLOBAL, "vectorize", "no");
    assert_false(compiles(jit, 3));
    set(SPRAT_GLOBAL, "vectorize", NULL);
    set(SPRAT_THREAD, "threads", NULL);
    sprat_jit_free(jit);
}

static void both_extra_contexts_are_in_the_key(void **state)
{
    (void)state;
    const char *contexts[][2] = {{"a", NULL}, {NULL, "a"}, {"a", "a"}, {"b", "a"}, {NULL, NULL}};
    SpratJit *jit = create("jit_scale", NULL);
    for (int i = 0; i < 2 * COUNT_OF(contexts); i++) {
        set(SPRAT_GLOBAL, "extra_context", contexts[i % COUNT_OF(contexts)][0]);
        set(SPRAT_THREAD, "extra_context", contexts[i % COUNT_OF(contexts)][1]);
        assert_int_equal(compiles(jit, 2), i < COUNT_OF(contexts));
    }
    sprat_jit_free(jit);
}

static void the_least_recently_used_is_dropped(void **state)
{
    (void)state;
    SpratJit *jit = create("jit_scale", NULL);
    set(SPRAT_THREAD, "jit_cache_size", "2");
    assert_true(compiles(jit, 1) && compiles(jit, 2) && !compiles(jit, 1) && compiles(jit, 3));
    assert_true(!compiles(jit, 1) && compiles(jit, 2));
    expect_counters(jit, 2, 4, 2);
    set(SPRAT_THREAD, "jit_cache_size", NULL);
    sprat_jit_free(jit);
}

static SpratError *drop_own_executable(void *context, const SpratCallbackCall *callback)
{
    static bool nested;
    SpratJit *jit = *(SpratJit **)context;
    sprat_jit_clear(jit);
    nested = !nested;
    *(float *)callback->results[0].data = nested ? (float)call(jit, 1) : 10;
    return NULL;
}

static void a_run_may_call_the_jit_and_outlives_its_entry(void **state)
{
    (void)state;
    SpratJit *jit = NULL;
    assert_null(sprat_register_callbacks(NULL));
    jit = create("jit_callback", &(SpratCallbacks){&(SpratCallback){drop_own_executable, &jit}, 1});
    assert_int_equal(call(jit, 1), 12);
    expect_counters(jit, 0, 0, 0);
    sprat_jit_free(jit);
}

static SpratError *check_call(void *count, const SpratJitCall *made)
{
    ++*(int *)count;
    assert_true(made->argument_count == 1 && made->result_count == 1);
    int64_t length = made->arguments[0].dims[0];
    assert_int_equal(*(float *)made->results[0].data, length);
    assert_int_equal(call(made->jit, 2), 4);
    if (length == 3)
        return NULL;
    set(SPRAT_GLOBAL, "post_hook", NULL);
    return sprat_error_create(SPRAT_ERROR_INVALID_ARGUMENT, "the hook objects");
}

static void the_hook_follows_each_call(void **state)
{
    (void)state;
    SpratJit *jit = create("jit_scale", NULL);
    int count = 0;
    assert_null(sprat_set_hook(SPRAT_GLOBAL, "post_hook", &(SpratHook){check_call, &count, NULL}));
    assert_true(compiles(jit, 3) && !compiles(jit, 3));
    set(SPRAT_THREAD, "post_hook", "");
    assert_false(compiles(jit, 3));
    set(SPRAT_THREAD, "post_hook", NULL);
    assert_int_equal(count, 2);

    float last = 0;
    expect_error(try_call(jit, 4, &last), "the hook objects");
    assert_false(compiles(jit, 4));
    assert_int_equal(count, 3);
    sprat_jit_free(jit);
}

/* The handler of jit_ordinal. Its first stage lets a test act in the middle of a compile. */
static Error *(*during_load)(void);

static FfiError *instantiate(FfiCallFrame *frame)
{
    Error *error = during_load && !frame->head.extensions ? during_load() : NULL;
    if (!error)
        return NULL;
    FfiError *copy =
        frame->api->error_create(&(FfiErrorCreate){.message = error->message, .code = error->code});
    error_free(error);
    return copy;
}

static FfiError *tell_ordinal(FfiCallFrame *frame)
{
    if (frame->head.extensions) {
        ((FfiMetadataExtension *)frame->head.extensions)->metadata->version.minor =
            FFI_MINOR_VERSION;
        return NULL;
    }
    FfiDeviceOrdinalGet device = {.context = frame->context};
    FfiError *error = frame->api->device_ordinal_get(&device);
    *(float *)frame->results.buffers[0]->data = (float)device.ordinal;
    return error;
}

static SpratJit *ordinal_jit;

static int create_ordinal_jit(void **state)
{
    (void)state;
    SpratHandler handler = {SPRAT_TYPED, .instantiate = (SpratFunction)instantiate,
                            .execute = (SpratFunction)tell_ordinal};
    assert_null(sprat_register_handler("tell_ordinal", "cpu", &handler));
    ordinal_jit = create("jit_ordinal", NULL);
    return 0;
}

static int free_ordinal_jit(void **state)
{
    (void)state;
    during_load = NULL;
    sprat_jit_free(ordinal_jit);
    return 0;
}

static void handlers_are_told_the_default_device(void **state)
{
    (void)state;
    assert_int_equal(call(ordinal_jit, 1), 0);
    set(SPRAT_THREAD, "default_device", "5");
    assert_int_equal(call(ordinal_jit, 1), 5);
    set(SPRAT_THREAD, "default_device", NULL);
    expect_counters(ordinal_jit, 1, 1, 1);
}

static Error *call_ordinal_jit(void)
{
    float last = 0;
    return try_call(ordinal_jit, 1, &last);
}

static void a_compile_does_not_wait_for_itself(void **state)
{
    (void)state;
    during_load = call_ordinal_jit;
    expect_error(call_ordinal_jit(), "the very executable");
}

static sem_t may_fail;

static Error *stall_and_fail(void)
{
    if (sprat_setting_extra_context())
        return NULL;
    sem_wait(&may_fail);
    return sprat_error_create(SPRAT_ERROR_FAILED_PRECONDITION, "not today");
}

static void *expect_failure(void *unused)
{
    expect_error(call_ordinal_jit(), "not today");
    return unused;
}

static void those_who_wait_share_a_failure_and_others_go_ahead(void **state)
{
    (void)state;
    sem_init(&may_fail, 0, 0);
    during_load = stall_and_fail;
    pthread_t threads[THREADS];
    start_threads(threads, expect_failure, NULL);
    while (sprat_jit_counters(ordinal_jit).hits < THREADS - 1)
        usleep(1000);

    set(SPRAT_THREAD, "extra_context", "another key");
    assert_null(call_ordinal_jit());
    set(SPRAT_THREAD, "extra_context", NULL);
    sem_post(&may_fail);
    join_threads(threads);
    expect_counters(ordinal_jit, THREADS - 1, 2, 1);

    during_load = NULL;
    assert_null(call_ordinal_jit());
}

static void *call_every_length(void *jit)
{
    for (int length = 1; length <= MAX_LENGTH; length++)
        assert_int_equal(call(jit, length), length * length);
    return NULL;
}

static void threads_that_race_compile_once(void **state)
{
    (void)state;
    SpratJit *jit = create("jit_scale", NULL);
    pthread_t threads[THREADS];
    start_threads(threads, call_every_length, jit);
    join_threads(threads);
    expect_counters(jit, (THREADS - 1) * MAX_LENGTH, MAX_LENGTH, MAX_LENGTH);
    sprat_jit_free(jit);
}

static _Atomic int live_hooks;

static SpratError *touch(void *context, const SpratJitCall *made)
{
    assert_int_equal(*(int *)context, made->result_count);
    return NULL;
}

static void release(void *context)
{
    free(context);
    live_hooks--;
}

static void set_new_hook(SpratOrigin scope)
{
    int *context = malloc(sizeof *context);
    *context = 1;
    live_hooks++;
    assert_null(sprat_set_hook(scope, "post_hook", &(SpratHook){touch, context, release}));
}

static void *change_everything(void *jit)
{
    static _Atomic unsigned next_seed;
    unsigned seed = next_seed++;
    for (int i = 0; i < 150; i++) {
        SpratOrigin scope = rand_r(&seed) % 2 ? SPRAT_GLOBAL : SPRAT_THREAD;
        const char *text = rand_r(&seed) % 2 ? "context a" : "context b";
        SpratSavedSettings *saved = NULL;
        assert_null(sprat_save_settings(&saved));
        set(scope, "extra_context", text);
        set_new_hook(scope);
        int length = rand_r(&seed) % 2 + 1;
        assert_int_equal(call(jit, length), length * length);
        const char *seen = sprat_setting_extra_context();
        assert_memory_equal(seen, text, strlen(scope == SPRAT_THREAD ? text : "context "));
        sprat_restore_settings(saved);
        if (i % 50 == 0)
            sprat_jit_clear(jit);
    }
    return NULL;
}

static void settings_change_and_entries_go_while_threads_call(void **state)
{
    (void)state;
    SpratJit *jit = create("jit_scale", NULL);
    set(SPRAT_GLOBAL, "jit_cache_size", "6");
    pthread_t threads[THREADS];
    start_threads(threads, change_everything, jit);
    join_threads(threads);
    assert_in_range(sprat_jit_counters(jit).size, 1, 6);
    set(SPRAT_GLOBAL, "post_hook", NULL);
    set(SPRAT_GLOBAL, "extra_context", NULL);
    set(SPRAT_GLOBAL, "jit_cache_size", NULL);
    assert_int_equal(live_hooks, 0);
    sprat_jit_free(jit);
}

#define WITH_ORDINAL_JIT(test) \
    cmocka_unit_test_setup_teardown(test, create_ordinal_jit, free_ordinal_jit)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_signature_compiles_once),
        cmocka_unit_test(arguments_that_do_not_fit_are_refused_each_time),
        cmocka_unit_test(compile_settings_are_in_the_key_by_value),
        cmocka_unit_test(both_extra_contexts_are_in_the_key),
        cmocka_unit_test(the_least_recently_used_is_dropped),
        cmocka_unit_test(a_run_may_call_the_jit_and_outlives_its_entry),
        cmocka_unit_test(the_hook_follows_each_call),
        WITH_ORDINAL_JIT(handlers_are_told_the_default_device),
        WITH_ORDINAL_JIT(a_compile_does_not_wait_for_itself),
        WITH_ORDINAL_JIT(those_who_wait_share_a_failure_and_others_go_ahead),
        cmocka_unit_test(threads_that_race_compile_once),
        cmocka_unit_test(settings_change_and_entries_go_while_threads_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
