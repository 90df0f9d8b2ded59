#include "visible.h"

#include <locale.h>
#include <wchar.h>

/* The bytes of the character at the front of `text`, or 0 where it is not UTF-8. */
static size_t decode(const unsigned char *text, size_t len, uint32_t *code) {
    size_t size = text[0] < 0x80   ? 1
                  : text[0] < 0xc2 ? 0
                  : text[0] < 0xe0 ? 2
                  : text[0] < 0xf0 ? 3
                                   : 4;
    if (size > len || text[0] > 0xf4)
        return 0;
    *code = size == 1 ? text[0] : text[0] & (0xffU >> (size + 1));
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    return size;
}

static bool is_hidden(uint32_t code) {
    return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x200b ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfeff;
}

/* By Unicode's tables, whatever the host's locale. A system without them gets 1 for everything. */
static size_t width_of(uint32_t code) {
    static locale_t unicode;
    static bool looked;
    if (code < 0x80)
        return 1;
    if (!looked)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    looked = true;
    locale_t before = uselocale(unicode);
    int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

static size_t out_escape(cli_out *out, uint32_t code) {
    if (code == '\n' || code == '\r' || code == '\t') {
        out_text(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        return 2;
    }
    out_printf(out, code > 0xff ? "\\u%04x" : "\\x%02x", code);
    return code > 0xff ? 6 : 4;
}

size_t out_visible(cli_out *out, const char *text, size_t len) {
    size_t width = 0;
    size_t written = 0;
    for (size_t at = 0; at < len;) {
        uint32_t code = 0;
        size_t size = decode((const unsigned char *)text + at, len - at, &code);
        if (size && !is_hidden(code)) {
            width += width_of(code);
            at += size;
            continue;
        }
        out_bytes(out, text + written, at - written);
        width += out_escape(out, size ? code : (unsigned char)text[at]);
        written = at += size ? size : 1;
    }
    out_bytes(out, text + written, len - written);
    return width;
}
