#include "pgwire/catalog/definitions.h"
#include "pgwire/catalog/sql_parts.h"
#include "pgwire/settings.h"

#define ROWS_OF(facts, fields) "SELECT unnest(from_json(@" facts ", '[{" fields "}]'), max_depth := 2)"
#define NUMBER(name) "\"" name "\":\"BIGINT\","
#define TEXT(name) "\"" name "\":\"VARCHAR\","
#define NAME "\"name\":\"VARCHAR\""
#define STANDARD(name) NY_PG_STANDARD_PREFIX name
#define DATABASE "'" NY_PG_DATABASE "'"
#define NO_LIST "NULL::VARCHAR[]"
#define KEYED "FROM _pg_tables WHERE len(keys) > 0"
#define KEY_NUMBERS "range(1, len(keys) + 1)::SMALLINT[]"
#define KEY_TEXT "'(' || array_to_string(keys, ', ') || ')'"
#define INDEX_TEXT                                                                                                     \
    "'CREATE UNIQUE INDEX ' || " QUOTED("name || '_pkey'") " || ' ON ' || " QUOTED("nsp") " || '.' || " QUOTED(        \
        "name") " || ' USING btree ' || " KEY_TEXT
#define TABLE_IN_STANDARD DATABASE " AS table_catalog, t.nsp AS table_schema, t.name AS table_name"
#define KEY_IN_STANDARD                                                                                                \
    DATABASE " AS constraint_catalog, t.nsp AS constraint_schema, t.name || '_pkey' AS constraint_name, "

/* clang-format off */

