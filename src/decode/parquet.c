#include "decode/parquet.h"

#include "batch/value_bytes.h"
#include "decode/layout.h"
#include "decode/sift.h"
#include "sql/read.h"
#include "util/threads.h"

enum {
    ROWS_PER_WORKER = 4096, /* for so many rows of a file, one more worker is worth starting */
    ROWS_AT_ONCE = 128,
};

typedef struct {
    const vv_decoding *decoding;
    vv_reader *reader;
    vv_layout layout;
    uint64_t rows;
    uint64_t chunks; /* atomic */
    bool failed;     /* atomic */
} scan;

/* The bytes of the input that its first `rows` rows stand for. */
static uint64_t share(const scan *s, uint64_t rows) {
    return (uint64_t)((vv_uint128)s->decoding->input->size * rows / s->rows);
}

typedef struct {
    const vv_sink *sink;
    unsigned number;
    vv_block block;
    vv_value *values; /* of ROWS_AT_ONCE rows, as are the rest */
    vv_arena arena;
    vv_buf bytes;
    vv_sifted sifted;
} worker;

static void worker_clear(worker *self) {
    vv_block_clear(&self->block);
    vv_arena_clear(&self->arena);
    vv_buf_clear(&self->bytes);
    free(self->values);
}

static void load_and_sift(worker *self, size_t columns, size_t first, size_t count) {
    vv_str rows[ROWS_AT_ONCE];
    vv_arena_reset(&self->arena);
    self->bytes.len = 0;
    for (size_t i = 0; i < count; i++) {
        size_t start = self->bytes.len;
        vv_value *values = self->values + i * columns;
        vv_block_row(&self->block, first + i, &self->arena, values);
        if (self->sink->sift)
            vv_values_add_bytes(&self->bytes, values, columns);
        rows[i].len = self->bytes.len - start;
    }
    const char *at = vv_buf_str(&self->bytes).data; /* which has stopped moving */
    for (size_t i = 0; i < count; at += rows[i++].len)
        rows[i].data = at;
    vv_sift(self->sink, self->number, rows, count, &self->sifted);
}

static varve_status feed_block(scan *s, worker *self, varve_error *err) {
    const vv_sink *sink = self->sink;
    const vv_block *block = &self->block;
    vv_record record = {.op = VV_UPSERT, .layout = &s->layout};
    __atomic_fetch_add(&s->chunks, 1, __ATOMIC_RELAXED);
    VV_CHECK(sink->begin(sink->self, self->number,
                         s->decoding->next_chunk + (uint32_t)block->number, err));
    const vv_sifted *sifted = &self->sifted;
    for (size_t first = 0; first < block->rows; first += ROWS_AT_ONCE) {
        load_and_sift(self, s->layout.count, first, VV_MIN(block->rows - first, ROWS_AT_ONCE));
        for (size_t i = 0; i < sifted->count; i++) {
            record.values = self->values + sifted->wanted[i] * s->layout.count;
            record.line = block->first_row + first + sifted->wanted[i] + 1;
            record.print = sifted->prints[i];
            VV_CHECK(sink->record(sink->self, self->number, &record, err));
        }
    }
    uint64_t progress = share(s, block->first_row + block->rows) - share(s, block->first_row);
    return sink->end(sink->self, self->number, progress, err);
}

static varve_status work(void *context, size_t task, unsigned number, varve_error *err) {
    (void)task;
    scan *s = context;
    VV_AUTO(worker) self = {s->decoding->sink, number};
    self.values = vv_alloc(ROWS_AT_ONCE * s->layout.count, sizeof(vv_value));
    while (!__atomic_load_n(&s->failed, __ATOMIC_RELAXED)) {
        varve_status status = vv_reader_next(s->reader, &self.block, err);
        if (!status && !self.block.rows)
            break;
        if (!status)
            status = feed_block(s, &self, err);
        if (status) {
            __atomic_store_n(&s->failed, true, __ATOMIC_RELAXED);
            return status;
        }
    }
    return VARVE_OK;
}

varve_status vv_decode_parquet(vv_decoding *decoding, varve_error *err) {
    const vv_input *input = decoding->input;
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_reader) reader = NULL;
    scan s = {.decoding = decoding};
    VV_CHECK(vv_read_input(decoding->config->db, input->path, input->name, &reader, &s.rows, err));
    s.reader = reader;
    s.layout = vv_layout_of(&arena, vv_reader_schema(reader));
    vv_opened opened = {.input = decoding->input_number,
                        .format = "parquet",
                        .layout = &s.layout,
                        .context = s.layout.id.lo};
    VV_CHECK(decoding->sink->open(decoding->sink->self, &opened, err));
    unsigned workers =
        (unsigned)VV_MIN(VV_MAX(decoding->config->threads, 1), s.rows / ROWS_PER_WORKER + 1);
    varve_status status = vv_parallel(workers, workers, work, &s, err);
    decoding->next_chunk += (uint32_t)s.chunks;
    return status;
}
