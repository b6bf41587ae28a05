/* CREATE TABLE, ALTER TABLE and COMMENT ON. */
#include "sql/statement/grammar.h"

enum { PROPERTIES_MAX = 256 };

static ny_properties take_properties(ny_sql_cursor *cursor, bool with_values) {
    ny_properties properties = {0};
    ny_expect(cursor, "(");
    do {
        if (properties.count == PROPERTIES_MAX) ny_refuse(cursor, NY_INVALID_ARGUMENT, "too many properties");
        ny_property *property = NY_LIST_ADD(cursor->arena, properties);
        *property = (ny_property){ny_take_string(cursor, "a property's name in quotes"), ""};
        if (!with_values) continue;
        ny_expect(cursor, "=");
        property->value = ny_take_string(cursor, "a property's value in quotes");
    } while (ny_accept(cursor, ","));
    if (!ny_accept(cursor, ")")) ny_expected(cursor, "',' or ')'");
    return properties;
}

static void refuse_second_key(ny_sql_cursor *cursor, const ny_create_clause *create) {
    if (create->has_key)
        ny_refuse(cursor, NY_INVALID_ARGUMENT,
                  "a table has one primary key; for several columns write PRIMARY KEY (a, b) after the columns");
}

static bool accept_key(ny_sql_cursor *cursor, ny_create_clause *create) {
    if (!ny_at(cursor, "PRIMARY KEY") && !ny_at(cursor, "NON UNIQUE")) return false;
    refuse_second_key(cursor, create);
    create->has_key = ny_accept_key_words(cursor, &create->non_unique);
    /* With no columns, the automatic id is the whole key. */
    if (!create->non_unique || !ny_accept(cursor, "( )")) create->key = ny_take_column_list(cursor);
    return true;
}

static ny_column_clause *add_column(ny_sql_cursor *cursor, ny_column_clauses *columns) {
    if (columns->count == NY_COLUMNS_MAX)
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "a table has at most %d columns", NY_COLUMNS_MAX);
    ny_column_clause *clause = NY_LIST_ADD(cursor->arena, *columns);
    *clause = ny_take_column(cursor);
    return clause;
}

static void take_table_element(ny_sql_cursor *cursor, ny_create_clause *create) {
    if (ny_accept(cursor, "CONSTRAINT")) ny_take_name(cursor, "the constraint's name");
    if (ny_at(cursor, "FOREIGN KEY") || ny_at(cursor, "UNIQUE (") || ny_at(cursor, "CHECK ("))
        ny_refuse(cursor, NY_NOT_SUPPORTED, "the only constraints are PRIMARY KEY and NOT NULL");
    if (accept_key(cursor, create)) return;
    const ny_column_clause *clause = add_column(cursor, &create->columns);
    if (!clause->says_key) return;
    refuse_second_key(cursor, create);
    create->has_key = true;
    create->non_unique = clause->says_non_unique;
    *NY_LIST_ADD(cursor->arena, create->key) = clause->column.name;
}

static void refuse_file_clauses(ny_sql_cursor *cursor) {
    static const char *const clauses[] = {"LOCATION", "SORT BY", "ROW FORMAT", "CACHED IN", "FILEFORMAT"};
    if (ny_at(cursor, "PARTITIONED BY"))
        ny_refuse(cursor, NY_NOT_SUPPORTED,
                  "PARTITIONED BY is for tables kept as files; use PARTITION BY HASH or PARTITION BY RANGE");
    for (size_t i = 0; i < NY_COUNT(clauses); i++)
        if (ny_at(cursor, clauses[i]))
            ny_refuse(cursor, NY_NOT_SUPPORTED, "%s is for tables kept as files, and is not supported", clauses[i]);
}

static void take_table_options(ny_sql_cursor *cursor, ny_create_clause *create) {
    for (;;) {
        refuse_file_clauses(cursor);
        if (!create->has_range && create->hashes.count == 0 && ny_accept(cursor, "PARTITION")) {
            ny_expect(cursor, "BY");
            ny_parse_partitioning(cursor, create);
        } else if (!create->comment && ny_accept(cursor, "COMMENT")) {
            create->comment = ny_take_string(cursor, "a comment in quotes");
        } else if (ny_accept(cursor, "STORED")) {
            if (!ny_accept(cursor, "BY")) ny_expect(cursor, "AS");
            if (!ny_accept(cursor, "KUDU")) ny_expected(cursor, "KUDU, the only storage format");
        } else if (create->properties.count == 0 && ny_accept(cursor, "TBLPROPERTIES")) {
            create->properties = take_properties(cursor, true);
        } else if (!accept_key(cursor, create)) {
            return;
        }
    }
}

