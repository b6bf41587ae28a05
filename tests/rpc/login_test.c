/* Who gets in, as whom, and who does not. Kerberos and JWTs need servers of their own, and are in tests/cli. */
#include "auth/subnets.h"
#include "rpc/negotiation.h"
#include "rpc/parties.h"
#include "testing.h"

#define SETTINGS(...) party_create((ny_security_settings){__VA_ARGS__})
#define STRICT .authentication = NY_REQUIRED, .encryption = NY_REQUIRED
#define FAR_HOST "203.0.113.9" /* Only ever text. */

static realm cluster, stranger;

static ny_security *member(ny_security *party) {
    return party_enrol(party, &cluster, SERVICE_USER);
}

static ny_security *bearer(ny_security *party, const char *user, bool is_proven) {
    return party_give_token(party_trust(party, &cluster), &cluster, user, is_proven, 0);
}

/* Frees the parties. */
static outcome run(meeting plan) {
    outcome result = meet(plan);
    ny_security_free(plan.client);
    ny_security_free(plan.server);
    return result;
}

static bool has_sent(const outcome *result, ny_slice bytes) {
    return memmem(result->wire.data, result->wire.size, bytes.data, bytes.size) != NULL;
}

static ny_identity admitted(meeting plan) {
    outcome result = run(plan);
    if (result.status.code != NY_OK) fail_msg("refused: %s", result.status.message);
    if (result.identity.how != NY_BY_CERTIFICATE)
        assert_int_equal(has_sent(&result, ny_slice_of(result.identity.user)), !result.identity.is_encrypted);
    ny_buffer_free(&result.wire);
    return result.identity;
}

/* Without an error, it is the client that refuses. */
static void refused(meeting plan, ny_rpc_error error, const char *text) {
    outcome result = run(plan);
    if (result.status.code != NY_NOT_AUTHORIZED || result.error != error || !strstr(result.status.message, text))
        fail_msg("got %d, %d, '%s'; expected %d, '%s'", result.status.code, result.error,
                 result.status.code ? result.status.message : "", error, text);
    ny_buffer_free(&result.wire);
}

#define ADMITTED(...) admitted((meeting){.client = __VA_ARGS__})
#define REFUSED(error, text, ...) refused((meeting){.client = __VA_ARGS__}, error, text)

static void a_server_that_is_off_takes_anyone_in_clear(void **state) {
    (void)state;
    ny_identity identity = ADMITTED(bearer(SETTINGS(.user = "alice"), "bob", true), .server = SETTINGS(.user_acl = "x"),
                                    .client_host = FAR_HOST);
    assert_string_equal(identity.user, "alice");
    assert_true(!identity.is_encrypted && !identity.is_confidential && !identity.is_proven);
    assert_int_equal(identity.member_of, NY_FOR_ALL);
}

static void encryption_is_skipped_only_if_both_agree_on_one_machine(void **state) {
    (void)state;
    for (unsigned bits = 0; bits < 16; bits++) {
        bool is_local = bits & 1, client_wants = bits & 2, server_wants = bits & 4;
        ny_identity identity = ADMITTED(SETTINGS(.user = "alice", .encrypts_loopback = client_wants),
                                        .server = SETTINGS(.is_on = true, .encrypts_loopback = server_wants,
                                                           .tls_excluded_protocols = bits & 8 ? "TLSv1.3" : ""),
                                        .is_local = is_local);
        assert_int_equal(identity.is_encrypted, !is_local || client_wants || server_wants);
        assert_true(identity.is_confidential);
    }
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "handshake failed", SETTINGS(.tls_excluded_protocols = "TLSv1.3"),
            .server = SETTINGS(.is_on = true, .tls_min_protocol = "TLSv1.3"));
}

static void audiences_follow_the_lists_and_the_proof(void **state) {
    (void)state;
    enum { USER = NY_FOR_USERS, ADMIN = USER | NY_FOR_ADMINS, SERVER = USER | NY_FOR_SERVERS };
    static const struct {
        const char *users, *admins, *user;
        ny_login_kind how;
        ny_audience want;
    } cases[] = {
        {"*", "", "alice", NY_BY_PLAIN, USER},
        {"bob, alice", "", "alice", NY_BY_KERBEROS, USER},
        {"alice2,ali,Alice", "", "alice", NY_BY_KERBEROS, 0},
        {"", "alice", "alice", NY_BY_TOKEN, ADMIN},
        {"", "*", "alice", NY_BY_JWT, ADMIN},
        {"*", "*", "alice", NY_BY_NOTHING, 0},
        {"", "", SERVICE_USER, NY_BY_KERBEROS, NY_FOR_ALL},
        {"", "alice", SERVICE_USER, NY_BY_KERBEROS, SERVER},
        {"", "alice", SERVICE_USER, NY_BY_TOKEN, USER},
        {"*", "", SERVICE_USER, NY_BY_JWT, USER},
        {"alice", "", SERVICE_USER, NY_BY_JWT, 0},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_security *server = SETTINGS(.is_on = true, .user_acl = cases[i].users, .superuser_acl = cases[i].admins);
        if (ny_security_audiences(server, cases[i].user, cases[i].how) != cases[i].want) fail_msg("case %zu", i);
        ny_security_free(server);
    }
}

