#include "sql_support.h"

#include <sys/stat.h>

#include "sql/footer.h"
#include "util/text.h"
#include "util/threads.h"

typedef struct {
    const vv_str *rows;
    size_t count, given;
    uint64_t seed; /* if set, batches come in uneven sizes */
} supply;

static varve_status next_rows(void *context, vv_str *rows, size_t capacity, size_t *count,
                              varve_error *err) {
    (void)err;
    supply *s = context;
    if (s->seed)
        capacity = 1 + next_random(&s->seed) % capacity;
    for (*count = 0; *count < capacity && s->given < s->count;)
        rows[(*count)++] = s->rows[s->given++];
    return VARVE_OK;
}

static varve_status write_rows(bench *b, const char *path, const vv_field *schema, supply s,
                               vv_file *file, varve_error *err) {
    vv_data_source source = {path, schema, 3000, next_rows, &s};
    return vv_write_data(b->db, &source, &b->arena, file, err);
}

static vv_str keep(bench *b, vv_buf *row) {
    vv_str kept = vv_str_copy(&b->arena, vv_buf_str(row));
    row->len = 0;
    return kept;
}

static void assert_reads_back(bench *b, const char *path, const vv_field *schema,
                              const vv_str *rows, size_t count) {
    varve_error err;
    vv_reader *reader = NULL;
    VV_AUTO(vv_buf) expected = {0};
    VV_AUTO(vv_buf) found = {0};
    for (size_t i = 0; i < count; i++) {
        VV_AUTO(vv_arena) arena = {0};
        vv_value *values = VV_NEW(&arena, vv_value, schema->count + 1);
        vv_row_unpack(rows[i], schema, &arena, values);
        values[schema->count] = (vv_value){.kind = VV_V_EXACT, .exact = i};
        add_values(&expected, values, schema->count + 1);
    }
    assert_ok(vv_read_data(b->db, path, schema, NULL, 0, &reader, &err));
    assert_ok(add_rows(&found, reader, &err));
    vv_reader_close(reader);
    assert_true(vv_str_equal(vv_buf_str(&found), vv_buf_str(&expected)));
}

static vv_field random_field(vv_arena *arena, uint64_t *seed, unsigned depth) {
    vv_field field = {.kind = 1 + next_random(seed) % (depth < 3 ? VV_MAP : VV_BINARY)};
    if (field.kind == VV_DECIMAL) {
        field.precision = 1 + next_random(seed) % VV_MAX_PRECISION;
        field.scale = next_random(seed) % (field.precision + 1);
    }
    size_t count = field.kind == VV_STRUCT ? next_random(seed) % 4 : field.kind == VV_LIST;
    if (field.kind == VV_MAP) {
        vv_field_append(arena, &field, (vv_field){.name = "key", .kind = VV_LONG});
        count = 1;
    }
    for (size_t i = 0; i < count; i++) {
        vv_field *child = vv_field_append(arena, &field, random_field(arena, seed, depth + 1));
        child->name = vv_arena_printf(arena, "it's \"%zu\"", i);
    }
    return field;
}

static void put_random_text(vv_buf *out, vv_tag tag, uint64_t *seed) {
    static const char *const pieces[] = {"a", "b", "\xc3\xa9", "\xed\x9f\xbf", "\xf4\x8f\xbf\xbf"};
    VV_AUTO(vv_buf) text = {0};
    for (size_t left = next_random(seed) % 24; left; left--) {
        uint64_t pick = next_random(seed) % (VV_COUNT(pieces) + 1);
        if (pick == VV_COUNT(pieces))
            vv_buf_byte(&text, 0);
        else
            vv_buf_text(&text, tag == VV_TAG_BINARY && pick > 2 ? "\xff" : pieces[pick]);
    }
    vv_put_bytes(out, tag, vv_buf_str(&text));
}

static void put_random_decimal(vv_buf *out, const vv_field *field, uint64_t *seed) {
    vv_int128 digits = 0;
    for (size_t left = next_random(seed) % (field->precision + 1); left; left--)
        digits = digits * 10 + next_random(seed) % 10;
    vv_put_exact(out, next_random(seed) % 2 ? digits : -digits, field->scale);
}

static void put_random(vv_buf *out, const vv_field *field, uint64_t *seed);

static void put_random_fields(vv_buf *out, const vv_field *parent, uint64_t *seed) {
    for (size_t i = 0; i < parent->count; i++) {
        if (next_random(seed) % 8) {
            vv_buf_varint(out, (uint64_t)parent->children[i].id);
            put_random(out, &parent->children[i], seed);
        }
    }
}

