/* What a master does, over a node in the master's role or in both: it changes tables, places their tablets, and knows
 * the tablet servers. Any thread may call. Calls marked "blocks" wait for the disk; the others suit an event loop.
 * The caller releases the tables that it gets. */
#pragma once

#include "node/heartbeat.h"

typedef struct ny_master ny_master;

/* `local` describes the node as a tablet server if it has both roles, and is otherwise NULL. */
ny_master *ny_master_create(ny_node *node, const ny_server_info *local);
void ny_master_free(ny_master *master); /* Accepts NULL. */

/* By id, name or both, which must then agree; the other is NULL. Soft-deleted tables are found too. */
NY_MUST_USE ny_code ny_master_find_table(ny_master *master, const ny_id *id, const char *name, const ny_table **out,
                                         ny_status *status);

/* These block. They fail with NY_ABORTED if `table` is not the latest definition, and with NY_SERVICE_UNAVAILABLE if
 * there are new tablets and no live tablet server. Tablet servers follow a moment later. */
NY_MUST_USE ny_code ny_master_create_table(ny_master *master, const ny_table_spec *spec, const ny_table **out,
                                           ny_status *status);
NY_MUST_USE ny_code ny_master_alter_table(ny_master *master, const ny_table *table, const ny_alter_step *steps,
                                          uint32_t step_count, const ny_table **out, ny_status *status);
/* With a reserve, the table is only marked, and can be recalled for that long. */
NY_MUST_USE ny_code ny_master_drop_table(ny_master *master, const ny_table *table, uint32_t reserve_sec,
                                         ny_status *status);
NY_MUST_USE ny_code ny_master_recall_table(ny_master *master, const ny_table *table, const char *name,
                                           ny_status *status);
/* Blocks. Drops the soft-deleted tables whose time is up. Returns the milliseconds until the next, or UINT64_MAX. */
uint64_t ny_master_purge(ny_master *master);

/* The server of a tablet that is ready for clients, as far as the master knows. Else NY_SERVICE_UNAVAILABLE. */
NY_MUST_USE ny_code ny_master_locate(ny_master *master, const ny_table *table, uint32_t tablet, ny_id *server_id,
                                     ny_status *status);
bool ny_master_is_created(ny_master *master, const ny_table *table); /* Every tablet can be located. */
bool ny_master_is_settled(ny_master *master, const ny_table *table); /* Its servers have this definition too. */
/* The schema to give clients: during an alter the one before, which every tablet has. The caller releases it. */
const ny_schema *ny_master_settled_schema(ny_master *master, const ny_table *table);
/* False if the figures of some tablet are unknown. */
bool ny_master_table_size(ny_master *master, const ny_table *table, uint64_t *live_rows, uint64_t *size_bytes);

typedef struct {
    char text[256]; /* A path such as /dc1/rack2, or empty. */
} ny_location;

typedef struct {
    ny_server_info info;
    ny_location location;
    uint64_t silent_micros; /* Since its last report. */
    bool is_live;
} ny_server_state;
typedef NY_ARRAY(ny_server_state) ny_server_states;
/* Those that have reported since the master started, by id. The caller frees the items. */
void ny_master_list_servers(ny_master *master, ny_server_states *out);
void ny_master_set_location(ny_master *master, const ny_id *server_id, const ny_location *location);

/* Blocks. Takes a tablet server's report, leaving it empty, and answers it. The caller frees the orders. */
NY_MUST_USE ny_code ny_master_hear(ny_master *master, ny_report *report, ny_orders *orders, ny_status *status);
