/* The devices that this process gives to one run: how they meet, and how they all stop. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_TEAM_H
#define SPRAT_RUNTIME_COLLECTIVE_TEAM_H

#include <pthread.h>

#include "runtime/collective/fiber.h"
#include "runtime/imports.h"

typedef struct Team Team;
typedef struct ProcessGroup ProcessGroup;

/* A device's buffers in the collective that it is at. */
typedef struct {
    const char *operand;
    char *result;
} CollectiveBuffers;

typedef enum { MEMBER_RUNNING, MEMBER_WAITING, MEMBER_ASLEEP, MEMBER_FINISHED } MemberState;

struct Member {
    _Alignas(BLOCK_ALIGNMENT) _Atomic uint32_t state; /* a MemberState */
    _Atomic int site;                                 /* of its latest meeting */

    _Alignas(BLOCK_ALIGNMENT) Team *team;
    int device; /* the program's number for it */
    Run *run;
    RunOptions options;
    void *const *addresses;
    Fiber fiber;
    int64_t rendezvous_count, busy_nanoseconds;
};

/* All that a member may have shown to others stays allocated until every member has finished. So
 * one can leave a failed run at any moment. */
struct Team {
    const LoadedProgram *program;
    int count;
    Member *members;             /* in the order of their devices */
    Run *runs;                   /* one for each member */
    CollectiveBuffers *buffers;  /* one for each of the program's devices */
    _Atomic uint32_t *arrivals;  /* by call site, then by the first member of the meeting */
    ProcessGroup *process_group; /* NULL if no other process takes part */
    const int *processes;        /* as in `Placement` */
    pthread_t caller;
    bool takes_turns;       /* all members are on the caller's thread */
    bool is_oversubscribed; /* there are more members than CPUs */
    Error *_Atomic error;

    _Alignas(BLOCK_ALIGNMENT) _Atomic int idle; /* the members that are asleep or finished */
    _Atomic uint32_t unfinished;
};

typedef struct {
    int site;
    const int64_t *members; /* NULL for all */
    int count;
    const void *subject;
} Rendezvous;

static inline int rendezvous_member(const Rendezvous *rendezvous, int index)
{
    return rendezvous->members ? (int)rendezvous->members[index] : index;
}

/* Waits for the meeting's other members. The last to arrive does `work`, if there is any, before
 * they all go on. False if the run has failed. */
bool team_rendezvous(Member *self, const Rendezvous *rendezvous,
                     void (*work)(Member *, const Rendezvous *));

/* Ends the run for every member. Consumes `error`, and keeps it if it is the first. */
void team_fail(Team *team, Error *error);

/* Runs a member's code to its end. */
void team_take_part(Member *self);

/* Ends the run if an interrupt asks for that. Only the caller's thread can tell. */
void team_heed_interrupts(Team *team);

#endif
