/* The profiler extension and its timeline. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "expect_error.h"
#include "pjrt/profiler.h"
#include "pjrt/timeline.h"
#include "runtime/trace.h"

static const CallSite site = {.target = "solve", .origin = "/home/bad\xed\xa0\x80\n.py:7"};

static void report_call(void)
{
    trace_report((TraceEvent){TRACE_CALL, now_in_nanoseconds(), .site = &site});
}

static ProfilerCall start_profiler(void)
{
    ProfilerCreateCall created = {0};
    assert_null(profiler_api.create(&created));
    ProfilerCall call = {.profiler = created.profiler};
    assert_null(profiler_api.start(&call));
    return call;
}

static bool has_text(const ProfilerCollectCall *collected, const char *text)
{
    return memmem(collected->buffer, collected->size, text, strlen(text)) != NULL;
}

static void a_full_timeline_keeps_the_run_and_counts_its_losses(void **state)
{
    (void)state;
    assert_int_equal(trace_start(), 0);
    ProfilerCall call = start_profiler();
    int64_t start = trace_start();
    for (int i = 0; i < MAX_EVENTS_WITH_CALLS + 5; i++)
        report_call();
    trace_report((TraceEvent){TRACE_RUN, start, .name = "long"});
    assert_null(profiler_api.stop(&call));
    assert_int_equal(trace_start(), 0);

    ProfilerCollectCall collected = {.profiler = call.profiler};
    assert_null(profiler_api.collect(&collected));
    assert_true(has_text(&collected, "Sprat call solve at bad?"
                                     "???.py:7"));
    assert_true(has_text(&collected, "Sprat run long"));
    assert_true(has_text(&collected, "Sprat dropped 5 events"));
    assert_null(profiler_api.destroy(&call));
}

static void only_one_records_at_a_time(void **state)
{
    (void)state;
    ProfilerCall call = start_profiler();
    Timeline *second = NULL;
    expect_error(timeline_start(&second), "already recording");
    timeline_free(second);
    assert_int_not_equal(trace_start(), 0);
    assert_null(profiler_api.destroy(&call));
    assert_int_equal(trace_start(), 0);
}

static void *report_calls(void *unfinished)
{
    for (int i = 0; i < 20000; i++)
        report_call();
    --*(_Atomic int *)unfinished;
    return NULL;
}

static void timelines_come_and_go_while_threads_report(void **state)
{
    (void)state;
    pthread_t threads[2];
    _Atomic int unfinished = 2;
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, report_calls, &unfinished), 0);
    while (unfinished) {
        Timeline *timeline = NULL;
        assert_null(timeline_start(&timeline));
        report_call();
        timeline_stop(timeline);
        assert_true(timeline->event_count >= 1 && timeline->name_count == 1);
        timeline_free(timeline);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_timeline_keeps_the_run_and_counts_its_losses),
        cmocka_unit_test(only_one_records_at_a_time),
        cmocka_unit_test(timelines_come_and_go_while_threads_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
