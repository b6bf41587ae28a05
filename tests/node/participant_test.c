/* A replicated tablet in a transaction, with the test as its coordinator. */
#include "node/participant.h"

#include <errno.h>

#include "node/internal.h"
#include "participating.h"
#include "rig.h"

enum { ID = 7, OTHER_ID = 8, ROW_BYTES = 200, LARGE_BATCH_ROWS = 500, LARGE_BATCHES = 120 };
enum { LARGE_ROWS = LARGE_BATCH_ROWS * LARGE_BATCHES }; /* Four times what memtables may hold. */

typedef struct {
    rig *rig;
    const ny_table *table;
} scene;

static scene begin(uint64_t seed, uint32_t replica_count) {
    rig *self = rig_create(seed);
    return (scene){self, rig_found(self, "t", replica_count)};
}

static void end(scene s) {
    for (int i = 0; i < SERVER_COUNT; i++) {
        rig_stop(s.rig, i);
        assert_int_equal(rig_count_problems(s.rig, i), 0);
    }
    ny_table_release(s.table);
    rig_free(s.rig);
}

static ny_node *leader(scene s) {
    return s.rig->servers[rig_leader(s.rig, s.table)].node;
}

static ny_code run_write(ny_node *node, const ny_table *table, ny_node_write *write, ny_status *status) {
    ny_code code = ny_node_write_start(node, table, 0, write, status);
    if (code == NY_OK) code = ny_node_write_wait(write, status);
    ny_buffer_free(&write->proposal.body);
    return code;
}

static ny_code try_stage(ny_node *node, const ny_table *table, ny_staging staging, int64_t first, uint32_t count,
                         ny_status *status) {
    ny_node_write write = {.transaction = staging};
    rig_prepare_noise(&write, table, first, count, ROW_BYTES);
    return run_write(node, table, &write, status);
}

static void stage(scene s, ny_staging staging, int64_t first, uint32_t count) {
    ny_status status;
    assert_ok(try_stage(leader(s), s.table, staging, first, count, &status));
}

static void stage_large(scene s) {
    for (int64_t i = 0; i < LARGE_BATCHES; i++)
        stage(s, (ny_staging){ID, NY_BLIND}, i * LARGE_BATCH_ROWS, LARGE_BATCH_ROWS);
}

static ny_participant_call step_at(ny_node *node, const ny_table *table, ny_participant_step step, int64_t id,
                                   ny_timestamp timestamp) {
    ny_participant_call call = {
        .step = step, .tablet_id = table->tablet_ids[0], .transaction = id, .timestamp = timestamp};
    participate(node, &call);
    return call;
}

static ny_timestamp step(scene s, ny_participant_step which, int64_t id, ny_timestamp timestamp) {
    ny_participant_call call = step_at(leader(s), s.table, which, id, timestamp);
    if (call.status.code != NY_OK) fail_msg("%s", call.status.message);
    return call.timestamp;
}

static ny_staging_verdict fence_verdict(scene s, int64_t id) {
    return step_at(leader(s), s.table, NY_PARTICIPANT_FENCE, id, 0).verdict;
}

static ny_timestamp commit(scene s, int64_t id) {
    return step(s, NY_PARTICIPANT_COMMIT, id, step(s, NY_PARTICIPANT_FENCE, id, 0) + 1);
}

static void assert_commit_at(scene s, int which, ny_timestamp timestamp, uint64_t before, uint64_t after) {
    assert_int_equal(rig_count(s.rig, which, s.table, timestamp), before);
    assert_int_equal(rig_count(s.rig, which, s.table, timestamp + 1), after);
}

static ny_code try_read(scene s, int which, ny_timestamp snapshot, ny_status *status) {
    ny_scanner *scanner = NULL;
    ny_code code = rig_open_scanner(s.rig, which, s.table, snapshot, 0, &scanner, status);
    ny_scanner_close(scanner);
    return code;
}

static void assert_held(scene s, int which, ny_timestamp fenced_at) {
    ny_status status;
    assert_int_equal(try_read(s, which, fenced_at + 1, &status), NY_OK);
    assert_int_equal(try_read(s, which, fenced_at + 2, &status), NY_SERVICE_UNAVAILABLE);
    assert_int_equal(try_read(s, which, 0, &status), NY_SERVICE_UNAVAILABLE);
}

static ny_participation only_participation(ny_node *node) {
    ny_participations all = {0};
    ny_participant_list(node, &all);
    assert_in_range(all.count, 0, 1);
    ny_participation only = all.count ? all.items[0] : (ny_participation){0};
    free(all.items);
    return only;
}

