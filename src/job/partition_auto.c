/* --partition-by auto. A sample of the rows tells how many there are to a day, which the least and
 * greatest times would not: many tables have a few rows dated 1900 or 9999. */
#include <inttypes.h>

#include "batch/row.h"
#include "batch/time.h"
#include "job/partitioning.h"
#include "table/rows.h"
#include "util/bits.h"

/* A partition repays its files only if they are large. */
enum {
    MIN_TABLE_ROWS = 1000000,
    MIN_DAY_ROWS = 500000,
    MIN_MONTH_ROWS = 100000,
    MONTH_DAYS = 30,
    SAMPLE_ROWS = 1000,
    OUTLIERS = 20, /* one row in so many, at each end */
};

typedef struct {
    const vv_slot *slot;
    VV_VEC(int32_t) days;
} candidate;

typedef struct {
    vv_attempt *attempt;
    uint64_t step; /* one row in so many is looked at */
    size_t seen;
    VV_VEC(candidate) candidates;
} choosing;

static void choosing_clear(choosing *self) {
    for (size_t i = 0; i < self->candidates.count; i++)
        free(self->candidates.items[i].days.items);
    free(self->candidates.items);
}

static void note(candidate *own, const vv_value *value) {
    if (value->kind == VV_V_DATE)
        VV_PUSH(own->days, (int32_t)value->integer);
    else if (value->kind == VV_V_TIMESTAMP || value->kind == VV_V_TIMESTAMPTZ)
        VV_PUSH(own->days, vv_moment_of_micros(value->integer).days);
}

static varve_status sample_changes(choosing *self, varve_error *err) {
    const vv_changes *changes = self->attempt->changes;
    VV_AUTO(vv_buf) scratch = {0};
    for (uint64_t number = 0; number < changes->records; number += self->step) {
        vv_held held = {0};
        if (!vv_bits_get(self->attempt->decision.won.data, number))
            continue;
        VV_CHECK(vv_changes_read(changes, number, &scratch, &held, err));
        self->seen++;
        for (size_t i = 0; i < self->candidates.count; i++) {
            const vv_field *field = &self->candidates.items[i].slot->field;
            vv_value value = vv_unpack(vv_row_find(held.row, field->id), field, NULL);
            note(&self->candidates.items[i], &value);
        }
    }
    return VARVE_OK;
}

static varve_status note_stored(void *context, vv_place place, const vv_value *values,
                                varve_error *err) {
    (void)place, (void)err;
    choosing *self = context;
    self->seen++;
    for (size_t i = 0; i < self->candidates.count; i++) {
        int source = self->candidates.items[i].slot->source;
        if (source >= 0)
            note(&self->candidates.items[i], &values[source]);
    }
    return VARVE_OK;
}

/* Rows that have been deleted serve as well as any. */
static varve_status sample_table(choosing *self, varve_error *err) {
    vv_attempt *attempt = self->attempt;
    const vv_table *table = attempt->table;
    vv_place *places = VV_NEW(&attempt->arena, vv_place, table->row_numbers / self->step + 1);
    size_t count = 0;
    uint64_t at = 0;
    for (const vv_data_file *file = table->data; file < table->data + table->data_count; file++) {
        for (; at < (uint64_t)file->file.rows; at += self->step)
            places[count++] = (vv_place){file->number, (uint32_t)at};
        at -= (uint64_t)file->file.rows;
    }
    return vv_table_fetch(table, attempt->job->work.db, places, count, note_stored, self, err);
}

/* Rows would move from partition to partition with each update. */
static bool changes_often(const vv_columns *columns, const char *name) {
    return vv_columns_among(columns, columns->settings.order_by, name) ||
           strcasestr(name, "updat") || strcasestr(name, "modif") || strcasestr(name, "chang");
}

/* The first that most rows have, and if possible one that stays as it is. */
static candidate *pick(const choosing *self) {
    candidate *second_best = NULL;
    for (size_t i = 0; i < self->candidates.count; i++) {
        candidate *own = &self->candidates.items[i];
        if (own->days.count * 2 <= self->seen)
            continue;
        if (!changes_often(&self->attempt->columns, own->slot->field.name))
            return own;
        second_best = second_best ? second_best : own;
    }
    return second_best;
}

static int by_day(const void *left, const void *right) {
    int32_t a = *(const int32_t *)left;
    int32_t b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static uint64_t rows_to_a_day(const choosing *self, candidate *own, uint64_t rows) {
    const int32_t *days = own->days.items;
    size_t count = own->days.count;
    size_t cut = count / OUTLIERS;
    qsort(own->days.items, count, sizeof *days, by_day);
    uint64_t span = (uint64_t)((int64_t)days[count - 1 - cut] - days[cut]) + 1;
    return rows * (count - 2 * cut) / self->seen / span;
}

varve_status vv_partitioning_choose(vv_attempt *attempt, uint64_t rows, vv_terms *out,
                                    varve_error *err) {
    vv_columns *columns = &attempt->columns;
    *out = (vv_terms){VV_NEW(&columns->arena, vv_term, 1)};
    if (rows < MIN_TABLE_ROWS) {
        vv_columns_tell(columns,
                        "--partition-by auto chose none: a table of %" PRIu64
                        " row%s is faster without partitions",
                        rows, vv_plural(rows));
        return VARVE_OK;
    }
    VV_AUTO(choosing) self = {attempt, rows / SAMPLE_ROWS};
    for (size_t i = 0; i < columns->slots.count; i++) {
        const vv_slot *slot = &columns->slots.items[i];
        if (slot->stored && vv_transform_suits(VV_BY_DAY, slot->field.kind))
            VV_PUSH(self.candidates, (candidate){slot});
    }
    VV_CHECK(sample_changes(&self, err));
    if (!columns->rewrite && self.candidates.count)
        VV_CHECK(sample_table(&self, err));
    candidate *best = self.seen ? pick(&self) : NULL;
    if (!best) {
        vv_columns_tell(columns, "--partition-by auto chose none: no date or timestamp column has "
                                 "a value in most rows");
        return VARVE_OK;
    }
    const vv_field *field = &best->slot->field;
    uint64_t daily = rows_to_a_day(&self, best, rows);
    out->count = daily * MONTH_DAYS >= MIN_MONTH_ROWS;
    out->items[0] = (vv_term){{daily >= MIN_DAY_ROWS ? VV_BY_DAY : VV_BY_MONTH}, field->id};
    vv_columns_tell(
        columns,
        "--partition-by auto chose %s: by column %s there are about %" PRIu64 " rows a day",
        out->count ? vv_term_text(out->items[0].transform, field->name, &columns->arena) : "none",
        vv_show_name(field->name).text, daily);
    return VARVE_OK;
}
