/* What the files of this folder share. Locks are taken in this order: ddl_gate, mutex, then a replica's. */
#pragma once

#include "catalog/companion.h"
#include "node/catalog_store.h"
#include "node/change_wait.h"
#include "node/clock_file.h"
#include "node/copy/host.h"
#include "node/expiry.h"
#include "node/memory.h"
#include "node/operator.h"
#include "node/roots.h"
#include "node/scrub.h"
#include "node/turns.h"

/* Which history a tablet keeps. */
typedef struct {
    int64_t age_micros; /* Negative: as long as the node keeps history by default. */
    uint64_t bytes_max;
    ny_timestamp held_from;    /* By consumers, or NY_TIMESTAMP_MAX... */
    uint64_t held_bytes_max;   /* ...for as long as there is no more history than this. */
    ny_timestamp tagged_from;  /* By tags, whatever it costs; or NY_TIMESTAMP_MAX. */
    int64_t marker_age_micros; /* How long deletes are remembered under a sequence column. */
    bool may_merge;
} ny_retention;

typedef enum { NY_STEP_NONE, NY_STEP_FLUSH, NY_STEP_EXPIRE, NY_STEP_UPKEEP, NY_STEP_COMPACT } ny_upkeep_step;

typedef struct {
    uint64_t recent_bytes, recent_micros; /* What it has finished lately, and as of when. */
    uint64_t usual_bytes;                 /* Of one write. */
    uint64_t next_micros;                 /* For a follower's sake, its next write waits until then. */
} ny_tablet_pace;

typedef struct {
    bool is_pressed;         /* Memory is filling up while jobs are at work... */
    uint64_t pressed_micros; /* ...since then. */
    uint64_t cycle_micros;   /* How long that lasted the last time. */
    uint64_t next_micros;
} ny_memory_pace;

/* A replica's slot and each of its scanners, which may outlive that, hold a reference. */
typedef struct {
    ny_refs refs;
    ny_counter started, rows_returned;
} ny_scan_tally;

typedef struct {
    ny_counter activity, admission_rejections, writes_waiting;
    ny_histogram admission_waits;
} ny_node_counts;

/* A replica in the registry. The node's mutex guards all but the first six fields. */
struct ny_slot {
    ny_id id;
    ny_node *node;
    ny_replica *replica;
    ny_member self;                 /* Known even if the replica's manifest is lost. */
    ny_placement place;             /* In a replica that could not be opened, either root may be NULL. */
    _Atomic(ny_scan_tally *) scans; /* Made by the first. */

    unsigned user_count; /* Calls and writes that need the replica to stay. */
    bool is_fenced;      /* A drop is under way: new users wait to see how it ends. */
    ny_retention retention;
    const ny_table *table; /* Borrowed from the catalog. NULL for its own tablet, and if no definition names this. */
    uint32_t number;       /* In that table. */
    ny_id table_id;        /* Of the last definition that named it. */

    size_t in_flight_bytes;
    ny_tablet_pace pace;

    bool is_listed, is_put_off; /* Upkeep is to look at it next, or later. */
    ny_timestamp seen_horizon, seen_forgotten_below;
    ny_upkeep_step running;
    bool is_written_off;                /* That step's data root has failed, and it may never end. */
    ny_proposal expiry;                 /* Of NY_STEP_EXPIRE. */
    uint64_t flush_through;             /* A log index that must be flushed. */
    bool wants_compaction;              /* Asked for by a user... */
    ny_timestamp compact_horizon;       /* ...with this horizon... */
    ny_timestamp compact_forgets_below; /* ...and forgetting the deletes before this. */
    bool is_damaged, has_bad_manifest;
    bool may_need_upkeep;
    bool has_expired_at_close, has_given_up_at_close;
    bool is_owed_upkeep;    /* It has had no turn since its last flush. */
    uint64_t dirty_since;   /* Monotonic; 0 when all is flushed. */
    ny_status *failure;     /* Of the latest step, which then rests... */
    uint64_t resting_until; /* ...until this monotonic time. */
    ny_upkeep_step failed_step;
    uint64_t next_expiry_micros; /* Monotonic: when to look for expired rows again. */
};

