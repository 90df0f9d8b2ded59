#include "json_support.h"

#include <jansson.h>

#include "decode/json_parse.h"
#include "decode/json_plain.h"

static void values_keep_their_spelling(void **state) {
    (void)state;
    assert_reads(DUMP(),
                 "{'n':12345678901234567890.1234567890123,'e':-1.50E+3,'z':-0,'s':'7','t':true}\n"
                 "{ 'a' : [ 1 , null , { 'b' : false } ] , 'e' : [ ] , 'o' : { } }\n"
                 "{'\\u00e9':'\\ud83d\\ude00 \\\\\\' \\u0000'}",
                 "1 + n=12345678901234567890.1234567890123 e=-1.50E+3 z=-0 s='7' t=true\n"
                 "2 + a=[1,null,{'b':false}] e=[] o={}\n"
                 "3 + é='😀 \\\\\\' \\u0000'\n");
}

static void records_come_in_any_layout(void **state) {
    (void)state;
    assert_reads(DUMP(), "\n{'a':1}\r\n\r\n  {'a':2}  \r\n{'a':3}\r{'a':4}",
                 "2 + a=1\n4 + a=2\n5 + a=3\n6 + a=4\n");
    assert_reads(DUMP(), "{'a':1}{'a':'}{'} {'a':3}\t{'a':4}\n{'a':5}\n",
                 "1 + a=1\n1 + a='}{'\n1 + a=3\n1 + a=4\n2 + a=5\n");
    assert_reads(DUMP(), "{\n'a': [\n{\n'b': 1\n},\n{'b':2}\n]\n}\n{\n  'a':\n{}}\n",
                 "1 + a=[{'b':1},{'b':2}]\n9 + a={}\n");
    assert_reads(DUMP(), " [\n{'a':1},\n {'a':'],'} ]\n[]\n[{'a':3}]",
                 "2 + a=1\n3 + a='],'\n5 + a=3\n");
    assert_reads(DUMP(), "\xef\xbb\xbf{'a':1}\n\xef\xbb\xbf{'a':2}\n", "1 + a=1\n2 + a=2\n");
}

static void broken_records_are_bad_with_a_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{'a':01}", "'01' is not a value"},
        {"{'a':1.}", "is not a value"},
        {"{'a':NaN}", "'NaN' is not a value"},
        {"{'a':tru}", "is not a value"},
        {"{'a':1,}", "broken JSON"},
        {"{'a':[1,]}", "near byte 9"},
        {"{'a' 1}", "broken JSON"},
        {"{'a':'b':1}", "broken JSON"},
        {"{'a':1 2}", "broken JSON"},
        {"{'a':1}}", "broken JSON"},
        {"{'a':1},", "broken JSON"},
        {"{'a':'b", "not closed"},
        {"{'a':'\t'}", "control character"},
        {"{'a':'\\x'}", "unknown escape"},
        {"{'a':'\\ud83d'}", "half a surrogate pair"},
        {"{'a':'\\ude00'}", "half a surrogate pair"},
        {"{'a':'\\ud83d\\u0041'}", "half a surrogate pair"},
        {"{'a':'\xff'}", "not valid UTF-8"},
        {"{'a':1,'b':2,'\\u0061':3}", "the member 'a' twice"},
        {"{'a':{'b':1,'b':1}}", "the member 'b' twice"},
        {"{'a\\u0000b':1}", "NUL"},
        {"{'a':1,' ':2}", "member 2 of the row has no name"},
        {"42", "not a JSON object"},
        {"'text'", "not a JSON object"},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++)
        assert_bad(FEED(.encoding = "utf-8"), cases[i][0], cases[i][1]);
    assert_bad(DUMP(), "null", "not a JSON object");
}

