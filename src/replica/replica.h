/* One replica of a tablet: its Raft group, its part of the log and its rows. Entries are stamped, proposed and sent on
 * the caller's thread, synced by the log's, and applied on a serial queue. Any thread may call; calls marked "blocks"
 * are not for tasks.
 *
 * A failure sticks until the next start: every later proposal and read gets that error. Damage is less: see damage.h.
 * group.h has what concerns the other replicas. */
#pragma once

#include "column/staging.h"
#include "os/task.h"
#include "replica/entry.h"
#include "replica/membership.h"
#include "runtime/clock.h"
#include "tablet/tablet.h"
#include "wal/wal.h"

typedef struct ny_replica ny_replica;

/* How replicas reach their node. These run with no lock of the replica held. Each may be NULL. */
typedef struct {
    /* On the apply queue: something in ny_replica_get_state has changed, other than its indexes. */
    void (*on_change)(void *context, ny_replica *replica);
    /* On the apply queue, for entries that another server admitted. While it says no, they wait in the log, and it is
     * asked again every tick. */
    bool (*may_apply)(void *context, ny_replica *replica, size_t bytes);
    /* On the leader's apply queue: a member lacks the tablet, or entries that the log no longer has. The node sends it
     * a copy, and calls ny_replica_end_copy whatever happens. */
    void (*send_copy)(void *context, ny_replica *replica, const ny_member *to);
    /* On the apply queue: ny_replica_last_change has risen. */
    void (*on_write)(void *context, ny_replica *replica);
    /* On the apply queue, before readers go on: writes are no longer held (fence.h), or a flush is wanted. */
    void (*on_fence)(void *context, ny_replica *replica);
    /* Puts `stored_bound` ahead of the clock, if it can just now. It may write to the disk. */
    void (*raise_bound)(void *context);
    void *context;
} ny_replica_hooks;

/* The log of one root. */
typedef struct {
    ny_uuid uuid;
    ny_root *root;
    ny_wal *wal;                  /* NULL if the root had failed before it could be opened. */
    atomic_size_t unsynced_bytes; /* Of entries that other servers have sent. */
    size_t admitted_bytes;        /* Of the node's own writes in flight, under its mutex. */
} ny_shared_log;

/* In microseconds, of all a node's replicas. */
typedef struct {
    ny_histogram syncs, applies, flushes, merges;
    ny_counter turn_count; /* Rises whenever one has applied entries or finished a job. */
} ny_replica_times;

static inline void ny_replica_times_free(ny_replica_times *times) {
    ny_histogram_free(&times->syncs);
    ny_histogram_free(&times->applies);
    ny_histogram_free(&times->flushes);
    ny_histogram_free(&times->merges);
}

/* Shared by a node's replicas, and outlives them. */
typedef struct {
    ny_id server_id;
    ny_replica_hooks hooks;
    struct ny_groups *groups; /* NULL if embedded. Else set before any replica opens. */
    ny_tablet_env tablet;
    ny_shared_log *logs;
    size_t log_count;
    ny_pool *workers;     /* Apply. */
    ny_pool *job_threads; /* Flush, fold and merge. */
    size_t flush_bytes;   /* Replay flushes a tablet that holds this much. */
    ny_clock clock;
    /* The highest timestamp that any replica has applied. After a restart, stamps begin in a later microsecond. */
    _Atomic ny_timestamp durable_timestamp;
    /* After a restart the clock begins above this too. Raising it needs no free space. 0 if the node keeps none. */
    _Atomic ny_timestamp stored_bound;
    ny_replica_times times;
} ny_replica_env;

/* The Raft id, and so the group in the log, of a tablet's sole founder. */
uint64_t ny_replica_founder_id(const char *tablet_id);

/* These two read and write files, but wait for no task. */

/* Makes this server's replica of a new tablet, durably, in `parent`/`tablet_id`. It is among the `founders`; NULL means
 * that it is the only one. A failure leaves nothing that it could remove. */
NY_MUST_USE ny_code ny_replica_create(ny_replica_env *env, ny_shared_log *log, const char *parent,
                                      const char *tablet_id, const ny_schema *schema, const ny_membership *founders,
                                      ny_replica **out, ny_status *status);
