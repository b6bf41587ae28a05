/* Posting messages, and sending all that waits for a server as one packet. */
#include "peer/state.h"

#define COPIED_ATTACHMENT_BYTES_MAX 512
#define KEPT_BUFFER_BYTES_MAX (256 * NY_KIB)

static void clear_mail(ny_mail *mail) {
    for (size_t i = 0; i < mail->attachments.count; i++) ny_shared_bytes_release(mail->attachments.items[i].bytes);
    if (mail->bytes.capacity > KEPT_BUFFER_BYTES_MAX) ny_buffer_free(&mail->bytes);
    mail->attachments.count = mail->bytes.size = mail->total_bytes = 0;
}

void ny_mail_free(ny_mail *mail) {
    clear_mail(mail);
    ny_buffer_free(&mail->bytes);
    free(mail->attachments.items);
}

void ny_peer_make_due(ny_peer *peer) {
    if (peer->is_due) return;
    peer->is_due = true;
    if (peer->is_sending) return;
    NY_PUSH(peer->peers->due, peer);
    peer->peers->has_due = true;
}

/* With the mutex. */
static size_t measure_backlog(ny_peer *peer) {
    ny_transport *transport = peer->peers->options.transport;
    bool has_socket = peer != peer->peers->self && peer->address.host[0] && peer->peers->phase == NY_PEERS_RUNNING;
    peer->transport_bytes = has_socket ? transport->backlog_bytes(transport, &peer->address) : 0;
    return peer->transport_bytes + peer->posted.total_bytes + peer->leaving_bytes;
}

size_t ny_peer_backlog_bytes(ny_peer *peer) {
    ny_mutex_lock(&peer->peers->mutex);
    size_t bytes = measure_backlog(peer);
    ny_mutex_unlock(&peer->peers->mutex);
    return bytes;
}

_Atomic uint64_t *ny_peer_unanswered_bytes(ny_peer *peer) {
    return &peer->unanswered_bytes;
}

static bool has_room(ny_peer *peer, size_t size) {
    size_t posted = peer->posted.total_bytes;
    if (posted + size > NY_PACKET_BYTES_MAX - NY_PACKET_OVERHEAD_BYTES_MAX) return false;
    if (posted > 0 && posted + peer->leaving_bytes + peer->transport_bytes <= NY_BACKLOG_BYTES_MAX) return true;
    return measure_backlog(peer) <= NY_BACKLOG_BYTES_MAX;
}

void ny_peer_post(ny_peer *to, ny_channel channel, ny_slice head, ny_shared_bytes *const *attachments,
                  size_t attachment_count) {
    size_t size = head.size;
    for (size_t i = 0; i < attachment_count; i++) size += attachments[i]->buffer.size;
    ny_peers *peers = to->peers;
    ny_mutex_lock(&peers->mutex);
    if (peers->phase == NY_PEERS_STOPPED || !has_room(to, NY_MESSAGE_PREFIX_BYTES + size)) {
        to->has_dropped = true;
        ny_peers_keep_ticking(peers);
    } else {
        ny_mail *mail = &to->posted;
        ny_packet_put_message_prefix(&mail->bytes, (uint8_t)channel, size);
        ny_put_bytes(&mail->bytes, head.data, head.size);
        for (size_t i = 0; i < attachment_count; i++) {
            const ny_buffer *bytes = &attachments[i]->buffer;
            if (bytes->size <= COPIED_ATTACHMENT_BYTES_MAX || to == peers->self)
                ny_put_bytes(&mail->bytes, bytes->data, bytes->size);
            else
                NY_PUSH(mail->attachments,
                        (ny_packet_attachment){mail->bytes.size, ny_shared_bytes_retain(attachments[i])});
        }
        mail->total_bytes += NY_MESSAGE_PREFIX_BYTES + size;
        ny_peer_make_due(to);
    }
    ny_mutex_unlock(&peers->mutex);
}

uint16_t ny_peer_version(const ny_peer *peer) {
    uint16_t newest = peer == peer->peers->self ? NY_PACKET_VERSION : peer->newest_version;
    return (uint16_t)NY_MAX(NY_MIN(newest, NY_PACKET_VERSION), NY_PACKET_VERSION_MIN);
}

/* With the mutex. */
static void fill_header(ny_peers *peers, const ny_id *recipient, const ny_address *to, uint8_t flags,
                        ny_packet_header *header) {
    *header = (ny_packet_header){.version = NY_PACKET_VERSION_MIN,
                                 .flags = flags,
                                 .start = peers->start,
                                 .clock = ny_clock_now(peers->options.clock),
                                 .cluster = peers->options.cluster_id,
                                 .sender = peers->options.server_id,
                                 .recipient = *recipient,
                                 .from = peers->options.address,
                                 .to = *to};
}

static void add_own_bytes(ny_peer *peer, size_t from, size_t to) {
    if (to > from) NY_PUSH(peer->parts, (ny_slice){peer->leaving.bytes.data + from, to - from});
}

