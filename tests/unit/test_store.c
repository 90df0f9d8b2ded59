#include "support.h"

#include <unistd.h>

#include "store/local.h"
#include "util/threads.h"

static varve_error err;

static void assert_holds(vv_store *store, const char *path, const char *text) {
    VV_AUTO(vv_buf) body = {0};
    assert_ok(vv_store_read_all(store, path, &body, &err));
    assert_string_equal(vv_buf_cstr(&body), text);
}

static const char *canonical_of(vv_arena *arena, const char *location) {
    VV_OWNED(vv_store) store = NULL;
    const char *canonical = NULL;
    assert_ok(vv_store_open(location, arena, &store, &canonical, &err));
    return canonical;
}

static void spellings_of_a_folder_agree(void **state) {
    VV_AUTO(vv_arena) arena = {0};
    const char *root = canonical_of(&arena, *state);
    assert_int_equal(mkdir(vv_arena_printf(&arena, "%s/real", root), 0777), 0);
    assert_int_equal(symlink("real", vv_arena_printf(&arena, "%s/link", root)), 0);
    const char *expected = vv_arena_printf(&arena, "%s/real/a b/t", root);
    static const char *const spellings[] = {"%s/link/a b/t/", "%s//new/../link/./a b/t",
                                            "file:%s/real/a b/t", "file://%s/link/a%%20b/t",
                                            "file://localhost%s/real/a%%20b/t"};
    for (size_t i = 0; i < VV_COUNT(spellings); i++)
        assert_string_equal(canonical_of(&arena, vv_arena_printf(&arena, spellings[i], root)),
                            expected);
    assert_int_equal(chdir(root), 0);
    assert_string_equal(canonical_of(&arena, "link/a b/t"), expected);
    assert_int_equal(chdir("/"), 0);
    assert_string_equal(canonical_of(&arena, expected + 1), expected);
    assert_int_not_equal(access(expected, F_OK), 0);
}

static void unusable_locations_are_refused(void **state) {
    VV_AUTO(vv_arena) arena = {0};
    vv_store *store = NULL;
    const char *canonical = NULL;
    assert_fails(vv_store_open("ftp://x/t", &arena, &store, &canonical, &err), VARVE_EUSAGE, "ftp");
    assert_fails(vv_store_open("file://x/t", &arena, &store, &canonical, &err), VARVE_EUSAGE,
                 "file:///");
    assert_fails(vv_store_open("", &arena, &store, &canonical, &err), VARVE_EUSAGE, "empty");
    assert_fails(vv_store_open("/", &arena, &store, &canonical, &err), VARVE_EUSAGE, "root");
    assert_fails(vv_store_open("/\xff", &arena, &store, &canonical, &err), VARVE_EUSAGE, "UTF-8");
    const char *link = vv_arena_printf(&arena, "%s/link", (char *)*state);
    assert_int_equal(symlink("nowhere", link), 0);
    assert_fails(vv_store_open(link, &arena, &store, &canonical, &err), VARVE_EIO, "is a link");
}

static void create_never_overwrites_and_replace_does(void **state) {
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_store) store = vv_store_local();
    const char *path = vv_arena_printf(&arena, "%s/a/b/file", (char *)*state);
    assert_ok(store->ops->create(store, path, vv_str_of("one"), &err));
    assert_fails(store->ops->create(store, path, vv_str_of("two"), &err), VARVE_ECONFLICT, path);
    assert_holds(store, vv_arena_printf(&arena, "file://%s", path), "one");
    assert_ok(store->ops->replace(store, path, vv_str_of("three"), &err));
    assert_holds(store, vv_arena_printf(&arena, "file:%s", path), "three");

    VV_OWNED(vv_object) object = NULL;
    char bytes[4] = {0};
    assert_ok(store->ops->open(store, path, &object, &err));
    assert_ok(store->ops->read(object, 2, bytes, 3, &err));
    assert_string_equal(bytes, "ree");
    assert_fails(store->ops->read(object, 3, bytes, 3, &err), VARVE_ECORRUPT, "cut short");
    assert_int_equal(truncate(path, 1), 0);
    assert_fails(store->ops->read(object, 2, bytes, 3, &err), VARVE_ECORRUPT, "has 1 bytes");
}

