/* Loaded executables, which run on whole arrays in the caller's memory. */
#ifndef SPRAT_RUNTIME_API_LOADED_H
#define SPRAT_RUNTIME_API_LOADED_H

#include "runtime/program.h"
#include "sprat.h"

/* Takes over the program, even on failure. */
Error *loaded_create(LoadedProgram *program, const SpratCallbacks *callbacks,
                     SpratLoadedExecutable **out);

/* As `sprat_call`, on the devices numbered from `first_device`. */
Error *loaded_call(SpratLoadedExecutable *loaded, const SpratArray *arguments, int count,
                   int first_device, SpratResults **out);

/* Checks the array's type and shape, and borrows its dimensions. The layout is row-major. */
Error *port_from_array(const SpratArray *array, Port *out);

#endif
