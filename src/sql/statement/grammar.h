/* The parts of the grammar, shared by the parse_*.c files. Each starts after the keywords that chose it. */
#pragma once

#include "sql/statement/statement.h"

ny_type ny_take_type(ny_sql_cursor *cursor);
ny_column_clause ny_take_column(ny_sql_cursor *cursor);                       /* name type attribute... */
void ny_take_column_attributes(ny_sql_cursor *cursor, ny_column_clause *out); /* Perhaps none. */
bool ny_accept_key_words(ny_sql_cursor *cursor, bool *non_unique);            /* [NON UNIQUE] PRIMARY KEY */

void ny_parse_partitioning(ny_sql_cursor *cursor, ny_create_clause *create);
ny_range_clause ny_take_range(ny_sql_cursor *cursor); /* From PARTITION on. */

void ny_parse_create_table(ny_sql_cursor *cursor, ny_statement *statement);
void ny_parse_alter_table(ny_sql_cursor *cursor, ny_statement *statement);
void ny_parse_comment_on(ny_sql_cursor *cursor, ny_statement *statement);

void ny_parse_insert(ny_sql_cursor *cursor, ny_statement *statement);
void ny_parse_update(ny_sql_cursor *cursor, ny_statement *statement);
void ny_parse_delete(ny_sql_cursor *cursor, ny_statement *statement);

bool ny_accept_transaction(ny_sql_cursor *cursor, ny_statement *statement); /* Takes its own keywords. */

bool ny_accept_undo(ny_sql_cursor *cursor, ny_statement *statement); /* From the first word on: tags, RECALL, PURGE. */
const char *ny_take_tag_name(ny_sql_cursor *cursor);

ny_sql_span ny_take_time(ny_sql_cursor *cursor); /* After AS OF. */
ny_table_use ny_take_table_use(ny_sql_cursor *cursor);
/* Reads all of the statement, and lists the tables that have FOR SYSTEM_TIME AS OF. */
void ny_find_past_uses(ny_sql_cursor *cursor, ny_statement *statement);
