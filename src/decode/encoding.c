#include "decode/encoding.h"

#include "util/text.h"

static const uint64_t high_bits = 0x8080808080808080;

static const struct {
    const char *name;
    vv_str mark;
} encodings[] = {
    [VV_UTF8] = {"utf-8", {"\xef\xbb\xbf", 3}},
    [VV_WINDOWS_1252] = {"windows-1252"},
    [VV_UTF16LE] = {"utf-16le", {"\xff\xfe", 2}},
    [VV_UTF16BE] = {"utf-16be", {"\xfe\xff", 2}},
};

const char *vv_encoding_name(vv_encoding encoding) {
    return encodings[encoding].name;
}

static uint32_t unit_at(const char *bytes, vv_encoding encoding) {
    uint32_t first = (unsigned char)bytes[0];
    uint32_t second = (unsigned char)bytes[1];
    return encoding == VV_UTF16LE ? second << 8 | first : first << 8 | second;
}

/* How many units are ASCII characters; 0 unless that is enough to show the encoding. Even a file in
 * Chinese has its line ends as whole units, which stray NUL bytes in 8-bit text do not imitate. */
static size_t utf16_evidence(vv_str text, vv_encoding encoding) {
    size_t ascii = 0;
    size_t line_units = 0;
    size_t line_bytes = 0;
    for (size_t at = 0; at + 1 < text.len; at += 2) {
        uint32_t unit = unit_at(text.data + at, encoding);
        ascii += unit > 0 && unit < 0x80;
        line_units += unit == '\n';
        line_bytes += (text.data[at] == '\n') + (text.data[at + 1] == '\n');
    }
    bool shown = 4 * ascii > text.len || 2 * line_units > line_bytes;
    return shown ? ascii : 0;
}

vv_encoding vv_encoding_sniff(vv_str start, const char *named, size_t *mark_len) {
    vv_encoding by_name = VV_ASCII;
    *mark_len = 0;
    for (vv_encoding encoding = VV_UTF8; encoding <= VV_UTF16BE; encoding++) {
        vv_str mark = encodings[encoding].mark;
        while (mark.len && start.len - *mark_len >= mark.len &&
               memcmp(start.data + *mark_len, mark.data, mark.len) == 0)
            *mark_len += mark.len;
        if (*mark_len)
            return encoding;
        if (named && strcmp(named, encodings[encoding].name) == 0)
            by_name = encoding;
    }
    if (by_name != VV_ASCII)
        return by_name;
    size_t little = utf16_evidence(start, VV_UTF16LE);
    if (utf16_evidence(start, VV_UTF16BE) > little)
        return VV_UTF16BE;
    return little || named ? VV_UTF16LE : VV_ASCII; /* the only other name is "utf-16" */
}

static size_t ascii_prefix(vv_str text) {
    typedef uint64_t lane __attribute__((vector_size(16), aligned(1), may_alias));
    size_t at = 0;
    for (; text.len - at >= 8 * sizeof(lane); at += 8 * sizeof(lane)) {
        const lane *l = (const lane *)(text.data + at);
        lane all = l[0] | l[1] | l[2] | l[3] | l[4] | l[5] | l[6] | l[7];
        if ((all[0] | all[1]) & high_bits)
            break;
    }
    while (at < text.len && (unsigned char)text.data[at] < 0x80)
        at++;
    return at;
}

bool vv_is_ascii(vv_str text) {
    return ascii_prefix(text) == text.len;
}

static vv_str after(vv_str text, size_t len) {
    return (vv_str){text.data + len, text.len - len};
}

/* The length of the unfinished UTF-8 character, if any, with which the text ends. */
static size_t cut_character(vv_str text) {
    for (size_t len = 1; len <= VV_MIN(text.len, 3); len++) {
        unsigned char byte = (unsigned char)text.data[text.len - len];
        if (byte < 0x80 || byte >= 0xc0)
            return byte >= (len == 1 ? 0xc0 : len == 2 ? 0xe0 : 0xf0) && byte < 0xf5 ? len : 0;
    }
    return 0;
}

/* Whether the text starts with a UTF-8 character (perhaps cut by the input's end) that Windows-1252
 * would not spell by chance. It does spell some: an accented letter before closing punctuation. */
