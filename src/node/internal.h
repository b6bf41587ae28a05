/* What the files of this folder share. Locks are taken in this order: ddl_mutex, mutex, then a replica's. */
#pragma once

#include "catalog/definition.h"
#include "node/catalog_store.h"
#include "node/memory.h"
#include "node/node.h"
#include "node/operator.h"

/* Which history a tablet keeps. */
typedef struct {
    int64_t age_micros; /* Negative: as long as the node keeps history by default. */
    uint64_t bytes_max;
    bool may_merge;
} ny_retention;

typedef enum { NY_STEP_NONE, NY_STEP_FLUSH, NY_STEP_EXPIRE, NY_STEP_UPKEEP, NY_STEP_COMPACT } ny_upkeep_step;

/* A replica in the registry. The node's mutex guards all but the first three fields. */
typedef struct ny_slot {
    ny_id id;
    ny_node *node;
    ny_replica *replica;

    unsigned user_count; /* Calls and writes that need the replica to stay. */
    bool is_fenced;      /* A drop is under way: new users wait to see how it ends. */
    ny_retention retention;
    const ny_table *table; /* Borrowed from the catalog. NULL for the catalog's own tablet, and once dropped. */
    uint32_t number;       /* In that table. */

    ny_upkeep_step running;
    ny_proposal expiry;           /* Of NY_STEP_EXPIRE. */
    uint64_t flush_through;       /* A log index that must be flushed. */
    bool wants_compaction;        /* Asked for by a user... */
    ny_timestamp compact_horizon; /* ...with this horizon. */
    bool may_need_upkeep;
    bool has_expired_at_close, has_given_up_at_close;
    bool is_owed_upkeep;    /* It has had no turn since its last flush. */
    uint64_t dirty_since;   /* Monotonic; 0 when all is flushed. */
    ny_status *failure;     /* Of the latest step, which then rests... */
    uint64_t resting_until; /* ...until this monotonic time. */
    ny_upkeep_step failed_step;
} ny_slot;

/* The clocks by which history expires. */
typedef struct {
    int64_t opened_wall_micros, last_used_wall_micros;
    uint64_t opened_micros, sampled_micros; /* Monotonic. */
    ny_timestamp sampled, settled;          /* The latest snapshot as it was at the last two samples. */
} ny_history_clock;

typedef TAILQ_HEAD(ny_node_writes, ny_node_write) ny_node_writes;
typedef struct {
    ny_node_writes waiting; /* For memory, or for a fence to lift. In the order they came. */
    ny_node_writes held;    /* Logged, and waiting for the clock. */
    size_t waiting_bytes, in_flight_bytes;
    bool is_admitting; /* A task that admits the waiting writes is posted or running. */
    bool is_ticking;
    ny_timer *timer; /* Made when it is first needed. */
} ny_admission;

/* The node's mutex guards all but `bound`. */
typedef struct {
    _Atomic ny_timestamp bound; /* Durable: after a restart, stamps begin above it. */
    ny_read_wait *waits;        /* While there are any, `proposal` is logging `next_bound`. */
    ny_timestamp next_bound;
    ny_proposal proposal;
} ny_safe_time;

typedef struct {
    ny_budget budget;
    ny_timer *timer;
    ny_mutex mutex; /* Guards the rest. No other of the node's locks is held with it. */
    NY_ARRAY(struct ny_scanner *) places;
    NY_ARRAY(uint32_t) free_places;
    bool is_sweeping;
} ny_scanner_registry;

struct ny_node {
    /* Fixed once it is open. */
    ny_os *os;
    ny_disk *disk;
    ny_id server_id;
    ny_memory_plan plan;
    ny_budget memtables;
    ny_replica_env env;
    ny_queue *timer_loop;
    ny_timer *timer;
    ny_slot *catalog_slot;

    ny_safe_time safe_time;
    ny_scanner_registry scanners;

    ny_mutex ddl_mutex; /* Held through a whole change of the catalog. No task takes it. */

    ny_mutex mutex;       /* Guards the rest. */
    ny_condition changed; /* Of fences and upkeep. */
    ny_catalog catalog;
    _Atomic uint64_t catalog_version;
    NY_ARRAY(ny_slot *) slots; /* In order of their ids. */

    ny_admission admission;
    size_t bytes_until_plan; /* Upkeep looks again when this much more has been written. */
    bool is_short_of_memory;

    ny_node_tuning tuning;
    ny_history_clock history_clock;
    unsigned running_count;
    bool does_upkeep; /* A process that only reads, and briefly, changes nothing. */
    bool has_settled; /* It has been open for long. */
    bool is_closing;
    uint64_t close_allowance_micros, close_deadline_micros; /* No upkeep that can wait begins after the deadline. */
};

/* node.c: the parts of opening that the check shares. */

/* Opens the disk, and prepares all but the log. After a failure too, the caller calls ny_node_free. */
NY_MUST_USE ny_code ny_node_begin(ny_os *os, const char *path, ny_disk_mode mode, size_t memory_limit_bytes,
                                  ny_node **out, ny_status *status);
uint64_t ny_node_free_disk_bytes(const ny_node *node); /* UINT64_MAX if unknown. */
ny_wal_options ny_node_log_options(const ny_node *node, bool may_be_new);
/* The folders in the tablets' directory whose names are ids, in order. */
NY_MUST_USE ny_code ny_node_list_folders(const ny_node *node, ny_ids *ids, ny_status *status);
/* Opens the log and the catalog. *is_new says that the catalog was yet to be made, which a read-only node leaves. */
NY_MUST_USE ny_code ny_node_load_catalog(ny_node *node, const ny_ids *folders, bool *is_new, ny_status *status);
void ny_node_free(ny_node *node);

