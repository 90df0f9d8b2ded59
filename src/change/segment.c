#include "change/segment.h"

varve_status vv_segment_seal(vv_segment_builder *builder, vv_spill *spill, unsigned worker,
                             vv_segment *out, varve_error *err) {
    uint32_t end = (uint32_t)builder->records.len;
    vv_buf_add(&builder->records, builder->starts.data, builder->starts.len);
    vv_buf_add(&builder->records, &end, sizeof end);
    out->count = builder->count;
    varve_status status =
        vv_spill_put(spill, worker, vv_buf_str(&builder->records), &out->blob, err);
    builder->records.len = builder->starts.len = builder->count = 0;
    return status;
}

void vv_segment_builder_clear(vv_segment_builder *builder) {
    vv_buf_clear(&builder->records);
    vv_buf_clear(&builder->starts);
}

/* Where the blob says where a record starts, and then where it ends. */
static size_t bounds_at(const vv_segment *segment, uint32_t index) {
    return segment->blob.len - ((size_t)segment->count + 1 - index) * sizeof(uint32_t);
}

static vv_held unpack(const char *record, size_t len) {
    uint64_t line = 0;
    vv_print print;
    memcpy(&line, record, sizeof line);
    memcpy(&print, record + sizeof line, sizeof print);
    return (vv_held){{record + VV_HELD_HEADER, len - VV_HELD_HEADER}, line, print};
}

vv_held vv_segment_at(const vv_segment *segment, const char *bytes, uint32_t index) {
    uint32_t bounds[2];
    memcpy(bounds, bytes + bounds_at(segment, index), sizeof bounds);
    return unpack(bytes + bounds[0], bounds[1] - bounds[0]);
}

varve_status vv_segment_read(const vv_segment *segment, uint32_t index, vv_buf *scratch,
                             vv_held *out, varve_error *err) {
    uint32_t bounds[2] = {0};
    VV_CHECK(vv_blob_copy(&segment->blob, bounds_at(segment, index), sizeof bounds, bounds, err));
    size_t len = bounds[1] - bounds[0];
    scratch->len = 0;
    char *record = vv_buf_reserve(scratch, len);
    VV_CHECK(vv_blob_copy(&segment->blob, bounds[0], len, record, err));
    *out = unpack(record, len);
    return VARVE_OK;
}
