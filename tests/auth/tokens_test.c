/* Tokens, and the keyring whose keys sign them in turn. */
#include "testing.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "auth/keyring.h"
#include "base/random.h"

#define START_SEC INT64_C(1800000000)
#define DAY_SEC INT64_C(86400)
static const ny_keyring_terms terms = {.authority_sec = 1000 * DAY_SEC, .rotation_sec = 100, .token_sec = 300};
static const ny_keyring_passwords no_passwords = {"", ""};

typedef struct {
    ny_keyring ring;
    ny_token_keys *master, *server; /* The second has only public keys. */
    ny_arena arena;
} cluster;

/* By way of the bytes, as keys really travel. */
static void hand_out(const ny_keyring *ring, const ny_keyring_passwords *passwords, ny_token_keys *keys) {
    ny_status status;
    ny_buffer bytes = {0};
    ny_keyring copy;
    ny_keyring_encode(ring, passwords, &bytes);
    assert_ok(ny_keyring_decode(ny_buffer_slice(&bytes), passwords, &copy, &status));
    assert_int_equal(ny_keyring_peek_revision(ny_buffer_slice(&bytes)), ring->revision);
    ny_token_keys_replace(keys, copy.keys.items, copy.keys.count);
    ny_keyring_free(&copy);
    ny_buffer_free(&bytes);
}

static cluster found(void) {
    ny_status status;
    cluster self = {.master = ny_token_keys_create(), .server = ny_token_keys_create()};
    assert_ok(ny_keyring_advance(&self.ring, &terms, START_SEC, &status));
    hand_out(&self.ring, &no_passwords, self.master);
    hand_out(&self.ring, NULL, self.server);
    return self;
}

static void end(cluster *self) {
    ny_keyring_free(&self->ring);
    ny_token_keys_free(self->master);
    ny_token_keys_free(self->server);
    ny_arena_free(&self->arena);
    assert_int_equal(ERR_peek_error(), 0);
}

static Kudu__Security__SignedTokenPB *sign(cluster *self, const char *user, int64_t now_sec) {
    ny_status status;
    Kudu__Security__SignedTokenPB *token = NULL;
    assert_ok(ny_token_sign_authn(self->master, user, true, now_sec, terms.token_sec, &self->arena, &token, &status));
    return token;
}

static ny_code check(ny_token_keys *keys, const Kudu__Security__SignedTokenPB *token, ny_token_kind kind,
                     int64_t now_sec) {
    ny_status status;
    const ny_token *verified = NULL;
    ny_code code = ny_token_verify(keys, token, kind, now_sec, &verified, &status);
    assert_int_equal(code == NY_OK, verified != NULL);
    ny_token_release(verified);
    return code;
}

static void a_token_is_good_for_its_kind_until_it_expires(void **state) {
    (void)state;
    ny_status status;
    cluster self = found();
    const Kudu__Security__SignedTokenPB *token = sign(&self, "alice", START_SEC);
    const ny_token *verified = NULL;
    assert_ok(ny_token_verify(self.server, token, NY_AUTHN_TOKEN, START_SEC, &verified, &status));
    assert_string_equal(verified->user, "alice");
    assert_false(verified->contents->authn->is_unproven);
    assert_int_equal(check(self.server, token, NY_AUTHN_TOKEN, START_SEC + 300), NY_OK);
    assert_int_equal(check(self.server, token, NY_AUTHN_TOKEN, START_SEC + 301), NY_NOT_AUTHORIZED);
    assert_int_equal(check(self.server, token, NY_AUTHZ_TOKEN, START_SEC), NY_NOT_AUTHORIZED);
    assert_int_equal(check(self.server, NULL, NY_AUTHN_TOKEN, START_SEC), NY_NOT_AUTHORIZED);

    Kudu__Security__SignedTokenPB *none = NULL;
    assert_int_equal(ny_token_sign_authn(self.server, "alice", true, START_SEC, 1, &self.arena, &none, &status),
                     NY_SERVICE_UNAVAILABLE);
    end(&self);
    assert_string_equal(verified->user, "alice"); /* It outlives the keys. */
    ny_token_release(verified);
}

