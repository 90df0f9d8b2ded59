#include "table/sealed.h"

#include <inttypes.h>

#include "table/settings.h"
#include "util/hash.h"

static void add_first_line(vv_buf *out, const char *kind, vv_str body) {
    vv_buf_printf(out, "varve %s %d %016" PRIx64 "\n", kind, VV_FORMAT_VERSION,
                  vv_hash64(body.data, body.len, 0));
}

varve_status vv_sealed_write(vv_store *store, const char *path, const char *kind, vv_str body,
                             varve_error *err) {
    VV_AUTO(vv_buf) file = {0};
    add_first_line(&file, kind, body);
    vv_buf_add(&file, body.data, body.len);
    return store->ops->create(store, path, vv_buf_str(&file), err);
}

varve_status vv_sealed_damaged(const char *path, varve_error *err) {
    return vv_fail(err, VARVE_ECORRUPT, "%s is damaged: restore it, or run varve repair", path);
}

bool vv_asks_for_upgrade(const varve_error *err) {
    static const char ending[] = ": upgrade Varve";
    size_t len = strlen(err->message);
    return len >= strlen(ending) && strcmp(err->message + len - strlen(ending), ending) == 0;
}

varve_status vv_sealed_read(vv_store *store, const char *path, const char *kind, vv_buf *file,
                            vv_str *body, varve_error *err) {
    varve_status status = vv_store_read_all(store, path, file, err);
    if (status == VARVE_ENOTFOUND)
        return vv_fail(err, VARVE_ECORRUPT, "%s is missing: restore it, or run varve repair", path);
    VV_CHECK(status);

    const char *text = vv_buf_cstr(file);
    const char *line_end = memchr(text, '\n', file->len);
    if (!line_end)
        return vv_sealed_damaged(path, err);
    vv_str line = {text, (size_t)(line_end + 1 - text)};
    *body = (vv_str){line_end + 1, file->len - line.len};
    VV_AUTO(vv_buf) expected = {0};
    add_first_line(&expected, kind, *body);
    if (vv_str_equal(line, vv_buf_str(&expected)))
        return VARVE_OK;

    size_t version_at = strlen("varve ") + strlen(kind) + 1;
    if (line.len > version_at && memcmp(text, expected.data, version_at) == 0 &&
        strtol(text + version_at, NULL, 10) > VV_FORMAT_VERSION)
        return vv_fail(err, VARVE_ECORRUPT,
                       "%s has a newer format version than this Varve knows: upgrade Varve", path);
    return vv_sealed_damaged(path, err);
}
