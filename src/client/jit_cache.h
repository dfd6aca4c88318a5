/* The executables of one jit, by key. Any number of threads may use a cache at once. */
#ifndef SPRAT_CLIENT_JIT_CACHE_H
#define SPRAT_CLIENT_JIT_CACHE_H

#include "client/jit_key.h"

typedef struct JitCache JitCache;
typedef struct JitEntry JitEntry;

/* Makes the executable for a key. It is called with no lock held. */
typedef Error *(*JitCompile)(void *context, const JitKey *key, SpratLoadedExecutable **out);

/* NULL without memory. */
JitCache *jit_cache_create(JitCompile compile, void *context);
void jit_cache_free(JitCache *cache);

/* Finds the entry, or compiles it, or waits for the thread that does. The entry stays usable until
 * it is released, even if the cache drops it. */
Error *jit_cache_acquire(JitCache *cache, const JitKey *key, JitEntry **out);
SpratLoadedExecutable *jit_entry_executable(const JitEntry *entry);
void jit_entry_release(JitEntry *entry);

SpratJitCounters jit_cache_counters(JitCache *cache);
void jit_cache_clear(JitCache *cache);

#endif
