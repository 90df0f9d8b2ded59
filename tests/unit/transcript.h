/* A sink that writes down what it is given, in the order of the input. The fuzz targets use it too.
 *
 * An opened input is "[a|b]", a record is " 2=x|~" (its line, then its values, with ~ for NULL),
 * and a bad record is " 3!". */
#pragma once

#include <pthread.h>

#include "decode/decode.h"

enum { TRANSCRIPT_WORKERS = 4 };

typedef struct {
    vv_buf text;
    vv_buf remarks; /* the causes of bad records, and notices */
    vv_buf header;
    uint64_t context, progress;
    bool semicolons;
    char sifted_out; /* if set, there is a `sift`, which does not want records that end with it */
    /* If set, this alone writes the text. A bad record has only its `line` and `raw`. */
    void (*write)(vv_buf *out, const vv_record *record, bool bad);
    pthread_mutex_t lock;
    VV_VEC(vv_buf) chunks;
    uint32_t numbers[TRANSCRIPT_WORKERS];
    vv_buf current[TRANSCRIPT_WORKERS];
    size_t flushed;
} transcript;

static inline void transcript_clear(transcript *t) {
    for (size_t i = 0; i < t->chunks.count; i++)
        vv_buf_clear(&t->chunks.items[i]);
    for (size_t i = 0; i < TRANSCRIPT_WORKERS; i++)
        vv_buf_clear(&t->current[i]);
    free(t->chunks.items);
    vv_buf_clear(&t->text);
    vv_buf_clear(&t->remarks);
    vv_buf_clear(&t->header);
    *t = (transcript){0};
}

static inline void transcript_flush(transcript *t) {
    for (; t->flushed < t->chunks.count; t->flushed++)
        vv_buf_add(&t->text, t->chunks.items[t->flushed].data, t->chunks.items[t->flushed].len);
}

static inline varve_status transcript_open(void *self, const vv_opened *opened, varve_error *err) {
    (void)err;
    transcript *t = self;
    transcript_flush(t);
    t->context = opened->context;
    t->header.len = 0;
    vv_buf_add(&t->header, opened->header.data, opened->header.len);
    if (t->write)
        return VARVE_OK;
    if (!opened->layout) {
        vv_buf_printf(&t->text, "[%s]", opened->format);
        return VARVE_OK;
    }
    t->semicolons = opened->layout->semicolons;
    for (size_t i = 0; i < opened->layout->count; i++)
        vv_buf_printf(&t->text, "%c%s", i ? '|' : '[', opened->layout->columns[i].name);
    vv_buf_byte(&t->text, ']');
    return VARVE_OK;
}

static inline varve_status transcript_begin(void *self, unsigned worker, uint32_t chunk,
                                            varve_error *err) {
    (void)err;
    ((transcript *)self)->numbers[worker] = chunk;
    return VARVE_OK;
}

/* A record's print is its length. */
static inline size_t transcript_sift(void *self, unsigned worker, const vv_str *records,
                                     size_t count, uint32_t *wanted, vv_print *prints) {
    (void)worker;
    size_t found = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (records[i].data[records[i].len - 1] == ((transcript *)self)->sifted_out)
            continue;
        wanted[found] = i;
        prints[found++] = (vv_print){{(uint32_t)records[i].len}};
    }
    return found;
}

static inline varve_status transcript_record(void *self, unsigned worker, const vv_record *record,
                                             varve_error *err) {
    transcript *t = self;
    if (t->sifted_out && record->print.words[0] != record->raw.len)
        return vv_fail(err, VARVE_EIO, "a record came with another's print");
    vv_buf *out = &t->current[worker];
    if (t->write) {
        t->write(out, record, false);
        return VARVE_OK;
    }
    vv_buf_printf(out, " %zu", (size_t)record->line);
    for (size_t i = 0; record->layout && i < record->layout->count; i++) {
        const vv_value *value = &record->values[i];
        vv_buf_byte(out, i ? '|' : '=');
        if (value->kind == VV_V_CELL || value->kind == VV_V_NUMBER || value->kind == VV_V_STRING)
            vv_buf_add(out, value->text.data, value->text.len);
        else
            vv_buf_byte(out, value->kind == VV_V_NULL ? '~' : '?');
    }
    return VARVE_OK;
}

static inline void transcript_notice(void *self, const char *message) {
    transcript *t = self;
    pthread_mutex_lock(&t->lock);
    vv_buf_printf(&t->remarks, "%s\n", message);
    pthread_mutex_unlock(&t->lock);
}

static inline varve_status transcript_bad(void *self, unsigned worker, uint64_t line, vv_str raw,
                                          const char *cause, varve_error *err) {
    (void)err;
    transcript *t = self;
    if (t->write)
        t->write(&t->current[worker], &(vv_record){.line = line, .raw = raw}, true);
    else
        vv_buf_printf(&t->current[worker], " %zu!", (size_t)line);
    transcript_notice(self, cause);
    return VARVE_OK;
}

static inline varve_status transcript_end(void *self, unsigned worker, uint64_t progress,
                                          varve_error *err) {
    transcript *t = self;
    pthread_mutex_lock(&t->lock);
    while (t->chunks.count <= t->numbers[worker])
        VV_PUSH(t->chunks, (vv_buf){0});
    vv_buf *slot = &t->chunks.items[t->numbers[worker]];
    bool reused = slot->data || t->numbers[worker] < t->flushed;
    *slot = t->current[worker];
    t->current[worker] = (vv_buf){0};
    t->progress += progress;
    pthread_mutex_unlock(&t->lock);
    return reused ? vv_fail(err, VARVE_EIO, "a chunk number was used twice") : VARVE_OK;
}

static inline varve_status transcribe_inputs(transcript *t, const vv_inputs *inputs,
                                             const vv_decode_config *config, varve_error *err) {
    vv_sink sink = {.self = t,
                    .open = transcript_open,
                    .begin = transcript_begin,
                    .sift = t->sifted_out ? transcript_sift : NULL,
                    .record = transcript_record,
                    .bad = transcript_bad,
                    .end = transcript_end,
                    .notice = transcript_notice};
    pthread_mutex_init(&t->lock, NULL);
    varve_status status = vv_decode(inputs, config, &sink, err);
    pthread_mutex_destroy(&t->lock);
    transcript_flush(t);
    return status;
}

static inline varve_status transcribe(transcript *t, const char *name, vv_str bytes,
                                      const vv_decode_config *config, varve_error *err) {
    VV_AUTO(vv_inputs) inputs = {0};
    VV_CHECK(vv_inputs_add_bytes(&inputs, name, bytes, "/tmp", err));
    return transcribe_inputs(t, &inputs, config, err);
}
