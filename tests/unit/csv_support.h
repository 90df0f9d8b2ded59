/* Checks of what some bytes decode to. See transcript.h for how that is written. */
#pragma once

#include "support.h"
#include "transcript.h"

#define BYTES(literal) ((vv_str){literal, sizeof(literal) - 1})
#define WITH(...) ((vv_decode_config){__VA_ARGS__})
#define PLAIN WITH(0)
#define NAMES(...)                                                                                 \
    (const char *const[]) {                                                                        \
        __VA_ARGS__                                                                                \
    }
#define NAME_COUNT(...) (sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
#define KNOWN(...) .known = NAMES(__VA_ARGS__), .known_count = NAME_COUNT(__VA_ARGS__)
#define NO_HEADER(...) .names = NAMES(__VA_ARGS__), .name_count = NAME_COUNT(__VA_ARGS__)

static inline void assert_holds(const char *text, const char *fragment) {
    if (!strstr(text, fragment))
        fail_msg("\"%s\" is not in \"%s\"", fragment, text);
}

/* The outcome must not depend on where chunks are cut, or on the number of threads. With no
 * `expected` text the input must be refused. `remark` is in the refusal, or among the remarks; if
 * it is empty there must be none. */
static inline void check_bytes(const char *name, vv_str bytes, vv_decode_config config,
                               const char *expected, const char *remark) {
    const size_t small[] = {0, 1, 7};
    const size_t large[] = {0, 4099, 70001};
    for (unsigned i = 0; i < VV_COUNT(small); i++) {
        config.chunk_bytes = bytes.len < 2000 ? small[i] : large[i];
        config.threads = i + 1;
        VV_AUTO(transcript) t = {0};
        varve_error err;
        if (!expected) {
            assert_fails(transcribe(&t, name, bytes, &config, &err), VARVE_EREFUSED, remark);
            assert_holds(err.message, name);
            continue;
        }
        assert_ok(transcribe(&t, name, bytes, &config, &err));
        assert_string_equal(vv_buf_cstr(&t.text), expected);
        assert_holds(vv_buf_cstr(&t.remarks), remark);
        if (!*remark)
            assert_string_equal(vv_buf_cstr(&t.remarks), "");
    }
}

#define reads(literal, config, expected) check_bytes("in", BYTES(literal), config, expected, "")
#define remarks(literal, config, expected, remark)                                                 \
    check_bytes("in", BYTES(literal), config, expected, remark)
#define refuses(literal, config, cause) check_bytes("in", BYTES(literal), config, NULL, cause)

static inline void repeat(vv_buf *out, const char *text, size_t times) {
    while (times--)
        vv_buf_text(out, text);
}
