/* Tables, their partitions and the requests that create and alter them, to and from the wire. Results live in the
 * arena and borrow from their source. */
#pragma once

#include "catalog/table.h"
#include "proto/master.pb-c.h"
#include "rpc/convert/schema.h"

/* Describing a table. `schema` is the table's, or an earlier one: range bounds are rows over it. */

Kudu__PartitionSchemaPB *ny_partition_schema_to_wire(const ny_table *table, const ny_schema *schema, ny_arena *arena);
Kudu__PartitionPB *ny_partition_to_wire(const ny_table *table, uint32_t tablet, ny_arena *arena);
Kudu__Master__GetTableSchemaResponsePB *ny_table_to_wire(const ny_table *table, const ny_schema *schema,
                                                         ny_arena *arena);
/* From the locations of all its tablets, in any order. Kudu gives no schema version, which is then 0. The
 * caller releases *out. NY_ABORTED says that the two disagree, as after an alter between the calls: ask again. */
NY_MUST_USE ny_code ny_table_from_wire(const Kudu__Master__GetTableSchemaResponsePB *description,
                                       Kudu__Master__TabletLocationsPB *const *tablets, size_t tablet_count,
                                       const ny_table **out, ny_status *status);

/* Requests. *features gets the bits of the master's features that a request needs. */

NY_MUST_USE ny_code ny_create_to_wire(const ny_table_spec *spec, ny_arena *arena,
                                      Kudu__Master__CreateTableRequestPB **out, uint64_t *features, ny_status *status);
/* Leaves the replica count, and an absent owner, to the caller. */
NY_MUST_USE ny_code ny_create_from_wire(const Kudu__Master__CreateTableRequestPB *request, ny_arena *arena,
                                        ny_table_spec *out, ny_status *status);

/* Names the table by its id. */
NY_MUST_USE ny_code ny_alter_to_wire(const ny_table *table, const ny_alter_step *steps, uint32_t step_count,
                                     ny_arena *arena, Kudu__Master__AlterTableRequestPB **out, uint64_t *features,
                                     ny_status *status);
/* Leaves the replica count and the size limits to the caller. The steps hold only for `table` as it is. */
NY_MUST_USE ny_code ny_alter_from_wire(const Kudu__Master__AlterTableRequestPB *request, const ny_table *table,
                                       ny_arena *arena, ny_alter_step **steps, uint32_t *step_count, ny_status *status);
