/* Copies from one simulated machine to another, and all that can befall them. */
#include "copy/host.h"
#include "node/copy/sides.h"
#include "testing.h"

enum { FILE_COUNT = 4, INDEX = 1 + FILE_COUNT, SLOW_BYTES_PER_SEC = 100000 };

typedef struct {
    ny_sim_network *network;
    ny_node source, recipient;
    ny_replica *replica;
    uint64_t row_count, size_bytes;
} pair;

static void open_pair(pair *p, uint64_t seed, uint64_t bytes_per_sec, uint32_t file_rows, size_t state_bytes) {
    p->network = ny_sim_network_create(seed);
    host_create(&p->source, p->network, "a", bytes_per_sec);
    host_create(&p->recipient, p->network, "b", 0);
    p->replica = host_add_replica(&p->source, &p->recipient, state_bytes);
    for (unsigned i = 0; i < FILE_COUNT; i++) host_flush_rows(p->replica, file_rows);
    p->row_count = (uint64_t)FILE_COUNT * file_rows;
    p->size_bytes = ny_tablet_get_stats(p->replica->tablet).disk_bytes;
}

/* A copy of it takes about seven seconds. */
static void open_slow_pair(pair *p) {
    open_pair(p, 1, SLOW_BYTES_PER_SEC, 10000, 10);
}

static void close_pair(pair *p) {
    host_free(&p->source);
    host_free(&p->recipient);
    ny_sim_network_free(p->network);
}

static void start(pair *p) {
    host_send(&p->source, p->replica, &p->recipient);
}

/* Returns how long it took. */
static uint64_t await_end(pair *p) {
    uint64_t waited_ms = 0;
    for (; p->replica->use_count > 0; waited_ms += 10) {
        assert_in_range(waited_ms, 0, 600000);
        ny_sim_run(p->source.os, 10);
    }
    return waited_ms;
}

static bool try_copy(pair *p) {
    start(p);
    await_end(p);
    return p->replica->copied_index != 0;
}

static bool is_installed(pair *p) {
    return host_has_copy(&p->recipient, p->replica, p->row_count, INDEX);
}

static size_t count_names(const ny_node *node, const char *path) {
    ny_status status;
    ny_names names = {0};
    assert_ok(ny_dir_list(node->os, path, &names, &status));
    size_t count = names.count;
    ny_names_free(&names);
    return count;
}

static void assert_copied(pair *p) {
    assert_int_equal(p->replica->copied_index, INDEX);
    assert_true(is_installed(p));
    assert_int_equal(count_names(&p->recipient, "/incoming"), 0);
}

static void assert_sent_about_once(const pair *p) {
    assert_in_range(ny_sim_network_totals(p->network).packet_bytes, p->size_bytes, p->size_bytes * 5 / 4);
}

static void restart(ny_node *node, ny_sim_loss loss) {
    ny_sim_cut_power(node->os, 0);
    host_stop(node);
    ny_sim_restart(node->os, loss);
    host_start(node);
}

static void flip_byte(const pair *p, const ny_node *node, const char *parent, uint64_t offset) {
    char *path = ny_format("%s/%s/00000001.rows", parent, p->replica->id.text);
    ny_sim_flip_byte(node->os, path, offset);
    free(path);
}

static void a_copy_is_the_tablet_as_it_was_offered(void **state) {
    (void)state;
    pair p;
    open_pair(&p, 1, 0, 40000, 600000);
    start(&p);
    ny_sim_run(p.source.os, 0);
    host_flush_rows(p.replica, 10);
    host_compact(p.replica);
    assert_in_range(await_end(&p), 0, 50);
    assert_copied(&p);
    char *folder = host_folder("/tablets", p.replica);
    assert_int_equal(count_names(&p.source, folder), 2);
    free(folder);

    uint64_t task_count = (ny_sim_run(p.source.os, 1000), ny_sim_network_totals(p.network).task_count);
    ny_sim_run(p.source.os, 10000);
    assert_in_range(ny_sim_network_totals(p.network).task_count - task_count, 0, 250); /* Those of the peers. */
    close_pair(&p);
}