static void put_random_nested(vv_buf *out, const vv_field *field, uint64_t *seed) {
    size_t opened = vv_put_open(out, (vv_tag)(VV_TAG_LIST + field->kind - VV_LIST));
    if (field->kind == VV_STRUCT)
        put_random_fields(out, field, seed);
    for (size_t left = field->kind == VV_STRUCT ? 0 : next_random(seed) % 6; left; left--) {
        if (field->kind == VV_MAP)
            vv_put_exact64(out, (int64_t)left, 0);
        if (next_random(seed) % 8)
            put_random(out, &field->children[field->count - 1], seed);
        else
            vv_buf_byte(out, VV_TAG_NULL);
    }
    vv_put_close(out, opened);
}

static void put_random(vv_buf *out, const vv_field *field, uint64_t *seed) {
    static const double reals[] = {0.0, -0.0, NAN, INFINITY, -INFINITY, 1.5, -2.25};
    int64_t bits = (int64_t)next_random(seed);
    if (vv_kind_nested(field->kind))
        put_random_nested(out, field, seed);
    else if (field->kind == VV_BOOLEAN)
        vv_buf_byte(out, bits < 0 ? VV_TAG_TRUE : VV_TAG_FALSE);
    else if (field->kind <= VV_LONG)
        vv_put_exact64(out, field->kind == VV_INT ? bits >> 32 : bits, 0);
    else if (field->kind <= VV_DOUBLE)
        vv_put_double(out, reals[(uint64_t)bits % (1 + (size_t)field->id % VV_COUNT(reals))]);
    else if (field->kind == VV_DECIMAL)
        put_random_decimal(out, field, seed);
    else if (field->kind == VV_DATE)
        vv_put_date(out, (int32_t)(bits >> 44));
    else if (field->kind == VV_TIME)
        vv_put_micros(out, VV_TAG_TIME, (int64_t)((uint64_t)bits % 86400000000));
    else if (field->kind <= VV_TIMESTAMPTZ)
        vv_put_micros(out, (vv_tag)(VV_TAG_TIMESTAMP + field->kind - VV_TIMESTAMP), bits >> 8);
    else
        put_random_text(out, field->kind == VV_STRING ? VV_TAG_STRING : VV_TAG_BINARY, seed);
}

/* Compares a value with a bound in Iceberg's single-value form. */
static int against(const vv_value *value, const vv_field *field, vv_str bound) {
    if (field->kind == VV_STRING || field->kind == VV_BINARY)
        return vv_str_compare(value->text, bound);
    if (field->kind == VV_FLOAT || field->kind == VV_DOUBLE) {
        float narrow = 0;
        double real = 0;
        assert_int_equal(bound.len, field->kind == VV_FLOAT ? 4 : 8);
        memcpy(bound.len == 4 ? (void *)&narrow : &real, bound.data, bound.len);
        real = bound.len == 4 ? narrow : real;
        if (value->real == real)
            return !signbit(value->real) - !signbit(real);
        return value->real < real ? -1 : 1;
    }
    vv_int128 number = 0;
    for (size_t i = 0; i < bound.len; i++) {
        char byte = bound.data[field->kind == VV_DECIMAL ? i : bound.len - 1 - i];
        number = number * 256 + (unsigned char)byte - (!i && (byte & 0x80) ? 256 : 0);
    }
    vv_int128 own = value->kind == VV_V_EXACT     ? value->exact
                    : value->kind == VV_V_BOOLEAN ? value->boolean
                                                  : value->integer;
    return (own > number) - (own < number);
}

static void assert_true_stats(const vv_column_stats *stats, const vv_field *field,
                              const vv_str *rows, size_t count) {
    VV_AUTO(vv_arena) arena = {0};
    int64_t nulls = 0, nans = 0;
    bool real = field->kind == VV_FLOAT || field->kind == VV_DOUBLE;
    bool text = field->kind == VV_STRING || field->kind == VV_BINARY;
    bool meets_lower = false, meets_upper = false;
    for (size_t i = 0; i < count; i++) {
        vv_value value = vv_unpack(vv_row_find(rows[i], field->id), field, &arena);
        if (value.kind == VV_V_NULL || (real && isnan(value.real))) {
            ++*(value.kind == VV_V_NULL ? &nulls : &nans);
            continue;
        }
        assert_true(stats->lower.data && (text || stats->upper.data));
        int low = against(&value, field, stats->lower);
        int high = stats->upper.data ? against(&value, field, stats->upper) : -1;
        assert_true(low >= 0 && high <= 0);
        meets_lower |= !low;
        meets_upper |= !high;
    }
    assert_int_equal(stats->values, count);
    assert_int_equal(stats->nulls, nulls);
    assert_int_equal(stats->nans, real ? nans : -1);
    if (nulls + nans == (int64_t)count)
        assert_true(!stats->lower.data && !stats->upper.data);
    else if (!text)
        assert_true(meets_lower && meets_upper);
    if (field->kind == VV_STRING)
        assert_true(vv_utf8_valid(stats->lower) && vv_utf8_valid(stats->upper));
}

