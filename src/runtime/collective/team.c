/* The rendezvous between the devices of a run.
 *
 * A rendezvous is a counter of arrivals. Each member but the last spins for a while and then
 * sleeps; the last resets the counter, does the work and releases the others.
 *
 * Devices may disagree, as when a branch takes one of them to another collective. That must be an
 * error and not a hang. Only a running member can release anyone, so the team counts its idle
 * members, who are asleep or finished. If all are idle and some are asleep, the run fails. */
#include "runtime/collective/team.h"

#include <sched.h>

#include "base/clock.h"
#include "base/os/futex.h"
#include "runtime/ffi/site.h"
#include "runtime/interrupt.h"
#include "runtime/processor.h"

enum { SPIN_NANOSECONDS = 50000 };

static bool change_state(Member *member, uint32_t from, MemberState to)
{
    return atomic_compare_exchange_strong(&member->state, &from, to);
}

void team_fail(Team *team, Error *error)
{
    Error *none = NULL;
    if (!atomic_compare_exchange_strong(&team->error, &none, error)) {
        error_free(error);
        return;
    }
    for (int i = 0; i < team->count; i++)
        team->runs[i].context.stop = STATUS_CANCELLED;
    for (Member *member = team->members; member < team->members + team->count; member++)
        if (change_state(member, MEMBER_WAITING, MEMBER_RUNNING) ||
            change_state(member, MEMBER_ASLEEP, MEMBER_RUNNING))
            futex_wake(&member->state);
}

void team_heed_interrupts(Team *team)
{
    RunContext *first = &team->runs->context;
    if (first->stop && interrupt_attend(first) && !team->error)
        team_fail(team, error_interrupted(team->program->parts->name));
}

/* Makes the error for a deadlock, which names a member that is not where `waiter` is. */
static Error *disagreement(const Team *team, const Member *waiter)
{
    const CallSite *sites = team->program->parts->call_sites;
    const Member *other = team->members, *last = team->members + team->count - 1;
    while (other < last && other->state != MEMBER_FINISHED && other->site == waiter->site)
        other++;
    Error *error = NULL;
    if (other->state == MEMBER_FINISHED) {
        error =
            errorf(ERROR_FAILED_PRECONDITION, "device %d waits here, but device %d has finished",
                   waiter->device, other->device);
    } else {
        const CallSite *elsewhere = &sites[other->site];
        error = errorf(ERROR_FAILED_PRECONDITION,
                       "device %d waits here, but device %d waits at another collective (%s%s%s)",
                       waiter->device, other->device, elsewhere->origin,
                       *elsewhere->origin ? ": " : "", elsewhere->target);
    }
    return site_error(&sites[waiter->site], error);
}

static void become_idle(Team *team)
{
    if (++team->idle < team->count)
        return;
    for (int i = 0; i < team->count && !team->error; i++)
        if (team->members[i].state == MEMBER_ASLEEP)
            team_fail(team, disagreement(team, &team->members[i]));
}

/* Spins until the member is released, or for SPIN_NANOSECONDS. With more members than CPUs it
 * yields, since the member that it waits for probably needs this very CPU. */
static void spin(const Member *self)
{
    int64_t start = now_in_nanoseconds();
    do {
        for (int i = 0; i < 32 && !self->team->is_oversubscribed && self->state == MEMBER_WAITING;
             i++)
            spin_pause();
        if (self->state != MEMBER_WAITING)
            return;
        if (self->team->is_oversubscribed)
            sched_yield();
    } while (now_in_nanoseconds() - start < SPIN_NANOSECONDS);
}

static void wait_for_release(Member *self)
{
    Team *team = self->team;
    if (!team->takes_turns)
        spin(self);
    if (!change_state(self, MEMBER_WAITING, MEMBER_ASLEEP))
        return;
    become_idle(team);
    bool is_caller = self == team->members;
    while (self->state == MEMBER_ASLEEP && !team->error) {
        if (team->takes_turns) {
            fiber_yield(&self->fiber);
            continue;
        }
        futex_wait(&self->state, MEMBER_ASLEEP, is_caller ? INTERRUPT_POLL : NULL);
        if (is_caller)
            team_heed_interrupts(team);
    }
}

/* A member that is asleep must stop counting as idle before it can wake. Otherwise it might become
 * idle again first, and be counted twice. */
static void release(Member *member)
{
    Team *team = member->team;
    if (!team->takes_turns && change_state(member, MEMBER_WAITING, MEMBER_RUNNING))
        return;
    team->idle--;
    if (change_state(member, MEMBER_ASLEEP, MEMBER_RUNNING) && !team->takes_turns)
        futex_wake(&member->state);
}

static void arrive(Member *self, const Rendezvous *rendezvous,
                   void (*work)(Member *, const Rendezvous *))
{
    Team *team = self->team;
    _Atomic uint32_t *arrivals =
        &team->arrivals[(size_t)rendezvous->site * team->count + rendezvous_member(rendezvous, 0)];
    atomic_store_explicit(&self->site, rendezvous->site, memory_order_relaxed);
    atomic_store_explicit(&self->state, MEMBER_WAITING, memory_order_relaxed);
    if (++*arrivals < (uint32_t)rendezvous->count) {
        wait_for_release(self);
        return;
    }
    atomic_store_explicit(&self->state, MEMBER_RUNNING, memory_order_relaxed);
    atomic_store_explicit(arrivals, 0, memory_order_relaxed);
    if (work && !team->error)
        work(self, rendezvous);
    for (int i = 0; i < rendezvous->count; i++) {
        Member *member = &team->members[rendezvous_member(rendezvous, i)];
        if (member != self)
            release(member);
    }
}

bool team_rendezvous(Member *self, const Rendezvous *rendezvous,
                     void (*work)(Member *, const Rendezvous *))
{
    bool is_timed = !self->team->takes_turns;
    self->rendezvous_count++;
    self->busy_nanoseconds += is_timed ? now_in_nanoseconds() : 0;
    arrive(self, rendezvous, work);
    self->busy_nanoseconds -= is_timed ? now_in_nanoseconds() : 0;
    return !self->team->error;
}

void team_take_part(Member *self)
{
    Team *team = self->team;
    Error *error = self->fiber.stack ? NULL : check_stack(team->program->parts);
    if (!error && !team->error)
        error = run_enter(team->program, self->run, self->addresses);
    if (error)
        team_fail(team, error);
    self->state = MEMBER_FINISHED;
    become_idle(team);
}
