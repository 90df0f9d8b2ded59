#include "util/spill.h"

#include <unistd.h>

#include "util/system.h"

/* A file for each worker, because writes to one file wait for each other. */
typedef struct {
    int fd;
    uint64_t size;
    VV_VEC(void *) held;
} shelf;

struct vv_spill {
    const char *folder;
    size_t budget, offered;
    unsigned workers;
    shelf shelves[];
};

vv_spill *vv_spill_new(const char *folder, size_t budget, unsigned workers) {
    vv_spill *spill = vv_alloc(1, sizeof *spill + workers * sizeof(shelf));
    *spill = (vv_spill){.folder = folder, .budget = budget, .workers = workers};
    for (unsigned i = 0; i < workers; i++)
        spill->shelves[i].fd = -1;
    return spill;
}

static varve_status write_out(const vv_spill *spill, shelf *own, vv_str bytes, vv_blob *out,
                              varve_error *err) {
    if (own->fd < 0)
        VV_TRY(vv_scratch_open(spill->folder, &own->fd, err), err,
               "no scratch space (--temp-dir names another folder)");
    int code = vv_pwrite_all(own->fd, bytes.data, bytes.len, own->size);
    if (code)
        return vv_fail_errno(err, code,
                             "writing scratch data to %s (--temp-dir names another folder)",
                             spill->folder);
    *out = (vv_blob){.fd = own->fd, .offset = own->size, .len = bytes.len};
    own->size += bytes.len;
    return VARVE_OK;
}

varve_status vv_spill_put(vv_spill *spill, unsigned worker, vv_str bytes, vv_blob *out,
                          varve_error *err) {
    shelf *own = &spill->shelves[worker];
    bool room = __atomic_add_fetch(&spill->offered, bytes.len, __ATOMIC_RELAXED) <= spill->budget;
    char *copy = room ? malloc(bytes.len + 1) : NULL;
    if (!copy)
        return write_out(spill, own, bytes, out, err);
    memcpy(copy, bytes.data, bytes.len);
    VV_PUSH(own->held, copy);
    *out = (vv_blob){.data = copy, .len = bytes.len};
    return VARVE_OK;
}

void vv_spill_close(vv_spill *spill) {
    if (!spill)
        return;
    for (shelf *own = spill->shelves; own < spill->shelves + spill->workers; own++) {
        if (own->fd >= 0)
            close(own->fd);
        for (size_t i = 0; i < own->held.count; i++)
            free(own->held.items[i]);
        free(own->held.items);
    }
    free(spill);
}

varve_status vv_blob_copy(const vv_blob *blob, size_t offset, size_t len, void *out,
                          varve_error *err) {
    if (blob->data) {
        memcpy(out, blob->data + offset, len);
        return VARVE_OK;
    }
    int code = vv_pread_all(blob->fd, out, len, blob->offset + offset);
    return code ? vv_fail_errno(err, code, "reading scratch data") : VARVE_OK;
}

varve_status vv_blob_view(const vv_blob *blob, vv_buf *scratch, const char **out,
                          varve_error *err) {
    *out = blob->data;
    if (blob->data)
        return VARVE_OK;
    scratch->len = 0;
    char *bytes = vv_buf_reserve(scratch, blob->len);
    *out = bytes;
    return vv_blob_copy(blob, 0, blob->len, bytes, err);
}
