#include "catalog/publication.h"

#include <stddef.h>
#include <strings.h>

#include "batch/cursor.h"
#include "net/aws.h"
#include "net/url.h"
#include "util/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const struct {
    const char *name;
    size_t offset;
} members[] = {{"varve.catalog", offsetof(vv_publication, catalog)},
               {"varve.catalog.warehouse", offsetof(vv_publication, warehouse)},
               {"varve.catalog.namespace", offsetof(vv_publication, space)},
               {"varve.catalog.name", offsetof(vv_publication, name)},
               {"varve.catalog.id", offsetof(vv_publication, id)}};

vv_publication vv_publication_of(const vv_metadata *metadata) {
    vv_publication found = {0};
    for (size_t i = 0; i < VV_COUNT(members); i++)
        *(const char **)((char *)&found + members[i].offset) =
            vv_metadata_property(metadata, members[i].name);
    return found.catalog && found.space && found.name && found.id ? found : (vv_publication){0};
}

void vv_publication_save(const vv_publication *publication, vv_metadata *metadata) {
    for (size_t i = 0; i < VV_COUNT(members); i++)
        vv_metadata_set_property(
            metadata, members[i].name,
            *(const char *const *)((const char *)publication + members[i].offset));
}

vv_publication vv_publication_copy(const vv_publication *publication, vv_arena *arena) {
    vv_publication copy = *publication;
    for (size_t i = 0; i < VV_COUNT(members); i++) {
        const char **text = (const char **)((char *)&copy + members[i].offset);
        *text = *text ? vv_arena_strdup(arena, *text) : NULL;
    }
    return copy;
}

