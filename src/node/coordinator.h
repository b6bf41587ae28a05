/* Transactions across tablets: their ids, their participants, and the decision to commit or abort.
 *
 * The coordinator runs where the catalog's tablet leads. These calls work on any node, embedded or a server of any
 * role: they reach the coordinator themselves, and are repeated through a change of masters. Any thread may call. The
 * argument for the protocol is in coordinator/README.md. */
#pragma once

#include "node/node.h"

enum { NY_TXN_OPEN_MAX = 10000, NY_TXN_TABLETS_MAX = 16384, NY_TXN_USER_BYTES_MAX = 1024 };

/* The numbers are Kudu's, and the catalog stores them. */
typedef enum {
    NY_TXN_UNKNOWN = 0,
    NY_TXN_OPEN = 1,
    NY_TXN_ABORTED = 2,
    NY_TXN_COMMIT_IN_PROGRESS = 3, /* Its tablets are being fenced, and it may still abort. */
    NY_TXN_COMMITTED = 4,
    NY_TXN_ABORT_IN_PROGRESS = 5,
    NY_TXN_FINALIZE_IN_PROGRESS = 6, /* It is committed for good, and its tablets are applying it. */
} ny_txn_state;
const char *ny_txn_state_name(ny_txn_state state); /* As Kudu spells it. */

static inline bool ny_txn_has_committed(ny_txn_state state) {
    return state == NY_TXN_COMMITTED || state == NY_TXN_FINALIZE_IN_PROGRESS;
}
static inline bool ny_txn_has_aborted(ny_txn_state state) {
    return state == NY_TXN_ABORTED || state == NY_TXN_ABORT_IN_PROGRESS;
}

/* Why a transaction aborted. The catalog stores these numbers. */
typedef enum {
    NY_TXN_NO_CAUSE = 0,
    NY_TXN_ROLLED_BACK = 1,
    NY_TXN_CONFLICT = 2,  /* Someone else changed its keys or its tables. Running it again may succeed... */
    NY_TXN_LOST = 3,      /* ...and so it may here: the coordinator restarted or moved before it had stored it. */
    NY_TXN_ABANDONED = 4, /* Nobody kept it alive. */
    NY_TXN_FAILED = 5,    /* A tablet or the catalog could not do its part. */
} ny_txn_cause;

/* Messages carry these numbers. All but the first may be repeated. */
typedef enum {
    NY_TXN_BEGIN = 1, /* NY_NOT_SUPPORTED while a server of an earlier release is in the cluster. */
    NY_TXN_JOIN,      /* Of a tablet. See ny_txn_join. */
    NY_TXN_KEEP_ALIVE,
    NY_TXN_COMMIT, /* Its writes have been answered. */
    NY_TXN_ABORT,  /* Works until the commit is decided. */
    NY_TXN_GET_STATE,
} ny_txn_verb;

typedef struct ny_txn_call ny_txn_call;
struct ny_txn_call {
    /* The caller sets these, and the rest to zero. */
    ny_txn_verb verb;
    int64_t id;              /* A begin sets it. It is positive, and never used again in this cluster. */
    const char *user;        /* The owner, who alone may name it. Borrowed until `done`. NULL is a user too. */
    ny_id tablet_id;         /* Of a join. */
    uint64_t give_up_micros; /* Monotonic; 0 for never. */
    /* For a commit, an abort or a question: no answer until all its tablets have applied the outcome, or one of them
     * turns out unable to for now. Else these only start the work. */
    bool awaits_end;
    /* For a begin whose caller can run it again. It is stored only once it is a second old, or with its decision, which
     * saves three syncs. Until then a change of masters aborts it with NY_TXN_LOST. Embedded, all are like that. */
    bool is_brief;
    bool is_held; /* For a begin in the caller's own process, which will end it: it needs no keeping alive there. */
    void (*done)(ny_txn_call *call); /* Once, on any thread, and perhaps before the call returns. It is brief. */
    void *context;

    /* The outcome, which is NY_OK or:
     *   NY_SERVICE_UNAVAILABLE  no answer in time, or too many are open. A commit may take effect all the same;
     *   NY_INVALID_ARGUMENT     "transaction ID 7 not found": it never was, or ended long ago;
     *   NY_NOT_AUTHORIZED       it is another user's;
     *   NY_ILLEGAL_STATE        its state, which is set, forbids the call. So ends a commit that has aborted;
     *   any other code          the catalog has failed. A commit may take effect at the next start. */
    ny_status status;
    ny_txn_state state;
    ny_timestamp timestamp; /* After a begin, a snapshot. Once committed, the commit's, or 0 if it had no tablets. */
    uint32_t keepalive_ms;  /* It aborts if it is open and neither a join nor a keep-alive comes for this long. */
    ny_txn_cause cause;     /* These two once it has aborted. */
    char reason[400];

    /* The node's own. */
    TAILQ_ENTRY(ny_txn_call) link;
    uint64_t number, resend_micros, term;
};

void ny_txn_submit(ny_node *node, ny_txn_call *call); /* For tasks. */
ny_code ny_txn_run(ny_node *node, ny_txn_call *call); /* Blocks, and sets `done` and `context` itself. */

/* For tasks, before each batch is staged on this node. True if `tablet_id` has joined transaction `id` for `user`: that
 * costs a look-up, and `done` is not called. Otherwise this submits a join, whose verb it sets. One that fails with
 * NY_ILLEGAL_STATE and no state says that the replica here does not lead. */
bool ny_txn_join(ny_node *node, ny_txn_call *call);
ny_code ny_txn_join_and_wait(ny_node *node, ny_txn_call *call); /* The same, and blocks. */

/* All zeros is the default. Kudu gives these to tablet servers, so a master goes by theirs unless it has its own. */
typedef struct {
    uint32_t keepalive_ms;      /* 0 for 30 s. */
    uint32_t finalize_delay_ms; /* For tests: between the decision and the orders to apply it. */
    bool is_frozen;             /* For tests: commits and aborts stay in progress. */
} ny_txn_tuning;
void ny_txn_tune(ny_node *node, ny_txn_tuning tuning);
