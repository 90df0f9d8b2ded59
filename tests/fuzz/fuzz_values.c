/* The input is a --schema or --date-format, and then a column's cells, one a line. The type that is
 * inferred must fit every cell, and what it prints must pack to the same bytes. */
#include "batch/format.h"
#include "batch/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static vv_value take_line(vv_str *text) {
    const char *end = memchr(text->data, '\n', text->len);
    vv_str line = {text->data, end ? (size_t)(end - text->data) : text->len};
    text->data += line.len + !!end;
    text->len -= line.len + !!end;
    return (vv_value){.kind = VV_V_CELL, .text = line};
}

static bool fits_and_reads_back(const vv_field *type, vv_value cell, const vv_spelling *spelling) {
    VV_AUTO(vv_buf) first = {0};
    VV_AUTO(vv_buf) text = {0};
    VV_AUTO(vv_buf) second = {0};
    vv_misfit why;
    if (vv_pack(&first, type, &cell, spelling, &why) != VV_FITS)
        return false;
    vv_value stored = vv_unpack(vv_buf_str(&first), type, NULL);
    vv_format_text(&text, &stored);
    cell.text = vv_buf_str(&text);
    if (vv_pack(&second, type, &cell, &(vv_spelling){0}, &why) != VV_FITS ||
        !vv_str_equal(vv_buf_str(&first), vv_buf_str(&second)))
        abort();
    return true;
}

static void check_column(vv_str cells, vv_spelling spelling, vv_arena *arena) {
    VV_OWNED(vv_profile) profile = vv_profile_new();
    for (vv_str rest = cells; rest.len;) {
        vv_value cell = take_line(&rest);
        vv_profile_add(profile, &cell, &spelling, 0);
    }
    if (vv_profile_spelling(profile, NULL, VV_MARK_UNKNOWN, &spelling, NULL) != VARVE_OK)
        return;
    vv_field type = vv_profile_type(profile, &spelling, arena);
    while (cells.len) {
        if (!fits_and_reads_back(&type, take_line(&cells), &spelling))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    VV_AUTO(vv_arena) arena = {0};
    vv_str cells = {size ? (const char *)data : "", size};
    const char *flag = vv_str_copy(&arena, take_line(&cells).text).data;
    vv_spelling spelling = {.date_format = vv_date_format_check(flag, NULL) ? NULL : flag,
                            .decimal_mark = (vv_decimal_mark)(size % 3)};
    check_column(cells, spelling, &arena);
    vv_field schema;
    if (vv_schema_parse(flag, &arena, &schema, NULL) != VARVE_OK)
        return 0;
    for (size_t i = 0; cells.len; i++)
        fits_and_reads_back(&schema.children[i % schema.count], take_line(&cells), &spelling);
    return 0;
}
