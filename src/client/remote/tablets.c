/* Where tablets are, what their refusals mean, and keeping their scanners alive. */
#include "client/remote/state.h"

enum { RENEWAL_MS = 1000 };

static int compare_places(const void *a, const void *b) {
    return strcmp(((const ny_tablet_place *)a)->tablet_id.text, ((const ny_tablet_place *)b)->tablet_id.text);
}

static ny_address leader_of(const Kudu__Master__TabletLocationsPB *tablet) {
    ny_address address = {0};
    for (size_t i = 0; i < tablet->n_deprecated_replicas; i++) {
        const Kudu__Master__TabletLocationsPB__ReplicaPB *replica = tablet->deprecated_replicas[i];
        if (replica->role != KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER || !replica->ts_info->n_rpc_addresses)
            continue;
        const Kudu__HostPortPB *wire = replica->ts_info->rpc_addresses[0];
        if (strlen(wire->host) >= sizeof address.host || wire->port > UINT16_MAX) continue;
        memcpy(address.host, wire->host, strlen(wire->host) + 1);
        address.port = (uint16_t)wire->port;
    }
    return address;
}

/* With the mutex. */
static ny_table_places *find_table(ny_remote *remote, const ny_id *table_id) {
    for (size_t i = 0; i < NY_LOCATED_TABLES_MAX; i++)
        if (strcmp(remote->located[i].table_id.text, table_id->text) == 0) return &remote->located[i];
    return NULL;
}

static void remember(ny_remote *remote, const ny_id *table_id, const Kudu__Master__GetTableLocationsResponsePB *wire) {
    ny_table_places fresh = {.table_id = *table_id};
    for (size_t i = 0; i < wire->n_tablet_locations; i++) {
        const Kudu__Master__TabletLocationsPB *tablet = wire->tablet_locations[i];
        if (tablet->tablet_id.len != NY_ID_CHARS) continue;
        ny_tablet_place place = {.leader = leader_of(tablet)};
        memcpy(place.tablet_id.text, tablet->tablet_id.data, NY_ID_CHARS);
        NY_PUSH(fresh.places, place);
    }
    if (fresh.places.count) qsort(fresh.places.items, fresh.places.count, sizeof(ny_tablet_place), compare_places);
    ny_mutex_lock(&remote->mutex);
    ny_table_places *slot = find_table(remote, table_id);
    if (!slot) slot = &remote->located[remote->located_count++ % NY_LOCATED_TABLES_MAX];
    free(slot->places.items);
    *slot = fresh;
    ny_mutex_unlock(&remote->mutex);
}

/* All in one reply, so that they are of one moment: a tablet that is not listed is not in the table. */
ny_code ny_locations_fetch(ny_remote *remote, const ny_id *table_id, uint64_t timeout_ms, ny_rpc_reply **out,
                           ny_status *status) {
    Kudu__Master__TableIdentifierPB identifier = ny_master_table_id(table_id);
    Kudu__Master__GetTableLocationsRequestPB message = KUDU__MASTER__GET_TABLE_LOCATIONS_REQUEST_PB__INIT;
    message.table = &identifier;
    NY_SET_FIELD(&message, max_returned_locations, NY_TABLE_TABLETS_MAX + 1);
    ny_master_call call = {.request = {.method = "GetTableLocations",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__get_table_locations_response_pb__descriptor,
                                       .timeout_ms = timeout_ms}};
    ny_rpc_reply *reply = NULL;
    ny_code code = ny_master_ask(remote, call, &reply, status);
    if (code != NY_OK) return code;
    const Kudu__Master__GetTableLocationsResponsePB *wire = reply->message;
    if (wire->n_tablet_locations > NY_TABLE_TABLETS_MAX)
        code = ny_fail(status, NY_NOT_SUPPORTED, "the table has more than %d tablets", NY_TABLE_TABLETS_MAX);
    else remember(remote, table_id, wire);
    if (code == NY_OK && out) *out = reply;
    else ny_rpc_reply_free(reply);
    return code;
}

/* NY_SERVICE_UNAVAILABLE if nothing is known of the table or the tablet has no leader. */
static ny_code recall(ny_remote *remote, const ny_table *table, uint32_t tablet, ny_address *leader) {
    ny_tablet_place wanted = {.tablet_id = table->tablet_ids[tablet]};
    ny_mutex_lock(&remote->mutex);
    const ny_table_places *known = find_table(remote, &table->id);
    const ny_tablet_place *place = NULL;
    if (known && known->places.count)
        place = bsearch(&wanted, known->places.items, known->places.count, sizeof wanted, compare_places);
    *leader = place ? place->leader : wanted.leader;
    ny_mutex_unlock(&remote->mutex);
    if (known && !place) return NY_NOT_FOUND;
    return leader->port ? NY_OK : NY_SERVICE_UNAVAILABLE;
}

ny_code ny_locations_find_leader(const ny_attempts *attempts, const ny_table *table, uint32_t tablet, bool is_doubted,
                                 ny_rpc_peer **out, ny_status *status) {
    ny_remote *remote = attempts->remote;
    ny_address leader;
    if (is_doubted || recall(remote, table, tablet, &leader) != NY_OK) {
        ny_code code = ny_locations_fetch(remote, &table->id, ny_attempts_left_ms(attempts), NULL, status);
        if (code == NY_NOT_FOUND) return ny_fail(status, NY_ILLEGAL_STATE, "it has been dropped");
        if (code != NY_OK) return code;
        code = recall(remote, table, tablet, &leader);
        if (code == NY_NOT_FOUND) return ny_fail(status, code, "one of its range partitions has been dropped");
        if (code != NY_OK) return ny_fail(status, code, "tablet %s has no leader", table->tablet_ids[tablet].text);
    }
    return ny_rpc_client_peer(remote->rpc, &leader, out, status) == NY_OK ? NY_OK : (status->code = NY_NETWORK_ERROR);
}

ny_tablet_verdict ny_tablet_judge(const ny_table *table, const ny_rpc_reply *reply,
                                  const Kudu__Tserver__TabletServerErrorPB *error, ny_status *status) {
    if (reply->status.code != NY_OK) {
        *status = reply->status;
        if (reply->error == NY_RPC_TOO_BUSY) return NY_TABLET_BUSY;
        return ny_code_is_passing(status->code) ? NY_TABLET_ELSEWHERE : NY_TABLET_REFUSED;
    }
    if (!error) return NY_TABLET_ANSWERED;
    ny_code code = ny_status_from_wire(error->status, status);
    if (error->code == KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__TABLET_NOT_FOUND) return NY_TABLET_ELSEWHERE;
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
        ny_remote_send_and_forget(lease->peer, request);
    }
    remote->is_renewing = !LIST_EMPTY(&remote->leases);
    if (remote->is_renewing) ny_timer_start(remote->renewal, RENEWAL_MS);
    ny_mutex_unlock(&remote->mutex);
}
