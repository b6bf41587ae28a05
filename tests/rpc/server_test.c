/* The server over loopback, as clients that behave and clients that do not see it. */
#include <dirent.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rpc/loopback.h"

#define HEX_METHOD "3221 0a19 6b7564752e6d61737465722e4d617374657253657276696365 1204"
#define HEX_PING HEX_METHOD "50696e67"
#define HEX_ECHO HEX_METHOD "4563686f"
#define HEX_NEGOTIATION_HEADER "0b 18dfffffffffffffffff01"

static void expect_bytes(int client, const char *hex) {
    ny_buffer wanted = {0};
    uint8_t got[64];
    put_hex(&wanted, hex);
    assert_int_equal(recv(client, got, wanted.size, MSG_WAITALL), wanted.size);
    assert_memory_equal(got, wanted.data, wanted.size);
    ny_buffer_free(&wanted);
}

/* Recorded with Kudu 1.18.1, which also offers TLS, and spells out that a reply is no error. */
static void a_login_and_a_ping_have_kudus_bytes(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    int client = raw_connect(&toy->address);
    raw_send_hex(client, HEX_PREAMBLE HEX_NEGOTIATE);
    expect_bytes(client, "0000001e 0b 08dfffffffffffffffff01 11 0801 1001 22071205504c41494e 3a020a00");
    raw_send_hex(client, HEX_SASL);
    expect_bytes(client, "0000000f 0b 08dfffffffffffffffff01 02 1000");
    raw_send_hex(client, HEX_CONTEXT "0000002a 28 1800" HEX_PING "508827 00");
    expect_bytes(client, "00000004 02 0800 00");
    toy_stop(toy);
    raw_expect_end(client);
}

static void a_bad_stream_ends_only_its_connection(void **state) {
    (void)state;
    enum { INVALID = NY_RPC_FATAL_INVALID_HEADER, REFUSED = NY_RPC_FATAL_UNAUTHORIZED };
    static const struct {
        unsigned steps; /* Of a good login, first: 0, 1, or 2 for all. */
        int error;
        const char *hex, *text;
    } cases[] = {
        {0, INVALID, "474554202f20485454502f312e310d0a", "only Kudu's RPC"},
        {0, NY_RPC_FATAL_VERSION_MISMATCH, "68727063 080000", "version 8"},
        {0, INVALID, HEX_PREAMBLE "00002001", "8193 bytes; the limit is 8192"},
        {0, INVALID, HEX_PREAMBLE "00000000", "past the end"},
        {0, INVALID, HEX_PREAMBLE "00000027 25 1800" HEX_PING "00", "expected call id -33"},
        {0, INVALID, HEX_PREAMBLE HEX_CONTEXT, "expected call id -33"},
        {0, INVALID, HEX_PREAMBLE "0000000d" HEX_NEGOTIATION_HEADER "00", "lacks a required field"},
        {0, REFUSED, HEX_PREAMBLE HEX_SASL, "expected step 1"},
        {0, REFUSED, HEX_PREAMBLE "00000013" HEX_NEGOTIATION_HEADER "06 1001 3a021200", "only SASL PLAIN"},
        {1, REFUSED, "0000000f" HEX_NEGOTIATION_HEADER "02 1005", "got step 5"},
        {1, REFUSED, "00000019" HEX_NEGOTIATION_HEADER "0c 1002 22081206475353415049", "only SASL PLAIN"},
        {1, REFUSED, "00000018" HEX_NEGOTIATION_HEADER "0b 1002 22071205504c41494e", "token is malformed"},
        {1, REFUSED, "0000001c" HEX_NEGOTIATION_HEADER "0f 1002 1a020075 22071205504c41494e", "token is malformed"},
        {1, REFUSED, "0000001d" HEX_NEGOTIATION_HEADER "10 1002 1a0300ff00 22071205504c41494e", "UTF-8"},
        {2, INVALID, "ffffffff", "4294967295 bytes; the limit is 52428800"},
        {2, INVALID, "00000003 7f 1800", "past the end"},
        {2, INVALID, "0000000b ffffffffffffffffffffff", "past the end"},
        {2, INVALID, "00000004 02 ffff 00", "RequestHeader is malformed"},
        {2, INVALID, "00000004 02 1800 00", "names no method"},
        {2, INVALID, HEX_NEGOTIATE, "-33 is negative"},
        {2, INVALID, "00000026 25 1800" HEX_PING, "does not end where"},
        {2, INVALID, "00000027 25 1800" HEX_PING "05", "does not end where"},
        {2, INVALID, "00000028 25 1800" HEX_PING "00 00", "does not end where"},
        {2, INVALID, "0000002a 28 1800" HEX_PING "800101 00", "sidecar 0 starts at byte 1"},
    };
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    int bystander = raw_log_in(&toy->address);
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        int client = cases[i].steps == 2 ? raw_log_in(&toy->address) : raw_connect(&toy->address);
        if (cases[i].steps == 1) {
            raw_send_hex(client, HEX_PREAMBLE HEX_NEGOTIATE);
            raw_expect_reply(client, NY_CALL_ID_NEGOTIATION, NY_RPC_NO_ERROR, "");
        }
        raw_send_hex(client, cases[i].hex);
        raw_expect_reply(client, cases[i].steps == 2 ? NY_CALL_ID_NONE : NY_CALL_ID_NEGOTIATION,
                         (ny_rpc_error)cases[i].error, cases[i].text);
        raw_expect_end(client);
        raw_ping(bystander);
    }
    toy_stop(toy);
    raw_expect_end(bystander);
}

