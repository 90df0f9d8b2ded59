#include "decode/csv.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "decode/dialect.h"
#include "decode/sift.h"
#include "util/text.h"

enum { CACHE_LINE = 64 };

typedef struct {
    vv_value *fields;
    vv_buf scratch, cause;
    char apart[CACHE_LINE]; /* from the next worker's, since each record writes to `scratch` */
} worker_state;

typedef struct {
    const vv_decoding *decoding;
    vv_dialect dialect;
    worker_state *workers; /* one more than the threads: the last serves the splitter */
    unsigned threads;
    atomic_uint_least64_t repeated_headers;

    /* The splitter's own. */
    vv_csv_splitter splitter;
    size_t to_skip;
    uint64_t last_line; /* of the last record so far */
    size_t last_width;
    bool last_ended; /* a line end follows it */
    bool last_is_total;
} csv_input;

static void csv_input_clear(csv_input *csv) {
    for (unsigned i = 0; csv->workers && i <= csv->threads; i++) {
        free(csv->workers[i].fields);
        vv_buf_clear(&csv->workers[i].scratch);
        vv_buf_clear(&csv->workers[i].cause);
    }
    free(csv->workers);
    vv_dialect_clear(&csv->dialect);
}

/* With one column, blanks are a value. */
static inline bool is_skipped(const csv_input *csv, vv_str record) {
    const vv_csv_syntax *syntax = &csv->dialect.syntax;
    return ((unsigned char)record.data[0] <= ' ' || record.data[0] == syntax->delimiter) &&
           csv->dialect.width > 1 && vv_csv_is_blank(syntax, record, csv->decoding->config->keyed);
}

static bool labels_total(vv_str text) {
    static const char *const labels[] = {"total", "totals", "total:", "grand total", "sum"};
    for (size_t i = 0; i < VV_COUNT(labels); i++) {
        if (text.len == strlen(labels[i]) && vv_name_equal(text, vv_str_of(labels[i])))
            return true;
    }
    return false;
}

static void note_last_record(csv_input *csv, const vv_split *step) {
    const vv_csv_syntax *syntax = &csv->dialect.syntax;
    for (size_t i = step->chunk->count; i--;) {
        vv_str record = step->chunk->records[i];
        bool ended = record.data + record.len < step->text.data + step->text.len;
        /* Delimiters alone, with no line end, may be all that is left of a row. */
        if (ended ? is_skipped(csv, record) : vv_csv_is_blank(syntax, record, false))
            continue;
        vv_buf *scratch = &csv->workers[csv->threads].scratch;
        vv_value first = {0};
        csv->last_width = vv_csv_fields(syntax, record, &first, 1, scratch).count;
        csv->last_is_total = labels_total(first.text);
        csv->last_line = step->chunk->lines[i];
        csv->last_ended = ended;
        return;
    }
}

/* A feed deletes nothing by omission, so there a short record that ends its line is merely bad. */
static varve_status check_ending(const csv_input *csv, const vv_split *step, varve_error *err) {
    if (csv->splitter.quoted)
        return vv_fail(err, VARVE_EREFUSED,
                       "line %" PRIu64 ": the input is cut off, or a quote is never closed",
                       step->line);
    if (csv->last_line && csv->last_width < csv->dialect.width &&
        !(csv->last_ended && csv->decoding->config->changes))
        return vv_fail(err, VARVE_EREFUSED,
                       "line %" PRIu64 ": the last record has %zu of %zu fields, so the input "
                       "is cut off or ends with a note",
                       csv->last_line, csv->last_width, csv->dialect.width);
    return VARVE_OK;
}

static varve_status split(void *self, vv_split *step, varve_error *err) {
    csv_input *csv = self;
    size_t skipped = VV_MIN(csv->to_skip, step->text.len);
    csv->to_skip -= skipped;
    vv_split body = *step;
    body.text = (vv_str){step->text.data + skipped, step->text.len - skipped};
    body.line = VV_MAX(step->line, csv->dialect.line);
    vv_csv_split(&csv->splitter, &body);
    step->used = skipped + body.used;
    step->line = body.line;
    note_last_record(csv, step);
    return step->last ? check_ending(csv, step, err) : VARVE_OK;
}

static void name_field(const vv_dialect *dialect, size_t field, vv_buf *cause) {
    size_t column = field;
    for (size_t i = 0; dialect->dropped && i < VV_MIN(field, dialect->width); i++)
        column -= dialect->dropped[i];
    if (field >= dialect->width || (dialect->dropped && dialect->dropped[field]))
        vv_buf_printf(cause, "field %zu: ", field + 1);
    else
        vv_buf_printf(cause,
                      "column %s: ", vv_show_name(dialect->layout.columns[column].name).text);
}

