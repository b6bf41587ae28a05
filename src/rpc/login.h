/* Both sides of the negotiation that opens a connection: SASL PLAIN, without TLS. No I/O: each step takes the other
 * side's message and appends its answer, if there is one, to `out`. */
#pragma once

#include "rpc/frame.h"

#define NY_RPC_PREAMBLE "hrpc\x09\0\0" /* The version, and two bytes that nobody reads. */
enum { NY_RPC_PREAMBLE_BYTES = 7, NY_USER_BYTES_MAX = 255 };

typedef enum { NY_LOGIN_NEGOTIATING, NY_LOGIN_AUTHENTICATING, NY_LOGIN_AWAITING_CONTEXT, NY_LOGIN_DONE } ny_login_step;

typedef struct {
    ny_login_step step;
    char user[NY_USER_BYTES_MAX + 1];
} ny_login;

/* The server's side starts from all zeros. */
NY_MUST_USE ny_code ny_login_serve(ny_login *login, int32_t call_id, ny_slice message, ny_buffer *out,
                                   ny_status *status);

/* The client's side, with the user set. */
void ny_login_start(ny_login *login, ny_buffer *out);
NY_MUST_USE ny_code ny_login_continue(ny_login *login, ny_slice message, ny_buffer *out, ny_status *status);
