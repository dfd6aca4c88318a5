/* Lets a thread sleep until a word in memory changes. */
#ifndef SPRAT_BASE_OS_FUTEX_H
#define SPRAT_BASE_OS_FUTEX_H

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Sleeps if the word still has this value, until it is woken or `limit` has passed. It may also
 * return for no reason. With a NULL `limit` there is no time limit. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *limit)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, limit);
}

/* Wakes every thread that sleeps on the word. This is safe even if the word has just been freed. */
static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

#endif
