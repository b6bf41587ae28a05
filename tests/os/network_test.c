/* The simulator itself, with several machines. */
#include "os/file.h"
#include "os/simulated.h"
#include "os/wait.h"
#include "testing.h"

typedef struct {
    ny_os *os;
    ny_address address;
    ny_buffer heard; /* Every packet is one byte. */
    unsigned loss_count, refusal_count;
} station;
typedef struct {
    ny_sim_network *network;
    station a, b;
} pair;

static ny_code hear(void *context, ny_slice packet, ny_status *status) {
    (void)status;
    ny_put_u8(&((station *)context)->heard, packet.data[0]);
    return NY_OK;
}

static void count_loss(void *context, const ny_address *address, bool is_refused, const ny_status *why) {
    (void)address, (void)why;
    station *self = context;
    ++*(is_refused ? &self->refusal_count : &self->loss_count);
}

static void open_station(ny_sim_network *network, station *self, const char *host) {
    ny_status status;
    *self = (station){.os = ny_sim_add_machine(network, host)};
    assert_int_equal(ny_address_parse(host, 7050, &self->address, &status), NY_OK);
    ny_transport *transport = ny_sim_transport(self->os);
    transport->listen(transport, &(ny_transport_listener){hear, count_loss, self});
}

static void open_pair(pair *self, uint64_t seed) {
    self->network = ny_sim_network_create(seed);
    open_station(self->network, &self->a, "a");
    open_station(self->network, &self->b, "b");
}

static void close_pair(pair *self) {
    ny_sim_network_free(self->network);
    ny_buffer_free(&self->a.heard);
    ny_buffer_free(&self->b.heard);
}

/* Sends the bytes from 0 to count - 1, and lets a second pass. */
static void send_bytes(station *from, const station *to, uint8_t count) {
    ny_transport *transport = ny_sim_transport(from->os);
    for (uint8_t byte = 0; byte < count; byte++) transport->send(transport, &to->address, &(ny_slice){&byte, 1}, 1);
    ny_sim_run(from->os, 1000);
}

static void a_calm_network_keeps_the_order(void **state) {
    (void)state;
    pair net;
    open_pair(&net, 1);
    send_bytes(&net.a, &net.b, 200);
    assert_int_equal(net.b.heard.size, 200);
    for (size_t i = 0; i < 200; i++) assert_int_equal(net.b.heard.data[i], i);
    assert_int_equal(net.a.loss_count, 0);
    close_pair(&net);
}

static uint64_t send_in_a_storm(uint64_t seed) {
    pair net;
    open_pair(&net, seed);
    ny_sim_set_weather(net.network, &(ny_sim_weather){100, 100, 100, 100, 100, 50, 100});
    send_bytes(&net.a, &net.b, 200);
    unsigned times[200] = {0}, lost = 0, repeated = 0, overtaken = 0;
    const uint8_t *heard = net.b.heard.data;
    for (size_t i = 0; i < net.b.heard.size; i++) overtaken += times[heard[i]]++ == 0 && i && heard[i] < heard[i - 1];
    for (size_t i = 0; i < 200; i++) lost += times[i] == 0, repeated += times[i] > 1;
    assert_true(lost > 0 && repeated > 0 && overtaken > 0 && net.a.loss_count > 0);
    uint64_t digest = ny_sim_network_totals(net.network).digest;
    close_pair(&net);
    return digest;
}

static void a_storm_loses_repeats_and_reorders_as_the_seed_says(void **state) {
    (void)state;
    assert_int_equal(send_in_a_storm(1), send_in_a_storm(1));
    assert_int_not_equal(send_in_a_storm(1), send_in_a_storm(2));
}

static void a_link_is_blocked_one_way(void **state) {
    (void)state;
    pair net;
    open_pair(&net, 1);
    ny_sim_block_link(net.a.os, net.b.os, true);
    send_bytes(&net.a, &net.b, 1);
    send_bytes(&net.b, &net.a, 1);
    assert_true(net.b.heard.size == 0 && net.a.heard.size == 1 && net.a.loss_count == 1);
    ny_sim_block_link(net.a.os, net.b.os, false);
    send_bytes(&net.a, &net.b, 1);
    assert_int_equal(net.b.heard.size, 1);
    close_pair(&net);
}

