/* One worker's use of the delete rule. Asking the SQL engine costs the same for one row as for a
 * thousand, so changes wait for their answer, and the usual few inputs are answered from memory. */
#pragma once

#include "change/changes.h"
#include "sql/condition.h"

enum { VV_REMEMBERED_ANSWERS = 16 };

typedef struct {
    vv_str tested;
    bool deletes;
} vv_answer;

/* Zero, with the first four members set, is ready. */
typedef struct {
    vv_condition *condition;
    const vv_field *schema;
    vv_changes *changes;
    unsigned worker;

    vv_answer answers[VV_REMEMBERED_ANSWERS];
    size_t answer_count;
    vv_arena remembered, waiting;
    VV_VEC(vv_str) rows;
    VV_VEC(size_t) handles;
} vv_delete_rule;

/* NULL if the answer for this packed row is not known. */
const vv_answer *vv_delete_rule_recall(const vv_delete_rule *rule, vv_str tested);
VV_MUST_USE varve_status vv_delete_rule_ask(vv_delete_rule *rule, vv_str tested, bool *deletes,
                                            varve_error *err);
/* The change with that handle becomes a delete, if it is one, when the rule is next settled. */
void vv_delete_rule_defer(vv_delete_rule *rule, vv_str tested, size_t handle);
VV_MUST_USE varve_status vv_delete_rule_settle(vv_delete_rule *rule, varve_error *err);
void vv_delete_rule_clear(vv_delete_rule *rule);
