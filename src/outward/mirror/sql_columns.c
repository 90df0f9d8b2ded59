/* The statements that give the target the table's columns. A column that the position does not list
 * is someone else's, and is never altered or dropped, nor overwritten without leave (M4). */
#include "outward/mirror/sql.h"
#include "util/name_map.h"
#include "util/system.h"
#include "util/text.h"

typedef struct {
    vv_sql_target *target;
    vv_sync *sync;
    const vv_mirrored_column **was; /* for each column, what it was at the last sync, or NULL */
    vv_problems problems;
} fitting;

static void fitting_clear(fitting *self) {
    vv_problems_clear(&self->problems);
}

#define ALTER(target, ...) VV_PUSH((target)->alterations, VV_STATEMENT(target, __VA_ARGS__))

static const vv_vendor_column *found_as(const vv_sql_target *target, const char *name) {
    const vv_vendor_column *alike = NULL;
    for (size_t i = 0; i < target->found.count; i++) {
        const vv_vendor_column *column = &target->found.items[i];
        if (strcmp(column->name, name) == 0)
            return column;
        if (vv_same_name(column->name, name))
            alike = column;
    }
    return alike;
}

static bool lives_on(const fitting *self, const vv_mirrored_column *old) {
    for (size_t i = 0; i < self->sync->to.count; i++)
        if (self->was[i] == old)
            return true;
    return false;
}

/* False if a column's new name is taken, as when two have swapped theirs. */
static bool match_by_id(fitting *self) {
    const vv_sync *sync = self->sync;
    if (!sync->from.source || strcmp(sync->from.seed, sync->to.seed) != 0)
        return false;
    for (size_t i = 0; i < sync->to.count; i++) {
        const vv_mirrored_column *now = &sync->to.columns[i];
        const vv_mirrored_column *was = vv_mirror_position_column(&sync->from, now->id);
        bool keeps_name = was && vv_same_name(was->name, now->name);
        if (!keeps_name && found_as(self->target, now->name))
            return false;
        self->was[i] = was;
    }
    return true;
}

static void match_by_name(fitting *self) {
    vv_sync *sync = self->sync;
    sync->full = true;
    for (size_t i = 0; i < sync->to.count; i++) {
        self->was[i] = NULL;
        for (size_t n = 0; n < sync->from.count; n++)
            if (vv_same_name(sync->from.columns[n].name, sync->to.columns[i].name))
                self->was[i] = &sync->from.columns[n];
    }
}

static bool needs_other_type(const fitting *self, size_t at) {
    vv_sql_target *target = self->target;
    const vv_mirrored_column *was = self->was[at];
    vv_field old = {0};
    if (!was || strcmp(was->type, self->sync->to.columns[at].type) == 0)
        return false;
    return vv_type_parse(was->type, &target->link->arena, &old, NULL) ||
           strcmp(vv_vendor_type_of(target->link, target->vendor, &old, was->key).made,
                  target->slots[at].type.made) != 0;
}

/* Whether the database can convert a key's column, and keep its values apart. */
static bool converts_key(const fitting *self, size_t at) {
    const vv_field *now = &self->sync->schema->children[at];
    vv_field old = {0};
    if (!self->target->vendor->retypes_keys ||
        vv_type_parse(self->was[at]->type, &self->target->link->arena, &old, NULL))
        return false;
    return self->sync->empty || now->kind == VV_STRING ||
           (vv_kind_exact(old.kind) && vv_kind_exact(now->kind) && now->kind >= old.kind &&
            now->scale >= old.scale);
}

static bool needs_other_key(const fitting *self) {
    const vv_sync *sync = self->sync;
    if (!sync->from.source)
        return false;
    for (size_t i = 0; i < sync->to.count; i++) {
        bool key = sync->to.columns[i].key;
        if (key != (self->was[i] && self->was[i]->key) ||
            (key && needs_other_type(self, i) && !converts_key(self, i)))
            return true;
    }
    for (size_t n = 0; n < sync->from.count; n++)
        if (sync->from.columns[n].key && !lives_on(self, &sync->from.columns[n]))
            return true;
    return sync->from.null_keys != sync->to.null_keys;
}