static void note_done(ny_node_write *write) {
    *(bool *)write->context = true;
}

static void note_call_done(ny_participant_call *call) {
    *(bool *)call->context = true;
}

static void a_fence_holds_writes_and_reads_on_every_replica(void **state) {
    (void)state;
    for (uint32_t replica_count = 1; replica_count <= SERVER_COUNT; replica_count += 2) {
        scene s = begin(replica_count, replica_count);
        rig_write(s.rig, s.table, 0, 10, 8);
        stage(s, (ny_staging){ID, NY_BLIND}, 5, 20);
        assert_int_equal(rig_count(s.rig, 0, s.table, 0), 10);

        /* The write comes while the fence is only in the log. */
        bool is_fenced = false, is_written = false;
        ny_participant_call fence = {NY_PARTICIPANT_FENCE, s.table->tablet_ids[0], ID, 0,
                                     note_call_done,       .context = &is_fenced};
        ny_node_write write = {.done = note_done, .context = &is_written};
        rig_prepare(&write, s.table, 100, 1, 8);
        ny_node *node = leader(s);
        ny_participant_submit(node, &fence);
        ny_node_write_submit(node, s.table, 0, &write);
        rig_run(s.rig, 500);
        assert_true(is_fenced && fence.status.code == NY_OK && !is_written);
        for (int i = 0; i < (int)replica_count; i++) assert_held(s, i, fence.timestamp);
        assert_int_equal(fence_verdict(s, OTHER_ID), NY_VERDICT_BUSY);
        assert_int_equal(step(s, NY_PARTICIPANT_FENCE, ID, 0), fence.timestamp);
        assert_true(only_participation(node).is_fenced && only_participation(node).leads);

        ny_timestamp timestamp = step(s, NY_PARTICIPANT_COMMIT, ID, fence.timestamp + 1);
        rig_run(s.rig, 500);
        assert_true(is_written && !write.failure && write.proposal.outcome.reply.timestamp > timestamp);
        for (int i = 0; i < (int)replica_count; i++) {
            assert_commit_at(s, i, timestamp, 10, 25);
            assert_int_equal(rig_count(s.rig, i, s.table, 0), 26);
            assert_int_equal(only_participation(s.rig->servers[i].node).transaction, 0);
        }
        ny_node_write_clear(&write);
        end(s);
    }
}

static void a_fence_outlasts_leaders_flushes_and_power(void **state) {
    (void)state;
    ny_status status;
    scene s = begin(1, SERVER_COUNT);
    stage(s, (ny_staging){ID, NY_BLIND}, 0, 20);
    rig_hand_over(s.rig, s.table, 1);
    stage(s, (ny_staging){ID, NY_BLIND}, 10, 20);
    ny_timestamp fenced_at = step(s, NY_PARTICIPANT_FENCE, ID, 0);
    assert_int_equal(step_at(s.rig->servers[0].node, s.table, NY_PARTICIPANT_ABORT, ID, 0).status.code,
                     NY_ILLEGAL_STATE);
    assert_ok(ny_node_maintain(s.rig->servers[1].node, s.table, false, &status));
    for (int i = 0; i < SERVER_COUNT; i++) rig_crash(s.rig, i, NY_SIM_LOSE_ALL);
    for (int i = 0; i < SERVER_COUNT; i++) rig_start(s.rig, i);
    rig_hand_over(s.rig, s.table, 2);
    for (int i = 0; i < SERVER_COUNT; i++) assert_held(s, i, fenced_at);

    /* Another tablet's fence may lie far ahead of this clock. */
    ny_timestamp timestamp = ny_node_now(leader(s)) + ny_timestamp_from_micros(3000000);
    step(s, NY_PARTICIPANT_COMMIT, ID, timestamp);
    step(s, NY_PARTICIPANT_COMMIT, ID, timestamp);
    rig_write(s.rig, s.table, 100, 1, 8);
    for (int i = 0; i < SERVER_COUNT; i++) assert_commit_at(s, i, timestamp, 0, 30);
    assert_int_equal(try_stage(leader(s), s.table, (ny_staging){ID, NY_BLIND}, 50, 1, &status), NY_INVALID_ARGUMENT);
    assert_non_null(strstr(status.message, "has already ended"));
    end(s);
}

