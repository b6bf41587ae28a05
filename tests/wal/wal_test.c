/* Syncs, space and retention, and the log on real threads and files. */
#include <errno.h>

#include "os/wait.h"
#include "wal/workload.h"

typedef struct {
    ny_event done;
    ny_code code;
    int posix_code;
} outcome;

static void note_outcome(void *context, const ny_status *failure) {
    outcome *result = context;
    result->code = failure ? failure->code : NY_OK;
    result->posix_code = failure ? failure->posix_code : 0;
    ny_event_set(&result->done);
}

static ny_slice filler(size_t size) {
    static uint8_t bytes[3 * NY_MIB];
    return (ny_slice){bytes, size};
}

static void start_write(ny_wal *wal, ny_os *os, uint64_t group, uint64_t index, ny_slice body, uint64_t reserved_bytes,
                        outcome *result) {
    ny_wal_entry entry = {.index = index, .term = 1, .body = body};
    ny_event_init(&result->done, os);
    ny_wal_append(wal, &(ny_wal_write){.group = group,
                                       .entries = &entry,
                                       .entry_count = 1,
                                       .has_hard_state = index == 1,
                                       .hard_state = {1, group, 0},
                                       .reserved_bytes = reserved_bytes,
                                       .done = note_outcome,
                                       .context = result});
}

/* Returns 0 or the errno. */
static int put(ny_wal *wal, ny_os *os, uint64_t group, uint64_t index, ny_slice body, bool essential) {
    ny_status status;
    uint64_t reserved_bytes = 0;
    if (ny_wal_reserve(wal, body.size, essential, &reserved_bytes, &status) != NY_OK) return status.posix_code;
    outcome result;
    start_write(wal, os, group, index, body, reserved_bytes, &result);
    ny_event_wait(&result.done);
    return result.posix_code;
}

static ny_wal *open_log(ny_os *sim, size_t segment_bytes) {
    ny_wal_options options = test_options(sim);
    options.segment_bytes = segment_bytes;
    options.may_be_new = true;
    ny_wal *wal = NULL;
    ny_status status;
    assert_ok(ny_wal_open(&options, &wal, &status));
    return wal;
}

typedef struct {
    ny_wal *wal;
    uint64_t heavy_count, light_count;
    uint64_t heavy_before_light, light_before_heavy_ended;
} race;
enum { HEAVY_WRITES = 100 };

static void append_entry(race *run, uint64_t group, uint64_t index, size_t bytes, ny_wal_done *done) {
    ny_wal_entry entry = {.index = index, .term = 1, .body = filler(bytes)};
    ny_wal_append(run->wal, &(ny_wal_write){group, &entry, 1, .done = done, .context = run});
}

static void on_heavy_done(void *context, const ny_status *failure) {
    race *run = context;
    assert_null(failure);
    if (++run->heavy_count == HEAVY_WRITES) run->light_before_heavy_ended = run->light_count;
}

static void on_light_done(void *context, const ny_status *failure) {
    race *run = context;
    assert_null(failure);
    if (run->light_count++ == 0) run->heavy_before_light = run->heavy_count;
    if (run->light_count < 1000) append_entry(run, 2, run->light_count + 1, 100, on_light_done);
}

static void a_light_group_overtakes_a_backlog_and_does_not_starve_it(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    race run = {.wal = open_log(sim, 0)};
    for (uint64_t i = 1; i <= HEAVY_WRITES; i++) append_entry(&run, 1, i, 200000, on_heavy_done);
    append_entry(&run, 2, 1, 100, on_light_done);
    ny_sim_run(sim, 1000);
    assert_int_equal(run.heavy_before_light, 0);
    assert_in_range(run.light_before_heavy_ended, 1, HEAVY_WRITES);
    assert_int_equal(ny_wal_get_group(run.wal, 1).entry_count, HEAVY_WRITES);
    assert_int_equal(ny_wal_get_group(run.wal, 2).entry_count, 1000);
    ny_wal_close(run.wal);
    ny_sim_free(sim);
}

static void waiting_writes_of_all_groups_share_one_sync(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_wal *wal = open_log(sim, 0);
    assert_int_equal(put(wal, sim, 100, 1, filler(100), false), 0);
    outcome results[10];
    uint64_t syncs = ny_sim_sync_count(sim);
    for (size_t i = 0; i < NY_COUNT(results); i++) start_write(wal, sim, i + 1, 1, filler(100), 0, &results[i]);
    for (size_t i = 0; i < NY_COUNT(results); i++) {
        ny_event_wait(&results[i].done);
        assert_int_equal(results[i].code, NY_OK);
    }
    assert_int_equal(ny_sim_sync_count(sim), syncs + 1);
    ny_sim_run(sim, 60000);
    assert_int_equal(ny_sim_sync_count(sim), syncs + 2); /* One closing frame, however long it idles. */
    ny_wal_close(wal);
    ny_sim_free(sim);
}

