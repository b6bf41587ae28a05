/* A statement while it runs: what it works with, and the steps that several statements share. */
#pragma once

#include "sql/session.h"
#include "sql/statement/statement.h"

typedef struct {
    const ny_statement *statement;
    ny_client *client; /* NULL while there is no database; `names` then has no tables. */
    ny_engine *engine;
    const ny_namespace *names;
    ny_sql_transaction *transaction;
    ny_timestamp snapshot;
    const atomic_bool *interrupted;
    ny_arena *arena; /* Lasts as long as the outcome. */
    ny_status *status;
    ny_parameters parameters;
    bool as_arrow;
    bool only_describes;               /* Queries are then bound but give no rows, and nothing is changed. */
    ny_result_column *parameter_types; /* What a description has found so far; `type_name` is NULL until then. */

    const char **use_sql;  /* What stands in for each of the statement's uses. */
    const ny_table *table; /* Released by the session. */
    ny_sql_outcome outcome;
    ny_name_list warnings;
} ny_run;

#define NY_RUN_ARRAY(run, type, count) ((type *)ny_run_zeroed(run, sizeof(type) * (size_t)(count)))
NY_RETURNS_MEMORY void *ny_run_zeroed(ny_run *run, size_t size);
const char *ny_run_keep(ny_run *run, ny_buffer *text); /* Moves the text into the arena, and frees the buffer. */
const char *ny_run_format(ny_run *run, const char *format, ...) NY_PRINTF(2, 3);
void ny_run_warn(ny_run *run, const char *warning);
const char *ny_run_name(ny_run *run, ny_table_name name); /* As messages show it. */
/* The part of the memory for queries that a write keeps for its rows. */
size_t ny_run_spool_bytes(const ny_client *client);

NY_MUST_USE ny_code ny_run_find_database(ny_run *run, const char *database);
NY_MUST_USE ny_code ny_run_find_table(ny_run *run, ny_table_name name, const ny_named_table **out);
NY_MUST_USE ny_code ny_run_open_table(ny_run *run, ny_table_name name);        /* Sets run->table. */
NY_MUST_USE ny_code ny_run_open_stored_table(ny_run *run, ny_table_name name); /* The same, but no companion. */
NY_MUST_USE ny_code ny_run_find_column(ny_run *run, const ny_column *columns, uint32_t column_count, const char *name,
                                       uint32_t *index);
bool ny_schema_has_automatic_id(const ny_schema *schema); /* It is then the last key column. */

/* Appends `db.t`, which no WITH clause can hide, and the alias unless it is NULL. */
void ny_sql_put_qualified(ny_buffer *sql, ny_table_name name, const char *alias);
NY_MUST_USE ny_code ny_run_resolve_uses(ny_run *run);
/* Appends part of the statement as DuckDB must see it. */
void ny_run_put_span(const ny_run *run, ny_buffer *sql, ny_sql_span span);
void ny_run_put_with(const ny_run *run, ny_buffer *sql); /* The statement's WITH clause, if it has one. */
/* Starts `sql` at the statement's snapshot, and frees the buffer. */
NY_MUST_USE ny_code ny_run_start(ny_run *run, ny_buffer *sql, ny_result **out);
NY_MUST_USE ny_code ny_run_start_outcome(ny_run *run, ny_buffer *sql); /* The same, for the rows that the user gets. */

NY_MUST_USE ny_code ny_run_nothing(ny_run *run);
NY_MUST_USE ny_code ny_run_query(ny_run *run);
NY_MUST_USE ny_code ny_run_setting(ny_run *run);
NY_MUST_USE ny_code ny_run_use(ny_run *run);
NY_MUST_USE ny_code ny_run_describe(ny_run *run);
NY_MUST_USE ny_code ny_run_describe_database(ny_run *run);
NY_MUST_USE ny_code ny_run_show_databases(ny_run *run);
NY_MUST_USE ny_code ny_run_show_tables(ny_run *run);
NY_MUST_USE ny_code ny_run_show_create_table(ny_run *run);
NY_MUST_USE ny_code ny_run_show_partitions(ny_run *run);
NY_MUST_USE ny_code ny_run_show_ranges(ny_run *run);
NY_MUST_USE ny_code ny_run_show_table_stats(ny_run *run);
NY_MUST_USE ny_code ny_run_show_consumers(ny_run *run);
NY_MUST_USE ny_code ny_run_create_database(ny_run *run);
NY_MUST_USE ny_code ny_run_comment_on_database(ny_run *run);
NY_MUST_USE ny_code ny_run_drop_database(ny_run *run);
NY_MUST_USE ny_code ny_run_create_table(ny_run *run);
NY_MUST_USE ny_code ny_run_alter_table(ny_run *run);
NY_MUST_USE ny_code ny_run_drop_table(ny_run *run);
NY_MUST_USE ny_code ny_run_drop_consumer(ny_run *run);
NY_MUST_USE ny_code ny_run_transaction(ny_run *run);
NY_MUST_USE ny_code ny_run_insert(ny_run *run); /* Also UPSERT, and a DELETE that lists keys. */
NY_MUST_USE ny_code ny_run_modify(ny_run *run); /* UPDATE and DELETE. */
