/* Where results are written. The first failure is remembered, so callers check once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *file;
    int error; /* an errno value; nothing more is written once it is set */
} cli_out;

void out_bytes(cli_out *out, const char *bytes, size_t len);
void out_text(cli_out *out, const char *text);
void out_printf(cli_out *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void out_repeat(cli_out *out, char byte, size_t count);
void out_json_string(cli_out *out, const char *text);
/* As 1,234,567. */
void out_count(cli_out *out, uint64_t count);
/* As 1 row, or 1,234 rows. */
void out_counted(cli_out *out, uint64_t count, const char *noun);
/* As 12.3 MB. */
void out_size(cli_out *out, uint64_t bytes);
void out_flush(cli_out *out);

/* Output that is kept in memory. It must not move between opening and clearing. */
typedef struct {
    cli_out out;
    char *text; /* with `len`, up to date after out_flush */
    size_t len;
} cli_memory;

void memory_open(cli_memory *memory);
/* Accepts one that is zero. */
void memory_clear(cli_memory *memory);

/* Ends the process if an allocation gave NULL. */
void *cli_need(void *memory) __attribute__((returns_nonnull));
/* One message on standard error. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
