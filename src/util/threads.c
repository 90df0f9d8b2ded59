#include "util/threads.h"

#include <pthread.h>
#include <sched.h>

#include "util/mem.h"

typedef struct {
    vv_task_fn run;
    void *context;
    pthread_mutex_t lock; /* guards the rest */
    size_t tasks, next, failed_task;
    varve_status status;
    varve_error *err;
} pool;

typedef struct {
    pool *pool;
    unsigned number;
    pthread_t thread;
} worker;

static void *work(void *argument) {
    const worker *self = argument;
    pool *p = self->pool;
    varve_error err;
    pthread_mutex_lock(&p->lock);
    while (!p->status && p->next < p->tasks) {
        size_t task = p->next++;
        pthread_mutex_unlock(&p->lock);
        err.message[0] = '\0';
        varve_status status = p->run(p->context, task, self->number, &err);
        pthread_mutex_lock(&p->lock);
        if (status && (!p->status || task < p->failed_task)) {
            p->status = vv_fail(p->err, status, "%s", err.message);
            p->failed_task = task;
        }
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

varve_status vv_parallel(size_t tasks, unsigned threads, vv_task_fn run, void *context,
                         varve_error *err) {
    pool p = {.run = run,
              .context = context,
              .lock = PTHREAD_MUTEX_INITIALIZER,
              .tasks = tasks,
              .err = err};
    size_t wanted = VV_MIN(tasks, threads);
    worker *workers = vv_alloc(wanted, sizeof *workers);
    unsigned started = 1;
    for (; started < wanted; started++) {
        workers[started] = (worker){.pool = &p, .number = started};
        if (pthread_create(&workers[started].thread, NULL, work, &workers[started]) != 0)
            break;
    }
    work(&(worker){.pool = &p});
    for (unsigned i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    return p.status;
}

unsigned vv_cpu_count(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    int count = CPU_COUNT(&allowed);
    return count > 0 ? (unsigned)count : 1;
}
