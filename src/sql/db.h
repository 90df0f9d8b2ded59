/* An in-memory DuckDB. Any thread may use it; each call or handle has its own connection. */
#pragma once

#include "util/mem.h"

typedef struct vv_db vv_db;

typedef struct {
    unsigned threads;
    size_t memory; /* what the caller would like all the engine's work to stay within */
    const char *temp_dir;
} vv_db_config;

/* Costs nothing: the engine starts on first use, which reports any failure. */
vv_db *vv_db_new(const vv_db_config *config);
/* Starts the engine on another thread, for a caller that will need it soon. */
void vv_db_warm(vv_db *db);
unsigned vv_db_threads(const vv_db *db);
void vv_db_close(vv_db *db);
/* As vv_db_close, but puts that off until another engine is left, and so for ever for the last. */
void vv_db_leave(vv_db *db);
VV_DEFINE_OWNED(vv_db)
