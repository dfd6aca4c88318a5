/* The threads that handlers hand work to. */
#ifndef SPRAT_RUNTIME_FFI_TASKS_H
#define SPRAT_RUNTIME_FFI_TASKS_H

/* Starts the task on an idle one of `threads - 1` helpers, or else runs it here. A task never waits
 * in a queue, so one that waits for the tasks that it starts cannot deadlock. */
void task_start(void (*task)(void *data), void *data, int threads);

#endif