/* The clocks by which history expires. */
typedef struct {
    int64_t opened_wall_micros, last_used_wall_micros;
    uint64_t opened_micros, sampled_micros; /* Monotonic. */
    ny_timestamp sampled, settled;          /* The latest snapshot as it was at the last two samples. */
} ny_history_clock;

typedef struct {
    ny_turns waiting;           /* For memory, for the pace, or for a fence to lift. */
    ny_node_writes held;        /* Logged, and waiting for the clock. */
    ny_node_writes turned_away; /* Without their bodies, and yet to be told. Oldest first. */
    size_t turned_away_count;
    ny_memory_pace pace;
    size_t in_flight_bytes;
    uint64_t full_until_micros; /* Followers are told that memory is full without another look. */
    bool is_admitting;          /* A task that admits the waiting writes is posted or running. */
    bool is_ticking;
    ny_timer *timer; /* Made when it is first needed. */
} ny_admission;

/* The node's mutex guards all but `bound`. */
typedef struct {
    _Atomic ny_timestamp bound; /* Durable: after a restart, stamps begin above it. */
    ny_timestamp last_logged;   /* Perhaps not durable yet. */
    ny_read_wait *waits;        /* While there are any, `next_bound` is being logged. */
    ny_timestamp next_bound;
    bool is_for_the_present; /* A read of the present waits for it, so it may use the log's reserve. */
} ny_safe_time;

typedef struct {
    ny_budget budget;
    ny_timer *timer;
    ny_mutex mutex; /* Guards the rest. No other of the node's locks is held with it. */
    NY_ARRAY(struct ny_scanner *) places;
    NY_ARRAY(uint32_t) free_places;
    LIST_HEAD(, ny_scanner) open; /* Also those that have no id yet. */
    ny_condition closed;
    bool is_sweeping;
} ny_scanner_registry;

typedef TAILQ_HEAD(ny_change_wait_list, ny_change_wait) ny_change_wait_list;
/* The node's mutex guards them, but anyone may read the count. */
typedef struct {
    ny_change_wait_list list; /* Oldest first. */
    atomic_size_t count;
    ny_timer *timer;
    bool is_ticking;
} ny_change_waits;

typedef NY_ARRAY(ny_slot *) ny_slots;

/* What a node has only as a server. The node's mutex guards those after the first three. */
typedef struct {
    ny_peers *peers;
    ny_pool *file_threads;
    ny_copier *copier;

    ny_replica_watcher *watcher;
    void *watcher_context;
    unsigned watcher_call_count; /* Under way. */
    bool is_open;                /* Until then the replicas' hooks do nothing. */
    bool is_started, is_stopped;
    ny_ids claimed;      /* Tablets that are being created, deleted or replaced. */
    ny_seats tombstones; /* By tablet id: its last incarnation here, which must not come back. */
} ny_server_side;

struct ny_node {
    /* Fixed once it is open. */
    ny_os *os;
    ny_disk *disk;
    ny_id server_id;
    ny_role role;
    ny_memory_plan plan;
    atomic_bool runs_queries; /* Their share of memory has been claimed. */
    ny_budget memtables;
    ny_replica_env env;
    ny_wal *roster_log; /* The metadata root's, and the first of the environment's. */
    ny_queue *timer_loop;
    ny_timer *timer;

    ny_safe_time safe_time;
    ny_clock_file clock_file;
    ny_scanner_registry scanners;
    ny_change_waits change_waits;
    ny_server_side server;
    ny_roots_state roots;
    ny_scrub scrub;
    ny_expiry expiry;
    ny_node_counts counts;
    struct ny_txn_hub *transactions;

