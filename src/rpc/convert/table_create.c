/* The request that creates a table. */
#include "catalog/definition.h"
#include "rpc/convert/table_parts.h"

typedef Kudu__Master__CreateTableRequestPB create_request;

static void zero_id(void *context, uint8_t bytes[NY_ID_CHARS / 2]) {
    (void)context;
    memset(bytes, 0, NY_ID_CHARS / 2);
}

static void put_ranges(const ny_table_spec *spec, const ny_bound_shape *shape, ny_arena *arena, create_request *request,
                       uint64_t *features) {
    bool has_own_hashes = false;
    for (uint32_t i = 0; i < spec->range_count; i++) has_own_hashes |= spec->ranges[i].has_own_hash;
    if (spec->range_count > 0) *features |= NY_MASTER_FEATURE(RANGE_PARTITION_BOUNDS);
    ny_bounds bounds = {spec->ranges, spec->splits, has_own_hashes ? 0 : spec->range_count, spec->split_count};
    if (bounds.range_count || bounds.split_count)
        request->split_rows_range_bounds = ny_bounds_to_wire(&bounds, shape, arena);
    if (!has_own_hashes) return;

    *features |= NY_MASTER_FEATURE(RANGE_SPECIFIC_HASH_SCHEMA);
    Kudu__PartitionSchemaPB *partitioning = request->partition_schema;
    partitioning->n_custom_hash_schema_ranges = spec->range_count;
    partitioning->custom_hash_schema_ranges = ny_message_new_list(
        arena, &kudu__partition_schema_pb__range_with_hash_schema_pb__descriptor, spec->range_count);
    for (uint32_t i = 0; i < spec->range_count; i++) {
        const ny_range_spec *range = &spec->ranges[i];
        Kudu__PartitionSchemaPB__RangeWithHashSchemaPB *wire = partitioning->custom_hash_schema_ranges[i];
        wire->range_bounds = ny_bounds_to_wire(&(ny_bounds){.ranges = range, .range_count = 1}, shape, arena);
        wire->n_hash_schema = spec->hash_count;
        wire->hash_schema =
            ny_hashes_to_wire(range->has_own_hash ? range->hashes : spec->hashes, spec->hash_count, arena);
    }
}

/* Real Kudu mishandles exclusive lower and inclusive upper bounds in a new table with range-specific hash schemas: it
 * refuses the first, and takes the second as exclusive. So none is sent. */
static ny_code resolve_ranges(const ny_table *trial, ny_table_spec *spec, ny_arena *arena, ny_status *status) {
    ny_range_spec *ranges = ny_arena_copy(arena, spec->ranges, spec->range_count * sizeof *ranges);
    spec->ranges = ranges;
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < spec->range_count; i++)
        code = ny_table_resolve_range(trial, &ranges[i], arena, status);
    return code;
}

static Kudu__PartitionSchemaPB *partition_schema_to_wire(const ny_table_spec *spec, ny_arena *arena) {
    Kudu__PartitionSchemaPB *wire = ny_message_new(arena, &kudu__partition_schema_pb__descriptor);
    wire->n_hash_schema = spec->hash_count;
    wire->hash_schema = ny_hashes_to_wire(spec->hashes, spec->hash_count, arena);
    wire->range_schema = ny_message_new(arena, &kudu__partition_schema_pb__range_schema_pb__descriptor);
    wire->range_schema->n_columns = spec->range_column_count;
    wire->range_schema->columns = ny_column_names_to_wire(spec->range_columns, spec->range_column_count, arena);
    return wire;
}

ny_code ny_create_to_wire(const ny_table_spec *spec, ny_arena *arena, create_request **out, uint64_t *features,
                          ny_status *status) {
    *out = NULL;
    *features = 0;
    /* A trial finds what the wire would cut short, such as a bound beyond its column's type. */
    const ny_table *trial = NULL;
    ny_code code = ny_table_create(spec, (ny_id_source){zero_id, NULL}, 0, &trial, status);
    if (code != NY_OK) return code;
    ny_schema schema = {0, spec->key_count, spec->column_count, spec->columns};
    ny_bound_shape shape = ny_bound_shape_of_table(trial, &schema, arena);
    ny_table_spec resolved = *spec;
    code = resolve_ranges(trial, &resolved, arena, status);
    ny_table_release(trial);
    if (code != NY_OK) return code;

    create_request *request = *out = ny_message_new(arena, &kudu__master__create_table_request_pb__descriptor);
    request->name = ny_field_text(spec->name);
    request->schema = ny_schema_to_wire(&schema, NY_COLUMN_REQUEST, arena);
    request->partition_schema = partition_schema_to_wire(spec, arena);
    put_ranges(&resolved, &shape, arena, request, features);
    if (spec->may_lack_ranges) NY_SET_FIELD(request, allow_empty_partition, true);
    if (spec->replica_count) NY_SET_FIELD(request, num_replicas, (int32_t)spec->replica_count);
    if (spec->owner && *spec->owner) NY_SET_FIELD(request, owner, ny_field_text(spec->owner));
    if (spec->comment) NY_SET_FIELD(request, comment, ny_field_text(spec->comment));
    request->n_extra_configs = spec->property_count;
    request->extra_configs = ny_properties_to_wire(spec->properties, spec->property_count, arena);
    for (uint32_t i = 0; i < spec->column_count; i++) {
        if (spec->columns[i].immutable) *features |= NY_MASTER_FEATURE(IMMUTABLE_COLUMN_ATTRIBUTE);
        if (spec->columns[i].auto_incrementing) *features |= NY_MASTER_FEATURE(AUTO_INCREMENTING_COLUMN);
    }
    return NY_OK;
}

