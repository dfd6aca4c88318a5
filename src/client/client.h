/* A client compiles programs for one target, and loads them on this machine. */
#ifndef SPRAT_CLIENT_CLIENT_H
#define SPRAT_CLIENT_CLIENT_H

#include "format/target.h"
#include "runtime/program.h"

typedef struct {
    const Target *target;
} Client;

/* Reads the settings in the environment, and fixes the target. A client holds no resources. */
Error *client_init(Client *client);

/* `artifact` is a portable StableHLO artifact. */
Error *client_compile(const Client *client, Bytes artifact, Executable **out);
Error *client_compile_and_load(const Client *client, Bytes artifact, LoadedProgram **out);

/* Loads the bytes of an executable. */
Error *client_load(Bytes executable, LoadedProgram **out);

#endif