    ny_gate ddl_gate;      /* Held through a whole change of the catalog or of a definition. */
    ny_slot *catalog_slot; /* Under the gate. NULL in a member, whose catalog is a replica like any other. */
    atomic_bool is_member;
    _Atomic uint64_t next_trim_micros;

    ny_mutex mutex;       /* Guards the rest. */
    ny_condition changed; /* Of fences and upkeep. */
    ny_id cluster_id;
    ny_catalog catalog; /* In a member, just the definitions. */
    _Atomic uint64_t catalog_version;
    ny_slots slots; /* In order of their ids. */

    ny_admission admission;
    size_t bytes_until_plan; /* Upkeep looks again when this much more has been written. */
    bool is_short_of_memory;

    ny_node_tuning tuning;
    ny_history_clock history_clock;
    ny_slots listed;                                        /* Those that upkeep is to look at. */
    ny_ids put_off;                                         /* Those whose merges wait until the list is short. */
    size_t sweep_at;                                        /* The next slot to be listed for no reason but time. */
    unsigned running_count, flushing_count, expiring_count; /* The first counts the others too. */
    unsigned written_off_count;                             /* Steps that those leave out. */
    bool does_upkeep; /* A process that only reads, and briefly, changes nothing. */
    bool has_settled; /* It has been open for long. */
    bool is_closing, has_closed;
    uint64_t close_allowance_micros, close_deadline_micros; /* No upkeep that can wait begins after the deadline. */
};

/* node.c: the parts of opening that members and the check share. */

extern const ny_id ny_catalog_id;

void ny_node_fit_cache(ny_node *node); /* After scanners have taken or given back memory. */

/* Opens the disk, and prepares all but the log. After a failure too, the caller calls ny_node_free. */
NY_MUST_USE ny_code ny_node_begin(ny_os *os, const ny_disk_layout *layout, ny_disk_mode mode, size_t memory_limit_bytes,
                                  ny_node **out, ny_status *status);
NY_MUST_USE ny_code ny_node_refuse_role(const ny_node *node, ny_role found, ny_status *status);
void ny_node_free(ny_node *node);

/* folders.c */

/* The tablet's folder, with a suffix. The caller frees it. */
char *ny_node_folder_path(const ny_root *root, const ny_id *id, const char *suffix);
/* The folders in the tablets' directory whose names are an id and that suffix, in order. */
NY_MUST_USE ny_code ny_node_list_folders(const ny_node *node, const ny_root *root, const char *suffix, ny_ids *ids,
                                         ny_status *status);
void ny_node_remove_folder(const ny_node *node, const ny_root *root, const ny_id *id,
                           const char *suffix); /* A failure is only logged. */
bool ny_ids_contain(const ny_ids *sorted, const ny_id *id);
#define NY_ARRIVING ".new"
#define NY_REPLACED ".old"
/* Moves a whole tablet to its place, durably. No replica has that open. */
NY_MUST_USE ny_code ny_node_swap_folder(ny_node *node, const ny_root *root, const ny_id *id, const char *from,
                                        ny_status *status);
/* Durably, and byte for byte, so that what is damaged is kept too. It replaces any folder that `to` has. */
NY_MUST_USE ny_code ny_node_copy_folder(const ny_node *node, const ny_root *from, const ny_root *to, const ny_id *id,
                                        ny_status *status);
/* Ends a swap that a crash or a failure cut short, and makes the outcome durable. */
NY_MUST_USE ny_code ny_node_settle_folder(ny_node *node, const ny_root *root, const ny_id *id, ny_status *status);
NY_MUST_USE ny_code ny_node_settle_folders(ny_node *node, const ny_root *root, ny_ids *folders,
                                           ny_status *status); /* And lists them. */

/* recovery.c */

