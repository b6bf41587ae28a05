/* The calls of nyala.h that run the query engine. */
#include "library/fixture.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define BYTES(of_kind, text)                                                                                           \
    { .kind = (of_kind), .data = (text), .size = sizeof(text) - 1 }
#define ENDLESS "(SELECT max(hash(range)) FROM range(1000000000000000))"

static void parameters_keep_their_types(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    static const struct {
        nyala_value value;
        const char *wanted;
    } cases[] = {
        {{.kind = NYALA_BOOL, .integer = 1}, "BOOLEAN true\n"},
        {{.kind = NYALA_INTEGER, .integer = -5}, "INTEGER -5\n"},
        {{.kind = NYALA_INTEGER, .integer = INT64_MIN}, "BIGINT -9223372036854775808\n"},
        {{.kind = NYALA_DOUBLE, .real = -0.0}, "DOUBLE -0.0\n"},
        {BYTES(NYALA_TEXT, "'); --"), "VARCHAR '); --\n"},
        {{.kind = NYALA_TEXT}, "VARCHAR \n"},
        {BYTES(NYALA_BINARY, "\0\xff"), "BLOB \\x00\\xFF\n"},
        {BYTES(NYALA_DECIMAL, "-0.050"), "DECIMAL(3,3) -0.050\n"},
        {BYTES(NYALA_DECIMAL, "99999999999999999999999999999999999999"),
         "DECIMAL(38,0) 99999999999999999999999999999999999999\n"},
        {{.kind = NYALA_DATE, .integer = -1}, "DATE 1969-12-31\n"},
        {{.kind = NYALA_TIMESTAMP, .integer = 1}, "TIMESTAMP 1970-01-01 00:00:00.000001\n"},
        {{.kind = NYALA_TIMESTAMPTZ}, "TIMESTAMP WITH TIME ZONE 1970-01-01 00:00:00\n"},
    };
    struct ArrowArrayStream rows;
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        assert_works(nyala_sql(db, "SELECT typeof($1), $1", &cases[i].value, 1, NULL, &rows, &failure));
        assert_string_equal(text_of(&rows), cases[i].wanted);
    }
    const nyala_value loose[] = {BYTES(NYALA_UNTYPED, "2024-02-29"), {.kind = NYALA_NULL}};
    assert_works(nyala_sql(db, "SELECT DATE '2024-01-01' < ?, 1 + ?", loose, 2, NULL, &rows, &failure));
    assert_string_equal(text_of(&rows), "true NULL\n");

    static const nyala_value bad[] = {
        BYTES(NYALA_TEXT, "\xff"),          BYTES(NYALA_DECIMAL, "1e3"),
        BYTES(NYALA_DECIMAL, "-"),          BYTES(NYALA_DECIMAL, "999999999999999999999999999999999999999"),
        {.kind = NYALA_BOOL, .integer = 2}, {.kind = NYALA_DATE, .integer = INT64_MAX}};
    for (size_t i = 0; i < NY_COUNT(bad); i++)
        assert_fails(nyala_sql(db, "SELECT ?", &bad[i], 1, NULL, NULL, &failure), NYALA_BAD_VALUE, "parameter 1");
    assert_fails(nyala_sql(db, "SELECT ?; SELECT 1", loose, 1, NULL, NULL, &failure), NYALA_INVALID,
                 "single statement");
    assert_fails(nyala_sql(db, "SELECT ?", loose, 2, NULL, NULL, &failure), NYALA_INVALID, "parameter");
}

static void scripts_give_their_last_outcome(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    nyala_outcome outcome;
    struct ArrowArrayStream rows;
    assert_works(nyala_sql(db, CREATE_T "; INSERT INTO t VALUES (1, 'a;'), (1, 'b'); -- done", NULL, 0, &outcome, &rows,
                           &failure));
    assert_int_equal(count_of(&rows), 0);
    assert_int_equal(outcome.changed_rows, 1);
    assert_false(outcome.has_rows);
    assert_string_equal(outcome.summary, "Inserted 1 row, skipped 1");
    assert_int_equal(outcome.warning_count, 1);
    assert_non_null(strstr(outcome.warnings[0], "already present"));
    assert_works(nyala_sql(db, "SELECT 1; FROM t", NULL, 0, &outcome, &rows, &failure));
    assert_true(outcome.has_rows && outcome.changed_rows == -1);
    assert_string_equal(text_of(&rows), "1 a;\n");
    assert_string_equal(query(db, "SHOW TABLES"), "t\n");
    assert_string_equal(query(db, " "), "");

    assert_fails(run(db, "SELECT 1;\nSELEC 2; DROP TABLE t"), NYALA_INVALID, "SELEC");
    assert_fails(run(db, "FROM u"), NYALA_NOT_FOUND, "u");
    assert_fails(run(db, "SELECT x FROM t"), NYALA_NOT_FOUND, "x");
    assert_fails(run(db, "SELECT name::INT FROM t"), NYALA_BAD_VALUE, "a;");
    assert_fails(run(db, "INSERT INTO t VALUES (1.5, '')"), NYALA_BAD_VALUE, "1.5");
    assert_fails(run(db, CREATE_T), NYALA_ALREADY_EXISTS, "exists");
}