static void a_bad_request_ends_only_its_call(void **state) {
    (void)state;
    static const struct {
        const char *hex, *text;
        ny_rpc_error error;
    } cases[] = {
        {"0000000c 0a 1800 3206 0a0178 120179 00", "service x not registered", NY_RPC_NO_SUCH_SERVICE},
        {"00000027 25 1800" HEX_METHOD "506f6e67 00", "no method Pong", NY_RPC_NO_SUCH_METHOD},
        {"00000027 25 1800" HEX_ECHO "00", "lacks a required field", NY_RPC_INVALID_REQUEST},
        {"00000029 25 1800" HEX_ECHO "02 0a7f", "malformed", NY_RPC_INVALID_REQUEST},
        {"00000029 27 1800" HEX_PING "5804 00", "feature", NY_RPC_INVALID_REQUEST},
        {"00000029 27 1800" HEX_PING "5843 00", "feature", NY_RPC_INVALID_REQUEST}, /* 64 more than a known one. */
        {"0000002b 29 1800" HEX_PING "5803 5807 00", "", NY_RPC_NO_ERROR},
        {"0000002c 28 1800" HEX_PING "800100 02 ffff", "", NY_RPC_NO_ERROR}, /* A sidecar is not part of the message. */
    };
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    int client = raw_log_in(&toy->address);
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        raw_send_hex(client, cases[i].hex);
        raw_expect_reply(client, 0, cases[i].error, cases[i].text);
    }
    raw_send_hex(client, "0000002b 29 1800" HEX_PING "5803 5804 00");
    ny_buffer frame = {0};
    assert_true(raw_read_frame(client, &frame));
    assert_memory_equal(frame.data + frame.size - 4, "\x10\x05\x18\x04", 4); /* Lists only the unknown flag. */
    ny_buffer_free(&frame);
    toy_stop(toy);
    raw_expect_end(client);
}

static void replies_overtake_and_an_id_in_flight_is_refused(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    int client = raw_log_in(&toy->address);
    raw_send_call(client, (toy_call){.id = 5, .method = "Hold"});
    for (int i = 0; i < 2; i++) {
        raw_send_call(client, (toy_call){.id = 4, .method = "Echo"});
        raw_expect_reply(client, 4, NY_RPC_NO_ERROR, "");
    }
    raw_send_call(client, (toy_call){.id = 5, .method = "Echo"});
    raw_expect_reply(client, NY_CALL_ID_NONE, NY_RPC_FATAL_INVALID_HEADER, "call id 5 is already in use");
    raw_expect_end(client);
    toy_answer(toy_take_held(toy)); /* To nobody. */
    assert_int_equal(toy->echo_count, 2);
    toy_stop(toy);
}

