/* Builds a kernel IR function, and runs it if this machine can. */
#ifndef SPRAT_TESTS_KERNEL_TRIAL_H
#define SPRAT_TESTS_KERNEL_TRIAL_H

#include "each_target.h"
#include "format/convention.h"
#include "kernel/builder.h"

enum { TRIAL_ARGUMENTS = 3 };

typedef struct {
    void (*build)(KBuilder *k, const KValue *arguments, void *context);
    void *context;
    void *arguments[TRIAL_ARGUMENTS];
    void *worker_scratch;
    int32_t stop; /* what polling finds */
    int32_t status;
} Trial;

/* Verifies and emits the function for `tested_target`. Returns whether it could also be run. */
bool trial_run(Trial *trial);

uint64_t trial_random(uint64_t *seed);

/* Element `index` of an array of lanes of this kind, extended by its sign. */
int64_t trial_read(const void *array, KKind kind, int index);
void trial_write(void *array, KKind kind, int index, int64_t bits);

/* `lanes` adjacent elements from element `index` on. */
KAccess trial_elements(KValue base, KValue index, KKind kind, int lanes);

#endif
