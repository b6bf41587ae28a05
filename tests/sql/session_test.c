/* Parameters, descriptions, outcomes and Arrow results of a session. */
#include "sql/session.h"

#include "../../include/nyala.h"
#include "sql/engine_fixture.h"

#define INTEGER(number)                                                                                                \
    { .kind = NY_PARAMETER_TYPED, .type.kind = NY_INT64, .value.integer = (number) }
#define TEXT(text)                                                                                                     \
    {                                                                                                                  \
        .value.bytes = {(const uint8_t *)(text), sizeof(text) - 1 }                                                    \
    }
#define CAST(text, name)                                                                                               \
    { .value.bytes = {(const uint8_t *)(text), sizeof(text) - 1}, .cast_to = (name) }
#define NOTHING                                                                                                        \
    { .value.is_null = true }
#define GIVEN(...) ((ny_parameters){(ny_parameter[]){__VA_ARGS__}, NY_COUNT(((ny_parameter[]){__VA_ARGS__}))})
#define NONE ((ny_parameters){0})

static ny_session *session;
static ny_sql_outcome outcome;
static ny_buffer text;

static ny_sql_request request_for(const char *sql, ny_parameters parameters) {
    return (ny_sql_request){.text = {ny_slice_of(sql), {1, 1}}, .parameters = parameters};
}

/* Its rows with | between cells and ; after each, or its error. */
static const char *run(const char *sql, ny_parameters parameters) {
    ny_status status;
    ny_sql_request request = request_for(sql, parameters);
    text.size = 0;
    ny_code code = ny_session_execute(session, &request, &outcome, &status);
    for (ny_rows rows = {.count = 1}; code == NY_OK && outcome.rows && rows.count;) {
        code = ny_result_next(outcome.rows, NY_FETCH_TEXT, &rows, &status);
        for (uint32_t row = 0, width = ny_result_column_count(outcome.rows); row < rows.count; row++) {
            for (uint32_t i = 0; i < width; i++) {
                ny_value cell = ny_vector_get(&rows.columns[i], row);
                ny_slice shown = cell.is_null ? ny_slice_of("NULL") : cell.bytes;
                ny_put_bytes(&text, shown.data, shown.size);
                ny_put_text(&text, i + 1 < width ? "|" : ";");
            }
        }
    }
    if (code != NY_OK) ny_put_format(&text, "error: %s", status.message);
    return ny_buffer_text(&text);
}

static void assert_refused(const char *sql, ny_parameters parameters, const char *cause) {
    const char *said = run(sql, parameters);
    if (strncmp(said, "error: ", 7) != 0 || !strstr(said, cause)) fail_msg("%s gave %s", sql, said);
}

/* "command (parameter types) column:type ..." */
static const char *describe(const char *sql, ny_parameters parameters) {
    ny_status status;
    ny_description description;
    ny_sql_request request = request_for(sql, parameters);
    assert_ok(ny_session_describe(session, &request, &description, &status));
    text.size = 0;
    ny_put_format(&text, "%s (", description.command);
    for (uint32_t i = 0; i < description.parameter_count; i++)
        ny_put_format(&text, "%s%s", i ? " " : "", description.parameters[i].type_name);
    ny_put_text(&text, ")");
    for (uint32_t i = 0; i < description.column_count; i++)
        ny_put_format(&text, " %s:%s", description.columns[i].name, description.columns[i].type_name);
    assert_int_equal(description.has_rows, description.column_count > 0);
    return ny_buffer_text(&text);
}

static int set_up(void **state) {
    engine_fixture_open(state);
    session = ny_session_open(&(ny_session_options){.client = ((engine_fixture *)*state)->client});
    assert_string_equal(run("CREATE TABLE t (id BIGINT PRIMARY KEY, s STRING, d DECIMAL(6,2), ts TIMESTAMP)", NONE),
                        "");
    assert_string_equal(run("INSERT INTO t (id, s, d) VALUES (1, 'a', 1.5), (2, 'b', 2.5)", NONE), "");
    return 0;
}

static int tear_down(void **state) {
    ny_session_close(session);
    ny_buffer_free(&text);
    return engine_fixture_close(state);
}

