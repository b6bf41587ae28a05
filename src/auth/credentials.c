#include "auth/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "auth/user_name.h"

#define HEADING "Nyala cluster credentials, format "
#define FIRST_LINE HEADING "1\n"
#define LAST_LINE "End of the credentials\n"
#define AUTHORITY_VALIDITY_SEC (INT64_C(20) * 365 * 24 * 3600)
enum { TRUSTED_MAX = 256 };

void ny_credentials_free(ny_credentials *credentials) {
    for (size_t i = 0; i < credentials->authorities.count; i++) ny_authority_free(&credentials->authorities.items[i]);
    free(credentials->authorities.items);
    if (credentials->user) kudu__security__authentication_credentials_pb__free_unpacked(credentials->user, NULL);
    *credentials = (ny_credentials){0};
}

static bool starts_with(ny_slice bytes, const char *text) {
    return ny_slice_equal((ny_slice){bytes.data, NY_MIN(bytes.size, strlen(text))}, ny_slice_of(text));
}

/* Appends the bytes of the next PEM block, if it has that label. */
static bool read_block(BIO *text, const char *label, ny_buffer *out) {
    char *name = NULL, *headers = NULL;
    uint8_t *bytes = NULL;
    long size = 0;
    bool is_read = PEM_read_bio(text, &name, &headers, &bytes, &size) == 1 && strcmp(name, label) == 0;
    if (is_read) ny_put_bytes(out, bytes, (size_t)size);
    OPENSSL_free(name);
    OPENSSL_free(headers);
    OPENSSL_clear_free(bytes, (size_t)size);
    return is_read;
}

/* Its signature, and the match of its key, stand for a checksum. */
static bool is_whole(const ny_authority *authority) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(authority->key, NULL);
    bool is_pair = context && EVP_PKEY_pairwise_check(context) == 1;
    EVP_PKEY_CTX_free(context);
    return is_pair && X509_check_private_key(authority->certificate, authority->key) == 1 &&
           X509_verify(authority->certificate, authority->key) == 1 && X509_check_ca(authority->certificate) == 1;
}

static bool read_authority(BIO *text, ny_authority *out) {
    ny_buffer certificate = {0}, key = {0};
    ny_status ignored;
    bool is_read = read_block(text, PEM_STRING_X509, &certificate) && read_block(text, PEM_STRING_ECPRIVATEKEY, &key) &&
                   ny_certificate_decode(ny_buffer_slice(&certificate), &out->certificate, &ignored) == NY_OK &&
                   ny_key_decode(ny_buffer_slice(&key), true, &out->key, &ignored) == NY_OK && is_whole(out);
    ny_buffer_free(&certificate);
    ny_secret_free(&key);
    ERR_clear_error();
    return is_read;
}

/* The last line tells a whole file from one that is being copied, and so lacks its newest authority. */
static ny_code decode_cluster(ny_slice bytes, ny_credentials *out, ny_status *status) {
    if (!starts_with(bytes, FIRST_LINE))
        return ny_fail(status, NY_NOT_SUPPORTED, "its format is unknown to this build, which reads format 1");
    while (bytes.data[bytes.size - 1] == '\n') bytes.size--;
    size_t last_bytes = strlen(LAST_LINE) - 1;
    bool is_sound = memcmp(bytes.data + bytes.size - last_bytes, LAST_LINE, last_bytes) == 0;
    BIO *text = BIO_new_mem_buf(bytes.data, (int)(bytes.size - last_bytes));
    NY_ASSERT(text != NULL);
    while (is_sound && BIO_pending(text) > 0) {
        NY_PUSH(out->authorities, (ny_authority){0});
        is_sound = out->authorities.count <= NY_AUTHORITIES_MAX &&
                   read_authority(text, &out->authorities.items[out->authorities.count - 1]);
    }
    BIO_free(text);
    return is_sound && out->authorities.count > 0 ? NY_OK
                                                  : ny_fail(status, NY_CORRUPTION, "it is damaged or cut short");
}

static ny_code decode_user(ny_slice bytes, ny_credentials *out, ny_status *status) {
    const Kudu__Security__AuthenticationCredentialsPB *user = out->user =
        kudu__security__authentication_credentials_pb__unpack(NULL, bytes.size, bytes.data);
    if (!user || (!user->authn_token && !user->jwt) || user->n_ca_cert_ders == 0 || user->n_ca_cert_ders > TRUSTED_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "it holds neither a cluster's credentials nor a user's; 'nyala credentials' makes both");
    for (size_t i = 0; i < user->n_ca_cert_ders; i++) {
        X509 *trusted = NULL;
        ny_code code =
            ny_certificate_decode((ny_slice){user->ca_cert_ders[i].data, user->ca_cert_ders[i].len}, &trusted, status);
        if (code != NY_OK) return code;
        NY_PUSH(out->authorities, (ny_authority){.certificate = trusted});
    }
    return NY_OK;
}

ny_code ny_credentials_decode(ny_slice bytes, ny_credentials *out, ny_status *status) {
    *out = (ny_credentials){0};
    return starts_with(bytes, HEADING) ? decode_cluster(bytes, out, status) : decode_user(bytes, out, status);
}

