/* Each worker reads a piece of the input, waits its turn to split it, and then takes the records.
 * The piece stays in that worker's cache throughout.
 *
 * S1. Pieces are numbered as they are claimed, and split in that order.
 * S2. Only the worker whose turn it is touches the transcoder, the carry and the line.
 * S3. A failure stops later pieces only, so the one reported is the earliest. */
#include "decode/scan.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "decode/encoding.h"
#include "util/threads.h"

enum {
    PIECE_BYTES = 1 << 19,
    HEADROOM = 1 << 14, /* before a piece, for the unfinished record of the one before */
    PAGE_BYTES = 1 << 12,
    SNIFFED_BYTES = 1 << 12,
    LIKELY_COMPRESSION = 16,
};

void vv_chunk_grow(vv_chunk *chunk) {
    chunk->records = vv_vec_grow(chunk->records, &chunk->capacity, sizeof *chunk->records);
    chunk->lines = vv_realloc(chunk->lines, chunk->capacity * sizeof *chunk->lines);
}

/* An input, positioned after its byte-order mark. */
typedef struct {
    vv_stream *stream;
    vv_transcoder transcoder;
} text_input;

static void text_input_clear(text_input *text) {
    vv_stream_close(text->stream);
    vv_transcoder_clear(&text->transcoder);
}

static varve_status open_text(const vv_decoding *decoding, text_input *text, varve_error *err) {
    const char *declared = decoding->config->encoding;
    char start[SNIFFED_BYTES];
    size_t len = 0;
    VV_OWNED(vv_stream) probe = NULL;
    VV_CHECK(vv_stream_open(decoding->input, &probe, err));
    VV_CHECK(vv_stream_read(probe, start, sizeof start, &len, err));
    size_t mark_len = 0;
    text->transcoder.declared = declared != NULL;
    text->transcoder.encoding = vv_encoding_sniff(
        (vv_str){start, len}, declared ? declared : decoding->encoding, &mark_len);
    VV_CHECK(vv_stream_open(decoding->input, &text->stream, err));
    return vv_stream_read(text->stream, start, mark_len, &len, err);
}

static void pad(vv_buf *text) {
    memset(vv_buf_reserve(text, VV_SCAN_PADDING), 0, VV_SCAN_PADDING);
}

varve_status vv_scan_head(vv_decoding *decoding, size_t wanted, vv_buf *head, bool *whole,
                          varve_error *err) {
    VV_AUTO(text_input) text = {0};
    VV_CHECK(open_text(decoding, &text, err));
    VV_AUTO(vv_buf) piece = {0};
    size_t size = VV_MIN(VV_MAX(wanted, SNIFFED_BYTES), PIECE_BYTES);
    head->len = 0;
    do {
        piece.len = 0;
        VV_CHECK(vv_stream_read(text.stream, vv_buf_reserve(&piece, size), size, &piece.len, err));
        *whole = piece.len < size;
        vv_transcode(&text.transcoder, vv_buf_str(&piece), *whole, head);
    } while (!*whole && head->len < wanted);
    pad(head);
    decoding->encoding = vv_encoding_name(text.transcoder.encoding);
    return VARVE_OK;
}

typedef struct {
    const vv_decoding *decoding;
    const vv_scanner *scanner;
    size_t piece_bytes;
    text_input text;
    atomic_bool utf8; /* known, so no piece need be searched for bytes that are not ASCII */

    pthread_mutex_t claim_lock; /* guards the stream and the next four */
    uint32_t claimed;
    bool drained;
    uint64_t offset;   /* of the next piece of a plain input */
    uint64_t progress; /* stored bytes that the claimed pieces stand for */

    pthread_mutex_t turn_lock; /* guards the next four */
    pthread_cond_t turn_ended;
    uint32_t turn, failed_piece;
    varve_status status;
    varve_error *err;

    vv_buf carry; /* text that no step has used yet */
    uint64_t line;
    uint64_t utf8_line; /* the first that looks like UTF-8 in Windows-1252 text, or 0 */
} scan;

typedef struct {
    uint32_t number;
    bool last, ascii;
    uint64_t progress;
    vv_buf buffer; /* headroom, the bytes as read, padding */
    char *bytes;
    size_t len;
    vv_buf joined; /* holds the records instead, when they were split in the carry */
    vv_chunk chunk;
} piece;

static void piece_clear(piece *p) {
    vv_buf_clear(&p->buffer);
    vv_buf_clear(&p->joined);
    vv_chunk_clear(&p->chunk);
}