static void a_later_statement_ends_the_rows_of_a_query_but_not_of_a_scan(void **state) {
    fixture *self = *state;
    assert_works(run(self->db, CREATE_T "; INSERT INTO t VALUES (1, 'a'), (2, 'b')"));
    struct ArrowArrayStream first, second, filtered[2];
    struct ArrowArray array;
    assert_works(nyala_sql(self->db, "FROM t", NULL, 0, NULL, &first, &failure));
    assert_works(nyala_scan(self->db, "t", &(nyala_read_options){.filter = "id = 1"}, &filtered[0], &failure));
    assert_works(nyala_scan(self->db, "t", &(nyala_read_options){.filter = "id = 2"}, &filtered[1], &failure));
    assert_works(
        nyala_sql(self->db, "DELETE FROM t; SELECT [7] AS list FROM range(5000)", NULL, 0, NULL, &second, &failure));
    assert_int_equal(first.get_next(&first, &array), EINVAL);
    assert_fails(nyala_stream_error(&first, &failure), NYALA_WRONG_STATE, "a later statement");
    first.release(&first);
    assert_string_equal(text_of(&filtered[0]), "1 a\n");
    assert_int_equal(second.get_next(&second, &array), 0);

    nyala_close(self->db);
    self->db = NULL;
    struct ArrowSchema schema;
    assert_int_equal(second.get_schema(&second, &schema), 0);
    assert_string_equal(schema.children[0]->children[0]->format, "i");
    assert_int_equal(*(const int32_t *)array.children[0]->children[0]->buffers[1], 7);
    schema.release(&schema);
    array.release(&array);
    second.release(&second);
    filtered[1].release(&filtered[1]);
}

static void every_type_goes_through_a_query_a_write_and_both_scans(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    assert_works(run(db,
                     "CREATE TABLE t (k TINYINT PRIMARY KEY, b BOOLEAN, s SMALLINT, i INT, l BIGINT, f FLOAT, d DOUBLE,"
                     " m DECIMAL(4,2), n DECIMAL(12,2), o DECIMAL(38,1), t STRING, v VARCHAR(2), y BINARY, a DATE,"
                     " z TIMESTAMP COMMENT 'time zone: +01:00'); CREATE TABLE u LIKE t;"
                     "INSERT INTO u VALUES (1, true, -2, 3, 4, 'nan', -0.0, -1.25, -2.5, 3.5, 'é', 'ab', '\\xFF',"
                     " '0001-01-01', '2024-02-29 12:00:00.5'); INSERT INTO u (k) VALUES (2)"));
    struct ArrowArrayStream rows;
    assert_works(nyala_sql(db, "FROM u", NULL, 0, NULL, &rows, &failure));
    assert_works(nyala_write(db, "t", NYALA_INSERT, &rows, NULL, &failure));
    static const char *const filters[] = {NULL, "k > 0 -- all"};
    for (size_t i = 0; i < NY_COUNT(filters); i++) {
        struct ArrowSchema schema;
        assert_works(nyala_scan(db, "t", &(nyala_read_options){.filter = filters[i]}, &rows, &failure));
        assert_int_equal(rows.get_schema(&rows, &schema), 0);
        assert_string_equal(formats_of(&schema),
                            "k:c! b:b s:s i:i l:l f:f d:g m:d:4,2 n:d:12,2 o:d:38,1 t:u v:u y:z a:tdD z:tsu:+01:00");
        assert_string_equal(text_of(&rows),
                            "1 true -2 3 4 nan -0.0 -1.25 -2.50 3.5 é ab \\xFF 0001-01-01 2024-02-29 12:00:00.5\n"
                            "2 NULL NULL NULL NULL NULL NULL NULL NULL NULL NULL NULL NULL NULL NULL\n");
    }
}

