#include "auth/jwt/keys.h"

#include <jansson.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>
#include <strings.h>

#include "base/base64.h"

enum { RSA_BITS_MIN = 2048, RSA_BITS_MAX = 16384, SECRET_BYTES_MIN = 32 };

typedef enum { KEY_RSA, KEY_P256, KEY_P384, KEY_P521, KEY_ED25519, KEY_SECRET } key_kind;

struct ny_jwt_algorithm {
    const char *name, *digest;
    key_kind kind;
    bool is_pss;
};

static const ny_jwt_algorithm algorithms[] = {
    {"RS256", "SHA256", KEY_RSA, false},    {"RS384", "SHA384", KEY_RSA, false},
    {"RS512", "SHA512", KEY_RSA, false},    {"PS256", "SHA256", KEY_RSA, true},
    {"PS384", "SHA384", KEY_RSA, true},     {"PS512", "SHA512", KEY_RSA, true},
    {"ES256", "SHA256", KEY_P256, false},   {"ES384", "SHA384", KEY_P384, false},
    {"ES512", "SHA512", KEY_P521, false},   {"EdDSA", NULL, KEY_ED25519, false},
    {"HS256", "SHA256", KEY_SECRET, false}, {"HS384", "SHA384", KEY_SECRET, false},
    {"HS512", "SHA512", KEY_SECRET, false},
};

static const struct {
    const char *name;
    size_t number_bytes;
} curves[] = {[KEY_P256] = {"P-256", 32}, [KEY_P384] = {"P-384", 48}, [KEY_P521] = {"P-521", 66}};

typedef struct {
    char *id; /* Or NULL. */
    key_kind kind;
    const ny_jwt_algorithm *only; /* Or NULL for all of its kind. */
    EVP_PKEY *key;
} jwk;

struct ny_jwks {
    ny_refs refs;
    NY_ARRAY(jwk) keys;
};

const ny_jwt_algorithm *ny_jwt_algorithm_find(const char *name) {
    for (size_t i = 0; i < NY_COUNT(algorithms); i++)
        if (strcasecmp(algorithms[i].name, name) == 0) return &algorithms[i];
    return NULL;
}

static const char *text_of(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static bool read_bytes(const json_t *object, const char *name, ny_buffer *out) {
    size_t before = out->size;
    return ny_read_base64(ny_slice_of(text_of(object, name)), out) && out->size > before;
}

static BIGNUM *read_number(const json_t *object, const char *name) {
    ny_buffer bytes = {0};
    BIGNUM *number = read_bytes(object, name, &bytes) ? BN_bin2bn(bytes.data, (int)bytes.size, NULL) : NULL;
    ny_buffer_free(&bytes);
    return number;
}

static EVP_PKEY *public_key_of(const char *type, OSSL_PARAM *parameters) {
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (context && parameters && EVP_PKEY_fromdata_init(context) == 1)
        (void)EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    return key;
}

static EVP_PKEY *read_rsa(const json_t *object) {
    BIGNUM *modulus = read_number(object, "n"), *exponent = read_number(object, "e");
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    bool is_usable = modulus && exponent && builder && BN_num_bits(modulus) >= RSA_BITS_MIN &&
                     BN_num_bits(modulus) <= RSA_BITS_MAX && BN_num_bits(exponent) > 1 && BN_num_bits(exponent) <= 64 &&
                     OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                     OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    OSSL_PARAM *parameters = is_usable ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY *key = public_key_of("RSA", parameters);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(modulus);
    BN_free(exponent);
    return key;
}

/* Some issuers drop a coordinate's leading zeros, and some add one. */
static bool put_coordinate(const json_t *object, const char *name, size_t size, ny_buffer *point) {
    BIGNUM *number = read_number(object, name);
    bool fits = number && BN_bn2binpad(number, ny_buffer_extend(point, size), (int)size) > 0;
    BN_free(number);
    return fits;
}

static EVP_PKEY *read_point(const json_t *object, key_kind kind) {
    ny_buffer point = {0};
    ny_put_u8(&point, POINT_CONVERSION_UNCOMPRESSED);
    EVP_PKEY *key = NULL;
    size_t size = curves[kind].number_bytes;
    if (put_coordinate(object, "x", size, &point) && put_coordinate(object, "y", size, &point)) {
        OSSL_PARAM parameters[] = {
            OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)curves[kind].name, 0),
            OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data, point.size), OSSL_PARAM_END};
        key = public_key_of("EC", parameters);
    }
    ny_buffer_free(&point);
    return key;
}

static EVP_PKEY *read_raw(const json_t *object, key_kind kind) {
    ny_buffer bytes = {0};
    EVP_PKEY *key = NULL;
    if (kind == KEY_ED25519 && read_bytes(object, "x", &bytes))
        key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, bytes.data, bytes.size);
    else if (kind == KEY_SECRET && read_bytes(object, "k", &bytes) && bytes.size >= SECRET_BYTES_MIN)
        key = EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, NULL, bytes.data, bytes.size);
    ny_buffer_free(&bytes);
    return key;
}

static EVP_PKEY *read_key(const json_t *object, bool is_secret, key_kind *kind) {
    const char *type = text_of(object, "kty"), *curve = text_of(object, "crv");
    if (strcasecmp(type, "RSA") == 0) return *kind = KEY_RSA, read_rsa(object);
    if (strcasecmp(type, "oct") == 0 && is_secret) return read_raw(object, *kind = KEY_SECRET);
    if (strcasecmp(type, "OKP") == 0 && strcmp(curve, "Ed25519") == 0) return read_raw(object, *kind = KEY_ED25519);
    for (*kind = KEY_P256; strcasecmp(type, "EC") == 0 && *kind <= KEY_P521; ++*kind)
        if (strcasecmp(curve, curves[*kind].name) == 0) return read_point(object, *kind);
    return NULL;
}

