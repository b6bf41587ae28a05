/* Transactions on an embedded node: what they cost, how they end, and what a power loss or a full disk leaves. */
#include "node/coordinator.h"

#include "node/participant.h"
#include "os/file.h"
#include "os/simulated.h"
#include "testing.h"

enum { TABLETS = 3, MEMORY_BYTES = 8 << 20, THREADS = 4, COMMITS_PER_THREAD = 25 };

typedef struct {
    ny_os *os;
    const char *path;
    ny_node *node;
    const ny_table *table;
} database;

static bool try_open(database *self, ny_status *status) {
    return ny_node_open(self->os, self->path, true, MEMORY_BYTES, &self->node, status) == NY_OK &&
           ny_node_find_table(self->node, "t", &self->table, status) == NY_OK;
}

static void reopen(database *self) {
    ny_status status;
    if (!try_open(self, &status)) fail_msg("%s", status.message);
}

static void close_database(database *self) {
    ny_table_release(self->table);
    ny_node_close(self->node);
    *self = (database){.os = self->os, .path = self->path};
}

static database create_on(ny_os *os, const char *path) {
    static const char *const key[] = {"id"};
    ny_status status;
    database self = {.os = os, .path = path};
    ny_table_spec spec = {.name = "t",
                          .columns = &(ny_column){.name = "id", .type = {.kind = NY_INT64}},
                          .column_count = 1,
                          .key_count = 1,
                          .hashes = &(ny_hash_spec){key, 1, TABLETS, 0},
                          .hash_count = 1};
    assert_ok(ny_node_open(os, path, true, MEMORY_BYTES, &self.node, &status));
    assert_ok(ny_node_create_table(self.node, &spec, &status));
    assert_ok(ny_node_find_table(self.node, "t", &self.table, &status));
    return self;
}

static database create(uint64_t seed) {
    return create_on(ny_sim_create(seed), "/data");
}

static void destroy(database *self) {
    close_database(self);
    ny_sim_free(self->os);
}

static ny_txn_call ask(database *self, ny_txn_verb verb, int64_t id) {
    ny_txn_call call = {.verb = verb, .id = id, .awaits_end = true};
    (void)ny_txn_run(self->node, &call);
    return call;
}

static bool upsert(database *self, ny_staging transaction, uint32_t tablet, int64_t key) {
    ny_txn_call join = {.id = transaction.id, .tablet_id = self->table->tablet_ids[tablet]};
    if (transaction.id && ny_txn_join_and_wait(self->node, &join) != NY_OK) return false;
    ny_status status;
    ny_batch_column column = {.values = {.physical = NY_I64}};
    ny_vector_append_value(&column.values, (ny_value){.integer = key});
    uint8_t op = NY_OP_UPSERT;
    ny_batch batch = {.schema_version = self->table->schema->version,
                      .row_count = 1,
                      .ops = &op,
                      .column_count = 1,
                      .columns = &column};
    ny_node_write write = {.transaction = transaction};
    ny_batch_encode(&batch, NULL, 1, &write.proposal.body);
    ny_code code = ny_node_write_start(self->node, self->table, tablet, &write, &status);
    if (code == NY_OK) code = ny_node_write_wait(&write, &status);
    else ny_buffer_free(&write.proposal.body);
    ny_vector_free(&column.values);
    return code == NY_OK;
}

/* Puts the key in every tablet. 0 if that fails. */
static int64_t stage_everywhere(database *self, int64_t key) {
    ny_txn_call begun = ask(self, NY_TXN_BEGIN, 0);
    bool is_staged = begun.status.code == NY_OK;
    for (uint32_t tablet = 0; is_staged && tablet < TABLETS; tablet++)
        is_staged = upsert(self, (ny_staging){begun.id, begun.timestamp}, tablet, key);
    return is_staged ? begun.id : 0;
}

static uint64_t count_rows(database *self, ny_timestamp snapshot) {
    ny_status status;
    uint64_t count = 0;
    assert_ok(ny_node_secure_snapshot(self->node, snapshot, &status));
    for (uint32_t tablet = 0; tablet < TABLETS; tablet++) {
        ny_scan *scan = NULL;
        assert_ok(
            ny_node_open_scan(self->node, self->table, tablet, &(ny_scan_spec){.snapshot = snapshot}, &scan, &status));
        ny_scan_reader *reader = ny_scan_reader_open(scan);
        ny_rows rows = {0};
        do {
            assert_ok(ny_scan_reader_next(reader, &rows, &status));
            count += rows.count;
        } while (rows.count > 0);
        ny_scan_reader_close(reader);
        ny_scan_close(scan);
    }
    return count;
}

