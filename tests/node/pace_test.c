/* Clients that write as fast as they may, to slow disks and followers. Time is simulated, so it is exact. The sizes are
 * an eighth of the benchmark's. */
#include "base/random.h"
#include "node/internal.h"
#include "node/patience.h"
#include "rig.h"

enum { CLIENTS = 32, BATCH_ROWS = 96, ROW_BYTES = 700, BATCH_BYTES = BATCH_ROWS * ROW_BYTES };
enum { TIMEOUT_MICROS = 5000000, SLICE_MS = 250, LOG = 0, DATA = 1 };

typedef struct {
    struct crowd *crowd;
    ny_node_write write;
    bool is_sent;
    int64_t next_row;
    uint64_t first_sent_micros, due_micros, stored_count;
    unsigned attempt_count;
} client;

/* Its clients retry and back off as Kudu's do. */
typedef struct crowd {
    rig *rig;
    const ny_table *table;
    ny_random random;
    client clients[CLIENTS];
    unsigned client_count;
    uint32_t batch_rows;
    bool shares_connection;
    uint64_t stored_count, refused_count, longest_micros;
    size_t most_in_flight_bytes, most_unsynced_bytes;
} crowd;

static ny_node *node_of(const crowd *all, int which) {
    return all->rig->servers[which].node;
}

static uint64_t now_micros(const crowd *all) {
    return ny_sim_network_totals(all->rig->network).now_micros;
}

static void on_answer(ny_node_write *write) {
    client *one = write->context;
    crowd *all = one->crowd;
    uint64_t now = now_micros(all);
    all->longest_micros = NY_MAX(all->longest_micros, now - one->first_sent_micros);
    if (write->failure) {
        assert_int_equal(write->failure->code, NY_SERVICE_UNAVAILABLE);
        all->refused_count++;
        one->due_micros = now + ny_random_below(&all->random, 1000U << NY_MIN(one->attempt_count, 12U));
    } else {
        all->stored_count++;
        one->stored_count++;
        one->next_row += BATCH_ROWS;
        one->attempt_count = 0;
    }
    ny_node_write_clear(write);
    one->is_sent = false;
}

static void submit(void *context) {
    client *one = context;
    ny_node_write_submit(node_of(one->crowd, 0), one->crowd->table, 0, &one->write);
}

static void send_batch(client *one, uint32_t rows) {
    crowd *all = one->crowd;
    uint64_t now = now_micros(all);
    if (one->attempt_count++ == 0) one->first_sent_micros = now;
    assert_in_range(now - one->first_sent_micros, 0, TIMEOUT_MICROS);
    one->write = (ny_node_write){.done = on_answer, .context = one};
    one->write.client = all->shares_connection ? 0 : (uint64_t)(one - all->clients);
    one->write.give_up_micros =
        ny_os_monotonic_micros(node_of(all, 0)->os) +
        ny_patience_micros(one->first_sent_micros + TIMEOUT_MICROS - now, one->attempt_count > 1);
    rig_prepare_noise(&one->write, all->table, one->next_row, rows, ROW_BYTES);
    one->is_sent = true;
    ny_pool_post(node_of(all, 0)->env.workers, submit, one);
}

static const ny_slot *slot_on(const crowd *all, int which) {
    return ny_slot_find_locked(node_of(all, which), all->table->tablet_ids[0]);
}

/* Returns how many batches were stored meanwhile. */
static uint64_t run(crowd *all, unsigned ms) {
    uint64_t before = all->stored_count;
    for (unsigned i = 0; i < ms; i++) {
        for (client *one = all->clients; one < all->clients + all->client_count; one++)
            if (!one->is_sent && one->due_micros <= now_micros(all)) send_batch(one, all->batch_rows);
        rig_run(all->rig, 1);
        const ny_turns *waiting = &node_of(all, 0)->admission.waiting;
        assert_true(waiting->held_bytes <= waiting->bytes_max);
        all->most_in_flight_bytes = NY_MAX(all->most_in_flight_bytes, slot_on(all, 0)->in_flight_bytes);
        const ny_slot *follower = slot_on(all, 2);
        if (follower) all->most_unsynced_bytes = NY_MAX(all->most_unsynced_bytes, follower->place.log->unsynced_bytes);
    }
    return all->stored_count - before;
}

