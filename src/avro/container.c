#include "avro/container.h"

#include <inttypes.h>

#include "util/system.h"
#include "util/text.h"

#define MAGIC "Obj\x01"
#define SCHEMA_KEY "avro.schema"
#define CODEC_KEY "avro.codec"
#define BLOCK_BYTES (64 * VV_KB)

static varve_status read_header(vv_avro_reader *reader, varve_error *err) {
    static vv_avro_type bytes = {.kind = VV_AVRO_BYTES};
    static vv_avro_member values = {.type = &bytes};
    static const vv_avro_type map = {.kind = VV_AVRO_MAP, .members = &values, .count = 1};
    VV_CHECK(vv_avro_take(&reader->rest, &map, &reader->header_arena, &reader->header, err));
    return vv_avro_take_fixed(&reader->rest, VV_AVRO_SYNC_BYTES, &reader->sync, err);
}

varve_status vv_avro_reader_open(vv_avro_reader *reader, vv_str file, varve_error *err) {
    return vv_avro_reader_open_with(reader, file, NULL, err);
}

varve_status vv_avro_reader_open_with(vv_avro_reader *reader, vv_str file, vv_avro_schemas *known,
                                      varve_error *err) {
    *reader = (vv_avro_reader){.rest = file};
    vv_str magic = {0};
    if (vv_avro_take_fixed(&reader->rest, strlen(MAGIC), &magic, err) || !vv_str_is(magic, MAGIC))
        return vv_fail(err, VARVE_ECORRUPT, "it is not an Avro container file");
    VV_TRY(read_header(reader, err), err, "header");
    vv_str codec = vv_avro_reader_header(reader, CODEC_KEY);
    reader->codec = vv_avro_codec_named(codec.data ? codec : vv_str_of("null"));
    if (!reader->codec)
        return vv_fail(err, VARVE_ECORRUPT,
                       "its codec is %s, and Varve reads null, deflate, snappy and zstandard",
                       vv_show(codec).text);
    vv_str schema = vv_avro_reader_header(reader, SCHEMA_KEY);
    if (!schema.data)
        return vv_fail(err, VARVE_ECORRUPT, "its header has no schema");
    return known ? vv_avro_schemas_get(known, schema, &reader->schema.root, err)
                 : vv_avro_schema_parse(schema, &reader->schema, err);
}

vv_str vv_avro_reader_header(const vv_avro_reader *reader, const char *key) {
    for (size_t i = 0; i < reader->header.count; i += 2) {
        if (vv_str_is(reader->header.items[i].bytes, key))
            return reader->header.items[i + 1].bytes;
    }
    return (vv_str){0};
}

static varve_status check_leftover(const vv_avro_reader *reader, varve_error *err) {
    if (reader->records_left || !reader->unread.len)
        return VARVE_OK;
    return vv_fail(err, VARVE_ECORRUPT, "%zu bytes are left over after its last record",
                   reader->unread.len);
}

static varve_status read_block(vv_avro_reader *reader, varve_error *err) {
    int64_t count = 0;
    vv_str packed = {0};
    vv_str sync = {0};
    VV_CHECK(vv_avro_take_long(&reader->rest, &count, err));
    VV_CHECK(vv_avro_take_bytes(&reader->rest, &packed, err));
    VV_CHECK(vv_avro_take_fixed(&reader->rest, VV_AVRO_SYNC_BYTES, &sync, err));
    if (!vv_str_equal(sync, reader->sync))
        return vv_fail(err, VARVE_ECORRUPT, "its sync marker is wrong");
    reader->block.len = 0;
    VV_CHECK(reader->codec->expand(packed, &reader->block, err));
    if ((uint64_t)count > (reader->schema.root->hollow ? VV_AVRO_MAX_VALUES : reader->block.len))
        return vv_fail(err, VARVE_ECORRUPT, "it cannot hold %" PRId64 " records", count);
    reader->unread = vv_buf_str(&reader->block);
    reader->records_left = count;
    return check_leftover(reader, err);
}

static varve_status read_record(vv_avro_reader *reader, const vv_avro_datum **out,
                                varve_error *err) {
    while (!reader->records_left) {
        if (!reader->rest.len)
            return VARVE_OK;
        reader->block_number++;
        VV_CHECK(read_block(reader, err));
    }
    vv_arena_reset(&reader->record_arena);
    vv_avro_datum *record = VV_NEW(&reader->record_arena, vv_avro_datum, 1);
    VV_CHECK(
        vv_avro_take(&reader->unread, reader->schema.root, &reader->record_arena, record, err));
    reader->records_left--;
    VV_CHECK(check_leftover(reader, err));
    *out = record;
    return VARVE_OK;
}

varve_status vv_avro_reader_next(vv_avro_reader *reader, const vv_avro_datum **out,
                                 varve_error *err) {
    *out = NULL;
    VV_TRY(read_record(reader, out, err), err, "block %zu", reader->block_number);
    return VARVE_OK;
}

void vv_avro_reader_clear(vv_avro_reader *reader) {
    vv_avro_schema_clear(&reader->schema);
    vv_buf_clear(&reader->block);
    vv_arena_clear(&reader->header_arena);
    vv_arena_clear(&reader->record_arena);
}

static void put_entry(vv_buf *out, const char *key, const char *value) {
    vv_avro_put_bytes(out, vv_str_of(key));
    vv_avro_put_bytes(out, vv_str_of(value));
}

void vv_avro_writer_start(vv_avro_writer *writer, const char *schema, const vv_avro_codec *codec,
                          const vv_avro_header_entry *header, size_t header_count) {
    *writer = (vv_avro_writer){.codec = codec, .sync = {vv_random(), vv_random()}};
    vv_buf *out = &writer->file;
    size_t count = header_count + 2;
    vv_buf_text(out, MAGIC);
    vv_avro_put_long(out, (int64_t)count);
    put_entry(out, SCHEMA_KEY, schema);
    put_entry(out, CODEC_KEY, codec->name);
    for (size_t i = 0; i < header_count; i++)
        put_entry(out, header[i].key, header[i].value);
    vv_avro_put_end(out, count);
    vv_buf_add(out, writer->sync, sizeof writer->sync);
}

void vv_avro_writer_added(vv_avro_writer *writer) {
    writer->records++;
    if (writer->block.len >= BLOCK_BYTES)
        (void)vv_avro_writer_flush(writer);
}

vv_str vv_avro_writer_flush(vv_avro_writer *writer) {
    if (writer->records) {
        VV_AUTO(vv_buf) packed = {0};
        writer->codec->compress(vv_buf_str(&writer->block), &packed);
        vv_avro_put_long(&writer->file, writer->records);
        vv_avro_put_bytes(&writer->file, vv_buf_str(&packed));
        vv_buf_add(&writer->file, writer->sync, sizeof writer->sync);
        writer->block.len = 0;
        writer->records = 0;
    }
    return vv_buf_str(&writer->file);
}

void vv_avro_writer_clear(vv_avro_writer *writer) {
    vv_buf_clear(&writer->file);
    vv_buf_clear(&writer->block);
    *writer = (vv_avro_writer){0};
}
