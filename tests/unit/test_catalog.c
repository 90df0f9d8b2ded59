#include "support.h"

#include <sys/time.h>
#include <unistd.h>

#include "catalog/catalog.h"
#include "store/local.h"
#include "util/system.h"
#include "util/threads.h"

static varve_error err;

/* The local store, with faults. */
static struct {
    vv_store store;
    vv_store_ops ops;
    const vv_store_ops *real;
    const char *folder;
    vv_arena arena;
    int unanswered;  /* how many creates to leave without an answer */
    bool they_land;  /* whether those take effect */
    int hint_writes; /* counted only while `watch_hint` is in place */
    void (*before_hint)(void);
} rig;

static varve_status flaky_create(vv_store *self, const char *path, vv_str body,
                                 varve_error *error) {
    if (!rig.unanswered)
        return rig.real->create(self, path, body, error);
    rig.unanswered--;
    if (rig.they_land)
        (void)rig.real->create(self, path, body, error);
    return vv_fail(error, VARVE_EINDOUBT, "no answer");
}

static varve_status watch_hint(vv_store *self, const char *path, vv_str body, varve_error *error) {
    void (*interlude)(void) = rig.before_hint;
    rig.before_hint = NULL;
    rig.hint_writes++;
    if (interlude)
        interlude();
    return rig.real->replace(self, path, body, error);
}

static varve_status refuse_hint(vv_store *self, const char *path, vv_str body, varve_error *error) {
    (void)self, (void)body;
    return vv_fail(error, VARVE_EIO, "no room for %s", path);
}

static int set_up(void **state) {
    VV_OWNED(vv_store) local = vv_store_local();
    int result = make_folder(state);
    memset(&rig, 0, sizeof rig);
    rig.real = local->ops;
    rig.ops = *local->ops;
    rig.ops.create = flaky_create;
    rig.store.ops = &rig.ops;
    rig.folder = *state;
    return result;
}

static int tear_down(void **state) {
    vv_arena_clear(&rig.arena);
    return remove_folder(state);
}

static const char *path_of(const char *name) {
    return vv_arena_printf(&rig.arena, "%s/metadata/%s", rig.folder, name);
}

static void put(const char *name, const char *text) {
    assert_ok(rig.real->replace(&rig.store, path_of(name), vv_str_of(text), &err));
}

static const char *get(const char *name) {
    VV_AUTO(vv_buf) text = {0};
    assert_ok(vv_store_read_all(&rig.store, path_of(name), &text, &err));
    return vv_arena_copy(&rig.arena, text.data, text.len);
}

typedef struct {
    vv_catalog *catalog;
    vv_metadata *metadata;
} writer;

static void writer_clear(writer *w) {
    vv_metadata_close(w->metadata);
    vv_catalog_close(w->catalog);
}

static varve_status load(writer *w, varve_error *error) {
    w->catalog = vv_catalog_folder(&rig.store, rig.folder);
    varve_status status = w->catalog->ops->load(w->catalog, &w->metadata, error);
    if (status != VARVE_ENOTFOUND)
        return status;
    w->metadata = vv_metadata_new(rig.folder);
    vv_metadata_set_property(w->metadata, "trail", "");
    return VARVE_OK;
}

/* Adds a letter to a property, which so records every commit that was built on. */
static varve_status commit(writer *w, char letter, varve_error *error) {
    VV_AUTO(vv_buf) trail = {0};
    vv_buf_printf(&trail, "%s%c", vv_metadata_property(w->metadata, "trail"), letter);
    vv_metadata_set_property(w->metadata, "trail", trail.data);
    return w->catalog->ops->swap(w->catalog, w->metadata, error);
}

static void commit_all(const char *letters) {
    VV_AUTO(writer) w = {0};
    assert_ok(load(&w, &err));
    for (; *letters; letters++)
        assert_ok(commit(&w, *letters, &err));
}

static const char *trail(void) {
    VV_AUTO(writer) w = {0};
    assert_ok(load(&w, &err));
    return vv_arena_strdup(&rig.arena, vv_metadata_property(w.metadata, "trail"));
}

static void the_first_swap_creates_the_table(void **state) {
    (void)state;
    VV_AUTO(writer) w = {0};
    assert_ok(load(&w, &err));
    assert_ok(w.catalog->ops->settle(w.catalog, &err));
    assert_int_not_equal(access(path_of(""), F_OK), 0);
    commit_all("ab");
    assert_string_equal(trail(), "ab");
    assert_string_equal(get("version-hint.text"), "2");
    assert_non_null(strstr(get("v2.metadata.json"), path_of("v1.metadata.json")));
    assert_fails(commit(&w, 'x', &err), VARVE_ECONFLICT, "v1.metadata.json");
}

