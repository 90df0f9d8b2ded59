/* The one spelling of a local path. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/local.h"

/* Replaces `path` with its real path, if it has one. The root is the empty string. */
static varve_status resolve(vv_buf *path, varve_error *err) {
    const char *text = vv_buf_cstr(path);
    char *real = realpath(text, NULL);
    if (!real) {
        if (errno != ENOENT)
            return vv_fail_errno(err, errno, "%s", text);
        struct stat info;
        if (lstat(text, &info) == 0 && S_ISLNK(info.st_mode))
            return vv_fail(err, VARVE_EIO, "%s is a link to something that does not exist", text);
        return VARVE_OK;
    }
    path->len = 0;
    if (strcmp(real, "/") != 0)
        vv_buf_text(path, real);
    free(real);
    return VARVE_OK;
}

varve_status vv_local_canonical(const char *path, vv_buf *out, varve_error *err) {
    out->len = 0;
    if (*path != '/') {
        char *here = getcwd(NULL, 0);
        if (!here)
            return vv_fail_errno(err, errno, "finding the current folder");
        vv_buf_text(out, here);
        free(here);
        VV_CHECK(resolve(out, err));
    }
    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        vv_str name = {path, strcspn(path, "/")};
        path += name.len;
        if (vv_str_is(name, "..")) {
            while (out->len && out->data[--out->len] != '/') {
            }
        } else if (!vv_str_is(name, ".")) {
            vv_buf_byte(out, '/');
            vv_buf_add(out, name.data, name.len);
            VV_CHECK(resolve(out, err));
        }
    }
    return VARVE_OK;
}
