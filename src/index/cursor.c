/* Scans. The range is taken in stretches of shards that have the same runs. Each step takes from
 * every run the entries up to a key that all have reached, and folds them from the newest run to
 * the oldest, so the entries of the largest run are copied once at most. */
#include "index/run.h"

/* Above the largest size that a node can state. */
#define READ_BYTES (64 * VV_KB)
#define READ_ENTRIES (READ_BYTES / sizeof(vv_node_record))

typedef struct {
    vv_entry *items;
    size_t count;
} slice;

typedef struct {
    vv_run_file file;
    uint64_t offset; /* of the next node to read */
    vv_buf bytes;    /* what the orders of `decoded` point into */
    vv_entry *decoded;
    slice waiting; /* the part of `decoded` that is still to be given out */
} source;

struct vv_cursor {
    const vv_index *index;
    vv_range stretch;
    unsigned end;
    VV_VEC(source) sources; /* newest first */
    vv_buf folded[2];
};

/* Moves to the leaf where the stretch begins. */
static varve_status seek(source *self, unsigned shard, varve_error *err) {
    if (shard == self->file.run->range.first)
        return VARVE_OK;
    vv_link link = self->file.root;
    for (unsigned level = self->file.levels; level-- > 1;) {
        uint64_t offset = vv_link_offset(link);
        const vv_node *node = NULL;
        VV_CHECK(vv_run_file_read(&self->file, offset, vv_link_size(link), &self->bytes, err));
        VV_CHECK(
            vv_run_file_child(&self->file, vv_buf_str(&self->bytes), offset, level, &node, err));
        link = node->records[vv_node_seek(node, 0, (vv_hash){(uint64_t)shard << 56, 0})].child;
    }
    self->offset = vv_link_offset(link);
    return VARVE_OK;
}

static bool holds_a_node(vv_str bytes) {
    return bytes.len >= sizeof(vv_node) && ((const vv_node *)bytes.data)->size <= bytes.len;
}

/* Decodes the leaves of one read. The branches between them are checked too, so that a scan of a
 * whole run vouches for every byte. */
static varve_status read_leaves(source *self, vv_range stretch, varve_error *err) {
    size_t len = (size_t)VV_MIN(READ_BYTES, self->file.nodes_end - self->offset);
    VV_CHECK(vv_run_file_read(&self->file, self->offset, len, &self->bytes, err));
    vv_str left = vv_buf_str(&self->bytes);
    size_t count = 0;
    do {
        const vv_node *node = NULL;
        VV_CHECK(vv_run_file_node(&self->file, left, self->offset, &node, err));
        left = (vv_str){left.data + node->size, left.len - node->size};
        self->offset += node->size;
        if (node->level)
            continue;
        vv_leaf_entries(node, self->decoded + count);
        count += node->count;
        if (vv_shard(self->decoded[count - 1].key) >= stretch.end) {
            self->offset = self->file.nodes_end;
            break;
        }
    } while (holds_a_node(left));
    size_t first = vv_entries_before_shard(self->decoded, count, stretch.first);
    size_t end = vv_entries_before_shard(self->decoded, count, stretch.end);
    self->waiting = (slice){self->decoded + first, end - first};
    return VARVE_OK;
}

static void close_sources(vv_cursor *cursor) {
    for (size_t i = 0; i < cursor->sources.count; i++) {
        source *each = &cursor->sources.items[i];
        vv_run_file_clear(&each->file);
        vv_buf_clear(&each->bytes);
        free(each->decoded);
    }
    cursor->sources.count = 0;
}

static varve_status open_next_stretch(vv_cursor *cursor, varve_error *err) {
    close_sources(cursor);
    unsigned first = cursor->stretch.end;
    cursor->stretch = (vv_range){first, cursor->end};
    for (size_t i = cursor->index->count; i--;) {
        const vv_run *run = &cursor->index->runs[i];
        vv_range live = vv_run_stretch(run, first);
        unsigned change = live.first == first ? live.end : live.first;
        cursor->stretch.end = VV_MIN(cursor->stretch.end, change);
        if (live.first != first)
            continue;
        VV_PUSH(cursor->sources, {.decoded = vv_realloc(NULL, READ_ENTRIES * sizeof(vv_entry))});
        source *added = &cursor->sources.items[cursor->sources.count - 1];
        VV_CHECK(vv_run_file_open(&added->file, cursor->index->store, run, err));
        VV_CHECK(seek(added, first, err));
    }
    return VARVE_OK;
}

