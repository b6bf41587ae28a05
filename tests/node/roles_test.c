/* A master and its tablet servers, each on a simulated machine of its own, with heartbeats as function calls. */
#include "node/check.h"
#include "node/master.h"
#include "os/simulated.h"
#include "testing.h"

enum { SERVER_COUNT = 2, MASTER = SERVER_COUNT, MEMORY_BYTES = 16 << 20 };

typedef struct {
    ny_os *os;
    const char *path;
    ny_node *node; /* NULL while it is down. */
    uint64_t report_count;
} machine;

typedef struct {
    machine machines[SERVER_COUNT + 1];
    ny_master *master;
} cluster;

static void stop(cluster *self, int which) {
    if (which == MASTER) {
        ny_master_free(self->master);
        self->master = NULL;
    }
    ny_node_close(self->machines[which].node);
    self->machines[which].node = NULL;
}

static void start(cluster *self, int which) {
    ny_status status;
    machine *it = &self->machines[which];
    stop(self, which);
    ny_role role = which == MASTER ? NY_ROLE_MASTER : NY_ROLE_TABLET_SERVER;
    assert_ok(ny_node_open_as(it->os, it->path, role, MEMORY_BYTES, &it->node, &status));
    if (which == MASTER) self->master = ny_master_create(it->node, NULL);
}

static void crash(cluster *self, int which, ny_sim_loss loss) {
    ny_sim_cut_power(self->machines[which].os, 0);
    stop(self, which);
    ny_sim_restart(self->machines[which].os, loss);
    start(self, which);
}

static ny_report report_of(cluster *self, int which) {
    machine *server = &self->machines[which];
    ny_report report = {.server = {.id = ny_node_server_id(server->node), .address = {"host", (uint16_t)which}},
                        .number = ++server->report_count};
    ny_node_report(server->node, &report);
    return report;
}

static ny_code beat(cluster *self, int which, ny_status *status) {
    ny_report report = report_of(self, which);
    ny_orders orders;
    ny_code code = ny_master_hear(self->master, &report, &orders, status);
    if (code == NY_OK) code = ny_node_obey(self->machines[which].node, &orders, status);
    ny_orders_free(&orders);
    return code;
}

/* One heartbeat brings the orders, and the next reports them done. */
static bool try_settle(cluster *self) {
    ny_status status;
    bool is_well = true;
    for (int i = 0; i < 2 * SERVER_COUNT; i++) is_well &= beat(self, i % SERVER_COUNT, &status) == NY_OK;
    return is_well;
}

static cluster cluster_start(uint64_t seed) {
    cluster self = {0};
    for (int i = 0; i <= MASTER; i++) {
        self.machines[i] = (machine){.os = ny_sim_create(seed * 10 + (uint64_t)i), .path = "/first"};
        start(&self, i);
    }
    assert_true(try_settle(&self));
    return self;
}

static void cluster_free(cluster *self) {
    for (int i = 0; i <= MASTER; i++) {
        stop(self, i);
        ny_sim_free(self->machines[i].os);
    }
}

static const ny_value tens[] = {{.integer = 0}, {.integer = 10}, {.integer = 20}};
static ny_range_spec range_at(int at) {
    return (ny_range_spec){.lower = {NY_INCLUSIVE, &tens[at]}, .upper = {NY_EXCLUSIVE, &tens[at + 1]}};
}

/* Two tablets, over ids 0 to 9. */
static ny_code try_create(cluster *self, const char *name, ny_status *status) {
    static const char *const key[] = {"id"};
    ny_range_spec range = range_at(0);
    ny_table_spec spec = {.name = name,
                          .columns = &(ny_column){.name = "id", .type = {.kind = NY_INT64}},
                          .column_count = 1,
                          .key_count = 1,
                          .hashes = &(ny_hash_spec){key, 1, 2, 0},
                          .hash_count = 1,
                          .range_columns = key,
                          .range_column_count = 1,
                          .ranges = &range,
                          .range_count = 1};
    const ny_table *table = NULL;
    ny_code code = ny_master_create_table(self->master, &spec, &table, status);
    ny_table_release(table);
    return code;
}

/* Borrowed until the table changes. NULL if there is none. */
static const ny_table *find(cluster *self, const char *name) {
    ny_status status;
    const ny_table *table = NULL;
    if (ny_master_find_table(self->master, NULL, name, &table, &status) == NY_OK) ny_table_release(table);
    return table;
}

