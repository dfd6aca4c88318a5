/* Asks the CPU for its features, and Linux for the CPUs that the process may use. */
#include "runtime/machine.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/settings.h"

static const struct {
    Feature feature;
    const char *name, *target;
} levels[] = {
    {FEATURE_AVX2, "AVX2 with FMA, F16C, BMI1, BMI2, LZCNT and POPCNT", "x86-64-v3"},
    {FEATURE_AVX512, "AVX-512 F, BW, CD, DQ and VL", "x86-64-v4"},
    {FEATURE_NEON, "AArch64 with NEON", "aarch64"},
};

#ifdef __aarch64__
#include <sys/auxv.h>

uint32_t machine_features(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMD ? FEATURE_NEON : 0;
}

#else
#include <cpuid.h>

/* Bits of CPUID's answers, and of XCR0, which lists the registers that the system preserves. */
typedef struct {
    uint32_t leaf1_ecx, leaf7_ebx, extended_ecx, xcr0;
} CpuBits;

static const struct {
    Feature feature;
    CpuBits bits;
} signs[] = {
    {FEATURE_AVX2,
     {bit_AVX | bit_FMA | bit_F16C | bit_POPCNT | bit_MOVBE, bit_AVX2 | bit_BMI | bit_BMI2,
      bit_LZCNT, 0x06}},
    {FEATURE_AVX512,
     {0, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL, 0, 0xe6}},
};

static CpuBits read_cpu_bits(void)
{
    CpuBits bits = {0};
    unsigned unused = 0;
    __get_cpuid(1, &unused, &unused, &bits.leaf1_ecx, &unused);
    __get_cpuid_count(7, 0, &unused, &bits.leaf7_ebx, &unused, &unused);
    __get_cpuid(0x80000001, &unused, &unused, &bits.extended_ecx, &unused);
    if (bits.leaf1_ecx & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(bits.xcr0) : "c"(0) : "edx");
    return bits;
}

uint32_t machine_features(void)
{
    static _Atomic uint32_t known; /* CPUID is slow in a virtual machine */
    uint32_t features = known;
    if (features)
        return features;

    CpuBits has = read_cpu_bits();
    for (int i = 0; i < COUNT_OF(signs); i++) {
        CpuBits needs = signs[i].bits;
        if (!((needs.leaf1_ecx & ~has.leaf1_ecx) | (needs.leaf7_ebx & ~has.leaf7_ebx) |
              (needs.extended_ecx & ~has.extended_ecx) | (needs.xcr0 & ~has.xcr0)))
            features |= signs[i].feature;
    }
    known = features;
    return features;
}
#endif

Error *machine_check_features(const char *target, uint32_t needed, uint32_t available)
{
    uint32_t missing = needed & ~available;
    if (!missing)
        return NULL;
    const char *name = "a feature unknown to this Sprat";
    for (int i = COUNT_OF(levels) - 1; i >= 0; i--)
        if (missing & levels[i].feature)
            name = levels[i].name;
    return errorf(ERROR_FAILED_PRECONDITION, "code for %s needs %s, which this CPU lacks", target,
                  name);
}

Error *machine_default_target(uint32_t available, const TargetId **out)
{
    const char *name = HOST_TARGET;
    for (int i = 0; i < COUNT_OF(levels); i++)
        if (available & levels[i].feature)
            name = levels[i].target;
    Error *error = target_find(name, out);
    return error ? error : machine_check_features((*out)->name, (*out)->features, available);
}

/* Reads up to two numbers from a file. What is absent, or is "max", reads as 0. */
static void read_numbers(const char *folder, const char *name, long *first, long *second)
{
    char path[PATH_MAX + 32], line[64] = "", *rest = NULL;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        fread(line, 1, sizeof line - 1, file);
        fclose(file);
    }
    *first = strtol(line, &rest, 10);
    *second = strtol(rest, NULL, 10);
}

static int group_quota(const char *folder, bool is_v2)
{
    long quota = 0, period = 0, unused = 0;
    if (is_v2) {
        read_numbers(folder, "cpu.max", &quota, &period);
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", &quota, &unused);
        read_numbers(folder, "cpu.cfs_period_us", &period, &unused);
    }
    return quota > 0 && period > 0 ? (int)MIN(ceil_div(quota, period), INT_MAX) : INT_MAX;
}

/* Walking up also finds a container's group, which is mounted as the root of its hierarchy. */
static int lineage_quota(const char *mount, char *group, bool is_v2)
{
    int quota = INT_MAX;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s%s%s", mount, is_v2 ? "" : "/cpu", group);
        int own = group_quota(folder, is_v2);
        quota = MIN(quota, own);
    }
    return quota;
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

int machine_cpu_quota(const char *membership, const char *mount)
{
    int quota = INT_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return quota;
    /* Each line is "id:controllers:group". The one hierarchy of version 2 names no controller. */
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group)
            continue;
        bool is_v2 = !*controllers;
        int own = is_v2 || lists_cpu(controllers) ? lineage_quota(mount, group, is_v2) : INT_MAX;
        quota = MIN(quota, own);
    }
    fclose(file);
    return quota;
}

/* Linux keeps a mask for each thread. The process's is that of its main thread, which the others
 * inherit, and a thread that was given more may use those too. */
CpuMask machine_cpu_mask(void)
{
    CpuMask mask = {0}, own = {0};
    sched_getaffinity(getpid(), sizeof mask, mask.sets);
    sched_getaffinity(0, sizeof own, own.sets);
    CPU_OR_S(sizeof mask, mask.sets, mask.sets, own.sets);
    return mask;
}

static int count_cpus(void)
{
    static atomic_int quota;
    if (!quota)
        quota = machine_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    CpuMask mask = machine_cpu_mask();
    int allowed = MAX(CPU_COUNT_S(sizeof mask, mask.sets), 1), limit = MIN(quota, MAX_THREADS);
    return MIN(allowed, limit);
}

/* Masks change, and asking takes longer than a small run. So an answer serves for one tick of the
 * coarse clock, which is a few milliseconds. */
int machine_cpu_count(void)
{
    static _Thread_local struct {
        struct timespec tick;
        int count;
    } known;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (!known.count || now.tv_nsec != known.tick.tv_nsec || now.tv_sec != known.tick.tv_sec) {
        known.count = count_cpus();
        known.tick = now;
    }
    return known.count;
}
