#include "job/read/change_rows.h"

#include "batch/row.h"
#include "util/compare.h"

vv_field vv_change_schema(vv_arena *arena, const vv_field *schema) {
    /* The table may have a column of that name itself, as when it was loaded from such rows. */
    const char *name = "_change";
    while (vv_field_find(schema, vv_str_of(name)))
        name = vv_arena_printf(arena, "_%s", name);
    vv_field *columns = VV_NEW(arena, vv_field, schema->count + 1);
    columns[0] = (vv_field){.name = name, .kind = VV_STRING};
    for (size_t i = 0; i < schema->count; i++)
        columns[i + 1] = schema->children[i];
    return (vv_field){.kind = VV_STRUCT, .count = schema->count + 1, .children = columns};
}

void vv_change_unpack(vv_row_change change, vv_str row, const vv_field *schema, vv_arena *arena,
                      vv_value *values) {
    static const char *const names[] = {"insert", "delete", "update_before", "update_after"};
    values[0] = (vv_value){VV_V_STRING, .text = vv_str_of(names[change])};
    vv_row_unpack(row, schema, arena, values + 1);
}

typedef struct {
    vv_str rank;
    const vv_sample_row *row;
} ranked;

/* A group's NULL comes last. Without a key, the rows stay as they came. */
static const ranked *in_key_order(const vv_sample_row *rows, size_t count, const int32_t *key_ids,
                                  size_t key_count, vv_arena *arena) {
    ranked *order = VV_NEW(arena, ranked, count);
    for (size_t i = 0; i < count; i++) {
        VV_AUTO(vv_buf) rank = {0};
        for (size_t k = 0; k < key_count; k++) {
            vv_str value =
                vv_row_find(rows[i].after.data ? rows[i].after : rows[i].before, key_ids[k]);
            vv_buf_byte(&rank, !value.len);
            if (value.len)
                vv_order_add(&rank, value);
        }
        order[i] = (ranked){vv_str_copy(arena, vv_buf_str(&rank)), &rows[i]};
    }
    if (key_count)
        qsort(order, count, sizeof *order, vv_by_str);
    return order;
}

varve_rows *vv_changes_sample(const vv_field *schema, const int32_t *key_ids, size_t key_count,
                              const vv_sample_row *rows, size_t count) {
    VV_AUTO(vv_held_rows) held = {0};
    vv_arena *arena = &held.arena;
    vv_field own = vv_field_copy(arena, schema);
    vv_field shown = vv_change_schema(arena, &own);
    vv_value *values = VV_NEW(arena, vv_value, 2 * count * shown.count);
    const ranked *order = in_key_order(rows, count, key_ids, key_count, arena);
    for (size_t i = 0; i < count; i++) {
        const vv_sample_row *row = order[i].row;
        if (row->before.data)
            vv_change_unpack(row->after.data ? VV_ROW_BEFORE : VV_ROW_DELETE,
                             vv_str_copy(arena, row->before), &own, arena,
                             values + held.count++ * shown.count);
        if (row->after.data)
            vv_change_unpack(row->before.data ? VV_ROW_AFTER : VV_ROW_INSERT,
                             vv_str_copy(arena, row->after), &own, arena,
                             values + held.count++ * shown.count);
    }
    held.values = values;
    return vv_rows_held(&(vv_rows_shape){&shown, key_ids, key_count}, &held);
}
