/* What the tests of JSON and envelopes share. They write ' for ", in inputs and in results. */
#pragma once

#include "change_transcript.h"
#include "support.h"

#define DUMP(...) ((vv_decode_config){.format = "json", __VA_ARGS__})
#define FEED(...) ((vv_decode_config){.changes = true, __VA_ARGS__})

/* The result lives to the end of the block. */
#define LINES(...) join_lines((char[2048]){0}, (const char *const[]){__VA_ARGS__, NULL})

static inline const char *join_lines(char *text, const char *const *lines) {
    for (char *at = text; *lines; lines++)
        at = stpcpy(stpcpy(at, *lines), "\n");
    return text;
}

static inline const char *requote(vv_buf *out, const char *text) {
    out->len = 0;
    for (; *text; text++)
        vv_buf_byte(out, *text == '\'' ? '"' : *text);
    return vv_buf_cstr(out);
}

static inline varve_status read_quoted(const char *input, vv_decode_config config, transcript *t,
                                       varve_error *error) {
    VV_AUTO(vv_buf) text = {0};
    transcript fresh = {.write = t->write ? t->write : write_change};
    transcript_clear(t);
    *t = fresh;
    return transcribe(t, "feed", vv_str_of(requote(&text, input)), &config, error);
}

static inline void assert_holds(vv_buf *text, const char *fragment) {
    VV_AUTO(vv_buf) wanted = {0};
    if (!strstr(vv_buf_cstr(text), requote(&wanted, fragment)))
        fail_msg("%s is not in %s", wanted.data, text->data);
}

/* However the input is cut into chunks. */
static inline void assert_transcript(transcript *t, vv_decode_config config, const char *input,
                                     const char *expected) {
    static const size_t sizes[] = {1, 7, 0};
    VV_AUTO(vv_buf) wanted = {0};
    varve_error err;
    for (size_t i = 0; i < VV_COUNT(sizes); i++) {
        config.chunk_bytes = sizes[i];
        assert_ok(read_quoted(input, config, t, &err));
        assert_string_equal(vv_buf_cstr(&t->text), requote(&wanted, expected));
    }
}

static inline void assert_reads(vv_decode_config config, const char *input, const char *expected) {
    VV_AUTO(transcript) t = {0};
    assert_transcript(&t, config, input, expected);
}

static inline void assert_reads_typed(const char *input, const char *expected) {
    VV_AUTO(transcript) t = {.write = write_typed_change};
    assert_transcript(&t, FEED(), input, expected);
}

/* `record` is one bad record. */
static inline void assert_bad(vv_decode_config config, const char *record, const char *cause) {
    VV_AUTO(transcript) t = {0};
    VV_AUTO(vv_buf) expected = {0};
    vv_buf_printf(&expected, "1 ! %s\n", record);
    config.format = "json";
    assert_transcript(&t, config, record, vv_buf_cstr(&expected));
    assert_holds(&t.remarks, cause);
}

static inline void assert_refused(vv_decode_config config, const char *input, const char *cause) {
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_fails(read_quoted(input, config, &t, &err), VARVE_EREFUSED, cause);
}