static ny_write_counts stage_request(scene s, const ny_request_id *request) {
    ny_status status;
    ny_node_write write = {.transaction = {ID, NY_BLIND}, .proposal.request = request};
    rig_prepare(&write, s.table, 0, 5, 8);
    assert_ok(run_write(leader(s), s.table, &write, &status));
    return write.proposal.outcome.reply.counts;
}

static void a_retry_gets_the_first_answer(void **state) {
    (void)state;
    scene s = begin(1, SERVER_COUNT);
    assert_int_equal(stage_request(s, &(ny_request_id){.sequence = 1}).inserted, 5);
    rig_hand_over(s.rig, s.table, 1);
    assert_int_equal(stage_request(s, &(ny_request_id){.sequence = 1}).inserted, 5);
    assert_int_equal(stage_request(s, &(ny_request_id){.sequence = 2}).updated, 5);
    end(s);
}

static void the_first_committer_wins(void **state) {
    (void)state;
    scene s = begin(1, SERVER_COUNT);
    ny_timestamp snapshot = ny_node_now(leader(s));
    stage(s, (ny_staging){ID, snapshot}, 0, 10);
    stage(s, (ny_staging){OTHER_ID, snapshot}, 9, 10);
    stage(s, (ny_staging){20, NY_BLIND}, 0, 10);
    stage(s, (ny_staging){21, snapshot}, 30, 10);
    commit(s, ID);
    rig_hand_over(s.rig, s.table, 1);
    ny_participant_call lost = step_at(leader(s), s.table, NY_PARTICIPANT_FENCE, OTHER_ID, 0);
    assert_true(lost.verdict == NY_VERDICT_CONFLICT && lost.status.code == NY_ABORTED);
    step(s, NY_PARTICIPANT_ABORT, OTHER_ID, 0);
    commit(s, 20);
    commit(s, 21);
    assert_int_equal(rig_count(s.rig, 1, s.table, 0), 20);
    end(s);
}

static void compaction_keeps_the_history_that_a_check_needs(void **state) {
    (void)state;
    ny_status status;
    scene s = begin(1, 1);
    const ny_table *first = s.table;
    s.table = rig_alter(
        first, (ny_alter_step){.kind = NY_SET_PROPERTY, .name = "kudu.table.history_max_age_sec", .text = "1"});
    assert_ok(ny_node_put_definition(leader(s), s.table, &status));
    stage(s, (ny_staging){ID, ny_node_now(leader(s))}, 0, 10);
    for (int i = 0; i < 2; i++) {
        rig_write(s.rig, s.table, 100, 10, 8);
        rig_run(s.rig, 5000);
    }
    assert_ok(ny_node_maintain(leader(s), s.table, true, &status));
    assert_true(rig_stats(s.rig, 0, s.table).horizon > 0);
    commit(s, ID);
    ny_table_release(first);
    end(s);
}

static void an_alter_dooms_a_transaction_or_waits_for_it(void **state) {
    (void)state;
    ny_status status;
    scene s = begin(1, SERVER_COUNT);
    ny_alter_step add = {.kind = NY_ADD_COLUMN, .column = {.name = "extra", .type.kind = NY_INT32, .nullable = true}};
    const ny_table *first = s.table, *altered = rig_alter(first, add);
    stage(s, (ny_staging){ID, NY_BLIND}, 0, 10);
    stage(s, (ny_staging){OTHER_ID, NY_BLIND}, 20, 10);
    ny_timestamp fenced_at = step(s, NY_PARTICIPANT_FENCE, ID, 0);
    rig_put_everywhere(s.rig, altered);
    rig_run(s.rig, 500);
    assert_int_equal(rig_describe(s.rig, 0, first).state.schema_version, first->schema->version);
    step(s, NY_PARTICIPANT_COMMIT, ID, fenced_at + 1);
    rig_run(s.rig, 500);
    s.table = altered;
    for (int i = 0; i < SERVER_COUNT; i++) {
        assert_int_equal(rig_describe(s.rig, i, altered).state.schema_version, altered->schema->version);
        assert_int_equal(rig_count(s.rig, i, altered, 0), 10);
    }
    assert_int_equal(try_stage(leader(s), altered, (ny_staging){OTHER_ID, NY_BLIND}, 40, 1, &status),
                     NY_INVALID_ARGUMENT);
    assert_int_equal(fence_verdict(s, OTHER_ID), NY_VERDICT_ALTERED);
    ny_table_release(first);
    end(s);
}

