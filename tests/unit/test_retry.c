#include "support.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "catalog/catalog.h"
#include "commit/retry.h"
#include "store/local.h"

static varve_error err;

static time_t skipped_seconds;

/* Takes the place of the C library's, so that a minute passes at once. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += skipped_seconds;
    return result;
}

/* Each letter of the script is an attempt: Conflict, Io failure, a Mishap while the table moves on,
 * a Nested call that takes the next letters, or a Win. A "+" before one lets 40 seconds pass. */
typedef struct {
    vv_work work;
    const char *script;
    vv_buf turns; /* for each attempt, "t" if others were kept out, else "-" */
} rig;

static void rig_clear(rig *self) {
    vv_buf_clear(&self->turns);
    vv_report_clear(&self->work.report);
}

static void move_on(const char *location) {
    VV_OWNED(vv_store) store = vv_store_local();
    VV_OWNED(vv_catalog) catalog = vv_catalog_folder(store, location);
    VV_OWNED(vv_metadata) metadata = NULL;
    if (catalog->ops->load(catalog, &metadata, &err) == VARVE_ENOTFOUND)
        metadata = vv_metadata_new(location);
    assert_ok(catalog->ops->swap(catalog, metadata, &err));
}

static bool turn_is_held(const char *location) {
    VV_OWNED(vv_store) store = vv_store_local();
    return !store->ops->take_turn(store, location);
}

static varve_status act(void *context, varve_error *error) {
    rig *self = context;
    vv_buf_byte(&self->turns, turn_is_held(self->work.location) ? 't' : '-');
    for (; *self->script == '+'; self->script++)
        skipped_seconds += 40;
    char step = *self->script++;
    if (step == 'M')
        move_on(self->work.location);
    if (step == 'N')
        return vv_patiently(&self->work, act, self, error);
    if (step == 'W')
        return VARVE_OK;
    return vv_fail(error, step == 'C' ? VARVE_ECONFLICT : VARVE_EIO, "as scripted");
}

static void check(const char *location, const char *script, varve_status status,
                  const char *turns) {
    VV_AUTO(rig) self = {{location, .report = {VV_REPORT_INIT}}, script};
    move_on(location);
    assert_int_equal(vv_patiently(&self.work, act, &self, &err), status);
    assert_string_equal(vv_buf_cstr(&self.turns), turns);
    assert_false(turn_is_held(location) || self.work.contest.has_turn);
}

static void only_a_loser_takes_the_turn(void **state) {
    check(*state, "W", VARVE_OK, "-");
    check(*state, "CCW", VARVE_OK, "-tt");
}

static void a_call_inside_an_attempt_shares_its_turn(void **state) {
    check(*state, "CNCW", VARVE_OK, "-ttt");
    check(*state, "NCW", VARVE_OK, "--t");
}

static void a_failure_is_a_loss_only_while_the_table_moves_on(void **state) {
    check(*state, "I", VARVE_EIO, "-");
    check(*state, "MW", VARVE_OK, "-t");
    check(*state, "MI", VARVE_EIO, "-t");
    check(*state, "MMMMM", VARVE_EIO, "-tttt");
}

static void a_loser_gives_up_after_a_minute_and_so_does_its_caller(void **state) {
    check(*state, "++C+CW", VARVE_OK, "-tt");
    check(*state, "NCC++CW", VARVE_ECONFLICT, "--tt");
    assert_non_null(strstr(err.message, "for a minute"));
}

static void an_attempt_of_over_a_day_cannot_commit(void **state) {
    move_on(*state);
    VV_OWNED(vv_store) store = vv_store_local();
    VV_OWNED(vv_catalog) catalog = vv_catalog_folder(store, *state);
    VV_OWNED(vv_metadata) metadata = NULL;
    assert_ok(catalog->ops->load(catalog, &metadata, &err));
    skipped_seconds += VV_ATTEMPT_LIMIT_MS / 1000 + 1;
    assert_fails(catalog->ops->swap(catalog, metadata, &err), VARVE_ECONFLICT, "over a day");
}

static bool skip_ahead(void *context, const varve_progress *progress) {
    (void)progress;
    skipped_seconds += 25;
    ++*(int *)context;
    return true;
}

static void a_stuck_holder_is_waited_for_once(void **state) {
    int calls = 0;
    VV_AUTO(rig) self = {{*state, .report = {skip_ahead, &calls, VV_REPORT_INIT}}, "CWW"};
    VV_OWNED(vv_store) holder = vv_store_local();
    assert_true(holder->ops->take_turn(holder, *state));
    assert_ok(vv_patiently(&self.work, act, &self, &err));
    assert_ok(vv_patiently(&self.work, act, &self, &err));
    assert_int_equal(calls, 3);
}

static bool stop_at_third(void *context, const varve_progress *progress) {
    assert_string_equal(progress->stage, "waiting for another writer");
    return ++*(int *)context < 3;
}

static void a_wait_can_be_cancelled(void **state) {
    int calls = 0;
    VV_AUTO(rig) self = {{*state, .report = {stop_at_third, &calls, VV_REPORT_INIT}}, "W"};
    VV_OWNED(vv_store) holder = vv_store_local();
    assert_true(holder->ops->take_turn(holder, *state));
    assert_fails(vv_patiently(&self.work, act, &self, &err), VARVE_ECANCELLED, "stopped");
    assert_int_equal(self.turns.len, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(only_a_loser_takes_the_turn),
        folder_test(a_call_inside_an_attempt_shares_its_turn),
        folder_test(a_failure_is_a_loss_only_while_the_table_moves_on),
        folder_test(a_loser_gives_up_after_a_minute_and_so_does_its_caller),
        folder_test(an_attempt_of_over_a_day_cannot_commit),
        folder_test(a_stuck_holder_is_waited_for_once),
        folder_test(a_wait_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
