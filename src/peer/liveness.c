/* Who is up. Silence is counted in ticks of a timer, not by the clock: a process that was itself stopped or starved
 * has missed its ticks too, and so does not blame the others. */
#include "peer/state.h"
#include "runtime/log.h"

#define MICROS_PER_MS UINT64_C(1000)
/* What a process sent just before it died must not revive it. */
#define REFUSAL_HOLDS_MICROS (MICROS_PER_MS * 2 * NY_PING_MS)
/* A start that is lower than the known one, and yet goes on alone, is of a server that has lost count. */
#define EARLIER_START_WINS_MICROS (10000 * MICROS_PER_MS)

void ny_peer_announce(ny_peer *peer, ny_peer_event event) {
    for (size_t i = 0; i < NY_CHANNEL_END; i++) {
        const ny_peer_listener *listener = &peer->peers->listeners[i];
        if (listener->on_event) listener->on_event(listener->context, peer, event);
    }
}

static bool is_late(ny_peer *peer, uint64_t start, uint64_t now) {
    if (start >= peer->start || NY_PLANTED("late_start_counts")) return false;
    if (start != peer->earlier_start) {
        peer->earlier_start = start;
        peer->earlier_since_micros = now;
    }
    return now - peer->earlier_since_micros < EARLIER_START_WINS_MICROS;
}

/* A watcher's own pings are its answers, unless its timer is late. */
static bool owes_answer(const ny_peer *peer, uint64_t now) {
    return now - peer->sent_micros >=
           (peer->watchers > 0 ? NY_PING_MS + NY_PEER_TICK_MS : NY_PEER_TICK_MS) * MICROS_PER_MS;
}

bool ny_peer_has_twin(ny_peer *peer, const ny_packet_header *header, ny_status *why) {
    ny_peers *peers = peer->peers;
    uint64_t now = ny_peers_micros(peers), silence_micros = peers->options.silence_ms * MICROS_PER_MS;
    why->code = NY_OK;
    ny_mutex_lock(&peers->mutex);
    bool has_twin = header->start != peer->start && peer->liveness == NY_ALIVE &&
                    now - peer->heard_micros < silence_micros && !ny_address_equal(&peer->address, &header->from);
    if (has_twin && header->start != peer->twin_start) {
        peer->twin_start = header->start;
        peer->twin_since_micros = now;
    }
    if (has_twin && now - peer->twin_since_micros > silence_micros)
        ny_status_set(why, NY_ALREADY_PRESENT,
                      "the servers at %s and %s have the same id, %s: one directory is a copy of the other. Stop the "
                      "second, and never start it again; a new server needs an empty directory",
                      ny_address_format(&peer->address).text, ny_address_format(&header->from).text, peer->id.text);
    ny_mutex_unlock(&peers->mutex);
    return has_twin;
}

bool ny_peer_hear(ny_peer *peer, const ny_packet_header *header) {
    ny_peers *peers = peer->peers;
    uint64_t now = ny_peers_micros(peers);
    ny_mutex_lock(&peers->mutex);
    if (is_late(peer, header->start, now)) {
        ny_mutex_unlock(&peers->mutex);
        return false;
    }
    bool is_new_start = header->start != peer->start, has_restarted = is_new_start && peer->start != 0;
    bool has_moved = peer->address.host[0] && !ny_address_equal(&peer->address, &header->from);
    ny_liveness before = peer->liveness;
    peer->start = header->start;
    peer->earlier_start = 0;
    peer->silent_ticks = 0;
    peer->heard_micros = now;
    ny_peer_move(peer, &header->from);
    if (is_new_start) peer->refused_until_micros = 0;
    bool has_come_up = before != NY_ALIVE && now >= peer->refused_until_micros;
    if (has_come_up) peer->liveness = NY_ALIVE;
    if (has_come_up || has_restarted ? header->flags & NY_PACKET_ASKS || peer->watchers > 0
                                     : header->flags & NY_PACKET_ASKS && owes_answer(peer, now))
        ny_peer_make_due(peer);
    ny_mutex_unlock(&peers->mutex);

    if (has_moved || has_restarted || (has_come_up && before == NY_DEAD))
        ny_log(NY_LOG_INFO, "server %s is up at %s%s", peer->id.text, ny_address_format(&header->from).text,
               has_moved ? ", a new address" : "");
    if (has_come_up) ny_peer_announce(peer, NY_PEER_UP);
    if (has_restarted) ny_peer_announce(peer, NY_PEER_RESTARTED);
    return true;
}

static void announce_down(ny_peer *peer, bool is_watched, const ny_address *address, const char *why) {
    ny_log(is_watched ? NY_LOG_WARNING : NY_LOG_DEBUG, "server %s at %s is down: %s", peer->id.text,
           address->host[0] ? ny_address_format(address).text : "an unknown address", why);
    ny_peer_announce(peer, NY_PEER_DOWN);
}