static void a_commit_larger_than_memory_reaches_a_new_member(void **state) {
    (void)state;
    ny_status status;
    scene s = begin(1, 2);
    const ny_node *node = s.rig->servers[0].node;
    rig_write(s.rig, s.table, 100, 1000, 8);
    for (int64_t i = 0; i < LARGE_BATCHES; i++) {
        stage(s, (ny_staging){ID, NY_BLIND}, i * LARGE_BATCH_ROWS, LARGE_BATCH_ROWS);
        assert_true(node->memtables.used_bytes <= node->plan.memtable_bytes);
    }
    ny_timestamp fenced_at = step(s, NY_PARTICIPANT_FENCE, ID, 0);
    assert_ok(ny_node_put_definition(s.rig->servers[2].node, s.table, &status));
    assert_int_equal(rig_change(s.rig, s.table, NY_MEMBER_ADD, 2).count, 3);
    assert_true(only_participation(s.rig->servers[2].node).is_fenced);

    uint64_t used_bytes = ny_sim_used_bytes(s.rig->servers[0].os);
    step(s, NY_PARTICIPANT_COMMIT, ID, fenced_at + 1);
    assert_true(node->memtables.used_bytes <= node->plan.memtable_bytes);
    assert_true(ny_sim_used_bytes(s.rig->servers[0].os) <
                used_bytes + LARGE_ROWS * ROW_BYTES / 2); /* They are linked. */
    for (int i = 0; i < SERVER_COUNT; i++) assert_commit_at(s, i, fenced_at + 1, 1000, LARGE_ROWS);
    end(s);
}

static void an_abort_frees_a_full_disk(void **state) {
    (void)state;
    ny_status status;
    scene s = begin(1, 1);
    ny_os *os = s.rig->servers[0].os;
    ny_sim_set_capacity(os, ny_sim_used_bytes(os) + 10 * NY_MIB);
    ny_code code = NY_OK;
    for (int64_t i = 0; code == NY_OK; i++)
        code = try_stage(leader(s), s.table, (ny_staging){ID, NY_BLIND}, i * 500, 500, &status);
    assert_int_equal(status.posix_code, ENOSPC);
    assert_true(rig_stats(s.rig, 0, s.table).disk_bytes > 2 * NY_MIB);
    step(s, NY_PARTICIPANT_ABORT, ID, 0);
    rig_run(s.rig, 5000);
    assert_int_equal(rig_stats(s.rig, 0, s.table).disk_bytes, 0);
    rig_write(s.rig, s.table, 0, 1000, ROW_BYTES);
    end(s);
}

static void a_commit_that_meets_a_full_disk_says_so_and_ends_later(void **state) {
    (void)state;
    ny_status status;
    scene s = begin(1, 1);
    ny_os *os = s.rig->servers[0].os;
    stage_large(s);
    rig_run(s.rig, 1000);
    stage(s, (ny_staging){ID, NY_BLIND}, LARGE_ROWS, 1000);
    ny_timestamp timestamp = step(s, NY_PARTICIPANT_FENCE, ID, 0) + 1;
    ny_sim_set_capacity(os, ny_sim_used_bytes(os));
    for (int i = 0; i < 2; i++)
        assert_int_equal(step_at(leader(s), s.table, NY_PARTICIPANT_COMMIT, ID, timestamp).status.posix_code, ENOSPC);
    assert_int_equal(rig_count(s.rig, 0, s.table, timestamp), 0);
    assert_int_not_equal(try_read(s, 0, 0, &status), NY_OK);
    assert_non_null(strstr(status.message, "has yet to apply a transaction that is committed"));
    assert_int_not_equal(rig_try_write(s.rig, 0, s.table, 0, 1, 8, &status), NY_OK);
    ny_sim_set_capacity(os, (uint64_t)1 << 40);
    rig_run(s.rig, 3000);
    assert_commit_at(s, 0, timestamp, 0, LARGE_ROWS + 1000);
    end(s);
}

static void note_woken(void *context) {
    *(bool *)context = true;
}

static void a_fenced_replica_can_be_deleted_under_its_waiters(void **state) {
    (void)state;
    ny_status status;
    scene s = begin(1, 1);
    ny_node *node = leader(s);
    stage(s, (ny_staging){ID, NY_BLIND}, 0, 10);
    step(s, NY_PARTICIPANT_FENCE, ID, 0);
    bool is_written = false, is_woken = false;
    ny_node_write write = {.done = note_done, .context = &is_written};
    rig_prepare(&write, s.table, 100, 1, 8);
    ny_node_write_submit(node, s.table, 0, &write);
    ny_scanner *scanner = NULL;
    ny_scanner_request request = {.reads_latest = true, .oldest_asked = NY_TIMESTAMP_MAX, .is_deleted_at = -1};
    ny_read_wait wait = {.waiter = {.wake = note_woken, .context = &is_woken}};
    assert_ok(ny_scanner_open(node, s.table, 0, &request, &wait, &scanner, &status));
    assert_null(scanner);
    assert_ok(ny_node_delete_replica(node, s.table->tablet_ids, NULL, &status));
    rig_run(s.rig, 100);
    assert_true(is_woken && is_written && write.failure);
    assert_int_equal(step_at(node, s.table, NY_PARTICIPANT_COMMIT, ID, 1).verdict, NY_VERDICT_DROPPED);
    ny_node_write_clear(&write);
    end(s);
}

