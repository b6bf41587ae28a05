/* Reverts in an embedded database: what only this interface can set up, races, and power loss. */
#include "client/revert.h"
#include "fixture.h"

enum { ROW_COUNT = 100 };

typedef struct {
    database db;
    ny_timestamp before; /* Every n was 1 then, and is 2 now. */
    int64_t rival_key;
    int rival_writes_left, attempt_count;
} story;

static story begin_story(uint64_t seed) {
    story self = {.db = simulated_database(seed, 256 * NY_MIB)};
    database_open(&self.db);
    create_table(&self.db, "t", 3);
    self.before = write_rows(&self.db, "t", (rows){NY_OP_INSERT, 0, ROW_COUNT, 1, 10, 0}).last_timestamp + 1;
    write_rows(&self.db, "t", (rows){NY_OP_UPDATE, 0, ROW_COUNT, 2, 10, 0});
    return self;
}

static ny_code write_as_rival(void *context, const ny_net_rows *changes, ny_net_counts so_far, ny_status *status) {
    (void)status;
    story *self = context;
    if (so_far.inserted + so_far.updated + so_far.deleted > changes->count) return NY_OK;
    self->attempt_count++;
    if (self->rival_writes_left-- > 0)
        write_rows(&self->db, "t", (rows){NY_OP_UPSERT, self->rival_key, 1, 1000 + self->attempt_count, 10, 0});
    return NY_OK;
}

static ny_code try_revert(story *self, ny_status *status) {
    const ny_table *table = open_table(&self->db, "t");
    ny_revert_report report;
    ny_revert_options options = {.to = self->before, .observe = write_as_rival, .context = self};
    ny_code code = ny_revert_run(self->db.client, table, &options, &report, status);
    ny_table_release(table);
    return code;
}

static void a_rival_keeps_other_keys_and_makes_it_start_over_for_the_same(void **state) {
    (void)state;
    static const struct {
        int64_t key;
        int writes, attempts;
        bool succeeds;
        int64_t count, sum;
    } cases[] = {{ROW_COUNT, 1, 1, true, ROW_COUNT + 1, ROW_COUNT + 1001},
                 {5, 2, 3, true, ROW_COUNT, ROW_COUNT},
                 {5, 3, 3, false, ROW_COUNT, 2 * (ROW_COUNT - 1) + 1003}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_status status;
        story self = begin_story(i);
        self.rival_key = cases[i].key;
        self.rival_writes_left = cases[i].writes;
        assert_int_equal(try_revert(&self, &status) == NY_OK, cases[i].succeeds);
        if (!cases[i].succeeds) assert_says(status, "others keep changing");
        assert_int_equal(self.attempt_count, cases[i].attempts);
        assert_totals(&self.db, "t", PRESENT, cases[i].count, cases[i].sum);
        database_free(&self.db);
    }
}

static void an_immutable_cell_comes_back_with_a_new_row(void **state) {
    (void)state;
    ny_status status;
    story self = begin_story(1);
    alter_table(&self.db, "t",
                (ny_alter_step){.kind = NY_ALTER_COLUMN, .name = "n", .column = {.name = "n", .immutable = true}});
    assert_ok(try_revert(&self, &status));
    assert_totals(&self.db, "t", PRESENT, ROW_COUNT, ROW_COUNT);
    database_free(&self.db);
}

static void power_loss_at_any_step_leaves_all_or_nothing(void **state) {
    (void)state;
    ny_code code = NY_IO_ERROR;
    for (uint64_t step = 1; code != NY_OK; step++) {
        ny_status status;
        story self = begin_story(step);
        ny_sim_cut_power(self.db.os, step);
        code = try_revert(&self, &status);
        database_close(&self.db);
        ny_sim_restart(self.db.os, NY_SIM_LOSE_SOME);
        database_open(&self.db);
        int64_t sum = scan_totals(&self.db, "t", PRESENT).sum;
        if (sum != ROW_COUNT && (code == NY_OK || sum != INT64_C(2) * ROW_COUNT)) fail_msg("step %d", (int)step);
        assert_in_range(step, 1, 1000);
        database_free(&self.db);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rival_keeps_other_keys_and_makes_it_start_over_for_the_same),
        cmocka_unit_test(an_immutable_cell_comes_back_with_a_new_row),
        cmocka_unit_test(power_loss_at_any_step_leaves_all_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
