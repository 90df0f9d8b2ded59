/* The first half of the stage: records into batches. */
#include <inttypes.h>

#include "change/delete_rule.h"
#include "change/packer.h"
#include "change/suspicions.h"
#include "change/transform_batch.h"
#include "decode/record_json.h"
#include "util/threads.h"

/* A join reads its lookup again for each batch, so those are larger. */
enum { BATCH_ROWS = 4096, JOINED_BATCH_ROWS = 65536, BATCH_MARKS = 256, MEMORY_SHARE = 16 };

typedef struct {
    vv_transform_batch batch;
    vv_packer packer;
    vv_delete_rule rule;
    const char *source_table;
    uint64_t parsed;
    bool wants_survey, told_of_deletes;
    vv_layout_cache bindings;
    char apart[VV_CACHE_LINE];
} fitter;

typedef struct {
    vv_transformer *transform;
    const vv_sink *sink;
    fitter *workers;
    uint32_t *order_widths;
    const vv_feed_input *input;
    vv_opened opened;
} fitting;

static varve_status ask_for_survey(const fitting *self, fitter *own, varve_error *err) {
    own->wants_survey = !self->transform->surveyed;
    if (own->wants_survey)
        return vv_fail(err, VARVE_ETRANSIENT, "the input needs other columns or types");
    return vv_fail(err, VARVE_EREFUSED, "%s changed while it was being read", self->input->name);
}

static const vv_binding *binding_of(const fitting *self, fitter *own, const vv_layout *layout) {
    return vv_bind_cached(&own->bindings, self->transform->columns, self->transform->seen, layout);
}

static varve_status run_all(const fitting *self, varve_error *err) {
    for (unsigned i = 0; i < self->transform->threads; i++)
        VV_CHECK(vv_transform_batch_run(&self->workers[i].batch, self->input, err));
    return VARVE_OK;
}

static varve_status open_input(void *context, const vv_opened *opened, varve_error *err) {
    fitting *self = context;
    vv_transformer *transform = self->transform;
    const vv_projection *projection = transform->projection;
    VV_CHECK(run_all(self, err));
    self->input = &transform->source->inputs[opened->input];
    self->opened = *opened;
    self->opened.layout = projection->rows ? &projection->whole : NULL;
    transform->own_layouts |= !opened->layout;
    if (opened->layout) {
        const vv_binding *binding = binding_of(self, self->workers, opened->layout);
        VV_CHECK(vv_check_header(transform->columns, self->input->name, opened->layout,
                                 transform->needs_all_columns, err));
        if (binding->has_new || !projection->rows)
            return ask_for_survey(self, self->workers, err);
        self->opened.context =
            vv_binding_hash(binding, opened->layout, opened->context ^ transform->context);
    }
    return self->sink->open(self->sink->self, &self->opened, err);
}

static varve_status add_waiting(const fitting *self, fitter *own, const vv_waiting *waiting,
                                varve_error *err) {
    const vv_transformer *transform = self->transform;
    vv_transform_batch *batch = &own->batch;
    VV_PUSH(batch->waiting, *waiting);
    batch->records += waiting->kind == VV_WAITING_RECORD;
    batch->bytes += sizeof *waiting + waiting->record.raw.len + 2 * waiting->row.len;
    const vv_select *select = transform->projection->select;
    bool full =
        batch->records >= (select && select->lookup_count ? JOINED_BATCH_ROWS : BATCH_ROWS) ||
        batch->waiting.count - batch->records >= BATCH_MARKS ||
        batch->bytes >= transform->memory / MEMORY_SHARE / transform->threads;
    return full ? vv_transform_batch_run(batch, self->input, err) : VARVE_OK;
}

static varve_status begin_chunk(void *context, unsigned worker, uint32_t chunk, varve_error *err) {
    const fitting *self = context;
    return add_waiting(self, &self->workers[worker], &(vv_waiting){VV_WAITING_BEGIN, chunk}, err);
}