static void any_change_to_a_token_is_refused_even_once_it_is_known(void **state) {
    (void)state;
    cluster self = found(), other = found();
    Kudu__Security__SignedTokenPB *token = sign(&self, "alice", START_SEC);
    assert_int_equal(check(self.server, token, NY_AUTHN_TOKEN, START_SEC), NY_OK);
    ProtobufCBinaryData *parts[] = {&token->token_data, &token->signature};
    for (size_t part = 0; part < NY_COUNT(parts); part++) {
        for (size_t i = 0; i < parts[part]->len; i++) {
            parts[part]->data[i] ^= (uint8_t)(1 << i % 8);
            assert_int_equal(check(self.server, token, NY_AUTHN_TOKEN, START_SEC), NY_NOT_AUTHORIZED);
            parts[part]->data[i] ^= (uint8_t)(1 << i % 8);
        }
    }
    Kudu__Security__SignedTokenPB bent = *token;
    bent.signature.len = 0;
    assert_int_equal(check(self.server, &bent, NY_AUTHN_TOKEN, START_SEC), NY_NOT_AUTHORIZED);
    static const ny_code by_sequence[] = {NY_NOT_AUTHORIZED, NY_OK, NY_NOT_AUTHORIZED, NY_SERVICE_UNAVAILABLE};
    for (bent = *token, bent.signing_key_seq_num = 0; bent.signing_key_seq_num < 4; bent.signing_key_seq_num++)
        assert_int_equal(check(self.server, &bent, NY_AUTHN_TOKEN, START_SEC), by_sequence[bent.signing_key_seq_num]);
    assert_int_equal(check(other.server, token, NY_AUTHN_TOKEN, START_SEC), NY_NOT_AUTHORIZED);
    hand_out(&other.ring, NULL, self.server);
    assert_int_equal(check(self.server, token, NY_AUTHN_TOKEN, START_SEC), NY_NOT_AUTHORIZED);
    end(&other);
    end(&self);
}

static void a_signed_token_must_still_make_sense(void **state) {
    (void)state;
    ny_status status;
    cluster self = found();
    for (int fault = 0; fault <= 5; fault++) {
        Kudu__Security__AuthnTokenPB authn = KUDU__SECURITY__AUTHN_TOKEN_PB__INIT;
        Kudu__Security__AuthzTokenPB authz = KUDU__SECURITY__AUTHZ_TOKEN_PB__INIT;
        Kudu__Security__TablePrivilegePB table = KUDU__SECURITY__TABLE_PRIVILEGE_PB__INIT;
        Kudu__Security__TokenPB contents = KUDU__SECURITY__TOKEN_PB__INIT;
        table.table_id = fault == 1 ? NULL : "t";
        authn.username = authz.username = fault == 2 ? "" : "alice";
        authz.table_privilege = &table;
        contents.authz = &authz;
        contents.authn = fault == 3 ? &authn : NULL;
        contents.has_expire_unix_epoch_seconds = fault != 4;
        contents.expire_unix_epoch_seconds = START_SEC;
        contents.n_incompatible_features = fault == 5;
        contents.incompatible_features = (int32_t[]){77};
        Kudu__Security__SignedTokenPB *token = NULL;
        assert_ok(ny_token_sign(self.master, &contents, START_SEC, &self.arena, &token, &status));
        assert_int_equal(check(self.server, token, NY_AUTHZ_TOKEN, START_SEC), fault ? NY_NOT_AUTHORIZED : NY_OK);
    }
    end(&self);
}

static void a_bearer_token_is_the_same_token(void **state) {
    (void)state;
    ny_status status;
    cluster self = found();
    ny_buffer text = {0};
    ny_token_put_bearer(sign(&self, "zoë", START_SEC), &text);
    const ny_token *token = NULL;
    assert_ok(ny_token_verify_bearer(self.server, ny_buffer_slice(&text), START_SEC, &token, &status));
    assert_string_equal(token->user, "zoë");
    ny_token_release(token);
    for (text.size -= 4; text.size > 0; text.size--)
        assert_int_equal(ny_token_verify_bearer(self.server, ny_buffer_slice(&text), START_SEC, &token, &status),
                         NY_NOT_AUTHORIZED);
    ny_buffer_free(&text);
    end(&self);
}

/* Anyone could get one while authentication was optional, and it outlasts the change to required. */
static void a_token_for_a_claimed_name_is_no_bearer_token(void **state) {
    (void)state;
    ny_status status;
    cluster self = found();
    Kudu__Security__SignedTokenPB *claimed = NULL;
    assert_ok(ny_token_sign_authn(self.master, "ann", false, START_SEC, 1, &self.arena, &claimed, &status));
    ny_buffer text = {0};
    ny_token_put_bearer(claimed, &text);
    const ny_token *token = NULL;
    assert_int_equal(ny_token_verify_bearer(self.server, ny_buffer_slice(&text), START_SEC, &token, &status),
                     NY_NOT_AUTHORIZED);
    assert_null(token);
    assert_non_null(strstr(status.message, "only claimed"));
    ny_buffer_free(&text);
    end(&self);
}

