#include "apply/fold.h"

#include "batch/row.h"

varve_status vv_index_disagrees(varve_error *err) {
    return vv_fail(err, VARVE_ECORRUPT,
                   "the key index disagrees with the table's rows: run varve repair");
}

static vv_key_state state_of(const vv_entry *entry) {
    if (!entry->place.file)
        return (vv_key_state){.deleted_at = entry->place.pos, .order = entry->order};
    return (vv_key_state){.live = true,
                          .echo_is_stale = entry->row.lo & 1,
                          .row = {entry->row.hi, entry->row.lo & ~(uint64_t)1},
                          .order = entry->order};
}

void vv_fold_begin(vv_fold *fold, const vv_entry *entry) {
    bool known = entry && (entry->place.file || entry->place.pos >= fold->rules->forget_before);
    /* Not copied one from the other, which would wait for the stores. */
    fold->before = known ? state_of(entry) : (vv_key_state){0};
    fold->now = known ? state_of(entry) : (vv_key_state){0};
    fold->place = entry ? entry->place : (vv_place){0};
    fold->stored = fold->source = NULL;
    fold->is_made = fold->touched = fold->truncated = false;
    fold->floor = fold->rules->floor;
    fold->next_truncate = 0;
    fold->order_ms = fold->rules->changes->config.source_time_ms;
}

static vv_whereabouts whereabouts(const vv_fold *fold) {
    return (vv_whereabouts){fold->is_made ? vv_buf_str(&fold->made) : (vv_str){0}, fold->source,
                            fold->place};
}

static void remove_row(vv_fold *fold) {
    if (fold->now.live)
        fold->now = (vv_key_state){.deleted_at = fold->rules->now, .order = fold->now.order};
    fold->source = NULL;
    fold->is_made = false;
}

static void sweep(vv_fold *fold, size_t truncate) {
    if (fold->scribe && fold->now.live)
        vv_note_swept(fold->scribe, truncate, whereabouts(fold));
    remove_row(fold);
}

void vv_fold_remove(vv_fold *fold) {
    sweep(fold, fold->rules->changes->truncates.count);
}

static void delete_by(vv_fold *fold, const vv_ticket *ticket) {
    if (fold->scribe && fold->now.live)
        vv_note_delete(fold->scribe, ticket, whereabouts(fold));
    remove_row(fold);
}

/* One that is delivered again spares the rows that have no position: a dump may have loaded them
 * since, and the log cannot have. */
static void apply_truncate(vv_fold *fold, const vv_truncate *truncate) {
    vv_str position = truncate->position;
    bool ranks = position.len && !fold->rules->by_columns;
    int age = position.len ? vv_str_compare(position, fold->floor) : 1;
    if (age < 0 || (age == 0 && !(ranks && fold->now.order.len)))
        return;
    if (position.len)
        fold->floor = position;
    if (!fold->now.live || (ranks && vv_fold_outranks(fold, position)))
        return;
    fold->truncated = fold->before.live;
    sweep(fold, fold->next_truncate);
    if (ranks) /* the floor now does the work of a remembered delete */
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
        if (vv_str_compare(truncate->position, floor) > 0)
            floor = truncate->position;
    }
    return floor;
}

bool vv_fold_outranks(const vv_fold *fold, vv_str order) {
    return vv_str_compare(order, fold->now.order) < 0 ||
           (!fold->rules->by_columns && vv_str_compare(order, fold->floor) < 0);
}