static void random_rows_come_back_and_have_true_statistics(void **state) {
    bench *b = *state;
    varve_error err;
    VV_AUTO(vv_buf) row = {0};
    for (uint64_t round = 0, seed = 7; round < 40; round++) {
        vv_field schema = {.kind = VV_STRUCT};
        for (size_t i = 0; i < 6; i++)
            vv_field_append(&b->arena, &schema, random_field(&b->arena, &seed, 0))->name =
                vv_arena_printf(&b->arena, "c%zu", 5 - i);
        vv_field_assign_ids(&schema, &(int32_t){(int32_t)round * 10});
        size_t count = round % 4 ? next_random(&seed) % 30 : round * 200;
        vv_str *rows = VV_NEW(&b->arena, vv_str, count);
        for (size_t i = 0; i < count; i++) {
            put_random_fields(&row, &schema, &seed);
            rows[i] = keep(b, &row);
        }
        vv_file file = {0};
        struct stat info;
        const char *path = path_of(b, "random [*].gz");
        assert_ok(write_rows(b, path, &schema, (supply){rows, count, 0, round % 8}, &file, &err));
        assert_int_equal(stat(path, &info), 0);
        assert_int_equal(file.bytes, info.st_size);
        assert_int_equal(file.rows, count);
        assert_reads_back(b, path, &schema, rows, count);
        for (size_t i = 0; i < schema.count; i++) {
            const vv_column_stats *stats = file.stats, *end = stats + file.stats_count;
            while (stats < end && stats->field_id != schema.children[i].id)
                stats++;
            assert_int_equal(stats == end, vv_kind_nested(schema.children[i].kind));
            if (stats < end)
                assert_true_stats(stats, &schema.children[i], rows, count);
        }
    }
}

static vv_column_stats stats_of_text(bench *b, const char *text) {
    varve_error err;
    vv_file file = {0};
    VV_AUTO(vv_buf) row = {0};
    vv_buf_varint(&row, 1);
    vv_put_bytes(&row, VV_TAG_STRING, vv_str_of(text));
    vv_str packed = vv_buf_str(&row);
    assert_ok(write_rows(b, path_of(b, "text"), schema_of(b, "s VARCHAR"), (supply){&packed, 1},
                         &file, &err));
    return file.stats[0];
}

static void long_text_gets_short_bounds(void **state) {
#define FOUR(text) text text text text
    vv_column_stats stats = stats_of_text(*state, "abcdefghijklmno\xc3\xa9 and more");
    assert_true(vv_str_is(stats.lower, "abcdefghijklmno\xc3\xa9"));
    assert_true(vv_str_is(stats.upper, "abcdefghijklmno\xc3\xaa"));
    assert_true(vv_str_is(stats_of_text(*state, "abcdefghijklmnop").upper, "abcdefghijklmnop"));
    stats = stats_of_text(*state, "\xed\x9f\xbf" FOUR(FOUR("\xf4\x8f\xbf\xbf")));
    assert_true(vv_str_is(stats.upper, "\xee\x80\x80"));
    assert_null(stats_of_text(*state, FOUR(FOUR("\xf4\x8f\xbf\xbf")) "a").upper.data);
}

