/* A cluster's certificate authority, and the keys and certificates of its servers. Keys are P-256, so nothing here
 * takes a millisecond once OpenSSL is set up. All bytes are DER, and times are seconds since 1970.
 *
 * Only servers get certificates: users have tokens. A server's certificate is for both ends of a connection, and names
 * the service's user in its subject's UID, as Kudu's do. */
#pragma once

#include <openssl/types.h>

#include "base/bytes.h"
#include "base/status.h"

/* The caller frees what these give, with EVP_PKEY_free or X509_free. Malformed bytes are NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_key_generate(EVP_PKEY **out, ny_status *status);
NY_MUST_USE ny_code ny_key_decode(ny_slice bytes, bool is_private, EVP_PKEY **out, ny_status *status);
NY_MUST_USE ny_code ny_certificate_decode(ny_slice bytes, X509 **out, ny_status *status);
/* These append. */
void ny_key_encode(const EVP_PKEY *key, bool is_private, ny_buffer *out);
void ny_certificate_encode(const X509 *certificate, ny_buffer *out);
void ny_secret_free(ny_buffer *secret); /* Overwrites it first. */

/* A private key under a password, as encrypted PKCS #8. These two take some milliseconds. A wrong password is
 * NY_NOT_AUTHORIZED. */
void ny_key_seal(const EVP_PKEY *key, const char *password, ny_buffer *out);
NY_MUST_USE ny_code ny_key_unseal(ny_slice bytes, const char *password, EVP_PKEY **out, ny_status *status);

/* All zeros is none. */
typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
} ny_authority;
NY_MUST_USE ny_code ny_authority_create(int64_t now_sec, int64_t validity_sec, ny_authority *out, ny_status *status);
/* Gives it a later certificate. What it has issued stays good under both. */
NY_MUST_USE ny_code ny_authority_renew(ny_authority *authority, int64_t now_sec, int64_t validity_sec,
                                       ny_status *status);
void ny_authority_free(ny_authority *authority);

typedef struct {
    const char *user;
    const char *const *hosts; /* Names or numeric addresses, for clients that check them, such as browsers. */
    size_t host_count;
    int64_t validity_sec; /* It ends no later than the authority's own. */
} ny_certificate_spec;
/* Certifies the public half of `key`. With no authority (NULL), the key signs its own certificate. */
NY_MUST_USE ny_code ny_certificate_issue(const ny_authority *authority, EVP_PKEY *key, const ny_certificate_spec *spec,
                                         int64_t now_sec, X509 **out, ny_status *status);
int64_t ny_certificate_expiry_sec(const X509 *certificate);
/* Half its life is over, or it has yet to begin, as after the clock was set back. */
bool ny_certificate_is_due(const X509 *certificate, int64_t now_sec);
