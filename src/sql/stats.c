#include "sql/stats.h"

#include <math.h>

#include "util/text.h"

/* Bounds of text are cut to 16 characters or bytes, as Iceberg's are by default. One byte more than
 * 16 characters can take is kept, which shows whether anything was cut. */
enum { BOUND_LENGTH = 16, KEPT_BYTES = 4 * BOUND_LENGTH + 1, LAST_CHARACTER = 0x10ffff };

typedef struct {
    uint32_t head; /* the first four bytes, as a number that sorts as they do */
    uint32_t len;
    char bytes[KEPT_BYTES];
} text_bound;

typedef struct {
    const vv_column_writer *writer;
    int64_t values, nulls, nans;
    bool bounded;
    vv_int128 low, high; /* floating-point values as `sortable` gives them */
    text_bound low_text, high_text;
} column;

struct vv_stats {
    column *columns;
    size_t count;
};

/* Counts the columns, and fills them in if there is room. */
static size_t gather(column *out, const vv_column_writer *writer, const vv_field *field) {
    if (!vv_kind_nested(field->kind)) {
        if (out)
            out->writer = writer;
        return 1;
    }
    size_t count = 0;
    for (size_t i = 0; field->kind == VV_STRUCT && i < field->count; i++)
        count += gather(out ? out + count : NULL, &writer->children[i], &field->children[i]);
    return count;
}

vv_stats *vv_stats_new(vv_arena *arena, const vv_column_writer *root, const vv_field *schema) {
    vv_stats *stats = VV_NEW(arena, vv_stats, 1);
    stats->columns = VV_NEW(arena, column, gather(NULL, root, schema));
    stats->count = gather(stats->columns, root, schema);
    return stats;
}

static void extend(column *c, vv_int128 low, vv_int128 high) {
    if (low > high)
        return;
    c->low = c->bounded ? VV_MIN(c->low, low) : low;
    c->high = c->bounded ? VV_MAX(c->high, high) : high;
    c->bounded = true;
}

/* Turns a double's bits into an integer that sorts as it does, with -0.0 below 0.0; and back. */
static int64_t sortable(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static void add_reals(column *c, size_t rows) {
    const vv_column_writer *w = c->writer;
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t i = 0; i < rows; i++) {
        if (!vv_duckdb_valid(w->validity, i))
            continue;
        double real = w->width == 4 ? ((const float *)w->data)[i] : ((const double *)w->data)[i];
        int64_t bits = 0;
        memcpy(&bits, &real, 8);
        if (isnan(real)) {
            c->nans++;
            continue;
        }
        low = VV_MIN(low, sortable(bits));
        high = VV_MAX(high, sortable(bits));
    }
    extend(c, low, high);
}

/* Inlined so that each width gets a loop of its own. */
static inline __attribute__((always_inline)) void add_integers(column *c, size_t rows,
                                                               size_t width) {
    const void *data = c->writer->data;
    const uint64_t *validity = c->writer->validity;
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t i = 0; i < rows; i++) {
        if (!vv_duckdb_valid(validity, i))
            continue;
        int64_t value = width == 8   ? ((const int64_t *)data)[i]
                        : width == 4 ? ((const int32_t *)data)[i]
                        : width == 2 ? ((const int16_t *)data)[i]
                                     : ((const bool *)data)[i];
        low = VV_MIN(low, value);
        high = VV_MAX(high, value);
    }
    extend(c, low, high);
}

static void add_wide_decimals(column *c, size_t rows) {
    for (size_t i = 0; i < rows; i++) {
        vv_int128 digits = 0;
        memcpy(&digits, (const char *)c->writer->data + 16 * i, 16);
        if (vv_duckdb_valid(c->writer->validity, i))
            extend(c, digits, digits);
    }
}

static vv_str kept(const text_bound *bound) {
    return (vv_str){bound->bytes, bound->len};
}

static void keep(text_bound *bound, uint32_t head, vv_str text) {
    bound->head = head;
    bound->len = (uint32_t)text.len;
    memcpy(bound->bytes, text.data, text.len);
}

static inline int compare_text(uint32_t head, vv_str text, const text_bound *bound) {
    if (head != bound->head)
        return head < bound->head ? -1 : 1;
    if (text.len <= 4 && text.len == bound->len)
        return 0;
    return vv_str_compare(text, kept(bound));
}

