/* Both jobs work on masks with a bit for each of 64 bytes. Each is written once and compiled twice,
 * around the AVX2 and the portable way of making a mask. */
#include "decode/csv_text.h"

#if defined(__x86_64__)
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2,bmi")))
#endif

#define INLINED static inline __attribute__((always_inline))

enum { BLOCK = 64, PLAIN_BLOCKS = 16, PLAIN_ENDS = 256 };
_Static_assert((int)VV_SCAN_PADDING >= (int)BLOCK, "a block may start at the end of the text");

typedef uint64_t match_fn(const char *block, char byte);
typedef uint64_t high_fn(const char *block);

/* Packs the top bits of eight bytes, which must have no others, into one byte. */
static inline uint64_t gather_tops(uint64_t word) {
    return word * 0x0002040810204081 >> 56;
}

static inline uint64_t match_portable(const char *block, char byte) {
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (int at = 0; at < BLOCK; at += 8) {
        uint64_t word = 0;
        memcpy(&word, block + at, sizeof word);
        word ^= (uint64_t)0x0101010101010101 * (unsigned char)byte;
        mask |= gather_tops(~(((word & low_bits) + low_bits) | word | low_bits)) << at;
    }
    return mask;
}

static inline uint64_t high_portable(const char *block) {
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (int at = 0; at < BLOCK; at += 8) {
        uint64_t word = 0;
        memcpy(&word, block + at, sizeof word);
        mask |= gather_tops(word & 0x8080808080808080) << at;
    }
    return mask;
}

/* The bits of a block that lie in the text, of which `left` bytes remain. */
static inline uint64_t within(size_t left) {
    return left >= BLOCK ? UINT64_MAX : ((uint64_t)1 << left) - 1;
}

/* Bit n becomes the parity of bits 0 to n. */
static inline uint64_t running_parity(uint64_t bits) {
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    return bits ^ bits << 32;
}

/* The bytes of the block at `at` that are inside quotes. Every quote is first taken to open or
 * close; the first that would open in the middle of a field is text, and the rest are looked at
 * again. `*opens` comes in as the bytes after which a field starts, and gains the true quotes. */
static inline uint64_t quoted_bytes(const vv_csv_splitter *s, const char *text, size_t at,
                                    uint64_t quotes, uint64_t *opens) {
    for (uint64_t excused = 0;;) {
        uint64_t inside = running_parity(quotes) ^ -(uint64_t)s->quoted;
        uint64_t allowed = (*opens | quotes) << 1 | !s->quote_is_text | excused;
        uint64_t stray = quotes & inside & ~allowed;
        if (!stray) {
            *opens |= quotes;
            return inside;
        }
        size_t place = at + (size_t)__builtin_ctzll(stray);
        if (s->syntax.spaced && place >= 2 && text[place - 1] == ' ' &&
            text[place - 2] == s->syntax.delimiter)
            excused |= stray & -stray;
        else
            quotes ^= stray & -stray;
    }
}

/* Lists the line feeds of the whole blocks from `*at` on that have no quote or return. Whether a
 * block has a feed cannot be predicted, so the first is noted without asking. */
INLINED size_t find_plain_ends(match_fn *match, vv_str text, size_t *at, size_t *ends) {
    size_t count = 0;
    for (; *at + BLOCK <= text.len && count <= PLAIN_ENDS - BLOCK; *at += BLOCK) {
        const char *block = text.data + *at;
        if (match(block, '\r') | match(block, '"'))
            break;
        uint64_t feeds = match(block, '\n');
        ends[count] = *at + (size_t)__builtin_ctzll(feeds | (uint64_t)1 << 63);
        count += feeds != 0;
        for (feeds &= feeds - 1; feeds; feeds &= feeds - 1)
            ends[count++] = *at + (size_t)__builtin_ctzll(feeds);
    }
    return count;
}

/* Splits as far as the text is plain, from outside quotes, and returns how far that is. */
INLINED size_t split_plain(match_fn *match, vv_csv_splitter *s, vv_split *step, size_t at) {
    const char *text = step->text.data;
    size_t ends[PLAIN_ENDS];
    size_t from = at;
    size_t start = step->used;
    uint64_t line = step->line;
    for (size_t count = PLAIN_ENDS; count > PLAIN_ENDS - BLOCK;) {
        count = find_plain_ends(match, step->text, &at, ends);
        for (size_t i = 0; i < count; start = ends[i++] + 1, line++) {
            if (ends[i] > start)
                vv_chunk_add(step->chunk, (vv_str){text + start, ends[i] - start}, line);
            else
                s->blank_lines++;
        }
    }
    if (at > from)
        s->quote_is_text = text[at - 1] != '\n' && text[at - 1] != s->syntax.delimiter;
    step->used = start;
    step->line = line;
    return at;
}

