/* Where tablets are, and which of a tablet's replicas to try next. */
#include "client/remote/state.h"

enum {
    SERVERS_MAX = 4096,    /* For one table. */
    HINT_TIMEOUT_MS = 200, /* For a master's word that the other replicas can do without. */
};

static int compare_places(const void *a, const void *b) {
    return strcmp(((const ny_tablet_place *)a)->tablet_id.text, ((const ny_tablet_place *)b)->tablet_id.text);
}

static void make_leader(ny_tablet_place *place, size_t replica) {
    uint16_t server = place->replicas[replica];
    memmove(place->replicas + 1, place->replicas, replica * sizeof server);
    place->replicas[0] = server;
    place->has_leader = true;
}

static void add_replica(ny_table_places *known, ny_tablet_place *place,
                        const Kudu__Master__TabletLocationsPB__ReplicaPB *wire) {
    ny_address address;
    if (place->replica_count == NY_PLACE_REPLICAS_MAX || wire->ts_info->n_rpc_addresses == 0 ||
        !ny_remote_read_address(wire->ts_info->rpc_addresses[0], &address))
        return;
    size_t server = 0;
    while (server < known->servers.count && !ny_address_equal(&known->servers.items[server], &address)) server++;
    if (server == SERVERS_MAX) return;
    if (server == known->servers.count) NY_PUSH(known->servers, address);
    place->replicas[place->replica_count++] = (uint16_t)server;
    if (wire->role == KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER) make_leader(place, place->replica_count - 1U);
}

/* These two with the mutex. */
static ny_table_places *find_table(ny_remote *remote, const ny_id *table_id) {
    for (size_t i = 0; i < NY_LOCATED_TABLES_MAX; i++)
        if (strcmp(remote->located[i].table_id.text, table_id->text) == 0) return &remote->located[i];
    return NULL;
}

static ny_tablet_place *find_place(const ny_table_places *known, const ny_id *tablet_id) {
    ny_tablet_place wanted = {.tablet_id = *tablet_id};
    if (!known || known->places.count == 0) return NULL;
    return bsearch(&wanted, known->places.items, known->places.count, sizeof wanted, compare_places);
}

