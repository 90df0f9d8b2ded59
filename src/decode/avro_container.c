/* Workers take turns to read a few blocks, and then expand and decode them side by side. */
#include <inttypes.h>
#include <pthread.h>

#include "avro/blocks.h"
#include "avro/datum.h"
#include "decode/avro.h"
#include "decode/avro_rows.h"
#include "decode/sift.h"
#include "util/threads.h"

enum { CHUNK_BYTES = 1 << 17, CHUNK_BLOCKS = 4096 };

typedef struct {
    vv_decoding *decoding;
    vv_table_filter *filter;
    vv_avro_plan *plan;
    bool sifted;

    pthread_mutex_t lock; /* for the rest, and for decoding->next_chunk */
    vv_stream *stream;
    vv_avro_blocks blocks;
    uint64_t progress;
    bool over;
} scan;

static void scan_clear(scan *s) {
    vv_avro_plan_close(s->plan);
    vv_avro_blocks_clear(&s->blocks);
    vv_stream_close(s->stream);
    pthread_mutex_destroy(&s->lock);
}

typedef struct {
    vv_avro_rows rows;
    VV_VEC(vv_avro_block) blocks;
    vv_buf packed; /* their bytes, one after another */
    vv_buf expanded;
    uint32_t chunk;
    uint64_t progress;
} worker_state;

static void worker_state_clear(worker_state *own) {
    vv_avro_rows_clear(&own->rows);
    free(own->blocks.items);
    vv_buf_clear(&own->packed);
    vv_buf_clear(&own->expanded);
}

static varve_status read_stream(void *stream, char *into, size_t room, size_t *got,
                                varve_error *err) {
    return vv_stream_read(stream, into, room, got, err);
}

/* Called with the lock held. No blocks means the end. */
static varve_status read_chunk(scan *s, worker_state *own, varve_error *err) {
    size_t most = s->decoding->config->chunk_bytes ? s->decoding->config->chunk_bytes : CHUNK_BYTES;
    own->blocks.count = own->packed.len = 0;
    while (!s->over && own->packed.len < most && own->blocks.count < CHUNK_BLOCKS) {
        vv_avro_block block;
        varve_status status = vv_avro_blocks_next(&s->blocks, &block, err);
        s->over = status || !block.number;
        VV_CHECK(status);
        if (block.number) {
            vv_buf_add(&own->packed, block.bytes.data, block.bytes.len);
            VV_PUSH(own->blocks, block);
        }
    }
    if (own->blocks.count) {
        own->chunk = s->decoding->next_chunk++;
        own->progress = vv_stream_offset(s->stream) - s->progress;
        s->progress += own->progress;
    }
    return VARVE_OK;
}

static varve_status place(const worker_state *own, const vv_avro_block *block, varve_status status,
                          varve_error *err) {
    if (!status || own->rows.sink_failed)
        return status;
    return vv_wrap(err, status, "block %" PRIu64 ", record %" PRIu64, block->number,
                   own->rows.line);
}

/* Finds where some records end, and decodes only those that the sink does not know. */
static varve_status take_sifted(const scan *s, worker_state *own, vv_avro_block *block,
                                varve_error *err) {
    vv_str records[VV_SIFTED_AT_ONCE];
    uint64_t first = block->record;
    size_t count = 0;
    for (; count < VV_SIFTED_AT_ONCE && block->left; count++) {
        vv_avro_wire wire = vv_avro_wire_of(block->bytes, err);
        bool sound = vv_avro_skip(&wire, vv_avro_plan_root(s->plan)->writer);
        records[count] = (vv_str){block->bytes.data, block->bytes.len - vv_wire_left(&wire)};
        own->rows.line = block->record;
        VV_CHECK(place(own, block, vv_wire_finish(&wire, sound, &block->bytes), err));
        VV_CHECK(vv_avro_block_took(block, err));
    }
    vv_sifted sifted;
    vv_sift(s->decoding->sink, own->rows.worker, records, count, &sifted);
    for (size_t i = 0; i < sifted.count; i++) {
        own->rows.line = first + sifted.wanted[i];
        own->rows.print = sifted.prints[i];
        VV_CHECK(place(
            own, block,
            vv_avro_rows_take(&own->rows, s->plan, &records[sifted.wanted[i]], NULL, err), err));
    }
    return VARVE_OK;
}

