/* One statement, parsed as far as Nyala needs it: queries and expressions stay spans of text for DuckDB. Parsing needs
 * no catalog and no engine. */
#pragma once

#include "sql/statement/cursor.h"
#include "sql/transaction.h"

typedef struct {
    ny_column column;          /* Without its default. */
    ny_sql_span default_value; /* Empty for none. */
    bool says_null, says_not_null, says_encoding, says_compression, says_block_size;
    bool says_key, says_non_unique;
} ny_column_clause;
typedef NY_LIST(ny_column_clause) ny_column_clauses;

typedef struct {
    ny_name_list columns; /* None means the key's. */
    uint32_t bucket_count;
} ny_hash_clause;
typedef NY_LIST(ny_hash_clause) ny_hash_clauses;

typedef struct {
    ny_bound_kind kind;
    NY_LIST(ny_sql_span) values;
} ny_bound_clause;

typedef struct {
    ny_bound_clause lower, upper;
    ny_hash_clauses hashes;
} ny_range_clause;

typedef NY_LIST(ny_property) ny_properties;

typedef struct {
    bool external;
    ny_column_clauses columns;
    bool has_key, non_unique;
    ny_name_list key;
    ny_hash_clauses hashes;
    bool has_range, lists_ranges;
    ny_name_list range_columns; /* None means the key's. */
    NY_LIST(ny_range_clause) ranges;
    const char *comment;
    ny_properties properties;
    ny_table_name like; /* `table` is NULL without LIKE. */
    ny_sql_span query;
} ny_create_clause;

typedef struct {
    ny_alter_kind kind;
    const char *text;          /* The column to drop or alter, the owner, or the comment. */
    ny_table_name new_name;    /* NY_RENAME_TABLE */
    ny_column_clauses columns; /* Those to add, or one with what is to change: its name and type may be unset. */
    bool drops_default;
    ny_range_clause range;
    ny_properties properties;
} ny_alter_clause;

typedef struct {
    const char *qualifier, *column; /* The first may be NULL. */
    ny_sql_span value;
} ny_assignment;

/* A table that a statement reads: `name [FOR SYSTEM_TIME AS OF time] [alias]`. */
typedef struct {
    ny_sql_span span; /* All of that. */
    ny_table_name name;
    const char *alias; /* NULL for none. */
    ny_sql_span time;  /* Empty for the statement's snapshot. */
} ny_table_use;

typedef struct {
    ny_sql_span with;
    bool lists_keys;      /* A DELETE that takes rows as INSERT does. */
    ny_name_list columns; /* INSERT and UPSERT: none means all. DELETE: none means the key and the sequence column. */
    ny_sql_span rows;     /* After VALUES, for ny_take_row. Empty when the input is `query`. */
    ny_sql_span query;
    NY_LIST(ny_assignment) assignments;
    ny_sql_span from, where;
    const char *alias;   /* Of the table that is changed, or NULL. */
    bool target_in_from; /* Then it is among the statement's uses. */
} ny_write_clause;

/* Where `$1` or `?` stands. */
typedef struct {
    ny_sql_span span;
    uint32_t number; /* From 1. */
} ny_parameter_place;

typedef struct {
    const char *name;
    NY_LIST(ny_table_name) tables; /* None means all. */
    ny_sql_span time;              /* Empty for the present. */
    bool replaces;
} ny_tag_clause;

/* RECALL and PURGE. */
typedef struct {
    const char *id;         /* Or NULL. */
    ny_table_name new_name; /* `table` is NULL without AS. */
} ny_dropped_clause;

typedef enum {
    NY_SQL_NOTHING, /* Empty, or accepted only so that Impala's scripts run. */
    NY_SQL_QUERY,   /* DuckDB runs `text`. */
    NY_SQL_EXPLAIN, /* Likewise. */
    NY_SQL_SETTING, /* Likewise, and it changes the engine's state: SET, CREATE TEMP VIEW and so on. */
    NY_SQL_USE,
    NY_SQL_DESCRIBE,
    NY_SQL_DESCRIBE_DATABASE,
    NY_SQL_SHOW_DATABASES,
    NY_SQL_SHOW_TABLES,
    NY_SQL_SHOW_CREATE_TABLE,
    NY_SQL_SHOW_PARTITIONS,
    NY_SQL_SHOW_RANGE_PARTITIONS,
    NY_SQL_SHOW_HASH_SCHEMA,
    NY_SQL_SHOW_TABLE_STATS,
    NY_SQL_SHOW_CONSUMERS,
    NY_SQL_SHOW_TAGS,
    NY_SQL_SHOW_DROPPED_TABLES,
    NY_SQL_CREATE_DATABASE,
    NY_SQL_COMMENT_ON_DATABASE,
    NY_SQL_DROP_DATABASE,
    NY_SQL_CREATE_TABLE,
    NY_SQL_ALTER_TABLE,
    NY_SQL_DROP_TABLE,
    NY_SQL_DROP_CONSUMER,
    NY_SQL_CREATE_TAG,
    NY_SQL_DROP_TAG,
    NY_SQL_RECALL_TABLE,
    NY_SQL_PURGE_TABLES,
    NY_SQL_INSERT,
    NY_SQL_UPSERT,
    NY_SQL_UPDATE,
    NY_SQL_DELETE,
    NY_SQL_TRANSACTION,
    NY_SQL_KIND_COUNT,
} ny_statement_kind;

typedef struct {
    ny_statement_kind kind;
    ny_sql_cursor start; /* For reading spans again. */
    ny_sql_span text;
    ny_table_name name;   /* The table concerned; or only the database; or NULLs. For a setting, the view concerned. */
    bool conditional;     /* IF EXISTS or IF NOT EXISTS. */
    bool cascade;         /* DROP DATABASE */
    bool purges;          /* DROP TABLE and DROP DATABASE */
    const char *pattern;  /* SHOW ... LIKE, or NULL. */
    const char *consumer; /* DROP CONSUMER */
    const char *ignored_option; /* SET of one of Impala's, or NULL. */
    ny_tag_clause tag;
    ny_dropped_clause dropped;
    ny_create_clause create;
    ny_alter_clause alter;
    ny_write_clause write;
    ny_transaction_clause transaction;
    NY_LIST(ny_table_use) uses;         /* Those read in the past, and the one to change, in the order of the text. */
    NY_LIST(ny_parameter_place) places; /* In the order of the text. */
    uint32_t parameter_count;           /* The highest of their numbers. */
} ny_statement;

/* *out borrows the text and `database`, and lives in `arena`. */
NY_MUST_USE ny_code ny_statement_parse(ny_sql_text source, const char *database, ny_arena *arena, ny_statement *out,
                                       ny_status *status);

/* Reads `(a, b, ...)` into `values`, which has room for `capacity`, and returns how many there were. */
uint32_t ny_take_row(ny_sql_cursor *cursor, ny_sql_span *values, uint32_t capacity);
