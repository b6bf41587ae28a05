#include "testing.h"

#include "sql/statement/statement.h"
#include "sql/statement/type_name.h"

static ny_arena arena;

static int free_arena(void **state) {
    (void)state;
    ny_arena_free(&arena);
    return 0;
}

static ny_code try_parse(const char *sql, ny_statement *statement, ny_status *status) {
    return ny_statement_parse((ny_sql_text){ny_slice_of(sql), {1, 1}}, "default", &arena, statement, status);
}

static ny_statement parse(const char *sql) {
    ny_statement statement;
    ny_status status;
    if (try_parse(sql, &statement, &status) != NY_OK) fail_msg("%s: %s", sql, status.message);
    return statement;
}

static const char *text_of(const ny_statement *statement, ny_sql_span span) {
    return ny_arena_text(&arena, statement->start.source.bytes.data + span.start, span.end - span.start);
}

static void statements_are_told_apart(void **state) {
    (void)state;
    static const struct {
        const char *sql;
        ny_statement_kind kind;
    } cases[] = {
        {"", NY_SQL_NOTHING},
        {" -- only a comment\n;", NY_SQL_NOTHING},
        {"compute stats t (a, b)", NY_SQL_NOTHING},
        {"invalidate metadata", NY_SQL_NOTHING},
        {"(select 1) union (select 2);;", NY_SQL_QUERY},
        {"from t", NY_SQL_QUERY},
        {"describe select 1", NY_SQL_QUERY},
        {"copy (from t) to 'x.csv'", NY_SQL_QUERY},
        {"with upsert as (select 1), delete(a) as materialized (select 2) select * from upsert", NY_SQL_QUERY},
        {"with recursive r(a) using key (a) as (select 1) /* c */ Delete from t", NY_SQL_DELETE},
        {"with c as (select 1) upsert into table t (select * from c)", NY_SQL_UPSERT},
        {"explain (format json) select 1", NY_SQL_EXPLAIN},
        {"create or replace temp view v as select 1", NY_SQL_SETTING},
        {"set threads = 1", NY_SQL_SETTING},
        {"desc formatted", NY_SQL_DESCRIBE},
        {"show tables in d 'a*'", NY_SQL_SHOW_TABLES},
        {"comment on column d.t.c is null", NY_SQL_ALTER_TABLE},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        if (parse(cases[i].sql).kind != cases[i].kind) fail_msg("%s", cases[i].sql);
}

static void errors_name_the_place_and_what_was_expected(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"selec 1", "line 1, column 1: syntax error: expected a statement"},
        {"create table t (\n  é int,\n  é2 intt)", "line 3, column 6: syntax error: expected a type"},
        {"create table t (a int primary)", "column 30: syntax error: expected KEY, found ')'"},
        {"create table t (a int", "expected a column attribute, ',' or ')', found the end of the statement"},
        {"create table t (a decimal(39))", "column 27: a precision must be from 1 to 38"},
        {"create table t (a decimal(5,6))", "a scale must be from 0 to 5"},
        {"create table t (a int null not null)", "NOT NULL repeats or contradicts"},
        {"create table t (a int primary key, b int primary key)", "a table has one primary key"},
        {"create table t (a timestamp default now())", "column 37: a default must be a constant"},
        {"create table t (a int) partition by hash partitions 99999999999", "expected the number of partitions"},
        {"create table t (a int) partition by range (partition 1 < values > 2)", "point the same way"},
        {"create table t (a int) stored as parquet", "expected KUDU"},
        {"create table \"\" (a int)", "expected a table name"},
        {"insert into t values (1,)", "column 25: syntax error: expected a value, found ')'"},
        {"insert into t values (1) (2)", "expected ',' or the end of the statement"},
        {"insert into t values ('a", "column 23: syntax error: the quote that starts here is never closed"},
        {"update t set a = 1 + where b", "column 22: syntax error: expected an operand, found 'where'"},
        {"update t set a = 1 where", "expected a condition"},
        {"update t set a = 1 where true) or (true", "expected the end of the statement, found ')'"},
        {"update t set a = 1 from t x, t y", "FROM has t several times"},
        {"delete form t", "column 8: syntax error: expected FROM, found 'form'"},
        {"delete from t wher a = 1", "expected WHERE or the end of the statement, found 'a'"},
        {"delete from t were", "expected WHERE after the alias 'were'"},
        {"delete from t where a limit 1", "found 'limit'"},
        {"delete x from t join u using (a)", "x is neither a table nor a table's alias in FROM"},
        {"delete t from t for system_time as of now()", "the table to change cannot be read FOR SYSTEM_TIME"},
        {"select * from t for system_time as of 5", "column 39: syntax error: expected a time"},
        {"select * from (select 1) for system_time as of now()", "FOR SYSTEM_TIME must follow a table's name"},
        {"select 1; 'a", "column 11: syntax error: the quote that starts here is never closed"},
        {"select 1; drop table t", "column 11: only one statement can be run at a time"},
        {"select '\xff'", "column 9: SQL must be UTF-8 text, but this is the byte 0xff"},
        {"explain analyze create table t as select 1", "expected a query, found 'create'"},
        {"prepare p as with c as (select 1) insert into t from c", "expected a query, found 'insert'"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_statement statement;
        ny_status status = {0};
        if (try_parse(cases[i][0], &statement, &status) == NY_OK || !strstr(status.message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], status.message);
    }
}

