#include "job/options/option_table.h"

#include "util/name_map.h"
#include "util/text.h"

enum { MAX_THREADS = 1024 };

typedef struct {
    const char *name;
    uint64_t factor;
} unit;

static varve_status unexpected(const char *text, const char *expected, varve_error *err) {
    return vv_fail(err, VARVE_EUSAGE, "%s is not %s", vv_show_name(text).text, expected);
}

/* Reads digits, perhaps a fraction, and one of the units. The product must be whole. */
static bool read_amount(const char *text, const unit *units, size_t unit_count, uint64_t *out) {
    uint64_t digits = 0;
    uint64_t divisor = 1;
    bool fraction = false;
    if (*text < '0' || *text > '9')
        return false;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !fraction); text++) {
        if (*text == '.')
            fraction = true;
        else if (__builtin_mul_overflow(digits, 10, &digits) ||
                 __builtin_add_overflow(digits, *text - '0', &digits) ||
                 __builtin_mul_overflow(divisor, fraction ? 10 : 1, &divisor))
            return false;
    }
    for (size_t i = 0; i < unit_count; i++) {
        if (!vv_same_name(text, units[i].name))
            continue;
        vv_uint128 product = (vv_uint128)digits * units[i].factor;
        *out = (uint64_t)(product / divisor);
        /* 1.000 is a thousand to many people, so a plain count has no point. */
        return product % divisor == 0 && product / divisor <= INT64_MAX &&
               !(fraction && units[i].factor == 1);
    }
    return false;
}

static bool read_count(const char *text, uint64_t *out) {
    return read_amount(text, &(unit){"", 1}, 1, out);
}

static void add_name(vv_arena *arena, vv_names *names, const char *name) {
    /* The list is full whenever its length is zero or a power of two. */
    if ((names->count & (names->count - 1)) == 0) {
        const char **grown = VV_NEW(arena, const char *, VV_MAX(names->count * 2, 1));
        for (size_t i = 0; i < names->count; i++)
            grown[i] = names->items[i];
        names->items = grown;
    }
    names->items[names->count++] = name;
}

/* Takes a part off the front of *text, up to `separator` or the end. */
static varve_status take_part(const char **text, char separator, bool trim, vv_arena *arena,
                              const char **part, varve_error *err) {
    const char *at = *text + (trim ? strspn(*text, " \t") : 0);
    if (*at != '"') {
        *text = at + strcspn(at, (const char[]){separator, '\0'});
        vv_str bare = {at, (size_t)(*text - at)};
        *part = vv_str_copy(arena, trim ? vv_name_trim(bare) : bare).data;
        return VARVE_OK;
    }
    VV_AUTO(vv_buf) quoted = {0};
    for (at++; *at != '"' || at[1] == '"'; at += 1 + (*at == '"')) {
        if (!*at)
            return vv_fail(err, VARVE_EUSAGE, "the quote in %s is never closed",
                           vv_show_name(*text).text);
        vv_buf_byte(&quoted, *at);
    }
    at += 1 + (trim ? strspn(at + 1, " \t") : 0);
    if (*at && *at != separator)
        return vv_fail(err, VARVE_EUSAGE, "%s follows a closing quote", vv_show_name(at).text);
    *text = at;
    *part = vv_arena_strdup(arena, vv_buf_cstr(&quoted));
    return VARVE_OK;
}

varve_status vv_split_commas(const char *text, bool trim, vv_arena *arena, vv_names *parts,
                             varve_error *err) {
    *parts = (vv_names){0};
    do {
        const char *part = NULL;
        VV_CHECK(take_part(&text, ',', trim, arena, &part, err));
        add_name(arena, parts, part);
    } while (*text++);
    return VARVE_OK;
}

varve_status vv_option_switch(const vv_option_value *value, varve_error *err) {
    bool on = strcmp(value->text, "true") == 0;
    if (!on && strcmp(value->text, "false") != 0)
        return unexpected(value->text, "true or false", err);
    *(bool *)value->field = on;
    return VARVE_OK;
}

varve_status vv_option_text(const vv_option_value *value, varve_error *err) {
    if (!*value->text)
        return vv_fail(err, VARVE_EUSAGE, "the value is empty");
    *(const char **)value->field = value->text;
    return VARVE_OK;
}

