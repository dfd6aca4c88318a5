/* Builds a kernel IR function, and runs it if this machine can. */
#ifndef SPRAT_TESTS_KERNEL_TRIAL_H
#define SPRAT_TESTS_KERNEL_TRIAL_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "format/convention.h"
#include "kernel/builder.h"

enum { TRIAL_TARGETS = 3, TRIAL_ARGUMENTS = 3 };

typedef struct {
    int target; /* below TRIAL_TARGETS */
    void (*build)(KBuilder *k, const KValue *arguments, void *context);
    void *context;
    void *arguments[TRIAL_ARGUMENTS];
    void *worker_scratch;
    int32_t stop; /* what polling finds */
    int32_t status;
} Trial;

/* Always verifies and emits. Returns whether it also ran. */
bool trial_run(Trial *trial);

uint64_t trial_random(uint64_t *seed);

/* `lanes` adjacent elements from element `index` on. */
KAccess trial_elements(KValue base, KValue index, KKind kind, int lanes);

#endif
