/* The set of peers, and its life. */
#include "peer/state.h"

static size_t position_of(const ny_peers *peers, const ny_id *id) {
    size_t low = 0, high = peers->sorted.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ny_id_order(&peers->sorted.items[middle]->id, id) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

ny_peer *ny_peers_find(ny_peers *peers, const ny_id *id) {
    size_t at = position_of(peers, id);
    return at < peers->sorted.count && ny_id_equal(&peers->sorted.items[at]->id, id) ? peers->sorted.items[at] : NULL;
}

ny_peer *ny_peers_find_or_add(ny_peers *peers, const ny_id *id) {
    ny_peer *peer = ny_peers_find(peers, id);
    if (peer) return peer;
    peer = NY_NEW(ny_peer);
    peer->id = *id;
    peer->peers = peers;
    ny_mutex_init(&peer->delivery);
    size_t at = position_of(peers, id);
    NY_PUSH(peers->sorted, peer);
    ny_peer **items = peers->sorted.items;
    memmove(items + at + 1, items + at, (peers->sorted.count - 1 - at) * sizeof(ny_peer *));
    items[at] = peer;
    return peer;
}

ny_code ny_peers_create(const ny_peers_options *options, ny_peers **out, ny_status *status) {
    ny_peers *peers = NY_NEW(ny_peers);
    peers->options = *options;
    peers->options.directory = ny_strdup(options->directory);
    ny_mutex_init(&peers->mutex);
    ny_condition_init(&peers->stored, options->os);
    peers->self = ny_peers_find_or_add(peers, &options->server_id);
    peers->self->address = options->address;
    peers->self->liveness = NY_ALIVE;
    ny_code code = ny_peers_load_addresses(peers, status);
    if (code == NY_OK) peers->timer = ny_timer_create(options->timer_loop, ny_peers_tick, peers);
    else ny_peers_free(peers);
    *out = code == NY_OK ? peers : NULL;
    return code;
}

void ny_peers_listen(ny_peers *peers, ny_channel channel, const ny_peer_listener *listener) {
    NY_ASSERT(channel > 0 && channel < NY_CHANNEL_END && peers->phase == NY_PEERS_CREATED);
    peers->listeners[channel] = *listener;
}

void ny_peers_start(ny_peers *peers) {
    ny_mutex_lock(&peers->mutex);
    NY_ASSERT(peers->phase == NY_PEERS_CREATED);
    peers->phase = NY_PEERS_RUNNING;
    ny_peers_keep_ticking(peers);
    ny_peers_store_if_stale(peers);
    ny_mutex_unlock(&peers->mutex);
    ny_transport *transport = peers->options.transport;
    transport->listen(transport, &(ny_transport_listener){ny_peers_receive, ny_peers_lose, peers});
    ny_peers_flush(peers);
}

static void do_nothing(void *context) {
    (void)context;
}

void ny_peers_stop(ny_peers *peers) {
    ny_mutex_lock(&peers->mutex);
    bool was_running = peers->phase == NY_PEERS_RUNNING;
    peers->phase = NY_PEERS_STOPPED;
    while (peers->is_storing) ny_condition_wait(&peers->stored, &peers->mutex);
    ny_mutex_unlock(&peers->mutex);
    if (!was_running) return;
    peers->options.transport->listen(peers->options.transport, NULL);
    ny_queue_call(peers->options.timer_loop, do_nothing, NULL);
}

void ny_peers_free(ny_peers *peers) {
    if (!peers) return;
    NY_ASSERT(peers->phase != NY_PEERS_RUNNING);
    for (size_t i = 0; i < peers->sorted.count; i++) {
        ny_peer *peer = peers->sorted.items[i];
        ny_mail_free(&peer->posted);
        ny_mail_free(&peer->leaving);
        ny_buffer_free(&peer->header);
        free(peer->parts.items);
        ny_mutex_destroy(&peer->delivery);
        free(peer);
    }
    free(peers->sorted.items);
    free(peers->due.items);
    free((void *)peers->options.directory);
    ny_condition_destroy(&peers->stored);
    ny_mutex_destroy(&peers->mutex);
    free(peers);
}

void ny_peers_set_cluster(ny_peers *peers, const ny_id *cluster_id) {
    ny_mutex_lock(&peers->mutex);
    peers->options.cluster_id = *cluster_id;
    ny_mutex_unlock(&peers->mutex);
}

ny_peer *ny_peers_get(ny_peers *peers, const ny_id *server_id) {
    NY_ASSERT(ny_id_is_set(server_id));
    ny_mutex_lock(&peers->mutex);
    ny_peer *peer = ny_peers_find_or_add(peers, server_id);
    ny_mutex_unlock(&peers->mutex);
    return peer;
}

ny_id ny_peer_id(const ny_peer *peer) {
    return peer->id;
}

bool ny_peer_is_up(const ny_peer *peer) {
    return peer->liveness == NY_ALIVE;
}

bool ny_peer_address(ny_peer *peer, ny_address *out) {
    ny_mutex_lock(&peer->peers->mutex);
    *out = peer->address;
    ny_mutex_unlock(&peer->peers->mutex);
    return out->host[0] != 0;
}

static void store_address(ny_peer *peer) {
    peer->is_stored = peer->peers->is_stale = true;
    ny_peers_store_if_stale(peer->peers);
}

void ny_peer_move(ny_peer *peer, const ny_address *address) {
    if (ny_address_equal(&peer->address, address)) return;
    peer->address = *address;
    peer->refused_until_micros = 0;
    if (peer->watchers > 0 || peer->is_stored) store_address(peer);
    if (peer->watchers > 0) ny_peer_make_due(peer);
}

void ny_peer_suggest_address(ny_peer *peer, const ny_address *address) {
    ny_mutex_lock(&peer->peers->mutex);
    if (peer->liveness != NY_ALIVE && address->host[0]) ny_peer_move(peer, address);
    ny_mutex_unlock(&peer->peers->mutex);
}

void ny_peer_watch(ny_peer *peer) {
    ny_peers *peers = peer->peers;
    if (peer == peers->self) return;
    ny_mutex_lock(&peers->mutex);
    if (peer->watchers++ == 0) {
        peer->silent_ticks = 0;
        if (peer->address.host[0] && !peer->is_stored) store_address(peer);
        ny_peer_make_due(peer);
        ny_peers_keep_ticking(peers);
    }
    ny_mutex_unlock(&peers->mutex);
}

void ny_peer_unwatch(ny_peer *peer) {
    if (peer == peer->peers->self) return;
    ny_mutex_lock(&peer->peers->mutex);
    NY_ASSERT(peer->watchers > 0);
    peer->watchers--;
    ny_mutex_unlock(&peer->peers->mutex);
}
