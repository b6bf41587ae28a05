/* What the files of this folder share. A peer's `delivery` is taken before the peers' `mutex`, and that before any lock
 * of the transport's. */
#pragma once

#include "os/wait.h"
#include "peer/packet.h"
#include "peer/peers.h"

#define NY_BACKLOG_BYTES_MAX (64 * NY_MIB)
enum {
    NY_PEER_TICK_MS = NY_PING_MS / 2,
    NY_PEERS_MAX = 16384, /* Packets make no more than this. */
    NY_COMPLAINT_SLOTS = 32,
};

/* Messages, as in a packet's body, but for the attachments, which belong at `offset`. */
typedef struct {
    size_t offset;
    ny_shared_bytes *bytes;
} ny_packet_attachment;
typedef struct {
    ny_buffer bytes;
    NY_ARRAY(ny_packet_attachment) attachments;
    size_t total_bytes;
} ny_mail;

typedef enum { NY_UNHEARD, NY_ALIVE, NY_DEAD } ny_liveness;

struct ny_peer {
    ny_id id;
    ny_peers *peers;
    _Atomic ny_liveness liveness; /* Changed with both locks held. */
    _Atomic uint64_t unanswered_bytes;
    _Atomic uint16_t newest_version; /* In its last packet, or 0. */
    ny_mutex delivery;               /* Held while listeners run, so that they see one server's news in order. */

    /* The peers' mutex guards these. */
    ny_address address; /* Unknown while its host is empty. */
    bool is_stored;     /* In the file, or about to be. */
    unsigned watchers;
    unsigned silent_ticks, idle_ticks; /* Since a packet came, and since one left. */
    uint64_t sent_micros, heard_micros;
    uint64_t refused_until_micros;
    uint64_t start;
    uint64_t earlier_start, earlier_since_micros; /* Heard, with nothing from `start` since. */
    uint64_t twin_start, twin_since_micros;       /* Heard from another address while `start` goes on. */
    ny_mail posted;
    size_t transport_bytes; /* The transport's backlog when the first of `posted` came. */
    bool is_due;            /* In `due`, so a packet leaves even if nothing is posted. */
    bool has_dropped;       /* Listeners have yet to be told. */
    bool is_sending;        /* Whoever set it owns the rest, and sends again if more becomes due. */
    size_t leaving_bytes;

    ny_mail leaving;
    ny_buffer header;
    NY_ARRAY(ny_slice) parts;
};
typedef NY_ARRAY(ny_peer *) ny_peer_list;

/* Refusals that concern one address, lately. */
typedef struct {
    uint64_t key;
    uint64_t log_after_micros, answer_after_micros;
} ny_complaint;

typedef enum { NY_PEERS_CREATED, NY_PEERS_RUNNING, NY_PEERS_STOPPED } ny_peers_phase;

struct ny_peers {
    ny_peers_options options; /* The mutex guards its cluster_id. */
    uint64_t start;
    ny_peer_listener listeners[NY_CHANNEL_END];
    ny_peer *self;
    ny_timer *timer;
    atomic_bool has_due;

    ny_mutex mutex; /* Guards the rest. */
    ny_peers_phase phase;
    ny_peer_list sorted;
    ny_peer_list due;
    bool is_ticking;
    bool is_stale, is_storing; /* The file of addresses. */
    uint64_t store_after_micros;
    ny_condition stored;
    ny_complaint complaints[NY_COMPLAINT_SLOTS];
};

static inline uint64_t ny_peers_micros(const ny_peers *peers) {
    return ny_os_monotonic_micros(peers->options.os);
}

/* peers.c, with the mutex. */
ny_peer *ny_peers_find(ny_peers *peers, const ny_id *id);
ny_peer *ny_peers_find_or_add(ny_peers *peers, const ny_id *id);
void ny_peer_move(ny_peer *peer, const ny_address *address);

/* send.c. */
void ny_peer_make_due(ny_peer *peer); /* With the mutex. */
void ny_peers_send_body(ny_peers *peers, const ny_id *recipient, const ny_address *to, uint8_t flags, ny_slice body);
void ny_mail_free(ny_mail *mail);

/* receive.c. */
ny_code ny_peers_receive(void *context, ny_slice packet, ny_status *status);
void ny_peers_tell_refusal(ny_peers *peers, const ny_address *address, const ny_status *why);
void ny_peers_deliver_to_self(ny_peers *peers, ny_slice body);

/* liveness.c. */
void ny_peers_keep_ticking(ny_peers *peers); /* With the mutex. */
void ny_peers_tick(void *context);
void ny_peers_lose(void *context, const ny_address *address, bool is_refused, const ny_status *why);
/* These are called with the peer's `delivery`. */
/* Whether the packet is of a second process with the peer's id. At first the peer may just have moved, and *why is
 * NY_OK. */
bool ny_peer_has_twin(ny_peer *peer, const ny_packet_header *header, ny_status *why);
bool ny_peer_hear(ny_peer *peer, const ny_packet_header *header); /* False if it is from an earlier start. */
void ny_peer_announce(ny_peer *peer, ny_peer_event event);
void ny_peer_lose(ny_peer *peer, const ny_address *address, bool is_refused, const char *why);

/* addresses.c. */
NY_MUST_USE ny_code ny_peers_load_addresses(ny_peers *peers, ny_status *status); /* Also sets `start`. */
void ny_peers_store_if_stale(ny_peers *peers);                                   /* With the mutex. */
