/* Any bytes are read as valid UTF-8 or refused, and alike wherever the chunks are cut. */
#include "../unit/transcript.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"id", "v"};
    static const char *const encodings[] = {NULL, NULL, "utf-16", "windows-1252"};
    if (size < 2)
        return 0;
    vv_decode_config config = {.format = "csv",
                               .envelope = "none",
                               .encoding = encodings[data[0] & 3],
                               .keyed = data[0] & 4,
                               .known = names,
                               .known_count = data[0] & 8 ? VV_COUNT(names) : 0,
                               .names = names,
                               .name_count = data[0] & 16 ? VV_COUNT(names) : 0,
                               .changes = data[0] & 32,
                               .skip_given = data[0] & 64,
                               .skip_lines = data[0] >> 7};
    vv_str bytes = {(const char *)data + 2, size - 2};
    VV_AUTO(transcript) whole = {0};
    VV_AUTO(transcript) cut = {0};
    varve_error err;
    varve_status status = transcribe(&whole, "input", bytes, &config, &err);
    config.chunk_bytes = 1 + data[1];
    if (transcribe(&cut, "input", bytes, &config, &err) != status)
        abort();
    vv_str text = vv_buf_str(&whole.text);
    if (status ? status != VARVE_EREFUSED
               : !vv_utf8_valid(text) || !vv_str_equal(text, vv_buf_str(&cut.text)))
        abort();
    return 0;
}
