/* Deleted positions are a bitmap that a scalar function looks up. Unlike a join, that keeps the
 * rows' order and costs a bit for each row. */
#include "sql/view.h"

#include <fcntl.h>

#include "sql/footer.h"
#include "sql/scan.h"
#include "util/bits.h"
#include "util/text.h"

/* Files with the same Parquet schema, which DuckDB can read as one. */
typedef struct {
    vv_str encoded;
    vv_field schema;
} shape;

typedef struct {
    vv_str path;
    const char *local_path;
    const char *plain_path; /* the same file, by a name that DuckDB takes literally */
    size_t shape, given;    /* its place among those given */
    uint64_t rows, first_bit;
    bool has_deletes;
} data_file;

typedef struct {
    vv_str path;
    vv_handle handle;
} odd_prefix;

struct vv_view {
    vv_arena arena;
    VV_VEC(shape) shapes;
    VV_VEC(odd_prefix) prefixes;
    data_file *files;
    size_t count;
    vv_pages dead;
};

/* How much of `path` it takes to cover every part that has a pattern or is not UTF-8. */
static size_t odd_length(const char *path) {
    size_t odd = 0;
    for (size_t at = 0; path[at]; at += path[at] == '/') {
        vv_str part = {path + at, strcspn(path + at, "/")};
        at += part.len;
        if (strcspn(part.data, "*?[\\") < part.len || !vv_utf8_valid(part))
            odd = at;
    }
    return odd;
}

/* An odd part is reached through a descriptor, which the files below it share. */
static varve_status name_plainly(vv_view *view, data_file *file, varve_error *err) {
    const char *path = file->local_path;
    vv_str odd = {path, odd_length(path)};
    if (!odd.len) {
        file->plain_path = vv_arena_printf(&view->arena, "%s%s", *path == '/' ? "" : "./", path);
        return VARVE_OK;
    }
    size_t i = 0;
    while (i < view->prefixes.count && !vv_str_equal(view->prefixes.items[i].path, odd))
        i++;
    if (i == view->prefixes.count) {
        odd_prefix prefix = {.path = vv_str_copy(&view->arena, odd)};
        VV_CHECK(vv_handle_open(&prefix.handle, prefix.path.data, O_PATH, err));
        VV_PUSH(view->prefixes, prefix);
    }
    file->plain_path =
        vv_arena_printf(&view->arena, "%s%s", view->prefixes.items[i].handle.path, path + odd.len);
    return VARVE_OK;
}

static varve_status inspect(vv_view *view, data_file *file, varve_error *err) {
    VV_AUTO(vv_footer) footer = {0};
    VV_CHECK(vv_footer_read(&footer, file->local_path, VARVE_ECORRUPT, err));
    file->rows = footer.rows;
    while (file->shape < view->shapes.count &&
           !vv_str_equal(view->shapes.items[file->shape].encoded, footer.encoded_schema))
        file->shape++;
    if (file->shape == view->shapes.count) {
        shape s = {.encoded = vv_str_copy(&view->arena, footer.encoded_schema)};
        VV_CHECK(vv_footer_schema(&footer, VARVE_ECORRUPT, &view->arena, &s.schema, err));
        VV_PUSH(view->shapes, s);
    }
    return name_plainly(view, file, err);
}

static varve_status add_files(vv_view *view, const vv_query_table *table, varve_error *err) {
    view->count = table->data_count;
    view->files = VV_NEW(&view->arena, data_file, view->count);
    uint64_t bits = 0;
    for (size_t i = 0; i < view->count; i++) {
        data_file *file = &view->files[i];
        *file = (data_file){.path = vv_str_of(table->data[i].path),
                            .local_path = table->data[i].local_path,
                            .given = i,
                            .first_bit = bits};
        VV_TRY(inspect(view, file, err), err, "%s", file->local_path);
        if (__builtin_add_overflow(bits, file->rows, &bits) || bits > INT64_MAX)
            return vv_fail(err, VARVE_ECORRUPT, "%s: it counts too many rows", file->local_path);
    }
    return vv_pages_alloc(&view->dead, vv_bits_words(bits) * sizeof(uint64_t), err);
}

static int by_path(const void *a, const void *b) {
    return vv_str_compare(((const data_file *)a)->path, ((const data_file *)b)->path);
}

static int by_shape(const void *left, const void *right) {
    const data_file *a = left, *b = right;
    if (a->shape != b->shape)
        return a->shape < b->shape ? -1 : 1;
    return (a->given > b->given) - (a->given < b->given);
}

/* A delete file may also name files that are no longer in the table. */
static varve_status mark_dead(void *context, vv_str path, const int64_t *positions, size_t count,
                              varve_error *err) {
    (void)err;
    vv_view *view = context;
    data_file *file =
        bsearch(&(data_file){.path = path}, view->files, view->count, sizeof *file, by_path);
    for (size_t i = 0; file && i < count; i++) {
        if ((uint64_t)positions[i] < file->rows)
            vv_bits_set(view->dead.data, file->first_bit + (uint64_t)positions[i]);
        file->has_deletes = true;
    }
    return VARVE_OK;
}