static varve_status end_chunk(void *context, unsigned worker, uint64_t progress, varve_error *err) {
    const fitting *self = context;
    return add_waiting(self, &self->workers[worker], &(vv_waiting){VV_WAITING_END, progress}, err);
}

static size_t sift(void *context, unsigned worker, const vv_str *records, size_t count,
                   uint32_t *wanted, vv_print *prints) {
    const vv_sink *sink = ((const fitting *)context)->sink;
    return sink->sift(sink->self, worker, records, count, wanted, prints);
}

static varve_status take_bad(void *context, unsigned worker, uint64_t line, vv_str raw,
                             const char *cause, varve_error *err) {
    const fitting *self = context;
    self->workers[worker].parsed++;
    return self->sink->bad(self->sink->self, worker, line, raw, cause, err);
}

static void pass_notice(void *context, const char *message) {
    const vv_sink *sink = ((const fitting *)context)->sink;
    sink->notice(sink->self, message);
}

/* One record on its way into the batch. */
typedef struct {
    const fitting *all;
    fitter *own;
    const vv_record *record;
    const vv_binding *binding;
    vv_waiting *waiting;
} arrival;

static vv_str keep(const arrival *self, const vv_buf *bytes) {
    return vv_str_copy(&self->own->batch.arena, vv_buf_str(bytes));
}

static bool pack_values(const arrival *self, vv_bounds bounds) {
    vv_packer *packer = &self->own->packer;
    for (const vv_bound *bound = bounds.items; bound < bounds.items + bounds.count; bound++) {
        if (!vv_bound_has_value(bound, self->record->values))
            vv_buf_byte(&packer->key, VV_TAG_NULL);
        else if (!vv_pack_bound(packer, &packer->key, bound, self->record->values))
            return false;
    }
    return true;
}

static bool shows_any(vv_bounds bounds, const bool *chosen) {
    for (size_t i = 0; i < bounds.count; i++)
        if (bounds.items[i].input >= 0 && (!chosen || chosen[i]))
            return true;
    return false;
}

/* A missing value is no fault yet: the query may drop the row. */
static bool pack_identity(const arrival *self) {
    const vv_binding *binding = self->binding;
    vv_buf *packed = &self->own->packer.key;
    packed->len = 0;
    bool fits = pack_values(self, binding->key) && pack_values(self, binding->order);
    self->waiting->identity = keep(self, packed);
    self->waiting->shows_order =
        shows_any(binding->order, NULL) ||
        shows_any(binding->stored, self->all->transform->projection->order_uses);
    return fits;
}

/* Packs only what the computed key and order need, preferring any value in `old`. */
static bool pack_needed(const arrival *self, const vv_binding *old, vv_str *out) {
    const vv_projection *projection = self->all->transform->projection;
    vv_packer *packer = &self->own->packer;
    packer->cell.len = 0;
    for (size_t i = 0; i < self->binding->stored.count; i++) {
        bool said = old && projection->key_uses[i] &&
                    vv_bound_has_value(&old->stored.items[i], self->record->old_values);
        const vv_bound *bound = &(said ? old : self->binding)->stored.items[i];
        const vv_value *values = said ? self->record->old_values : self->record->values;
        if (!projection->key_uses[i] && !projection->order_uses[i])
            continue;
        if (vv_bound_has_value(bound, values)) {
            vv_buf_varint(&packer->cell, (uint64_t)bound->field->id);
            if (!vv_pack_bound(packer, &packer->cell, bound, values))
                return false;
        } else if (projection->key_uses[i] && self->record->op == VV_DELETE) {
            self->waiting->column = bound->field->name;
            self->waiting->fault = "the delete lacks it, and the key is computed from it";
        }
    }
    *out = keep(self, &packer->cell);
    return true;
}

