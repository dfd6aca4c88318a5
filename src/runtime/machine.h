/* What this machine offers: instruction sets and CPUs. */
#ifndef SPRAT_RUNTIME_MACHINE_H
#define SPRAT_RUNTIME_MACHINE_H

#include <sched.h>

#include "format/target.h"

/* The `Feature` bits that both the CPU and the operating system support. */
uint32_t machine_features(void);

/* Names the first feature that code for `target` needs and that is not among the `available`. */
Error *machine_check_features(const char *target, uint32_t needed, uint32_t available);

/* What to compile for when the user does not say, on a machine with these features. */
Error *machine_default_target(uint32_t available, const TargetId **out);

typedef struct {
    cpu_set_t sets[8]; /* 8,192 CPUs, the most that Linux supports */
} CpuMask;

/* The CPUs that the process may use now, even if the calling thread is pinned to fewer. */
CpuMask machine_cpu_mask(void);

/* How many those are, within its container's quota. At least 1. */
int machine_cpu_count(void);

/* The tightest CPU quota, rounded up, on the control groups that the file `membership` lists and on
 * their ancestors, with the hierarchies mounted under `mount`. INT_MAX if there is none. */
int machine_cpu_quota(const char *membership, const char *mount);

#endif
