#include "pgwire/values/type.h"

#include "base/ascii.h"

enum { MODIFIER_BASE = 4 };

static const ny_pg_kind_facts kinds[NY_PG_KIND_COUNT] = {
    [NY_PG_TEXT] = {25, 1009, "text", "text", -1, 'S', NY_STRING, "VARCHAR"},
    [NY_PG_VARCHAR] = {1043, 1015, "varchar", "character varying", -1, 'S', NY_STRING, "VARCHAR"},
    [NY_PG_BPCHAR] = {1042, 1014, "bpchar", "character", -1, 'S', NY_STRING, "VARCHAR"},
    [NY_PG_NAME] = {19, 1003, "name", "name", 257, 'S', NY_STRING, "VARCHAR"},
    [NY_PG_CHAR] = {18, 1002, "char", "\"char\"", 1, 'Z', NY_STRING, "VARCHAR"},
    [NY_PG_BOOL] = {16, 1000, "bool", "boolean", 1, 'B', NY_BOOL, "BOOLEAN"},
    [NY_PG_INT2] = {21, 1005, "int2", "smallint", 2, 'N', NY_INT16, "SMALLINT"},
    [NY_PG_INT4] = {23, 1007, "int4", "integer", 4, 'N', NY_INT32, "INTEGER"},
    [NY_PG_INT8] = {20, 1016, "int8", "bigint", 8, 'N', NY_INT64, "BIGINT"},
    [NY_PG_OID] = {26, 1028, "oid", "oid", 4, 'N', NY_INT64, "BIGINT"},
    [NY_PG_FLOAT4] = {700, 1021, "float4", "real", 4, 'N', NY_FLOAT, "FLOAT"},
    [NY_PG_FLOAT8] = {701, 1022, "float8", "double precision", 8, 'N', NY_DOUBLE, "DOUBLE"},
    [NY_PG_NUMERIC] = {1700, 1231, "numeric", "numeric", -1, 'N', NY_DECIMAL32, "DECIMAL"},
    [NY_PG_BYTEA] = {17, 1001, "bytea", "bytea", -1, 'U', NY_BINARY, "BLOB"},
    [NY_PG_DATE] = {1082, 1182, "date", "date", 4, 'D', NY_DATE, "DATE"},
    [NY_PG_TIMESTAMP] = {1114, 1115, "timestamp", "timestamp without time zone", 8, 'D', NY_UNIXTIME_MICROS,
                         "TIMESTAMP"},
    [NY_PG_TIMESTAMPTZ] = {1184, 1185, "timestamptz", "timestamp with time zone", 8, 'D', NY_UNIXTIME_MICROS,
                           "TIMESTAMP"},
    [NY_PG_TIME] = {1083, 1183, "time", "time without time zone", 8, 'D', NY_STRING, "TIME"},
    [NY_PG_INTERVAL] = {1186, 1187, "interval", "interval", 16, 'T', NY_STRING, "INTERVAL"},
    [NY_PG_UUID] = {2950, 2951, "uuid", "uuid", 16, 'U', NY_STRING, "UUID"},
    [NY_PG_JSON] = {114, 199, "json", "json", -1, 'U', NY_STRING, "JSON"},
    [NY_PG_JSONB] = {3802, 3807, "jsonb", "jsonb", -1, 'U', NY_STRING, "JSON"},
};

/* By the start of the engine's name, so that TIMESTAMP covers its precisions and DECIMAL its digits. */
static const struct {
    const char *prefix;
    ny_pg_kind kind;
} engine_types[] = {
    {"BOOLEAN", NY_PG_BOOL},      {"TINYINT", NY_PG_INT2},     {"UTINYINT", NY_PG_INT2},
    {"SMALLINT", NY_PG_INT2},     {"USMALLINT", NY_PG_INT4},   {"INTEGER", NY_PG_INT4},
    {"UINTEGER", NY_PG_INT8},     {"BIGINT", NY_PG_INT8},      {"UBIGINT", NY_PG_NUMERIC},
    {"HUGEINT", NY_PG_NUMERIC},   {"UHUGEINT", NY_PG_NUMERIC}, {"BIGNUM", NY_PG_NUMERIC},
    {"DECIMAL", NY_PG_NUMERIC},   {"FLOAT", NY_PG_FLOAT4},     {"DOUBLE", NY_PG_FLOAT8},
    {"BLOB", NY_PG_BYTEA},        {"DATE", NY_PG_DATE},        {"TIMESTAMP", NY_PG_TIMESTAMPTZ},
    {"TIME WITH", NY_PG_TEXT},    {"TIME_NS", NY_PG_TEXT},     {"TIME", NY_PG_TIME},
    {"INTERVAL", NY_PG_INTERVAL}, {"UUID", NY_PG_UUID},        {"VARCHAR", NY_PG_TEXT},
};

const ny_pg_kind_facts *ny_pg_facts(ny_pg_kind kind) {
    return &kinds[kind];
}

uint32_t ny_pg_type_oid(ny_pg_type type) {
    return type.is_array ? kinds[type.kind].array_oid : kinds[type.kind].oid;
}

bool ny_pg_type_find(uint32_t oid, ny_pg_type *out) {
    for (ny_pg_kind kind = 0; kind < NY_PG_KIND_COUNT; kind++) {
        if (kinds[kind].oid != oid && kinds[kind].array_oid != oid) continue;
        *out = (ny_pg_type){kind, kinds[kind].array_oid == oid};
        return true;
    }
    return false;
}

ny_pg_type ny_pg_type_of_result(const ny_result_column *column) {
    bool is_nested = column->show == NY_SHOW_NESTED;
    const char *bracket = strchr(column->type_name, '[');
    bool is_flat_list = is_nested && bracket && !strchr(bracket + 1, '[');
    for (size_t i = 0; i < NY_COUNT(engine_types) && is_nested == is_flat_list; i++)
        if (ny_text_starts_with(ny_slice_of(column->type_name), engine_types[i].prefix))
            return (ny_pg_type){engine_types[i].kind, is_flat_list};
    return (ny_pg_type){is_nested ? NY_PG_JSON : NY_PG_TEXT, false};
}

ny_pg_kind ny_pg_kind_of_stored(ny_type type) {
    switch (type.kind) {
    case NY_BOOL: return NY_PG_BOOL;
    case NY_INT8:
    case NY_INT16: return NY_PG_INT2;
    case NY_INT32: return NY_PG_INT4;
    case NY_INT64: return NY_PG_INT8;
    case NY_FLOAT: return NY_PG_FLOAT4;
    case NY_DOUBLE: return NY_PG_FLOAT8;
    case NY_BINARY: return NY_PG_BYTEA;
    case NY_DATE: return NY_PG_DATE;
    case NY_UNIXTIME_MICROS: return NY_PG_TIMESTAMPTZ;
    case NY_VARCHAR: return NY_PG_VARCHAR;
    default: return ny_type_is_decimal(type) ? NY_PG_NUMERIC : NY_PG_TEXT;
    }
}

int32_t ny_pg_modifier(ny_type type) {
    if (type.kind == NY_VARCHAR) return type.length + MODIFIER_BASE;
    return ny_type_is_decimal(type) ? (type.precision << 16 | type.scale) + MODIFIER_BASE : -1;
}
