#include "peer/bench.h"

#include <stdio.h>

#include "base/hash.h"
#include "os/file.h"

typedef struct {
    server *from;
    ny_address to;
    ny_buffer bytes;
} flight;

static void land(void *context) {
    flight *packet = context;
    server *target = NULL, *from = packet->from;
    for (size_t i = 0; i < SERVERS_MAX; i++) {
        server *candidate = &from->bench->servers[i];
        if (candidate->listener.receive && ny_address_equal(&candidate->address, &packet->to)) target = candidate;
    }
    ny_status status = {NY_NETWORK_ERROR, 0, "Connection refused"};
    if (target)
        NY_ASSERT(target->listener.receive(target->listener.context, ny_buffer_slice(&packet->bytes), &status) ==
                  NY_OK);
    else if (from->listener.lose) from->listener.lose(from->listener.context, &packet->to, true, &status);
    ny_buffer_free(&packet->bytes);
    free(packet);
}

static void send_packet(ny_transport *transport, const ny_address *to, const ny_slice *parts, size_t part_count) {
    server *self = (server *)transport;
    self->packet_count++;
    self->last_packet.size = 0;
    for (size_t i = 0; i < part_count; i++) ny_put_bytes(&self->last_packet, parts[i].data, parts[i].size);
    if (self->is_mute) return;
    flight *packet = NY_NEW(flight);
    *packet = (flight){.from = self, .to = *to};
    ny_put_bytes(&packet->bytes, self->last_packet.data, self->last_packet.size);
    ny_queue_post(self->bench->loop, land, packet);
}

static size_t backlog_bytes(ny_transport *transport, const ny_address *to) {
    (void)to;
    return ((server *)transport)->backlog_bytes;
}

static void set_listener(ny_transport *transport, const ny_transport_listener *listener) {
    ((server *)transport)->listener = listener ? *listener : (ny_transport_listener){0};
}

static ny_code receive(void *context, ny_peer *from, ny_slice message, ny_status *status) {
    server *self = context;
    if (ny_slice_equal(message, ny_slice_of("bad"))) return ny_fail(status, NY_CORRUPTION, "that is no message");
    ny_put_bytes(&self->heard, message.data, message.size);
    ny_put_u8(&self->heard, ' ');
    if (self->echoes) ny_peer_post(from, NY_CHANNEL_CLUSTER, message, NULL, 0);
    return NY_OK;
}

static void on_event(void *context, ny_peer *peer, ny_peer_event event) {
    static const char *const words[] = {"up ", "down ", "restarted ", "loss "};
    NY_ASSERT(event == NY_PEER_LOSS || ny_peer_is_up(peer) == (event != NY_PEER_DOWN));
    ny_put_text(&((server *)context)->heard, words[event]);
}

static void on_refusal(void *context, const ny_address *address, const ny_status *why) {
    server *self = context;
    self->refusal = *why;
    self->refused_at = *address;
    ny_put_text(&self->heard, "refused ");
}

ny_id id_of(uint8_t number) {
    return ny_id_from_bytes((uint8_t[NY_ID_BYTES]){number});
}

void sign(ny_buffer *packet) {
    ny_put_u64(packet, ny_hash(ny_buffer_slice(packet)));
}

bench *bench_create(void) {
    bench *self = NY_NEW(bench);
    self->os = ny_sim_create(1);
    self->loop = ny_queue_create_loop(self->os, "loop");
    self->file_threads = ny_pool_create(self->os, "files", 1);
    for (unsigned i = 0; i < SERVERS_MAX; i++) {
        server *one = &self->servers[i];
        *one = (server){.transport = {send_packet, backlog_bytes, set_listener},
                        .bench = self,
                        .id = id_of((uint8_t)(i + 1)),
                        .cluster = id_of(0xcc),
                        .address = {"host", (uint16_t)(i + 1)},
                        .clock.os = self->os};
        (void)snprintf(one->directory, sizeof one->directory, "/%u", i);
        ny_status status;
        NY_ASSERT(ny_dir_create(self->os, one->directory, &status) == NY_OK);
    }
    return self;
}

void bench_free(bench *self) {
    for (size_t i = 0; i < SERVERS_MAX; i++) server_stop(&self->servers[i]);
    ny_queue_free(self->loop);
    ny_pool_free(self->file_threads);
    for (size_t i = 0; i < SERVERS_MAX; i++) {
        ny_buffer_free(&self->servers[i].heard);
        ny_buffer_free(&self->servers[i].last_packet);
    }
    ny_sim_free(self->os);
    free(self);
}

ny_code server_try_start(server *self, ny_status *status) {
    ny_peers_options options = {.os = self->bench->os,
                                .transport = &self->transport,
                                .directory = self->directory,
                                .server_id = self->id,
                                .cluster_id = self->cluster,
                                .address = self->address,
                                .clock = &self->clock,
                                .timer_loop = self->bench->loop,
                                .file_threads = self->bench->file_threads,
                                .silence_ms = SILENCE_MS};
    ny_code code = ny_peers_create(&options, &self->peers, status);
    if (code != NY_OK) return code;
    ny_peers_listen(self->peers, NY_CHANNEL_RAFT, &(ny_peer_listener){.receive = receive, .context = self});
    ny_peers_listen(self->peers, NY_CHANNEL_CLUSTER, &(ny_peer_listener){receive, on_event, on_refusal, self});
    ny_peers_start(self->peers);
    return NY_OK;
}

void server_start(server *self) {
    ny_status status;
    NY_ASSERT(server_try_start(self, &status) == NY_OK);
}

/* The loop outlives the peers here, so their timer must run out first. */
void server_stop(server *self) {
    if (!self->peers) return;
    ny_peers_stop(self->peers);
    ny_sim_run(self->bench->os, NY_PING_MS / 2 + 1);
    ny_peers_free(self->peers);
    self->peers = NULL;
}

ny_peer *server_watch(server *self, const server *other) {
    ny_peer *peer = ny_peers_get(self->peers, &other->id);
    ny_peer_suggest_address(peer, &other->address);
    ny_peer_watch(peer);
    return peer;
}