static void create(const fitting *self) {
    vv_sql_target *target = self->target;
    const vv_vendor *vendor = target->vendor;
    vv_sync *sync = self->sync;
    VV_AUTO(vv_buf) columns = {0};
    VV_AUTO(vv_buf) key = {0};
    for (size_t i = 0; i < sync->to.count; i++) {
        const vv_mirror_slot *slot = &target->slots[i];
        vv_buf_printf(&columns, "%s%s %s %s", i ? ", " : "", slot->name, slot->type.made,
                      slot->key && !sync->to.null_keys ? "NOT NULL" : "NULL");
    }
    for (size_t i = 0; i < sync->key_count; i++)
        vv_buf_printf(&key, "%s%s", i ? ", " : "", target->slots[sync->key[i]].name);
    if (vendor->primary_keys && !sync->to.null_keys)
        vv_buf_printf(&columns, ", PRIMARY KEY (%s)", vv_buf_cstr(&key));
    ALTER(target, "CREATE TABLE %s (%s)%s", target->table, vv_buf_cstr(&columns),
          vendor->table_options);
    if (vendor->indexes && sync->to.null_keys)
        ALTER(target, "CREATE INDEX varve_%.8s ON %s (%s)", vv_uuid_new().text,
              vendor->family == VV_LIKE_SQLITE ? target->short_name : target->table,
              vv_buf_cstr(&key));
    target->starts_empty = sync->full = true;
}

static void drop_column(vv_sql_target *target, const char *quoted) {
    ALTER(target, "ALTER TABLE %s DROP COLUMN %s", target->table, quoted);
}

static void add_column(vv_sql_target *target, const vv_mirror_slot *slot) {
    ALTER(target, "ALTER TABLE %s ADD %s %s NULL", target->table, slot->name, slot->type.made);
}

static void rename_column(vv_sql_target *target, const char *quoted, const char *name) {
    vv_link *link = target->link;
    if (target->vendor->family == VV_LIKE_TSQL)
        ALTER(target,
              "DECLARE @old NVARCHAR(1035) = %s, @new NVARCHAR(128) = %s; "
              "EXEC sp_rename @old, @new, 'COLUMN'",
              vv_vendor_text(link, target->vendor,
                             VV_STATEMENT(target, "%s.%s", target->table, quoted)),
              vv_vendor_text(link, target->vendor, name));
    else
        ALTER(target, "ALTER TABLE %s RENAME COLUMN %s TO %s", target->table, quoted,
              vv_quote_name(link, name));
}

/* The values all come again, so none that the database converts is relied on. */
static void retype_column(const fitting *self, const vv_mirror_slot *slot) {
    vv_sql_target *target = self->target;
    if (target->vendor->retypes) {
        ALTER(target, "ALTER TABLE %s ALTER COLUMN %s TYPE %s%s", target->table, slot->name,
              slot->type.made, slot->key && !self->sync->empty ? "" : " USING NULL");
        return;
    }
    drop_column(target, slot->name);
    add_column(target, slot);
}

/* NULL if the target lacks it. */
static const vv_vendor_column *counterpart(const fitting *self, size_t at) {
    return found_as(self->target,
                    (self->was[at] ? self->was[at] : &self->sync->to.columns[at])->name);
}

static void fit_column(fitting *self, size_t at) {
    vv_sql_target *target = self->target;
    const vv_field *field = &self->sync->schema->children[at];
    const vv_mirrored_column *was = self->was[at];
    const vv_vendor_column *there = counterpart(self, at);
    vv_mirror_slot *slot = &target->slots[at];
    if (!there) {
        self->sync->full |= was != NULL;
        add_column(target, slot);
        return;
    }
    if (vv_same_name(there->name, field->name))
        slot->name = vv_quote_name(target->link, there->name);
    else
        rename_column(target, vv_quote_name(target->link, there->name), field->name);
    if (needs_other_type(self, at)) {
        self->sync->full = true;
        retype_column(self, slot);
    } else if (!vv_vendor_column_takes(target->vendor, there, field)) {
        vv_problem(&self->problems,
                   "its column %s is of type %s, which may not hold the values exactly: make it "
                   "%s, or give --into another name",
                   vv_show_name(there->name).text, there->type, slot->type.made);
    } else if (there->limit && (!slot->type.limit || there->limit < slot->type.limit)) {
        slot->type.limit = there->limit;
    }
}

/* A new column may have the name of one that the user added and filled. A sync in doubt has been
 * here before. */
