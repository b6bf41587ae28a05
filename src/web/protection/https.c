#include "web/protection/https.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <strings.h>

#include "auth/credentials.h"
#include "auth/pem.h"
#include "os/os.h"

enum { VALIDITY_SEC = 824 * 24 * 3600 }; /* The longest that Apple's systems accept. */

static ny_code load_given(const ny_flags *flags, ny_https *out, ny_status *status) {
    ny_certificate_flags files = {"webserver", flags->webserver_certificate_file, flags->webserver_private_key_file,
                                  flags->webserver_private_key_password_cmd, .allows_world_readable_key = true};
    ny_certified_key given;
    if (ny_certified_key_load(&files, &given, status) != NY_OK) return status->code;
    ny_put_certificate_pem(&out->certificate_pem, given.certificate);
    for (int i = 0; i < sk_X509_num(given.intermediates); i++)
        ny_put_certificate_pem(&out->certificate_pem, sk_X509_value(given.intermediates, i));
    ny_put_key_pem(&out->key_pem, given.key);
    ny_certified_key_free(&given);
    return NY_OK;
}

/* Any certificate of that authority is a server's, so its key must never leave this process. */
static ny_code issue(const char *credentials_path, const char *const *hosts, size_t host_count, ny_https *out,
                     ny_status *status) {
    ny_certificate_spec spec = {
        .user = "nyala web pages", .hosts = hosts, .host_count = host_count, .validity_sec = VALIDITY_SEC};
    int64_t now_sec = ny_os_wall_micros(ny_os_real()) / 1000000;
    ny_credentials cluster = {0};
    X509 *certificate = NULL;
    EVP_PKEY *key = NULL;
    ny_code code = ny_credentials_read(credentials_path, &cluster, status);
    if (code == NY_OK && cluster.user)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "%s holds a user's credentials, and a server needs the cluster's",
                       credentials_path);
    if (code == NY_OK) code = ny_key_generate(&key, status);
    if (code == NY_OK)
        code = ny_certificate_issue(&cluster.authorities.items[0], key, &spec, now_sec, &certificate, status);
    if (code == NY_OK) {
        ny_put_certificate_pem(&out->certificate_pem, certificate);
        ny_put_key_pem(&out->key_pem, key);
    }
    EVP_PKEY_free(key);
    X509_free(certificate);
    ny_credentials_free(&cluster);
    return code;
}

/* Under TLS 1.2, only with ECDHE, which is all that is offered. */
static bool allows(const SSL_CTX *context, int cipher, int key_exchange) {
    const STACK_OF(SSL_CIPHER) *suites = SSL_CTX_get_ciphers(context);
    for (int i = 0; i < sk_SSL_CIPHER_num(suites); i++) {
        const SSL_CIPHER *suite = sk_SSL_CIPHER_value(suites, i);
        if (SSL_CIPHER_get_cipher_nid(suite) == cipher && SSL_CIPHER_get_kx_nid(suite) == key_exchange) return true;
    }
    return false;
}

/* The flags are in OpenSSL's terms. GnuTLS has one list for both versions, so it gets what both flags allow. */
static ny_code put_ciphers(const ny_flags *flags, bool has_tls_12, ny_buffer *out, ny_status *status) {
    static const struct {
        int id;
        const char *name;
    } ciphers[] = {{NID_aes_128_gcm, "AES-128-GCM"},
                   {NID_aes_256_gcm, "AES-256-GCM"},
                   {NID_chacha20_poly1305, "CHACHA20-POLY1305"}};
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    bool is_valid =
        context && (!*flags->webserver_tls_ciphers || SSL_CTX_set_cipher_list(context, flags->webserver_tls_ciphers)) &&
        (!*flags->webserver_tls_ciphersuites || SSL_CTX_set_ciphersuites(context, flags->webserver_tls_ciphersuites));
    size_t empty_size = out->size;
    for (size_t i = 0; is_valid && i < NY_COUNT(ciphers); i++)
        if (allows(context, ciphers[i].id, NID_kx_any) && (!has_tls_12 || allows(context, ciphers[i].id, NID_kx_ecdhe)))
            ny_put_format(out, ":+%s", ciphers[i].name);
    SSL_CTX_free(context);
    if (out->size > empty_size) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "--webserver_tls_ciphers (with ECDHE) and --webserver_tls_ciphersuites must both allow one of "
                   "AES-128-GCM, AES-256-GCM and ChaCha20-Poly1305");
}

/* Kudu's names for the older versions are taken, and mean 1.2. */
static ny_code put_priorities(const ny_flags *flags, ny_buffer *out, ny_status *status) {
    static const char *const versions[] = {"TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"};
    size_t least = 0;
    while (least < NY_COUNT(versions) && strcasecmp(versions[least], flags->webserver_tls_min_protocol) != 0) least++;
    if (least == NY_COUNT(versions))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--webserver_tls_min_protocol must be TLSv1.2 or TLSv1.3, not '%.200s'",
                       flags->webserver_tls_min_protocol);
    bool has_tls_12 = least + 1 < NY_COUNT(versions);
    ny_put_format(out, "NORMAL:-VERS-ALL:+VERS-TLS1.3%s:-KX-ALL:+ECDHE-ECDSA:+ECDHE-RSA:-CIPHER-ALL",
                  has_tls_12 ? ":+VERS-TLS1.2" : "");
    return put_ciphers(flags, has_tls_12, out, status);
}

ny_code ny_https_load(const ny_flags *flags, const char *const *hosts, size_t host_count, ny_https *out,
                      ny_status *status) {
    *out = (ny_https){0};
    bool is_given = *flags->webserver_certificate_file || *flags->webserver_private_key_file;
    if (!is_given && !*flags->credentials) return NY_OK;
    ny_code code =
        is_given ? load_given(flags, out, status) : issue(flags->credentials, hosts, host_count, out, status);
    if (code == NY_OK) code = put_priorities(flags, &out->priorities, status);
    ERR_clear_error();
    return code;
}

void ny_https_free(ny_https *https) {
    ny_buffer_free(&https->certificate_pem);
    ny_secret_free(&https->key_pem);
    ny_buffer_free(&https->priorities);
}
