/* The handlers of the collectives and of partition-id. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_HANDLERS_H
#define SPRAT_RUNTIME_COLLECTIVE_HANDLERS_H

#include "runtime/program.h"

/* What a launcher needs to know about a program. */
struct TeamTraits {
    bool has_collectives; /* its devices meet at some point */
    bool calls_outside;   /* it calls a GPU's driver, or a handler other than these */
    /* Its latest run did so little between collectives that threads were not worth their cost. */
    atomic_bool prefers_turns;
};

/* Registers the handlers. Call it before a program's call sites are bound. */
Error *collectives_register(void);

/* Call this once the sites are bound. It checks those that these handlers serve, gives each
 * collective its route, and fills in the program's `team_traits`. */
Error *collectives_bind(LoadedProgram *program);

#endif
