/* The feed of a run's files, and how any feed is decoded. */
#include "job/avro_input.h"
#include "job/sql/transforming.h"

static void add_known(vv_names *known, vv_name_map *listed, const char *name) {
    if (vv_name_map_get(listed, name, NULL))
        return;
    vv_name_map_put(listed, name, known->count);
    known->items[known->count++] = name;
}

/* The key's names come first, as the best evidence of where a header is. A column that the order or
 * the delete rule names is the user's own, even if it is called as an envelope's would be. */
static vv_names known_names(const vv_columns *columns, vv_arena *arena) {
    const vv_names named[] = {columns->settings.key, columns->settings.order_by,
                              columns->condition};
    size_t most = columns->slots.count + columns->declared.count;
    for (size_t i = 0; i < VV_COUNT(named); i++)
        most += named[i].count;
    vv_names known = {VV_NEW(arena, const char *, most), 0};
    VV_AUTO(vv_name_map) listed = {0};
    for (size_t i = 0; i < VV_COUNT(named); i++)
        for (size_t n = 0; n < named[i].count; n++)
            add_known(&known, &listed, named[i].items[n]);
    for (size_t i = 0; i < columns->slots.count; i++)
        add_known(&known, &listed, columns->slots.items[i].field.name);
    for (size_t i = 0; i < columns->declared.count; i++)
        add_known(&known, &listed, columns->declared.children[i].name);
    return known;
}

vv_decode_config vv_attempt_decoding(vv_attempt *attempt) {
    const vv_job *job = attempt->job;
    const vv_settings *settings = &attempt->columns.settings;
    vv_names known = known_names(&vv_input_side(attempt)->columns, &attempt->arena);
    return (vv_decode_config){
        .format = job->options->format,
        .usual_format = settings->format,
        .delimiter = (char)(settings->delimiter ? settings->delimiter[0] : 0),
        .encoding = settings->encoding,
        .names = settings->header.items,
        .name_count = settings->header.count,
        .skip_given = settings->skip_lines != NULL,
        .skip_lines = settings->skip_lines ? strtoull(settings->skip_lines, NULL, 10) : 0,
        .known = known.items,
        .known_count = known.count,
        .keyed = !attempt->columns.keyless,
        .changes = !vv_compares(job),
        .growing = job->supply.feed != NULL,
        .counted = job->options->expect_rows.given,
        .envelope = settings->envelope,
        .source_table = settings->source_table,
        .on_other_table = job->options->on_other_table,
        .other_table_context = job->options->other_table_context,
        .threads = job->work.threads,
        .db = job->work.db,
        .temp_dir = job->work.temp_dir};
}

static varve_status read_files(void *context, const vv_sink *sink, varve_error *err) {
    vv_attempt *attempt = context;
    vv_decode_config config = vv_attempt_decoding(attempt);
    VV_CHECK(vv_attempt_add_avro(attempt, &config, err));
    return vv_decode(&attempt->job->inputs, &config, sink, err);
}

vv_feed_input vv_attempt_input(const vv_attempt *attempt, const char *name) {
    const vv_job *job = attempt->job;
    return (vv_feed_input){name, job->options->partial, vv_compares(job),
                           job->options->position != NULL, vv_buf_str(&attempt->position)};
}

void vv_feed_files(vv_attempt *attempt) {
    const vv_job *job = attempt->job;
    vv_feed_input *inputs = VV_NEW(&attempt->arena, vv_feed_input, job->inputs.count);
    attempt->feed = (vv_feed){attempt, read_files, inputs, job->inputs.count};
    for (size_t i = 0; i < job->inputs.count; i++) {
        inputs[i] = vv_attempt_input(attempt, job->inputs.items[i].name);
        attempt->feed.bytes += job->inputs.items[i].size;
    }
}
