#include "sql/statement/type_name.h"

#include "sql/statement/grammar.h"

enum { DECIMAL_PRECISION_DEFAULT = 9, DECIMAL_PRECISION_MAX = 38, MICROSECOND_DIGITS = 6 };

/* REAL is Impala's and INT8 is PostgreSQL's: the wider reading. */
static const struct {
    const char *words;
    ny_type_kind kind;
} spellings[] = {
    {"TINYINT", NY_INT8},
    {"SMALLINT", NY_INT16},
    {"INT", NY_INT32},
    {"BIGINT", NY_INT64},
    {"BOOLEAN", NY_BOOL},
    {"FLOAT", NY_FLOAT},
    {"DOUBLE", NY_DOUBLE},
    {"STRING", NY_STRING},
    {"VARCHAR", NY_VARCHAR},
    {"BINARY", NY_BINARY},
    {"DATE", NY_DATE},
    {"TIMESTAMP", NY_UNIXTIME_MICROS},
    {"DECIMAL", NY_DECIMAL128},
    {"INT1", NY_INT8},
    {"INT2", NY_INT16},
    {"INT16", NY_INT16},
    {"INTEGER", NY_INT32},
    {"INT4", NY_INT32},
    {"INT32", NY_INT32},
    {"INT8", NY_INT64},
    {"INT64", NY_INT64},
    {"BOOL", NY_BOOL},
    {"FLOAT4", NY_FLOAT},
    {"REAL", NY_DOUBLE},
    {"FLOAT8", NY_DOUBLE},
    {"TEXT", NY_STRING},
    {"CHARACTER VARYING", NY_VARCHAR},
    {"BLOB", NY_BINARY},
    {"BYTEA", NY_BINARY},
    {"VARBINARY", NY_BINARY},
    {"DATETIME", NY_UNIXTIME_MICROS},
    {"TIMESTAMPTZ", NY_UNIXTIME_MICROS},
    {"UNIXTIME_MICROS", NY_UNIXTIME_MICROS},
    {"NUMERIC", NY_DECIMAL128},
};

static uint32_t take_bounded(ny_sql_cursor *cursor, const char *what, uint32_t min, uint32_t max) {
    ny_sql_cursor ahead = *cursor;
    uint32_t number = ny_take_count(&ahead, what);
    if (ahead.failed || (number >= min && number <= max)) *cursor = ahead;
    else ny_refuse(cursor, NY_INVALID_ARGUMENT, "%s must be from %u to %u here", what, min, max);
    return cursor->failed ? min : number;
}

static ny_type take_decimal(ny_sql_cursor *cursor) {
    if (!ny_accept(cursor, "(")) return ny_type_decimal(DECIMAL_PRECISION_DEFAULT, 0);
    uint32_t precision = take_bounded(cursor, "a precision", 1, DECIMAL_PRECISION_MAX);
    uint32_t scale = ny_accept(cursor, ",") ? take_bounded(cursor, "a scale", 0, precision) : 0;
    ny_expect(cursor, ")");
    return ny_type_decimal(precision, scale);
}

static ny_type take_varchar(ny_sql_cursor *cursor) {
    if (!ny_accept(cursor, "(")) return (ny_type){.kind = NY_STRING};
    uint32_t length = take_bounded(cursor, "a length", 1, UINT16_MAX);
    ny_expect(cursor, ")");
    return (ny_type){.kind = NY_VARCHAR, .length = (uint16_t)length};
}

static void skip_timestamp_words(ny_sql_cursor *cursor) {
    if (ny_accept(cursor, "(")) {
        take_bounded(cursor, "a precision", 0, MICROSECOND_DIGITS);
        ny_expect(cursor, ")");
    }
    if (!ny_accept(cursor, "WITH TIME ZONE")) ny_accept(cursor, "WITHOUT TIME ZONE");
}

ny_type ny_take_type(ny_sql_cursor *cursor) {
    for (size_t i = 0; i < NY_COUNT(spellings); i++) {
        if (!ny_accept(cursor, spellings[i].words)) continue;
        ny_type_kind kind = spellings[i].kind;
        if (kind == NY_DECIMAL128) return take_decimal(cursor);
        if (kind == NY_VARCHAR) return take_varchar(cursor);
        if (kind == NY_DOUBLE) ny_accept(cursor, "PRECISION");
        if (kind == NY_UNIXTIME_MICROS) skip_timestamp_words(cursor);
        return (ny_type){.kind = kind};
    }
    if (ny_at_any(cursor, "CHAR CHARACTER ARRAY MAP STRUCT UUID JSON JSONB TIME INTERVAL"))
        ny_refuse(cursor, NY_NOT_SUPPORTED, "columns of type %.*s are not supported; store the text as STRING",
                  (int)cursor->token.size, cursor->source.bytes.data + cursor->token.offset);
    ny_expected(cursor, "a type (BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p,s), STRING, "
                        "VARCHAR(n), BINARY, DATE or TIMESTAMP)");
    return (ny_type){.kind = NY_STRING};
}

ny_code ny_type_name_parse(const char *text, ny_type *out, ny_status *status) {
    ny_sql_cursor cursor = ny_sql_cursor_start((ny_sql_text){ny_slice_of(text), {1, 1}}, NULL, NULL, status);
    *out = ny_take_type(&cursor);
    if (!cursor.failed && cursor.token.size == 0) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "'%s' is not a type; the types are BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, "
                   "DECIMAL(p,s) with p up to 38, STRING, VARCHAR(n), BINARY, DATE and TIMESTAMP",
                   text);
}
