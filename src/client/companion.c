#include "client/companion.h"

#include "catalog/companion.h"
#include "client/internal.h"
#include "column/changes.h"

ny_code ny_client_open_companion(ny_client *client, const char *table_name, const char *feature, const ny_table **out,
                                 ny_status *status) {
    char *name = ny_name_is_reserved(table_name) ? ny_strdup(table_name) : ny_companion_name(table_name);
    ny_code code = ny_client_open_table(client, name, out, status);
    free(name);
    if (code != NY_NOT_FOUND && (code != NY_OK || (*out)->is_changes)) return code;
    ny_table_release(*out);
    *out = NULL;
    const ny_table *table = NULL;
    code = ny_client_open_table(client, table_name, &table, status);
    ny_table_release(table);
    if (code != NY_OK) return code;
    return ny_fail(status, NY_NOT_SUPPORTED, "only a Nyala server keeps %s, and this is not one", feature);
}

/* Only a server's tables can be renamed behind the caller's back. */
ny_code ny_client_alter_companion(ny_client *client, const ny_table *companion, const ny_alter_step *steps,
                                  uint32_t step_count, ny_status *status) {
    if (!client->remote) return ny_client_alter_table(client, companion->name, steps, step_count, status);
    return ny_remote_alter_holds(client->remote, companion->name, &companion->id, steps, step_count, status);
}

bool ny_history_has_expired(ny_code code, const ny_status *status) {
    return code == NY_INVALID_ARGUMENT && strstr(status->message, "history has expired");
}

/* Reads the least window that starts at the position, since only the tablets know how far back they reach. */
ny_code ny_client_probe_history(ny_client *client, const ny_table *companion, ny_timestamp position,
                                ny_timestamp snapshot, bool *has_expired, ny_status *status) {
    ny_bound at = {NY_INCLUSIVE, {.integer = position}};
    ny_predicate window = {.column_id = NY_CHANGE_TS_ID, .kind = NY_IN_RANGE, .lower = at, .upper = at};
    ny_scan_spec spec = {.snapshot = snapshot, .predicates = &window, .predicate_count = 1};
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(client, companion, &spec, &scan, status);
    ny_table_reader *reader = code == NY_OK ? ny_table_reader_open(scan) : NULL;
    for (ny_rows rows = {.count = 1}; code == NY_OK && rows.count > 0;)
        code = ny_table_reader_next(reader, &rows, status);
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    *has_expired = ny_history_has_expired(code, status);
    return *has_expired ? NY_OK : code;
}
