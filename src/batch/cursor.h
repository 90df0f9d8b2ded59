/* Taking pieces off the front of a text. A piece that is not there leaves the text as it was. */
#pragma once

#include "util/buf.h"

static inline bool vv_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline char vv_ascii_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline bool vv_is_letter(char c) {
    return vv_ascii_lower(c) >= 'a' && vv_ascii_lower(c) <= 'z';
}

/* Its value, or -1. */
static inline int vv_hex_digit(char c) {
    c = vv_ascii_lower(c);
    return vv_is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static inline char *vv_ascii_lowered(vv_arena *arena, const char *text) {
    char *copy = vv_arena_strdup(arena, text);
    for (char *at = copy; *at; at++)
        *at = vv_ascii_lower(*at);
    return copy;
}

static inline void vv_skip(vv_str *text, size_t len) {
    text->data += len;
    text->len -= len;
}

static inline bool vv_eat(vv_str *text, char c) {
    if (!text->len || text->data[0] != c)
        return false;
    vv_skip(text, 1);
    return true;
}

/* `word` is in lower case, and matches in any. */
static inline bool vv_eat_word(vv_str *text, const char *word) {
    size_t len = 0;
    for (; word[len]; len++) {
        if (len == text->len || vv_ascii_lower(text->data[len]) != word[len])
            return false;
    }
    vv_skip(text, len);
    return true;
}

static inline bool vv_is_word(vv_str text, const char *word) {
    return vv_eat_word(&text, word) && !text.len;
}

/* As many digits as there are, from `fewest` to `most`, which is at most 9. */
static inline bool vv_eat_digits(vv_str *text, size_t fewest, size_t most, int *out) {
    size_t len = 0;
    int value = 0;
    for (; len < most && len < text->len && vv_is_digit(text->data[len]); len++)
        value = value * 10 + (text->data[len] - '0');
    if (len < fewest)
        return false;
    vv_skip(text, len);
    *out = value;
    return true;
}
