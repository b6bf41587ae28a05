/* Taking packets, and refusing those that are not for this server. */
#include "base/hash.h"
#include "peer/state.h"
#include "runtime/log.h"

#define LOG_EVERY_MICROS (UINT64_C(60) * 1000 * 1000)
#define ANSWER_EVERY_MICROS (UINT64_C(50) * 1000)

typedef struct {
    bool logs, answers;
} complaint_turn;

/* Limits how often one trouble is logged and answered. When too many are fresh, the newcomers share the last slot. */
static complaint_turn take_turn(ny_peers *peers, const ny_address *address, const ny_status *why, bool is_outgoing) {
    uint64_t key =
        ny_checksum(ny_slice_of(address->host), (uint64_t)address->port << 16 | why->code << 1 | is_outgoing);
    uint64_t now = ny_peers_micros(peers);
    ny_mutex_lock(&peers->mutex);
    ny_complaint *slot = &peers->complaints[NY_COMPLAINT_SLOTS - 1];
    for (size_t i = 0; i < NY_COMPLAINT_SLOTS && slot->key != key; i++)
        if (peers->complaints[i].key == key || peers->complaints[i].log_after_micros <= now)
            slot = &peers->complaints[i];
    complaint_turn turn = {now >= slot->log_after_micros, now >= slot->answer_after_micros};
    if (turn.logs) *slot = (ny_complaint){.key = key, .log_after_micros = now + LOG_EVERY_MICROS};
    if (turn.answers) slot->answer_after_micros = now + ANSWER_EVERY_MICROS;
    ny_mutex_unlock(&peers->mutex);
    return turn;
}

static void refuse(ny_peers *peers, const ny_packet_header *header, bool is_stranger, const ny_status *why) {
    complaint_turn turn = take_turn(peers, &header->from, why, true);
    if (turn.logs)
        ny_log(NY_LOG_WARNING, "refused a packet from server %s at %s: %s", header->sender.text,
               ny_address_format(&header->from).text, why->message);
    if (!turn.answers) return;
    ny_buffer body = {0};
    ny_packet_put_refusal(&body, &(ny_refusal){is_stranger, header->recipient, header->to, *why});
    ny_peers_send_body(peers, &header->sender, &header->from, NY_PACKET_REFUSES, ny_buffer_slice(&body));
    ny_buffer_free(&body);
}

void ny_peers_tell_refusal(ny_peers *peers, const ny_address *address, const ny_status *why) {
    for (size_t i = 0; i < NY_CHANNEL_END; i++) {
        const ny_peer_listener *listener = &peers->listeners[i];
        if (listener->on_refusal) listener->on_refusal(listener->context, address, why);
    }
}

static ny_code take_refusal(ny_peers *peers, const ny_packet_header *header, ny_slice body, ny_status *status) {
    ny_refusal refusal;
    if (!ny_packet_read_refusal(body, &refusal)) return ny_fail(status, NY_CORRUPTION, "malformed packet: bad refusal");
    if (!ny_id_equal(&header->recipient, &peers->options.server_id)) return NY_OK;
    if (take_turn(peers, &refusal.dialed, &refusal.why, false).logs)
        ny_log(NY_LOG_WARNING, "the server at %s refuses this one: %s", ny_address_format(&refusal.dialed).text,
               refusal.why.message);
    ny_mutex_lock(&peers->mutex);
    ny_peer *meant = ny_peers_find(peers, &refusal.meant);
    ny_mutex_unlock(&peers->mutex);
    if (meant && meant != peers->self && refusal.is_stranger) {
        ny_mutex_lock(&meant->delivery);
        ny_peer_lose(meant, &refusal.dialed, true, refusal.why.message);
        ny_mutex_unlock(&meant->delivery);
    }
    ny_peers_tell_refusal(peers, &refusal.dialed, &refusal.why);
    return NY_OK;
}

static ny_code check_identity(const ny_peers *peers, const ny_id *cluster, const ny_packet_header *header,
                              ny_status *status) {
    const ny_id *self = &peers->options.server_id;
    if (ny_id_is_set(cluster) && ny_id_is_set(&header->cluster) && !ny_id_equal(cluster, &header->cluster))
        return ny_fail(
            status, NY_NOT_AUTHORIZED,
            "another cluster: the server at %s belongs to cluster %s, and the one at %s to cluster %s. Check "
            "the addresses; only an empty directory can join a cluster",
            ny_address_format(&header->to).text, cluster->text, ny_address_format(&header->from).text,
            header->cluster.text);
    if (ny_id_is_set(&header->recipient) && !ny_id_equal(&header->recipient, self))
        return ny_fail(status, NY_NOT_FOUND,
                       "the server at %s is %s, not %s, which has moved or whose directory was wiped. If that one is "
                       "gone for good, forget it with 'nyala cluster forget' or 'kudu tserver unregister'",
                       ny_address_format(&header->to).text, self->text, header->recipient.text);
    if (ny_id_equal(&header->sender, self) && header->start != peers->start &&
        !ny_address_equal(&header->from, &peers->options.address))
        return ny_fail(status, NY_ALREADY_PRESENT,
                       "the servers at %s and %s have the same id, %s: one directory is a copy of the other",
                       ny_address_format(&header->to).text, ny_address_format(&header->from).text, self->text);
    return NY_OK;
}

