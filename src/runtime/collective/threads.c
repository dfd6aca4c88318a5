/* Gives each device of a run a thread. Threads are kept for later runs, and never shared: a run
 * that finds too few idle ones starts more. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/os/futex.h"
#include "base/os/thread.h"
#include "base/settings.h"
#include "runtime/collective/handlers.h"
#include "runtime/collective/launcher.h"
#include "runtime/interrupt.h"

/* Whoever sets `claimed` owns the plain fields, until it sets `has_job`. */
typedef struct DeviceThread {
    struct DeviceThread *_Atomic next;
    atomic_bool claimed;
    _Atomic uint32_t has_job;
    Member *member;
    Settings settings;
    SpratCanceller *canceller; /* for the runs that handlers start */
} DeviceThread;

/* The list only grows, at its end, so that a device tends to get the thread that it had before. */
static DeviceThread *_Atomic threads;

/* The child of a fork has none of the threads. */
static void forget_threads(void)
{
    threads = NULL;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_threads);
}

static void take_part_timed(Member *member)
{
    member->busy_nanoseconds -= now_in_nanoseconds();
    team_take_part(member);
    member->busy_nanoseconds += now_in_nanoseconds();
}

static void *serve(void *argument)
{
    DeviceThread *self = argument;
    for (;;) {
        while (!atomic_exchange(&self->has_job, false))
            futex_wait(&self->has_job, false, NULL);
        _Atomic uint32_t *unfinished = &self->member->team->unfinished;
        settings_adopt(&self->settings);
        settings_release(&self->settings);
        sprat_set_canceller(self->canceller);
        take_part_timed(self->member);
        settings_adopt(&(Settings){0});
        self->claimed = false;
        if (--*unfinished == 0)
            futex_wake(unfinished);
    }
    return NULL;
}

/* Claims the first idle thread from `link` on, or starts one. Returns NULL if the system has no
 * more to give. */
static DeviceThread *claim_thread(DeviceThread *_Atomic *link)
{
    for (; *link; link = &(*link)->next)
        if (!(*link)->claimed && !atomic_exchange(&(*link)->claimed, true))
            return *link;

    DeviceThread *thread = calloc(1, sizeof *thread);
    if (thread)
        thread->claimed = true;
    if (!thread || !start_quiet_thread("sprat-device", serve, thread)) {
        free(thread);
        return NULL;
    }
    for (DeviceThread *last = NULL; !atomic_compare_exchange_strong(link, &last, thread);
         last = NULL)
        link = &last->next;
    return thread;
}

static void hand_out_members(Team *team, int first)
{
    DeviceThread *_Atomic *link = &threads;
    for (int i = first; i < team->count; i++) {
        DeviceThread *thread = claim_thread(link);
        if (!thread) {
            team_fail(team, errorf(ERROR_RESOURCE_EXHAUSTED, "cannot start a thread for device %d",
                                   team->members[i].device));
            return;
        }
        link = &thread->next;
        thread->member = &team->members[i];
        thread->settings = settings_of_thread();
        thread->canceller = current_canceller();
        team->unfinished++;
        thread->has_job = true;
        futex_wake(&thread->has_job);
    }
}

int64_t run_on_threads(Team *team)
{
    /* If there are handlers, the caller's thread takes no device. Otherwise the first device's
     * handlers alone would see that thread's state, such as JAX's current mesh. */
    bool takes_part = team->count == 1 || !team->program->team_traits->calls_outside;
    hand_out_members(team, takes_part);
    if (takes_part)
        take_part_timed(team->members);
    else
        team_heed_interrupts(team);
    for (uint32_t left = team->unfinished; left; left = team->unfinished) {
        futex_wait(&team->unfinished, left, INTERRUPT_POLL);
        team_heed_interrupts(team);
    }
    int64_t busy = 0;
    for (int i = 0; i < team->count; i++)
        busy += team->members[i].busy_nanoseconds;
    return busy;
}
