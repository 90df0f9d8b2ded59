#include "change/intake.h"

#include "change/delete_rule.h"
#include "change/departed.h"
#include "change/epochs.h"
#include "change/packer.h"
#include "change/suspicions.h"
#include "decode/position.h"
#include "decode/record_json.h"
#include "util/system.h"
#include "util/threads.h"

typedef struct {
    unsigned number;
    vv_packer packer;
    vv_delete_rule rule;
    const char *source_table;
    vv_buf position;
    vv_last_change last;
    uint64_t parsed, ticked;
    bool told_of_deletes;
    bool wants_survey, wants_key, positions, compound_positions, unreadable;
    vv_layout_cache bindings;
    char apart[VV_CACHE_LINE];
} taker;

typedef struct {
    vv_intake *intake;
    unsigned threads;
    taker *workers;
    bool shortcut_loaded;
    uint32_t *order_widths;

    /* Of the input being read. */
    vv_reject reject; /* all that its bad records share */
    const vv_feed_input *input;
    uint64_t print_seed;
} taking;

static varve_status ask_for_survey(taker *own, varve_error *err) {
    own->wants_survey = true;
    return vv_fail(err, VARVE_ETRANSIENT, "the input needs other columns or types");
}

static const vv_binding *binding_of(const taking *self, taker *own, const vv_layout *layout) {
    return vv_bind_cached(&own->bindings, self->intake->columns, self->intake->seen, layout);
}

/* Whether a record's row follows from its bytes alone, so that equal bytes mean no change. */
static bool can_print(const vv_intake *intake) {
    return intake->dump && !intake->unsteady && !intake->condition &&
           !intake->columns->settings.unstored.count;
}

/* Its rows have bytes to fingerprint, and its nested types are complete. */
static bool from_database(const vv_opened *opened) {
    return strcmp(opened->format, "database") == 0;
}

/* Columns whose types are known need no survey. A dump's earlier parts would lack them, though. */
static varve_status admit_typed(taking *self, const vv_opened *opened, varve_error *err) {
    vv_columns *columns = self->intake->columns;
    const vv_layout *layout = opened->layout;
    for (const vv_column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        if (vv_columns_find(columns, column->name) || vv_columns_ignores(columns, column->name))
            continue;
        const vv_field *type = vv_columns_declared(columns, column->name);
        if (!type && column->type && (!vv_kind_nested(column->type->kind) || from_database(opened)))
            type = column->type;
        if (!self->intake->surveyed && (!type || (self->intake->dump && opened->input)))
            return ask_for_survey(&self->workers[0], err);
        if (type)
            VV_TRY(vv_columns_add(columns, column->name, type, err), err, "%s", self->input->name);
    }
    return vv_columns_freeze(columns, err);
}

static varve_status prepare_prints(taking *self, const vv_opened *opened, varve_error *err) {
    vv_intake *intake = self->intake;
    const vv_binding *binding = binding_of(self, &self->workers[0], opened->layout);
    uint64_t context = opened->context ^ intake->columns->settings.seed;
    self->print_seed = vv_binding_hash(binding, opened->layout, context);
    intake->printed = true;
    if (!intake->shortcut || self->shortcut_loaded)
        return VARVE_OK;
    self->shortcut_loaded = true;
    return vv_shortcut_load(intake->shortcut, intake->columns->table, intake->scope, intake->db,
                            self->threads, intake->changes->config.memory, intake->report, err);
}

