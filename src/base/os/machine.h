/* What the operating system lets this process use of the machine. */
#ifndef SPRAT_BASE_OS_MACHINE_H
#define SPRAT_BASE_OS_MACHINE_H

#include <sched.h>
#include <stdbool.h>

typedef struct {
    cpu_set_t sets[8]; /* 8,192 CPUs, the most that Linux supports */
} CpuMask;

/* The CPUs that the process may use now, even if the calling thread is pinned to fewer. */
CpuMask os_cpu_mask(void);

/* How many those are, within its container's quota. At least 1. */
int os_cpu_count(void);

/* The tightest CPU quota, rounded up, on the control groups that the file `membership` lists and on
 * their ancestors, with the hierarchies mounted under `mount`. INT_MAX if there is none. */
int os_cpu_quota(const char *membership, const char *mount);

/* The bytes of memory that the machine has, or the limit of the process's container if it is less.
 */
double os_memory_size(void);

#ifdef __aarch64__
bool os_has_neon(void);
#endif

#endif
