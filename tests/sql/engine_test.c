#include "sql/engine_fixture.h"

static void assert_refused(engine_fixture *fixture, const char *sql, ny_fetch_form form, const char *words) {
    ny_status status;
    ny_result *result = NULL;
    ny_code code = ny_engine_query(fixture->engine, sql, 0, &result, &status);
    for (ny_rows rows = {.count = 1}; code == NY_OK && rows.count;) code = ny_result_next(result, form, &rows, &status);
    ny_result_close(result);
    if (code == NY_OK) fail_msg("accepted: %s", sql);
    else if (!strstr(status.message, words) || strstr(status.message, "nyala_"))
        fail_msg("%s: %s", sql, status.message);
}

static void create(engine_fixture *fixture, const char *name, const char *sql) {
    ny_status status;
    assert_ok(
        query_create_table(fixture->engine, sql, fixture->client, (ny_table_spec){name, .key_count = 1}, &status));
}

static void write_rows(engine_fixture *fixture, const char *name, ny_op op, const char *sql) {
    ny_status status;
    assert_ok(query_write(fixture->engine, sql, fixture->client, name, op, &status));
}

static void results_describe_their_columns(void **state) {
    engine_fixture *fixture = *state;
    static const struct {
        const char *value, *type_name, *stored;
        ny_type_kind kind;
        ny_fit fit;
        ny_show_kind show;
    } cases[] = {
        {"true", "BOOLEAN", "true", NY_BOOL, NY_FIT_EXACT, NY_SHOW_BOOLEAN},
        {"255::UTINYINT", "UTINYINT", "255", NY_INT16, NY_FIT_EXACT, NY_SHOW_NUMBER},
        {"18446744073709551615::UBIGINT", "UBIGINT", "18446744073709551615", NY_DECIMAL128, NY_FIT_EXACT,
         NY_SHOW_NUMBER},
        {"-5::HUGEINT", "HUGEINT", "-5", NY_DECIMAL128, NY_FIT_CHECKED, NY_SHOW_NUMBER},
        {"-1.5", "DECIMAL(2,1)", "-1.5", NY_DECIMAL32, NY_FIT_EXACT, NY_SHOW_NUMBER},
        {"'-0.0'::DOUBLE", "DOUBLE", "-0.0", NY_DOUBLE, NY_FIT_EXACT, NY_SHOW_NUMBER},
        {"'2025-01-01 02:00+02'::TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE", "2025-01-01 00:00:00", NY_UNIXTIME_MICROS,
         NY_FIT_EXACT, NY_SHOW_TEXT},
        {"'2025-01-01 00:00:00.000001'::TIMESTAMP_NS", "TIMESTAMP_NS", "2025-01-01 00:00:00.000001", NY_UNIXTIME_MICROS,
         NY_FIT_CHECKED, NY_SHOW_TEXT},
        {"'b'::ENUM('a', 'b')", "ENUM('a', 'b')", "b", NY_STRING, NY_FIT_EXACT, NY_SHOW_TEXT},
        {"'\\xFF'::BLOB", "BLOB", "\\xFF", NY_BINARY, NY_FIT_EXACT, NY_SHOW_TEXT},
        {"[1, 2]", "INTEGER[]", "[1, 2]", NY_STRING, NY_FIT_NONE, NY_SHOW_NESTED},
    };
    engine_run(fixture, "SET TimeZone = 'Asia/Shanghai'");
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_status status;
        ny_result *result = NULL;
        char *sql = ny_format("SELECT range AS id, if(id = 0, %s, NULL) AS v FROM range(2)", cases[i].value);
        assert_ok(ny_engine_query(fixture->engine, sql, 0, &result, &status));
        const ny_result_column *column = &ny_result_columns(result)[1];
        assert_string_equal(column->type_name, cases[i].type_name);
        assert_true(column->type.kind == cases[i].kind && column->fit == cases[i].fit && column->show == cases[i].show);
        ny_result_close(result);
        create(fixture, "t", sql);
        free(sql);
        char *wanted = ny_format("%s\nNULL\n", cases[i].stored);
        assert_string_equal(engine_run(fixture, "SELECT v FROM t ORDER BY id"), wanted);
        free(wanted);
        assert_ok(ny_client_drop_table(fixture->client, "t", &status));
    }
}