static void the_position_comes_first_and_reserved_names_step_aside(void **state) {
    bench *b = *state;
    varve_error err;
    vv_file file = {0};
    vv_field *schema = schema_of(b, "_VARVE_POS INTEGER, s STRUCT(__duckdb_field_id INTEGER)");
    VV_AUTO(vv_buf) row = {0};
    put_random_fields(&row, schema, &(uint64_t){1});
    vv_str rows[] = {{0}, vv_buf_str(&row)};
    const char *path = path_of(b, "names");
    assert_ok(write_rows(b, path, schema, (supply){rows, 2}, &file, &err));
    assert_reads_back(b, path, schema, rows, 2);
    assert_int_equal(file.stats[1].field_id, 3);
    assert_int_equal(file.stats[1].nulls, 1);

    vv_field first = {.name = "p", .id = VV_HIDDEN_POS_ID, .kind = VV_LONG}, stored;
    vv_reader *reader = NULL;
    VV_AUTO(vv_footer) footer = {0};
    assert_ok(vv_footer_read(&footer, path, VARVE_ECORRUPT, &err));
    assert_ok(vv_footer_schema(&footer, VARVE_ECORRUPT, &b->arena, &stored, &err));
    assert_string_equal(stored.children[0].name, VV_HIDDEN_POS_NAME);
    assert_ok(vv_read_data(b->db, path,
                           &(vv_field){.kind = VV_STRUCT, .count = 1, .children = &first}, NULL, 0,
                           &reader, &err));
    assert_string_equal(rows_of(b, reader), "0 0;1 1;");
}

typedef struct {
    bench *bench;
    const vv_field *schema;
    supply rows;
    const char *paths[4];
} crowd;

static varve_status write_one(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)worker;
    const crowd *c = context;
    VV_AUTO(vv_arena) arena = {0};
    supply rows = c->rows;
    vv_data_source source = {c->paths[task], c->schema, 0, next_rows, &rows};
    return vv_write_data(c->bench->db, &source, &arena, &(vv_file){0}, err);
}

static void writers_at_once_cut_long_values_into_small_groups(void **state) {
    enum { ROWS = 40, VALUE_BYTES = 300000 };
    bench *b = *state;
    varve_error err;
    vv_str rows[ROWS];
    VV_AUTO(vv_buf) row = {0};
    char *text = VV_NEW(&b->arena, char, VALUE_BYTES);
    for (size_t i = 0; i < ROWS; i++) {
        memset(text, 'A' + (int)i, VALUE_BYTES);
        vv_buf_varint(&row, 1);
        vv_put_bytes(&row, VV_TAG_STRING, (vv_str){text, VALUE_BYTES});
        rows[i] = keep(b, &row);
    }
    crowd c = {b, schema_of(b, "s VARCHAR"), {rows, ROWS}};
    for (size_t i = 0; i < VV_COUNT(c.paths); i++)
        c.paths[i] = path_of(b, vv_arena_printf(&b->arena, "long%zu", i));
    assert_ok(vv_parallel(VV_COUNT(c.paths), VV_COUNT(c.paths), write_one, &c, &err));
    for (size_t i = 0; i < VV_COUNT(c.paths); i++) {
        VV_AUTO(vv_footer) footer = {0};
        assert_ok(vv_footer_read(&footer, c.paths[i], VARVE_ECORRUPT, &err));
        assert_in_range(footer.group_ends.count, 4, ROWS);
    }
    assert_reads_back(b, c.paths[3], c.schema, rows, ROWS);
}

static void writers_of_rows_too_wide_for_the_memory_all_finish(void **state) {
    bench *b = *state;
    varve_error err;
    VV_AUTO(vv_buf) text = {0};
    VV_AUTO(vv_buf) row = {0};
    for (size_t i = 0; i < 600; i++)
        vv_buf_printf(&text, "%sc%zu VARCHAR", i ? ", " : "", i);
    crowd c = {b, schema_of(b, vv_buf_cstr(&text))};
    put_random_fields(&row, c.schema, &(uint64_t){9});
    vv_str packed = vv_buf_str(&row);
    c.rows = (supply){&packed, 1};
    for (size_t i = 0; i < VV_COUNT(c.paths); i++)
        c.paths[i] = path_of(b, vv_arena_printf(&b->arena, "wide%zu", i));
    assert_ok(vv_parallel(VV_COUNT(c.paths), VV_COUNT(c.paths), write_one, &c, &err));
    for (size_t i = 0; i < VV_COUNT(c.paths); i++)
        assert_reads_back(b, c.paths[i], c.schema, &packed, 1);
}

static varve_status give_up(void *context, vv_str *rows, size_t capacity, size_t *count,
                            varve_error *err) {
    (void)context, (void)rows, (void)capacity, (void)count;
    return vv_fail(err, VARVE_ECANCELLED, "stopped by the user");
}

static void failures_keep_their_cause(void **state) {
    bench *b = *state;
    varve_error err;
    vv_file file = {0};
    vv_field *schema = schema_of(b, "n DECIMAL(4,1)");
    vv_data_source source = {path_of(b, "failed"), schema, 0, give_up};
    assert_int_equal(vv_write_data(b->db, &source, &b->arena, &file, &err), VARVE_ECANCELLED);
    assert_string_equal(err.message, "stopped by the user");
    assert_fails(write_rows(b, "/dev/full", schema, (supply){0}, &file, &err), VARVE_EIO,
                 "the disk is full");
    assert_fails(write_rows(b, path_of(b, "no/folder"), schema, (supply){0}, &file, &err),
                 VARVE_EIO, "no/folder");
}