/* With the log open. *is_new says that the catalog was yet to be made, which a read-only node leaves. */
NY_MUST_USE ny_code ny_node_load_catalog(ny_node *node, const ny_ids *folders, bool *is_new, ny_status *status);
ny_seat ny_seat_of_founder(const ny_id *tablet_id, ny_seat_state state); /* Of a sole one. */
bool ny_node_is_unused(const ny_node *node, const ny_ids *folders);
/* The tablets that a catalog which has never been a cluster's puts on this node, as sole founders, by id. */
NY_MUST_USE ny_code ny_node_list_own_tablets(const ny_node *node, ny_seats *out, ny_status *status);
NY_MUST_USE ny_code ny_node_recover_alone(ny_node *node, const ny_ids *folders, ny_status *status);
NY_MUST_USE ny_code ny_node_recover_member(ny_node *node, ny_status *status);
void ny_node_catch_up_all(ny_node *node); /* Once the clock has seen every timestamp. */

/* definitions.c: a member's copies of its tables' definitions. */

/* Calls `report`, if it is not NULL, for each file. One that is damaged is passed over: masters send it again. */
NY_MUST_USE ny_code ny_definitions_load(ny_node *node, ny_file_report *report, void *context, ny_status *status);
/* Durably makes the folder hold just these. */
NY_MUST_USE ny_code ny_definitions_store_all(const ny_node *node, const ny_tables *tables, ny_status *status);
void ny_definitions_link_locked(ny_slot *slot);   /* Finds the definition that names a new slot, if there is one. */
void ny_definitions_remove_unused(ny_node *node); /* While the node opens. */
void ny_definitions_remove_if_unused(ny_node *node, const ny_id *table); /* Blocks. */

/* damage.c. These may read files, and hold no lock. */

/* For a client's read, as ny_slot_note_read_error. The code becomes NY_ILLEGAL_STATE if another replica may do better.
 */
NY_MUST_USE ny_code ny_node_judge_read_error(ny_node *node, const ny_id *tablet_id, ny_status *error);
void ny_slot_note_job_error(ny_slot *slot, const ny_status *error);

/* change_wait.c */

void ny_change_waits_start(ny_node *node);
void ny_change_waits_wake(void *context, ny_replica *replica);

/* feed.c */

/* ny_tablet_split in a companion's keys. The sizes are those of the table's rows. */
NY_MUST_USE ny_code ny_feed_split_keys(ny_tablet *tablet, const ny_table *companion, const ny_scan_spec *spec,
                                       uint64_t target_bytes, ny_key_splits *out, ny_status *status);

/* hooks.c */

ny_replica_hooks ny_node_hooks(ny_node *node);
void ny_node_tell_watcher(ny_node *node, const ny_id *tablet_id);
void ny_node_follow_change(ny_node *node, const ny_id *tablet_id); /* Of a replica's state, or of its definition. */

/* replicas.c: replicas come and go. */

/* Blocks. Keeps others from creating, deleting or replacing that tablet. Fails once the node has stopped. */
NY_MUST_USE ny_code ny_node_claim(ny_node *node, const ny_id *tablet_id, ny_slot **slot_or_null, ny_status *status);
void ny_node_unclaim(ny_node *node, const ny_id *tablet_id);
/* These block, and need the claim. */
void ny_node_add_replica(ny_node *node, const ny_id *tablet_id, ny_replica *replica, const ny_member *self,
                         ny_root *data);
void ny_slot_halt(ny_slot *slot); /* Stops its replica, and waits until nothing uses that. */
NY_MUST_USE ny_code ny_slot_delete(ny_slot *slot, ny_seat_state why, ny_status *status);
NY_MUST_USE ny_code ny_node_store_seat(ny_node *node, const ny_id *tablet_id, const ny_member *self,
                                       const ny_root *data, ny_status *status);
void ny_node_put_tombstone(ny_node *node, const ny_seat *seat);

/* registry.c. Functions that end in _locked need the node's mutex. */

