/* A server's part in a cluster: it finds and joins one, reports its replicas to the masters, and obeys their orders. In
 * a master's role it also has a ny_master (master.h). Any thread may call, and nothing waits unless it says so.
 *
 * Ids here are those of directories, so a server with both roles has one. */
#pragma once

#include "node/member.h"

typedef struct ny_cluster ny_cluster;
typedef struct ny_master ny_master;

typedef struct {
    ny_id id;
    ny_role role;
    int64_t instance_seqno; /* Differs with each start. */
    int64_t start_time_sec;
    ny_address address;        /* Where clients reach its tablet server, if it has that role. */
    ny_address master_address; /* Likewise for its master. */
    ny_address web_address;    /* Its port is 0 if it has none, or has not reported since this master's start. */
    char version[128];
} ny_server_info;

typedef struct {
    char text[256]; /* A path such as /dc1/rack2, or empty. */
} ny_location;

typedef struct {
    uint64_t report_ms;       /* Between reports, while nothing changes. */
    uint64_t unresponsive_ms; /* A server that is silent for this long gets no new tablets. */
    uint64_t failed_ms;       /* Its replicas are replaced after this long. */
    uint64_t creation_ms;     /* A new tablet that has found no leader in this time is placed again. */
    uint64_t calm_ms;         /* Balancing leaves a tablet alone for this long after it has changed. */
    bool balances;            /* Replicas and leaders are moved to even out the servers. */
} ny_cluster_tuning;
ny_cluster_tuning ny_cluster_default_tuning(void); /* 1 s, 60 s, 300 s, 30 s, 60 s, true. */

typedef struct {
    ny_os *os;
    ny_node *node;         /* From ny_node_open_member, and not started. */
    const char *directory; /* The node's. */
    ny_server_info self;   /* Its id and role are taken from the node. */
    /* Where to ask for the cluster: --join, --tserver_master_addrs or --master_addresses. The last names this server
     * too, in the same order on all masters. A master with no seed but itself founds a cluster at once. */
    const ny_address *seeds;
    size_t seed_count;
    bool auto_joins; /* In the master's role alone: it asks to be made one of the masters, if it is none. */
    bool has_policies, can_enforce; /* Ranger's, in a master; and whether security is on. See enforcement.h. */
    ny_cluster_tuning tuning;
    /* Or NULL. Gives the location of a tablet server's host. It runs on a waiting pool, and may block. */
    ny_location (*locate)(void *context, const char *host);
    void *context;
} ny_cluster_options;

/* Blocks, but waits for no other server. Starts the node too. Copies the options. */
NY_MUST_USE ny_code ny_cluster_start(const ny_cluster_options *options, ny_cluster **out, ny_status *status);
/* Blocks. Stops the node too (ny_node_stop), so that calls which wait for others end. Later ones are refused. */
void ny_cluster_stop(ny_cluster *cluster);
void ny_cluster_free(ny_cluster *cluster); /* After the stop, once no call is under way. Accepts NULL. */
void ny_cluster_tune(ny_cluster *cluster, const ny_cluster_tuning *tuning);
void ny_cluster_quiesce(ny_cluster *cluster, bool is_on); /* ny_groups_quiesce, and the masters are told. */

/* NY_OK once a master has accepted this server since its start, or if it is alone. NY_SERVICE_UNAVAILABLE while it is
 * still asking, with the last reason. Any other code is a refusal that only an operator can mend: the seeds are of
 * another cluster, or the server has been wiped or forgotten. It goes on asking all the same. */
NY_MUST_USE ny_code ny_cluster_check_joined(ny_cluster *cluster, ny_status *status);
/* Blocks until that is anything but NY_SERVICE_UNAVAILABLE, for `timeout_ms` at most. */
NY_MUST_USE ny_code ny_cluster_await_joined(ny_cluster *cluster, uint64_t timeout_ms, ny_status *status);

ny_master *ny_cluster_master(ny_cluster *cluster); /* NULL on a tablet server. Lives as long as the ny_cluster. */

typedef struct {
    ny_id id;
    ny_address address; /* For clients. The host is empty if it is unknown. */
    ny_replica_role role;
} ny_master_entry;
typedef struct {
    uint32_t count;
    ny_master_entry items[NY_MEMBERS_MAX];
} ny_master_list;
/* The holders of the catalog, as far as this server knows. None before it has joined. */
void ny_cluster_list_masters(ny_cluster *cluster, ny_master_list *out);
