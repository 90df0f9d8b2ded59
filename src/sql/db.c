#include "sql/db.h"

#include <pthread.h>

#include "sql/feed.h"
#include "util/system.h"

#define DEFAULT_MEMORY (256 * VV_MB)
/* With less, DuckDB cannot sort or join even by spilling. */
#define QUERY_MEMORY_PER_THREAD (64 * VV_MB)

struct vv_db {
    vv_db_config config;
    vv_arena arena;
    bool for_queries, for_transforms;
    pthread_mutex_t lock; /* held while the engine starts; guards the next three */
    duckdb_database database;
    varve_status status;
    varve_error failure;
    pthread_mutex_t state_lock; /* guards the rest */
    bool warming;
    pthread_t warmer;
    size_t reserved;
    pthread_cond_t unreserved;
};

vv_db *vv_db_new(const vv_db_config *config) {
    vv_db *db = vv_alloc(1, sizeof *db);
    db->config.threads = VV_MAX(config->threads, 1);
    db->config.memory = config->memory ? config->memory : DEFAULT_MEMORY;
    db->config.temp_dir = vv_arena_strdup(&db->arena, config->temp_dir ? config->temp_dir : "/tmp");
    pthread_mutex_init(&db->lock, NULL);
    pthread_mutex_init(&db->state_lock, NULL);
    pthread_cond_init(&db->unreserved, NULL);
    return db;
}

vv_db *vv_db_new_for_queries(const vv_db_config *config) {
    vv_db *db = vv_db_new(config);
    db->for_queries = true;
    return db;
}

vv_db *vv_db_new_for_transforms(const vv_db_config *config) {
    vv_db *db = vv_db_new_for_queries(config);
    db->for_transforms = true;
    return db;
}

const vv_db_config *vv_db_settings(const vv_db *db) {
    return &db->config;
}

static bool configure_for_queries(vv_db *db, duckdb_config config) {
    unsigned threads = db->config.threads;
    size_t memory = VV_MAX(db->config.memory, threads * QUERY_MEMORY_PER_THREAD);
    /* A fenced engine may read all that is in this folder, so it gets one of its own. DuckDB makes
     * it when it first spills, and removes it on closing. */
    const char *spill =
        vv_arena_printf(&db->arena, "%s/varve-%s", db->config.temp_dir, vv_uuid_new().text);
    const char *pool = vv_arena_printf(&db->arena, "%u", db->for_transforms ? 1 : threads);
    return !duckdb_set_config(config, "threads", pool) &&
           !duckdb_set_config(config, "max_memory", vv_arena_printf(&db->arena, "%zuB", memory)) &&
           !duckdb_set_config(config, "temp_directory", spill);
}

/* With one thread the engine has no pool: each statement runs on the thread that calls it, and so
 * in order. That makes it safe to waive insertion order, which COPY demands before it will bound a
 * row group's bytes. Our statements bound their own memory, so they need no limit and never spill.
 */
static bool configure_for_callers(vv_db *db, duckdb_config config) {
    /* Otherwise each thread's allocator would keep the most that it has ever held. */
    const char *large = vv_arena_printf(&db->arena, "%zuB", db->config.memory / 2);
    return !duckdb_set_config(config, "allocator_bulk_deallocation_flush_threshold", large) &&
           !duckdb_set_config(config, "threads", "1") &&
           !duckdb_set_config(config, "preserve_insertion_order", "false") &&
           !duckdb_set_config(config, "temp_directory", "");
}

static bool configure(vv_db *db, duckdb_config config) {
    /* The file cache goes by name, and the names of handles are reused. */
    static const char *const switched_off[] = {
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "allow_community_extensions",
        "enable_external_file_cache",
    };
    for (size_t i = 0; i < VV_COUNT(switched_off); i++) {
        if (duckdb_set_config(config, switched_off[i], "false"))
            return false;
    }
    return db->for_queries ? configure_for_queries(db, config) : configure_for_callers(db, config);
}

static varve_status start(vv_db *db, varve_error *err) {
    duckdb_config config = NULL;
    char *cause = NULL;
    bool opened = !duckdb_create_config(&config) && configure(db, config) &&
                  !duckdb_open_ext(NULL, &db->database, config, &cause);
    duckdb_destroy_config(&config);
    if (!opened) {
        vv_error_set(err, "DuckDB did not start: %s", cause ? cause : "it refused a setting");
        duckdb_free(cause);
        return VARVE_EIO;
    }
    if ((!db->for_queries || db->for_transforms) && !vv_feed_register(db->database))
        return vv_fail(err, VARVE_EIO, "DuckDB refused a table function");
    return VARVE_OK;
}

static void *ensure_started(void *argument) {
    vv_db *db = argument;
    pthread_mutex_lock(&db->lock);
    if (!db->database && !db->status)
        db->status = start(db, &db->failure);
    pthread_mutex_unlock(&db->lock);
    return NULL;
}

/* glibc grows a thread's heap by a page at a time, with a system call for each, and a start takes
 * some five hundred. It keeps room that is freed, so a few large blocks make it in advance. */
static void widen_heap(void) {
    enum { BLOCKS = 32, BLOCK_BYTES = 120 * VV_KB }; /* a larger one would be mapped apart */
    void *volatile blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(BLOCK_BYTES);
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

static void *warm(void *db) {
    widen_heap();
    return ensure_started(db);
}

void vv_db_warm(vv_db *db) {
    pthread_mutex_lock(&db->state_lock);
    if (!db->warming)
        db->warming = pthread_create(&db->warmer, NULL, warm, db) == 0;
    pthread_mutex_unlock(&db->state_lock);
}

void vv_db_reserve(vv_db *db, size_t bytes) {
    pthread_mutex_lock(&db->state_lock);
    while (db->reserved && db->reserved + bytes > db->config.memory)
        pthread_cond_wait(&db->unreserved, &db->state_lock);
    db->reserved += bytes;
    pthread_mutex_unlock(&db->state_lock);
}

void vv_db_unreserve(vv_db *db, size_t bytes) {
    pthread_mutex_lock(&db->state_lock);
    db->reserved -= bytes;
    pthread_cond_broadcast(&db->unreserved);
    pthread_mutex_unlock(&db->state_lock);
}

varve_status vv_session_open(vv_session *session, vv_db *db, varve_status blame, varve_error *err) {
    ensure_started(db);
    if (db->status)
        return vv_fail(err, db->status, "%s", db->failure.message);
    session->blame = blame;
    if (duckdb_connect(db->database, &session->connection))
        return vv_fail(err, VARVE_EIO, "DuckDB refused a connection");
    return VARVE_OK;
}

unsigned vv_db_threads(const vv_db *db) {
    return db->config.threads;
}

static void await_warmer(vv_db *db) {
    if (db->warming)
        pthread_join(db->warmer, NULL);
    db->warming = false;
}

/* Such an engine has no thread and no file of its own, so a process can end around it. */
void vv_db_leave(vv_db *db) {
    static vv_db *left;
    if (db && !db->for_queries) {
        await_warmer(db);
        db = __atomic_exchange_n(&left, db, __ATOMIC_ACQ_REL);
    }
    vv_db_close(db);
}

void vv_db_close(vv_db *db) {
    if (!db)
        return;
    await_warmer(db);
    duckdb_close(&db->database);
    pthread_mutex_destroy(&db->lock);
    pthread_mutex_destroy(&db->state_lock);
    pthread_cond_destroy(&db->unreserved);
    vv_arena_clear(&db->arena);
    free(db);
}