void ny_parse_create_table(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_create_clause *create = &statement->create;
    statement->kind = NY_SQL_CREATE_TABLE;
    statement->conditional = ny_accept(cursor, "IF NOT EXISTS");
    statement->name = ny_take_table_name(cursor);
    if (ny_accept(cursor, "LIKE")) {
        create->like = ny_take_table_name(cursor);
    } else if (ny_accept(cursor, "(")) {
        do take_table_element(cursor, create);
        while (ny_accept(cursor, ",") && !ny_at(cursor, ")"));
        if (!ny_accept(cursor, ")")) ny_expected(cursor, "a column attribute, ',' or ')'");
    }
    take_table_options(cursor, create);

    if (create->like.table && (create->has_key || create->has_range || create->hashes.count))
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "LIKE copies the key and the partitions, so they cannot be given");
    if (create->like.table || create->columns.count) {
        if (ny_at(cursor, "AS"))
            ny_refuse(cursor, NY_INVALID_ARGUMENT,
                      "the query gives the columns; write CREATE TABLE t PRIMARY KEY (a) AS SELECT ...");
        if (!ny_at_end(cursor)) ny_expected(cursor, "PARTITION BY, COMMENT, STORED AS KUDU or TBLPROPERTIES");
    } else if (ny_accept(cursor, "AS")) {
        if (!ny_at_query(cursor)) ny_expected(cursor, "a query");
        create->query = ny_take_until(cursor, "a query", "");
    } else if (!create->external || create->has_key || create->has_range || create->hashes.count) {
        ny_expected(cursor, "columns in parentheses, LIKE, or AS and a query");
    }
}

static void take_added_columns(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_alter_clause *alter = &statement->alter;
    alter->kind = NY_ADD_COLUMN;
    ny_accept_any(cursor, "COLUMN COLUMNS");
    statement->conditional |= ny_accept(cursor, "IF NOT EXISTS");
    bool listed = ny_accept(cursor, "(");
    do {
        if (ny_at(cursor, "PRIMARY KEY") || add_column(cursor, &alter->columns)->says_key)
            ny_refuse(cursor, NY_NOT_SUPPORTED, "a table's primary key cannot be changed");
    } while (listed && ny_accept(cursor, ","));
    if (listed && !ny_accept(cursor, ")")) ny_expected(cursor, "a column attribute, ',' or ')'");
}

static bool accept_range_change(ny_sql_cursor *cursor, ny_alter_clause *alter, ny_alter_kind kind) {
    /* Impala's manual also writes these without RANGE. With a parenthesis, that is a partition of files. */
    if (ny_at(cursor, "PARTITION (")) ny_expected(cursor, "RANGE PARTITION");
    if (!ny_at(cursor, "RANGE PARTITION") && !ny_at(cursor, "PARTITION")) return false;
    ny_accept(cursor, "RANGE");
    alter->kind = kind;
    alter->range = ny_take_range(cursor);
    return true;
}

static ny_column_clause *take_altered_column(ny_sql_cursor *cursor, ny_alter_clause *alter) {
    ny_accept(cursor, "COLUMN");
    alter->kind = NY_ALTER_COLUMN;
    alter->text = ny_take_name(cursor, "a column name");
    return NY_LIST_ADD(cursor->arena, alter->columns);
}

static void take_column_change(ny_sql_cursor *cursor, ny_alter_clause *alter) {
    ny_column_clause *change = take_altered_column(cursor, alter);
    if (ny_accept(cursor, "TYPE") || ny_accept(cursor, "SET DATA TYPE")) {
        change->column.type = ny_take_type(cursor);
        if (ny_at(cursor, "USING"))
            ny_refuse(cursor, NY_NOT_SUPPORTED, "USING is not supported; add a column and fill it by UPDATE");
        ny_take_column_attributes(cursor, change);
        return;
    }
    change->says_not_null = ny_accept(cursor, "SET NOT NULL");
    change->says_null = !change->says_not_null && ny_accept(cursor, "DROP NOT NULL");
    if (change->says_not_null || change->says_null) return;
    alter->drops_default = ny_accept(cursor, "DROP DEFAULT");
    if (alter->drops_default) return;
    if (!ny_accept(cursor, "SET")) ny_expected(cursor, "TYPE, SET, DROP DEFAULT or DROP NOT NULL");
    if (!ny_at_any(cursor, "DEFAULT ENCODING COMPRESSION BLOCK_SIZE COMMENT"))
        ny_expected(cursor, "NOT NULL, DEFAULT, ENCODING, COMPRESSION, BLOCK_SIZE or COMMENT");
    ny_take_column_attributes(cursor, change);
}

