/* What the parts of a master share. Its mutex guards all of this. Whatever writes the catalog holds its gate first, and
 * only with the gate are the lead, its tables and its tablets added or removed. */
#pragma once

#include "cluster/internal.h"
#include "cluster/master.h"
#include "node/catalog_store.h"

/* Any server that a report, a membership or an operator has named. It lives as long as the master leads. */
typedef struct {
    ny_id id;
    ny_peer *peer;

    /* Stored. */
    bool is_listed; /* It has joined, and has not been forgotten since. */
    ny_server_info info;
    ny_address peer_address;
    ny_server_mode mode;
    int64_t mode_since_sec;
    bool is_dirty;

    /* From its reports. */
    bool has_reported, is_quiescing, has_no_disk, wants_catalog, has_policies;
    uint64_t lax_report_count; /* In a row, that did not say it enforces the policies. */
    bool is_displaced;         /* Another has reported from its address since. */
    uint64_t start, heard_micros, failed_ms, book_digest;
    ny_location location;
    ny_address located; /* Whose location that is. */
    ny_address to_locate;
    uint64_t located_micros;

    /* While this master leads. */
    uint64_t session; /* 0 until it is asked for its replicas. */
    uint64_t number;  /* Of the last report that was taken. */
    bool is_whole;    /* All its replicas have been reported. */
    bool is_up, is_lost, is_watched, is_answer_due;
    uint32_t replica_count, leader_count;
    uint32_t destined_count;  /* Tablets without a known leader whose first founder it is. */
    uint32_t backlog;         /* Chores that it has, or that are on their way. */
    uint64_t progress_micros; /* When it last created a replica. */
    uint64_t guided_micros;
    ny_chores outbox;
    size_t outbox_bytes;
} ny_known_server;

/* A replica, as its server has reported it. It counts only while the session is still the server's. */
typedef struct {
    ny_known_server *server;
    uint64_t session;
    ny_member self;
    uint32_t epoch; /* These two are of the membership that it knows. */
    uint64_t index;
    bool has_failed, has_definition;
    uint64_t revision;
    uint64_t next_order_micros;
} ny_holder;

/* The errands that create a tablet. Only a founder that has never been seen is ever created, so none that has lost its
 * rows or its votes comes back empty. */
typedef struct {
    ny_membership founders;
    const ny_schema *schema; /* The table's at the time. */
    uint16_t owed;           /* A bit for each founder. */
    uint64_t next_order_micros[NY_MEMBERS_MAX];
} ny_founding;

typedef struct {
    const ny_known_server *server;
    uint64_t revision, next_order_micros;
} ny_sent_definition;

typedef struct {
    ny_id id;
    const ny_table *table;    /* The catalog's. */
    const ny_schema *earlier; /* During an alter, the last schema that all its tablets had. */
    bool is_settled;
    uint64_t awaited_revision; /* The last that it must wait for to be settled. */
    uint32_t position;         /* In the planner's picture. */
    NY_ARRAY(ny_sent_definition) sent;
    NY_ARRAY(uint32_t) kept_versions; /* Of earlier schemas that the catalog keeps for late founders. */
    uint32_t seen_guard;              /* The schema version of its latest guard, and when this leader first saw that. */
    uint64_t seen_guard_micros;
} ny_tracked_table;

typedef struct {
    ny_id id;
    ny_tracked_table *table; /* NULL for the catalog, and once it is dropped. */
    uint32_t number;         /* In its table. */

    /* Stored. A dropped tablet is remembered until no server can have it. */
    ny_membership membership;
    ny_founding *founding; /* NULL if none is owed. */
    bool has_run, is_dropped, is_expired;
    bool is_ready; /* That it has run is stored, so it is never placed again, and clients may learn of it. */
    bool is_dirty, has_errand_row;

    /* From reports. */
    NY_ARRAY(ny_holder) holders;
    uint64_t term;
    ny_id leader;
    bool has_health, is_changing, has_figures;
    ny_member_health health[NY_MEMBERS_MAX];
    uint32_t schema_version;
    uint64_t live_rows, size_bytes;

    bool is_unsettled; /* It is in the list of that name. */
    ny_id dropped_from;
    ny_plan_order pending;
    uint64_t pending_until_micros;
    uint64_t changed_micros, led_micros, next_wake_micros;
} ny_tracked_tablet;
typedef NY_ARRAY(ny_tracked_tablet *) ny_tracked_tablets;

/* A change of a table that has yet to reach all its servers. */
typedef struct {
    ny_id table_id;
    uint64_t since_micros;
} ny_spreading;

