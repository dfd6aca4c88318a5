/* An allocator that fails on demand. The linker puts it before the C library's functions that take
 * memory, mappings or threads, as CMakeLists.txt lists them. */
#ifndef SPRAT_TESTS_FAILING_ALLOCATOR_H
#define SPRAT_TESTS_FAILING_ALLOCATOR_H

#include <stdbool.h>

typedef struct {
    int first;     /* the allocation that fails, counted from 0 on all threads together */
    bool persists; /* every later one fails too */
    int stride;    /* of those in a row from one place in the code, one in this many counts */
} Shortage;

void begin_shortage(Shortage shortage);

/* Returns whether any allocation failed. */
bool end_shortage(void);

/* LeakSanitizer does not see these. */
int live_mappings(void);

#endif
