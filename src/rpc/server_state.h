/* What the server's files share. A connection's loop does all its reading, watching and closing; any thread may write
 * to it, under its mutex. That is never held while a handler runs. */
#pragma once

#include <sys/queue.h>

#include "os/wait.h"
#include "rpc/inspect.h"
#include "rpc/intake.h"
#include "rpc/outbox.h"
#include "rpc/server.h"

typedef struct ny_connection ny_connection;

/* Only its own thread touches it. */
typedef struct {
    ny_rpc_server *server;
    ny_queue *queue;
    ny_timer *sweep; /* Runs while there are connections. */
    LIST_HEAD(, ny_connection) connections;
    uint64_t close_by_micros; /* 0 until the server stops. */
    ny_event closed;
    uint8_t *scratch, *sealed_scratch;
    uint64_t refusal_hash, warn_of_refusal_micros; /* The last refused login is not told again before then. */
    uint64_t warn_of_packets_micros;               /* No sooner, since their senders keep coming back. */
} ny_rpc_loop;

enum {
    NY_RPC_SCRATCH_BYTES = 64 << 10,         /* Requests are copied out of it, */
    NY_RPC_PACKET_SCRATCH_BYTES = 512 << 10, /* but packets that are whole are used where they lie. */
};

struct ny_rpc_server {
    ny_os *os;
    ny_rpc_server_options options;
    ny_budget inbound, outbound, packets;
    ny_rpc_loop *loops;
    ny_pool *computing_logins, *waiting_logins; /* Apart, so that a silent issuer of JWTs holds up no other login. */
    unsigned next_loop;                         /* The first loop's, which does the accepting. */
    atomic_size_t connection_count;
    atomic_size_t secure_login_count; /* In progress. Each may hold large frames and a handshake, under no budget. */
    atomic_bool stopping;
    ny_counter accepted_count, too_busy_count, expired_count;
    _Atomic uint64_t slow_micros, next_slow_log_micros, unlogged_slow_count;

    ny_mutex mutex; /* Guards the rest. */
    NY_ARRAY(ny_rpc_port *) ports;
    size_t call_count;
    ny_condition no_calls;
};

enum { NY_CALL_SPEEDS = 4 };
typedef struct {
    _Atomic uint64_t next_micros; /* When it may be replaced. */
    ny_call_summary *summary;     /* Or NULL. The server's mutex guards it. */
} ny_call_sample;

struct ny_rpc_port {
    ny_rpc_server *server;
    ny_address address;
    ny_socket *listener;
    ny_timer *resume;
    ny_rpc_service *services;
    size_t service_count;
    ny_call_sample **samples; /* By service, and then by method and speed. */
};

struct ny_connection {
    ny_refs refs; /* The loop's while it is open, one for each call, and one for each posted task. */
    ny_rpc_port *port;
    ny_rpc_loop *loop;
    ny_address local, remote;

    /* The loop's. */
    LIST_ENTRY(ny_connection) link;
    ny_intake intake;
    uint64_t opened_micros, frame_started_micros;
    int32_t highest_call_id;
    bool is_counted_as_login;
    bool is_on_pool;       /* A step of the login runs there, and has the intake meanwhile. */
    ny_buffer early_input; /* What came after that step, decrypted if there was a cipher before it. */

    ny_mutex mutex;    /* Guards the rest, and each use of the cipher. */
    ny_socket *socket; /* NULL once closed. Only the loop changes it. */
    atomic_bool lost;  /* Closed, or about to be: nothing more is sent. */
    ny_outbox outbox;
    ny_buffer gathered; /* Replies that wait for the end of a burst, which counts as a call meanwhile. */
    LIST_HEAD(, ny_call) calls;
    size_t call_count;
    uint64_t active_micros;
};

struct ny_call {
    ny_connection *connection;
    LIST_ENTRY(ny_call) link;
    int32_t id;
    const ny_identity *identity;
    ny_inbound_request inbound;
    ProtobufCMessage *request;
    uint64_t deadline_micros, arrived_micros;
    ny_histogram *latency; /* Or NULL. */
    bool has_expired;
    ny_rpc_handler *next_handler;
    void *next_context;

    const ny_rpc_service *service; /* The loop sets these two, if there is such a method. */
    const ny_rpc_method *method;
    uint64_t started_micros;
    bool is_timed;
    ny_call_timing timing;
};

/* connection.c */
void ny_connection_open(ny_rpc_port *port, ny_rpc_loop *loop, ny_socket *socket);        /* From any thread. */
void ny_connection_send(ny_connection *connection, const ny_slice *parts, size_t count); /* From any thread. */
/* The same for a call's reply, which may wait for the end of the thread's burst. */
void ny_connection_reply(ny_connection *connection, const ny_slice *parts, size_t count);
void ny_connection_release(ny_connection *connection);
void ny_connections_sweep(void *loop); /* Applies the time-outs, and closes connections when the server stops. */

/* caller.c. Sets the call's identity if it names another than its connection's, and checks that against the method. */
NY_MUST_USE ny_code ny_call_authorize(ny_call *call, const ny_rpc_method *method, ny_status *status);

/* inspect.c */
void ny_call_note_end(ny_call *call, const char *outcome, uint64_t now_micros); /* Of one that is timed. */
void ny_rpc_port_make_samples(ny_rpc_port *port);
void ny_rpc_port_free_samples(ny_rpc_port *port);

/* call.c. A server does not stop between these two. */
void ny_rpc_server_count_call(ny_rpc_server *server);
void ny_rpc_server_uncount_call(ny_rpc_server *server);
/* Takes over the request and sees that it is answered. Fails if the connection must end. */
NY_MUST_USE ny_code ny_call_start(ny_connection *connection, ny_inbound_request *request, ny_status *status);