static void files_are_staged_listed_and_removed(void **state) {
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_store) store = vv_store_local();
    const char *folder = vv_arena_printf(&arena, "%s/data", (char *)*state);
    const char *path = vv_arena_printf(&arena, "%s/7/rows", folder);
    const char *local = NULL;
    vv_listed *found = NULL;
    size_t count = 1;
    assert_ok(store->ops->list(store, folder, &arena, &found, &count, &err));
    assert_int_equal(count, 0);
    assert_fails(store->ops->fetch(store, path, &arena, &local, &err), VARVE_ENOTFOUND, path);
    assert_ok(store->ops->stage(store, path, &arena, &local, &err));
    assert_fails(store->ops->publish(store, path, local, &err), VARVE_EIO, path);
    assert_ok(store->ops->replace(store, local, vv_str_of("rows"), &err));
    assert_ok(store->ops->publish(store, path, local, &err));
    assert_holds(store, path, "rows");

    const char *first = vv_arena_printf(&arena, "%s/0", folder);
    assert_ok(store->ops->create(store, first, vv_str_of("abc"), &err));
    assert_ok(store->ops->list(store, folder, &arena, &found, &count, &err));
    assert_int_equal(count, 2);
    assert_string_equal(found[0].path, first);
    assert_true(found[0].size == 3 && !found[0].folder && found[1].folder);
    assert_fails(store->ops->remove(store, found[1].path, &err), VARVE_EIO, "not empty");
    assert_ok(store->ops->remove(store, path, &err));
    assert_ok(store->ops->remove(store, path, &err));
    assert_ok(store->ops->remove(store, found[1].path, &err));
    assert_fails(store->ops->remove(store, "relative", &err), VARVE_EIO, "not an absolute");
}

typedef struct {
    vv_store *store;
    const char *path;
    varve_status results[8];
} race;

static varve_status run_in_race(void *context, size_t task, unsigned worker, varve_error *error) {
    (void)worker;
    race *r = context;
    char body = (char)('0' + task);
    r->results[task] = r->store->ops->create(r->store, r->path, (vv_str){&body, 1}, error);
    return VARVE_OK;
}

static void one_racing_create_wins(void **state) {
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_store) store = vv_store_local();
    race r = {store, vv_arena_printf(&arena, "%s/a/b/c/prize", (char *)*state)};
    assert_ok(vv_parallel(8, 8, run_in_race, &r, &err));
    int losers = 0;
    for (int i = 0; i < 8; i++) {
        if (r.results[i] == VARVE_ECONFLICT)
            losers++;
        else
            assert_holds(store, r.path, vv_arena_printf(&arena, "%d", i));
    }
    assert_int_equal(losers, 7);
}

static void a_moved_table_is_found_in_its_new_place(void **state) {
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_store) store = vv_store_local();
    const char *from = vv_arena_printf(&arena, "%s/t", (char *)*state);
    const char *to = vv_arena_printf(&arena, "%s/t/inner", (char *)*state);
    VV_OWNED(vv_store) moved = vv_store_moved(store, vv_arena_printf(&arena, "file:%s/", from), to);
    const char *old_path = vv_arena_printf(&arena, "%s/x", from);
    const char *new_path = vv_arena_printf(&arena, "%s/x", to);
    const char *beside = vv_arena_printf(&arena, "%s2/x", from);
    assert_ok(moved->ops->create(moved, old_path, vv_str_of("x"), &err));
    assert_ok(moved->ops->create(moved, beside, vv_str_of("y"), &err));
    assert_holds(store, new_path, "x");
    assert_holds(store, beside, "y");
    assert_holds(moved, new_path, "x");
    assert_holds(moved, vv_arena_printf(&arena, "file://%s", old_path), "x");
    vv_listed *found = NULL;
    size_t count = 0;
    assert_ok(moved->ops->list(moved, from, &arena, &found, &count, &err));
    assert_int_equal(count, 1);
    assert_string_equal(found[0].path, old_path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(spellings_of_a_folder_agree),
        folder_test(unusable_locations_are_refused),
        folder_test(create_never_overwrites_and_replace_does),
        folder_test(files_are_staged_listed_and_removed),
        folder_test(one_racing_create_wins),
        folder_test(a_moved_table_is_found_in_its_new_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
