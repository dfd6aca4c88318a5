/* Fibers: functions with stacks of their own, which take turns on one thread. */
#ifndef SPRAT_RUNTIME_COLLECTIVE_FIBER_H
#define SPRAT_RUNTIME_COLLECTIVE_FIBER_H

#include <stddef.h>

#include "base/error.h"

/* A fiber that is all zeros may be given to `fiber_destroy`. */
typedef struct {
    void *stack;
    void *suspended; /* the stack pointer of the side that is not running */
    void (*body)(void *argument);
    void *argument;
} Fiber;

/* The body starts at the first `fiber_resume`. Both sides share the floating-point mode. */
Error *fiber_create(Fiber *fiber, size_t stack_size, void (*body)(void *), void *argument);
void fiber_destroy(const Fiber *fiber);

/* Runs the fiber until it yields or its body returns. */
void fiber_resume(Fiber *fiber);
void fiber_yield(Fiber *fiber);

#endif