/* varve_live(file, position). A user's SQL can call it too, with any numbers. */
static void test_live(duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) {
    const vv_view *view = duckdb_scalar_function_get_extra_info(info);
    const uint64_t *files = duckdb_vector_get_data(duckdb_data_chunk_get_vector(input, 0));
    const uint64_t *positions = duckdb_vector_get_data(duckdb_data_chunk_get_vector(input, 1));
    bool *live = duckdb_vector_get_data(output);
    for (size_t i = 0, count = duckdb_data_chunk_get_size(input); i < count; i++) {
        const data_file *file = files[i] < view->count ? &view->files[files[i]] : NULL;
        live[i] = file && positions[i] < file->rows &&
                  !vv_bits_get(view->dead.data, file->first_bit + positions[i]);
    }
}

/* It takes a connection of its own: on one with a result still open, it would be rolled back. */
static varve_status register_live(vv_view *view, vv_db *db, varve_error *err) {
    VV_AUTO(vv_session) session = {0};
    VV_CHECK(vv_session_open(&session, db, VARVE_EIO, err));
    VV_AUTO(duckdb_logical_type) file = duckdb_create_logical_type(DUCKDB_TYPE_UBIGINT);
    VV_AUTO(duckdb_logical_type) position = duckdb_create_logical_type(DUCKDB_TYPE_BIGINT);
    VV_AUTO(duckdb_logical_type) answer = duckdb_create_logical_type(DUCKDB_TYPE_BOOLEAN);
    duckdb_scalar_function function = duckdb_create_scalar_function();
    duckdb_scalar_function_set_name(function, "varve_live");
    duckdb_scalar_function_add_parameter(function, file);
    duckdb_scalar_function_add_parameter(function, position);
    duckdb_scalar_function_set_return_type(function, answer);
    duckdb_scalar_function_set_extra_info(function, view, NULL);
    duckdb_scalar_function_set_function(function, test_live);
    bool done = !duckdb_register_scalar_function(session.connection, function);
    duckdb_destroy_scalar_function(&function);
    return done ? VARVE_OK : vv_fail(err, VARVE_EIO, "DuckDB refused a function");
}

/* Selects the files of one shape, which begin at *next, and moves past them. */
static varve_status add_select(vv_sql *q, vv_view *view, const vv_field *schema, size_t *next,
                               varve_error *err) {
    size_t first = *next;
    const data_file *files = view->files + first;
    const vv_field *stored = &view->shapes.items[files->shape].schema;
    VV_VEC(const char *) paths = {0};
    bool has_deletes = false;
    VV_SQL(q, "SELECT ");
    VV_TRY(vv_scan_columns(q, schema, stored, err), err, "%s", files->local_path);
    for (; *next < view->count && view->files[*next].shape == files->shape; ++*next) {
        VV_PUSH(paths, view->files[*next].plain_path);
        has_deletes |= view->files[*next].has_deletes;
    }
    vv_scan_from(q, paths.items, paths.count, stored);
    free(paths.items);
    if (has_deletes) {
        VV_SQL(q, " WHERE varve_live(file_index + ");
        vv_sql_number(q, first);
        VV_SQL(q, ", file_row_number)");
    }
    return VARVE_OK;
}

static varve_status add_definition(vv_sql *q, vv_view *view, const char *name,
                                   const vv_field *schema, varve_error *err) {
    VV_SQL(q, "CREATE VIEW ");
    vv_sql_ident(q, name);
    VV_SQL(q, "(");
    vv_sql_columns(q, schema);
    VV_SQL(q, ") AS ");
    if (!view->count) {
        VV_SQL(q, "SELECT ");
        VV_CHECK(vv_scan_columns(q, schema, &(vv_field){.kind = VV_STRUCT}, err));
        VV_SQL(q, " WHERE false");
    }
    for (size_t next = 0; next < view->count;) {
        if (next)
            VV_SQL(q, " UNION ALL ");
        VV_CHECK(add_select(q, view, schema, &next, err));
    }
    return VARVE_OK;
}

varve_status vv_view_open(vv_db *db, vv_session *session, const vv_query_table *table,
                          const char *name, vv_view **out, varve_error *err) {
    *out = NULL;
    VV_OWNED(vv_view) view = vv_alloc(1, sizeof *view);
    VV_CHECK(add_files(view, table, err));
    qsort(view->files, view->count, sizeof *view->files, by_path);
    VV_CHECK(vv_read_deletes(db, table->deletes, table->delete_count, mark_dead, view, err));
    qsort(view->files, view->count, sizeof *view->files, by_shape);
    if (!name)
        VV_CHECK(register_live(view, db, err));
    VV_AUTO(vv_sql) q = {0};
    VV_CHECK(add_definition(&q, view, name ? name : "t", table->schema, err));
    VV_CHECK(vv_session_run(session, &q, err));
    *out = view;
    view = NULL;
    return VARVE_OK;
}

void vv_view_add_paths(const vv_view *view, vv_sql *q) {
    VV_SQL(q, "[");
    for (size_t i = 0; view && i < view->count; i++) {
        vv_sql_comma(q, i);
        vv_sql_literal(q, view->files[i].plain_path);
    }
    VV_SQL(q, "]");
}

void vv_view_close(vv_view *view) {
    if (!view)
        return;
    for (size_t i = 0; i < view->prefixes.count; i++)
        vv_handle_clear(&view->prefixes.items[i].handle);
    free(view->prefixes.items);
    free(view->shapes.items);
    vv_pages_clear(&view->dead);
    vv_arena_clear(&view->arena);
    free(view);
}
