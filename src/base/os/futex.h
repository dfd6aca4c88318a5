/* Sleeping until a word changes. */
#ifndef SPRAT_BASE_OS_FUTEX_H
#define SPRAT_BASE_OS_FUTEX_H

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* It may return early. With a NULL `limit`, it may sleep for ever. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *limit)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, limit);
}

/* The word may have been freed. */
static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

#endif
