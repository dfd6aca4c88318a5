/* How a device's kernels are named and launched. */
#ifndef SPRAT_FORMAT_LAUNCH_H
#define SPRAT_FORMAT_LAUNCH_H

#include <stdint.h>

/* A kernel is named this and its number. It takes 64-bit words: each as a parameter or, if there
 * are more than this many, one that is the address on the device of them all. */
#define KERNEL_NAME "sprat_kernel_"
enum { MAX_KERNEL_PARAMETERS = 120 };

typedef struct KernelLaunch {
    int64_t kernel;
    int64_t groups, group_size; /* in one dimension */
    int64_t word_count;
} KernelLaunch;

#endif