static varve_status check_overwrites(fitting *self, varve_error *err) {
    vv_sql_target *target = self->target;
    for (size_t i = 0; i < self->sync->to.count && self->sync->from.snapshot_id; i++) {
        const vv_vendor_column *there = self->was[i] ? NULL : counterpart(self, i);
        bool filled = false;
        if (there)
            VV_CHECK(vv_sql_target_has(target,
                                       VV_STATEMENT(target, "WHERE %s IS NOT NULL",
                                                    vv_quote_name(target->link, there->name)),
                                       &filled, err));
        if (filled)
            vv_problem(&self->problems,
                       "its column %s has values that no mirror put there, and the table now has "
                       "one of that name: rename it, or give --resync to overwrite them",
                       vv_show_name(there->name).text);
    }
    return VARVE_OK;
}

/* Rows that lack the key or repeat it cannot be merged with, so they all go. */
static varve_status check_rows(fitting *self, varve_error *err) {
    vv_sql_target *target = self->target;
    vv_sync *sync = self->sync;
    VV_AUTO(vv_buf) clauses = {0};
    bool useless = false;
    for (size_t i = 0; i < sync->key_count && !useless; i++) {
        const vv_vendor_column *there = counterpart(self, sync->key[i]);
        useless = !there;
        if (there)
            vv_buf_printf(&clauses, "%s %s", i ? "," : "GROUP BY",
                          vv_quote_name(target->link, there->name));
    }
    if (!sync->distrust) {
        if (useless)
            vv_problem(&self->problems, "it has rows without the key's columns: --resync replaces "
                                        "them with the table's, or give --into another name");
        return check_overwrites(self, err);
    }
    vv_buf_text(&clauses, " HAVING COUNT(*) > 1");
    VV_CHECK(useless ? VARVE_OK : vv_sql_target_has(target, vv_buf_cstr(&clauses), &useless, err));
    if (useless)
        ALTER(target, "DELETE FROM %s", target->table);
    target->starts_empty = useless;
    return VARVE_OK;
}

static varve_status alter(fitting *self, varve_error *err) {
    vv_sql_target *target = self->target;
    const vv_sync *sync = self->sync;
    target->starts_empty = sync->empty;
    VV_CHECK(sync->empty ? VARVE_OK : check_rows(self, err));
    for (size_t i = 0; i < sync->to.count; i++)
        fit_column(self, i);
    for (size_t n = 0; n < sync->from.count; n++) {
        const vv_vendor_column *there = found_as(target, sync->from.columns[n].name);
        if (there && !lives_on(self, &sync->from.columns[n]))
            drop_column(target, vv_quote_name(target->link, there->name));
    }
    return VARVE_OK;
}

varve_status vv_sql_target_fit(vv_sql_target *self, vv_sync *sync, varve_error *err) {
    vv_arena *arena = &self->link->arena;
    VV_AUTO(fitting) fit = {self, sync, VV_NEW(arena, const vv_mirrored_column *, sync->to.count)};
    self->slots = VV_NEW(arena, vv_mirror_slot, sync->to.count);
    for (size_t i = 0; i < sync->to.count; i++) {
        const vv_field *field = &sync->schema->children[i];
        bool key = sync->to.columns[i].key;
        self->slots[i] =
            (vv_mirror_slot){vv_quote_name(self->link, field->name),
                             vv_vendor_type_of(self->link, self->vendor, field, key), key};
        if (strlen(field->name) > self->vendor->longest_name)
            vv_problem(
                &fit.problems,
                "%s would cut the name %s to %zu bytes: shorten it with varve alter --rename",
                self->vendor->name, vv_show_name(field->name).text, self->vendor->longest_name);
    }
    if (!match_by_id(&fit))
        match_by_name(&fit);
    if (needs_other_key(&fit)) {
        if (!sync->empty)
            return vv_fail(err, VARVE_EREFUSED,
                           "the table's key or its type has changed, and a mirror drops no table: "
                           "drop it and run again, or give --into another name");
        sync->from = (vv_mirror_position){0}; /* the user may have made it anew, for this key */
        match_by_name(&fit);
    }
    if (self->found.count)
        VV_CHECK(alter(&fit, err));
    else
        create(&fit);
    return vv_problems_status(&fit.problems, VARVE_EREFUSED, err);
}
