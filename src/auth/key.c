/* Keys and certificates, to and from bytes. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "auth/authority.h"

enum { ENCODED_BYTES_MAX = 64 << 10 };

/* Errors that are left in OpenSSL's queue would be blamed on this thread's next TLS call. */
static ny_code refuse(const char *what, ny_status *status) {
    ERR_clear_error();
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s", what);
}

ny_code ny_key_generate(EVP_PKEY **out, ny_status *status) {
    *out = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    if (*out) return NY_OK;
    ERR_clear_error();
    return ny_fail(status, NY_RUNTIME_ERROR, "OpenSSL cannot make a P-256 key");
}

static bool has_sane_size(ny_slice bytes) {
    return bytes.size > 0 && bytes.size <= ENCODED_BYTES_MAX;
}

/* A point at infinity parses, and can then be neither used nor encoded again. */
static bool is_usable(const EVP_PKEY *key) {
    char group[32] = "";
    return key && EVP_PKEY_get_group_name(key, group, sizeof group, NULL) == 1 &&
           strcmp(group, SN_X9_62_prime256v1) == 0 && i2d_PUBKEY(key, NULL) > 0;
}

ny_code ny_key_decode(ny_slice bytes, bool is_private, EVP_PKEY **out, ny_status *status) {
    *out = NULL;
    const uint8_t *at = bytes.data;
    if (has_sane_size(bytes))
        *out = is_private ? d2i_PrivateKey(EVP_PKEY_EC, NULL, &at, (long)bytes.size)
                          : d2i_PUBKEY(NULL, &at, (long)bytes.size);
    if (is_usable(*out) && at == bytes.data + bytes.size) return NY_OK;
    EVP_PKEY_free(*out);
    *out = NULL;
    return refuse("a key is malformed, or not of the curve P-256", status);
}

ny_code ny_certificate_decode(ny_slice bytes, X509 **out, ny_status *status) {
    const uint8_t *at = bytes.data;
    *out = has_sane_size(bytes) ? d2i_X509(NULL, &at, (long)bytes.size) : NULL;
    if (*out && at == bytes.data + bytes.size) return NY_OK;
    X509_free(*out);
    *out = NULL;
    return refuse("a certificate is malformed", status);
}

static void put_encoded(uint8_t *bytes, int size, ny_buffer *out) {
    NY_ASSERT(size > 0);
    ny_put_bytes(out, bytes, (size_t)size);
    OPENSSL_clear_free(bytes, (size_t)size);
}

void ny_key_encode(const EVP_PKEY *key, bool is_private, ny_buffer *out) {
    uint8_t *bytes = NULL;
    int size = is_private ? i2d_PrivateKey(key, &bytes) : i2d_PUBKEY(key, &bytes);
    put_encoded(bytes, size, out);
}

void ny_certificate_encode(const X509 *certificate, ny_buffer *out) {
    uint8_t *bytes = NULL;
    int size = i2d_X509(certificate, &bytes);
    put_encoded(bytes, size, out);
}

void ny_secret_free(ny_buffer *secret) {
    if (secret->data) OPENSSL_cleanse(secret->data, secret->capacity);
    ny_buffer_free(secret);
}

void ny_key_seal(const EVP_PKEY *key, const char *password, ny_buffer *out) {
    BIO *memory = BIO_new(BIO_s_mem());
    NY_ASSERT(memory != NULL);
    NY_ASSERT(i2d_PKCS8PrivateKey_bio(memory, key, EVP_aes_256_cbc(), password, (int)strlen(password), NULL, NULL));
    char *bytes = NULL;
    long size = BIO_get_mem_data(memory, &bytes);
    ny_put_bytes(out, bytes, (size_t)size);
    BIO_free(memory);
}

ny_code ny_key_unseal(ny_slice bytes, const char *password, EVP_PKEY **out, ny_status *status) {
    BIO *memory = has_sane_size(bytes) ? BIO_new_mem_buf(bytes.data, (int)bytes.size) : NULL;
    *out = memory ? d2i_PKCS8PrivateKey_bio(memory, NULL, NULL, (char *)password) : NULL;
    BIO_free(memory);
    if (is_usable(*out)) return NY_OK;
    EVP_PKEY_free(*out);
    *out = NULL;
    ERR_clear_error();
    return ny_fail(status, NY_NOT_AUTHORIZED, "the password is wrong");
}