static void update_and_delete_find_their_table(void **state) {
    (void)state;
    static const struct {
        const char *sql, *table, *alias;
        bool in_from;
    } cases[] = {
        {"update t set a = 1", "t", "t", false},
        {"update d.t x set a = b is distinct from c", "t", "x", false},
        {"update t set a = 1 from u join T on true", "T", "T", true},
        {"update x set a = 1 from u, (v join t as x using (k))", "t", "x", true},
        {"update t set a = 1 from t x join u on x.k = u.k", "t", "x", true},
        {"update t set a = x.a from t x where x.k = t.k + 1", "t", "t", false},
        {"update t set a = 1 from (select * from t) u", "t", "t", false},
        {"update t set a = 1 from u join v on v.a in (1, t), t(3) f", "t", "t", false},
        {"update t set a = 1 from d.t join u on true", "t", "t", true},
        {"update t x set a = 1 from t x, u", "t", "x", true},
        {"update t x set a = 1 from t", "t", "x", false},
        {"delete t where a", "t", "t", false},
        {"delete x from u left join d.t x on true", "t", "x", true},
        {"delete from t as x using u", "t", "x", false},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_statement statement = parse(cases[i].sql);
        const char *called = statement.write.alias ? statement.write.alias : statement.name.table;
        if (strcmp(statement.name.table, cases[i].table) != 0 || strcmp(called, cases[i].alias) != 0 ||
            statement.write.target_in_from != cases[i].in_from || statement.uses.count != cases[i].in_from)
            fail_msg("%s", cases[i].sql);
    }
}

static void past_uses_end_where_their_time_does(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"from t for system_time as of '1' where a", "'1'", NULL},
        {"from d.t FOR SYSTEM_TIME AS OF now() - interval 5 days x join u", "now() - interval 5 days", "x"},
        {"from u, t as x for system_time as of timestamp '1' order by 1", "timestamp '1'", "x"},
        {"select (from t x for system_time as of (select max(a) from u))", "(select max(a) from u)", "x"},
        {"from u join t for system_time as of '1'::timestamptz + interval '1 hour' as \"left\" on true",
         "'1'::timestamptz + interval '1 hour'", "left"},
        {"select 'from t for system_time as of', a from t for system_time as of current_timestamp left join u",
         "current_timestamp", NULL},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_statement statement = parse(cases[i][0]);
        assert_int_equal(statement.uses.count, 1);
        const ny_table_use *use = &statement.uses.items[0];
        assert_string_equal(use->name.table, "t");
        assert_string_equal(text_of(&statement, use->time), cases[i][1]);
        assert_string_equal(use->alias ? use->alias : "", cases[i][2] ? cases[i][2] : "");
    }
}