/* A table's primary key has the next OID as its index, and the one after that as its constraint. */
static const ny_pg_relation relations[] = {
    {"_pg_schemas", ROWS_OF("schemas", NUMBER("oid") NAME), NULL},
    {"_pg_tables", ROWS_OF("tables", NUMBER("oid") TEXT("nsp") NUMBER("nspoid") TEXT("owner") TEXT("note")
                                     NUMBER("width") "\"keys\":[\"VARCHAR\"]," NAME), NULL},
    {"_pg_columns", ROWS_OF("columns", NUMBER("rel") NUMBER("num") NUMBER("typ") NUMBER("mod") NUMBER("required")
                                       NUMBER("keyed") TEXT("initial") TEXT("note") NAME), NULL},
    {"_pg_types", ROWS_OF("types", NUMBER("oid") TEXT("spelled") NUMBER("size") TEXT("category") NUMBER("element")
                                   NUMBER("arrayed") NAME), NULL},
    {"_pg_sizes", ROWS_OF("sizes", NUMBER("_k") "\"_v\":\"BIGINT\""), NULL},
    {"pg_settings", ROWS_OF("settings", TEXT("setting") NAME), NULL},

    {"_pg_relations",
     "SELECT oid, name, nsp, nspoid, owner, 'r' AS kind, width, len(keys) > 0 AS indexed FROM _pg_tables "
     "UNION ALL SELECT oid + 1, name || '_pkey', nsp, nspoid, owner, 'i', len(keys), false " KEYED, NULL},
    {"pg_roles",
     "SELECT " ROLE_OID("name") " AS oid, name AS rolname, false AS rolsuper, true AS rolinherit, "
     "false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit, "
     "NULL::TIMESTAMP AS rolvaliduntil, false AS rolbypassrls, " NO_LIST " AS rolconfig "
     "FROM (SELECT @user AS name UNION SELECT " DATABASE " UNION SELECT owner FROM _pg_tables)", NULL},
    {"pg_user",
     "SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper FROM pg_roles", NULL},
    {"pg_database",
     "SELECT 5::BIGINT AS oid, " DATABASE " AS datname, " ROLE_OID(DATABASE) " AS datdba, 6 AS encoding, "
     "'c' AS datlocprovider, false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, "
     "1663::BIGINT AS dattablespace, 'C' AS datcollate, 'C' AS datctype, NULL::VARCHAR AS daticulocale, "
     NO_LIST " AS datacl", NULL},
    {"pg_tablespace",
     "SELECT 1663::BIGINT AS oid, 'pg_default' AS spcname, " ROLE_OID(DATABASE) " AS spcowner, "
     NO_LIST " AS spcacl, " NO_LIST " AS spcoptions", NULL},
    {"pg_namespace",
     "SELECT oid, name AS nspname, " ROLE_OID(DATABASE) " AS nspowner, " NO_LIST " AS nspacl FROM (FROM _pg_schemas "
     "UNION ALL VALUES (11, 'pg_catalog'), (13, 'information_schema'))", NULL},
    {"pg_am", "FROM (VALUES (2, 'nyala', 't'), (403, 'btree', 'i')) AS methods(oid, amname, amtype)", NULL},
    {"pg_class",
     "SELECT oid, name AS relname, nspoid AS relnamespace, 0 AS reltype, 0 AS reloftype, "
     ROLE_OID("owner") " AS relowner, if(kind = 'r', 2, 403) AS relam, 0 AS relfilenode, 0 AS reltablespace, "
     "0 AS relpages, -1::FLOAT AS reltuples, 0 AS reltoastrelid, indexed AS relhasindex, false AS relisshared, "
     "'p' AS relpersistence, kind AS relkind, width::SMALLINT AS relnatts, 0::SMALLINT AS relchecks, "
     "false AS relhasrules, false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity, "
     "false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident, false AS relispartition, "
     NO_LIST " AS relacl, " NO_LIST " AS reloptions, NULL::VARCHAR AS relpartbound FROM _pg_relations", NULL},
    {"pg_type",
     "SELECT oid, name AS typname, 11::BIGINT AS typnamespace, " ROLE_OID(DATABASE) " AS typowner, "
     "size::SMALLINT AS typlen, size BETWEEN 1 AND 8 AS typbyval, 'b' AS typtype, category AS typcategory, "
     "true AS typisdefined, ',' AS typdelim, 0 AS typrelid, element AS typelem, arrayed AS typarray, "
     "if(element = 0, name || 'in', 'array_in') AS typinput, if(element = 0, name || 'recv', 'array_recv') AS typreceive, "
     "'p' AS typstorage, false AS typnotnull, 0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation, "
     "NULL::VARCHAR AS typdefault, " NO_LIST " AS typacl FROM _pg_types", NULL},
    {"pg_attribute",
     "SELECT rel AS attrelid, c.name AS attname, typ AS atttypid, -1 AS attstattarget, size::SMALLINT AS attlen, "
     "num::SMALLINT AS attnum, 0 AS attndims, mod::INTEGER AS atttypmod, 'p' AS attstorage, '' AS attcompression, "
     "required = 1 AS attnotnull, initial IS NOT NULL AS atthasdef, '' AS attidentity, '' AS attgenerated, "
     "false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0 AS attcollation, " NO_LIST " AS attacl, "
     NO_LIST " AS attoptions, " NO_LIST " AS attfdwoptions FROM (FROM _pg_columns UNION ALL "
     "SELECT * REPLACE (rel + 1 AS rel, NULL AS initial) FROM _pg_columns WHERE keyed = 1) c "
     "JOIN _pg_types t ON t.oid = typ", NULL},
    {"pg_attrdef",
     "SELECT rel * 4096 + num AS oid, rel AS adrelid, num::SMALLINT AS adnum, initial AS adbin FROM _pg_columns "
     "WHERE initial IS NOT NULL", NULL},
    {"pg_description",
     "SELECT oid AS objoid, 1259::BIGINT AS classoid, 0 AS objsubid, note AS description FROM _pg_tables "
     "WHERE note <> '' UNION ALL SELECT rel, 1259, num::INTEGER, note FROM _pg_columns WHERE note <> ''", NULL},
    {"pg_index",
     "SELECT oid + 1 AS indexrelid, oid AS indrelid, len(keys)::SMALLINT AS indnatts, "
     "len(keys)::SMALLINT AS indnkeyatts, true AS indisunique, false AS indnullsnotdistinct, true AS indisprimary, "
     "false AS indisexclusion, true AS indimmediate, false AS indisclustered, true AS indisvalid, true AS indisready, "
     "true AS indislive, false AS indisreplident, " KEY_NUMBERS " AS indkey, repeat([0], len(keys)) AS indcollation, "
     "repeat([0], len(keys)) AS indclass, repeat([0], len(keys)) AS indoption, NULL::VARCHAR AS indexprs, "
     "NULL::VARCHAR AS indpred " KEYED, NULL},
    {"pg_constraint",
     "SELECT oid + 2 AS oid, name || '_pkey' AS conname, nspoid AS connamespace, 'p' AS contype, "
     "false AS condeferrable, false AS condeferred, true AS convalidated, oid AS conrelid, 0 AS contypid, "
     "oid + 1 AS conindid, 0 AS conparentid, 0 AS confrelid, ' ' AS confupdtype, ' ' AS confdeltype, "
     "' ' AS confmatchtype, true AS conislocal, 0 AS coninhcount, true AS connoinherit, " KEY_NUMBERS " AS conkey, "
     "NULL::SMALLINT[] AS confkey, NULL::VARCHAR AS conbin " KEYED, NULL},
    {"pg_tables",
     "SELECT nsp AS schemaname, name AS tablename, owner AS tableowner, NULL::VARCHAR AS tablespace, "
     "len(keys) > 0 AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity FROM _pg_tables", NULL},
    {"pg_indexes",
     "SELECT nsp AS schemaname, name AS tablename, name || '_pkey' AS indexname, NULL::VARCHAR AS tablespace, "
     INDEX_TEXT " AS indexdef " KEYED, NULL},

    /* What the functions look up. Their arguments cannot mean these columns. */
    {"_pg_role_names", "SELECT oid AS _k, rolname AS _v FROM pg_roles", NULL},
    {"_pg_schemas_of", "SELECT oid AS _k, nsp AS _v FROM _pg_relations", NULL},
    {"_pg_notes", "SELECT objoid AS _k, objsubid AS _n, description AS _v FROM pg_description", NULL},
    {"_pg_table_notes", "SELECT oid AS _k, nullif(note, '') AS _v FROM _pg_tables", NULL},
    {"_pg_key_texts", "SELECT oid + 2 AS _k, 'PRIMARY KEY ' || " KEY_TEXT " AS _v " KEYED, NULL},
    {"_pg_index_texts", "SELECT oid + 1 AS _k, [" INDEX_TEXT "] || keys AS _v " KEYED, NULL},
    {"_pg_setting_values", "SELECT lower(name) AS _k, setting AS _v FROM pg_settings", NULL},
    {"_pg_type_names", "SELECT oid AS _k, spelled AS _v FROM _pg_types", NULL},
    {"_pg_type_aliases",
     "SELECT unnest([oid::VARCHAR, name, spelled]) AS _k, oid AS _oid, spelled AS _name FROM _pg_types", NULL},
    {"_pg_schema_aliases",
     "SELECT unnest([oid::VARCHAR, lower(nspname)]) AS _k, oid AS _oid, nspname AS _name FROM pg_namespace", NULL},
    {"_pg_class_aliases",
     "SELECT unnest([oid::VARCHAR, lower(nsp || '.' || name), if(is_near, lower(name), NULL), "
     "if(nsp = 'default' AND 'public' NOT IN (SELECT lower(name) FROM _pg_schemas), 'public.' || lower(name), NULL)]) "
     "AS _k, oid AS _oid, "
     "if(is_near, '', " QUOTED("nsp") " || '.') || " QUOTED("name") " AS _name FROM (SELECT oid, name, nsp, "
     "nsp = @schema AS is_near FROM _pg_relations UNION ALL SELECT *, 'pg_catalog', true FROM (VALUES "
     "(1247, 'pg_type'), (1249, 'pg_attribute'), (1255, 'pg_proc'), (1259, 'pg_class'), (1262, 'pg_database'), "
     "(2606, 'pg_constraint'), (2615, 'pg_namespace')))", NULL},

    {STANDARD("schemata"),
     "SELECT " DATABASE " AS catalog_name, nspname AS schema_name, " DATABASE " AS schema_owner FROM pg_namespace", NULL},
    {STANDARD("tables"),
     "SELECT " TABLE_IN_STANDARD ", 'BASE TABLE' AS table_type, 'YES' AS is_insertable_into, 'NO' AS is_typed "
     "FROM _pg_tables t", NULL},
    {STANDARD("columns"),
     "SELECT " TABLE_IN_STANDARD ", c.name AS column_name, num::INTEGER AS ordinal_position, initial AS column_default, "
     "if(required = 1, 'NO', 'YES') AS is_nullable, spelled AS data_type, "
     "if(typ = 1043, mod - 4, NULL)::INTEGER AS character_maximum_length, "
     "(CASE WHEN typ IN (20, 21, 23) THEN 8 * size WHEN typ = 700 THEN 24 WHEN typ = 701 THEN 53 "
     "WHEN typ = 1700 THEN (mod - 4) // 65536 END)::INTEGER AS numeric_precision, "
     "CASE WHEN typ = 1700 THEN 10 WHEN category = 'N' THEN 2 END AS numeric_precision_radix, "
     "(CASE WHEN typ IN (20, 21, 23) THEN 0 WHEN typ = 1700 THEN (mod - 4) % 65536 END)::INTEGER AS numeric_scale, "
     "CASE typ WHEN 1082 THEN 0 WHEN 1184 THEN 6 END AS datetime_precision, NULL::VARCHAR AS collation_name, "
     DATABASE " AS udt_catalog, 'pg_catalog' AS udt_schema, y.name AS udt_name, 'NO' AS is_identity, "
     "'NEVER' AS is_generated, if(keyed = 1, 'NO', 'YES') AS is_updatable "
     "FROM _pg_columns c JOIN _pg_tables t ON t.oid = rel JOIN _pg_types y ON y.oid = typ", NULL},
    {STANDARD("table_constraints"),
     "SELECT " KEY_IN_STANDARD TABLE_IN_STANDARD ", 'PRIMARY KEY' AS constraint_type, 'NO' AS is_deferrable, "
     "'NO' AS initially_deferred, 'YES' AS enforced FROM _pg_tables t WHERE len(keys) > 0", NULL},
    {STANDARD("key_column_usage"),
     "SELECT " KEY_IN_STANDARD TABLE_IN_STANDARD ", c.name AS column_name, num::INTEGER AS ordinal_position, "
     "NULL::INTEGER AS position_in_unique_constraint FROM _pg_columns c JOIN _pg_tables t ON t.oid = rel "
     "WHERE keyed = 1", NULL},
    {STANDARD("constraint_column_usage"),
     "SELECT * EXCLUDE (ordinal_position, position_in_unique_constraint) FROM " STANDARD("key_column_usage"), NULL},
    {STANDARD("views"), NULL, "table_catalog:t table_schema:t table_name:t view_definition:t"},
    {STANDARD("routines"), NULL, "specific_name:t routine_catalog:t routine_schema:t routine_name:t routine_type:t"},
    {STANDARD("referential_constraints"), NULL,
     "constraint_catalog:t constraint_schema:t constraint_name:t unique_constraint_catalog:t "
     "unique_constraint_schema:t unique_constraint_name:t match_option:t update_rule:t delete_rule:t"},

    {"pg_auth_members", NULL, "roleid member grantor admin_option:b"},
    {"pg_collation", NULL, "oid collname:t collnamespace collowner collprovider:t collencoding"},
    {"pg_depend", NULL, "classid objid objsubid refclassid refobjid refobjsubid deptype:t"},
    {"pg_enum", NULL, "oid enumtypid enumsortorder enumlabel:t"},
    {"pg_extension", NULL, "oid extname:t extowner extnamespace extversion:t"},
    {"pg_foreign_table", NULL, "ftrelid ftserver ftoptions:a"},
    {"pg_inherits", NULL, "inhrelid inhparent inhseqno inhdetachpending:b"},
    {"pg_language", NULL, "oid lanname:t"},
    {"pg_matviews", NULL, "schemaname:t matviewname:t matviewowner:t definition:t"},
    {"pg_opclass", NULL, "oid opcmethod opcname:t opcnamespace opcintype opcdefault:b"},
    {"pg_partitioned_table", NULL, "partrelid partstrat:t partnatts partattrs:l"},
    {"pg_policy", NULL, "oid polname:t polrelid polcmd:t polpermissive:b polroles:l polqual:t polwithcheck:t"},
    {"pg_proc", NULL,
     "oid proname:t pronamespace proowner prolang prokind:t prosecdef:b proretset:b provolatile:t proparallel:t "
     "pronargs prorettype proargtypes:l proallargtypes:l proargmodes:a proargnames:a prosrc:t proacl:a"},
    {"pg_publication", NULL, "oid pubname:t pubowner puballtables:b"},
    {"pg_publication_namespace", NULL, "oid pnpubid pnnspid"},
    {"pg_publication_rel", NULL, "oid prpubid prrelid prqual:t prattrs:l"},
    {"pg_range", NULL, "rngtypid rngsubtype rngmultitypid"},
    {"pg_rewrite", NULL, "oid rulename:t ev_class ev_type:t ev_enabled:t"},
    {"pg_sequence", NULL, "seqrelid seqtypid seqstart seqincrement seqmax seqmin seqcache seqcycle:b"},
    {"pg_shdescription", NULL, "objoid classoid description:t"},
    {"pg_statistic_ext", NULL, "oid stxrelid stxname:t stxnamespace stxstattarget stxkeys:l stxkind:a"},
    {"pg_trigger", NULL, "oid tgrelid tgparentid tgname:t tgfoid tgenabled:t tgisinternal:b tgconstraint"},
    {"pg_views", NULL, "schemaname:t viewname:t viewowner:t definition:t"},
};
/* clang-format on */
_Static_assert(NY_COUNT(relations) <= NY_PG_RELATIONS_MAX, "a translation has a mark for each");

const ny_pg_relation *ny_pg_relations(size_t *count) {
    *count = NY_COUNT(relations);
    return relations;
}
