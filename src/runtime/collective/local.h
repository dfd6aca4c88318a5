/* Collectives on operands that this process can read. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_LOCAL_H
#define SPRAT_RUNTIME_COLLECTIVE_LOCAL_H

#include "runtime/collective/route.h"
#include "runtime/collective/team.h"

/* Computes one device's result from the operands of its sources. `buffers` is indexed by device. */
void make_result(const Route *route, const CollectiveBuffers *buffers, int device);

/* Does one device's part of a collective whose devices are all in this process. Returns false if
 * the run has failed. */
bool collective_in_process(Member *self, const Route *route);

#endif
