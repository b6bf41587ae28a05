/* What tablets' refusals mean, and keeping their scanners alive. */
#include "client/remote/state.h"

enum { RENEWAL_MS = 1000 };

ny_tablet_verdict ny_tablet_judge(const ny_attempts *attempts, const ny_table *table, const ny_rpc_reply *reply,
                                  const Kudu__Tserver__TabletServerErrorPB *error, ny_status *status) {
    if (reply->status.code != NY_OK) {
        *status = reply->status;
        if (reply->error == NY_RPC_TOO_BUSY) return NY_TABLET_BUSY;
        if (reply->error == NY_RPC_INVALID_AUTHZ_TOKEN) {
            ny_status failure;
            if (ny_authz_renew(attempts, &table->id, &failure) == NY_OK) return NY_TABLET_BUSY;
            *status = failure;
            return ny_code_is_passing(status->code) ? NY_TABLET_BUSY : NY_TABLET_REFUSED;
        }
        return ny_code_is_passing(status->code) ? NY_TABLET_ELSEWHERE : NY_TABLET_REFUSED;
    }
    if (!error) return NY_TABLET_ANSWERED;
    ny_code code = ny_status_from_wire(error->status, status);
    if (error->code == KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__TABLET_NOT_FOUND ||
        error->code == KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__TABLET_NOT_RUNNING)
        return NY_TABLET_ELSEWHERE;
    if (error->code == KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__TABLET_FAILED)
        return table->replica_count > 1 ? NY_TABLET_ELSEWHERE : NY_TABLET_REFUSED;
    if (code == NY_ILLEGAL_STATE || code == NY_ABORTED) return NY_TABLET_ELSEWHERE;
    return code == NY_SERVICE_UNAVAILABLE ? NY_TABLET_BUSY : NY_TABLET_REFUSED;
}

void ny_lease_hold(ny_remote *remote, ny_scanner_lease *lease, ny_rpc_peer *peer, ny_slice id) {
    lease->peer = peer;
    ny_put_bytes(&lease->id, id.data, id.size);
    ny_mutex_lock(&remote->mutex);
    LIST_INSERT_HEAD(&remote->leases, lease, link);
    if (!remote->is_renewing) ny_timer_start(remote->renewal, RENEWAL_MS);
    remote->is_renewing = true;
    ny_mutex_unlock(&remote->mutex);
}

void ny_lease_drop(ny_remote *remote, ny_scanner_lease *lease) {
    if (!lease->peer) return;
    ny_mutex_lock(&remote->mutex);
    LIST_REMOVE(lease, link);
    ny_mutex_unlock(&remote->mutex);
    ny_buffer_free(&lease->id);
    *lease = (ny_scanner_lease){0};
}

void ny_leases_renew(void *context) {
    ny_remote *remote = context;
    Kudu__Tserver__ScannerKeepAliveRequestPB message = KUDU__TSERVER__SCANNER_KEEP_ALIVE_REQUEST_PB__INIT;
    ny_rpc_request request = {.service = NY_TABLET_SERVICE,
                              .method = "ScannerKeepAlive",
                              .message = &message.base,
                              .reply_type = &kudu__tserver__scanner_keep_alive_response_pb__descriptor};
    ny_mutex_lock(&remote->mutex);
    for (ny_scanner_lease *lease = LIST_FIRST(&remote->leases); lease; lease = LIST_NEXT(lease, link)) {
        message.scanner_id = ny_field_bytes(ny_buffer_slice(&lease->id));
        ny_remote_send_and_forget(remote, lease->peer, request);
    }
    remote->is_renewing = !LIST_EMPTY(&remote->leases);
    if (remote->is_renewing) ny_timer_start(remote->renewal, RENEWAL_MS);
    ny_mutex_unlock(&remote->mutex);
}
