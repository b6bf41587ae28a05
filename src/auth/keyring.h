/* What the masters of a cluster without a credentials file keep in their catalog: a certificate authority, and the keys
 * that sign tokens in turn. No I/O. See docs/formats/keys.md. */
#pragma once

#include "auth/signing_keys.h"

/* All zeros is empty. A tablet server's has no private key. */
typedef struct {
    uint64_t revision; /* Rises with each change. */
    ny_authority authority;
    NY_ARRAY(ny_signing_key) keys; /* By sequence. The newest is never dropped, so no number is used twice. */
    bool has_bare_keys;            /* As it was decoded, a key lacked the password that it should have. */
} ny_keyring;
void ny_keyring_free(ny_keyring *ring);

typedef struct {
    int64_t authority_sec; /* How long the authority's certificate lasts. */
    int64_t rotation_sec;  /* How long each key signs. */
    int64_t token_sec;     /* How long any token lasts, at most. */
} ny_keyring_terms;

/* Whether ny_keyring_advance would change it. */
bool ny_keyring_is_due(const ny_keyring *ring, const ny_keyring_terms *terms, int64_t now_sec);
/* Makes what is missing, renews the authority, drops expired keys, and adds each key one turn before it signs. After a
 * failure the ring is good only to be freed. */
NY_MUST_USE ny_code ny_keyring_advance(ny_keyring *ring, const ny_keyring_terms *terms, int64_t now_sec,
                                       ny_status *status);

/* Each is empty if those keys are stored bare. */
typedef struct {
    const char *authority, *signing;
} ny_keyring_passwords;

/* With NULL for the passwords, both leave out the private keys. The caller frees *out, also after a failure. */
void ny_keyring_encode(const ny_keyring *ring, const ny_keyring_passwords *passwords, ny_buffer *empty);
NY_MUST_USE ny_code ny_keyring_decode(ny_slice bytes, const ny_keyring_passwords *passwords, ny_keyring *out,
                                      ny_status *status);
uint64_t ny_keyring_peek_revision(ny_slice bytes); /* Cheap. UINT64_MAX if they are bad, so that decoding says why. */
