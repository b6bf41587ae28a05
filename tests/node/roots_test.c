/* Members with several roots. The linker puts this file between them and their syncs and their free space. */
#include <errno.h>

#include "node/operator.h"
#include "node/update_dirs.h"
#include "os/backend.h"
#include "replica/damage.h"
#include "rig.h"

enum { TABLE_COUNT = 4, STALL_MS = 3000 };

/* Of the last server. */
static struct {
    const ny_os *os;
    const char *broken, *hung, *cramped;
    uint64_t cramped_bytes;
    unsigned syncs_until_hang;
} disks;

static bool lies_in(const ny_os *os, const char *path, const char *root) {
    return root && os == disks.os && strncmp(path, root, strlen(root)) == 0;
}

ny_code real_sync(ny_file *file, ny_status *status) __asm__("__real_ny_file_sync");
ny_code faulty_sync(ny_file *file, ny_status *status) __asm__("__wrap_ny_file_sync");
ny_code faulty_sync(ny_file *file, ny_status *status) {
    if (lies_in(file->os, file->path, disks.hung) && disks.syncs_until_hang > 0) disks.syncs_until_hang--;
    while (lies_in(file->os, file->path, disks.hung) && disks.syncs_until_hang == 0) assert_true(ny_sim_preempt(50000));
    if (!lies_in(file->os, file->path, disks.broken)) return real_sync(file, status);
    ny_status_set(status, NY_IO_ERROR, "cannot sync %s", file->path);
    status->posix_code = EIO;
    return NY_IO_ERROR;
}

ny_code real_free(ny_os *os, const char *path, uint64_t *bytes, ny_status *status) __asm__("__real_ny_dir_free_bytes");
ny_code faulty_free(ny_os *os, const char *path, uint64_t *bytes,
                    ny_status *status) __asm__("__wrap_ny_dir_free_bytes");
ny_code faulty_free(ny_os *os, const char *path, uint64_t *bytes, ny_status *status) {
    ny_code code = real_free(os, path, bytes, status);
    if (lies_in(os, path, disks.cramped)) *bytes = disks.cramped_bytes;
    return code;
}

/* The last server has the roots. Its tables log to the first and to the second in turn. */
typedef struct {
    rig *all;
    server *it;
    const ny_table *tables[TABLE_COUNT];
} scene;

static scene begin(const char *wal_list, const char *data_list) {
    ny_status status;
    scene self = {.all = rig_create_stopped(1)};
    self.it = &self.all->servers[2];
    self.it->options.layout = (ny_disk_layout){.wal_list = wal_list, .data_list = data_list};
    memset(&disks, 0, sizeof disks);
    disks.os = self.it->os;
    for (int i = 0; i < SERVER_COUNT; i++) {
        rig_start(self.all, i);
        assert_ok(ny_node_enter_cluster(self.all->servers[i].node, &cluster_id, &status));
    }
    static const char *const names[] = {"a", "b", "c", "d"};
    for (int i = 0; i < TABLE_COUNT; i++) self.tables[i] = rig_found(self.all, names[i], SERVER_COUNT);
    for (int i = 0; i < TABLE_COUNT; i++) rig_write(self.all, self.tables[i], 0, 10, 1);
    rig_run(self.all, 1000);
    return self;
}

static void end(scene *self) {
    disks.hung = NULL;
    for (int i = 0; i < TABLE_COUNT; i++) ny_table_release(self->tables[i]);
    rig_free(self->all);
}

/* For each table: '!' if the replica has failed, and else the last letters of its WAL root and its data root. */
static void expect_places(scene *self, const char *wanted) {
    ny_buffer found = {0};
    for (int i = 0; i < TABLE_COUNT; i++) {
        ny_replica_report report = rig_describe(self->all, 2, self->tables[i]);
        if (i > 0) ny_put_text(&found, " ");
        if (report.state.has_failed) ny_put_text(&found, "!");
        else ny_put_format(&found, "%s%s", ny_root_path(report.wal_root) + 1, ny_root_path(report.data_root) + 1);
    }
    assert_string_equal(ny_buffer_text(&found), wanted);
    ny_buffer_free(&found);
}

static void move(const scene *self, const char *from, const char *to) {
    ny_status status;
    assert_ok(ny_path_rename(self->it->os, from, to, &status));
}

