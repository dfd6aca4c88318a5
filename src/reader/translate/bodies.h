/* Translates the bodies of functions. */
#ifndef SPRAT_READER_TRANSLATE_BODIES_H
#define SPRAT_READER_TRANSLATE_BODIES_H

#include "reader/translate/translation.h"

/* Translates every function that has been reached, and those that they reach in turn. */
void translate_reached_functions(FunctionTable *functions, Devices *devices);

#endif
