/* A signature is ECDSA with SHA-256 over PURPOSE and the token's bytes, which are parsed only once it has held. */
#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include "auth/signing_keys.h"
#include "base/hash.h"
#include "os/lock.h"

/* An authority's key may sign both tokens and certificates, and no certificate begins with this. */
#define PURPOSE "Nyala token 1:"

enum { SIGNATURE_BYTES_MAX = 80, CACHE_SETS = 256, CACHE_WAYS = 4, CACHE_BYTES_MAX = 4 << 20 };

typedef struct {
    ny_token token; /* First, so that the one can be had from the other. */
    ny_refs refs;
    uint64_t hash;
    int64_t sequence, key_expires_sec;
    size_t data_bytes, signature_bytes;
    uint8_t bytes[]; /* The data, then the signature. */
} known_token;

struct ny_token_keys {
    ny_mutex mutex; /* Guards the rest. */
    NY_ARRAY(ny_signing_key) items;
    uint64_t generation;
    known_token **cache; /* NULL while it is empty. */
    size_t cached_bytes, evictions;
};

const ny_token *ny_token_retain(const ny_token *token) {
    ny_refs_take(&((known_token *)token)->refs);
    return token;
}

void ny_token_release(const ny_token *token) {
    known_token *known = (known_token *)token;
    if (!known || !ny_refs_drop(&known->refs)) return;
    kudu__security__token_pb__free_unpacked((Kudu__Security__TokenPB *)token->contents, NULL);
    free(known);
}

static void clear_cache(ny_token_keys *keys) {
    for (size_t i = 0; keys->cache && i < (size_t)CACHE_SETS * CACHE_WAYS; i++)
        ny_token_release((const ny_token *)keys->cache[i]);
    free((void *)keys->cache);
    keys->cache = NULL;
    keys->cached_bytes = 0;
}

ny_token_keys *ny_token_keys_create(void) {
    ny_token_keys *keys = NY_NEW(ny_token_keys);
    ny_mutex_init(&keys->mutex);
    return keys;
}

void ny_token_keys_replace(ny_token_keys *keys, const ny_signing_key *items, size_t count) {
    ny_mutex_lock(&keys->mutex);
    while (keys->items.count > 0) EVP_PKEY_free(keys->items.items[--keys->items.count].key);
    for (size_t i = 0; i < count; i++) {
        NY_ASSERT(EVP_PKEY_up_ref(items[i].key) == 1);
        NY_PUSH(keys->items, items[i]);
    }
    keys->generation++;
    if (!NY_PLANTED("token_outlives_its_key")) clear_cache(keys);
    ny_mutex_unlock(&keys->mutex);
}

void ny_token_keys_free(ny_token_keys *keys) {
    if (!keys) return;
    for (size_t i = 0; i < keys->items.count; i++) EVP_PKEY_free(keys->items.items[i].key);
    clear_cache(keys);
    free(keys->items.items);
    ny_mutex_destroy(&keys->mutex);
    free(keys);
}

bool ny_token_keys_are_known(ny_token_keys *keys) {
    ny_mutex_lock(&keys->mutex);
    bool are_known = keys->items.count > 0;
    ny_mutex_unlock(&keys->mutex);
    return are_known;
}

const ny_signing_key *ny_signing_key_choose(const ny_signing_key *items, size_t count, int64_t now_sec,
                                            int64_t token_expires_sec) {
    const ny_signing_key *chosen = NULL;
    for (const ny_signing_key *key = items; count > 0; key++, count--)
        if (key->can_sign && key->expires_sec >= token_expires_sec && (!chosen || key->active_sec <= now_sec))
            chosen = key;
    return chosen;
}

static bool sign_bytes(EVP_PKEY *key, ProtobufCBinaryData data, ProtobufCBinaryData *signature) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed = context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSignUpdate(context, PURPOSE, strlen(PURPOSE)) == 1 &&
                     EVP_DigestSignUpdate(context, data.data, data.len) == 1 &&
                     EVP_DigestSignFinal(context, signature->data, &signature->len) == 1;
    EVP_MD_CTX_free(context);
    if (!is_signed) ERR_clear_error();
    return is_signed;
}

static bool signature_holds(EVP_PKEY *key, const Kudu__Security__SignedTokenPB *token) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool holds = context && EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                 EVP_DigestVerifyUpdate(context, PURPOSE, strlen(PURPOSE)) == 1 &&
                 EVP_DigestVerifyUpdate(context, token->token_data.data, token->token_data.len) == 1 &&
                 EVP_DigestVerifyFinal(context, token->signature.data, token->signature.len) == 1;
    EVP_MD_CTX_free(context);
    if (!holds) ERR_clear_error();
    return holds;
}

/* A copy that the caller frees, or zeros. */
static ny_signing_key retain_key(const ny_signing_key *key) {
    if (!key) return (ny_signing_key){0};
    NY_ASSERT(EVP_PKEY_up_ref(key->key) == 1);
    return *key;
}

