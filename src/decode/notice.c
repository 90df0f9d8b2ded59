#include <stdarg.h>
#include <stdio.h>

#include "decode/decode.h"

void vv_decode_notice(const vv_decoding *decoding, const char *format, ...) {
    if (!decoding->sink->notice)
        return;
    varve_error note;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(note.message, sizeof note.message, format, args);
    va_end(args);
    vv_error_prefix(&note, "%s", decoding->input->name);
    decoding->sink->notice(decoding->sink->self, note.message);
}
