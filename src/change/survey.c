#include "change/survey.h"

#include "change/binding.h"
#include "change/layout_cache.h"
#include "util/threads.h"

/* What to do with one column of a layout. */
typedef struct {
    int input;
    bool identifies;     /* it is in the key or the order, which are all that count of a delete */
    vv_profile *profile; /* NULL until a record that counts has it */
    bool settled;        /* no value can change its type */
    vv_spelling spelling;
    vv_names nulls;
} probe;

typedef struct {
    probe *items;
    size_t count;
} probes;

typedef struct {
    uint64_t arrival;
    const char *source_table;
    vv_layout_cache cache;
    char apart[VV_CACHE_LINE];
} looker;

typedef struct {
    vv_survey *survey;
    pthread_mutex_t lock;
    vv_name_map by_name;
    uint64_t key_arrival;
    const char *input;
    looker *workers;
} surveying;

static probes *make_probes(surveying *self, looker *own, const vv_layout *layout) {
    const vv_columns *columns = self->survey->columns;
    vv_arena *arena = &own->cache.arena;
    vv_sight_layout(self->survey->seen, columns, layout);
    vv_names names = vv_layout_names(layout, arena);
    vv_names key = columns->settings.key;
    if (!key.count)
        key = (vv_names){(const char **)layout->key, layout->key_count};

    probes *made = VV_NEW(arena, probes, 1);
    made->items = VV_NEW(arena, probe, layout->count);
    for (size_t i = 0; i < layout->count; i++) {
        const char *name = names.items[i];
        if (vv_columns_ignores(columns, name))
            continue;
        const vv_slot *slot = vv_columns_find(columns, name);
        const vv_field *type = slot ? &slot->field : vv_columns_declared(columns, name);
        bool in_key = vv_columns_among(columns, key, name);
        vv_spelling spelling = vv_columns_spelling(columns, NULL, layout->semicolons);
        spelling.date_order = vv_columns_date_order(columns, name);
        made->items[made->count++] = (probe){
            .input = (int)i,
            .identifies = in_key || vv_columns_among(columns, columns->settings.order_by, name),
            .settled = type && type->kind == VV_STRING && type->origin != VV_UNTYPED &&
                       (!slot || slot->stored),
            .spelling = spelling,
            .nulls = in_key ? (vv_names){0} : vv_columns_nulls(columns, name, names, arena)};
    }
    vv_layout_cache_put(&own->cache, layout, made, layout->count);
    return made;
}

/* Called with the lock held. */
static vv_finding *finding_of(surveying *self, const char *name) {
    vv_survey *survey = self->survey;
    size_t at = 0;
    name = vv_columns_resolve(survey->columns, name);
    if (vv_name_map_get(&self->by_name, name, &at))
        return survey->findings.items[at];
    if (survey->findings.count == VV_MAX_COLUMNS)
        return NULL;
    vv_finding *finding = VV_NEW(&survey->arena, vv_finding, 1);
    finding->arrival = UINT64_MAX;
    finding->profiles = VV_NEW(&survey->arena, vv_profile *, survey->threads);
    vv_name_map_put(&self->by_name, vv_arena_strdup(&survey->arena, name), survey->findings.count);
    VV_PUSH(survey->findings, finding);
    return finding;
}

static void note_column(surveying *self, vv_finding *finding, const vv_layout *layout, size_t place,
                        uint64_t arrival) {
    const vv_column *column = &layout->columns[place];
    finding->has_default |= column->has_default;
    finding->semicolons |= layout->semicolons;
    if (arrival >= finding->arrival)
        return;
    finding->name = vv_arena_strdup(&self->survey->arena, column->name);
    finding->arrival = arrival;
    finding->place = place;
}

static void note_key(surveying *self, const vv_layout *layout, uint64_t arrival) {
    vv_survey *survey = self->survey;
    if (!layout->key_count || arrival >= self->key_arrival)
        return;
    self->key_arrival = arrival;
    survey->key = (vv_names){0};
    for (size_t i = 0; i < layout->key_count; i++)
        vv_names_add(&survey->arena, &survey->key, vv_arena_strdup(&survey->arena, layout->key[i]));
}

/* A worker's chunks come in order, so its first use of a probe is its earliest. */
static varve_status start_probe(surveying *self, unsigned worker, const vv_layout *layout,
                                probe *one, varve_error *err) {
    const vv_column *column = &layout->columns[one->input];
    uint64_t arrival = self->workers[worker].arrival;
    pthread_mutex_lock(&self->lock);
    note_key(self, layout, arrival);
    vv_finding *finding = finding_of(self, column->name);
    if (finding)
        note_column(self, finding, layout, (size_t)one->input, arrival);
    pthread_mutex_unlock(&self->lock);
    if (!finding)
        return vv_fail(err, VARVE_EREFUSED, "%s has more than %d different columns", self->input,
                       VV_MAX_COLUMNS);
    if (!finding->profiles[worker])
        finding->profiles[worker] = vv_profile_new();
    one->profile = finding->profiles[worker];
    if (column->type)
        vv_profile_add_type(one->profile, column->type);
    return VARVE_OK;
}