/* The server hears of each keyring one step late, and a step may be most of a turn. */
static void rotation_never_refuses_a_live_token(void **state) {
    (void)state;
    ny_status status;
    for (unsigned seed = 1; seed <= test_seeds(2); seed++) {
        ny_random random = ny_random_seeded(seed);
        cluster self = found();
        const Kudu__Security__SignedTokenPB *tokens[40];
        int64_t now_sec = START_SEC, signed_sec[NY_COUNT(tokens)];
        for (size_t step = 0; step < NY_COUNT(tokens); step++) {
            now_sec += (int64_t)ny_random_below(&random, 90);
            bool changes = ny_keyring_is_due(&self.ring, &terms, now_sec);
            if (changes) assert_ok(ny_keyring_advance(&self.ring, &terms, now_sec, &status));
            if (changes) hand_out(&self.ring, &no_passwords, self.master);
            tokens[step] = sign(&self, "alice", signed_sec[step] = now_sec);
            for (size_t i = step - NY_MIN(step, 10); i <= step; i++)
                if ((check(self.server, tokens[i], NY_AUTHN_TOKEN, now_sec) == NY_OK) !=
                    (now_sec <= signed_sec[i] + terms.token_sec))
                    fail_msg("seed %u, step %zu, token %zu", seed, step, i);
            if (changes) hand_out(&self.ring, NULL, self.server);
        }
        assert_true(tokens[NY_COUNT(tokens) - 1]->signing_key_seq_num > 8);
        assert_in_range(self.ring.keys.count, 3, 7);
        end(&self);
    }
}

static void the_keyring_recovers_from_outages_and_jumps_of_the_clock(void **state) {
    (void)state;
    ny_status status;
    cluster self = found();
    static const int64_t offsets_sec[] = {30 * DAY_SEC, 0, 2000 * DAY_SEC, 50};
    for (size_t i = 0; i < NY_COUNT(offsets_sec); i++) {
        int64_t highest = self.ring.keys.items[self.ring.keys.count - 1].sequence, now_sec = START_SEC + offsets_sec[i];
        uint64_t revision = self.ring.revision;
        assert_true(ny_keyring_is_due(&self.ring, &terms, now_sec));
        assert_ok(ny_keyring_advance(&self.ring, &terms, now_sec, &status));
        assert_false(ny_keyring_is_due(&self.ring, &terms, now_sec));
        assert_false(ny_certificate_is_due(self.ring.authority.certificate, now_sec));
        assert_true(self.ring.revision > revision);
        hand_out(&self.ring, &no_passwords, self.master);
        assert_int_equal(check(self.master, sign(&self, "alice", now_sec), NY_AUTHN_TOKEN, now_sec), NY_OK);
        assert_true(sign(&self, "alice", now_sec + terms.rotation_sec)->signing_key_seq_num > highest);
    }
    end(&self);
}

static bool leads_to(X509 *certificate, X509 *authority, int purpose, int64_t now_sec) {
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    assert_int_equal(X509_STORE_add_cert(store, authority), 1);
    assert_int_equal(X509_STORE_CTX_init(context, store, certificate, NULL), 1);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_X509_STRICT);
    X509_STORE_CTX_set_time(context, 0, now_sec);
    assert_int_equal(X509_STORE_CTX_set_purpose(context, purpose), 1);
    bool leads = X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    ERR_clear_error();
    return leads;
}

