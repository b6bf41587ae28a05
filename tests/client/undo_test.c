/* Tags, dropped tables and net changes in an embedded database. */
#include "base/random.h"
#include "client/dropped.h"
#include "client/net_changes.h"
#include "client/tags.h"
#include "fixture.h"

enum { ROW_COUNT = 2000 };

static void set_property(database *db, const char *key, const char *value) {
    alter_table(db, "t", (ny_alter_step){.kind = NY_SET_PROPERTY, .name = key, .text = value});
}

/* Returns the position after it. */
static ny_timestamp write_version(database *db, int64_t n) {
    return write_rows(db, "t", (rows){NY_OP_UPSERT, 0, ROW_COUNT, n, 100, 0}).last_timestamp + 1;
}

static database with_table(uint64_t seed) {
    database db = simulated_database(seed, 256 * NY_MIB);
    database_open(&db);
    create_table(&db, "t", 2);
    return db;
}

static void compact(database *db) {
    ny_status status;
    ny_sim_run(db->os, 1);
    assert_ok(try_maintain(db, "t", true, &status));
}

static void lose_power(database *db) {
    ny_sim_cut_power(db->os, 0);
    database_close(db);
    ny_sim_restart(db->os, NY_SIM_LOSE_ALL);
    database_open(db);
}

static void a_tag_outlasts_every_age_and_cap(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(1);
    set_property(&db, NY_PROPERTY_HISTORY_AGE, "0");
    set_property(&db, NY_PROPERTY_HISTORY_BYTES, "1");
    set_property(&db, NY_PROPERTY_HOLD_BYTES, "1");
    write_version(&db, 1);
    ny_tag_request tag = {.name = "v1"};
    assert_ok(ny_client_create_tag(db.client, &tag, &status));
    lose_power(&db);
    for (int64_t n = 2; n <= 5; n++) {
        write_version(&db, n);
        compact(&db);
        ny_sim_jump_wall_clock(db.os, 30 * DAY);
        database_open(&db);
    }
    ny_sim_run(db.os, 200000);
    ny_timestamp position = 0;
    assert_ok(ny_client_find_tag(db.client, "t", "v1", &position, &status));
    assert_int_equal(position, tag.position);
    assert_totals(&db, "t", AS_OF(position), ROW_COUNT, ROW_COUNT);

    assert_ok(ny_client_drop_tag(db.client, &tag, &status));
    ny_sim_run(db.os, 200000);
    assert_int_equal(table_stats(&db, "t").history_bytes, 0);
    database_free(&db);
}

static size_t count_tags(database *db) {
    ny_status status;
    ny_listed_tags tags = {0};
    assert_ok(ny_client_list_tags(db->client, NULL, &tags, &status));
    size_t count = tags.count;
    ny_listed_tags_free(&tags);
    return count;
}

static void a_tag_below_one_horizon_is_set_on_no_table(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(2);
    create_table(&db, "a", 1);
    set_property(&db, NY_PROPERTY_HISTORY_AGE, "0");
    ny_timestamp expired = write_version(&db, 1), position = 0;
    write_version(&db, 2);
    compact(&db);
    assert_int_equal(ny_client_create_tag(db.client, &(ny_tag_request){.name = "v", .position = expired}, &status),
                     NY_INVALID_ARGUMENT);
    assert_says(status, "table t: its history at");
    assert_int_equal(count_tags(&db), 0);

    ny_tag_request tag = {.name = "v"}, moved = {.name = "v", .position = expired, .clash = NY_TAG_REPLACES_OLD};
    assert_ok(ny_client_create_tag(db.client, &tag, &status));
    assert_int_equal(ny_client_create_tag(db.client, &moved, &status), NY_INVALID_ARGUMENT);
    assert_ok(ny_client_find_tag(db.client, NULL, "v", &position, &status));
    assert_true(position == tag.position && count_tags(&db) == 2);
    database_free(&db);
}

static void nothing_is_written_below_a_tag_just_ahead(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(3);
    ny_timestamp written = write_version(&db, 1);
    ny_tag_request tag = {.name = "v", .position = ny_timestamp_from_micros(ny_timestamp_micros(written) + 5 * SECOND)};
    assert_ok(ny_client_create_tag(db.client, &tag, &status));
    lose_power(&db);
    assert_true(write_version(&db, 2) > tag.position);
    database_free(&db);
}

