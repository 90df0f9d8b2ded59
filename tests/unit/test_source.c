#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "csv_support.h"

static void put_file(const char *folder, const char *name, const char *text) {
    VV_AUTO(vv_buf) path = {0};
    vv_buf_printf(&path, "%s/%.*s", folder, (int)strcspn(name, "/"), name);
    if (strchr(name, '/')) {
        (void)mkdir(vv_buf_cstr(&path), 0700);
        vv_buf_text(&path, strchr(name, '/'));
    }
    FILE *file = fopen(vv_buf_cstr(&path), "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

/* Makes a new folder with the files that `names` lists between spaces, and opens it. */
static varve_status open_folder(void **state, const char *names, vv_inputs *inputs,
                                varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    const char *folder = mkdtemp(vv_arena_printf(&arena, "%s/XXXXXX", (char *)*state));
    assert_non_null(folder);
    for (char *rest = vv_arena_strdup(&arena, names); rest;)
        put_file(folder, strsep(&rest, " "), "a\n");
    return vv_inputs_open(&folder, 1, *state, inputs, err);
}

static void assert_order(void **state, const char *names, const char *expected) {
    VV_AUTO(vv_inputs) inputs = {0};
    VV_AUTO(vv_buf) order = {0};
    varve_error err;
    assert_ok(open_folder(state, names, &inputs, &err));
    for (size_t i = 0; i < inputs.count; i++)
        vv_buf_printf(&order, "%s%s", i ? " " : "", vv_input_base_name(&inputs.items[i]));
    assert_string_equal(vv_buf_cstr(&order), expected);
}

static void a_folder_is_read_in_name_order(void **state) {
    assert_order(state, "b a .hidden _SUCCESS _tmp/x sub/c", "a b c");
    assert_order(state, "p10.csv p2.csv.gz p1.csv", "p1.csv p2.csv.gz p10.csv");
    assert_order(state, "0a 09 10", "09 0a 10");
    assert_order(state, "2025/1.csv LOAD02.csv LOAD01.csv", "LOAD01.csv LOAD02.csv 1.csv");
    assert_order(state, "LOAD00000010.csv LOAD0000000A.csv LOAD00000009.csv 2025.csv",
                 "LOAD00000009.csv LOAD0000000A.csv LOAD00000010.csv 2025.csv");
}

static void what_is_not_there_is_named(void **state) {
    vv_inputs inputs;
    varve_error err;
    assert_fails(open_folder(state, "_SUCCESS", &inputs, &err), VARVE_EREFUSED, "holds no files");
    const char *arguments[] = {"/dev/null", "/no/such.csv"};
    assert_fails(vv_inputs_open(arguments, 2, *state, &inputs, &err), VARVE_ENOTFOUND, "such.csv");
    assert_int_equal(inputs.count, 0);
}

static void check_parts(void **state, const char *names, const char *missing) {
    VV_AUTO(vv_inputs) inputs = {0};
    varve_error err;
    assert_ok(open_folder(state, names, &inputs, &err));
    if (missing)
        assert_fails(vv_inputs_check_parts(&inputs, &err), VARVE_EREFUSED, missing);
    else
        assert_ok(vv_inputs_check_parts(&inputs, &err));
}

static void a_gap_in_numbered_parts_is_refused(void **state) {
    check_parts(state, "part-00000.csv part-00001.csv part-00003.csv", "part-00002.csv is missing");
    check_parts(state, "o_1.csv o_2.csv o_4.csv", "o_3.csv is missing");
    check_parts(state, "o1.csv o2.csv o4.csv", "o3.csv is missing");
    check_parts(state, "o.csv.000 o.csv.002", "o.csv.001 is missing");
    check_parts(state, "part2.csv part3.csv", "part1.csv is missing");
    check_parts(state, "o-1-of-3.csv o-2-of-3.csv", "o-3-of-3.csv is missing");
    check_parts(state, "o_20250102_001.csv o_20250102_003.csv", "_002.csv is missing");
    check_parts(state, "data_0_0_0.csv data_0_0_2.csv data_0_1_0.csv", "data_0_0_1.csv");
    check_parts(state, "0000_part_00 0001_part_00 0003_part_00", "0002_part_00 is missing");
    check_parts(state, "part-00000-ab.c000.csv part-00002-ab.c000.csv", "part-00001");
    check_parts(state, "LOAD00000001.csv LOAD00000003.csv", "LOAD00000002.csv is missing");
}

static void other_numbers_are_not_parts(void **state) {
    check_parts(state, "part-0.csv part-1.csv part-2.csv", NULL);
    check_parts(state, "part-7.csv", NULL);
    check_parts(state, "o-1-of-2.csv o-2-of-2.csv", NULL);
    check_parts(state, "sales_2021.csv sales_2023.csv", NULL);
    check_parts(state, "2025-01-01.csv 2025-01-03.csv", NULL);
    check_parts(state, "shop_1.csv shop_17.csv shop_230.csv", NULL);
    check_parts(state, "part-00000-ab.c000.csv part-00002-ab.c000.csv _SUCCESS", NULL);
    check_parts(state,
                "LOAD00000001 LOAD00000002 LOAD00000003 LOAD00000004 LOAD00000005 LOAD00000006 "
                "LOAD00000007 LOAD00000008 LOAD00000009 LOAD0000000A",
                NULL);
}

static void a_file_that_changes_is_refused(void **state) {
    put_file(*state, "a.csv", "a\n1\n");
    VV_AUTO(vv_inputs) inputs = {0};
    VV_AUTO(transcript) t = {0};
    varve_error err;
    const char *folder = *state;
    assert_ok(vv_inputs_open(&folder, 1, folder, &inputs, &err));
    assert_ok(vv_inputs_check_unchanged(&inputs, &err));
    put_file(folder, "a.csv", "a\n1\n2\n");
    assert_fails(transcribe_inputs(&t, &inputs, &PLAIN, &err), VARVE_EREFUSED, "changed while");
    put_file(folder, "a.csv", "a");
    assert_fails(transcribe_inputs(&t, &inputs, &PLAIN, &err), VARVE_EREFUSED, "shrank");
}

static void a_pipe_can_be_read_twice(void **state) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "a\nx\n", 4), 4);
    close(ends[1]);
    VV_AUTO(vv_inputs) inputs = {0};
    VV_AUTO(vv_arena) arena = {0};
    varve_error err;
    const char *path = vv_arena_printf(&arena, "/dev/fd/%d", ends[0]);
    assert_ok(vv_inputs_open(&path, 1, *state, &inputs, &err));
    close(ends[0]);
    for (int pass = 0; pass < 2; pass++) {
        VV_AUTO(transcript) t = {0};
        assert_ok(transcribe_inputs(&t, &inputs, &PLAIN, &err));
        assert_string_equal(vv_buf_cstr(&t.text), "[a] 2=x");
    }
}

