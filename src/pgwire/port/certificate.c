#include "pgwire/port/certificate.h"

#include <openssl/ssl.h>

ny_code ny_pg_certificate_load(const ny_flags *flags, ny_certified_key *out, ny_status *status) {
    *out = (ny_certified_key){0};
    if (!*flags->sql_certificate_file && !*flags->sql_private_key_file) return NY_OK;
    ny_certificate_flags given = {"sql", flags->sql_certificate_file, flags->sql_private_key_file,
                                  flags->sql_private_key_password_cmd, flags->allow_world_readable_credentials};
    return ny_certified_key_load(&given, out, status);
}

ny_code ny_pg_tls_create(ny_security *security, const ny_certified_key *given, ny_tls **out, ny_status *status) {
    if (ny_tls_create(ny_security_tls(security), true, false, out, status) != NY_OK) return status->code;
    SSL *ssl = ny_tls_native(*out);
    if (ny_security_is_on(security)) SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    if (!given->certificate) return NY_OK;
    SSL_certs_clear(ssl);
    if (SSL_use_cert_and_key(ssl, given->certificate, given->key, given->intermediates, 1)) return NY_OK;
    ny_tls_free(*out);
    *out = NULL;
    return ny_tls_fail(status, NY_RUNTIME_ERROR, "cannot use --sql_certificate_file");
}
