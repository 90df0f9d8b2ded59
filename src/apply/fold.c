#include "apply/fold.h"

#include "batch/row.h"

varve_status vv_index_disagrees(varve_error *err) {
    return vv_fail(err, VARVE_ECORRUPT,
                   "the key index disagrees with the table's rows: run varve repair");
}

void vv_fold_begin(vv_fold *fold, const vv_entry *entry) {
    vv_key_state state = {0};
    if (entry && entry->place.file) {
        state = (vv_key_state){.live = true,
                               .echo_is_stale = entry->row.lo & 1,
                               .row = {entry->row.hi, entry->row.lo & ~(uint64_t)1},
                               .order = entry->order};
    } else if (entry && entry->place.pos >= fold->rules->forget_before) {
        state = (vv_key_state){.deleted_at = entry->place.pos, .order = entry->order};
    }
    fold->before = fold->now = state;
    fold->stored = fold->source = NULL;
    fold->is_made = fold->touched = fold->truncated = false;
    fold->floor = fold->rules->floor;
    fold->next_truncate = 0;
}

void vv_fold_remove(vv_fold *fold) {
    if (fold->now.live)
        fold->now = (vv_key_state){.deleted_at = fold->rules->now, .order = fold->now.order};
    fold->source = NULL;
    fold->is_made = false;
}

static void apply_truncate(vv_fold *fold, const vv_truncate *truncate) {
    if (truncate->ranked) {
        if (vv_str_compare(truncate->order, fold->floor) < 0)
            return;
        fold->floor = truncate->order;
    }
    if (!fold->now.live || (truncate->ranked && vv_fold_outranks(fold, truncate->order)))
        return;
    fold->truncated = fold->before.live;
    vv_fold_remove(fold);
    if (truncate->ranked) /* the floor now does the work of a remembered delete */
        fold->now.order = (vv_str){0};
}

void vv_fold_until(vv_fold *fold, uint64_t number) {
    const vv_changes *changes = fold->rules->changes;
    for (; fold->next_truncate < changes->truncates.count; fold->next_truncate++) {
        const vv_truncate *truncate = &changes->truncates.items[fold->next_truncate];
        if (truncate->number >= number)
            break;
        apply_truncate(fold, truncate);
    }
}

vv_str vv_floor_after(const vv_changes *changes, vv_str floor) {
    for (size_t i = 0; i < changes->truncates.count; i++) {
        const vv_truncate *truncate = &changes->truncates.items[i];
        if (truncate->ranked && vv_str_compare(truncate->order, floor) > 0)
            floor = truncate->order;
    }
    return floor;
}

bool vv_fold_outranks(const vv_fold *fold, vv_str order) {
    return vv_str_compare(order, fold->now.order) < 0 || vv_str_compare(order, fold->floor) < 0;
}

varve_status vv_fold_row(vv_fold *fold, vv_str *row, varve_error *err) {
    *row = vv_buf_str(&fold->made);
    if (fold->is_made)
        return VARVE_OK;
    if (!fold->source)
        return vv_index_disagrees(err);
    vv_held held = {0};
    VV_CHECK(vv_changes_read(fold->rules->changes, fold->source->number, &fold->base, &held, err));
    *row = held.row;
    return VARVE_OK;
}

static int against_move(const void *number, const void *item) {
    uint64_t a = *(const uint64_t *)number;
    uint64_t b = ((const vv_move *)item)->number;
    return (a > b) - (a < b);
}

/* The whole row of a change that its old key has filled; else `data` is NULL. */
static vv_str moved_row(const vv_changes *changes, const vv_ticket *ticket) {
    const vv_move *move = NULL;
    if (ticket->flags & VV_MOVED_IN)
        move = bsearch(&ticket->number, changes->moves.items, changes->moves.count, sizeof *move,
                       against_move);
    return move ? move->row : (vv_str){0};
}