static void a_token_names_its_bearer(void **state) {
    (void)state;
    ny_identity identity =
        ADMITTED(bearer(SETTINGS(STRICT), "alice", true), .server = member(SETTINGS(.is_on = true, STRICT)));
    assert_string_equal(identity.user, "alice");
    assert_true(identity.how == NY_BY_TOKEN && identity.is_proven && identity.member_of == NY_FOR_USERS);
    assert_false(ADMITTED(bearer(SETTINGS(0), "alice", false), .server = member(SETTINGS(.is_on = true))).is_proven);

    ny_security *expired = party_give_token(party_trust(SETTINGS(0), &cluster), &cluster, "alice", true, 7200);
    REFUSED(NY_RPC_FATAL_INVALID_AUTHN_TOKEN, "expired", expired, .server = member(SETTINGS(.is_on = true)));
    ny_security *foreign = party_give_token(party_trust(SETTINGS(0), &cluster), &stranger, "alice", true, 0);
    REFUSED(NY_RPC_FATAL_INVALID_AUTHN_TOKEN, "", foreign, .server = member(SETTINGS(.is_on = true)));
    REFUSED(NY_RPC_FATAL_INVALID_AUTHN_TOKEN, "requires authentication", bearer(SETTINGS(0), "alice", false),
            .server = member(SETTINGS(.is_on = true, STRICT)));
}

static void a_server_without_its_keys_asks_for_patience(void **state) {
    (void)state;
    outcome result =
        run((meeting){.client = bearer(SETTINGS(0), "a", true), .server = SETTINGS(.is_on = true, STRICT)});
    assert_int_equal(result.status.code, NY_SERVICE_UNAVAILABLE);
    ny_buffer_free(&result.wire);
}

static void only_the_clusters_certificates_make_servers(void **state) {
    (void)state;
    ny_identity identity = ADMITTED(party_enrol(SETTINGS(.is_on = true), &cluster, "other"),
                                    .server = member(SETTINGS(.is_on = true, STRICT)));
    assert_true(identity.how == NY_BY_CERTIFICATE && identity.member_of & NY_FOR_SERVERS);
    identity = ADMITTED(party_certify(SETTINGS(0), &stranger, "alice"),
                        .server = party_certify(SETTINGS(.is_on = true, STRICT), &stranger, SERVICE_USER));
    assert_string_equal(identity.user, "alice");
    assert_int_equal(identity.member_of, NY_FOR_USERS);

    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "client's certificate is not trusted",
            party_trust(party_certify(SETTINGS(0), &stranger, SERVICE_USER), &cluster),
            .server = member(SETTINGS(.is_on = true)));
    REFUSED(NY_RPC_NO_ERROR, "is for the user 'alice'", party_certify(SETTINGS(.is_on = true), &stranger, SERVICE_USER),
            .server = party_certify(SETTINGS(.is_on = true), &stranger, "alice"));
}

static void a_token_is_not_shown_to_another_clusters_server(void **state) {
    (void)state;
    outcome result = run((meeting){.client = bearer(SETTINGS(0), "alice", true),
                                   .server = party_enrol(SETTINGS(.is_on = true), &stranger, SERVICE_USER),
                                   .is_local = true});
    assert_non_null(strstr(result.status.message, "server's certificate is not trusted"));
    assert_false(has_sent(&result, ny_slice_of("alice")));
    ny_buffer_free(&result.wire);
}

typedef struct {
    unsigned number;
    ny_offer offer;
} forgery;

static void forge_offer(void *context, unsigned number, ny_buffer *message) {
    const forgery *plan = context;
    if (number != plan->number) return;
    ny_arena arena = {0};
    message->size = 0;
    ny_message_encode(&ny_offer_to_wire(plan->offer, &arena)->base, message);
    ny_arena_free(&arena);
}

#define FORGED(at, ...)                                                                                                \
    .meddle = forge_offer, .context = &(forgery) {                                                                     \
        at, {                                                                                                          \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }
enum { SASL = NY_WAY(NY_BY_PLAIN), TOKEN = NY_WAY(NY_BY_TOKEN) };

static void a_server_is_not_talked_down(void **state) {
    (void)state;
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "requires TLS", SETTINGS(.encryption = NY_DISABLED),
            .server = SETTINGS(.is_on = true, .encryption = NY_REQUIRED));
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "TLS", bearer(SETTINGS(0), "alice", true),
            .server = member(SETTINGS(.is_on = true, .authentication = NY_REQUIRED)), FORGED(0, .ways = TOKEN | SASL));
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "requires authentication", SETTINGS(0),
            .server = member(SETTINGS(.is_on = true, STRICT)));
    /* The client is told that the server has no TLS, or has chosen SASL, and goes on so. */
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "expected step 5", SETTINGS(0), .server = SETTINGS(.is_on = true),
            FORGED(1, .ways = SASL, .mechanisms = SASL));
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "expected step 6", bearer(SETTINGS(0), "alice", true),
            .server = member(SETTINGS(.is_on = true)), FORGED(1, .has_tls = true, .ways = SASL, .mechanisms = SASL));
    /* A client elsewhere cannot have encryption skipped by saying that it is near. */
    assert_true(ADMITTED(SETTINGS(0), .server = SETTINGS(.is_on = true),
                         FORGED(0, .has_tls = true, .skips_encryption = true, .ways = SASL))
                    .is_encrypted);
}

