#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include "auth/jwt.h"
#include "base/base64.h"
#include "os/file.h"
#include "os/simulated.h"
#include "testing.h"

#define SECRET "a secret of thirty-two bytes, or more"
#define ALICE "{\"sub\":\"alice\"}"

static EVP_PKEY *rsa, *weak_rsa, *p256, *other_p256, *p384, *p521, *ed25519, *secret;
static ny_os *sim;

static int make_keys(void **state) {
    (void)state;
    rsa = EVP_RSA_gen(2048);
    weak_rsa = EVP_RSA_gen(1024);
    p256 = EVP_EC_gen("P-256");
    other_p256 = EVP_EC_gen("P-256");
    p384 = EVP_EC_gen("P-384");
    p521 = EVP_EC_gen("P-521");
    ed25519 = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    secret = EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, NULL, (const uint8_t *)SECRET, strlen(SECRET));
    sim = ny_sim_create(1);
    return 0;
}

static int free_keys(void **state) {
    (void)state;
    EVP_PKEY *keys[] = {rsa, weak_rsa, p256, other_p256, p384, p521, ed25519, secret};
    for (size_t i = 0; i < NY_COUNT(keys); i++) EVP_PKEY_free(keys[i]);
    ny_sim_free(sim);
    return 0;
}

static void put_url_base64(ny_buffer *out, ny_slice bytes) {
    size_t start = out->size;
    ny_put_base64(out, bytes);
    while (out->size > start && out->data[out->size - 1] == '=') out->size--;
    for (uint8_t *at = out->data + start; at < out->data + out->size; at++)
        *at = *at == '+' ? '-' : *at == '/' ? '_' : *at;
}

static void put_member(ny_buffer *out, const char *name, ny_slice bytes) {
    ny_put_format(out, ",\"%s\":\"", name);
    put_url_base64(out, bytes);
    ny_put_u8(out, '"');
}

static void put_number(ny_buffer *out, const char *name, const EVP_PKEY *key, const char *parameter) {
    BIGNUM *number = NULL;
    uint8_t bytes[256];
    assert_true(EVP_PKEY_get_bn_param(key, parameter, &number));
    put_member(out, name, (ny_slice){bytes, (size_t)BN_bn2bin(number, bytes)});
    BN_free(number);
}

static void put_jwk(ny_buffer *out, const EVP_PKEY *key, const char *members) {
    ny_put_format(out, "{%s", members);
    if (EVP_PKEY_is_a(key, "RSA")) {
        ny_put_text(out, "\"kty\":\"RSA\"");
        put_number(out, "n", key, OSSL_PKEY_PARAM_RSA_N);
        put_number(out, "e", key, OSSL_PKEY_PARAM_RSA_E);
    } else if (EVP_PKEY_is_a(key, "EC")) {
        ny_put_format(out, "\"kty\":\"EC\",\"crv\":\"P-%d\"", EVP_PKEY_get_bits(key));
        put_number(out, "x", key, OSSL_PKEY_PARAM_EC_PUB_X);
        put_number(out, "y", key, OSSL_PKEY_PARAM_EC_PUB_Y);
    } else if (key == secret) {
        ny_put_text(out, "\"kty\":\"oct\"");
        put_member(out, "k", ny_slice_of(SECRET));
    } else {
        uint8_t bytes[32];
        size_t size = sizeof bytes;
        assert_true(EVP_PKEY_get_raw_public_key(key, bytes, &size));
        ny_put_text(out, "\"kty\":\"OKP\",\"crv\":\"Ed25519\"");
        put_member(out, "x", (ny_slice){bytes, size});
    }
    ny_put_u8(out, '}');
}

static void write_jwks(const char *text) {
    ny_status status;
    bool in_doubt;
    assert_ok(ny_dir_replace_file(sim, "/", "jwks", ny_slice_of(text), &in_doubt, &status));
}

