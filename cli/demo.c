/* A tour: a plant nursery's stock, exported on four nights, loaded by the real commands. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"

enum { MONDAY, TUESDAY, WEDNESDAY, THURSDAY, DAYS };
static const char *const dump_names[DAYS] = {"monday.csv", "tuesday.csv", "wednesday.csv",
                                             "thursday.csv"};

/* On Wednesday the export dies after this many rows. */
enum { FAILED_EXPORT_ROWS = 9, FIRST_SKU = 1001 };

static const char *const trees[] = {"Alder", "Birch", "Cedar", "Elm",    "Hazel", "Larch",
                                    "Maple", "Oak",   "Pine",  "Willow", "Yew",   "Rowan"};
static const char *const sizes[] = {"seedling", "sapling", "potted", "standard"};
enum { TREES = sizeof trees / sizeof *trees, SIZES = sizeof sizes / sizeof *sizes };

typedef struct {
    int day, sku;
    int sold, dearer; /* plants, and cents */
    bool withdrawn, introduced;
} event;

static const event events[] = {
    {TUESDAY, 1003, .sold = 12},          {TUESDAY, 1030, .dearer = 150},
    {TUESDAY, 1014, .withdrawn = true},   {TUESDAY, 1047, .introduced = true},
    {THURSDAY, 1003, .sold = 5},          {THURSDAY, 1021, .sold = 20},
    {THURSDAY, 1048, .introduced = true},
};

typedef struct {
    const char *story;
    const char *args[6];
    varve_status expected;
} step;

static const step steps[] = {
    {"A nursery exports its whole stock list every night. Monday's dump creates the table.",
     {"snapshot", "stock", "monday.csv", "--key", "sku"}},
    {"Tuesday's needs no flags, and only the differences are written.",
     {"snapshot", "stock", "tuesday.csv"}},
    {"These are the differences.", {"changes", "stock"}},
    {"Wednesday's export failed after a few rows. It is refused, and the table stays as it was.",
     {"snapshot", "stock", "wednesday.csv"},
     VARVE_EREFUSED},
    {"Thursday's is whole again. A dry run shows what it would do.",
     {"snapshot", "stock", "thursday.csv", "--dry-run"}},
    {"That looks right, so load it.", {"snapshot", "stock", "thursday.csv"}},
    {"Rows can be looked up by key.", {"get", "stock", "1003", "1048"}},
    {"Or with SQL, in which the table is t.",
     {"query", "stock",
      "SELECT size, sum(price * in_stock) AS worth FROM t GROUP BY size ORDER BY worth"}},
};

/* Returns whether the item is on the list that day. */
static bool write_item(cli_out *out, int day, int item) {
    int sku = FIRST_SKU + item;
    int cents = 250 + 900 * (item % SIZES) + 35 * (item / SIZES);
    int in_stock = 25 + item * 37 % 90;
    for (const event *e = events; e < events + sizeof events / sizeof *events; e++) {
        if (e->sku != sku)
            continue;
        bool happened = e->day <= day;
        if (happened ? e->withdrawn : e->introduced)
            return false;
        cents += happened ? e->dearer : 0;
        in_stock -= happened ? e->sold : 0;
    }
    out_printf(out, "%d,%s,%s,%d.%02d,%d\n", sku, trees[item / SIZES], sizes[item % SIZES],
               cents / 100, cents % 100, in_stock);
    return true;
}

static varve_status write_dump(int day, varve_error *err) {
    cli_out out = {fopen(dump_names[day], "wx")};
    if (!out.file)
        return cli_fail(err, VARVE_EIO, "creating %s: %s", dump_names[day], strerror(errno));
    out_text(&out, "sku,tree,size,price,in_stock\n");
    int rows_left = day == WEDNESDAY ? FAILED_EXPORT_ROWS : TREES * SIZES;
    for (int item = 0; item < TREES * SIZES && rows_left; item++)
        rows_left -= write_item(&out, day, item);
    if (fclose(out.file) != 0 && !out.error)
        out.error = errno;
    if (out.error)
        return cli_fail(err, VARVE_EIO, "writing %s: %s", dump_names[day], strerror(out.error));
    return VARVE_OK;
}

static bool holds_files(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(listing));)
        found = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(listing);
    return found;
}

/* Makes `given`, or else a new temporary folder, the current one. Its path goes to `folder`. */
static varve_status enter_folder(const char *given, char folder[PATH_MAX], varve_error *err) {
    if (given && holds_files(given))
        return cli_fail(err, VARVE_EUSAGE, "%s is not empty; give the demo a new folder", given);
    const char *temp = getenv("TMPDIR");
    char fresh[PATH_MAX / 2];
    snprintf(fresh, sizeof fresh, "%s/varve-demo-XXXXXX", temp && *temp ? temp : "/tmp");
    const char *path = given ? given : fresh;
    bool made = given ? mkdir(given, 0777) == 0 || errno == EEXIST : mkdtemp(fresh) != NULL;
    if (!made || chdir(path) != 0 || !getcwd(folder, PATH_MAX))
        return cli_fail(err, VARVE_EIO, "folder %s: %s", path, strerror(errno));
    return VARVE_OK;
}

static varve_status take_step(cli_out *out, const step *next, varve_error *err) {
    out_printf(out, "# %s\n$ varve", next->story);
    for (const char *const *arg = next->args; *arg; arg++)
        out_printf(out, strchr(*arg, ' ') ? " '%s'" : " %s", *arg);
    out_text(out, "\n");
    out_flush(out);
    const cli_command *command = NULL;
    varve_status status = cli_find_command(next->args[0], &command, err);
    if (!status)
        status = cli_run(command, next->args + 1, out, err);
    if (status != next->expected)
        return status ? status : cli_fail(err, VARVE_EIO, "the failed export was not refused");
    if (status)
        out_printf(out, "varve: %s\n", err->message);
    out_text(out, "\n");
    return VARVE_OK;
}

varve_status run_demo(const cli_call *call, varve_error *err) {
    char folder[PATH_MAX];
    varve_status status = enter_folder(call->operands[0], folder, err);
    for (int day = MONDAY; !status && day < DAYS; day++)
        status = write_dump(day, err);
    for (size_t i = 0; !status && i < sizeof steps / sizeof *steps; i++)
        status = take_step(call->out, &steps[i], err);
    if (!status)
        out_printf(call->out,
                   "The dumps and the table, which any Iceberg engine can read, are in %s.\n"
                   "Try: varve log %s/stock\n",
                   folder, folder);
    return status;
}