static void values_that_would_change_are_refused(void **state) {
    assert_refused(*state, "SELECT '2025-01-01 00:00:00.000000001'::TIMESTAMP_NS t", NY_FETCH_VALUES, "microseconds");
    assert_refused(*state, "SELECT '-infinity'::DATE d", NY_FETCH_VALUES, "column d: -infinity");
    assert_refused(*state, "SELECT 'infinity'::TIMESTAMP", NY_FETCH_VALUES, "finite");
    assert_refused(*state, "SELECT 170141183460469231731687303715884105727", NY_FETCH_VALUES, "DECIMAL(38,0)");
}

static void nested_values_come_as_json(void **state) {
    engine_fixture *fixture = *state;
    ny_status status;
    assert_ok(query_text(fixture->engine, "SELECT {a: ['x\"', NULL]}, MAP {1: 2.5}, 'y'", 0, NY_FETCH_JSON,
                         &fixture->text, &status));
    assert_string_equal(ny_buffer_text(&fixture->text), "{\"a\":[\"x\\\"\",null]}|{\"1\":2.5}|y\n");
}

static void names_follow_the_catalog(void **state) {
    engine_fixture *fixture = *state;
    ny_status status;
    create(fixture, "T", "SELECT 1 AS id, 2 AS v, 3 AS \"V\"");
    create(fixture, "impala::Sales.t", "SELECT 7 AS id");
    assert_ok(ny_client_put_note(fixture->client, NY_NOTE_DATABASE "empty", "", &status));
    assert_ok(ny_client_put_note(fixture->client, NY_NOTE_EXTERNAL "impala::sales.other", "T\nmore", &status));
    assert_string_equal(engine_run(fixture, "FROM t"), "1|2|3\n");
    assert_string_equal(engine_run(fixture, "SELECT sales.t.id, other.v FROM SALES.t, sales.other"), "7|2\n");
    assert_string_equal(engine_run(fixture, "SELECT lower(table_schema), table_name FROM information_schema.tables "
                                            "ORDER BY ALL"),
                        "default|T\nsales|other\nsales|t\n");
    /* Earlier versions let an external table have a companion's name. */
    assert_string_equal(engine_run(fixture, "SELECT id, _op FROM sales.other$changes"), "1|0\n");
    assert_ok(ny_client_put_note(fixture->client, NY_NOTE_EXTERNAL "t$changes", "impala::Sales.t", &status));
    assert_string_equal(engine_run(fixture, "FROM t$changes"), "7\n");
    ny_engine_use_database(fixture->engine, "sales");
    assert_string_equal(engine_run(fixture, "SELECT t.id, d.id FROM t, \"default\".t d"), "7|1\n");
    ny_engine_use_database(fixture->engine, "empty");
    assert_refused(fixture, "FROM t", NY_FETCH_TEXT, "does not exist");
    assert_ok(ny_client_drop_table(fixture->client, "T", &status));
    assert_refused(fixture, "FROM sales.other", NY_FETCH_TEXT, "no longer exists");
}

static void the_automatic_id_is_hidden_but_selectable(void **state) {
    engine_fixture *fixture = *state;
    ny_status status;
    const ny_column columns[] = {{.name = "k", .type = {NY_INT32}},
                                 {.name = NY_AUTO_INCREMENTING_NAME, .type = {NY_INT64}, .auto_incrementing = true},
                                 {.name = "v", .type = {NY_STRING}}};
    ny_table_spec spec = {"t", .columns = columns, .column_count = 3, .key_count = 2};
    assert_ok(ny_client_create_table(fixture->client, &spec, &status));
    write_rows(fixture, "t", NY_OP_INSERT, "FROM (VALUES (5, 'a'), (5, 'b')) rows(k, v)");
    assert_string_equal(engine_run(fixture, "FROM t ORDER BY auto_incrementing_id DESC"), "5|b\n5|a\n");
    assert_string_equal(engine_run(fixture, "SELECT x.auto_incrementing_id, v FROM t x WHERE auto_incrementing_id = 2"),
                        "2|b\n");
}