static ny_code try_alter(cluster *self, const char *name, ny_alter_step step, ny_status *status) {
    const ny_table *before = ny_table_retain(find(self, name)), *after = NULL;
    ny_code code = ny_master_alter_table(self->master, before, &step, 1, &after, status);
    ny_table_release(before);
    ny_table_release(after);
    return code;
}

static ny_code try_drop(cluster *self, const char *name, uint32_t reserve_sec, ny_status *status) {
    const ny_table *table = ny_table_retain(find(self, name));
    ny_code code = ny_master_drop_table(self->master, table, reserve_sec, status);
    ny_table_release(table);
    return code;
}

static const ny_alter_step add_column = {.kind = NY_ADD_COLUMN,
                                         .column = {.name = "n", .type = {.kind = NY_INT8}, .nullable = true}};

static void insert(ny_node *node, ny_id tablet_id) {
    ny_status status;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    assert_ok(ny_node_find_tablet(node, ny_slice_of(tablet_id.text), &table, &tablet, &status));
    uint8_t op = NY_OP_INSERT;
    ny_batch_column column = {.values = {.physical = NY_I64}};
    ny_vector_append_value(&column.values, (ny_value){.integer = 1});
    ny_batch batch = {
        .schema_version = table->schema->version, .row_count = 1, .ops = &op, .column_count = 1, .columns = &column};
    ny_node_write write = {0};
    ny_batch_encode(&batch, NULL, 1, &write.proposal.body);
    assert_ok(ny_node_write_start(node, table, tablet, &write, &status));
    assert_ok(ny_node_write_wait(&write, &status));
    ny_vector_free(&column.values);
    ny_table_release(table);
}

/* A table with one row on each server. */
static void create_filled(cluster *self, const char *name) {
    ny_status status;
    assert_ok(try_create(self, name, &status));
    assert_true(try_settle(self));
    const ny_table *table = find(self, name);
    assert_false(ny_id_equal(&table->server_ids[0], &table->server_ids[1]));
    for (int i = 0; i < SERVER_COUNT; i++) {
        ny_node *node = self->machines[i].node;
        insert(node, table->tablet_ids[ny_node_holds_tablet(node, table, 0) ? 0 : 1]);
    }
    assert_true(try_settle(self));
}

/* -1 if the master does not know. */
static int64_t row_count(cluster *self, const char *name) {
    uint64_t rows = 0, bytes = 0;
    return ny_master_table_size(self->master, find(self, name), &rows, &bytes) ? (int64_t)rows : -1;
}

static size_t held_count(cluster *self) {
    size_t count = 0;
    for (int i = 0; i < SERVER_COUNT; i++) {
        ny_report report = report_of(self, i);
        count += report.tablets.count;
        ny_report_free(&report);
    }
    return count;
}

static void changes_reach_the_servers(void **state) {
    (void)state;
    ny_status status;
    cluster self = cluster_start(1);
    assert_ok(try_create(&self, "t", &status));
    assert_false(ny_master_is_created(self.master, find(&self, "t")));
    assert_true(try_settle(&self) && ny_master_is_created(self.master, find(&self, "t")));

    assert_ok(try_alter(&self, "t", add_column, &status));
    for (uint32_t columns = 1; columns <= 2; columns++) {
        assert_int_equal(ny_master_is_settled(self.master, find(&self, "t")), columns == 2);
        const ny_schema *schema = ny_master_settled_schema(self.master, find(&self, "t"));
        assert_int_equal(schema->column_count, columns);
        ny_schema_release(schema);
        assert_true(try_settle(&self));
    }
    assert_ok(try_alter(&self, "t", (ny_alter_step){.kind = NY_ADD_RANGE, .range = range_at(1)}, &status));
    assert_true(try_settle(&self) && held_count(&self) == 4);
    assert_ok(try_alter(&self, "t", (ny_alter_step){.kind = NY_DROP_RANGE, .range = range_at(0)}, &status));
    assert_true(try_settle(&self) && held_count(&self) == 2);
    assert_ok(try_drop(&self, "t", 0, &status));
    assert_true(try_settle(&self) && held_count(&self) == 0);
    cluster_free(&self);
}

