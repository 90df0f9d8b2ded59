#include "change/alter.h"

#include "batch/type_walk.h"

static varve_status find(vv_columns *columns, const char *flag, const char *name, vv_slot **out,
                         varve_error *err) {
    *out = vv_columns_find(columns, name);
    if (*out)
        return VARVE_OK;
    return vv_fail(err, VARVE_EUSAGE, "%s: the table has no column %s%s", flag,
                   vv_show_name(name).text, vv_columns_hint(columns, name, (vv_names){0}));
}

/* Makes `from`, and all that stood for it, stand for `to`. */
static void redirect(vv_columns *columns, const char *from, const char *to) {
    vv_names old = columns->settings.aliases;
    vv_names *aliases = &columns->settings.aliases;
    *aliases = (vv_names){0};
    for (size_t i = 0; i < old.count; i += 2) {
        if (vv_same_name(old.items[i], to))
            continue;
        vv_names_add(&columns->arena, aliases, old.items[i]);
        vv_names_add(&columns->arena, aliases,
                     vv_same_name(old.items[i + 1], from) ? to : old.items[i + 1]);
    }
    if (vv_same_name(from, to))
        return;
    vv_names_add(&columns->arena, aliases, from);
    vv_names_add(&columns->arena, aliases, to);
}

varve_status vv_alter_rename(vv_columns *columns, const char *old_name, const char *new_name,
                             varve_error *err) {
    vv_slot *slot = vv_columns_find(columns, old_name);
    const vv_slot *taken = vv_columns_find(columns, new_name);
    if (slot && taken && slot != taken)
        return vv_fail(err, VARVE_EUSAGE,
                       "--rename: %s and %s are two columns of the table; varve alter --drop "
                       "removes one",
                       vv_show_name(old_name).text, vv_show_name(new_name).text);
    if (!slot && !taken && columns->table->exists &&
        !vv_columns_among(columns, columns->settings.exclude, old_name) &&
        !vv_same_name(old_name, VV_HIDDEN_POS_NAME))
        return find(columns, "--rename", old_name, &slot, err);
    if (slot && slot->stored &&
        vv_columns_among(columns, columns->table->settings.exclude, new_name))
        return vv_fail(err, VARVE_EUSAGE, "--rename: the table excludes a column called %s",
                       vv_show_name(new_name).text);
    const char *to = vv_str_copy(&columns->arena, vv_name_trim(vv_str_of(new_name))).data;
    if (!*to || vv_same_name(to, VV_HIDDEN_POS_NAME))
        return vv_fail(err, VARVE_EUSAGE, "--rename: no column can be called %s",
                       vv_show_name(new_name).text);

    if (!slot && taken)
        to = taken->field.name;
    redirect(columns, vv_columns_resolve(columns, old_name), to);
    if (slot && strcmp(slot->field.name, to) != 0) {
        vv_columns_tell(columns, "column %s is now called %s", vv_show_name(slot->field.name).text,
                        vv_show_name(to).text);
        slot->field.name = to;
        vv_columns_reindex(columns);
    }
    return VARVE_OK;
}

varve_status vv_alter_add(vv_columns *columns, const vv_field *field, varve_error *err) {
    if (vv_columns_among(columns, columns->settings.exclude, field->name))
        return vv_fail(err, VARVE_EUSAGE, "--add: the table excludes the column %s",
                       vv_show_name(field->name).text);
    if (vv_columns_find(columns, field->name))
        return vv_fail(err, VARVE_EUSAGE, "--add: the table already has a column %s",
                       vv_show_name(field->name).text);
    if (columns->settings.header.count)
        vv_names_add(&columns->arena, &columns->settings.header, field->name);
    return vv_columns_add(columns, field->name, field, err) ? VARVE_EUSAGE : VARVE_OK;
}

static void remove_slot(vv_columns *columns, vv_slot *slot) {
    size_t after = (size_t)(columns->slots.items + --columns->slots.count - slot);
    memmove(slot, slot + 1, after * sizeof *slot);
    vv_columns_reindex(columns);
}

/* The rows' hashes cover the column, so they are written again without it. */
static void stop_storing(vv_columns *columns, vv_slot *slot) {
    vv_columns_tell(columns, "column %s is dropped; earlier snapshots still have it",
                    vv_show_name(slot->field.name).text);
    slot->stored = false;
    if (slot->field.origin != VV_UNTYPED)
        vv_columns_rewrite(columns, VV_REWRITE);
}

