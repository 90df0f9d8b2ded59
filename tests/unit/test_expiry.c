/* Expiry's choice of snapshots, and time travel across what it leaves, on a made-up clock. */
#include "support.h"

#include "iceberg/history.h"
#include "iceberg/metadata_private.h"
#include "upkeep/expire.h"

static varve_error err;

/* Ahead of the real clock, which the metadata would otherwise follow. */
#define START_MS ((int64_t)1 << 43)
#define MINUTE_MS ((int64_t)60000)

static void set_clock(vv_metadata *metadata, int64_t time_ms) {
    vv_doc_set(metadata->doc, "last-updated-ms",
               json_integer(time_ms - (vv_metadata_current(metadata) != NULL)));
}

static void commit(vv_metadata *metadata, int64_t id, int64_t time_ms, bool ours) {
    VV_AUTO(vv_arena) arena = {0};
    json_auto_t *summary = vv_doc_pack("{s:s}", "operation", "append");
    if (ours) {
        vv_doc_set(summary, VV_STATE_PROPERTY, json_string(vv_state_name(&arena, id)));
        vv_metadata_set_property(metadata, VV_STATE_PROPERTY, vv_state_name(&arena, id));
    }
    set_clock(metadata, time_ms);
    vv_metadata_add_snapshot(metadata, id, "/list", summary);
}

static size_t count_of(const vv_metadata *metadata) {
    size_t count = 0;
    (void)vv_metadata_snapshots(metadata, &count);
    return count;
}

/* Gives the metadata as the next writer would read it. */
static void expire(vv_metadata **metadata, vv_expiry how, int64_t now_ms) {
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_buf) json = {0};
    size_t count = 0;
    size_t before = count_of(*metadata);
    vv_history_remove(*metadata, vv_expiry_choose(*metadata, &how, now_ms, &arena, &count));
    vv_metadata_serialise(*metadata, &json);
    vv_metadata_close(*metadata);
    assert_ok(vv_metadata_parse(vv_buf_str(&json), metadata, &err));
    assert_int_equal(count_of(*metadata), before - count);
}

static void two_weeks_of_commits_leave_gaps_in_step_with_age(void **state) {
    (void)state;
    VV_OWNED(vv_metadata) metadata = vv_metadata_new("/t");
    enum { COMMITS = 4032, STEP_MS = 5 * MINUTE_MS };
    for (int64_t id = 1; id <= COMMITS; id++) {
        commit(metadata, id, START_MS + id * STEP_MS, true);
        if (id % VV_EXPIRY_BATCH == 0)
            expire(&metadata, (vv_expiry){0}, START_MS + id * STEP_MS);
    }
    size_t count = 0;
    const vv_snapshot *kept = vv_metadata_snapshots(metadata, &count);
    assert_int_equal(count, VV_RECENT_SNAPSHOTS + VV_SPARSE_SNAPSHOTS);
    assert_int_equal(kept[count - VV_RECENT_SNAPSHOTS].id, COMMITS - VV_RECENT_SNAPSHOTS + 1);
    assert_in_range((COMMITS - kept[0].id) * STEP_MS, 5 * VV_DAY_MS, 7 * VV_DAY_MS + STEP_MS);
    for (size_t i = 0; i + 1 < count; i++)
        assert_true(kept[i + 1].id - kept[i].id <= 1 + (COMMITS - kept[i].id) / 3);
}

