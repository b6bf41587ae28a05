/* PostgreSQL's types, and which of them stands for each of the engine's. */
#pragma once

#include "sql/duckdb/engine.h"

typedef enum {
    NY_PG_TEXT,
    NY_PG_VARCHAR,
    NY_PG_BPCHAR,
    NY_PG_NAME,
    NY_PG_CHAR,
    NY_PG_BOOL,
    NY_PG_INT2,
    NY_PG_INT4,
    NY_PG_INT8,
    NY_PG_OID,
    NY_PG_FLOAT4,
    NY_PG_FLOAT8,
    NY_PG_NUMERIC,
    NY_PG_BYTEA,
    NY_PG_DATE,
    NY_PG_TIMESTAMP,
    NY_PG_TIMESTAMPTZ,
    NY_PG_TIME,
    NY_PG_INTERVAL,
    NY_PG_UUID,
    NY_PG_JSON,
    NY_PG_JSONB,
    NY_PG_KIND_COUNT,
} ny_pg_kind;

typedef struct {
    uint32_t oid, array_oid;
    const char *name, *sql_name; /* int4, integer */
    int16_t size;                /* -1 if it varies. */
    char category;
    ny_type_kind stored;     /* What a parameter of it is passed as. */
    const char *engine_name; /* The engine's type for it. */
} ny_pg_kind_facts;
const ny_pg_kind_facts *ny_pg_facts(ny_pg_kind kind);

typedef struct {
    ny_pg_kind kind;
    bool is_array; /* Of one dimension. */
} ny_pg_type;
uint32_t ny_pg_type_oid(ny_pg_type type);
bool ny_pg_type_find(uint32_t oid, ny_pg_type *out);

/* What no type of PostgreSQL's holds is text, or json if it is nested. */
ny_pg_type ny_pg_type_of_result(const ny_result_column *column);
ny_pg_kind ny_pg_kind_of_stored(ny_type type);
int32_t ny_pg_modifier(ny_type type); /* The length or the digits as PostgreSQL packs them, or -1. */

/* PostgreSQL counts from the year 2000, and has infinities at the ends of each type's range. */
enum { NY_PG_EPOCH_DAYS = 10957 };
#define NY_PG_DAY_MICROS INT64_C(86400000000)
#define NY_PG_EPOCH_MICROS ((ny_int128)NY_PG_EPOCH_DAYS * NY_PG_DAY_MICROS)
