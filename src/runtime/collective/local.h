/* Collectives on operands that this process can read. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_LOCAL_H
#define SPRAT_RUNTIME_COLLECTIVE_LOCAL_H

#include "runtime/collective/route.h"
#include "runtime/collective/team.h"

/* Makes the result of one device. */
void make_result(const Route *route, const CollectiveBuffers *buffers, int device);

/* One device's part in a collective of a run within this process. False if the run has failed. */
bool collective_in_process(Member *self, const Route *route);

#endif
