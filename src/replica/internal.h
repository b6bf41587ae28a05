/* What the files of this folder share. */
#pragma once

#include "os/wait.h"
#include "raft/raft.h"
#include "replica/replica.h"

struct ny_replica {
    /* Fixed once it is open. */
    ny_replica_env *env;
    char *path;
    uint64_t raft_id;
    ny_buffer identity; /* As the manifest has it. */
    ny_tablet *tablet;  /* NULL if it could not be opened. */
    ny_queue *queue;    /* Makes the tablet's writer calls. */

    ny_mutex
        mutex; /* Guards the next group. Stamping, proposing and appending under it keeps the three in one order. */
    ny_condition progress;
    ny_raft *raft;
    bool leads;
    uint64_t commit_index;
    uint32_t schema_version;      /* The latest proposed... */
    ny_timestamp schema_stamp;    /* ...and the timestamp of its entry. */
    ny_proposal *oldest, *newest; /* Proposed and not yet applied. */
    ny_replica_waiter *waiters;
    ny_status *failure; /* Set once. */
    ny_tablet_job *job;
    ny_replies *replies; /* Changed only by the tablet's writer. */

    size_t reply_bytes; /* Charged to the budget by the tablet's writer. */

    /* Of the job under way. */
    ny_job_kind job_kind;
    ny_job_done *job_done;
    void *job_context;
    ny_status job_status;
};

/* Keeps the first failure, and returns that. */
const ny_status *ny_replica_fail(ny_replica *replica, const ny_status *cause);
/* As the tablet's writer. */
NY_MUST_USE ny_code ny_replica_apply(ny_replica *replica, ny_log_position position, const ny_entry *entry,
                                     ny_outcome *outcome, ny_status *status);
void ny_replica_note_durable(ny_replica_env *env, ny_timestamp timestamp);
/* A whole flush on this thread, as the tablet's writer. One that fails loses nothing. */
void ny_replica_flush_now(ny_replica *replica);

/* requests.c */

typedef enum { NY_REPEAT_NONE, NY_REPEAT_ANSWERED, NY_REPEAT_PARKED } ny_repeat;
/* An answered proposal has its outcome, and the caller calls its `done`. A parked one is no longer the caller's. */
ny_repeat ny_replica_find_repeat_locked(ny_replica *replica, ny_proposal *proposal);
void ny_replica_answer_retries(const ny_proposal *first); /* Once it has left the list of proposals. */
/* These three are the tablet's writer's. */
NY_MUST_USE ny_code ny_replica_apply_write(ny_replica *replica, ny_log_position position, const ny_entry *entry,
                                           ny_outcome *outcome, ny_status *status);
void ny_replica_expire_replies(ny_replica *replica, ny_timestamp now);
void ny_replica_charge_replies(ny_replica *replica);

/* owner_state.c */

void ny_replica_set_identity(ny_replica *replica, const char *tablet_id);
ny_buffer ny_replica_save_state(const ny_replica *replica); /* As the tablet's writer. The caller frees it. */
NY_MUST_USE ny_code ny_replica_load_state(ny_replica *replica, ny_status *status);
