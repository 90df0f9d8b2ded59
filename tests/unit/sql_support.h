/* Rows into and out of the SQL module. A row is written as its values in JSON, between spaces, and
 * ends with a semicolon. */
#pragma once

#include "support.h"

#include "batch/format.h"
#include "batch/row.h"
#include "sql/engine.h"
#include "sql/read.h"
#include "sql/write.h"

/* What the tests of one program share. */
typedef struct {
    char *folder;
    vv_db_config config;
    vv_db *db;
    vv_arena arena;
} bench;

static inline int open_bench(void **state) {
    bench *b = vv_alloc(1, sizeof *b);
    void *folder = NULL;
    *state = b;
    if (make_folder(&folder))
        return -1;
    b->folder = folder;
    b->config = (vv_db_config){.threads = 4, .memory = 32 * VV_MB, .temp_dir = b->folder};
    b->db = vv_db_new(&b->config);
    vv_db_warm(b->db);
    return 0;
}

static inline int close_bench(void **state) {
    bench *b = *state;
    void *folder = b->folder;
    vv_db_close(b->db);
    vv_arena_clear(&b->arena);
    free(b);
    return remove_folder(&folder);
}

static inline const char *path_of(bench *b, const char *name) {
    return vv_arena_printf(&b->arena, "%s/%s", b->folder, name);
}

static inline vv_field *schema_of(bench *b, const char *text) {
    varve_error err;
    vv_field *schema = VV_NEW(&b->arena, vv_field, 1);
    assert_ok(vv_schema_parse(text, &b->arena, schema, &err));
    vv_field_assign_ids(schema, &(int32_t){0});
    return schema;
}

/* Has DuckDB write a file by itself. */
static inline const char *copy_out(bench *b, const char *name, const char *select,
                                   const char *options) {
    varve_error err;
    const char *path = path_of(b, name);
    VV_AUTO(vv_session) session = {0};
    VV_AUTO(vv_sql) q = {0};
    vv_buf_printf(&q.text, "COPY (%s) TO '%s' (FORMAT parquet%s)", select, path, options);
    assert_ok(vv_session_open(&session, b->db, VARVE_EIO, &err));
    assert_ok(vv_session_run(&session, &q, &err));
    return path;
}

static inline void add_values(vv_buf *out, const vv_value *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == VV_V_INVALID)
            vv_buf_byte(out, '!');
        else
            vv_format_json(out, &values[i]);
        vv_buf_byte(out, i + 1 < count ? ' ' : ';');
    }
}

static inline varve_status add_rows(vv_buf *out, vv_reader *reader, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_block) block = {0};
    size_t count = vv_reader_schema(reader)->count;
    for (;;) {
        VV_CHECK(vv_reader_next(reader, &block, err));
        if (!block.rows)
            return VARVE_OK;
        for (size_t row = 0; row < block.rows; row++) {
            vv_arena_reset(&arena);
            vv_value *values = VV_NEW(&arena, vv_value, count);
            vv_block_row(&block, row, &arena, values);
            add_values(out, values, count);
        }
    }
}

/* Closes the reader. */
static inline const char *rows_of(bench *b, vv_reader *reader) {
    varve_error err;
    VV_AUTO(vv_buf) text = {0};
    assert_ok(add_rows(&text, reader, &err));
    vv_reader_close(reader);
    return vv_arena_strdup(&b->arena, vv_buf_cstr(&text));
}

static inline const char *types_of(bench *b, const vv_reader *reader) {
    return vv_type_name(&b->arena, vv_reader_schema(reader));
}