static void add_texts(column *c, size_t rows) {
    const duckdb_string_t *texts = c->writer->data;
    for (size_t i = 0; i < rows; i++) {
        if (!vv_duckdb_valid(c->writer->validity, i))
            continue;
        uint32_t head = 0;
        memcpy(&head, texts[i].value.pointer.prefix, 4);
        head = __builtin_bswap32(head);
        vv_str text = vv_duckdb_str(&texts[i]);
        text.len = VV_MIN(text.len, KEPT_BYTES);
        if (!c->bounded || compare_text(head, text, &c->low_text) < 0)
            keep(&c->low_text, head, text);
        if (!c->bounded || compare_text(head, text, &c->high_text) > 0)
            keep(&c->high_text, head, text);
        c->bounded = true;
    }
}

void vv_stats_add(vv_stats *stats, size_t rows) {
    for (column *c = stats->columns; c < stats->columns + stats->count; c++) {
        const vv_column_writer *w = c->writer;
        c->values += (int64_t)rows;
        for (size_t i = 0; w->validity && i < rows; i++)
            c->nulls += !vv_duckdb_valid(w->validity, i);
        if (w->kind == VV_STRING || w->kind == VV_BINARY)
            add_texts(c, rows);
        else if (vv_kind_real(w->kind))
            add_reals(c, rows);
        else if (w->width == 16)
            add_wide_decimals(c, rows);
        else if (w->width == 8)
            add_integers(c, rows, 8);
        else if (w->width == 4)
            add_integers(c, rows, 4);
        else
            add_integers(c, rows, w->width);
    }
}

static vv_str number_bound(vv_arena *arena, const vv_column_writer *w, vv_int128 value) {
    char bytes[16];
    size_t len = w->width;
    memcpy(bytes, &value, 16);
    if (w->kind == VV_DECIMAL) {
        /* Two's complement, most significant byte first, in as few bytes as hold it. */
        for (len = 1; value >> (8 * len - 1) != (value < 0 ? -1 : 0);)
            len++;
        for (size_t i = 0; i < len; i++)
            bytes[i] = (char)(value >> (8 * (len - 1 - i)));
    } else if (vv_kind_real(w->kind)) {
        int64_t bits = sortable((int64_t)value);
        double real = 0;
        memcpy(&real, &bits, 8);
        if (w->kind == VV_FLOAT)
            memcpy(bytes, &(float){(float)real}, 4);
        else
            memcpy(bytes, &real, 8);
    }
    return vv_str_copy(arena, (vv_str){bytes, len});
}

/* An upper bound that was cut has its last character raised, after those that cannot be raised are
 * dropped. If none is left there is no bound. */
static vv_str cut_bound(vv_arena *arena, vv_str text, bool utf8, bool upper) {
    int32_t units[BOUND_LENGTH];
    size_t count = 0;
    for (; count < BOUND_LENGTH && text.len; count++) {
        units[count] = utf8 ? vv_utf8_next(&text) : (unsigned char)text.data[0];
        if (units[count] < 0)
            return (vv_str){0};
        if (!utf8)
            text = (vv_str){text.data + 1, text.len - 1};
    }
    if (upper && text.len) {
        while (count && units[count - 1] == (utf8 ? LAST_CHARACTER : UINT8_MAX))
            count--;
        if (!count)
            return (vv_str){0};
        units[count - 1] = units[count - 1] == 0xd7ff ? 0xe000 : units[count - 1] + 1;
    }
    VV_AUTO(vv_buf) bound = {0};
    for (size_t i = 0; i < count; i++) {
        if (utf8)
            vv_utf8_add(&bound, (uint32_t)units[i]);
        else
            vv_buf_byte(&bound, units[i]);
    }
    return vv_str_copy(arena, vv_buf_str(&bound));
}

void vv_stats_finish(const vv_stats *stats, vv_arena *arena, vv_file *file) {
    vv_column_stats *out = VV_NEW(arena, vv_column_stats, stats->count);
    for (size_t i = 0; i < stats->count; i++) {
        const column *c = &stats->columns[i];
        vv_kind kind = c->writer->kind;
        out[i] = (vv_column_stats){.field_id = c->writer->field->id,
                                   .bytes = -1,
                                   .values = c->values,
                                   .nulls = c->nulls,
                                   .nans = vv_kind_real(kind) ? c->nans : -1};
        if (c->bounded && (kind == VV_STRING || kind == VV_BINARY)) {
            out[i].lower = cut_bound(arena, kept(&c->low_text), kind == VV_STRING, false);
            out[i].upper = cut_bound(arena, kept(&c->high_text), kind == VV_STRING, true);
        } else if (c->bounded) {
            out[i].lower = number_bound(arena, c->writer, c->low);
            out[i].upper = number_bound(arena, c->writer, c->high);
        }
    }
    file->stats = out;
    file->stats_count = stats->count;
}
