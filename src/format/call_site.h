/* A call to an outside handler, as the compiler describes it to the runtime. */
#ifndef SPRAT_FORMAT_CALL_SITE_H
#define SPRAT_FORMAT_CALL_SITE_H

#include "format/executable.h"

struct CallSite {
    const char *target;
    const char *origin; /* "file:line" of the user's code, for errors; it may be empty */
    int api_version;    /* as in StableHLO: 4 is the typed FFI */
    /* The operands and results, in their logical shapes, with the layouts that the handler expects.
     * A result with an alias has the address of that operand, which is then `donated`. */
    Signature signature;
    Bytes attributes;
};

#endif
