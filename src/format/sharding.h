/* Questions about how the ports of a signature are spread over devices. */
#ifndef SPRAT_FORMAT_SHARDING_H
#define SPRAT_FORMAT_SHARDING_H

#include <stdio.h>

#include "format/executable.h"

/* Fails unless the tiles and partial sums divide the devices, each of which is listed once, and the
 * whole array has a possible size. The other functions take shardings that have passed. */
Error *sharding_check(const Sharding *sharding, const Port *port, int device_count);

/* How many devices hold the same shard. */
int sharding_copies(const Sharding *sharding, int rank, int device_count);

/* In HLO's notation. NULL, as on one device, is "{replicated}". */
void sharding_print(FILE *to, const Sharding *sharding, int rank, int device_count);

/* Returns the sharding of each port as text, one string after another, or NULL if there is no
 * memory. The caller frees it. */
char *shardings_text(const Signature *signature, int device_count);

#endif
