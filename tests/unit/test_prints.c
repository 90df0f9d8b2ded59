#include "index_support.h"

#include "index/prints_file.h"
#include "index/prints_trail.h"
#include "util/bits.h"
#include "util/threads.h"

enum { SEED = 77, FILES = 3, CHUNK = 5000, THREADS = 3 };

static varve_error err;
static watched_store store;

/* Each record is the eight bytes of a number. */
typedef struct {
    vv_arena arena;
    vv_prints_file files[FILES];
    uint64_t rows;
    uint64_t *values; /* by row number; 0 between files */
    uint64_t *dead, *ticked;
    size_t memory; /* 0 for enough */
    vv_prints *prints;
    VV_VEC(uint64_t) dump;
    bool *missed;
} table;

static void table_clear(table *t) {
    vv_prints_close(t->prints);
    free(t->dump.items);
    vv_arena_clear(&t->arena);
}

static vv_print print_of(uint64_t value) {
    return vv_print_of((vv_str){(const char *)&value, sizeof value}, SEED);
}

/* The rows hold the numbers from 1 to `distinct`, over and over. */
static table table_of(const char *folder, uint64_t file_rows, uint64_t distinct) {
    watch_store(&store);
    uint64_t stride = 64 * vv_bits_words(file_rows);
    table t = {.rows = (FILES - 1) * stride + file_rows};
    t.values = VV_NEW(&t.arena, uint64_t, t.rows);
    t.dead = VV_NEW(&t.arena, uint64_t, vv_bits_words(t.rows));
    vv_print *prints = VV_NEW(&t.arena, vv_print, file_rows);
    for (size_t f = 0; f < FILES; f++) {
        const char *path = vv_arena_printf(&t.arena, "%s/%zu", folder, f);
        t.files[f] = (vv_prints_file){path, f * stride, file_rows};
        for (uint64_t i = 0; i < file_rows; i++) {
            t.values[f * stride + i] = 1 + (f * file_rows + i) % distinct;
            prints[i] = print_of(t.values[f * stride + i]);
        }
        vv_prints_save(&store.base, path, prints, file_rows);
    }
    return t;
}

static void dump_every_row(table *t) {
    t->dump.count = 0;
    for (uint64_t row = 0; row < t->rows; row++)
        if (t->values[row])
            VV_PUSH(t->dump, t->values[row]);
}

static varve_status tick_chunk(void *context, size_t task, unsigned worker, varve_error *error) {
    table *t = context;
    const uint64_t *values = t->dump.items + task * CHUNK;
    size_t count = VV_MIN(t->dump.count - task * CHUNK, CHUNK);
    vv_str records[CHUNK];
    uint32_t missed[CHUNK];
    vv_print prints[CHUNK];
    for (size_t i = 0; i < count; i++)
        records[i] = (vv_str){(const char *)&values[i], sizeof *values};
    size_t misses =
        vv_prints_tick(t->prints, worker, t->ticked, records, count, SEED, missed, prints);
    for (size_t i = 0; i < misses; i++) {
        if ((i && missed[i] <= missed[i - 1]) ||
            !vv_print_equal(prints[i], print_of(values[missed[i]])))
            return vv_fail(error, VARVE_EIO, "miss %zu is wrong", i);
        t->missed[task * CHUNK + missed[i]] = true;
    }
    return VARVE_OK;
}

/* Checks that the records not missed are exactly the live rows ticked. Returns the misses. */
static size_t tick_dump(table *t) {
    vv_prints_close(t->prints);
    vv_prints_source source = {&store.base, t->files, FILES, t->dead, THREADS};
    assert_ok(vv_prints_load(&source, t->memory ? t->memory : SIZE_MAX, &t->prints, &err));
    assert_non_null(t->prints);
    t->ticked = VV_NEW(&t->arena, uint64_t, vv_bits_words(t->rows));
    t->missed = VV_NEW(&t->arena, bool, t->dump.count);
    assert_ok(vv_parallel((t->dump.count + CHUNK - 1) / CHUNK, 2, tick_chunk, t, &err));
    int32_t *balance = VV_NEW(&t->arena, int32_t, 2 * t->rows + 1);
    size_t misses = 0;
    for (size_t i = 0; i < t->dump.count; i++) {
        misses += t->missed[i];
        balance[t->dump.items[i]] += !t->missed[i];
    }
    for (uint64_t row = 0; row < t->rows; row++) {
        bool ticked = vv_bits_get(t->ticked, row);
        assert_false(ticked && vv_bits_get(t->dead, row));
        balance[t->values[row]] -= ticked;
    }
    for (uint64_t value = 0; value <= 2 * t->rows; value++)
        assert_int_equal(balance[value], 0);
    return misses;
}

