/* Calls and packets over TLS, on loopback. */
#include <time.h>
#include <unistd.h>

#include "base/random.h"
#include "rpc/loopback.h"
#include "rpc/parties.h"
#include "rpc/sealed.h"
#include "rpc/transport.h"

enum { LONG_MS = 60000, TLS_HEADER_BYTES = 5 };

static realm cluster, stranger;

static ny_security *create_server(const char *excluded_protocols) {
    ny_security_settings settings = {.is_on = true,
                                     .authentication = NY_REQUIRED,
                                     .encrypts_loopback = true,
                                     .user_acl = "alice",
                                     .tls_excluded_protocols = excluded_protocols};
    return party_enrol(party_create(settings), &cluster, SERVICE_USER);
}

static ny_security *create_user(const char *name, int64_t token_age_sec) {
    ny_security *party = party_trust(party_create((ny_security_settings){0}), &cluster);
    return party_give_token(party, &cluster, name, true, token_age_sec);
}

static ny_rpc_request request_for(const char *method, const Kudu__Tserver__WriteRequestPB *message) {
    static const Kudu__Tserver__WriteRequestPB empty = KUDU__TSERVER__WRITE_REQUEST_PB__INIT;
    return (ny_rpc_request){.service = TOY_SERVICE,
                            .method = method,
                            .message = message ? &message->base : &empty.base,
                            .reply_type = &kudu__tserver__scan_response_pb__descriptor,
                            .timeout_ms = LONG_MS};
}

static ny_rpc_peer *peer_of(ny_rpc_client *client, const toy_server *toy) {
    ny_status status;
    ny_rpc_peer *peer = NULL;
    assert_ok(ny_rpc_client_peer(client, &toy->address, &peer, &status));
    return peer;
}

typedef _Atomic(ny_rpc_reply *) reply_slot;
static void keep_reply(void *slot, ny_rpc_reply *reply) {
    *(reply_slot *)slot = reply;
}

/* All are sent at once, so the first wait for the login and the last for the socket. */
static void echo_all_sizes(ny_rpc_peer *peer) {
    static const size_t sizes[] = {0, 1, 16300, 16384, 16385, 65536, 131072, 300000, 9 << 20, 7, 2 << 20, 40000};
    ny_buffer bytes = {0};
    ny_random random = ny_random_seeded(1);
    while (bytes.size < 10 * NY_MIB) ny_put_u32(&bytes, ny_random_below(&random, UINT32_MAX));
    reply_slot replies[NY_COUNT(sizes)] = {0};
    for (size_t i = 0; i < NY_COUNT(sizes); i++) {
        Kudu__RowOperationsPB rows = KUDU__ROW_OPERATIONS_PB__INIT;
        NY_SET_FIELD(&rows, rows, ny_field_bytes((ny_slice){bytes.data + i, sizes[i]}));
        NY_SET_FIELD(&rows, indirect_data, ny_field_bytes((ny_slice){bytes.data, sizes[i] / 3}));
        Kudu__Tserver__WriteRequestPB write = KUDU__TSERVER__WRITE_REQUEST_PB__INIT;
        write.row_operations = &rows;
        ny_rpc_request request = request_for("Echo", &write);
        ny_rpc_send(peer, &request, keep_reply, &replies[i]);
    }
    for (size_t i = 0; i < NY_COUNT(sizes); i++) {
        wait_until(replies[i] != NULL);
        ny_rpc_reply *reply = replies[i];
        if (reply->status.code != NY_OK) fail_msg("%s", reply->status.message);
        assert_int_equal(reply->how, NY_BY_TOKEN);
        assert_true(ny_slice_equal(reply->sidecars[0], (ny_slice){bytes.data + i, sizes[i]}));
        assert_true(ny_slice_equal(reply->sidecars[2], (ny_slice){bytes.data, sizes[i] / 3}));
        ny_rpc_reply_free(reply);
    }
    ny_buffer_free(&bytes);
}

static void calls_of_all_sizes_come_back_whole(void **state) {
    (void)state;
    for (unsigned version = 2; version <= 3; version++) {
        ny_security *server = create_server(version == 2 ? "TLSv1.3" : ""), *user = create_user("alice", 0);
        toy_server *toy = toy_start((ny_rpc_server_options){.security = server}, 0);
        ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), user);
        for (unsigned round = 0; round < 2; round++) echo_all_sizes(peer_of(client, toy));
        ny_rpc_client_free(client);
        toy_stop(toy);
        ny_security_free(server);
        ny_security_free(user);
    }
}

