/* Rows in aligned columns. The first page of rows sets the widths, so that any number of rows print
 * in bounded memory. No cell is ever cut: one that is too wide pushes its neighbours along. */
#include <stdlib.h>
#include <string.h>

#include "print.h"
#include "visible.h"

enum { PAGE_CELLS = 1 << 16, PAGE_BYTES = 1 << 22, WIDEST_COLUMN = 1000, GAP = 2 };

typedef struct {
    size_t end; /* in the page's text */
    size_t width;
} cell;

typedef struct {
    varve_rows *rows;
    size_t columns;
    size_t *widths;
    cli_memory text;
    cell *cells;
    size_t cell_count;
} page;

/* Quotes show what would otherwise look like NULL, like nothing, or like padding. */
static void add_cell(page *self, const char *text, size_t len) {
    cli_out *out = &self->text.out;
    bool quoted = text && (!len || text[0] == ' ' || text[len - 1] == ' ' ||
                           (len == 4 && strcmp(text, "NULL") == 0));
    out_text(out, quoted ? "\"" : "");
    size_t width = text ? out_visible(out, text, len) : out_visible(out, "NULL", 4);
    out_text(out, quoted ? "\"" : "");
    out_flush(out);
    self->cells[self->cell_count++] = (cell){self->text.len, width + (quoted ? 2 : 0)};
}

static void add_header(page *self) {
    for (size_t i = 0; i < self->columns; i++) {
        const char *name = varve_rows_column(self->rows, i)->name;
        add_cell(self, name, strlen(name));
    }
}

static void add_row(page *self) {
    for (size_t i = 0; i < self->columns; i++) {
        size_t len = 0;
        const char *text = varve_rows_text(self->rows, i, &len);
        add_cell(self, text, len);
    }
}

static void measure(page *self) {
    for (size_t i = 0; i < self->cell_count; i++) {
        size_t *width = &self->widths[i % self->columns];
        if (self->cells[i].width > *width && self->cells[i].width <= WIDEST_COLUMN)
            *width = self->cells[i].width;
    }
}

static void print_line(cli_out *out, const page *self, size_t first_cell) {
    size_t start = first_cell ? self->cells[first_cell - 1].end : 0;
    size_t owed = 0;
    for (size_t i = 0; i < self->columns; i++) {
        cell shown = self->cells[first_cell + i];
        size_t padding = shown.width < self->widths[i] ? self->widths[i] - shown.width : 0;
        bool right = varve_rows_column(self->rows, i)->numeric;
        out_repeat(out, ' ', owed + (right ? padding : 0));
        out_bytes(out, self->text.text + start, shown.end - start);
        owed = GAP + (right ? 0 : padding);
        start = shown.end;
    }
    out_text(out, "\n");
}

static void print_rule(cli_out *out, const page *self) {
    for (size_t i = 0; i < self->columns; i++) {
        out_repeat(out, ' ', i ? GAP : 0);
        out_repeat(out, '-', self->widths[i]);
    }
    out_text(out, "\n");
}

static void print_page(cli_out *out, page *self, bool first) {
    if (self->text.out.error)
        out->error = self->text.out.error;
    if (first)
        measure(self);
    for (size_t i = 0; i < self->cell_count; i += self->columns) {
        print_line(out, self, i);
        if (first && !i)
            print_rule(out, self);
    }
    self->cell_count = 0;
    memory_clear(&self->text);
    memory_open(&self->text);
}

varve_status print_table(cli_out *out, varve_rows *rows, varve_error *err) {
    bool has_row = false;
    varve_status status = varve_rows_next(rows, &has_row, err);
    page self = {rows, varve_rows_column_count(rows)};
    if (status || !self.columns)
        return status;
    self.widths = cli_need(calloc(self.columns, sizeof *self.widths));
    self.cells = cli_need(calloc(PAGE_CELLS + self.columns, sizeof *self.cells));
    memory_open(&self.text);
    add_header(&self);
    uint64_t count = 0;
    for (bool first = true; first || (has_row && !out->error); first = false) {
        for (; has_row && self.cell_count < PAGE_CELLS && self.text.len < PAGE_BYTES; count++) {
            add_row(&self);
            status = varve_rows_next(rows, &has_row, err);
        }
        print_page(out, &self, first);
    }
    if (!status) {
        out_text(out, "(");
        out_count(out, count);
        out_text(out, count == 1 ? " row)\n" : " rows)\n");
    }
    memory_clear(&self.text);
    free(self.cells);
    free(self.widths);
    return status;
}
