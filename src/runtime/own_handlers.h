/* The handlers through which a program ends its run with a message, or asks for a seed. */
#ifndef SPRAT_RUNTIME_OWN_HANDLERS_H
#define SPRAT_RUNTIME_OWN_HANDLERS_H

#include "base/error.h"

/* Registers TARGET_FAIL and TARGET_SEED. Call it before a program's call sites are bound. */
Error *own_handlers_register(void);

#endif