varve_status vv_alter_drop(vv_columns *columns, const char *name, varve_error *err) {
    vv_slot *slot = NULL;
    VV_CHECK(find(columns, "--drop", name, &slot, err));
    const vv_settings *settings = &columns->settings;
    const char *use = vv_columns_among(columns, settings->key, name)        ? "key"
                      : vv_columns_among(columns, settings->order_by, name) ? "order"
                      : vv_columns_among(columns, columns->condition, name) ? "delete rule"
                                                                            : NULL;
    if (use)
        return vv_fail(err, VARVE_EUSAGE, "--drop: the table's %s needs the column %s", use,
                       vv_show_name(name).text);
    if (columns->slots.count == 1)
        return vv_fail(err, VARVE_EUSAGE, "--drop: %s is the table's last column",
                       vv_show_name(name).text);
    vv_names header = settings->header;
    columns->settings.header = (vv_names){VV_NEW(&columns->arena, const char *, header.count), 0};
    for (size_t i = 0; i < header.count; i++)
        if (vv_columns_find(columns, header.items[i]) != slot)
            columns->settings.header.items[columns->settings.header.count++] = header.items[i];
    stop_storing(columns, slot);
    remove_slot(columns, slot);
    return VARVE_OK;
}

/* Whether Iceberg lets files of the one type be read as the other. */
static bool promotes(const vv_field *from, const vv_field *to) {
    if (from->kind == VV_DECIMAL && to->kind == VV_DECIMAL)
        return from->scale == to->scale && from->precision <= to->precision;
    return from->kind == VV_INT && to->kind == VV_LONG;
}

/* Keys that are numbers hash alike, and orders rank alike, whatever their type. Any other change
 * voids the index. */
static varve_status plan_conversion(vv_columns *columns, vv_slot *slot, const vv_field *to,
                                    varve_error *err) {
    const vv_settings *settings = &columns->settings;
    bool alike = vv_kind_numeric(slot->field.kind) && vv_kind_numeric(to->kind);
    bool orders = vv_columns_among(columns, settings->order_by, to->name) && !alike;
    if (orders && settings->unstored.count)
        for (size_t i = 0; i < settings->order_by.count; i++) {
            const vv_slot *part = vv_columns_find(columns, settings->order_by.items[i]);
            if (part && !part->stored)
                return vv_fail(err, VARVE_EUSAGE,
                               "the type of %s cannot change: the table is ordered by it, and does "
                               "not store its order values",
                               vv_show_name(to->name).text);
        }
    if (slot->source < 0)
        return VARVE_OK;
    bool rekeys = orders || (vv_columns_among(columns, settings->key, to->name) && !alike);
    if (rekeys && (settings->order_by.count || settings->positions))
        vv_columns_tell(columns, "the table forgets its earlier deletes, so a change from before "
                                 "now could bring a deleted row back");
    columns->reorders |= orders;
    slot->retyped = true;
    vv_columns_rewrite(columns, rekeys ? VV_REKEY : VV_REWRITE);
    return VARVE_OK;
}

varve_status vv_alter_retype(vv_columns *columns, const vv_field *field, varve_error *err) {
    vv_slot *slot = NULL;
    VV_CHECK(find(columns, "--retype", field->name, &slot, err));
    vv_field *old = &slot->field;
    if (vv_field_same_type(old, field)) {
        vv_field_set_origin(old, VV_DECLARED);
        return VARVE_OK;
    }
    vv_field next = vv_field_copy(&columns->arena, field);
    next.name = old->name;
    next.id = promotes(old, field) ? old->id : 0;
    if (!promotes(old, field) && old->origin != VV_UNTYPED)
        VV_CHECK(plan_conversion(columns, slot, &next, err));
    if (slot->stored)
        vv_columns_tell(columns, "column %s changes from %s to %s", vv_show_name(old->name).text,
                        vv_type_name(&columns->arena, old), vv_type_name(&columns->arena, &next));
    *old = next;
    return VARVE_OK;
}

varve_status vv_alter_exclusions(vv_columns *columns, varve_error *err) {
    const vv_settings *settings = &columns->settings;
    for (size_t i = 0; i < settings->exclude.count; i++)
        if (vv_columns_among(columns, settings->key, settings->exclude.items[i]))
            return vv_fail(err, VARVE_EUSAGE, "--exclude: %s is in the key, which must be stored",
                           vv_show_name(settings->exclude.items[i]).text);
    for (size_t i = columns->slots.count; i-- > 0;) {
        vv_slot *slot = &columns->slots.items[i];
        bool excluded = vv_columns_among(columns, settings->exclude, slot->field.name);
        if (excluded && slot->stored)
            stop_storing(columns, slot);
        if (!excluded && !slot->stored) {
            vv_field field = slot->field;
            remove_slot(columns, slot);
            VV_CHECK(vv_columns_add(columns, field.name, &field, err));
            columns->slots.items[columns->slots.count - 1].fresh = false;
        } else if (vv_columns_ignores(columns, slot->field.name)) {
            remove_slot(columns, slot);
        }
    }
    return VARVE_OK;
}
