/* A running master, tablet server or both: what the handlers of its services share. */
#pragma once

#include "auth/ranger/ranger.h"
#include "cluster/cluster.h"
#include "rpc/client.h"
#include "rpc/server.h"
#include "runtime/flags.h"
#include "runtime/sql_counts.h"

typedef enum { NY_MASTER_ROLE, NY_TABLET_SERVER_ROLE, NY_SERVER_ROLE_COUNT } ny_server_role;
typedef NY_ARRAY(ny_address) ny_addresses;
typedef struct ny_server ny_server;
typedef struct ny_keeper ny_keeper;
typedef struct ny_facts ny_facts;
typedef struct ny_metrics ny_metrics;

/* How the cluster knows one role of this process. */
typedef struct {
    ny_server *server;
    ny_server_role role;
    bool is_played;
    ny_id uuid;              /* The same at every start, and for both roles. */
    ny_addresses bound;      /* Numeric, with the real ports. */
    ny_addresses advertised; /* At least one, and never a wildcard. */
} ny_server_identity;

/* Of the process, whichever roles it plays. The ports are 0 if it has no web server. */
typedef struct {
    ny_address bound, advertised;
    bool is_https; /* The other servers' ports are taken to be alike. */
} ny_web_addresses;

static inline const char *ny_web_scheme(const ny_web_addresses *web) {
    return web->is_https ? "https" : "http";
}

/* Any thread may read it. All but the last three fields are fixed before the first service starts. */
struct ny_server {
    ny_os *os;
    ny_flags *flags;
    ny_security *security; /* Never NULL. */
    ny_ranger *ranger;     /* Of a master that has policies, or NULL. */
    ny_keeper *keeper;     /* See keeper.h. NULL while security is off. */
    ny_node *node;
    ny_cluster *cluster;
    ny_server_identity roles[NY_SERVER_ROLE_COUNT];
    ny_web_addresses web;
    int64_t instance_seqno; /* Rises with each start. */
    int64_t started_micros;
    const char *version;
    bool is_newcomer; /* Its directory belonged to no cluster at the start. */

    size_t node_bytes;    /* The memory limit, less the next. */
    size_t sql_bytes;     /* For the SQL service; 0 without --sql_port. */
    size_t request_bytes; /* The largest that the memory limit allows. */
    size_t rpc_bytes;     /* The memory for requests that arrive, and again for replies that wait. */
    ny_pool *decoders;    /* As many again, for writes, so that these never wait for scans. */
    ny_pool *workers;     /* A thread for each core: for work that computes or reads, and waits for no other task. */
    ny_pool *waiters;     /* A few threads, for the node's calls that block, such as changes of the catalog. */
    ny_queue *timer_loop; /* For ny_timer_create. It ends after the services have stopped, and before they are freed. */

    ny_facts *facts; /* See facts.h. Set as the services start. */
    ny_metrics *metrics;
    ny_rpc_server *rpc;

    atomic_bool is_quiescing; /* The tablet server opens no new scanners. */
    ny_sql_counts sql_counts;
    struct ny_row_block *_Atomic spare_block; /* NULL, or that of a long scan's last reply, for its next. */
};

/* One part of what a role does. server.c lists them, starts them in that order and ends them in the reverse. */
typedef struct {
    /* Describes the service in *out, which arrives zeroed; its context is passed to the other two. Leave the name NULL
     * to take no calls. A start that fails leaves nothing to stop or free. */
    ny_code (*start)(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status);
    /* Or NULL. Calls may still arrive, but none may wait for long from now on, since all must end. */
    void (*stop)(void *context);
    /* Or NULL. No call or timer is left, and the node is still open. */
    void (*free)(void *context);
} ny_service;

/* These two build in the arena, and borrow from the server. */
NY_RETURNS_MEMORY Kudu__NodeInstancePB *ny_server_instance(const ny_server *server, ny_server_role role,
                                                           ny_arena *arena);
NY_RETURNS_MEMORY Kudu__ServerRegistrationPB *ny_server_registration(const ny_server *server, ny_server_role role,
                                                                     ny_arena *arena);
NY_RETURNS_MEMORY Kudu__HostPortPB **ny_addresses_to_wire(const ny_addresses *addresses, ny_arena *arena);

/* Those that take calls on the role's ports, once the server has started. */
const ny_rpc_service *ny_server_services(const ny_server *server, ny_server_role role, size_t *count);

/* Passes the flags that have changed on to the node, the cluster and the log. */
void ny_server_apply_flags(const ny_server *server);

/* Each role's addresses, as lists with commas. */
typedef struct {
    const char *bind;       /* NULL if the role is not played. */
    const char *advertised; /* Empty to go by `bind`. */
} ny_role_addresses;

/* Opens or creates the flags' directory, and returns once calls are answered. Borrows the flags until the stop.
 * `join` is for both roles: the addresses of members of the cluster to join, with commas, or NULL. So may `web` be. */
NY_MUST_USE ny_code ny_server_start(ny_flags *flags, const ny_role_addresses roles[NY_SERVER_ROLE_COUNT],
                                    const char *join, const ny_web_addresses *web, ny_server **out, ny_status *status);
void ny_server_stop(ny_server *server); /* Ends the calls in flight, and closes the directory. */
