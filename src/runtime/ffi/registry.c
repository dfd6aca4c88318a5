/* The process's handlers and types. Each list only grows, at its head, so it needs no lock. */
#include "runtime/ffi/registry.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

/* XLA counts its ids from 1, and a type may be registered with both of us. */
#define FIRST_TYPE_ID (INT64_C(1) << 40)

typedef struct HandlerEntry {
    struct HandlerEntry *next;
    FfiString name, platform;
    SpratHandler handler;
    char text[];
} HandlerEntry;

typedef struct TypeEntry {
    struct TypeEntry *next;
    FfiString name;
    int64_t id;
    Destructor destroy;
    char text[];
} TypeEntry;

static HandlerEntry *_Atomic handlers;
static TypeEntry *_Atomic types;

static FfiString copy_string(char *to, FfiString string)
{
    return (FfiString){memcpy(to, string.at, string.size), string.size};
}

static bool same_name(FfiString a, FfiString b)
{
    return a.size == b.size && memcmp(a.at, b.at, a.size) == 0;
}

static bool same_platform(FfiString a, FfiString b)
{
    return a.size == b.size && strncasecmp(a.at, b.at, a.size) == 0;
}

static FfiString canonical_platform(FfiString platform)
{
    static const char *const synonyms[][2] = {{"host", HOST_PLATFORM}, {"oneapi", "sycl"}};
    for (int i = 0; i < COUNT_OF(synonyms); i++)
        if (same_platform(platform, ffi_string_of(synonyms[i][0])))
            return ffi_string_of(synonyms[i][1]);
    return platform;
}

static const SpratHandler *search_handlers(const HandlerEntry *entry, FfiString name,
                                           FfiString platform, SpratConvention convention)
{
    for (; entry; entry = entry->next)
        if (same_name(entry->name, name) && same_platform(entry->platform, platform) &&
            entry->handler.convention == convention)
            return &entry->handler;
    return NULL;
}

const SpratHandler *ffi_find_handler(const char *name, const char *platform,
                                     SpratConvention convention)
{
    return search_handlers(handlers, ffi_string_of(name),
                           canonical_platform(ffi_string_of(platform)), convention);
}

static bool same_handler(const SpratHandler *a, const SpratHandler *b)
{
    return a->traits == b->traits && a->instantiate == b->instantiate && a->prepare == b->prepare &&
           a->initialize == b->initialize && a->execute == b->execute;
}

Error *ffi_add_handler(FfiString name, FfiString platform, SpratHandler handler)
{
    platform = canonical_platform(platform);
    HandlerEntry *entry = malloc(sizeof *entry + name.size + platform.size);
    if (!entry)
        return error_out_of_memory();
    *entry = (HandlerEntry){.next = handlers, .handler = handler};
    entry->name = copy_string(entry->text, name);
    entry->platform = copy_string(entry->text + name.size, platform);

    const SpratHandler *known = NULL;
    while (!(known = search_handlers(entry->next, name, platform, handler.convention)))
        if (atomic_compare_exchange_strong(&handlers, &entry->next, entry))
            return NULL;
    free(entry);
    if (same_handler(known, &handler))
        return NULL;
    return errorf(ERROR_INVALID_ARGUMENT, "a different handler already has that name");
}

/* The entry with this name, or else the one with this id. */
static const TypeEntry *search_types(const TypeEntry *entry, FfiString name, int64_t id)
{
    const TypeEntry *with_id = NULL;
    for (; entry; entry = entry->next) {
        if (same_name(entry->name, name))
            return entry;
        if (entry->id == id)
            with_id = entry;
    }
    return with_id;
}

Error *ffi_find_destructor(int64_t id, Destructor *out)
{
    const TypeEntry *entry = search_types(types, ffi_string_of(""), id);
    if (!entry)
        return errorf(ERROR_NOT_FOUND, "no type is registered with the id %" PRId64, id);
    *out = entry->destroy;
    return NULL;
}

static int64_t unused_type_id(const TypeEntry *entries)
{
    static _Atomic int64_t next = FIRST_TYPE_ID;
    int64_t id = next++;
    while (search_types(entries, ffi_string_of(""), id))
        id = next++;
    return id;
}

Error *ffi_register_type(FfiString name, int64_t *id, Destructor destroy)
{
    if (!name.size || !id)
        return errorf(ERROR_INVALID_ARGUMENT, "a type needs a name and a place for its id");
    TypeEntry *entry = malloc(sizeof *entry + name.size);
    if (!entry)
        return error_out_of_memory();
    *entry = (TypeEntry){.next = types, .destroy = destroy};
    entry->name = copy_string(entry->text, name);

    const TypeEntry *known = NULL;
    while (!(known = search_types(entry->next, name, *id))) {
        entry->id = *id ? *id : unused_type_id(entry->next);
        if (atomic_compare_exchange_strong(&types, &entry->next, entry)) {
            *id = entry->id;
            return NULL;
        }
    }
    free(entry);
    if (!same_name(known->name, name) || (*id ? *id != known->id : destroy != known->destroy))
        return errorf(ERROR_INVALID_ARGUMENT,
                      "the type %.*s clashes with the type %.*s that has the id %" PRId64,
                      (int)name.size, name.at, (int)known->name.size, known->name.at, known->id);
    *id = known->id;
    return NULL;
}

SpratError *sprat_register_type(const char *name, int64_t *id, void (*destroy)(void *))
{
    return ffi_register_type(ffi_string_of(name), id, destroy);
}
