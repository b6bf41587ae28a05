/* The client over loopback, against the real server and against one that answers with given bytes. */
#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#include "base/random.h"
#include "rpc/client_state.h"
#include "rpc/loopback.h"

enum { LONG_MS = 60000 };

static const Kudu__Tserver__WriteRequestPB empty_write = KUDU__TSERVER__WRITE_REQUEST_PB__INIT;

static ny_rpc_request request_for(const char *method) {
    return (ny_rpc_request){.service = TOY_SERVICE,
                            .method = method,
                            .message = &empty_write.base,
                            .reply_type = &kudu__tserver__scan_response_pb__descriptor,
                            .timeout_ms = LONG_MS};
}

static ny_rpc_peer *peer_at(ny_rpc_client *client, const ny_address *address) {
    ny_status status;
    ny_rpc_peer *peer = NULL;
    assert_ok(ny_rpc_client_peer(client, address, &peer, &status));
    return peer;
}

static void expect(ny_rpc_reply *reply, ny_code code, const char *text) {
    if (reply->status.code != code || !strstr(reply->status.message, text))
        fail_msg("got %d, '%s'; expected %d, '%s'", reply->status.code, reply->status.message, code, text);
    assert_true((reply->message != NULL) == (code == NY_OK));
    ny_rpc_reply_free(reply);
}

static void expect_call(ny_rpc_peer *peer, ny_rpc_request request, ny_code code, const char *text) {
    expect(ny_rpc_call(peer, &request), code, text);
}

typedef _Atomic(ny_rpc_reply *) reply_slot;
static void keep_reply(void *slot, ny_rpc_reply *reply) {
    *(reply_slot *)slot = reply;
}

static void a_handler_learns_who_calls(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
    ny_address named = {"localhost", toy->address.port};
    ny_rpc_peer *peer = peer_at(client, &named);
    assert_ptr_equal(peer_at(client, &named), peer);
    Kudu__Rpc__RequestIdPB id = KUDU__RPC__REQUEST_ID_PB__INIT;
    id.client_id = ny_field_text("me");
    id.seq_no = 42;
    ny_rpc_request request = request_for("Who");
    request.request_id = &id;
    ny_rpc_reply *reply = ny_rpc_call(peer, &request);
    assert_int_equal(reply->status.code, NY_OK);
    char user[NY_USER_BYTES_MAX + 1];
    ny_process_user(user, sizeof user);
    char *wanted = ny_format("%s at 127.0.0.1, me#42, in a hurry", user);
    const Kudu__Tserver__ScanResponsePB *answer = reply->message;
    assert_true(ny_slice_equal(ny_field_slice(answer->scanner_id), ny_slice_of(wanted)));
    free(wanted);
    ny_rpc_reply_free(reply);
    ny_rpc_client_free(client);
    toy_stop(toy);
}

static void refusals_become_statuses(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){.frame_bytes_max = NY_MIB}, 0);
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
    ny_rpc_peer *peer = peer_at(client, &toy->address);
    expect_call(peer, request_for("Pong"), NY_NOT_SUPPORTED, ny_address_format(&toy->address).text);
    ny_rpc_request request = request_for("Ping");
    request.features = NY_RPC_FEATURE(TOY_FEATURE) | NY_RPC_FEATURE(TOY_SECOND_FEATURE);
    expect_call(peer, request, NY_OK, "");
    request.features |= NY_RPC_FEATURE(63);
    expect_call(peer, request, NY_NOT_SUPPORTED, "feature");

    request = request_for("Ping");
    request.reply_type = &kudu__host_port_pb__descriptor;
    expect_call(peer, request, NY_CORRUPTION, "required field");

    reply_slot slot = NULL;
    request = request_for("Hold");
    ny_rpc_send(peer, &request, keep_reply, &slot);
    ny_call_fail(toy_take_held(toy), NY_RPC_TOO_BUSY, "%s", "later");
    wait_until(slot);
    assert_int_equal(slot->error, NY_RPC_TOO_BUSY);
    expect(slot, NY_SERVICE_UNAVAILABLE, "later");

    Kudu__Tserver__WriteRequestPB huge = empty_write;
    huge.tablet_id = (ProtobufCBinaryData){16 * NY_MIB, ny_alloc_zeroed(16 * NY_MIB)};
    request.message = &huge.base;
    expect_call(peer, request, NY_REMOTE_ERROR, "the limit is 1048576");
    free(huge.tablet_id.data);
    expect_call(peer, request_for("Ping"), NY_OK, "");
    ny_rpc_client_free(client);
    toy_stop(toy);
}