bool vv_fold_is_stale(const vv_fold *fold, const vv_ticket *ticket) {
    if (ticket->position_len && vv_str_compare(vv_ticket_position(ticket), fold->floor) < 0)
        return true;
    if (ticket->flags & VV_RANKED)
        return vv_fold_outranks(fold, vv_ticket_order(ticket));
    return (ticket->flags & VV_ECHO) && fold->now.echo_is_stale;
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

/* The row that a change's old key had, if it had one; else `data` is NULL. */
static vv_str moved_row(const vv_changes *changes, const vv_ticket *ticket) {
    const vv_move *move = NULL;
    if (ticket->flags & VV_MOVED_IN)
        move = bsearch(&ticket->number, changes->moves.items, changes->moves.count, sizeof *move,
                       against_move);
    return move ? move->row : (vv_str){0};
}

/* Asks the delete rule, now that the row is whole. */
static varve_status test_made(vv_fold *fold, vv_str tested, bool *deletes, varve_error *err) {
    const vv_rules *rules = fold->rules;
    fold->rule.condition = rules->condition;
    fold->rule.schema = rules->condition_schema;
    vv_buf *filled = &fold->base;
    filled->len = 0;
    for (const char *at = tested.data; at < tested.data + tested.len;) {
        uint64_t id = vv_take_varint(&at);
        vv_str value = vv_take_packed(&at);
        if (value.data[0] == VV_TAG_ABSENT)
            value = vv_row_find(vv_buf_str(&fold->made), (int32_t)id);
        if (value.len)
            vv_buf_varint(filled, id);
        vv_buf_add(filled, value.data, value.len);
    }
    return vv_delete_rule_ask(&fold->rule, vv_buf_str(filled), deletes, err);
}

static varve_status put_partial(vv_fold *fold, const vv_ticket *ticket, bool *deletes,
                                varve_error *err) {
    const vv_rules *rules = fold->rules;
    vv_held held = {0};
    VV_CHECK(vv_changes_read(rules->changes, ticket->number, &fold->partial, &held, err));
    vv_str tested = {0};
    vv_str row = vv_partial_split(held.row, &tested);
    vv_str base = moved_row(rules->changes, ticket);
    if (!base.data && fold->now.live)
        VV_CHECK(vv_fold_row(fold, &base, err));
    fold->unfilled += !base.data && (ticket->flags & VV_UNAVAILABLE);

    vv_buf made = fold->spare;
    made.len = 0;
    vv_row_fill(&made, rules->schema, row, base.data ? base : vv_str_of(""));
    fold->spare = fold->made;
    fold->made = made;
    fold->now.row = vv_row_hash(vv_buf_str(&made), rules->changes->config.seed);
    return tested.len ? test_made(fold, tested, deletes, err) : VARVE_OK;
}

static varve_status put(vv_fold *fold, const vv_ticket *ticket, varve_error *err) {
    bool partial = ticket->flags & VV_PARTIAL;
    bool deletes = false;
    vv_hash earlier = fold->now.row;
    if (partial)
        VV_CHECK(put_partial(fold, ticket, &deletes, err));
    else
        fold->now.row = ticket->row;
    if (deletes) {
        delete_by(fold, ticket);
        return VARVE_OK;
    }
    if (fold->scribe && !(fold->now.live && vv_hash_equal(earlier, fold->now.row)))
        vv_note_put(fold->scribe, ticket, partial ? vv_buf_str(&fold->made) : (vv_str){0});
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
static void erase(vv_fold *fold, vv_str least) {
    if (fold->now.deleted_at == UINT32_MAX)
        return;
    remove_row(fold);
    if (!fold->rules->ordered)
        return;
    fold->spare.len = 0;
    vv_str order = vv_str_compare(least, fold->now.order) > 0 ? least : fold->now.order;
    vv_buf_add(&fold->spare, order.data, order.len);
    if (fold->spare.len < VV_MAX_ORDER)
        vv_buf_byte(&fold->spare, 0);
    fold->now.order = vv_buf_str(&fold->spare);
    fold->now.deleted_at = UINT32_MAX;
}

static int64_t source_time(const vv_ticket *ticket) {
    int64_t time_ms = 0;
    memcpy(&time_ms, &ticket->print, sizeof time_ms);
    return time_ms;
}

static void count_stale(vv_fold *fold, const vv_ticket *ticket) {
    fold->stale += !(ticket->flags & VV_MOVED_OUT);
    int64_t time_ms = source_time(ticket);
    if (fold->rules->by_columns || !(ticket->flags & VV_RAISES) || !ticket->order_len ||
        time_ms <= fold->order_ms)
        return;
    fold->restart_ms = fold->restart_ms ? VV_MIN(fold->restart_ms, time_ms) : time_ms;
    if (!(ticket->flags & VV_LATEST))
        return;
    const vv_arrived *segment = vv_changes_segment(fold->rules->changes, ticket->number);
    fold->restarted += time_ms > segment->latest_before_ms;
}

varve_status vv_fold_step(vv_fold *fold, const vv_ticket *ticket, varve_error *err) {
    if (ticket->verb == VV_STORED) {
        take_stored(fold, ticket);
        return VARVE_OK;
    }
    if (ticket->verb == VV_ERASE) {
        erase(fold, vv_ticket_order(ticket));
        return VARVE_OK;
    }
    vv_fold_until(fold, ticket->number);
    vv_str order = vv_ticket_order(ticket);
    bool stale = vv_fold_is_stale(fold, ticket);
    fold->now.echo_is_stale =
        stale && (ticket->flags & VV_RANKED) && (ticket->flags & VV_ECHO) && fold->now.live;
    if (stale) {
        count_stale(fold, ticket);
        return VARVE_OK;
    }

    fold->touched = true;
    if (ticket->verb == VV_PUT)
        VV_CHECK(put(fold, ticket, err));
    else
        delete_by(fold, ticket);
    if ((ticket->flags & VV_RAISES) && !vv_str_equal(order, fold->now.order)) {
        fold->now.order = order;
        fold->order_ms = source_time(ticket);
        if (fold->now.deleted_at != UINT32_MAX) /* a delete does not cut an erasure short */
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
    vv_delete_rule_clear(&fold->rule);
}
