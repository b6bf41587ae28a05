/* Calls to Kudu or Nyala servers, pipelined over one connection to each. Any thread may call. Nothing is sent twice:
 * retrying is for the caller, who knows what is safe. */
#pragma once

#include "auth/security.h"
#include "os/address.h"
#include "os/os.h"
#include "proto/rpc_header.pb-c.h"
#include "rpc/error.h"
#include "rpc/message.h"

enum { NY_MASTER_PORT = 7051, NY_TABLET_SERVER_PORT = 7050 };

typedef struct ny_rpc_client ny_rpc_client;
typedef struct ny_rpc_peer ny_rpc_peer;

/* `os` is the real one. `security` outlives the client; NULL stands for the default one. Has one thread from the first
 * call on, and up to two more once a server asks for TLS or Kerberos. */
ny_rpc_client *ny_rpc_client_create(ny_os *os, ny_security *security);
/* Calls in flight, and any that their callbacks send, fail with NY_ABORTED. Not from a task. Accepts NULL. */
void ny_rpc_client_free(ny_rpc_client *client);

/* The client's one peer for that address. It connects when a call needs it to, also after a failure. The first time,
 * a host name is looked up, which may wait: so not on an event loop. */
NY_MUST_USE ny_code ny_rpc_client_peer(ny_rpc_client *client, const ny_address *address, ny_rpc_peer **out,
                                       ny_status *status);

/* All borrowed only until ny_rpc_send returns. */
typedef struct {
    const char *service, *method;
    const ProtobufCMessage *message;
    const ProtobufCMessageDescriptor *reply_type;
    uint64_t timeout_ms;                      /* Above 0. Connecting counts. */
    uint64_t features;                        /* Bit n requires the service's feature n. */
    const Kudu__Rpc__RequestIdPB *request_id; /* Or NULL. */
    const ny_identity *on_behalf_of;          /* Or NULL. Only one of the servers may name another user. */
    /* The thread may let others run first, so that their requests share its write to the socket. It is no task, and the
     * client outlives ny_rpc_send whatever becomes of the call. */
    bool may_await_company;
} ny_rpc_request;

typedef struct {
    /* NY_NETWORK_ERROR or NY_TIMED_OUT: the call may have run. NY_SERVICE_UNAVAILABLE: it did not; wait and retry.
     * NY_NOT_SUPPORTED: the server lacks the method or a feature. NY_NOT_AUTHORIZED: the login, the caller or a
     * token is refused, and `error` says which. NY_CORRUPTION: the reply makes no sense. NY_REMOTE_ERROR: any other
     * refusal. */
    ny_status status;
    ny_rpc_error error; /* What the server said, if it refused the call. */
    ny_login_kind how;  /* How the connection that carried an answer had logged in. */
    void *message;      /* Of the reply type, if the status is NY_OK. It may hold an error of the method's own. */
    const ny_slice *sidecars;
    size_t sidecar_count;
    ny_arena arena; /* These two hold the rest. */
    ny_buffer frame;
} ny_rpc_reply;
void ny_rpc_reply_free(ny_rpc_reply *reply); /* Accepts NULL. */

/* Runs once, on the client's event loop and never inside ny_rpc_send. It must not wait, may send, and owns the reply.
 */
typedef void ny_rpc_done_fn(void *context, ny_rpc_reply *reply);
void ny_rpc_send(ny_rpc_peer *peer, const ny_rpc_request *request, ny_rpc_done_fn *done, void *context);

/* Sends and waits, so not from a task. The caller owns the reply, which is never NULL. */
NY_RETURNS_MEMORY ny_rpc_reply *ny_rpc_call(ny_rpc_peer *peer, const ny_rpc_request *request);
