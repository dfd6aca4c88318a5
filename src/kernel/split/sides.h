/* Decides what the host does of a function for a device.
 *
 * The host launches kernels and calls handlers, and so *drives* every control and call that has one
 * of those inside. It also computes what follows from addresses, constants and its own loop
 * counters alone. All that depends on an array is the device's. */
#ifndef SPRAT_KERNEL_SPLIT_SIDES_H
#define SPRAT_KERNEL_SPLIT_SIDES_H

#include "kernel/ir.h"

/* By value. */
typedef struct {
    bool *is_driven;
    bool *on_device; /* only for the values of the function's body and of driven controls */
    bool drives;     /* whether anything is driven */
} Sides;

/* By function. */
Sides *choose_sides(Arena *arena, const KModule *module);

/* The parameter that carries result `place` of a loop. */
static inline KValue loop_parameter(const KControl *loop, int place)
{
    const KValues *parameters = &loop->blocks[0].parameters;
    return parameters->at[parameters->count - loop->results.count + place];
}

#endif