static varve_status open_input(void *context, const vv_opened *opened, varve_error *err) {
    taking *self = context;
    vv_intake *intake = self->intake;
    const vv_feed_input *input = self->input = &intake->feed->inputs[opened->input];
    const vv_settings *settings = &intake->columns->settings;
    bool csv = strcmp(opened->format, "csv") == 0, avro = strcmp(opened->format, "avro") == 0;
    self->reject = (vv_reject){
        .letter = {.input = input->name,
                   .rejected_ms = vv_now_ms(),
                   .format = csv    ? "csv"
                             : avro ? "avro"
                                    : "json",
                   .header = vv_str_copy(&intake->rejects->arena, opened->header),
                   .delimiter = opened->delimiter,
                   .partial = input->partial,
                   .from_dump = input->from_dump,
                   .has_position = input->has_position,
                   .position = input->position,
                   .by_arrival = !settings->order_by.count && !input->has_position},
        .input = opened->input,
        .in_rows = strcmp(opened->format, "csv") != 0 && strcmp(opened->format, "json") != 0};
    intake->own_layouts |= !opened->layout;
    if (!opened->layout)
        return VARVE_OK;

    vv_sight_layout(intake->seen, intake->columns, opened->layout);
    VV_CHECK(vv_check_header(intake->columns, input->name, opened->layout,
                             intake->needs_all_columns, err));
    for (taker *own = self->workers; own < self->workers + self->threads; own++) {
        vv_layout_cache_clear(&own->bindings);
        vv_delete_rule_clear(&own->rule);
    }
    VV_CHECK(admit_typed(self, opened, err));
    bool sifts = csv || avro || strcmp(opened->format, "parquet") == 0 || from_database(opened);
    return sifts && can_print(intake) ? prepare_prints(self, opened, err) : VARVE_OK;
}

static varve_status begin_chunk(void *context, unsigned worker, uint32_t chunk, varve_error *err) {
    (void)err;
    const taking *self = context;
    vv_changes_begin(self->intake->changes, worker, VV_FROM_INPUT | chunk, self->reject.input);
    return VARVE_OK;
}

static size_t sift(void *context, unsigned worker, const vv_str *records, size_t count,
                   uint32_t *wanted, vv_print *prints) {
    static const vv_shortcut none = {0};
    const taking *self = context;
    const vv_shortcut *shortcut = self->intake->shortcut ? self->intake->shortcut : &none;
    size_t missed =
        vv_shortcut_sift(shortcut, worker, self->print_seed, records, count, wanted, prints);
    self->workers[worker].ticked += count - missed;
    return missed;
}

static vv_reject reject_at(const taking *self, uint64_t line, vv_str raw, const char *why) {
    vv_reject bad = self->reject;
    bad.letter.line = line;
    bad.letter.record = raw;
    bad.letter.reason = why;
    return bad;
}

static varve_status take_bad(void *context, unsigned worker, uint64_t line, vv_str raw,
                             const char *cause, varve_error *err) {
    const taking *self = context;
    self->workers[worker].parsed++;
    self->workers[worker].unreadable = true;
    vv_reject bad = reject_at(self, line, raw, cause);
    bad.letter.by_arrival &= !self->intake->columns->settings.positions;
    return vv_rejects_add(self->intake->rejects, &bad, err);
}

/* `key` and `column` may be NULL. */
static varve_status reject_record(const taking *self, const vv_record *record, const vv_hash *key,
                                  const char *column, const char *why, varve_error *err) {
    VV_AUTO(vv_buf) json = {0};
    if (!record->raw.len && record->layout)
        vv_record_json(record, &json);
    vv_reject bad = reject_at(self, record->line, json.len ? vv_buf_str(&json) : record->raw, why);
    bad.column = column;
    bad.letter.by_arrival &= !record->has_position;
    bad.letter.has_key = key && !self->intake->columns->keyless;
    if (key)
        bad.letter.key = *key;
    return vv_rejects_add(self->intake->rejects, &bad, err);
}

/* Rejects a record, and keeps a dump from deleting its row. `key` is NULL if that is not known. */
static varve_status set_aside(const taking *self, taker *own, const vv_record *record,
                              const vv_hash *key, const char *column, const char *why,
                              varve_error *err) {
    const vv_intake *intake = self->intake;
    VV_CHECK(reject_record(self, record, key, column, why, err));
    if (!key || intake->columns->keyless)
        own->unreadable = true;
    else if (intake->dump)
        return vv_changes_add(intake->changes, own->number, &(vv_change){VV_KEEP, .key = *key},
                              NULL, err);
    return VARVE_OK;
}

