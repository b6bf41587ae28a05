/* Credentials files, which secure a cluster without Kerberos. See docs/formats/keys.md.
 *
 * A cluster's file holds authorities with their keys. Whoever has it is a server, and so an administrator. It has
 * several only during a rotation: all are trusted, servers go by the oldest, which everyone knows, and users are issued
 * by the newest, which outlasts the rest. A user's file is what Kudu's clients export: a token, and whom to trust. */
#pragma once

#include "auth/security.h"
#include "auth/signing_keys.h"

enum { NY_AUTHORITIES_MAX = 8 };

/* All zeros is empty. */
typedef struct {
    NY_ARRAY(ny_authority) authorities;                /* Oldest first. In a user's they have no keys. */
    Kudu__Security__AuthenticationCredentialsPB *user; /* NULL in a cluster's. It has a token or a JWT. */
} ny_credentials;
void ny_credentials_free(ny_credentials *credentials);

/* Of either kind. The caller frees *out, also after a failure. No message quotes the bytes. */
NY_MUST_USE ny_code ny_credentials_decode(ny_slice bytes, ny_credentials *out, ny_status *status);
/* These block. They refuse a file that everyone may read. */
NY_MUST_USE ny_code ny_credentials_read_bytes(const char *path, ny_buffer *secret, ny_status *status);
NY_MUST_USE ny_code ny_credentials_read(const char *path, ny_credentials *out, ny_status *status);
/* Blocks. Durably, and for its owner alone. Unless it `replaces`, an existing file is NY_ALREADY_PRESENT. */
NY_MUST_USE ny_code ny_credentials_write(const char *path, ny_slice bytes, bool replaces, ny_status *status);
/* Blocks. Lets a client trust the file's authorities, and log in by it: as the user, or else as a server. */
NY_MUST_USE ny_code ny_credentials_load_client(const char *path, ny_security *security, ny_status *status);

/* The rest are for a cluster's. */

NY_MUST_USE ny_code ny_credentials_add_authority(ny_credentials *cluster, int64_t now_sec, ny_status *status);
void ny_credentials_retire(ny_credentials *cluster); /* Keeps only the newest authority. */
void ny_credentials_encode(const ny_credentials *cluster, ny_buffer *secret);
/* Makes `keys` honour the tokens of all its authorities, and sign as that one. */
void ny_credentials_fill_keys(const ny_credentials *cluster, size_t signer, ny_token_keys *keys);
int64_t ny_credentials_key_sequence(const X509 *authority); /* By which its tokens name it. */
/* An authentication token from the authority of that number. It lives in the arena. */
NY_MUST_USE ny_code ny_credentials_sign(const ny_credentials *cluster, size_t signer, const char *user, int64_t now_sec,
                                        int64_t validity_sec, ny_arena *arena, Kudu__Security__SignedTokenPB **out,
                                        ny_status *status);
/* Appends a user's file. */
NY_MUST_USE ny_code ny_credentials_issue(const ny_credentials *cluster, const char *user, int64_t now_sec,
                                         int64_t validity_sec, ny_buffer *secret, ny_status *status);
