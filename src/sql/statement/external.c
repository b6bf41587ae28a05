/* External tables, kept as notes in the catalog: the target's stored name, and a second line if it purges. */
#include <strings.h>

#include "column/format.h"
#include "column/utf8.h"
#include "sql/statement/definition.h"

ny_code ny_external_read(ny_run *run, const ny_named_table *table, ny_external *out) {
    ny_names keys = {0}, values = {0};
    ny_code code = ny_client_list_notes(run->client, table->external_note, &keys, &values, run->status);
    /* A key sorts before the longer ones that start with it. */
    *out = (ny_external){table->stored_name, code == NY_OK && values.count && strchr(values.items[0], '\n')};
    ny_names_free(&keys);
    ny_names_free(&values);
    return code;
}

/* Takes the stored name as Kudu lists it, or the name that SQL uses. */
static ny_code find_target(ny_run *run, const char *text, const char **stored_name) {
    const ny_table *exact = NULL;
    ny_code code = ny_client_open_table(run->client, text, &exact, run->status);
    ny_table_release(exact);
    *stored_name = text;
    if (code != NY_NOT_FOUND) return code;
    ny_table_name name;
    const ny_named_table *found = NULL;
    code = ny_table_name_parse(text, run->arena, &name, run->status);
    if (code == NY_OK) code = ny_run_find_table(run, name, &found);
    if (code == NY_OK) *stored_name = found->stored_name;
    return code;
}

ny_code ny_external_apply(ny_run *run, ny_properties properties, ny_external *external) {
    for (uint32_t i = 0; i < properties.count; i++) {
        const char *key = properties.items[i].key, *value = properties.items[i].value;
        if (strcmp(key, NY_PROPERTY_TARGET) == 0) {
            ny_code code = find_target(run, value, &external->target);
            if (code != NY_OK) return code;
        } else if (strcmp(key, NY_PROPERTY_PURGE) == 0) {
            external->purges = strcasecmp(value, "true") == 0;
            if (!external->purges && *value && strcasecmp(value, "false") != 0)
                return ny_fail(run->status, NY_INVALID_ARGUMENT, "'%s' must be 'true' or 'false'", key);
        } else if (strcmp(key, NY_PROPERTY_MASTERS) == 0) {
            ny_run_warn(run, "'" NY_PROPERTY_MASTERS "' is ignored: the table is in this database");
        } else {
            return ny_fail(run->status, NY_INVALID_ARGUMENT,
                           "an external table has no property %s; set it on the table that holds the rows",
                           ny_quote_text(key).text);
        }
    }
    if (external->target) return NY_OK;
    return ny_fail(run->status, NY_INVALID_ARGUMENT, "an external table needs TBLPROPERTIES ('%s' = 'a table')",
                   NY_PROPERTY_TARGET);
}

ny_code ny_external_save(ny_run *run, const char *stored_name, ny_external external) {
    if (strchr(external.target, '\n'))
        return ny_fail(run->status, NY_INVALID_ARGUMENT,
                       "an external table's target cannot have a line break in its name");
    ny_code code = ny_utf8_check("a table name", stored_name, NY_NAME_BYTES_MAX, run->status);
    if (code != NY_OK) return code;
    return ny_client_put_note(run->client, ny_run_format(run, NY_NOTE_EXTERNAL "%s", stored_name),
                              ny_run_format(run, "%s%s", external.target, external.purges ? "\npurge" : ""),
                              run->status);
}