enum { CALLERS = 3, CALLS_EACH = 200, NOISE_BYTES = 6 << 20 };

typedef struct {
    ny_rpc_peer *peer;
    const uint8_t *noise;
    unsigned seed;
    ny_slice sent[CALLS_EACH][3];
    reply_slot replies[CALLS_EACH];
} caller;

static ny_slice some_noise(caller *self, ny_random *random, uint32_t size_max) {
    uint32_t size = ny_random_below(random, size_max);
    return (ny_slice){self->noise + ny_random_below(random, NOISE_BYTES - size), size};
}

static void *send_all(void *context) {
    caller *self = context;
    ny_random random = ny_random_seeded(self->seed);
    for (size_t i = 0; i < CALLS_EACH; i++) {
        ny_slice *sent = self->sent[i];
        sent[0] = some_noise(self, &random, 40);
        sent[1] = some_noise(self, &random, i % 50 == 0 ? NOISE_BYTES : 10000);
        sent[2] = some_noise(self, &random, i % 7 == 0 ? 200000 : 100);
        Kudu__RowOperationsPB rows = KUDU__ROW_OPERATIONS_PB__INIT;
        NY_SET_FIELD(&rows, rows, ny_field_bytes(sent[1]));
        NY_SET_FIELD(&rows, indirect_data, ny_field_bytes(sent[2]));
        Kudu__Tserver__WriteRequestPB write = empty_write;
        write.tablet_id = ny_field_bytes(sent[0]);
        write.row_operations = &rows;
        ny_rpc_request request = request_for("Echo");
        request.message = &write.base;
        ny_rpc_send(self->peer, &request, keep_reply, &self->replies[i]);
    }
    return NULL;
}

static void check_echo(ny_rpc_reply *reply, const ny_slice *sent) {
    if (reply->status.code != NY_OK) fail_msg("%s", reply->status.message);
    assert_true(ny_slice_equal(ny_field_slice(((Kudu__Tserver__ScanResponsePB *)reply->message)->scanner_id), sent[0]));
    assert_int_equal(reply->sidecar_count, 3);
    assert_true(ny_slice_equal(reply->sidecars[0], sent[1]));
    assert_int_equal(reply->sidecars[1].size, 0);
    assert_true(ny_slice_equal(reply->sidecars[2], sent[2]));
    ny_rpc_reply_free(reply);
}

static void threads_pipeline_calls_of_all_sizes(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
    uint8_t *noise = ny_alloc(NOISE_BYTES);
    ny_random random = ny_random_seeded(1);
    for (size_t i = 0; i < NOISE_BYTES; i++) noise[i] = (uint8_t)ny_random_below(&random, 256);
    caller *callers = NY_NEW_ARRAY(caller, CALLERS);
    pthread_t threads[CALLERS];
    for (unsigned i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.peer = peer_at(client, &toy->address), .noise = noise, .seed = i + 1};
        assert_int_equal(pthread_create(&threads[i], NULL, send_all, &callers[i]), 0);
    }
    for (unsigned i = 0; i < CALLERS; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        for (size_t j = 0; j < CALLS_EACH; j++) {
            wait_until(callers[i].replies[j]);
            check_echo(callers[i].replies[j], callers[i].sent[j]);
        }
    }
    assert_int_equal(toy->server->connection_count, 1);
    free(callers);
    free(noise);
    ny_rpc_client_free(client);
    toy_stop(toy);
}

