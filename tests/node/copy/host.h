/* A stand-in for a node and its replicas, around a real copier, real peers and real tablets on a simulated machine. */
#pragma once

#include "node/copy/host.h"
#include "os/simulated.h"

/* A leader's replica, and its slot too. */
struct ny_replica {
    ny_id id;
    ny_tablet *tablet;
    ny_log_position position;
    ny_replica_state state;
    unsigned use_count, send_count, end_count, damage_count;
    uint64_t copied_index; /* As the last copy ended. */
};

struct ny_node {
    ny_os *os;
    ny_address address;
    uint64_t bytes_per_sec;
    bool refuses;
    unsigned install_count;

    ny_budget budget;
    ny_disk *disk;
    ny_replica_env env;
    ny_queue *timer_loop;
    ny_pool *file_threads;
    ny_peers *peers;
    ny_copier *copier;
    NY_ARRAY(ny_replica *) replicas;
};

/* `host` is one hex digit. */
void host_create(ny_node *node, ny_sim_network *network, const char *host, uint64_t bytes_per_sec);
void host_start(ny_node *node);
void host_stop(ny_node *node); /* Its tablets stay open. */
void host_free(ny_node *node); /* Stops it first. */

/* A tablet that has `to` as a learner, with an owner state of that size. */
ny_replica *host_add_replica(ny_node *node, const ny_node *to, size_t state_bytes);
void host_flush_rows(ny_replica *replica, uint32_t row_count); /* Makes a file of about 16 bytes a row. */
void host_compact(ny_replica *replica);
void host_send(ny_node *node, ny_replica *replica, const ny_node *to);

char *host_folder(const char *parent, const ny_replica *replica); /* The caller frees it. */
/* False if it has no such folder. Fails the test unless the folder is sound, and has the rows and the index. */
bool host_has_copy(ny_node *node, const ny_replica *of, uint64_t row_count, uint64_t index);
