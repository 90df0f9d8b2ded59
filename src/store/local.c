/* A name survives a power cut once the folder that holds it is synced, and that goes for the names
 * of folders too. Contents are synced before a name is given to them. */
#include "store/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/compare.h"
#include "util/system.h"

typedef struct {
    vv_store base;
    int turn; /* the locked folder, or -1 */
} local_store;

typedef struct {
    vv_object base;
    int fd;
    char *path;
} local_object;

/* Paths come from metadata too, where anything may stand. */
static varve_status localise(const char **path, varve_error *err) {
    *path = vv_path_plain(*path);
    if (**path != '/')
        return vv_fail(err, VARVE_EIO, "%s is not an absolute path on this machine", *path);
    return VARVE_OK;
}

static bool means_absent(int code) {
    return code == ENOENT || code == ENOTDIR;
}

static varve_status fail_to_find(const char *path, int code, varve_error *err) {
    if (means_absent(code))
        return vv_fail(err, VARVE_ENOTFOUND, "%s does not exist", path);
    return vv_fail_errno(err, code, "opening %s", path);
}

static const char *parent_of(vv_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && slash != path ? vv_arena_copy(arena, path, (size_t)(slash - path)) : "/";
}

/* The functions here that return an int give 0 or an errno value. */
static int sync_path(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int code = fsync(fd) == 0 ? 0 : errno;
    (void)close(fd);
    return code;
}

/* Some file systems cannot sync a folder, and no one can sync a folder that they may not read. */
static int sync_folder(const char *folder) {
    int code = sync_path(folder);
    return code == EINVAL || code == ENOTSUP || code == EACCES ? 0 : code;
}

/* The folders above `folder` are made durable; it is itself only if `durable`. */
static int make_folder(vv_arena *arena, const char *folder, bool durable) {
    int code = mkdir(folder, 0777) == 0 ? 0 : errno;
    if (code == ENOENT) {
        code = make_folder(arena, parent_of(arena, folder), true);
        if (code)
            return code;
        code = mkdir(folder, 0777) == 0 || errno == EEXIST ? 0 : errno;
    }
    if (code)
        return code == EEXIST ? 0 : code;
    return durable ? sync_folder(parent_of(arena, folder)) : 0;
}

static varve_status make_parent(vv_arena *arena, const char *path, bool durable, varve_error *err) {
    const char *folder = parent_of(arena, path);
    int code = make_folder(arena, folder, durable);
    return code ? vv_fail_errno(err, code, "making the folder %s", folder) : VARVE_OK;
}

