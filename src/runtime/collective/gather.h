/* Lets the processes of the world exchange a few bytes, outside any run. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_GATHER_H
#define SPRAT_RUNTIME_COLLECTIVE_GATHER_H

#include <stddef.h>

#include "runtime/collective/world.h"

/* Every process of the world must call this, with the same `size`. `all` receives the bytes of
 * each, in order of rank. */
Error *world_gather(const void *own, size_t size, void *all);

#endif
