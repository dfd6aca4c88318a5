/* Reads the bodies of functions. */
#ifndef SPRAT_READER_BODIES_H
#define SPRAT_READER_BODIES_H

#include "reader/functions.h"
#include "reader/shardings.h"

/* Reads every function that has been reached, and those that they reach in turn. */
void read_reached_functions(FunctionTable *functions, Devices *devices);

#endif
