#include "print.h"

#include <string.h>

/* Quotes keep the empty string apart from NULL, and blanks safe from readers that trim. */
static void csv_cell(cli_out *out, const char *text, size_t len) {
    if (len && strcspn(text, ",\"\r\n") == len && text[0] != ' ' && text[len - 1] != ' ') {
        out_bytes(out, text, len);
        return;
    }
    const char *end = text + len;
    out_text(out, "\"");
    for (const char *quote; (quote = memchr(text, '"', (size_t)(end - text))); text = quote + 1) {
        out_bytes(out, text, (size_t)(quote - text));
        out_text(out, "\"\"");
    }
    out_bytes(out, text, (size_t)(end - text));
    out_text(out, "\"");
}

static void csv_header(cli_out *out, const varve_rows *rows) {
    const varve_column *column = NULL;
    for (size_t i = 0; (column = varve_rows_column(rows, i)); i++) {
        out_text(out, i ? "," : "");
        csv_cell(out, column->name, strlen(column->name));
    }
    out_text(out, "\n");
}

static void csv_row(cli_out *out, varve_rows *rows) {
    for (size_t i = 0; i < varve_rows_column_count(rows); i++) {
        size_t len = 0;
        const char *text = varve_rows_text(rows, i, &len);
        out_text(out, i ? "," : "");
        if (text)
            csv_cell(out, text, len);
    }
    out_text(out, "\n");
}

varve_status print_csv(cli_out *out, varve_rows *rows, varve_error *err) {
    bool has_row = false;
    varve_status status = varve_rows_next(rows, &has_row, err);
    if (!status)
        csv_header(out, rows);
    for (; has_row && !out->error; status = varve_rows_next(rows, &has_row, err))
        csv_row(out, rows);
    return status;
}

static void json_row(cli_out *out, varve_rows *rows) {
    const varve_column *column = NULL;
    out_text(out, "{");
    for (size_t i = 0; (column = varve_rows_column(rows, i)); i++) {
        size_t len = 0;
        const char *json = varve_rows_json(rows, i, &len);
        out_text(out, i ? "," : "");
        out_json_string(out, column->name);
        out_text(out, ":");
        out_bytes(out, json, len);
    }
    out_text(out, "}");
}

static varve_status json_rows(cli_out *out, varve_rows *rows, const char *between,
                              const char *after, varve_error *err) {
    bool has_row = false;
    varve_status status = varve_rows_next(rows, &has_row, err);
    for (bool first = true; has_row && !out->error; first = false) {
        out_text(out, first ? "" : between);
        json_row(out, rows);
        out_text(out, after);
        status = varve_rows_next(rows, &has_row, err);
    }
    return status;
}

varve_status print_json_lines(cli_out *out, varve_rows *rows, varve_error *err) {
    return json_rows(out, rows, "", "\n", err);
}

varve_status print_json_list(cli_out *out, varve_rows *rows, varve_error *err) {
    out_text(out, "[");
    varve_status status = json_rows(out, rows, ",", "", err);
    out_text(out, status ? "" : "]");
    return status;
}
