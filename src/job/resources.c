#include "job/resources.h"

#include "util/threads.h"
#include "varve/process.h"

enum { MAX_THREADS = 16 };
#define DEFAULT_MEMORY (1024 * VV_MB)
#define MEMORY_FOR_A_THREAD (32 * VV_MB)

void vv_work_start(vv_work *work, const varve_options *options) {
    work->memory = options->memory_limit ? options->memory_limit : DEFAULT_MEMORY;
    size_t affordable = VV_MAX(work->memory / MEMORY_FOR_A_THREAD, 1U);
    unsigned usual = (unsigned)VV_MIN(VV_MIN(vv_cpu_count(), (unsigned)MAX_THREADS), affordable);
    work->threads = options->threads ? options->threads : usual;
    work->temp_dir = vv_options_temp_dir(options);
    work->dry_run = options->dry_run;
    work->report = (vv_report){options->on_progress, options->progress_context, options->on_notice,
                               options->notice_context, VV_REPORT_INIT};
    work->db = vv_db_new(&(vv_db_config){work->threads, work->memory / 2, work->temp_dir});
    vv_db_warm(work->db);
}

static bool will_exit; /* atomic */

void varve_will_exit(void) {
    __atomic_store_n(&will_exit, true, __ATOMIC_RELAXED);
}

void vv_work_clear(vv_work *work) {
    (__atomic_load_n(&will_exit, __ATOMIC_RELAXED) ? vv_db_leave : vv_db_close)(work->db);
    vv_report_clear(&work->report);
}