static bool starts_surely_utf8(vv_str text, bool last) {
    static const char closers[] = "\x85\x91\x92\x93\x94\x96\x97\x99\xa0\xab\xae\xb0\xb4\xbb";
    vv_str rest = text;
    size_t len = vv_utf8_next(&rest) >= 0 ? text.len - rest.len : 0;
    if (!len && last && cut_character(text) == text.len)
        len = text.len;
    if (len && (text.data[0] == '\xc2' || text.data[0] == '\xc3'))
        return true;
    for (size_t i = 1; i < len; i++) {
        if (!strchr(closers, text.data[i]))
            return true;
    }
    return false;
}

static vv_encoding decide(vv_str text, bool last) {
    if (vv_utf8_valid(text))
        return vv_is_ascii(text) ? VV_ASCII : VV_UTF8;
    for (; (text = after(text, ascii_prefix(text))).len; text = after(text, 1)) {
        if (starts_surely_utf8(text, last))
            return VV_UTF8;
    }
    return VV_WINDOWS_1252;
}

static size_t add_windows_1252(vv_str text, bool declared, bool last, vv_buf *out) {
    static const uint16_t from_0x80[32] = {
        0x20ac, 0,      0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
        0x2039, 0x0152, 0,      0x017d, 0,      0,      0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
        0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0,      0x017e, 0x0178};
    size_t utf8_at = SIZE_MAX;
    for (;; text = after(text, 1)) {
        size_t ascii = ascii_prefix(text);
        vv_buf_add(out, text.data, ascii);
        text = after(text, ascii);
        if (!text.len)
            return utf8_at;
        if (utf8_at == SIZE_MAX && starts_surely_utf8(text, last))
            utf8_at = out->len;
        unsigned char byte = (unsigned char)text.data[0];
        uint32_t code = byte < 0xa0 ? from_0x80[byte % 32] : byte;
        if (code || declared)
            vv_utf8_add(out, code ? code : byte);
        else
            vv_buf_byte(out, byte);
    }
}

static bool is_surrogate(uint32_t unit, uint32_t kind) {
    return (unit & 0xfc00) == kind;
}

/* Returns how many bytes it used. */
static size_t add_utf16(vv_str text, vv_encoding encoding, bool last, vv_buf *out) {
    enum { HIGH = 0xd800, LOW = 0xdc00 };
    size_t end = text.len & ~(size_t)1;
    if (!last && end && is_surrogate(unit_at(text.data + end - 2, encoding), HIGH))
        end -= 2;
    for (size_t at = 0; at < end;) {
        char *to = vv_buf_reserve(out, (end - at) / 2);
        uint32_t code = 0;
        for (; at < end && (code = unit_at(text.data + at, encoding)) < 0x80; at += 2)
            *to++ = (char)code;
        out->len = (size_t)(to - out->data);
        if (at == end)
            break;
        at += 2;
        uint32_t next = at < end ? unit_at(text.data + at, encoding) : 0;
        if (is_surrogate(code, HIGH) && is_surrogate(next, LOW)) {
            code = 0x10000 + ((code - HIGH) << 10) + (next - LOW);
            at += 2;
        }
        vv_utf8_add(out, code);
    }
    return end;
}

size_t vv_transcode(vv_transcoder *transcoder, vv_str piece, bool last, vv_buf *out) {
    vv_buf *pending = &transcoder->pending;
    vv_buf_add(pending, piece.data, piece.len);
    vv_str text = vv_buf_str(pending);
    size_t utf8_at = SIZE_MAX;
    if (transcoder->encoding == VV_UTF16LE || transcoder->encoding == VV_UTF16BE) {
        text.len = add_utf16(text, transcoder->encoding, last, out);
    } else {
        text.len -= last ? 0 : cut_character(text);
        if (transcoder->encoding == VV_ASCII)
            transcoder->encoding = decide(text, last);
        if (transcoder->encoding == VV_WINDOWS_1252)
            utf8_at = add_windows_1252(text, transcoder->declared, last, out);
        else
            vv_buf_add(out, text.data, text.len);
    }
    pending->len -= text.len;
    if (pending->len)
        memmove(pending->data, pending->data + text.len, pending->len);
    return utf8_at;
}

void vv_transcoder_clear(vv_transcoder *transcoder) {
    vv_buf_clear(&transcoder->pending);
}
