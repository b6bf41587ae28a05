/* What the handlers on a master's port share, and how calls reach them.
 *
 * Stock clients dial only the addresses that they were given, and give up if the leading master is not among them. So a
 * node with both roles that does not lead *stands in* for the leader: it calls itself one, and passes the calls on.
 * A kudu-master does not, since tools and tests tell Kudu's leader by who says so. */
#pragma once

#include "cluster/master.h"
#include "proto/master.pb-c.h"
#include "service/identity.h"
#include "service/locator.h"
#include "service/server.h"

typedef enum {
    NY_BY_LEADER,     /* Another master passes it on, or refuses it. */
    NY_BY_ANY_MASTER, /* Another master passes it on, or answers from what it knows. */
    NY_BY_THIS_MASTER,
} ny_answerer;
typedef enum { NY_ON_LOOP, NY_ON_WORKERS, NY_ON_WAITERS, NY_ON_CHANGES } ny_handler_place;

typedef struct {
    const char *name;
    const ProtobufCMessageDescriptor *request_type, *reply_type; /* The reply's `error` is a MasterErrorPB. */
    ny_rpc_handler *handle;                                      /* Its context is the ny_master_state. */
    ny_answerer answerer;
    ny_handler_place place;
    ny_audience audience;
} ny_master_method;

typedef struct {
    ny_call *call;
    uint64_t until_micros; /* Monotonic. */
} ny_held_call;

typedef struct {
    ny_server *server;
    ny_master *master;
    bool stands_in;
    uint64_t opened_micros; /* Monotonic. */
    const char *service;
    const ny_master_method *methods;
    ny_rpc_method *rpc_methods;
    ny_pool *changes; /* One thread, so that a table stays as a handler on it found it. */

    ny_mutex relay_mutex; /* Held to use the relay. */
    ny_rpc_client *relay; /* NULL after the stop. */

    /* MasterService's own. */
    ny_locator *locator; /* Or NULL. */
    ny_timer *timer;
    ny_mutex mutex; /* Guards the rest, and the timer, which ends soon after the stop. */
    NY_ARRAY(ny_held_call) held;
    bool is_stopped;
} ny_master_state;

/* dispatch.c. Describes the service in *out, whose context is the state that it returns. */
ny_master_state *ny_master_state_create(ny_server *server, const char *service, const ny_master_method *methods,
                                        size_t count, ny_rpc_service *out);
void ny_master_state_stop(void *state);
void ny_master_state_free(void *state);

#define NY_MASTER_ERROR(name) KUDU__MASTER__MASTER_ERROR_PB__CODE__##name
#define NY_MASTER_REPLY(call, name) ny_message_new(ny_call_arena(call), &kudu__master__##name##_response_pb__descriptor)

Kudu__Master__MasterErrorPB *ny_master_error(ny_call *call, Kudu__Master__MasterErrorPB__Code code,
                                             const ny_status *status);
/* For a status from the master: `code`, unless the client should try again or find the leader. */
Kudu__Master__MasterErrorPB *ny_master_failure(ny_call *call, Kudu__Master__MasterErrorPB__Code code,
                                               const ny_status *status);
/* NULL for NY_OK, and otherwise the same with no particular code. */
Kudu__Master__MasterErrorPB *ny_master_outcome(ny_call *call, ny_code code, const ny_status *status);
/* The caller releases the table. NULL, with *error set, if there is none or the call's user lacks `access` to it. */
const ny_table *ny_master_named_table(const ny_master_state *self, ny_call *call,
                                      const Kudu__Master__TableIdentifierPB *name, ny_access access,
                                      Kudu__Master__MasterErrorPB **error);
/* NULL if it is not among them. */
const ny_server_state *ny_find_server_state(const ny_server_states *servers, const ny_id *id);

/* servers.c */
ny_rpc_handler ny_handle_registration, ny_handle_list_masters, ny_handle_add_master, ny_handle_remove_master;
ny_rpc_handler ny_handle_list_tablet_servers, ny_handle_change_server_state, ny_handle_unregister;
/* refresh.c */
ny_rpc_handler ny_handle_refresh_policies;
/* ddl.c */
ny_rpc_handler ny_handle_create_table, ny_handle_alter_table, ny_handle_delete_table, ny_handle_recall_table;
/* tables.c */
ny_rpc_handler ny_handle_is_create_done, ny_handle_is_alter_done, ny_handle_list_tables;
ny_rpc_handler ny_handle_table_schema, ny_handle_table_statistics;
/* locations.c */
ny_rpc_handler ny_handle_table_locations, ny_handle_tablet_locations;
/* status.c */
ny_rpc_handler ny_handle_cluster_status, ny_handle_decommission, ny_handle_forget;