/* The bytes go to the same place in a page as they have in the file. AMD's Zen 3 and 4 copy four
 * times slower to one that is a few bytes further on, which is just where malloc's blocks start. */
static char *place_for(const piece *p, uint64_t offset) {
    char *earliest = p->buffer.data + HEADROOM;
    return earliest + (offset - (uintptr_t)earliest) % PAGE_BYTES;
}

/* Sets `*claimed` unless the input has run out. Only decompression happens under the lock. */
static varve_status read_piece(scan *s, piece *p, bool *claimed, varve_error *err) {
    vv_stream *stream = s->text.stream;
    bool plain = !vv_stream_compressed(stream);
    uint64_t size = s->decoding->input->size;
    varve_status status = VARVE_OK;
    pthread_mutex_lock(&s->claim_lock);
    uint64_t offset = s->offset;
    char *bytes = p->bytes = place_for(p, offset);
    *claimed = !s->drained;
    if (*claimed) {
        p->number = s->claimed++;
        if (plain)
            p->len = (size_t)VV_MIN(s->piece_bytes, size - offset);
        else
            status = vv_stream_read(stream, bytes, s->piece_bytes, &p->len, err);
        s->offset = plain ? offset + p->len : vv_stream_offset(stream);
        s->drained = p->last = status || (plain ? s->offset == size : p->len < s->piece_bytes);
        p->progress = s->offset - s->progress;
        s->progress = s->offset;
    }
    pthread_mutex_unlock(&s->claim_lock);
    if (status || !*claimed)
        return status;
    if (plain)
        VV_CHECK(vv_stream_read_at(stream, bytes, p->len, offset, err));
    p->ascii = !s->utf8 && vv_is_ascii((vv_str){bytes, p->len});
    return VARVE_OK;
}

static uint64_t line_in_carry(const scan *s, size_t at) {
    uint64_t line = s->line;
    const char *text = s->carry.data;
    for (size_t i = 0; i < at; i++)
        line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
    return line;
}

static varve_status extend_carry(scan *s, const piece *p, varve_error *err) {
    vv_transcoder *transcoder = &s->text.transcoder;
    vv_str bytes = {p->bytes, p->len};
    size_t utf8_at = vv_transcode(transcoder, bytes, p->last, &s->carry);
    pad(&s->carry);
    s->utf8 = transcoder->encoding == VV_UTF8;
    if (utf8_at != SIZE_MAX && !s->utf8_line)
        s->utf8_line = line_in_carry(s, utf8_at);
    if (s->utf8_line && !transcoder->declared)
        return vv_fail(err, VARVE_EREFUSED,
                       "line %" PRIu64 " looks like UTF-8, but earlier text is not UTF-8; "
                       "give --encoding utf-8 or --encoding windows-1252",
                       s->utf8_line);
    if (p->last && transcoder->pending.len)
        return vv_fail(err, VARVE_EREFUSED,
                       "line %" PRIu64 ": the input is cut off inside a UTF-16 character",
                       line_in_carry(s, s->carry.len));
    return VARVE_OK;
}

static varve_status split_piece(scan *s, piece *p, varve_error *err) {
    vv_split step = {.seen = s->carry.len, .last = p->last, .line = s->line, .chunk = &p->chunk};
    p->chunk.count = 0;
    bool in_place = step.seen <= HEADROOM && vv_transcoder_passes(&s->text.transcoder, p->ascii);
    if (in_place) {
        char *start = p->bytes - step.seen;
        memcpy(start, vv_buf_str(&s->carry).data, step.seen);
        step.text = (vv_str){start, step.seen + p->len};
    } else {
        VV_CHECK(extend_carry(s, p, err));
        step.text = vv_buf_str(&s->carry);
    }
    VV_CHECK(s->scanner->split(s->scanner->self, &step, err));

    size_t unused = step.text.len - step.used;
    bool first_too_long = p->chunk.count && p->chunk.records[0].len > VV_MAX_RECORD;
    if (first_too_long || unused > VV_MAX_RECORD)
        return vv_fail(err, VARVE_EREFUSED,
                       "line %" PRIu64 ": the record is longer than the limit of %zu MB, or a "
                       "quote is never closed",
                       first_too_long ? p->chunk.lines[0] : step.line, VV_MAX_RECORD / VV_MB);
    s->line = step.line;
    if (!in_place) {
        if (!step.used) /* a long record grows where it is */
            return VARVE_OK;
        vv_buf spare = p->joined;
        p->joined = s->carry;
        s->carry = spare;
    }
    s->carry.len = 0;
    vv_buf_add(&s->carry, step.text.data + step.used, unused);
    return VARVE_OK;
}