static bool pack_old(const arrival *self) {
    const vv_record *record = self->record;
    const vv_binding *old = binding_of(self->all, self->own, record->old_layout);
    if (self->all->transform->projection->computes_key)
        return self->waiting->has_old = pack_needed(self, old, &self->waiting->old);
    for (size_t i = 0; i < self->binding->key.count; i++)
        if (!vv_bound_has_value(&self->binding->key.items[i], record->values))
            return true;
    vv_packer *packer = &self->own->packer;
    if (!vv_pack_old_key(packer, self->binding, record->values, old, record->old_values))
        return false;
    self->waiting->old = keep(self, &packer->old_key);
    return self->waiting->has_old = true;
}

/* A change that says nothing of what the rule tests leaves its row as undeleted as it was. */
static bool pack_tested(const arrival *self) {
    vv_packer *packer = &self->own->packer;
    vv_waiting *waiting = self->waiting;
    if (!vv_pack_tested(packer, self->binding, self->record->values, self->all->input->partial))
        return false;
    waiting->undecided = !packer->tests_absent;
    waiting->tested = keep(self, &packer->tested);
    for (size_t i = 0; packer->tests_absent && i < self->binding->condition.count; i++) {
        int input = self->binding->condition.items[i].input;
        if (input >= 0 && self->record->values[input].kind != VV_V_ABSENT)
            waiting->fault = "the change has only some of the columns that --delete-when needs";
    }
    return true;
}

static varve_status pack_upsert(const arrival *self, bool *fits, varve_error *err) {
    vv_packer *packer = &self->own->packer;
    vv_waiting *waiting = self->waiting;
    *fits = (!self->record->old_layout || pack_old(self)) &&
            (!self->all->transform->condition || pack_tested(self));
    if (!*fits)
        return VARVE_OK;
    *fits = vv_pack_row(packer, self->binding, self->record->values, self->all->input->partial);
    if (*fits) {
        waiting->row = keep(self, &packer->row);
        waiting->flags = packer->flags;
        return VARVE_OK;
    }
    /* What a delete has in its other columns does not matter. */
    bool deletes = false;
    if (waiting->undecided)
        VV_CHECK(vv_delete_rule_ask(&self->own->rule, waiting->tested, &deletes, err));
    *fits = deletes && pack_needed(self, NULL, &waiting->row);
    return VARVE_OK;
}

static varve_status note_misfit(const arrival *self, varve_error *err) {
    const vv_transformer *transform = self->all->transform;
    const vv_packer *packer = &self->own->packer;
    if (!transform->surveyed && vv_misfit_needs_survey(packer, transform->columns))
        return ask_for_survey(self->all, self->own, err);
    VV_AUTO(vv_buf) reason = {0};
    vv_buf_text(&reason, packer->why.text);
    if (self->record->op == VV_UPSERT)
        vv_add_other_misfits(packer, self->binding, self->record->values, &reason);
    self->waiting->fault = keep(self, &reason).data;
    self->waiting->column = packer->culprit->slot->field.name;
    return VARVE_OK;
}

static varve_status fit_record(const arrival *self, varve_error *err) {
    const vv_record *record = self->record;
    vv_waiting *waiting = self->waiting;
    if (self->binding->clash) {
        waiting->fault = vv_arena_strdup(&self->own->batch.arena, self->binding->clash);
        return VARVE_OK;
    }
    bool fits = pack_identity(self);
    if (fits)
        VV_TRY(vv_suspect_text_order(self->binding, record->values, self->all->order_widths, err),
               err, "%s, line %" PRIu64, self->all->input->name, record->line);
    if (fits && record->op == VV_UPSERT)
        VV_CHECK(pack_upsert(self, &fits, err));
    else if (fits)
        fits = pack_needed(self, NULL, &waiting->row);
    return fits ? VARVE_OK : note_misfit(self, err);
}

