/* What a server makes of the bytes of one connection: the preamble, the login, and then requests or packets.
 * No I/O. */
#pragma once

#include "rpc/inbox.h"
#include "rpc/login.h"
#include "rpc/packets.h"

typedef struct {
    size_t frame_bytes_max;
    ny_budget *budget;
    size_t request_bytes_max; /* May be set after the init. */
    size_t preamble_bytes;
    ny_inbox inbox;
    ny_login login;
    ny_packet_sink sink;      /* Set these two after the init, to let the first call open a stream of packets. */
    ny_budget *packet_budget; /* For those that arrive in pieces. */
    bool has_had_call, carries_packets;
} ny_intake;

typedef struct {
    const Kudu__Rpc__RequestHeader *header; /* Names a method, and has a call id of 0 or more. */
    ny_slice message;                       /* Empty if the frame was dropped. */
    ny_inbound_frame frame;
    ny_arena arena;
} ny_inbound_request;

void ny_intake_init(ny_intake *intake, size_t frame_bytes_max, ny_budget *budget);
void ny_intake_destroy(ny_intake *intake); /* The login stays readable. */

/* Consumes some input. If that completes a request, its header is set and the caller owns it. Appends to `out` what
 * the client must be sent, also on failure, after which the connection must end. */
NY_MUST_USE ny_code ny_intake_feed(ny_intake *intake, ny_slice *input, ny_inbound_request *request, ny_buffer *out,
                                   ny_status *status);
void ny_inbound_request_free(ny_inbound_request *request, ny_budget *budget);

/* The last frame of a connection, which tells the client why it ends. */
void ny_intake_put_farewell(const ny_intake *intake, ny_rpc_error error, const char *reason, ny_buffer *out);
