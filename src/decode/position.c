#include "decode/position.h"

#include "util/text.h"

void vv_position_add(vv_buf *out, vv_uint128 number) {
    int len = 0;
    for (vv_uint128 rest = number; rest; rest >>= 8)
        len++;
    vv_buf_byte(out, len);
    while (len--)
        vv_buf_byte(out, (int)(number >> (8 * len)) & 0xff);
}

static bool read_digits(vv_str text, unsigned base, vv_uint128 *out) {
    *out = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned byte = (unsigned char)text.data[i], letter = (byte | 0x20) - 'a';
        unsigned digit = byte - '0' < 10 ? byte - '0' : letter < 6 ? letter + 10 : base;
        if (digit >= base || *out >> 123)
            return false;
        *out = *out * base + digit;
    }
    return text.len > 0;
}

/* Takes off the text up to the first `mark`, and the mark. Without one, takes it all and leaves
 * `data` NULL. */
static vv_str take_until(vv_str *text, char mark) {
    vv_str whole = *text;
    const char *found = whole.len ? memchr(whole.data, mark, whole.len) : NULL;
    size_t len = found ? (size_t)(found - whole.data) : whole.len;
    *text = found ? (vv_str){found + 1, whole.len - len - 1} : (vv_str){0};
    return (vv_str){whole.data, len};
}

static bool add_digits(vv_buf *out, vv_str text, unsigned base) {
    vv_uint128 number = 0;
    if (!read_digits(text, base, &number))
        return false;
    vv_position_add(out, number);
    return true;
}

bool vv_position_add_number(vv_buf *out, vv_str text) {
    vv_str first = take_until(&text, '/');
    if (!text.data)
        return add_digits(out, first, 10);
    vv_uint128 high = 0, low = 0;
    if (!read_digits(first, 16, &high) || !read_digits(text, 16, &low) || (high | low) >> 32)
        return false;
    vv_position_add(out, high << 32 | low);
    return true;
}

bool vv_position_add_file(vv_buf *out, vv_str name) {
    size_t start = name.len;
    while (start && name.data[start - 1] != '.')
        start--;
    return start && add_digits(out, (vv_str){name.data + start, name.len - start}, 10);
}

bool vv_position_add_groups(vv_buf *out, vv_str text) {
    do {
        if (!add_digits(out, take_until(&text, ':'), 16))
            return false;
    } while (text.data);
    return true;
}

static bool add_place(vv_buf *out, vv_str text) {
    vv_str rest = text;
    vv_str first = take_until(&rest, ':');
    if (!rest.data)
        return vv_position_add_number(out, text);
    /* A full first group tells SQL Server's LSN from a binlog place without its file's name. */
    if (!memchr(first.data, '.', first.len))
        return first.len == 8 && vv_position_add_groups(out, text);
    return vv_position_add_file(out, first) && add_digits(out, take_until(&rest, ':'), 10) &&
           (!rest.data || add_digits(out, rest, 10));
}

varve_status vv_position_parse(const char *text, vv_buf *out, varve_error *err) {
    size_t start = out->len;
    if (add_place(out, vv_str_of(text)))
        return VARVE_OK;
    out->len = start;
    return vv_fail(err, VARVE_EUSAGE,
                   "--position %s is not a place in a log; give a number (an LSN, an SCN or "
                   "GoldenGate's pos), an LSN such as 0/16B3748 or 00000027:00000758:0005, or a "
                   "binlog place such as mysql-bin.000003:154",
                   vv_show_name(text).text);
}