static void add_gzip(vv_buf *out, vv_str text) {
    z_stream z = {.next_in = (Bytef *)text.data, .avail_in = (uInt)text.len};
    assert_int_equal(deflateInit2(&z, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    z.avail_out = (uInt)deflateBound(&z, text.len);
    z.next_out = (Bytef *)vv_buf_reserve(out, z.avail_out);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    out->len += z.total_out;
    deflateEnd(&z);
}

static void add_zstd(vv_buf *out, vv_str text) {
    size_t room = ZSTD_compressBound(text.len);
    size_t len = ZSTD_compress(vv_buf_reserve(out, room), room, text.data, text.len, 1);
    assert_false(ZSTD_isError(len));
    out->len += len;
}

static void (*const packers[])(vv_buf *, vv_str) = {add_gzip, add_zstd};

static void containers_give_what_was_packed(void **state) {
    VV_AUTO(vv_buf) text = {0};
    VV_AUTO(vv_buf) expected = {0};
    vv_buf_text(&text, "\xef\xbb\xbfid\n");
    vv_buf_text(&expected, "[id]");
    uint64_t seed = 2;
    for (int line = 2; line < 20000; line++) {
        unsigned long long value = next_random(&seed);
        vv_buf_printf(&text, "%llx\n", value);
        vv_buf_printf(&expected, " %d=%llx", line, value);
    }
    for (size_t i = 0; i < VV_COUNT(packers); i++) {
        VV_AUTO(vv_buf) packed = {0};
        packers[i](&packed, (vv_str){text.data, 1000});
        packers[i](&packed, vv_str_of(""));
        packers[i](&packed, (vv_str){text.data + 1000, text.len - 1000});
        check_bytes("in", vv_buf_str(&packed), PLAIN, vv_buf_cstr(&expected), "");

        VV_AUTO(vv_inputs) inputs = {0};
        VV_AUTO(vv_inputs) unpacked = {0};
        VV_AUTO(transcript) t = {0};
        varve_error err;
        assert_ok(vv_inputs_add_bytes(&inputs, "in", vv_buf_str(&packed), *state, &err));
        assert_ok(transcribe_inputs(&t, &inputs, &WITH(.threads = 2, .chunk_bytes = 5000), &err));
        assert_int_equal(t.progress, packed.len);
        assert_ok(vv_inputs_add_unpacked(&unpacked, &inputs.items[0], *state, &err));
        assert_int_equal(unpacked.items[0].size, text.len);

        packed.len -= 1;
        check_bytes("in", vv_buf_str(&packed), PLAIN, NULL, "cut off");
    }
}

static void every_cut_of_a_container_is_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < VV_COUNT(packers); i++) {
        VV_AUTO(vv_buf) packed = {0};
        packers[i](&packed, vv_str_of("a,b\n1,x\n2,y\n"));
        for (size_t len = 2; len < packed.len; len++)
            check_bytes("in", (vv_str){packed.data, len}, PLAIN, NULL, "cut off");
        vv_buf_text(&packed, "3,more\n");
        check_bytes("in", vv_buf_str(&packed), PLAIN, NULL, "other bytes follow");
    }
    VV_AUTO(vv_buf) packed = {0};
    add_gzip(&packed, vv_str_of("a,b\n1,x\n"));
    packed.data[packed.len - 6] ^= 1;
    check_bytes("in", vv_buf_str(&packed), PLAIN, NULL, "damaged");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(a_folder_is_read_in_name_order),
        folder_test(what_is_not_there_is_named),
        folder_test(a_gap_in_numbered_parts_is_refused),
        folder_test(other_numbers_are_not_parts),
        folder_test(a_file_that_changes_is_refused),
        folder_test(a_pipe_can_be_read_twice),
        folder_test(containers_give_what_was_packed),
        cmocka_unit_test(every_cut_of_a_container_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