static void calls_in_flight_are_limited(void **state) {
    (void)state;
    enum { LIMIT = 1024 };
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    int client = raw_log_in(&toy->address);
    for (int32_t id = 0; id <= LIMIT; id++) raw_send_call(client, (toy_call){.id = id, .method = "Hold"});
    raw_expect_reply(client, LIMIT, NY_RPC_TOO_BUSY, "1024 calls in flight");
    for (int32_t id = LIMIT; id-- > 0;) {
        toy_answer(toy_take_held(toy));
        raw_expect_reply(client, id, NY_RPC_NO_ERROR, "");
    }
    raw_ping(client);
    toy_stop(toy);
    raw_expect_end(client);
}

static void block_pool(void *gate) {
    ny_event_wait(gate);
}

static void expired_and_abandoned_calls_do_not_run(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    ny_event gate;
    ny_event_init(&gate, ny_os_real());
    ny_pool_post(toy->pool, block_pool, &gate);
    int leaver = raw_log_in(&toy->address), client = raw_log_in(&toy->address);
    raw_send_call(leaver, (toy_call){.id = 1, .method = "Echo"});
    (void)close(leaver);
    wait_until(toy->server->connection_count == 1);
    raw_send_call(client, (toy_call){.id = 1, .method = "Echo", .timeout_ms = 1});
    raw_send_call(client, (toy_call){.id = 2, .method = "Echo"});
    raw_send_call(client, (toy_call){.id = 3, .method = "Hold"});
    ny_call *last = toy_take_held(toy);
    pause_ms(2);
    ny_event_set(&gate);
    raw_expect_reply(client, 1, NY_RPC_TOO_BUSY, "deadline passed");
    raw_expect_reply(client, 2, NY_RPC_NO_ERROR, "");
    assert_int_equal(toy->echo_count, 1);
    toy_answer(last);
    toy_stop(toy);
    (void)close(client);
}

static void a_silent_login_times_out(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){.negotiation_timeout_ms = 40}, 0);
    int silent = raw_connect(&toy->address);
    raw_expect_reply(silent, NY_CALL_ID_NEGOTIATION, NY_RPC_FATAL_UNKNOWN, "negotiation took too long");
    raw_expect_end(silent);
    toy_stop(toy);
}

static void idle_and_trickling_connections_time_out_but_waiting_ones_stay(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){.idle_timeout_ms = 1000}, 0);
    int waiting = raw_log_in(&toy->address);
    raw_send_call(waiting, (toy_call){.id = 1, .method = "Hold"});
    int idle = raw_log_in(&toy->address), trickling = raw_log_in(&toy->address);
    raw_send_hex(trickling, "00100000");
    wait_until(!raw_send(trickling, ny_slice_of("x")));
    raw_expect_reply(trickling, NY_CALL_ID_NONE, NY_RPC_FATAL_UNKNOWN, "frame took too long");
    (void)close(trickling);
    raw_expect_end(idle);
    toy_answer(toy_take_held(toy));
    raw_expect_reply(waiting, 1, NY_RPC_NO_ERROR, "");
    toy_stop(toy);
    raw_expect_end(waiting);
}

static void a_truncated_frame_gives_its_memory_back(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    int client = raw_log_in(&toy->address);
    raw_send_hex(client, "03000000 0102030405060708");
    wait_until(toy->server->inbound.used_bytes > 0);
    assert_in_range(toy->server->inbound.used_bytes, 8, 32);
    (void)close(client);
    wait_until(toy->server->inbound.used_bytes == 0 && toy->server->connection_count == 0);
    toy_stop(toy);
}

static void requests_beyond_the_budget_are_told_to_retry(void **state) {
    (void)state;
    toy_server *toy =
        toy_start((ny_rpc_server_options){.frame_bytes_max = 4 * NY_MIB, .inbound_bytes_max = 8 * NY_MIB}, 0);
    int client = raw_log_in(&toy->address);
    for (int32_t id = 1; id <= 2; id++)
        raw_send_call(client, (toy_call){.id = id, .method = "Hold", .row_bytes = 7 * NY_MIB / 2});
    raw_expect_reply(client, 2, NY_RPC_TOO_BUSY, "no memory");
    raw_ping(client);
    toy_answer(toy_take_held(toy));
    raw_expect_reply(client, 1, NY_RPC_NO_ERROR, "");
    raw_send_call(client, (toy_call){.id = 2, .method = "Ping", .row_bytes = 7 * NY_MIB / 2});
    raw_expect_reply(client, 2, NY_RPC_NO_ERROR, "");
    toy_stop(toy);
    raw_expect_end(client);
}

