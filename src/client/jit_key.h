/* What decides which executable a call of a jit needs: its signature and the compile settings. */
#ifndef SPRAT_CLIENT_JIT_KEY_H
#define SPRAT_CLIENT_JIT_KEY_H

#include "base/settings.h"

typedef struct {
    uint64_t hash;
    const SpratArray *arguments; /* only their types and shapes count */
    int argument_count;
    Settings settings;
    SettingValue *hidden_context; /* the global `extra_context`, if the thread's own hides it */
} JitKey;

/* The key of a call on this thread, now. It borrows the arguments and the settings: use it before
 * anything else reads a compile setting. */
Error *jit_key_of_call(const SpratArray *arguments, int count, JitKey *out);

bool jit_keys_equal(const JitKey *a, const JitKey *b);

/* The copy borrows nothing, and must be released. Fails only without memory. */
bool jit_key_copy(const JitKey *key, JitKey *out);
void jit_key_release(JitKey *copy);

#endif