/* `values` is NULL for an input's header alone. */
static varve_status look_at(surveying *self, unsigned worker, const vv_layout *layout,
                            const vv_value *values, bool whole_row, varve_error *err) {
    looker *own = &self->workers[worker];
    vv_layout_cache_trim(&own->cache);
    probes *all = vv_layout_cache_get(&own->cache, layout);
    if (!all)
        all = make_probes(self, own, layout);
    for (probe *one = all->items; one < all->items + all->count; one++) {
        if (!whole_row && !one->identifies)
            continue;
        if (!one->profile)
            VV_CHECK(start_probe(self, worker, layout, one, err));
        if (!values || one->settled)
            continue;
        const vv_value *value = &values[one->input];
        if (!one->nulls.count || !vv_is_null_text(value, one->nulls))
            vv_profile_add(one->profile, value, &one->spelling, own->arrival);
    }
    return VARVE_OK;
}

static varve_status open_input(void *context, const vv_opened *opened, varve_error *err) {
    surveying *self = context;
    self->input = self->survey->feed->inputs[opened->input].name;
    if (!opened->layout)
        return VARVE_OK;
    VV_CHECK(vv_check_header(self->survey->columns, self->input, opened->layout, false, err));
    for (unsigned i = 0; i < self->survey->threads; i++)
        self->workers[0].arrival = VV_MAX(self->workers[0].arrival, self->workers[i].arrival);
    self->workers[0].arrival++;
    return look_at(self, 0, opened->layout, NULL, true, err);
}

static varve_status begin_chunk(void *context, unsigned worker, uint32_t chunk, varve_error *err) {
    (void)err;
    ((surveying *)context)->workers[worker].arrival = ((uint64_t)chunk + 1) << 32;
    return VARVE_OK;
}

static varve_status take_record(void *context, unsigned worker, const vv_record *record,
                                varve_error *err) {
    surveying *self = context;
    looker *own = &self->workers[worker];
    own->arrival++;
    if (!vv_sight_table(self->survey->seen, record, &own->source_table) || !record->layout)
        return VARVE_OK;
    VV_CHECK(look_at(self, worker, record->layout, record->values, record->op == VV_UPSERT, err));
    if (record->old_layout)
        VV_CHECK(look_at(self, worker, record->old_layout, record->old_values, false, err));
    return VARVE_OK;
}

static varve_status skip_bad(void *context, unsigned worker, uint64_t line, vv_str raw,
                             const char *cause, varve_error *err) {
    (void)context, (void)worker, (void)line, (void)raw, (void)cause, (void)err;
    return VARVE_OK; /* the intake that follows meets it again */
}

static varve_status end_chunk(void *context, unsigned worker, uint64_t progress, varve_error *err) {
    (void)worker;
    return vv_report_advance(((surveying *)context)->survey->report, progress, err);
}

static void pass_notice(void *context, const char *message) {
    vv_notice(((surveying *)context)->survey->report, "%s", message);
}

static int by_first_sight(const void *left, const void *right) {
    const vv_finding *a = *(const vv_finding *const *)left;
    const vv_finding *b = *(const vv_finding *const *)right;
    if (a->arrival != b->arrival)
        return a->arrival < b->arrival ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static void merge_findings(vv_survey *survey) {
    for (size_t i = 0; i < survey->findings.count; i++) {
        vv_profile **profiles = survey->findings.items[i]->profiles;
        if (!profiles[0])
            profiles[0] = vv_profile_new();
        for (unsigned worker = 1; worker < survey->threads; worker++)
            if (profiles[worker])
                vv_profile_merge(profiles[0], profiles[worker]);
    }
    if (survey->findings.count)
        qsort(survey->findings.items, survey->findings.count, sizeof(void *), by_first_sight);
}

varve_status vv_survey_run(vv_survey *survey, varve_error *err) {
    VV_CHECK(vv_report_stage(survey->report, "finding types", survey->feed->bytes, err));
    surveying self = {survey, PTHREAD_MUTEX_INITIALIZER, .key_arrival = UINT64_MAX};
    self.workers = vv_alloc(survey->threads, sizeof(looker));
    vv_sink sink = {.self = &self,
                    .open = open_input,
                    .begin = begin_chunk,
                    .record = take_record,
                    .bad = skip_bad,
                    .end = end_chunk,
                    .notice = pass_notice};
    varve_status status = survey->feed->read(survey->feed->self, &sink, err);
    for (unsigned i = 0; i < survey->threads; i++)
        vv_layout_cache_clear(&self.workers[i].cache);
    free(self.workers);
    vv_name_map_clear(&self.by_name);
    pthread_mutex_destroy(&self.lock);
    merge_findings(survey);
    return status;
}

void vv_survey_clear(vv_survey *survey) {
    for (size_t i = 0; i < survey->findings.count; i++)
        for (unsigned worker = 0; worker < survey->threads; worker++)
            vv_profile_close(survey->findings.items[i]->profiles[worker]);
    free(survey->findings.items);
    vv_arena_clear(&survey->arena);
}
