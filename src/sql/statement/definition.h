/* What CREATE TABLE and ALTER TABLE share: from clauses to the catalog's requests, and back to text. Results are in
 * the run's arena. */
#pragma once

#include "sql/statement/run.h"

#define NY_PROPERTY_REPLICAS "kudu.num_tablet_replicas"
#define NY_PROPERTY_MASTERS "kudu.master_addresses"
#define NY_PROPERTY_TARGET "kudu.table_name"
#define NY_PROPERTY_PURGE "external.table.purge"

/* Evaluates the clause's default into `column`, whose type and nullability are set. NULL is no default. */
NY_MUST_USE ny_code ny_define_default(ny_run *run, const ny_column_clause *clause, ny_column *column);
/* Refuses a name that one of `columns` has in any case. */
NY_MUST_USE ny_code ny_define_new_name(ny_run *run, const ny_column *columns, uint32_t column_count, const char *name);
/* Gives the exact names of key columns; for an empty list, the key's without its automatic id. */
NY_MUST_USE ny_code ny_define_partition_columns(ny_run *run, const ny_schema *schema, ny_name_list names,
                                                ny_name_list *out);
NY_MUST_USE ny_code ny_define_hashes(ny_run *run, const ny_schema *schema, ny_hash_clauses clauses,
                                     const ny_hash_spec **out);
NY_MUST_USE ny_code ny_define_range(ny_run *run, const ny_schema *schema, ny_name_list range_columns,
                                    const ny_range_clause *clause, ny_range_spec *out);
/* Leaves out the properties that are Impala's and not the table's, and reads the count of replicas (0 if not given). */
NY_MUST_USE ny_code ny_define_properties(ny_run *run, ny_properties given, ny_properties *out, uint32_t *replica_count);
const char *ny_properties_get(ny_properties properties, const char *key); /* The last of that key, or NULL. */

/* An external table is another name for a table. Dropping it drops that table only if it purges. */
typedef struct {
    const char *target; /* A stored name. */
    bool purges;
} ny_external;
NY_MUST_USE ny_code ny_external_read(ny_run *run, const ny_named_table *table, ny_external *out);
NY_MUST_USE ny_code ny_external_apply(ny_run *run, ny_properties properties, ny_external *external);
NY_MUST_USE ny_code ny_external_save(ny_run *run, const char *stored_name, ny_external external);

/* The statements that make a table again. */
void ny_ddl_put_table(ny_buffer *sql, ny_table_name name, const ny_table *table);
void ny_ddl_put_external(ny_buffer *sql, ny_table_name name, ny_external external);
void ny_ddl_put_hashes(ny_buffer *sql, const ny_schema *schema, ny_hash_schema hash, const char *separator);
void ny_ddl_put_range_columns(ny_buffer *sql, const ny_table *table); /* RANGE (a, b) */
