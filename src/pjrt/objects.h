/* The objects behind PJRT's handles.
 *
 * A client is also its topology, a device is also its description, a buffer is the runtime's with
 * its PjrtMemory as `place`, and a layout is a Port. */
#ifndef SPRAT_PJRT_OBJECTS_H
#define SPRAT_PJRT_OBJECTS_H

#include <string.h>

#include "client/client.h"
#include "pjrt/functions.h"

enum { MEMORY_KIND_COUNT = MEMORY_UNPINNED_HOST + 1 };

extern const char *const memory_kind_names[MEMORY_KIND_COUNT];

typedef struct PjrtDevice PjrtDevice;

typedef struct {
    const void *vtable; /* null: PJRT reads it */
    PjrtDevice *device;
    MemoryKind kind;
    char name[64];
} PjrtMemory;

struct PjrtDevice {
    int id;
    char name[32], short_name[16];
    PjrtMemory memories[MEMORY_KIND_COUNT];
    PjrtMemory **memory_list;
};

/* One allocation holds the client, its devices and the two lists. */
typedef struct {
    Client client;
    char version[160];
    int device_count;
    PjrtDevice **device_list;
    PjrtMemory **memory_list;
    PjrtDevice devices[];
} PjrtClient;

Error *find_device(PjrtClient *client, int64_t id, PjrtDevice **out);

enum { COST_COUNT = 3 };

void list_costs(Cost cost, NamedValue costs[COST_COUNT]);

/* Serves as both the loaded and the unloaded executable. The lists have an entry for each port. */
typedef struct {
    atomic_int references;
    atomic_bool deleted;
    LoadedProgram *program;
    PjrtDevice *device;
    char fingerprint[17];
    NamedValue costs[COST_COUNT];
    const Port **layouts;
    const char **memory_names;
    size_t *memory_name_sizes;
} PjrtExecutable;

/* Consumes `error`, and returns it as PJRT passes errors. NULL stays so. */
typedef struct PjrtError PjrtError;
PjrtError *pjrt_wrap_error(Error *error);

typedef struct Event Event;

/* All work is done before its call returns, so nearly every event is this one. */
Event *event_ready(void);

/* The event of a run that an interrupt cancelled. */
Event *event_cancelled(void);

/* An event that waits for `event_fire`, which must be called once. NULL if out of memory. */
Event *event_create(void);
void event_fire(Event *event);
void event_release(Event *event);

static inline PjrtText pjrt_text(const char *text)
{
    return (PjrtText){text, strlen(text)};
}

static inline bool pjrt_text_is(PjrtText text, const char *expected)
{
    return text.size == strlen(expected) && memcmp(text.at, expected, text.size) == 0;
}

#endif