static inline ny_id ny_slot_id_of(const ny_table *table, uint32_t tablet) {
    return ny_table_stored(table)->tablet_ids[tablet];
}
ny_slot *ny_slot_add_locked(ny_node *node, ny_id id, ny_replica *replica, ny_root *data);
ny_slot *ny_slot_find_locked(const ny_node *node, ny_id id);
ny_slot *ny_slot_after_locked(const ny_node *node, ny_id id); /* The next in order, or NULL. */
/* Fails if the tablet has been dropped (NY_ABORTED) or has failed. */
NY_MUST_USE ny_code ny_slot_acquire(ny_node *node, ny_id id, ny_slot **out, ny_status *status);
/* The same for tasks. A drop under way is NY_SERVICE_UNAVAILABLE, and a tablet that has failed NY_ILLEGAL_STATE. */
NY_MUST_USE ny_code ny_slot_try_acquire(ny_node *node, ny_id id, ny_slot **out, ny_status *status);
void ny_slot_release_locked(ny_slot *slot);
/* Waits until nothing uses the slots and keeps new users out; then either lets them in again or drops the replicas. */
void ny_slots_fence(ny_node *node, const ny_ids *ids);
void ny_slots_unfence(ny_node *node, const ny_ids *ids);
void ny_slots_drop(ny_node *node, const ny_ids *ids);
ny_replica *ny_slot_remove(ny_slot *slot); /* It is fenced. Frees it, and leaves its replica to the caller. */
void ny_slot_free(ny_slot *slot);
bool ny_slot_leads(const ny_slot *slot);
/* NY_SERVICE_UNAVAILABLE if an alter has reached the replica through its log, and not yet the node's definition. */
NY_MUST_USE ny_code ny_slot_check_definition(const ny_slot *slot, const ny_table *table, ny_status *status);
/* Proposes `schema` to a tablet that has missed it, if it leads, and does not wait. */
NY_MUST_USE ny_code ny_slot_catch_up(ny_slot *slot, const ny_schema *schema, ny_status *status);

/* table_changes.c. Under ddl_gate the catalog may be read without the node's mutex. */

void ny_slot_assign_locked(ny_slot *slot, const ny_table *table, uint32_t number);
void ny_slots_assign_locked(ny_node *node, const ny_table *table); /* Tells its slots of a table in the catalog. */
/* Sends the table's schema to the tablets that lack it. One that cannot log it now gets it when it is next used. */
void ny_node_catch_up_table(ny_node *node, const ny_table *table);

/* admission.c */

void ny_admission_init(ny_admission *admission);
/* Calls ny_write_propose or ny_write_refuse, now or later. */
void ny_admission_enter(ny_node_write *write);
void ny_admission_leave(ny_node_write *write); /* Gives back its memory and its slot. */
void ny_admission_wake_locked(ny_node *node);  /* Memory may have been freed, or a fence lifted. */
void ny_admission_hold(ny_node_write *write);  /* Resumes its proposal at resume_micros. */
/* For entries that another server admitted. If there is no room, it sees to it that there will be. */
bool ny_admission_may_apply_locked(ny_slot *slot, size_t bytes);

/* measure.c */

ny_scan_tally *ny_slot_tally_scan(ny_slot *slot); /* The caller releases it. May be NULL. */
void ny_scan_tally_release(ny_scan_tally *tally); /* Accepts NULL. */
void ny_write_begin_wait(ny_node_write *write, uint64_t now_micros);
void ny_write_count_wait(ny_node_write *write, bool is_refused); /* Does nothing unless it has begun one. */

/* participant.c */

void ny_participant_follow_fence(void *node, ny_replica *replica);

/* pace.c. Times are monotonic. */

bool ny_pace_allows_locked(const ny_slot *slot, size_t bytes, uint64_t now);
void ny_pace_spend_locked(ny_slot *slot, size_t bytes, uint64_t now);     /* On a write that is admitted. */
uint64_t ny_pace_flight_micros_locked(const ny_slot *slot, uint64_t now); /* What a write admitted now would take. */
void ny_pace_note_finished_locked(ny_slot *slot, size_t bytes, uint64_t now);
void ny_pace_note_job_locked(const ny_slot *slot); /* Its running step is about to end. */