static varve_status take_block(const scan *s, worker_state *own, vv_avro_block *block,
                               varve_error *err) {
    VV_CHECK(vv_avro_block_expand(block, &own->expanded, err));
    VV_CHECK(vv_avro_block_check_count(block, vv_avro_plan_root(s->plan)->writer, err));
    while (block->left && s->sifted)
        VV_CHECK(take_sifted(s, own, block, err));
    while (block->left) {
        own->rows.line = block->record;
        VV_CHECK(place(own, block, vv_avro_rows_take(&own->rows, s->plan, &block->bytes, NULL, err),
                       err));
        VV_CHECK(vv_avro_block_took(block, err));
    }
    return VARVE_OK;
}

static varve_status take_chunk(const scan *s, worker_state *own, varve_error *err) {
    const vv_sink *sink = s->decoding->sink;
    VV_CHECK(sink->begin(sink->self, own->rows.worker, own->chunk, err));
    const char *bytes = vv_buf_str(&own->packed).data;
    for (size_t i = 0; i < own->blocks.count; i++) {
        vv_avro_block *block = &own->blocks.items[i];
        block->bytes.data = bytes;
        bytes += block->bytes.len;
        varve_status status = take_block(s, own, block, err);
        VV_CHECK(own->rows.sink_failed ? status : vv_avro_refusal(s->decoding, status, err));
    }
    return sink->end(sink->self, own->rows.worker, own->progress, err);
}

static varve_status work(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)task;
    scan *s = context;
    VV_AUTO(worker_state) own = {{s->decoding, s->filter, worker}};
    for (varve_status status = VARVE_OK;; status = take_chunk(s, &own, err)) {
        pthread_mutex_lock(&s->lock);
        s->over |= status != VARVE_OK;
        if (!status)
            status = vv_avro_refusal(s->decoding, read_chunk(s, &own, err), err);
        pthread_mutex_unlock(&s->lock);
        if (status || !own.blocks.count)
            return status;
    }
}

static varve_status read_header(scan *s, vv_avro_rows *rows, vv_opened *opened, varve_error *err) {
    const vv_decode_config *config = s->decoding->config;
    VV_CHECK(vv_avro_blocks_open_stream(&s->blocks, read_stream, s->stream, err));
    VV_CHECK(vv_avro_input_plan(config, s->blocks.schema, &s->plan, err));
    vv_str reader = vv_avro_framing_schema(config->avro);
    opened->context = vv_hash128(s->blocks.schema.data, s->blocks.schema.len, 0).lo;
    if (reader.data)
        opened->context = vv_hash128(reader.data, reader.len, opened->context).lo;
    return vv_avro_rows_layout(rows, s->plan, &opened->layout, err);
}

varve_status vv_decode_avro_container(vv_decoding *decoding, vv_table_filter *filter,
                                      varve_error *err) {
    const vv_sink *sink = decoding->sink;
    VV_AUTO(scan) s = {decoding, filter, .lock = PTHREAD_MUTEX_INITIALIZER};
    VV_AUTO(vv_avro_rows) rows = {decoding, filter};
    vv_opened opened = {.input = decoding->input_number, .format = "avro"};
    VV_CHECK(vv_stream_open(decoding->input, &s.stream, err));
    VV_CHECK(vv_avro_refusal(decoding, read_header(&s, &rows, &opened, err), err));
    VV_CHECK(sink->open(sink->self, &opened, err));
    s.sifted = sink->sift && opened.layout;
    unsigned workers = (unsigned)VV_MIN(VV_MAX(decoding->config->threads, 1),
                                        decoding->input->size / CHUNK_BYTES + 1);
    return vv_parallel(workers, workers, work, &s, err);
}