static void a_failed_sync_is_final(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_wal *wal = open_log(sim, 0);
    ny_sim_fail_change(sim, 2);
    assert_int_equal(put(wal, sim, 1, 1, filler(100), false), EIO);
    uint64_t changes = ny_sim_change_count(sim);
    assert_int_equal(put(wal, sim, 2, 1, filler(100), true), EIO);
    ny_sim_run(sim, 1000);
    ny_wal_close(wal);
    assert_int_equal(ny_sim_change_count(sim), changes);
    ny_sim_free(sim);
}

static void the_log_is_small_after_a_bulk_load_and_reading_it_changes_nothing(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_wal *wal = open_log(sim, 8 * NY_MIB);
    assert_int_equal(put(wal, sim, 2, 1, ny_slice_of("cold"), false), 0);
    for (uint64_t index = 1; index <= 11; index++)
        assert_int_equal(put(wal, sim, 1, index, filler(3 * NY_MIB), false), 0);
    ny_wal_release(wal, 1, 11);
    ny_wal_close(wal);
    assert_in_range(ny_sim_used_bytes(sim), 1, 400 * NY_KIB);

    uint64_t syncs = ny_sim_sync_count(sim), changes = ny_sim_change_count(sim);
    wal = open_log(sim, 0);
    ny_status status;
    ny_buffer payload = {0};
    assert_ok(ny_wal_read(wal, 2, 1, &payload, &status));
    assert_string_equal(ny_buffer_text(&payload), "cold");
    assert_int_equal(ny_wal_read(wal, 2, 2, &payload, &status), NY_NOT_FOUND);
    assert_int_equal(ny_wal_get_group(wal, 1).hard_state.vote, 1);
    ny_wal_close(wal);
    assert_int_equal(ny_sim_sync_count(sim), syncs);
    assert_int_equal(ny_sim_change_count(sim), changes);
    ny_buffer_free(&payload);
    ny_sim_free(sim);
}

static void only_large_tails_are_named_as_holders(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_wal *wal = open_log(sim, TEST_SEGMENT_BYTES);
    assert_int_equal(put(wal, sim, 1, 1, filler(10), false), 0);
    assert_int_equal(put(wal, sim, 2, 1, filler(40000), false), 0);
    for (uint64_t index = 1; index <= 100; index++) {
        assert_int_equal(put(wal, sim, 3, index, filler(30000), false), 0);
        ny_wal_release(wal, 3, index);
    }
    ny_wal_groups holders = {0};
    ny_wal_list_holders(wal, 10 * NY_MIB, &holders);
    assert_int_equal(holders.count, 0);
    ny_wal_list_holders(wal, NY_MIB, &holders);
    assert_true(holders.count == 1 && holders.items[0] == 2);
    ny_wal_release(wal, 2, 1);
    ny_sim_run(sim, 0);
    ny_wal_list_holders(wal, 0, &holders);
    assert_int_equal(holders.count, 1);
    assert_in_range(ny_sim_used_bytes(sim), 1, 3 * NY_MIB / 2);
    assert_int_equal(ny_wal_term(wal, 1, 1), 1);
    free(holders.items);
    ny_wal_close(wal);
    ny_sim_free(sim);
}

static void a_full_disk_allows_restarts_and_a_drop_frees_it(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_sim_set_capacity(sim, 4 * NY_MIB);
    ny_wal *wal = open_log(sim, 0);
    uint64_t index = 1;
    while (put(wal, sim, 1, index, filler(10000), false) == 0) index++;
    assert_int_equal(put(wal, sim, 1, index, filler(10000), false), ENOSPC);
    for (uint64_t restart = 1; restart <= 10; restart++) {
        ny_wal_close(wal);
        wal = open_log(sim, 0);
        assert_int_equal(ny_wal_get_group(wal, 1).entry_count, index - 1);
        assert_int_equal(put(wal, sim, 2, restart, filler(100), true), 0);
    }
    ny_wal_forget(wal, 1);
    ny_sim_run(sim, 0);
    assert_in_range(ny_sim_used_bytes(sim), 1, 512 * NY_KIB);
    assert_int_equal(put(wal, sim, 3, 1, filler(3 * NY_MIB), false), 0);
    ny_wal_close(wal);
    ny_sim_free(sim);
}

static void a_small_log_restarts_for_ever_without_free_space(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_wal_close(open_log(sim, 0));
    ny_sim_set_capacity(sim, 0);
    for (uint64_t index = 1; index <= 200; index++) {
        ny_wal *wal = open_log(sim, 0);
        assert_int_equal(put(wal, sim, 1, index, filler(16), true), 0);
        ny_wal_close(wal);
    }
    ny_sim_free(sim);
}

