/* Servers on one simulated machine, joined by a transport whose packets the test can hold, drop and replay. */
#pragma once

#include "os/simulated.h"
#include "peer/packet.h"
#include "peer/peers.h"

enum { SILENCE_MS = 1000, SERVERS_MAX = 4 };

typedef struct bench bench;
typedef struct {
    ny_transport transport; /* First, so that the one can be had from the other. */
    ny_transport_listener listener;
    bench *bench;
    ny_id id, cluster;
    ny_address address;
    char directory[8];
    ny_clock clock;
    ny_peers *peers; /* NULL while it does not run. */
    bool is_mute;    /* What it sends is lost. */
    bool echoes;     /* It answers each message with the same. */
    size_t backlog_bytes;
    size_t packet_count;
    ny_buffer last_packet;
    ny_buffer heard; /* "up ", "down ", "restarted ", "loss ", "refused " and "<message> ". */
    ny_status refusal;
    ny_address refused_at;
} server;

struct bench {
    ny_os *os;
    ny_queue *loop;
    ny_pool *file_threads;
    server servers[SERVERS_MAX];
};

bench *bench_create(void); /* Its servers are of one cluster, and not started. */
void bench_free(bench *self);
NY_MUST_USE ny_code server_try_start(server *self, ny_status *status);
void server_start(server *self);
void server_stop(server *self);
ny_peer *server_watch(server *self, const server *other); /* Suggests its address too. */
ny_id id_of(uint8_t number);
void sign(ny_buffer *packet); /* Appends the checksum. */
