/* Reads the bodies of functions. */
#ifndef SPRAT_READER_BODIES_H
#define SPRAT_READER_BODIES_H

#include "reader/operations.h"

/* Reads every function that has been reached, and those that they reach in turn. */
void read_reached_functions(FunctionTable *functions, Devices *devices);

/* Reads one function in the middle of its caller. */
void read_callee(const Translation *caller, SourceFunction *callee);

#endif