/* Each call expects company, whether or not any comes. */
static void *call_in_turn(void *context) {
    caller *self = context;
    for (size_t i = 0; i < CALLS_EACH; i++) {
        self->sent[i][0] = (ny_slice){self->noise + self->seed, 1 + i % 40};
        Kudu__Tserver__WriteRequestPB write = empty_write;
        write.tablet_id = ny_field_bytes(self->sent[i][0]);
        write.row_operations = &(Kudu__RowOperationsPB)KUDU__ROW_OPERATIONS_PB__INIT;
        ny_rpc_request request = request_for("Echo");
        request.message = &write.base;
        request.may_await_company = true;
        self->peer->expected_count = CALLERS;
        self->replies[i] = ny_rpc_call(self->peer, &request);
    }
    return NULL;
}

static void requests_that_await_company_are_all_sent(void **state) {
    (void)state;
    static const uint8_t text[64] = "Each caller sends a part of this text that is its own.";
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
    caller *callers = NY_NEW_ARRAY(caller, CALLERS);
    pthread_t threads[CALLERS];
    for (unsigned i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.peer = peer_at(client, &toy->address), .noise = text, .seed = i};
        assert_int_equal(pthread_create(&threads[i], NULL, call_in_turn, &callers[i]), 0);
    }
    for (unsigned i = 0; i < CALLERS; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        for (size_t j = 0; j < CALLS_EACH; j++) check_echo(callers[i].replies[j], callers[i].sent[j]);
    }
    free(callers);
    ny_rpc_client_free(client);
    toy_stop(toy);
}

static void a_late_reply_is_ignored_and_closing_aborts_the_rest(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
    ny_rpc_peer *peer = peer_at(client, &toy->address);
    reply_slot patient = NULL;
    ny_rpc_request request = request_for("Hold");
    ny_rpc_send(peer, &request, keep_reply, &patient);
    ny_call *first = toy_take_held(toy);
    request.timeout_ms = 500;
    expect_call(peer, request, NY_TIMED_OUT, "no answer within 500 ms");
    toy_answer(toy_take_held(toy));
    expect_call(peer, request_for("Ping"), NY_OK, "");
    assert_null(patient);
    ny_rpc_client_free(client);
    expect(patient, NY_ABORTED, "closing");
    toy_answer(first);
    toy_stop(toy);
}

static void a_peer_reconnects_to_a_restarted_server(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    uint16_t port = toy->address.port;
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
    ny_rpc_peer *peer = peer_at(client, &toy->address);
    expect_call(peer, request_for("Ping"), NY_OK, "");
    toy_stop(toy);
    expect_call(peer, request_for("Ping"), NY_NETWORK_ERROR, "");
    expect_call(peer, request_for("Ping"), NY_NETWORK_ERROR, "cannot connect: Connection refused");
    toy = toy_start((ny_rpc_server_options){0}, port);
    expect_call(peer, request_for("Ping"), NY_OK, "");
    ny_rpc_client_free(client);
    toy_stop(toy);
}

static int raw_listen(ny_address *address) {
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    NY_ASSERT(listener >= 0);
    struct sockaddr_in native = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof native;
    assert_int_equal(bind(listener, (struct sockaddr *)&native, size), 0);
    assert_int_equal(listen(listener, 4), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&native, &size), 0);
    *address = (ny_address){"127.0.0.1", ntohs(native.sin_port)};
    return listener;
}

#define HEX_REPLY_HEADER "0b 08dfffffffffffffffff01"
#define HEX_OFFER "0000001e" HEX_REPLY_HEADER "11 0801 1001 22071205504c41494e 3a020a00"
#define HEX_OFFER_OF_TLS "00000022" HEX_REPLY_HEADER "15 0801 0802 0803 1001 22071205504c41494e 3a020a00"
#define HEX_SUCCESS "0000000f" HEX_REPLY_HEADER "02 1000"
#define HEX_KUDUS_LOGIN HEX_OFFER "|" HEX_SUCCESS "|"

