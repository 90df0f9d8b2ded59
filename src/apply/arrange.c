#include "apply/sorting.h"

enum { MIN_THREAD_ROWS = 1 << 13 };

static void vv_sorting_clear(vv_sorting *sorting) {
    free(sorting->runs.items);
    vv_winners_clear(&sorting->records);
    vv_spill_close(sorting->spill);
    vv_arena_clear(&sorting->arena);
}

static vv_spill *new_spill(const vv_changes_config *config) {
    return vv_spill_new(config->temp_dir, VV_MIN(config->memory / 16, 32 * VV_MB), config->threads);
}

varve_status vv_arrange(const vv_apply *apply, const vv_partitioner *partitioner,
                        const vv_winners *winners, vv_arranged *out, varve_error *err) {
    const vv_changes_config *config = &apply->changes->config;
    if (winners->count > UINT32_MAX)
        return vv_fail(err, VARVE_EREFUSED,
                       "one run can partition or sort at most %u rows: give the input in parts",
                       UINT32_MAX);
    VV_AUTO(vv_sorting)
    sorting = {apply, partitioner, VV_MIN(config->threads, winners->count / MIN_THREAD_ROWS + 1),
               .spill = new_spill(config)};
    VV_CHECK(vv_report_stage(apply->report, "sorting", 2 * winners->count, err));
    VV_CHECK(vv_sorting_make_runs(&sorting, winners, err));
    out->spill = new_spill(config);
    VV_CHECK(vv_pages_alloc(&out->ranks, winners->count * sizeof(uint32_t), err));
    return vv_sorting_merge(&sorting, out, err);
}

void vv_arranged_clear(vv_arranged *arranged) {
    vv_winners_clear(&arranged->rows);
    vv_pages_clear(&arranged->ranks);
    free(arranged->partitions.items);
    vv_arena_clear(&arranged->arena);
    vv_spill_close(arranged->spill);
}
