#include "rpc/loopback.h"
#include "rpc/transport.h"

enum { SENDER_COUNT = 3 };

/* A packet is its sender's number, its own number, and bytes that follow from those. */
typedef struct {
    ny_transport *transport;
    toy_server *toy;
    atomic_uint packet_count, loss_count, refusal_count;
    atomic_bool is_stalled;
    uint32_t next[SENDER_COUNT];
    ny_mutex mutex;
    ny_status last_loss;
} station;

static uint8_t filling(uint32_t number, size_t at) {
    return (uint8_t)(number + at + at / 251);
}

static ny_code receive(void *context, ny_slice packet, ny_status *status) {
    station *self = context;
    while (self->is_stalled) pause_ms(1);
    ny_reader reader = {.rest = packet};
    uint8_t sender = ny_read_u8(&reader);
    uint32_t number = ny_read_u32(&reader);
    if (reader.failed) return ny_fail(status, NY_CORRUPTION, "too short to be true");
    NY_ASSERT(number == self->next[sender]++);
    for (size_t i = 0; i < reader.rest.size; i++) NY_ASSERT(reader.rest.data[i] == filling(number, i));
    self->packet_count++;
    return NY_OK;
}

static void lose(void *context, const ny_address *address, bool is_refused, const ny_status *why) {
    (void)address;
    station *self = context;
    ny_mutex_lock(&self->mutex);
    self->last_loss = *why;
    ny_mutex_unlock(&self->mutex);
    self->loss_count++;
    self->refusal_count += is_refused;
}

static station *start_station(ny_rpc_server_options options, uint16_t port) {
    station *self = NY_NEW(station);
    ny_mutex_init(&self->mutex);
    self->transport = ny_rpc_transport_create(ny_os_real(), "127.0.0.1", NULL);
    self->transport->listen(self->transport, &(ny_transport_listener){receive, lose, self});
    options.packets = ny_rpc_transport_sink(self->transport);
    options.loop_count = 1;
    self->toy = toy_start(options, port);
    return self;
}

static void stop_station(station *self) {
    self->transport->listen(self->transport, NULL);
    toy_stop(self->toy);
    ny_rpc_transport_free(self->transport);
    ny_mutex_destroy(&self->mutex);
    free(self);
}

static bool has_lost(station *self, const char *text) {
    ny_mutex_lock(&self->mutex);
    bool is_there = strstr(self->last_loss.message, text);
    ny_mutex_unlock(&self->mutex);
    return is_there;
}

static void send_packet(station *from, const ny_address *to, uint8_t sender, uint32_t number, size_t size) {
    enum { PIECES = 40 };
    ny_buffer bytes = {0};
    ny_put_u8(&bytes, sender);
    ny_put_u32(&bytes, number);
    uint8_t *rest = ny_buffer_extend(&bytes, size);
    for (size_t i = 0; i < size; i++) rest[i] = filling(number, i);
    ny_slice parts[PIECES];
    size_t count = 1 + number % PIECES;
    for (size_t i = 0; i < count; i++) {
        size_t start = bytes.size * i / count;
        parts[i] = (ny_slice){bytes.data + start, bytes.size * (i + 1) / count - start};
    }
    from->transport->send(from->transport, to, parts, count);
    ny_buffer_free(&bytes);
}

typedef struct {
    station *from, *to;
    uint8_t number;
} sender;

enum { PACKETS_EACH = 300 };

static void send_many(void *context) {
    static const size_t sizes[] = {0, 100, 40000, 122, 123, 16379, 600000};
    const sender *self = context;
    for (uint32_t i = 0; i < PACKETS_EACH; i++)
        send_packet(self->from, &self->to->toy->address, self->number, i, sizes[i % NY_COUNT(sizes)]);
}

static void packets_of_many_threads_arrive_whole_and_in_order(void **state) {
    (void)state;
    station *from = start_station((ny_rpc_server_options){0}, 0), *to = start_station((ny_rpc_server_options){0}, 0);
    ny_pool *threads = ny_pool_create(ny_os_real(), "senders", SENDER_COUNT);
    sender senders[SENDER_COUNT];
    for (unsigned i = 0; i < SENDER_COUNT; i++) {
        senders[i] = (sender){from, to, (uint8_t)i};
        ny_pool_post(threads, send_many, &senders[i]);
    }
    ny_pool_free(threads);
    wait_until(to->packet_count == SENDER_COUNT * PACKETS_EACH);
    wait_until(from->transport->backlog_bytes(from->transport, &to->toy->address) == 0);
    assert_int_equal(from->loss_count, 0);
    stop_station(from);
    stop_station(to);
}

