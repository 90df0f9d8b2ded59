/* What one call works with, whatever it does to its table. */
#pragma once

#include "sql/db.h"
#include "util/report.h"

typedef struct {
    const char *location;
    unsigned threads;
    size_t memory;
    const char *temp_dir;
    bool dry_run;
    vv_db *db;
    vv_report report;
} vv_work;
