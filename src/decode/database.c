/* Workers take turns at the connection, and each then parses the piece that it got. */
#include "decode/database.h"

#include <pthread.h>

#include "batch/format.h"
#include "db/rows.h"
#include "decode/encoding.h"
#include "decode/sift.h"
#include "util/text.h"
#include "util/threads.h"

typedef struct {
    const vv_extract_reading *reading;
    pthread_mutex_t lock; /* guards the extract and `chunks` */
    uint32_t chunks;
    bool over; /* atomic */
    varve_status status;
    varve_error why;
} scan;

typedef struct {
    const vv_extract_reading *reading;
    unsigned number;
    vv_piece piece;
    vv_value *values;
    vv_arena arena; /* of one row */
    vv_buf recoded;
} worker;

static void worker_clear(worker *self) {
    vv_buf_clear(&self->piece.rows);
    vv_buf_clear(&self->recoded);
    vv_arena_clear(&self->arena);
    free(self->values);
}

/* Keeps the bytes that are not UTF-8, so that the dead letter is no more readable than its row. */
static void add_damaged(vv_buf *json, vv_str text) {
    vv_buf_byte(json, '"');
    for (const char *c = text.data; c < text.data + text.len; c++) {
        if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\')
            vv_buf_printf(json, "\\u%04x", (unsigned)*c);
        else
            vv_buf_byte(json, *c);
    }
    vv_buf_byte(json, '"');
}

static varve_status reject_damaged(worker *self, vv_str row, uint64_t line, varve_error *err) {
    const vv_layout *layout = self->reading->layout;
    VV_AUTO(vv_buf) json = {0};
    VV_AUTO(vv_buf) cause = {0};
    for (size_t i = 0; i < layout->count; i++) {
        const vv_column *column = &layout->columns[i];
        vv_str cell = vv_take_cell(&row, &self->arena);
        vv_buf_byte(&json, i ? ',' : '{');
        vv_format_json_string(&json, vv_str_of(column->name));
        vv_buf_byte(&json, ':');
        if (vv_utf8_valid(cell)) {
            vv_format_json(&json, &self->values[i]);
            continue;
        }
        add_damaged(&json, cell);
        if (!cause.len)
            vv_buf_printf(&cause,
                          "column %s: %s is not valid UTF-8 (--encoding windows-1252 reads it as "
                          "that)",
                          vv_show_name(column->name).text, vv_show(cell).text);
    }
    vv_buf_byte(&json, '}');
    const vv_sink *sink = self->reading->sink;
    return sink->bad(sink->self, self->number, line, vv_buf_str(&json), vv_buf_cstr(&cause), err);
}

/* Only for rows that are not UTF-8: a database that knows its encoding has converted them. */
static vv_str recode(worker *self, vv_str row) {
    const char *encoding = self->reading->encoding;
    if (!encoding || strcmp(encoding, vv_encoding_name(VV_WINDOWS_1252)) != 0)
        return row;
    VV_AUTO(vv_transcoder) transcoder = {VV_WINDOWS_1252, .declared = true};
    self->recoded.len = 0;
    vv_transcode(&transcoder, row, true, &self->recoded);
    return vv_buf_str(&self->recoded);
}

static varve_status take_row(worker *self, vv_str row, vv_record *record, varve_error *err) {
    const vv_extract_reading *reading = self->reading;
    if (row.len > VV_MAX_RECORD)
        return vv_fail(err, VARVE_EREFUSED, "%s, row %llu: it is longer than the limit of %zu MB",
                       reading->name, (unsigned long long)record->line, VV_MAX_RECORD / VV_MB);
    bool valid = vv_utf8_valid(row);
    if (!valid) {
        row = recode(self, row);
        valid = vv_utf8_valid(row);
    }
    vv_arena_reset(&self->arena);
    vv_str rest = row;
    size_t count = 0;
    for (; count < reading->layout->count && rest.data; count++)
        self->values[count] = vv_cell_value(vv_take_cell(&rest, &self->arena),
                                            reading->layout->columns[count].type, &self->arena);
    if (rest.data || count < reading->layout->count)
        return vv_fail(err, VARVE_EIO, "%s, row %llu: it does not have the %zu columns described",
                       reading->name, (unsigned long long)record->line, reading->layout->count);
    if (!valid)
        return reject_damaged(self, row, record->line, err);
    return reading->sink->record(reading->sink->self, self->number, record, err);
}

static varve_status take_piece(worker *self, varve_error *err) {
    const vv_sink *sink = self->reading->sink;
    vv_record record = {.op = VV_UPSERT, .layout = self->reading->layout, .values = self->values};
    vv_str rest = vv_buf_str(&self->piece.rows);
    vv_str rows[VV_SIFTED_AT_ONCE];
    vv_sifted sifted;
    for (uint64_t first = self->piece.before + 1; rest.len; first += VV_SIFTED_AT_ONCE) {
        size_t count = 0;
        while (rest.len && count < VV_SIFTED_AT_ONCE)
            rows[count++] = vv_take_row(&rest);
        vv_sift(sink, self->number, rows, count, &sifted);
        for (size_t i = 0; i < sifted.count; i++) {
            record.line = first + sifted.wanted[i];
            record.print = sifted.prints[i];
            VV_CHECK(take_row(self, rows[sifted.wanted[i]], &record, err));
        }
    }
    return VARVE_OK;
}

static bool claim(scan *s, vv_piece *piece, uint32_t *chunk) {
    pthread_mutex_lock(&s->lock);
    bool claimed = !__atomic_load_n(&s->over, __ATOMIC_RELAXED);
    if (claimed) {
        *chunk = s->chunks++;
        s->status = vv_extract_next(s->reading->extract, piece, &s->why);
        claimed = !s->status;
        if (s->status || piece->last)
            __atomic_store_n(&s->over, true, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&s->lock);
    return claimed;
}

static varve_status take_pieces(scan *s, worker *self, varve_error *err) {
    const vv_sink *sink = s->reading->sink;
    for (uint32_t chunk = 0; claim(s, &self->piece, &chunk);) {
        VV_CHECK(sink->begin(sink->self, self->number, chunk, err));
        VV_CHECK(take_piece(self, err));
        VV_CHECK(sink->end(sink->self, self->number, self->piece.rows.len, err));
    }
    return VARVE_OK;
}

static varve_status work(void *context, size_t task, unsigned number, varve_error *err) {
    (void)task;
    scan *s = context;
    VV_AUTO(worker) self = {s->reading, number};
    self.values =
        vv_alloc(s->reading->layout->count + VV_CACHE_LINE / sizeof(vv_value), sizeof(vv_value));
    varve_status status = take_pieces(s, &self, err);
    if (status)
        __atomic_store_n(&s->over, true, __ATOMIC_RELAXED);
    return status;
}

varve_status vv_decode_extract(const vv_extract_reading *reading, varve_error *err) {
    scan s = {reading, PTHREAD_MUTEX_INITIALIZER};
    unsigned threads = VV_MAX(reading->threads, 1);
    varve_status status = vv_parallel(threads, threads, work, &s, err);
    pthread_mutex_destroy(&s.lock);
    return s.status ? vv_fail(err, s.status, "%s: %s", reading->name, s.why.message) : status;
}