static void the_limits_on_clients_do_not_apply(void **state) {
    (void)state;
    station *from = start_station((ny_rpc_server_options){0}, 0);
    station *to = start_station((ny_rpc_server_options){.frame_bytes_max = 1000, .idle_timeout_ms = 8}, 0);
    ny_budget *inbound = &to->toy->server->inbound;
    ny_budget_charge(inbound, inbound->limit_bytes);
    ny_address named = {"localhost", to->toy->address.port};
    send_packet(from, &named, 0, 0, 5 * NY_MIB);
    wait_until(to->packet_count == 1);
    pause_ms(50);
    send_packet(from, &named, 0, 1, 0);
    wait_until(to->packet_count == 2);
    assert_int_equal(from->loss_count, 0);
    ny_budget_release(inbound, inbound->limit_bytes);
    stop_station(from);
    stop_station(to);
}

static void what_the_socket_does_not_take_is_backlog(void **state) {
    (void)state;
    station *from = start_station((ny_rpc_server_options){0}, 0), *to = start_station((ny_rpc_server_options){0}, 0);
    const ny_address *address = &to->toy->address;
    send_packet(from, address, 0, 0, 0);
    wait_until(to->packet_count == 1);
    to->is_stalled = true;
    uint32_t count = 1;
    while (from->transport->backlog_bytes(from->transport, address) < 4 * NY_MIB)
        send_packet(from, address, 0, count++, NY_MIB / 4);
    to->is_stalled = false;
    wait_until(to->packet_count == count);
    stop_station(from);
    stop_station(to);
}

static void a_server_that_ends_is_found_refusing_unasked_and_is_reached_again(void **state) {
    (void)state;
    station *from = start_station((ny_rpc_server_options){0}, 0), *to = start_station((ny_rpc_server_options){0}, 0);
    ny_address address = to->toy->address;
    send_packet(from, &address, 0, 0, 10);
    wait_until(to->packet_count == 1);
    stop_station(to);
    wait_until(from->refusal_count == 1);
    send_packet(from, &address, 0, 1, 10);
    wait_until(from->refusal_count == 2);
    assert_int_equal(from->transport->backlog_bytes(from->transport, &address), 0);

    to = start_station((ny_rpc_server_options){0}, address.port);
    send_packet(from, &address, 0, 0, 10);
    wait_until(to->packet_count == 1);
    stop_station(from);
    stop_station(to);
}

static void a_refused_packet_ends_the_connection_with_its_reason(void **state) {
    (void)state;
    station *from = start_station((ny_rpc_server_options){0}, 0), *to = start_station((ny_rpc_server_options){0}, 0);
    from->transport->send(from->transport, &to->toy->address, &(ny_slice){(const uint8_t *)"?", 1}, 1);
    wait_until(has_lost(from, "it refuses this server: too short to be true"));
    assert_int_equal(from->refusal_count, 0);
    send_packet(from, &to->toy->address, 0, 0, 10);
    wait_until(to->packet_count == 1);
    stop_station(from);
    stop_station(to);
}

static void a_server_that_takes_no_packets_counts_as_refusing(void **state) {
    (void)state;
    station *from = start_station((ny_rpc_server_options){0}, 0);
    toy_server *toy = toy_start((ny_rpc_server_options){0}, 0);
    send_packet(from, &toy->address, 0, 0, 10);
    wait_until(from->refusal_count == 1);
    assert_true(has_lost(from, "not a Nyala server"));
    toy_stop(toy);
    stop_station(from);
}

static void frames_that_are_no_packets_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *hex, *error;
    } cases[] = {{"00000004 021801 00", "malformed packet"},
                 {"00000005 021800 02 00", "malformed packet"},
                 {"00000000", "malformed packet"},
                 {"7fffffff", "the limit is"}};
    station *to = start_station((ny_rpc_server_options){0}, 0);
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        int socket = raw_log_in(&to->toy->address);
        ny_buffer bytes = {0};
        ny_packets_put_opening(&bytes);
        put_hex(&bytes, "00000009 021800 05 0000000000");
        put_hex(&bytes, cases[i].hex);
        to->next[0] = 0;
        assert_true(raw_send(socket, ny_buffer_slice(&bytes)));
        assert_true(raw_read_frame(socket, &bytes));
        raw_expect_reply(socket, NY_CALL_ID_NONE, NY_RPC_FATAL_INVALID_HEADER, cases[i].error);
        raw_expect_end(socket);
        assert_int_equal(to->packet_count, i + 1);
        ny_buffer_free(&bytes);
    }
    stop_station(to);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_of_many_threads_arrive_whole_and_in_order),
        cmocka_unit_test(the_limits_on_clients_do_not_apply),
        cmocka_unit_test(what_the_socket_does_not_take_is_backlog),
        cmocka_unit_test(a_server_that_ends_is_found_refusing_unasked_and_is_reached_again),
        cmocka_unit_test(a_refused_packet_ends_the_connection_with_its_reason),
        cmocka_unit_test(a_server_that_takes_no_packets_counts_as_refusing),
        cmocka_unit_test(frames_that_are_no_packets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
