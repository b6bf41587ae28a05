#include "pgwire/catalog/definitions.h"
#include "pgwire/catalog/sql_parts.h"
#include "pgwire/settings.h"

#define LOOK_UP(relation) "(SELECT any_value(_v) FROM " relation " WHERE _k = $1)"
#define ALIAS(relation, column)                                                                                        \
    "(SELECT min(" column ") FROM " relation " WHERE _k = lower(replace($1::VARCHAR, '\"', '')))"
#define CLASS_OID ALIAS("_pg_class_aliases", "_oid")
#define SIZE "(SELECT any_value(_v) FROM _pg_sizes WHERE _k = " CLASS_OID ")"
#define NO_TEXT "NULL::VARCHAR"

/* clang-format off */
static const ny_pg_function functions[] = {
    {"current_user", 0, 0, "@user", NY_PG_MAY_BE_BARE},
    {"current_role", 0, 0, "@user", NY_PG_MAY_BE_BARE},
    {"session_user", 0, 0, "@user", NY_PG_MAY_BE_BARE},
    {"current_schema", 0, 0, "@schema", NY_PG_MAY_BE_BARE},
    {"current_catalog", 0, 0, "'" NY_PG_DATABASE "'", NY_PG_MAY_BE_BARE},
    {"current_database", 0, 0, "'" NY_PG_DATABASE "'", NY_PG_EXPANDED},
    {"current_schemas", 1, 1, "if($1, ['pg_catalog', @schema], [@schema])", NY_PG_EXPANDED},
    {"current_setting", 1, 2, "(SELECT any_value(_v) FROM _pg_setting_values WHERE _k = lower($1))", NY_PG_EXPANDED},
    /* A query cannot change the connection, so this takes only what changes nothing. */
    {"set_config", 3, 3,
     "SELECT CASE WHEN lower($1) IN ('jit', 'extra_float_digits', 'client_min_messages', 'lock_timeout') OR $2 = "
     "any_value(_v) THEN $2::VARCHAR ELSE error('set_config cannot change ' || $1 || '; use SET') END "
     "FROM _pg_setting_values WHERE _k = lower($1)", NY_PG_EXPANDED},
    {"pg_advisory_unlock_all", 0, 0, "''", NY_PG_EXPANDED}, /* None can be taken. */
    {"version", 0, 0, "'PostgreSQL " NY_PG_VERSION " (Nyala " NY_VERSION ")'", NY_PG_EXPANDED},
    {"pg_backend_pid", 0, 0, "@process", NY_PG_EXPANDED},
    {"pg_is_in_recovery", 0, 0, "false", NY_PG_EXPANDED},
    {"pg_my_temp_schema", 0, 0, "0", NY_PG_EXPANDED},
    {"pg_is_other_temp_schema", 1, 1, "false", NY_PG_EXPANDED},
    {"pg_encoding_to_char", 1, 1, "'UTF8'", NY_PG_EXPANDED},

    {"pg_get_userbyid", 1, 1, LOOK_UP("_pg_role_names"), NY_PG_EXPANDED},
    {"pg_table_is_visible", 1, 1, LOOK_UP("_pg_schemas_of") " = @schema", NY_PG_EXPANDED},
    {"pg_type_is_visible", 1, 1, "$1 IS NOT NULL", NY_PG_EXPANDED},
    {"pg_function_is_visible", 1, 1, "$1 IS NOT NULL", NY_PG_EXPANDED},
    {"pg_collation_is_visible", 1, 1, "$1 IS NOT NULL", NY_PG_EXPANDED},
    {"obj_description", 1, 2, LOOK_UP("_pg_table_notes"), NY_PG_EXPANDED},
    {"col_description", 2, 2, "(SELECT any_value(_v) FROM _pg_notes WHERE _k = $1 AND _n = $2)", NY_PG_EXPANDED},
    {"shobj_description", 2, 2, NO_TEXT, NY_PG_EXPANDED},
    {"format_type", 2, 2,
     LOOK_UP("_pg_type_names") " || CASE WHEN $1 = 1043 AND $2 > 4 THEN '(' || ($2 - 4) || ')' "
     "WHEN $1 = 1700 AND $2 > 4 THEN '(' || ($2 - 4) // 65536 || ',' || ($2 - 4) % 65536 || ')' ELSE '' END",
     NY_PG_EXPANDED},
    {"pg_get_expr", 2, 3, "$1", NY_PG_EXPANDED},
    {"pg_get_constraintdef", 1, 2, LOOK_UP("_pg_key_texts"), NY_PG_EXPANDED},
    {"pg_get_indexdef", 1, 3, LOOK_UP("_pg_index_texts") "[coalesce($2, 0) + 1]", NY_PG_EXPANDED},
    {"pg_get_viewdef", 1, 2, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_triggerdef", 1, 2, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_ruledef", 1, 2, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_partkeydef", 1, 1, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_serial_sequence", 2, 2, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_statisticsobjdef_columns", 1, 1, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_function_result", 1, 1, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_function_arguments", 1, 1, NO_TEXT, NY_PG_EXPANDED},
    {"pg_get_function_identity_arguments", 1, 1, NO_TEXT, NY_PG_EXPANDED},
    {"pg_tablespace_location", 1, 1, "''", NY_PG_EXPANDED},
    {"pg_relation_is_publishable", 1, 1, "false", NY_PG_EXPANDED},
    {"pg_get_keywords", 0, 0, "SELECT unnest(['pivot', 'qualify', 'summarize', 'unpivot', 'upsert']) AS word",
     NY_PG_EXPANDED},
    {"to_regclass", 1, 1, CLASS_OID, NY_PG_EXPANDED},
    {"to_regtype", 1, 1, ALIAS("_pg_type_aliases", "_oid"), NY_PG_EXPANDED},
    {"to_regnamespace", 1, 1, ALIAS("_pg_schema_aliases", "_oid"), NY_PG_EXPANDED},

    /* Tools ask these of what is listed, and that is only what the user may use in some way. */
    {"has_database_privilege", 2, 3, "true", NY_PG_EXPANDED},
    {"has_schema_privilege", 2, 3, "true", NY_PG_EXPANDED},
    {"has_table_privilege", 2, 3, "true", NY_PG_EXPANDED},
    {"has_any_column_privilege", 2, 3, "true", NY_PG_EXPANDED},
    {"has_column_privilege", 3, 4, "true", NY_PG_EXPANDED},

    {"pg_table_size", 1, 1, SIZE, NY_PG_EXPANDED},
    {"pg_relation_size", 1, 1, SIZE, NY_PG_EXPANDED},
    {"pg_total_relation_size", 1, 1, SIZE, NY_PG_EXPANDED},
    {"pg_indexes_size", 1, 1, "0::BIGINT", NY_PG_EXPANDED},
    {"pg_database_size", 1, 1, "SELECT coalesce(sum(_v), 0)::BIGINT FROM _pg_sizes", NY_PG_EXPANDED},
    {"pg_size_pretty", 1, 1, "format_bytes($1::BIGINT)", NY_PG_EXPANDED},

    {"quote_ident", 1, 1, QUOTED("$1"), NY_PG_EXPANDED},
    {"array_upper", 2, 2, "nullif(len($1), 0)", NY_PG_EXPANDED},
    {"array_lower", 2, 2, "if(len($1) > 0, 1, NULL)", NY_PG_EXPANDED},
    {"_pg_expandarray", 1, 1, "unnest(list_transform($1, lambda _x, _n: {'x': _x, 'n': _n}))", NY_PG_EXPANDED},
    {"json_build_object", 0, 0, "json_object", NY_PG_RENAMED},
};

static const ny_pg_alias_type alias_types[] = {
    {"regclass", CLASS_OID, ALIAS("_pg_class_aliases", "_name")},
    {"regtype", ALIAS("_pg_type_aliases", "_oid"), ALIAS("_pg_type_aliases", "_name")},
    {"regnamespace", ALIAS("_pg_schema_aliases", "_oid"), ALIAS("_pg_schema_aliases", "_name")},
    {"regproc", "replace($1::VARCHAR, 'pg_catalog.', '')", "$1::VARCHAR"}, /* pg_type has such names as text. */
    {"name", "$1::VARCHAR", "$1::VARCHAR"},
};
/* clang-format on */

const ny_pg_function *ny_pg_functions(size_t *count) {
    *count = NY_COUNT(functions);
    return functions;
}

const ny_pg_alias_type *ny_pg_alias_types(size_t *count) {
    *count = NY_COUNT(alias_types);
    return alias_types;
}
