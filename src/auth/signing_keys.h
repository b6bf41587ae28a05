/* Filling an ny_token_keys, for whoever keeps a server's keys. */
#pragma once

#include "auth/authority.h"
#include "auth/tokens.h"

typedef struct {
    /* Tokens name their key by it. The catalog's keys count up from 1. Those of a credentials file are negative. */
    int64_t sequence;
    EVP_PKEY *key;
    bool can_sign;
    int64_t active_sec; /* By then every server has it. Earlier it signs only if no other key can. */
    int64_t expires_sec;
} ny_signing_key;

/* Retains the keys, of which later ones are preferred, and forgets every other. */
void ny_token_keys_replace(ny_token_keys *keys, const ny_signing_key *items, size_t count);

/* The key for a token that lasts until then, or NULL. */
const ny_signing_key *ny_signing_key_choose(const ny_signing_key *items, size_t count, int64_t now_sec,
                                            int64_t token_expires_sec);

/* ny_token_sign, for an authentication token. */
NY_MUST_USE ny_code ny_token_sign_authn(ny_token_keys *keys, const char *user, bool is_proven, int64_t now_sec,
                                        int64_t validity_sec, ny_arena *arena, Kudu__Security__SignedTokenPB **out,
                                        ny_status *status);
/* What a token says of itself, unchecked. For its bearer, to show. The caller releases *out. */
NY_MUST_USE ny_code ny_token_parse(ny_slice token_data, const ny_token **out, ny_status *status);
