#include "auth/keyring.h"

#include <openssl/err.h>
#include <openssl/x509.h>

#include "base/envelope.h"

#define MAGIC "NYKR"
enum {
    FORMAT = 1,
    TURNS_MAX = 60,  /* In a token's life. Turns are lengthened to keep to that, which bounds the ring. */
    KEYS_MAX = 1024, /* Reached only if flags or the clock change all the time. */
    KEY_BYTES_MIN = 33,
};
enum { PRIVATE_ABSENT, PRIVATE_BARE, PRIVATE_SEALED };

void ny_keyring_free(ny_keyring *ring) {
    ny_authority_free(&ring->authority);
    for (size_t i = 0; i < ring->keys.count; i++) EVP_PKEY_free(ring->keys.items[i].key);
    free(ring->keys.items);
    *ring = (ny_keyring){0};
}

static int64_t turn_sec(const ny_keyring_terms *terms) {
    return NY_MAX(terms->rotation_sec, terms->token_sec / TURNS_MAX + 1);
}

/* Whether a key is to be added, and then from when it signs. */
static bool lacks_key(const ny_keyring *ring, const ny_keyring_terms *terms, int64_t now_sec, int64_t *active_sec) {
    const ny_signing_key *signer =
        ny_signing_key_choose(ring->keys.items, ring->keys.count, now_sec, now_sec + terms->token_sec);
    *active_sec = now_sec;
    if (!signer) return true;
    /* One that is due later than this dates from longer turns, or from a clock that was ahead. */
    int64_t turn = turn_sec(terms), newest_sec = ring->keys.items[ring->keys.count - 1].active_sec;
    *active_sec = now_sec + (NY_PLANTED("key_signs_at_once") ? 0 : turn);
    return newest_sec <= now_sec || newest_sec > now_sec + 2 * turn;
}

static bool is_authority_due(const ny_keyring *ring, int64_t now_sec) {
    return !ring->authority.certificate || ny_certificate_is_due(ring->authority.certificate, now_sec);
}

bool ny_keyring_is_due(const ny_keyring *ring, const ny_keyring_terms *terms, int64_t now_sec) {
    int64_t active_sec = 0;
    return ring->has_bare_keys || is_authority_due(ring, now_sec) || lacks_key(ring, terms, now_sec, &active_sec);
}

/* It outlasts its own turn by another, in which the masters may have no leader, and then by its last token. */
static ny_code add_key(ny_keyring *ring, const ny_keyring_terms *terms, int64_t active_sec, ny_status *status) {
    ny_signing_key added = {.sequence = ring->keys.count ? ring->keys.items[ring->keys.count - 1].sequence + 1 : 1,
                            .can_sign = true,
                            .active_sec = active_sec,
                            .expires_sec = active_sec + 2 * turn_sec(terms) + terms->token_sec};
    ny_code code = ny_key_generate(&added.key, status);
    if (code == NY_OK) NY_PUSH(ring->keys, added);
    return code;
}

static void drop_expired_keys(ny_keyring *ring, int64_t now_sec) {
    size_t kept = 0;
    for (size_t i = 0; i < ring->keys.count; i++) {
        ny_signing_key key = ring->keys.items[i];
        size_t later = ring->keys.count - i - 1;
        if (later > 0 && (key.expires_sec < now_sec || later >= KEYS_MAX)) EVP_PKEY_free(key.key);
        else ring->keys.items[kept++] = key;
    }
    ring->keys.count = kept;
}

ny_code ny_keyring_advance(ny_keyring *ring, const ny_keyring_terms *terms, int64_t now_sec, ny_status *status) {
    ny_code code = NY_OK;
    if (!ring->authority.certificate)
        code = ny_authority_create(now_sec, terms->authority_sec, &ring->authority, status);
    else if (is_authority_due(ring, now_sec))
        code = ny_authority_renew(&ring->authority, now_sec, terms->authority_sec, status);
    int64_t active_sec = 0;
    for (int added = 0; code == NY_OK && added < 2 && lacks_key(ring, terms, now_sec, &active_sec); added++)
        code = add_key(ring, terms, active_sec, status);
    drop_expired_keys(ring, now_sec);
    /* The time keeps it rising even if a forced change of masters has lost the last revision. */
    ring->revision = NY_MAX(ring->revision + 1, (uint64_t)now_sec);
    ring->has_bare_keys = false;
    return code;
}

