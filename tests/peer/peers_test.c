#include "os/file.h"
#include "peer/bench.h"
#include "testing.h"

static bench *world;
static server *a, *b, *c;

static int set_up(void **state) {
    (void)state;
    world = bench_create();
    a = &world->servers[0], b = &world->servers[1], c = &world->servers[2];
    server_start(a);
    server_start(b);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    bench_free(world);
    return 0;
}

static void run(uint64_t duration_ms) {
    ny_sim_run(world->os, duration_ms);
}

#define assert_heard(who, text) (assert_string_equal(ny_buffer_text(&(who)->heard), text), (who)->heard.size = 0)
#define assert_refusal(who, wanted_code, text)                                                                         \
    (assert_int_equal((who)->refusal.code, wanted_code), assert_non_null(strstr((who)->refusal.message, text)))

static void post(ny_peer *to, ny_channel channel, const char *text) {
    ny_peer_post(to, channel, ny_slice_of(text), NULL, 0);
}

/* A watches B, and each has heard the other. */
static ny_peer *connect_a_to_b(void) {
    ny_peer *peer = server_watch(a, b);
    run(1);
    assert_heard(a, "up ");
    assert_heard(b, "up ");
    return peer;
}

static ny_code inject(server *to, const ny_buffer *packet) {
    ny_status status;
    return to->listener.receive(to->listener.context, ny_buffer_slice(packet), &status);
}

static ny_packet_header header_from_a(void) {
    return (ny_packet_header){NY_PACKET_VERSION, 0, UINT32_MAX, 0, a->cluster, a->id, b->id, a->address, b->address, 0};
}

static void inject_into_b(ny_packet_header header, ny_slice body) {
    ny_buffer packet = {0};
    ny_packet_put_header(&packet, &header);
    ny_put_bytes(&packet, body.data, body.size);
    sign(&packet);
    assert_int_equal(inject(b, &packet), NY_OK);
    ny_buffer_free(&packet);
    run(1);
}

static void what_is_posted_leaves_as_one_packet_in_order(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    ny_buffer small = {0}, large = {0}, wanted = {0};
    ny_put_text(&small, "-small-");
    memset(ny_buffer_extend(&large, 40000), 'x', 40000);
    ny_put_format(&wanted, "one two%s-small-%s  three ", ny_buffer_text(&large), ny_buffer_text(&large));
    ny_shared_bytes *shared = ny_shared_bytes_take(&large),
                    *attachments[] = {shared, ny_shared_bytes_take(&small), shared};
    size_t packets_before = a->packet_count;
    post(peer, NY_CHANNEL_RAFT, "one");
    ny_peer_post(peer, NY_CHANNEL_CLUSTER, ny_slice_of("two"), attachments, 3);
    post(peer, NY_CHANNEL_RAFT, "");
    post(peer, NY_CHANNEL_COPY, "nobody listens");
    post(peer, NY_CHANNEL_RAFT, "three");
    assert_true(ny_peer_backlog_bytes(peer) > 80000);
    ny_peers_flush(a->peers);
    ny_peers_flush(a->peers);
    run(1);
    assert_int_equal(a->packet_count, packets_before + 1);
    assert_heard(b, ny_buffer_text(&wanted));
    assert_int_equal(shared->refs, 1);
    assert_int_equal(ny_peer_backlog_bytes(peer), 0);
    ny_shared_bytes_release(attachments[0]);
    ny_shared_bytes_release(attachments[1]);
    ny_buffer_free(&wanted);
}

static void answers_are_flushed_and_clocks_observed(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    ny_timestamp ahead = ny_clock_now(&a->clock) + ny_timestamp_from_micros(3600000000);
    ny_clock_observe(&a->clock, ahead);
    b->echoes = true;
    post(peer, NY_CHANNEL_RAFT, "hello");
    ny_peers_flush(a->peers);
    run(1);
    assert_heard(a, "hello ");
    assert_true(ny_clock_now(&b->clock) > ahead);
}

static void a_server_talks_to_itself_without_the_transport(void **state) {
    (void)state;
    ny_peer *self = server_watch(a, a);
    assert_true(ny_peer_is_up(self));
    post(self, NY_CHANNEL_RAFT, "me");
    ny_peers_flush(a->peers);
    assert_heard(a, "");
    run(5000);
    assert_heard(a, "me ");
    assert_int_equal(a->packet_count, 0);
}

static void pings_go_only_while_somebody_watches(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    a->packet_count = b->packet_count = 0;
    run(10000);
    assert_in_range(a->packet_count, 49, 51);
    assert_in_range(b->packet_count, 49, 51);
    ny_peer *back = server_watch(b, a);
    a->packet_count = b->packet_count = 0;
    run(10000);
    assert_in_range(a->packet_count + b->packet_count, 98, 104);
    ny_peer_unwatch(peer);
    ny_peer_unwatch(back);
    run(NY_PING_MS);
    a->packet_count = b->packet_count = 0;
    run(10000);
    assert_int_equal(a->packet_count + b->packet_count, 0);
    assert_heard(a, "");
    assert_heard(b, "");
}

