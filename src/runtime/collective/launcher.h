/* The two launchers, which run the members of a team: on a thread each, or taking turns on one.
 *
 * Both are called on the thread that started the run, inside the team's interrupt scope. They
 * return when every member has finished, with the nanoseconds that all the members spent at
 * work. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_LAUNCHER_H
#define SPRAT_RUNTIME_COLLECTIVE_LAUNCHER_H

#include "runtime/collective/team.h"

/* Gives each member a thread. The first member uses the caller's, unless there are several and they
 * call outside handlers. */
int64_t run_on_threads(Team *team);

/* Runs every member on the caller's thread. The program must call no outside handler. */
int64_t run_in_turns(Team *team);

#endif