/* Frees the caller. The text is of the failure, or else of the answer. */
static void ask_who(const toy_server *toy, ny_security *caller, const char *for_user, ny_rpc_error error,
                    const char *text) {
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), caller);
    ny_identity other = {.how = NY_BY_KERBEROS, .is_proven = true};
    ny_rpc_request request = request_for("Who", NULL);
    if (for_user) memcpy(other.user, for_user, strlen(for_user) + 1);
    request.on_behalf_of = for_user ? &other : NULL;
    for (unsigned attempt = 0; attempt < 2; attempt++) {
        ny_rpc_reply *reply = ny_rpc_call(peer_of(client, toy), &request);
        const Kudu__Tserver__ScanResponsePB *answer = reply->message;
        ny_slice said = answer ? ny_field_slice(answer->scanner_id) : ny_slice_of(reply->status.message);
        if (reply->error != error || !memmem(said.data, said.size, text, strlen(text)))
            fail_msg("got %d, '%.*s'; expected %d, '%s'", reply->error, (int)said.size, said.data, error, text);
        assert_int_equal(reply->status.code, answer ? NY_OK : NY_NOT_AUTHORIZED);
        ny_rpc_reply_free(reply);
    }
    ny_rpc_client_free(client);
    ny_security_free(caller);
}

static void each_caller_is_known_or_told_why_not(void **state) {
    (void)state;
    ny_security *server = create_server("");
    toy_server *toy = toy_start((ny_rpc_server_options){.security = server}, 0);
    ask_who(toy, create_user("alice", 0), NULL, NY_RPC_NO_ERROR, "alice at");
    ask_who(toy, create_user("bob", 0), NULL, NY_RPC_FATAL_UNAUTHORIZED, "user 'bob' is not in --user_acl");
    ask_who(toy, create_user("alice", 7200), NULL, NY_RPC_FATAL_INVALID_AUTHN_TOKEN, "expired");
    ask_who(toy, NULL, NULL, NY_RPC_FATAL_UNAUTHORIZED, "requires authentication");
    ny_security *outsider = party_certify(party_create((ny_security_settings){0}), &stranger, "alice");
    ask_who(toy, party_trust(outsider, &cluster), NULL, NY_RPC_NO_ERROR, "refused the TLS handshake");

    ask_who(toy, create_server(""), "alice", NY_RPC_NO_ERROR, "alice at");
    ask_who(toy, create_server(""), "bob", NY_RPC_FATAL_UNAUTHORIZED, "user 'bob' is not in --user_acl");
    ask_who(toy, create_user("bob", 0), "alice", NY_RPC_FATAL_UNAUTHORIZED, "may not act for another");
    toy_stop(toy);
    ny_security_free(server);
}

typedef struct {
    atomic_size_t packet_bytes;
    atomic_bool is_denied;
} tally;

static ny_code count_packet(void *context, ny_slice packet, ny_status *status) {
    (void)status;
    for (size_t i = 0; i < packet.size; i++) NY_ASSERT(packet.data[i] == (uint8_t)(i % 251));
    ((tally *)context)->packet_bytes += packet.size;
    return NY_OK;
}

static void note_loss(void *context, const ny_address *address, bool is_refused, const ny_status *why) {
    (void)address, (void)is_refused;
    if (strstr(why->message, "not logged in as one of this cluster's servers")) ((tally *)context)->is_denied = true;
}

static void packets_are_taken_only_from_servers(void **state) {
    (void)state;
    enum { PACKET_COUNT = 40, STEP_BYTES = 20011 };
    tally seen = {0};
    uint8_t *bytes = ny_alloc((size_t)PACKET_COUNT * STEP_BYTES);
    for (size_t i = 0; i < (size_t)PACKET_COUNT * STEP_BYTES; i++) bytes[i] = (uint8_t)(i % 251);
    ny_security *server = create_server(""), *senders[] = {create_user(SERVICE_USER, 0), create_server("")};
    toy_server *toy = toy_start((ny_rpc_server_options){.security = server, .packets = {count_packet, &seen}}, 0);
    for (size_t is_server = 0; is_server < NY_COUNT(senders); is_server++) {
        ny_transport *transport = ny_rpc_transport_create(ny_os_real(), "", senders[is_server]);
        transport->listen(transport, &(ny_transport_listener){count_packet, note_loss, &seen});
        size_t total = 0;
        for (size_t i = 1; i <= PACKET_COUNT; i++) {
            transport->send(transport, &toy->address, &(ny_slice){bytes, i * STEP_BYTES}, 1);
            total += i * STEP_BYTES;
            if (is_server && i == 2) wait_until(seen.packet_bytes == total);
        }
        wait_until(is_server ? seen.packet_bytes == total : seen.is_denied || seen.packet_bytes > 0);
        assert_int_equal(seen.packet_bytes, is_server ? total : 0);
        ny_rpc_transport_free(transport);
        ny_security_free(senders[is_server]);
    }
    toy_stop(toy);
    ny_security_free(server);
    free(bytes);
}