static size_t count_names(const scene *self, const char *path) {
    ny_status status;
    ny_names names = {0};
    assert_ok(ny_dir_list(self->it->os, path, &names, &status));
    size_t count = names.count;
    ny_names_free(&names);
    return count;
}

/* As a master would, once the leader has seen the failure. */
static void replace(scene *self, int which, uint64_t row_count) {
    ny_status status;
    const ny_table *table = self->tables[which];
    rig_write(self->all, table, 0, 1, 1);
    rig_run(self->all, 1000);
    assert_int_equal(rig_describe(self->all, rig_leader(self->all, table), table).state.health[2], NY_MEMBER_FAILED);
    ny_membership proof = rig_change(self->all, table, NY_MEMBER_REMOVE, 2);
    assert_ok(ny_node_delete_replica(self->it->node, table->tablet_ids, &proof, &status));
    rig_change(self->all, table, NY_MEMBER_ADD, 2);
    rig_run(self->all, 3000);
    assert_ok(ny_node_put_definition(self->it->node, table, &status));
    assert_int_equal(rig_count(self->all, 2, table, 0), row_count);
}

static void one_tables_tablets_spread_evenly_over_the_roots_that_have_room(void **state) {
    (void)state;
    ny_status status;
    scene self = begin("/x,/y", "/p,/q");
    expect_places(&self, "xp yq xp yq");
    rig_stop(self.all, 2);
    self.it->options.layout = (ny_disk_layout){.wal_list = "/x,/y,/z,/full", .data_list = "/full,/p,/q"};
    disks.cramped = "/full";
    rig_start(self.all, 2);
    unsigned counts[8] = {0};
    for (int i = 0; i < 12; i++) {
        const ny_table *table = rig_define(self.all, "no definition has arrived yet");
        ny_membership founders = ny_membership_of_founders(table->tablet_ids, &self.it->id, 1);
        assert_ok(ny_node_create_replica(self.it->node, table->tablet_ids, table->schema, &founders, &status));
        ny_replica_report report = rig_describe(self.all, 2, table);
        counts[ny_root_number(report.wal_root)]++;
        counts[ny_root_number(report.data_root)]++;
        ny_table_release(table);
    }
    assert_memory_equal(counts, ((unsigned[8]){0, 4, 4, 4, 0, 6, 6}), sizeof counts);
    end(&self);
}

static void a_root_that_is_short_of_room_flushes_only_its_own_tablets(void **state) {
    (void)state;
    scene self = begin("/x", "/p,/q");
    disks.cramped = "/q";
    disks.cramped_bytes = NY_MIB;
    for (int i = 0; i < 2; i++) rig_write(self.all, self.tables[i], 0, 400, 1000);
    rig_run(self.all, 2000);
    assert_true(rig_stats(self.all, 2, self.tables[0]).memory_bytes > 0);
    assert_int_equal(rig_stats(self.all, 2, self.tables[1]).memory_bytes, 0);
    end(&self);
}

static void a_failed_log_takes_just_its_replicas_and_is_never_replayed(void **state) {
    (void)state;
    scene self = begin("/x,/y", "/p");
    disks.broken = "/y";
    rig_write(self.all, self.tables[1], 10, 10, 1);
    rig_run(self.all, 100);
    expect_places(&self, "xp ! xp !");
    replace(&self, 1, 20);
    rig_write(self.all, self.tables[1], 20, 10, 1);
    rig_run(self.all, 1000);
    rig_crash(self.all, 2, NY_SIM_LOSE_ALL);
    disks.broken = NULL;
    rig_start(self.all, 2);
    rig_run(self.all, 2000);
    expect_places(&self, "xp xp xp yp");
    assert_int_equal(rig_count(self.all, 2, self.tables[1], 0), 30);
    assert_int_equal(rig_count(self.all, 2, self.tables[3], 0), 10);
    end(&self);
}