static ny_code read_columns(const Kudu__SchemaPB *wire, ny_arena *arena, ny_schema *schema, ny_status *status) {
    ny_code code = ny_schema_from_wire(wire, arena, schema, status);
    for (uint32_t i = 0; code == NY_OK && i < schema->column_count; i++) {
        if (wire->columns[i]->has_id)
            return ny_fail(status, NY_INVALID_ARGUMENT, "user requests should not have column IDs");
        code = ny_column_unify_defaults((ny_column *)&schema->columns[i], status);
    }
    return code;
}

/* Without a range schema, a table is partitioned by its key, less any auto-incrementing column. */
static ny_code read_range_columns(const Kudu__PartitionSchemaPB__RangeSchemaPB *wire, const ny_schema *schema,
                                  ny_arena *arena, ny_bound_shape *shape, ny_status *status) {
    uint32_t *positions = ny_arena_alloc(arena, schema->key_count * sizeof *positions), count = 0;
    for (uint32_t i = 0; i < schema->key_count; i++)
        if (!schema->columns[i].auto_incrementing) positions[count++] = i;
    ny_code code =
        wire ? ny_positions_from_wire(wire->columns, wire->n_columns, schema, arena, &positions, status) : NY_OK;
    *shape = ny_bound_shape_of(schema, positions, wire ? (uint32_t)wire->n_columns : count, arena);
    return code;
}

static ny_code read_own_hash_ranges(const Kudu__PartitionSchemaPB *wire, const ny_bound_shape *shape, ny_arena *arena,
                                    ny_table_spec *spec, ny_status *status) {
    size_t count = wire->n_custom_hash_schema_ranges;
    if (spec->range_count || spec->split_count)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "ranges with their own hash schemas cannot be mixed with split rows or plain range bounds");
    if (count > NY_TABLE_TABLETS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d tablets", NY_TABLE_TABLETS_MAX);
    ny_range_spec *ranges = ny_arena_alloc(arena, count * sizeof *ranges);
    spec->ranges = ranges;
    spec->range_count = (uint32_t)count;
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < count; i++) {
        const Kudu__PartitionSchemaPB__RangeWithHashSchemaPB *range = wire->custom_hash_schema_ranges[i];
        code = ny_range_from_wire(range->range_bounds, shape, arena, &ranges[i], status);
        if (code == NY_OK)
            code = ny_hashes_from_wire(range->hash_schema, range->n_hash_schema, shape->schema, shape->schema->columns,
                                       arena, &ranges[i].hashes, status);
        if (code == NY_OK) code = ny_check_dimension_count(range->n_hash_schema, spec->hash_count, status);
        ranges[i].has_own_hash = true;
        ranges[i].hash_count = spec->hash_count;
    }
    return code;
}

static ny_code read_partitioning(const create_request *request, const ny_schema *schema, ny_arena *arena,
                                 ny_table_spec *spec, ny_status *status) {
    static const Kudu__PartitionSchemaPB unset = KUDU__PARTITION_SCHEMA_PB__INIT;
    const Kudu__PartitionSchemaPB *wire = request->partition_schema ? request->partition_schema : &unset;
    ny_bound_shape shape;
    ny_bounds bounds;
    ny_code code = read_range_columns(wire->range_schema, schema, arena, &shape, status);
    if (code == NY_OK)
        code = ny_hashes_from_wire(wire->hash_schema, wire->n_hash_schema, schema, schema->columns, arena,
                                   &spec->hashes, status);
    if (code == NY_OK) code = ny_bounds_from_wire(request->split_rows_range_bounds, &shape, arena, &bounds, status);
    if (code != NY_OK) return code;
    spec->hash_count = (uint32_t)wire->n_hash_schema;
    spec->range_columns = ny_names_at(schema->columns, shape.positions, shape.count, arena);
    spec->range_column_count = shape.count;
    spec->ranges = bounds.ranges;
    spec->range_count = bounds.range_count;
    spec->splits = bounds.splits;
    spec->split_count = bounds.split_count;
    spec->may_lack_ranges = request->allow_empty_partition && bounds.split_count == 0;
    return wire->n_custom_hash_schema_ranges ? read_own_hash_ranges(wire, &shape, arena, spec, status) : NY_OK;
}

ny_code ny_create_from_wire(const create_request *request, ny_arena *arena, ny_table_spec *out, ny_status *status) {
    *out = (ny_table_spec){0};
    ny_schema schema;
    ny_property *properties = NULL;
    ny_code code = ny_text_from_wire(request->name, "a table name", arena, &out->name, status);
    if (code == NY_OK && request->has_owner)
        code = ny_text_from_wire(request->owner, "an owner's name", arena, &out->owner, status);
    if (code == NY_OK) code = ny_text_from_wire(request->comment, "a comment", arena, &out->comment, status);
    if (code == NY_OK)
        code = ny_properties_from_wire(request->extra_configs, request->n_extra_configs, arena, &properties, status);
    if (code == NY_OK) code = read_columns(request->schema, arena, &schema, status);
    if (code != NY_OK) return code;
    out->properties = properties;
    out->property_count = (uint32_t)request->n_extra_configs;
    out->columns = schema.columns;
    out->column_count = schema.column_count;
    out->key_count = schema.key_count;
    return read_partitioning(request, &schema, arena, out, status);
}
