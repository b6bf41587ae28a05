/* What one process, a server or a client, demands of its connections and can prove on them. Any thread may use it. A
 * change applies to the logins that start after it. Nothing of OpenSSL is set up until a certificate or TLS is used. */
#pragma once

#include <openssl/types.h>

#include "auth/identity.h"
#include "auth/jwt.h"
#include "auth/kerberos.h"
#include "auth/tokens.h"
#include "runtime/flags.h"

typedef struct ny_security ny_security;

#define NY_CREDENTIALS_SERVICE_USER "nyala" /* What the holders of a cluster's credentials are called. */

typedef enum { NY_OPTIONAL, NY_REQUIRED, NY_DISABLED } ny_demand;

/* All zeros, with the defaults that NULL texts stand for, is a client that follows its server. */
typedef struct {
    bool is_on; /* For a server. If not, it offers only SASL PLAIN, and everyone may do everything. */
    ny_demand authentication, encryption; /* A client that requires the first never logs in with SASL PLAIN. */
    bool encrypts_loopback;
    bool has_credentials;                 /* A server's, by the flag. */
    const char *user;                     /* The name to claim with SASL PLAIN; the process's by default. */
    const char *user_acl, *superuser_acl; /* As the flags of these names, and so are the rest. */
    const char *trusted_subnets;
    const char *tls_min_protocol, *tls_ciphers, *tls_ciphersuites, *tls_excluded_protocols;
} ny_security_settings;

/* A server's, with the keytab, the JWKS and the certificates that its flags name. May wait for the KDC. */
NY_MUST_USE ny_code ny_security_of_flags(ny_os *os, ny_flags *flags, ny_security **out, ny_status *status);
/* Copies the settings. */
NY_MUST_USE ny_code ny_security_create(const ny_security_settings *settings, ny_security **out, ny_status *status);
NY_RETURNS_MEMORY ny_security *ny_security_create_default(void); /* From all zeros. */
void ny_security_free(ny_security *security);                    /* After all that use it. Accepts NULL. */

bool ny_security_is_on(const ny_security *security);
const ny_security_settings *ny_security_settings_of(const ny_security *security); /* No text is NULL. */

/* The audiences that a user who logged in so belongs to. */
ny_audience ny_security_audiences(ny_security *security, const char *user, ny_login_kind how);
bool ny_security_trusts_host(const ny_security *security, const char *numeric_host); /* By --trusted_subnets. */

/* Who this process is: by its keytab, its given certificate, or else the name that it claims. */
ny_identity ny_security_self(ny_security *security);

/* Adds certificates, one in DER or any number in PEM, to those that a peer's may lead to. */
NY_MUST_USE ny_code ny_security_trust(ny_security *security, ny_slice authorities, ny_status *status);
/* Replaces the cluster's own authorities, which certify only servers. It takes references. */
void ny_security_trust_cluster(ny_security *security, X509 *const *authorities, size_t count);
bool ny_security_trusted(ny_security *security, size_t index, ny_buffer *der); /* Appends; false past the last. */
/* Takes references. The certificate must lead to a trusted authority. Until this is called, a server uses one that it
 * signs itself, and so accepts only SASL. */
NY_MUST_USE ny_code ny_security_set_certificate(ny_security *security, X509 *certificate, EVP_PKEY *key,
                                                ny_status *status);
bool ny_security_has_certificate(ny_security *security);       /* One that was set, and has not expired. */
bool ny_security_has_given_certificate(ny_security *security); /* By --rpc_certificate_file: do not replace it. */

ny_token_keys *ny_security_token_keys(ny_security *security); /* Never NULL. */

/* Runs a flag's command, split at spaces and without a shell, and appends the first line that it prints. Blocks. */
NY_MUST_USE ny_code ny_password_of_command(const char *flag_name, const char *command, ny_buffer *password,
                                           ny_status *status);

/* These two setters take over their argument, once. The getters return NULL until then. A keytab's login also sets who
 * this process is. */
void ny_security_set_kerberos(ny_security *security, ny_kerberos *kerberos);
ny_kerberos *ny_security_kerberos(ny_security *security);
void ny_security_set_jwt_verifier(ny_security *security, ny_jwt_verifier *verifier);
ny_jwt_verifier *ny_security_jwt_verifier(ny_security *security);

/* What a client shows, but only to a server whose certificate leads to a trusted authority. Kudu's order of preference
 * is certificate, token, JWT, Kerberos, PLAIN. Setters copy, and an empty slice removes; getters append. */
void ny_security_set_token(ny_security *security, ny_slice signed_token);
bool ny_security_token(ny_security *security, ny_buffer *out);
void ny_security_set_jwt(ny_security *security, ny_slice jwt);
bool ny_security_jwt(ny_security *security, ny_buffer *out);
