/* Who a client is, by what the server already trusts. No socket is touched here. */
#pragma once

#include "auth/tls.h"
#include "pgwire/message.h"

typedef enum { NY_PG_ADMITTED, NY_PG_ASKED_FOR_PASSWORD, NY_PG_ASKED_FOR_TICKET } ny_pg_login_step;

/* The caller fills in the first four. */
typedef struct {
    ny_security *security;
    const char *peer_host;
    const ny_tls *tls; /* Or NULL. */
    const ny_pg_greeting *greeting;
    ny_pg_login_step step;
    ny_identity identity; /* Once admitted. */
} ny_pg_login;

/* Whether anybody who can reach the port from a trusted subnet is taken at their word. */
bool ny_pg_takes_claims(ny_security *security);

/* These append to `out` what the client is to be sent. A failure is the end of the connection. The second takes the
 * client's answer, and may wait for the keys of JWTs. */
NY_MUST_USE bool ny_pg_login_begin(ny_pg_login *login, ny_buffer *out, ny_pg_error *error);
NY_MUST_USE bool ny_pg_login_continue(ny_pg_login *login, const ny_pg_frame *frame, ny_buffer *out, ny_pg_error *error);