varve_status vv_option_choice(const vv_option_value *value, varve_error *err) {
    const char *const *choices = value->info->choices;
    VV_AUTO(vv_buf) list = {0};
    size_t count = 0;
    for (; choices[count]; count++) {
        if (vv_same_name(value->text, choices[count])) {
            *(const char **)value->field = choices[count];
            return VARVE_OK;
        }
        vv_buf_text(&list, !count ? "" : choices[count + 1] ? ", " : " or ");
        vv_buf_text(&list, choices[count]);
    }
    const char *nearest = vv_name_nearest(value->text, choices, count);
    if (nearest)
        vv_buf_printf(&list, "; did you mean %s?", nearest);
    return unexpected(value->text, vv_buf_cstr(&list), err);
}

varve_status vv_option_schema(const vv_option_value *value, varve_error *err) {
    vv_field schema = {0};
    VV_CHECK(vv_schema_parse(value->text, value->arena, &schema, err));
    return vv_option_text(value, err);
}

varve_status vv_option_date_format(const vv_option_value *value, varve_error *err) {
    VV_CHECK(vv_date_format_check(value->text, err));
    return vv_option_text(value, err);
}

varve_status vv_time_option_parse(const char *text, int64_t *ms, varve_error *err) {
    enum { DAY_MS = 86400000 };
    static const vv_kind kinds[] = {VV_DATE, VV_TIMESTAMP, VV_TIMESTAMPTZ};
    VV_AUTO(vv_buf) packed = {0};
    VV_AUTO(vv_arena) arena = {0};
    vv_value cell = {VV_V_CELL, .text = vv_str_of(text)};
    /* Only a year may come first, so that no day is ever taken for a month. */
    bool iso = strspn(text, "0123456789") == 4 && vv_utf8_valid(cell.text);
    for (size_t i = 0; iso && i < VV_COUNT(kinds); i++) {
        vv_field field = {.name = "time", .kind = kinds[i]};
        vv_misfit why;
        if (vv_pack(&packed, &field, &cell, &(vv_spelling){0}, &why) != VV_FITS)
            continue;
        int64_t time = vv_unpack(vv_buf_str(&packed), &field, &arena).integer;
        *ms = field.kind == VV_DATE ? time * DAY_MS : time / 1000 - (time % 1000 < 0);
        return VARVE_OK;
    }
    return unexpected(text, "a time, such as 2025-03-04 or 2025-03-04T12:00:00Z", err);
}

varve_status vv_option_time(const vv_option_value *value, varve_error *err) {
    int64_t ms = 0;
    VV_CHECK(vv_time_option_parse(value->text, &ms, err));
    return vv_option_text(value, err);
}

varve_status vv_option_start(const vv_option_value *value, varve_error *err) {
    int64_t ms = 0;
    if (strcmp(value->text, "earliest") != 0 && strcmp(value->text, "latest") != 0 &&
        vv_time_option_parse(value->text, &ms, err))
        return unexpected(value->text, "earliest, latest, or a time such as 2025-03-04T12:00:00Z",
                          err);
    return vv_option_text(value, err);
}

varve_status vv_option_columns(const vv_option_value *value, varve_error *err) {
    vv_field schema = {0};
    VV_CHECK(vv_schema_parse(value->text, value->arena, &schema, err));
    return vv_option_texts(value, err);
}

varve_status vv_option_names(const vv_option_value *value, varve_error *err) {
    vv_names names;
    VV_CHECK(vv_split_commas(value->text, true, value->arena, &names, err));
    if (names.count > VV_MAX_COLUMNS)
        return vv_fail(err, VARVE_EUSAGE, "a table has at most %d columns", VV_MAX_COLUMNS);
    for (size_t i = 0; i < names.count; i++) {
        if (!*names.items[i])
            return unexpected(value->text, "a list of columns, such as a,b", err);
        for (size_t j = 0; j < i; j++) {
            if (vv_same_name(names.items[i], names.items[j]))
                return vv_fail(err, VARVE_EUSAGE, "%s is named twice",
                               vv_show_name(names.items[i]).text);
        }
    }
    *(vv_names *)value->field = names;
    return VARVE_OK;
}

varve_status vv_option_texts(const vv_option_value *value, varve_error *err) {
    (void)err;
    add_name(value->arena, value->field, value->text);
    return VARVE_OK;
}

