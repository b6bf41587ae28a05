/* A client logs in with a credentials file. */
#include <openssl/x509.h>

#include "auth/credentials.h"

/* Longer than any command runs. The certificate never leaves the process, and its key is made anew each time. */
#define CERTIFICATE_SEC (INT64_C(10) * 365 * 24 * 3600)

static ny_code act_as_cluster(const ny_credentials *cluster, int64_t now_sec, ny_security *security,
                              ny_status *status) {
    X509 *trusted[NY_AUTHORITIES_MAX], *certificate = NULL;
    for (size_t i = 0; i < cluster->authorities.count; i++) trusted[i] = cluster->authorities.items[i].certificate;
    ny_security_trust_cluster(security, trusted, cluster->authorities.count);
    EVP_PKEY *key = NULL;
    ny_certificate_spec spec = {.user = NY_CREDENTIALS_SERVICE_USER, .validity_sec = CERTIFICATE_SEC};
    ny_code code = ny_key_generate(&key, status);
    if (code == NY_OK)
        code = ny_certificate_issue(cluster->authorities.items, key, &spec, now_sec, &certificate, status);
    if (code == NY_OK) code = ny_security_set_certificate(security, certificate, key, status);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return code;
}

static ny_code act_as_user(const Kudu__Security__AuthenticationCredentialsPB *user, ny_security *security,
                           ny_status *status) {
    for (size_t i = 0; i < user->n_ca_cert_ders; i++) {
        ny_slice authority = {user->ca_cert_ders[i].data, user->ca_cert_ders[i].len};
        if (ny_security_trust(security, authority, status) != NY_OK) return status->code;
    }
    if (user->jwt) ny_security_set_jwt(security, (ny_slice){user->jwt->jwt_data.data, user->jwt->jwt_data.len});
    if (!user->authn_token) return NY_OK;
    ny_buffer token = {0};
    size_t size = kudu__security__signed_token_pb__get_packed_size(user->authn_token);
    kudu__security__signed_token_pb__pack(user->authn_token, ny_buffer_extend(&token, size));
    ny_security_set_token(security, ny_buffer_slice(&token));
    ny_secret_free(&token);
    return NY_OK;
}

ny_code ny_credentials_load_client(const char *path, ny_security *security, ny_status *status) {
    int64_t now_sec = ny_os_wall_micros(ny_os_real()) / 1000000;
    ny_credentials credentials;
    ny_code code = ny_credentials_read(path, &credentials, status);
    if (code == NY_OK) {
        code = credentials.user ? act_as_user(credentials.user, security, status)
                                : act_as_cluster(&credentials, now_sec, security, status);
        if (code != NY_OK) ny_status_prefix(status, "credentials %s", path);
    }
    ny_credentials_free(&credentials);
    return code;
}
