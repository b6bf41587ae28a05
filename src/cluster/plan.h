/* Where replicas and leaders belong: pure functions from a picture of the cluster to placements and orders. They keep
 * nothing between calls, and the same picture, in the same order, gives the same answer. A call takes time about in
 * proportion to the picture's replicas, so make one for many tablets, and none while nothing changes or grows older. */
#pragma once

#include "replica/group.h"

typedef struct {
    ny_id id;
    const char *location; /* NULL or "" if it has none. */
    bool holds_tablets;   /* A tablet server. */
    bool holds_catalog;   /* A master, or a server that may become one. */
    bool is_up;           /* It reports. */
    bool is_lost;         /* Down for so long that its replicas are to be replaced. So is any that is not pictured. */
    bool in_maintenance;  /* It gets no new replicas, and those that it has are not replaced. */
    bool is_decommissioning;
    bool is_quiescing;                    /* It is handed no leadership. */
    bool has_no_disk;                     /* That could take a replica. */
    uint32_t replica_count, leader_count; /* Only in a partial picture: of all tables. */
} ny_plan_server;

enum { NY_PLAN_STEPS_MAX = 2 };
typedef struct {
    uint32_t tablet;     /* Its place in the picture. */
    uint32_t step_count; /* For one ny_replica_change_members, on the pictured membership. 0 for a hand-over. */
    ny_member_step steps[NY_PLAN_STEPS_MAX];
    ny_id new_leader;   /* For ny_replica_hand_over. */
    const char *reason; /* A constant, for the log. */
} ny_plan_order;
typedef NY_ARRAY(ny_plan_order) ny_plan_orders;

typedef struct {
    const ny_membership *membership; /* Committed. For a tablet that is being created, its founders. */
    const ny_member_health *health;  /* By member, as its leader last said. NULL if no leader has spoken of these. */
    ny_id leader;                    /* Its server, if one is known. */
    uint32_t table;                  /* Below the picture's `table_count`. The catalog's is ignored. */
    uint32_t voter_count;            /* As wanted: the table's replication factor, or the number of masters. */
    bool is_catalog;
    bool is_changing; /* Its leader has a later membership in its log. */
    /* NULL, or an order that has been sent, whose effect has not been reported, and that is not yet given up on. The
     * tablet gets no other, and the loads of servers are counted as if it had been carried out. */
    const ny_plan_order *pending;
    uint64_t unchanged_ms; /* Since the membership or a member's health changed, or this master began to lead. */
    uint64_t led_ms;       /* Since the leader changed, or likewise. */
} ny_plan_tablet;

typedef struct {
    const ny_plan_server *servers;
    const ny_plan_tablet *tablets;
    uint32_t server_count, tablet_count, table_count;
    bool is_partial; /* For placing: it need have no tablets but those of the table that grows. */
} ny_plan_picture;

typedef struct {
    uint64_t absent_ms; /* A replica that its server has lacked for this long is replaced. */
    /* Balancing leaves a tablet's members, or its leader, alone for this long after they have changed, so that it does
     * not undo at once what an operator has done. */
    uint64_t calm_ms;
    uint32_t moves_per_server; /* Balancing starts no move to or from a server that is part of so many. 0 for none. */
    uint32_t hand_overs_max;   /* Likewise in the whole cluster, of leaderships. 0 for none. */
} ny_plan_rules;
#define NY_PLAN_DEFAULT_RULES                                                                                          \
    ((ny_plan_rules){.absent_ms = 30000, .calm_ms = 60000, .moves_per_server = 8, .hand_overs_max = 64})

/* Chooses the founders of `tablet_count` new tablets: `voter_count` servers for each, its first leader first, one
 * tablet after another in `founders`. `table` is the picture's `table_count` for a new table. With too few servers that
 * are up and may take replicas it fails with NY_INVALID_ARGUMENT, in Kudu's words. */
NY_MUST_USE ny_code ny_plan_place(const ny_plan_picture *picture, uint32_t table, uint32_t tablet_count,
                                  uint32_t voter_count, ny_id *founders, ny_status *status);

/* Appends at most one order for each tablet, for its leader: first what repairs, resizes or finishes a move, and then
 * what balances. No order leaves a tablet without a healthy majority. */
void ny_plan_next(const ny_plan_picture *picture, const ny_plan_rules *rules, ny_plan_orders *out);