static void put_key(const EVP_PKEY *key, const char *password, ny_buffer *out) {
    ny_buffer bytes = {0};
    if (password && *password) ny_key_seal(key, password, &bytes);
    else ny_key_encode(key, password != NULL, &bytes);
    ny_put_u8(out, !password ? PRIVATE_ABSENT : *password ? PRIVATE_SEALED : PRIVATE_BARE);
    ny_put_sized(out, ny_buffer_slice(&bytes));
    ny_secret_free(&bytes);
}

void ny_keyring_encode(const ny_keyring *ring, const ny_keyring_passwords *passwords, ny_buffer *empty) {
    ny_envelope_begin(empty, MAGIC, FORMAT);
    ny_put_u64(empty, ring->revision);
    ny_buffer certificate = {0};
    ny_certificate_encode(ring->authority.certificate, &certificate);
    ny_put_sized(empty, ny_buffer_slice(&certificate));
    ny_buffer_free(&certificate);
    if (passwords) put_key(ring->authority.key, passwords->authority, empty);
    ny_put_u32(empty, (uint32_t)ring->keys.count);
    for (size_t i = 0; i < ring->keys.count; i++) {
        const ny_signing_key *key = &ring->keys.items[i];
        ny_put_u64(empty, (uint64_t)key->sequence);
        ny_put_u64(empty, (uint64_t)key->active_sec);
        ny_put_u64(empty, (uint64_t)key->expires_sec);
        put_key(key->key, passwords ? passwords->signing : NULL, empty);
    }
    ny_envelope_end(empty);
}

static ny_code malformed(ny_status *status) {
    ERR_clear_error();
    return ny_fail(status, NY_CORRUPTION, "it is malformed");
}

static ny_code read_key(ny_reader *reader, const char *password, const char *flag, ny_keyring *ring, EVP_PKEY **out,
                        ny_status *status) {
    uint8_t form = ny_read_u8(reader);
    ny_slice bytes = ny_read_sized(reader);
    if (reader->failed || form > PRIVATE_SEALED || (form == PRIVATE_ABSENT) != !password) return malformed(status);
    if (!password || form == PRIVATE_BARE) {
        if (password && *password) ring->has_bare_keys = true;
        return ny_key_decode(bytes, password != NULL, out, status);
    }
    if (*password && ny_key_unseal(bytes, password, out, status) == NY_OK) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "a key is stored under a password that --%s does not give", flag);
}

static ny_code read_authority(ny_reader *reader, const ny_keyring_passwords *passwords, ny_keyring *ring,
                              ny_status *status) {
    ny_authority *authority = &ring->authority;
    ny_code code = ny_certificate_decode(ny_read_sized(reader), &authority->certificate, status);
    if (code != NY_OK || !passwords) return code;
    code = read_key(reader, passwords->authority, "ipki_private_key_password_cmd", ring, &authority->key, status);
    if (code == NY_OK && X509_check_private_key(authority->certificate, authority->key) != 1) return malformed(status);
    return code;
}

static ny_code read_signing_keys(ny_reader *reader, const char *password, ny_keyring *ring, ny_status *status) {
    uint32_t count = ny_read_count(reader, KEY_BYTES_MIN);
    if (count == 0 || count > KEYS_MAX) return malformed(status);
    for (int64_t last = 0; ring->keys.count < count;) {
        ny_signing_key key = {.can_sign = password != NULL};
        key.sequence = (int64_t)ny_read_u64(reader);
        key.active_sec = (int64_t)ny_read_u64(reader);
        key.expires_sec = (int64_t)ny_read_u64(reader);
        if (key.sequence <= last || key.sequence > INT64_MAX / 2) return malformed(status);
        ny_code code = read_key(reader, password, "tsk_private_key_password_cmd", ring, &key.key, status);
        if (code != NY_OK) return code;
        NY_PUSH(ring->keys, key);
        last = key.sequence;
    }
    return reader->rest.size == 0 ? NY_OK : malformed(status);
}

ny_code ny_keyring_decode(ny_slice bytes, const ny_keyring_passwords *passwords, ny_keyring *out, ny_status *status) {
    *out = (ny_keyring){0};
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(bytes, MAGIC, FORMAT, &version, &reader.rest, status);
    out->revision = ny_read_u64(&reader);
    if (code == NY_OK) code = read_authority(&reader, passwords, out, status);
    if (code == NY_OK) code = read_signing_keys(&reader, passwords ? passwords->signing : NULL, out, status);
    if (code != NY_OK) ny_status_prefix(status, "the cluster's keyring");
    return code;
}

uint64_t ny_keyring_peek_revision(ny_slice bytes) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_status ignored;
    if (ny_envelope_open(bytes, MAGIC, FORMAT, &version, &reader.rest, &ignored) != NY_OK) return UINT64_MAX;
    return ny_read_u64(&reader);
}