static crowd *start(rig *self, const char *name, uint32_t replica_count) {
    crowd *all = NY_NEW(crowd);
    *all = (crowd){self, rig_found(self, name, replica_count), ny_random_seeded(1), .client_count = CLIENTS,
                   .batch_rows = BATCH_ROWS};
    for (int64_t i = 0; i < CLIENTS; i++) all->clients[i] = (client){all, .next_row = i << 32};
    return all;
}

static void finish(crowd *all) {
    all->client_count = 0;
    for (size_t i = 0; i < CLIENTS; i++)
        while (all->clients[i].is_sent) (void)run(all, 1);
    assert_in_range(all->longest_micros, 0, TIMEOUT_MICROS);
    ny_table_release(all->table);
    free(all);
}

static void throttle(rig *self, int which, int disk, uint64_t bytes_per_second) {
    ny_sim_set_bandwidth(self->servers[which].os, disk == LOG ? DIRECTORY "/wals/" : DIRECTORY "/tablets/",
                         bytes_per_second);
}

static void assert_shares_are_even(const crowd *all) {
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        least = NY_MIN(least, all->clients[i].stored_count);
        most = NY_MAX(most, all->clients[i].stored_count);
    }
    assert_in_range(least, most * 3 / 4, most);
}

static void bursts_outlast_followers_that_are_stopped_in_turn(void **state) {
    (void)state;
    rig *self = rig_create(1);
    crowd *all = start(self, "t", 3);
    for (int i = 0; i < SERVER_COUNT; i++) throttle(self, i, LOG, 3 * NY_MIB);
    uint64_t term = rig_describe(self, 0, all->table).state.term;
    (void)run(all, 2000);
    for (int i = 1; i < SERVER_COUNT; i++) {
        ny_sim_pause(self->servers[i].os, true);
        (void)run(all, 3000);
        ny_sim_pause(self->servers[i].os, false);
    }
    (void)run(all, 4000);
    assert_true(all->refused_count > 0);
    assert_shares_are_even(all);
    assert_int_equal(rig_describe(self, 0, all->table).state.term, term);
    const ny_table *table = ny_table_retain(all->table);
    finish(all);
    rig_run(self, 10000);
    for (int i = 1; i < SERVER_COUNT; i++) assert_int_equal(rig_count(self, i, table, 0), rig_count(self, 0, table, 0));
    ny_table_release(table);
    rig_free(self);
}

static void a_tablets_own_limit_holds_and_a_larger_write_fits(void **state) {
    (void)state;
    enum { LIMIT_BYTES = 5 * BATCH_BYTES / 2 };
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 0, 256 * NY_MIB);
    ny_node_tune(self->servers[0].node,
                 &(ny_node_tuning){UINT64_MAX, UINT64_MAX, INT32_MAX, .tablet_in_flight_bytes = LIMIT_BYTES});
    throttle(self, 0, LOG, 4 * NY_MIB);
    crowd *all = start(self, "t", 1);
    all->client_count--;
    (void)run(all, 500);
    assert_in_range(all->most_in_flight_bytes, 2 * BATCH_BYTES, LIMIT_BYTES);
    client *large = &all->clients[CLIENTS - 1];
    send_batch(large, 4 * BATCH_ROWS);
    while (large->is_sent) (void)run(all, 1);
    assert_int_equal(large->stored_count, 1);
    finish(all);
    rig_free(self);
}

/* A turn takes a little longer than a first attempt may wait. */
static void a_retry_is_not_starved_by_its_own_connection(void **state) {
    (void)state;
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 0, 1024 * NY_MIB);
    crowd *all = start(self, "t", 1);
    all->shares_connection = true;
    throttle(self, 0, LOG, NY_MIB);
    (void)run(all, 12000);
    assert_true(all->refused_count > 0);
    finish(all);
    rig_free(self);
}

