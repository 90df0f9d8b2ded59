#include "decode/sample.h"

#include "batch/cursor.h"
#include "util/text.h"

enum { MAX_ROWS = 2000, MAX_TITLE_ROWS = 100, STEP_BYTES = 1 << 14 };

bool vv_head_knows(const vv_head *head, vv_str name) {
    if (!head->known_count)
        return false;
    uint64_t hash = vv_name_hash(name);
    size_t low = 0;
    for (size_t high = head->known_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (head->known[middle] < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return head->known[low] == hash;
}

size_t vv_sample_parse(vv_sample *sample, const vv_sample_row *row) {
    vv_csv_fields(&sample->syntax, row->raw, sample->fields, VV_MAX_COLUMNS, &sample->scratch);
    return VV_MIN(row->width, VV_MAX_COLUMNS);
}

static vv_str without_spaces(vv_str text) {
    while (text.len && text.data[0] == ' ')
        text = (vv_str){text.data + 1, text.len - 1};
    return text;
}

static bool is_numeric(vv_str text) {
    enum { LONGEST_NUMBER = 64 };
    size_t at = text.len > 1 && (text.data[0] == '-' || text.data[0] == '+');
    if (!text.len || text.len > LONGEST_NUMBER || !vv_is_digit(text.data[at]))
        return false;
    while (at < text.len &&
           (vv_is_digit(text.data[at]) || memchr(".,:/-+ eETZ", text.data[at], 11)))
        at++;
    return at == text.len;
}

/* A field that lies outside its record was unescaped. */
static bool is_quoted(vv_str record, vv_str field) {
    uintptr_t offset = (uintptr_t)field.data - (uintptr_t)record.data;
    return offset > record.len || (offset && field.data[-1] == '"');
}

static vv_sample_row describe(vv_sample *sample, const vv_head *head, vv_str raw) {
    enum { LONGEST_NAME = 1024 };
    const vv_value *fields = sample->fields;
    vv_csv_shape shape =
        vv_csv_fields(&sample->syntax, raw, sample->fields, VV_MAX_COLUMNS, &sample->scratch);
    vv_sample_row row = {.raw = raw, .width = shape.count, .junk = shape.junk != 0};
    vv_str first = fields[0].text;
    row.operation = first.len == 1 && memchr("IUD", first.data[0], 3);
    row.number_first = is_numeric(first);
    row.spaced = row.width > 1;
    bool near_top = sample->rows.count <= MAX_TITLE_ROWS;
    for (size_t i = 0; i < VV_MIN(row.width, VV_MAX_COLUMNS); i++) {
        vv_str text = without_spaces(fields[i].text);
        row.extent = text.len ? i + 1 : row.extent;
        if (!near_top)
            continue;
        bool quoted = is_quoted(raw, fields[i].text);
        row.spaced = row.spaced && (i == 0 || (!quoted && text.len < fields[i].text.len));
        row.numbers += is_numeric(text);
        row.strays += !quoted && memchr(text.data, '"', text.len);
        row.known += text.len <= LONGEST_NAME && vv_head_knows(head, text);
    }
    return row;
}

/* Whether more than one line end lies between two records. */
static bool lines_between(const char *end, const char *start) {
    return start - end > (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
}

static void add_rows(vv_sample *sample, const vv_head *head, const vv_chunk *chunk) {
    for (size_t i = 0; i < chunk->count && sample->rows.count < MAX_ROWS; i++) {
        if (vv_csv_is_blank(&sample->syntax, chunk->records[i], true))
            continue;
        vv_sample_row row = describe(sample, head, chunk->records[i]);
        if (!row.extent && row.width <= VV_MAX_COLUMNS && !row.junk)
            continue;
        row.line = chunk->lines[i];
        if (sample->rows.count) {
            vv_str above = sample->rows.items[sample->rows.count - 1].raw;
            row.gap = lines_between(above.data + above.len, row.raw.data);
        }
        VV_PUSH(sample->rows, row);
    }
}

void vv_sample_take(vv_sample *sample, const vv_head *head, vv_csv_syntax syntax) {
    sample->syntax = syntax;
    sample->rows.count = 0;
    if (!sample->fields)
        sample->fields = vv_realloc(NULL, VV_MAX_COLUMNS * sizeof *sample->fields);
    VV_AUTO(vv_chunk) chunk = {0};
    vv_csv_splitter splitter = {.syntax = syntax};
    vv_split step = {.text = {head->text.data, 0}, .line = head->line, .chunk = &chunk};
    for (size_t left = head->text.len; left && sample->rows.count < MAX_ROWS;) {
        size_t more = VV_MIN(left, STEP_BYTES);
        left -= more;
        step.seen = step.text.len - step.used;
        step.text = (vv_str){step.text.data + step.used, step.seen + more};
        step.last = head->whole && !left;
        chunk.count = 0;
        vv_csv_split(&splitter, &step);
        add_rows(sample, head, &chunk);
    }
    sample->open_quote = splitter.quoted;
}

void vv_sample_clear(vv_sample *sample) {
    free(sample->rows.items);
    free(sample->fields);
    vv_buf_clear(&sample->scratch);
    *sample = (vv_sample){0};
}

/* Trailing delimiters on only one of the two do not count. */
static bool fits(const vv_sample_row *header, const vv_sample_row *row) {
    return !row->junk && row->width >= header->extent && row->extent <= header->width;
}

size_t vv_sample_misfits(const vv_sample *sample, size_t header) {
    size_t misfits = 0;
    for (size_t i = header + 1; i < sample->rows.count; i++)
        misfits += !fits(&sample->rows.items[header], &sample->rows.items[i]);
    return misfits;
}

static size_t rows_below(const vv_sample *sample, size_t at) {
    return sample->rows.count - at - 1;
}

/* Whether most of the rows below it, if there are any, have its fields. */
static bool heads_rows(const vv_sample *sample, size_t at) {
    return 2 * vv_sample_misfits(sample, at) < VV_MAX(rows_below(sample, at), 1);
}

/* Whether it has words where most of the next rows have numbers: in the first field, or in all. */
static bool words_over_numbers(const vv_sample *sample, size_t at) {
    enum { COMPARED = 5 };
    const vv_sample_row *row = &sample->rows.items[at];
    size_t count = VV_MIN(rows_below(sample, at), COMPARED);
    size_t in_first = 0;
    size_t in_any = 0;
    for (size_t i = 1; i <= count; i++) {
        in_first += row[i].number_first;
        in_any += row[i].numbers > 0;
    }
    return (!row->number_first && 2 * in_first > count) || (!row->numbers && 2 * in_any > count);
}

/* For a row that is not the first: whether an empty row or a comment is just above it. */
static bool is_set_off(const vv_sample_row *row) {
    return row->gap || row[-1].raw.data[0] == '#';
}

/* Whether known names show a later row to be the header. A value or a title may equal one name. */
static bool outranks(const vv_sample *sample, size_t later, size_t earlier) {
    const vv_sample_row *row = &sample->rows.items[later];
    const vv_sample_row *best = &sample->rows.items[earlier];
    if (!row->known || row->known < best->known)
        return false;
    if (!best->known)
        return row->known > 1 || is_set_off(row) || row[-1].extent == 1 ||
               (!row->numbers && (later == 1 || row[-1].extent != row->extent));
    if (row->extent <= best->extent)
        return false;
    return row->known > best->known ||
           (!row->numbers && heads_rows(sample, later) && (row->gap || best->extent == 1));
}

/* With no known name to go by, judges a row that is wider than all above it and heads the rest. */
static vv_header_choice judge_wider(const vv_sample *sample, size_t at, size_t extent_above) {
    enum { FEW_TITLES = 3 };
    const vv_sample_row *row = &sample->rows.items[at];
    bool typed = words_over_numbers(sample, at);
    bool padded = sample->rows.items[0].width == row->width;
    bool header = !row->numbers && is_set_off(row);
    bool possible = typed || is_set_off(row);
    if (extent_above == 1) {
        header = header || (typed && at <= FEW_TITLES) ||
                 (padded && !row->numbers && (typed || row->width > 2));
        possible = possible || padded || rows_below(sample, at) > 0;
    }
    return header ? (vv_header_choice){at, 0} : (vv_header_choice){0, possible ? at : 0};
}

static vv_header_choice choose_by_shape(const vv_sample *sample, size_t searched) {
    const vv_sample_row *rows = sample->rows.items;
    size_t extent_above = rows[0].extent;
    for (size_t at = 1; at < searched; at++) {
        if (rows[at].extent > extent_above && heads_rows(sample, at))
            return judge_wider(sample, at, extent_above);
        extent_above = VV_MAX(extent_above, rows[at].extent);
    }
    return (vv_header_choice){0, 0};
}

/* Notes above a table can have its shape. The first row set off below them is then its header. */
static size_t find_rival(const vv_sample *sample, size_t header) {
    enum { MAX_NOTES = 12 };
    const vv_sample_row *rows = sample->rows.items;
    size_t end = VV_MIN(sample->rows.count - 1, header + MAX_NOTES);
    size_t at = header + 1;
    bool lone_name = rows[header].width == 1 && !rows[header].known;
    if (lone_name && at < end && words_over_numbers(sample, at))
        return at;
    while (at < end && !is_set_off(&rows[at]))
        at++;
    if (at >= end || rows[at + 1].gap || rows[at].known < rows[header].known ||
        rows[at].extent < rows[header].extent || vv_str_equal(rows[at].raw, rows[header].raw))
        return 0;
    bool under_title = lone_name && at == 1 && !rows[at].numbers;
    return under_title || words_over_numbers(sample, at) ? at : 0;
}

vv_header_choice vv_sample_find_header(const vv_sample *sample) {
    size_t searched = VV_MIN(sample->rows.count, MAX_TITLE_ROWS);
    vv_header_choice choice = {0};
    for (size_t at = 1; at < searched; at++) {
        if (outranks(sample, at, choice.row))
            choice.row = at;
    }
    if (!sample->rows.items[choice.row].known)
        choice = choose_by_shape(sample, searched);
    if (!choice.rival)
        choice.rival = find_rival(sample, choice.row);
    return choice;
}