static uint64_t count_now(database *self) {
    return count_rows(self, ny_node_snapshot(self->node));
}

static void assert_nothing_is_staged(database *self) {
    ny_participations left = {0};
    ny_participant_list(self->node, &left);
    assert_int_equal(left.count, 0);
    free(left.items);
}

static void a_commit_shows_at_one_timestamp_after_three_rounds_and_no_timer(void **state) {
    (void)state;
    database self = create(1);
    int64_t id = stage_everywhere(&self, 1);
    assert_int_equal(count_now(&self), 0);
    uint64_t syncs = ny_sim_sync_count(self.os), micros = ny_os_monotonic_micros(self.os);
    ny_txn_call commit = ask(&self, NY_TXN_COMMIT, id);
    assert_int_equal(commit.state, NY_TXN_COMMITTED);
    assert_in_range(ny_sim_sync_count(self.os) - syncs, 3, 2 * TABLETS + 1);
    assert_in_range(ny_os_monotonic_micros(self.os) - micros, 0, 5000);
    assert_int_equal(count_rows(&self, commit.timestamp), 0);
    assert_int_equal(count_rows(&self, commit.timestamp + 1), TABLETS);

    syncs = ny_sim_sync_count(self.os);
    commit = ask(&self, NY_TXN_COMMIT, ask(&self, NY_TXN_BEGIN, 0).id);
    assert_true(commit.state == NY_TXN_COMMITTED && commit.timestamp == 0);
    assert_int_equal(ny_sim_sync_count(self.os), syncs);
    destroy(&self);
}

static void the_first_committer_wins(void **state) {
    (void)state;
    database self = create(2);
    int64_t first = stage_everywhere(&self, 1), second = stage_everywhere(&self, 1), third = stage_everywhere(&self, 2);
    assert_int_equal(ask(&self, NY_TXN_COMMIT, second).status.code, NY_OK);
    assert_true(upsert(&self, (ny_staging){0}, 1, 2));
    for (int64_t loser = first; loser; loser = loser == first ? third : 0) {
        ny_txn_call commit = ask(&self, NY_TXN_COMMIT, loser);
        assert_true(commit.status.code == NY_ILLEGAL_STATE && commit.state == NY_TXN_ABORTED);
        assert_int_equal(commit.cause, NY_TXN_CONFLICT);
    }
    assert_int_equal(count_now(&self), TABLETS + 1);
    assert_nothing_is_staged(&self);
    destroy(&self);
}

static void a_drop_aborts_what_wrote_to_its_table(void **state) {
    (void)state;
    ny_status status;
    database self = create(3);
    int64_t id = stage_everywhere(&self, 1);
    assert_ok(ny_node_drop_table(self.node, "t", &status));
    ny_txn_call commit = ask(&self, NY_TXN_COMMIT, id);
    assert_true(commit.state == NY_TXN_ABORTED && strstr(commit.reason, "has been dropped"));
    destroy(&self);
}

static void nothing_expires_and_closing_aborts(void **state) {
    (void)state;
    database self = create(4);
    int64_t slow = stage_everywhere(&self, 1), left = stage_everywhere(&self, 2);
    ny_sim_run(self.os, 100000);
    assert_int_equal(ask(&self, NY_TXN_COMMIT, slow).state, NY_TXN_COMMITTED);
    close_database(&self);
    reopen(&self);
    assert_nothing_is_staged(&self);
    assert_int_equal(count_now(&self), TABLETS);
    assert_true(ask(&self, NY_TXN_BEGIN, 0).id > left);
    /* Its record is gone, so it must not be taken for one that was never stored. */
    assert_int_equal(ask(&self, NY_TXN_GET_STATE, slow).status.code, NY_INVALID_ARGUMENT);
    destroy(&self);
}

typedef struct {
    uint64_t acknowledged, asked;
    int64_t last_id;
} progress;

static progress commit_two(database *self) {
    progress made = {0};
    for (int64_t key = 1; key <= 2 && made.asked == made.acknowledged; key++) {
        int64_t id = stage_everywhere(self, key);
        if (!id) break;
        made.last_id = id;
        made.asked++;
        made.acknowledged += ask(self, NY_TXN_COMMIT, id).status.code == NY_OK;
    }
    close_database(self);
    return made;
}

