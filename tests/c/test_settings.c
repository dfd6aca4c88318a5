/* The settings: scopes, snapshots, the environment and bad values. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/settings.h"
#include "expect_error.h"

static void *read_threads(void *out)
{
    *(int *)out = setting_threads();
    return NULL;
}

static void a_thread_overrides_the_process_for_itself_alone(void **state)
{
    (void)state;
    assert_int_equal(setting_threads(), 0);
    assert_null(settings_set(SETTINGS_OF_PROCESS, "threads", "3"));
    assert_null(settings_set(SETTINGS_OF_THREAD, "threads", "5"));
    assert_int_equal(setting_threads(), 5);

    pthread_t other = 0;
    int seen = 0;
    assert_int_equal(pthread_create(&other, NULL, read_threads, &seen), 0);
    pthread_join(other, NULL);
    assert_int_equal(seen, 3);

    assert_null(settings_set(SETTINGS_OF_THREAD, "threads", NULL));
    assert_int_equal(setting_threads(), 3);
    assert_null(settings_set(SETTINGS_OF_PROCESS, "threads", NULL));
    assert_int_equal(setting_threads(), 0);
}

static void a_snapshot_keeps_the_compile_settings_as_they_were(void **state)
{
    (void)state;
    char folder[] = "before";
    assert_null(settings_set(SETTINGS_OF_THREAD, "dump_dir", folder));
    assert_null(settings_set(SETTINGS_OF_THREAD, "threads", "2"));
    Settings snapshot = settings_snapshot();
    folder[0] = 'x';
    assert_null(settings_set(SETTINGS_OF_THREAD, "dump_dir", NULL));
    assert_null(settings_set(SETTINGS_OF_THREAD, "threads", NULL));

    assert_string_equal(snapshot_dump_dir(&snapshot), "before");
    assert_true(!snapshot_target(&snapshot) && !snapshot.at[SETTING_threads]);
    settings_release(&snapshot);
    assert_null(setting_dump_dir());
}

static void bad_names_and_values_are_explained_and_change_nothing(void **state)
{
    (void)state;
    expect_error(settings_set(SETTINGS_OF_PROCESS, "thread", "1"),
                 "\"thread\"; the settings are target, flush_denormals");
    const char *bad[] = {" ", "0", "-1", "1025", "2x", "two", "99999999999999999999999"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        expect_error(settings_set(SETTINGS_OF_PROCESS, "threads", bad[i]), "from 1 to 1024");
    assert_int_equal(setting_threads(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_overrides_the_process_for_itself_alone),
        cmocka_unit_test(a_snapshot_keeps_the_compile_settings_as_they_were),
        cmocka_unit_test(bad_names_and_values_are_explained_and_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