/* For a record that the packer has just turned down. `key` is NULL if that is not known. */
static varve_status take_misfit(const taking *self, taker *own, const vv_record *record,
                                const vv_hash *key, varve_error *err) {
    const vv_intake *intake = self->intake;
    const vv_packer *packer = &own->packer;
    const vv_slot *slot = packer->culprit->slot;
    if (!intake->surveyed && vv_misfit_needs_survey(packer, intake->columns))
        return ask_for_survey(own, err);

    VV_AUTO(vv_buf) reason = {0};
    vv_buf_text(&reason, packer->why.text);
    if (record->op == VV_UPSERT)
        vv_add_other_misfits(packer, binding_of(self, own, record->layout), record->values,
                             &reason);
    return set_aside(self, own, record, key, slot->field.name, vv_buf_cstr(&reason), err);
}

static bool shows_order(const vv_binding *binding) {
    for (size_t i = 0; i < binding->order.count; i++)
        if (binding->order.items[i].input >= 0)
            return true;
    return false;
}

static vv_str position_of(const taking *self, taker *own, const vv_record *record) {
    const vv_settings *settings = &self->intake->columns->settings;
    if (!settings->epochs.count || !record->has_position)
        return record->position;
    return vv_epoch_position(settings, record->source_time_ms, record->position, &own->position);
}

static bool rank(const taking *self, taker *own, const vv_record *record, const vv_binding *binding,
                 vv_change *change) {
    bool enveloped_delete = record->op == VV_DELETE && record->envelope;
    change->flags = enveloped_delete ? VV_ECHO : 0;
    if (binding->order.count) {
        change->position = record->position;
        if (enveloped_delete && !record->has_position && !shows_order(binding))
            return true; /* a null message has nothing but its key */
        if (!vv_pack_order(&own->packer, binding, record->values))
            return false;
        change->order = vv_buf_str(&own->packer.order);
        change->flags |= VV_RANKED | VV_RAISES;
    } else if (self->input->has_position) {
        change->order = self->input->position;
        change->flags |= VV_RANKED;
    } else if (record->has_position) {
        change->order = position_of(self, own, record);
        change->flags |= VV_RANKED | VV_RAISES;
        change->source_time_ms = record->source_time_ms;
        own->positions = true;
        own->compound_positions |= vv_position_is_compound(record->position);
    }
    return true;
}

static vv_hash hash_key(const taking *self, const vv_buf *packed) {
    return vv_hash128(vv_buf_str(packed).data, packed->len, self->intake->columns->settings.seed);
}

/* A delete has no row. Its key stands in for one, which spares the history a look at the table. */
static vv_str key_as_row(const taking *self, taker *own, const vv_buf *key) {
    const vv_columns *columns = self->intake->columns;
    vv_buf *row = &own->packer.cell;
    const char *at = key->data;
    row->len = 0;
    for (size_t i = 0; columns->settings.history && i < columns->settings.key.count; i++) {
        vv_str part = vv_take_packed(&at);
        if (part.data[0] == VV_TAG_NULL)
            continue;
        vv_buf_varint(row, (uint64_t)columns->key_ids[i]);
        vv_buf_add(row, part.data, part.len);
    }
    return vv_buf_str(row);
}

/* An update that changes the key removes the old one first. */
static varve_status move_out(const taking *self, taker *own, vv_change *change, varve_error *err) {
    vv_change removal = {.verb = VV_REMOVE,
                         .flags = (change->flags & (VV_RANKED | VV_RAISES)) | VV_MOVED_OUT,
                         .key = hash_key(self, &own->packer.old_key),
                         .order = change->order,
                         .position = change->position,
                         .held = {key_as_row(self, own, &own->packer.old_key), change->held.line}};
    if (change->flags & VV_PARTIAL)
        change->flags |= VV_MOVED_IN;
    return vv_changes_add(self->intake->changes, own->number, &removal, NULL, err);
}

static const char *veto_of(const vv_intake *intake, const vv_change *change) {
    return vv_vetoes_find(intake->vetoes,
                          change->flags & VV_PARTIAL
                              ? change->key
                              : vv_row_hash(change->held.row, intake->columns->settings.seed));
}