static void a_disk_that_returns_brings_back_nothing_that_was_replaced_or_dropped(void **state) {
    (void)state;
    ny_status status;
    scene self = begin("/x,/y", "/x,/y");
    expect_places(&self, "xx yy xx yy");
    rig_stop(self.all, 2);
    move(&self, "/y", "/away");
    rig_start(self.all, 2);
    expect_places(&self, "xx ! xx !");
    replace(&self, 1, 10);
    assert_ok(ny_node_delete_replica(self.it->node, self.tables[3]->tablet_ids, NULL, &status));
    for (int start = 0; start < 2; start++) {
        rig_stop(self.all, 2);
        if (start == 1) move(&self, "/away", "/y");
        rig_start(self.all, 2);
    }
    ny_replica_report report;
    assert_false(ny_node_describe_replica(self.it->node, self.tables[3]->tablet_ids, &report));
    assert_string_equal(ny_root_path(rig_describe(self.all, 2, self.tables[1]).wal_root), "/x");
    assert_int_equal(count_names(&self, "/y/tablets") + count_names(&self, "/x/incoming"), 0);
    rig_stop(self.all, 2);
    assert_int_equal(rig_count_problems(self.all, 2), 0);
    end(&self);
}

static void no_replica_starts_on_an_emptied_log(void **state) {
    (void)state;
    ny_status status;
    scene self = begin("/x,/y", "/p");
    rig_stop(self.all, 2);
    assert_ok(ny_dir_clear(self.it->os, "/y/wals", &status));
    for (int start = 0; start < 2; start++) {
        rig_start(self.all, 2);
        expect_places(&self, "xp ! xp !");
        rig_stop(self.all, 2);
    }
    assert_int_equal(rig_count_problems(self.all, 2), 3);
    end(&self);
}

static void a_root_that_vanishes_under_an_idle_server_fails(void **state) {
    (void)state;
    scene self = begin("/x", "/p,/q");
    move(&self, "/p", "/away");
    rig_run(self.all, 3000);
    expect_places(&self, "! xq ! xq");
    end(&self);
}

/* The writes make the log move to a new file, so it hangs in each of the syncs of that too. */
static void a_hung_log_holds_up_no_other_and_then_fails(void **state) {
    (void)state;
    for (unsigned nth = 1; nth <= 14; nth++) {
        scene self = begin("/x,/y", "/p");
        ny_node_limit_stalls(self.it->node, STALL_MS);
        disks.hung = "/y";
        disks.syncs_until_hang = nth;
        for (int i = 0; i < 20 && disks.syncs_until_hang > 0; i++) rig_write(self.all, self.tables[1], 0, 10, 40000);
        rig_write(self.all, self.tables[3], 0, 10, 40000);
        rig_write(self.all, self.tables[0], 10, 10, 1);
        rig_run(self.all, 500);
        assert_int_equal(rig_count(self.all, 2, self.tables[0], 0), 20);
        expect_places(&self, "xp yp xp yp");
        rig_run(self.all, STALL_MS + 1000);
        expect_places(&self, "xp ! xp !");
        replace(&self, 1, 10);
        end(&self);
    }
}

static void a_data_root_that_hangs_fails_and_the_others_flush_again(void **state) {
    (void)state;
    scene self = begin("/x", "/p,/q");
    ny_node_limit_stalls(self.it->node, STALL_MS);
    ny_node_tune(self.it->node, &(ny_node_tuning){.flush_age_micros = 1, .flush_bytes = UINT64_MAX});
    rig_run(self.all, 2000);
    disks.hung = "/q";
    for (int i = 1; i < TABLE_COUNT; i += 2) rig_write(self.all, self.tables[i], 10, 10, 1);
    rig_run(self.all, 2000);
    rig_write(self.all, self.tables[0], 10, 10, 1);
    rig_run(self.all, 500);
    expect_places(&self, "xp xq xp xq");
    assert_true(rig_stats(self.all, 2, self.tables[0]).memory_bytes > 0);
    rig_run(self.all, STALL_MS + 3000);
    expect_places(&self, "xp ! xp !");
    assert_int_equal(rig_stats(self.all, 2, self.tables[0]).memory_bytes, 0);
    end(&self);
}

static void an_unreadable_file_does_not_fail_its_root(void **state) {
    (void)state;
    ny_status status;
    scene self = begin("/x", "/p");
    ny_slot *slot = NULL;
    assert_ok(ny_node_use_replica(self.it->node, self.tables[0]->tablet_ids, &slot, &status));
    ny_replica_note_damage(ny_slot_replica(slot), &(ny_status){.code = NY_IO_ERROR, .posix_code = EIO}, false);
    ny_slot_release(slot);
    rig_run(self.all, 5000);
    expect_places(&self, "! xp xp xp");
    end(&self);
}

