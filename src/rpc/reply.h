/* What a client makes of a frame from a server. No I/O. */
#pragma once

#include "rpc/client.h"
#include "rpc/frame.h"

typedef struct {
    int32_t call_id;
    bool is_error; /* Then the reply's status and error are set. */
    ny_slice message;
} ny_reply_envelope;

/* Reads reply->frame up to its message. After a failure the connection is of no more use. */
NY_MUST_USE ny_code ny_reply_open(ny_rpc_reply *reply, ny_reply_envelope *envelope, ny_status *status);
/* Sets the reply's message, or else its status. */
void ny_reply_decode(ny_rpc_reply *reply, const ny_reply_envelope *envelope, const ProtobufCMessageDescriptor *type);