static void unreserved_writes_wait_for_room_in_order_or_give_up(void **state) {
    (void)state;
    ny_os *sim = ny_sim_create(1);
    ny_wal *wal = open_log(sim, 0);
    ny_sim_set_capacity(sim, 0);
    ny_wal_patience owners[3] = {0};
    outcome results[3][2];
    for (uint64_t index = 1; index <= 2; index++) {
        for (size_t i = 0; i < NY_COUNT(owners); i++) {
            outcome *result = &results[i][index - 1];
            ny_event_init(&result->done, sim);
            ny_wal_entry entry = {.index = index, .term = 1, .body = filler(index == 1 && i < 2 ? NY_MIB : 1)};
            ny_wal_append(wal, &(ny_wal_write){i + 1, &entry, 1, .patience = &owners[i], .done = note_outcome,
                                               .context = result});
        }
    }
    ny_sim_run(sim, 5000);
    assert_true(ny_wal_lacks_room(wal));
    for (size_t i = 0; i < NY_COUNT(owners); i++)
        assert_int_equal(ny_wal_get_group(wal, i + 1).entry_count, i < 2 ? 0 : 2);
    ny_wal_give_up(wal, &owners[0]);
    ny_sim_run(sim, 10);
    ny_sim_set_capacity(sim, UINT64_MAX);
    for (size_t i = 0; i < NY_COUNT(owners); i++) {
        for (size_t e = 0; e < 2; e++) {
            ny_event_wait(&results[i][e].done);
            assert_int_equal(results[i][e].posix_code, i == 0 ? ENOSPC : 0);
        }
        assert_int_equal(ny_wal_get_group(wal, i + 1).entry_count, i == 0 ? 0 : 2);
    }
    ny_sim_run(sim, 1000);
    assert_false(ny_wal_lacks_room(wal));
    ny_wal_close(wal);
    ny_sim_free(sim);
}

enum { WRITER_COUNT = 4, WRITES_EACH = 100 };
typedef struct {
    ny_wal *wal;
    uint64_t group;
    unsigned faults;
} writer;

static void *write_and_read_back(void *context) {
    writer *self = context;
    ny_buffer sent = {0}, found = {0};
    for (uint64_t index = 1; index <= WRITES_EACH; index++) {
        ny_status status;
        sent.size = 0;
        for (uint64_t i = 0; i < index * 137 % 5000; i++) ny_put_u64(&sent, self->group * index + i);
        self->faults += put(self->wal, ny_os_real(), self->group, index, ny_buffer_slice(&sent), false) != 0;
        self->faults += ny_wal_read(self->wal, self->group, index, &found, &status) != NY_OK;
        self->faults += !ny_slice_equal(ny_buffer_slice(&sent), ny_buffer_slice(&found));
        ny_wal_release(self->wal, self->group, index - 1);
    }
    ny_buffer_free(&sent);
    ny_buffer_free(&found);
    return NULL;
}

static void threads_write_read_and_release_real_files(void **state) {
    (void)state;
    char path[] = "/tmp/nyala-wal-XXXXXX";
    assert_non_null(mkdtemp(path));
    ny_status status;
    ny_wal_options options = {.os = ny_os_real(), .path = path, .may_be_new = true, .segment_bytes = 256 * NY_KIB};
    ny_wal *wal = NULL;
    assert_ok(ny_wal_open(&options, &wal, &status));
    pthread_t threads[WRITER_COUNT];
    writer writers[WRITER_COUNT];
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        writers[i] = (writer){.wal = wal, .group = i + 1};
        assert_int_equal(pthread_create(&threads[i], NULL, write_and_read_back, &writers[i]), 0);
    }
    for (size_t i = 0; i < WRITER_COUNT; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    ny_wal_close(wal);
    assert_ok(ny_wal_open(&options, &wal, &status));
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        assert_int_equal(writers[i].faults, 0);
        assert_int_equal(ny_wal_term(wal, i + 1, WRITES_EACH), 1);
    }
    ny_wal_close(wal);
    assert_ok(ny_dir_clear(options.os, path, &status));
    assert_ok(ny_path_remove(options.os, path, &status));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_light_group_overtakes_a_backlog_and_does_not_starve_it),
        cmocka_unit_test(waiting_writes_of_all_groups_share_one_sync),
        cmocka_unit_test(a_failed_sync_is_final),
        cmocka_unit_test(the_log_is_small_after_a_bulk_load_and_reading_it_changes_nothing),
        cmocka_unit_test(only_large_tails_are_named_as_holders),
        cmocka_unit_test(a_full_disk_allows_restarts_and_a_drop_frees_it),
        cmocka_unit_test(a_small_log_restarts_for_ever_without_free_space),
        cmocka_unit_test(unreserved_writes_wait_for_room_in_order_or_give_up),
        cmocka_unit_test(threads_write_read_and_release_real_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
