#include "change/shortcut.h"

#include "table/rows.h"
#include "util/bits.h"

static varve_status mark_outside(const vv_scope *scope, uint64_t rows, vv_pages *dead,
                                 varve_error *err) {
    VV_CHECK(vv_pages_alloc(dead, (vv_bits_words(rows) + 1) * 8, err));
    for (size_t at = 0; at < vv_bits_words(rows); at++)
        ((uint64_t *)dead->data)[at] = ~((const uint64_t *)scope->rows.data)[at];
    return VARVE_OK;
}

/* Otherwise a delete file is damaged, and a fingerprint could tick a row that is gone. */
static bool agrees_with_state(const vv_table *table, const vv_pages *dead) {
    uint64_t stored = 0;
    for (size_t i = 0; i < table->data_count; i++)
        stored += (uint64_t)table->data[i].file.rows;
    return stored - vv_bits_count(dead->data, table->row_numbers) == table->state.rows;
}

varve_status vv_shortcut_load(vv_shortcut *shortcut, const vv_table *table, const vv_scope *scope,
                              vv_db *db, unsigned threads, size_t memory, vv_report *report,
                              varve_error *err) {
    if (!(scope ? scope->count : table->state.rows))
        return VARVE_OK;
    vv_prints_file *files = VV_NEW(&shortcut->arena, vv_prints_file, table->data_count);
    size_t count = 0;
    for (size_t i = 0; i < table->data_count; i++) {
        const vv_data_file *data = &table->data[i];
        if (!scope || scope->files[i])
            files[count++] =
                (vv_prints_file){vv_table_prints_path(table, &shortcut->arena, data->file.path),
                                 data->first_row, (uint64_t)data->file.rows};
    }
    uint64_t rows = count ? files[count - 1].first + files[count - 1].rows : 0;
    VV_CHECK(scope ? mark_outside(scope, rows, &shortcut->dead, err)
                   : vv_table_dead_rows(table, db, &shortcut->dead, err));
    VV_CHECK(vv_pages_alloc(&shortcut->ticked, (vv_bits_words(table->row_numbers) + 1) * 8, err));
    if (!scope && !agrees_with_state(table, &shortcut->dead))
        return vv_fail(err, VARVE_ECORRUPT,
                       "the delete files of %s disagree with its state: run varve verify",
                       table->location);
    vv_prints_source source = {table->store, files, count, shortcut->dead.data, threads};
    VV_CHECK(vv_prints_load(&source, memory / 2, &shortcut->prints, err));
    size_t needed = vv_prints_memory(&source);
    if (!shortcut->prints && needed != SIZE_MAX)
        vv_notice(report,
                  "every record is parsed; with --memory-limit %zuMB, unchanged ones would be "
                  "skipped, which is several times faster",
                  2 * needed / VV_MB + 1);
    return VARVE_OK;
}

size_t vv_shortcut_sift(const vv_shortcut *shortcut, unsigned worker, uint64_t seed,
                        const vv_str *records, size_t count, uint32_t *wanted, vv_print *prints) {
    if (shortcut->prints)
        return vv_prints_tick(shortcut->prints, worker, shortcut->ticked.data, records, count, seed,
                              wanted, prints);
    for (size_t i = 0; i < count; i++) {
        wanted[i] = (uint32_t)i;
        prints[i] = vv_print_of(records[i], seed);
    }
    return count;
}

void vv_shortcut_clear(vv_shortcut *shortcut) {
    vv_prints_close(shortcut->prints);
    vv_pages_clear(&shortcut->ticked);
    vv_pages_clear(&shortcut->dead);
    vv_arena_clear(&shortcut->arena);
    *shortcut = (vv_shortcut){0};
}