static void silence_is_down_and_a_packet_is_up(void **state) {
    (void)state;
    connect_a_to_b();
    b->is_mute = true;
    run(SILENCE_MS - 10);
    assert_heard(a, "");
    run(NY_PING_MS);
    assert_heard(a, "down ");
    run(5000);
    b->is_mute = false;
    run(NY_PING_MS + 10);
    assert_heard(a, "up ");
}

static void a_refused_connection_is_down_at_once_and_last_words_do_not_revive(void **state) {
    (void)state;
    connect_a_to_b();
    ny_status why = {.code = NY_NETWORK_ERROR};
    a->listener.lose(a->listener.context, &b->address, false, &why);
    a->listener.lose(a->listener.context, &c->address, true, &why);
    assert_heard(a, "loss ");
    a->listener.lose(a->listener.context, &b->address, true, &why);
    assert_int_equal(inject(a, &b->last_packet), NY_OK);
    a->listener.lose(a->listener.context, &b->address, false, &why);
    assert_heard(a, "down ");
}

static void late_packets_of_an_earlier_start_change_nothing(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    post(ny_peers_get(b->peers, &a->id), NY_CHANNEL_RAFT, "old");
    b->is_mute = true;
    ny_peers_flush(b->peers);
    ny_buffer late = {0};
    ny_put_bytes(&late, b->last_packet.data, b->last_packet.size);
    server_stop(b);
    run(NY_PING_MS);
    ny_sim_jump_wall_clock(world->os, -3600000000);
    b->is_mute = false;
    b->address.port = 99;
    server_start(b);
    server_watch(b, a);
    run(1);
    assert_heard(a, "down up restarted ");
    for (int i = 0; i < 30; i++, run(1000)) assert_int_equal(inject(a, &late), NY_OK);
    assert_heard(a, "");
    ny_peer_suggest_address(peer, &c->address);
    ny_address address;
    assert_true(ny_peer_address(peer, &address));
    assert_int_equal(address.port, 99);
    ny_buffer_free(&late);
}

static void a_server_that_lost_count_of_its_starts_is_heard_in_the_end(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    server_stop(b);
    ny_status status;
    assert_ok(ny_dir_clear(world->os, b->directory, &status));
    ny_sim_jump_wall_clock(world->os, -3600000000);
    server_start(b);
    server_watch(b, a);
    run(11000);
    assert_true(ny_peer_is_up(peer));
    assert_heard(a, "down up restarted ");
}

static uint16_t port_known_after_restart(server *self, const ny_id *id) {
    server_stop(self);
    server_start(self);
    ny_address address;
    return ny_peer_address(ny_peers_get(self->peers, id), &address) ? address.port : 0;
}

static void addresses_of_watched_servers_are_stored(void **state) {
    (void)state;
    connect_a_to_b();
    assert_int_equal(port_known_after_restart(a, &b->id), b->address.port);
    assert_int_equal(port_known_after_restart(b, &a->id), 0);

    server_stop(b);
    b->address.port = 99;
    server_start(b);
    ny_sim_fail_change(world->os, 1);
    server_watch(b, a);
    run(6000);
    assert_int_equal(port_known_after_restart(a, &b->id), 99);
    assert_int_equal(port_known_after_restart(b, &a->id), a->address.port);

    ny_status status;
    server_stop(a);
    ny_peer_address_entry entries[] = {{b->id, {"elsewhere", 7}}, {c->id, {"::1", 8}}};
    assert_ok(ny_peers_store_addresses(world->os, a->directory, entries, 2, &status));
    server_stop(b);
    assert_int_equal(port_known_after_restart(a, &b->id), 7);
    assert_int_equal(port_known_after_restart(a, &c->id), 8);

    server_stop(a);
    ny_sim_flip_byte(world->os, "/0/" NY_PEERS_FILE, 20);
    assert_int_equal(server_try_start(a, &status), NY_CORRUPTION);
    assert_non_null(strstr(status.message, "/0/" NY_PEERS_FILE));
}

static void another_cluster_is_refused(void **state) {
    (void)state;
    ny_id other = id_of(0xdd);
    ny_peers_set_cluster(b->peers, &other);
    post(server_watch(a, b), NY_CHANNEL_CLUSTER, "hello");
    run(1);
    assert_heard(a, "down refused ");
    assert_heard(b, "");
    assert_refusal(a, NY_NOT_AUTHORIZED, other.text);
    assert_true(ny_address_equal(&a->refused_at, &b->address));
}