static void a_server_catches_up_with_swapped_names(void **state) {
    (void)state;
    ny_status status;
    cluster self = cluster_start(2);
    create_filled(&self, "a");
    create_filled(&self, "b");
    static const char *const renames[][2] = {{"a", "c"}, {"b", "a"}, {"c", "b"}};
    for (size_t i = 0; i < NY_COUNT(renames); i++)
        assert_ok(
            try_alter(&self, renames[i][0], (ny_alter_step){.kind = NY_RENAME_TABLE, .text = renames[i][1]}, &status));
    for (int i = 0; i <= MASTER; i++) crash(&self, i, NY_SIM_LOSE_ALL);
    assert_int_equal(row_count(&self, "a"), -1);
    assert_true(try_settle(&self) && ny_master_is_settled(self.master, find(&self, "b")));
    assert_true(row_count(&self, "a") == 2 && row_count(&self, "b") == 2);
    cluster_free(&self);
}

static void a_directory_keeps_its_role(void **state) {
    (void)state;
    ny_status status;
    cluster self = cluster_start(3);
    create_filled(&self, "t");
    for (int i = 1; i <= MASTER; i++) {
        stop(&self, i);
        ny_node *node = NULL;
        ny_os *os = self.machines[i].os;
        assert_int_equal(ny_node_open(os, "/first", false, MEMORY_BYTES, &node, &status), NY_INVALID_ARGUMENT);
        assert_non_null(strstr(status.message, i == MASTER ? "run kudu-master" : "run kudu-tserver"));
        ny_role other = i == MASTER ? NY_ROLE_TABLET_SERVER : NY_ROLE_MASTER;
        assert_int_equal(ny_node_open_as(os, "/first", other, MEMORY_BYTES, &node, &status), NY_INVALID_ARGUMENT);
        start(&self, i);
    }
    assert_true(try_settle(&self) && row_count(&self, "t") == 2);
    cluster_free(&self);
}

static void only_an_errand_deletes(void **state) {
    (void)state;
    ny_status status;
    cluster self = cluster_start(4);
    create_filled(&self, "t");
    self.machines[MASTER].path = "/empty";
    start(&self, MASTER);
    assert_int_equal(beat(&self, 0, &status), NY_INVALID_ARGUMENT);
    assert_non_null(strstr(status.message, "belongs to cluster"));
    ny_orders foreign = {.cluster_id = ny_node_cluster_id(self.machines[MASTER].node)};
    assert_int_equal(ny_node_obey(self.machines[0].node, &foreign, &status), NY_INVALID_ARGUMENT);

    self.machines[MASTER].path = "/first";
    start(&self, MASTER);
    assert_ok(try_alter(&self, "t", (ny_alter_step){.kind = NY_DROP_RANGE, .range = range_at(0)}, &status));
    ny_report report = report_of(&self, 0);
    ny_orders orders;
    assert_ok(ny_master_hear(self.master, &report, &orders, &status));
    orders.errands.count = 0;
    assert_int_equal(ny_node_obey(self.machines[0].node, &orders, &status), NY_ILLEGAL_STATE);
    ny_orders_free(&orders);
    assert_int_equal(held_count(&self), 2);
    assert_true(try_settle(&self) && held_count(&self) == 0);
    cluster_free(&self);
}

static void lost_tablets_never_come_back_empty(void **state) {
    (void)state;
    ny_status status;
    cluster self = cluster_start(5);
    create_filled(&self, "t");
    /* Wiped, it is another server, and the tablet stays with the old one. */
    self.machines[0].path = "/wiped";
    start(&self, 0);
    start(&self, MASTER);
    assert_true(try_settle(&self));
    assert_true(held_count(&self) == 1 && !ny_master_is_created(self.master, find(&self, "t")));

    /* Restored from before a create that it had confirmed, it holds the tablet as failed. */
    assert_ok(try_create(&self, "u", &status));
    ny_report report = report_of(&self, 0);
    const ny_table *table = find(&self, "u");
    uint32_t tablet = ny_node_holds_tablet(self.machines[0].node, table, 0) ? 0 : 1;
    NY_PUSH(report.tablets, (ny_tablet_report){.id = table->tablet_ids[tablet]});
    ny_orders orders;
    assert_ok(ny_master_hear(self.master, &report, &orders, &status));
    ny_orders_free(&orders);
    assert_true(try_settle(&self));
    ny_tablet_stats stats;
    assert_int_equal(ny_node_tablet_stats(self.machines[0].node, table, tablet, &stats, &status), NY_CORRUPTION);
    assert_int_equal(row_count(&self, "u"), -1);
    assert_ok(try_drop(&self, "u", 0, &status));
    assert_true(try_settle(&self) && held_count(&self) == 1);
    cluster_free(&self);
}

