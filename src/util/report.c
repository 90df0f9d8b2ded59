#include "util/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/hash.h"

/* Called with the lock held, and releases it. */
static varve_status tell_progress(vv_report *report, varve_error *err) {
    bool go_on =
        !report->on_progress || report->on_progress(report->progress_context, &report->progress);
    pthread_mutex_unlock(&report->lock);
    return go_on ? VARVE_OK : vv_fail(err, VARVE_ECANCELLED, "stopped; the table is unchanged");
}

varve_status vv_report_stage(vv_report *report, const char *stage, uint64_t total,
                             varve_error *err) {
    pthread_mutex_lock(&report->lock);
    report->progress = (varve_progress){.stage = stage, .total = total};
    return tell_progress(report, err);
}

varve_status vv_report_advance(vv_report *report, uint64_t amount, varve_error *err) {
    pthread_mutex_lock(&report->lock);
    varve_progress *progress = &report->progress;
    progress->done += amount;
    if (progress->total)
        progress->done = VV_MIN(progress->done, progress->total);
    return tell_progress(report, err);
}

void vv_notice(vv_report *report, const char *format, ...) {
    if (!report->on_notice)
        return;
    char message[2048];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);

    uint64_t hash = vv_hash64(message, strlen(message), 0);
    pthread_mutex_lock(&report->lock);
    size_t at = 0;
    while (at < report->said.count && report->said.items[at] != hash)
        at++;
    if (at == report->said.count) {
        VV_PUSH(report->said, hash);
        report->on_notice(report->notice_context, message);
    }
    pthread_mutex_unlock(&report->lock);
}

void vv_report_clear(vv_report *report) {
    free(report->said.items);
    pthread_mutex_destroy(&report->lock);
}

void vv_problem(vv_problems *problems, const char *format, ...) {
    char line[2048];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (problems->count++)
        vv_buf_byte(&problems->text, '\n');
    vv_buf_text(&problems->text, line);
}

varve_status vv_problems_status(const vv_problems *problems, varve_status status,
                                varve_error *err) {
    if (!problems->count)
        return VARVE_OK;
    vv_str text = vv_buf_str(&problems->text);
    size_t room = sizeof err->message - 64;
    const char *cut = text.len > room ? memrchr(text.data, '\n', room) : NULL;
    if (!cut)
        return vv_fail(err, status, "%.*s", (int)text.len, text.data);
    return vv_fail(err, status, "%.*s\nand more: %zu problems in all", (int)(cut - text.data),
                   text.data, problems->count);
}

void vv_problems_clear(vv_problems *problems) {
    vv_buf_clear(&problems->text);
    problems->count = 0;
}