static void a_hint_is_only_a_hint(void **state) {
    (void)state;
    static const char *const hints[] = {"3", "1", "99", "", "0", "011", "11\n", "x", "-1", NULL};
    commit_all("abcdefghijk");
    assert_int_equal(unlink(path_of("v1.metadata.json")), 0);
    rig.ops.replace = watch_hint;
    for (size_t i = 0; i < VV_COUNT(hints); i++) {
        VV_AUTO(writer) w = {0};
        if (hints[i])
            put("version-hint.text", hints[i]);
        else
            assert_int_equal(unlink(path_of("version-hint.text")), 0);
        rig.hint_writes = 0;
        assert_ok(load(&w, &err));
        assert_string_equal(vv_metadata_property(w.metadata, "trail"), "abcdefghijk");
        assert_int_equal(rig.hint_writes, 0);
        assert_ok(w.catalog->ops->settle(w.catalog, &err));
        assert_ok(w.catalog->ops->settle(w.catalog, &err));
        assert_int_equal(rig.hint_writes, 1);
        assert_string_equal(get("version-hint.text"), "11");
    }
}

static void overtake(void) {
    commit_all("b");
}

static void an_overtaken_writer_leaves_the_hint_at_the_newest(void **state) {
    (void)state;
    rig.ops.replace = watch_hint;
    rig.before_hint = overtake;
    commit_all("a");
    assert_string_equal(trail(), "ab");
    assert_string_equal(get("version-hint.text"), "2");
}

static void a_commit_stands_without_its_hint(void **state) {
    (void)state;
    VV_AUTO(writer) w = {0};
    rig.ops.replace = refuse_hint;
    assert_ok(load(&w, &err));
    assert_ok(commit(&w, 'a', &err));
    assert_string_equal(trail(), "a");
    assert_fails(w.catalog->ops->settle(w.catalog, &err), VARVE_EIO, "version-hint.text");
}

static void a_write_without_an_answer_is_looked_up(void **state) {
    (void)state;
    VV_AUTO(writer) late = {0};
    VV_AUTO(writer) unlucky = {0};
    assert_ok(load(&late, &err));
    rig.unanswered = 2;
    commit_all("a");
    rig.unanswered = 1;
    rig.they_land = true;
    commit_all("b");
    rig.unanswered = 1;
    assert_fails(commit(&late, 'x', &err), VARVE_ECONFLICT, "another writer");
    rig.unanswered = 100;
    rig.they_land = false;
    assert_ok(load(&unlucky, &err));
    assert_fails(commit(&unlucky, 'y', &err), VARVE_EINDOUBT, "no answer");
    assert_string_equal(trail(), "ab");
}

static void a_freed_name_is_not_taken_again(void **state) {
    (void)state;
    VV_AUTO(writer) slow = {0};
    commit_all("a");
    assert_ok(load(&slow, &err));
    commit_all("bc");
    assert_int_equal(unlink(path_of("v1.metadata.json")), 0);
    assert_int_equal(unlink(path_of("v2.metadata.json")), 0);
    assert_fails(commit(&slow, 'x', &err), VARVE_ECONFLICT, "removed");
}

static void assert_unusable(varve_status status, const char *fragment) {
    VV_AUTO(writer) w = {0};
    assert_fails(load(&w, &err), status, fragment);
}

static void a_doubtful_folder_is_neither_empty_nor_older(void **state) {
    (void)state;
    commit_all("a");
    put("v2.gz.metadata.json", "");
    assert_unusable(VARVE_ECORRUPT, "compressed");
    put("v2.metadata.json", "{\"format-ver");
    assert_unusable(VARVE_ECORRUPT, "v2.metadata.json cannot be read");
    assert_int_equal(unlink(path_of("v1.metadata.json")), 0);
    assert_int_equal(unlink(path_of("v2.metadata.json")), 0);
    assert_int_equal(unlink(path_of("v2.gz.metadata.json")), 0);
    assert_unusable(VARVE_ECORRUPT, "v1.metadata.json is missing");
    put("00001-abc.metadata.json", "{}");
    assert_unusable(VARVE_EUSAGE, "another catalog");
}

static varve_upkeep tidy(vv_tidying how) {
    VV_AUTO(writer) w = {0};
    varve_upkeep done = {0};
    assert_ok(load(&w, &err));
    assert_ok(w.catalog->ops->tidy(w.catalog, &how, &done, &err));
    return done;
}

