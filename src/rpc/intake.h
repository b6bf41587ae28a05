/* What a server makes of the bytes of one connection: the preamble, the login, and then requests or packets.
 * No I/O. */
#pragma once

#include "rpc/inbox.h"
#include "rpc/login.h"
#include "rpc/packets.h"

typedef struct {
    const Kudu__Rpc__RequestHeader *header; /* Names a method, and has a call id of 0 or more. */
    ny_slice message;                       /* Empty if the frame was dropped. */
    ny_inbound_frame frame;
    ny_arena arena;
} ny_inbound_request;

typedef struct {
    size_t frame_bytes_max;
    ny_budget *budget;
    size_t request_bytes_max; /* May be set after the init. */
    size_t preamble_bytes;
    ny_inbox inbox;
    ny_login login;
    ny_inbound_request slow_step; /* If it has a header: a step of the login that waits for ny_intake_take_step. */
    ny_packet_sink sink;          /* Set these two after the init, to let the first call open a stream of packets. */
    ny_budget *packet_budget;     /* For those that arrive in pieces. */
    bool has_had_call, carries_packets;
} ny_intake;

void ny_intake_init(ny_intake *intake, size_t frame_bytes_max, ny_budget *budget);
/* After the init, unless security is off. Borrows its arguments. */
void ny_intake_secure(ny_intake *intake, ny_security *security, const char *peer_host, bool is_local);
void ny_intake_destroy(ny_intake *intake);

/* Consumes some input, decrypted if the login has a cipher. If that completes a request, its header is set and the
 * caller owns it. Appends to `out` what the client must be sent, also on failure, after which the connection must end.
 */
NY_MUST_USE ny_code ny_intake_feed(ny_intake *intake, ny_slice *input, ny_inbound_request *request, ny_buffer *out,
                                   ny_status *status);
/* Due before any more input once there is a slow step, and off the event loop. Appends and fails in the same way. */
NY_MUST_USE ny_code ny_intake_take_step(ny_intake *intake, ny_buffer *out, ny_status *status);
void ny_inbound_request_free(ny_inbound_request *request, ny_budget *budget);

/* The last frame of a connection, which tells the client why it ends. */
void ny_intake_put_farewell(const ny_intake *intake, ny_rpc_error error, const char *reason, ny_buffer *out);