/* The catalog in memory, for one term. On a node that is alone it mirrors the node's tables, and nothing is dirty. */
typedef struct {
    uint64_t term, since_micros;
    bool is_alone;
    bool is_in_doubt;   /* A write has failed, so this may differ from the tablet. */
    bool is_formed;     /* Else the first masters have yet to vote, and no client is served. */
    ny_catalog catalog; /* Its tables and notes. */
    ny_id_map tables, tablets;
    ny_tracked_tablet *catalog_tablet;
    uint32_t master_count; /* As an operator has set it, or 0. */
    uint16_t stored_level; /* That all servers had when it was last written, or 0. */
    ny_tracked_tablets dirty;
    ny_tracked_tablets unsettled; /* Those that may need an order. */
    bool has_dirty_servers, has_stillborn, plan_is_stale;
    uint64_t book_digest;                                                /* 0 after a change. */
    uint64_t review_micros, rested_micros, purge_micros, rebirth_micros; /* When each is next due. */
    uint64_t planned_micros, changed_micros;
    NY_ARRAY(ny_spreading) spreading;
    uint64_t tending_micros; /* When the rules of tables are next looked at. */
} ny_lead;

struct ny_master {
    ny_cluster *cluster;
    ny_gate gate;
    ny_mutex mutex;
    ny_cluster_tuning tuning;
    uint64_t leading_term; /* 0 unless the catalog's replica here leads, and has caught up. */
    bool is_elected;       /* It leads, perhaps without having caught up. */
    bool is_halted, is_asked_to_enter, is_in_upkeep, is_locating;
    uint64_t next_upkeep_micros;
    ny_lead *lead; /* Perhaps of a term that has ended. */
    ny_id_map servers;
    uint64_t heard_tablet_count;
    ny_histogram report_times, spread_times;
};

static inline uint64_t ny_master_now(const ny_master *master) {
    return ny_os_monotonic_micros(master->cluster->os);
}

/* The mutex is held for those whose names say so, and the gate alone for those that block. */

/* leading.c */
ny_lead *ny_master_lead_locked(const ny_master *master); /* NULL unless it is of this term. */
NY_MUST_USE ny_code ny_master_check_locked(const ny_master *master, ny_status *status);
/* Blocks. Takes the gate and the mutex, also when that check fails. */
NY_MUST_USE ny_code ny_master_begin(ny_master *master, ny_status *status);
void ny_master_end(ny_master *master);

/* load.c */
NY_MUST_USE ny_code ny_lead_load(ny_master *master, uint64_t term, ny_status *status); /* Blocks. Replaces any lead. */
void ny_lead_unload_locked(ny_master *master);

/* rows.c. The first three block. A proposal has a body, or else there are steps for the membership. */
NY_MUST_USE ny_code ny_master_propose(ny_master *master, ny_proposal *proposal, const ny_member_step *steps,
                                      size_t step_count, ny_status *status);
NY_MUST_USE ny_code ny_master_write(ny_master *master, ny_catalog_edit *edit, bool is_essential, ny_status *status);
NY_MUST_USE ny_code ny_master_store_dirty(ny_master *master, ny_status *status);
void ny_edit_tablet(ny_catalog_edit *edit, const ny_tracked_tablet *tablet);
void ny_edit_server(ny_catalog_edit *edit, const ny_known_server *server);
void ny_edit_schema(ny_catalog_edit *edit, const ny_id *table_id, uint32_t version, const ny_schema *schema);
void ny_edit_masters(ny_catalog_edit *edit, uint32_t master_count);
/* Into a struct that has its id and zeros. A founding has no schema yet, only its version. */
bool ny_tablet_row_decode(ny_slice value, ny_tracked_tablet *tablet, uint32_t *schema_version);
bool ny_server_row_decode(ny_slice value, ny_known_server *server);
bool ny_schema_row_decode(ny_slice value, const ny_schema **out); /* Release *out, also after a failure. */
bool ny_masters_row_decode(ny_slice value, uint32_t *master_count);

/* tablets.c */
ny_tracked_tablet *ny_tracked_tablet_create(const ny_id *id, const ny_id *founders, uint32_t founder_count,
                                            const ny_schema *owed_schema); /* With NULL it has run already. */
