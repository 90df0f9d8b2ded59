#include "sql/write.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "sql/feed.h"
#include "util/text.h"

enum {
    DEFAULT_GROUP_ROWS = 60 * VV_VECTOR_ROWS,
    /* A column with more distinct values than this in a row group is written plain. Each column
     * pays for a table of this size, and for filling it before it gives up. */
    DICTIONARY_ENTRIES = 2048,
    ROWS_FOR_AN_ENTRY = 4, /* a dictionary pays only where values repeat */
    DICTIONARY_ENTRIES_IN_ALL = 64 * DICTIONARY_ENTRIES,
    /* DuckDB sets aside a whole vector for a column's first row: at most this, with its mask. */
    VECTOR_BYTES = 17 * VV_VECTOR_ROWS,
};

typedef struct {
    size_t group_rows, group_bytes, dictionary_entries;
} tuning;

static size_t count_fields(const vv_field *field) {
    size_t count = field->kind != VV_STRUCT;
    for (size_t i = 0; i < field->count; i++)
        count += count_fields(&field->children[i]);
    return count;
}

static bool has_reals(const vv_field *field) {
    for (size_t i = 0; i < field->count; i++) {
        if (has_reals(&field->children[i]))
            return true;
    }
    return vv_kind_real(field->kind);
}

static tuning tune(const vv_db *db, const vv_field *columns, size_t group_rows) {
    const vv_db_config *config = vv_db_settings(db);
    size_t fields = count_fields(columns);
    fields = VV_MAX(fields, 1);
    /* A row group is held as vectors, then as pages, then compressed. It cannot be smaller than one
     * vector of each column, or every chunk would become a group and the footer would swell. */
    size_t share = VV_MIN(config->memory / config->threads / 4, 64 * VV_MB);
    size_t fitting = VV_MAX(share / (fields * VECTOR_BYTES), 1) * VV_VECTOR_ROWS;
    tuning t = {.group_rows = VV_MIN(group_rows ? group_rows : DEFAULT_GROUP_ROWS, fitting),
                .group_bytes = VV_MAX(share, fields * VECTOR_BYTES + VV_MB)};
    /* DuckDB's dictionaries take -0.0 and 0.0 for one value, and cannot be chosen by column. */
    if (!has_reals(columns))
        t.dictionary_entries = VV_MIN(DICTIONARY_ENTRIES, DICTIONARY_ENTRIES_IN_ALL / fields);
    return t;
}

static void add_field_ids(vv_sql *q, const vv_field *parent, bool own) {
    VV_SQL(q, "{");
    if (own) {
        VV_SQL(q, "__duckdb_field_id: ");
        vv_sql_number(q, (uint64_t)parent->id);
    }
    for (size_t i = 0; i < parent->count; i++) {
        const vv_field *field = &parent->children[i];
        vv_sql_comma(q, own + i);
        vv_sql_ident(q, field->name);
        VV_SQL(q, ": ");
        if (vv_kind_nested(field->kind))
            add_field_ids(q, field, true);
        else
            vv_sql_number(q, (uint64_t)field->id);
    }
    VV_SQL(q, "}");
}

static varve_status copy_to(vv_db *db, vv_feed *feed, const char *path, const tuning *t,
                            vv_file *file, varve_error *err) {
    VV_AUTO(vv_handle) handle = {0};
    if (vv_handle_open(&handle, path, O_WRONLY | O_CREAT, err))
        return VARVE_EIO;
    VV_AUTO(vv_sql) q = {0};
    VV_SQL(&q, "COPY (FROM varve_rows()) TO ");
    vv_sql_literal(&q, handle.path);
    VV_SQL(&q, " (FORMAT parquet, USE_TMP_FILE false, COMPRESSION zstd, COMPRESSION_LEVEL 1,"
               " WRITE_BLOOM_FILTER false, STRING_DICTIONARY_PAGE_SIZE_LIMIT 262144,"
               " DICTIONARY_SIZE_LIMIT ");
    vv_sql_number(&q, t->dictionary_entries);
    VV_SQL(&q, ", ROW_GROUP_SIZE ");
    vv_sql_number(&q, t->group_rows);
    VV_SQL(&q, ", ROW_GROUP_SIZE_BYTES ");
    vv_sql_number(&q, t->group_bytes);
    VV_SQL(&q, ", FIELD_IDS ");
    add_field_ids(&q, feed->columns, false);
    VV_SQL(&q, ")");

    VV_AUTO(vv_session) session = {0};
    VV_CHECK(vv_session_open(&session, db, VARVE_EIO, err));
    VV_TRY(vv_feed_prepare(feed, &session, &q, err), err, "writing %s", path);
    varve_status status = vv_feed_execute(feed, &session, err);
    if (status)
        vv_error_prefix(err, "writing %s", path);
    VV_CHECK(vv_feed_outcome(feed, status, err));
    struct stat info;
    if (fstat(handle.fd, &info) != 0)
        return vv_fail_errno(err, errno, "writing %s", path);
    file->bytes = info.st_size;
    return VARVE_OK;
}