static void a_broken_line_spares_the_next(void **state) {
    (void)state;
    static const char line[] = "{'id':1,'list':[{'a':'x\\'y'},[2]],'b':{'c':null}}";
    for (int len = 1; len < (int)strlen(line); len++) {
        VV_AUTO(vv_arena) arena = {0};
        assert_reads(DUMP(), vv_arena_printf(&arena, "{'id':0}\n%.*s\n{'id':2}\n", len, line),
                     vv_arena_printf(&arena, "1 + id=0\n2 ! %.*s\n3 + id=2\n", len, line));
    }
    assert_reads(DUMP(), "oops\nagain\n[1,\n{'a':1}\n", "1 ! oops\n2 ! again\n3 ! [1,\n4 + a=1\n");
    assert_reads(DUMP(), "  {'a':\n  {'a':2}\n  {'a':3}", "1 ! {'a':\n2 + a=2\n3 + a=3\n");
}

static void a_broken_record_of_many_lines_is_one_bad_record(void **state) {
    (void)state;
    assert_reads(DUMP(), "{\n 'a': 'x,\n 'b': [\n  {'id':9}\n ]\n}\n{\n 'a': 2\n}\n",
                 "1 ! {\n 'a': 'x,\n 'b': [\n  {'id':9}\n ]\n}\n7 + a=2\n");
    assert_reads(DUMP(), "[{'a':1},{'a':x},7,{'a':3}]", "1 + a=1\n1 ! {'a':x}\n1 ! 7\n1 + a=3\n");
}

static void a_cut_off_input_is_refused(void **state) {
    (void)state;
    static const char array[] = "[{'a':1},\n {'a':['x']} ]";
    for (int len = 1; len < (int)strlen(array); len++) {
        VV_AUTO(vv_arena) arena = {0};
        assert_refused(FEED(.format = "json"), vv_arena_printf(&arena, "%.*s", len, array),
                       "cut off");
    }
    assert_refused(DUMP(), "{'a':1}\n{'a':", "feed: line 2: the input is cut off");
    assert_reads(FEED(), "{'a':1}\n{'a':", "1 + a=1\n2 ! {'a':\n");
    assert_refused(DUMP(), "[{'a':1}\n{'a':2}]", "line 2: broken JSON array: a comma is missing");
    assert_refused(DUMP(), "[{'a':1},]", "an element is missing");
    assert_refused(DUMP(), "[{'a':1]]", "do not match");
    assert_refused(DUMP(), "[{'a':1}] x", "text follows its end");
}

static const char *nested(vv_buf *out, const char *before, int depth, const char *after) {
    out->len = 0;
    vv_buf_printf(out, "%s{'a':", before);
    for (int i = 0; i < 2 * (depth - 1); i++)
        vv_buf_byte(out, i < depth - 1 ? '[' : ']');
    vv_buf_printf(out, "}%s", after);
    return vv_buf_cstr(out);
}

static const char *wide(vv_buf *out, int count, int last) {
    out->len = 0;
    for (int i = 0; i < count; i++)
        vv_buf_printf(out, "%c'c%d':0", i ? ',' : '{', i + 1 < count ? i : last);
    vv_buf_byte(out, '}');
    return vv_buf_cstr(out);
}

static void limits_refuse_the_input(void **state) {
    (void)state;
    VV_AUTO(vv_buf) text = {0};
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_ok(read_quoted(nested(&text, "", VV_MAX_DEPTH, ""), DUMP(), &t, &err));
    assert_holds(&t.text, "1 + a=[[");
    assert_refused(DUMP(), nested(&text, "\n", VV_MAX_DEPTH + 1, ""), "feed: line 2: values nest");
    assert_refused(DUMP(), nested(&text, "", 100000, ""), "limit of 32 levels");
    assert_refused(DUMP(), nested(&text, "[", 100000, "]"), "limit of 32 levels");

    assert_ok(read_quoted(wide(&text, VV_MAX_COLUMNS, -1), DUMP(), &t, &err));
    assert_holds(&t.text, "c9998=0 c-1=0");
    assert_refused(DUMP(), wide(&text, VV_MAX_COLUMNS + 1, -1), "limit of 10000 members");
    assert_bad(DUMP(), wide(&text, 200, 17), "the member 'c17' twice");

    text.len = 0;
    vv_buf_text(&text, "{'a':[");
    for (int i = 0; i < VV_TAPE_MAX_TOKENS; i++)
        vv_buf_text(&text, "0,");
    vv_buf_text(&text, "0]}");
    assert_refused(DUMP(), vv_buf_cstr(&text), "names and values");
}

