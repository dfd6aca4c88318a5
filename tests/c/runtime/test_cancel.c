/* Cancelling runs through the public interface. It also runs under ThreadSanitizer. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

#include "artifact.h"
#include "expect_error.h"
#include "sprat.h"

enum { THREADS = 3, SIGNALS = 300, DEADLINE_SECONDS = 300 };

/* It calls its callback, and then takes 3n + 1 steps from its argument to 1. From 0 they never end.
 */
static SpratLoadedExecutable *collatz;
static SpratCanceller *canceller;
static sem_t started;
static _Thread_local SpratError *(*inside_callback)(void);

static SpratError *on_start(void *context, const SpratCallbackCall *call)
{
    (void)context;
    memcpy(call->results[0].data, call->operands[0].data, sizeof(int32_t));
    SpratError *(*action)(void) = inside_callback;
    inside_callback = NULL;
    return action ? action() : NULL;
}

static SpratError *run_from(int32_t start, int32_t *steps)
{
    return sprat_run(collatz, &(SpratArray){"i32", 0, NULL, &start, sizeof start}, 1,
                     &(SpratArray){"i32", 0, NULL, steps, sizeof *steps}, 1);
}

static SpratError *run_for_ever(void)
{
    return run_from(0, &(int32_t){0});
}

static void expect_a_run_to_succeed(void)
{
    int32_t steps = 0;
    assert_null(run_from(27, &steps));
    assert_int_equal(steps, 111);
}

static void expect_cancelled(SpratError *error)
{
    assert_non_null(error);
    assert_int_equal(sprat_error_code(error), SPRAT_ERROR_CANCELLED);
    expect_error(error, "the caller cancelled");
}

static SpratError *announce(void)
{
    sem_post(&started);
    return NULL;
}

static void *run_under(void *own)
{
    sprat_set_canceller(own);
    inside_callback = announce;
    return run_for_ever();
}

static pthread_t start_endless_run(SpratCanceller *own)
{
    pthread_t thread = 0;
    assert_int_equal(pthread_create(&thread, NULL, run_under, own), 0);
    sem_wait(&started);
    return thread;
}

static void *join(pthread_t thread)
{
    void *result = NULL;
    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

static void a_canceller_stops_its_own_threads_and_no_others(void **state)
{
    (void)state;
    SpratCanceller *other = NULL;
    assert_null(sprat_canceller_create(&other));
    pthread_t bystander = start_endless_run(other), threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_endless_run(canceller);
    sprat_cancel(canceller);
    for (int i = 0; i < THREADS; i++)
        expect_cancelled(join(threads[i]));
    sprat_interrupt(other); /* its thread has no check */
    expect_a_run_to_succeed();
    assert_int_not_equal(pthread_tryjoin_np(bystander, NULL), 0);
    sprat_cancel(other);
    expect_cancelled(join(bystander));
    sprat_canceller_free(other);
}

static void a_cancellation_holds_until_the_reset(void **state)
{
    (void)state;
    assert_null(sprat_set_canceller(canceller));
    sprat_cancel(canceller);
    inside_callback = announce;
    for (int i = 0; i < 2; i++)
        expect_cancelled(run_from(1, &(int32_t){0}));
    assert_non_null(inside_callback); /* nothing ran */
    inside_callback = NULL;

    assert_ptr_equal(sprat_set_canceller(NULL), canceller);
    expect_a_run_to_succeed();
    sprat_set_canceller(canceller);
    sprat_canceller_reset(canceller);
    expect_a_run_to_succeed();
}

static SpratError *cancel_and_reset(void)
{
    sprat_cancel(canceller);
    sprat_canceller_reset(canceller);
    return NULL;
}

static SpratError *run_nested(void)
{
    inside_callback = cancel_and_reset;
    expect_cancelled(run_for_ever());
    return NULL;
}

static void nested_runs_stop_and_a_reset_does_not_revive_them(void **state)
{
    (void)state;
    sprat_set_canceller(canceller);
    inside_callback = run_nested;
    expect_cancelled(run_for_ever());
    expect_a_run_to_succeed();
}

static void cancel_on_signal(int number)
{
    (void)number;
    sprat_cancel(canceller);
}

/* Short runs, so that signals land in every part of one, the canceller's lock too. */
static void *run_until_cancelled(void *unused)
{
    sprat_set_canceller(canceller);
    sem_post(&started);
    SpratError *error = unused;
    while (!error)
        error = run_from(1, &(int32_t){0});
    return error;
}

static void a_signal_handler_cancels_wherever_the_run_is(void **state)
{
    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = cancel_on_signal}, NULL);
    for (int i = 0; i < SIGNALS; i++) {
        pthread_t thread = 0;
        assert_int_equal(pthread_create(&thread, NULL, run_until_cancelled, NULL), 0);
        sem_wait(&started);
        pthread_kill(thread, SIGUSR1);
        expect_cancelled(join(thread));
        sprat_canceller_reset(canceller);
    }
    pthread_t thread = start_endless_run(canceller);
    raise(SIGUSR1);
    expect_cancelled(join(thread));
}

static int set_up(void **state)
{
    (void)state;
    Artifact artifact = load_artifact("collatz");
    SpratClient *client = NULL;
    assert_null(sprat_register_callbacks(NULL));
    assert_null(sprat_client_create(&client));
    assert_null(sprat_client_compile_and_load(
        client, &(SpratProgram){.data = artifact.bytes, .size = artifact.size},
        &(SpratCallbacks){&(SpratCallback){on_start, NULL}, 1}, &collatz));
    sprat_client_free(client);
    assert_null(sprat_canceller_create(&canceller));
    return sem_init(&started, 0, 0);
}

static int tear_down(void **state)
{
    (void)state;
    sprat_canceller_free(canceller);
    assert_null(sprat_set_canceller(NULL));
    sprat_unload(collatz);
    return sem_destroy(&started);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    alarm(DEADLINE_SECONDS); /* a run that misses its cancellation never ends */
    const struct CMUnitTest tests[] = {
        TEST(a_canceller_stops_its_own_threads_and_no_others),
        TEST(a_cancellation_holds_until_the_reset),
        TEST(nested_runs_stop_and_a_reset_does_not_revive_them),
        TEST(a_signal_handler_cancels_wherever_the_run_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
