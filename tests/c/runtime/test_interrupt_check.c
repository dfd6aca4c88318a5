/* Interrupts that a check decides on: a compiled loop pauses for it, and goes on or stops. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "jit.h"
#include "runtime/imports.h"
#include "runtime/interrupt.h"
#include "runtime/processor.h"
#include "sprat.h"

enum { TRIPS = 10, CARRIES = 40, LANES = 8 };

/* Each trip adds to every vector the next one. There are more of them than registers. */
static void build_loop(Arena *arena, void *jit)
{
    KBuilder *k = k_builder(arena, jit_target(NULL));
    KValue memory, carries[CARRIES], next[CARRIES];
    int entry = k_begin_function(k, "loop", 1, &memory);
    KAccess access = {.base = memory, .stride = 4, .lanes = LANES, .active = LANES};
    for (int i = 0; i < CARRIES; i++) {
        access.offset = i * LANES * 4;
        carries[i] = k_load(k, K_I32, access);
    }
    k_begin_for(k, k_int(k, 0), k_int(k, TRIPS), 1, CARRIES, carries);
    for (int i = 0; i < CARRIES; i++)
        next[i] = k_binary(k, K_ADD, carries[i], carries[(i + 1) % CARRIES]);
    k_poll(k);
    k_end_for(k, next);
    for (int i = 0; i < CARRIES; i++) {
        access.offset = i * LANES * 4;
        k_store(k, access, next[i]);
    }
    k_end_function(k);
    *(Jit **)jit = jit_finish(k, entry);
}

typedef struct {
    Jit *jit;
    Run run;
    int32_t status, values[CARRIES * LANES];
} Loop;

static void *enter_loop(void *argument)
{
    Loop *loop = argument;
    for (int i = 0; i < CARRIES * LANES; i++)
        loop->values[i] = i;
    loop->status = loop->jit->entry(&loop->run.context, loop->values, NULL, NULL, NULL, NULL);
    return NULL;
}

static void *enter_on_another_thread(void *loop)
{
    pthread_t thread = 0;
    assert_int_equal(pthread_create(&thread, NULL, enter_loop, loop), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    return NULL;
}

static int checks, interrupts, cancel_at;

static bool check(void *canceller)
{
    assert_false(get_float_mode() & FLUSH_DENORMALS);
    if (++checks <= interrupts)
        sprat_interrupt(canceller);
    return checks == cancel_at;
}

static void run_loop(Loop *loop, void *(*enter)(void *))
{
    jit_require(jit_target(NULL));
    unsigned mode = get_float_mode();
    loop->run = (Run){.context.attend = interrupt_attend,
                      .float_mode = mode | FLUSH_DENORMALS,
                      .caller_float_mode = mode};
    jit_in_arena(build_loop, &loop->jit);
    checks = 0;
    InterruptScope scope;
    interrupt_scope_enter(&scope, &loop->run, 1);
    set_float_mode(loop->run.float_mode);
    enter(loop);
    assert_true(get_float_mode() & FLUSH_DENORMALS);
    set_float_mode(mode);
    interrupt_scope_leave(&scope);
    jit_free(loop->jit);
}

static void a_loop_goes_on_unharmed_until_the_check_cancels_it(void **state)
{
    (void)state;
    Loop undisturbed, loop;
    SpratCanceller *canceller = NULL;
    assert_null(sprat_canceller_create(&canceller));
    sprat_set_canceller(canceller);
    run_loop(&undisturbed, enter_loop);
    assert_int_equal(undisturbed.status, STATUS_OK);

    sprat_set_interrupt_check(check, canceller);
    for (interrupts = 0; interrupts < TRIPS; interrupts += 3) {
        run_loop(&loop, enter_loop);
        assert_int_equal(loop.status, STATUS_OK);
        assert_int_equal(checks, 1 + interrupts);
        assert_memory_equal(loop.values, undisturbed.values, sizeof loop.values);
    }
    cancel_at = 4;
    run_loop(&loop, enter_loop);
    assert_int_equal(loop.status, STATUS_CANCELLED);
    assert_int_equal(checks, cancel_at);
    sprat_canceller_free(canceller);
}

static void a_worker_leaves_the_check_to_the_callers_thread(void **state)
{
    (void)state;
    Loop loop;
    SpratCanceller *canceller = NULL;
    assert_null(sprat_canceller_create(&canceller));
    sprat_set_canceller(canceller);
    sprat_set_interrupt_check(check, canceller);
    run_loop(&loop, enter_on_another_thread);
    assert_int_equal(loop.status, STATUS_OK);
    assert_int_equal(checks, 0);
    assert_int_equal(loop.run.context.stop, STOP_UNDECIDED);
    sprat_canceller_free(canceller);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_goes_on_unharmed_until_the_check_cancels_it),
        cmocka_unit_test(a_worker_leaves_the_check_to_the_callers_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
