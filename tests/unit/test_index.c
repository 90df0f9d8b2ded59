#include "index_support.h"

#include "index/run.h"

static varve_error err;
static watched_store store;
static const vv_range all_shards = {0, VV_SHARDS};

/* A table's index beside a plain array of what it must hold for each key. */
typedef struct {
    const char *folder;
    vv_arena arena;
    uint64_t seed;
    json_t *runs;
    vv_entry *expected;
    size_t count;
    uint32_t forgotten_before;
} model;

static void model_clear(model *m) {
    json_decref(m->runs);
    vv_arena_clear(&m->arena);
}

static int compare_keys(const void *a, const void *b) {
    return vv_hash_compare(((const vv_entry *)a)->key, ((const vv_entry *)b)->key);
}

/* Up to `alike` keys share their upper half. */
static model model_of(const char *folder, size_t count, uint32_t alike, uint64_t seed) {
    watch_store(&store);
    model m = {.folder = folder, .seed = seed, .runs = json_array(), .count = count};
    m.expected = VV_NEW(&m.arena, vv_entry, count);
    for (size_t i = 0; i < count;) {
        vv_hash key = {next_random(&m.seed), next_random(&m.seed) << 32};
        for (uint64_t n = alike - next_random(&m.seed) % (alike / 2 + 1); n && i < count; n--)
            m.expected[i++].key = (vv_hash){key.hi, key.lo++};
    }
    m.expected[0].key = (vv_hash){0, 0};
    if (count > 1)
        m.expected[1].key = (vv_hash){UINT64_MAX, UINT64_MAX};
    qsort(m.expected, count, sizeof *m.expected, compare_keys);
    return m;
}

static void change_entry(model *m, vv_entry *entry, bool varied) {
    static char text[2 * VV_MAX_ORDER];
    for (uint64_t i = 0, seed = 1; !text[sizeof text - 1]; i++)
        text[i] = (char)(next_random(&seed) | (i == sizeof text - 1));
    uint64_t dice = next_random(&m->seed);
    *entry = (vv_entry){.key = entry->key, .place.pos = 1000 + (uint32_t)(dice >> 32) % 1000};
    if (!varied || dice % 4) {
        entry->row = (vv_hash){next_random(&m->seed), next_random(&m->seed)};
        entry->place.file = (uint32_t)next_random(&m->seed) | 1;
    }
    if (varied && dice % 3 == 0)
        entry->order = (vv_str){text + dice % VV_MAX_ORDER, dice % 61 ? dice % 17 : VV_MAX_ORDER};
}

/* Adds a run that changes one in `share` of the keys in `range`. */
static void add_run(model *m, vv_range range, uint64_t share, bool varied) {
    VV_OWNED(vv_run_writer) writer = NULL;
    assert_ok(vv_run_writer_open(&store.base, m->folder, range, 0, &writer, &err));
    size_t end = vv_entries_before_shard(m->expected, m->count, range.end);
    for (size_t i = vv_entries_before_shard(m->expected, m->count, range.first); i < end; i++) {
        if (next_random(&m->seed) % share)
            continue;
        change_entry(m, &m->expected[i], varied);
        assert_ok(vv_run_writer_add(writer, &m->expected[i], &err));
    }
    json_t *run = NULL;
    assert_ok(vv_run_writer_finish(writer, &run, &err));
    json_array_append_new(m->runs, run);
}

static vv_index *open_index(const model *m) {
    vv_index *index = NULL;
    assert_ok(vv_index_open(&store.base, m->folder, m->runs, &index, &err));
    return index;
}

static void merge(model *m, vv_merge_config config) {
    VV_OWNED(vv_index) index = open_index(m);
    assert_ok(vv_index_merge(index, &config, &err));
    json_decref(m->runs);
    m->runs = vv_index_runs(index);
    m->forgotten_before = VV_MAX(m->forgotten_before, config.forget_before);
}

static bool may_be_absent(const model *m, const vv_entry *entry) {
    return !entry->place.file && (!entry->order.len || entry->place.pos < m->forgotten_before);
}

static void assert_same(const vv_entry *got, const vv_entry *expected) {
    assert_true(vv_hash_equal(got->key, expected->key) && vv_hash_equal(got->row, expected->row) &&
                got->place.file == expected->place.file && got->place.pos == expected->place.pos &&
                vv_str_equal(got->order, expected->order));
}