ny_code ny_token_sign(ny_token_keys *keys, const Kudu__Security__TokenPB *contents, int64_t now_sec, ny_arena *arena,
                      Kudu__Security__SignedTokenPB **out, ny_status *status) {
    *out = NULL;
    size_t size = kudu__security__token_pb__get_packed_size(contents);
    if (size > NY_TOKEN_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a token of %zu bytes is above the limit of 1 MiB", size);
    ny_mutex_lock(&keys->mutex);
    ny_signing_key signer = retain_key(
        ny_signing_key_choose(keys->items.items, keys->items.count, now_sec, contents->expire_unix_epoch_seconds));
    ny_mutex_unlock(&keys->mutex);
    if (!signer.key) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "this master has no key to sign tokens with yet");

    Kudu__Security__SignedTokenPB token = KUDU__SECURITY__SIGNED_TOKEN_PB__INIT;
    token.has_token_data = token.has_signature = token.has_signing_key_seq_num = true;
    token.token_data = (ProtobufCBinaryData){size, ny_arena_alloc(arena, size + 1)};
    token.signature = (ProtobufCBinaryData){SIGNATURE_BYTES_MAX, ny_arena_alloc(arena, SIGNATURE_BYTES_MAX)};
    token.signing_key_seq_num = signer.sequence;
    kudu__security__token_pb__pack(contents, token.token_data.data);
    bool is_signed = sign_bytes(signer.key, token.token_data, &token.signature);
    EVP_PKEY_free(signer.key);
    if (!is_signed) return ny_fail(status, NY_RUNTIME_ERROR, "OpenSSL cannot sign a token");
    *out = ny_arena_copy(arena, &token, sizeof token);
    return NY_OK;
}

ny_code ny_token_sign_authn(ny_token_keys *keys, const char *user, bool is_proven, int64_t now_sec,
                            int64_t validity_sec, ny_arena *arena, Kudu__Security__SignedTokenPB **out,
                            ny_status *status) {
    Kudu__Security__AuthnTokenPB authn = KUDU__SECURITY__AUTHN_TOKEN_PB__INIT;
    authn.username = (char *)user;
    authn.has_is_unproven = authn.is_unproven = !is_proven;
    Kudu__Security__TokenPB contents = KUDU__SECURITY__TOKEN_PB__INIT;
    contents.has_expire_unix_epoch_seconds = true;
    contents.expire_unix_epoch_seconds = now_sec + validity_sec;
    contents.authn = &authn;
    return ny_token_sign(keys, &contents, now_sec, arena, out, status);
}

/* NULL unless the token is of exactly one kind, and whole. */
static const char *user_of(const Kudu__Security__TokenPB *contents) {
    if (!contents->has_expire_unix_epoch_seconds || !contents->authn == !contents->authz) return NULL;
    if (contents->authn) return contents->authn->username;
    const Kudu__Security__TablePrivilegePB *table = contents->authz->table_privilege;
    return table && table->table_id ? contents->authz->username : NULL;
}

static ny_code parse(ny_slice data, ny_slice signature, known_token **out, ny_status *status) {
    *out = NULL;
    Kudu__Security__TokenPB *contents = kudu__security__token_pb__unpack(NULL, data.size, data.data);
    const char *user = contents ? user_of(contents) : NULL;
    if (!user || !*user) {
        if (contents) kudu__security__token_pb__free_unpacked(contents, NULL);
        return ny_fail(status, NY_NOT_AUTHORIZED, "the token is malformed");
    }
    known_token *known = ny_alloc_zeroed(sizeof *known + data.size + signature.size);
    known->token = (ny_token){contents, user, contents->expire_unix_epoch_seconds};
    atomic_init(&known->refs, 1);
    known->data_bytes = data.size;
    known->signature_bytes = signature.size;
    memcpy(known->bytes, data.data, data.size);
    if (signature.size) memcpy(known->bytes + data.size, signature.data, signature.size);
    *out = known;
    return NY_OK;
}

ny_code ny_token_parse(ny_slice token_data, const ny_token **out, ny_status *status) {
    known_token *known = NULL;
    ny_code code = parse(token_data, (ny_slice){0}, &known, status);
    *out = (const ny_token *)known;
    return code;
}

static ny_slice slice_of(ProtobufCBinaryData field) {
    return (ny_slice){field.data, field.len};
}

static bool is_same(const known_token *known, uint64_t hash, const Kudu__Security__SignedTokenPB *token) {
    if (!known || known->hash != hash) return false;
    return NY_PLANTED("token_known_by_its_signature") ||
           (known->sequence == token->signing_key_seq_num && known->signature_bytes == token->signature.len &&
            CRYPTO_memcmp(known->bytes + known->data_bytes, token->signature.data, known->signature_bytes) == 0 &&
            ny_slice_equal((ny_slice){known->bytes, known->data_bytes}, slice_of(token->token_data)));
}

