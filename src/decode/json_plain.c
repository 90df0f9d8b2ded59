/* The text ends with a brace, which stops any run of blanks, digits or letters. So only strings and
 * closing braces need to be checked against its end. Functions give the place after what they have
 * read, or NULL to give up. */
#include "decode/json_plain.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "decode/json_parse.h"
#include "util/compare.h"
#include "util/text.h"

enum { MOST_OPEN = 512, MOST_DEPTH = 16, MOST_BYTES = 1 << 20, FEW = 64 };
_Static_assert((int)MOST_OPEN <= (int)VV_MAX_COLUMNS && (int)MOST_DEPTH <= (int)VV_TAPE_MAX_DEPTH &&
                   (int)MOST_BYTES <= (int)VV_TAPE_MAX_TOKENS,
               "what passes a limit is left to the full parser");

typedef struct {
    const char *end;
    vv_arena *arena;
    /* The members of the containers that are open, outermost first. */
    vv_value items[MOST_OPEN];
    vv_str names[MOST_OPEN];
} parser;

static const vv_str *repeat_among_many(vv_arena *arena, const vv_str *names, size_t count) {
    vv_str *sorted = vv_arena_copy(arena, names, count * sizeof *names);
    qsort(sorted, count, sizeof *sorted, vv_by_str);
    for (size_t i = 1; i < count; i++)
        if (vv_str_equal(sorted[i - 1], sorted[i]))
            return &sorted[i];
    return NULL;
}

/* A small filter spares nearly every name the search through those before it. */
static const vv_str *repeat_among_few(const vv_str *names, size_t count) {
    uint8_t seen[64] = {0};
    for (size_t i = 0; i < count; i++) {
        const unsigned char *bytes = (const unsigned char *)names[i].data;
        size_t len = names[i].len;
        size_t hash = len ? len * 37 + bytes[len / 2] * 11 + bytes[len - 1] : 0;
        size_t slot = hash % sizeof seen;
        uint8_t bit = (uint8_t)(1U << (hash / sizeof seen % 8));
        for (size_t j = 0; (seen[slot] & bit) && j < i; j++)
            if (vv_str_equal(names[i], names[j]))
                return &names[i];
        seen[slot] |= bit;
    }
    return NULL;
}

const vv_str *vv_json_repeat(vv_arena *arena, const vv_str *names, size_t count) {
    return count > FEW ? repeat_among_many(arena, names, count) : repeat_among_few(names, count);
}

static inline const char *skip_blanks(const char *at) {
    while ((unsigned char)*at <= ' ' && vv_json_blank(*at))
        at++;
    return at;
}

/* The first quote, control character or byte beyond ASCII; or some place from `end` on. */
static inline const char *skip_ascii(const char *at, const char *end) {
#ifdef __SSE2__
    for (; at < end; at += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        int stops = _mm_movemask_epi8(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                                   _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
        if (stops)
            return at + __builtin_ctz((unsigned)stops);
    }
#else
    while (at < end && *at != '"' && (signed char)*at >= ' ')
        at++;
#endif
    return at;
}

/* The closing quote of a string that is more than printable ASCII. */
static const char *skip_unicode(const char *from, const char *end) {
    const char *at = from;
    while (at < end && *at != '"' && (unsigned char)*at >= ' ')
        at++;
    return at < end && *at == '"' && vv_utf8_valid((vv_str){from, (size_t)(at - from)}) ? at : NULL;
}

static inline const char *read_string(const char *quote, const char *end, vv_str *out) {
    const char *at = skip_ascii(quote + 1, end);
    if (at >= end || (*at != '"' && !(at = skip_unicode(at, end))))
        return NULL;
    *out = (vv_str){quote + 1, (size_t)(at - quote - 1)};
    return at + 1;
}

static inline const char *skip_digits(const char *from) {
    const char *at = from;
    while (*at >= '0' && *at <= '9')
        at++;
    return at > from ? at : NULL;
}

static inline const char *skip_number(const char *at) {
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static inline const char *skip_word(const char *at, const char *word) {
    return memcmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static inline const char *read_scalar(const char *at, const char *end, vv_value *out) {
    if (*at == '"') {
        *out = (vv_value){.kind = VV_V_STRING};
        return read_string(at, end, &out->text);
    }
    if (*at == 'n') {
        *out = (vv_value){.kind = VV_V_NULL};
        return skip_word(at, "null");
    }
    if (*at == 't' || *at == 'f') {
        *out = (vv_value){.kind = VV_V_BOOLEAN, .boolean = *at == 't'};
        return out->boolean ? skip_word(at, "true") : skip_word(at, "false");
    }
    const char *after = skip_number(at);
    if (after)
        *out = (vv_value){.kind = VV_V_NUMBER, .text = {at, (size_t)(after - at)}};
    return after;
}

static inline const char *read_name(const char *at, const char *end, vv_str *out) {
    if (*at != '"' || !(at = read_string(at, end, out)))
        return NULL;
    at = skip_blanks(at);
    return *at == ':' ? skip_blanks(at + 1) : NULL;
}

static bool keep(parser *p, bool object, size_t first, size_t count, vv_value *out) {
    *out = (vv_value){.kind = object ? VV_V_STRUCT : VV_V_LIST, .count = (uint32_t)count};
    out->items = vv_arena_copy(p->arena, p->items + first, count * sizeof(vv_value));
    if (object)
        out->names = vv_arena_copy(p->arena, p->names + first, count * sizeof(vv_str));
    return !object || !vv_json_repeat(p->arena, out->names, count);
}

/* Gathers its members from `first` on. */
static const char *read_container(parser *p, const char *at, size_t first, int depth,
                                  vv_value *out) {
    const char *end = p->end;
    bool object = *at == '{';
    char closer = object ? '}' : ']';
    size_t next = first;
    at = skip_blanks(at + 1);
    for (bool more = *at != closer; more; next++) {
        if (next == MOST_OPEN || (object && !(at = read_name(at, end, &p->names[next]))))
            return NULL;
        if (*at != '{' && *at != '[')
            at = read_scalar(at, end, &p->items[next]);
        else if (depth < MOST_DEPTH)
            at = read_container(p, at, next + 1, depth + 1, &p->items[next]);
        else
            return NULL;
        if (!at || at == end)
            return NULL;
        at = skip_blanks(at);
        if ((more = *at == ','))
            at = skip_blanks(at + 1);
    }
    return *at == closer && keep(p, object, first, next - first, out) ? at + 1 : NULL;
}

bool vv_json_parse_plain(vv_str text, vv_arena *arena, vv_value *out) {
    if (text.len < 2 || text.len > MOST_BYTES || text.data[0] != '{' ||
        text.data[text.len - 1] != '}' || memchr(text.data, '\\', text.len))
        return false;
    parser p; /* too large to clear */
    p.end = text.data + text.len;
    p.arena = arena;
    return read_container(&p, text.data, 0, 1, out) == p.end;
}
