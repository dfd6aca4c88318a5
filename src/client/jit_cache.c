/* A hash table of executables that drops the least recently used.
 *
 * An entry joins the table when its compile starts, so that others wait for it, and joins the order
 * of use when that has succeeded. Nothing is compiled, run or unloaded under the lock: each may
 * call a handler, which may call the jit. */
#include "client/jit_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { FIRST_BUCKET_COUNT = 8 };

struct JitEntry {
    JitKey key;
    atomic_int references; /* the table's, and one for each call */
    pthread_t compiler;
    SpratLoadedExecutable *loaded; /* both are NULL while it compiles */
    Error *error;
    LIST_ENTRY(JitEntry) in_bucket;
    TAILQ_ENTRY(JitEntry) in_order;
};

typedef LIST_HEAD(Bucket, JitEntry) Bucket;
typedef TAILQ_HEAD(Order, JitEntry) Order;

struct JitCache {
    JitCompile compile;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t compile_ended;
    Bucket *buckets;
    size_t bucket_count; /* a power of two */
    Order order;         /* from the least recently used */
    SpratJitCounters counters;
};

JitCache *jit_cache_create(JitCompile compile, void *context)
{
    JitCache *cache = malloc(sizeof *cache);
    Bucket *buckets = calloc(FIRST_BUCKET_COUNT, sizeof *buckets);
    if (!cache || !buckets) {
        free(cache);
        free(buckets);
        return NULL;
    }
    *cache = (JitCache){.compile = compile,
                        .context = context,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .compile_ended = PTHREAD_COND_INITIALIZER,
                        .buckets = buckets,
                        .bucket_count = FIRST_BUCKET_COUNT,
                        .order = TAILQ_HEAD_INITIALIZER(cache->order)};
    return cache;
}

SpratLoadedExecutable *jit_entry_executable(const JitEntry *entry)
{
    return entry->loaded;
}

void jit_entry_release(JitEntry *entry)
{
    if (atomic_fetch_sub(&entry->references, 1) > 1)
        return;
    sprat_unload(entry->loaded);
    error_free(entry->error);
    jit_key_release(&entry->key);
    free(entry);
}

static Bucket *bucket_of(const JitCache *cache, const JitKey *key)
{
    return &cache->buckets[key->hash & (cache->bucket_count - 1)];
}

static JitEntry *find(const JitCache *cache, const JitKey *key)
{
    JitEntry *entry = LIST_FIRST(bucket_of(cache, key));
    while (entry && !jit_keys_equal(&entry->key, key))
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

/* Without memory the chains just get longer. */
static void grow(JitCache *cache)
{
    Bucket *old = cache->buckets, *more = calloc(2 * cache->bucket_count, sizeof *more);
    if (!more)
        return;
    cache->buckets = more;
    cache->bucket_count *= 2;
    for (size_t i = 0; i < cache->bucket_count / 2; i++) {
        for (JitEntry *entry = LIST_FIRST(&old[i]), *next; entry; entry = next) {
            next = LIST_NEXT(entry, in_bucket);
            LIST_INSERT_HEAD(bucket_of(cache, &entry->key), entry, in_bucket);
        }
    }
    free(old);
}

/* Drops all but the `kept` most recently used, and gives up the lock. */
static void trim_and_unlock(JitCache *cache, size_t kept)
{
    Order dropped = TAILQ_HEAD_INITIALIZER(dropped);
    for (; cache->counters.size > kept; cache->counters.size--) {
        JitEntry *entry = TAILQ_FIRST(&cache->order);
        LIST_REMOVE(entry, in_bucket);
        TAILQ_REMOVE(&cache->order, entry, in_order);
        TAILQ_INSERT_TAIL(&dropped, entry, in_order);
    }
    pthread_mutex_unlock(&cache->lock);
    for (JitEntry *entry = TAILQ_FIRST(&dropped), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_order);
        jit_entry_release(entry);
    }
}

/* Returns the entry with a reference for the caller, or NULL without memory. */
static JitEntry *add(JitCache *cache, const JitKey *key)
{
    JitEntry *entry = calloc(1, sizeof *entry);
    if (!entry || !jit_key_copy(key, &entry->key)) {
        free(entry);
        return NULL;
    }
    entry->references = 2;
    entry->compiler = pthread_self();
    if (cache->counters.size >= cache->bucket_count)
        grow(cache);
    LIST_INSERT_HEAD(bucket_of(cache, key), entry, in_bucket);
    cache->counters.misses++;
    return entry;
}

static void compile_entry(JitCache *cache, JitEntry *entry)
{
    SpratLoadedExecutable *loaded = NULL;
    Error *error = cache->compile(cache->context, &entry->key, &loaded);
    size_t capacity = (size_t)setting_jit_cache_size();

    pthread_mutex_lock(&cache->lock);
    if (error) {
        entry->error = error;
        entry->references--;
        LIST_REMOVE(entry, in_bucket);
    } else {
        entry->loaded = loaded;
        TAILQ_INSERT_TAIL(&cache->order, entry, in_order);
        cache->counters.size++;
    }
    pthread_cond_broadcast(&cache->compile_ended);
    trim_and_unlock(cache, capacity);
}

/* Takes a reference, and returns once the entry has its outcome. */
static void use_entry(JitCache *cache, JitEntry *entry)
{
    entry->references++;
    if (entry->loaded) {
        TAILQ_REMOVE(&cache->order, entry, in_order);
        TAILQ_INSERT_TAIL(&cache->order, entry, in_order);
    }
    cache->counters.hits++;
    while (!entry->loaded && !entry->error)
        pthread_cond_wait(&cache->compile_ended, &cache->lock);
}

Error *jit_cache_acquire(JitCache *cache, const JitKey *key, JitEntry **out)
{
    pthread_mutex_lock(&cache->lock);
    JitEntry *entry = find(cache, key);
    bool is_new = !entry;
    bool awaits_itself = entry && !entry->loaded && pthread_equal(entry->compiler, pthread_self());
    if (is_new)
        entry = add(cache, key);
    else if (!awaits_itself)
        use_entry(cache, entry);
    pthread_mutex_unlock(&cache->lock);

    if (awaits_itself)
        return errorf(ERROR_FAILED_PRECONDITION,
                      "a handler called a jit for the very executable that it is being loaded for");
    if (!entry)
        return error_out_of_memory();
    if (is_new)
        compile_entry(cache, entry);
    if (entry->error) {
        Error *error = errorf(entry->error->code, "%s", entry->error->message);
        jit_entry_release(entry);
        return error;
    }
    *out = entry;
    return NULL;
}

SpratJitCounters jit_cache_counters(JitCache *cache)
{
    pthread_mutex_lock(&cache->lock);
    SpratJitCounters counters = cache->counters;
    pthread_mutex_unlock(&cache->lock);
    return counters;
}

void jit_cache_clear(JitCache *cache)
{
    pthread_mutex_lock(&cache->lock);
    cache->counters.hits = cache->counters.misses = 0;
    trim_and_unlock(cache, 0);
}

void jit_cache_free(JitCache *cache)
{
    if (!cache)
        return;
    jit_cache_clear(cache);
    pthread_cond_destroy(&cache->compile_ended);
    pthread_mutex_destroy(&cache->lock);
    free(cache->buckets);
    free(cache);
}
