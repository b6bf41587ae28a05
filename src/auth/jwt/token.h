/* The parts of one JWT (RFC 7519). Failures are NY_NOT_AUTHORIZED, and never quote the token. */
#pragma once

#include "auth/jwt.h"
#include "auth/jwt/keys.h"

typedef struct {
    ny_jwt_signed proof;
    struct json_t *header, *claims;
    ny_buffer signature;
} ny_jwt;

/* Borrows `text`. Free the token whatever comes of it. */
NY_MUST_USE ny_code ny_jwt_parse(ny_slice text, ny_jwt *out, ny_status *status);
void ny_jwt_free(ny_jwt *token);

/* For a token whose signature is good. An empty issuer or audience asks for nothing. */
NY_MUST_USE ny_code ny_jwt_check_claims(const ny_jwt *token, const char *issuer, const char *audience,
                                        int64_t wall_micros, ny_jwt_claims *out, ny_status *status);