static varve_status take_upsert(const taking *self, taker *own, const vv_record *record,
                                const vv_binding *binding, vv_change *change, varve_error *err) {
    const vv_intake *intake = self->intake;
    vv_packer *packer = &own->packer;
    if (record->old_layout &&
        !vv_pack_old_key(packer, binding, record->values, binding_of(self, own, record->old_layout),
                         record->old_values))
        return take_misfit(self, own, record, &change->key, err);
    if (intake->condition && !vv_pack_tested(packer, binding, record->values, self->input->partial))
        return take_misfit(self, own, record, &change->key, err);
    vv_str tested = vv_buf_str(&packer->tested);
    const vv_answer *answer = intake->condition && !packer->tests_absent
                                  ? vv_delete_rule_recall(&own->rule, tested)
                                  : NULL;
    bool undecided = intake->condition && !answer && !packer->tests_absent;
    bool deletes = answer && answer->deletes;

    if (vv_pack_row(packer, binding, record->values, self->input->partial)) {
        if (packer->flags & VV_PARTIAL)
            vv_partial_end(&packer->row, packer->tests_absent ? tested : (vv_str){0});
        change->held.row = vv_buf_str(&packer->row);
        change->flags |= packer->flags;
        if (intake->columns->edges && !vv_check_bounds(packer, binding, intake->columns))
            return take_misfit(self, own, record, &change->key, err);
    } else {
        /* What a delete has in its other columns does not matter. */
        if (undecided)
            VV_CHECK(vv_delete_rule_ask(&own->rule, tested, &deletes, err));
        if (!deletes)
            return take_misfit(self, own, record, &change->key, err);
        undecided = false;
    }
    const char *veto = intake->vetoes && !deletes ? veto_of(intake, change) : NULL;
    if (veto && undecided)
        VV_CHECK(vv_delete_rule_ask(&own->rule, tested, &deletes, err));
    if (veto && !deletes)
        return set_aside(self, own, record, &change->key, NULL, veto, err);
    if (record->old_layout && !vv_str_equal(vv_buf_str(&packer->old_key), vv_buf_str(&packer->key)))
        VV_CHECK(move_out(self, own, change, err));
    else if (record->may_have_moved && (change->flags & VV_UNAVAILABLE))
        change->flags |= VV_MOVED_IN;
    change->verb = deletes ? VV_REMOVE : VV_PUT;
    if (!change->held.row.data)
        change->held.row = key_as_row(self, own, &own->packer.key);
    size_t handle = 0;
    VV_CHECK(vv_changes_add(intake->changes, own->number, change, &handle, err));
    if (undecided)
        vv_delete_rule_defer(&own->rule, tested, handle);
    return VARVE_OK;
}

static varve_status take_truncate(const taking *self, taker *own, const vv_record *record,
                                  varve_error *err) {
    own->positions |= record->has_position && !self->intake->columns->settings.order_by.count;
    return vv_changes_truncate(self->intake->changes, own->number, record->line,
                               position_of(self, own, record), err);
}

static varve_status take_fault(const taking *self, taker *own, const vv_record *record,
                               const vv_binding *binding, varve_error *err) {
    bool known = vv_pack_key(&own->packer, binding, record->values);
    vv_hash key = hash_key(self, &own->packer.key);
    return set_aside(self, own, record, known ? &key : NULL, record->derived->column,
                     record->derived->fault, err);
}

/* For an enveloped record among events. */
static varve_status refuse_change(const taking *self, taker *own, const vv_record *record,
                                  varve_error *err) {
    own->wants_key = self->intake->bare;
    if (own->wants_key)
        return vv_fail(err, VARVE_ETRANSIENT, "the input needs a key");
    return reject_record(self, record, NULL, NULL,
                         "it changes or deletes a row, and this table counts events, which only "
                         "add: make one with --key",
                         err);
}