static void each_statement_reads_one_snapshot(void **state) {
    engine_fixture *fixture = *state;
    ny_status status;
    create(fixture, "it's", "SELECT 1 AS id, 10 AS v");
    ny_timestamp before = ny_client_snapshot(fixture->client);
    engine_run(fixture, "PREPARE latest AS SELECT v FROM \"it's\"");
    engine_run(fixture, "CREATE TEMP VIEW seen AS SELECT v FROM \"it's\"");
    assert_string_equal(engine_run(fixture, "EXECUTE latest"), "10\n");
    write_rows(fixture, "it's", NY_OP_UPDATE, "SELECT 1 AS id, 20 AS v");
    assert_string_equal(engine_run(fixture, "EXECUTE latest"), "20\n");
    assert_ok(query_text(fixture->engine, "FROM seen", before, NY_FETCH_TEXT, &fixture->text, &status));
    assert_string_equal(ny_buffer_text(&fixture->text), "10\n");

    ny_buffer past = {0};
    ny_sql_put_table_at(&past, "it's", before);
    assert_string_equal(
        engine_run(fixture, "SELECT (SELECT sum(v) FROM %s), (SELECT sum(v) FROM \"it's\")", ny_buffer_text(&past)),
        "10|20\n");
    ny_put_text(&past, " x WHERE nothing");
    char *wrong = ny_format("FROM %s", ny_buffer_text(&past));
    assert_refused(fixture, wrong, NY_FETCH_TEXT, "nothing");
    free(wrong);
    ny_buffer_free(&past);

    /* Statistics alone could answer this one. */
    ny_timestamp tomorrow = before + ny_timestamp_from_micros(INT64_C(86400000000));
    assert_int_equal(ny_engine_execute(fixture->engine, "FROM \"it's\" WHERE id IS NULL", tomorrow, &status),
                     NY_INVALID_ARGUMENT);
}

static void an_offset_names_an_instant(void **state) {
    engine_fixture *fixture = *state;
    create(fixture, "t",
           "SELECT make_timestamp(1761438600000000 + range * 3600000000) AS ts, range AS v FROM range(2)");
    static const char *const filters[] = {
        "ts = '2025-10-26 00:30:00+00'",
        "ts = '2025-10-26T02:30:00+02:00'",
        "ts = '2025-10-26 00:30:00'",
        "ts < TIMESTAMP '2025-10-26 02:30:00+01'",
        "ts IN ('2025-10-25 19:30:00-05', '2000-01-01')",
        "ts BETWEEN '2025-10-26 02:00:00+02' AND '2025-10-26 02:00:00+01'",
        "ts = TIMESTAMPTZ '2025-10-26 08:30:00 Asia/Shanghai'",
        "ts = ('2025-10-26 02:30:00+0' || 2 + v * 5)::TIMESTAMP",
    };
    for (size_t i = 0; i < NY_COUNT(filters); i++)
        if (strcmp(engine_run(fixture, "SELECT v FROM t WHERE %s", filters[i]), "0\n") != 0) fail_msg("%s", filters[i]);
    const char *zoned = "SELECT v FROM t WHERE ts > to_timestamp(1761438600) + INTERVAL 1 MINUTE";
    assert_string_equal(engine_run(fixture, "%s", zoned), "1\n");
    assert_null(strstr(engine_run(fixture, "EXPLAIN %s", zoned), "CAST"));
    engine_run(fixture, "SET TimeZone = 'America/New_York'");
    assert_string_equal(engine_run(fixture, "%s", zoned), "0\n1\n");
    engine_run(fixture, "SET TimeZone = 'UTC'");
    assert_string_equal(engine_run(fixture, "SELECT try_cast('x' AS TIMESTAMP), to_timestamp(0)"),
                        "NULL|1970-01-01 00:00:00+00\n");
    assert_refused(fixture, "FROM t WHERE ts = '2025-10-26 02:30:00 Europe/Berlin'", NY_FETCH_TEXT, "TIMESTAMPTZ");
}

static void strings_that_are_not_utf8_can_be_read_as_blobs(void **state) {
    engine_fixture *fixture = *state;
    create(fixture, "t", "SELECT range AS id, 'é' AS s FROM range(5000)");
    write_rows(fixture, "t", NY_OP_INSERT, "SELECT 5000::BIGINT AS id, 'a\\xF0'::BLOB AS s");
    for (int flushed = 0; flushed < 2; flushed++) {
        assert_refused(fixture, "SELECT max(reverse(s)) FROM t", NY_FETCH_TEXT, "column s of table t");
        assert_string_equal(engine_run(fixture, "SELECT DISTINCT reverse(s) FROM t WHERE id < 5000"), "é\n");
        engine_flush(fixture, "t", false);
    }
    engine_run(fixture, "SET strings_as_blobs = true");
    assert_string_equal(engine_run(fixture, "SELECT s FROM t WHERE id = 5000"), "a\\xF0\n");
}

