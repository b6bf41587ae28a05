#include "cli/as_of.h"

#include "cli/target.h"
#include "sql/table_name.h"

ny_exit ny_cli_open_table(const ny_arguments *arguments, ny_client **client, const ny_table **table) {
    *table = NULL;
    ny_exit result = ny_cli_open_target(arguments, false, client);
    if (result != NY_EXIT_OK) return result;
    ny_status status;
    if (ny_table_name_open_text(*client, arguments->operands.items[1], table, &status) == NY_OK) return NY_EXIT_OK;
    return ny_cli_failure(&status);
}

ny_code ny_cli_read_time(const char *what, const char *text, ny_as_of *out, ny_status *status) {
    ny_code code = text ? ny_as_of_read(text, out, status) : NY_OK;
    if (code != NY_OK) ny_status_prefix(status, "%s", what);
    return code;
}

ny_exit ny_cli_resolve_time(const ny_arguments *arguments, ny_client *client, const ny_table *table, const char *what,
                            ny_as_of as_of, ny_timestamp *snapshot) {
    ny_status status;
    const char *table_name = table ? table->name : NULL;
    ny_code code = as_of.tag ? ny_position_find(client, table_name, as_of.tag, snapshot, &status)
                             : ny_as_of_resolve(client, table_name, as_of, snapshot, &status);
    if (code != NY_INVALID_ARGUMENT) return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
    ny_status_prefix(&status, "%s", what);
    return ny_cli_usage_failure(arguments->command, &status);
}