void ny_tracked_tablet_free(ny_tracked_tablet *tablet);
void ny_tablet_end_founding(ny_tracked_tablet *tablet);
void ny_tablet_track_locked(ny_master *master, ny_tracked_tablet *tablet);
void ny_tablet_drop_locked(ny_master *master, ny_tracked_tablet *tablet);
void ny_tablet_mark_dirty(ny_lead *lead, ny_tracked_tablet *tablet);
void ny_tablet_unsettle(ny_lead *lead, ny_tracked_tablet *tablet);
void ny_tablet_hear_membership_locked(ny_master *master, ny_tracked_tablet *tablet, const ny_membership *membership);
void ny_tablet_hear_locked(ny_master *master, ny_known_server *server, const ny_tablet_report *report);
const ny_id *ny_tablet_leader(const ny_tracked_tablet *tablet); /* As last known. It may not be set. */
const ny_holder *ny_tablet_find_holder(const ny_tracked_tablet *tablet, const ny_known_server *server);  /* Or NULL. */
ny_known_server *ny_tablet_live_leader_locked(const ny_master *master, const ny_tracked_tablet *tablet); /* Or NULL. */
/* Points the table's tablets, all of which are tracked, at it. */
void ny_table_track(ny_lead *lead, const ny_table *table);
void ny_tracked_table_free(ny_tracked_table *table);

/* servers.c */
ny_known_server *ny_server_get_locked(ny_master *master, const ny_id *id); /* Makes it if need be. */
bool ny_server_is_live_locked(const ny_master *master, const ny_known_server *server);
void ny_server_mark_dirty_locked(ny_master *master, ny_known_server *server);
void ny_server_unlist_locked(ny_master *master, ny_known_server *server);
void ny_servers_add_self(ny_master *master);
void ny_servers_judge_locked(ny_master *master); /* Who is up, and who is lost. */
void ny_servers_end_lead_locked(ny_master *master);

/* answers.c */
void ny_servers_answer_locked(ny_master *master); /* Sends what is due to each. */
void ny_server_refuse_or_invite_locked(ny_master *master, ny_peer *to, uint64_t start, const ny_status *verdict);

/* orders.c */
/* Queues a chore, retaining what it points to. False if the server is down or has enough to do. */
bool ny_server_order(ny_known_server *server, const ny_chore *chore);
void ny_tablets_review_locked(ny_master *master);
bool ny_tablet_awaits_founder_locked(const ny_master *master, const ny_tracked_tablet *tablet); /* That is coming. */
/* A new tablet too many of whose founders do not come. */
bool ny_tablet_is_stillborn_locked(const ny_master *master, const ny_tracked_tablet *tablet);

/* control.c */
void ny_control_step_locked(ny_master *master);
NY_MUST_USE ny_code ny_control_place_locked(ny_master *master, const ny_table *table, uint32_t tablet_count,
                                            ny_id *founders, ny_status *status);
NY_MUST_USE ny_code ny_control_check_count_locked(ny_master *master, uint32_t replica_count, ny_status *status);

/* ddl.c. These block. */
NY_MUST_USE ny_code ny_master_purge(ny_master *master, ny_status *status);
NY_MUST_USE ny_code ny_master_change_table(ny_master *master, const ny_table *before, const ny_table *wanted,
                                           ny_status *status);
void ny_master_tend_tables(ny_master *master); /* tending.c. Likewise with the gate. */
NY_MUST_USE ny_code ny_master_replace_stillborn(ny_master *master, ny_status *status);

/* lookup.c */
bool ny_table_is_settled_locked(const ny_master *master, ny_tracked_table *table);

/* masters.c */
uint32_t ny_masters_first_count(const ny_master *master); /* How many must vote before a new cluster serves. */
bool ny_masters_need_upkeep_locked(const ny_master *master);
NY_MUST_USE ny_code ny_masters_upkeep(ny_master *master, ny_status *status); /* Blocks. */

/* level.c. Its row is of the keyring's kind, because earlier releases pass over other keys there. */
#define NY_LEVEL_ROW_KEY "level"
NY_MUST_USE ny_code ny_level_admit_locked(const ny_master *master, const ny_peer *newcomer, ny_status *status);
bool ny_level_needs_upkeep_locked(const ny_master *master);
NY_MUST_USE ny_code ny_level_upkeep(ny_master *master, ny_status *status); /* Blocks. */
bool ny_level_row_decode(ny_slice value, uint16_t *level);

/* measure.c */
void ny_table_begin_spreading_locked(ny_master *master, const ny_id *table_id);
void ny_tables_time_spreading_locked(ny_master *master); /* After the tablets' review. */

/* enforcement.c */
bool ny_enforcement_is_demanded_locked(const ny_master *master); /* Of the leader. */
/* False if the server goes on without enforcing the policies, and so must not count as alive. */
bool ny_enforcement_hear_report_locked(ny_master *master, ny_known_server *server, const ny_report *report);
