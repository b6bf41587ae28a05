/* What the scan service's files share. A Checksum is a Scan that sums its rows instead of sending them. */
#pragma once

#include "node/coordinator.h"
#include "node/scanner.h"
#include "proto/tserver.pb-c.h"
#include "service/permit.h"

typedef Kudu__Tserver__TabletServerErrorPB__Code ny_tablet_error;
#define NY_TABLET_ERROR(name) KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__##name

/* Lives in its call's arena. */
typedef struct {
    ny_server *server;
    ny_call *call;
    uint64_t arrived_micros, started_micros; /* Monotonic: on the loop, and on the thread that serves it. */

    /* The request. */
    const Kudu__Tserver__NewScanRequestPB *opening; /* Or NULL, and then it names a scanner. */
    ny_slice scanner_id;
    uint32_t call_number;
    size_t batch_bytes;
    uint32_t batch_rows_min;
    bool closes, is_checksum;
    uint64_t checksum;
    ny_permit permit;
    bool is_denied; /* By its permit. */

    ny_txn_call *join; /* Set once a scan in a transaction has asked whether that is its user's. */
    bool has_snapshot; /* Chosen once, however often opening has to wait. */
    ny_timestamp snapshot;
    ny_read_wait wait;
} ny_scan_call;

/* A scanner's format, in place of a ny_block_layout. It was opened without a token, and so must give no rows. */
enum { NY_FORMAT_CHECKSUM = 255 };

/* As ny_scanner_open, with the request's own faults too. After a failure, *error is the code to report. */
NY_MUST_USE ny_code ny_scan_call_open(ny_scan_call *scan, ny_scanner **out, ny_tablet_error *error, ny_status *status);

/* For a scan in a transaction. False if the coordinator must be asked first: the call's waiter is then woken. */
bool ny_scan_call_join(ny_scan_call *scan, const ny_id *tablet_id);
/* Then, whether the scan may have the transaction's rows from this replica. */
NY_MUST_USE ny_code ny_scan_call_check_staged(const ny_scan_call *scan, const ny_table *table, uint32_t tablet,
                                              ny_tablet_error *error, ny_status *status);

/* The code for a failure to find or use a tablet, or `otherwise`. May change the status to the one that goes with it.
 */
ny_tablet_error ny_tablet_error_of(ny_status *status, ny_tablet_error otherwise);
/* Ends the call with `reply`, whose error field is `field`, or with the RPC failure that the status calls for. */
void ny_scan_refuse(ny_call *call, ProtobufCMessage *reply, Kudu__Tserver__TabletServerErrorPB **field,
                    ny_tablet_error error, const ny_status *status);

void ny_split_key_range(void *server, ny_call *call);
