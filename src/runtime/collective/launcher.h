/* The two ways to run a team's members. Both return when all have finished, on the caller's thread
 * and within the team's interrupt scope, with the time that the members spent at work. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_LAUNCHER_H
#define SPRAT_RUNTIME_COLLECTIVE_LAUNCHER_H

#include "runtime/collective/team.h"

/* Each is on a thread of its own. The first has the caller's, unless several call handlers. */
int64_t run_on_threads(Team *team);

/* All are on the caller's thread. The program must call no outside handler. */
int64_t run_in_turns(Team *team);

#endif
