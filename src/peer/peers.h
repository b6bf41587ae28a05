/* The other servers of a cluster: where they are, whether they are alive, and the messages to and from them.
 *
 * Messages are posted, and then flushed: all that waits for one server leaves as one packet, which names its format
 * version, its cluster, both servers and the sender's address, start and clock, under a checksum. Servers that watch
 * each other exchange a packet every NY_PING_MS at least, which is the heartbeat of all the Raft groups that they
 * share. A message may be lost, late or repeated. Any thread may call, and nothing waits unless it says so. */
#pragma once

#include "base/id.h"
#include "base/shared_bytes.h"
#include "os/task.h"
#include "os/transport.h"
#include "runtime/clock.h"

typedef struct ny_peers ny_peers;
typedef struct ny_peer ny_peer; /* Lives as long as its ny_peers. A server is its own peer too, with no socket. */

enum { NY_PING_MS = 200 };
#define NY_PEERS_FILE "peers" /* In the options' directory. */

typedef struct {
    ny_os *os;
    ny_transport *transport;
    const char *directory; /* Holds the addresses of watched servers, so that they are known after a restart. */
    ny_id server_id;
    ny_id cluster_id; /* Not set on a server that has yet to join one. */
    ny_address address;
    ny_clock *clock;      /* Observes every packet's. */
    ny_queue *timer_loop; /* Freed before the peers are. */
    ny_pool *file_threads;
    uint64_t silence_ms; /* A watched server that is silent for this long is down. */
} ny_peers_options;

/* Reads the addresses. Packets are neither sent nor taken until ny_peers_start, which follows ny_peers_listen. */
NY_MUST_USE ny_code ny_peers_create(const ny_peers_options *options, ny_peers **out, ny_status *status);
void ny_peers_start(ny_peers *peers);
void ny_peers_stop(ny_peers *peers); /* Not from a task. No listener runs after it, and what is posted is dropped. */
void ny_peers_free(ny_peers *peers); /* Accepts NULL. */
void ny_peers_set_cluster(ny_peers *peers, const ny_id *cluster_id);

/* Packets carry these numbers. */
typedef enum {
    NY_CHANNEL_RAFT = 1,
    NY_CHANNEL_COPY = 2,
    NY_CHANNEL_CLUSTER = 3,
    NY_CHANNEL_KEYS = 4,
    NY_CHANNEL_TRANSACTIONS = 5,
    NY_CHANNEL_END
} ny_channel;

typedef enum {
    NY_PEER_UP,        /* Heard from for the first time, or after it was down. */
    NY_PEER_DOWN,      /* Watched, and silent or refusing connections. Also if another server has its address. */
    NY_PEER_RESTARTED, /* Up, with another start than in its last packet. */
    NY_PEER_LOSS,      /* Messages to it may have been lost. */
} ny_peer_event;

/* These run on an event loop, one at a time for each peer, and with no lock held that any other call takes. What they
 * post is flushed when they return. A server that was down and has restarted is first UP and then RESTARTED, before any
 * message of its new start. There is no LOSS while it is down, and no event for this server itself. */
typedef struct {
    /* The message is borrowed. One that is malformed gets an error, which is logged here and told to the sender. Only
     * NY_CHANNEL_CLUSTER hears from servers that belong to no cluster yet, and they hear only from it. */
    ny_code (*receive)(void *context, ny_peer *from, ny_slice message, ny_status *status);
    void (*on_event)(void *context, ny_peer *peer, ny_peer_event event); /* Or NULL. */
    /* Or NULL. The server at that address has refused a packet: it is of another cluster, it is not the server that
     * was meant, or it could not read the packet. That has been logged. */
    void (*on_refusal)(void *context, const ny_address *address, const ny_status *why);
    void *context;
} ny_peer_listener;
void ny_peers_listen(ny_peers *peers, ny_channel channel, const ny_peer_listener *listener); /* Copies it. */

ny_peer *ny_peers_get(ny_peers *peers, const ny_id *server_id); /* Makes it if need be, without an address. */
ny_id ny_peer_id(const ny_peer *peer);
bool ny_peer_address(ny_peer *peer, ny_address *out); /* False if it is unknown. */
/* Hearsay, which does not count while the server is up: its own packets say where it is. */
void ny_peer_suggest_address(ny_peer *peer, const ny_address *address);
/* Counted. Pings go to a watched server, which answers them whether or not it watches this one. */
void ny_peer_watch(ny_peer *peer);
void ny_peer_unwatch(ny_peer *peer);
/* The newest version of packets that both are known to read. What a later one added must not be sent. */
enum { NY_PACKET_VERSION_OF_WEB_ADDRESSES = 2, NY_PACKET_VERSION_OF_KEYS = 3, NY_PACKET_VERSION_OF_TRANSACTIONS = 4 };
uint16_t ny_peer_version(const ny_peer *peer);
bool ny_peer_is_up(const ny_peer *peer); /* Takes no lock. */

/* The receiver gets one message: `head`, which is copied, and then the attachments, which are retained until sent. */
void ny_peer_post(ny_peer *to, ny_channel channel, ny_slice head, ny_shared_bytes *const *attachments,
                  size_t attachment_count);
/* Sends what has been posted to anyone, in order. Cheap if there is nothing. It may write to sockets, so hold no lock.
 */
void ny_peers_flush(ny_peers *peers);
/* Posted or sent, and still in memory. Whoever has much to send goes by this: above 64 MiB, posts are dropped. */
size_t ny_peer_backlog_bytes(ny_peer *peer);
/* A count that senders keep among themselves, of what the server holds in memory and has yet to answer. */
_Atomic uint64_t *ny_peer_unanswered_bytes(ny_peer *peer);
/* To whichever server listens there, at once. For finding a cluster. */
void ny_peers_send_to_address(ny_peers *peers, const ny_address *to, ny_channel channel, ny_slice message);

/* For a directory that no server has open. Blocks. Adds to its addresses, or replaces some. */
typedef struct {
    ny_id server_id;
    ny_address address;
} ny_peer_address_entry;
NY_MUST_USE ny_code ny_peers_store_addresses(ny_os *os, const char *directory, const ny_peer_address_entry *entries,
                                             size_t count, ny_status *status);