/* After a key that nobody understands. `members` ends with a comma. */
static void publish(const EVP_PKEY *key, const char *members) {
    ny_buffer text = {0};
    ny_put_text(&text, "{\"keys\":[{\"kty\":\"future\"},");
    put_jwk(&text, key, members);
    ny_put_text(&text, "]}");
    write_jwks(ny_buffer_text(&text));
    ny_buffer_free(&text);
}

static size_t flatten_ecdsa(const EVP_PKEY *key, uint8_t *signature, size_t size) {
    const uint8_t *der = signature;
    ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &der, (long)size);
    int half = (EVP_PKEY_get_bits(key) + 7) / 8;
    assert_true(BN_bn2binpad(ECDSA_SIG_get0_r(pair), signature, half) > 0);
    assert_true(BN_bn2binpad(ECDSA_SIG_get0_s(pair), signature + half, half) > 0);
    ECDSA_SIG_free(pair);
    return 2 * (size_t)half;
}

/* `members`, for the header, starts with a comma. */
static ny_buffer sign(EVP_PKEY *key, const char *algorithm, const char *members, const char *claims) {
    ny_buffer token = {0};
    char *header = ny_format("{\"alg\":\"%s\"%s}", algorithm, members), *digest = ny_format("SHA%s", algorithm + 2);
    put_url_base64(&token, ny_slice_of(header));
    ny_put_u8(&token, '.');
    put_url_base64(&token, ny_slice_of(claims));
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *settings = NULL;
    assert_true(EVP_DigestSignInit_ex(context, &settings, key == ed25519 ? NULL : digest, NULL, NULL, key, NULL) == 1);
    if (algorithm[0] == 'P') assert_true(EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) == 1);
    uint8_t signature[256];
    size_t size = sizeof signature;
    assert_true(EVP_DigestSign(context, signature, &size, token.data, token.size) == 1);
    if (EVP_PKEY_is_a(key, "EC")) size = flatten_ecdsa(key, signature, size);
    ny_put_u8(&token, '.');
    put_url_base64(&token, (ny_slice){signature, size});
    EVP_MD_CTX_free(context);
    free(header);
    free(digest);
    return token;
}

static ny_jwt_verifier *open_verifier(ny_jwt_settings settings) {
    ny_status status;
    ny_jwt_verifier *verifier = NULL;
    settings.file = "/jwks";
    assert_ok(ny_jwt_verifier_create(sim, &settings, &verifier, &status));
    return verifier;
}

/* Frees the token. It is alice's if `cause` is NULL. */
static void expect(ny_jwt_verifier *verifier, ny_buffer token, const char *cause) {
    ny_status status = {0};
    ny_jwt_claims claims = {0};
    ny_code code = ny_jwt_verify(verifier, ny_buffer_slice(&token), &claims, &status);
    bool is_right = cause ? code == NY_NOT_AUTHORIZED && strstr(status.message, cause)
                          : code == NY_OK && strcmp(claims.subject, "alice") == 0;
    if (!is_right)
        fail_msg("%.200s: wanted '%s', not '%s'", ny_buffer_text(&token), cause ? cause : "", status.message);
    ny_buffer_free(&token);
}

static ny_buffer token_of(const char *text) {
    ny_buffer token = {0};
    ny_put_text(&token, text);
    return token;
}

static void every_algorithm_takes_only_what_was_signed(void **state) {
    (void)state;
    const struct {
        const char *algorithm;
        EVP_PKEY *key;
    } cases[] = {{"RS256", rsa},    {"RS384", rsa},    {"RS512", rsa},   {"PS256", rsa},  {"PS384", rsa},
                 {"PS512", rsa},    {"ES256", p256},   {"ES384", p384},  {"ES512", p521}, {"EdDSA", ed25519},
                 {"HS256", secret}, {"HS384", secret}, {"HS512", secret}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        publish(cases[i].key, "");
        ny_jwt_verifier *verifier = open_verifier((ny_jwt_settings){.refresh_ms = 1000});
        ny_buffer good = sign(cases[i].key, cases[i].algorithm, "", ALICE);
        ny_buffer altered = sign(cases[i].key, cases[i].algorithm, "", "{\"sub\":\"admin\"}");
        const char *text = ny_buffer_text(&good);
        memcpy(good.data, altered.data, (size_t)(strrchr(text, '.') - text));
        expect(verifier, good, "wrong signature");
        ny_buffer_free(&altered);
        expect(verifier, sign(cases[i].key, cases[i].algorithm, "", ALICE), NULL);
        ny_jwt_verifier_free(verifier);
    }
}