static void a_row_that_does_not_match_is_never_cut_to_fit(void **state) {
    static const struct {
        unsigned id, scale;
        int64_t digits;
    } cases[] = {{1, 2, 125}, {1, 0, 1000}, {1, 0, -1000}, {2, 0, INT32_MAX + 1LL},
                 {3, 0, 1},   {4, 0, 1}};
    bench *b = *state;
    varve_error err;
    vv_file file = {0};
    vv_field *schema = schema_of(b, "n DECIMAL(4,1), i INTEGER, s VARCHAR");
    VV_AUTO(vv_buf) row = {0};
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        vv_buf_varint(&row, cases[i].id);
        vv_put_exact64(&row, cases[i].digits, cases[i].scale);
        vv_str packed = keep(b, &row);
        assert_fails(write_rows(b, path_of(b, "bad"), schema, (supply){&packed, 1}, &file, &err),
                     VARVE_ECORRUPT, "does not match the schema");
    }
    schema->children[1].required = true;
    assert_fails(write_rows(b, path_of(b, "bad"), schema, (supply){&(vv_str){0}, 1}, &file, &err),
                 VARVE_ECORRUPT, "\"i\"");
}

static varve_status note_deleted(void *context, vv_str path, const int64_t *positions, size_t count,
                                 varve_error *err) {
    (void)err;
    for (size_t i = 0; i < count; i++)
        vv_buf_printf(context, "%.*s:%d ", (int)path.len, path.data, (int)positions[i]);
    return VARVE_OK;
}

static void deletes_are_sorted_and_bounded_by_whole_paths(void **state) {
    enum { ROWS = 5003 };
    bench *b = *state;
    varve_error err;
    static uint64_t dense[ROWS / 64 + 1], sparse[2] = {0, 0x8000000000000001}, none[1];
    memset(dense, 0xff, sizeof dense); /* bits past the last row are not positions */
    dense[0] = ~(uint64_t)7;
    vv_delete_target targets[] = {{"/a/long/way/down/to/data/9.parquet", sparse, 128},
                                  {"/z", none, 64},
                                  {"/a/long/way/down/to/data/10.parquet", dense, ROWS}};
    vv_file file = {0};
    const char *path = path_of(b, "deletes");
    assert_ok(vv_write_deletes(b->db, path, targets, 3, &b->arena, &file, &err));
    assert_int_equal(file.content, VV_POSITION_DELETES);
    assert_int_equal(file.rows, ROWS - 3 + 2);
    assert_int_equal(file.stats[0].field_id, VV_DELETE_PATH_ID);
    assert_true(vv_str_is(file.stats[0].lower, targets[2].path));
    assert_true(vv_str_is(file.stats[0].upper, targets[0].path));
    assert_memory_equal(file.stats[1].lower.data, &(int64_t){3}, 8);
    assert_memory_equal(file.stats[1].upper.data, &(int64_t){ROWS - 1}, 8);

    VV_AUTO(vv_buf) expected = {0};
    VV_AUTO(vv_buf) found = {0};
    for (int position = 3; position < ROWS; position++)
        vv_buf_printf(&expected, "%s:%d ", targets[2].path, position);
    vv_buf_printf(&expected, "%s:64 %s:127 ", targets[0].path, targets[0].path);
    assert_ok(vv_read_deletes(b->db, &path, 1, note_deleted, &found, &err));
    assert_true(vv_str_equal(vv_buf_str(&found), vv_buf_str(&expected)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_rows_come_back_and_have_true_statistics),
        cmocka_unit_test(long_text_gets_short_bounds),
        cmocka_unit_test(the_position_comes_first_and_reserved_names_step_aside),
        cmocka_unit_test(writers_at_once_cut_long_values_into_small_groups),
        cmocka_unit_test(writers_of_rows_too_wide_for_the_memory_all_finish),
        cmocka_unit_test(failures_keep_their_cause),
        cmocka_unit_test(a_row_that_does_not_match_is_never_cut_to_fit),
        cmocka_unit_test(deletes_are_sorted_and_bounded_by_whole_paths),
    };
    return cmocka_run_group_tests(tests, open_bench, close_bench);
}
