/* What the master's handlers share. */
#pragma once

#include "proto/master.pb-c.h"
#include "service/locator.h"
#include "service/server.h"

typedef struct {
    ny_call *call;
    uint64_t until_micros; /* Monotonic. */
} ny_held_heartbeat;

typedef struct {
    ny_server *server;
    ny_master *master;
    ny_locator *locator;    /* Or NULL. */
    uint64_t opened_micros; /* Monotonic. */
    ny_pool *changes;       /* One thread, so that a table stays as a handler on it found it. */
    ny_timer *timer;

    /* Of that thread. */
    NY_ARRAY(ny_held_heartbeat) held;
    uint64_t next_purge_micros; /* Monotonic. */

    ny_mutex mutex; /* Held to use the timer, which ends soon after the stop. */
    bool is_stopped;
} ny_master_state;

#define NY_MASTER_ERROR(name) KUDU__MASTER__MASTER_ERROR_PB__CODE__##name
#define NY_MASTER_REPLY(call, name) ny_message_new(ny_call_arena(call), &kudu__master__##name##_response_pb__descriptor)

Kudu__Master__MasterErrorPB *ny_master_error(ny_call *call, Kudu__Master__MasterErrorPB__Code code,
                                             const ny_status *status);
/* The caller releases the table. NULL, with *error set, if there is none. */
const ny_table *ny_master_named_table(const ny_master_state *self, ny_call *call,
                                      const Kudu__Master__TableIdentifierPB *name, Kudu__Master__MasterErrorPB **error);
/* On `changes`, after one: wakes the tablet servers, and sees what there is to purge. */
void ny_master_note_change(ny_master_state *self);

/* master_ddl.c: these run on `changes`. */
ny_rpc_handler ny_handle_create_table, ny_handle_alter_table, ny_handle_delete_table, ny_handle_recall_table;
/* master_tables.c */
ny_rpc_handler ny_handle_is_create_done, ny_handle_is_alter_done, ny_handle_list_tables;
ny_rpc_handler ny_handle_table_schema, ny_handle_table_statistics;
/* master_locations.c */
ny_rpc_handler ny_handle_table_locations, ny_handle_tablet_locations;
