/* The catalog's relations and functions, as SQL for the engine. In it, @name is one of the facts (facts.h), and a
 * relation may use those before it. */
#pragma once

#include "base/common.h"

typedef struct {
    const char *name; /* Those of information_schema start with NY_PG_STANDARD_PREFIX, and helpers with "_pg_". */
    const char *query;
    /* Instead, for one that is always empty: names of BIGINT columns, or with :t, :b, :l or :a of text, booleans,
     * lists of integers and lists of text. */
    const char *columns;
} ny_pg_relation;
#define NY_PG_STANDARD_PREFIX "_information_"
enum { NY_PG_RELATIONS_MAX = 128 };
const ny_pg_relation *ny_pg_relations(size_t *count);

enum { NY_PG_ARGUMENTS_MAX = 4 };
typedef enum { NY_PG_EXPANDED, NY_PG_MAY_BE_BARE, NY_PG_RENAMED } ny_pg_calling;
typedef struct {
    const char *name;
    uint8_t arguments_min, arguments_max;
    const char *body; /* With $1 to $4; or, with NY_PG_RENAMED, the engine's name for it. */
    ny_pg_calling calling;
} ny_pg_function;
const ny_pg_function *ny_pg_functions(size_t *count);

/* A cast to regclass or its kin, which turns a name into its OID or an OID into its name. */
typedef struct {
    const char *type, *to_oid, *to_name;
} ny_pg_alias_type;
const ny_pg_alias_type *ny_pg_alias_types(size_t *count);