/* write.c */

void ny_write_propose(ny_node_write *write); /* It has been admitted, and has its slot unless that was dropped. */
void ny_write_refuse(ny_node_write *write, const ny_status *why);

/* Logs an entry in the catalog's tablet, past admission, and waits for it. *in_doubt says after a failure that the
 * entry may still be found at the next start. Frees the proposal's body and errors. */
NY_MUST_USE ny_code ny_node_log_in_catalog(ny_node *node, ny_proposal *proposal, bool *in_doubt, ny_status *status);

/* safe_time.c */

void ny_safe_time_recover(ny_node *node);            /* Once the log is open, and again once a catalog is loaded. */
void ny_safe_time_finish(ny_node *node);             /* Spares the next start a clock that runs ahead. */
ny_timestamp ny_safe_time_next_bound(ny_node *node); /* A little ahead of the clock. */
/* Blocks. Makes the bound cover every timestamp so far. It may use the log's reserve. */
NY_MUST_USE ny_code ny_safe_time_cover(ny_node *node, ny_status *status);
/* For tasks: whether the slot's replica can be read at `snapshot`, where 0 is its latest. After NY_OK without
 * *is_ready, `wait` will be woken, maybe before this returns: call again with it. */
NY_MUST_USE ny_code ny_slot_prepare_read(ny_slot *slot, ny_timestamp snapshot, ny_read_wait *wait, bool *is_ready,
                                         ny_status *status);
NY_MUST_USE ny_code ny_slot_await(ny_slot *slot, ny_timestamp snapshot, ny_status *status); /* The same, and blocks. */

/* scanner_registry.c */

void ny_scanners_start(ny_node *node);
void ny_scanners_finish(ny_node *node); /* After the timer loop has ended. Closes the scanners that are left. */
/* Blocks until no scanner of the tablet is left, so that other files may take the names of its own. */
void ny_scanners_evict(ny_node *node, const ny_id *tablet_id);

/* retention.c */

ny_retention ny_retention_of_table(const ny_table *table);
ny_retention ny_retention_of_catalog(void);
void ny_history_clock_start(ny_node *node);
void ny_history_clock_tick_locked(ny_node *node);
int64_t ny_node_trusted_micros(const ny_node *node, bool is_asked); /* With the mutex, unless it is asked. */
int64_t ny_history_age_micros_locked(const ny_slot *slot);
ny_timestamp ny_horizon_by_age_locked(const ny_slot *slot, bool is_asked); /* By a user, not by background work. */
/* The start of the history that the table's setting and its holds promise. More may be left. */
ny_timestamp ny_oldest_promised_locked(const ny_slot *slot);
int64_t ny_trusted_micros_locked(const ny_node *node, bool is_asked); /* The time by which things expire. */
/* The horizon that age, size and holds call for, or 0 unless raising it now is worth the work. */
ny_timestamp ny_horizon_due_locked(const ny_slot *slot, const ny_tablet_stats *stats);
/* Likewise, the times before which remembered deletes are to be forgotten. */
ny_timestamp ny_forgetting_by_age_locked(const ny_slot *slot, bool is_asked);
ny_timestamp ny_forgetting_due_locked(const ny_slot *slot, const ny_tablet_stats *stats);

/* The files of upkeep.h */

void ny_upkeep_start(ny_node *node);
void ny_upkeep_list_locked(ny_slot *slot);      /* Something has happened to it that may call for a step. */
void ny_upkeep_plan_locked(ny_node *node);      /* Starts the steps that are due. */
void ny_upkeep_retry_locked(ny_node *node);     /* Space has been freed, so failed steps need not rest. */
void ny_upkeep_write_off_locked(ny_slot *slot); /* Its job no longer keeps others from starting. */
void ny_upkeep_finish(ny_node *node);
/* Whether the tablet's flushes fail, so that waiting for its memory is in vain. */
bool ny_slot_cannot_flush_locked(const ny_slot *slot);
