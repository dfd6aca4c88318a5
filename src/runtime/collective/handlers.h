/* The handlers of the collectives and of partition-id. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_HANDLERS_H
#define SPRAT_RUNTIME_COLLECTIVE_HANDLERS_H

#include "runtime/program.h"

/* What a program asks of the devices that run it. */
struct Teamwork {
    bool meets;     /* it has a collective */
    bool calls_out; /* it has a handler that is not one of these */
    /* Its latest run did so little at a time that threads were not worth their cost. */
    atomic_bool is_light;
};

/* Comes before a program's sites are bound. */
Error *collectives_register(void);

/* Comes after: checks the sites that these handlers serve, and gives the program its `teamwork`. */
Error *collectives_bind(LoadedProgram *program);

#endif
