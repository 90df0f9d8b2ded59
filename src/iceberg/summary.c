#include "iceberg/summary.h"

#include <inttypes.h>

typedef struct {
    const char *added_name, *removed_name, *total_name;
    int64_t added, removed;
} measure;

static void set_number(json_t *summary, const char *name, int64_t number) {
    vv_doc_set(summary, name, json_sprintf("%" PRId64, number));
}

/* -1 if it is unknown. */
static int64_t total_before(const vv_snapshot *parent, const char *name) {
    return parent ? vv_snapshot_count(parent, name, -1) : 0;
}

static void add_measure(json_t *summary, const vv_snapshot *parent, const measure *m) {
    if (m->added)
        set_number(summary, m->added_name, m->added);
    if (m->removed)
        set_number(summary, m->removed_name, m->removed);
    int64_t before = m->total_name ? total_before(parent, m->total_name) : -1;
    if (before >= 0 && before + m->added >= m->removed)
        set_number(summary, m->total_name, before + m->added - m->removed);
}

static int64_t delete_files(const vv_file_sums *sums) {
    return sums->files[VV_POSITION_DELETES] + sums->files[VV_EQUALITY_DELETES];
}

json_t *vv_summary_make(const vv_snapshot_plan *plan, const vv_snapshot *parent,
                        const vv_file_sums *added, const vv_file_sums *removed) {
    const measure measures[] = {
        {"added-data-files", "deleted-data-files", "total-data-files", added->files[VV_DATA],
         removed->files[VV_DATA]},
        {"added-records", "deleted-records", "total-records", added->rows[VV_DATA],
         removed->rows[VV_DATA]},
        {"added-files-size", "removed-files-size", "total-files-size", added->bytes,
         removed->bytes},
        {"added-delete-files", "removed-delete-files", "total-delete-files", delete_files(added),
         delete_files(removed)},
        {"added-position-delete-files", "removed-position-delete-files", NULL,
         added->files[VV_POSITION_DELETES], removed->files[VV_POSITION_DELETES]},
        {"added-position-deletes", "removed-position-deletes", "total-position-deletes",
         added->rows[VV_POSITION_DELETES], removed->rows[VV_POSITION_DELETES]},
        {"added-equality-delete-files", "removed-equality-delete-files", NULL,
         added->files[VV_EQUALITY_DELETES], removed->files[VV_EQUALITY_DELETES]},
        {"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes",
         added->rows[VV_EQUALITY_DELETES], removed->rows[VV_EQUALITY_DELETES]},
    };
    json_t *summary = vv_doc_pack("{s:s}", "operation", plan->operation);
    for (size_t i = 0; i < VV_COUNT(measures); i++)
        add_measure(summary, parent, &measures[i]);
    for (size_t i = 0; i < plan->summary_count; i++) {
        if (plan->summary[i].value)
            vv_doc_set(summary, plan->summary[i].name, vv_doc_string(plan->summary[i].value));
    }
    return summary;
}
