/* Tells JAX of a sharding, as XLA's OpSharding message. */
#ifndef SPRAT_PJRT_SHARDING_H
#define SPRAT_PJRT_SHARDING_H

#include "format/call_site.h"

/* Returns the size of the message. With `to` NULL it only measures. */
size_t put_op_sharding(const Sharding *sharding, int rank, int device_count, uint8_t *to);

/* Calls the function that `jax.debug.inspect_array_sharding` put in the site's config. */
Error *report_sharding(const CallSite *site, const Sharding *sharding, int device_count);

#endif
