#include "cli/import_report.h"

#include <inttypes.h>
#include <jansson.h>

#include "cli/import_options.h"
#include "column/format.h"
#include "column/utf8.h"
#include "sql/text/words.h"

enum { NAME_COLUMNS_MAX = 40 };

/* Without its quotes, but still safe for a terminal. */
static ny_label printable(const char *name) {
    ny_label label = ny_quote_text(name);
    size_t size = strlen(label.text);
    if (size != strlen(name) + 2) return label;
    memmove(label.text, label.text + 1, size - 2);
    label.text[size - 2] = '\0';
    return label;
}

static void print_columns(const ny_schema *schema) {
    size_t width = 0;
    for (uint32_t i = 0; i < schema->column_count; i++)
        width = NY_MAX(width, ny_utf8_count(ny_slice_of(printable(schema->columns[i].name).text)));
    width = NY_MIN(width, NAME_COLUMNS_MAX);
    for (uint32_t i = 0; i < schema->column_count; i++) {
        const ny_column *column = &schema->columns[i];
        ny_label name = printable(column->name);
        size_t padding = width - NY_MIN(width, ny_utf8_count(ny_slice_of(name.text)));
        printf("  %s%*s  %s%s\n", name.text, (int)padding, "", ny_type_name(column->type).text,
               column->auto_incrementing ? " (key, automatic)"
               : i < schema->key_count   ? " (key)"
                                         : "");
    }
}

void ny_import_print_summary(const ny_import_options *options, const ny_import_report *report) {
    if (report->created) {
        printf("%s table %s:\n", options->dry_run ? "Would create" : "Created", printable(options->table).text);
        print_columns(report->schema);
    }
    printf("Read %" PRIu64 " row%s", report->rows, ny_text_plural(report->rows));
    if (report->lines.skipped)
        printf(" and skipped %" PRIu64 " line%s", report->lines.skipped, ny_text_plural(report->lines.skipped));
    printf(": %" PRIu64 " inserted, %" PRIu64 " updated, %" PRIu64 " deleted, %" PRIu64 " unchanged, %" PRIu64
           " rejected",
           report->inserted, report->updated, report->deleted, report->unchanged, report->rejected);
    if (report->ignored) printf(", %" PRIu64 " ignored", report->ignored);
    if (report->duplicates) printf(", %" PRIu64 " duplicate%s", report->duplicates, ny_text_plural(report->duplicates));
    if (report->late) printf(", %" PRIu64 " late", report->late);
    if (options->dry_run) printf("\nThis was a dry run: nothing was changed.\n");
    else printf("\nTimestamp: %s\n", ny_instant_name(report->as_of_micros).text);
}

/* A file's name, for one, need not be UTF-8. */
static json_t *json_text(const char *text) {
    char *valid = ny_strdup(text);
    for (ny_slice rest = ny_slice_of(valid); rest.size > 0;) {
        size_t step = ny_utf8_char_bytes(rest);
        if (step == 0) valid[rest.data - (const uint8_t *)valid] = '?';
        rest = (ny_slice){rest.data + step, rest.size - step};
    }
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

void ny_import_print_json(const ny_import_options *options, const ny_import_report *report) {
    json_t *object =
        json_pack("{s:o,s:s,s:b,s:b}", "table", json_text(options->table), "mode", ny_import_mode_names[options->mode],
                  "dry_run", options->dry_run, "created", report->created);
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"rows", report->rows},
        {"inserted", report->inserted},
        {"updated", report->updated},
        {"deleted", report->deleted},
        {"unchanged", report->unchanged},
        {"rejected", report->rejected},
        {"ignored", report->ignored},
        {"duplicates", report->duplicates},
        {"late", report->late},
        {"header_lines", report->lines.header},
        {"skipped_lines", report->lines.skipped},
    };
    for (size_t i = 0; i < NY_COUNT(counts); i++)
        json_object_set_new(object, counts[i].name, json_integer((json_int_t)counts[i].value));
    json_object_set_new(object, "timestamp", json_string(ny_instant_name(report->as_of_micros).text));

    json_t *columns = json_array(), *notes = json_array();
    for (uint32_t i = 0; i < report->schema->column_count; i++) {
        const ny_column *column = &report->schema->columns[i];
        json_array_append_new(columns,
                              json_pack("{s:o,s:s,s:b}", "name", json_text(column->name), "type",
                                        ny_type_name(column->type).text, "key", i < report->schema->key_count));
    }
    for (size_t i = 0; i < report->notes.count; i++) json_array_append_new(notes, json_text(report->notes.items[i]));
    json_object_set_new(object, "columns", columns);
    json_object_set_new(object, "notes", notes);
    (void)json_dumpf(object, stdout, 0);
    (void)putchar('\n');
    json_decref(object);
}
