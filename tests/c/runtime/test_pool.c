/* The thread pool: coverage, contention, errors, sleep and fork. */
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "runtime/pool.h"
#include "runtime/processor.h"

enum { LARGEST_GRID = 3000, MOST_THREADS = 20 };

typedef struct {
    ParallelLoop loop;
    int visits[LARGEST_GRID];
    atomic_bool occupied[MOST_THREADS], broken;
} Census;

static int32_t visit(void *context, int64_t begin, int64_t end, int worker)
{
    Census *census = context;
    const ParallelLoop *loop = &census->loop;
    if (worker >= loop->threads || begin % loop->grain || begin >= end || end > loop->grid ||
        (end - begin < loop->grain && end != loop->grid) ||
        atomic_exchange(&census->occupied[worker], true)) {
        census->broken = true;
        return 0;
    }
    for (int64_t i = begin; i < end; i++)
        census->visits[i]++;
    if (begin % 7 == 0)
        sched_yield(); /* lets the others in, however few the CPUs */
    census->occupied[worker] = false;
    return 0;
}

static bool covers_once(int64_t grid, int64_t grain, int threads)
{
    Census census = {.loop = {visit, &census, grid, grain, .threads = threads}};
    bool right = pool_run(&census.loop) == 0 && !census.broken;
    for (int i = 0; i < LARGEST_GRID; i++)
        right = right && census.visits[i] == (i < grid);
    return right;
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *task = NULL; tasks && (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

static void one_thread_or_one_grain_starts_no_worker(void **state)
{
    (void)state;
    int before = count_threads();
    assert_true(covers_once(1000, 1, 1));
    assert_true(covers_once(1000, 1000, 8));
    assert_int_equal(count_threads(), before);
}

static void every_point_is_visited_once(void **state)
{
    (void)state;
    for (int64_t grid = 0; grid < LARGEST_GRID; grid += 1 + grid / 2)
        for (int64_t grain = 1; grain < 100; grain = 4 * grain + 3)
            for (int threads = 2; threads <= MOST_THREADS; threads = 2 * threads + 1)
                assert_true(covers_once(grid, grain, threads));
}

static void *run_many(void *right)
{
    for (int i = 0; i < 100; i++)
        *(bool *)right &= covers_once(200 + i, 1 + i % 5, 2 + i % 3);
    return NULL;
}

static void callers_on_several_threads_share_the_pool(void **state)
{
    (void)state;
    pthread_t callers[3];
    bool right[3] = {true, true, true};
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_many, &right[i]), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(callers[i], NULL);
    assert_true(right[0] && right[1] && right[2]);
}

static int32_t run_nested(void *context, int64_t begin, int64_t end, int worker)
{
    (void)context, (void)worker;
    return !covers_once(100 + end - begin, 1, 4);
}

static void a_loop_may_start_another(void **state)
{
    (void)state;
    assert_int_equal(pool_run(&(ParallelLoop){run_nested, NULL, 16, 1, 4, NULL}), 0);
}

static int32_t fail_at_500(void *context, int64_t begin, int64_t end, int worker)
{
    (void)context, (void)worker;
    return begin <= 500 && 500 < end ? 42 : 0;
}

static void a_status_reaches_the_caller_and_is_then_forgotten(void **state)
{
    (void)state;
    assert_int_equal(pool_run(&(ParallelLoop){fail_at_500, NULL, 1000, 1, 4, NULL}), 42);
    assert_true(covers_once(1000, 1, 4));
}

typedef struct {
    pthread_barrier_t barrier;
    unsigned mode;
} Meeting;

/* Ends only if every thread takes a point. The workers are slow, so the caller sleeps as it waits.
 */
static int32_t meet(void *context, int64_t begin, int64_t end, int worker)
{
    Meeting *meeting = context;
    pthread_barrier_wait(&meeting->barrier);
    if (worker)
        usleep(2000);
    return end - begin != 1 || get_float_mode() != meeting->mode;
}

static bool all_take_part(int threads)
{
    unsigned before = get_float_mode();
    Meeting meeting = {.mode = before ^ FLUSH_DENORMALS};
    pthread_barrier_init(&meeting.barrier, NULL, threads);
    set_float_mode(meeting.mode);
    alarm(60);
    int32_t status = pool_run(&(ParallelLoop){meet, &meeting, threads, 1, threads, NULL});
    alarm(0);
    set_float_mode(before);
    pthread_barrier_destroy(&meeting.barrier);
    return status == 0;
}

static void sleeping_workers_wake_and_adopt_the_float_mode(void **state)
{
    (void)state;
    for (int threads = 2; threads <= MOST_THREADS; threads += 6) {
        usleep(5000);
        assert_true(all_take_part(threads));
    }
}

static void the_child_of_a_fork_gets_workers_of_its_own(void **state)
{
    (void)state;
    if (getenv("TEST_EMULATED"))
        skip(); /* QEMU 7.2 aborts when the child of a fork starts a thread */
    assert_true(all_take_part(3));
    pid_t child = fork();
    if (child == 0)
        _exit(!all_take_part(3));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(all_take_part(3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_or_one_grain_starts_no_worker),
        cmocka_unit_test(every_point_is_visited_once),
        cmocka_unit_test(callers_on_several_threads_share_the_pool),
        cmocka_unit_test(a_loop_may_start_another),
        cmocka_unit_test(a_status_reaches_the_caller_and_is_then_forgotten),
        cmocka_unit_test(sleeping_workers_wake_and_adopt_the_float_mode),
        cmocka_unit_test(the_child_of_a_fork_gets_workers_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