static void check_find(model *m, size_t step) {
    VV_OWNED(vv_index) index = open_index(m);
    VV_AUTO(vv_arena) arena = {0};
    size_t first = next_random(&m->seed) % step;
    size_t count = 0;
    vv_entry *asked = VV_NEW(&arena, vv_entry, m->count / step + 1);
    for (size_t i = first; i < m->count; i += step)
        asked[count++] = (vv_entry){m->expected[i].key, {1, 1}, {1, 1}, vv_str_of("left over")};
    assert_ok(vv_index_find(index, asked, count, &arena, &err));
    for (size_t i = 0; i < count; i++) {
        const vv_entry *expected = &m->expected[first + i * step];
        bool absent = !asked[i].place.pos && may_be_absent(m, expected);
        assert_same(&asked[i], absent ? &(vv_entry){.key = expected->key} : expected);
    }
}

/* Returns how many entries there were. */
static size_t check_scan(const model *m, vv_range range) {
    VV_OWNED(vv_index) index = open_index(m);
    VV_OWNED(vv_cursor) cursor = NULL;
    assert_ok(vv_cursor_open(index, range, &cursor, &err));
    const vv_entry *entries = NULL;
    size_t count = 0;
    size_t total = 0;
    for (const vv_entry *wanted = m->expected; wanted < m->expected + m->count; wanted++) {
        if (vv_shard(wanted->key) < range.first || vv_shard(wanted->key) >= range.end)
            continue;
        if (!count)
            assert_ok(vv_cursor_next(cursor, &entries, &count, &err));
        if (may_be_absent(m, wanted) && (!count || !vv_hash_equal(entries->key, wanted->key)))
            continue;
        assert_int_not_equal(count, 0);
        assert_same(entries++, wanted);
        count--;
        total++;
    }
    assert_int_equal(count, 0);
    assert_ok(vv_cursor_next(cursor, &entries, &count, &err));
    assert_int_equal(count, 0);
    return total;
}

static varve_status scan_all(vv_index *index) {
    VV_OWNED(vv_cursor) cursor = NULL;
    VV_CHECK(vv_cursor_open(index, all_shards, &cursor, &err));
    const vv_entry *entries = NULL;
    for (size_t count = 1; count;)
        VV_CHECK(vv_cursor_next(cursor, &entries, &count, &err));
    return VARVE_OK;
}

static size_t files_in(model *m) {
    vv_listed *files = NULL;
    size_t count = 0;
    assert_ok(store.ops.list(&store.base, m->folder, &m->arena, &files, &count, &err));
    return count;
}

static vv_range random_range(uint64_t *seed) {
    unsigned first = (unsigned)(next_random(seed) % VV_SHARDS);
    return (vv_range){first, first + 1 + (unsigned)(next_random(seed) % (VV_SHARDS - first))};
}

static void a_run_of_any_size_gives_back_what_was_added(void **state) {
    static const size_t sizes[] = {1, 2, 15, 16, 17, 511, 512, 513, 16384, 16385};
    for (size_t i = 0; i < 2 * VV_COUNT(sizes); i++) {
        VV_AUTO(model) m = model_of(*state, sizes[i / 2], 1, i);
        check_find(&m, 1);
        assert_int_equal(check_scan(&m, all_shards), 0);
        add_run(&m, all_shards, 1, i % 2);
        add_run(&m, all_shards, UINT64_MAX, false);
        check_find(&m, 1);
        check_find(&m, 97);
        assert_int_equal(check_scan(&m, all_shards), m.count);
        check_scan(&m, random_range(&m.seed));
    }
}

static void commits_and_merges_agree_with_a_model(void **state) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        VV_AUTO(model) m = model_of(*state, 1500, seed % 2 ? 200 : 1, seed);
        for (uint32_t commit = 0; commit < 80; commit++) {
            uint64_t dice = next_random(&m.seed);
            add_run(&m, dice % 3 ? all_shards : random_range(&m.seed), 1U << (dice >> 61), true);
            merge(&m, (vv_merge_config){2, dice % 41 == 0, 1000 + 10 * commit});
            check_find(&m, 1 + dice % 20);
            check_scan(&m, dice % 2 ? all_shards : random_range(&m.seed));
        }
    }
}