static ny_code check_body(const ny_packet_header *header, ny_slice body, ny_status *status) {
    if (header->version > NY_PACKET_VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED,
                       "packet version %u is too new for the server at %s, which reads up to %d: upgrade it",
                       (unsigned)header->version, ny_address_format(&header->to).text, NY_PACKET_VERSION);
    for (ny_reader reader = {.rest = body}; reader.rest.size > 0;) {
        uint8_t channel = 0;
        ny_packet_read_message(&reader, &channel);
        if (reader.failed) return ny_fail(status, NY_CORRUPTION, "malformed packet: a message runs past its end");
        if (channel == 0 || channel >= NY_CHANNEL_END)
            return ny_fail(status, NY_CORRUPTION, "malformed packet: there is no channel %u", (unsigned)channel);
    }
    return NY_OK;
}

/* One bad message does not cost the others their turn. */
static ny_code deliver(ny_peer *from, ny_slice body, bool is_in_cluster, ny_status *status) {
    ny_code code = NY_OK;
    for (ny_reader reader = {.rest = body}; reader.rest.size > 0;) {
        uint8_t channel = 0;
        ny_slice message = ny_packet_read_message(&reader, &channel);
        const ny_peer_listener *listener = &from->peers->listeners[channel];
        if (!listener->receive || (!is_in_cluster && channel != NY_CHANNEL_CLUSTER)) continue;
        ny_status failure;
        if (listener->receive(listener->context, from, message, &failure) == NY_OK || code != NY_OK) continue;
        *status = failure;
        code = failure.code;
    }
    return code;
}

void ny_peers_deliver_to_self(ny_peers *peers, ny_slice body) {
    ny_status why;
    ny_mutex_lock(&peers->self->delivery);
    ny_code code = deliver(peers->self, body, true, &why);
    ny_mutex_unlock(&peers->self->delivery);
    if (code != NY_OK && take_turn(peers, &peers->options.address, &why, true).logs)
        ny_log(NY_LOG_WARNING, "refused a message from this server itself: %s", why.message);
}

static void take_messages(ny_peers *peers, const ny_packet_header *header, ny_slice body) {
    ny_status why;
    ny_code code = check_body(header, body, &why);
    ny_mutex_lock(&peers->mutex);
    ny_id cluster = peers->options.cluster_id;
    bool is_stranger = check_identity(peers, &cluster, header, &why) != NY_OK;
    ny_peer *from = ny_peers_find(peers, &header->sender);
    if (!from && !is_stranger && code == NY_OK) {
        if (peers->sorted.count < NY_PEERS_MAX) from = ny_peers_find_or_add(peers, &header->sender);
        else code = ny_fail(&why, NY_SERVICE_UNAVAILABLE, "it has already heard from %d servers", NY_PEERS_MAX);
    }
    ny_mutex_unlock(&peers->mutex);
    if (!is_stranger && code == NY_OK) {
        bool is_member = ny_id_is_set(&header->cluster);
        if (is_member) ny_clock_observe(peers->options.clock, header->clock);
        ny_mutex_lock(&from->delivery);
        from->newest_version = header->newest_version;
        if (from != peers->self && ny_peer_has_twin(from, header, &why)) is_stranger = why.code != NY_OK;
        else if (from == peers->self ? header->start == peers->start : ny_peer_hear(from, header))
            code = deliver(from, body, is_member && ny_id_is_set(&cluster), &why);
        ny_mutex_unlock(&from->delivery);
    }
    if (is_stranger || code != NY_OK) refuse(peers, header, is_stranger, &why);
}

ny_code ny_peers_receive(void *context, ny_slice packet, ny_status *status) {
    ny_peers *peers = context;
    ny_packet_header header;
    ny_slice body;
    ny_code code = ny_packet_open(packet, &header, &body, status);
    if (code != NY_OK) return code;
    if (header.flags & NY_PACKET_REFUSES) code = take_refusal(peers, &header, body, status);
    else take_messages(peers, &header, body);
    ny_peers_flush(peers);
    return code;
}