static ny_drop_outcome drop(database *db) {
    ny_status status;
    ny_drop_outcome outcome;
    assert_ok(ny_client_drop_and_keep(db->client, "t", &outcome, &status));
    return outcome;
}

/* Returns how many there are. */
static size_t find_dropped(database *db, ny_id *latest) {
    ny_status status;
    ny_dropped_tables tables = {0};
    assert_ok(ny_client_list_dropped(db->client, &tables, &status));
    size_t count = tables.count;
    if (count && latest) *latest = tables.items[0].id;
    ny_dropped_tables_free(&tables);
    return count;
}

static void dropped_namesakes_come_back_latest_first_with_their_history(void **state) {
    (void)state;
    ny_status status;
    ny_id id;
    database db = with_table(4);
    ny_timestamp first = write_version(&db, 1);
    write_version(&db, 2);
    drop(&db);
    create_table(&db, "t", 3);
    write_version(&db, 3);
    drop(&db);
    create_table(&db, "t", 1);
    lose_power(&db);
    assert_int_equal(find_dropped(&db, &id), 2);
    assert_int_equal(ny_client_recall_table(db.client, &id, NULL, &status), NY_ALREADY_PRESENT);
    assert_ok(ny_client_recall_table(db.client, &id, "second", &status));
    assert_int_equal(ny_client_purge_table(db.client, &id, &status), NY_NOT_FOUND);
    assert_totals(&db, "second", PRESENT, ROW_COUNT, 3 * ROW_COUNT);

    assert_ok(ny_client_drop_table(db.client, "t", &status));
    assert_int_equal(find_dropped(&db, &id), 1);
    assert_ok(ny_client_recall_table(db.client, &id, NULL, &status));
    assert_totals(&db, "t", PRESENT, ROW_COUNT, 2 * ROW_COUNT);
    assert_totals(&db, "t", AS_OF(first), ROW_COUNT, ROW_COUNT);
    assert_int_equal(check_database(&db).first_problem.code, NY_OK);
    database_free(&db);
}

static void an_open_writer_cannot_write_to_a_dropped_table(void **state) {
    (void)state;
    ny_status status;
    ny_write_summary summary;
    database db = with_table(5);
    const ny_table *table = open_table(&db, "t");
    ny_writer *writer = ny_writer_open(db.client, table, NULL, NULL);
    assert_ok(send_rows(writer, (rows){NY_OP_INSERT, 0, 10, 1, 0, 0}, &status));
    assert_ok(ny_writer_wait(writer, &summary, &status));
    drop(&db);
    create_table(&db, "t", 2);
    ny_code code = send_rows(writer, (rows){NY_OP_INSERT, 10, 10, 1, 0, 0}, &status);
    assert_int_equal(code == NY_OK ? ny_writer_wait(writer, &summary, &status) : code, NY_NOT_FOUND);
    ny_writer_close(writer);
    ny_table_release(table);
    database_free(&db);
}

static void a_dropped_table_goes_when_its_time_is_up_and_not_for_a_clock_jump(void **state) {
    (void)state;
    ny_status status;
    database db = with_table(6);
    size_t folder_count = count_tablet_folders(&db);
    set_property(&db, NY_PROPERTY_HISTORY_AGE, "100");
    write_version(&db, 1);
    int64_t kept_micros = drop(&db).purge_micros - ny_os_wall_micros(db.os);
    assert_in_range(kept_micros, 99 * SECOND, 101 * SECOND);
    ny_sim_jump_wall_clock(db.os, DAY);
    assert_ok(ny_client_purge_overdue(db.client, &status));
    ny_sim_jump_wall_clock(db.os, -DAY);
    database_open(&db);
    assert_int_equal(find_dropped(&db, NULL), 1);

    /* One short process with a wrong clock does no harm, as for history. The next believes it. */
    for (size_t left = 2; left-- > 0;) {
        database_close(&db);
        ny_sim_jump_wall_clock(db.os, DAY);
        database_open(&db);
        assert_ok(ny_client_put_note(db.client, "any", "write", &status));
        database_open(&db);
        assert_int_equal(find_dropped(&db, NULL), left);
    }
    assert_int_equal(count_tablet_folders(&db), folder_count - 2);

    create_table(&db, "t", 2);
    set_property(&db, NY_PROPERTY_HISTORY_AGE, "0");
    assert_true(drop(&db).purge_micros == 0 && find_dropped(&db, NULL) == 0);
    database_free(&db);
}