static void a_soft_deleted_table_waits_out_its_reserve(void **state) {
    (void)state;
    ny_status status;
    cluster self = cluster_start(6);
    create_filled(&self, "t");
    assert_ok(try_drop(&self, "t", 100, &status));
    assert_int_equal(try_create(&self, "t", &status), NY_ALREADY_PRESENT);
    crash(&self, MASTER, NY_SIM_LOSE_ALL);
    ny_sim_jump_wall_clock(self.machines[MASTER].os, INT64_C(1000) * 1000000);
    assert_in_range(ny_master_purge(self.master), 90000, 100001);
    const ny_table *table = ny_table_retain(find(&self, "t"));
    assert_ok(ny_master_recall_table(self.master, table, "u", &status));
    assert_int_equal(ny_master_drop_table(self.master, table, 0, &status), NY_ABORTED);
    ny_table_release(table);
    assert_true(ny_master_purge(self.master) == UINT64_MAX && try_settle(&self) && row_count(&self, "u") == 2);

    start(&self, MASTER);
    assert_ok(try_drop(&self, "u", 100, &status));
    ny_sim_run(self.machines[MASTER].os, 101000);
    assert_true(ny_master_purge(self.master) == UINT64_MAX && !find(&self, "u"));
    assert_true(try_settle(&self) && held_count(&self) == 0);
    cluster_free(&self);
}

/* Returns how many changes the master acknowledged. */
static int change_tables(cluster *self) {
    ny_status status;
    for (int step = 0;; step++) {
        ny_code code = NY_NOT_FOUND;
        if (step == 0) code = try_create(self, "new", &status);
        if (step == 1) code = try_alter(self, "kept", add_column, &status);
        if (step == 2)
            code = try_alter(self, "kept", (ny_alter_step){.kind = NY_ADD_RANGE, .range = range_at(1)}, &status);
        if (step == 3) code = try_drop(self, "doomed", 0, &status);
        if (code != NY_OK) return step;
        (void)try_settle(self);
    }
}

static void ignore_file(void *context, const char *path, const char *table, uint64_t bytes, const ny_status *problem) {
    (void)context, (void)path, (void)table, (void)bytes;
    if (problem) fail_msg("%s", problem->message);
}

static void verify(cluster *self, int acknowledged) {
    ny_status status;
    assert_true(try_settle(self));
    const ny_table *kept = find(self, "kept"), *created = find(self, "new"), *doomed = find(self, "doomed");
    int found = !!created + (kept->schema->column_count == 2) + (kept->partitioning.range_count == 2) + !doomed;
    assert_in_range(found, acknowledged, acknowledged + 1);
    assert_true(ny_master_is_settled(self->master, kept) && row_count(self, "kept") == 2);
    assert_true(!created || row_count(self, "new") == 0);
    assert_true(!doomed || row_count(self, "doomed") == 2);
    assert_int_equal(held_count(self), kept->partitioning.tablet_count + 2U * !!created + 2U * !!doomed);
    for (int i = 0; i <= MASTER; i++) {
        stop(self, i);
        ny_check_summary summary;
        assert_ok(ny_node_check(self->machines[i].os, "/first", ignore_file, NULL, &summary, &status));
    }
}

static void power_may_fail_at_any_change_of_either_side(void **state) {
    (void)state;
    for (int victim = 1; victim <= MASTER; victim++) {
        bool was_cut = true;
        for (uint64_t nth = 1; was_cut; nth++) {
            cluster self = cluster_start(nth);
            create_filled(&self, "kept");
            create_filled(&self, "doomed");
            ny_sim_cut_power(self.machines[victim].os, nth);
            int acknowledged = change_tables(&self);
            was_cut = ny_sim_power_is_cut(self.machines[victim].os);
            crash(&self, victim, (ny_sim_loss)(nth % 3));
            verify(&self, acknowledged);
            cluster_free(&self);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_reach_the_servers),
        cmocka_unit_test(a_server_catches_up_with_swapped_names),
        cmocka_unit_test(a_directory_keeps_its_role),
        cmocka_unit_test(only_an_errand_deletes),
        cmocka_unit_test(lost_tablets_never_come_back_empty),
        cmocka_unit_test(a_soft_deleted_table_waits_out_its_reserve),
        cmocka_unit_test(power_may_fail_at_any_change_of_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
