/* The feed of a replay: the table's dead letters. */
#include "decode/avro.h"
#include "job/avro_input.h"
#include "job/stream/message_feed.h"

/* Consecutive letters from one input, which are read again as one file. */
typedef struct {
    const vv_letter *letters;
    size_t count;
    uint64_t *starts;  /* the line of that file on which each begins */
    vv_posted message; /* a letter that holds one is a batch by itself */
} batch;

typedef struct {
    vv_attempt *attempt;
    batch *batches;
    size_t count;

    /* While a batch is read: the sink sees the letters' own inputs and lines. */
    const vv_sink *sink;
    size_t current;
    uint32_t first_chunk, end_chunk;
} replaying;

static uint64_t original_line(const replaying *self, uint64_t line) {
    const batch *own = &self->batches[self->current];
    size_t low = 0;
    size_t high = own->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (own->starts[middle] <= line)
            low = middle;
        else
            high = middle;
    }
    return own->letters[low].line;
}

static varve_status replay_open(void *context, const vv_opened *opened, varve_error *err) {
    const replaying *self = context;
    vv_opened own = *opened;
    own.input = self->current;
    return self->sink->open(self->sink->self, &own, err);
}

static varve_status replay_begin(void *context, unsigned worker, uint32_t chunk, varve_error *err) {
    replaying *self = context;
    self->end_chunk = self->first_chunk + chunk + 1;
    return self->sink->begin(self->sink->self, worker, self->first_chunk + chunk, err);
}

static varve_status replay_record(void *context, unsigned worker, const vv_record *record,
                                  varve_error *err) {
    const replaying *self = context;
    vv_record own = *record;
    own.line = original_line(self, record->line);
    return self->sink->record(self->sink->self, worker, &own, err);
}

static varve_status replay_bad(void *context, unsigned worker, uint64_t line, vv_str raw,
                               const char *cause, varve_error *err) {
    const replaying *self = context;
    return self->sink->bad(self->sink->self, worker, original_line(self, line), raw, cause, err);
}

static varve_status replay_end(void *context, unsigned worker, uint64_t progress,
                               varve_error *err) {
    const replaying *self = context;
    return self->sink->end(self->sink->self, worker, progress, err);
}

static void replay_notice(void *context, const char *message) {
    const replaying *self = context;
    self->sink->notice(self->sink->self, message);
}

static uint64_t add_line(vv_buf *text, vv_str line) {
    uint64_t lines = 1;
    for (size_t i = 0; i < line.len; i++)
        lines += line.data[i] == '\n';
    vv_buf_add(text, line.data, line.len);
    vv_buf_byte(text, '\n');
    return lines;
}

static void batch_text(batch *own, vv_buf *text) {
    vv_str header = own->letters[0].header;
    uint64_t line = 1 + (header.len ? add_line(text, header) : 0);
    for (size_t i = 0; i < own->count; i++) {
        const vv_letter *letter = &own->letters[i];
        /* One message may hold several rows, and so be several letters. */
        bool again =
            i && letter->line == letter[-1].line && vv_str_equal(letter->record, letter[-1].record);
        own->starts[i] = again ? own->starts[i - 1] : line;
        line += again ? 0 : add_line(text, letter->record);
    }
}

static varve_status read_avro_batch(replaying *self, vv_decode_config *config, const vv_sink *sink,
                                    varve_error *err) {
    batch *own = &self->batches[self->current];
    VV_AUTO(vv_arena) arena = {0};
    vv_str *records = VV_NEW(&arena, vv_str, own->count);
    for (size_t i = 0; i < own->count; i++) {
        records[i] = own->letters[i].record;
        own->starts[i] = i + 1;
    }
    VV_CHECK(vv_attempt_add_avro(self->attempt, config, err));
    return vv_decode_avro_again(own->letters->input, records, own->count, config, sink, err);
}

