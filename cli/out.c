#include "out.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void note_failure(cli_out *out) {
    out->error = errno ? errno : EIO;
}

void out_bytes(cli_out *out, const char *bytes, size_t len) {
    if (!out->error && len && fwrite(bytes, 1, len, out->file) != len)
        note_failure(out);
}

void out_text(cli_out *out, const char *text) {
    out_bytes(out, text, strlen(text));
}

void out_printf(cli_out *out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!out->error && vfprintf(out->file, format, args) < 0)
        note_failure(out);
    va_end(args);
}

void out_repeat(cli_out *out, char byte, size_t count) {
    while (count--)
        out_bytes(out, &byte, 1);
}

void out_json_string(cli_out *out, const char *text) {
    out_text(out, "\"");
    for (; *text; text++) {
        if ((unsigned char)*text < ' ')
            out_printf(out, "\\u%04x", (unsigned)*text);
        else if (*text == '"' || *text == '\\')
            out_printf(out, "\\%c", *text);
        else
            out_bytes(out, text, 1);
    }
    out_text(out, "\"");
}

void out_count(cli_out *out, uint64_t count) {
    if (count < 1000) {
        out_printf(out, "%" PRIu64, count);
        return;
    }
    out_count(out, count / 1000);
    out_printf(out, ",%03" PRIu64, count % 1000);
}

void out_counted(cli_out *out, uint64_t count, const char *noun) {
    out_count(out, count);
    out_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

void out_size(cli_out *out, uint64_t bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 999.95; unit++)
        amount /= 1000;
    out_printf(out, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
}

void out_flush(cli_out *out) {
    if (!out->error && fflush(out->file) != 0)
        note_failure(out);
}

void memory_open(cli_memory *memory) {
    *memory = (cli_memory){0};
    memory->out.file = cli_need(open_memstream(&memory->text, &memory->len));
}

void memory_clear(cli_memory *memory) {
    if (memory->out.file)
        fclose(memory->out.file);
    free(memory->text);
    *memory = (cli_memory){0};
}

void *cli_need(void *memory) {
    if (memory)
        return memory;
    cli_say("out of memory");
    exit(EXIT_FAILURE);
}

void cli_say(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("varve: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}