static void a_client_is_not_talked_down(void **state) {
    (void)state;
    REFUSED(NY_RPC_NO_ERROR, "TLS is required", SETTINGS(.encryption = NY_REQUIRED), .server = SETTINGS(0));
    REFUSED(NY_RPC_NO_ERROR, "has not proven", bearer(SETTINGS(STRICT), "alice", true),
            .server = SETTINGS(.is_on = true));
    REFUSED(NY_RPC_NO_ERROR, "without TLS", bearer(SETTINGS(0), "alice", true),
            .server = member(SETTINGS(.is_on = true)), FORGED(1, .ways = TOKEN));
    REFUSED(NY_RPC_NO_ERROR, "someone may be between", SETTINGS(0), .server = SETTINGS(.is_on = true),
            FORGED(1, .ways = SASL, .mechanisms = NY_WAY(NY_BY_KERBEROS)));
    REFUSED(NY_RPC_NO_ERROR, "not offered", SETTINGS(0), .server = member(SETTINGS(.is_on = true)),
            FORGED(1, .has_tls = true, .ways = TOKEN));
    assert_true(ADMITTED(SETTINGS(0), .server = SETTINGS(.is_on = true),
                         FORGED(1, .has_tls = true, .skips_encryption = true, .ways = SASL, .mechanisms = SASL))
                    .is_encrypted);
}

static void strangers_need_both_tls_and_proof(void **state) {
    (void)state;
#define FROM_AFAR .server = member(SETTINGS(.is_on = true, .trusted_subnets = "10.0.0.0/8")), .client_host = FAR_HOST
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "unencrypted connections", SETTINGS(.encryption = NY_DISABLED), FROM_AFAR);
    REFUSED(NY_RPC_FATAL_UNAUTHORIZED, "unauthenticated connections", SETTINGS(0), FROM_AFAR);
    REFUSED(NY_RPC_FATAL_INVALID_AUTHN_TOKEN, "unauthenticated", bearer(SETTINGS(0), "alice", false), FROM_AFAR);
    assert_true(ADMITTED(bearer(SETTINGS(0), "alice", true), FROM_AFAR).is_proven);
}

static void subnets_are_read_and_matched(void **state) {
    (void)state;
    static const struct {
        const char *list, *inside, *outside;
    } cases[] = {{"172.16.0.0/12", "172.31.255.255", "172.32.0.0"},
                 {"1.2.3.4/32, 10.9.9.9/8", "10.0.0.1", "1.2.3.5"},
                 {"10.0.0.0/8", "::ffff:10.1.1.1", "a00::"},
                 {"fd00::/9", "fd7f::1%eth0", "fd80::1"},
                 {"private", "192.168.3.4", FAR_HOST},
                 {"0.0.0.0/0", "2001:db8::1", ""}};
    ny_status status;
    ny_subnets subnets = {0};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        subnets.count = 0;
        assert_ok(ny_subnets_parse(cases[i].list, &subnets, &status));
        if (!ny_subnets_contain(&subnets, cases[i].inside) || ny_subnets_contain(&subnets, cases[i].outside))
            fail_msg("%s", cases[i].list);
    }
    static const char *const bad[] = {"10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "::/129", "10.0.0/8", "host/8", "::/-1"};
    for (size_t i = 0; i < NY_COUNT(bad); i++)
        assert_int_equal(ny_subnets_parse(bad[i], &subnets, &status), NY_INVALID_ARGUMENT);
    free(subnets.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_that_is_off_takes_anyone_in_clear),
        cmocka_unit_test(encryption_is_skipped_only_if_both_agree_on_one_machine),
        cmocka_unit_test(audiences_follow_the_lists_and_the_proof),
        cmocka_unit_test(a_token_names_its_bearer),
        cmocka_unit_test(a_server_without_its_keys_asks_for_patience),
        cmocka_unit_test(only_the_clusters_certificates_make_servers),
        cmocka_unit_test(a_token_is_not_shown_to_another_clusters_server),
        cmocka_unit_test(a_server_is_not_talked_down),
        cmocka_unit_test(a_client_is_not_talked_down),
        cmocka_unit_test(strangers_need_both_tls_and_proof),
        cmocka_unit_test(subnets_are_read_and_matched),
    };
    cluster = realm_create();
    stranger = realm_create();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    realm_free(&cluster);
    realm_free(&stranger);
    return failures;
}
