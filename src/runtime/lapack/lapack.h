/* Sprat's own handlers for JAX's commonest calls to LAPACK, for a process that has no jaxlib. */
#ifndef SPRAT_RUNTIME_LAPACK_LAPACK_H
#define SPRAT_RUNTIME_LAPACK_LAPACK_H

#include "runtime/ffi/site.h"

#define LAPACK_TARGET_PREFIX "lapack_"

/* Checks the site, finds its routine in the system's library, and sets the site's handler and its
 * instance. The target starts with the prefix; it is an error if Sprat does not supply it. */
Error *lapack_bind(BoundSite *bound);

#endif