static void take_rename(ny_sql_cursor *cursor, ny_alter_clause *alter) {
    if (ny_accept(cursor, "TO")) {
        alter->kind = NY_RENAME_TABLE;
        alter->new_name = ny_take_table_name(cursor);
        return;
    }
    ny_column_clause *change = take_altered_column(cursor, alter);
    ny_expect(cursor, "TO");
    change->column.name = ny_take_name(cursor, "the new name");
}

static void take_setting(ny_sql_cursor *cursor, ny_alter_clause *alter) {
    refuse_file_clauses(cursor);
    if (ny_accept(cursor, "OWNER")) {
        ny_expect(cursor, "USER");
        alter->kind = NY_SET_OWNER;
        alter->text = ny_take_name(cursor, "a user's name");
        return;
    }
    if (!ny_accept(cursor, "TBLPROPERTIES")) ny_expected(cursor, "TBLPROPERTIES or OWNER");
    alter->kind = NY_SET_PROPERTY;
    alter->properties = take_properties(cursor, true);
}

void ny_parse_alter_table(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_alter_clause *alter = &statement->alter;
    statement->kind = NY_SQL_ALTER_TABLE;
    statement->name = ny_take_table_name(cursor);
    refuse_file_clauses(cursor);
    if (ny_accept(cursor, "ADD")) {
        statement->conditional = ny_accept(cursor, "IF NOT EXISTS");
        if (!accept_range_change(cursor, alter, NY_ADD_RANGE)) take_added_columns(cursor, statement);
    } else if (ny_accept(cursor, "DROP")) {
        bool says_column = ny_accept(cursor, "COLUMN");
        statement->conditional = ny_accept(cursor, "IF EXISTS");
        if (!says_column && accept_range_change(cursor, alter, NY_DROP_RANGE)) return;
        alter->kind = NY_DROP_COLUMN;
        alter->text = ny_take_name(cursor, "a column name");
    } else if (ny_accept(cursor, "CHANGE")) {
        ny_column_clause *change = take_altered_column(cursor, alter);
        *change = ny_take_column(cursor);
    } else if (ny_accept(cursor, "ALTER")) {
        take_column_change(cursor, alter);
    } else if (ny_accept(cursor, "RENAME")) {
        take_rename(cursor, alter);
    } else if (ny_accept(cursor, "SET COLUMN STATS")) {
        statement->kind = NY_SQL_NOTHING;
        ny_take_name(cursor, "a column name");
        take_properties(cursor, true);
    } else if (ny_accept(cursor, "SET")) {
        take_setting(cursor, alter);
    } else if (ny_accept(cursor, "UNSET TBLPROPERTIES")) {
        ny_accept(cursor, "IF EXISTS");
        alter->kind = NY_SET_PROPERTY;
        alter->properties = take_properties(cursor, false);
    } else if (ny_at(cursor, "REPLACE")) {
        ny_refuse(cursor, NY_NOT_SUPPORTED, "REPLACE COLUMNS is not supported; use ADD COLUMN and DROP COLUMN");
    } else {
        ny_expected(cursor, "ADD, DROP, ALTER, CHANGE, RENAME, SET or UNSET TBLPROPERTIES");
    }
}

static const char *take_comment(ny_sql_cursor *cursor) {
    ny_expect(cursor, "IS");
    return ny_accept(cursor, "NULL") ? "" : ny_take_string(cursor, "a comment in quotes");
}

void ny_parse_comment_on(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_alter_clause *alter = &statement->alter;
    statement->kind = NY_SQL_ALTER_TABLE;
    if (ny_accept(cursor, "TABLE")) {
        statement->name = ny_take_table_name(cursor);
        alter->kind = NY_SET_COMMENT;
        alter->text = take_comment(cursor);
        return;
    }
    if (ny_accept_any(cursor, "DATABASE SCHEMA")) {
        statement->kind = NY_SQL_COMMENT_ON_DATABASE;
        statement->name.database = ny_take_name(cursor, "a database name");
        alter->text = take_comment(cursor);
        return;
    }
    if (!ny_accept(cursor, "COLUMN")) ny_expected(cursor, "DATABASE, TABLE or COLUMN");
    statement->name = (ny_table_name){cursor->database, ny_take_name(cursor, "a table name")};
    ny_expect(cursor, ".");
    alter->kind = NY_ALTER_COLUMN;
    alter->text = ny_take_name(cursor, "a column name");
    if (ny_accept(cursor, ".")) {
        statement->name = (ny_table_name){statement->name.table, alter->text};
        alter->text = ny_take_name(cursor, "a column name");
    }
    const char *comment = take_comment(cursor);
    NY_LIST_ADD(cursor->arena, alter->columns)->column.comment = comment;
}