static void a_dead_process_refuses_and_a_dead_machine_is_silent(void **state) {
    (void)state;
    pair net;
    open_pair(&net, 1);
    ny_sim_cut_power(net.b.os, 0);
    send_bytes(&net.a, &net.b, 1);
    send_bytes(&net.b, &net.a, 1);
    assert_true(net.a.heard.size + net.b.heard.size + net.a.refusal_count == 0);
    ny_sim_kill(net.b.os);
    send_bytes(&net.a, &net.b, 1);
    assert_true(net.b.heard.size == 0 && net.a.refusal_count == 1);
    ny_sim_restart(net.b.os, NY_SIM_LOSE_NONE);
    ny_sim_set_host(net.b.os, "c");
    send_bytes(&net.a, &net.b, 1);
    assert_int_equal(net.b.heard.size, 0);
    net.b.address.host[0] = 'c';
    send_bytes(&net.a, &net.b, 1);
    assert_int_equal(net.b.heard.size, 1);
    close_pair(&net);
}

static void packets_wait_for_a_paused_machine(void **state) {
    (void)state;
    pair net;
    open_pair(&net, 1);
    ny_transport *transport = ny_sim_transport(net.a.os);
    ny_sim_pause(net.b.os, true);
    send_bytes(&net.a, &net.b, 3);
    assert_true(net.b.heard.size == 0 && transport->backlog_bytes(transport, &net.b.address) == 3);
    ny_sim_pause(net.b.os, false);
    ny_sim_run(net.a.os, 1);
    assert_true(net.b.heard.size == 3 && transport->backlog_bytes(transport, &net.b.address) == 0);
    close_pair(&net);
}

typedef struct {
    ny_file *file;
    ny_code code;
} syncer;

static void write_and_sync(void *context) {
    syncer *self = context;
    ny_status status;
    self->code = ny_file_write(self->file, 0, ny_slice_of("row"), &status);
    if (self->code == NY_OK) self->code = ny_file_sync(self->file, &status);
}

static void a_sync_saves_nothing_until_it_ends(void **state) {
    (void)state;
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        ny_sim_network *network = ny_sim_network_create(1);
        ny_os *os = ny_sim_add_machine(network, "a");
        ny_status status;
        syncer task = {0};
        assert_int_equal(ny_file_open(os, "/f", NY_FILE_CREATE, &task.file, &status), NY_OK);
        assert_int_equal(ny_dir_sync(os, "/", &status), NY_OK);
        ny_sim_set_sync_time(os, 1000000000);
        ny_pool *pool = ny_pool_create(os, "test", 1);
        ny_pool_post(pool, write_and_sync, &task);
        ny_sim_run(os, 1);
        if (is_cut) ny_sim_cut_power(os, 0);
        ny_pool_free(pool);
        ny_sim_restart(os, NY_SIM_LOSE_ALL);
        uint64_t size = 0;
        assert_int_equal(ny_file_size(task.file, &size, &status), NY_OK);
        assert_int_equal(task.code, is_cut ? NY_IO_ERROR : NY_OK);
        assert_int_equal(size, is_cut ? 0 : 3);
        ny_file_close(task.file);
        ny_sim_network_free(network);
    }
}

typedef struct {
    ny_os *os;
    ny_gate gate;
    unsigned started, inside, faults, finished;
} crowd;

static void pass_the_gate(void *context) {
    crowd *self = context;
    self->faults += ++self->started - self->finished > 3;
    ny_gate_enter(&self->gate);
    self->faults += ++self->inside > 1;
    ny_sim_sleep(self->os, 1000);
    self->inside--;
    ny_gate_leave(&self->gate);
    self->finished++;
}

static void waiting_tasks_hold_their_threads_and_let_others_run(void **state) {
    (void)state;
    crowd all = {.os = ny_sim_create(1)};
    ny_gate_init(&all.gate, all.os);
    ny_pool *pool = ny_pool_create_waiting(all.os, "test", 3);
    for (int i = 0; i < 20; i++) ny_pool_post(pool, pass_the_gate, &all);
    ny_sim_sleep(all.os, 500);
    assert_true(all.started == 3 && all.finished == 0);
    ny_pool_free(pool);
    assert_true(all.finished == 20 && all.faults == 0);
    ny_gate_destroy(&all.gate);
    ny_sim_free(all.os);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_calm_network_keeps_the_order),
        cmocka_unit_test(a_storm_loses_repeats_and_reorders_as_the_seed_says),
        cmocka_unit_test(a_link_is_blocked_one_way),
        cmocka_unit_test(a_dead_process_refuses_and_a_dead_machine_is_silent),
        cmocka_unit_test(packets_wait_for_a_paused_machine),
        cmocka_unit_test(a_sync_saves_nothing_until_it_ends),
        cmocka_unit_test(waiting_tasks_hold_their_threads_and_let_others_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