static void queries_take_parameters(void **state) {
    (void)state;
    assert_string_equal(run("SELECT s FROM t WHERE id = $1", GIVEN(INTEGER(2))), "b;");
    assert_string_equal(run("SELECT s FROM t WHERE id=? AND d<?", GIVEN(TEXT("1"), TEXT("2"))), "a;");
    assert_string_equal(run("SELECT $3, $1 + $1, '$2 ?' /* ? */", GIVEN(INTEGER(4), NOTHING, NOTHING)), "NULL|8|$2 ?;");
    assert_string_equal(run("SELECT ?", GIVEN(TEXT("'; DROP TABLE t; --"))), "'; DROP TABLE t; --;");
    assert_string_equal(run("SELECT strlen(?)", GIVEN(TEXT("a\0b"))), "3;");
    assert_string_equal(run("SELECT id FROM t ORDER BY id LIMIT ? OFFSET ?", GIVEN(INTEGER(1), INTEGER(1))), "2;");
    assert_string_equal(run("SELECT list_sum($1)", GIVEN(CAST("[1, 2]", "INTEGER[]"))), "3;");
    ny_parameter list = {.kind = NY_PARAMETER_LIST, .items = (ny_parameter[]){INTEGER(2), NOTHING}, .item_count = 2};
    assert_string_equal(run("SELECT s FROM t WHERE id IN ?", GIVEN(list)), "b;");
    assert_string_equal(run("PREPARE q AS SELECT $1 + 1", NONE), "");
    assert_string_equal(run("EXECUTE q(2)", NONE), "3;");

    ny_parameter epoch = {.kind = NY_PARAMETER_TYPED, .type.kind = NY_UNIXTIME_MICROS, .cast_to = "TIMESTAMPTZ"};
    assert_string_equal(run("SET TimeZone = 'Asia/Tokyo'", NONE), "");
    assert_string_equal(run("SELECT ?", GIVEN(epoch)), "1970-01-01 09:00:00+09;");
    assert_string_equal(
        run("SELECT count(*) FROM t FOR SYSTEM_TIME AS OF now() - INTERVAL (?) SECONDS", GIVEN(INTEGER(0))), "2;");
}

static void writes_take_parameters(void **state) {
    (void)state;
    assert_string_equal(
        run("INSERT INTO t VALUES (?, ?, ?, ?), (? + 1, upper(?), NULL, NULL)",
            GIVEN(TEXT("3"), TEXT("it's"), INTEGER(7), TEXT("2026-01-02 03:04:05+01"), INTEGER(3), TEXT("x"))),
        "");
    assert_true(outcome.counts_rows && outcome.changed_rows == 2);
    assert_string_equal(outcome.command, "INSERT");
    assert_string_equal(run("FROM t WHERE id > 2 ORDER BY id", NONE), "3|it's|7.00|2026-01-02 02:04:05;4|X|NULL|NULL;");
    assert_string_equal(run("UPDATE t SET s = ?, d = d + ? WHERE id <= ?", GIVEN(NOTHING, INTEGER(1), INTEGER(2))), "");
    assert_int_equal(outcome.changed_rows, 2);
    assert_string_equal(
        run("UPSERT INTO t (id, s) SELECT id + $1, $2 FROM t WHERE id = $1", GIVEN(INTEGER(4), TEXT("u"))), "");
    assert_string_equal(run("DELETE FROM t WHERE id IN (?, ?, ?)", GIVEN(INTEGER(3), INTEGER(4), INTEGER(5))), "");
    assert_int_equal(outcome.changed_rows, 2);
    assert_string_equal(run("SELECT id, s, d FROM t ORDER BY id", NONE), "1|NULL|2.50;2|NULL|3.50;8|u|NULL;");
    assert_string_equal(run("CREATE TABLE c PRIMARY KEY (id) AS SELECT id FROM t WHERE id > ?", GIVEN(INTEGER(1))), "");
    assert_string_equal(outcome.command, "CREATE TABLE");
    assert_int_equal(outcome.changed_rows, 2);
}

static void bad_parameters_are_refused(void **state) {
    (void)state;
    assert_refused("SELECT ?, ?", GIVEN(INTEGER(1)), "has 2 parameters, but 1 was given");
    assert_refused("SELECT 1", GIVEN(INTEGER(1)), "has 0 parameters");
    assert_refused("SELECT $1, ?", GIVEN(INTEGER(1)), "all $1, $2... or all ?");
    assert_refused("SELECT ?, $1", GIVEN(INTEGER(1)), "all $1, $2... or all ?");
    assert_refused("SELECT $0", NONE, "numbered from 1");
    assert_refused("SELECT $99999999999999999999", NONE, "numbered from 1");
    assert_refused("SELECT ?", GIVEN(TEXT("\xff")), "parameter 1: the text is not UTF-8");
    assert_refused("SELECT ?", GIVEN(INTEGER((ny_int128)1 << 70)), "out of range");
    assert_refused("SELECT ?", GIVEN(CAST("1", "no_such_type")), "no_such_type");
    assert_refused("INSERT INTO t (id, d) VALUES (9, ?)", GIVEN(TEXT("1.234")), "value for 'd'");
    assert_refused("INSERT INTO t (id) VALUES (?)", GIVEN(CAST("9.5", "BIGINT")), "value for 'id'");
    assert_string_equal(run("SELECT count(*) FROM t", NONE), "2;");
}

