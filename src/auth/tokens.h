/* Signed tokens: an authentication token says who its bearer is, and an authorization token what that user may do with
 * one table. Nothing here waits, and a signature takes some tens of microseconds, so all of it suits an event loop.
 * Times are seconds since 1970. No message quotes a token. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"
#include "proto/token.pb-c.h"

#define NY_TOKEN_BYTES_MAX NY_MIB

/* The keys that a server checks tokens with and, on a master, signs them with. Any thread may use it. It starts empty,
 * at no cost, and the server keeps it filled, on every master and not only on the leader. */
typedef struct ny_token_keys ny_token_keys;
NY_RETURNS_MEMORY ny_token_keys *ny_token_keys_create(void);
void ny_token_keys_free(ny_token_keys *keys);      /* Accepts NULL. */
bool ny_token_keys_are_known(ny_token_keys *keys); /* Else a login by token must not be chosen. */

typedef enum { NY_AUTHN_TOKEN, NY_AUTHZ_TOKEN } ny_token_kind;

/* A token that has been verified. Immutable, and counted. */
typedef struct {
    const Kudu__Security__TokenPB *contents; /* Its `authn` or `authz` is set, and so is the latter's table id. */
    const char *user;                        /* Not empty. */
    int64_t expires_sec;
} ny_token;
const ny_token *ny_token_retain(const ny_token *token);
void ny_token_release(const ny_token *token); /* Accepts NULL. */

/* The caller releases *out. Good tokens are remembered, so that checking one again costs a hash of its bytes.
 *   NY_NOT_AUTHORIZED: it is missing (`token` may be NULL), malformed, altered, expired or of the other kind. The
 * client should get a new one. NY_SERVICE_UNAVAILABLE: its key has not arrived here yet. The client should wait and
 * send it again. */
NY_MUST_USE ny_code ny_token_verify(ny_token_keys *keys, const Kudu__Security__SignedTokenPB *token, ny_token_kind kind,
                                    int64_t now_sec, const ny_token **out, ny_status *status);

/* `contents` has its expiry, at most the flag's validity from now. *out lives in the arena. NY_SERVICE_UNAVAILABLE
 * while there is no key that lasts that long, as just after a start. */
NY_MUST_USE ny_code ny_token_sign(ny_token_keys *keys, const Kudu__Security__TokenPB *contents, int64_t now_sec,
                                  ny_arena *arena, Kudu__Security__SignedTokenPB **out, ny_status *status);

/* For "Authorization: Bearer": NY_BEARER_PREFIX, by which it is told from a JWT, and the SignedTokenPB in base64. */
#define NY_BEARER_PREFIX "nyala_"
void ny_token_put_bearer(const Kudu__Security__SignedTokenPB *token, ny_buffer *out);
/* As ny_token_verify, for an authentication token in that form. One that rests on SASL PLAIN is refused. */
NY_MUST_USE ny_code ny_token_verify_bearer(ny_token_keys *keys, ny_slice text, int64_t now_sec, const ny_token **out,
                                           ny_status *status);