static void explain_shape(const vv_dialect *dialect, vv_csv_shape shape, vv_buf *cause) {
    if (shape.junk) {
        name_field(dialect, shape.junk - 1, cause);
        vv_buf_text(cause, "text follows its closing quote (a quote inside quotes is written "
                           "twice)");
        return;
    }
    vv_buf_printf(cause, "the record has %zu field%s where %zu %s expected", shape.count,
                  shape.count == 1 ? "" : "s", dialect->width, dialect->width == 1 ? "is" : "are");
    if (shape.count > dialect->width)
        vv_buf_printf(cause, " (quote a value that holds %s, or check --delimiter)",
                      vv_show((vv_str){&dialect->syntax.delimiter, 1}).text);
}

static void explain_encoding(const vv_dialect *dialect, const vv_value *fields, vv_buf *cause) {
    size_t at = 0;
    while (at + 1 < dialect->width && vv_utf8_valid(fields[at].text))
        at++;
    name_field(dialect, at, cause);
    vv_buf_printf(cause, "%s is not valid UTF-8 (--encoding names another encoding)",
                  vv_show(fields[at].text).text);
}

/* False, with the cause, if a field that the layout leaves out holds a value. */
static bool drop_unnamed(const vv_dialect *dialect, vv_value *fields, vv_buf *cause) {
    for (size_t i = 0, kept = 0; i < dialect->width; i++) {
        if (!dialect->dropped[i]) {
            fields[kept++] = fields[i];
        } else if (fields[i].text.len) {
            vv_buf_printf(cause,
                          "field %zu holds %s, but has no name in the header (name it there, or "
                          "keep it with --schema '" VV_UNNAMED_COLUMN " VARCHAR')",
                          i + 1, vv_show(fields[i].text).text, i + 1);
            return false;
        }
    }
    return true;
}

/* Leaves the record's values in w->fields; or returns false, with w->cause. */
static inline bool parse(const vv_dialect *dialect, worker_state *w, vv_str raw) {
    vv_csv_shape shape =
        vv_csv_fields(&dialect->syntax, raw, w->fields, dialect->width, &w->scratch);
    if (shape.junk || shape.count != dialect->width)
        explain_shape(dialect, shape, &w->cause);
    else if (!shape.ascii && !vv_utf8_valid(raw))
        explain_encoding(dialect, w->fields, &w->cause);
    else
        return !dialect->dropped || drop_unnamed(dialect, w->fields, &w->cause);
    return false;
}

/* Files that were joined end to end keep their headers, and perhaps their byte-order marks. */
static inline vv_str without_mark(vv_str raw) {
    bool marked = raw.len > 3 && memcmp(raw.data, "\xef\xbb\xbf", 3) == 0;
    return marked ? (vv_str){raw.data + 3, raw.len - 3} : raw;
}

static bool is_column(const vv_layout *layout, vv_str name) {
    for (size_t i = 0; i < layout->count; i++) {
        if (vv_name_equal(name, vv_str_of(layout->columns[i].name)))
            return true;
    }
    return false;
}

/* Whether the values are the columns' names, each once, in another order or case. */
static bool names_columns(const vv_layout *layout, const vv_value *values) {
    if (layout->count < 2 || !is_column(layout, values[0].text))
        return false;
    uint64_t balance = 0;
    for (size_t i = 0; i < layout->count; i++)
        balance += vv_name_hash(values[i].text) - vv_name_hash(vv_str_of(layout->columns[i].name));
    return balance == 0;
}

static inline varve_status take_record(csv_input *csv, unsigned worker, vv_record *record,
                                       varve_error *err) {
    const vv_dialect *dialect = &csv->dialect;
    const vv_sink *sink = csv->decoding->sink;
    worker_state *w = &csv->workers[worker];
    if (is_skipped(csv, record->raw))
        return VARVE_OK;
    vv_str unmarked = without_mark(record->raw);
    bool header_sized = unmarked.len == dialect->header.len;
    if (header_sized && vv_str_equal(unmarked, dialect->header) &&
        (dialect->width > 1 || unmarked.len < record->raw.len)) {
        csv->repeated_headers++;
        return VARVE_OK;
    }
    if (!parse(dialect, w, record->raw)) {
        const char *cause = vv_buf_cstr(&w->cause);
        w->cause.len = 0;
        return sink->bad(sink->self, worker, record->line, record->raw, cause, err);
    }
    if (header_sized && names_columns(&dialect->layout, w->fields))
        return vv_fail(err, VARVE_EREFUSED,
                       "%s: line %" PRIu64 " is a second header, which differs from the first; "
                       "give the parts as separate files",
                       csv->decoding->input->name, record->line);
    return sink->record(sink->self, worker, record, err);
}

