/* JSON Web Tokens, checked against the keys that their issuer publishes as a JWKS. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"
#include "runtime/flags.h"

enum { NY_JWT_BYTES_MAX = 64 << 10, NY_JWT_SUBJECT_BYTES_MAX = 255 };

typedef struct {
    const char *file, *url; /* Of the JWKS. One is given; the other is NULL or empty. */
    bool verifies_certificate;
    const char *ca_file;           /* For an https URL; NULL or empty for the system's authorities. */
    const char *issuer, *audience; /* What a token must name; NULL or empty for anything. */
    uint64_t refresh_ms, timeout_ms;
} ny_jwt_settings;

/* Any thread may use it. It has no thread of its own: a check reads the keys again when they are older than
 * `refresh_ms`, or lack the token's key. If that fails, the last good keys stay. */
typedef struct ny_jwt_verifier ny_jwt_verifier;

/* Copies the settings. Reads a file now, but fetches a URL only for the first token. */
NY_MUST_USE ny_code ny_jwt_verifier_create(ny_os *os, const ny_jwt_settings *settings, ny_jwt_verifier **out,
                                           ny_status *status);
/* The same by a server's flags. *out is NULL without --enable_jwt_token_auth. */
NY_MUST_USE ny_code ny_jwt_verifier_of_flags(ny_os *os, const ny_flags *flags, ny_jwt_verifier **out,
                                             ny_status *status);
void ny_jwt_verifier_free(ny_jwt_verifier *verifier); /* Accepts NULL. */

typedef struct {
    char subject[NY_JWT_SUBJECT_BYTES_MAX + 1]; /* The user: not empty, and without control characters. */
} ny_jwt_claims;

/* May wait for the keys for `timeout_ms`, so not on an event loop. NY_NOT_AUTHORIZED for a bad token, with a message
 * that is fit for its sender. NY_SERVICE_UNAVAILABLE if the keys have never been read. */
NY_MUST_USE ny_code ny_jwt_verify(ny_jwt_verifier *verifier, ny_slice token, ny_jwt_claims *claims, ny_status *status);
