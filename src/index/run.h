/* One run: a tree of checksummed nodes in one file. docs/index-format.md gives the bytes. */
#pragma once

#include "index/index.h"
#include "util/bits.h"

#define VV_RUN_MAGIC "VVKI"

enum {
    VV_RUN_VERSION = 1,
    VV_LEAF_RECORDS = 16,
    VV_BRANCH_RECORDS = 32,
    VV_RUN_LEVELS = 12, /* more than the 48 bits of a link's offset can reach */
};

/* A node's offset in the upper 48 bits and its size in the lower 16. */
typedef uint64_t vv_link;

static inline uint64_t vv_link_offset(vv_link link) {
    return link >> 16;
}

static inline size_t vv_link_size(vv_link link) {
    return link & 0xffff;
}

/* Stored structures are packed, so that they can be read where they lie. */
#define VV_STORED __attribute__((packed, may_alias))

/* A Bloom filter of the keys below a node. */
typedef struct {
    uint64_t words[2];
} vv_filter;

typedef struct VV_STORED {
    vv_hash key; /* in a branch, the least key below `child` */
    union {
        struct {
            vv_hash row;
            vv_place place;
        };
        struct {
            vv_filter filter;
            vv_link child;
        };
    };
} vv_node_record;

/* In a leaf where any entry has an order, the records are followed by a 16-bit length for each,
 * and then the orders. */
typedef struct VV_STORED {
    uint64_t checksum;
    uint16_t size;
    uint8_t count;
    uint8_t level; /* 0 for a leaf */
    vv_node_record records[];
} vv_node;

typedef struct VV_STORED {
    uint64_t checksum;
    vv_link root;
    uint32_t levels; /* 0 in a run without entries */
    uint32_t version;
    char magic[4];
} vv_run_footer;

_Static_assert(sizeof(vv_node_record) == 40 && sizeof(vv_node) == 12 && sizeof(vv_run_footer) == 28,
               "the stored layout");

/* Both halves of the key count, because any number of keys may share one of them. */
static inline vv_filter vv_filter_of(vv_hash key) {
    uint64_t mixed = (key.hi ^ key.lo) * 0x9e3779b97f4a7c15;
    vv_filter filter = {{0, 0}};
#pragma GCC unroll 6
    for (unsigned i = 0; i < 6; i++)
        filter.words[i % 2] |= (uint64_t)1 << ((mixed >> (58 - 6 * i)) & 63);
    return filter;
}

static inline bool vv_filter_admits(vv_filter filter, vv_hash key) {
    vv_filter wanted = vv_filter_of(key);
    return !((wanted.words[0] & ~filter.words[0]) | (wanted.words[1] & ~filter.words[1]));
}

static inline bool vv_key_before(vv_hash a, vv_hash b) {
    return a.hi < b.hi || (a.hi == b.hi && a.lo < b.lo);
}

/* How many of `entries`, which rise, are before `key`. */
size_t vv_entries_before(const vv_entry *entries, size_t count, vv_hash key);
/* How many of them are in the shards before `shard`, which may be VV_SHARDS. */
size_t vv_entries_before_shard(const vv_entry *entries, size_t count, unsigned shard);

/* The least `forget_before` that lets an entry go once it hides nothing. A row never goes. */
static inline int64_t vv_entry_forgettable(const vv_entry *entry) {
    if (entry->place.file)
        return INT64_MAX;
    return entry->order.len ? (int64_t)entry->place.pos + 1 : 0;
}

/* The checksum of a node or footer, whose first eight bytes it leaves out. `salt` is the hash of
 * the run's name, so sound bytes in the wrong file or at the wrong offset fail too. */
uint64_t vv_run_checksum(const void *part, size_t size, uint64_t salt, uint64_t offset);
uint64_t vv_run_salt(const char *name);

/* A run as the list names it. */
typedef struct {
    const char *name, *path;
    uint64_t bytes;
    vv_range range;
    uint64_t live[VV_SHARDS / 64]; /* the shards of `range` that no merge has taken over */
    int64_t forgettable;           /* the least vv_entry_forgettable of its entries */
} vv_run;

/* The first stretch of live shards at or after `shard`; empty, at VV_SHARDS, if there is none. */
vv_range vv_run_stretch(const vv_run *run, unsigned shard);
bool vv_run_is_whole(const vv_run *run);
void vv_run_set_live(vv_run *run, vv_range range, bool live);
/* Removes, as best it can, a run that no commit names. */
void vv_run_discard(vv_store *store, const vv_run *run);
/* A new reference. */
json_t *vv_run_to_json(const vv_run *run);
VV_MUST_USE varve_status vv_run_from_json(const json_t *json, const char *folder, vv_arena *arena,
                                          vv_run *out, varve_error *err);

/* A run that is open for one look-up or one scan. Nothing stays open between those, so the number
 * of runs is not bound by the limit on open files. */
typedef struct {
    const vv_run *run;
    vv_object *object;
    uint64_t salt;
    uint64_t nodes_end;
    vv_link root;
    unsigned levels;
} vv_run_file;

/* Checks the size and the footer. Clear `file` after a failure too. */
VV_MUST_USE varve_status vv_run_file_open(vv_run_file *file, vv_store *store, const vv_run *run,
                                          varve_error *err);
void vv_run_file_clear(vv_run_file *file);
/* Replaces the contents of `out`. */
VV_MUST_USE varve_status vv_run_file_read(const vv_run_file *file, uint64_t offset, size_t len,
                                          vv_buf *out, varve_error *err);
/* Vouches for the node at the start of `bytes`, which were read at `offset`. */
VV_MUST_USE varve_status vv_run_file_node(const vv_run_file *file, vv_str bytes, uint64_t offset,
                                          const vv_node **out, varve_error *err);
/* As vv_run_file_node, for a node that a link says is on `level`. */
VV_MUST_USE varve_status vv_run_file_child(const vv_run_file *file, vv_str bytes, uint64_t offset,
                                           unsigned level, const vv_node **out, varve_error *err);

/* The last record from `at` on whose key is not after `key`, or else `at`. */
static inline unsigned vv_node_seek(const vv_node *node, unsigned at, vv_hash key) {
    while (at + 1 < node->count && !vv_key_before(key, node->records[at + 1].key))
        at++;
    return at;
}

/* Fills `leaf->count` entries, whose orders point into the leaf. */
void vv_leaf_entries(const vv_node *leaf, vv_entry *out);

struct vv_index {
    vv_arena arena;
    vv_store *store;
    const char *folder;
    vv_run *runs; /* oldest first */
    size_t count;
};
