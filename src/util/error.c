#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(varve_error *err, const char *text) {
    size_t used = strlen(err->message);
    size_t len = strnlen(text, sizeof err->message - 1 - used);
    memcpy(err->message + used, text, len);
    err->message[used + len] = '\0';
}

/* Formats into a copy, because the arguments may point into the message itself. */
static void compose(varve_error *err, const char *tail, const char *format, va_list args) {
    varve_error next;
    (void)vsnprintf(next.message, sizeof next.message, format, args);
    if (tail) {
        append(&next, ": ");
        append(&next, tail);
    }
    memcpy(err->message, next.message, strlen(next.message) + 1);
}

void vv_error_set(varve_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (err)
        compose(err, NULL, format, args);
    va_end(args);
}

void vv_error_prefix(varve_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (err)
        compose(err, err->message, format, args);
    va_end(args);
}

void vv_error_set_errno(varve_error *err, int code, const char *format, ...) {
    const char *cause =
        code == ENOSPC ? "the disk is full (no space left on device)" : strerror(code);
    va_list args;
    va_start(args, format);
    if (err)
        compose(err, cause, format, args);
    va_end(args);
}