static void the_rate_holds_for_all_copies_together(void **state) {
    (void)state;
    pair p;
    open_slow_pair(&p);
    ny_replica *other = host_add_replica(&p.source, &p.recipient, 0);
    for (unsigned i = 0; i < FILE_COUNT; i++) host_flush_rows(other, 10000);
    host_send(&p.source, other, &p.recipient);
    start(&p);
    uint64_t due_ms = 2 * p.size_bytes * 1000 / SLOW_BYTES_PER_SEC;
    assert_in_range(await_end(&p), due_ms * 9 / 10, due_ms * 11 / 10);
    ny_sim_run(p.source.os, due_ms / 10);
    assert_copied(&p);
    assert_int_equal(other->copied_index, INDEX);
    p.size_bytes *= 2;
    assert_sent_about_once(&p);
    close_pair(&p);
}

static void messages_may_be_lost_late_or_repeated(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(40); seed++) {
        pair p;
        open_pair(&p, seed, 200000, 2000, seed % 2 ? 20000 : 0);
        ny_sim_set_weather(p.network, &(ny_sim_weather){1000, 5000, 200, 100, 100, 2000, 100});
        for (unsigned attempt = 0; !try_copy(&p); attempt++) assert_in_range(attempt, 0, 2);
        ny_sim_run(p.source.os, 10000);
        assert_copied(&p);
        assert_int_equal(p.recipient.install_count, 1);
        close_pair(&p);
    }
}

static void a_restart_of_the_recipient_keeps_what_has_arrived(void **state) {
    (void)state;
    pair p;
    open_slow_pair(&p);
    start(&p);
    ny_sim_run(p.source.os, 4000);
    restart(&p.recipient, NY_SIM_LOSE_NONE);
    await_end(&p);
    assert_copied(&p);
    assert_sent_about_once(&p);
    close_pair(&p);
}

static void so_does_a_restart_of_the_source(void **state) {
    (void)state;
    pair p;
    open_slow_pair(&p);
    start(&p);
    ny_sim_run(p.source.os, 4000);
    host_stop(&p.source);
    assert_int_equal(p.replica->copied_index, 0);
    host_start(&p.source);
    assert_true(try_copy(&p));
    assert_copied(&p);
    assert_sent_about_once(&p);
    close_pair(&p);
}

static void a_long_silence_ends_it_and_the_next_goes_on(void **state) {
    (void)state;
    pair p;
    open_slow_pair(&p);
    start(&p);
    ny_sim_run(p.source.os, 4000);
    ny_sim_block_link(p.recipient.os, p.source.os, true);
    assert_in_range(await_end(&p), NY_COPY_SILENCE_MS - 500, NY_COPY_SILENCE_MS + 500);
    assert_int_equal(p.replica->copied_index, 0);
    ny_sim_block_link(p.recipient.os, p.source.os, false);
    assert_true(try_copy(&p));
    assert_copied(&p);
    assert_sent_about_once(&p);
    close_pair(&p);
}

static void interrupt(pair *p) {
    start(p);
    ny_sim_run(p->source.os, 4000);
    ny_copier_cancel(p->source.copier, &p->replica->id);
    assert_in_range(await_end(p), 0, 10);
    assert_int_equal(p->replica->copied_index, 0);
    assert_int_equal(count_names(&p->recipient, "/incoming"), 1);
}

static void what_was_kept_is_used_only_if_it_still_fits(void **state) {
    (void)state;
    for (unsigned is_rotten = 0; is_rotten < 2; is_rotten++) {
        pair p;
        open_slow_pair(&p);
        interrupt(&p);
        if (is_rotten) flip_byte(&p, &p.recipient, "/incoming", 1000);
        else host_compact(p.replica);
        assert_true(try_copy(&p));
        assert_copied(&p);
        close_pair(&p);
    }
}

static void what_nobody_resumes_is_removed(void **state) {
    (void)state;
    for (unsigned restarts = 0; restarts < 2; restarts++) {
        pair p;
        open_slow_pair(&p);
        interrupt(&p);
        if (restarts) restart(&p.recipient, NY_SIM_LOSE_NONE);
        ny_sim_run(p.source.os, 590000);
        assert_int_equal(count_names(&p.recipient, "/incoming"), 1);
        ny_sim_run(p.source.os, 20000);
        assert_int_equal(count_names(&p.recipient, "/incoming"), 0);
        close_pair(&p);
    }
}