varve_status vv_write_data(vv_db *db, const vv_data_source *source, vv_arena *arena, vv_file *file,
                           varve_error *err) {
    VV_AUTO(vv_arena) scratch = {0};
    vv_row_feed *rows = vv_row_feed_new(&scratch, source->schema, source->next, source->context);
    tuning t = tune(db, rows->feed.columns, source->row_group_rows);
    if (source->expected_rows)
        t.dictionary_entries =
            VV_MIN(t.dictionary_entries, source->expected_rows / ROWS_FOR_AN_ENTRY);
    rows->chunk_bytes = t.group_bytes / 2;
    rows->stats = vv_stats_new(&scratch, &rows->writer, source->schema);
    /* The least that a writer can do with: the chunk that it fills, and DuckDB's copy. */
    size_t least = 2 * count_fields(rows->feed.columns) * VECTOR_BYTES;
    vv_db_reserve(db, least);
    varve_status status = copy_to(db, &rows->feed, source->local_path, &t, file, err);
    vv_db_unreserve(db, least);
    VV_CHECK(status);
    file->content = VV_DATA;
    file->rows = (int64_t)rows->position;
    vv_stats_finish(rows->stats, arena, file);
    return VARVE_OK;
}

typedef struct {
    const vv_delete_target *target, *end;
    uint64_t position; /* the next to look at in `target` */
    int64_t rows, lowest, highest;
    const char *first_path, *last_path;
} delete_walk;

/* Writes the next dead positions of the walk's present target. */
static size_t take_positions(delete_walk *walk, int64_t *positions) {
    size_t count = 0;
    uint64_t at = walk->position;
    while (count < VV_VECTOR_ROWS && at < walk->target->rows) {
        uint64_t word = walk->target->dead[at / 64] >> (at % 64);
        at += word ? (uint64_t)__builtin_ctzll(word) : 64 - at % 64;
        if (word && at < walk->target->rows)
            positions[count++] = (int64_t)at++;
    }
    walk->position = at;
    return count;
}

static varve_status fill_deletes(void *context, duckdb_data_chunk chunk, varve_error *err) {
    delete_walk *walk = context;
    int64_t *positions = duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, 1));
    for (; walk->target < walk->end; walk->target++, walk->position = 0) {
        size_t count = take_positions(walk, positions);
        if (!count)
            continue;
        const char *path = walk->target->path;
        if (!vv_utf8_valid(vv_str_of(path)))
            return vv_fail(err, VARVE_EUSAGE, "the path %s is not UTF-8", vv_show_name(path).text);
        duckdb_string_t *paths = duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, 0));
        vv_duckdb_point(&paths[0], vv_str_of(path));
        for (size_t i = 1; i < count; i++)
            paths[i] = paths[0];
        walk->first_path = walk->first_path ? walk->first_path : path;
        walk->last_path = path;
        walk->lowest = VV_MIN(walk->lowest, positions[0]);
        walk->highest = VV_MAX(walk->highest, positions[count - 1]);
        walk->rows += (int64_t)count;
        duckdb_data_chunk_set_size(chunk, count);
        break;
    }
    return VARVE_OK;
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const vv_delete_target *)a)->path, ((const vv_delete_target *)b)->path);
}

/* Readers match a delete file to its data files by the bounds of the path, so those are whole. */
static void describe_deletes(const delete_walk *walk, vv_arena *arena, vv_file *file) {
    vv_column_stats *stats = VV_NEW(arena, vv_column_stats, 2);
    stats[0] = stats[1] = (vv_column_stats){.bytes = -1, .values = walk->rows, .nans = -1};
    stats[0].field_id = VV_DELETE_PATH_ID;
    stats[1].field_id = VV_DELETE_POS_ID;
    if (walk->first_path && walk->last_path) {
        stats[0].lower = vv_str_copy(arena, vv_str_of(walk->first_path));
        stats[0].upper = vv_str_copy(arena, vv_str_of(walk->last_path));
        stats[1].lower = vv_str_copy(arena, (vv_str){(const char *)&walk->lowest, 8});
        stats[1].upper = vv_str_copy(arena, (vv_str){(const char *)&walk->highest, 8});
    }
    file->content = VV_POSITION_DELETES;
    file->rows = walk->rows;
    file->stats = stats;
    file->stats_count = 2;
}

varve_status vv_write_deletes(vv_db *db, const char *local_path, const vv_delete_target *targets,
                              size_t count, vv_arena *arena, vv_file *file, varve_error *err) {
    VV_AUTO(vv_arena) scratch = {0};
    vv_delete_target *sorted = vv_arena_copy(&scratch, targets, count * sizeof *targets);
    qsort(sorted, count, sizeof *sorted, by_path);
    delete_walk walk = {.target = sorted, .end = sorted + count, .lowest = INT64_MAX};
    vv_feed feed = {.columns = vv_delete_schema(), .fill = fill_deletes, .context = &walk};
    tuning t = tune(db, feed.columns, 0);
    VV_CHECK(copy_to(db, &feed, local_path, &t, file, err));
    describe_deletes(&walk, arena, file);
    return VARVE_OK;
}

const vv_field *vv_delete_schema(void) {
    static vv_field columns[] = {
        {.name = "file_path", .id = VV_DELETE_PATH_ID, .kind = VV_STRING, .required = true},
        {.name = "pos", .id = VV_DELETE_POS_ID, .kind = VV_LONG, .required = true},
    };
    static const vv_field schema = {.kind = VV_STRUCT, .count = 2, .children = columns};
    return &schema;
}
