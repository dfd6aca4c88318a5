/* A counting semaphore. Not every system has POSIX's unnamed ones. */
#ifndef SPRAT_BASE_OS_SEMAPHORE_H
#define SPRAT_BASE_OS_SEMAPHORE_H

#include <semaphore.h>
#include <stdbool.h>

typedef sem_t Semaphore;

/* The count starts at 0. Returns whether it succeeded. */
static inline bool semaphore_init(Semaphore *semaphore)
{
    return sem_init(semaphore, 0, 0) == 0;
}

static inline void semaphore_destroy(Semaphore *semaphore)
{
    sem_destroy(semaphore);
}

/* This is safe in a signal handler. */
static inline void semaphore_post(Semaphore *semaphore)
{
    sem_post(semaphore);
}

/* A signal does not end the wait. */
static inline void semaphore_wait(Semaphore *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

#endif
