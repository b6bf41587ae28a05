/* Tokens, keyrings, credentials and messages about keys. An input is taken whole, or else bends a good sample, and gets
 * past signatures and checksums by being given new ones. */
#include <openssl/err.h>
#include <openssl/evp.h>

#include "auth/credentials.h"
#include "auth/key_message.h"
#include "auth/keyring.h"
#include "base/envelope.h"

enum { NOW_SEC = 1800000000, ENVELOPE_HEAD_BYTES = 8, CHECKSUM_BYTES = 8 };
enum { TOKEN, CONTENTS, BEARER, PUBLIC_RING, WHOLE_RING, CLUSTER_FILE, USER_FILE, MESSAGE, KIND_COUNT };

static const ny_keyring_terms terms = {.authority_sec = 100000, .rotation_sec = 100, .token_sec = 300};
static const ny_keyring_passwords no_passwords = {"", ""};
static ny_buffer samples[KIND_COUNT];
static ny_token_keys *keys;

static void make_samples(void) {
    ny_status status;
    ny_arena arena = {0};
    ny_keyring ring = {0};
    ny_credentials cluster = {0};
    Kudu__Security__SignedTokenPB *token = NULL;
    keys = ny_token_keys_create();
    NY_ASSERT(ny_keyring_advance(&ring, &terms, NOW_SEC, &status) == NY_OK);
    ny_token_keys_replace(keys, ring.keys.items, ring.keys.count);
    NY_ASSERT(ny_token_sign_authn(keys, "alice", true, NOW_SEC, 10, &arena, &token, &status) == NY_OK);
    protobuf_c_message_pack(&token->base,
                            ny_buffer_extend(&samples[TOKEN], protobuf_c_message_get_packed_size(&token->base)));
    ny_put_bytes(&samples[CONTENTS], token->token_data.data, token->token_data.len);
    ny_token_put_bearer(token, &samples[BEARER]);
    ny_keyring_encode(&ring, NULL, &samples[PUBLIC_RING]);
    ny_keyring_encode(&ring, &no_passwords, &samples[WHOLE_RING]);
    NY_ASSERT(ny_credentials_add_authority(&cluster, NOW_SEC, &status) == NY_OK);
    ny_credentials_encode(&cluster, &samples[CLUSTER_FILE]);
    NY_ASSERT(ny_credentials_issue(&cluster, "alice", NOW_SEC, 10, &samples[USER_FILE], &status) == NY_OK);
    ny_buffer key = {0};
    ny_key_encode(ring.authority.key, false, &key);
    ny_key_message ask = {.kind = NY_KEYS_ASK, .ask = {1, false, ny_buffer_slice(&key), {"host", "::1"}, 2}};
    ny_key_message_encode(&ask, &samples[MESSAGE]);
    ny_buffer_free(&key);
    ny_credentials_free(&cluster);
    ny_keyring_free(&ring);
    ny_arena_free(&arena);
}

/* Nothing but what was signed may pass. */
static void judge(ny_code code, const ny_token *token) {
    NY_ASSERT(code != NY_OK || (strcmp(token->user, "alice") == 0 && token->expires_sec == NOW_SEC + 10));
    ny_token_release(token);
}

static void try_token(int kind, ny_slice bytes) {
    ny_status status;
    const ny_token *token = NULL;
    if (kind == CONTENTS) {
        if (ny_token_parse(bytes, &token, &status) == NY_OK) NY_ASSERT(*token->user);
        ny_token_release(token);
    } else if (kind == BEARER) {
        ny_code code = ny_token_verify_bearer(keys, bytes, NOW_SEC, &token, &status);
        judge(code, token);
    } else {
        Kudu__Security__SignedTokenPB *wire = kudu__security__signed_token_pb__unpack(NULL, bytes.size, bytes.data);
        ny_code code = ny_token_verify(keys, wire, NY_AUTHN_TOKEN, NOW_SEC, &token, &status);
        judge(code, token);
        if (wire) kudu__security__signed_token_pb__free_unpacked(wire, NULL);
    }
}

static void try_ring(const ny_keyring_passwords *passwords, ny_buffer *bytes) {
    if (bytes->size >= ENVELOPE_HEAD_BYTES + CHECKSUM_BYTES) {
        bytes->size -= CHECKSUM_BYTES;
        ny_envelope_end(bytes);
    }
    ny_status status;
    ny_keyring ring;
    ny_buffer again = {0};
    if (ny_keyring_decode(ny_buffer_slice(bytes), passwords, &ring, &status) == NY_OK &&
        (!passwords || ny_keyring_advance(&ring, &terms, NOW_SEC + 150, &status) == NY_OK))
        ny_keyring_encode(&ring, passwords, &again);
    ny_buffer_free(&again);
    ny_keyring_free(&ring);
}

static void try_file(ny_slice bytes) {
    ny_status status;
    ny_credentials credentials;
    ny_buffer out = {0};
    if (ny_credentials_decode(bytes, &credentials, &status) == NY_OK && !credentials.user &&
        ny_credentials_issue(&credentials, "bob", NOW_SEC, 10, &out, &status) == NY_OK)
        ny_credentials_encode(&credentials, &out);
    ny_buffer_free(&out);
    ny_credentials_free(&credentials);
}

static void try_message(ny_slice bytes) {
    ny_status status;
    ny_arena arena = {0};
    ny_buffer again = {0};
    ny_key_message message;
    if (ny_key_message_decode(bytes, &arena, &message, &status) == NY_OK) {
        ny_key_message_encode(&message, &again);
        NY_ASSERT(ny_slice_equal(ny_buffer_slice(&again), bytes));
        EVP_PKEY *key = NULL;
        if (message.kind == NY_KEYS_ASK && ny_key_decode(message.ask.key, false, &key, &status) == NY_OK)
            ny_key_encode(key, false, &again);
        EVP_PKEY_free(key);
    }
    ny_buffer_free(&again);
    ny_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!keys) make_samples();
    ny_reader input = {.rest = {data, size}};
    uint8_t choice = ny_read_u8(&input);
    int kind = choice % KIND_COUNT;
    ny_slice start = choice & 128 ? input.rest : ny_buffer_slice(&samples[kind]);
    if (start.size == 0) return 0;
    ny_buffer bytes = {0};
    ny_put_bytes(&bytes, start.data, start.size);
    while (!(choice & 128) && input.rest.size >= 3) {
        size_t at = ny_read_u16(&input) % bytes.size;
        bytes.data[at] = ny_read_u8(&input);
    }
    if (!(choice & 128) && input.rest.size == 2) bytes.size = ny_read_u16(&input) % bytes.size;
    if (kind <= BEARER) try_token(kind, ny_buffer_slice(&bytes));
    else if (kind <= WHOLE_RING) try_ring(kind == WHOLE_RING ? &no_passwords : NULL, &bytes);
    else if (kind <= USER_FILE) try_file(ny_buffer_slice(&bytes));
    else try_message(ny_buffer_slice(&bytes));
    ny_buffer_free(&bytes);
    ERR_clear_error();
    return 0;
}
