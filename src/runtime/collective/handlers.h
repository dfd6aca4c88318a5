/* The handlers of the collectives and of partition-id. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_HANDLERS_H
#define SPRAT_RUNTIME_COLLECTIVE_HANDLERS_H

#include "runtime/program.h"

/* What a program asks of the devices that run it. */
struct TeamTraits {
    bool has_collectives; /* it has a collective */
    bool calls_outside;   /* it has a handler that is not one of these */
    /* Its latest run did so little at a time that threads were not worth their cost. */
    atomic_bool prefers_turns;
};

/* Comes before a program's sites are bound. */
Error *collectives_register(void);

/* Comes after: checks the sites that these handlers serve, and gives the program its `team_traits`.
 */
Error *collectives_bind(LoadedProgram *program);

#endif