static varve_status local_open(vv_store *self, const char *path, vv_object **out,
                               varve_error *err) {
    VV_CHECK(localise(&path, err));
    /* Without O_NONBLOCK a pipe in place of a file would hang us. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_to_find(path, errno, err);
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode)) {
        (void)close(fd);
        return vv_fail(err, VARVE_EIO, "%s is not a regular file", path);
    }
    local_object *object = vv_alloc(1, sizeof *object);
    *object = (local_object){{self, (uint64_t)info.st_size}, fd, vv_strdup(path)};
    *out = &object->base;
    return VARVE_OK;
}

static varve_status local_read(vv_object *base, uint64_t offset, void *bytes, size_t len,
                               varve_error *err) {
    const local_object *object = (const local_object *)base;
    uint64_t size = base->size;
    if (offset <= size && len <= size - offset) {
        int code = vv_pread_all(object->fd, bytes, len, offset);
        if (!code)
            return VARVE_OK;
        struct stat info;
        if (fstat(object->fd, &info) != 0 || (uint64_t)info.st_size >= offset + len)
            return vv_fail_errno(err, code, "reading %s", object->path);
        size = (uint64_t)info.st_size;
    }
    return vv_fail(err, VARVE_ECORRUPT,
                   "%s is cut short: it has %" PRIu64 " bytes, and %zu are needed at %" PRIu64,
                   object->path, size, len, offset);
}

static void local_release(vv_object *base) {
    local_object *object = (local_object *)base;
    (void)close(object->fd);
    free(object->path);
    free(object);
}

/* Writes `body` under a hidden name beside `path`. A failure leaves no file. */
static varve_status write_beside(vv_arena *arena, const char *path, vv_str body, bool durable,
                                 const char **temp, varve_error *err) {
    VV_CHECK(make_parent(arena, path, true, err));
    *temp = vv_arena_printf(arena, "%s/.%016" PRIx64 ".tmp", parent_of(arena, path), vv_random());
    int fd = open(*temp, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return vv_fail_errno(err, errno, "writing %s", path);
    int code = vv_pwrite_all(fd, body.data, body.len, 0);
    if (!code && durable && fsync(fd) != 0)
        code = errno;
    if (close(fd) != 0 && !code)
        code = errno;
    if (!code)
        return VARVE_OK;
    (void)unlink(*temp);
    return vv_fail_errno(err, code, "writing %s", path);
}

/* Gives `temp` the name `path` unless that is taken. ENOTSUP: no atomic way to do so exists. */
static int claim_name(const char *temp, const char *path) {
    if (link(temp, path) == 0)
        return 0;
    int code = errno;
    /* Over NFS a link whose reply was lost is sent again, and collides with itself. */
    struct stat ours;
    struct stat named;
    if (stat(temp, &ours) == 0 && ours.st_nlink > 1 && stat(path, &named) == 0 &&
        ours.st_ino == named.st_ino)
        return 0;
    if (code != EPERM && code != ENOTSUP && code != ENOSYS)
        return code;
    if (renameat2(AT_FDCWD, temp, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL || errno == ENOSYS ? ENOTSUP : errno;
}

static varve_status local_create(vv_store *self, const char *path, vv_str body, varve_error *err) {
    (void)self;
    VV_AUTO(vv_arena) arena = {0};
    const char *temp = NULL;
    VV_CHECK(localise(&path, err));
    VV_CHECK(write_beside(&arena, path, body, true, &temp, err));
    int code = claim_name(temp, path);
    (void)unlink(temp);
    if (code == EEXIST)
        return vv_fail(err, VARVE_ECONFLICT, "%s exists already", path);
    if (code == ENOTSUP)
        return vv_fail(err, VARVE_EIO,
                       "creating %s: this file system has neither hard links nor an exclusive "
                       "rename, so commits would not be safe; keep the table on another",
                       path);
    if (code && code != EIO && code != ETIMEDOUT)
        return vv_fail_errno(err, code, "creating %s", path);
    if (!code)
        code = sync_folder(parent_of(&arena, path));
    if (!code)
        return VARVE_OK;
    vv_error_set_errno(err, code, "making %s durable", path);
    return VARVE_EINDOUBT;
}

static varve_status overwrite(const char *path, vv_str body, bool durable, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    const char *temp = NULL;
    VV_CHECK(localise(&path, err));
    VV_CHECK(write_beside(&arena, path, body, durable, &temp, err));
    int code = rename(temp, path) == 0 ? 0 : errno;
    if (code)
        (void)unlink(temp);
    else if (durable)
        code = sync_folder(parent_of(&arena, path));
    return code ? vv_fail_errno(err, code, "replacing %s", path) : VARVE_OK;
}

static varve_status local_replace(vv_store *self, const char *path, vv_str body, varve_error *err) {
    (void)self;
    return overwrite(path, body, true, err);
}

static varve_status local_cache(vv_store *self, const char *path, vv_str body, varve_error *err) {
    (void)self;
    return overwrite(path, body, false, err);
}

/* The file's own folder is made durable by `publish`, when the file's sync has paid for it. */
static varve_status local_stage(vv_store *self, const char *path, vv_arena *arena,
                                const char **local, varve_error *err) {
    (void)self;
    VV_CHECK(localise(&path, err));
    VV_CHECK(make_parent(arena, path, false, err));
    *local = vv_arena_strdup(arena, path);
    return VARVE_OK;
}

static varve_status local_publish(vv_store *self, const char *path, const char *local,
                                  varve_error *err) {
    (void)self;
    VV_AUTO(vv_arena) arena = {0};
    const char *folder = parent_of(&arena, local);
    int code = sync_path(local);
    if (!code)
        code = sync_folder(folder);
    if (!code)
        code = sync_folder(parent_of(&arena, folder));
    return code ? vv_fail_errno(err, code, "writing %s", path) : VARVE_OK;
}

static varve_status local_fetch(vv_store *self, const char *path, vv_arena *arena,
                                const char **local, varve_error *err) {
    (void)self;
    VV_CHECK(localise(&path, err));
    if (access(path, F_OK) != 0)
        return fail_to_find(path, errno, err);
    *local = vv_arena_strdup(arena, path);
    return VARVE_OK;
}

typedef VV_VEC(vv_listed) listing;

static int read_folder(DIR *dir, const char *folder, vv_arena *arena, listing *found) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(dir);
        if (!entry)
            return errno;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        struct stat info;
        bool seen = fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0;
        bool is_link = seen && S_ISLNK(info.st_mode);
        if (!seen || (is_link && fstatat(dirfd(dir), entry->d_name, &info, 0) != 0)) {
            if (errno == ENOENT)
                continue; /* removed since it was listed */
            return errno;
        }
        bool is_folder = S_ISDIR(info.st_mode);
        VV_PUSH(*found, {
                            .path = vv_arena_printf(arena, "%s/%s", folder, entry->d_name),
                            .size = is_folder ? 0 : (uint64_t)info.st_size,
                            .modified_ms = (int64_t)info.st_mtim.tv_sec * 1000 +
                                           info.st_mtim.tv_nsec / 1000000,
                            .folder = is_folder,
                            .link = is_link,
                        });
    }
}

static varve_status local_list(vv_store *self, const char *folder, vv_arena *arena, vv_listed **out,
                               size_t *count, varve_error *err) {
    (void)self;
    const char *path = folder;
    VV_CHECK(localise(&path, err));
    listing found = {0};
    int code = 0;
    DIR *dir = opendir(path);
    if (dir) {
        code = read_folder(dir, folder, arena, &found);
        (void)closedir(dir);
    } else if (!means_absent(errno)) {
        code = errno;
    }
    *out = vv_arena_copy(arena, found.items, found.count * sizeof *found.items);
    *count = found.count;
    free(found.items);
    qsort(*out, *count, sizeof **out, vv_by_text);
    return code ? vv_fail_errno(err, code, "listing %s", path) : VARVE_OK;
}

static varve_status local_remove(vv_store *self, const char *path, varve_error *err) {
    (void)self;
    VV_CHECK(localise(&path, err));
    if (remove(path) != 0 && !means_absent(errno))
        return vv_fail_errno(err, errno, "removing %s", path);
    return VARVE_OK;
}

static varve_status local_flush(vv_store *self, const char *folder, varve_error *err) {
    (void)self;
    VV_CHECK(localise(&folder, err));
    int code = sync_folder(folder);
    return code && !means_absent(code) ? vv_fail_errno(err, code, "syncing %s", folder) : VARVE_OK;
}

static void local_end_turn(vv_store *self) {
    local_store *store = (local_store *)self;
    if (store->turn < 0)
        return;
    (void)flock(store->turn, LOCK_UN); /* a child of the caller's may share the descriptor */
    (void)close(store->turn);
    store->turn = -1;
}

static bool local_take_turn(vv_store *self, const char *folder) {
    local_store *store = (local_store *)self;
    if (store->turn < 0)
        store->turn = open(vv_path_plain(folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->turn < 0 || flock(store->turn, LOCK_EX | LOCK_NB) == 0)
        return true;
    bool held = errno == EWOULDBLOCK;
    local_end_turn(self);
    return !held;
}

static void local_close(vv_store *self) {
    local_end_turn(self);
    free(self);
}

vv_store *vv_store_local(void) {
    static const vv_store_ops ops = {
        .open = local_open,
        .read = local_read,
        .release = local_release,
        .create = local_create,
        .replace = local_replace,
        .cache = local_cache,
        .stage = local_stage,
        .publish = local_publish,
        .fetch = local_fetch,
        .list = local_list,
        .remove = local_remove,
        .close = local_close,
        .flush = local_flush,
        .take_turn = local_take_turn,
        .end_turn = local_end_turn,
    };
    local_store *store = vv_alloc(1, sizeof *store);
    *store = (local_store){{&ops}, -1};
    return &store->base;
}