static void partitions_take_optional_commas_and_either_direction(void **state) {
    (void)state;
    ny_statement statement =
        parse("create table t (a int, b string, primary key (a, b)) partition by range (a, b) ("
              "partition (9, 'z') >= values > (1 + 1, 'a') hash (a) partitions 2, hash partitions 3,"
              "partition value = (0, '')) hash (b) partitions 4");
    const ny_create_clause *create = &statement.create;
    assert_int_equal(create->hashes.count, 1);
    assert_int_equal(create->hashes.items[0].bucket_count, 4);
    assert_int_equal(create->ranges.count, 2);
    const ny_range_clause *range = &create->ranges.items[0];
    assert_int_equal(range->hashes.count, 2);
    assert_int_equal(range->lower.kind, NY_EXCLUSIVE);
    assert_int_equal(range->upper.kind, NY_INCLUSIVE);
    assert_string_equal(text_of(&statement, range->lower.values.items[0]), "1 + 1");
    assert_string_equal(text_of(&statement, range->upper.values.items[1]), "'z'");
}

static void type_names_are_read_whole(void **state) {
    (void)state;
    ny_status status;
    ny_type type;
    assert_ok(ny_type_name_parse("Numeric( 19 , 2 )", &type, &status));
    assert_true(ny_type_equal(type, ny_type_decimal(19, 2)));
    assert_ok(ny_type_name_parse("varchar", &type, &status));
    assert_int_equal(type.kind, NY_STRING);
    assert_int_equal(ny_type_name_parse("int x", &type, &status), NY_INVALID_ARGUMENT);
    assert_int_equal(ny_type_name_parse("varchar(0)", &type, &status), NY_INVALID_ARGUMENT);
}

static void table_arguments_split_at_unquoted_dots(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"flights 2021", "default", "flights 2021"},
        {"d.t", "d", "t"},
        {"\"a.b\"", "default", "a.b"},
        {"`d`.\"say \"\"hi\"\"\"", "d", "say \"hi\""},
        {"impala::d.t", "d", "t"},
        {"a.b.c"},
        {""},
        {"d."},
        {"\"t"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_status status;
        ny_table_name name;
        assert_int_equal(ny_table_name_parse(cases[i][0], &arena, &name, &status) == NY_OK, cases[i][1] != NULL);
        if (!cases[i][1]) continue;
        assert_string_equal(name.database, cases[i][1]);
        assert_string_equal(name.table, cases[i][2]);
    }
}

static void a_script_splits_alike_in_pieces_of_any_size(void **state) {
    (void)state;
    static const char text[] = "a;; b 'x;\ny' -- ;\n/* ;\n*/ $q$;\n$q$;\n\n  -- c\n é; \"d;\"";
    for (size_t step = 1; step <= sizeof text; step++) {
        ny_script script = NY_SCRIPT_EMPTY;
        ny_buffer seen = {0};
        for (size_t at = 0; at < sizeof text - 1; at += step) {
            ny_status status;
            size_t size = NY_MIN(step, sizeof text - 1 - at);
            assert_ok(ny_script_feed(&script, (ny_slice){(const uint8_t *)text + at, size}, &status));
            for (ny_sql_text next; ny_script_next(&script, at + size == sizeof text - 1, &next);)
                ny_put_format(&seen, "%d:%d<%.*s>", (int)next.place.line, (int)next.place.column, (int)next.bytes.size,
                              next.bytes.data);
        }
        assert_string_equal(ny_buffer_text(&seen), "1:1<a>1:5<b 'x;\ny' -- ;\n/* ;\n*/ $q$;\n$q$>8:2<é>8:5<\"d;\">");
        ny_buffer_free(&seen);
        ny_script_free(&script);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_are_told_apart),
        cmocka_unit_test(errors_name_the_place_and_what_was_expected),
        cmocka_unit_test(update_and_delete_find_their_table),
        cmocka_unit_test(past_uses_end_where_their_time_does),
        cmocka_unit_test(partitions_take_optional_commas_and_either_direction),
        cmocka_unit_test(type_names_are_read_whole),
        cmocka_unit_test(table_arguments_split_at_unquoted_dots),
        cmocka_unit_test(a_script_splits_alike_in_pieces_of_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
