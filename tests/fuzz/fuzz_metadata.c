/* Table metadata that parses must take a commit, and parse again afterwards. */
#include "iceberg/metadata_private.h"
#include "iceberg/partition.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    varve_error err;
    VV_OWNED(vv_metadata) metadata = NULL;
    if (vv_metadata_parse((vv_str){(const char *)data, size}, &metadata, &err))
        return 0;
    VV_AUTO(vv_arena) arena = {0};
    vv_spec spec = {0};
    if (!vv_spec_load(metadata, 0, &arena, &spec, &err))
        json_decref(vv_partition_layout(&spec));
    vv_field schema = vv_field_copy(&arena, &vv_metadata_current_schema(metadata)->root);
    if (schema.count)
        schema.children[0].name = "renamed";
    vv_metadata_set_schema(metadata, &schema, NULL, 0);
    json_auto_t *summary = vv_doc_pack("{}");
    vv_metadata_add_snapshot(metadata, 1, "list", summary);
    vv_metadata_follow(metadata, "previous", 0);

    VV_AUTO(vv_buf) json = {0};
    VV_OWNED(vv_metadata) again = NULL;
    vv_metadata_serialise(metadata, &json);
    if (vv_metadata_parse(vv_buf_str(&json), &again, &err))
        abort();
    return 0;
}
