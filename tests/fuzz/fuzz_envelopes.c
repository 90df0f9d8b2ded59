/* Any bytes, read as a JSON feed of changes, give the same records however they are cut into
 * chunks, and causes that are valid UTF-8. */
#include "../unit/change_transcript.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const envelopes[] = {NULL,      NULL,    NULL,  "debezium",
                                            "maxwell", "canal", "ogg", "dms"};
    vv_str bytes = {(const char *)data, size};
    vv_decode_config config = {.format = "json",
                               .encoding = "utf-8",
                               .changes = true,
                               .temp_dir = "/tmp",
                               .envelope = envelopes[size % VV_COUNT(envelopes)],
                               .source_table = size % 5 ? NULL : "t"};
    VV_AUTO(transcript) whole = {.write = write_typed_change};
    VV_AUTO(transcript) cut = {.write = write_typed_change};
    varve_error err;
    varve_status status = transcribe(&whole, "feed", bytes, &config, &err);
    config.chunk_bytes = 1 + size / 7;
    if (transcribe(&cut, "feed", bytes, &config, &err) != status)
        abort();
    if (!status && !vv_str_equal(vv_buf_str(&whole.text), vv_buf_str(&cut.text)))
        abort();
    if (!vv_utf8_valid(vv_buf_str(&whole.remarks)))
        abort();
    return 0;
}