/* As the benchmark does. */
static void a_slow_log_is_kept_busy_and_another_tablet_passes_its_backlog(void **state) {
    (void)state;
    enum { BYTES_PER_SECOND = 1 << 20, SECONDS = 10, ROWS = 20, BYTES = ROWS * ROW_BYTES };
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 0, 1024 * NY_MIB);
    crowd *hot = start(self, "hot", 1), *other = start(self, "other", 1);
    throttle(self, 0, LOG, BYTES_PER_SECOND);
    hot->batch_rows = ROWS;
    other->client_count = 1;
    other->batch_rows = 1;
    (void)run(other, 200);
    (void)run(hot, 1000);
    uint64_t warm_count = other->stored_count;
    uint64_t end_micros = now_micros(hot) + SECONDS * (uint64_t)1000000, before = hot->stored_count;
    while (now_micros(hot) < end_micros) {
        uint64_t passed_count = 0;
        for (send_batch(other->clients, 1); other->clients[0].is_sent;) passed_count += run(hot, 1);
        if (other->stored_count > warm_count + 2)
            assert_in_range(passed_count, 0, 2); /* The frame that was being written, and its own. */
        (void)run(hot, 50);
    }
    assert_true((hot->stored_count - before) * BYTES >
                (uint64_t)SECONDS * BYTES_PER_SECOND / 100 * 84); /* Frames are padded. */
    assert_in_range(hot->most_in_flight_bytes, 2 * BYTES, BYTES_PER_SECOND / 5 * 2);
    finish(hot);
    finish(other);
    rig_free(self);
}

typedef struct {
    crowd *owner;
    ny_node_write write;
    uint64_t number, deadline_micros;
    bool is_retry;
} offer;

static void send_offer(void *context);

/* Retries at once, until too little time is left. */
static void on_offer_answered(ny_node_write *write) {
    offer *one = write->context;
    crowd *all = one->owner;
    bool is_stored = !write->failure;
    ny_node_write_clear(write);
    if (!is_stored && now_micros(all) + 100000 < one->deadline_micros) {
        one->is_retry = true;
        ny_pool_post(node_of(all, 0)->env.workers, send_offer, one);
        return;
    }
    *(is_stored && now_micros(all) < one->deadline_micros ? &all->stored_count : &all->refused_count) += 1;
    free(one);
}

static void send_offer(void *context) {
    offer *one = context;
    crowd *all = one->owner;
    uint64_t left_micros = one->deadline_micros - now_micros(all);
    one->write = (ny_node_write){.done = on_offer_answered, .context = one, .client = one->number % CLIENTS};
    one->write.give_up_micros =
        ny_os_monotonic_micros(node_of(all, 0)->os) + ny_patience_micros(left_micros, one->is_retry);
    rig_prepare(&one->write, all->table, (int64_t)one->number, 1, 16000);
    ny_node_write_submit(node_of(all, 0), all->table, 0, &one->write);
}

static void under_tenfold_load_the_log_is_spent_only_on_writes_that_are_answered_in_time(void **state) {
    (void)state;
    enum { STORED_PER_SECOND = 32, SECONDS = 12, OFFERS = 10 * STORED_PER_SECOND * SECONDS };
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 0, 1024 * NY_MIB);
    crowd *all = start(self, "t", 1);
    all->client_count = 0;
    throttle(self, 0, LOG, 16 * NY_KIB * STORED_PER_SECOND);
    for (uint64_t i = 0, start_micros = now_micros(all); i < OFFERS; i++) {
        while (now_micros(all) < start_micros + i * 100000 / STORED_PER_SECOND) (void)run(all, 1);
        offer first = {all, .number = i, .deadline_micros = now_micros(all) + TIMEOUT_MICROS};
        ny_pool_post(node_of(all, 0)->env.workers, send_offer, ny_memdup(&first, sizeof first));
    }
    assert_in_range(all->stored_count, STORED_PER_SECOND * SECONDS * 9 / 10, STORED_PER_SECOND * SECONDS);
    while (all->stored_count + all->refused_count < OFFERS) (void)run(all, 100);
    finish(all);
    rig_free(self);
}