varve_status vv_option_rename(const vv_option_value *value, varve_error *err) {
    const char *rest = value->text;
    const char *old_name = NULL;
    const char *new_name = "";
    VV_CHECK(take_part(&rest, '=', true, value->arena, &old_name, err));
    if (*rest) {
        rest++;
        VV_CHECK(take_part(&rest, '=', true, value->arena, &new_name, err));
    }
    if (*rest || !*old_name || !*new_name)
        return unexpected(value->text, "one OLD=NEW; repeat the flag for each column", err);
    add_name(value->arena, value->field, old_name);
    add_name(value->arena, value->field, new_name);
    return VARVE_OK;
}

varve_status vv_option_number(const vv_option_value *value, varve_error *err) {
    uint64_t number = 0;
    if (!read_count(value->text, &number))
        return unexpected(value->text, "a whole number, such as 100", err);
    *(vv_count *)value->field = (vv_count){true, number};
    return VARVE_OK;
}

varve_status vv_option_duration(const vv_option_value *value, varve_error *err) {
    static const unit units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
    uint64_t seconds = 0;
    if (!read_amount(value->text, units, VV_COUNT(units), &seconds) || seconds > UINT32_MAX)
        return unexpected(value->text, "a duration, such as 90s, 15m, 12h, 30d or 4w", err);
    *(vv_count *)value->field = (vv_count){true, seconds};
    return VARVE_OK;
}

varve_status vv_option_pause(const vv_option_value *value, varve_error *err) {
    static const unit units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}};
    uint64_t ms = 0;
    if (!read_amount(value->text, units, VV_COUNT(units), &ms) || ms > INT32_MAX)
        return unexpected(value->text, "a duration, such as 500ms, 10s, 5m or 1h", err);
    *(vv_count *)value->field = (vv_count){true, ms};
    return VARVE_OK;
}

varve_status vv_option_limit(const vv_option_value *value, varve_error *err) {
    vv_limit limit = {.given = true};
    limit.share = read_amount(value->text, &(unit){"%", VV_MILLION / 100}, 1, &limit.value);
    if (limit.share ? limit.value > VV_MILLION : !read_count(value->text, &limit.value))
        return unexpected(value->text, "a number of rows or a share up to 100%", err);
    *(vv_limit *)value->field = limit;
    return VARVE_OK;
}

varve_status vv_option_delimiter(const vv_option_value *value, varve_error *err) {
    const char *text = value->text;
    if (strcmp(text, "\\t") == 0 || vv_same_name(text, "tab"))
        text = "\t";
    if (strlen(text) != 1 || (unsigned char)*text >= 0x80 || strchr("\"\r\n", *text))
        return unexpected(text, "tab, or one ASCII character other than a quote or line end", err);
    *(char *)value->field = *text;
    return VARVE_OK;
}

varve_status vv_option_threads(const vv_option_value *value, varve_error *err) {
    uint64_t threads = 0;
    if (!read_count(value->text, &threads) || !threads || threads > MAX_THREADS)
        return vv_fail(err, VARVE_EUSAGE, "%s is not a number from 1 to %d",
                       vv_show_name(value->text).text, MAX_THREADS);
    *(unsigned *)value->field = (unsigned)threads;
    return VARVE_OK;
}

varve_status vv_option_bytes(const vv_option_value *value, varve_error *err) {
    /* In thousandths of a megabyte, so that 1.3GB is a whole amount. */
    enum { MEGA = 1000, GIGA = 1024 * MEGA, TERA = 1024 * GIGA };
    static const unit units[] = {{"M", MEGA}, {"MB", MEGA}, {"MiB", MEGA},
                                 {"G", GIGA}, {"GB", GIGA}, {"GiB", GIGA},
                                 {"T", TERA}, {"TB", TERA}, {"TiB", TERA}};
    uint64_t amount = 0;
    if (!read_amount(value->text, units, VV_COUNT(units), &amount) || amount < MEGA ||
        amount > SIZE_MAX / VV_MB)
        return unexpected(value->text, "a size of at least 1MB, such as 512MB or 2GB", err);
    *(size_t *)value->field = (size_t)amount * VV_MB / MEGA;
    return VARVE_OK;
}