static void duckdb_cannot_change_or_download_anything(void **state) {
    create(*state, "t", "SELECT 1 AS id, 2 AS v");
    static const char *const cases[][2] = {
        {"EXPLAIN ANALYZE INSERT INTO t VALUES (3, 4)", "cannot change"},
        {"UPDATE t SET v = 1", "cannot change"},
        {"TRUNCATE t", "cannot change"},
        {"MERGE INTO t USING (SELECT 1 AS id) USING (id) WHEN MATCHED THEN DELETE", "cannot change"},
        {"ALTER TABLE t ADD COLUMN w INT", "cannot change"},
        {"DROP TABLE t", "cannot change"},
        {"CREATE INDEX i ON t (v)", "no index"},
        {"CREATE VIEW w AS FROM t", "CREATE TEMP VIEW"},
        {"SELECT 1; SELECT 2", "multiple"},
        {"FROM nowhere", "nowhere"},
        {"FROM nowhere.t", "nowhere"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) assert_refused(*state, cases[i][0], NY_FETCH_TEXT, cases[i][1]);
    assert_string_equal(engine_run(*state, "FROM t"), "1|2\n");
    assert_string_equal(engine_run(*state, "SELECT current_setting('autoinstall_known_extensions')"), "false\n");
}

static void interrupt_on_progress(void *engine, double fraction) {
    assert_true(fraction <= 1);
    ny_engine_interrupt(engine);
}

static void an_endless_query_can_be_interrupted(void **state) {
    engine_fixture *fixture = *state;
    ny_status status;
    ny_engine_on_progress(fixture->engine, interrupt_on_progress, fixture->engine);
    const char *endless = "SELECT sum(hash(range)) FROM range(1000000000000000)";
    assert_int_equal(ny_engine_execute(fixture->engine, endless, 0, &status), NY_ABORTED);
    assert_int_equal(ny_engine_execute(fixture->engine, "SELECT 1", 0, &status), NY_ABORTED);
    ny_engine_on_progress(fixture->engine, NULL, NULL);
    ny_engine_clear_interrupt(fixture->engine);
    assert_string_equal(engine_run(fixture, "SELECT 1"), "1\n");
}

static void files_stream_in_order_and_queries_spill_in_little_memory(void **state) {
    engine_fixture *fixture = *state;
    enum { ROWS = 1000000 };
    const char *directory = ny_client_temp_directory(fixture->client);
    engine_run(fixture,
               "COPY (SELECT range, repeat('x', 100) FROM range(%d)) TO '%s/rows.parquet' (ROW_GROUP_SIZE 20000)", ROWS,
               directory);
    ny_engine_limit_memory(fixture->engine, 48 * NY_MIB);
    ny_status status;
    ny_result *result = NULL;
    char *sql = ny_format("FROM '%s/rows.parquet'", directory);
    assert_ok(ny_engine_query(fixture->engine, sql, 0, &result, &status));
    free(sql);
    int64_t next = 0;
    for (ny_rows rows = {.count = 1}; rows.count;) {
        assert_ok(ny_result_next(result, NY_FETCH_VALUES, &rows, &status));
        for (uint32_t row = 0; row < rows.count; row++)
            assert_true(ny_vector_get(&rows.columns[0], row).integer == next++);
    }
    assert_int_equal(next, ROWS);
    ny_result_close(result);
    assert_string_equal(engine_run(fixture, "SELECT count(*) FROM (SELECT DISTINCT hash(range) FROM range(4000000))"),
                        "4000000\n");
    assert_refused(fixture, "SELECT list(range) FROM range(100000000)", NY_FETCH_TEXT, "more memory");
}

int main(void) {
    setenv("TZ", "Europe/Berlin", 1);
    const struct CMUnitTest tests[] = {
        engine_test(results_describe_their_columns),
        engine_test(values_that_would_change_are_refused),
        engine_test(nested_values_come_as_json),
        engine_test(names_follow_the_catalog),
        engine_test(the_automatic_id_is_hidden_but_selectable),
        engine_test(each_statement_reads_one_snapshot),
        engine_test(an_offset_names_an_instant),
        engine_test(strings_that_are_not_utf8_can_be_read_as_blobs),
        engine_test(duckdb_cannot_change_or_download_anything),
        engine_test(an_endless_query_can_be_interrupted),
        engine_test(files_stream_in_order_and_queries_spill_in_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