static void any_change_on_the_recipients_disk_may_fail(void **state) {
    (void)state;
    for (uint64_t nth = 1, change_count = 1; nth <= change_count; nth++) {
        for (unsigned fault = 0; fault < 4; fault++) {
            pair p;
            open_pair(&p, nth, 100000, 400, 0);
            uint64_t before = ny_sim_change_count(p.recipient.os);
            if (fault == 1) ny_sim_fail_change(p.recipient.os, nth);
            if (fault > 1) ny_sim_cut_power(p.recipient.os, nth);
            bool is_done = try_copy(&p);
            if (fault == 0) change_count = ny_sim_change_count(p.recipient.os) - before;
            if (fault == 1 && !is_done) is_done = try_copy(&p);
            restart(&p.recipient, fault == 3 ? NY_SIM_LOSE_SOME : NY_SIM_LOSE_ALL);
            /* The stand-in does not survive the failure of its own last sync. */
            assert_true(is_installed(&p) || !is_done || (fault == 1 && nth == change_count));
            assert_true(try_copy(&p) || try_copy(&p)); /* The first may find a torn file. */
            assert_copied(&p);
            close_pair(&p);
        }
    }
}

static void a_full_disk_fails_the_copy_and_gets_its_space_back(void **state) {
    (void)state;
    pair p;
    open_slow_pair(&p);
    uint64_t used_bytes = ny_sim_used_bytes(p.recipient.os);
    ny_sim_set_capacity(p.recipient.os, used_bytes + p.size_bytes);
    assert_false(try_copy(&p));
    assert_in_range(ny_sim_network_totals(p.network).packet_bytes, 1, 5000);

    ny_sim_set_capacity(p.recipient.os, used_bytes + 2 * p.size_bytes);
    start(&p);
    ny_sim_run(p.source.os, 2000);
    ny_sim_set_capacity(p.recipient.os, ny_sim_used_bytes(p.recipient.os));
    await_end(&p);
    assert_false(is_installed(&p));
    assert_int_equal(ny_sim_used_bytes(p.recipient.os), used_bytes);

    ny_sim_set_capacity(p.recipient.os, used_bytes + 2 * p.size_bytes);
    assert_true(try_copy(&p));
    assert_copied(&p);
    close_pair(&p);
}

static void a_damaged_file_is_never_installed(void **state) {
    (void)state;
    pair p;
    open_pair(&p, 1, 0, 20, 0);
    unsigned file_bytes = (unsigned)(p.size_bytes / FILE_COUNT) - 8;
    for (unsigned offset = 0; offset < file_bytes; offset++) {
        flip_byte(&p, &p.source, "/tablets", offset);
        if (try_copy(&p) || is_installed(&p)) fail_msg("byte %u", offset);
        flip_byte(&p, &p.source, "/tablets", offset);
    }
    assert_int_equal(p.replica->damage_count, file_bytes);
    ny_sim_fail_read(p.source.os, 1);
    assert_false(try_copy(&p));
    assert_int_equal(p.replica->damage_count, file_bytes);
    assert_true(try_copy(&p));
    assert_copied(&p);
    close_pair(&p);
}

static void a_copy_that_is_not_wanted_ends(void **state) {
    (void)state;
    pair p;
    open_slow_pair(&p);
    p.recipient.refuses = true;
    assert_false(try_copy(&p));
    assert_int_equal(count_names(&p.recipient, "/incoming"), 0);
    p.recipient.refuses = false;
    start(&p);
    ny_sim_run(p.source.os, 1000);
    p.replica->state.role = NY_FOLLOWER;
    assert_in_range(await_end(&p), 0, 2 * NY_COPY_TICK_MS);
    assert_false(is_installed(&p));
    close_pair(&p);
}