static void a_large_index_is_compact_and_read_sparingly(void **state) {
    VV_AUTO(model) m = model_of(*state, 300000, 1, 1);
    add_run(&m, all_shards, 1, false);
    assert_in_range(store.bytes_published, 1, 44 * m.count);
    check_find(&m, m.count / 10);
    assert_in_range(store.bytes_read, 1, 10 * 8 * VV_KB);

    add_run(&m, all_shards, 3, false);
    add_run(&m, all_shards, 20, true);
    add_run(&m, all_shards, 20, true);
    merge(&m, (vv_merge_config){.threads = 2});
    assert_non_null(json_object_get(json_array_get(m.runs, json_array_size(m.runs) - 1), "live"));
    check_find(&m, 1);
    check_scan(&m, all_shards);
    merge(&m, (vv_merge_config){.threads = 2, .everything = true});
    check_scan(&m, all_shards);
}

static void many_keys_may_share_their_upper_half(void **state) {
    VV_AUTO(model) m = model_of(*state, 100000, 1000000, 2);
    add_run(&m, all_shards, 2, false);
    check_find(&m, m.count / 10);
    assert_in_range(store.bytes_read, 1, 10 * 8 * VV_KB);
    add_run(&m, all_shards, 50, true);
    check_find(&m, 1);
    check_scan(&m, all_shards);
}

static void deletes_go_only_when_they_may(void **state) {
    VV_AUTO(model) m = model_of(*state, 4000, 1, 3);
    add_run(&m, all_shards, 1, true);
    for (uint32_t before = 0; before <= 3000; before += 1500) {
        merge(&m, (vv_merge_config){.everything = true, .forget_before = before});
        size_t kept = 0;
        for (size_t i = 0; i < m.count; i++)
            kept += !may_be_absent(&m, &m.expected[i]);
        assert_int_equal(check_scan(&m, all_shards), kept);
        assert_int_equal(json_array_size(m.runs), 1);
        size_t files = files_in(&m);
        merge(&m, (vv_merge_config){.everything = true, .forget_before = before});
        assert_int_equal(files_in(&m), files);
    }
}

static void every_damaged_byte_is_noticed(void **state) {
    VV_AUTO(model) m = model_of(*state, 40, 1, 4);
    add_run(&m, all_shards, 1, true);
    VV_OWNED(vv_index) index = open_index(&m);
    const vv_run *run = &index->runs[0];
    vv_entry *asked = vv_arena_copy(&m.arena, m.expected, m.count * sizeof *asked);
    for (uint64_t offset = 0; offset < run->bytes; offset++) {
        flip_bit(run->path, offset);
        assert_fails(scan_all(index), VARVE_ECORRUPT, run->path);
        assert_fails(vv_index_find(index, asked, m.count, &m.arena, &err), VARVE_ECORRUPT,
                     run->path);
        flip_bit(run->path, offset);
    }
    assert_ok(scan_all(index));
}

static void a_swapped_cut_or_missing_run_is_noticed(void **state) {
    VV_AUTO(model) m = model_of(*state, 100, 1, 5);
    add_run(&m, all_shards, 1, false);
    add_run(&m, all_shards, 1, false);
    VV_OWNED(vv_index) index = open_index(&m);
    assert_ok(vv_index_check(index, &err));
    assert_int_equal(vv_index_bytes(index), store.bytes_published);
    const char *path = index->runs[0].path;
    assert_int_equal(rename(index->runs[1].path, path), 0);
    assert_fails(vv_index_check(index, &err), VARVE_ECORRUPT, "is damaged at byte");
    assert_int_equal(truncate(path, 100), 0);
    assert_fails(vv_index_check(index, &err), VARVE_ECORRUPT, "has 100 bytes");
    assert_int_equal(unlink(path), 0);
    assert_fails(vv_index_check(index, &err), VARVE_ECORRUPT, "is missing");
}

static void a_later_format_is_refused(void **state) {
    VV_AUTO(model) m = model_of(*state, 1, 1, 6);
    add_run(&m, all_shards, UINT64_MAX, false);
    VV_OWNED(vv_index) index = open_index(&m);
    vv_run_footer footer = {.version = VV_RUN_VERSION + 1, .magic = VV_RUN_MAGIC};
    footer.checksum = vv_run_checksum(&footer, sizeof footer, vv_run_salt(index->runs[0].name), 0);
    vv_str body = {(const char *)&footer, sizeof footer};
    assert_ok(store.ops.replace(&store.base, index->runs[0].path, body, &err));
    assert_fails(vv_index_check(index, &err), VARVE_ECORRUPT, "format version 2");
}