static varve_status put_partial(vv_fold *fold, const vv_ticket *ticket, varve_error *err) {
    const vv_rules *rules = fold->rules;
    vv_str whole = moved_row(rules->changes, ticket);
    fold->spare.len = 0;
    if (whole.data) {
        vv_buf_add(&fold->spare, whole.data, whole.len);
    } else {
        vv_str base = {"", 0};
        if (fold->now.live)
            VV_CHECK(vv_fold_row(fold, &base, err));
        else if (ticket->flags & VV_UNAVAILABLE)
            fold->unfilled++;
        vv_held held = {0};
        VV_CHECK(vv_changes_read(rules->changes, ticket->number, &fold->partial, &held, err));
        vv_row_fill(&fold->spare, rules->schema, held.row, base);
    }
    vv_buf made = fold->spare;
    fold->spare = fold->made;
    fold->made = made;
    fold->now.row = vv_row_hash(vv_buf_str(&made), rules->changes->config.seed);
    return VARVE_OK;
}

static varve_status put(vv_fold *fold, const vv_ticket *ticket, varve_error *err) {
    bool partial = ticket->flags & VV_PARTIAL;
    if (partial)
        VV_CHECK(put_partial(fold, ticket, err));
    else
        fold->now.row = ticket->row;
    fold->now.live = true;
    fold->now.deleted_at = 0;
    fold->is_made = partial;
    fold->source = partial ? NULL : ticket;
    return VARVE_OK;
}

/* The row's hash is taken afresh, since it changes when a column is written again. */
static void take_stored(vv_fold *fold, const vv_ticket *ticket) {
    fold->stored = fold->source = ticket;
    fold->before.live = fold->now.live = true;
    fold->before.row = fold->now.row = ticket->row;
    if (ticket->flags & VV_RAISES)
        fold->now.order = vv_ticket_order(ticket);
}

/* One more byte puts the order above itself, and below every greater one. */
static void erase(vv_fold *fold) {
    if (fold->now.deleted_at == UINT32_MAX)
        return;
    vv_fold_remove(fold);
    if (!fold->rules->ordered)
        return;
    fold->spare.len = 0;
    vv_buf_add(&fold->spare, fold->now.order.data, fold->now.order.len);
    if (fold->spare.len < VV_MAX_ORDER)
        vv_buf_byte(&fold->spare, 0);
    fold->now.order = vv_buf_str(&fold->spare);
    fold->now.deleted_at = UINT32_MAX;
}

static void count_stale(vv_fold *fold, const vv_ticket *ticket) {
    fold->stale += !(ticket->flags & VV_MOVED_OUT);
    if (!(ticket->flags & VV_LATEST) || !ticket->order_len)
        return;
    int64_t time_ms = 0;
    memcpy(&time_ms, &ticket->print, sizeof time_ms);
    const vv_arrived *segment = vv_changes_segment(fold->rules->changes, ticket->number);
    fold->restarted += time_ms > segment->latest_before_ms;
}

varve_status vv_fold_step(vv_fold *fold, const vv_ticket *ticket, varve_error *err) {
    if (ticket->verb == VV_STORED) {
        take_stored(fold, ticket);
        return VARVE_OK;
    }
    if (ticket->verb == VV_ERASE) {
        erase(fold);
        return VARVE_OK;
    }
    vv_fold_until(fold, ticket->number);
    vv_str order = vv_ticket_order(ticket);
    bool ranked = ticket->flags & VV_RANKED;
    bool echoes = ticket->flags & VV_ECHO;
    bool stale = ranked ? vv_fold_outranks(fold, order) : echoes && fold->now.echo_is_stale;
    fold->now.echo_is_stale = stale && ranked && echoes && fold->now.live;
    if (stale) {
        count_stale(fold, ticket);
        return VARVE_OK;
    }

    fold->touched = true;
    if (ticket->verb == VV_PUT)
        VV_CHECK(put(fold, ticket, err));
    else
        vv_fold_remove(fold);
    if ((ticket->flags & VV_RAISES) && !vv_str_equal(order, fold->now.order)) {
        fold->now.order = order;
        fold->now.deleted_at = fold->rules->now;
    }
    return VARVE_OK;
}

vv_entry vv_fold_entry(const vv_fold *fold, vv_hash key) {
    const vv_key_state *now = &fold->now;
    if (!now->live)
        return (vv_entry){.key = key, .place.pos = now->deleted_at, .order = now->order};
    return (vv_entry){
        .key = key, .row = {now->row.hi, now->row.lo | now->echo_is_stale}, .order = now->order};
}

void vv_fold_clear(vv_fold *fold) {
    vv_buf_clear(&fold->made);
    vv_buf_clear(&fold->spare);
    vv_buf_clear(&fold->base);
    vv_buf_clear(&fold->partial);
}
