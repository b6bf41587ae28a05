/* Both sides of the negotiation that opens a connection: the offers, TLS, and one of five ways to log in. No I/O: each
 * step takes the other side's message and appends its answer, if there is one, to `out`. One thread at a time. */
#pragma once

#include "auth/tls.h"
#include "os/address.h"
#include "rpc/frame.h"

#define NY_RPC_PREAMBLE "hrpc\x09\0\0" /* The version, and two bytes that nobody reads. */
enum { NY_RPC_PREAMBLE_BYTES = 7, NY_LOGIN_NONCE_BYTES = 16 };

typedef enum {
    NY_LOGIN_NEGOTIATING,
    NY_LOGIN_HANDSHAKING,
    NY_LOGIN_AUTHENTICATING,
    NY_LOGIN_AWAITING_CONTEXT,
    NY_LOGIN_DONE,
} ny_login_step;

/* Set the first three fields, and the rest to zero. */
typedef struct {
    ny_security *security; /* On a server, NULL stands for one that is off. */
    const char *peer_host; /* On a server the client's address; on a client the name that it dialled. Borrowed. */
    bool is_local;         /* No byte of the connection leaves the machine. */

    ny_login_step step;
    ny_login_kind way;    /* PLAIN stands for SASL, until a mechanism is chosen. */
    unsigned offered;     /* On a client: bit n for the way n. */
    bool will_encrypt;    /* Else TLS, if any, only authenticates. */
    ny_identity identity; /* The client's, as the server has found it. */
    ny_rpc_error refusal; /* After a failure, if a particular error is due. */
    ny_tls *tls;
    ny_gssapi *gssapi;
    uint8_t nonce[NY_LOGIN_NONCE_BYTES];
} ny_login;

void ny_login_destroy(ny_login *login); /* The step and the identity stay readable. */
bool ny_connection_is_local(const ny_address *local, const ny_address *remote);

/* Not NULL from the end of the handshake on, if all that follows it is encrypted. */
static inline ny_tls *ny_login_cipher(const ny_login *login) {
    return login->will_encrypt && login->step > NY_LOGIN_HANDSHAKING ? login->tls : NULL;
}

/* The server's side. The caller encrypts an answer if there was a cipher before the step. */
NY_MUST_USE ny_code ny_login_serve(ny_login *login, int32_t call_id, ny_slice message, ny_buffer *out,
                                   ny_status *status);
typedef enum {
    NY_STEP_IS_QUICK,
    NY_STEP_COMPUTES, /* These two are not for an event loop. */
    NY_STEP_MAY_WAIT,
} ny_step_cost;
ny_step_cost ny_login_cost_of_serving(const ny_login *login);

/* The client's side. It encrypts what it appends where that is due. */
void ny_login_start(ny_login *login, ny_buffer *out);
NY_MUST_USE ny_code ny_login_continue(ny_login *login, ny_slice message, ny_buffer *out, ny_status *status);
bool ny_login_continues_quickly(const ny_login *login, ny_slice message);
