/* The settings: the environment, scopes, snapshots, bad values and the lives of values. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "base/settings.h"
#include "expect_error.h"

static void set(SpratOrigin scope, const char *name, const char *value)
{
    assert_null(sprat_set_setting(scope, name, value));
}

static const SpratSettingValue *get(SpratOrigin scope, const char *name)
{
    const SpratSettingValue *value = NULL;
    assert_null(sprat_get_setting(scope, name, &value));
    return value;
}

static void on_another_thread(void *(*function)(void *), void *context)
{
    pthread_t other = 0;
    assert_int_equal(pthread_create(&other, NULL, function, context), 0);
    pthread_join(other, NULL);
}

/* This must be the first to use a setting. */
static void the_environment_is_read_once_by_the_first_getter(void **state)
{
    (void)state;
    clearenv();
    setenv("SPRAT_JIT_CACHE_SIZE", " 9\r", 1);
    setenv("SPRAT_DUMP_DIR", "", 1);
    setenv("SPRAT_DEFAULT_DEVICE", "many", 1);
    setenv("SPRAT_TABLE", "times.pb", 1);
    assert_int_equal(sprat_setting_jit_cache_size(), 9);
    setenv("SPRAT_JIT_CACHE_SIZE", "10", 1);
    assert_int_equal(sprat_setting_default_device(), 0);

    const SpratSettingValue *value = NULL;
    SpratClient *client = NULL;
    expect_error(sprat_get_setting(SPRAT_THREAD, "threads", &value), "SPRAT_DEFAULT_DEVICE: the");
    expect_error(sprat_client_create(&client), "from 0 to 65535, not \"many\"");
    set(SPRAT_GLOBAL, "default_device", "0");
    expect_error(sprat_client_create(&client), "unknown variable SPRAT_TABLE; the variables are ");
    set(SPRAT_GLOBAL, "collective_table", "");

    assert_int_equal(get(SPRAT_THREAD, "dump_dir")->origin, SPRAT_DEFAULT);
    set(SPRAT_GLOBAL, "jit_cache_size", "4");
    assert_int_equal(sprat_setting_jit_cache_size(), 4);
    set(SPRAT_GLOBAL, "jit_cache_size", NULL);
    assert_int_equal(get(SPRAT_THREAD, "jit_cache_size")->origin, SPRAT_ENVIRONMENT);
    assert_int_equal(sprat_setting_jit_cache_size(), 9);
}

static void every_setting_is_listed_and_has_a_default(void **state)
{
    (void)state;
    int count = 0;
    for (const SpratSetting *setting = NULL; (setting = sprat_setting_at(count)); count++) {
        set(SPRAT_THREAD, setting->name, "");
        const SpratSettingValue *value = get(SPRAT_THREAD, setting->name);
        assert_ptr_equal(value->setting, setting);
        assert_int_equal(value->number, setting->initial);
        assert_true(!value->text && !value->hook.function && *setting->help);
        set(SPRAT_THREAD, setting->name, NULL);
    }
    assert_int_equal(count, SETTING_COUNT);
    assert_null(sprat_setting_at(-1));
    assert_int_equal(sprat_setting_at(SETTING_threads)->most, MAX_THREADS);
    assert_true(sprat_setting_vectorize());
    assert_null(sprat_setting_post_hook().function);
}

static void *read_threads(void *out)
{
    *(int *)out = sprat_setting_threads();
    return NULL;
}

static void a_thread_overrides_the_process_for_itself_alone(void **state)
{
    (void)state;
    assert_int_equal(sprat_setting_threads(), 0);
    set(SPRAT_THREAD, "threads", "5");
    set(SPRAT_GLOBAL, "threads", "3");
    assert_int_equal(sprat_setting_threads(), 5);
    assert_int_equal(get(SPRAT_THREAD, "threads")->origin, SPRAT_THREAD);
    assert_int_equal(get(SPRAT_GLOBAL, "threads")->number, 3);

    int seen = 0;
    on_another_thread(read_threads, &seen);
    assert_int_equal(seen, 3);

    set(SPRAT_THREAD, "threads", NULL);
    assert_int_equal(sprat_setting_threads(), 3);
    assert_int_equal(get(SPRAT_THREAD, "threads")->origin, SPRAT_GLOBAL);
    set(SPRAT_GLOBAL, "threads", NULL);
    assert_int_equal(sprat_setting_threads(), 0);
}

static void saved_settings_nest(void **state)
{
    (void)state;
    SpratSavedSettings *outer = NULL, *inner = NULL;
    set(SPRAT_GLOBAL, "extra_context", "global");
    assert_null(sprat_save_settings(&outer));
    set(SPRAT_THREAD, "extra_context", "outer");
    assert_null(sprat_save_settings(&inner));
    set(SPRAT_THREAD, "extra_context", "");
    set(SPRAT_THREAD, "vectorize", " Off ");
    assert_true(!sprat_setting_extra_context() && !sprat_setting_vectorize());

    sprat_restore_settings(inner);
    assert_string_equal(sprat_setting_extra_context(), "outer");
    assert_true(sprat_setting_vectorize());
    sprat_restore_settings(outer);
    assert_string_equal(sprat_setting_extra_context(), "global");
    set(SPRAT_GLOBAL, "extra_context", NULL);
}

static void *restore_and_read(void *saved)
{
    sprat_restore_settings(saved);
    assert_int_equal(sprat_setting_threads(), 5);
    return NULL;
}

