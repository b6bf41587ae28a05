/* Watches every replica's state and every Raft message that arrives, and fails the run at the first broken rule. */
#pragma once

#include "world.h"

/* A tablet, or the catalog. */
typedef struct {
    ny_id tablet_id;
    server *leader; /* Of the highest term so far, or NULL. */
    uint64_t leader_term;
    NY_ARRAY(uint64_t) leaders; /* Raft ids, by term. */
    NY_ARRAY(ny_membership) memberships;
} watched_group;

/* What an incarnation of a replica has told others, and so must remember. */
typedef struct {
    uint64_t raft_id;
    server *server;
    ny_id tablet_id;
    NY_ARRAY(uint64_t) votes; /* By term. */
    uint64_t term;
    uint64_t accepted_term, accepted_index; /* Its latest reply to an append. */
    uint64_t membership_index;
} watched_member;

typedef struct watch {
    NY_ARRAY(watched_group) groups;
    NY_ARRAY(watched_member) members;
    struct {
        ny_replica_watcher *watcher;
        void *context;
    } reporters[SERVERS_MAX];
    uint64_t last_raft_message_micros;
} watch;

watch *watch_create(void);
void watch_free(watch *self);
server *watch_leader_of(world *all, const ny_id *tablet_id);                  /* The latest, or NULL. */
const ny_membership *watch_membership_of(world *all, const ny_id *tablet_id); /* Likewise, until the next wait. */
