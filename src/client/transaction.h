/* A handle of a client may have one transaction open. Until it ends, the handle's writers stage their rows instead of
 * writing them, ny_client_snapshot gives the transaction's snapshot, and scans at that snapshot see its writes too.
 * One thread begins and ends transactions, while no other uses the handle. */
#pragma once

#include "client/client.h"

/* Another handle of the same directory or connections, with no transaction. Close it before the first handle. */
ny_client *ny_client_share(ny_client *client);

typedef struct {
    /* Its rows take effect as if written at the commit, whatever others have written meanwhile. Otherwise the commit
     * fails if someone else has changed one of its keys since the snapshot. */
    bool is_blind;
    bool is_brief;         /* Saves three syncs, but a change of masters in its first second counts as a conflict. */
    ny_timestamp snapshot; /* One from ny_client_snapshot, or 0 to take it now. */
} ny_transaction_options;

/* NY_NOT_SUPPORTED, with the reason, if the servers have no transactions: they are Kudu's, or of an earlier release. */
NY_MUST_USE ny_code ny_client_begin(ny_client *client, ny_transaction_options options, ny_status *status);
/* Its writers are closed. Ends the transaction whatever happens. On success all rows are durable, and visible at
 * *timestamp, which is 0 if nothing was staged. After a failure none is written, unless ny_commit_is_in_doubt. */
NY_MUST_USE ny_code ny_client_commit(ny_client *client, ny_timestamp *timestamp, ny_status *status);
/* Does nothing if none is open. Closing the handle does it too. `cause` is NULL, or the failure that led to this, which
 * becomes a conflict if that is what lay behind it. */
void ny_client_roll_back(ny_client *client, ny_status *cause);
bool ny_client_in_transaction(const ny_client *client);
/* When the open transaction last wrote to the table. 0 if it has not, or if none is open. */
ny_timestamp ny_client_latest_staged(const ny_client *client, const ny_table *table);
/* Whether altering the table so would keep the open transaction from committing. */
bool ny_client_alter_would_abort(const ny_client *client, const ny_table *table, const ny_alter_step *steps,
                                 uint32_t step_count);
/* As ny_table_scan_open, but never sees the open transaction's writes, even at its snapshot. */
NY_MUST_USE ny_code ny_table_scan_open_committed(ny_client *client, const ny_table *table, const ny_scan_spec *spec,
                                                 ny_table_scan **out, ny_status *status);
/* Until the next such call, the handle's scans see what the transaction of `owner`, if any, has written so far. It must
 * not write or commit meanwhile. */
void ny_client_look_into(ny_client *client, const ny_client *owner);

/* Whether the batch would be one log entry, which is atomic without a transaction. */
bool ny_client_takes_as_one_write(const ny_client *client, const ny_table *table, const ny_batch *batch);
/* The second tells whether the handle has scanned that table at that snapshot since the first, which accepts NULL. */
void ny_client_watch(ny_client *client, const ny_table *table, ny_timestamp snapshot);
bool ny_client_has_scanned_watched(const ny_client *client);

bool ny_commit_has_conflict(const ny_status *failure); /* Running the transaction again may succeed. */
bool ny_commit_is_in_doubt(const ny_status *failure);  /* No master answered in time. */
