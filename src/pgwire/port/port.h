/* The port and its connections. One event loop reads all sockets and keeps all time limits. When bytes have come, a
 * pool's thread serves the connection until they are used up, so an idle one has no thread. Logins and cancel requests
 * have a pool of their own, which no query can fill or slow. */
#pragma once

#include "os/socket.h"
#include "os/wait.h"
#include "pgwire/conversation.h"
#include "pgwire/pgwire.h"
#include "pgwire/port/certificate.h"
#include "pgwire/port/login.h"

struct ny_pgwire {
    const ny_flags *flags;
    ny_server *server;
    ny_sql_service *service;
    ny_certified_key given; /* By --sql_certificate_file. */
    ny_socket *listener;
    ny_address bound;
    ny_queue *loop;
    ny_timer *timer;
    bool is_ticking; /* The loop's. */
    ny_pool *logins, *sessions;
    size_t message_bytes_max;
    ny_budget budget;

    ny_mutex mutex; /* For the rest. Taken before a link's. */
    ny_condition emptied;
    NY_ARRAY(ny_pg_link *) links; /* Oldest first. */
    size_t session_count;
    uint32_t last_process;
};

typedef enum {
    NY_PG_GREETING,
    NY_PG_HANDSHAKE,
    NY_PG_PROVING,
    NY_PG_OPENING, /* From here on it counts as a session, and runs in their pool. */
    NY_PG_CONVERSING,
} ny_pg_stage;

/* Why a connection must end, or its statement stop. Both texts are constants. */
typedef struct {
    const char *state, *message;
} ny_pg_cause;

struct ny_pg_link {
    ny_pgwire *port;
    ny_socket *socket;
    ny_address peer;
    uint32_t process, secret;
    bool is_session; /* Under the port's mutex. */

    ny_mutex mutex;
    ny_condition changed;
    ny_buffer arrived;
    bool is_scheduled;   /* A thread serves it, or will; or it has ended. */
    bool has_hung_up;    /* No more will arrive. */
    bool awaits_room;    /* Its thread waits for the socket to take more. */
    ny_session *working; /* Between ny_pg_link_begin_work and its end. */
    ny_pg_cause doom, interruption, idle_cause;
    uint64_t idle_deadline, work_deadline, send_deadline, abandoned_deadline; /* Monotonic microseconds, or 0. */

    /* The rest is its thread's. */
    ny_pg_stage stage;
    bool has_declined_tls, has_declined_gss, has_closed_tls, is_cut;
    bool has_idle_limit, was_holding; /* Since the last whole message. */
    ny_tls *tls;
    ny_buffer sealed, input, outgoing;
    size_t held_bytes; /* Of the budget, for a large message that is arriving. */
    ny_buffer greeting_bytes;
    ny_pg_greeting greeting;
    ny_pg_login login;
    ny_pg_conversation *conversation;
};

uint64_t ny_pg_deadline_in(uint64_t delay_ms); /* 0, for none, if the delay is. */

/* link.c. On the loop. The first takes over the socket. */
void ny_pg_link_create(ny_pgwire *port, ny_socket *socket);
void ny_pg_link_check_time(ny_pg_link *link, uint64_t now);
/* From any thread that holds the port's mutex. */
void ny_pg_link_doom(ny_pg_link *link, ny_pg_cause cause);
void ny_pg_link_cancel(ny_pg_link *link);
/* From its thread. The first appends what has arrived; if nothing has, the thread must leave the link alone. */
typedef enum { NY_PG_HAS_INPUT, NY_PG_IS_IDLE, NY_PG_IS_OVER } ny_pg_turn;
ny_pg_turn ny_pg_link_take_input(ny_pg_link *link, ny_buffer *bytes);
NY_MUST_USE bool ny_pg_link_send_raw(ny_pg_link *link, ny_slice bytes);
void ny_pg_link_limit_idleness(ny_pg_link *link, uint64_t limit_ms, ny_pg_cause cause);
void ny_pg_link_release(ny_pg_link *link); /* Its thread's last use of it. */

/* serve.c. The task of a link's thread. */
void ny_pg_link_serve(void *link);

/* port.c */
NY_MUST_USE bool ny_pg_port_admit_session(ny_pg_link *link, ny_pg_error *error);
void ny_pg_port_end_session(ny_pg_link *link); /* Accepts a link that has none. */
void ny_pg_port_cancel(ny_pgwire *port, uint32_t process, uint32_t secret);
void ny_pg_port_add(ny_pg_link *link);    /* On the loop. */
void ny_pg_port_remove(ny_pg_link *link); /* Likewise. */