/* Each part between bars is the answer to one frame. */
static void play_server(int server, const char *hex) {
    uint8_t preamble[NY_RPC_PREAMBLE_BYTES];
    assert_int_equal(recv(server, preamble, sizeof preamble, MSG_WAITALL), sizeof preamble);
    char *script = ny_strdup(hex), *rest = NULL;
    for (char *part = strtok_r(script, "|", &rest); part; part = strtok_r(NULL, "|", &rest)) {
        ny_buffer frame = {0};
        assert_true(raw_read_frame(server, &frame));
        ny_buffer_free(&frame);
        raw_send_hex(server, part);
    }
    free(script);
}

static void whatever_a_server_says_ends_in_a_status(void **state) {
    (void)state;
    static const struct {
        const char *hex, *text;
        ny_code code;
    } cases[] = {
        {HEX_KUDUS_LOGIN "00000006 04 0800 1000 00", "", NY_OK},
        {"485454502f312e3120343030", "not in Kudu's RPC protocol", NY_CORRUPTION},
        {"00000006 04 0800 1000 00", "before the login", NY_CORRUPTION},
        {"00000019" HEX_REPLY_HEADER "0c 1001 22081206475353415049", "without TLS", NY_NOT_AUTHORIZED},
        {"00000015 0d 08dfffffffffffffffff01 1001 06 0a026e6f 100f", "no", NY_NOT_AUTHORIZED},
        {HEX_OFFER HEX_SUCCESS, "came at once", NY_CORRUPTION},
        {HEX_OFFER_OF_TLS "|" HEX_SUCCESS, "expected step 5", NY_NOT_AUTHORIZED},
        {HEX_OFFER_OF_TLS "|00000016" HEX_REPLY_HEADER "09 1005 2a056e6f706521", "handshake failed", NY_NOT_AUTHORIZED},
        {HEX_KUDUS_LOGIN "ffffffff", "the limit is", NY_CORRUPTION},
        {HEX_KUDUS_LOGIN "00000006 04 0800 1805 00", "sidecar 0", NY_CORRUPTION},
        {HEX_KUDUS_LOGIN "00000006 04 0800 1001 00", "ErrorStatusPB", NY_CORRUPTION},
        {HEX_KUDUS_LOGIN "00000006 04 08", "closed the connection", NY_NETWORK_ERROR},
    };
    ny_address address;
    int listener = raw_listen(&address);
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
        reply_slot slot = NULL;
        ny_rpc_request request = request_for("Ping");
        ny_rpc_send(peer_at(client, &address), &request, keep_reply, &slot);
        int server = accept(listener, NULL, NULL);
        play_server(server, cases[i].hex);
        (void)shutdown(server, SHUT_WR);
        wait_until(slot);
        expect(slot, cases[i].code, cases[i].text);
        ny_rpc_client_free(client);
        (void)close(server);
    }
    ny_rpc_client *client = ny_rpc_client_create(ny_os_real(), NULL);
    ny_rpc_request request = request_for("Ping");
    request.timeout_ms = 20;
    expect_call(peer_at(client, &address), request, NY_TIMED_OUT, "no answer"); /* Nobody accepts. */
    ny_rpc_client_free(client);
    (void)close(listener);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handler_learns_who_calls),
        cmocka_unit_test(refusals_become_statuses),
        cmocka_unit_test(threads_pipeline_calls_of_all_sizes),
        cmocka_unit_test(requests_that_await_company_are_all_sent),
        cmocka_unit_test(a_late_reply_is_ignored_and_closing_aborts_the_rest),
        cmocka_unit_test(a_peer_reconnects_to_a_restarted_server),
        cmocka_unit_test(whatever_a_server_says_ends_in_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
