/* What the files of this folder share. Every node has a hub, which makes its calls and carries out orders. The hub of
 * the node where the catalog leads has a ledger too, and is the coordinator. All of it runs on the hub's queue. */
#pragma once

#include "node/coordinator/host.h"
#include "node/coordinator/message.h"
#include "node/coordinator/record.h"
#include "node/internal.h"

#define NY_TXN_MS(count) ((uint64_t)(count)*1000)
enum {
    NY_TXN_TICK_MS = 50,
    NY_TXN_RESEND_MS = 250, /* A request or an order that has no answer. */
    NY_TXN_SWEEP_MS = 500,
};

typedef TAILQ_HEAD(ny_txn_calls, ny_txn_call) ny_txn_calls;
typedef TAILQ_HEAD(ny_txn_records, ny_txn_record) ny_txn_records;

typedef struct {
    ny_id from;
    ny_txn_message message;
} ny_txn_letter;
typedef NY_ARRAY(ny_txn_letter *) ny_txn_letters;

/* A request that cannot be answered yet. */
typedef struct {
    ny_txn_letter letter;
    ny_txn_record *record; /* NULL for a begin that has no id yet. */
    uint64_t change_count; /* Of the record, that must be written first. */
    bool is_refused;       /* By the state that those changes lead to. */
    uint64_t heard_micros; /* Its caller repeats it for as long as it waits. */
} ny_txn_waiter;

typedef struct {
    int64_t id;
    uint64_t change_count;
    ny_txn_state state;
} ny_txn_written;

/* One write of the catalog is under way at a time, so changes gather while it is. */
typedef struct {
    ny_proposal proposal;
    ny_slot *slot;
    bool is_running;
    atomic_bool has_finished;
    ny_status failure;
    ny_txn_ids ids;
    NY_ARRAY(ny_txn_written) records;
} ny_txn_write;

/* The transactions, for one term of the catalog. */
typedef struct {
    uint64_t term;
    /* It leaves out the time for which the process stood still, so that nobody is blamed for that. */
    uint64_t now_micros;
    ny_txn_ids ids; /* What has been reserved durably, and what has been forgotten in memory. */
    int64_t next_id, written_forgotten_through;
    uint64_t last_ticket;
    NY_ARRAY(ny_txn_record *) records; /* By id. */
    ny_txn_records active, ended;      /* The second in the order of their ends. */
    size_t active_count, ended_count;
    ny_txn_records line; /* Those that have fences or wait for them, by ticket. */
    bool has_line_moved;
    NY_ARRAY(ny_txn_waiter *) waiters;

    NY_ARRAY(int64_t) unwritten; /* One that has no record is to be deleted. */
    bool wants_ids;
    uint64_t write_micros; /* When the next write is due, or UINT64_MAX... */
    uint64_t rest_micros;  /* ...but not before this, after a refusal. */
} ny_txn_ledger;

/* A tablet here that is known to have joined. */
typedef struct {
    int64_t id;
    ny_id tablet_id;
    uint64_t term, until_micros;
    char *user;
} ny_txn_membership;

typedef struct {
    ny_counter open, active, committed, aborted, conflicted, abandoned;
    ny_histogram commit_times;
} ny_txn_counts;

typedef struct ny_txn_hub {
    ny_node *node;
    ny_pool *thread;
    ny_queue *queue;
    ny_timer *timer;
    ny_txn_master master;
    ny_txn_counts counts;
    uint64_t look_micros; /* Of the cluster's loop: when it next looks for staged rows. */

    /* Of the queue. */
    uint64_t now_micros, tick_micros, sweep_micros, wake_micros; /* Monotonic. */
    ny_id leader;
    ny_txn_tuning tuning, heard_tuning;
    uint64_t heard_tuning_micros;
    ny_txn_letters own_letters; /* From this node to itself. */
    ny_txn_calls calls;
    uint64_t last_number;
    LIST_HEAD(, ny_txn_errand) errands;
    unsigned sweep_count;
    bool has_sent;
    ny_txn_ledger *ledger;
    ny_status ledger_failure; /* Why there is none, where there should be. */
    uint64_t load_micros;     /* When to try again. */
    ny_txn_write write;

    ny_mutex mutex; /* Guards the rest. No other lock is taken under it. */
    ny_condition rested;
    bool is_kicked, is_at_rest, is_closing, is_stopped;
    ny_txn_letters inbox;
    ny_txn_calls submitted;
    ny_id told_leader;
    uint64_t told_term;
    ny_txn_tuning asked_tuning;
    NY_ARRAY(ny_txn_membership) joined; /* By transaction, then by tablet. */
} ny_txn_hub;

