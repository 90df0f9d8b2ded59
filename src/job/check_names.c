/* A name in an option that no column has is either mistyped or ahead of the input. Where the input
 * has a name much like it, or must have all the columns, it is taken as mistyped. */
#include "job/sql/transforming.h"

typedef struct {
    vv_attempt *attempt;
    vv_columns *columns;
    vv_problems *problems;
    bool complete; /* every input showed all its columns in a header */
} checking;

static bool is_known(const checking *self, const char *name) {
    return vv_columns_find(self->columns, name) ||
           vv_sighted(&self->attempt->seen, self->columns, name);
}

static void check(const checking *self, const char *flag, const char *name, bool must_exist) {
    if (is_known(self, name))
        return;
    vv_names shown = vv_sighted_columns(&self->attempt->seen);
    const char *hint = vv_columns_hint(self->columns, name, shown);
    if (*hint || must_exist)
        vv_problem(self->problems, "%s: the input has no column %s%s%s", flag,
                   vv_show_name(name).text, *hint ? hint : "; it has ",
                   *hint ? "" : vv_names_shown(shown, &self->columns->arena));
    else
        vv_columns_tell(self->columns, "%s names %s, which the input does not have", flag,
                        vv_show_name(name).text);
}

static void check_all(const checking *self, const char *flag, vv_names names, bool must_exist) {
    for (size_t i = 0; i < names.count; i++)
        check(self, flag, names.items[i], must_exist);
}

static void check_nulls(const checking *self, vv_names nulls) {
    for (size_t i = 0; i < nulls.count; i++) {
        const char *text = nulls.items[i];
        size_t len = strcspn(text, "=");
        if (len && text[len])
            check(self, "--null", vv_arena_copy(&self->columns->arena, text, len), false);
    }
}

/* The user has vouched for a declared name by declaring the one that it resembles too. */
static bool resembles_undeclared(const checking *self, const char *name) {
    vv_names shown = vv_sighted_columns(&self->attempt->seen);
    const char *near = vv_name_nearest(name, shown.items, shown.count);
    const vv_slot *slot = near ? vv_columns_find(self->columns, near) : NULL;
    return slot && slot->field.origin != VV_DECLARED;
}

static varve_status add_declared(const checking *self, varve_error *err) {
    vv_columns *columns = self->columns;
    bool must_exist = self->complete && self->attempt->intake.needs_all_columns;
    for (size_t i = 0; i < columns->declared.count; i++) {
        const vv_field *field = &columns->declared.children[i];
        if (vv_columns_find(columns, field->name) || vv_columns_ignores(columns, field->name))
            continue;
        if (!is_known(self, field->name) && (must_exist || resembles_undeclared(self, field->name)))
            check(self, "--schema", field->name, true);
        else
            VV_CHECK(vv_columns_add(columns, field->name, field, err));
    }
    return VARVE_OK;
}

/* Rows that were meant as deletes would otherwise be stored without a word. */
static void check_condition(const checking *self) {
    const vv_job *job = self->attempt->job;
    vv_names tested = self->columns->condition;
    if (job->options->delete_when)
        check_all(self, "--delete-when", tested, self->complete && !vv_compares(job));
    for (size_t i = 0; i < tested.count && self->complete && !vv_compares(job); i++)
        if (!vv_sighted(&self->attempt->seen, self->columns, tested.items[i]))
            vv_columns_tell(self->columns,
                            "the input has no column %s, so the delete rule takes it as NULL",
                            vv_show_name(tested.items[i]).text);
}

varve_status vv_check_names(vv_attempt *attempt, varve_error *err) {
    const varve_options *options = attempt->job->options;
    vv_columns *columns = &attempt->columns;
    const vv_settings *settings = &columns->settings;
    VV_AUTO(vv_problems) problems = {0};
    checking self = {attempt, columns, &problems, !attempt->intake.own_layouts};
    if (!attempt->seen.columns.count)
        return VARVE_OK;
    if (!settings->key.count && !columns->keyless)
        vv_problem(
            &problems,
            "a new table needs --key, with the columns that identify a row; the input has %s",
            vv_names_shown(vv_sighted_columns(&attempt->seen), &columns->arena));
    VV_CHECK(add_declared(&self, err));
    check_all(&self, "--key", settings->key, true);
    check_all(&self, "--order-by", settings->order_by, true);
    if (columns->edges)
        check(&self, "--on", settings->window_on, true);
    check_all(&self, "--exclude", options->exclude, false);
    check_nulls(&self, options->nulls);
    check_condition(&self);
    for (size_t i = 0; i < options->renames.count; i += 2)
        check(&self, "--rename", options->renames.items[i], false);
    VV_CHECK(vv_problems_status(&problems, VARVE_EUSAGE, err));
    return vv_columns_freeze(columns, err);
}

/* The CDC tool whose messages have the members that the input showed, or NULL. Names that the
 * table has too are the user's own. */
static const char *envelope_shown(vv_attempt *attempt) {
    static const struct {
        const char *tool, *members[5];
    } signs[] = {
        {"Debezium", {"op", "after", "source"}},
        {"Debezium", {"op", "before", "after"}},
        {"Debezium", {"schema", "payload"}},
        {"Canal", {"table", "type", "data", "isDdl"}},
        {"Maxwell", {"database", "table", "type", "data"}},
        {"GoldenGate", {"table", "op_type", "after"}},
    };
    const vv_columns *columns = &attempt->columns;
    for (size_t i = 0; i < VV_COUNT(signs); i++) {
        const char *const *member = signs[i].members;
        bool known = true;
        for (; *member && vv_sighted(&attempt->seen, columns, *member); member++) {
            const vv_slot *slot = vv_columns_find(columns, *member);
            known &= slot && slot->source >= 0;
        }
        if (!*member && !known)
            return signs[i].tool;
    }
    return NULL;
}

void vv_suggest_upsert(vv_attempt *attempt, varve_error *err) {
    vv_attempt *input = vv_input_side(attempt);
    if (!err || !vv_compares(attempt->job) || !input->seen.columns.count)
        return;
    const char *tool = envelope_shown(input);
    if (tool)
        vv_error_set(err,
                     "the input looks like %s's change events, which varve upsert applies; as a "
                     "dump, each event is taken for a row\n%s",
                     tool, err->message);
}