static void a_description_changes_nothing(void **state) {
    (void)state;
    static const struct {
        const char *sql, *description;
    } cases[] = {
        {"SELECT id, d FROM t WHERE s = ? AND ts < ?", "SELECT (VARCHAR TIMESTAMP) id:BIGINT d:DECIMAL(6,2)"},
        {"SELECT $1 AS a, $3::DATE AS b FROM t WHERE id = $4", "SELECT (VARCHAR VARCHAR DATE BIGINT) a:VARCHAR b:DATE"},
        {"SELECT s FROM t FOR SYSTEM_TIME AS OF ? LIMIT ?", "SELECT (TIMESTAMP BIGINT) s:VARCHAR"},
        {"INSERT INTO t VALUES (?, upper(?), ?, ?)", "INSERT (BIGINT VARCHAR DECIMAL(6,2) TIMESTAMP)"},
        {"UPSERT INTO t SELECT * FROM t WHERE id > $1", "UPSERT (BIGINT)"},
        {"UPDATE t SET d = $2 WHERE id = $1", "UPDATE (BIGINT DECIMAL(6,2))"},
        {"DELETE FROM t", "DELETE ()"},
        {"CREATE TABLE c PRIMARY KEY (id) AS FROM t WHERE id = ?", "CREATE TABLE (BIGINT)"},
        {"drop table t", "DROP TABLE ()"},
        {"create or replace temp view v AS SELECT 1", "CREATE VIEW ()"},
        {"BEGIN", "BEGIN ()"},
        {"SHOW TABLES", "SHOW () name:VARCHAR"},
        {"PIVOT (SELECT s, d FROM t) ON s USING count(d)", "SELECT () a:BIGINT b:BIGINT"},
        {"", " ()"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        assert_string_equal(describe(cases[i].sql, NONE), cases[i].description);
    assert_string_equal(describe("SELECT ? AS a, ? AS b", GIVEN(INTEGER(0))),
                        "SELECT (BIGINT VARCHAR) a:BIGINT b:VARCHAR");
    assert_int_equal(ny_session_transaction_state(session), NY_SQL_IDLE);
    assert_string_equal(run("SHOW TABLES", NONE), "t;");
    assert_string_equal(run("SELECT id, d FROM t ORDER BY id", NONE), "1|1.50;2|2.50;");
}

static void faults_are_told_apart(void **state) {
    (void)state;
    static const struct {
        const char *sql;
        ny_sql_fault fault;
    } cases[] = {
        {"SELEC 1", NY_FAULT_SYNTAX},
        {"SELECT 1 +", NY_FAULT_SYNTAX},
        {"FROM nowhere", NY_FAULT_NO_TABLE},
        {"DELETE FROM nowhere", NY_FAULT_NO_TABLE},
        {"SELECT nothing FROM t", NY_FAULT_NO_COLUMN},
        {"UPDATE t SET nothing = 1", NY_FAULT_NO_COLUMN},
        {"SELECT never(1)", NY_FAULT_NO_FUNCTION},
        {"SELECT id, count(*) FROM t", NY_FAULT_MEANING},
        {"SELECT s::INTEGER FROM t", NY_FAULT_CONVERSION},
        {"INSERT INTO t (id) VALUES ('x')", NY_FAULT_CONVERSION},
        {"SELECT id * 9223372036854775807 FROM t", NY_FAULT_RANGE},
        {"CREATE TABLE t (id INT PRIMARY KEY)", NY_FAULT_OTHER},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        assert_refused(cases[i].sql, NONE, "");
        if (ny_session_fault(session) != cases[i].fault) fail_msg("%s: %d", cases[i].sql, ny_session_fault(session));
    }
}

static void arrow_outlives_its_session(void **state) {
    (void)state;
    ny_status status;
    ny_sql_request request = request_for("SELECT id, [d] AS l, now() AS n FROM t WHERE id > ?", GIVEN(INTEGER(1)));
    request.as_arrow = true;
    assert_ok(ny_session_execute(session, &request, &outcome, &status));
    struct ArrowSchema schema;
    struct ArrowArray array, end;
    ny_rows rows;
    assert_int_equal(ny_result_next(outcome.rows, NY_FETCH_TEXT, &rows, &status), NY_INVALID_ARGUMENT);
    assert_ok(ny_result_arrow_schema(outcome.rows, &schema, &status));
    assert_ok(ny_result_next_arrow(outcome.rows, &array, &status));
    assert_ok(ny_result_next_arrow(outcome.rows, &end, &status));
    assert_null(end.release);

    request = request_for("EXPLAIN FROM t", NONE); /* It does not stream. */
    request.as_arrow = true;
    assert_ok(ny_session_execute(session, &request, &outcome, &status));
    assert_ok(ny_result_next_arrow(outcome.rows, &end, &status));
    assert_int_equal(end.length, 1);
    ny_session_close(session);
    session = NULL;

    assert_string_equal(schema.children[1]->format, "+l");
    assert_string_equal(schema.children[2]->format, "tsu:UTC");
    assert_int_equal(array.length, 1);
    assert_int_equal(((const int64_t *)array.children[0]->buffers[1])[0], 2);
    schema.release(&schema);
    array.release(&array);
    end.release(&end);
}

static void assert_reads_few_pages(const char *sql, const char *rows) {
    assert_string_equal(run(sql, NONE), rows);
    char *explain = ny_format("EXPLAIN (ANALYZE, FORMAT JSON) %s", sql);
    const char *plan = run(explain, NONE), *label = "\"Pages read\": \"", *pages = strstr(plan, label);
    if (!pages || strtol(pages + strlen(label), NULL, 10) > 8) fail_msg("%s: %s", sql, plan);
    free(explain);
}

static void counts_and_the_ends_of_an_order_read_little(void **state) {
    (void)state;
    run("CREATE TABLE big PRIMARY KEY (id) AS SELECT range AS id, printf('%06d', range) AS s FROM range(90000)", NONE);
    run("DELETE FROM big WHERE id IN (0, 89998)", NONE);
    ny_status status;
    const ny_table *table;
    assert_ok(ny_client_open_table(ny_session_client(session), "big", &table, &status));
    assert_ok(ny_client_compact(ny_session_client(session), table, &status));
    ny_table_release(table);
    assert_reads_few_pages("SELECT id FROM big ORDER BY id LIMIT 2", "1;2;");
    assert_reads_few_pages("SELECT id FROM big ORDER BY id DESC LIMIT 2", "89999;89997;");
    assert_reads_few_pages("SELECT id FROM big ORDER BY s DESC LIMIT 1 OFFSET 1", "89997;");
    run("UPDATE big SET s = 'z' WHERE id = 40000", NONE);
    assert_string_equal(run("SELECT id FROM big ORDER BY s DESC LIMIT 2", NONE), "40000;89999;");

    assert_string_equal(run("SELECT count(*) FROM big", NONE), "89998;");
    assert_null(strstr(run("EXPLAIN (FORMAT JSON) SELECT count(*) FROM big", NONE), "big"));
    assert_non_null(strstr(run("EXPLAIN (FORMAT JSON) SELECT count(*) FROM big WHERE id > 5", NONE), "big"));
    assert_string_equal(run("SELECT count(*) FROM big WHERE id > 5 AND s LIKE '%7'", NONE), "9000;");
    assert_string_equal(run("SELECT count(*), count(*) FILTER (id < 9) FROM big WHERE id > 5", NONE), "89993|3;");
    run("BEGIN", NONE);
    run("DELETE FROM big WHERE id < 11", NONE);
    assert_string_equal(run("SELECT count(*) FROM big", NONE), "89988;");
    assert_string_equal(run("SELECT id FROM big ORDER BY id LIMIT 1", NONE), "11;");
    run("ROLLBACK", NONE);
    assert_string_equal(run("SELECT count(*) FROM big", NONE), "89998;");
}

#define session_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        session_test(queries_take_parameters),
        session_test(writes_take_parameters),
        session_test(bad_parameters_are_refused),
        session_test(a_description_changes_nothing),
        session_test(faults_are_told_apart),
        session_test(arrow_outlives_its_session),
        session_test(counts_and_the_ends_of_an_order_read_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
