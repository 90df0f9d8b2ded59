/* Partitions answer first. Column bounds cost a second reading of the manifests, so they are asked
 * only if some file is still in doubt. */
#include "table/overlap.h"

#include "batch/row.h"
#include "batch/time.h"
#include "iceberg/snapshot.h"
#include "iceberg/spec.h"

/* Of a file whose values are from `least` to `most`, and perhaps also NULL or NaN. */
static vv_overlap compare(const vv_span *span, vv_int128 least, vv_int128 most, bool only_values) {
    if (most < span->low || least >= span->high)
        return VV_ALL_OUTSIDE;
    return only_values && least >= span->low && most < span->high ? VV_ALL_INSIDE : VV_MAY_OVERLAP;
}

/* The first microsecond of the year, month, day or hour with that number. */
static bool period_start(vv_transform_kind kind, vv_int128 number, vv_int128 *micros) {
    enum { EPOCH_YEAR = 1970, MONTHS = 12, HOURS = 24 };
    if (kind == VV_BY_DAY || kind == VV_BY_HOUR) {
        *micros = number * (kind == VV_BY_DAY ? VV_DAY_MICROS : VV_DAY_MICROS / HOURS);
        return true;
    }
    vv_int128 months = (kind == VV_BY_YEAR ? number * MONTHS : number) + EPOCH_YEAR * MONTHS;
    int32_t days = 0;
    if (months < 0 || months > INT32_MAX ||
        !vv_civil_to_days((vv_civil){(int32_t)(months / MONTHS), (int)(months % MONTHS) + 1, 1},
                          &days))
        return false;
    *micros = (vv_int128)days * VV_DAY_MICROS;
    return true;
}

static vv_overlap by_term(const vv_span *span, const vv_term *term, vv_str partition) {
    static const vv_field any_scalar = {0};
    vv_transform_kind kind = term->transform.kind;
    if (term->source_id != span->field.id || kind == VV_BY_VOID || kind == VV_BY_BUCKET)
        return VV_MAY_OVERLAP;
    vv_value value = vv_unpack(vv_row_find(partition, term->field_id), &any_scalar, NULL);
    vv_int128 least = 0;
    vv_int128 end = 0;
    if (!vv_span_ordinal(span, &value, &least) && !vv_transform_is_of_time(kind))
        return VV_ALL_OUTSIDE;
    if (!vv_transform_is_of_time(kind))
        return compare(span, least, least + VV_MAX(term->transform.width, 1) - 1, true);
    if (value.kind == VV_V_NULL)
        return VV_ALL_OUTSIDE;
    /* Some engines once put times before 1970 in the next period. */
    if (least <= 0 || !period_start(kind, least + 1, &end) || !period_start(kind, least, &least))
        return VV_MAY_OVERLAP;
    int64_t unit = span->field.kind == VV_DATE ? VV_DAY_MICROS : 1;
    return compare(span, least / unit, end / unit - 1, true);
}

static varve_status ask_partitions(const vv_table *table, const vv_span *span, vv_overlap *out,
                                   varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    vv_terms terms = {0};
    for (size_t i = 0; i < table->data_count; i++) {
        const vv_file *file = &table->data[i].file;
        if (!i || file->spec_id != table->data[i - 1].file.spec_id)
            VV_CHECK(vv_spec_terms(table->metadata, file->spec_id, &arena, &terms, err));
        out[i] = VV_MAY_OVERLAP;
        for (size_t n = 0; n < terms.count && out[i] == VV_MAY_OVERLAP; n++)
            out[i] = by_term(span, &terms.items[n], file->partition);
    }
    return VARVE_OK;
}

/* Reads Iceberg's single-value form. A file from before a promotion has the narrower one. */
static bool bound_ordinal(const vv_span *span, vv_str bytes, vv_int128 *out) {
    vv_kind kind = span->field.kind;
    if (!bytes.data || !bytes.len || bytes.len > sizeof *out)
        return false;
    if (kind == VV_DECIMAL) {
        vv_uint128 digits = (unsigned char)bytes.data[0] & 0x80 ? ~(vv_uint128)0 : 0;
        for (size_t i = 0; i < bytes.len; i++)
            digits = digits << 8 | (unsigned char)bytes.data[i];
        *out = (vv_int128)digits;
        return true;
    }
    union {
        int32_t narrow;
        int64_t wide;
        float single;
        double real;
    } read = {0};
    bool narrow = bytes.len == sizeof read.narrow;
    if (!narrow && bytes.len != sizeof read.wide)
        return false;
    memcpy(&read, bytes.data, bytes.len);
    if (vv_kind_real(kind))
        return vv_span_ordinal(
            span, &(vv_value){VV_V_DOUBLE, .real = narrow ? read.single : read.real}, out);
    *out = narrow ? read.narrow : read.wide;
    return true;
}

static vv_overlap by_stats(const vv_span *span, const vv_file *file) {
    bool real = vv_kind_real(span->field.kind);
    for (size_t i = 0; i < file->stats_count; i++) {
        const vv_column_stats *stats = &file->stats[i];
        vv_int128 least = 0;
        vv_int128 most = 0;
        if (stats->field_id != span->field.id)
            continue;
        if (stats->nulls == file->rows)
            return VV_ALL_OUTSIDE;
        if (bound_ordinal(span, stats->lower, &least) && bound_ordinal(span, stats->upper, &most))
            return compare(span, least, most, stats->nulls == 0 && (!real || stats->nans == 0));
    }
    return VV_MAY_OVERLAP;
}

static int by_path(const void *left, const void *right) {
    return strcmp(((const vv_file *)left)->path, ((const vv_file *)right)->path);
}

static varve_status ask_stats(const vv_table *table, const vv_span *span, vv_overlap *out,
                              varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    vv_files files = {0};
    VV_CHECK(vv_snapshot_files(table->store, table->metadata, table->snapshot, true, &arena, &files,
                               err));
    qsort(files.items, files.count, sizeof *files.items, by_path);
    for (size_t i = 0; i < table->data_count; i++) {
        if (out[i] != VV_MAY_OVERLAP)
            continue;
        const vv_file *file =
            bsearch(&table->data[i].file, files.items, files.count, sizeof *file, by_path);
        if (file)
            out[i] = by_stats(span, file);
    }
    return VARVE_OK;
}

varve_status vv_table_overlaps(const vv_table *table, const vv_span *span, vv_overlap *out,
                               varve_error *err) {
    VV_CHECK(ask_partitions(table, span, out, err));
    size_t doubtful = 0;
    for (size_t i = 0; i < table->data_count; i++)
        doubtful += out[i] == VV_MAY_OVERLAP;
    return doubtful ? ask_stats(table, span, out, err) : VARVE_OK;
}