/* roles.c */

/* Checks the directory's role, or gives one to a directory that has held nothing. */
NY_MUST_USE ny_code ny_node_take_role(ny_node *node, ny_role role, ny_status *status);
ny_tablet_report ny_slot_report_locked(const ny_slot *slot);

/* registry.c. Functions that end in _locked need the node's mutex. */

ny_slot *ny_slot_add_locked(ny_node *node, ny_id id, ny_replica *replica, ny_retention retention);
ny_slot *ny_slot_find_locked(const ny_node *node, ny_id id);
/* Fails if the tablet has been dropped (NY_ABORTED) or has failed. */
NY_MUST_USE ny_code ny_slot_acquire(ny_node *node, ny_id id, ny_slot **out, ny_status *status);
/* The same for tasks. A drop under way is NY_SERVICE_UNAVAILABLE, and a tablet that has failed NY_ILLEGAL_STATE. */
NY_MUST_USE ny_code ny_slot_try_acquire(ny_node *node, ny_id id, ny_slot **out, ny_status *status);
void ny_slot_release(ny_slot *slot);
void ny_slot_release_locked(ny_slot *slot);
/* Waits until nothing uses the slots and keeps new users out; then either lets them in again or drops the replicas. */
void ny_slots_fence(ny_node *node, const ny_ids *ids);
void ny_slots_unfence(ny_node *node, const ny_ids *ids);
void ny_slots_drop(ny_node *node, const ny_ids *ids);
void ny_slot_free(ny_slot *slot);
/* Proposes `schema` to a tablet that has missed it, and does not wait. */
NY_MUST_USE ny_code ny_slot_catch_up(ny_slot *slot, const ny_schema *schema, ny_status *status);

/* tables.c. Under ddl_mutex the catalog may be read without the node's mutex. */

ny_id_source ny_node_id_source(const ny_node *node);
/* With ddl_mutex. Either table may be NULL. A master stores the errands with the change; a tablet server obeys them. */
NY_MUST_USE ny_code ny_node_change_table(ny_node *node, const ny_table *before, const ny_table *after,
                                         const ny_errands *errands, ny_status *status);
/* With ddl_mutex. Frees the edit. The caller then changes the catalog in memory. */
NY_MUST_USE ny_code ny_node_log_edit(ny_node *node, ny_catalog_edit *edit, bool is_essential, ny_status *status);
/* Appends the tablets of `table` that the node holds and `other` lacks. Either may be NULL. */
void ny_node_subtract_tablets(const ny_node *node, const ny_table *table, const ny_table *other, ny_ids *out);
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

/* write.c */

void ny_write_propose(ny_node_write *write); /* It has been admitted, and has its slot unless that was dropped. */
void ny_write_refuse(ny_node_write *write, const ny_status *why);

/* Logs an entry in the catalog's tablet, past admission, and waits for it. *in_doubt says after a failure that the
 * entry may still be found at the next start. Frees the proposal's body and errors. */
NY_MUST_USE ny_code ny_node_log_in_catalog(ny_node *node, ny_proposal *proposal, bool *in_doubt, ny_status *status);

/* safe_time.c */

enum { NY_FUTURE_MICROS_MAX = 10 * 1000 * 1000 }; /* How far a client's timestamp may be ahead of the wall clock. */

void ny_safe_time_recover(ny_node *node); /* Once the catalog is loaded, and before anything is stamped. */
void ny_safe_time_finish(ny_node *node);  /* Spares the next start a clock that runs ahead. */
/* ny_node_secure_snapshot for tasks. After NY_OK without *is_ready, `wait` will be woken: call again with it. */
NY_MUST_USE ny_code ny_safe_time_secure(ny_node *node, ny_timestamp snapshot, ny_read_wait *wait, bool *is_ready,
                                        ny_status *status);

/* scanner_registry.c */

void ny_scanners_start(ny_node *node);  /* After upkeep, whose loop it shares... */
void ny_scanners_finish(ny_node *node); /* ...and after that loop has ended. Closes the scanners that are left. */

/* retention.c */

ny_retention ny_retention_of_table(const ny_table *table);
ny_retention ny_retention_of_catalog(void);
/* The wall clock, less any jump ahead that it has made while the node was open. */
int64_t ny_node_steady_micros(const ny_node *node);
void ny_history_clock_start(ny_node *node);
void ny_history_clock_tick_locked(ny_node *node);
ny_timestamp ny_horizon_by_age_locked(const ny_slot *slot, bool is_asked); /* By a user, not by background work. */
/* The start of the history that the table's setting promises. More may be left. */
ny_timestamp ny_oldest_promised_locked(const ny_slot *slot);
/* The horizon that age and size call for, or 0 unless raising it now is worth the work. */
ny_timestamp ny_horizon_due_locked(const ny_slot *slot, const ny_tablet_stats *stats);

/* upkeep.c */

void ny_upkeep_start(ny_node *node);
void ny_upkeep_plan_locked(ny_node *node);  /* Starts the steps that are due. */
void ny_upkeep_retry_locked(ny_node *node); /* Space has been freed, so failed steps need not rest. */
void ny_upkeep_finish(ny_node *node);
/* Whether the tablet's flushes fail, so that waiting for its memory is in vain. */
bool ny_slot_cannot_flush_locked(const ny_slot *slot);