INLINED void split_with(match_fn *match, vv_csv_splitter *splitter, vv_split *step) {
    vv_csv_splitter s = *splitter;
    vv_chunk *chunk = step->chunk;
    const char *text = step->text.data;
    size_t len = step->text.len;
    size_t start = 0;
    uint64_t line = step->line;
    unsigned plain_blocks = 0; /* on end; in text with quotes or returns there are never many */
    for (size_t at = step->seen; at < len; at += BLOCK) {
        if (plain_blocks >= PLAIN_BLOCKS && !s.quoted && !s.inner_lines) {
            step->used = start;
            step->line = line;
            at = split_plain(match, &s, step, at);
            start = step->used;
            line = step->line;
            if (at == len)
                break;
        }
        uint64_t valid = within(len - at);
        uint64_t final = valid ^ valid >> 1;
        uint64_t returns = match(text + at, '\r') & valid;
        uint64_t feeds = match(text + at, '\n') & valid;
        uint64_t quotes = match(text + at, '"') & valid;
        uint64_t opens = match(text + at, s.syntax.delimiter) | returns | feeds;
        uint64_t inside = quotes ? quoted_bytes(&s, text, at, quotes, &opens) : -(uint64_t)s.quoted;
        uint64_t paired = feeds & (returns << 1 | s.after_cr);
        s.quoted = inside & final;
        s.quote_is_text = !(opens & final);
        s.after_cr = returns & final;
        plain_blocks = quotes | returns ? 0 : plain_blocks + 1;

        start += paired & ~inside & 1; /* the rest of a line end that the last block cut */
        for (uint64_t ends = (returns | feeds) ^ paired; ends; ends &= ends - 1) {
            int bit = __builtin_ctzll(ends);
            s.inner_lines++;
            if (inside >> bit & 1)
                continue;
            size_t end = at + (size_t)bit;
            if (end > start)
                vv_chunk_add(chunk, (vv_str){text + start, end - start}, line);
            else
                s.blank_lines++;
            start = end + 1 + (paired >> 1 >> bit & 1);
            line += s.inner_lines;
            s.inner_lines = 0;
        }
    }
    if (step->last && !s.quoted && start < len) {
        vv_chunk_add(chunk, (vv_str){text + start, len - start}, line);
        start = len;
    }
    step->used = start;
    step->line = line;
    *splitter = s;
}

/* Finds the places of one byte in a record, making each block's mask once. */
typedef struct {
    size_t base;
    uint64_t bits; /* those not yet passed */
} finder;

/* The next place, or one at or past the record's end. */
INLINED size_t find_next(match_fn *match, finder *f, vv_str record, char byte) {
    while (!f->bits) {
        f->base += BLOCK;
        if (f->base >= record.len)
            return record.len;
        f->bits = match(record.data + f->base, byte);
    }
    size_t place = f->base + (size_t)__builtin_ctzll(f->bits);
    f->bits &= f->bits - 1;
    return place;
}

static vv_str unescape(vv_str text, size_t record_len, vv_buf *scratch) {
    /* Room for the whole record, so that earlier fields never move. */
    char *start = vv_buf_reserve(scratch, record_len - scratch->len);
    char *to = start;
    for (size_t i = 0; i < text.len; i += 1 + (text.data[i] == '"'))
        *to++ = text.data[i];
    scratch->len += (size_t)(to - start);
    return (vv_str){start, (size_t)(to - start)};
}

/* Reads the quoted field that opens at `at`, and returns the place of its closing quote. */
INLINED size_t read_quoted(match_fn *match, vv_str record, size_t at, vv_str *text,
                           vv_buf *scratch) {
    finder quotes = {at, match(record.data + at, '"') & ~(uint64_t)1};
    size_t close = find_next(match, &quotes, record, '"');
    bool escapes = false;
    for (; close + 1 < record.len && record.data[close + 1] == '"'; escapes = true) {
        find_next(match, &quotes, record, '"');
        close = find_next(match, &quotes, record, '"');
    }
    close = VV_MIN(close, record.len);
    *text = (vv_str){record.data + at + 1, close - at - 1};
    if (escapes)
        *text = unescape(*text, record.len, scratch);
    return close;
}

