/* Runs compiled code where a stray access is a crash. */
#ifndef SPRAT_TESTS_GUARDED_RUN_H
#define SPRAT_TESTS_GUARDED_RUN_H

#include "format/executable.h"

/* Does nothing if the program is large. One for several devices runs as the first of them. */
void run_guarded(const ExecutableParts *parts);

#endif