/* A flush takes about a second, and a merge, which keeps it waiting, takes several. */
static void slow_flushes_slow_the_writers_without_stopping_them(void **state) {
    (void)state;
    enum { SLICES = 80 };
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 0, 32 * NY_MIB);
    crowd *all = start(self, "t", 1);
    all->client_count = 4;
    throttle(self, 0, LOG, 64 * NY_MIB);
    throttle(self, 0, DATA, 3 * NY_MIB);
    (void)run(all, 3000);
    unsigned still_count = 0;
    uint64_t stored_count = 0;
    for (int i = 0; i < SLICES; i++) {
        uint64_t count = run(all, SLICE_MS);
        still_count = count == 0 ? still_count + 1 : 0;
        assert_in_range(still_count, 0, 2);
        stored_count += count;
    }
    assert_true(stored_count * BATCH_BYTES > 4 * node_of(all, 0)->plan.memtable_bytes);
    finish(all);
    rig_free(self);
}

static void a_slow_follower_slows_the_writers_so_that_it_needs_no_copy(void **state) {
    (void)state;
    rig *self = rig_create(1);
    rig_restart_with_memory(self, 0, 4 * NY_MIB);
    crowd *all = start(self, "t", 3);
    all->client_count = 2;
    throttle(self, 0, LOG, 8 * NY_MIB);
    throttle(self, 2, LOG, NY_MIB);
    uint64_t kept_count = ny_memory_kept_log_bytes(&node_of(all, 0)->plan, BATCH_BYTES) / BATCH_BYTES, late_count = 0;
    for (int i = 0; i < 32; i++) {
        uint64_t count = run(all, SLICE_MS);
        if (i >= 24) late_count += count;
        uint64_t lag =
            rig_describe(self, 0, all->table).state.last_index - rig_describe(self, 2, all->table).state.last_index;
        assert_true(count > 0);
        assert_in_range(lag, 0, kept_count * 2 / 3);
    }
    assert_in_range(late_count, 15,
                    60); /* In those two seconds the follower takes 30, and the leader could take 240. */
    finish(all);
    rig_free(self);
}

static void a_follower_holds_little_while_it_catches_up(void **state) {
    (void)state;
    rig *self = rig_create(1);
    crowd *all = start(self, "t", 3);
    throttle(self, 0, LOG, 16 * NY_MIB);
    throttle(self, 2, LOG, 4 * NY_MIB);
    ny_sim_pause(self->servers[2].os, true);
    uint64_t count = run(all, 1000);
    ny_sim_pause(self->servers[2].os, false);
    all->client_count = 0;
    (void)run(all, 6000);
    assert_true(count * BATCH_BYTES > 8 * NY_MIB);
    assert_int_equal(rig_count(self, 2, all->table, 0), all->stored_count * BATCH_ROWS);
    assert_in_range(all->most_unsynced_bytes, BATCH_BYTES, 2 * NY_MIB);
    finish(all);
    rig_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bursts_outlast_followers_that_are_stopped_in_turn),
        cmocka_unit_test(a_tablets_own_limit_holds_and_a_larger_write_fits),
        cmocka_unit_test(a_retry_is_not_starved_by_its_own_connection),
        cmocka_unit_test(a_slow_log_is_kept_busy_and_another_tablet_passes_its_backlog),
        cmocka_unit_test(under_tenfold_load_the_log_is_spent_only_on_writes_that_are_answered_in_time),
        cmocka_unit_test(slow_flushes_slow_the_writers_without_stopping_them),
        cmocka_unit_test(a_slow_follower_slows_the_writers_so_that_it_needs_no_copy),
        cmocka_unit_test(a_follower_holds_little_while_it_catches_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