typedef struct {
    uint32_t batch_rows, staged_count; /* Of batches that were acknowledged. */
    ny_timestamp decided;
} progress;
enum { CRASH_BATCHES = 4, OLD_ROWS = 300 };

/* Each batch after the first repeats a key, so some of the files are linked in and some are not. */
static bool make_progress(scene s, progress *p) {
    ny_status status;
    ny_node *node = s.rig->servers[0].node;
    for (; p->staged_count < CRASH_BATCHES; p->staged_count++) {
        int64_t first = (int64_t)p->staged_count * p->batch_rows - (p->staged_count == 2);
        uint32_t count = p->batch_rows + (p->staged_count == 2);
        if (try_stage(node, s.table, (ny_staging){ID, NY_BLIND}, first, count, &status) != NY_OK) return false;
        if (p->staged_count < 2 && ny_node_maintain(node, s.table, false, &status) != NY_OK) return false;
    }
    if (!p->decided) {
        ny_participant_call fence = step_at(node, s.table, NY_PARTICIPANT_FENCE, ID, 0);
        if (fence.status.code != NY_OK) return false;
        p->decided = fence.timestamp + 1;
    }
    return step_at(node, s.table, NY_PARTICIPANT_COMMIT, ID, p->decided).status.code == NY_OK &&
           ny_node_maintain(node, s.table, false, &status) == NY_OK;
}

/* False once the fault comes too late to strike. */
static bool crash_at(uint64_t nth, uint32_t batch_rows) {
    scene s = begin(nth, 1);
    progress p = {.batch_rows = batch_rows};
    rig_write(s.rig, s.table, -OLD_ROWS / 2, OLD_ROWS, 8);
    ny_sim_cut_power(s.rig->servers[0].os, nth);
    bool has_struck = !make_progress(s, &p);
    rig_crash(s.rig, 0, (ny_sim_loss)(nth % 3));
    assert_int_equal(rig_count_problems(s.rig, 0), 0);
    rig_start(s.rig, 0);
    (void)rig_leader(s.rig, s.table);
    ny_participation found = only_participation(s.rig->servers[0].node);
    if (p.decided && found.transaction) assert_held(s, 0, p.decided - 1);
    assert_true(make_progress(s, &p));
    assert_commit_at(s, 0, p.decided, OLD_ROWS, OLD_ROWS / 2 + NY_MAX(CRASH_BATCHES * batch_rows, OLD_ROWS / 2));
    assert_int_equal(rig_stats(s.rig, 0, s.table).live_rows, rig_count(s.rig, 0, s.table, 0));
    end(s);
    return has_struck;
}

static void power_fails_at_every_step(void **state) {
    (void)state;
    static const uint32_t batch_rows[] = {10, 150}; /* Applied in memory, and by a job. */
    for (size_t i = 0; i < NY_COUNT(batch_rows); i++) {
        uint64_t nth = 1;
        while (crash_at(nth, batch_rows[i])) nth++;
        assert_true(nth > 30);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fence_holds_writes_and_reads_on_every_replica),
        cmocka_unit_test(a_fence_outlasts_leaders_flushes_and_power),
        cmocka_unit_test(a_retry_gets_the_first_answer),
        cmocka_unit_test(the_first_committer_wins),
        cmocka_unit_test(compaction_keeps_the_history_that_a_check_needs),
        cmocka_unit_test(an_alter_dooms_a_transaction_or_waits_for_it),
        cmocka_unit_test(a_commit_larger_than_memory_reaches_a_new_member),
        cmocka_unit_test(an_abort_frees_a_full_disk),
        cmocka_unit_test(a_commit_that_meets_a_full_disk_says_so_and_ends_later),
        cmocka_unit_test(a_fenced_replica_can_be_deleted_under_its_waiters),
        cmocka_unit_test(power_fails_at_every_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
