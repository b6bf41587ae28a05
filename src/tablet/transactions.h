/* The batches that transactions have staged in a tablet, and its fence. See docs/architecture.md.
 * "Writer" is as in tablet.h. Each call that takes a position applies one log entry, alike on every replica. */
#pragma once

#include <errno.h>

#include "column/staging.h"
#include "tablet/tablet.h"

/* Writer. As ny_tablet_apply_batch, but out of sight. With any verdict but OK no row is staged or reported. */
NY_MUST_USE ny_code ny_tablet_apply_staged(ny_tablet *tablet, ny_log_position position, ny_staging staging,
                                           const ny_batch *batch, ny_row_errors *errors, ny_write_counts *counts,
                                           ny_staging_verdict *verdict, ny_status *status);

/* Writer. Changes nothing. Replicas that have expired different history may disagree, so only one is asked. */
NY_MUST_USE ny_code ny_tablet_find_conflict(ny_tablet *tablet, int64_t transaction, bool *has_conflict,
                                            ny_status *status);
/* Writer. With NY_VERDICT_OK the transaction has the fence, from stats.fenced_at on. Until it ends, the owner applies
 * no batch, schema or horizon, and serves no snapshot above that time. */
ny_staging_verdict ny_tablet_apply_fence(ny_tablet *tablet, ny_log_position position, int64_t transaction);

/* Writer. Whether the commit, which is the next entry, is too large for memory. If so, stats.wants_flush is set, and
 * the owner applies nothing but runs flushes until this says no: the last of them puts the rows in place. */
bool ny_tablet_defer_commit(ny_tablet *tablet, int64_t transaction, ny_timestamp committed_at);
/* Writer. Makes the rows visible as of `committed_at`, which lies below the entry, and ends the transaction. Rows that
 * were not fenced below that time are dropped. A failure changes nothing, unless the commit was deferred and is not
 * done: then the tablet must be closed. */
NY_MUST_USE ny_code ny_tablet_apply_commit(ny_tablet *tablet, ny_log_position position, int64_t transaction,
                                           ny_timestamp committed_at, ny_status *status);
void ny_tablet_apply_abort(ny_tablet *tablet, ny_log_position position, int64_t transaction); /* Writer. */

typedef struct {
    int64_t id;
    ny_timestamp last_heard;
    ny_timestamp fenced_at;    /* 0 unless it has the fence. */
    ny_timestamp checked_from; /* The earliest of any key, or NY_TIMESTAMP_MAX. */
    uint64_t staged_bytes;
    ny_staging_verdict doom; /* Unless OK, why it cannot commit. Its rows are then gone. */
} ny_open_transaction;
typedef NY_ARRAY(ny_open_transaction) ny_open_transactions;
void ny_tablet_list_transactions(ny_tablet *tablet, ny_open_transactions *out); /* Appends them, by id. */

/* Whether rows that were staged under `schema` can still commit under `next`. */
bool ny_staged_rows_survive(const ny_schema *schema, const ny_schema *next);

/* The posix_code of a failure after which running the transaction again may succeed. It travels with the status. */
enum { NY_POSIX_RUN_AGAIN = EDEADLK };
/* Words for the user. The code is NY_SERVICE_UNAVAILABLE for BUSY, NY_NOT_FOUND for DROPPED, and else NY_ABORTED. */
NY_MUST_USE ny_code ny_staging_explain(ny_staging_verdict verdict, int64_t transaction, ny_status *status);
