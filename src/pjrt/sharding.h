/* Writes a sharding as XLA's OpSharding message. */
#ifndef SPRAT_PJRT_SHARDING_H
#define SPRAT_PJRT_SHARDING_H

#include "format/executable.h"

/* Returns the size of the message. With `to` NULL it only measures. */
size_t put_op_sharding(const Sharding *sharding, int rank, int device_count, uint8_t *to);

#endif
