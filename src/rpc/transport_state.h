/* What the transport's files share. Its lock of links comes before a link's mutex. Neither is held while the listener
 * runs. */
#pragma once

#include "os/wait.h"
#include "rpc/greeting.h"
#include "rpc/inbox.h"
#include "rpc/outbox.h"
#include "rpc/transport.h"

typedef struct ny_link ny_link;

typedef struct {
    ny_transport transport; /* First, so that the one can be had from the other. */
    ny_os *os;
    char *local_host;
    ny_security *security, *own_security;
    ny_queue *loop;
    ny_timer *alarm;
    ny_pool *resolvers; /* Also for the slow steps of logins. */
    bool is_closing;    /* The loop's. */
    ny_event closed;

    ny_rwlock listener_lock; /* Read while the listener runs. */
    ny_transport_listener listener;

    ny_rwlock links_lock; /* Read by whoever uses a link off the loop. Only the loop removes one. */
    NY_ARRAY(ny_link *) links;
} ny_rpc_transport;

typedef enum {
    NY_LINK_CLOSED,
    NY_LINK_RESOLVING, /* A resolver owns `numeric` and `failure`. */
    NY_LINK_CONNECTING,
    NY_LINK_LOGGING_IN,
    NY_LINK_READY,
} ny_link_phase;

/* The connection to one address. */
struct ny_link {
    ny_rpc_transport *owner;
    ny_address address;
    uint64_t address_hash;
    atomic_size_t backlog_bytes;

    /* The loop's. */
    ny_link_phase phase;
    uint64_t deadline_micros; /* Closed: no attempt before then. Ready: since when. Else: the attempt ends then. */
    uint64_t backoff_ms;
    unsigned probes_left; /* Attempts to make even with nothing to send, to learn whether the process is gone. */
    ny_address_list numeric;
    size_t addresses_tried;
    bool is_refused;
    ny_status failure;
    uint64_t logged_hash, log_after_micros;
    ny_socket *socket;
    ny_greeting *greeting; /* During the login. */
    ny_tls *cipher;        /* After it, or NULL. It is used under the mutex. */
    ny_inbox inbox;

    ny_mutex mutex;          /* Guards the rest. */
    ny_socket *ready_socket; /* The same socket, while it takes packets. Until then they wait in the outbox. */
    ny_outbox outbox;
    bool has_broken; /* A sender found out. */
    uint64_t used_micros;
};

/* transport.c, on the loop. */
void ny_transport_tend(void *transport);
void ny_transport_report_loss(ny_link *link);

/* link.c. */
ny_link *ny_link_create(ny_rpc_transport *owner, const ny_address *address, uint64_t address_hash);
bool ny_link_send(ny_link *link, const ny_slice *frame, size_t part_count); /* True if the loop must tend it. */
uint64_t ny_link_tend(ny_link *link, uint64_t now_micros); /* On the loop. Returns when it next needs to be. */
bool ny_link_is_unused(ny_link *link, uint64_t now_micros);
void ny_link_close(ny_link *link); /* On the loop. */
void ny_link_free(ny_link *link);  /* Once closed. */
