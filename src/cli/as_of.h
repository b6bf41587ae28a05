/* The table and the times that a command is given. */
#pragma once

#include "cli/command.h"
#include "sql/as_of.h"

#define NY_TIME_HELP                                                                                                   \
    "A time is ISO 8601, such as 2026-01-31T12:30:00Z (UTC without an offset), a position, a tag or now.\n"

/* Opens TARGET, and the table that the second operand names. The caller closes both, also after a failure. Like the
 * next, it prints the error. */
NY_MUST_USE ny_exit ny_cli_open_table(const ny_arguments *arguments, ny_client **client, const ny_table **table);
/* A word that names no tag is a usage failure. `what` begins the message. Without a table, any table's tag will do. */
NY_MUST_USE ny_exit ny_cli_resolve_time(const ny_arguments *arguments, ny_client *client, const ny_table *table,
                                        const char *what, ny_as_of as_of, ny_timestamp *snapshot);
/* Reads a time before anything is open. It leaves *out alone if `text` is NULL. */
NY_MUST_USE ny_code ny_cli_read_time(const char *what, const char *text, ny_as_of *out, ny_status *status);
