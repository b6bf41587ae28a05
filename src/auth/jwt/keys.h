/* The keys of a JWKS (RFC 7517), and the signatures that they check (RFC 7518). */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

enum { NY_JWKS_BYTES_MAX = 1 << 20, NY_JWKS_KEYS_MAX = 256 };

typedef struct ny_jwt_algorithm ny_jwt_algorithm;
const ny_jwt_algorithm *
ny_jwt_algorithm_find(const char *name); /* NULL for one that is not accepted, such as "none". */

/* Immutable, and counted by references. */
typedef struct ny_jwks ny_jwks;

/* Leaves out keys that are not for signatures, are too weak or are of an unknown kind; and secret ones, unless the text
 * `is_secret`. */
NY_MUST_USE ny_code ny_jwks_parse(ny_slice text, bool is_secret, ny_jwks **out, ny_status *status);
ny_jwks *ny_jwks_take(ny_jwks *keys); /* Both accept NULL. */
void ny_jwks_drop(ny_jwks *keys);

typedef struct {
    const ny_jwt_algorithm *algorithm;
    const char *key_id; /* NULL for any key. */
    ny_slice text, signature;
} ny_jwt_signed;

typedef enum { NY_JWKS_SIGNED, NY_JWKS_NO_KEY, NY_JWKS_NOT_SIGNED } ny_jwks_verdict;
ny_jwks_verdict ny_jwks_check(const ny_jwks *keys, const ny_jwt_signed *token);
