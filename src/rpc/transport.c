/* The transport's set of links, and its listener. */
#include "base/hash.h"
#include "rpc/transport_state.h"

enum { LINKS_MAX = 4096, RESOLVER_COUNT = 4, PARTS_ON_STACK = 32 };

static uint64_t hash_of(const ny_address *address) {
    return ny_checksum(ny_slice_of(address->host), address->port);
}

static ny_link *find_link(const ny_rpc_transport *self, const ny_address *address, uint64_t hash) {
    for (size_t i = 0; i < self->links.count; i++) {
        ny_link *link = self->links.items[i];
        if (link->address_hash == hash && ny_address_equal(&link->address, address)) return link;
    }
    return NULL;
}

static void send_frame(ny_rpc_transport *self, const ny_address *to, const ny_slice *frame, size_t part_count) {
    uint64_t hash = hash_of(to);
    ny_rwlock_read(&self->links_lock);
    ny_link *link = find_link(self, to, hash);
    if (!link) {
        ny_rwlock_unlock(&self->links_lock);
        ny_rwlock_write(&self->links_lock);
        link = find_link(self, to, hash);
        if (!link && self->links.count < LINKS_MAX) NY_PUSH(self->links, link = ny_link_create(self, to, hash));
    }
    bool needs_loop = link && ny_link_send(link, frame, part_count);
    ny_rwlock_unlock(&self->links_lock);
    if (needs_loop) ny_queue_post(self->loop, ny_transport_tend, self);
}

static void send_packet(ny_transport *transport, const ny_address *to, const ny_slice *parts, size_t part_count) {
    ny_slice few[PARTS_ON_STACK];
    ny_slice *frame = part_count < PARTS_ON_STACK ? few : NY_NEW_ARRAY(ny_slice, part_count + 1);
    size_t packet_bytes = 0;
    for (size_t i = 0; i < part_count; i++) {
        frame[i + 1] = parts[i];
        packet_bytes += parts[i].size;
    }
    uint8_t framing[NY_PACKET_FRAMING_BYTES_MAX];
    frame[0] = ny_packets_frame(framing, packet_bytes);
    send_frame((ny_rpc_transport *)transport, to, frame, part_count + 1);
    if (frame != few) free(frame);
}

static size_t backlog_bytes(ny_transport *transport, const ny_address *to) {
    ny_rpc_transport *self = (ny_rpc_transport *)transport;
    uint64_t hash = hash_of(to);
    ny_rwlock_read(&self->links_lock);
    const ny_link *link = find_link(self, to, hash);
    size_t bytes = link ? link->backlog_bytes : 0;
    ny_rwlock_unlock(&self->links_lock);
    return bytes;
}

static void set_listener(ny_transport *transport, const ny_transport_listener *listener) {
    ny_rpc_transport *self = (ny_rpc_transport *)transport;
    ny_rwlock_write(&self->listener_lock);
    self->listener = listener ? *listener : (ny_transport_listener){0};
    ny_rwlock_unlock(&self->listener_lock);
}

static ny_code receive_packet(void *context, ny_slice packet, ny_status *status) {
    ny_rpc_transport *self = context;
    ny_rwlock_read(&self->listener_lock);
    ny_code code = self->listener.receive ? self->listener.receive(self->listener.context, packet, status) : NY_OK;
    ny_rwlock_unlock(&self->listener_lock);
    return code;
}

ny_packet_sink ny_rpc_transport_sink(ny_transport *transport) {
    return (ny_packet_sink){receive_packet, transport};
}

void ny_transport_report_loss(ny_link *link) {
    ny_rpc_transport *self = link->owner;
    ny_rwlock_read(&self->listener_lock);
    if (self->listener.lose)
        self->listener.lose(self->listener.context, &link->address, link->is_refused, &link->failure);
    ny_rwlock_unlock(&self->listener_lock);
}

static ny_link *link_at(ny_rpc_transport *self, size_t index) {
    ny_rwlock_read(&self->links_lock);
    ny_link *link = index < self->links.count ? self->links.items[index] : NULL;
    ny_rwlock_unlock(&self->links_lock);
    return link;
}

static bool remove_if_unused(ny_rpc_transport *self, ny_link *link, size_t index, uint64_t now_micros) {
    if (!ny_link_is_unused(link, now_micros)) return false;
    ny_rwlock_write(&self->links_lock);
    bool is_unused = ny_link_is_unused(link, now_micros); /* A sender may have come between. */
    if (is_unused) self->links.items[index] = self->links.items[--self->links.count];
    ny_rwlock_unlock(&self->links_lock);
    if (!is_unused) return false;
    ny_link_close(link);
    ny_link_free(link);
    return true;
}

void ny_transport_tend(void *transport) {
    ny_rpc_transport *self = transport;
    if (self->is_closing) return;
    uint64_t now_micros = ny_os_monotonic_micros(self->os), next_micros = UINT64_MAX;
    size_t index = 0;
    for (ny_link *link = NULL; (link = link_at(self, index)) != NULL;) {
        if (remove_if_unused(self, link, index, now_micros)) continue;
        uint64_t due_micros = ny_link_tend(link, now_micros);
        next_micros = NY_MIN(next_micros, due_micros);
        index++;
    }
    if (next_micros != UINT64_MAX)
        ny_timer_start(self->alarm, (next_micros - NY_MIN(now_micros, next_micros) + 999) / 1000);
}

ny_transport *ny_rpc_transport_create(ny_os *os, const char *local_host, ny_security *security) {
    ny_rpc_transport *self = NY_NEW(ny_rpc_transport);
    self->transport = (ny_transport){.send = send_packet, .backlog_bytes = backlog_bytes, .listen = set_listener};
    self->os = os;
    self->local_host = ny_strdup(local_host);
    self->own_security = security ? NULL : ny_security_create_default();
    self->security = security ? security : self->own_security;
    self->loop = ny_queue_create_loop(os, "links");
    self->alarm = ny_timer_create(self->loop, ny_transport_tend, self);
    self->resolvers = ny_pool_create(os, "resolver", RESOLVER_COUNT);
    ny_rwlock_init(&self->listener_lock);
    ny_rwlock_init(&self->links_lock);
    return &self->transport;
}

static void close_links(void *context) {
    ny_rpc_transport *self = context;
    self->is_closing = true;
    for (size_t i = 0; i < self->links.count; i++) ny_link_close(self->links.items[i]);
    ny_event_set(&self->closed);
}

void ny_rpc_transport_free(ny_transport *transport) {
    if (!transport) return;
    ny_rpc_transport *self = (ny_rpc_transport *)transport;
    ny_event_init(&self->closed, self->os);
    ny_queue_post(self->loop, close_links, self);
    ny_event_wait(&self->closed);
    ny_pool_free(self->resolvers);
    ny_queue_free(self->loop);
    for (size_t i = 0; i < self->links.count; i++) ny_link_free(self->links.items[i]);
    free(self->links.items);
    free(self->local_host);
    ny_security_free(self->own_security);
    ny_rwlock_destroy(&self->links_lock);
    ny_rwlock_destroy(&self->listener_lock);
    free(self);
}