static bool same(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool vv_publication_equal(const vv_publication *a, const vv_publication *b) {
    return same(a->catalog, b->catalog) && same(a->warehouse, b->warehouse) &&
           same(a->space, b->space) && same(a->name, b->name);
}

vv_publication vv_publication_of_history(const vv_publication *table, vv_arena *arena) {
    vv_publication history = *table;
    if (table->catalog)
        history.name = vv_arena_printf(arena, "%s_history", table->name);
    return history;
}

const char *vv_publication_text(const vv_publication *publication, vv_arena *arena) {
    return vv_arena_printf(arena, "%s.%s in %s", publication->space, publication->name,
                           publication->catalog);
}

static bool starts_with(const char *text, const char *start) {
    return strncasecmp(text, start, strlen(start)) == 0;
}

vv_catalog_kind vv_catalog_kind_of(const char *catalog) {
    if (!catalog)
        return VV_NO_CATALOG;
    if (starts_with(catalog, "thrift://"))
        return VV_HIVE;
    if (starts_with(catalog, "glue://") || strcasecmp(catalog, "glue") == 0)
        return VV_GLUE;
    bool http = starts_with(catalog, "http://") || starts_with(catalog, "https://");
    return http ? VV_REST : VV_NO_CATALOG;
}

static bool consists_of(const char *text, const char *characters) {
    return *text && !text[strspn(text, characters)];
}

static varve_status spell_hive(vv_publication *publication, vv_arena *arena, varve_error *err) {
    char *host = vv_ascii_lowered(arena, publication->catalog + strlen("thrift://"));
    if (*host && host[strlen(host) - 1] == '/')
        host[strlen(host) - 1] = '\0';
    char *colon = strrchr(host, ':');
    const char *port = "9083";
    if (colon && !strchr(colon, ']')) {
        *colon = '\0';
        port = colon + 1;
    }
    long number = consists_of(port, DIGITS) ? strtol(port, NULL, 10) : 0;
    if (!consists_of(host, *host == '[' ? DIGITS "abcdef[:.]" : LOWER DIGITS "._-") || number < 1 ||
        number > UINT16_MAX)
        return vv_fail(err, VARVE_EUSAGE,
                       "a Hive Metastore is thrift://HOST:PORT and no more; --namespace and --name "
                       "name the table in it");
    publication->catalog = vv_arena_printf(arena, "thrift://%s:%ld", host, number);
    return VARVE_OK;
}

/* The region is stored, or a run in another one would look in another catalog. */
static varve_status spell_glue(vv_publication *publication, vv_arena *arena, varve_error *err) {
    const char *slashes = strstr(publication->catalog, "//");
    char *region = vv_ascii_lowered(arena, slashes ? slashes + 2 : "");
    char *slash = strchr(region, '/');
    const char *account = slash ? slash + 1 : "";
    if (slash)
        *slash = '\0';
    if ((*region && !(consists_of(region, LOWER DIGITS "-") && strchr(region, '-'))) ||
        (*account && !consists_of(account, DIGITS)))
        return vv_fail(err, VARVE_EUSAGE,
                       "Glue is glue, glue://REGION or glue://REGION/ACCOUNT; --namespace and "
                       "--name name the table in it");
    VV_OWNED(vv_aws) aws = NULL;
    VV_CHECK(vv_aws_open(&(vv_aws_options){"glue", *region ? region : NULL}, &aws, err));
    publication->catalog = vv_arena_printf(arena, "glue://%s%s%s", vv_aws_where(aws)->region,
                                           *account ? "/" : "", account);
    return VARVE_OK;
}

static varve_status spell_rest(vv_publication *publication, vv_arena *arena, varve_error *err) {
    if (strchr(publication->catalog, '@'))
        return vv_fail(err, VARVE_EUSAGE,
                       "the catalog's URL is stored with the table, so it may hold no password: "
                       "set VARVE_REST_TOKEN or VARVE_REST_CREDENTIAL");
    return vv_endpoint_parse(publication->catalog, "the catalog", arena, &publication->catalog,
                             err);
}

static const char *default_name(const char *location, vv_arena *arena) {
    char *name = vv_ascii_lowered(arena, vv_path_name(location));
    for (char *at = name; *at; at++)
        if (strchr("-. ", *at))
            *at = '_';
    return name;
}

/* Metastores fold names to lower case, and engines take few characters in them. */
static varve_status spell_name(const char **name, const char *flag, vv_catalog_kind kind,
                               vv_arena *arena, varve_error *err) {
    if (kind == VV_REST) {
        bool hollow = !**name || **name == '.' || strstr(*name, "..") ||
                      (*name)[strlen(*name) - 1] == '.' || strchr(*name, '\x1f');
        if (hollow || !vv_utf8_valid(vv_str_of(*name)))
            return vv_fail(err, VARVE_EUSAGE, "%s is no name for a catalog: give another with %s",
                           vv_show_name(*name).text, flag);
        return VARVE_OK;
    }
    if (!consists_of(*name, LOWER UPPER DIGITS "_"))
        return vv_fail(err, VARVE_EUSAGE,
                       "%s is no name for this catalog, which takes a to z, digits and _: give "
                       "another with %s",
                       vv_show_name(*name).text, flag);
    *name = vv_ascii_lowered(arena, *name);
    return VARVE_OK;
}

static varve_status spell_names(vv_publication *publication, vv_catalog_kind kind,
                                const char *location, vv_arena *arena, varve_error *err) {
    const char *dot = publication->name ? strrchr(publication->name, '.') : NULL;
    if (dot && !publication->space) {
        publication->space =
            vv_arena_copy(arena, publication->name, (size_t)(dot - publication->name));
        publication->name = dot + 1;
    }
    if (!publication->space)
        publication->space = "default";
    if (!publication->name)
        publication->name = default_name(location, arena);
    VV_CHECK(spell_name(&publication->space, "--namespace", kind, arena, err));
    return spell_name(&publication->name, "--name", kind, arena, err);
}

varve_status vv_publication_complete(vv_publication *publication, const char *location,
                                     vv_arena *arena, varve_error *err) {
    vv_catalog_kind kind = vv_catalog_kind_of(publication->catalog);
    if (strcmp(publication->catalog, "none") == 0) {
        *publication = (vv_publication){0};
        return VARVE_OK;
    }
    if (kind == VV_NO_CATALOG)
        return vv_fail(err, VARVE_EUSAGE,
                       "CATALOG must be thrift://HOST:PORT for a Hive Metastore, glue, or the "
                       "http(s) URL of an Iceberg REST catalog");
    if (publication->warehouse && kind != VV_REST)
        return vv_fail(err, VARVE_EUSAGE, "--warehouse is only for a REST catalog");
    VV_CHECK(kind == VV_HIVE   ? spell_hive(publication, arena, err)
             : kind == VV_GLUE ? spell_glue(publication, arena, err)
                               : spell_rest(publication, arena, err));
    return spell_names(publication, kind, location, arena, err);
}