static void a_time_gives_the_right_snapshot_or_none(void **state) {
    (void)state;
    enum { EVENTS = 600 };
    uint64_t seed = 7;
    int64_t times[EVENTS + 1] = {START_MS};
    int64_t ids[EVENTS + 1] = {0};
    VV_OWNED(vv_metadata) metadata = vv_metadata_new("/t");
    for (int n = 1; n <= EVENTS; n++) {
        times[n] =
            times[n - 1] + 1 + (int64_t)(next_random(&seed) >> (38 + next_random(&seed) % 26));
        size_t count = 0;
        const vv_snapshot *kept = vv_metadata_snapshots(metadata, &count);
        if (count > 1 && next_random(&seed) % 10 == 0) {
            const vv_snapshot *target = &kept[next_random(&seed) % count];
            ids[n] = target->id;
            set_clock(metadata, times[n]);
            vv_history_return_to(metadata, target);
        } else {
            commit(metadata, ids[n] = n, times[n], true);
        }
        if (next_random(&seed) % 20 == 0)
            expire(&metadata, (vv_expiry){0}, times[n]);
    }
    assert_true(count_of(metadata) < EVENTS / 4);
    for (int n = 1; n < EVENTS; n++) {
        const vv_snapshot *truth = vv_metadata_snapshot(metadata, ids[n]);
        assert_ptr_equal(vv_metadata_snapshot_at(metadata, times[n]), truth);
        assert_ptr_equal(vv_metadata_snapshot_at(metadata, times[n + 1] - 1), truth);
        vv_tenure before = {0};
        vv_tenure after = {0};
        vv_history_around(metadata, times[n], &before, &after);
        assert_true(!truth || before.snapshot == truth);
        assert_true(!after.snapshot || after.from_ms > times[n]);
    }
    const json_t *log = json_object_get(metadata->doc, "snapshot-log");
    for (size_t i = 0; i < json_array_size(log); i++)
        assert_non_null(
            vv_metadata_snapshot(metadata, vv_doc_integer(json_array_get(log, i), "snapshot-id")));
}

static void age_counts_from_when_a_snapshot_was_replaced(void **state) {
    (void)state;
    VV_OWNED(vv_metadata) metadata = vv_metadata_new("/t");
    for (int64_t month = 1; month <= 3; month++)
        commit(metadata, month, START_MS + month * 30 * VV_DAY_MS, true);
    expire(&metadata, (vv_expiry){.has_age = true, .age_seconds = UINT64_MAX}, 2 * START_MS);
    assert_int_equal(count_of(metadata), 3);
    expire(&metadata, (vv_expiry){0}, START_MS + 96 * VV_DAY_MS);
    assert_null(vv_metadata_snapshot(metadata, 1));
    assert_non_null(vv_metadata_snapshot(metadata, 2));
    expire(&metadata, (vv_expiry){0}, START_MS + 999 * VV_DAY_MS);
    assert_int_equal(count_of(metadata), 1);
}

static void what_catching_up_needs_stays(void **state) {
    (void)state;
    VV_OWNED(vv_metadata) metadata = vv_metadata_new("/t");
    for (int64_t id = 1; id <= 6; id++)
        commit(metadata, id, START_MS + id, id <= 3);
    expire(&metadata, (vv_expiry){.has_age = true}, START_MS);
    assert_int_equal(count_of(metadata), 4);
    assert_non_null(vv_metadata_snapshot(metadata, 3));
}

static void expiry_is_due_in_batches_and_tags_do_not_count(void **state) {
    (void)state;
    VV_OWNED(vv_metadata) metadata = vv_metadata_new("/t");
    VV_AUTO(vv_arena) arena = {0};
    enum { TAGS = 40 };
    assert_false(vv_expiry_due(metadata));
    json_int_t id = 0;
    while (!vv_expiry_due(metadata) && ++id < 1000) {
        commit(metadata, id, START_MS + id, true);
        if (id <= TAGS)
            vv_doc_set(vv_doc_object(metadata->doc, "refs"), vv_arena_printf(&arena, "t%lld", id),
                       vv_doc_pack("{s:I,s:s}", "snapshot-id", id, "type", "tag"));
    }
    assert_int_equal(id, TAGS + VV_RECENT_SNAPSHOTS + VV_SPARSE_SNAPSHOTS + VV_EXPIRY_BATCH);
    expire(&metadata, (vv_expiry){0}, START_MS + id);
    assert_false(vv_expiry_due(metadata));
    assert_non_null(vv_metadata_snapshot(metadata, TAGS));
    vv_metadata_set_property(metadata, VV_PURGE_PROPERTY, "1");
    assert_true(vv_expiry_due(metadata));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_weeks_of_commits_leave_gaps_in_step_with_age),
        cmocka_unit_test(a_time_gives_the_right_snapshot_or_none),
        cmocka_unit_test(age_counts_from_when_a_snapshot_was_replaced),
        cmocka_unit_test(what_catching_up_needs_stays),
        cmocka_unit_test(expiry_is_due_in_batches_and_tags_do_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