static void a_wiped_server_refuses_what_is_for_its_predecessor(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    ny_peers_stop(b->peers);
    c->address = b->address;
    c->cluster = (ny_id){0};
    server_start(c);
    post(peer, NY_CHANNEL_CLUSTER, "hello");
    ny_peers_flush(a->peers);
    run(1);
    assert_heard(a, "down refused ");
    assert_heard(c, "");
    assert_refusal(a, NY_NOT_FOUND, "nyala cluster forget");
}

static void a_copied_directory_is_refused(void **state) {
    (void)state;
    c->id = a->id;
    server_start(c);
    ny_peers_send_to_address(c->peers, &a->address, NY_CHANNEL_CLUSTER, ny_slice_of("hello"));
    run(1);
    assert_heard(a, "");
    assert_refusal(c, NY_ALREADY_PRESENT, "a copy of the other");
    ny_peers_send_to_address(a->peers, &a->address, NY_CHANNEL_CLUSTER, ny_slice_of("me"));
    run(1);
    assert_heard(a, "me ");
}

static void a_copy_does_not_displace_the_server_that_runs(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    c->id = b->id;
    server_start(c);
    server_watch(c, a);
    run(3 * (uint64_t)SILENCE_MS);
    assert_heard(a, "");
    assert_int_equal(c->refusal.code, NY_ALREADY_PRESENT);
    ny_address address;
    assert_true(ny_peer_address(peer, &address) && ny_address_equal(&address, &b->address));

    b->is_mute = true;
    run(2 * (uint64_t)SILENCE_MS);
    assert_true(ny_peer_is_up(peer) && ny_peer_address(peer, &address) && ny_address_equal(&address, &c->address));
}

static void a_server_without_a_cluster_has_one_channel(void **state) {
    (void)state;
    c->cluster = (ny_id){0};
    server_start(c);
    ny_peers_send_to_address(c->peers, &a->address, NY_CHANNEL_RAFT, ny_slice_of("vote"));
    ny_peers_send_to_address(c->peers, &a->address, NY_CHANNEL_CLUSTER, ny_slice_of("join"));
    run(1);
    assert_heard(a, "up join ");
    ny_peer *newcomer = ny_peers_get(a->peers, &c->id);
    post(newcomer, NY_CHANNEL_RAFT, "append");
    post(newcomer, NY_CHANNEL_CLUSTER, "welcome");
    ny_peers_flush(a->peers);
    run(1);
    assert_heard(c, "up welcome ");
}

static void a_bad_message_is_told_to_its_sender_but_not_too_often(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    for (int i = 0; i < 3; i++) {
        post(peer, NY_CHANNEL_RAFT, "bad");
        post(peer, NY_CHANNEL_RAFT, "good");
        ny_peers_flush(a->peers);
    }
    run(1);
    assert_heard(b, "good good good ");
    assert_heard(a, "refused ");
    assert_refusal(a, NY_CORRUPTION, "that is no message");
    assert_true(ny_peer_is_up(peer));
}

static void unreadable_packets_are_refused_whole(void **state) {
    (void)state;
    ny_packet_header newer = header_from_a();
    newer.version++;
    inject_into_b(newer, (ny_slice){0});
    assert_refusal(a, NY_NOT_SUPPORTED, "upgrade it");
    inject_into_b(header_from_a(), (ny_slice){(const uint8_t *)"\1\1\0\0\0x\1\2\0\0\0y", 12});
    assert_refusal(a, NY_CORRUPTION, "runs past its end");
    run(100);
    inject_into_b(header_from_a(), (ny_slice){(const uint8_t *)"\1\1\0\0\0x\77\0\0\0\0", 11});
    assert_refusal(a, NY_CORRUPTION, "no channel 63");
    assert_heard(b, "");

    ny_peers_send_to_address(a->peers, &c->address, NY_CHANNEL_CLUSTER, ny_slice_of("hello"));
    for (size_t i = 0; i < a->last_packet.size; i++) {
        a->last_packet.data[i] ^= 1;
        assert_int_equal(inject(b, &a->last_packet), NY_CORRUPTION);
        a->last_packet.data[i] ^= 1;
        assert_int_equal(inject(b, &(ny_buffer){.data = a->last_packet.data, .size = i}), NY_CORRUPTION);
    }
}

static void the_header_keeps_its_bytes(void **state) {
    (void)state;
    static const char wanted[] = "NYPK\1\0\4\0\1" /* Version 1, from one that reads up to 4. */
                                 "\2\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"
                                 "\0\7\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                 "\5\0\1f\6\0\2to";
    ny_buffer bytes = {0};
    ny_packet_put_header(
        &bytes, &(ny_packet_header){1, NY_PACKET_ASKS, 2, 3, .sender = id_of(7), .from = {"f", 5}, .to = {"to", 6}});
    assert_int_equal(bytes.size, sizeof wanted - 1);
    assert_memory_equal(bytes.data, wanted, bytes.size);
    ny_buffer_free(&bytes);
}

