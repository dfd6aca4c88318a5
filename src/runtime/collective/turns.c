/* Runs all the devices of a run on one thread, each as a fiber that runs until it has to wait. If
 * they do little between collectives, that is far quicker than waking other CPUs. */
#include "base/clock.h"
#include "runtime/collective/handlers.h"
#include "runtime/collective/launcher.h"
#include "runtime/interrupt.h"
#include "runtime/processor.h"

/* Room for the runtime's own functions, and for a signal handler. */
enum { SPARE_STACK = 128 << 10 };

/* The interrupt check may enter an interpreter, which expects its thread's own stack. So the fiber
 * yields, and `give_turn` calls the check. */
static int32_t attend_from_fiber(RunContext *context)
{
    Member *member = ((Run *)context)->member;
    if (context->stop == STOP_UNDECIDED && pthread_equal(pthread_self(), member->team->caller)) {
        fiber_yield(&member->fiber);
        set_float_mode(member->run->float_mode); /* the other devices may have changed it */
    }
    int32_t stop = context->stop;
    return stop == STOP_UNDECIDED ? STATUS_OK : stop;
}

static void take_part(void *member)
{
    team_take_part(member);
}

static Error *create_fibers(Team *team)
{
    size_t stack_size = team->program->parts->stack_size + SPARE_STACK;
    for (Member *member = team->members; member < team->members + team->count; member++) {
        member->run->context.attend = attend_from_fiber;
        Error *error = fiber_create(&member->fiber, stack_size, take_part, member);
        if (error)
            return error;
    }
    return NULL;
}

static void give_turn(Member *member)
{
    RunContext *context = &member->run->context;
    if (context->stop)
        interrupt_attend(context);
    fiber_resume(&member->fiber);
}

static void interleave(Team *team)
{
    for (int unfinished = team->count; unfinished;) {
        for (Member *member = team->members; member < team->members + team->count; member++) {
            if (member->state != MEMBER_RUNNING)
                continue;
            give_turn(member);
            unfinished -= member->state == MEMBER_FINISHED;
        }
    }
}

int64_t run_in_turns(Team *team)
{
    int64_t start = now_in_nanoseconds();
    if (!team->program->team_traits->has_collectives) {
        for (int i = 0; i < team->count; i++)
            team_take_part(&team->members[i]);
        return now_in_nanoseconds() - start;
    }
    Error *error = create_fibers(team);
    if (error)
        team_fail(team, error);
    else
        interleave(team);
    for (int i = 0; i < team->count; i++)
        fiber_destroy(&team->members[i].fiber);
    return now_in_nanoseconds() - start;
}