void ny_credentials_encode(const ny_credentials *cluster, ny_buffer *secret) {
    BIO *text = BIO_new(BIO_s_mem());
    NY_ASSERT(text != NULL);
    for (size_t i = 0; i < cluster->authorities.count; i++) {
        const ny_authority *authority = &cluster->authorities.items[i];
        NY_ASSERT(PEM_write_bio_X509(text, authority->certificate) == 1);
        NY_ASSERT(PEM_write_bio_PrivateKey_traditional(text, authority->key, NULL, NULL, 0, NULL, NULL) == 1);
    }
    char *bytes = NULL;
    long size = BIO_get_mem_data(text, &bytes);
    ny_put_text(secret, FIRST_LINE "Keep this secret: whoever has it can read and change everything.\n");
    ny_put_bytes(secret, bytes, (size_t)size);
    ny_put_text(secret, LAST_LINE);
    BIO_free(text);
}

ny_code ny_credentials_add_authority(ny_credentials *cluster, int64_t now_sec, ny_status *status) {
    if (cluster->authorities.count == NY_AUTHORITIES_MAX)
        return ny_fail(status, NY_ILLEGAL_STATE, "it has %d authorities, which is the limit; retire the older ones",
                       NY_AUTHORITIES_MAX);
    ny_authority added;
    ny_code code = ny_authority_create(now_sec, AUTHORITY_VALIDITY_SEC, &added, status);
    if (code == NY_OK) NY_PUSH(cluster->authorities, added);
    return code;
}

void ny_credentials_retire(ny_credentials *cluster) {
    ny_authority *items = cluster->authorities.items;
    size_t newest = cluster->authorities.count - 1;
    for (size_t i = 0; i < newest; i++) ny_authority_free(&items[i]);
    items[0] = items[newest];
    cluster->authorities.count = 1;
}

int64_t ny_credentials_key_sequence(const X509 *authority) {
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    if (X509_pubkey_digest(authority, EVP_sha256(), digest, NULL) != 1) ERR_clear_error();
    uint64_t first = ny_read_u64(&(ny_reader){.rest = {digest, sizeof digest}});
    return -1 - (int64_t)(first >> 1);
}

void ny_credentials_fill_keys(const ny_credentials *cluster, size_t signer, ny_token_keys *keys) {
    ny_signing_key items[NY_AUTHORITIES_MAX];
    for (size_t i = 0; i < cluster->authorities.count; i++) {
        const ny_authority *authority = &cluster->authorities.items[i];
        items[i] = (ny_signing_key){.sequence = ny_credentials_key_sequence(authority->certificate),
                                    .key = authority->key,
                                    .can_sign = i == signer,
                                    .expires_sec = ny_certificate_expiry_sec(authority->certificate)};
    }
    ny_token_keys_replace(keys, items, cluster->authorities.count);
}

/* Lists of users have commas between them, and "*" in one is everybody. */
static ny_code check_user(const char *user, ny_status *status) {
    if (!ny_is_user_name(ny_slice_of(user)) || strpbrk(user, " ,*{}"))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "a user's name is 1 to %d bytes of UTF-8, without spaces, control characters or any of ,*{}",
                       NY_USER_BYTES_MAX);
    if (strcmp(user, NY_CREDENTIALS_SERVICE_USER) == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the name '%s' is kept for the cluster's own credentials", user);
    return NY_OK;
}

static void encode_user(const ny_credentials *cluster, const char *user, Kudu__Security__SignedTokenPB *token,
                        ny_buffer *secret) {
    ny_buffer encoded[NY_AUTHORITIES_MAX] = {0};
    ProtobufCBinaryData trusted[NY_AUTHORITIES_MAX];
    Kudu__Security__AuthenticationCredentialsPB file = KUDU__SECURITY__AUTHENTICATION_CREDENTIALS_PB__INIT;
    file.authn_token = token;
    file.has_real_user = true;
    file.real_user = (ProtobufCBinaryData){strlen(user), (uint8_t *)user};
    file.ca_cert_ders = trusted;
    file.n_ca_cert_ders = cluster->authorities.count;
    for (size_t i = 0; i < file.n_ca_cert_ders; i++) {
        ny_certificate_encode(cluster->authorities.items[i].certificate, &encoded[i]);
        trusted[i] = (ProtobufCBinaryData){encoded[i].size, encoded[i].data};
    }
    size_t size = kudu__security__authentication_credentials_pb__get_packed_size(&file);
    kudu__security__authentication_credentials_pb__pack(&file, ny_buffer_extend(secret, size));
    for (size_t i = 0; i < file.n_ca_cert_ders; i++) ny_buffer_free(&encoded[i]);
}

ny_code ny_credentials_sign(const ny_credentials *cluster, size_t signer, const char *user, int64_t now_sec,
                            int64_t validity_sec, ny_arena *arena, Kudu__Security__SignedTokenPB **out,
                            ny_status *status) {
    if (validity_sec > ny_certificate_expiry_sec(cluster->authorities.items[signer].certificate) - now_sec)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the cluster's credentials expire before that; ask for less, or rotate them first");
    ny_token_keys *keys = ny_token_keys_create();
    ny_credentials_fill_keys(cluster, signer, keys);
    ny_code code = ny_token_sign_authn(keys, user, true, now_sec, validity_sec, arena, out, status);
    ny_token_keys_free(keys);
    return code;
}

ny_code ny_credentials_issue(const ny_credentials *cluster, const char *user, int64_t now_sec, int64_t validity_sec,
                             ny_buffer *secret, ny_status *status) {
    ny_arena arena = {0};
    Kudu__Security__SignedTokenPB *token = NULL;
    size_t newest = cluster->authorities.count - 1;
    ny_code code = check_user(user, status);
    if (code == NY_OK) code = ny_credentials_sign(cluster, newest, user, now_sec, validity_sec, &arena, &token, status);
    if (code == NY_OK) encode_user(cluster, user, token, secret);
    ny_arena_free(&arena);
    return code;
}
