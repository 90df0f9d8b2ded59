/* How a call talks to its caller: progress, notices, and the problems that make a refusal. */
#pragma once

#include <pthread.h>

#include "util/buf.h"

/* Any thread may use it. Start it with VV_REPORT_INIT. */
typedef struct {
    varve_progress_fn on_progress;
    void *progress_context;
    varve_notice_fn on_notice;
    void *notice_context;
    pthread_mutex_t lock;
    varve_progress progress;
    VV_VEC(uint64_t) said;
} vv_report;
#define VV_REPORT_INIT .lock = PTHREAD_MUTEX_INITIALIZER

/* These fail with VARVE_ECANCELLED when the caller asks to stop. `stage` lives for ever. */
VV_MUST_USE varve_status vv_report_stage(vv_report *report, const char *stage, uint64_t total,
                                         varve_error *err);
VV_MUST_USE varve_status vv_report_advance(vv_report *report, uint64_t amount, varve_error *err);
/* Says each message once, however often an attempt restarts. */
void vv_notice(vv_report *report, const char *format, ...) VV_PRINTF(2);
void vv_report_clear(vv_report *report);

/* Problems, one to a line. Zero is none. */
typedef struct {
    vv_buf text;
    size_t count;
} vv_problems;

void vv_problem(vv_problems *problems, const char *format, ...) VV_PRINTF(2);
/* VARVE_OK if there are none; else `status`, with as many whole lines as the message holds. */
VV_MUST_USE varve_status vv_problems_status(const vv_problems *problems, varve_status status,
                                            varve_error *err);
void vv_problems_clear(vv_problems *problems);

static inline const char *vv_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