static void add_noise(vv_buf *out, uint64_t *seed, const char *const *pieces, size_t count) {
    vv_buf_text(out, pieces[next_random(seed) % count]);
}

static void chunks_and_threads_change_nothing(void **state) {
    (void)state;
    static const char *const pieces[] = {"{'a':1}",
                                         "{'b':[2,{}]}",
                                         "{'a':1}\n",
                                         "\n",
                                         "\n",
                                         "\r\n",
                                         "\r",
                                         "\t",
                                         " ",
                                         "null",
                                         "{",
                                         "}",
                                         "[",
                                         "]",
                                         "'",
                                         "\\",
                                         ",",
                                         "'a':",
                                         "x",
                                         "{'k':'t.Key'}",
                                         "\xef\xbb\xbf",
                                         "{'op':'c','after':{'a':1}}"};
    VV_AUTO(vv_buf) text = {0};
    VV_AUTO(transcript) whole = {0};
    VV_AUTO(transcript) cut = {0};
    varve_error err;
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        text.len = 0;
        vv_buf_text(&text, round % 4 ? "{}\n" : "{'k':'t.Key'}");
        for (int i = 0; i < 60; i++)
            add_noise(&text, &seed, pieces, round % 2 ? VV_COUNT(pieces) : 12);
        const char *input = vv_buf_cstr(&text);
        assert_ok(read_quoted(input, FEED(), &whole, &err));
        assert_ok(
            read_quoted(input, FEED(.threads = 3, .chunk_bytes = 1 + round % 23), &cut, &err));
        assert_string_equal(vv_buf_cstr(&cut.text), vv_buf_cstr(&whole.text));
    }
}

/* Jansson shares no code with our parser. */
static void jansson_agrees_on_what_is_well_formed(void **state) {
    (void)state;
    static const char *const pieces[] = {"",  "",   "{",       "}",       "[",   "]",
                                         ",", ":",  "'",       "0",       "-",   ".",
                                         " ", "\\", "\\ud83d", "\\udc00", "'b'", "n"};
    static const char good[] = "{'a':[1,-2.5,{'b':'x\\n\\u00e9'},[],true],'b':{},'c':null,'d':'y'}";
    vv_tape *tape = vv_tape_new();
    VV_AUTO(vv_buf) draft = {0};
    VV_AUTO(vv_buf) text = {0};
    uint64_t seed = 2;
    int accepted = 0;
    for (int round = 0; round < 30000; round++) {
        draft.len = 0;
        for (const char *at = good; *at; at++) {
            bool changed = at > good && next_random(&seed) % 40 == 0;
            if (changed)
                add_noise(&draft, &seed, pieces, VV_COUNT(pieces));
            if (!changed || next_random(&seed) % 2)
                vv_buf_byte(&draft, *at);
        }
        requote(&text, vv_buf_cstr(&draft));
        json_t *theirs = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL);
        VV_AUTO(vv_arena) arena = {0};
        vv_value ours;
        varve_error err;
        if (!vv_json_parse_copy(tape, vv_buf_str(&text), &arena, &ours, &err) != (theirs != NULL))
            fail_msg("only %s accepts %s", theirs ? "Jansson" : "Varve", text.data);
        accepted += theirs != NULL;
        json_decref(theirs);
    }
    assert_in_range(accepted, 5000, 25000);
    vv_tape_close(tape);
}

