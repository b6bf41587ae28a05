/* Any bytes, as a script: every statement parses or is refused, and what the parser marks lies inside the text. */
#include "sql/statement/statement.h"

static void check_span(ny_sql_span span, ny_sql_text text) {
    NY_ASSERT(span.start <= span.end && span.end <= text.bytes.size);
}

static void check_statement(const ny_statement *statement, ny_sql_text text) {
    const ny_write_clause *write = &statement->write;
    const ny_sql_span spans[] = {
        statement->text, statement->create.query, write->with, write->rows, write->query, write->from,
        write->where,    statement->tag.time};
    for (size_t i = 0; i < NY_COUNT(spans); i++) check_span(spans[i], text);
    for (uint32_t i = 0; i < statement->uses.count; i++) {
        check_span(statement->uses.items[i].span, text);
        check_span(statement->uses.items[i].time, text);
    }
    if (ny_sql_span_is_empty(write->rows)) return;
    ny_sql_cursor rows = ny_sql_cursor_within(&statement->start, write->rows);
    do ny_take_row(&rows, NULL, 0);
    while (ny_accept(&rows, ","));
    NY_ASSERT(!rows.failed && ny_at_end(&rows)); /* INSERT reads them again, and counts on that. */
}

static void parse(ny_sql_text text) {
    ny_arena arena = {0};
    ny_statement statement;
    ny_status status = {0};
    if (ny_statement_parse(text, "default", &arena, &statement, &status) == NY_OK) check_statement(&statement, text);
    else NY_ASSERT(strncmp(status.message, "line ", 5) == 0);
    ny_arena_free(&arena);
}

/* Bytes from 0x80 up stand for phrases, so that mutations reach deep into the grammar. */
static void expand(ny_slice input, ny_buffer *sql) {
    static const char *const phrases[] = {
        "create table t",
        "create external table t",
        "create tag a on t",
        "recall table t id",
        "(a int",
        "primary key",
        "non unique",
        "decimal(9,2)",
        "varchar",
        "default",
        "not null",
        "comment 'c'",
        "encoding rle",
        "compression lz4",
        "block_size 1",
        "partition by",
        "hash",
        "partitions 2",
        "range",
        "(partition",
        "values",
        "value =",
        "<=",
        "stored as kudu",
        "tblproperties ('a'='b'",
        "like",
        "as",
        "select 1",
        "alter table t",
        "add",
        "drop",
        "column",
        "change",
        "alter",
        "rename",
        "to",
        "set",
        "owner user",
        "if not exists",
        "if exists",
        "with c as (select 1)",
        "insert into t",
        "upsert into t",
        "(1, 'a')",
        "update t",
        "set a = 1",
        "from",
        "join",
        "on",
        "using",
        "where",
        "delete",
        "t",
        "t.a",
        "for system_time as of",
        "now()",
        "interval 1 day",
        "timestamp",
        "::",
        "show",
        "tables",
        "describe",
        "explain",
        "comment on",
        "database",
        "partition",
    };
    for (size_t i = 0; i < input.size; i++) {
        if (input.data[i] < 0x80) ny_put_u8(sql, input.data[i]);
        else ny_put_format(sql, " %s ", phrases[input.data[i] % NY_COUNT(phrases)]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    parse((ny_sql_text){{data, size}, {1, 1}});
    ny_buffer sql = {0};
    expand((ny_slice){data, size}, &sql);
    ny_script script = NY_SCRIPT_EMPTY;
    for (size_t at = 0, step = size % 31 + 1; at < sql.size; at += step) {
        ny_status status;
        NY_ASSERT(ny_script_feed(&script, (ny_slice){sql.data + at, NY_MIN(step, sql.size - at)}, &status) == NY_OK);
        for (ny_sql_text text; ny_script_next(&script, at + step >= sql.size, &text);) parse(text);
    }
    ny_script_free(&script);
    ny_buffer_free(&sql);
    return 0;
}