static void a_damaged_list_is_refused(void **state) {
    static const char *const lists[] = {
        "{}",
        "[1]",
        "[{\"name\": \"../a\", \"bytes\": 99, \"shards\": [0, 256]}]",
        "[{\"name\": \"a\", \"bytes\": 9, \"shards\": [0, 256]}]",
        "[{\"name\": \"a\", \"bytes\": 99, \"shards\": [0, 257]}]",
        "[{\"name\": \"a\", \"bytes\": 99, \"shards\": [4, 4]}]",
        "[{\"name\": \"a\", \"bytes\": 99, \"shards\": [4, 8], \"live\": [[3, 5]]}]",
        "[{\"name\": \"a\", \"bytes\": 99, \"shards\": [4, 8], \"live\": 4}]",
    };
    for (size_t i = 0; i < VV_COUNT(lists); i++) {
        json_auto_t *runs = json_loads(lists[i], 0, NULL);
        vv_index *index = NULL;
        assert_fails(vv_index_open(&store.base, *state, runs, &index, &err), VARVE_ECORRUPT,
                     (const char *)*state);
    }
}

static void misuse_is_refused_and_leaves_no_file(void **state) {
    VV_AUTO(model) m = model_of(*state, 1, 1, 7);
    vv_run_writer *writer = NULL;
    assert_ok(vv_run_writer_open(&store.base, m.folder, (vv_range){0, 1}, 9, &writer, &err));
    vv_entry entries[] = {{.key = {1, 2}}, {.key = {1, 1}}};
    assert_ok(vv_run_writer_add(writer, entries, &err));
    assert_fails(vv_run_writer_add(writer, entries, &err), VARVE_EUSAGE, "out of order");
    vv_entry bad = {.key = {UINT64_MAX, 0}};
    assert_fails(vv_run_writer_add(writer, &bad, &err), VARVE_EUSAGE, "out of range");
    bad = (vv_entry){.key = {2, 0}, .order = {VV_NEW(&m.arena, char, 2000), VV_MAX_ORDER + 1}};
    assert_fails(vv_run_writer_add(writer, &bad, &err), VARVE_EUSAGE, "past the limit");
    vv_run_writer_close(writer);
    assert_int_equal(files_in(&m), 0);
    VV_OWNED(vv_index) index = open_index(&m);
    assert_fails(vv_index_find(index, entries, 2, &m.arena, &err), VARVE_EUSAGE, "out of order");
}

static void a_failed_merge_changes_nothing(void **state) {
    VV_AUTO(model) m = model_of(*state, 100, 1, 8);
    /* With a gap between them, the two ends are merged apart. */
    for (unsigned i = 0; i < 4; i++)
        add_run(&m, (vv_range){0, 16}, 1, true);
    for (unsigned i = 0; i < 4; i++)
        add_run(&m, (vv_range){240, 256}, 1, true);
    json_t *large = json_pack("{ss sI s[ii]}", "name", "unread", "bytes", (json_int_t)1 << 30,
                              "shards", 16, 240);
    json_array_append_new(m.runs, large);
    VV_OWNED(vv_index) index = open_index(&m);
    for (int64_t call = 1;; call++) {
        store.calls_to_failure = call;
        if (vv_index_merge(index, &(vv_merge_config){.threads = 1}, &err) == VARVE_OK)
            break;
        json_auto_t *runs = vv_index_runs(index);
        assert_true(json_equal(runs, m.runs));
        assert_int_equal(files_in(&m), 8);
    }
    assert_int_equal(index->count, 3);
    assert_int_equal(files_in(&m), 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(a_run_of_any_size_gives_back_what_was_added),
        folder_test(commits_and_merges_agree_with_a_model),
        folder_test(a_large_index_is_compact_and_read_sparingly),
        folder_test(many_keys_may_share_their_upper_half),
        folder_test(deletes_go_only_when_they_may),
        folder_test(every_damaged_byte_is_noticed),
        folder_test(a_swapped_cut_or_missing_run_is_noticed),
        folder_test(a_later_format_is_refused),
        folder_test(a_damaged_list_is_refused),
        folder_test(misuse_is_refused_and_leaves_no_file),
        folder_test(a_failed_merge_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