static varve_status take(void *self, unsigned worker, const vv_chunk *chunk, varve_error *err) {
    csv_input *csv = self;
    const vv_sink *sink = csv->decoding->sink;
    worker_state *w = &csv->workers[worker];
    if (!w->fields)
        w->fields = vv_alloc(csv->dialect.width + CACHE_LINE / sizeof(vv_value), sizeof(vv_value));
    vv_record record = {.op = VV_UPSERT, .layout = &csv->dialect.layout, .values = w->fields};
    vv_sifted sifted;
    for (size_t first = 0; first < chunk->count; first += VV_SIFTED_AT_ONCE) {
        vv_sift(sink, worker, chunk->records + first,
                VV_MIN(chunk->count - first, VV_SIFTED_AT_ONCE), &sifted);
        for (size_t i = 0; i < sifted.count; i++) {
            record.raw = chunk->records[first + sifted.wanted[i]];
            record.line = chunk->lines[first + sifted.wanted[i]];
            record.print = sifted.prints[i];
            VV_CHECK(take_record(csv, worker, &record, err));
        }
    }
    return VARVE_OK;
}

/* The encoding is no part of it: records reach the sink as UTF-8. */
static uint64_t context_of(const csv_input *csv) {
    const vv_dialect *dialect = &csv->dialect;
    VV_AUTO(vv_buf) bytes = {0};
    vv_buf_text(&bytes, "csv");
    vv_buf_byte(&bytes, dialect->syntax.delimiter);
    vv_buf_byte(&bytes, dialect->syntax.spaced);
    vv_buf_byte(&bytes, csv->decoding->config->keyed);
    vv_buf_varint(&bytes, dialect->width);
    vv_buf_add(&bytes, &dialect->layout.id, sizeof dialect->layout.id);
    vv_buf_add(&bytes, dialect->full_header.data, dialect->full_header.len);
    return vv_hash64(bytes.data, bytes.len, 0);
}

static void tell_assumptions(const csv_input *csv) {
    const vv_decoding *decoding = csv->decoding;
    const vv_dialect *dialect = &csv->dialect;
    if (dialect->titled)
        vv_decode_notice(decoding,
                         "took line %" PRIu64 " as the header, and skipped the text above it "
                         "(see --skip-lines)",
                         dialect->header_line);
    if (dialect->syntax.spaced)
        vv_decode_notice(decoding, "took the space after each delimiter as part of the delimiter");
    if (csv->last_is_total && dialect->width > 1)
        vv_decode_notice(decoding,
                         "line %" PRIu64 " looks like a row of totals, and is read as data",
                         csv->last_line);
    if (csv->repeated_headers)
        vv_decode_notice(decoding, "skipped lines that repeat the header: %" PRIu64,
                         (uint64_t)csv->repeated_headers);
    if (dialect->width == 1 && !decoding->config->keyed && csv->splitter.blank_lines)
        vv_decode_notice(decoding,
                         "skipped blank lines: %" PRIu64 "; if they stand for NULL, export NULL as "
                         "a word and name it with --null",
                         csv->splitter.blank_lines);
}

varve_status vv_decode_csv(vv_decoding *decoding, varve_error *err) {
    const vv_decode_config *config = decoding->config;
    VV_AUTO(csv_input) csv = {.decoding = decoding, .threads = VV_MAX(config->threads, 1)};
    VV_CHECK(vv_dialect_detect(decoding, &csv.dialect, err));
    if (!csv.dialect.width && !config->changes)
        return vv_fail(err, VARVE_EREFUSED, "%s is empty or cut off: it has no header line%s",
                       decoding->input->name, config->skip_lines ? " after --skip-lines" : "");
    if (!csv.dialect.width)
        return VARVE_OK;
    csv.workers = vv_alloc(csv.threads + 1, sizeof *csv.workers);
    csv.splitter.syntax = csv.dialect.syntax;
    csv.to_skip = csv.dialect.start;
    vv_opened opened = {.input = decoding->input_number,
                        .format = "csv",
                        .layout = &csv.dialect.layout,
                        .context = context_of(&csv),
                        .header = csv.dialect.full_header,
                        .delimiter = csv.dialect.syntax.delimiter};
    VV_CHECK(decoding->sink->open(decoding->sink->self, &opened, err));
    VV_CHECK(vv_scan(decoding, &(vv_scanner){&csv, split, take}, err));
    tell_assumptions(&csv);
    return VARVE_OK;
}
