/* A client compiles programs for one target, and loads them on this machine. */
#ifndef SPRAT_CLIENT_CLIENT_H
#define SPRAT_CLIENT_CLIENT_H

#include "base/settings.h"
#include "compiler/compiler.h"
#include "runtime/program.h"

/* A client holds no resources. */
typedef struct {
    const Target *target;
    int device_count; /* the most that a program may ask for */
    bool compiles_only;
} Client;

/* Both read the settings in the environment. A NULL `target` is the setting, or else this
 * machine's. */
Error *client_init(Client *client, int device_count);
Error *client_init_compile_only(Client *client, const char *target, int device_count);

/* `settings` is a snapshot, perhaps of another thread's. */
Error *client_compile(const Client *client, const Program *program, const Settings *settings,
                      Executable **out);

/* The program retains the executable. A client that only compiles refuses. */
Error *client_load(const Client *client, Executable *executable, LoadedProgram **out);

#endif