static void a_key_serves_only_its_purpose(void **state) {
    (void)state;
    const struct {
        EVP_PKEY *published;
        const char *key_members;
        EVP_PKEY *signer;
        const char *algorithm, *header_members, *cause;
    } cases[] = {
        {rsa, "\"kid\":\"a\",\"use\":\"sig\",\"alg\":\"RS256\",", rsa, "RS256", ",\"kid\":\"a\"", NULL},
        {rsa, "\"kid\":\"a\",", rsa, "RS256", "", NULL},
        {rsa, "\"kid\":\"a\",", rsa, "RS256", ",\"kid\":\"b\"", "no key"},
        {rsa, "\"alg\":\"RS256\",", rsa, "PS256", "", "no key"},
        {rsa, "\"alg\":\"RSA-OAEP\",", rsa, "RS256", "", "no key"},
        {rsa, "\"use\":\"enc\",", rsa, "RS256", "", "no key"},
        {rsa, "", secret, "HS256", "", "no key"},
        {weak_rsa, "", weak_rsa, "RS256", "", "no key"},
        {p256, "", p256, "ES384", "", "no key"},
        {p256, "", other_p256, "ES256", "", "wrong signature"},
        {p256, "", p256, "ES256", ",\"crit\":[\"b64\"]", "extensions"},
        {p256, "", p256, "ES256", ",\"alg\":\"ES256\"", "is not a header"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        publish(cases[i].published, cases[i].key_members);
        ny_jwt_verifier *verifier = open_verifier((ny_jwt_settings){.refresh_ms = 1000});
        expect(verifier, sign(cases[i].signer, cases[i].algorithm, cases[i].header_members, ALICE), cases[i].cause);
        ny_jwt_verifier_free(verifier);
    }
}

static void malformed_and_unsigned_tokens_are_refused(void **state) {
    (void)state;
    publish(p256, "");
    ny_jwt_verifier *verifier = open_verifier((ny_jwt_settings){.refresh_ms = 1000});
    expect(verifier, token_of("eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbGljZSJ9."), "not signed"); /* {"alg":"none"} */
    expect(verifier, token_of("eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbGljZSJ9.AAAA"), "no algorithm");
    expect(verifier, token_of("e30.e30.AAAA"), "no algorithm");
    static const char *const broken[] = {"", ".", "..", "e30.e30", "e30.e30.AAAA.AAAA", "e30.W10.AAAA", "e30.e30.A A"};
    for (size_t i = 0; i < NY_COUNT(broken); i++) expect(verifier, token_of(broken[i]), "is not a header");
    ny_buffer huge = {0};
    memset(ny_buffer_extend(&huge, NY_JWT_BYTES_MAX + 1), 'A', NY_JWT_BYTES_MAX + 1);
    expect(verifier, huge, "larger");
    ny_jwt_verifier_free(verifier);
}

static void claims_are_checked(void **state) {
    (void)state;
    static const struct {
        const char *members, *time_name;
        int seconds_from_now;
        const char *cause;
    } cases[] = {
#define GOOD "\"sub\":\"alice\",\"iss\":\"us\",\"aud\":\"nyala\""
        {GOOD, "exp", 5, NULL},
        {GOOD, "exp", 0, "expired"},
        {GOOD, "nbf", 30, NULL},
        {GOOD, "nbf", 120, "not valid yet"},
        {GOOD ",\"exp\":\"never\"", "iat", 0, "not a number"},
        {"\"sub\":\"alice\",\"iss\":\"us\",\"aud\":[\"x\",\"nyala\"]", "iat", 0, NULL},
        {"\"sub\":\"alice\",\"iss\":\"us\",\"aud\":[\"x\"]", "iat", 0, "another audience"},
        {"\"sub\":\"alice\",\"iss\":\"us\"", "iat", 0, "another audience"},
        {"\"sub\":\"alice\",\"iss\":\"them\",\"aud\":\"nyala\"", "iat", 0, "another issuer"},
        {"\"iss\":\"us\",\"aud\":\"nyala\"", "iat", 0, "no subject"},
        {"\"sub\":\"\",\"iss\":\"us\",\"aud\":\"nyala\"", "iat", 0, "no subject"},
        {"\"sub\":\"a\\nb\",\"iss\":\"us\",\"aud\":\"nyala\"", "iat", 0, "no subject"},
        {"\"sub\":\"alice\\u0000b\",\"iss\":\"us\",\"aud\":\"nyala\"", "iat", 0, "is not a header"},
    };
    publish(p256, "");
    ny_jwt_verifier *verifier = open_verifier((ny_jwt_settings){.issuer = "us", .audience = "nyala"});
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        long long time = ny_os_wall_micros(sim) / 1000000 + cases[i].seconds_from_now;
        char *claims = ny_format("{%s,\"%s\":%lld}", cases[i].members, cases[i].time_name, time);
        expect(verifier, sign(p256, "ES256", "", claims), cases[i].cause);
        free(claims);
    }
    ny_jwt_verifier_free(verifier);
}

