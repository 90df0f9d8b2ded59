/* MySQL's column types, for Canal, which sends every value as a string. */
#include "decode/json_parse.h"
#include "decode/shape.h"

typedef struct {
    const char *names; /* each between blanks */
    vv_kind kind, unsigned_kind;
    vv_reading reading;
} mysql_type;

/* FLOAT is a double here, since MySQL prints it in decimal and a double keeps all those digits. */
static const mysql_type mysql_types[] = {
    {" tinyint smallint mediumint year bool boolean ", VV_INT, VV_INT, VV_AS_DIGITS},
    {" int integer ", VV_INT, VV_LONG, VV_AS_DIGITS},
    {" bigint ", VV_LONG, VV_DECIMAL, VV_AS_DIGITS},
    {" serial decimal numeric dec fixed ", VV_DECIMAL, VV_DECIMAL, VV_AS_DIGITS},
    {" bit ", VV_LONG, VV_LONG, VV_AS_DIGITS},
    {" float double real ", VV_DOUBLE, VV_DOUBLE, VV_AS_DIGITS},
    {" date ", VV_DATE, VV_DATE, VV_AS_CELL},
    {" time ", VV_TIME, VV_TIME, VV_AS_CELL},
    {" datetime timestamp ", VV_TIMESTAMP, VV_TIMESTAMP, VV_AS_CELL},
    {" binary varbinary tinyblob blob mediumblob longblob geometry point linestring polygon "
     "multipoint multilinestring multipolygon geometrycollection geomcollection ",
     VV_BINARY, VV_BINARY, VV_AS_LATIN1},
};

/* The next number of "(8, 3)", or `fallback`. */
static int64_t take_size(const char **text, int64_t fallback) {
    *text += strspn(*text, "(, ");
    char *end = NULL;
    long size = strtol(*text, &end, 10);
    bool found = end != *text;
    *text = end;
    return found ? size : fallback;
}

static vv_shape compile(vv_str name, vv_str spelled, vv_arena *arena) {
    char *text = vv_arena_copy(arena, spelled.data, spelled.len);
    for (char *at = text; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at + ('a' - 'A') : *at);
    size_t len = strcspn(text, "( ");
    const char *word = vv_arena_printf(arena, " %.*s ", (int)len, text), *rest = text + len;
    vv_shape shape = {.name = vv_str_copy(arena, name), .type.kind = len ? VV_STRING : 0};
    for (const mysql_type *type = mysql_types; type < mysql_types + VV_COUNT(mysql_types); type++)
        if (strstr(type->names, word)) {
            shape.type.kind = strstr(rest, "unsigned") ? type->unsigned_kind : type->kind;
            shape.reading = type->reading;
        }
    if (shape.type.kind == VV_DECIMAL) {
        bool integer = strstr(" bigint serial ", word);
        int64_t precision = integer ? 20 : take_size(&rest, 0);
        shape.type = vv_shape_decimal(precision, integer ? 0 : take_size(&rest, 0));
        /* Some senders leave the size out, whatever it is. */
        if (!precision)
            shape.type = (vv_field){0};
    }
    shape.type.name = shape.name.data;
    shape.type.origin = VV_SOURCED;
    return shape;
}

vv_shape vv_shape_of_mysql(const vv_value *types, vv_arena *arena) {
    vv_shape shape = {.reading = VV_AS_NESTED, .nesting = VV_STRUCT, .count = types->count};
    shape.children = VV_NEW(arena, vv_shape, shape.count);
    for (size_t i = 0; i < shape.count; i++)
        shape.children[i] = compile(types->names[i], vv_json_text(&types->items[i]), arena);
    return shape;
}