static void a_late_restore_brings_no_undone_change_back(void **state)
{
    (void)state;
    SpratSavedSettings *first = NULL, *second = NULL, *gift = NULL, *third = NULL;
    assert_null(sprat_save_settings(&first));
    set(SPRAT_THREAD, "threads", "3");
    assert_null(sprat_save_settings(&second));
    set(SPRAT_THREAD, "threads", "5");
    assert_null(sprat_save_settings(&gift));
    sprat_restore_settings(first);
    assert_int_equal(sprat_setting_threads(), 0);

    assert_null(sprat_save_settings(&third));
    set(SPRAT_THREAD, "threads", "7");
    sprat_restore_settings(second);
    assert_int_equal(sprat_setting_threads(), 7);
    on_another_thread(restore_and_read, gift);
    sprat_restore_settings(third);
    assert_int_equal(sprat_setting_threads(), 0);
}

static void *adopt_and_read(void *settings)
{
    settings_adopt(settings);
    settings_release(settings);
    assert_int_equal(setting_threads(), 6);
    return NULL;
}

static void a_thread_adopts_the_values_of_another(void **state)
{
    (void)state;
    set(SPRAT_THREAD, "threads", "6");
    Settings own = settings_of_thread();
    set(SPRAT_THREAD, "threads", NULL);
    on_another_thread(adopt_and_read, &own);
}

static void a_snapshot_keeps_the_compile_settings_as_they_were(void **state)
{
    (void)state;
    char folder[] = "before";
    set(SPRAT_THREAD, "dump_dir", folder);
    Settings snapshot = settings_snapshot();
    folder[0] = 'x';
    set(SPRAT_THREAD, "dump_dir", NULL);
    assert_string_equal(snapshot_dump_dir(&snapshot), "before");

    assert_null(settings_apply(&snapshot, "target", "x86-64-v4"));
    expect_error(settings_apply(&snapshot, "target", "z80"), "the targets are x86-64-v3, ");
    expect_error(settings_apply(&snapshot, "threads", "2"), "applies to runs");
    expect_error(settings_apply(&snapshot, "speed", "2"), "the settings are target");
    assert_string_equal(snapshot_target(&snapshot), "x86-64-v4");
    assert_true(!setting_dump_dir() && !setting_target());
    settings_release(&snapshot);
}

static void bad_names_and_values_are_explained_and_change_nothing(void **state)
{
    (void)state;
    set(SPRAT_GLOBAL, "threads", "2");
    const char *bad[] = {" ", "0", "-1", "1025", "2x", "2 2", "two", "99999999999999999999999"};
    for (int i = 0; i < COUNT_OF(bad); i++)
        expect_error(sprat_set_setting(SPRAT_GLOBAL, "threads", bad[i]), "from 1 to 1024");
    expect_error(sprat_set_hook(SPRAT_GLOBAL, "threads", &(SpratHook){0}), "cannot be a function");
    expect_error(sprat_set_setting(SPRAT_ENVIRONMENT, "threads", "1"), "SPRAT_GLOBAL or");
    assert_int_equal(sprat_setting_threads(), 2);
    set(SPRAT_GLOBAL, "threads", NULL);

    expect_error(sprat_set_setting(SPRAT_GLOBAL, "thread", "1"), "\"thread\"; the settings are t");
    expect_error(sprat_set_setting(SPRAT_GLOBAL, NULL, "1"), ", post_hook");
    expect_error(sprat_set_setting(SPRAT_GLOBAL, "vectorize", "once"), "1, true, on or yes");
    expect_error(sprat_set_setting(SPRAT_GLOBAL, "post_hook", "f"), "must be a function");
}

static void count_release(void *count)
{
    ++*(int *)count;
    assert_null(sprat_setting_post_hook().function); /* it may come back to the settings */
}

static void *set_hook_and_exit(void *hook)
{
    assert_null(sprat_set_hook(SPRAT_THREAD, "post_hook", hook));
    return NULL;
}

static void a_value_is_freed_once_no_thread_uses_it(void **state)
{
    (void)state;
    int released = 0;
    SpratHook hook = {.context = &released, .release = count_release};
    for (int i = 0; i < 100; i++) {
        assert_null(sprat_set_hook(i < 50 ? SPRAT_GLOBAL : SPRAT_THREAD, "post_hook", &hook));
        assert_ptr_equal(sprat_setting_post_hook().context, &released);
        assert_int_equal(released, i - (i >= 50));
    }
    assert_null(sprat_set_hook(SPRAT_GLOBAL, "post_hook", NULL));
    set(SPRAT_THREAD, "post_hook", NULL);
    assert_int_equal(released, 100);
    on_another_thread(set_hook_and_exit, &hook);
    assert_int_equal(released, 101);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_environment_is_read_once_by_the_first_getter),
        cmocka_unit_test(every_setting_is_listed_and_has_a_default),
        cmocka_unit_test(a_thread_overrides_the_process_for_itself_alone),
        cmocka_unit_test(saved_settings_nest),
        cmocka_unit_test(a_late_restore_brings_no_undone_change_back),
        cmocka_unit_test(a_thread_adopts_the_values_of_another),
        cmocka_unit_test(a_snapshot_keeps_the_compile_settings_as_they_were),
        cmocka_unit_test(bad_names_and_values_are_explained_and_change_nothing),
        cmocka_unit_test(a_value_is_freed_once_no_thread_uses_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
