/* Runs a program on arrays in the host's memory, even if it was compiled for a GPU. */
#ifndef SPRAT_RUNTIME_API_FROM_HOST_H
#define SPRAT_RUNTIME_API_FROM_HOST_H

#include "runtime/collective/devices.h"

/* As `program_call_devices`, but on memory of the host, whatever the program's target. */
Error *program_call_from_host(const LoadedProgram *program, const Placement *placement,
                              void *const *const *addresses, const RunOptions *options);

#endif
