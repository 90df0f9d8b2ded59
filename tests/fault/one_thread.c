/* Part of varve_faulty. Its tasks take turns, so that a job does the same things in the same order
 * each time, and nothing moves while a test looks at the files. */
#include "util/threads.h"

__typeof__(vv_parallel) real_parallel __asm__("__real_vv_parallel");
__typeof__(vv_parallel) in_turn __asm__("__wrap_vv_parallel");

varve_status in_turn(size_t tasks, unsigned threads, vv_task_fn run, void *context,
                     varve_error *err) {
    (void)threads;
    return real_parallel(tasks, 1, run, context, err);
}