static known_token *recall(ny_token_keys *keys, uint64_t hash, const Kudu__Security__SignedTokenPB *token) {
    known_token *found = NULL;
    ny_mutex_lock(&keys->mutex);
    for (size_t way = 0; keys->cache && !found && way < CACHE_WAYS; way++) {
        known_token *known = keys->cache[hash % CACHE_SETS * CACHE_WAYS + way];
        if (is_same(known, hash, token)) found = (known_token *)ny_token_retain(&known->token);
    }
    ny_mutex_unlock(&keys->mutex);
    return found;
}

static void remember_locked(ny_token_keys *keys, known_token *known, int64_t now_sec) {
    if (keys->cached_bytes + known->data_bytes > CACHE_BYTES_MAX) clear_cache(keys);
    if (!keys->cache) keys->cache = NY_NEW_ARRAY(known_token *, CACHE_SETS * CACHE_WAYS);
    known_token **set = keys->cache + known->hash % CACHE_SETS * CACHE_WAYS;
    known_token **slot = set + keys->evictions++ % CACHE_WAYS;
    for (size_t way = 0; way < CACHE_WAYS; way++)
        if (!set[way] || set[way]->token.expires_sec < now_sec) slot = set + way;
    if (*slot) keys->cached_bytes -= (*slot)->data_bytes;
    ny_token_release((const ny_token *)*slot);
    *slot = (known_token *)ny_token_retain(&known->token);
    keys->cached_bytes += known->data_bytes;
}

static ny_code find_key_locked(const ny_token_keys *keys, int64_t sequence, ny_signing_key *out, ny_status *status) {
    int64_t highest = keys->items.count ? INT64_MIN : 0;
    for (size_t i = 0; i < keys->items.count; i++) {
        if (keys->items.items[i].sequence == sequence) {
            *out = retain_key(&keys->items.items[i]);
            return NY_OK;
        }
        highest = NY_MAX(highest, keys->items.items[i].sequence);
    }
    if (highest >= 0 && sequence > highest)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the token's signing key, %" PRId64 ", has not arrived yet",
                       sequence);
    return ny_fail(status, NY_NOT_AUTHORIZED, "the token's signing key is retired, or is another cluster's");
}

static ny_code learn(ny_token_keys *keys, uint64_t hash, const Kudu__Security__SignedTokenPB *token, int64_t now_sec,
                     known_token **out, ny_status *status) {
    ny_signing_key signer = {0};
    ny_mutex_lock(&keys->mutex);
    uint64_t generation = keys->generation;
    ny_code code = find_key_locked(keys, token->signing_key_seq_num, &signer, status);
    ny_mutex_unlock(&keys->mutex);
    if (code == NY_OK && !signature_holds(signer.key, token))
        code = ny_fail(status, NY_NOT_AUTHORIZED, "the token's signature is invalid");
    EVP_PKEY_free(signer.key);
    if (code == NY_OK) code = parse(slice_of(token->token_data), slice_of(token->signature), out, status);
    if (code != NY_OK) return code;
    (*out)->hash = hash;
    (*out)->sequence = signer.sequence;
    (*out)->key_expires_sec = signer.expires_sec;
    ny_mutex_lock(&keys->mutex);
    if (keys->generation == generation) remember_locked(keys, *out, now_sec); /* Else its key may be gone. */
    ny_mutex_unlock(&keys->mutex);
    return NY_OK;
}

static ny_code check_use(const known_token *known, ny_token_kind kind, int64_t now_sec, ny_status *status) {
    const Kudu__Security__TokenPB *contents = known->token.contents;
    if (contents->n_incompatible_features > 0)
        return ny_fail(status, NY_NOT_AUTHORIZED, "the token needs a feature that this server lacks");
    if (kind == NY_AUTHN_TOKEN ? !contents->authn : !contents->authz)
        return ny_fail(status, NY_NOT_AUTHORIZED, "the token is not for %s",
                       kind == NY_AUTHN_TOKEN ? "authentication" : "authorization");
    if (now_sec > known->token.expires_sec) return ny_fail(status, NY_NOT_AUTHORIZED, "the token has expired");
    if (now_sec > known->key_expires_sec)
        return ny_fail(status, NY_NOT_AUTHORIZED, "the token's signing key has expired");
    return NY_OK;
}

ny_code ny_token_verify(ny_token_keys *keys, const Kudu__Security__SignedTokenPB *token, ny_token_kind kind,
                        int64_t now_sec, const ny_token **out, ny_status *status) {
    *out = NULL;
    if (!token) return ny_fail(status, NY_NOT_AUTHORIZED, "the token is missing");
    if (!token->has_signing_key_seq_num || token->token_data.len == 0 || token->token_data.len > NY_TOKEN_BYTES_MAX ||
        token->signature.len == 0)
        return ny_fail(status, NY_NOT_AUTHORIZED, "the token is malformed, or has no signature");
    uint64_t hash = ny_hash(slice_of(token->signature));
    known_token *known = recall(keys, hash, token);
    ny_code code = known ? NY_OK : learn(keys, hash, token, now_sec, &known, status);
    if (code == NY_OK) code = check_use(known, kind, now_sec, status);
    if (code == NY_OK) *out = &known->token;
    else ny_token_release((const ny_token *)known);
    return code;
}
