/* A stream's batch as the input of an attempt, and the guards that only streams have. */
#include <inttypes.h>

#include "batch/format.h"
#include "job/read/reading.h"
#include "job/stream/message_feed.h"
#include "job/stream/stream.h"

enum { LARGE_BATCH = 100, SHOWN = 3, FETCHED_AHEAD = 16 };

static void list_messages(vv_batch *self, const vv_mail *mail) {
    bool routing = self->stream->source->routing_keys;
    for (size_t i = 0; i < mail->messages.count; i++) {
        const vv_polled *one = &mail->messages.items[i];
        if (i + FETCHED_AHEAD < mail->messages.count)
            __builtin_prefetch(one[FETCHED_AHEAD].value.data);
        vv_post_add(&self->post,
                    (vv_posted){mail->partitions.items[one->partition], one->offset, one->sequence,
                                routing ? (vv_str){0} : one->key, one->value});
    }
}

/* The list is large, so it is not left to grow by copying. */
static void list_parcels(vv_batch *self) {
    vv_parcel *const *parcels = self->claim.parcels.items;
    for (size_t i = self->first; i < self->claim.parcels.count; i++)
        self->post.capacity += parcels[i]->mail.messages.count;
    self->post.items = vv_realloc(self->post.items, self->post.capacity * sizeof(vv_posted));
    for (size_t i = self->first; i < self->claim.parcels.count; i++)
        list_messages(self, &parcels[i]->mail);
}

static varve_status overtaken(vv_batch *self, varve_status status) {
    vv_queue_view view = vv_queue_look(self->stream->queue, false);
    json_decref(self->found);
    self->found = json_incref(view.stored);
    vv_queue_view_clear(&view);
    self->setback = VV_OVERTAKEN;
    return status;
}

/* The files to be read come first in `files`, and have their paths in `paths`. */
static void list_files(vv_batch *self, vv_arena *arena, vv_names *paths) {
    paths->items = VV_NEW(arena, const char *, self->claim.parcels.count);
    for (uint64_t kind = VV_FILE_TO_READ; kind <= VV_FILE_BEFORE_START; kind++) {
        for (size_t p = self->first; p < self->claim.parcels.count; p++) {
            const vv_mail *mail = &self->claim.parcels.items[p]->mail;
            for (size_t i = 0; i < mail->messages.count; i++) {
                const vv_polled *one = &mail->messages.items[i];
                self->forgets |= one->offset == VV_FORGET_FILES;
                if (one->offset != kind)
                    continue;
                vv_taken file;
                memcpy(&file, one->value.data, sizeof file);
                VV_PUSH(self->files, file);
                if (kind == VV_FILE_TO_READ)
                    paths->items[paths->count++] = vv_str_copy(arena, one->key).data;
            }
        }
    }
}

static varve_status open_files(vv_batch *self, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    vv_inputs *inputs = &self->job.inputs;
    vv_names paths = {0};
    vv_inputs_clear(inputs);
    self->files.count = 0;
    list_files(self, &arena, &paths);
    varve_status status =
        vv_inputs_open(paths.items, paths.count, self->job.work.temp_dir, inputs, err);
    VV_CHECK(status == VARVE_ENOTFOUND ? overtaken(self, status) : status);
    for (size_t i = 0; i < paths.count; i++) {
        vv_taken *file = &self->files.items[i];
        if (inputs->count != paths.count ||
            (inputs->items[i].size != file->size && !self->stream->given->once))
            return overtaken(self, vv_fail(err, VARVE_EIO, "%s has changed", paths.items[i]));
        file->size = inputs->items[i].size;
        VV_CHECK(vv_taken_content(&inputs->items[i], &file->content, err));
    }
    return VARVE_OK;
}

varve_status vv_batch_load(vv_batch *batch, varve_error *err) {
    if (batch->loaded)
        return VARVE_OK;
    if (batch->stream->by_file)
        VV_CHECK(open_files(batch, err));
    else
        list_parcels(batch);
    batch->loaded = true;
    return VARVE_OK;
}

static vv_batch *batch_of(const vv_attempt *attempt) {
    return attempt->job->supply.self;
}

