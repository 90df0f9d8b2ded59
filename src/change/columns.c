#include "change/columns.h"

#include <stdarg.h>
#include <stdio.h>

#include "batch/type_walk.h"

static void push_slot(vv_columns *columns, vv_slot slot) {
    vv_name_map_put(&columns->by_name, slot.field.name, columns->slots.count);
    VV_PUSH(columns->slots, slot);
}

varve_status vv_columns_load(vv_columns *columns, const vv_table *table, varve_error *err) {
    columns->table = table;
    columns->settings = table->settings;
    columns->keyless = table->exists && !table->settings.key.count;
    columns->last_id = vv_metadata_last_column_id(table->metadata);
    columns->declared.kind = VV_STRUCT;
    for (size_t i = 0; i < table->schema.count; i++)
        push_slot(columns, (vv_slot){vv_field_copy(&columns->arena, &table->schema.children[i]),
                                     .stored = true, .source = (int)i});
    vv_names unstored = table->settings.unstored;
    for (size_t i = 0; i < unstored.count; i += 3) {
        vv_field field = {0};
        if (vv_type_parse(unstored.items[i + 1], &columns->arena, &field, err))
            return vv_wrap(err, VARVE_ECORRUPT, "the property varve.unstored-columns is damaged");
        field.name = unstored.items[i];
        vv_field_set_origin(&field, vv_origin_named(unstored.items[i + 2]));
        push_slot(columns, (vv_slot){field, .source = -1});
    }
    return VARVE_OK;
}

void vv_columns_clear(vv_columns *columns) {
    free(columns->slots.items);
    free(columns->news.items);
    vv_name_map_clear(&columns->by_name);
    vv_arena_clear(&columns->arena);
    *columns = (vv_columns){0};
}

void vv_columns_reindex(vv_columns *columns) {
    vv_name_map_clear(&columns->by_name);
    for (size_t i = 0; i < columns->slots.count; i++)
        vv_name_map_put(&columns->by_name, columns->slots.items[i].field.name, i);
}

const char *vv_columns_resolve(const vv_columns *columns, const char *name) {
    vv_names aliases = columns->settings.aliases;
    for (size_t i = 0; i < aliases.count; i += 2)
        if (vv_same_name(aliases.items[i], name))
            return aliases.items[i + 1];
    return name;
}

vv_slot *vv_columns_find(const vv_columns *columns, const char *name) {
    size_t at = 0;
    bool found = vv_name_map_get(&columns->by_name, vv_columns_resolve(columns, name), &at);
    return found ? &columns->slots.items[at] : NULL;
}

bool vv_columns_among(const vv_columns *columns, vv_names names, const char *name) {
    name = vv_columns_resolve(columns, name);
    for (size_t i = 0; i < names.count; i++)
        if (vv_same_name(vv_columns_resolve(columns, names.items[i]), name))
            return true;
    return false;
}

static bool leaves_out(const vv_columns *columns, const char *name) {
    bool unread = columns->picks && !vv_columns_among(columns, columns->picked, name) &&
                  !vv_columns_among(columns, columns->settings.key, name);
    return unread || vv_columns_among(columns, columns->settings.exclude, name);
}

bool vv_columns_ignores(const vv_columns *columns, const char *name) {
    return leaves_out(columns, name) &&
           !vv_columns_among(columns, columns->settings.order_by, name) &&
           !vv_columns_among(columns, columns->condition, name);
}

bool vv_columns_only_tested(const vv_columns *columns, const vv_slot *slot) {
    return !slot->stored &&
           !vv_columns_among(columns, columns->settings.order_by, slot->field.name);
}

const vv_field *vv_columns_declared(const vv_columns *columns, const char *name) {
    name = vv_columns_resolve(columns, name);
    for (size_t i = 0; i < columns->declared.count; i++) {
        const vv_field *field = &columns->declared.children[i];
        if (vv_same_name(vv_columns_resolve(columns, field->name), name))
            return field;
    }
    return NULL;
}

const char *vv_columns_hint(vv_columns *columns, const char *name, vv_names others) {
    const char **names = VV_NEW(&columns->arena, const char *, columns->slots.count + others.count);
    size_t count = 0;
    for (size_t i = 0; i < columns->slots.count; i++)
        names[count++] = columns->slots.items[i].field.name;
    for (size_t i = 0; i < others.count; i++)
        names[count++] = others.items[i];
    const char *near = vv_name_nearest(name, names, count);
    return near ? vv_arena_printf(&columns->arena, "; did you mean %s?", vv_show_name(near).text)
                : "";
}