static void a_stalled_frame_yields_scarce_memory(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){.frame_bytes_max = NY_MIB, .inbound_bytes_max = 2 * NY_MIB}, 0);
    ny_buffer frame = {0};
    put_call(&frame, (toy_call){.id = 1, .method = "Ping", .row_bytes = 700 * NY_KIB});
    int hogs[2];
    for (size_t i = 0; i < NY_COUNT(hogs); i++) {
        hogs[i] = raw_log_in(&toy->address);
        assert_true(raw_send(hogs[i], (ny_slice){frame.data, frame.size - 1}));
    }
    wait_until(toy->server->inbound.used_bytes > NY_MIB);
    wait_until(toy->server->inbound.used_bytes < NY_MIB);
    int client = raw_log_in(&toy->address);
    assert_true(raw_send(client, ny_buffer_slice(&frame)));
    raw_expect_reply(client, 1, NY_RPC_NO_ERROR, "");
    ny_buffer_free(&frame);
    toy_stop(toy);
    raw_expect_end(client);
    for (size_t i = 0; i < NY_COUNT(hogs); i++) raw_expect_end(hogs[i]);
}

static void a_client_that_never_reads_is_cut_off(void **state) {
    (void)state;
    enum { BUDGET = 16 << 20 };
    toy_server *toy = toy_start((ny_rpc_server_options){.outbound_bytes_max = BUDGET}, 0);
    int deaf = raw_log_in(&toy->address), bystander = raw_log_in(&toy->address);
    ny_buffer calls = {0};
    for (int32_t id = 0; id < 200; id++)
        put_call(&calls, (toy_call){.id = id, .method = "Fill", .fill_bytes = 1 << 20});
    assert_true(raw_send(deaf, ny_buffer_slice(&calls)));
    ny_buffer_free(&calls);
    wait_until(toy->server->connection_count == 1 || toy->server->outbound.used_bytes > BUDGET);
    assert_int_equal(toy->server->outbound.used_bytes, 0);
    raw_send_call(bystander, (toy_call){.id = 1, .method = "Fill", .fill_bytes = 12 << 20});
    raw_expect_reply(bystander, 1, NY_RPC_NO_ERROR, "");
    toy_stop(toy);
    (void)close(deaf);
    raw_expect_end(bystander);
}

static void a_client_that_is_behind_is_not_read_until_it_catches_up(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){.loop_count = 1}, 0);
    int slow = raw_log_in(&toy->address), bystander = raw_log_in(&toy->address);
    raw_send_call(slow, (toy_call){.id = 1, .method = "Fill", .fill_bytes = 24 << 20});
    wait_until(toy->server->outbound.used_bytes > 0);
    raw_send_call(slow, (toy_call){.id = 2, .method = "Echo"});
    for (int i = 0; i < 20; i++) raw_ping(bystander);
    assert_int_equal(toy->echo_count, 0);
    raw_expect_reply(slow, 1, NY_RPC_NO_ERROR, "");
    raw_expect_reply(slow, 2, NY_RPC_NO_ERROR, "");
    toy_stop(toy);
    raw_expect_end(slow);
    raw_expect_end(bystander);
}

static size_t count_threads(void) {
    size_t count = 0;
    DIR *tasks = opendir("/proc/self/task");
    NY_ASSERT(tasks);
    while (readdir(tasks)) count++;
    (void)closedir(tasks);
    return count;
}

static void a_thousand_connections_cost_no_threads(void **state) {
    (void)state;
    enum { COUNT = 1000 };
    toy_server *toy = toy_start((ny_rpc_server_options){.loop_count = 2}, 0);
    if (ny_open_file_limit() < (size_t)3 * COUNT) fail_msg("the hard limit on open files is too low for this test");
    int clients[COUNT];
    size_t threads = 0;
    for (size_t i = 0; i < COUNT; i++) {
        clients[i] = raw_log_in(&toy->address);
        if (i == 1) threads = count_threads(); /* Both loops have started. */
    }
    for (size_t i = 0; i < COUNT; i++) raw_ping(clients[i]);
    assert_in_range(count_threads(), 1, threads);
    toy_stop(toy);
    for (size_t i = 0; i < COUNT; i++) raw_expect_end(clients[i]);
}

