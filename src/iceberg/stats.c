#include "iceberg/stats.h"

typedef struct {
    int32_t id, key_id; /* the value's id follows the key's */
    const char *name;
    size_t offset; /* in vv_column_stats, of a vv_str if `bound`, else of an int64_t */
    bool bound;
} stats_map;

static const stats_map maps[] = {
    {108, 117, "column_sizes", offsetof(vv_column_stats, bytes), false},
    {109, 119, "value_counts", offsetof(vv_column_stats, values), false},
    {110, 121, "null_value_counts", offsetof(vv_column_stats, nulls), false},
    {137, 138, "nan_value_counts", offsetof(vv_column_stats, nans), false},
    {125, 126, "lower_bounds", offsetof(vv_column_stats, lower), true},
    {128, 129, "upper_bounds", offsetof(vv_column_stats, upper), true},
};

void vv_stats_layout(json_t *record) {
    for (const stats_map *map = maps; map < maps + VV_COUNT(maps); map++)
        vv_layout_optional(record, map->id, map->name,
                           vv_layout_map(map->key_id, json_string(map->bound ? "bytes" : "long")));
}

static const void *member_of(const vv_column_stats *column, const stats_map *map) {
    return (const char *)column + map->offset;
}

static bool is_known(const vv_column_stats *column, const stats_map *map) {
    const void *member = member_of(column, map);
    return map->bound ? ((const vv_str *)member)->data != NULL : *(const int64_t *)member >= 0;
}

/* A map with nothing known is empty and not null, since Presto fails on null bounds. */
void vv_stats_encode(const vv_file *file, vv_buf *out) {
    for (const stats_map *map = maps; map < maps + VV_COUNT(maps); map++) {
        size_t known = 0;
        for (size_t i = 0; i < file->stats_count; i++)
            known += is_known(&file->stats[i], map);
        (void)vv_avro_put_present(out, true);
        vv_avro_put_long(out, (int64_t)known);
        for (size_t i = 0; i < file->stats_count; i++) {
            const vv_column_stats *column = &file->stats[i];
            if (!is_known(column, map))
                continue;
            vv_avro_put_long(out, column->field_id);
            if (map->bound)
                vv_avro_put_bytes(out, *(const vv_str *)member_of(column, map));
            else
                vv_avro_put_long(out, *(const int64_t *)member_of(column, map));
        }
        vv_avro_put_end(out, known);
    }
}

/* One entry of one map. */
typedef struct {
    int32_t field_id;
    const stats_map *map;
    const vv_avro_datum *pair;
} fact;

static int compare_facts(const void *left, const void *right) {
    const fact *a = left;
    const fact *b = right;
    return (a->field_id > b->field_id) - (a->field_id < b->field_id);
}

static void apply_fact(vv_getter *get, const fact *known, vv_column_stats *column) {
    void *member = (char *)column + known->map->offset;
    int32_t value_id = known->map->key_id + 1;
    if (known->map->bound)
        *(vv_str *)member = vv_get_bytes(get, known->pair, value_id);
    else
        *(int64_t *)member = vv_get_long_or(get, known->pair, value_id, -1);
}

void vv_stats_decode(vv_getter *get, const vv_avro_datum *record, vv_file *file) {
    VV_VEC(fact) facts = {0};
    for (const stats_map *map = maps; map < maps + VV_COUNT(maps); map++) {
        const vv_avro_datum *pairs = vv_get(get, record, map->id, VV_AVRO_ARRAY);
        for (size_t i = 0; pairs && i < pairs->count; i++) {
            const vv_avro_datum *pair = &pairs->items[i];
            VV_PUSH(facts, {(int32_t)vv_get_count(get, pair, map->key_id, INT32_MAX), map, pair});
        }
    }
    if (!facts.items)
        return;
    qsort(facts.items, facts.count, sizeof(fact), compare_facts);
    size_t count = 1;
    for (size_t i = 1; i < facts.count; i++)
        count += facts.items[i].field_id != facts.items[i - 1].field_id;
    vv_column_stats *stats = VV_NEW(get->arena, vv_column_stats, count);
    for (size_t i = 0, filled = 0; i < facts.count; i++) {
        int32_t id = facts.items[i].field_id;
        if (!filled || stats[filled - 1].field_id != id)
            stats[filled++] = (vv_column_stats){id, -1, -1, -1, -1};
        apply_fact(get, &facts.items[i], &stats[filled - 1]);
    }
    free(facts.items);
    file->stats = stats;
    file->stats_count = count;
}

void vv_stats_skip(const vv_avro_type *record) {
    for (size_t i = 0; i < VV_COUNT(maps); i++) {
        vv_avro_member *field = vv_avro_field_by_id(record, maps[i].id);
        if (field)
            field->skipped = true;
    }
}
