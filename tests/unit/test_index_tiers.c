/* The merge policy at full scale, on lists of runs that have no files. */
#include "support.h"

#include "index/tiers.h"

enum { ENTRY_BYTES = 44, TABLE_KEYS = 10000000, MOST_RUNS = 256 };

typedef struct {
    vv_run runs[2][MOST_RUNS];
    vv_index index;
    uint64_t table_bytes; /* no merge gives more than its share of this, as keys repeat */
    uint64_t committed, rewritten, largest_rewrite;
    size_t most_runs, tallest_stack;
} simulation;

static vv_run run_of(vv_range range, uint64_t bytes) {
    vv_run run = {.name = "run", .bytes = bytes, .range = range, .forgettable = INT64_MAX};
    vv_run_set_live(&run, range, true);
    return run;
}

static void add_runs(simulation *sim, uint64_t keys, unsigned parts) {
    if (!sim->index.runs)
        sim->index.runs = sim->runs[0];
    assert_in_range(sim->index.count + parts + VV_SLICES, 0, MOST_RUNS);
    for (unsigned i = 0; i < parts; i++) {
        vv_range range = {i * VV_SHARDS / parts, (i + 1) * VV_SHARDS / parts};
        sim->index.runs[sim->index.count++] = run_of(range, keys * ENTRY_BYTES / parts);
    }
    sim->committed += keys * ENTRY_BYTES;
}

/* Returns the bytes that merging wrote. */
static uint64_t merge(simulation *sim, bool everything) {
    vv_merge merges[VV_SLICES];
    vv_run made[VV_SLICES];
    size_t count = vv_tiers_plan(&sim->index, &(vv_merge_config){.everything = everything}, merges);
    uint64_t written = 0;
    for (size_t i = 0; i < count; i++) {
        vv_range range = merges[i].range;
        assert_true(!i || merges[i - 1].range.end <= range.first);
        uint64_t share = sim->table_bytes * (range.end - range.first) / VV_SHARDS;
        made[i] = run_of(range, VV_MIN(merges[i].bytes, share));
        written += made[i].bytes;
    }
    vv_run *other = sim->runs[sim->index.runs == sim->runs[0]];
    sim->index.count = vv_tiers_replace(&sim->index, merges, made, count, other);
    sim->index.runs = other;
    sim->rewritten += written;
    sim->largest_rewrite = VV_MAX(sim->largest_rewrite, written);
    sim->most_runs = VV_MAX(sim->most_runs, sim->index.count);
    for (unsigned shard = 0; shard < VV_SHARDS; shard += 15) {
        size_t height = 0;
        for (size_t i = 0; i < sim->index.count; i++)
            height += vv_bits_get(other[i].live, shard);
        sim->tallest_stack = VV_MAX(sim->tallest_stack, height);
    }
    return written;
}

static uint64_t commit(simulation *sim, uint64_t keys, unsigned parts) {
    add_runs(sim, keys, parts);
    return merge(sim, false);
}

static void load(simulation *sim, uint64_t keys) {
    *sim = (simulation){.table_bytes = keys * ENTRY_BYTES};
    assert_int_equal(commit(sim, keys, 3), 0);
    sim->committed = 0;
}

static void assert_few_runs(const simulation *sim) {
    assert_in_range(sim->most_runs, 1, 64);
    assert_in_range(sim->tallest_stack, 1, 25);
}

static void nightly_dumps_rewrite_little(void **state) {
    (void)state;
    simulation sim;
    load(&sim, TABLE_KEYS);
    for (unsigned night = 2; night <= 10; night++)
        commit(&sim, TABLE_KEYS * 12 / 1000, 2);
    assert_in_range(sim.largest_rewrite, 1, sim.table_bytes / 50);
    assert_in_range(sim.rewritten, 1, sim.committed);
    for (unsigned night = 11; night <= 1000; night++)
        commit(&sim, TABLE_KEYS * 12 / 1000, 2);
    assert_few_runs(&sim);
    assert_in_range(sim.rewritten, 1, 4 * sim.committed);
    assert_in_range(sim.largest_rewrite, 1, sim.table_bytes / 4);
    assert_in_range(merge(&sim, true), 1, sim.table_bytes);
    assert_in_range(sim.index.count, 1, VV_SLICES);
    assert_int_equal(merge(&sim, true), 0);
}

static void small_commits_leave_few_runs(void **state) {
    (void)state;
    simulation sim;
    load(&sim, TABLE_KEYS);
    for (unsigned i = 0; i < 6000; i++)
        commit(&sim, 1000, 1);
    assert_few_runs(&sim);
    assert_in_range(sim.rewritten, 1, 8 * sim.committed);
    load(&sim, 5000);
    for (unsigned i = 0; i < 2000; i++)
        commit(&sim, 10, 1);
    assert_in_range(sim.most_runs, 1, 10);
}

static void commits_of_any_sizes_leave_few_runs(void **state) {
    (void)state;
    simulation sim;
    load(&sim, TABLE_KEYS);
    uint64_t seed = 1;
    for (unsigned i = 0; i < 2000; i++)
        commit(&sim, (uint64_t)1 << next_random(&seed) % 20, 1 + next_random(&seed) % 3);
    assert_few_runs(&sim);
    assert_in_range(sim.rewritten, 1, 8 * sim.committed);
    load(&sim, 100 * (uint64_t)TABLE_KEYS);
    for (uint64_t keys = TABLE_KEYS; keys; keys = keys * 3 / 4)
        commit(&sim, keys, 1);
    assert_few_runs(&sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nightly_dumps_rewrite_little),
        cmocka_unit_test(small_commits_leave_few_runs),
        cmocka_unit_test(commits_of_any_sizes_leave_few_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