static void a_filter_is_one_condition(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    assert_works(run(db, "CREATE DATABASE shop; USE shop;" CREATE_T));
    assert_works(write_rows(db, NYALA_INSERT, (named_rows){.count = 20000}, NULL));
    struct ArrowArrayStream rows;
    nyala_read_options options = {.filter = "id BETWEEN ? AND (SELECT max(id) - 1 FROM t)",
                                  .parameter_count = 1,
                                  .parameters = &(nyala_value){.kind = NYALA_INTEGER, .integer = 10}};
    assert_works(nyala_scan(db, "t", &options, &rows, &failure));
    assert_named_rows(&rows, (named_rows){.first = 10, .count = 19989});
    options.columns = (const char *[]){NULL};
    assert_works(nyala_scan(db, "t", &options, &rows, &failure));
    assert_int_equal(count_of(&rows), 19989);
    static const char *const broken[] = {"", "(true", "true) UNION (FROM t", "true; DROP TABLE t", "name = 'a"};
    for (size_t i = 0; i < NY_COUNT(broken); i++)
        assert_fails(nyala_scan(db, "t", &(nyala_read_options){.filter = broken[i]}, &rows, &failure), NYALA_INVALID,
                     "one condition");
    assert_fails(nyala_scan(db, "t", &(nyala_read_options){.filter = "cost > 1"}, &rows, &failure), NYALA_NOT_FOUND,
                 "cost");

    assert_works(run(db, "BEGIN; SELECT 1"));
    nyala_connection *other = connect_to(((fixture *)*state)->path);
    assert_works(run(other, "DELETE FROM shop.t"));
    nyala_close(other);
    assert_works(nyala_scan(db, "t", &(nyala_read_options){.filter = "id < 5"}, &rows, &failure));
    assert_int_equal(count_of(&rows), 5);
}

static void rows_that_nobody_reads_are_not_waited_for(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    struct ArrowArrayStream rows;
    assert_works(nyala_sql(db, "SELECT " ENDLESS, NULL, 0, NULL, &rows, &failure));
    (void)usleep(20000); /* Lets the engine's threads take up the work. */
    rows.release(&rows);
    assert_string_equal(query(db, "SELECT 1"), "1\n");
}

static nyala_connection *volatile running;

static void on_alarm(int number) {
    (void)number;
    nyala_interrupt(running); // NOLINT(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c)
}

static void a_signal_handler_can_interrupt(void **state) {
    nyala_connection *db = running = ((fixture *)*state)->db;
    assert_works(run(db, CREATE_T "; INSERT INTO t VALUES (1, 'a')"));
    assert_int_equal(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL), 0);
    (void)ualarm(50000, 0);
    assert_fails(run(db, "SELECT " ENDLESS), NYALA_INTERRUPTED, "interrupted");
    assert_fails(write_rows(db, NYALA_DELETE, (named_rows){.count = 2}, NULL), NYALA_INTERRUPTED, "interrupted");
    nyala_clear_interrupt(db);

    (void)ualarm(50000, 0);
    struct ArrowArrayStream rows;
    struct ArrowArray array;
    nyala_code code = nyala_scan(db, "t", &(nyala_read_options){.filter = "id < " ENDLESS}, &rows, &failure);
    if (code == NYALA_OK) {
        assert_int_equal(rows.get_next(&rows, &array), ECANCELED);
        code = nyala_stream_error(&rows, &failure);
        rows.release(&rows);
    }
    assert_fails(code, NYALA_INTERRUPTED, "interrupted");
    nyala_clear_interrupt(db);
    assert_works(nyala_scan(db, "t", &(nyala_read_options){.filter = "id = 1"}, &rows, &failure));
    assert_string_equal(text_of(&rows), "1 a\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(parameters_keep_their_types),
        FIXTURE_TEST(scripts_give_their_last_outcome),
        FIXTURE_TEST(a_later_statement_ends_the_rows_of_a_query_but_not_of_a_scan),
        FIXTURE_TEST(every_type_goes_through_a_query_a_write_and_both_scans),
        FIXTURE_TEST(a_filter_is_one_condition),
        FIXTURE_TEST(rows_that_nobody_reads_are_not_waited_for),
        FIXTURE_TEST(a_signal_handler_can_interrupt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
