/* A column's definition. */
#include "column/format.h"
#include "sql/statement/grammar.h"

static ny_encoding_hint take_encoding(ny_sql_cursor *cursor) {
    for (ny_encoding_hint hint = NY_ENCODING_AUTO; hint <= NY_ENCODING_BIT_SHUFFLE; hint++)
        if (ny_encoding_name(hint) && ny_accept(cursor, ny_encoding_name(hint))) return hint;
    ny_expected(cursor, "AUTO_ENCODING, PLAIN_ENCODING, RLE, DICT_ENCODING, BIT_SHUFFLE or PREFIX_ENCODING");
    return NY_ENCODING_AUTO;
}

static ny_compression_hint take_compression(ny_sql_cursor *cursor) {
    for (ny_compression_hint hint = NY_COMPRESSION_DEFAULT; hint <= NY_COMPRESSION_ZLIB; hint++)
        if (ny_accept(cursor, ny_compression_name(hint))) return hint;
    ny_expected(cursor, "DEFAULT_COMPRESSION, NO_COMPRESSION, SNAPPY, LZ4 or ZLIB");
    return NY_COMPRESSION_DEFAULT;
}

/* A default is evaluated once, so one of these would silently freeze the moment of CREATE TABLE. */
static void refuse_changing_default(ny_sql_cursor *cursor, ny_sql_span value) {
    static const char changing[] = "NOW TODAY CURRENT_TIMESTAMP CURRENT_DATE CURRENT_TIME LOCALTIMESTAMP LOCALTIME "
                                   "CURRENT_LOCALTIMESTAMP GET_CURRENT_TIMESTAMP TRANSACTION_TIMESTAMP RANDOM UUID "
                                   "UUIDV4 UUIDV7 GEN_RANDOM_UUID NEXTVAL SELECT FROM";
    for (ny_sql_cursor inside = ny_sql_cursor_within(cursor, value); !ny_at_end(&inside);
         ny_sql_cursor_advance(&inside)) {
        if (!ny_at_any(&inside, changing)) continue;
        cursor->token = inside.token;
        ny_refuse(cursor, NY_NOT_SUPPORTED, "a default must be a constant; give a value that changes in each INSERT");
        return;
    }
}

static ny_sql_span take_default(ny_sql_cursor *cursor) {
    size_t start = cursor->token.offset;
    if (!ny_accept(cursor, "NULL"))
        ny_take_until(cursor, "a constant",
                      ", PRIMARY NON NOT NULL DEFAULT COMMENT BLOCK_SIZE ENCODING COMPRESSION UNIQUE CHECK REFERENCES");
    ny_sql_span value = ny_sql_span_since(cursor, start);
    refuse_changing_default(cursor, value);
    return value;
}

bool ny_accept_key_words(ny_sql_cursor *cursor, bool *non_unique) {
    bool says_non_unique = ny_accept(cursor, "NON UNIQUE");
    if (!says_non_unique && !ny_at(cursor, "PRIMARY")) return false;
    ny_expect(cursor, "PRIMARY KEY");
    *non_unique = says_non_unique;
    return true;
}

/* Accepts an attribute's keywords, unless an earlier one has settled it. */
static bool accept_once(ny_sql_cursor *cursor, const char *words, bool settled) {
    if (settled && ny_at(cursor, words))
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "%s repeats or contradicts an earlier attribute", words);
    return ny_accept(cursor, words);
}

static bool accept_hint(ny_sql_cursor *cursor, ny_column_clause *out) {
    if (accept_once(cursor, "ENCODING", out->says_encoding)) {
        out->says_encoding = true;
        out->column.encoding = take_encoding(cursor);
    } else if (accept_once(cursor, "COMPRESSION", out->says_compression)) {
        out->says_compression = true;
        out->column.compression = take_compression(cursor);
    } else if (accept_once(cursor, "BLOCK_SIZE", out->says_block_size)) {
        out->says_block_size = true;
        out->column.block_size = (int32_t)ny_take_count(cursor, "a size in bytes");
    } else {
        return false;
    }
    return true;
}

void ny_take_column_attributes(ny_sql_cursor *cursor, ny_column_clause *out) {
    for (;;) {
        bool nulls_settled = out->says_null || out->says_not_null;
        if (accept_once(cursor, "NOT NULL", nulls_settled)) out->says_not_null = true;
        else if (accept_once(cursor, "NULL", nulls_settled)) out->says_null = true;
        else if (accept_once(cursor, "DEFAULT", !ny_sql_span_is_empty(out->default_value)))
            out->default_value = take_default(cursor);
        else if (accept_once(cursor, "COMMENT", out->column.comment != NULL))
            out->column.comment = ny_take_string(cursor, "a comment in quotes");
        else if (!out->says_key && ny_accept_key_words(cursor, &out->says_non_unique)) out->says_key = true;
        else if (!accept_hint(cursor, out)) break;
    }
    if (ny_at_any(cursor, "UNIQUE CHECK REFERENCES CONSTRAINT"))
        ny_refuse(cursor, NY_NOT_SUPPORTED, "the only constraints are PRIMARY KEY and NOT NULL");
    if (ny_at_any(cursor, "AUTO_INCREMENT AUTOINCREMENT GENERATED"))
        ny_refuse(cursor, NY_NOT_SUPPORTED,
                  "generated columns are not supported; a NON UNIQUE PRIMARY KEY numbers the rows by itself");
    out->column.nullable = !out->says_not_null;
}

ny_column_clause ny_take_column(ny_sql_cursor *cursor) {
    ny_column_clause clause = {.column.name = ny_take_name(cursor, "a column name")};
    clause.column.type = ny_take_type(cursor);
    ny_take_column_attributes(cursor, &clause);
    return clause;
}