vv_date_order vv_columns_date_order(const vv_columns *columns, const char *name) {
    const vv_settings *settings = &columns->settings;
    if (settings->date_format)
        return VV_DATES_UNKNOWN;
    if (vv_columns_among(columns, settings->day_first, name))
        return VV_DAY_FIRST;
    return vv_columns_among(columns, settings->month_first, name) ? VV_MONTH_FIRST
                                                                  : VV_DATES_UNKNOWN;
}

vv_spelling vv_columns_spelling(const vv_columns *columns, const vv_slot *slot, bool semicolons) {
    vv_spelling spelling = {.date_format = columns->settings.date_format};
    const char *mark = columns->settings.decimal_mark;
    if (mark) {
        spelling.decimal_mark = strcmp(mark, "comma") == 0 ? VV_MARK_COMMA : VV_MARK_POINT;
        spelling.thousands = true;
    } else if (semicolons) {
        spelling.thousands = slot && slot->spelling.thousands;
        spelling.decimal_mark = spelling.thousands ? slot->spelling.decimal_mark : VV_MARK_UNKNOWN;
    }
    if (slot)
        spelling.date_order = vv_columns_date_order(columns, slot->field.name);
    return spelling;
}

vv_names vv_columns_nulls(const vv_columns *columns, const char *name, vv_names others,
                          vv_arena *arena) {
    vv_names nulls = {0};
    if (vv_columns_among(columns, columns->settings.key, name))
        return nulls;
    for (size_t i = 0; i < columns->settings.nulls.count; i++) {
        const char *text = columns->settings.nulls.items[i];
        const char *equals = strchr(text, '=');
        const char *column = equals ? vv_arena_copy(arena, text, (size_t)(equals - text)) : NULL;
        if (column && vv_columns_among(columns, (vv_names){&column, 1}, name))
            vv_names_add(arena, &nulls, equals + 1);
        else if (!column ||
                 !(vv_columns_find(columns, column) || vv_columns_among(columns, others, column)))
            vv_names_add(arena, &nulls, text);
    }
    return nulls;
}

bool vv_is_null_text(const vv_value *value, vv_names nulls) {
    if (value->kind != VV_V_CELL && value->kind != VV_V_STRING && value->kind != VV_V_NUMBER)
        return false;
    for (size_t i = 0; i < nulls.count; i++)
        if (vv_str_is(value->text, nulls.items[i]))
            return true;
    return false;
}

varve_status vv_columns_add(vv_columns *columns, const char *name, const vv_field *type,
                            varve_error *err) {
    vv_str trimmed = vv_name_trim(vv_str_of(vv_columns_resolve(columns, name)));
    vv_slot slot = {vv_field_copy(&columns->arena, type), .fresh = true, .source = -1};
    vv_field_forget_ids(&slot.field);
    slot.field.name = vv_str_copy(&columns->arena, trimmed).data;
    slot.field.required = false;
    slot.stored = !leaves_out(columns, name);
    if (!trimmed.len)
        return vv_fail(err, VARVE_EREFUSED, "a column has no name");
    if (vv_same_name(slot.field.name, VV_HIDDEN_POS_NAME))
        return vv_fail(err, VARVE_EREFUSED,
                       "the column name " VV_HIDDEN_POS_NAME
                       " is Varve's own: use --rename or --exclude");
    if (columns->slots.count == VV_MAX_COLUMNS)
        return vv_fail(err, VARVE_EREFUSED, "the table would have more than %d columns",
                       VV_MAX_COLUMNS);
    push_slot(columns, slot);
    if (slot.stored && columns->table->exists)
        vv_columns_tell(columns, "new column %s, of type %s", vv_show(trimmed).text,
                        vv_type_name(&columns->arena, &slot.field));
    return VARVE_OK;
}

void vv_columns_rewrite(vv_columns *columns, vv_rewrite how) {
    /* A keyless row's key is its hash, which follows the ids of its fields. */
    columns->rewrite = columns->keyless ? VV_REKEY : VV_MAX(columns->rewrite, how);
}

void vv_columns_tell(vv_columns *columns, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    VV_PUSH(columns->news, vv_arena_strdup(&columns->arena, message));
}

