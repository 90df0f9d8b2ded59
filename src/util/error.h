/* Errors travel up as a status; their message gains context on the way. */
#pragma once

#include "varve/varve.h"

#define VV_MUST_USE __attribute__((warn_unused_result))
#define VV_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

void vv_error_set(varve_error *err, const char *format, ...) VV_PRINTF(2);
void vv_error_prefix(varve_error *err, const char *format, ...) VV_PRINTF(2);
/* Sets "<context>: <what `code` means>". */
void vv_error_set_errno(varve_error *err, int code, const char *format, ...) VV_PRINTF(3);

/* These are macros so that static analysis sees which status comes back. */
#define vv_fail(err, status, ...) (vv_error_set((err), __VA_ARGS__), (status))
#define vv_wrap(err, status, ...) (vv_error_prefix((err), __VA_ARGS__), (status))
#define vv_fail_errno(err, code, ...) (vv_error_set_errno((err), (code), __VA_ARGS__), VARVE_EIO)

/* Returns early on failure. */
#define VV_CHECK(call)                                                                             \
    do {                                                                                           \
        varve_status checked_ = (call);                                                            \
        if (checked_)                                                                              \
            return checked_;                                                                       \
    } while (0)

/* Returns early on failure, putting the formatted context before the message. */
#define VV_TRY(call, err, ...)                                                                     \
    do {                                                                                           \
        varve_status tried_ = (call);                                                              \
        if (tried_)                                                                                \
            return vv_wrap((err), tried_, __VA_ARGS__);                                            \
    } while (0)