static const char *version_name(int version) {
    return vv_arena_printf(&rig.arena, "v%d.metadata.json", version);
}

/* For each of the first twelve versions: whole, empty, or "-" for gone. */
static const char *versions(void) {
    char *shown = VV_NEW(&rig.arena, char, 13);
    for (int i = 0; i < 12; i++) {
        const char *name = version_name(i + 1);
        shown[i] = "-ew"[access(path_of(name), F_OK) == 0 ? 1 + (*get(name) != 0) : 0];
    }
    return shown;
}

static void age(int version, int64_t ms) {
    struct timeval then = {.tv_sec = (vv_now_ms() - ms) / 1000};
    assert_int_equal(utimes(path_of(version_name(version)), (struct timeval[]){then, then}), 0);
}

static void contents_go_soon_and_names_late_and_in_order(void **state) {
    (void)state;
    commit_all("abcdefghijkl");
    assert_true(tidy((vv_tidying){.keep = 2, .dry_run = true}).bytes_removed > 0);
    assert_string_equal(versions(), "wwwwwwwwwwww");
    put("version-hint.text", "1");
    (void)tidy((vv_tidying){.keep = 6});
    assert_string_equal(versions(), "eeeeewwwwwww");
    assert_string_equal(get("version-hint.text"), "12");

    for (int version = 1; version <= 12; version++)
        age(version, VV_ABANDONED_MS + (version == 3 ? -60000 : 60000));
    assert_int_equal(tidy((vv_tidying){2, .thorough = true}).files_removed, 2);
    assert_string_equal(versions(), "--eeeeeeewww");
    for (int version = 3; version <= 12; version++)
        age(version, 2 * VV_ABANDONED_MS);
    (void)tidy((vv_tidying){0, .thorough = true});
    assert_string_equal(versions(), "-----------w");
    assert_string_equal(trail(), "abcdefghijkl");
}

static void an_emptied_name_is_still_taken(void **state) {
    (void)state;
    VV_AUTO(writer) slow = {0};
    commit_all("a");
    assert_ok(load(&slow, &err));
    commit_all("bc");
    (void)tidy((vv_tidying){0});
    assert_fails(commit(&slow, 'x', &err), VARVE_ECONFLICT, "another writer");
    rig.unanswered = 1;
    assert_fails(commit(&slow, 'x', &err), VARVE_EINDOUBT, "may or may not");
}

/* The look for a gzipped version is the last thing that a load does before it reads. */
static varve_status overtaken_open(vv_store *self, const char *path, vv_object **out,
                                   varve_error *error) {
    if (strstr(path, ".gz.")) {
        rig.ops.open = rig.real->open;
        commit_all("bc");
        (void)tidy((vv_tidying){0});
    }
    return rig.real->open(self, path, out, error);
}

static void a_version_emptied_under_a_reader_is_no_damage(void **state) {
    (void)state;
    commit_all("a");
    rig.ops.open = overtaken_open;
    assert_string_equal(trail(), "abc");
    put("v3.metadata.json", "");
    assert_unusable(VARVE_ECORRUPT, "v3.metadata.json");
}

static varve_status commit_until_won(void *context, size_t task, unsigned worker,
                                     varve_error *error) {
    (void)context, (void)worker;
    varve_status status = VARVE_ECONFLICT;
    while (status == VARVE_ECONFLICT) {
        VV_AUTO(writer) w = {0};
        VV_CHECK(load(&w, error));
        status = commit(&w, (char)('a' + task), error);
    }
    return status;
}

static void racing_writers_lose_nothing(void **state) {
    (void)state;
    assert_ok(vv_parallel(26, 6, commit_until_won, NULL, &err));
    const char *letters = trail();
    assert_int_equal(strlen(letters), 26);
    assert_int_equal(strspn("abcdefghijklmnopqrstuvwxyz", letters), 26);
    assert_string_equal(get("version-hint.text"), "26");
}

#define rig_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(the_first_swap_creates_the_table),
        rig_test(a_hint_is_only_a_hint),
        rig_test(an_overtaken_writer_leaves_the_hint_at_the_newest),
        rig_test(a_commit_stands_without_its_hint),
        rig_test(a_write_without_an_answer_is_looked_up),
        rig_test(a_freed_name_is_not_taken_again),
        rig_test(a_doubtful_folder_is_neither_empty_nor_older),
        rig_test(contents_go_soon_and_names_late_and_in_order),
        rig_test(an_emptied_name_is_still_taken),
        rig_test(a_version_emptied_under_a_reader_is_no_damage),
        rig_test(racing_writers_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
