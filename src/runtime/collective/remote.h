/* Collectives of a run that spans processes. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_REMOTE_H
#define SPRAT_RUNTIME_COLLECTIVE_REMOTE_H

#include "runtime/collective/route.h"
#include "runtime/collective/team.h"

/* One device's part. Every device of the run must come. False if the run has failed. */
bool collective_across_processes(Member *self, const Route *route);

#endif
