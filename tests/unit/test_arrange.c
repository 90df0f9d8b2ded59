#include "apply/arrange.h"
#include "batch/row.h"
#include "support.h"

enum { GROUP = 1, AMOUNT, RATIO, LABEL };

static vv_field columns[] = {
    {"group", GROUP, VV_LONG},
    {"amount", AMOUNT, VV_DECIMAL, 30, 2},
    {"ratio", RATIO, VV_DOUBLE},
    {"label", LABEL, VV_STRING},
};
static const vv_field schema = {.kind = VV_STRUCT, .count = VV_COUNT(columns), .children = columns};

typedef struct {
    size_t rows, memory;
    unsigned threads, groups; /* no partitions where there are no groups */
    int32_t sort_by[3];
    size_t sort_count;
} trial;

static bool starts_column(vv_buf *row, int32_t id, uint64_t *seed) {
    bool present = next_random(seed) % 8;
    if (present)
        vv_buf_varint(row, (uint64_t)id);
    return present;
}

static vv_str random_row(const trial *how, uint64_t *seed, vv_arena *arena) {
    static const double ratios[] = {-INFINITY, -2.5, -1e-300, 0, 0.5, 3e200, INFINITY, NAN};
    VV_AUTO(vv_buf) row = {0};
    if (how->groups && starts_column(&row, GROUP, seed))
        vv_put_exact64(&row, (int64_t)(next_random(seed) % how->groups) - how->groups / 2, 0);
    int64_t digits = (int64_t)(next_random(seed) % 41) - 20;
    if (starts_column(&row, AMOUNT, seed))
        vv_put_exact(&row, digits * ((vv_int128)1 << next_random(seed) % 4 * 25), 2);
    if (starts_column(&row, RATIO, seed))
        vv_put_double(&row, ratios[next_random(seed) % VV_COUNT(ratios)]);
    char label[80] = {0};
    label[next_random(seed) % sizeof label] = (char)(next_random(seed) % 3 * 127);
    if (starts_column(&row, LABEL, seed))
        vv_put_bytes(&row, VV_TAG_STRING, (vv_str){label, next_random(seed) % 5 * 20});
    return vv_str_copy(arena, vv_buf_str(&row));
}

/* By the bytes of order values, which arranging does not use for numbers. */
static int compare_column(vv_str left, vv_str right, int32_t id) {
    vv_str a = vv_row_find(left, id);
    vv_str b = vv_row_find(right, id);
    if (!a.len || !b.len)
        return !a.len - !b.len;
    VV_AUTO(vv_buf) first = {0};
    VV_AUTO(vv_buf) second = {0};
    vv_order_add(&first, a);
    vv_order_add(&second, b);
    return vv_str_compare(vv_buf_str(&first), vv_buf_str(&second));
}

static void assert_in_order(const trial *how, const vv_str *rows, uint32_t a, uint32_t b) {
    int order = compare_column(rows[a], rows[b], GROUP);
    for (size_t i = 0; !order && i < how->sort_count; i++)
        order = compare_column(rows[a], rows[b], how->sort_by[i]);
    assert_true(order ? order < 0 : a < b);
}

/* Each row's fingerprint is its number. */
static void check_arranged(const trial *how, const vv_str *rows, const vv_partitioner *partitioner,
                           const vv_arranged *arranged) {
    varve_error err;
    VV_AUTO(vv_buf) partition = {0};
    uint64_t rank = 0;
    uint32_t last = 0;
    for (size_t i = 0; i < arranged->partitions.count; i++) {
        const vv_stretch *own = &arranged->partitions.items[i];
        assert_int_equal(own->first, rank);
        assert_true(!i || !vv_str_equal(own->partition, own[-1].partition));
        VV_AUTO(vv_winner_reader) reader = vv_winners_from(&arranged->rows, rank, own->rows);
        for (; reader.left; rank++) {
            vv_str row = {0};
            vv_print print = {0};
            assert_ok(vv_winners_next(&reader, &row, &print, 1, &(size_t){0}, &err));
            uint32_t number = print.words[0];
            assert_true(vv_str_equal(row, rows[number]));
            assert_int_equal(((const uint32_t *)arranged->ranks.data)[number], rank);
            assert_ok(vv_partition_of(partitioner, row, &partition, &err));
            assert_true(vv_str_equal(vv_buf_str(&partition), own->partition));
            if (rank)
                assert_in_order(how, rows, last, number);
            last = number;
        }
    }
    assert_int_equal(rank, how->rows);
}

static void hold(const vv_str *rows, size_t count, vv_changes *changes, vv_winners *out) {
    varve_error err;
    VV_AUTO(vv_segment_builder) builder = {0};
    for (size_t i = 0; i < count; i++) {
        vv_segment_add(&builder, &(vv_held){rows[i], .print = {{(uint32_t)i}}});
        changes->record_bytes += rows[i].len;
        if (builder.count < 1000 && i + 1 < count)
            continue;
        vv_segment segment = {0};
        assert_ok(vv_segment_seal(&builder, changes->spill, 0, &segment, &err));
        vv_winners_append(out, &(vv_segments){&segment, 1}, &changes->arena);
    }
}

static void run_trial(const trial *how, const char *folder, uint64_t seed) {
    varve_error err;
    VV_AUTO(vv_arena) arena = {0};
    vv_str *rows = VV_NEW(&arena, vv_str, how->rows);
    for (size_t i = 0; i < how->rows; i++)
        rows[i] = random_row(how, &seed, &arena);
    VV_OWNED(vv_changes)
    changes = vv_changes_new(
        &(vv_changes_config){.threads = how->threads, .memory = how->memory, .temp_dir = folder});
    VV_AUTO(vv_winners) winners = {0};
    hold(rows, how->rows, changes, &winners);

    VV_OWNED(vv_metadata) metadata = vv_metadata_new(folder);
    vv_spec_evolve(metadata, &schema, (vv_terms){&(vv_term){.source_id = GROUP}, how->groups > 0});
    vv_partitioner partitioner = {0};
    assert_ok(vv_partitioner_load(metadata, &schema, &arena, &partitioner, &err));
    VV_AUTO(vv_report) report = {VV_REPORT_INIT};
    vv_apply apply = {.report = &report,
                      .changes = changes,
                      .schema = &schema,
                      .sort_by = how->sort_by,
                      .sort_count = how->sort_count};
    VV_AUTO(vv_arranged) arranged = {0};
    assert_ok(vv_arrange(&apply, &partitioner, &winners, &arranged, &err));
    check_arranged(how, rows, &partitioner, &arranged);
}

static void test_rows_come_back_in_order_whatever_the_memory_and_threads(void **state) {
    static const trial trials[] = {
        {1, VV_MB, 2, 3},
        {50, 256 * VV_MB, 1, 4, {RATIO}, 1},
        {30000, 256 * VV_MB, 4, 1},
        {30000, 256 * VV_KB, 3, 5000},
        {20000, 256 * VV_MB, 2, 0, {LABEL, AMOUNT}, 2},
        {20000, VV_MB, 16, 7, {AMOUNT, RATIO, LABEL}, 3},
        {10000, 16 * VV_KB, 2, 0, {RATIO}, 1},
    };
    for (size_t i = 0; i < VV_COUNT(trials); i++)
        run_trial(&trials[i], *state, i);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(test_rows_come_back_in_order_whatever_the_memory_and_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