static varve_status take_row(const fitting *self, fitter *own, const vv_record *record,
                             vv_waiting *waiting, varve_error *err) {
    const vv_transformer *transform = self->transform;
    VV_TRY(vv_suspect_header(transform->columns, record, err), err, "%s", self->input->name);
    vv_layout_cache_trim(&own->bindings);
    const vv_binding *binding = binding_of(self, own, record->layout);
    if (!transform->projection->rows || binding->lacks_own ||
        (binding->has_new && record->op == VV_UPSERT))
        return ask_for_survey(self, own, err);
    if (record->envelope && transform->projection->trace.multiplies)
        return vv_fail(err, VARVE_EUSAGE,
                       "%s has the updates and deletes of a table, and UNNEST would leave the rows "
                       "of their old lists behind: keep the list as one column, or load full dumps",
                       self->input->name);
    if (!transform->dump && !transform->condition && !own->told_of_deletes)
        own->told_of_deletes = vv_suspect_delete(binding, record, transform->report);
    arrival one = {self, own, record, binding, waiting};
    VV_CHECK(fit_record(&one, err));
    /* Other records are made JSON only if they turn out bad, from the row that has been packed. */
    if (!record->raw.len && (waiting->fault || record->op == VV_DELETE || waiting->flags)) {
        VV_AUTO(vv_buf) json = {0};
        vv_record_json(record, &json);
        waiting->record.raw = keep(&one, &json);
    }
    return VARVE_OK;
}

static varve_status take_record(void *context, unsigned worker, const vv_record *record,
                                varve_error *err) {
    const fitting *self = context;
    fitter *own = &self->workers[worker];
    own->parsed++;
    if (!vv_sight_table(self->transform->tables, record, &own->source_table))
        return VARVE_OK;
    vv_arena *arena = &own->batch.arena;
    vv_waiting waiting = {.record = {.op = record->op,
                                     .envelope = record->envelope,
                                     .has_position = record->has_position,
                                     .may_have_moved = record->may_have_moved,
                                     .source_time_ms = record->source_time_ms,
                                     .line = record->line,
                                     .print = record->print}};
    if (record->position.len)
        waiting.record.position = vv_str_copy(arena, record->position);
    if (record->raw.len)
        waiting.record.raw = vv_str_copy(arena, record->raw);
    if (record->op != VV_TRUNCATE)
        VV_CHECK(take_row(self, own, record, &waiting, err));
    return add_waiting(self, own, &waiting, err);
}

static varve_status read_transformed(void *context, const vv_sink *sink, varve_error *err) {
    vv_transformer *transform = context;
    fitting self = {transform, sink, vv_alloc(transform->threads, sizeof(fitter)),
                    vv_order_widths_load(transform->columns)};
    for (unsigned i = 0; i < transform->threads; i++) {
        self.workers[i].batch = (vv_transform_batch){transform, sink, i};
        self.workers[i].rule =
            (vv_delete_rule){transform->condition, &transform->columns->condition_schema};
    }
    vv_sink own_sink = {.self = &self,
                        .open = open_input,
                        .begin = begin_chunk,
                        .sift = sink->sift ? sift : NULL,
                        .record = take_record,
                        .bad = take_bad,
                        .end = end_chunk,
                        .notice = pass_notice};
    varve_status status = transform->source->read(transform->source->self, &own_sink, err);
    if (!status)
        status = run_all(&self, err);
    for (fitter *own = self.workers; own < self.workers + transform->threads; own++) {
        *transform->wants_survey |= own->wants_survey;
        transform->parsed += own->parsed;
        vv_transform_batch_clear(&own->batch);
        vv_packer_clear(&own->packer);
        vv_delete_rule_clear(&own->rule);
        vv_layout_cache_clear(&own->bindings);
    }
    free(self.workers);
    vv_order_widths_save(transform->columns, self.order_widths);
    return status;
}

vv_feed vv_transformer_feed(vv_transformer *transform) {
    vv_feed feed = *transform->source;
    feed.self = transform;
    feed.read = read_transformed;
    return feed;
}
