/* What nyala_set_option sets. */
#pragma once

#include "client/client.h"

typedef struct {
    ny_client_options client;
    ny_timestamp as_of;    /* Or 0. */
    const char *as_of_tag; /* NULL, or what sets `as_of` once the target is open. */
    bool has_autocommit;
    ny_arena texts;
} ny_open_options;

NY_MUST_USE ny_code ny_open_options_set(ny_open_options *options, const char *name, const char *value,
                                        ny_status *status);
/* Reads a time as nyala.h defines it, into a snapshot that is never 0. A tag is the table's, or with NULL any table's.
 */
NY_MUST_USE ny_code ny_snapshot_find(ny_client *client, const char *table_name, const char *text, ny_timestamp *out,
                                     ny_status *status);