/* The power fails once more while the node recovers. */
static bool survives_power_loss(uint64_t nth, ny_sim_loss loss) {
    database self = create(nth);
    ny_sim_cut_power(self.os, nth);
    progress made = commit_two(&self);
    bool was_cut = ny_sim_power_is_cut(self.os);
    ny_status status;
    ny_sim_restart(self.os, loss);
    ny_sim_cut_power(self.os, 1 + nth * 7 % 23);
    (void)try_open(&self, &status);
    close_database(&self);
    ny_sim_restart(self.os, loss);
    reopen(&self);
    assert_nothing_is_staged(&self);
    uint64_t count = count_now(&self);
    assert_int_equal(count % TABLETS, 0);
    assert_in_range(count / TABLETS, made.acknowledged, made.asked);
    int64_t id = stage_everywhere(&self, 3);
    assert_true(id > made.last_id);
    assert_int_equal(ask(&self, NY_TXN_COMMIT, id).state, NY_TXN_COMMITTED);
    destroy(&self);
    return was_cut;
}

static void a_power_loss_at_any_change_leaves_all_or_nothing(void **state) {
    (void)state;
    for (ny_sim_loss loss = NY_SIM_LOSE_ALL; loss <= NY_SIM_LOSE_NONE; loss++) {
        uint64_t nth = 1;
        while (survives_power_loss(nth, loss)) nth++;
        assert_true(nth > 20);
    }
}

static void a_disk_error_at_any_change_is_answered_and_leaves_all_or_nothing(void **state) {
    (void)state;
    for (uint64_t nth = 1; nth <= 40; nth++) {
        database self = create(nth);
        ny_sim_fail_change(self.os, nth);
        progress made = commit_two(&self);
        ny_sim_restart(self.os, NY_SIM_LOSE_SOME);
        reopen(&self);
        assert_nothing_is_staged(&self);
        uint64_t count = count_now(&self);
        assert_int_equal(count % TABLETS, 0);
        assert_in_range(count / TABLETS, made.acknowledged, made.asked);
        destroy(&self);
    }
}

static void a_disk_that_fills_after_the_staging_leaves_no_fence(void **state) {
    (void)state;
    database self = create(5);
    int64_t id = stage_everywhere(&self, 1);
    ny_sim_set_capacity(self.os, ny_sim_used_bytes(self.os));
    ny_sim_run(self.os, 5000);
    ny_txn_call commit = ask(&self, NY_TXN_COMMIT, id);
    assert_true(commit.state == NY_TXN_COMMITTED || commit.state == NY_TXN_ABORTED);
    assert_nothing_is_staged(&self);
    assert_int_equal(count_now(&self), commit.state == NY_TXN_COMMITTED ? TABLETS : 0);
    destroy(&self);
}

typedef struct {
    database *shared;
    pthread_t thread;
    int64_t first_key;
    unsigned committed_count;
} committer;

static void *commit_many(void *context) {
    committer *self = context;
    for (int64_t key = self->first_key; key < self->first_key + COMMITS_PER_THREAD; key++) {
        int64_t id = stage_everywhere(self->shared, key);
        self->committed_count += ask(self->shared, NY_TXN_COMMIT, id).state == NY_TXN_COMMITTED;
    }
    return NULL;
}

static void real_threads_commit_to_the_same_tablets(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    char *path = ny_format("%s/nyala-coordinator-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(path));
    database self = create_on(ny_os_real(), path);
    committer all[THREADS];
    for (int64_t i = 0; i < THREADS; i++) {
        all[i] = (committer){.shared = &self, .first_key = i * COMMITS_PER_THREAD};
        assert_int_equal(pthread_create(&all[i].thread, NULL, commit_many, &all[i]), 0);
    }
    for (int i = 0; i < 100; i++) assert_int_equal(count_now(&self) % TABLETS, 0);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(all[i].thread, NULL), 0);
        assert_int_equal(all[i].committed_count, COMMITS_PER_THREAD);
    }
    assert_int_equal(count_now(&self), (uint64_t)THREADS * COMMITS_PER_THREAD * TABLETS);
    close_database(&self);
    ny_status status;
    assert_ok(ny_dir_clear(self.os, path, &status));
    assert_ok(ny_path_remove(self.os, path, &status));
    free(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_commit_shows_at_one_timestamp_after_three_rounds_and_no_timer),
        cmocka_unit_test(the_first_committer_wins),
        cmocka_unit_test(a_drop_aborts_what_wrote_to_its_table),
        cmocka_unit_test(nothing_expires_and_closing_aborts),
        cmocka_unit_test(a_power_loss_at_any_change_leaves_all_or_nothing),
        cmocka_unit_test(a_disk_error_at_any_change_is_answered_and_leaves_all_or_nothing),
        cmocka_unit_test(a_disk_that_fills_after_the_staging_leaves_no_fence),
        cmocka_unit_test(real_threads_commit_to_the_same_tablets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
