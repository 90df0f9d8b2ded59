/* Fork and join. */
#pragma once

#include "util/error.h"

/* Padding of this size keeps what two workers write from slowing each other. */
enum { VV_CACHE_LINE = 128 };

/* `worker` is below the number of threads asked for, and no two running tasks share one. */
typedef varve_status (*vv_task_fn)(void *context, size_t task, unsigned worker, varve_error *err);

/* Starts tasks 0 to `tasks` - 1 in order, on up to `threads` threads; the caller's is worker 0.
 * Starts none after a failure, and reports that of the lowest task. If the system refuses threads
 * the tasks run on fewer, so a task must never wait for one that has not started. */
VV_MUST_USE varve_status vv_parallel(size_t tasks, unsigned threads, vv_task_fn run, void *context,
                                     varve_error *err);

/* The processors that this process may use. */
unsigned vv_cpu_count(void);