static void keys_follow_their_file_and_outlast_its_damage(void **state) {
    (void)state;
    publish(p256, "\"kid\":\"old\",");
    ny_jwt_verifier *verifier = open_verifier((ny_jwt_settings){.refresh_ms = 60000});
    publish(other_p256, "\"kid\":\"new\",");
    expect(verifier, sign(other_p256, "ES256", ",\"kid\":\"new\"", ALICE), "no key");
    ny_sim_run(sim, 6000);
    expect(verifier, sign(p256, "ES256", ",\"kid\":\"old\"", ALICE), NULL);
    expect(verifier, sign(other_p256, "ES256", ",\"kid\":\"new\"", ALICE), NULL);
    expect(verifier, sign(p256, "ES256", ",\"kid\":\"old\"", ALICE), "no key");

    write_jwks("{\"keys\":");
    ny_sim_run(sim, 61000);
    expect(verifier, sign(other_p256, "ES256", "", ALICE), NULL);
    write_jwks("{\"keys\":[]}");
    ny_sim_run(sim, 61000);
    expect(verifier, sign(other_p256, "ES256", "", ALICE), "no key");
    ny_jwt_verifier_free(verifier);
}

static void bad_settings_stop_the_start(void **state) {
    (void)state;
    write_jwks("{\"keys\": secret}");
    static const struct {
        ny_jwt_settings settings;
        const char *cause;
    } cases[] = {{{.file = ""}, "exactly one"},
                 {{.file = "/jwks", .url = "http://127.0.0.1/"}, "exactly one"},
                 {{.file = "/missing"}, "/missing"},
                 {{.file = "/jwks"}, "not JSON, at line 1"}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_status status;
        ny_jwt_verifier *verifier = NULL;
        assert_int_not_equal(ny_jwt_verifier_create(sim, &cases[i].settings, &verifier, &status), NY_OK);
        assert_non_null(strstr(status.message, cases[i].cause));
        assert_null(strstr(status.message, "secret"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_takes_only_what_was_signed),
        cmocka_unit_test(a_key_serves_only_its_purpose),
        cmocka_unit_test(malformed_and_unsigned_tokens_are_refused),
        cmocka_unit_test(claims_are_checked),
        cmocka_unit_test(keys_follow_their_file_and_outlast_its_damage),
        cmocka_unit_test(bad_settings_stop_the_start),
    };
    return cmocka_run_group_tests(tests, make_keys, free_keys);
}
