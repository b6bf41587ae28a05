#include "pgwire/port/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "auth/authority.h"
#include "auth/private_file.h"

struct ny_pg_certificate {
    X509 *certificate;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

static ny_code read_chain(const char *path, ny_pg_certificate *self, ny_status *status) {
    BIO *file = BIO_new_file(path, "r");
    self->chain = sk_X509_new_null();
    for (X509 *next; file && (next = PEM_read_bio_X509(file, NULL, NULL, "")) != NULL;)
        NY_ASSERT(sk_X509_push(self->chain, next) > 0);
    BIO_free(file);
    self->certificate = sk_X509_shift(self->chain);
    if (self->certificate) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--sql_certificate_file: %s cannot be read as certificates in PEM",
                   path);
}

static ny_code read_key(const ny_flags *flags, ny_pg_certificate *self, ny_status *status) {
    const char *path = flags->sql_private_key_file, *command = flags->sql_private_key_password_cmd;
    ny_buffer password = {0};
    ny_code code = ny_private_file_check(path, flags->allow_world_readable_credentials, status);
    if (code == NY_OK && *command)
        code = ny_password_of_command("sql_private_key_password_cmd", command, &password, status);
    BIO *file = code == NY_OK ? BIO_new_file(path, "r") : NULL;
    if (file) self->key = PEM_read_bio_PrivateKey(file, NULL, NULL, (void *)ny_buffer_text(&password));
    BIO_free(file);
    ny_secret_free(&password);
    if (code == NY_OK && !self->key)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "it holds no key in PEM, or its password is wrong or missing");
    if (code == NY_OK && X509_check_private_key(self->certificate, self->key) != 1)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "it is not the key of %s", flags->sql_certificate_file);
    if (code != NY_OK) ny_status_prefix(status, "--sql_private_key_file: %s", path);
    return code;
}

ny_code ny_pg_certificate_load(const ny_flags *flags, ny_pg_certificate **out, ny_status *status) {
    *out = NULL;
    if (!*flags->sql_certificate_file && !*flags->sql_private_key_file) return NY_OK;
    if (!*flags->sql_certificate_file || !*flags->sql_private_key_file)
        return ny_fail(status, NY_INVALID_ARGUMENT, "give both --sql_certificate_file and --sql_private_key_file");
    ny_pg_certificate *self = NY_NEW(ny_pg_certificate);
    ny_code code = read_chain(flags->sql_certificate_file, self, status);
    if (code == NY_OK) code = read_key(flags, self, status);
    ERR_clear_error();
    if (code == NY_OK) *out = self;
    else ny_pg_certificate_free(self);
    return code;
}

void ny_pg_certificate_free(ny_pg_certificate *self) {
    if (!self) return;
    X509_free(self->certificate);
    sk_X509_pop_free(self->chain, X509_free);
    EVP_PKEY_free(self->key);
    free(self);
}

ny_code ny_pg_tls_create(ny_security *security, const ny_pg_certificate *given, ny_tls **out, ny_status *status) {
    if (ny_tls_create(ny_security_tls(security), true, false, out, status) != NY_OK) return status->code;
    SSL *ssl = ny_tls_native(*out);
    if (ny_security_is_on(security)) SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    if (!given) return NY_OK;
    SSL_certs_clear(ssl);
    if (SSL_use_cert_and_key(ssl, given->certificate, given->key, given->chain, 1)) return NY_OK;
    ny_tls_free(*out);
    *out = NULL;
    return ny_tls_fail(status, NY_RUNTIME_ERROR, "cannot use --sql_certificate_file");
}