/* Leaves entries waiting in every run that has any left in the stretch. `*bound` is the least of
 * their last ones, or NULL if the stretch is done. */
static varve_status fill_sources(vv_cursor *cursor, const vv_hash **bound, varve_error *err) {
    *bound = NULL;
    for (size_t i = 0; i < cursor->sources.count; i++) {
        source *each = &cursor->sources.items[i];
        while (!each->waiting.count && each->offset != each->file.nodes_end)
            VV_CHECK(read_leaves(each, cursor->stretch, err));
        if (!each->waiting.count)
            continue;
        const vv_hash *last = &each->waiting.items[each->waiting.count - 1].key;
        if (!*bound || vv_key_before(*last, **bound))
            *bound = last;
    }
    return VARVE_OK;
}

static slice take_through(slice *waiting, vv_hash bound) {
    slice taken = {waiting->items, vv_entries_before(waiting->items, waiting->count, bound)};
    if (taken.count < waiting->count && vv_hash_equal(waiting->items[taken.count].key, bound))
        taken.count++;
    if (taken.count)
        *waiting = (slice){waiting->items + taken.count, waiting->count - taken.count};
    return taken;
}

static slice fold(slice newer, slice older, vv_buf *room) {
    vv_entry *first =
        (vv_entry *)vv_buf_reserve(room, (newer.count + older.count) * sizeof(vv_entry));
    vv_entry *out = first;
    const vv_entry *old = older.items;
    const vv_entry *old_end = old + older.count;
    for (size_t i = 0; i < newer.count; i++) {
        vv_hash key = newer.items[i].key;
        while (old < old_end && vv_key_before(old->key, key))
            *out++ = *old++;
        old += old < old_end && vv_hash_equal(old->key, key);
        *out++ = newer.items[i];
    }
    while (old < old_end)
        *out++ = *old++;
    return (slice){first, (size_t)(out - first)};
}

varve_status vv_cursor_next(vv_cursor *cursor, const vv_entry **entries, size_t *count,
                            varve_error *err) {
    *entries = NULL;
    *count = 0;
    const vv_hash *bound = NULL;
    VV_CHECK(fill_sources(cursor, &bound, err));
    while (!bound) {
        if (cursor->stretch.end == cursor->end)
            return VARVE_OK;
        VV_CHECK(open_next_stretch(cursor, err));
        VV_CHECK(fill_sources(cursor, &bound, err));
    }
    slice all = {0};
    size_t folds = 0;
    for (size_t i = 0; i < cursor->sources.count; i++) {
        slice older = take_through(&cursor->sources.items[i].waiting, *bound);
        if (older.count)
            all = all.count ? fold(all, older, &cursor->folded[folds++ % 2]) : older;
    }
    *entries = all.items;
    *count = all.count;
    return VARVE_OK;
}

varve_status vv_cursor_open(vv_index *index, vv_range range, vv_cursor **out, varve_error *err) {
    *out = NULL;
    if (range.first > range.end || range.end > VV_SHARDS)
        return vv_fail(err, VARVE_EUSAGE, "the index has no shards from %u to %u", range.first,
                       range.end);
    *out = vv_alloc(1, sizeof **out);
    **out = (vv_cursor){.index = index, .stretch = {range.first, range.first}, .end = range.end};
    return VARVE_OK;
}

void vv_cursor_close(vv_cursor *cursor) {
    if (!cursor)
        return;
    close_sources(cursor);
    free(cursor->sources.items);
    vv_buf_clear(&cursor->folded[0]);
    vv_buf_clear(&cursor->folded[1]);
    free(cursor);
}