static varve_status read_messages(void *context, const vv_sink *sink, varve_error *err) {
    const vv_batch *self = batch_of(context);
    const vv_broker *source = self->stream->source;
    vv_topic topic = {self->post.items, self->post.count, source->url, source->topic};
    return vv_attempt_decode_messages(context, topic, sink, err);
}

static varve_status read_files(void *context, const vv_sink *sink, varve_error *err) {
    vv_batch *self = batch_of(context);
    varve_status status = self->file_feed.read(context, sink, err);
    self->setback = status == VARVE_EREFUSED && !((vv_attempt *)context)->rejects.gave_up
                        ? VV_UNREADABLE
                        : VV_NO_SETBACK;
    return status;
}

static void amend_letter(vv_attempt *attempt, size_t input, vv_letter *letter) {
    (void)input;
    vv_letter_of_message(&batch_of(attempt)->post.items[letter->line - 1], &attempt->arena, letter);
}

varve_status vv_batch_feed(void *context, vv_attempt *attempt, varve_error *err) {
    vv_batch *self = context;
    (void)err;
    if (self->stream->by_file) {
        vv_feed_files(attempt);
        self->file_feed = attempt->feed;
        attempt->feed.read = read_files;
        return VARVE_OK;
    }
    vv_feed_input *input = VV_NEW(&attempt->arena, vv_feed_input, 1);
    *input = vv_attempt_input(attempt, self->stream->source->url);
    attempt->feed = (vv_feed){attempt, read_messages, input, 1};
    for (size_t i = self->first; i < self->claim.parcels.count; i++)
        attempt->feed.bytes += self->claim.parcels.items[i]->mail.bytes;
    attempt->amend = amend_letter;
    return VARVE_OK;
}

static void show_rejects(vv_attempt *attempt, vv_problems *problems) {
    vv_rejects *rejects = &attempt->rejects;
    vv_rejects_sort(rejects);
    for (size_t i = 0; i < VV_MIN(rejects->all.count, (size_t)SHOWN); i++) {
        vv_letter letter = rejects->all.items[i].letter;
        if (attempt->amend)
            attempt->amend(attempt, 0, &letter);
        vv_problem(problems, "%s, %s %" PRIu64 ": %s", letter.input,
                   attempt->amend ? "offset" : "line", letter.line, letter.reason);
    }
}

/* So many failures mean a wrong flag or a changed source, rather than a few bad messages. */
static void check_rejects(vv_batch *self, vv_attempt *attempt, vv_problems *problems) {
    vv_count allowed = self->stream->given->max_errors;
    uint64_t bad = attempt->rejects.all.count, records = attempt->intake.records;
    if (bad > attempt->rejects.allowed) /* that has been said */
        return;
    if (allowed.given ? bad > allowed.value : records >= LARGE_BATCH && bad > records / 2) {
        show_rejects(attempt, problems);
        vv_problem(
            problems,
            "%" PRIu64 " of a batch's %" PRIu64 " records %s bad, so the stream stops before "
            "it: settle the cause, or give --max-errors %" PRIu64 " to keep %s as dead letters",
            bad, records, bad == 1 ? "is" : "are", bad, bad == 1 ? "it" : "them");
    } else if (bad && !attempt->table->exists && !attempt->seen.columns.count) {
        self->setback = VV_SHAPELESS;
        show_rejects(attempt, problems);
        vv_problem(problems, "no record can be read yet, so there is no table to keep them in");
    }
}

void vv_batch_check(void *context, vv_attempt *attempt, vv_problems *problems) {
    check_rejects(context, attempt, problems);
    if (!attempt->decision.tally.restarted)
        return;
    VV_AUTO(vv_buf) time = {0};
    vv_value when = vv_time_value(attempt->decision.restart_ms);
    vv_format_text(&time, &when);
    vv_problem(problems,
               "a change made at %s is later than those before it, and yet has a lower position: "
               "the source's log positions have started again, as after a failover. The stream "
               "stops rather than ignore such changes; to go on, run varve alter --new-epoch",
               vv_buf_cstr(&time));
}