static inline bool ny_txn_is_embedded(const ny_txn_hub *hub) {
    return !hub->node->server.peers;
}

/* hub.c */
void ny_txn_kick_locked(ny_txn_hub *hub);                  /* Asks for a step. */
void ny_txn_report(ny_txn_hub *hub, atomic_bool *is_over); /* Sets that, and asks for a step. From any thread. */
void ny_txn_send(ny_txn_hub *hub, const ny_id *to, const ny_txn_message *message);
/* NULL if none is known. It may be of an earlier release, to which nothing is sent. */
const ny_id *ny_txn_coordinator(const ny_txn_hub *hub);
bool ny_txn_can_hear(const ny_txn_hub *hub, const ny_id *server_id);
ny_txn_tuning ny_txn_tuning_in_force(const ny_txn_hub *hub);

/* calls.c: this node's calls. */
void ny_txn_calls_take(ny_txn_hub *hub, ny_txn_calls *submitted);
void ny_txn_calls_resend(ny_txn_hub *hub, bool are_all_due);
void ny_txn_calls_fail(ny_txn_hub *hub);
void ny_txn_hear_answer(ny_txn_hub *hub, const ny_txn_message *answer);
void ny_txn_joins_forget(ny_txn_hub *hub, int64_t id, const ny_id *tablet_id); /* No more may be staged there. */
void ny_txn_joins_expire(ny_txn_hub *hub);

/* errands.c: the orders that this node's tablets carry out. */
void ny_txn_hear_order(ny_txn_hub *hub, const ny_txn_letter *letter);
void ny_txn_errands_finish(ny_txn_hub *hub); /* Those that are over. */
bool ny_txn_has_staged(ny_node *node);
void ny_txn_sweep(ny_txn_hub *hub);

/* ledger.c: the records, in memory and in the catalog. */
void ny_txn_ledger_follow_term(ny_txn_hub *hub); /* Loads it or lets it go. */
void ny_txn_ledger_unload(ny_txn_hub *hub);
ny_txn_record *ny_txn_find(const ny_txn_ledger *ledger, int64_t id); /* Or NULL. */
void ny_txn_add(ny_txn_hub *hub, ny_txn_record *record);             /* Its id is the highest. */
void ny_txn_retire(ny_txn_hub *hub, ny_txn_record *record);          /* It has ended. */
void ny_txn_forget_old(ny_txn_hub *hub, bool forgets_all);

/* store.c: writing them. */
void ny_txn_note_change(ny_txn_hub *hub, ny_txn_record *record); /* It becomes sure once it is written, if need be. */
void ny_txn_write_some_time(ny_txn_ledger *ledger, int64_t id);  /* For what a successor could do without. */
void ny_txn_store_begin(ny_txn_hub *hub);                        /* If a write is due. */
void ny_txn_store_finish(ny_txn_hub *hub);                       /* If one is over. */

/* requests.c */
void ny_txn_hear_request(ny_txn_hub *hub, const ny_txn_letter *letter);
void ny_txn_hear_inquiry(ny_txn_hub *hub, const ny_txn_letter *letter);
void ny_txn_answer_waiters(ny_txn_hub *hub);
void ny_txn_refuse_begins(ny_txn_hub *hub, const ny_status *why);

/* protocol.c */
void ny_txn_start_commit(ny_txn_hub *hub, ny_txn_record *record);
void ny_txn_start_abort(ny_txn_hub *hub, ny_txn_record *record, ny_txn_cause cause, const char *format, ...)
    NY_PRINTF(4, 5);
void ny_txn_advance(ny_txn_hub *hub, ny_txn_record *record); /* Does whatever its state and the time call for. */
void ny_txn_move_line(ny_txn_hub *hub);
void ny_txn_hear_receipt(ny_txn_hub *hub, const ny_txn_message *receipt);
