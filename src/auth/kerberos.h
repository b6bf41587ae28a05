/* Kerberos logins, and the exchanges that prove them: SASL GSSAPI for RPC and SPNEGO for HTTP. Nothing here touches a
 * connection or the process's environment. Whatever a peer sent wrong is NY_NOT_AUTHORIZED. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"
#include "runtime/flags.h"

enum { NY_KERBEROS_NAME_BYTES_MAX = 255, NY_KERBEROS_TOKEN_BYTES_MAX = 128 << 10 };

typedef struct {
    char principal[NY_KERBEROS_NAME_BYTES_MAX + 1]; /* alice@EXAMPLE.COM */
    char user[NY_KERBEROS_NAME_BYTES_MAX + 1];      /* By auth_to_local, or else the principal's first part. */
} ny_kerberos_name;

/* A login. Any thread may use it, and it outlives its exchanges. */
typedef struct ny_kerberos ny_kerberos;

typedef struct {
    const char *keytab_file;
    const char *principal; /* SERVICE/HOST[@REALM], where _HOST is this machine's full name. */
    bool uses_auth_to_local;
    bool allows_world_readable_keytab;
} ny_keytab_settings;

/* A server's. It asks the KDC for a ticket now, and for a new one whenever it needs one that is half spent. A KDC that
 * refuses is an error; one that is out of reach is only a warning. */
NY_MUST_USE ny_code ny_kerberos_open_keytab(const ny_keytab_settings *settings, ny_kerberos **out, ny_status *status);
/* The same by a server's flags. *out is NULL without --keytab_file. */
NY_MUST_USE ny_code ny_kerberos_of_flags(const ny_flags *flags, ny_kerberos **out, ny_status *status);
/* A client's: whatever the user's ticket cache holds at each exchange. Costs nothing until then. `service` is the first
 * part of the servers' principals, usually "kudu". */
NY_RETURNS_MEMORY ny_kerberos *ny_kerberos_open_cache(const char *service);
void ny_kerberos_free(ny_kerberos *kerberos); /* Accepts NULL. */

const ny_kerberos_name *ny_kerberos_own_name(const ny_kerberos *kerberos); /* Empty texts unless from a keytab. */
/* Whether there is a keytab, or an unexpired ticket in the cache. Reads files. */
bool ny_kerberos_can_log_in(ny_kerberos *kerberos);

/* One side of one SASL GSSAPI exchange, with mutual authentication and integrity. One thread at a time. */
typedef struct ny_gssapi ny_gssapi;

/* The client's side: appends the token of SASL_INITIATE. `host` is the server's name as it was dialled. This call may
 * wait for the KDC and the DNS, so not on an event loop. NY_NETWORK_ERROR if the KDC is out of reach. */
NY_MUST_USE ny_code ny_gssapi_initiate(ny_kerberos *kerberos, const char *host, ny_gssapi **out, ny_buffer *token,
                                       ny_status *status);
/* The server's side, for a login from a keytab. Give the token of SASL_INITIATE to the first step. */
NY_MUST_USE ny_code ny_gssapi_accept(ny_kerberos *kerberos, ny_gssapi **out, ny_status *status);
void ny_gssapi_free(ny_gssapi *exchange); /* Accepts NULL. */

/* Takes the other side's token and appends the answer, which may be empty. Never waits for the network. A server sends
 * SASL_CHALLENGE until it is done, and then SASL_SUCCESS. A client answers every challenge with SASL_RESPONSE, and must
 * refuse a SASL_SUCCESS that comes before it is done. After a failure, every call fails. */
NY_MUST_USE ny_code ny_gssapi_step(ny_gssapi *exchange, ny_slice token, ny_buffer *answer, ny_status *status);
bool ny_gssapi_is_done(const ny_gssapi *exchange);
const ny_kerberos_name *ny_gssapi_client(const ny_gssapi *exchange); /* On a server that is done. */

/* Once done, for channel bindings and the nonce. Wrapped bytes start with their big-endian length, as on the wire. */
NY_MUST_USE ny_code ny_gssapi_wrap(ny_gssapi *exchange, ny_slice plain, ny_buffer *wrapped, ny_status *status);
/* Fails unless the other side wrapped exactly `expected`. */
NY_MUST_USE ny_code ny_gssapi_check_wrapped(ny_gssapi *exchange, ny_slice wrapped, ny_slice expected,
                                            ny_status *status);

/* Checks a bare GSSAPI token, as PostgreSQL's clients send it, in one round. The ticket is for the login's own service
 * or for `other_service`, whose keys are in its keytab. Appends the answer, if any. Reads files. */
NY_MUST_USE ny_code ny_kerberos_accept_ticket(ny_kerberos *kerberos, const char *other_service, ny_slice token,
                                              ny_kerberos_name *client, ny_buffer *answer, ny_status *status);

/* Checks the base64 that follows "Authorization: Negotiate " against the HTTP/ keys of a keytab. Appends to `answer`
 * the base64 for "WWW-Authenticate: Negotiate ", if any. Reads files, but never waits for the network. */
NY_MUST_USE ny_code ny_spnego_accept(const char *keytab_file, bool uses_auth_to_local, const char *token,
                                     ny_kerberos_name *client, ny_buffer *answer, ny_status *status);
/* Appends such base64 for HTTP/`host`. May wait for the KDC. */
NY_MUST_USE ny_code ny_spnego_initiate(ny_kerberos *kerberos, const char *host, ny_buffer *token, ny_status *status);