enum { KEY_COUNT = 3000, VERSION_COUNT = 12, ABSENT = -1 };

/* Applies them to the values of n by key, and checks each against what is there. */
static void apply_net_changes(database *db, ny_timestamp from, ny_timestamp to, int64_t *values) {
    ny_status status;
    const ny_table *table = open_table(db, "t");
    ny_net_changes *changes = NULL;
    assert_ok(ny_net_changes_open(db->client, table, from, to, &changes, &status));
    for (ny_net_rows net = {.count = 1}; net.count > 0;) {
        assert_ok(ny_net_changes_next(changes, &net, &status));
        const int64_t *ids = net.columns[ID_COLUMN].values, *n = net.columns[N_COLUMN].values;
        for (uint32_t i = 0; i < net.count; i++) {
            uint32_t before = net.before[i], after = net.after[i];
            int64_t *value = &values[ids[before == NY_NO_ROW ? after : before]];
            int64_t next = after == NY_NO_ROW ? ABSENT : n[after];
            assert_int_equal(*value, before == NY_NO_ROW ? ABSENT : n[before]);
            assert_int_not_equal(*value, next);
            *value = next;
        }
    }
    ny_net_changes_close(changes);
    ny_table_release(table);
}

/* Few values, so that many keys change and change back. */
static void change_at_random(database *db, ny_random *random, int64_t *values) {
    uint32_t first = (uint32_t)ny_random_below(random, KEY_COUNT / 2),
             stride = 1 + (uint32_t)ny_random_below(random, 2);
    uint32_t count = 1 + (uint32_t)ny_random_below(random, (KEY_COUNT - first) / stride);
    int64_t n = (int64_t)ny_random_below(random, 4) - 1;
    write_rows(db, "t", (rows){n == ABSENT ? NY_OP_DELETE_IGNORE : NY_OP_UPSERT, first, count, n, 10, stride});
    for (uint32_t i = 0; i < count; i++) values[first + i * stride] = n;
}

static void net_changes_lead_from_any_snapshot_to_any_other(void **state) {
    (void)state;
    static int64_t versions[VERSION_COUNT][KEY_COUNT], values[KEY_COUNT];
    for (unsigned seed = 0; seed < test_seeds(5); seed++) {
        database db = with_table(seed);
        ny_random random = ny_random_seeded(seed);
        ny_timestamp snapshots[VERSION_COUNT];
        for (size_t key = 0; key < KEY_COUNT; key++) values[key] = ABSENT;
        for (size_t i = 0; i < VERSION_COUNT; i++) {
            memcpy(versions[i], values, sizeof values);
            snapshots[i] = ny_client_snapshot(db.client);
            for (int step = 0; step < 3; step++) change_at_random(&db, &random, values);
            if (ny_random_below(&random, 4) == 0) compact(&db);
        }
        for (int pair = 0; pair < 12; pair++) {
            size_t from = ny_random_below(&random, VERSION_COUNT), to = ny_random_below(&random, VERSION_COUNT);
            memcpy(values, versions[from], sizeof values);
            apply_net_changes(&db, snapshots[from], snapshots[to], values);
            assert_memory_equal(values, versions[to], sizeof values);
        }
        database_free(&db);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tag_outlasts_every_age_and_cap),
        cmocka_unit_test(a_tag_below_one_horizon_is_set_on_no_table),
        cmocka_unit_test(nothing_is_written_below_a_tag_just_ahead),
        cmocka_unit_test(dropped_namesakes_come_back_latest_first_with_their_history),
        cmocka_unit_test(an_open_writer_cannot_write_to_a_dropped_table),
        cmocka_unit_test(a_dropped_table_goes_when_its_time_is_up_and_not_for_a_clock_jump),
        cmocka_unit_test(net_changes_lead_from_any_snapshot_to_any_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