INLINED vv_csv_shape fields_with(match_fn *match, high_fn *high, vv_csv_syntax syntax,
                                 vv_str record, vv_value *fields, size_t capacity,
                                 vv_buf *scratch) {
    uint64_t high_bytes = 0;
    for (size_t at = 0; at < record.len; at += BLOCK)
        high_bytes |= high(record.data + at) & within(record.len - at);
    vv_csv_shape shape = {.ascii = !high_bytes};
    finder delimiters = {0, match(record.data, syntax.delimiter)};
    scratch->len = 0;
    for (size_t at = 0;;) {
        vv_str text = {record.data + at, 0};
        bool quoted = at < record.len && record.data[at] == '"';
        size_t close = quoted ? read_quoted(match, record, at, &text, scratch) : at;
        size_t end = 0;
        do
            end = find_next(match, &delimiters, record, syntax.delimiter);
        while (end < close);
        end = VV_MIN(end, record.len);
        if (!quoted)
            text.len = end - at;
        else if (end != close + 1 && !shape.junk)
            shape.junk = shape.count + 1;
        if (shape.count < capacity) {
            fields[shape.count].kind = quoted || text.len ? VV_V_CELL : VV_V_NULL;
            fields[shape.count].text = text;
        }
        shape.count++;
        if (end == record.len)
            return shape;
        at = end + 1;
        if (__builtin_expect(shape.count == VV_MAX_COLUMNS + 1, 0) && shape.count >= capacity &&
            !memchr(record.data + at, '"', record.len - at)) {
            /* Far too many to use, so the rest are only counted. */
            for (shape.count++; at < record.len; at += BLOCK)
                shape.count += (size_t)__builtin_popcountll(
                    match(record.data + at, syntax.delimiter) & within(record.len - at));
            return shape;
        }
        if (__builtin_expect(syntax.spaced, 0))
            at += at < record.len && record.data[at] == ' ';
    }
}

#ifdef WITH_AVX2
WITH_AVX2 static inline uint64_t tops_avx2(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

WITH_AVX2 static inline __m256i load_avx2(const char *bytes) {
    return _mm256_loadu_si256((const void *)bytes);
}

WITH_AVX2 static inline uint64_t match_avx2(const char *block, char byte) {
    __m256i wanted = _mm256_set1_epi8(byte);
    return tops_avx2(_mm256_cmpeq_epi8(load_avx2(block), wanted),
                     _mm256_cmpeq_epi8(load_avx2(block + 32), wanted));
}

WITH_AVX2 static inline uint64_t high_avx2(const char *block) {
    return tops_avx2(load_avx2(block), load_avx2(block + 32));
}

WITH_AVX2 static void split_avx2(vv_csv_splitter *splitter, vv_split *step) {
    split_with(match_avx2, splitter, step);
}

WITH_AVX2 static vv_csv_shape fields_avx2(const vv_csv_syntax *syntax, vv_str record,
                                          vv_value *fields, size_t capacity, vv_buf *scratch) {
    return fields_with(match_avx2, high_avx2, *syntax, record, fields, capacity, scratch);
}
#endif

vv_csv_syntax vv_csv_syntax_of(char delimiter) {
    vv_csv_syntax syntax = {.delimiter = delimiter};
#ifdef WITH_AVX2
    const char *setting = getenv("VARVE_SIMD");
    syntax.avx2 = !(setting && strcmp(setting, "off") == 0) && __builtin_cpu_supports("avx2") &&
                  __builtin_cpu_supports("bmi");
#endif
    return syntax;
}

void vv_csv_split(vv_csv_splitter *splitter, vv_split *step) {
#ifdef WITH_AVX2
    if (splitter->syntax.avx2) {
        split_avx2(splitter, step);
        return;
    }
#endif
    split_with(match_portable, splitter, step);
}

vv_csv_shape vv_csv_fields(const vv_csv_syntax *syntax, vv_str record, vv_value *fields,
                           size_t capacity, vv_buf *scratch) {
#ifdef WITH_AVX2
    if (syntax->avx2)
        return fields_avx2(syntax, record, fields, capacity, scratch);
#endif
    return fields_with(match_portable, high_portable, *syntax, record, fields, capacity, scratch);
}

bool vv_csv_is_blank(const vv_csv_syntax *syntax, vv_str record, bool delimiters) {
    enum { DOS_END_OF_FILE = 0x1a };
    for (size_t i = 0; i < record.len; i++) {
        char byte = record.data[i];
        if (byte == syntax->delimiter ? !delimiters
                                      : byte != ' ' && byte != '\t' && byte != DOS_END_OF_FILE)
            return false;
    }
    return true;
}