static varve_status take_record(void *context, unsigned worker, const vv_record *record,
                                varve_error *err) {
    const taking *self = context;
    const vv_intake *intake = self->intake;
    taker *own = &self->workers[worker];
    own->parsed++;
    if (!vv_sight_table(intake->seen, record, &own->source_table))
        return VARVE_OK;
    if (intake->events &&
        (record->op != VV_UPSERT || record->old_layout || (intake->bare && record->envelope)))
        return refuse_change(self, own, record, err);
    if (record->op == VV_TRUNCATE)
        return take_truncate(self, own, record, err);
    VV_TRY(vv_suspect_header(intake->columns, record, err), err, "%s", self->input->name);

    vv_layout_cache_trim(&own->bindings);
    const vv_binding *binding = binding_of(self, own, record->layout);
    bool unsettled = binding->lacks_own || (binding->has_new && record->op == VV_UPSERT);
    if (unsettled && !intake->surveyed)
        return ask_for_survey(own, err);
    if (unsettled)
        return vv_fail(err, VARVE_EREFUSED, "%s changed while it was being read",
                       self->input->name);
    if (binding->clash) {
        own->unreadable = true;
        return reject_record(self, record, NULL, NULL, binding->clash, err);
    }

    if (record->derived && record->derived->fault)
        return take_fault(self, own, record, binding, err);
    if (!vv_pack_key(&own->packer, binding, record->values))
        return take_misfit(self, own, record, NULL, err);
    vv_change change = {.verb = VV_REMOVE,
                        .key = hash_key(self, &own->packer.key),
                        .held = {.line = record->line, .print = record->print}};
    if (!rank(self, own, record, binding, &change))
        return take_misfit(self, own, record, &change.key, err);
    VV_TRY(vv_suspect_text_order(binding, record->values, self->order_widths, err), err,
           "%s, line %llu", self->input->name, (unsigned long long)record->line);
    if (record->has_position)
        vv_last_change_see(&own->last, record, &change);
    if (!intake->dump && !intake->columns->settings.delete_when && !own->told_of_deletes)
        own->told_of_deletes = vv_suspect_delete(binding, record, intake->report);
    if (record->op == VV_UPSERT)
        return take_upsert(self, own, record, binding, &change, err);
    change.held.row = key_as_row(self, own, &own->packer.key);
    return vv_changes_add(intake->changes, worker, &change, NULL, err);
}

static varve_status end_chunk(void *context, unsigned worker, uint64_t progress, varve_error *err) {
    const taking *self = context;
    VV_TRY(vv_delete_rule_settle(&self->workers[worker].rule, err), err, "%s", self->input->name);
    VV_CHECK(vv_changes_end(self->intake->changes, worker, err));
    return vv_report_advance(self->intake->report, progress, err);
}

static void pass_notice(void *context, const char *message) {
    vv_notice(((const taking *)context)->intake->report, "%s", message);
}

varve_status vv_intake_run(vv_intake *intake, varve_error *err) {
    VV_CHECK(vv_report_stage(intake->report, "reading", intake->feed->bytes, err));
    taking self = {.intake = intake, .threads = intake->changes->config.threads};
    self.order_widths = vv_order_widths_load(intake->columns);
    self.workers = vv_alloc(self.threads, sizeof(taker));
    for (unsigned i = 0; i < self.threads; i++) {
        self.workers[i].number = i;
        self.workers[i].rule = (vv_delete_rule){
            intake->condition, &intake->columns->condition_schema, intake->changes, i};
    }
    vv_sink sink = {.self = &self,
                    .open = open_input,
                    .begin = begin_chunk,
                    .sift = can_print(intake) ? sift : NULL,
                    .record = take_record,
                    .bad = take_bad,
                    .end = end_chunk,
                    .notice = pass_notice};
    varve_status status = intake->feed->read(intake->feed->self, &sink, err);
    for (taker *own = self.workers; own < self.workers + self.threads; own++) {
        intake->wants_survey |= own->wants_survey;
        intake->wants_key |= own->wants_key;
        intake->positions |= own->positions;
        intake->compound_positions |= own->compound_positions;
        intake->unreadable |= own->unreadable;
        intake->parsed += own->parsed;
        intake->records += own->parsed + own->ticked;
        vv_packer_clear(&own->packer);
        vv_buf_clear(&own->position);
        vv_last_change_give(&own->last, intake->changes);
        vv_delete_rule_clear(&own->rule);
        vv_layout_cache_clear(&own->bindings);
    }
    free(self.workers);
    vv_order_widths_save(intake->columns, self.order_widths);
    return status;
}