static void add_key(ny_jwks *keys, const json_t *object, bool is_secret) {
    const char *use = text_of(object, "use"), *algorithm = text_of(object, "alg"), *id = text_of(object, "kid");
    jwk key = {.only = ny_jwt_algorithm_find(algorithm)};
    if ((use[0] && strcmp(use, "sig") != 0) || (algorithm[0] && !key.only)) return;
    key.key = read_key(object, is_secret, &key.kind);
    if (!key.key) return;
    key.id = id[0] ? ny_strdup(id) : NULL;
    NY_PUSH(keys->keys, key);
}

ny_code ny_jwks_parse(ny_slice text, bool is_secret, ny_jwks **out, ny_status *status) {
    *out = NULL;
    json_error_t error; /* Its text quotes the input, which may be secret. */
    json_t *root = json_loadb(text.size ? (const char *)text.data : "", text.size, JSON_REJECT_DUPLICATES, &error);
    if (!root) return ny_fail(status, NY_CORRUPTION, "not JSON, at line %d, column %d", error.line, error.column);
    const json_t *list = json_object_get(root, "keys");
    ny_code code = NY_OK;
    if (!json_is_array(list) || json_array_size(list) > NY_JWKS_KEYS_MAX) {
        code = ny_fail(status, NY_CORRUPTION, "\"keys\" must be a list of at most %d keys", NY_JWKS_KEYS_MAX);
    } else {
        *out = NY_NEW(ny_jwks);
        (*out)->refs = 1;
        for (size_t i = 0; i < json_array_size(list); i++) add_key(*out, json_array_get(list, i), is_secret);
    }
    json_decref(root);
    ERR_clear_error();
    return code;
}

ny_jwks *ny_jwks_take(ny_jwks *keys) {
    if (keys) ny_refs_take(&keys->refs);
    return keys;
}

void ny_jwks_drop(ny_jwks *keys) {
    if (!keys || !ny_refs_drop(&keys->refs)) return;
    for (size_t i = 0; i < keys->keys.count; i++) {
        EVP_PKEY_free(keys->keys.items[i].key);
        free(keys->keys.items[i].id);
    }
    free(keys->keys.items);
    free(keys);
}

static bool check_mac(EVP_MD_CTX *context, EVP_PKEY *key, const ny_jwt_signed *token) {
    uint8_t mac[EVP_MAX_MD_SIZE];
    size_t size = sizeof mac;
    return EVP_DigestSignInit_ex(context, NULL, token->algorithm->digest, NULL, NULL, key, NULL) == 1 &&
           EVP_DigestSign(context, mac, &size, token->text.data, token->text.size) == 1 &&
           size == token->signature.size && CRYPTO_memcmp(mac, token->signature.data, size) == 0;
}

static bool check_signature(EVP_MD_CTX *context, EVP_PKEY *key, const ny_jwt_signed *token, ny_slice signature) {
    EVP_PKEY_CTX *settings = NULL;
    if (EVP_DigestVerifyInit_ex(context, &settings, token->algorithm->digest, NULL, NULL, key, NULL) != 1) return false;
    if (token->algorithm->is_pss && (EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) != 1 ||
                                     EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_AUTO) != 1))
        return false;
    return EVP_DigestVerify(context, signature.data, signature.size, token->text.data, token->text.size) == 1;
}

/* A token has the two numbers side by side, where OpenSSL wants DER. */
static bool check_ecdsa(EVP_MD_CTX *context, EVP_PKEY *key, const ny_jwt_signed *token) {
    size_t size = curves[token->algorithm->kind].number_bytes;
    if (token->signature.size != 2 * size) return false;
    ECDSA_SIG *pair = ECDSA_SIG_new();
    BIGNUM *r = BN_bin2bn(token->signature.data, (int)size, NULL);
    BIGNUM *s = BN_bin2bn(token->signature.data + size, (int)size, NULL);
    uint8_t *der = NULL;
    int der_size = 0;
    if (pair && ECDSA_SIG_set0(pair, r, s) == 1) {
        der_size = i2d_ECDSA_SIG(pair, &der);
    } else {
        BN_free(r);
        BN_free(s);
    }
    bool is_signed = der_size > 0 && check_signature(context, key, token, (ny_slice){der, (size_t)der_size});
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
    return is_signed;
}

static bool has_signed(const jwk *key, const ny_jwt_signed *token) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context) return false;
    bool is_signed;
    if (key->kind == KEY_SECRET) is_signed = check_mac(context, key->key, token);
    else if (key->kind == KEY_RSA || key->kind == KEY_ED25519)
        is_signed = check_signature(context, key->key, token, token->signature);
    else is_signed = check_ecdsa(context, key->key, token);
    EVP_MD_CTX_free(context);
    ERR_clear_error();
    return is_signed || NY_PLANTED("jwt_signature_is_ignored");
}

ny_jwks_verdict ny_jwks_check(const ny_jwks *keys, const ny_jwt_signed *token) {
    ny_jwks_verdict verdict = NY_JWKS_NO_KEY;
    for (size_t i = 0; i < keys->keys.count; i++) {
        const jwk *key = &keys->keys.items[i];
        if (key->kind != token->algorithm->kind || (key->only && key->only != token->algorithm)) continue;
        if (key->id && token->key_id && strcmp(key->id, token->key_id) != 0) continue;
        if (has_signed(key, token)) return NY_JWKS_SIGNED;
        verdict = NY_JWKS_NOT_SIGNED;
    }
    return verdict;
}
