/* Accepts Kudu's clients and hands their calls to services. Its threads are its event loops, whatever the number of
 * connections. docs/rpc.md has the limits. */
#pragma once

#include "auth/security.h"
#include "os/address.h"
#include "rpc/call.h"
#include "rpc/packets.h"
#include "runtime/histogram.h"

typedef struct {
    const char *name;
    const ProtobufCMessageDescriptor *request_type;
    ny_rpc_handler *handle;
    bool on_pool; /* Else it runs on an event loop, where it must be quick, never wait and never touch a disk. */
    ny_audience audience; /* Anyone else is refused before the request is decoded. */
} ny_rpc_method;

#define NY_RPC_FEATURE(number) ((uint64_t)1 << (number))

/* Several services of one port may share a name; their methods and features then add up. */
typedef struct {
    const char *name; /* Such as "kudu.master.MasterService". */
    const ny_rpc_method *methods;
    size_t method_count;
    uint64_t features;          /* NY_RPC_FEATURE bits. A call that requires another is refused. */
    void *context;              /* For the handlers. */
    ny_pool *pool;              /* For the methods that ask for it. */
    bool answers_expired_calls; /* Else they are too busy, and reach no handler. */
    ny_histogram *latencies;    /* Or NULL. For each method: microseconds from a call's arrival to its answer. */
} ny_rpc_service;

/* A zero means the default. */
typedef struct {
    unsigned loop_count;             /* One for every four cores. */
    size_t connections_max;          /* Half the limit on open files, and at most 16,384. More clients wait. */
    size_t secure_logins_max;        /* 256 at once. More clients wait. */
    size_t frame_bytes_max;          /* 50 MiB. */
    size_t request_bytes_max;        /* None. A larger one is not kept, and fails alone. */
    size_t inbound_bytes_max;        /* 256 MiB, for all requests that are arriving or running. One may exceed it. */
    size_t outbound_bytes_max;       /* 256 MiB, for all replies that clients have not taken yet. */
    uint64_t negotiation_timeout_ms; /* 3 s. */
    uint64_t idle_timeout_ms;        /* 65 s. Also the time that one frame may take, in either direction. */
    ny_packet_sink packets;          /* None. Takes other servers' packets from every port, outside the limits above. */
    ny_security *security;           /* One that is off. It outlives the server. */
} ny_rpc_server_options;

typedef struct ny_rpc_server ny_rpc_server;
typedef struct ny_rpc_port ny_rpc_port;

/* `os` is the real one. */
ny_rpc_server *ny_rpc_server_create(ny_os *os, const ny_rpc_server_options *options);

/* Binds the address; port 0 picks a free one. `share_port` sets SO_REUSEPORT, for a port that whoever started this
 * process keeps reserved. Clients wait until ny_rpc_port_serve. The port belongs to the server. */
NY_MUST_USE ny_code ny_rpc_server_listen(ny_rpc_server *server, const ny_address *address, bool share_port,
                                         ny_rpc_port **out, ny_status *status);
const ny_address *ny_rpc_port_address(const ny_rpc_port *port); /* As bound: numeric, and with the real port. */
/* Once. Copies the array; what it points to must outlive the server. */
void ny_rpc_port_serve(ny_rpc_port *port, const ny_rpc_service *services, size_t count);

typedef struct {
    uint64_t accepted, open;    /* Connections. */
    uint64_t too_busy, expired; /* Calls. Those that expired were too busy as well. */
} ny_rpc_counts;
ny_rpc_counts ny_rpc_server_counts(const ny_rpc_server *server);

/* Refuses new calls, waits until those in flight have ended, and closes every connection. So whatever ends calls must
 * still be running. Not from a task. Accepts NULL. */
void ny_rpc_server_free(ny_rpc_server *server);
