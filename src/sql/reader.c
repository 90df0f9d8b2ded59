#include "sql/reader.h"

#include <pthread.h>

#include "sql/vector.h"
#include "util/text.h"

struct vv_reader {
    vv_picked_source source;
    pthread_mutex_t lock; /* guards the source and the rest */
    uint64_t blocks, rows;
    bool ended;
    varve_status status; /* a failure lasts, so that no thread takes it for the end */
    varve_error failure;
};

struct vv_block_state {
    vv_picked rows;
    vv_arena arena;
    const vv_vector *vectors;
    size_t columns;
};

varve_status vv_picked_fetch(vv_picked *out, vv_session *session, varve_error *err) {
    out->count = 0;
    out->picked = false;
    VV_CHECK(vv_session_fetch(session, &out->chunk, err));
    out->count = out->chunk ? duckdb_data_chunk_get_size(out->chunk) : 0;
    return VARVE_OK;
}

void vv_picked_clear(vv_picked *chunk) {
    duckdb_destroy_data_chunk(&chunk->chunk);
    chunk->count = 0;
}

vv_reader *vv_reader_new(const vv_picked_source *source) {
    vv_reader *reader = vv_alloc(1, sizeof *reader);
    reader->source = *source;
    pthread_mutex_init(&reader->lock, NULL);
    return reader;
}

const vv_field *vv_reader_schema(const vv_reader *reader) {
    return reader->source.schema;
}

static varve_status take_chunk(vv_reader *reader, vv_block *block, varve_error *err) {
    vv_picked *rows = &block->state->rows;
    while (!reader->status && !reader->ended && !rows->count) {
        reader->status = reader->source.fetch(reader->source.self, rows, &reader->failure);
        reader->ended = !rows->chunk;
    }
    if (reader->status)
        return vv_fail(err, reader->status, "%s", reader->failure.message);
    block->rows = rows->count;
    block->number = reader->blocks;
    block->first_row = reader->rows;
    reader->blocks += rows->count > 0;
    reader->rows += rows->count;
    return VARVE_OK;
}

varve_status vv_reader_next(vv_reader *reader, vv_block *block, varve_error *err) {
    if (!block->state)
        block->state = vv_alloc(1, sizeof *block->state);
    struct vv_block_state *state = block->state;
    block->rows = 0;
    vv_picked_clear(&state->rows);
    vv_arena_reset(&state->arena);
    pthread_mutex_lock(&reader->lock);
    varve_status status = take_chunk(reader, block, err);
    pthread_mutex_unlock(&reader->lock);
    if (status || !block->rows)
        return status;

    const vv_picked_source *source = &reader->source;
    const vv_field *misfit = NULL;
    state->columns = source->schema->count;
    state->vectors = vv_vectors_new(&state->arena, state->rows.chunk, source->schema, &misfit);
    if (state->vectors)
        return VARVE_OK;
    block->rows = 0;
    return vv_fail(err, source->blame, "%s: column %s is stored in a way that cannot be read",
                   source->name, vv_show_name(misfit->name).text);
}

void vv_reader_close(vv_reader *reader) {
    if (!reader)
        return;
    reader->source.close(reader->source.self);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

void vv_block_row(const vv_block *block, size_t row, vv_arena *arena, vv_value *values) {
    const struct vv_block_state *state = block->state;
    vv_vectors_row(state->vectors, state->columns,
                   state->rows.picked ? state->rows.picks[row] : row, arena, values);
}

void vv_block_clear(vv_block *block) {
    if (block->state) {
        vv_picked_clear(&block->state->rows);
        vv_arena_clear(&block->state->arena);
        free(block->state);
    }
    *block = (vv_block){0};
}