/* Keeps the order within each stretch of `rows`. */
static void shuffle_dump(table *t, size_t rows, uint64_t *seed) {
    uint64_t *items = t->dump.items;
    for (size_t i = t->dump.count / rows; i > 1; i--) {
        size_t other = next_random(seed) % i;
        for (size_t at = 0; at < rows; at++) {
            uint64_t value = items[other * rows + at];
            items[other * rows + at] = items[(i - 1) * rows + at];
            items[(i - 1) * rows + at] = value;
        }
    }
}

static void only_new_repeated_and_dead_records_miss(void **state) {
    static const uint64_t sizes[] = {0, 1, 4, 64, 1000, VV_PRINTS_BLOCK, 270001};
    for (size_t i = 0; i < VV_COUNT(sizes); i++) {
        VV_AUTO(table) t = table_of(*state, sizes[i], UINT64_MAX);
        uint64_t seed = i;
        size_t misses = 0;
        for (uint64_t row = 0; row < t.rows; row++) {
            uint64_t dice = next_random(&seed) % 40;
            if (!t.values[row] || dice == 0)
                continue;
            VV_PUSH(t.dump, t.values[row] + (dice == 1 ? t.rows : 0));
            if (dice == 2)
                VV_PUSH(t.dump, t.values[row]);
            if (dice == 3)
                vv_bits_set(t.dead, row);
            misses += dice <= 3;
        }
        assert_int_equal(tick_dump(&t), misses);
        shuffle_dump(&t, 1, &seed);
        assert_int_equal(tick_dump(&t), misses);
    }
}

static void equal_records_tick_a_row_each(void **state) {
    static const uint64_t kinds[] = {1, 100, 50000};
    for (size_t i = 0; i < VV_COUNT(kinds); i++) {
        VV_AUTO(table) t = table_of(*state, 50000, kinds[i]);
        uint64_t seed = i;
        dump_every_row(&t);
        assert_in_range(tick_dump(&t), 0, t.dump.count - CHUNK);
        shuffle_dump(&t, 1, &seed);
        assert_in_range(tick_dump(&t), 0, t.dump.count - 2 * kinds[i]);
    }
}

static void all_96_bits_must_agree(void **state) {
    VV_AUTO(table) t = table_of(*state, 96, UINT64_MAX);
    vv_print prints[96];
    for (unsigned bit = 0; bit < 96; bit++) {
        prints[bit] = print_of(t.values[bit]);
        prints[bit].words[bit / 32] ^= 1U << (bit % 32);
    }
    vv_prints_save(&store.base, t.files[0].path, prints, 96);
    dump_every_row(&t);
    assert_int_equal(tick_dump(&t), 96);
}

static void a_damaged_file_only_makes_misses(void **state) {
    VV_AUTO(table) t = table_of(*state, 5, UINT64_MAX);
    dump_every_row(&t);
    for (uint64_t offset = 0; offset < 16 + 5 * sizeof(vv_print) + 8; offset++) {
        flip_bit(t.files[1].path, offset);
        assert_int_equal(tick_dump(&t), 5);
        flip_bit(t.files[1].path, offset);
    }
    assert_int_equal(tick_dump(&t), 0);
    assert_int_equal(rename(t.files[0].path, t.files[1].path), 0);
    assert_int_equal(tick_dump(&t), 10);
    assert_int_equal(truncate(t.files[2].path, 30), 0);
    assert_int_equal(tick_dump(&t), 15);
}

static void damage_costs_one_block(void **state) {
    VV_AUTO(table) t = table_of(*state, VV_PRINTS_BLOCK + 10, UINT64_MAX);
    dump_every_row(&t);
    flip_bit(t.files[0].path, 16 + VV_PRINTS_BLOCK * sizeof(vv_print));
    assert_int_equal(tick_dump(&t), 10);
}

static void a_file_is_refreshed_once_that_pays(void **state) {
    VV_AUTO(table) t = table_of(*state, 640, UINT64_MAX);
    assert_int_equal(unlink(t.files[2].path), 0);
    dump_every_row(&t);
    assert_int_equal(tick_dump(&t), 640);
    static const uint64_t respelled[FILES] = {10, 11, 640};
    for (size_t f = 0; f < FILES; f++) {
        for (uint64_t row = t.files[f].first; row < t.files[f].first + respelled[f]; row++) {
            t.values[row] += t.rows;
            vv_prints_respell(t.prints, row, print_of(t.values[row]));
        }
    }
    vv_prints_refresh(t.prints);
    dump_every_row(&t);
    assert_int_equal(tick_dump(&t), respelled[0]);
}

enum { TRAIL_ROWS = 40001 };

static size_t memory_to_hold(const table *t, size_t files) {
    vv_prints_source held = {.files = t->files + FILES - files, .count = files};
    return vv_trail_memory(t->rows, THREADS) + vv_prints_memory(&held) + 1;
}

