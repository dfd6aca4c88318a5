/* Converts between PJRT's element types and layouts, and ports. */
#ifndef SPRAT_PJRT_SHAPE_H
#define SPRAT_PJRT_SHAPE_H

#include "format/executable.h"
#include "pjrt/abi.h"

int element_to_pjrt(ElementType element);

/* A checked port that points into `dims` and `layout`. A null layout is row-major. */
Error *port_from_pjrt(int type, PjrtNumbers dims, const PjrtLayout *layout, Port *out);

#endif
