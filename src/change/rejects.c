#include "change/rejects.h"

#include <inttypes.h>

#include "util/text.h"

enum { COUNTED_PAST_LIMIT = 10000, SHOWN_FIRST = 3, SHOWN = 8 };

varve_status vv_rejects_add(vv_rejects *rejects, const vv_reject *reject, varve_error *err) {
    pthread_mutex_lock(&rejects->lock);
    vv_arena *arena = &rejects->arena;
    vv_reject own = *reject;
    vv_letter *letter = &own.letter;
    bool kept = rejects->all.count < rejects->allowed;
    letter->record = vv_str_copy(arena, kept ? letter->record : (vv_str){"", 0});
    letter->reason = own.column ? vv_arena_printf(arena, "column %s: %s",
                                                  vv_show_name(own.column).text, letter->reason)
                                : vv_arena_strdup(arena, letter->reason);
    own.column = own.column ? vv_arena_strdup(arena, own.column) : NULL;
    VV_PUSH(rejects->all, own);
    rejects->gave_up |= !kept && rejects->all.count - rejects->allowed >= COUNTED_PAST_LIMIT;
    bool gave_up = rejects->gave_up;
    pthread_mutex_unlock(&rejects->lock);
    return gave_up ? vv_fail(err, VARVE_EREFUSED, "too many bad records") : VARVE_OK;
}

static int by_place(const void *left, const void *right) {
    const vv_reject *a = left;
    const vv_reject *b = right;
    if (a->input != b->input)
        return a->input < b->input ? -1 : 1;
    return (a->letter.line > b->letter.line) - (a->letter.line < b->letter.line);
}

void vv_rejects_sort(vv_rejects *rejects) {
    if (rejects->all.count)
        qsort(rejects->all.items, rejects->all.count, sizeof(vv_reject), by_place);
}

static bool same_column(const vv_reject *a, const vv_reject *b) {
    return a->column && b->column ? strcmp(a->column, b->column) == 0 : a->column == b->column;
}

/* Shows the first few, and then the first for each other column, since each may need its flag. */
void vv_rejects_problems(vv_rejects *rejects, vv_problems *problems) {
    size_t count = rejects->all.count;
    if (count <= rejects->allowed)
        return;
    vv_rejects_sort(rejects);
    const vv_reject *shown[SHOWN];
    size_t shown_count = 0;
    for (size_t i = 0; i < count && shown_count < SHOWN; i++) {
        const vv_reject *reject = &rejects->all.items[i];
        bool again = false;
        for (size_t n = 0; n < shown_count && i >= SHOWN_FIRST; n++)
            again |= same_column(shown[n], reject);
        if (again)
            continue;
        shown[shown_count++] = reject;
        vv_problem(problems, "%s, %s %" PRIu64 "%s %s", reject->letter.input,
                   reject->in_rows ? "row" : "line", reject->letter.line,
                   reject->column ? "," : ":", reject->letter.reason);
    }
    if (rejects->gave_up)
        vv_problem(problems,
                   "over %zu bad records; --max-errors N keeps up to N of them as dead letters",
                   count - 1);
    else
        vv_problem(problems, "%zu bad record%s; --max-errors %zu keeps %s and loads the rest",
                   count, vv_plural(count), count,
                   count == 1 ? "it as a dead letter" : "them as dead letters");
}

void vv_rejects_clear(vv_rejects *rejects) {
    free(rejects->all.items);
    vv_arena_clear(&rejects->arena);
    pthread_mutex_destroy(&rejects->lock);
}
