/* Parts a program for a device into the host's code and the device's. */
#ifndef SPRAT_KERNEL_SPLIT_SPLIT_H
#define SPRAT_KERNEL_SPLIT_SPLIT_H

#include "format/convention.h"
#include "kernel/ir.h"

typedef struct {
    KModule *host; /* for the CPU; it launches kernels and calls handlers */
    /* Its kernels take only K_I64, and are numbered in their order here. Its entry does nothing but
     * name them. */
    KModule *device;
    VEC(KernelLaunch) launches;
    int64_t slot_bytes; /* the worker scratch that the two need */
} SplitProgram;

/* The entry of `whole` takes the address of its scratch, and then that of each port. */
SplitProgram k_split(Arena *arena, const KModule *whole);

#endif