static void thousands_of_empty_tablets_take_a_round_trip_each(void **state) {
    (void)state;
    enum { COUNT = 2000 };
    pair p;
    open_pair(&p, 1, 0, 10, 0);
    for (unsigned i = 1; i < COUNT; i++) host_add_replica(&p.source, &p.recipient, 100);
    ny_replica **replicas = p.source.replicas.items;

    ny_sim_block_link(p.source.os, p.recipient.os, true);
    for (unsigned i = 0; i < COUNT; i++) host_send(&p.source, replicas[i], &p.recipient);
    ny_sim_run(p.source.os, NY_COPY_SILENCE_MS + 500);
    for (unsigned i = 0; i < COUNT; i++) assert_int_equal(replicas[i]->end_count, 1);
    assert_in_range(ny_sim_network_totals(p.network).packet_count, 0, 100);

    ny_sim_block_link(p.source.os, p.recipient.os, false);
    for (unsigned i = 0; i < COUNT; i++) host_send(&p.source, replicas[i], &p.recipient);
    ny_copier_cancel(p.source.copier, &replicas[COUNT - 1]->id);
    ny_sim_run(p.source.os, 500);
    assert_int_equal(p.recipient.install_count, COUNT - 1);
    for (unsigned i = 1; i < COUNT - 1; i++) assert_int_equal(replicas[i]->copied_index, 1);
    assert_true(host_has_copy(&p.recipient, replicas[1], 0, 1));
    assert_copied(&p);

    for (unsigned i = 0; i < COUNT; i++) host_send(&p.source, replicas[i], &p.recipient);
    close_pair(&p); /* Which checks that all have ended. */
}

static void malformed_messages_are_refused(void **state) {
    (void)state;
    const ny_id id = {"0123456789abcdef0123456789abcdef"};
    ny_copy_message messages[] = {
        {.kind = NY_COPY_CHUNK, .session = 7, .range = {3, 9, 5}, .bytes = ny_slice_of("bytes")},
        {.kind = NY_COPY_FETCH, .range = {3, 9, 5}},
        {.kind = NY_COPY_FAILED, .bytes = ny_slice_of("why")},
        {.kind = NY_COPY_DONE},
        {.kind = NY_COPY_OFFER,
         .offer = {id, 0, ny_membership_of_founders(&id, &id, 1), 1, 100, NY_COPY_CHUNK_BYTES_MIN}}};
    messages[4].offer.raft_id = messages[4].offer.membership.members[0].raft_id;
    for (size_t i = 0; i < NY_COUNT(messages); i++) {
        ny_status status;
        ny_copy_message decoded;
        ny_buffer bytes = {0};
        ny_copy_message_encode(&messages[i], &bytes);
        assert_ok(ny_copy_message_decode(ny_buffer_slice(&bytes), &decoded, &status));
        for (size_t size = 0; size < bytes.size; size++)
            assert_int_equal(ny_copy_message_decode((ny_slice){bytes.data, size}, &decoded, &status), NY_CORRUPTION);
        for (size_t at = 0; at < (messages[i].kind == NY_COPY_CHUNK ? bytes.size : 1); at++) {
            bytes.data[at] ^= 0x10;
            assert_int_equal(ny_copy_message_decode(ny_buffer_slice(&bytes), &decoded, &status),
                             at ? NY_CORRUPTION : NY_NOT_SUPPORTED);
            bytes.data[at] ^= 0x10;
        }
        ny_buffer_free(&bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_is_the_tablet_as_it_was_offered),
        cmocka_unit_test(the_rate_holds_for_all_copies_together),
        cmocka_unit_test(messages_may_be_lost_late_or_repeated),
        cmocka_unit_test(a_restart_of_the_recipient_keeps_what_has_arrived),
        cmocka_unit_test(so_does_a_restart_of_the_source),
        cmocka_unit_test(a_long_silence_ends_it_and_the_next_goes_on),
        cmocka_unit_test(what_was_kept_is_used_only_if_it_still_fits),
        cmocka_unit_test(what_nobody_resumes_is_removed),
        cmocka_unit_test(any_change_on_the_recipients_disk_may_fail),
        cmocka_unit_test(a_full_disk_fails_the_copy_and_gets_its_space_back),
        cmocka_unit_test(a_damaged_file_is_never_installed),
        cmocka_unit_test(a_copy_that_is_not_wanted_ends),
        cmocka_unit_test(thousands_of_empty_tablets_take_a_round_trip_each),
        cmocka_unit_test(malformed_messages_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
