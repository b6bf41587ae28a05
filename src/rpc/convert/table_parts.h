/* What the conversions of tables, creates and alters share. Private to this folder. */
#pragma once

#include "rpc/convert/row_ops.h"
#include "rpc/convert/table.h"

typedef Kudu__PartitionSchemaPB__ColumnIdentifierPB ny_wire_column_name;
typedef Kudu__PartitionSchemaPB__HashBucketSchemaPB ny_wire_hash;

#define NY_MASTER_FEATURE(name) ((uint64_t)1 << KUDU__MASTER__MASTER_FEATURES__##name)

/* Finds columns in a schema, which may be a draft, and lists their positions. */
NY_MUST_USE ny_code ny_positions_from_wire(ny_wire_column_name *const *names, size_t count, const ny_schema *schema,
                                           ny_arena *arena, uint32_t **out, ny_status *status);
const char *const *ny_names_at(const ny_column *columns, const uint32_t *positions, size_t count, ny_arena *arena);
ny_wire_column_name **ny_column_names_to_wire(const char *const *names, uint32_t count, ny_arena *arena);

/* The wire names columns of `schema`. The result calls them as the same positions of `renamed` are called. */
NY_MUST_USE ny_code ny_hashes_from_wire(ny_wire_hash *const *wire, size_t count, const ny_schema *schema,
                                        const ny_column *renamed, ny_arena *arena, const ny_hash_spec **out,
                                        ny_status *status);
ny_wire_hash **ny_hashes_to_wire(const ny_hash_spec *hashes, uint32_t count, ny_arena *arena);
NY_MUST_USE ny_code ny_check_dimension_count(size_t of_range, size_t of_table, ny_status *status);

/* How range bounds are written: as rows over a schema, which set only its range columns. */
typedef struct {
    const ny_schema *schema;
    ny_row_layout layout;
    const uint32_t *positions; /* Of the range columns, in range order. */
    uint32_t count;
} ny_bound_shape;
ny_bound_shape ny_bound_shape_of(const ny_schema *schema, const uint32_t *positions, uint32_t count, ny_arena *arena);
/* `schema` has the table's key. */
ny_bound_shape ny_bound_shape_of_table(const ny_table *table, const ny_schema *schema, ny_arena *arena);

typedef struct {
    const ny_range_spec *ranges;
    const ny_value *const *splits;
    uint32_t range_count, split_count;
} ny_bounds;
NY_MUST_USE ny_code ny_bounds_from_wire(const Kudu__RowOperationsPB *wire, const ny_bound_shape *shape, ny_arena *arena,
                                        ny_bounds *out, ny_status *status);
/* Exactly one lower and one upper bound. */
NY_MUST_USE ny_code ny_range_from_wire(const Kudu__RowOperationsPB *wire, const ny_bound_shape *shape, ny_arena *arena,
                                       ny_range_spec *out, ny_status *status);
Kudu__RowOperationsPB *ny_bounds_to_wire(const ny_bounds *bounds, const ny_bound_shape *shape, ny_arena *arena);
/* Refuses a value that the column's cell on the wire would cut short. */
NY_MUST_USE ny_code ny_check_fits(const ny_column *column, ny_value value, ny_status *status);

/* A new column has one default, in whichever field it came. */
NY_MUST_USE ny_code ny_column_unify_defaults(ny_column *column, ny_status *status);

NY_MUST_USE ny_code ny_properties_from_wire(Kudu__Master__ExtraConfigPB *const *wire, size_t count, ny_arena *arena,
                                            ny_property **out, ny_status *status);
Kudu__Master__ExtraConfigPB **ny_properties_to_wire(const ny_property *properties, size_t count, ny_arena *arena);
