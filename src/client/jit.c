/* Sprat's own jit: a program that is compiled when it is called. */
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "client/jit_cache.h"
#include "runtime/api/loaded.h"
#include "sprat.h"

struct SpratJit {
    Client client;
    JitCache *cache;
    Bytes artifact; /* it follows the callbacks */
    size_t callback_count;
    SpratCallback callbacks[];
};

static Error *compile_for(void *context, const JitKey *key, SpratLoadedExecutable **out)
{
    const SpratJit *jit = context;
    SpratProgram program = {jit->artifact.at, jit->artifact.size, key->arguments,
                            key->argument_count};
    SpratCallbacks callbacks = {jit->callbacks, jit->callback_count};
    Executable *executable = NULL;
    Error *error = client_compile_artifact(&jit->client, &program, &key->settings, &executable);
    if (!error)
        error = client_load_with_callbacks(&jit->client, executable, &callbacks, out);
    executable_release(executable);
    return error;
}

SpratError *sprat_jit_create(const void *artifact, size_t size, const SpratCallbacks *callbacks,
                             SpratJit **out)
{
    Client client;
    Error *error = client_init(&client, MAX_DEVICES);
    if (error)
        return error;
    size_t count = callbacks ? callbacks->count : 0;
    SpratJit *jit = malloc(sizeof *jit + count * sizeof *jit->callbacks + size);
    JitCache *cache = jit ? jit_cache_create(compile_for, jit) : NULL;
    if (!cache) {
        free(jit);
        return error_out_of_memory();
    }
    uint8_t *bytes = (uint8_t *)(jit->callbacks + count);
    *jit = (SpratJit){client, cache, {bytes, size}, count};
    for (size_t i = 0; i < count; i++)
        jit->callbacks[i] = callbacks->callbacks[i];
    if (size)
        memcpy(bytes, artifact, size);
    *out = jit;
    return NULL;
}

void sprat_jit_free(SpratJit *jit)
{
    if (jit)
        jit_cache_free(jit->cache);
    free(jit);
}

static Error *call_post_hook(const SpratJitCall *call)
{
    static _Thread_local bool in_hook;
    SettingValue *value = current_setting(SETTING_post_hook);
    if (!value->is.hook.function || in_hook)
        return NULL;
    value_retain(value); /* the hook may unset itself */
    in_hook = true;
    Error *error = value->is.hook.function(value->is.hook.context, call);
    in_hook = false;
    value_release(value);
    return error;
}

SpratError *sprat_jit_call(SpratJit *jit, const SpratArray *arguments, int argument_count,
                           SpratResults **out)
{
    JitKey key;
    JitEntry *entry = NULL;
    Error *error = jit_key_of_call(arguments, argument_count, &key);
    if (!error)
        error = jit_cache_acquire(jit->cache, &key, &entry);
    if (error)
        return error;

    SpratResults *results = NULL;
    error = loaded_call(jit_entry_executable(entry), arguments, argument_count,
                        setting_default_device(), &results);
    jit_entry_release(entry);
    if (!error)
        error = call_post_hook(
            &(SpratJitCall){jit, arguments, results->arrays, argument_count, results->count});
    if (error)
        sprat_results_free(results);
    else
        *out = results;
    return error;
}

SpratJitCounters sprat_jit_counters(SpratJit *jit)
{
    return jit_cache_counters(jit->cache);
}

void sprat_jit_clear(SpratJit *jit)
{
    jit_cache_clear(jit->cache);
}
