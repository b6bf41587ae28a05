/* A tablet's part in a transaction.
 *
 * Staging: an ny_node_write whose `transaction` is set is logged and kept, but only scans that name the transaction
 * see it (ny_scan_spec.transaction). It is prepared, admitted, retried and answered like any write. Its row errors and
 * counts go by the tablet's present rows and the transaction's earlier batches, and a row that fails is not written.
 * If the tablet will not take the batch, the write fails and proposal.outcome.verdict says why: with
 * NY_SERVICE_UNAVAILABLE for NY_VERDICT_BUSY, else with NY_INVALID_ARGUMENT. A tablet does not know who owns a
 * transaction, or whether it was ever begun: the caller has checked that.
 *
 * Ending: fence every tablet, log a decision with a timestamp above all the fences', and commit each at it. Or abort
 * each, fenced or not. Every step is a log entry, and may be repeated, under any leader. Nothing ends by itself. */
#pragma once

#include "node/node.h"

typedef enum {
    /* Holds back the tablet's writes, alters and later snapshots, and then looks for conflicts. It never waits for
     * another fence, but answers NY_VERDICT_BUSY. So either fence in the order of the tablets' ids, or let only one
     * commit at a time have any given tablet. After any other verdict but OK, abort: the fence may be up. */
    NY_PARTICIPANT_FENCE,
    /* Done once the rows are visible and the fence is lifted. Batches that were not fenced below `timestamp`, having
     * come late, are dropped. It fails only as the replica or its disk does, and is then to be repeated. */
    NY_PARTICIPANT_COMMIT,
    NY_PARTICIPANT_ABORT,
} ny_participant_step;

typedef struct ny_participant_call ny_participant_call;
struct ny_participant_call {
    /* The caller sets these, and the rest to zero. */
    ny_participant_step step;
    ny_id tablet_id;
    int64_t transaction;
    ny_timestamp timestamp;                  /* Of a commit. A fence sets it to its own. */
    void (*done)(ny_participant_call *call); /* Once, on any thread, perhaps before the submit returns. */
    void *context;

    /* The outcome. With any verdict but OK, `status` has words for the user: NY_SERVICE_UNAVAILABLE for BUSY,
     * NY_NOT_FOUND for DROPPED, else NY_ABORTED. With the verdict OK, a failure leaves the step in doubt; it is
     * NY_ILLEGAL_STATE if the replica does not lead or has failed. */
    ny_staging_verdict verdict;
    ny_status status;

    /* The node's own. */
    struct ny_slot *slot;
    ny_proposal proposal;
};

/* For tasks, but not for an event loop: claiming room in the log may touch the disk. It needs no admission. A commit
 * and an abort may use the log's reserve. */
void ny_participant_submit(ny_node *node, ny_participant_call *call);

typedef struct {
    ny_id tablet_id;
    int64_t transaction;
    ny_timestamp last_heard; /* Of its latest batch or fence. */
    uint64_t staged_bytes;
    bool is_fenced;
    bool leads; /* This node's replica does, so a call may be made here. */
} ny_participation;
typedef NY_ARRAY(ny_participation) ny_participations;
/* Appends what the node's replicas have applied and not ended, by tablet and then by transaction. Tasks may call it. */
void ny_participant_list(ny_node *node, ny_participations *out);