static void reads_of_sole_voters_outlive_the_metadata_root(void **state) {
    (void)state;
    ny_status status;
    scene self = begin("/x", "/p");
    const ny_table *table = rig_define(self.all, "sole");
    ny_membership founders = ny_membership_of_founders(table->tablet_ids, &self.it->id, 1);
    assert_ok(ny_node_put_definition(self.it->node, table, &status));
    assert_ok(ny_node_create_replica(self.it->node, table->tablet_ids, table->schema, &founders, &status));
    rig_write(self.all, table, 0, 10, 1);
    ny_root_fail(ny_disk_root(ny_node_disk(self.it->node), 0), &(ny_status){.code = NY_IO_ERROR});
    disks.broken = DIRECTORY;
    ny_timestamp served = ny_timestamp_from_micros(ny_os_wall_micros(self.it->os) + 5000000);
    rig_isolate(self.all, 2, true);
    assert_int_equal(rig_count(self.all, 2, table, served), 10);
    rig_crash(self.all, 2, NY_SIM_LOSE_ALL);
    disks.broken = NULL;
    rig_start(self.all, 2);
    rig_write(self.all, table, 10, 10, 1);
    assert_int_equal(rig_count(self.all, 2, table, served), 10);
    ny_table_release(table);
    end(&self);
}

static void ignore_event(void *context, const ny_dirs_event *event) {
    (void)context, (void)event;
}

static void draining_keeps_votes_and_tails(void **state) {
    (void)state;
    ny_status status;
    scene self = begin("/x,/y", "/x,/y");
    ny_replica_report before = rig_describe(self.all, 2, self.tables[1]);
    ny_slot *slot = NULL;
    assert_ok(ny_node_use_replica(self.it->node, self.tables[1]->tablet_ids, &slot, &status));
    ny_hard_state logged =
        ny_wal_get_group(ny_replica_shared_log(ny_slot_replica(slot))->wal, before.self.raft_id).hard_state;
    ny_slot_release(slot);
    rig_crash(self.all, 2, NY_SIM_LOSE_NONE);
    self.it->options.layout = (ny_disk_layout){.directory = DIRECTORY, .wal_list = "/z", .data_list = "/x"};
    assert_ok(ny_node_update_dirs(self.it->os, &self.it->options.layout, false, ignore_event, NULL, &status));
    ny_sim_restart(self.it->os, NY_SIM_LOSE_ALL);
    rig_isolate(self.all, 2, true);
    rig_start(self.all, 2);
    expect_places(&self, "zx zx zx zx");
    assert_int_equal(rig_describe(self.all, 2, self.tables[1]).state.last_index, before.state.last_index);
    assert_ok(ny_node_use_replica(self.it->node, self.tables[1]->tablet_ids, &slot, &status));
    ny_hard_state moved =
        ny_wal_get_group(ny_replica_shared_log(ny_slot_replica(slot))->wal, before.self.raft_id).hard_state;
    ny_slot_release(slot);
    assert_true(logged.vote != 0);
    assert_memory_equal(&moved, &logged, sizeof moved);
    rig_isolate(self.all, 2, false);
    rig_write(self.all, self.tables[1], 10, 10, 1);
    rig_run(self.all, 2000);
    assert_int_equal(rig_count(self.all, 2, self.tables[1], 0), 20);
    end(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_tables_tablets_spread_evenly_over_the_roots_that_have_room),
        cmocka_unit_test(a_root_that_is_short_of_room_flushes_only_its_own_tablets),
        cmocka_unit_test(a_failed_log_takes_just_its_replicas_and_is_never_replayed),
        cmocka_unit_test(a_disk_that_returns_brings_back_nothing_that_was_replaced_or_dropped),
        cmocka_unit_test(no_replica_starts_on_an_emptied_log),
        cmocka_unit_test(a_root_that_vanishes_under_an_idle_server_fails),
        cmocka_unit_test(a_hung_log_holds_up_no_other_and_then_fails),
        cmocka_unit_test(a_data_root_that_hangs_fails_and_the_others_flush_again),
        cmocka_unit_test(an_unreadable_file_does_not_fail_its_root),
        cmocka_unit_test(reads_of_sole_voters_outlive_the_metadata_root),
        cmocka_unit_test(draining_keeps_votes_and_tails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
