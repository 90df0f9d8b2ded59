#include "change/delete_rule.h"

enum { MAX_REMEMBERED_BYTES = 64 };

const vv_answer *vv_delete_rule_recall(const vv_delete_rule *rule, vv_str tested) {
    for (size_t i = 0; i < rule->answer_count; i++)
        if (vv_str_equal(rule->answers[i].tested, tested))
            return &rule->answers[i];
    return NULL;
}

static void remember(vv_delete_rule *rule, vv_str tested, bool deletes) {
    if (rule->answer_count < VV_REMEMBERED_ANSWERS && tested.len <= MAX_REMEMBERED_BYTES &&
        !vv_delete_rule_recall(rule, tested))
        rule->answers[rule->answer_count++] =
            (vv_answer){vv_str_copy(&rule->remembered, tested), deletes};
}

varve_status vv_delete_rule_ask(vv_delete_rule *rule, vv_str tested, bool *deletes,
                                varve_error *err) {
    const vv_answer *known = vv_delete_rule_recall(rule, tested);
    *deletes = known && known->deletes;
    if (known)
        return VARVE_OK;
    VV_CHECK(vv_condition_test(rule->condition, rule->schema, &tested, 1, deletes, err));
    remember(rule, tested, *deletes);
    return VARVE_OK;
}

void vv_delete_rule_defer(vv_delete_rule *rule, vv_str tested, size_t handle) {
    VV_PUSH(rule->rows, vv_str_copy(&rule->waiting, tested));
    VV_PUSH(rule->handles, handle);
}

varve_status vv_delete_rule_settle(vv_delete_rule *rule, varve_error *err) {
    size_t count = rule->rows.count;
    if (!count)
        return VARVE_OK;
    bool *deletes = VV_NEW(&rule->waiting, bool, count);
    VV_CHECK(
        vv_condition_test(rule->condition, rule->schema, rule->rows.items, count, deletes, err));
    for (size_t i = 0; i < count; i++) {
        remember(rule, rule->rows.items[i], deletes[i]);
        if (deletes[i])
            vv_changes_make_remove(rule->changes, rule->worker, rule->handles.items[i]);
    }
    rule->rows.count = rule->handles.count = 0;
    vv_arena_reset(&rule->waiting);
    return VARVE_OK;
}

void vv_delete_rule_clear(vv_delete_rule *rule) {
    vv_arena_clear(&rule->remembered);
    vv_arena_clear(&rule->waiting);
    free(rule->rows.items);
    free(rule->handles.items);
    *rule = (vv_delete_rule){rule->condition, rule->schema, rule->changes, rule->worker};
}
