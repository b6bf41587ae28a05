#include "auth/pem.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <unistd.h>

#include "auth/authority.h"
#include "auth/private_file.h"
#include "auth/security.h"

enum { FILE_BYTES_MAX = 4 << 20, FIRST_ROOM_BYTES = 64 << 10 };

static BIO *open_bytes(ny_slice bytes) {
    return bytes.size > 0 && bytes.size <= INT_MAX ? BIO_new_mem_buf(bytes.data, (int)bytes.size) : NULL;
}

static bool has_read_to_the_end(void) {
    return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
}

ny_code ny_certificates_decode(ny_slice bytes, ny_certificates **out, ny_status *status) {
    *out = sk_X509_new_null();
    BIO *text = open_bytes(bytes);
    X509 *next = NULL;
    ERR_clear_error();
    while (text && (next = PEM_read_bio_X509(text, NULL, NULL, "")) != NULL) NY_ASSERT(sk_X509_push(*out, next) > 0);
    bool is_sound = text && has_read_to_the_end();
    BIO_free(text);
    if (is_sound && sk_X509_num(*out) == 0 && ny_certificate_decode(bytes, &next, status) == NY_OK)
        NY_ASSERT(sk_X509_push(*out, next) > 0);
    ERR_clear_error();
    if (is_sound && sk_X509_num(*out) > 0) return NY_OK;
    sk_X509_pop_free(*out, X509_free);
    *out = NULL;
    return ny_fail(status, NY_INVALID_ARGUMENT, "these are not certificates in PEM, nor one in DER");
}

ny_code ny_pem_read_file(const char *path, ny_buffer *text, ny_status *status) {
    int file = open(path, O_RDONLY | O_CLOEXEC), error = file < 0 ? errno : 0;
    for (ssize_t size = 1; !error && size != 0;) {
        /* A key fits the first room, so no growth leaves a copy of it behind. */
        uint8_t *room = ny_buffer_reserve(text, text->size ? 1 : FIRST_ROOM_BYTES);
        size = read(file, room, text->capacity - text->size);
        if (size > 0) text->size += (size_t)size;
        if (size < 0 && errno != EINTR) error = errno;
        if (text->size > FILE_BYTES_MAX) error = EFBIG;
    }
    if (file >= 0) close(file);
    return error ? ny_fail(status, NY_IO_ERROR, "cannot read %s: %s", path, strerror(error)) : NY_OK;
}

static void take_text(BIO *memory, ny_buffer *out) {
    char *text = NULL;
    long size = BIO_get_mem_data(memory, &text);
    ny_put_bytes(out, text, (size_t)size);
    BIO_free(memory);
}

void ny_put_certificate_pem(ny_buffer *out, const X509 *certificate) {
    BIO *memory = BIO_new(BIO_s_mem());
    NY_ASSERT(PEM_write_bio_X509(memory, certificate));
    take_text(memory, out);
}

void ny_put_key_pem(ny_buffer *secret, const EVP_PKEY *key) {
    BIO *memory = BIO_new(BIO_s_secmem());
    NY_ASSERT(PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL));
    take_text(memory, secret);
}

void ny_certified_key_free(ny_certified_key *certified) {
    X509_free(certified->certificate);
    sk_X509_pop_free(certified->intermediates, X509_free);
    EVP_PKEY_free(certified->key);
    *certified = (ny_certified_key){0};
}

static ny_code load_chain(const ny_certificate_flags *flags, ny_certified_key *out, ny_status *status) {
    ny_buffer text = {0};
    ny_code code = ny_pem_read_file(flags->certificate_file, &text, status);
    if (code == NY_OK && ny_certificates_decode(ny_buffer_slice(&text), &out->intermediates, status) != NY_OK)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "%s holds no certificate in PEM, or a damaged one",
                       flags->certificate_file);
    if (code == NY_OK) out->certificate = sk_X509_shift(out->intermediates);
    else ny_status_prefix(status, "--%s_certificate_file", flags->port);
    ny_secret_free(&text); /* The key may be in the same file. */
    return code;
}

static ny_code decode_key(const ny_certificate_flags *flags, ny_slice text, EVP_PKEY **out, ny_status *status) {
    char *password_flag = ny_format("%s_private_key_password_cmd", flags->port);
    ny_buffer password = {0};
    ny_code code = *flags->password_command
                       ? ny_password_of_command(password_flag, flags->password_command, &password, status)
                       : NY_OK;
    BIO *memory = code == NY_OK ? open_bytes(text) : NULL;
    /* With no password at all, not even an empty one, OpenSSL would ask at the terminal. */
    if (memory) *out = PEM_read_bio_PrivateKey(memory, NULL, NULL, (void *)ny_buffer_text(&password));
    BIO_free(memory);
    if (code == NY_OK && !*out)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "%s holds no key in PEM, or its password is not what --%s prints",
                       flags->key_file, password_flag);
    ny_secret_free(&password);
    free(password_flag);
    return code;
}

static ny_code load_key(const ny_certificate_flags *flags, ny_certified_key *out, ny_status *status) {
    ny_buffer text = {0};
    ny_code code = ny_private_file_check(flags->key_file, flags->allows_world_readable_key, status);
    if (code != NY_OK) ny_status_prefix(status, "%s", flags->key_file);
    if (code == NY_OK) code = ny_pem_read_file(flags->key_file, &text, status);
    if (code == NY_OK) code = decode_key(flags, ny_buffer_slice(&text), &out->key, status);
    if (code == NY_OK && X509_check_private_key(out->certificate, out->key) != 1)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "%s is not the key of the first certificate in %s", flags->key_file,
                       flags->certificate_file);
    if (code != NY_OK) ny_status_prefix(status, "--%s_private_key_file", flags->port);
    ny_secret_free(&text);
    return code;
}

ny_code ny_certified_key_load(const ny_certificate_flags *flags, ny_certified_key *out, ny_status *status) {
    *out = (ny_certified_key){0};
    if (!*flags->certificate_file || !*flags->key_file)
        return ny_fail(status, NY_INVALID_ARGUMENT, "give both --%s_certificate_file and --%s_private_key_file",
                       flags->port, flags->port);
    ny_code code = load_chain(flags, out, status);
    if (code == NY_OK) code = load_key(flags, out, status);
    ERR_clear_error();
    if (code != NY_OK) ny_certified_key_free(out);
    return code;
}