/* False if an earlier piece has failed. */
static bool await_turn(scan *s, uint32_t number) {
    pthread_mutex_lock(&s->turn_lock);
    while (s->turn != number && s->failed_piece > number)
        pthread_cond_wait(&s->turn_ended, &s->turn_lock);
    bool wanted = s->failed_piece > number;
    pthread_mutex_unlock(&s->turn_lock);
    return wanted;
}

static void end_turn(scan *s) {
    pthread_mutex_lock(&s->turn_lock);
    s->turn++;
    pthread_mutex_unlock(&s->turn_lock);
    pthread_cond_broadcast(&s->turn_ended);
}

static void fail_piece(scan *s, uint32_t number, varve_status status, const varve_error *cause) {
    pthread_mutex_lock(&s->turn_lock);
    if (number < s->failed_piece) {
        s->failed_piece = number;
        s->status = vv_fail(s->err, status, "%s", cause->message);
    }
    pthread_mutex_unlock(&s->turn_lock);
    pthread_cond_broadcast(&s->turn_ended);
}

static varve_status scan_pieces(scan *s, piece *p, unsigned worker, varve_error *err) {
    const vv_sink *sink = s->decoding->sink;
    for (;;) {
        bool claimed = false;
        VV_CHECK(read_piece(s, p, &claimed, err));
        if (!claimed || !await_turn(s, p->number))
            return VARVE_OK;
        VV_TRY(split_piece(s, p, err), err, "%s", s->decoding->input->name);
        end_turn(s);
        VV_CHECK(sink->begin(sink->self, worker, s->decoding->next_chunk + p->number, err));
        VV_CHECK(s->scanner->take(s->scanner->self, worker, &p->chunk, err));
        VV_CHECK(sink->end(sink->self, worker, p->progress, err));
        if (p->joined.capacity > 8 * (size_t)PIECE_BYTES)
            vv_buf_clear(&p->joined);
    }
}

static varve_status work(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)task;
    scan *s = context;
    VV_AUTO(piece) p = {0};
    vv_buf_reserve(&p.buffer, HEADROOM + PAGE_BYTES + s->piece_bytes + VV_SCAN_PADDING);
    varve_status status = scan_pieces(s, &p, worker, err);
    if (status)
        fail_piece(s, p.number, status, err);
    return VARVE_OK;
}

static varve_status run_workers(scan *s, varve_error *err) {
    VV_CHECK(open_text(s->decoding, &s->text, err));
    s->offset = vv_stream_offset(s->text.stream);
    s->utf8 = s->text.transcoder.encoding == VV_UTF8;
    uint64_t likely_bytes =
        s->decoding->input->size * (vv_stream_compressed(s->text.stream) ? LIKELY_COMPRESSION : 1);
    unsigned threads = VV_MAX(s->decoding->config->threads, 1);
    threads = (unsigned)VV_MIN(threads, likely_bytes / s->piece_bytes + 1);
    VV_CHECK(vv_parallel(threads, threads, work, s, err));
    return s->status;
}

static void tell_encoding(const scan *s) {
    const vv_transcoder *transcoder = &s->text.transcoder;
    if (s->utf8_line)
        vv_decode_notice(s->decoding,
                         "read as Windows-1252, as --encoding says, but line %" PRIu64
                         " looks like UTF-8",
                         s->utf8_line);
    else if (transcoder->encoding == VV_WINDOWS_1252 && !transcoder->declared)
        vv_decode_notice(s->decoding, "not UTF-8, so read as Windows-1252 (see --encoding)");
}

varve_status vv_scan(vv_decoding *decoding, const vv_scanner *scanner, varve_error *err) {
    size_t asked = decoding->config->chunk_bytes;
    scan s = {.decoding = decoding,
              .scanner = scanner,
              .piece_bytes = asked ? VV_MIN(asked, VV_MAX_RECORD / 4) : PIECE_BYTES,
              .claim_lock = PTHREAD_MUTEX_INITIALIZER,
              .turn_lock = PTHREAD_MUTEX_INITIALIZER,
              .turn_ended = PTHREAD_COND_INITIALIZER,
              .failed_piece = UINT32_MAX,
              .err = err,
              .line = 1};
    varve_status status = run_workers(&s, err);
    if (!status)
        tell_encoding(&s);
    decoding->next_chunk += s.claimed;
    decoding->encoding = vv_encoding_name(s.text.transcoder.encoding);
    text_input_clear(&s.text);
    vv_buf_clear(&s.carry);
    return status;
}
