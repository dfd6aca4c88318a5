/* The few things that C cannot express: the floating-point mode, the pause in a spinning loop, and
 * making newly written code visible to a core. */
#ifndef SPRAT_RUNTIME_PROCESSOR_H
#define SPRAT_RUNTIME_PROCESSOR_H

/* A floating-point mode is the value of a control register. FLOAT_MODE rounds to nearest and has no
 * traps. The bits of FLUSH_DENORMALS treat subnormal inputs and results as zero. FLOAT_SETTINGS
 * masks out the flags that record past exceptions. */
#if defined(__x86_64__)

#include <xmmintrin.h>

enum { FLOAT_MODE = 0x1f80, FLUSH_DENORMALS = 0x8040, FLOAT_SETTINGS = 0xffc0 }; /* MXCSR */

static inline unsigned get_float_mode(void)
{
    return _mm_getcsr();
}

static inline void set_float_mode(unsigned mode)
{
    _mm_setcsr(mode);
}

static inline void spin_pause(void)
{
    _mm_pause();
}

static inline void notice_new_code(void)
{
}

#elif defined(__aarch64__)

#include <stdint.h>

enum { FLOAT_MODE = 0, FLUSH_DENORMALS = 1 << 24, FLOAT_SETTINGS = (1 << 27) - 1 }; /* FPCR */

static inline unsigned get_float_mode(void)
{
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (unsigned)mode;
}

/* A write may drain the pipeline, even if it changes nothing. */
static inline void set_float_mode(unsigned mode)
{
    if (mode != get_float_mode())
        __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}

/* YIELD takes no time on a core with one thread, and ISB does. */
static inline void spin_pause(void)
{
    __asm__ volatile("isb");
}

/* A core may have fetched instructions before another core wrote them. */
static inline void notice_new_code(void)
{
    __asm__ volatile("isb" : : : "memory");
}

#else
#error "Sprat runs on x86-64 and on AArch64"
#endif

#endif
