/* A call as its handler sees it. One thread at a time may use it, and any thread may be that one. Each call is ended
 * exactly once, by a reply or a failure, even if its client is gone. That frees the call and all that it lent. */
#pragma once

#include "auth/identity.h"
#include "os/task.h"
#include "proto/rpc_header.pb-c.h"
#include "rpc/error.h"
#include "rpc/message.h"

typedef struct ny_call ny_call;
typedef void ny_rpc_handler(void *context, ny_call *call);

const void *ny_call_request(const ny_call *call); /* Of the method's request type. */
ny_arena *ny_call_arena(ny_call *call);           /* For the handler's state and its reply. */
/* Of the connection, or of the user for whom another server has passed the call on. */
const ny_identity *ny_call_identity(const ny_call *call);
const char *ny_call_user(const ny_call *call);
const char *ny_call_local_host(const ny_call *call); /* The address that the client dialled. */
const char *ny_call_remote_host(const ny_call *call);
uint64_t ny_call_client(const ny_call *call);                          /* A hash of the caller's address and port. */
const Kudu__Rpc__RequestIdPB *ny_call_request_id(const ny_call *call); /* NULL if it has none. */
uint64_t ny_call_deadline_micros(const ny_call *call);                 /* Monotonic; UINT64_MAX if it has none. */

/* Frees the bytes of a request that has been read, for a call that may have to wait long. Its id goes with them. */
void ny_call_forget_request(ny_call *call);

/* Goes on in `handle` on the pool. If by then the deadline has passed, the client is gone or the server is stopping,
 * the call fails instead and `handle` never runs, so `context` must need no clean-up. */
void ny_call_continue_on(ny_call *call, ny_pool *pool, ny_rpc_handler *handle, void *context);

/* These end the call. They never wait, and they borrow their arguments only until they return: the bytes go from where
 * they lie straight to the socket, and only what it cannot take at once is copied. */
void ny_call_reply(ny_call *call, const ProtobufCMessage *reply);
void ny_call_reply_with_sidecars(ny_call *call, const ProtobufCMessage *reply, const ny_slice *sidecars, size_t count);
void ny_call_fail(ny_call *call, ny_rpc_error error, const char *format, ...) NY_PRINTF(3, 4);
