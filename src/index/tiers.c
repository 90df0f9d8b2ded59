/* In each shard the runs form a stack. A run is due once those above it outweigh it several times,
 * and is merged with all of them, so an entry is rewritten only into a much larger run.
 *
 * Each slice waits a little longer than the one before. A large merge is thereby spread over many
 * commits, with nothing to remember between them. A small one spreads from the first slice that is
 * due to all the others, and leaves one run. */
#include "index/tiers.h"

enum {
    SLICE_SHARDS = VV_SHARDS / VV_SLICES,
    LEAST_RUNS = 4, /* in one merge: a tiny table should not merge at every commit */
    TALL_STACK = 24,
};

/* What any file costs to open and search, as if it were bytes. */
#define FILE_BYTES (4 * VV_KB)
#define SMALL_MERGE_BYTES (8 * VV_MB)

static vv_range slice_range(unsigned slice) {
    return (vv_range){slice * SLICE_SHARDS, (slice + 1) * SLICE_SHARDS};
}

/* A run's bytes in each of its shards, which the hash fills evenly. */
static uint64_t weight(const vv_run *run) {
    return (run->bytes + FILE_BYTES) / (run->range.end - run->range.first);
}

static uint64_t slice_bytes(const vv_index *index, unsigned slice, size_t from) {
    vv_range range = slice_range(slice);
    uint64_t bytes = 0;
    for (size_t i = from; i < index->count; i++)
        for (unsigned shard = range.first; shard < range.end; shard++)
            if (vv_bits_get(index->runs[i].live, shard))
                bytes += weight(&index->runs[i]);
    return bytes;
}

static size_t stack_height(const vv_index *index, unsigned shard) {
    size_t height = 0;
    for (size_t i = 0; i < index->count; i++)
        height += vv_bits_get(index->runs[i].live, shard);
    return height;
}

/* How many times its own weight may lie on a run. The bottom run bears little, because what lies
 * on it mostly replaces its entries, and every scan reads both. Runs that keep shrinking would
 * never be due, so a tall stack bears less. */
static double bearing(unsigned shard, bool bottom, size_t height) {
    unsigned slice = shard / SLICE_SHARDS;
    double times = 3.5 + 0.5 * slice;
    if (bottom)
        return times / 16;
    return height > TALL_STACK ? 1 : times;
}

/* The place of the oldest run that is due in `shard`, or the number of runs if none is. */
static size_t due_in_shard(const vv_index *index, unsigned shard) {
    size_t height = stack_height(index, shard);
    size_t due = index->count;
    size_t runs = 0;
    uint64_t above = 0;
    for (size_t i = index->count; i--;) {
        if (!vv_bits_get(index->runs[i].live, shard))
            continue;
        uint64_t own = weight(&index->runs[i]);
        runs++;
        if (runs >= LEAST_RUNS &&
            (double)above >= (double)own * bearing(shard, runs == height, height))
            due = i;
        above += own;
    }
    return due;
}

static size_t due_in_slice(const vv_index *index, unsigned slice) {
    vv_range range = slice_range(slice);
    size_t due = index->count;
    for (unsigned shard = range.first; shard < range.end; shard++) {
        size_t here = due_in_shard(index, shard);
        due = VV_MIN(due, here);
    }
    return due;
}

static bool take_if_small(const vv_index *index, vv_merge *merge, unsigned slice) {
    uint64_t bytes = merge->bytes + slice_bytes(index, slice, merge->from);
    if (bytes > SMALL_MERGE_BYTES)
        return false;
    merge->bytes = bytes;
    return true;
}

/* A merge of `slice`, and of its neighbours from `lowest` up for as long as it stays small. */
static vv_merge spread(const vv_index *index, unsigned slice, size_t from, unsigned lowest) {
    vv_merge merge = {.from = from, .bytes = slice_bytes(index, slice, from)};
    unsigned first = slice;
    unsigned end = slice + 1;
    while (end < VV_SLICES && take_if_small(index, &merge, end))
        end++;
    while (first > lowest && take_if_small(index, &merge, first - 1))
        first--;
    merge.range = (vv_range){first * SLICE_SHARDS, end * SLICE_SHARDS};
    return merge;
}

/* Whether merging everything would gain nothing. */
static bool is_settled(const vv_index *index, uint32_t forget_before) {
    for (size_t i = 0; i < index->count; i++)
        if (!vv_run_is_whole(&index->runs[i]) || index->runs[i].forgettable <= forget_before)
            return false;
    for (unsigned shard = 0; shard < VV_SHARDS; shard++)
        if (stack_height(index, shard) > 1)
            return false;
    return true;
}

size_t vv_tiers_plan(const vv_index *index, const vv_merge_config *config,
                     vv_merge out[VV_SLICES]) {
    if (config->everything && is_settled(index, config->forget_before))
        return 0;
    size_t count = 0;
    unsigned untaken = 0;
    for (unsigned slice = 0; slice < VV_SLICES; slice = VV_MAX(slice + 1, untaken)) {
        size_t from = config->everything ? 0 : due_in_slice(index, slice);
        if (from == index->count)
            continue;
        out[count] = spread(index, slice, from, untaken);
        untaken = out[count++].range.end / SLICE_SHARDS;
    }
    return count;
}

/* A new run stands where its oldest input stood. No later run keeps any of its shards, and the
 * list stays roughly in order of size. */
size_t vv_tiers_replace(const vv_index *index, const vv_merge *merges, const vv_run *made,
                        size_t count, vv_run *out) {
    size_t kept = 0;
    for (size_t i = 0; i < index->count; i++) {
        vv_run old = index->runs[i];
        for (size_t m = 0; m < count; m++) {
            if (merges[m].from <= i)
                vv_run_set_live(&old, merges[m].range, false);
            if (merges[m].from == i && made[m].name)
                out[kept++] = made[m];
        }
        if (vv_run_stretch(&old, 0).first < VV_SHARDS)
            out[kept++] = old;
    }
    return kept;
}
