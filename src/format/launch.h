/* How a GPU's kernels are named and launched. */
#ifndef SPRAT_FORMAT_LAUNCH_H
#define SPRAT_FORMAT_LAUNCH_H

#include <stdint.h>

/* A kernel's name is this prefix and its number. Its arguments are 64-bit words. Up to
 * MAX_KERNEL_PARAMETERS of them are passed as parameters; if there are more, the only parameter is
 * their address in the GPU's memory. */
#define KERNEL_NAME "sprat_kernel_"
enum { MAX_KERNEL_PARAMETERS = 120 };

typedef struct KernelLaunch {
    int64_t kernel;
    int64_t groups, group_size; /* in one dimension */
    int64_t word_count;
} KernelLaunch;

#endif