/* Makes just the files, so that the replica takes no part before ny_replica_open. */
NY_MUST_USE ny_code ny_replica_create_files(ny_replica_env *env, ny_shared_log *log, const char *parent,
                                            const char *tablet_id, const ny_schema *schema,
                                            const ny_membership *founders, ny_status *status);
/* Loads the tablet and applies what its log knows to be committed, appending nothing. What is missing or damaged gives
 * a replica that has failed: with NY_NOT_FOUND if there is no manifest. */
ny_replica *ny_replica_open(ny_replica_env *env, const char *parent, const char *tablet_id);
/* For one whose folder is out of reach. Close it, and do not drop it. */
ny_replica *ny_replica_open_failed(ny_replica_env *env, const char *parent, const char *tablet_id,
                                   const ny_status *cause);
/* Takes no further part in a group that has other members: proposals that are not committed fail, and waiters are
 * woken, so that its users let go of it. Later ones are refused as by a follower. It never waits, and cannot be undone.
 */
void ny_replica_stop(ny_replica *replica);
/* These block. No proposal, job or other call is under way. Open scans go on. */
void ny_replica_close(ny_replica *replica); /* Accepts NULL. */
void ny_replica_drop(ny_replica *replica);  /* Also removes its files and its part of the log. */

NY_MUST_USE ny_code ny_replica_health(ny_replica *replica, ny_status *status); /* Its failure, if it has failed. */
/* Keeps the first failure, and returns that. It never waits; the caller holds no lock. */
const ny_status *ny_replica_fail(ny_replica *replica, const ny_status *cause);
ny_shared_log *ny_replica_shared_log(const ny_replica *replica); /* NULL if its manifest is lost, or names none. */
ny_id ny_replica_tablet_id(const ny_replica *replica);
/* Its `raft_id`, `server_id` and `joined_index`. Without a manifest that can be read, those of a sole founder. */
ny_member ny_replica_self(const ny_replica *replica);
uint64_t ny_replica_raft_id(const ny_replica *replica);
/* The term in which it leads and takes proposals, or 0. One atomic load, so no log or peer can hold it up. */
uint64_t ny_replica_leading_term(const ny_replica *replica);
/* No write or alter that it has applied is stamped later. It takes no lock. */
ny_timestamp ny_replica_last_change(const ny_replica *replica);
/* For statistics and scans. Only once ny_replica_health has passed. */
ny_tablet *ny_replica_tablet(const ny_replica *replica);

typedef struct {
    ny_reply reply; /* For a repeated request, the first one's. The caller frees its errors. */
    bool is_stale;  /* The request is too old to tell whether it is a repeat. It changed nothing, and has no reply. */
    ny_staging_verdict verdict; /* Of a transaction's entry. A fence's reply has the time from which it is up. */
    bool is_awaited;            /* The replica's own. */
} ny_outcome;

typedef struct ny_proposal ny_proposal;
struct ny_proposal {
    /* The caller sets these, and the rest to zero. */
    ny_entry_kind kind;
    uint32_t flags;                      /* Of the entry. */
    const ny_request_id *request;        /* The one in the body, or NULL. Borrowed until `done`. */
    ny_buffer body;                      /* The replica frees it once the proposal is taken. */
    uint32_t schema_version;             /* Of a write's batch, a new schema, or what a horizon went by. */
    uint64_t required_term;              /* 0, or the only term in which it may be logged. */
    bool essential;                      /* May use the log's reserve on a full disk. */
    void (*done)(ny_proposal *proposal); /* Runs on the apply queue, or at once for a request that is answered. */
    /* NULL, or asked on the apply queue when the entry is durable and next. If it returns true, this entry and those
     * after it stay unapplied until ny_replica_resume. */
    bool (*hold)(ny_proposal *proposal);
    void *context;

    /* The outcome. After a failure the entry may still take effect: at the next start, or under another leader. */
    const ny_status *failure; /* NULL, or borrowed from the replica. NY_ILLEGAL_STATE: it has ceased to lead. */
    ny_outcome outcome;