/* Gives `names` the columns' own spelling, and checks their types. */
static void check_role(vv_columns *columns, vv_names *names, bool key, vv_problems *problems) {
    vv_names own = {0};
    for (size_t i = 0; i < names->count; i++) {
        vv_slot *slot = vv_columns_find(columns, names->items[i]);
        vv_names_add(&columns->arena, &own, slot ? slot->field.name : names->items[i]);
        if (!slot || columns->settings.grouped)
            continue;
        vv_field *field = &slot->field;
        field->required |= key;
        if (vv_kind_nested(field->kind))
            vv_problem(problems, "column %s is a %s, which cannot be in %s",
                       vv_show_name(field->name).text, vv_type_name(&columns->arena, field),
                       key ? "--key" : "--order-by");
        else if (key && vv_kind_real(field->kind))
            vv_problem(problems,
                       "key column %s would be floating-point, which cannot be compared exactly: "
                       "give it a DECIMAL or VARCHAR type with --schema",
                       vv_show_name(field->name).text);
    }
    *names = own;
}

/* Stored columns keep their ids, so that a stored row can fill in what a change lacks. */
static void make_condition_schema(vv_columns *columns) {
    vv_field *schema = &columns->condition_schema;
    *schema = (vv_field){.kind = VV_STRUCT};
    for (size_t i = 0; i < columns->condition.count; i++) {
        const vv_slot *slot = vv_columns_find(columns, columns->condition.items[i]);
        vv_field field = slot ? vv_field_copy(&columns->arena, &slot->field)
                              : (vv_field){.kind = VV_STRING, .origin = VV_UNTYPED};
        field.name = columns->condition.items[i];
        field.required = false;
        if (!slot || !slot->stored)
            vv_field_forget_ids(&field);
        vv_field_append(&columns->arena, schema, field);
    }
    vv_field_assign_ids(schema, &(int32_t){columns->last_id});
}

static void list_unstored(vv_columns *columns) {
    vv_arena *arena = &columns->arena;
    vv_names *unstored = &columns->settings.unstored;
    *unstored = (vv_names){0};
    for (size_t i = 0; i < columns->slots.count; i++) {
        const vv_field *field = &columns->slots.items[i].field;
        if (columns->slots.items[i].stored)
            continue;
        vv_names_add(arena, unstored, field->name);
        vv_names_add(arena, unstored, vv_type_name(arena, field));
        vv_names_add(arena, unstored, vv_origin_name(field->origin));
    }
}

static varve_status fit_window(vv_columns *columns, varve_error *err) {
    const vv_slot *slot = vv_columns_find(columns, columns->settings.window_on);
    columns->span = (vv_span){0};
    if (!slot || slot->field.origin == VV_UNTYPED)
        return VARVE_OK;
    return vv_span_fit(columns->edges, &slot->field, &columns->span, err);
}

varve_status vv_columns_freeze(vv_columns *columns, varve_error *err) {
    vv_settings *settings = &columns->settings;
    VV_AUTO(vv_problems) problems = {0};
    check_role(columns, &settings->key, true, &problems);
    check_role(columns, &settings->order_by, false, &problems);
    VV_CHECK(vv_problems_status(&problems, VARVE_EREFUSED, err));

    vv_field *schema = &columns->schema;
    *schema = (vv_field){.kind = VV_STRUCT,
                         .children = VV_NEW(&columns->arena, vv_field, columns->slots.count)};
    for (size_t i = 0; i < columns->slots.count; i++)
        if (columns->slots.items[i].stored)
            schema->children[schema->count++] = columns->slots.items[i].field;
    vv_field_assign_ids(schema, &columns->last_id);
    for (size_t i = 0, at = 0; i < columns->slots.count; i++)
        if (columns->slots.items[i].stored)
            columns->slots.items[i].field = schema->children[at++];

    columns->key_ids = VV_NEW(&columns->arena, int32_t, settings->key.count);
    for (size_t i = 0; i < settings->key.count; i++) {
        const vv_slot *slot = vv_columns_find(columns, settings->key.items[i]);
        columns->key_ids[i] = slot ? slot->field.id : 0;
    }
    make_condition_schema(columns);
    list_unstored(columns);
    return columns->edges ? fit_window(columns, err) : VARVE_OK;
}
