/* The scanners of a scan's tablets, as one source of replies that any number of threads may draw from. */
#pragma once

#include "client/remote/state.h"

typedef struct ny_streams ny_streams;

/* Borrows `table`, and `request`, in which it fills in each tablet's id. Nothing is sent before the first draw. */
ny_streams *ny_streams_open(ny_remote *remote, const ny_table *table, const bool *may_match,
                            Kudu__Tserver__NewScanRequestPB *request);
/* A reply with rows, which the caller owns, and its tablet; NULL at the end. A failure sticks. */
NY_MUST_USE ny_code ny_streams_next(ny_streams *streams, ny_rpc_reply **out, uint32_t *tablet, ny_status *status);
ny_scan_account ny_streams_account(const ny_streams *streams); /* All but the rows. */
void ny_streams_close(ny_streams *streams); /* Accepts NULL. */