static varve_status read_batch(replaying *self, varve_error *err) {
    batch *own = &self->batches[self->current];
    const vv_letter *first = own->letters;
    vv_decode_config config = vv_attempt_decoding(self->attempt);
    config.format = first->format;
    config.encoding = "utf-8";
    config.skip_given = true;
    config.skip_lines = 0;
    config.threads = 1;
    if (!self->attempt->job->options->delimiter)
        config.delimiter = first->delimiter;
    if (first->header.len)
        config.name_count = 0;
    if (first->from_dump)
        config.envelope = "none";

    vv_sink sink = {.self = self,
                    .open = replay_open,
                    .begin = replay_begin,
                    .record = replay_record,
                    .bad = replay_bad,
                    .end = replay_end,
                    .notice = replay_notice};
    if (vv_letter_is_message(first))
        return vv_attempt_decode_messages(self->attempt, (vv_topic){&own->message, 1, first->input},
                                          &sink, err);
    if (strcmp(first->format, "avro") == 0)
        return read_avro_batch(self, &config, &sink, err);

    VV_AUTO(vv_buf) text = {0};
    batch_text(own, &text);
    VV_AUTO(vv_inputs) inputs = {0};
    VV_CHECK(vv_inputs_add_bytes(&inputs, first->input, vv_buf_str(&text), config.temp_dir, err));
    return vv_decode(&inputs, &config, &sink, err);
}

static varve_status read_letters(void *context, const vv_sink *sink, varve_error *err) {
    replaying *self = context;
    self->sink = sink;
    self->end_chunk = 0;
    for (self->current = 0; self->current < self->count; self->current++) {
        self->first_chunk = self->end_chunk;
        VV_CHECK(read_batch(self, err));
    }
    return VARVE_OK;
}

static bool same_batch(const vv_letter *a, const vv_letter *b) {
    return !vv_letter_is_message(a) && strcmp(a->input, b->input) == 0 &&
           strcmp(a->format, b->format) == 0 && vv_str_equal(a->header, b->header) &&
           a->delimiter == b->delimiter && a->partial == b->partial &&
           a->from_dump == b->from_dump && a->line <= b->line && a->rejected_ms == b->rejected_ms;
}

static varve_status letters_to_replay(vv_attempt *attempt, vv_letter **letters, size_t *count,
                                      varve_error *err) {
    size_t total = 0;
    VV_CHECK(vv_table_letters(attempt->table, &attempt->arena, letters, &total, err));
    for (const vv_letter *letter = *letters; letter < *letters + total; letter++) {
        if (letter->may_be_stored)
            return vv_fail(err, VARVE_EREFUSED,
                           "the table has no key, so a dead letter of %s may be a row that it "
                           "still holds, and replaying would double that: load the dump again, "
                           "with the flags that mend its bad records",
                           letter->input);
        if (!letter->superseded)
            (*letters)[(*count)++] = *letter;
    }
    attempt->superseded = total - *count;
    return VARVE_OK;
}

static void amend_letter(vv_attempt *attempt, size_t input, vv_letter *letter) {
    const batch *own = &((const replaying *)attempt->feed.self)->batches[input];
    if (vv_letter_is_message(own->letters))
        vv_letter_of_message(&own->message, &attempt->arena, letter);
}

varve_status vv_feed_letters(vv_attempt *attempt, varve_error *err) {
    vv_arena *arena = &attempt->arena;
    vv_letter *letters = NULL;
    size_t count = 0;
    if (!attempt->job->options->discard)
        VV_CHECK(letters_to_replay(attempt, &letters, &count, err));
    replaying *self = VV_NEW(arena, replaying, 1);
    *self = (replaying){attempt, VV_NEW(arena, batch, count)};
    vv_feed_input *inputs = VV_NEW(arena, vv_feed_input, count);
    for (size_t at = 0, end = 1; at < count; at = end++) {
        while (end < count && same_batch(&letters[end - 1], &letters[end]))
            end++;
        const vv_letter *first = &letters[at];
        inputs[self->count] =
            (vv_feed_input){first->input, first->partial || attempt->job->options->partial,
                            first->from_dump, first->has_position, first->position};
        batch *own = &self->batches[self->count++];
        *own = (batch){first, end - at, VV_NEW(arena, uint64_t, end - at)};
        if (vv_letter_is_message(first))
            own->message = vv_message_of_letter(first, arena);
    }
    attempt->amend = amend_letter;
    attempt->feed = (vv_feed){self, read_letters, inputs, self->count};
    return VARVE_OK;
}
