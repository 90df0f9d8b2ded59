/* CSV's grammar a byte at a time, to judge the splitters and the field readers by. The fuzz targets
 * use it too. Both sides write each record as its line, its fields and where it has junk. */
#pragma once

#include "decode/csv_text.h"

typedef enum { MODEL_START, MODEL_BARE, MODEL_QUOTED, MODEL_CLOSED, MODEL_JUNK } model_state;

static inline void write_field(vv_buf *out, bool null, vv_str text) {
    vv_buf_printf(out, null ? " null" : " %zu:", text.len);
    vv_buf_add(out, text.data, text.len);
}

/* Reads one record from `*at`, which ends up on its line end. False if a quote stays open. */
static inline bool model_record(vv_csv_syntax syntax, vv_str text, size_t *at, vv_buf *out) {
    VV_AUTO(vv_buf) field = {0};
    model_state state = MODEL_START;
    size_t count = 0;
    size_t junk = 0;
    for (;; ++*at) {
        bool end = *at == text.len;
        char c = end ? '\n' : text.data[*at];
        if (state == MODEL_QUOTED) {
            if (end)
                return false;
            if (c == '"')
                state = MODEL_CLOSED;
            else
                vv_buf_byte(&field, c);
        } else if (c == syntax.delimiter || c == '\n' || c == '\r') {
            write_field(out, state == MODEL_START, vv_buf_str(&field));
            if (c != syntax.delimiter)
                break;
            count++;
            field.len = 0;
            state = MODEL_START;
            *at += syntax.spaced && *at + 1 < text.len && text.data[*at + 1] == ' ';
        } else if (c == '"' && (state == MODEL_START || state == MODEL_CLOSED)) {
            if (state == MODEL_CLOSED)
                vv_buf_byte(&field, c);
            state = MODEL_QUOTED;
        } else if (state == MODEL_CLOSED || state == MODEL_JUNK) {
            junk = junk ? junk : count + 1;
            state = MODEL_JUNK;
        } else {
            vv_buf_byte(&field, c);
            state = MODEL_BARE;
        }
    }
    vv_buf_printf(out, " junk %zu\n", junk);
    return true;
}

static inline void model_read(vv_csv_syntax syntax, vv_str text, vv_buf *out) {
    size_t line = 1;
    for (size_t at = 0, counted = 0; at < text.len; at++) {
        if (text.data[at] == '\n' || text.data[at] == '\r')
            continue;
        for (; counted < at; counted++)
            line += text.data[counted] == '\n' ||
                    (text.data[counted] == '\r' && text.data[counted + 1] != '\n');
        vv_buf_printf(out, "%zu", line);
        size_t before = out->len;
        if (!model_record(syntax, text, &at, out)) {
            out->len = before;
            vv_buf_text(out, " open");
        }
    }
}

static inline void write_records(const vv_csv_syntax *syntax, const vv_chunk *chunk, vv_buf *out) {
    VV_AUTO(vv_buf) scratch = {0};
    for (size_t i = 0; i < chunk->count; i++) {
        size_t count = vv_csv_fields(syntax, chunk->records[i], NULL, 0, &scratch).count;
        vv_value *fields = vv_alloc(count, sizeof *fields);
        vv_csv_shape shape = vv_csv_fields(syntax, chunk->records[i], fields, count, &scratch);
        vv_buf_printf(out, "%zu", (size_t)chunk->lines[i]);
        for (size_t f = 0; f < count; f++)
            write_field(out, fields[f].kind == VV_V_NULL, fields[f].text);
        vv_buf_printf(out, " junk %zu\n", shape.junk);
        free(fields);
    }
}

/* Feeds the text `step_bytes` at a time, each time with padding that is meant to mislead. */
static inline void product_read(vv_csv_syntax syntax, vv_str text, size_t step_bytes, vv_buf *out) {
    vv_csv_splitter splitter = {.syntax = syntax};
    VV_AUTO(vv_chunk) chunk = {0};
    vv_split step = {.line = 1, .chunk = &chunk};
    for (size_t start = 0, end = 0; !step.last; start += step.used) {
        step.seen = end - start;
        end = VV_MIN(end + step_bytes, text.len);
        step.last = end == text.len;
        char *copy = vv_alloc(end - start + VV_SCAN_PADDING, 1);
        memcpy(copy, text.data + start, end - start);
        const char noise[] = {'"', syntax.delimiter, '\n', ' ', '\r'};
        for (size_t i = 0; i < VV_SCAN_PADDING; i++)
            copy[end - start + i] = noise[(end + i) % sizeof noise];
        step.text = (vv_str){copy, end - start};
        chunk.count = 0;
        vv_csv_split(&splitter, &step);
        write_records(&syntax, &chunk, out);
        free(copy);
    }
    if (splitter.quoted)
        vv_buf_printf(out, "%zu open", (size_t)step.line);
}

/* Whether the code for this processor and the portable code both agree with the model. */
static inline bool agrees_with_model(vv_csv_syntax syntax, vv_str text, size_t step_bytes) {
    VV_AUTO(vv_buf) expected = {0};
    VV_AUTO(vv_buf) chosen = {0};
    VV_AUTO(vv_buf) portable = {0};
    model_read(syntax, text, &expected);
    product_read(syntax, text, step_bytes, &chosen);
    syntax.avx2 = false;
    product_read(syntax, text, step_bytes, &portable);
    return vv_str_equal(vv_buf_str(&expected), vv_buf_str(&chosen)) &&
           vv_str_equal(vv_buf_str(&expected), vv_buf_str(&portable));
}