static void send_leaving(ny_peer *peer, const ny_packet_header *header) {
    peer->header.size = peer->parts.count = 0;
    ny_packet_put_header(&peer->header, header);
    NY_PUSH(peer->parts, ny_buffer_slice(&peer->header));
    size_t offset = 0;
    for (size_t i = 0; i < peer->leaving.attachments.count; i++) {
        const ny_packet_attachment *attachment = &peer->leaving.attachments.items[i];
        add_own_bytes(peer, offset, attachment->offset);
        NY_PUSH(peer->parts, ny_buffer_slice(&attachment->bytes->buffer));
        offset = attachment->offset;
    }
    add_own_bytes(peer, offset, peer->leaving.bytes.size);
    uint64_t checksum = ny_packet_checksum(peer->parts.items, peer->parts.count);
    NY_PUSH(peer->parts, (ny_slice){(const uint8_t *)&checksum, sizeof checksum});
    ny_transport *transport = peer->peers->options.transport;
    transport->send(transport, &header->to, peer->parts.items, peer->parts.count);
}

/* Called with the mutex, which it lets go of meanwhile. */
static void send_one_packet(ny_peer *peer) {
    ny_peers *peers = peer->peers;
    ny_mail emptied = peer->leaving;
    peer->leaving = peer->posted;
    peer->posted = emptied;
    peer->leaving_bytes = peer->leaving.total_bytes;
    peer->is_due = false;
    peer->idle_ticks = 0;
    peer->sent_micros = ny_peers_micros(peers);
    bool is_needless = peer->leaving_bytes == 0 && measure_backlog(peer) > NY_BACKLOG_BYTES_MAX;
    ny_packet_header header;
    fill_header(peers, &peer->id, &peer->address, peer->watchers > 0 ? NY_PACKET_ASKS : 0, &header);
    header.version = ny_peer_version(peer);
    ny_mutex_unlock(&peers->mutex);
    if (peer == peers->self) ny_peers_deliver_to_self(peers, ny_buffer_slice(&peer->leaving.bytes));
    else if (header.to.host[0] && !is_needless) send_leaving(peer, &header);
    clear_mail(&peer->leaving);
    ny_mutex_lock(&peers->mutex);
    peer->leaving_bytes = 0;
}

/* One packet a turn, so that a server that keeps answering itself does not hold the loop. */
static void send_to_self(void *context) {
    ny_peers *peers = context;
    ny_mutex_lock(&peers->mutex);
    if (peers->phase == NY_PEERS_RUNNING) send_one_packet(peers->self);
    peers->self->is_sending = peers->self->is_due && peers->phase == NY_PEERS_RUNNING;
    if (peers->self->is_sending) ny_queue_post(peers->options.timer_loop, send_to_self, peers);
    ny_mutex_unlock(&peers->mutex);
    ny_peers_flush(peers);
}

void ny_peers_flush(ny_peers *peers) {
    if (!peers->has_due) return;
    ny_mutex_lock(&peers->mutex);
    while (peers->phase == NY_PEERS_RUNNING && peers->due.count > 0) {
        ny_peer *peer = peers->due.items[--peers->due.count];
        peers->has_due = peers->due.count > 0;
        peer->is_sending = true;
        if (peer == peers->self) {
            ny_queue_post(peers->options.timer_loop, send_to_self, peers);
            continue;
        }
        while (peer->is_due && peers->phase == NY_PEERS_RUNNING) send_one_packet(peer);
        peer->is_sending = false;
    }
    ny_mutex_unlock(&peers->mutex);
}

void ny_peers_send_body(ny_peers *peers, const ny_id *recipient, const ny_address *to, uint8_t flags, ny_slice body) {
    ny_transport *transport = peers->options.transport;
    ny_packet_header header;
    ny_mutex_lock(&peers->mutex);
    bool is_running = peers->phase == NY_PEERS_RUNNING;
    fill_header(peers, recipient, to, flags, &header);
    ny_mutex_unlock(&peers->mutex);
    if (!is_running || !to->host[0] || transport->backlog_bytes(transport, to) > NY_BACKLOG_BYTES_MAX) return;
    ny_buffer packet = {0};
    ny_packet_put_header(&packet, &header);
    ny_put_bytes(&packet, body.data, body.size);
    ny_put_u64(&packet, ny_packet_checksum(&(ny_slice){packet.data, packet.size}, 1));
    transport->send(transport, to, &(ny_slice){packet.data, packet.size}, 1);
    ny_buffer_free(&packet);
}

void ny_peers_send_to_address(ny_peers *peers, const ny_address *to, ny_channel channel, ny_slice message) {
    ny_buffer body = {0};
    ny_packet_put_message_prefix(&body, (uint8_t)channel, message.size);
    ny_put_bytes(&body, message.data, message.size);
    ny_peers_send_body(peers, &(ny_id){0}, to, 0, ny_buffer_slice(&body));
    ny_buffer_free(&body);
}