/* One row in `one_in` is dead, another changed and another left out. Returns the records that match
 * no live row. */
static size_t dump_with_changes(table *t, uint64_t one_in, uint64_t *seed) {
    size_t unmatched = 0;
    t->dump.count = 0;
    for (uint64_t row = 0; row < t->rows; row++) {
        uint64_t fate = next_random(seed) % one_in;
        if (fate == 0)
            t->dead[row / 64] |= (uint64_t)1 << (row % 64);
        if (!t->values[row] || fate == 2)
            continue;
        VV_PUSH(t->dump, t->values[row] + (fate == 1 ? t->rows : 0));
        unmatched += fate <= 1;
    }
    return unmatched;
}

static void a_trail_follows_a_dump_that_keeps_its_order(void **state) {
    uint64_t seed = 5;
    for (size_t held = 0; held < FILES - 1; held++) {
        for (uint64_t one_in = 6; one_in < 1000; one_in *= 10) {
            VV_AUTO(table) t = table_of(*state, TRAIL_ROWS, UINT64_MAX);
            t.memory = memory_to_hold(&t, held);
            size_t unmatched = dump_with_changes(&t, one_in, &seed);
            assert_in_range(tick_dump(&t), unmatched, unmatched + t.rows / 100);
            shuffle_dump(&t, 1, &seed);
            assert_in_range(tick_dump(&t), t.rows / 3, t.rows);
        }
    }
}

static void a_trail_ticks_no_wrong_row_whatever_the_dump(void **state) {
    uint64_t seed = 6;
    for (uint64_t distinct = 1; distinct < 1000000; distinct *= 9) {
        VV_AUTO(table) t = table_of(*state, TRAIL_ROWS, distinct);
        t.memory = memory_to_hold(&t, next_random(&seed) % 2);
        dump_with_changes(&t, 20, &seed);
        /* Stretches come again, some right after themselves. */
        for (size_t at = 300; at + 100 < t.dump.count; at += 100 + next_random(&seed) % 300)
            memmove(t.dump.items + at, t.dump.items + at - 1 - next_random(&seed) % 200,
                    next_random(&seed) % 100 * sizeof *t.dump.items);
        assert_in_range(tick_dump(&t), 1, t.dump.count - 1);
    }
}

enum { LARGE_ROWS = 360001 };

static void large_files_are_found_in_any_order(void **state) {
    static const size_t stretches[] = {3000, 40, 5, 1};
    uint64_t seed = 7;
    VV_AUTO(table) t = table_of(*state, LARGE_ROWS, UINT64_MAX);
    for (uint64_t one_in = 300; one_in > 1; one_in /= 60) {
        memset(t.dead, 0, vv_bits_words(t.rows) * sizeof *t.dead);
        size_t unmatched = dump_with_changes(&t, one_in, &seed);
        assert_in_range(tick_dump(&t), unmatched, unmatched + unmatched / 8);
        for (size_t i = 0; i < VV_COUNT(stretches); i++) {
            shuffle_dump(&t, stretches[i], &seed);
            assert_in_range(tick_dump(&t), unmatched, unmatched + t.rows / 20);
        }
    }
}

static void large_files_of_equal_records_tick_no_wrong_row(void **state) {
    uint64_t seed = 8;
    for (uint64_t distinct = 1; distinct < 1000000; distinct *= 700) {
        VV_AUTO(table) t = table_of(*state, LARGE_ROWS, distinct);
        dump_with_changes(&t, 20, &seed);
        shuffle_dump(&t, 100, &seed);
        assert_in_range(tick_dump(&t), 1, t.dump.count - 1);
    }
}

static void memory_is_bounded(void **state) {
    (void)state;
    vv_prints_file file = {"", 0, 10000000};
    vv_prints_source source = {.files = &file, .count = 1, .threads = 2};
    assert_in_range(vv_prints_memory(&source), 120000000, 180000000);
    assert_in_range(vv_trail_memory(1000000000, 2), 400000000, 600000000);
    vv_prints *prints = NULL;
    assert_ok(vv_prints_load(&source, 1000000, &prints, &err));
    assert_null(prints);
    file.rows = (uint64_t)1 << 32;
    assert_int_equal(vv_prints_memory(&source), SIZE_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(only_new_repeated_and_dead_records_miss),
        folder_test(equal_records_tick_a_row_each),
        folder_test(all_96_bits_must_agree),
        folder_test(a_damaged_file_only_makes_misses),
        folder_test(damage_costs_one_block),
        folder_test(a_file_is_refreshed_once_that_pays),
        folder_test(a_trail_follows_a_dump_that_keeps_its_order),
        folder_test(a_trail_ticks_no_wrong_row_whatever_the_dump),
        folder_test(large_files_are_found_in_any_order),
        folder_test(large_files_of_equal_records_tick_no_wrong_row),
        cmocka_unit_test(memory_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
