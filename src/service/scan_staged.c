/* A scan that sees its transaction's own rows: only the owner may, and only on a replica that has them all. */
#include "service/scan_call.h"

static void on_joined(ny_txn_call *join) {
    const ny_replica_waiter *waiter = &((ny_scan_call *)join->context)->wait.waiter;
    waiter->wake(waiter->context);
}

bool ny_scan_call_join(ny_scan_call *scan, const ny_id *tablet_id) {
    if (scan->join) return true;
    scan->join = ny_arena_alloc(ny_call_arena(scan->call), sizeof *scan->join);
    *scan->join = (ny_txn_call){.id = scan->opening->nyala_txn_id,
                                .user = ny_call_user(scan->call),
                                .tablet_id = *tablet_id,
                                .give_up_micros = scan->wait.give_up_micros,
                                .done = on_joined,
                                .context = scan};
    return ny_txn_join(scan->server->node, scan->join);
}

ny_code ny_scan_call_check_staged(const ny_scan_call *scan, const ny_table *table, uint32_t tablet,
                                  ny_tablet_error *error, ny_status *status) {
    *error = NY_TABLET_ERROR(UNKNOWN_ERROR);
    *status = scan->join->status;
    if (status->code != NY_OK && scan->join->state != NY_TXN_UNKNOWN) return status->code = NY_INVALID_ARGUMENT;
    if (status->code == NY_OK &&
        ny_node_tablet_snapshot(scan->server->node, table, tablet) <= scan->opening->nyala_staged_at)
        ny_status_set(status, NY_ILLEGAL_STATE, "this replica lacks some of the transaction's rows");
    if (status->code == NY_ILLEGAL_STATE) *error = NY_TABLET_ERROR(TABLET_NOT_RUNNING);
    return status->code;
}
