/* What all TLS connections of a process share: the protocols, the trusted authorities and its own certificate. Any
 * thread may use it. security.h describes the functions that it passes on. */
#pragma once

#include "auth/pem.h"
#include "auth/security.h"

typedef struct ny_tls_context ny_tls_context;

NY_RETURNS_MEMORY ny_tls_context *ny_tls_context_create(const ny_security_settings *settings); /* Borrows them. */
void ny_tls_context_free(ny_tls_context *context);
ny_tls_context *ny_security_tls(ny_security *security);
/* Fails for protocols or ciphers that cannot work. Sets OpenSSL up only if ciphers are named. */
NY_MUST_USE ny_code ny_tls_context_check(ny_tls_context *context, ny_status *status);

NY_MUST_USE ny_code ny_tls_context_trust(ny_tls_context *context, ny_slice authorities, ny_status *status);
void ny_tls_context_trust_cluster(ny_tls_context *context, X509 *const *authorities, size_t count);
bool ny_tls_context_trusted(ny_tls_context *context, size_t index, ny_buffer *der);
bool ny_tls_context_is_cluster_authority(ny_tls_context *context, const X509 *authority);

NY_MUST_USE ny_code ny_tls_context_set_certificate(ny_tls_context *context, X509 *certificate, EVP_PKEY *key,
                                                   ny_status *status);
/* The same with a chain. It takes `given` over, even if it fails. */
NY_MUST_USE ny_code ny_tls_context_take_certificate(ny_tls_context *context, ny_certified_key given, ny_status *status);

typedef struct {
    bool has_authorities;
    bool has_certificate;             /* One that an authority has signed, and that has not expired. */
    char user[NY_USER_BYTES_MAX + 1]; /* Whom that names, or empty. */
} ny_tls_facts;
ny_tls_facts ny_tls_context_facts(ny_tls_context *context);

/* The caller frees *out. A server without a certificate gets one that it signs itself. */
NY_MUST_USE ny_code ny_tls_context_connect(ny_tls_context *context, bool is_server, SSL **out, ny_status *status);

/* Its subject's one UID, or empty. */
void ny_certificate_user(const X509 *certificate, char user[NY_USER_BYTES_MAX + 1]);
/* Sets the status to `what` and OpenSSL's reason, which it then forgets. Returns `code`. */
ny_code ny_tls_fail(ny_status *status, ny_code code, const char *what);
