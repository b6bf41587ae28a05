/* Dropping a table so that it can be recalled. ny_client_drop_table frees its space at once instead. */
#pragma once

#include "client/client.h"

typedef struct {
    int64_t purge_micros; /* Until when it can be recalled, or 0 if it has gone for good... */
    bool is_unsupported;  /* ...because the servers are Kudu's or too old, and not because it keeps no history. */
} ny_drop_outcome;
/* Its name is free at once, and whoever still writes or reads it fails. */
NY_MUST_USE ny_code ny_client_drop_and_keep(ny_client *client, const char *name, ny_drop_outcome *out,
                                            ny_status *status);

/* Those that Kudu's clients have soft-deleted count too. */
typedef struct {
    ny_id id;
    char *name;
    int64_t dropped_micros, purge_micros; /* Each is 0 if it is not known. */
} ny_dropped_table;
typedef NY_ARRAY(ny_dropped_table) ny_dropped_tables;
/* By name, and the latest of each name first. */
NY_MUST_USE ny_code ny_client_list_dropped(ny_client *client, ny_dropped_tables *out, ny_status *status);
void ny_dropped_tables_free(ny_dropped_tables *tables);
bool ny_dropped_table_is_later(const ny_dropped_table *a, const ny_dropped_table *b);

/* These fail with NY_NOT_FOUND if it has been recalled or purged meanwhile. With a NULL name it gets its own. */
NY_MUST_USE ny_code ny_client_recall_table(ny_client *client, const ny_id *id, const char *name, ny_status *status);
NY_MUST_USE ny_code ny_client_purge_table(ny_client *client, const ny_id *id, ny_status *status);
/* Purges those whose time is up. A server does that by itself. */
NY_MUST_USE ny_code ny_client_purge_overdue(ny_client *client, ny_status *status);
