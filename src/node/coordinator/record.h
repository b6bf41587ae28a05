/* What the coordinator knows of a transaction, and its rows in the catalog. No I/O. See docs/formats/transactions.md.
 */
#pragma once

#include "node/catalog_store.h"
#include "node/coordinator.h"

/* A tablet that has joined. Times are the ledger's. */
typedef struct {
    ny_id id;
    bool is_done;          /* With the step that the transaction is at. */
    uint64_t due_micros;   /* When to order it again. */
    uint64_t heard_micros; /* When it was first ordered, or last known to be at work on that. */
} ny_txn_part;

typedef struct ny_txn_record {
    /* Stored. */
    int64_t id;
    ny_txn_state state;
    ny_txn_cause cause;
    uint32_t keepalive_ms;
    uint64_t ticket; /* Its place in the line of commits, or 0. */
    ny_timestamp timestamp;
    char *user, *reason;
    NY_ARRAY(ny_txn_part) parts; /* By id. None once it has ended. */

    /* `state` may be ahead of the catalog. This is what a successor would find too, so only this is told or acted on.
     */
    ny_txn_state sure_state;
    bool is_stored; /* Its changes must be written. Otherwise a successor takes it for aborted. */
    bool has_row;   /* A write of it has been proposed. */
    bool is_listed; /* For the next write. */
    uint64_t change_count, written_count;

    bool is_held, is_in_line, is_forgotten;
    bool is_ordering;  /* Its tablets have been given the step that `sure_state` calls for... */
    size_t left_count; /* ...and so many have yet to take it. */
    bool is_stuck;
    uint64_t begun_micros, alive_micros, commit_micros, sure_micros;
    TAILQ_ENTRY(ny_txn_record) link, line_link;
} ny_txn_record;

static inline bool ny_txn_has_ended(ny_txn_state state) {
    return state == NY_TXN_COMMITTED || state == NY_TXN_ABORTED;
}

ny_txn_part *ny_txn_find_part(const ny_txn_record *record, const ny_id *tablet_id); /* Or NULL. */
void ny_txn_add_part(ny_txn_record *record, const ny_id *tablet_id);
void ny_txn_record_free(ny_txn_record *record); /* Accepts NULL. */

typedef struct {
    int64_t reserved_end;      /* No id from this on has been given out. */
    int64_t forgotten_through; /* A later id without a record has not committed. */
} ny_txn_ids;

void ny_edit_transaction(ny_catalog_edit *edit, int64_t id, const ny_txn_record *record); /* NULL removes it. */
void ny_edit_transaction_ids(ny_catalog_edit *edit, ny_txn_ids ids);
ny_txn_record *ny_txn_row_decode(ny_slice key, ny_slice value); /* NULL if it is malformed. */
bool ny_txn_ids_row_decode(ny_slice value, ny_txn_ids *out);