static void certificates_survive_the_renewal_of_their_authority(void **state) {
    (void)state;
    ny_status status;
    cluster self = found(), other = found();
    ny_authority *authority = &self.ring.authority;
    EVP_PKEY *key = NULL;
    X509 *issued = NULL, *before = X509_dup(authority->certificate);
    ny_certificate_spec spec = {"kudu", (const char *[]){"db.example", "10.1.2.3", "::1"}, 3, INT64_MAX};
    assert_ok(ny_key_generate(&key, &status));
    assert_ok(ny_certificate_issue(authority, key, &spec, START_SEC, &issued, &status));
    assert_int_equal(ny_certificate_expiry_sec(issued), START_SEC + terms.authority_sec);
    assert_int_equal(X509_check_host(issued, "db.example", 0, 0, NULL), 1);
    assert_int_equal(X509_check_ip_asc(issued, "::1", 0), 1);
    assert_int_equal(X509_check_ip_asc(issued, "10.1.2.4", 0), 0);
    assert_false(leads_to(issued, other.ring.authority.certificate, X509_PURPOSE_SSL_SERVER, START_SEC));

    int64_t later_sec = START_SEC + terms.authority_sec / 2 + 1;
    assert_false(ny_certificate_is_due(issued, later_sec - 1));
    assert_true(ny_certificate_is_due(issued, later_sec));
    assert_ok(ny_keyring_advance(&self.ring, &terms, later_sec, &status));
    assert_int_equal(ny_certificate_expiry_sec(authority->certificate), later_sec + terms.authority_sec);
    assert_true(leads_to(issued, authority->certificate, X509_PURPOSE_SSL_CLIENT, later_sec));
    X509_free(issued);
    assert_ok(ny_certificate_issue(authority, key, &spec, later_sec, &issued, &status));
    assert_true(leads_to(issued, before, X509_PURPOSE_SSL_SERVER, later_sec));
    X509_free(issued);
    assert_int_equal(ny_certificate_issue(authority, key, &spec, later_sec * 2, &issued, &status), NY_ILLEGAL_STATE);
    X509_free(before);
    EVP_PKEY_free(key);
    end(&other);
    end(&self);
}

static bool holds_key(ny_slice bytes, const EVP_PKEY *key) {
    enum { SCALAR_AT = 7, SCALAR_BYTES = 32 };
    ny_buffer der = {0};
    ny_key_encode(key, true, &der);
    bool holds = memmem(bytes.data, bytes.size, der.data + SCALAR_AT, SCALAR_BYTES) != NULL;
    ny_buffer_free(&der);
    return holds;
}

static void private_keys_are_left_out_or_sealed(void **state) {
    (void)state;
    ny_status status;
    cluster self = found();
    const ny_keyring_passwords passwords = {"one", "two"}, *forms[] = {&no_passwords, NULL, &passwords};
    ny_buffer bytes[NY_COUNT(forms)] = {0};
    for (size_t i = 0; i < NY_COUNT(forms); i++) {
        ny_keyring_encode(&self.ring, forms[i], &bytes[i]);
        assert_int_equal(holds_key(ny_buffer_slice(&bytes[i]), self.ring.authority.key), i == 0);
        assert_int_equal(holds_key(ny_buffer_slice(&bytes[i]), self.ring.keys.items[0].key), i == 0);
    }
    ny_keyring copy;
    for (size_t i = 0; i < NY_COUNT(forms); i += 2) {
        assert_ok(ny_keyring_decode(ny_buffer_slice(&bytes[i]), &passwords, &copy, &status));
        assert_int_equal(ny_keyring_is_due(&copy, &terms, START_SEC), i == 0);
        ny_keyring_free(&copy);
    }
    assert_int_equal(ny_keyring_decode(ny_buffer_slice(&bytes[2]), &(ny_keyring_passwords){"one", "2"}, &copy, &status),
                     NY_NOT_AUTHORIZED);
    assert_non_null(strstr(status.message, "--tsk_private_key_password_cmd"));
    ny_keyring_free(&copy);
    bytes[0].data[bytes[0].size / 2] ^= 1;
    assert_int_equal(ny_keyring_decode(ny_buffer_slice(&bytes[0]), &no_passwords, &copy, &status), NY_CORRUPTION);
    ny_keyring_free(&copy);
    for (size_t i = 0; i < NY_COUNT(forms); i++) ny_buffer_free(&bytes[i]);
    end(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_good_for_its_kind_until_it_expires),
        cmocka_unit_test(any_change_to_a_token_is_refused_even_once_it_is_known),
        cmocka_unit_test(a_signed_token_must_still_make_sense),
        cmocka_unit_test(a_bearer_token_is_the_same_token),
        cmocka_unit_test(a_token_for_a_claimed_name_is_no_bearer_token),
        cmocka_unit_test(rotation_never_refuses_a_live_token),
        cmocka_unit_test(the_keyring_recovers_from_outages_and_jumps_of_the_clock),
        cmocka_unit_test(certificates_survive_the_renewal_of_their_authority),
        cmocka_unit_test(private_keys_are_left_out_or_sealed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
