/* The handler through which a program ends its own run with a message. */
#ifndef SPRAT_RUNTIME_FAILURE_H
#define SPRAT_RUNTIME_FAILURE_H

#include "base/error.h"

/* Registers TARGET_FAIL. It comes before a program's sites are bound. */
Error *failure_register(void);

#endif