    /* The replica's own. */
    ny_replica *replica;
    ny_proposal *next;
    ny_proposal *retries; /* Of the same request: they share this one's outcome. */
    bool is_held;
    ny_timestamp timestamp;
    uint64_t index;
};

/* Takes a proposal, whose `done` will be called, or refuses it with nothing logged: NY_ABORTED says that a write's
 * or a horizon's schema version is not the latest proposed, or that a schema is no newer than that; NY_ILLEGAL_STATE,
 * that the replica does not lead. */
NY_MUST_USE ny_code ny_replica_propose(ny_replica *replica, ny_proposal *proposal, ny_status *status);
/* Whether a body of that size could be proposed now without touching the disk. */
bool ny_replica_has_room(const ny_replica *replica, size_t body_bytes);
/* For pacing writers; they take no lock. How long its log needs for the writes that wait there, of all tablets; and
 * how many committed entries its slowest voter lacks, of those that are catching up. */
uint64_t ny_replica_log_backlog_micros(const ny_replica *replica);
uint64_t ny_replica_lag_entries(const ny_replica *replica);
/* Takes a proposal that repeats a request which is running, answered or stale; it needs no body. False otherwise. */
bool ny_replica_join(ny_replica *replica, ny_proposal *proposal);
void ny_replica_resume(ny_proposal *held);
uint32_t ny_replica_schema_version(ny_replica *replica); /* The latest proposed. */

/* Reads. The replica's clock has observed the snapshot. A sole voter goes by the node's promise that nothing more will
 * be stamped below it, even after a restart. Any other replica needs an entry at or above it, and sees to that itself.
 * A snapshot of 0 stands for the latest that the replica has. */

/* Whether a snapshot needs that promise. If this says no and the read finds a sole voter after all, it logs a no-op. */
bool ny_replica_is_sole_voter(const ny_replica *replica);
/* For a sole voter. Blocks until every entry stamped below `snapshot`, and every schema proposed so far, is applied. */
NY_MUST_USE ny_code ny_replica_await(ny_replica *replica, ny_timestamp snapshot, ny_status *status);
typedef struct ny_replica_waiter {
    ny_task_fn *wake; /* Runs on the apply queue. */
    void *context;
    uint64_t give_up_micros; /* Monotonic: when to be woken even so, as there may be no leader. 0 for never. */
    bool has_promise;        /* The node has made it for this snapshot. */
    bool reads_staged;       /* It needs all that earlier leaders have acknowledged, whatever its snapshot. */
    bool reads_latest;       /* It will read what is applied, so it waits for a fence whatever its snapshot. */
    ny_timestamp bound;      /* The rest are the replica's own, and start as zeros. */
    ny_timestamp met_fence;
    bool is_refused;
    uint64_t index, stale_at_micros;
    struct ny_replica_waiter *next;
} ny_replica_waiter;
/* The same for tasks, and for any replica. If it returns false, the waiter is woken once it is worth asking again with
 * it, or its time is up. It returns true if the replica has failed or stopped: ask ny_replica_can_read next. */
bool ny_replica_is_ready(ny_replica *replica, ny_timestamp snapshot, ny_replica_waiter *waiter);
/* Its failure, or NY_SERVICE_UNAVAILABLE once it has stopped. */
NY_MUST_USE ny_code ny_replica_can_read(ny_replica *replica, ny_status *status);

typedef enum {
    NY_JOB_FLUSH,
    NY_JOB_UPKEEP,  /* One fold, merge or removal of history that is worth its cost. */
    NY_JOB_COMPACT, /* One such step, whatever it costs. */
} ny_job_kind;
/* Runs on the apply queue. `worked` is false if there was nothing to do. `failure` is NULL or borrowed for the call. */
typedef void ny_job_done(void *context, bool worked, const ny_status *failure);
void ny_replica_start_job(ny_replica *replica, ny_job_kind kind, ny_job_done *done, void *context); /* One at a time. */
/* Lets the log forget what is flushed, even if another member lacks it and will need a copy. No I/O. */
void ny_replica_release_log(ny_replica *replica);
void ny_replica_cancel_job(ny_replica *replica); /* Makes a job that is running end soon, with NY_ABORTED. */
