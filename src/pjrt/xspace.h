/* A timeline in the format of XLA's profiler. */
#ifndef SPRAT_PJRT_XSPACE_H
#define SPRAT_PJRT_XSPACE_H

#include <stddef.h>

#include "pjrt/timeline.h"

/* Gives an XSpace message, to free. It sorts the events. */
Error *xspace_write(Timeline *timeline, uint8_t **out, size_t *size);

#endif
