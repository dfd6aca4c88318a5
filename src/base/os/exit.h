/* Code that runs when the process exits. Unlike `atexit`, it learns the exit status. */
#ifndef SPRAT_BASE_OS_EXIT_H
#define SPRAT_BASE_OS_EXIT_H

#include <stdlib.h>

/* The second argument of `function` will be NULL. */
static inline void call_at_exit(void (*function)(int status, void *unused))
{
    on_exit(function, NULL);
}

#endif