static void posts_beyond_the_backlog_are_dropped_and_told_once_it_has_gone(void **state) {
    (void)state;
    ny_peer *peer = connect_a_to_b();
    ny_peer_unwatch(peer);
    a->backlog_bytes = 65 * NY_MIB;
    post(peer, NY_CHANNEL_RAFT, "dropped");
    run(5000);
    assert_heard(a, "");
    a->backlog_bytes = 0;
    run(5000);
    assert_heard(a, "loss ");
    assert_heard(b, "");
}

static void strangers_take_bounded_memory(void **state) {
    (void)state;
    b->is_mute = true;
    ny_packet_header header = header_from_a();
    for (uint32_t i = 0; i < 17000; i++) {
        header.sender = ny_id_from_bytes((uint8_t[NY_ID_BYTES]){0xff, (uint8_t)(i >> 8), (uint8_t)i});
        header.from.port = (uint16_t)i;
        inject_into_b(header, (ny_slice){0});
    }
    assert_int_equal(b->heard.size, 16383 * strlen("up "));
    assert_in_range(b->packet_count, 1, 50);
}

static void count_downs(void *context, ny_peer *peer, ny_peer_event event) {
    (void)peer;
    *(unsigned *)context += event == NY_PEER_DOWN;
}

/* Its first ticks come before the packets that waited for it. */
static void a_stopped_process_does_not_blame_the_others(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(20); seed++) {
        ny_sim_network *network = ny_sim_network_create(seed);
        ny_peers_options options[2];
        ny_clock clocks[2];
        ny_peers *peers[2];
        unsigned downs[2] = {0};
        ny_status status;
        for (uint8_t i = 0; i < 2; i++) {
            ny_address address = {{(char)('a' + i)}, 1};
            ny_os *os = ny_sim_add_machine(network, address.host);
            clocks[i] = (ny_clock){.os = os};
            options[i] = (ny_peers_options){os,
                                            ny_sim_transport(os),
                                            "/",
                                            id_of(i),
                                            id_of(9),
                                            address,
                                            &clocks[i],
                                            ny_queue_create_loop(os, "loop"),
                                            ny_pool_create(os, "files", 1),
                                            SILENCE_MS};
            assert_ok(ny_peers_create(&options[i], &peers[i], &status));
            ny_peers_listen(peers[i], NY_CHANNEL_RAFT,
                            &(ny_peer_listener){.on_event = count_downs, .context = &downs[i]});
            ny_peers_start(peers[i]);
        }
        for (size_t i = 0; i < 2; i++) {
            ny_peer *other = ny_peers_get(peers[i], &options[1 - i].server_id);
            ny_peer_suggest_address(other, &options[1 - i].address);
            ny_peer_watch(other);
        }
        ny_sim_run(options[1].os, 1000 + seed * 7);
        ny_sim_pause(options[0].os, true);
        ny_sim_run(options[1].os, 20000);
        ny_sim_pause(options[0].os, false);
        ny_sim_run(options[1].os, 5000);
        assert_int_equal(downs[0], 0);
        assert_int_equal(downs[1], 1);
        assert_true(ny_peer_is_up(ny_peers_get(peers[1], &options[0].server_id)));
        for (size_t i = 0; i < 2; i++) {
            ny_peers_stop(peers[i]);
            ny_queue_free(options[i].timer_loop);
            ny_pool_free(options[i].file_threads);
            ny_peers_free(peers[i]);
        }
        ny_sim_network_free(network);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(what_is_posted_leaves_as_one_packet_in_order),
        TEST(answers_are_flushed_and_clocks_observed),
        TEST(a_server_talks_to_itself_without_the_transport),
        TEST(pings_go_only_while_somebody_watches),
        TEST(silence_is_down_and_a_packet_is_up),
        TEST(a_refused_connection_is_down_at_once_and_last_words_do_not_revive),
        TEST(late_packets_of_an_earlier_start_change_nothing),
        TEST(a_server_that_lost_count_of_its_starts_is_heard_in_the_end),
        TEST(addresses_of_watched_servers_are_stored),
        TEST(another_cluster_is_refused),
        TEST(a_wiped_server_refuses_what_is_for_its_predecessor),
        TEST(a_copied_directory_is_refused),
        TEST(a_copy_does_not_displace_the_server_that_runs),
        TEST(a_server_without_a_cluster_has_one_channel),
        TEST(a_bad_message_is_told_to_its_sender_but_not_too_often),
        TEST(unreadable_packets_are_refused_whole),
        TEST(the_header_keeps_its_bytes),
        TEST(posts_beyond_the_backlog_are_dropped_and_told_once_it_has_gone),
        TEST(strangers_take_bounded_memory),
        TEST(a_stopped_process_does_not_blame_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