static void either_side_may_stop_amid_a_login(void **state) {
    (void)state;
    ny_security *server = create_server(""), *user = create_user("alice", 0);
    for (unsigned round = 0; round < test_seeds(60); round++) {
        toy_server *toy = toy_start((ny_rpc_server_options){.security = server}, 0);
        ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), user);
        ny_rpc_request request = request_for("Who", NULL);
        reply_slot reply = NULL;
        ny_rpc_send(peer_of(client, toy), &request, keep_reply, &reply);
        (void)nanosleep(&(struct timespec){.tv_nsec = (long)(round % 60) * 50000}, NULL);
        if (round % 2) toy_stop(toy);
        ny_rpc_client_free(client);
        if (round % 2 == 0) toy_stop(toy);
        assert_non_null(reply);
        ny_rpc_reply_free(reply);
    }
    ny_security_free(server);
    ny_security_free(user);
}

static void clients_wait_while_too_many_log_in(void **state) {
    (void)state;
    ny_security *server = create_server(""), *user = create_user("alice", 0);
    ny_rpc_server_options options = {.security = server, .secure_logins_max = 1, .negotiation_timeout_ms = LONG_MS};
    toy_server *toy = toy_start(options, 0);
    int silent = raw_connect(&toy->address);
    wait_until(toy->server->secure_login_count == 1);
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), user);
    ny_rpc_request request = request_for("Who", NULL);
    reply_slot slot = NULL;
    ny_rpc_send(peer_of(client, toy), &request, keep_reply, &slot);
    pause_ms(30);
    assert_int_equal(ny_rpc_server_counts(toy->server).accepted, 1);
    (void)close(silent);
    wait_until(slot != NULL);
    ny_rpc_reply *reply = slot;
    assert_int_equal(reply->status.code, NY_OK);
    wait_until(toy->server->secure_login_count == 0);
    ny_rpc_reply_free(reply);
    ny_rpc_client_free(client);
    toy_stop(toy);
    ny_security_free(server);
    ny_security_free(user);
}

static void connect_ends(ny_security *security, ny_tls *ends[2]) {
    ny_status status;
    ny_buffer flights[2] = {0};
    for (unsigned i = 0; i < 2; i++) assert_ok(ny_tls_create(ny_security_tls(security), i, false, &ends[i], &status));
    for (unsigned i = 0; !ny_tls_is_established(ends[1]); i ^= 1) {
        flights[i].size = 0;
        assert_ok(ny_tls_handshake(ends[i], ny_buffer_slice(&flights[i ^ 1]), &flights[i], &status));
    }
    for (unsigned i = 0; i < 2; i++) ny_buffer_free(&flights[i]);
}

static void records_are_full_and_a_changed_one_is_refused(void **state) {
    (void)state;
    static const uint8_t zeros[50000];
    const ny_slice parts[] = {{zeros, 30}, {NULL, 0}, {zeros, 50000}, {zeros, 1}, {zeros, 9000}, {zeros, 9000}};
    enum { PLAIN_BYTES = 68031, RECORD_COUNT = PLAIN_BYTES / NY_TLS_RECORD_BYTES + 1 };
    ny_security *security = create_server("");
    ny_tls *ends[2];
    connect_ends(security, ends);
    ny_status status;
    ny_buffer wire = {0};
    assert_ok(ny_sealed_write(&(ny_sealed_writer){ends[0], parts, PLAIN_BYTES, 0}, PLAIN_BYTES, &wire, &status));
    size_t record_count = 0;
    for (size_t at = 0; at < wire.size; record_count++)
        at += TLS_HEADER_BYTES + ((size_t)wire.data[at + 3] << 8 | wire.data[at + 4]);
    assert_int_equal(record_count, RECORD_COUNT);

    wire.data[wire.size - 100] ^= 1;
    ny_slice sealed = ny_buffer_slice(&wire);
    uint8_t *plain = ny_alloc(PLAIN_BYTES);
    size_t opened = 0;
    assert_int_equal(ny_tls_open(ends[1], &sealed, plain, PLAIN_BYTES, &opened, &status), NY_NETWORK_ERROR);
    assert_int_equal(opened, (RECORD_COUNT - 1) * NY_TLS_RECORD_BYTES);
    free(plain);
    ny_buffer_free(&wire);
    for (unsigned i = 0; i < 2; i++) ny_tls_free(ends[i]);
    ny_security_free(security);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_of_all_sizes_come_back_whole),
        cmocka_unit_test(each_caller_is_known_or_told_why_not),
        cmocka_unit_test(packets_are_taken_only_from_servers),
        cmocka_unit_test(either_side_may_stop_amid_a_login),
        cmocka_unit_test(clients_wait_while_too_many_log_in),
        cmocka_unit_test(records_are_full_and_a_changed_one_is_refused),
    };
    cluster = realm_create();
    stranger = realm_create();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    realm_free(&cluster);
    realm_free(&stranger);
    return failures;
}
