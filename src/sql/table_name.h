/* From the names that users write to tables and columns. Names keep the case they were created with, and match in any
 * ASCII case, quoted or not, as they do in queries; an exact match wins. */
#pragma once

#include "sql/duckdb/names.h"

/* Without quotes. */
typedef struct {
    const char *database, *table;
} ny_table_name;

/* Reads a command's TABLE argument: `t` or `db.t`, where a part may be in double quotes or backticks and otherwise is
 * taken as it stands. The texts go into `arena`. */
NY_MUST_USE ny_code ny_table_name_parse(const char *text, ny_arena *arena, ny_table_name *out, ny_status *status);
/* The same, where a bare name is of `database`, which is borrowed. */
NY_MUST_USE ny_code ny_table_name_parse_in(const char *text, const char *database, ny_arena *arena, ny_table_name *out,
                                           ny_status *status);
/* Appends the name as a message shows it: without the default database. */
void ny_table_name_put(ny_buffer *out, ny_table_name name);

/* Borrows *out from `names`, which is fresh. NY_NOT_FOUND says which tables there are. */
NY_MUST_USE ny_code ny_table_name_find(const ny_namespace *names, ny_table_name name, const ny_named_table **out,
                                       ny_status *status);
/* Opens the table, or the one behind an external table. The caller releases *out, whose name is the stored one. */
NY_MUST_USE ny_code ny_table_name_open(ny_client *client, ny_table_name name, const ny_table **out, ny_status *status);

/* Refuses a name that no new database may have. */
NY_MUST_USE ny_code ny_database_name_check(const char *database, ny_status *status);
/* The name to store a new table under, in `arena`. NY_ALREADY_PRESENT if a table has that name in any case. */
NY_MUST_USE ny_code ny_table_name_for_new(ny_client *client, ny_table_name name, ny_arena *arena, const char **stored,
                                          ny_status *status);

/* The column's index, or -1. */
int ny_column_name_find(const ny_column *columns, uint32_t column_count, const char *name);
