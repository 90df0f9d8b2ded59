#include "util/buf.h"

#include <stdarg.h>
#include <stdio.h>

void vv_buf_grow(vv_buf *buf, size_t extra) {
    if (extra > SIZE_MAX / 2 - buf->len)
        abort();
    size_t doubled = VV_MAX(buf->capacity * 2, 64);
    buf->capacity = VV_MAX(doubled, buf->len + extra);
    buf->data = vv_realloc(buf->data, buf->capacity);
}

void vv_buf_printf(vv_buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (len <= 0)
        return;
    va_start(args, format);
    (void)vsnprintf(vv_buf_reserve(buf, (size_t)len + 1), (size_t)len + 1, format, args);
    va_end(args);
    buf->len += (size_t)len;
}

const char *vv_buf_cstr(vv_buf *buf) {
    *vv_buf_reserve(buf, 1) = '\0';
    return buf->data;
}

void vv_buf_clear(vv_buf *buf) {
    free(buf->data);
    *buf = (vv_buf){0};
}
