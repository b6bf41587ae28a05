/* Transactions through nyala.h. */
#include "library/fixture.h"

static void writes_and_statements_commit_or_roll_back_together(void **state) {
    fixture *self = *state;
    nyala_connection *db = self->db, *other = connect_to(self->path);
    assert_works(run(db, CREATE_T " PARTITION BY HASH PARTITIONS 3"));
    static const char *const ends[] = {"ROLLBACK", "COMMIT"};
    for (size_t i = 0; i < NY_COUNT(ends); i++) {
        assert_works(run(db, "BEGIN"));
        assert_works(write_rows(db, NYALA_INSERT, (named_rows){.count = 5000, .array_rows = 700}, NULL));
        assert_works(run(db, "DELETE FROM t WHERE id < 1000"));
        assert_int_equal(count_rows(db, "t"), 4000);
        assert_int_equal(count_rows(other, "t"), 0);
        assert_works(run(db, ends[i]));
        assert_int_equal(nyala_get_transaction_state(db), NYALA_IDLE);
    }
    assert_works(run(db, "BEGIN; DELETE FROM t"));
    nyala_close(db);
    self->db = other;
    struct ArrowArrayStream rows;
    assert_works(nyala_scan(other, "t", NULL, &rows, &failure));
    assert_named_rows(&rows, (named_rows){.first = 1000, .count = 4000});
}

static void a_conflict_has_its_own_code(void **state) {
    fixture *self = *state;
    nyala_connection *db = self->db, *other = connect_to(self->path);
    assert_works(run(db, CREATE_T "; BEGIN"));
    assert_works(write_rows(db, NYALA_UPSERT, (named_rows){.count = 2}, NULL));
    assert_works(run(other, "INSERT INTO t VALUES (1, 'first')"));
    assert_fails(run(db, "COMMIT"), NYALA_CONFLICT, "can be run again");
    assert_int_equal(nyala_get_transaction_state(db), NYALA_IDLE);
    assert_string_equal(query(db, "FROM t"), "1 first\n");
    nyala_close(other);
}

static void without_autocommit_begin_is_implied(void **state) {
    fixture *self = *state;
    nyala_connection *db = nyala_new();
    assert_works(run(self->db, CREATE_T));
    assert_works(nyala_set_option(db, "autocommit", "false", &failure));
    assert_works(nyala_open(db, self->path, &failure));
    assert_int_equal(nyala_get_transaction_state(db), NYALA_IDLE);
    assert_works(write_rows(db, NYALA_INSERT, (named_rows){.count = 1}, NULL));
    assert_int_equal(count_rows(self->db, "t"), 0);
    assert_works(run(db, "COMMIT; INSERT INTO t VALUES (5, 'lost')"));
    assert_int_equal(nyala_get_transaction_state(db), NYALA_IN_TRANSACTION);
    assert_fails(write_rows(db, NYALA_INSERT, (named_rows){.count = 2}, NULL), NYALA_CONSTRAINT, "already present");
    nyala_outcome outcome;
    assert_works(nyala_sql(db, "COMMIT", NULL, 0, &outcome, NULL, &failure));
    assert_int_equal(outcome.warning_count, 1);
    assert_non_null(strstr(outcome.warnings[0], "rolled back"));
    assert_string_equal(query(self->db, "FROM t"), "0 n0\n");
    nyala_close(db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(writes_and_statements_commit_or_roll_back_together),
        FIXTURE_TEST(a_conflict_has_its_own_code),
        FIXTURE_TEST(without_autocommit_begin_is_implied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
