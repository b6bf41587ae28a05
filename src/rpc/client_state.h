/* What the client's files share. The loop connects, reads and runs callbacks; a caller's thread writes its own request,
 * under the peer's mutex. That comes before the client's, and neither is held during a callback. */
#pragma once

#include <sys/queue.h>

#include "os/wait.h"
#include "rpc/greeting.h"
#include "rpc/inbox.h"
#include "rpc/outbox.h"
#include "rpc/reply.h"

struct ny_rpc_client {
    ny_os *os;
    ny_queue *loop;
    ny_timer *alarm;
    ny_pool *logins;
    ny_security *security, *own_security;
    ny_event closed;
    bool closing; /* The loop's, as are the next two. */
    uint8_t *sealed_scratch;
    uint8_t scratch[64 << 10];

    ny_mutex mutex;        /* Guards the rest. */
    ny_rpc_peer *peers;    /* Only ever grows, at the front. */
    uint64_t alarm_micros; /* The loop will look at the deadlines by then. */
};

typedef struct ny_pending_call {
    TAILQ_ENTRY(ny_pending_call) link;
    int32_t id;
    uint64_t deadline_micros, timeout_ms;
    const ProtobufCMessageDescriptor *reply_type;
    ny_rpc_done_fn *done;
    void *context;
} ny_pending_call;
typedef TAILQ_HEAD(ny_pending_calls, ny_pending_call) ny_pending_calls;

struct ny_rpc_peer {
    ny_rpc_client *client;
    ny_rpc_peer *next;
    ny_address address;
    ny_address_list numeric;
    atomic_uint next_call_id;
    atomic_uint expected_count; /* A guess: the callers that were last answered together, and have yet to send again. */

    /* The loop's. */
    ny_socket *socket; /* NULL between connections. */
    size_t addresses_tried;
    bool connected;
    uint64_t login_by_micros;
    ny_greeting *greeting; /* During the login. */
    ny_tls *cipher;        /* After it, or NULL. It is used under the mutex. */
    ny_login_kind how;
    ny_rpc_error refusal; /* The server's last words. */
    ny_inbox inbox;

    ny_mutex mutex;          /* Guards the rest. */
    ny_socket *ready_socket; /* The same socket, once logged in. Until then requests wait in the outbox. */
    ny_outbox outbox;
    ny_pending_calls calls;      /* Oldest first. */
    bool is_gathering;           /* A caller will flush the outbox once it runs again. */
    uint64_t alone_until_micros; /* None waits for others before then. */
};

void ny_client_wake_by(ny_rpc_client *client, uint64_t deadline_micros);

/* On the loop. */
void ny_peer_tend(void *peer); /* Connects, or watches the socket, as the calls that wait need. */
uint64_t ny_peer_expire(ny_rpc_peer *peer, uint64_t now_micros); /* Returns the next deadline, or UINT64_MAX. */