static void connections_beyond_the_limit_wait(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){.connections_max = 1}, 0);
    int first = raw_log_in(&toy->address), second = raw_connect(&toy->address);
    raw_send_hex(second, HEX_PREAMBLE HEX_NEGOTIATE);
    for (int i = 0; i < 20; i++) raw_ping(first);
    assert_int_equal(toy->server->connection_count, 1);
    (void)close(first);
    raw_expect_reply(second, NY_CALL_ID_NEGOTIATION, NY_RPC_NO_ERROR, "");
    toy_stop(toy);
    raw_expect_end(second);
}

static void *free_server(void *server) {
    ny_rpc_server_free(server);
    return NULL;
}

static void stopping_waits_for_calls_and_delivers_their_replies(void **state) {
    (void)state;
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    int client = raw_log_in(&toy->address);
    raw_send_call(client, (toy_call){.id = 1, .method = "Hold", .row_bytes = 12 * NY_MIB});
    ny_call *call = toy_take_held(toy);
    pthread_t stopper;
    assert_int_equal(pthread_create(&stopper, NULL, free_server, toy->server), 0);
    wait_until(toy->server->stopping);
    raw_send_call(client, (toy_call){.id = 2, .method = "Ping"});
    raw_expect_reply(client, 2, NY_RPC_UNAVAILABLE, "stopping");
    toy_answer(call);
    raw_expect_reply(client, 1, NY_RPC_NO_ERROR, "");
    raw_expect_end(client);
    assert_int_equal(pthread_join(stopper, NULL), 0);
    toy->server = NULL;
    toy_stop(toy);
}

static void a_port_is_shared_only_on_request(void **state) {
    (void)state;
    ny_status status;
    ny_rpc_server *server = ny_rpc_server_create(ny_os_real(), &(ny_rpc_server_options){0});
    ny_rpc_port *first = NULL, *second = NULL;
    assert_ok(ny_rpc_server_listen(server, &(ny_address){"localhost", 0}, true, &first, &status));
    const ny_address *bound = ny_rpc_port_address(first);
    assert_string_equal(bound->host, "127.0.0.1");
    assert_int_equal(ny_rpc_server_listen(server, bound, false, &second, &status), NY_NETWORK_ERROR);
    assert_non_null(strstr(status.message, ny_address_format(bound).text));
    assert_non_null(strstr(status.message, "already in use"));
    assert_ok(ny_rpc_server_listen(server, bound, true, &second, &status));
    ny_rpc_server_free(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_login_and_a_ping_have_kudus_bytes),
        cmocka_unit_test(a_bad_stream_ends_only_its_connection),
        cmocka_unit_test(a_bad_request_ends_only_its_call),
        cmocka_unit_test(replies_overtake_and_an_id_in_flight_is_refused),
        cmocka_unit_test(calls_in_flight_are_limited),
        cmocka_unit_test(expired_and_abandoned_calls_do_not_run),
        cmocka_unit_test(a_silent_login_times_out),
        cmocka_unit_test(idle_and_trickling_connections_time_out_but_waiting_ones_stay),
        cmocka_unit_test(a_truncated_frame_gives_its_memory_back),
        cmocka_unit_test(requests_beyond_the_budget_are_told_to_retry),
        cmocka_unit_test(a_stalled_frame_yields_scarce_memory),
        cmocka_unit_test(a_client_that_never_reads_is_cut_off),
        cmocka_unit_test(a_client_that_is_behind_is_not_read_until_it_catches_up),
        cmocka_unit_test(a_thousand_connections_cost_no_threads),
        cmocka_unit_test(connections_beyond_the_limit_wait),
        cmocka_unit_test(stopping_waits_for_calls_and_delivers_their_replies),
        cmocka_unit_test(a_port_is_shared_only_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
