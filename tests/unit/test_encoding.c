#include <iconv.h>

#include "csv_support.h"

#define MARK "\xef\xbb\xbf"
#define ASSUMED "read as Windows-1252"

/* The C library's converter is the independent judge. */
static void convert(const char *to, const char *from, vv_str text, vv_buf *out) {
    iconv_t converter = iconv_open(to, from);
    assert_true((intptr_t)converter != -1);
    char *in = (char *)text.data;
    size_t room = 4 * text.len;
    char *end = vv_buf_reserve(out, room);
    assert_int_equal(iconv(converter, &in, &text.len, &end, &room), 0);
    out->len = (size_t)(end - out->data);
    iconv_close(converter);
}

static void utf16_needs_no_mark(void **state) {
    (void)state;
    const char *const orders[] = {"UTF-16LE", "UTF-16BE"};
    const char *const texts[][2] = {{MARK "a\tb\r\nZoë\t😀\r\n", "[a|b] 2=Zoë|😀"},
                                    {"a\tb\r\nZoë\t😀", "[a|b] 2=Zoë|😀"},
                                    {"商品名称,产地名称\n绿色苹果汁,山东省烟台市\n",
                                     "[商品名称|产地名称] 2=绿色苹果汁|山东省烟台市"}};
    for (size_t i = 0; i < 2 * VV_COUNT(texts); i++) {
        VV_AUTO(vv_buf) bytes = {0};
        convert(orders[i % 2], "UTF-8", vv_str_of(texts[i / 2][0]), &bytes);
        check_bytes("in", vv_buf_str(&bytes), PLAIN, texts[i / 2][1], "");
        check_bytes("in", vv_buf_str(&bytes), WITH(.encoding = "utf-16"), texts[i / 2][1], "");
        bytes.len--;
        check_bytes("in", vv_buf_str(&bytes), PLAIN, NULL, "cut off");
    }
    remarks("\xff\xfe"
            "a\0\n\0\0\xd8\n\0b\0",
            PLAIN, "[a] 2! 3=b", "not valid");
}

static void a_mark_is_removed_and_outweighs_the_flag(void **state) {
    (void)state;
    reads(MARK MARK "\"a\",b\n1,é\n", WITH(.encoding = "windows-1252"), "[a|b] 2=1|é");
    remarks(MARK "a,b\n1,\xe9\n", PLAIN, "[a|b] 2!", "not valid UTF-8");
}

static void every_windows_1252_character_is_read(void **state) {
    (void)state;
    VV_AUTO(vv_buf) row = {0};
    for (int byte = 0x80; byte <= 0xff; byte++) {
        if (!strchr("\x81\x8d\x8f\x90\x9d", byte))
            vv_buf_printf(&row, "%c.", byte);
    }
    VV_AUTO(vv_buf) text = {0};
    VV_AUTO(vv_buf) expected = {0};
    vv_buf_printf(&text, "a\n%s", vv_buf_cstr(&row));
    vv_buf_text(&expected, "[a] 2=");
    convert("UTF-8", "WINDOWS-1252", vv_buf_str(&row), &expected);
    check_bytes("in", vv_buf_str(&text), PLAIN, vv_buf_cstr(&expected), ASSUMED);

    remarks("a\ncaf\xe9", PLAIN, "[a] 2=café", ASSUMED);
    remarks("a\n\x84Spa\xdf\x93\n", PLAIN, "[a] 2=„Spaß“", ASSUMED);
    remarks("a\n\x81\n", PLAIN, "[a] 2!", "not valid");
    reads("a\n\x81\n", WITH(.encoding = "windows-1252"), "[a] 2=\xc2\x81");
    remarks("a\né\n", WITH(.encoding = "windows-1252"), "[a] 2=Ã©", "line 2 looks like UTF-8");
}

static void damaged_utf8_is_not_taken_for_windows_1252(void **state) {
    (void)state;
    remarks("a\n\xff\nZoë\n", PLAIN, "[a] 2! 3=Zoë", "--encoding");
    remarks("a\nZo\xc3", PLAIN, "[a] 2!", "--encoding");
}

static void far_apart(vv_buf *text, const char *early, const char *late) {
    text->len = 0;
    vv_buf_printf(text, "a\n%s\n", early);
    repeat(text, "plain plain plain\n", 9998);
    vv_buf_printf(text, "%s\n", late);
}

static void the_first_other_byte_may_come_late(void **state) {
    (void)state;
    VV_AUTO(vv_buf) text = {0};
    const char *const spellings[] = {"Zo\xeb", "Zoë"};
    for (size_t i = 0; i < 2 * VV_COUNT(spellings); i++) {
        far_apart(&text, "Bo", spellings[i / 2]);
        VV_AUTO(transcript) t = {0};
        varve_error err;
        vv_decode_config config = {.threads = 3, .chunk_bytes = i % 2 ? text.len - 2 : 999};
        assert_ok(transcribe(&t, "in", vv_buf_str(&text), &config, &err));
        assert_holds(vv_buf_cstr(&t.text), " 10001=Zoë");
    }
    far_apart(&text, "Zo\xeb", "Zoë");
    check_bytes("in", vv_buf_str(&text), PLAIN, NULL, "line 10001 looks like UTF-8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf16_needs_no_mark),
        cmocka_unit_test(a_mark_is_removed_and_outweighs_the_flag),
        cmocka_unit_test(every_windows_1252_character_is_read),
        cmocka_unit_test(damaged_utf8_is_not_taken_for_windows_1252),
        cmocka_unit_test(the_first_other_byte_may_come_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