void ny_peer_lose(ny_peer *peer, const ny_address *address, bool is_refused, const char *why) {
    ny_peers *peers = peer->peers;
    ny_mutex_lock(&peers->mutex);
    bool is_there = ny_address_equal(&peer->address, address), was_dead = peer->liveness == NY_DEAD;
    bool is_watched = peer->watchers > 0;
    if (is_there && is_refused) {
        peer->liveness = NY_DEAD;
        peer->refused_until_micros = ny_peers_micros(peers) + REFUSAL_HOLDS_MICROS;
    }
    ny_mutex_unlock(&peers->mutex);
    if (!is_there || was_dead) return;
    if (is_refused) announce_down(peer, is_watched, address, why);
    else ny_peer_announce(peer, NY_PEER_LOSS);
}

void ny_peers_lose(void *context, const ny_address *address, bool is_refused, const ny_status *why) {
    ny_peers *peers = context;
    ny_peer_list there = {0};
    ny_mutex_lock(&peers->mutex);
    for (size_t i = 0; i < peers->sorted.count; i++) {
        ny_peer *peer = peers->sorted.items[i];
        if (peer != peers->self && ny_address_equal(&peer->address, address)) NY_PUSH(there, peer);
    }
    /* A member's login may fail for a moment, while keys change. A newcomer's fails because it has the wrong ones. */
    bool is_shut_out = why->code == NY_NOT_AUTHORIZED && !ny_id_is_set(&peers->options.cluster_id);
    ny_mutex_unlock(&peers->mutex);
    if (is_shut_out) ny_peers_tell_refusal(peers, address, why);
    for (size_t i = 0; i < there.count; i++) {
        ny_mutex_lock(&there.items[i]->delivery);
        ny_peer_lose(there.items[i], address, is_refused, why->message);
        ny_mutex_unlock(&there.items[i]->delivery);
    }
    free(there.items);
    ny_peers_flush(peers);
}

/* With the mutex. */
static bool has_fallen_silent(const ny_peer *peer) {
    return peer->watchers > 0 && peer->liveness != NY_DEAD &&
           (uint64_t)peer->silent_ticks * NY_PEER_TICK_MS > peer->peers->options.silence_ms;
}

/* Dropped posts are told of once there is room to post them again. */
static void tell_news(ny_peer *peer) {
    ny_peers *peers = peer->peers;
    bool has_room = ny_peer_backlog_bytes(peer) <= NY_BACKLOG_BYTES_MAX / 2;
    ny_mutex_lock(&peer->delivery);
    ny_mutex_lock(&peers->mutex);
    bool is_down = has_fallen_silent(peer), has_lost = peer->has_dropped && has_room;
    if (is_down) peer->liveness = NY_DEAD;
    if (has_lost) peer->has_dropped = false;
    ny_address address = peer->address;
    ny_mutex_unlock(&peers->mutex);
    if (is_down) announce_down(peer, true, &address, "it has gone silent");
    if (has_lost) ny_peer_announce(peer, NY_PEER_LOSS);
    ny_mutex_unlock(&peer->delivery);
}

void ny_peers_keep_ticking(ny_peers *peers) {
    if (peers->is_ticking || peers->phase != NY_PEERS_RUNNING) return;
    peers->is_ticking = true;
    ny_timer_start(peers->timer, 0);
}

void ny_peers_tick(void *context) {
    ny_peers *peers = context;
    ny_peer_list with_news = {0};
    ny_mutex_lock(&peers->mutex);
    bool is_running = peers->phase == NY_PEERS_RUNNING, goes_on = is_running && peers->is_stale;
    for (size_t i = 0; is_running && i < peers->sorted.count; i++) {
        ny_peer *peer = peers->sorted.items[i];
        if (peer->watchers > 0) {
            peer->silent_ticks++;
            if (++peer->idle_ticks * NY_PEER_TICK_MS >= NY_PING_MS) ny_peer_make_due(peer);
        }
        if (has_fallen_silent(peer) || peer->has_dropped) NY_PUSH(with_news, peer);
        goes_on = goes_on || peer->watchers > 0 || peer->has_dropped;
    }
    ny_peers_store_if_stale(peers);
    peers->is_ticking = goes_on;
    if (goes_on) ny_timer_start(peers->timer, NY_PEER_TICK_MS);
    ny_mutex_unlock(&peers->mutex);
    for (size_t i = 0; i < with_news.count; i++) tell_news(with_news.items[i]);
    free(with_news.items);
    ny_peers_flush(peers);
}