static void assert_same(const vv_value *a, const vv_value *b) {
    assert_int_equal(a->kind, b->kind);
    assert_int_equal(a->count, b->count);
    if (a->kind == VV_V_BOOLEAN)
        assert_int_equal(a->boolean, b->boolean);
    assert_true(vv_str_equal(vv_json_text(a), vv_json_text(b)));
    for (size_t i = 0; i < a->count; i++) {
        assert_true(a->kind == VV_V_LIST || vv_str_equal(a->names[i], b->names[i]));
        assert_same(&a->items[i], &b->items[i]);
    }
}

/* What follows the text would complete it, if the short cut were to read on. */
static bool short_cut_takes(vv_tape *tape, vv_buf *text, const char *beyond) {
    size_t len = text->len;
    while (text->len < len + VV_TAPE_PADDING)
        vv_buf_text(text, beyond);
    vv_str record = vv_json_trim((vv_str){text->data, len});
    VV_AUTO(vv_arena) arena = {0};
    vv_value quick, full;
    varve_error err;
    bool taken = vv_json_parse_plain(record, &arena, &quick);
    if (taken != !vv_json_parse_any(tape, record, &arena, &full, &err))
        fail_msg("the short cut %s %.*s", taken ? "takes" : "leaves", (int)len, text->data);
    if (taken)
        assert_same(&quick, &full);
    return taken;
}

static void the_short_cut_agrees_with_the_full_parser(void **state) {
    (void)state;
    static const char *const pieces[] = {
        "",         "",    "{",      "}",    "[",    "]",    ",",
        ":",        "'",   "0",      "-",    "+",    ".",    "e",
        " ",        "\t",  "\r\n",   "\x01", "\x7f", "\xc3", "\xed\xa0\x80",
        "\xc0\xaf", "'b'", "'c':1,", "null"};
    static const char *const beyond[] = {"}", "'}", "\"}", ",\"z\":1}", "]}", " "};
    static const char good[] =
        "{'a':[10,-2.5,0,1E+5,{'b':'x\xc3\xa9 y'},[],true,false], 'b':{},'c':null,"
        "'':'a text of more than thirty-two bytes \xe2\x82\xac','e':{'f':{'g':-0e-1}}}";
    vv_tape *tape = vv_tape_new();
    VV_AUTO(vv_buf) draft = {0};
    VV_AUTO(vv_buf) text = {0};
    uint64_t seed = 3;
    int taken = 0;
    for (int round = 0; round < 100000; round++) {
        draft.len = 0;
        for (const char *at = good; *at; at++) {
            bool changed = next_random(&seed) % 100 == 0;
            if (changed)
                add_noise(&draft, &seed, pieces, VV_COUNT(pieces));
            if (!changed || next_random(&seed) % 2)
                vv_buf_byte(&draft, *at);
        }
        if (round % 8 == 0) {
            draft.len = next_random(&seed) % draft.len;
            vv_buf_byte(&draft, '}');
        }
        requote(&text, vv_buf_cstr(&draft));
        taken += short_cut_takes(tape, &text, beyond[next_random(&seed) % VV_COUNT(beyond)]);
    }
    assert_in_range(taken, 20000, 80000);
    vv_tape_close(tape);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_keep_their_spelling),
        cmocka_unit_test(records_come_in_any_layout),
        cmocka_unit_test(broken_records_are_bad_with_a_cause),
        cmocka_unit_test(a_broken_line_spares_the_next),
        cmocka_unit_test(a_broken_record_of_many_lines_is_one_bad_record),
        cmocka_unit_test(a_cut_off_input_is_refused),
        cmocka_unit_test(limits_refuse_the_input),
        cmocka_unit_test(chunks_and_threads_change_nothing),
        cmocka_unit_test(jansson_agrees_on_what_is_well_formed),
        cmocka_unit_test(the_short_cut_agrees_with_the_full_parser),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