static void remember(ny_remote *remote, const ny_id *table_id, const Kudu__Master__GetTableLocationsResponsePB *wire) {
    ny_table_places fresh = {.table_id = *table_id};
    for (size_t i = 0; i < wire->n_tablet_locations; i++) {
        const Kudu__Master__TabletLocationsPB *tablet = wire->tablet_locations[i];
        if (tablet->tablet_id.len != NY_ID_CHARS) continue;
        ny_tablet_place place = {0};
        memcpy(place.tablet_id.text, tablet->tablet_id.data, NY_ID_CHARS);
        for (size_t r = 0; r < tablet->n_deprecated_replicas; r++)
            add_replica(&fresh, &place, tablet->deprecated_replicas[r]);
        NY_PUSH(fresh.places, place);
    }
    if (fresh.places.count) qsort(fresh.places.items, fresh.places.count, sizeof(ny_tablet_place), compare_places);
    ny_mutex_lock(&remote->mutex);
    ny_table_places *slot = find_table(remote, table_id);
    if (!slot) slot = &remote->located[remote->located_count++ % NY_LOCATED_TABLES_MAX];
    free(slot->places.items);
    free(slot->servers.items);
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

ny_code ny_locations_list_servers(ny_remote *remote, const ny_id *table_id, ny_address **out, size_t *count,
                                  ny_status *status) {
    *out = NULL;
    *count = 0;
    while (!*out) { /* Other threads' tables may push it out meanwhile. */
        ny_code code = ny_locations_fetch(remote, table_id, NY_MASTER_TIMEOUT_MS, NULL, status);
        if (code != NY_OK) return code;
        ny_mutex_lock(&remote->mutex);
        const ny_table_places *known = find_table(remote, table_id);
        if (known) *count = known->servers.count;
        if (known) *out = ny_memdup(known->servers.items, *count * sizeof **out);
        ny_mutex_unlock(&remote->mutex);
    }
    return NY_OK;
}

typedef struct {
    bool is_gone, has_leader;
    uint32_t count;
    ny_address servers[NY_PLACE_REPLICAS_MAX];
} replicas;

static void recall(const ny_route *route, replicas *out) {
    ny_mutex_lock(&route->remote->mutex);
    const ny_table_places *known = find_table(route->remote, &route->table->id);
    const ny_tablet_place *place = find_place(known, &route->table->tablet_ids[route->tablet]);
    out->is_gone = known && !place;
    out->has_leader = place && place->has_leader;
    out->count = place ? place->replica_count : 0;
    for (uint32_t i = 0; i < out->count; i++) out->servers[i] = known->servers.items[place->replicas[i]];
    ny_mutex_unlock(&route->remote->mutex);
}

static ny_code refresh(const ny_route *route, uint64_t timeout_ms, replicas *out, ny_status *status) {
    ny_code code = ny_locations_fetch(route->remote, &route->table->id, timeout_ms, NULL, status);
    if (code == NY_NOT_FOUND) return ny_fail(status, NY_ILLEGAL_STATE, "it has been dropped");
    if (code != NY_OK) return code;
    recall(route, out);
    return out->is_gone ? ny_fail(status, NY_NOT_FOUND, "one of its range partitions has been dropped") : NY_OK;
}

ny_code ny_remote_locate(ny_remote *remote, const ny_table *table, ny_tablet_location *out, ny_status *status) {
    ny_code code = ny_locations_fetch(remote, &table->id, NY_MASTER_TIMEOUT_MS, NULL, status);
    for (uint32_t i = 0; code == NY_OK && i < table->partitioning.tablet_count; i++) {
        replicas known;
        recall(&(ny_route){.remote = remote, .table = table, .tablet = i}, &known);
        out[i] = (ny_tablet_location){.replica_count = known.count};
        if (known.has_leader) out[i].leader = known.servers[0];
    }
    return code;
}

static bool has_trusted_leader(const ny_route *route, const replicas *known) {
    return known->has_leader && !(route->is_doubted && ny_address_equal(&known->servers[0], &route->server));
}

/* A guess that failed casts doubt on everything: the leader that is remembered failed before it. */
ny_code ny_route_choose(ny_route *route, const ny_attempts *attempts, ny_rpc_peer **out, ny_status *status) {
    replicas known;
    recall(route, &known);
    if (!has_trusted_leader(route, &known) || (route->is_doubted && route->is_guess)) {
        bool can_guess = known.count > 1;
        uint64_t timeout_ms = can_guess ? (uint64_t)HINT_TIMEOUT_MS * (attempts->count / 4 + 1) : UINT64_MAX;
        ny_code code = refresh(route, NY_MIN(timeout_ms, ny_attempts_left_ms(attempts)), &known, status);
        if (code != NY_OK && !(can_guess && ny_code_is_passing(code))) return code;
    }
    if (known.count == 0)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s has no replicas",
                       route->table->tablet_ids[route->tablet].text);
    route->is_guess = !has_trusted_leader(route, &known);
    uint32_t choice = 0;
    if (route->is_guess) choice = route->guess_count++ % known.count;
    if (route->is_guess && known.has_leader && known.count > 1) choice = 1 + route->guess_count % (known.count - 1);
    route->server = known.servers[choice];
    ny_code code = ny_rpc_client_peer(route->remote->rpc, &route->server, out, status);
    route->is_doubted = code != NY_OK;
    return code == NY_OK ? NY_OK : (status->code = NY_NETWORK_ERROR);
}

void ny_route_confirm(ny_route *route) {
    if (!route->is_guess) return;
    ny_mutex_lock(&route->remote->mutex);
    const ny_table_places *known = find_table(route->remote, &route->table->id);
    ny_tablet_place *place = find_place(known, &route->table->tablet_ids[route->tablet]);
    for (size_t i = 0; place && i < place->replica_count; i++)
        if (ny_address_equal(&known->servers.items[place->replicas[i]], &route->server)) make_leader(place, i);
    ny_mutex_unlock(&route->remote->mutex);
}

bool ny_route_has_moved(ny_route *route, ny_attempts *attempts, uint64_t silence_ms, ny_status *status) {
    if (!ny_attempts_suspect(attempts) || ny_attempts_silence_ms(attempts) < silence_ms) return false;
    replicas known;
    recall(route, &known);
    ny_status ignored;
    if (known.count < 2 || refresh(route, NY_MAX(ny_attempts_silence_ms(attempts) / 2, 1), &known, &ignored) != NY_OK)
        return false;
    if (!known.has_leader || ny_address_equal(&known.servers[0], &route->server)) return false;
    ny_status_set(status, NY_TIMED_OUT, "%s does not answer, and does not lead",
                  ny_address_format(&route->server).text);
    route->is_doubted = true;
    return true;
}
