/* A table as a master describes it. */
#include "catalog/companion.h"
#include "column/changes.h"
#include "column/key.h"
#include "rpc/convert/table_parts.h"

enum { BUCKET_BYTES = 4 };

static ny_wire_column_name **ids_to_wire(const uint32_t *ids, uint32_t count, ny_arena *arena) {
    ny_wire_column_name **wire =
        ny_message_new_list(arena, &kudu__partition_schema_pb__column_identifier_pb__descriptor, count);
    for (uint32_t i = 0; i < count; i++) {
        wire[i]->identifier_case = KUDU__PARTITION_SCHEMA_PB__COLUMN_IDENTIFIER_PB__IDENTIFIER_ID;
        wire[i]->id = (int32_t)ids[i];
    }
    return wire;
}

static ny_wire_hash **hash_to_wire(ny_hash_schema hash, ny_arena *arena) {
    ny_wire_hash **wire =
        ny_message_new_list(arena, &kudu__partition_schema_pb__hash_bucket_schema_pb__descriptor, hash.dimension_count);
    for (uint32_t i = 0; i < hash.dimension_count; i++) {
        const ny_hash_dimension *dimension = &hash.dimensions[i];
        wire[i]->n_columns = dimension->column_count;
        wire[i]->columns = ids_to_wire(dimension->column_ids, dimension->column_count, arena);
        wire[i]->num_buckets = (int32_t)dimension->bucket_count;
        NY_SET_FIELD(wire[i], seed, dimension->seed);
    }
    return wire;
}

Kudu__PartitionSchemaPB *ny_partition_schema_to_wire(const ny_table *table, const ny_schema *schema, ny_arena *arena) {
    const ny_partitioning *partitioning = &table->partitioning;
    Kudu__PartitionSchemaPB *wire = ny_message_new(arena, &kudu__partition_schema_pb__descriptor);
    wire->n_hash_schema = partitioning->hash.dimension_count;
    wire->hash_schema = hash_to_wire(partitioning->hash, arena);
    wire->range_schema = ny_message_new(arena, &kudu__partition_schema_pb__range_schema_pb__descriptor);
    wire->range_schema->n_columns = partitioning->range_column_count;
    wire->range_schema->columns = ids_to_wire(partitioning->range_column_ids, partitioning->range_column_count, arena);

    ny_bound_shape shape = ny_bound_shape_of_table(table, schema, arena);
    wire->custom_hash_schema_ranges = ny_arena_alloc(arena, partitioning->range_count * sizeof(void *));
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        const ny_range *range = &partitioning->ranges[i];
        if (ny_hash_schema_equal(range->hash, partitioning->hash)) continue;
        ny_range_spec spec = ny_table_range_spec(table, range, arena);
        Kudu__PartitionSchemaPB__RangeWithHashSchemaPB *custom =
            ny_message_new(arena, &kudu__partition_schema_pb__range_with_hash_schema_pb__descriptor);
        custom->range_bounds = ny_bounds_to_wire(&(ny_bounds){.ranges = &spec, .range_count = 1}, &shape, arena);
        custom->n_hash_schema = range->hash.dimension_count;
        custom->hash_schema = hash_to_wire(range->hash, arena);
        wire->custom_hash_schema_ranges[wire->n_custom_hash_schema_ranges++] = custom;
    }
    return wire;
}

Kudu__PartitionPB *ny_partition_to_wire(const ny_table *table, uint32_t tablet, ny_arena *arena) {
    ny_buffer start = {0}, stop = {0};
    ny_partitioning_tablet_bounds(&table->partitioning, tablet, &start, &stop);
    Kudu__PartitionPB *wire = ny_message_new(arena, &kudu__partition_pb__descriptor);
    wire->has_partition_key_start = wire->has_partition_key_end = true;
    wire->partition_key_start = (ProtobufCBinaryData){start.size, ny_arena_copy(arena, start.data, start.size)};
    wire->partition_key_end = (ProtobufCBinaryData){stop.size, ny_arena_copy(arena, stop.data, stop.size)};
    wire->n_hash_buckets = table->partitioning.hash.dimension_count;
    wire->hash_buckets = ny_arena_alloc(arena, wire->n_hash_buckets * sizeof(int32_t));
    ny_reader buckets = {.rest = ny_buffer_slice(&start)};
    for (size_t i = 0; i < wire->n_hash_buckets; i++)
        wire->hash_buckets[i] = (int32_t)__builtin_bswap32(ny_read_u32(&buckets));
    ny_buffer_free(&start);
    ny_buffer_free(&stop);
    return wire;
}

/* While an alter is under way `schema` is an older one, and the sequence column is named as it is there. */
static uint32_t properties_under(const ny_table *table, const ny_schema *schema, ny_property *out) {
    const ny_column *sequence = ny_schema_sequence(schema);
    uint32_t count = 0;
    for (uint32_t i = 0; i < table->property_count; i++) {
        ny_property property = table->properties[i];
        if (strcmp(property.key, NY_PROPERTY_SEQUENCE_COLUMN) == 0) property.value = sequence ? sequence->name : NULL;
        if (property.value) out[count++] = property;
    }
    return count;
}

/* Kudu's tools need ids that rise from column to column, and `table copy` makes a column for each that is skipped. So
 * on the wire a companion's key counts from 0, as the table's does, and its other columns' ids are two higher. */
static void renumber_for_wire(const ny_schema *companion, Kudu__SchemaPB *wire) {
    for (uint32_t i = companion->key_count - 2; i < companion->column_count; i++)
        wire->columns[i]->id = i < companion->key_count ? i : companion->columns[i].id + 2;
}

static void renumber_from_wire(ny_schema *draft) {
    ny_column *columns = (ny_column *)draft->columns;
    columns[draft->key_count - 2].id = NY_CHANGE_TS_ID;
    columns[draft->key_count - 1].id = NY_CHANGE_OP_ID;
    for (uint32_t i = draft->key_count; i < draft->column_count; i++) columns[i].id -= 2;
}

static bool describes_companion(const Kudu__Master__GetTableSchemaResponsePB *wire) {
    for (size_t i = 0; i < wire->n_extra_configs; i++)
        if (ny_slice_equal(ny_field_slice(wire->extra_configs[i]->key), ny_slice_of(NY_PROPERTY_FEED_NOW))) return true;
    return false;
}

Kudu__Master__GetTableSchemaResponsePB *ny_table_to_wire(const ny_table *table, const ny_schema *schema,
                                                         ny_arena *arena) {
    Kudu__Master__GetTableSchemaResponsePB *wire =
        ny_message_new(arena, &kudu__master__get_table_schema_response_pb__descriptor);
    NY_SET_FIELD(wire, nyala_schema_version, schema->version);
    wire->schema = ny_schema_to_wire(schema, NY_COLUMN_STORED, arena);
    if (table->is_changes) renumber_for_wire(schema, wire->schema);
    wire->partition_schema = ny_partition_schema_to_wire(table, schema, arena);
    NY_SET_FIELD(wire, num_replicas, (int32_t)table->replica_count);
    NY_SET_FIELD(wire, table_id, ny_field_text(table->id.text));
    NY_SET_FIELD(wire, table_name, ny_field_text(table->name));
    NY_SET_FIELD(wire, owner, ny_field_text(table->owner));
    NY_SET_FIELD(wire, comment, ny_field_text(table->comment));
    ny_property *properties = ny_arena_alloc(arena, table->property_count * sizeof *properties);
    uint32_t property_count = properties_under(table, schema, properties);
    wire->n_extra_configs = property_count;
    wire->extra_configs = ny_properties_to_wire(properties, property_count, arena);
    return wire;
}

/* A table while it is read from the wire. */
typedef struct {
    ny_arena arena;
    ny_schema schema;
    ny_bound_shape shape;
    ny_table table;
} assembly;

static const uint32_t *ids_at(assembly *parts, const uint32_t *positions, size_t count) {
    uint32_t *ids = ny_arena_alloc(&parts->arena, count * sizeof *ids);
    for (size_t i = 0; i < count; i++) ids[i] = parts->schema.columns[positions[i]].id;
    return ids;
}

static ny_code read_hash(assembly *parts, ny_wire_hash *const *wire, size_t count, ny_hash_schema *out,
                         ny_status *status) {
    ny_hash_dimension *dimensions = ny_arena_alloc(&parts->arena, count * sizeof *dimensions);
    *out = (ny_hash_schema){dimensions, (uint32_t)count};
    for (size_t i = 0; i < count; i++) {
        uint32_t *positions = NULL;
        ny_code code = ny_positions_from_wire(wire[i]->columns, wire[i]->n_columns, &parts->schema, &parts->arena,
                                              &positions, status);
        if (code != NY_OK) return code;
        if (wire[i]->num_buckets < 2) return ny_fail(status, NY_INVALID_ARGUMENT, "a hash has under two buckets");
        dimensions[i] = (ny_hash_dimension){ids_at(parts, positions, wire[i]->n_columns), (uint32_t)wire[i]->n_columns,
                                            (uint32_t)wire[i]->num_buckets, wire[i]->seed};
    }
    return NY_OK;
}

static ny_code read_partition_schema(assembly *parts, const Kudu__PartitionSchemaPB *wire, ny_status *status) {
    if (!wire || !wire->range_schema) return ny_fail(status, NY_INVALID_ARGUMENT, "the partition schema is missing");
    ny_partitioning *partitioning = &parts->table.partitioning;
    uint32_t *positions = NULL, count = (uint32_t)wire->range_schema->n_columns;
    ny_code code =
        ny_positions_from_wire(wire->range_schema->columns, count, &parts->schema, &parts->arena, &positions, status);
    if (code != NY_OK) return code;
    parts->shape = ny_bound_shape_of(&parts->schema, positions, count, &parts->arena);
    partitioning->range_column_ids = ids_at(parts, positions, count);
    partitioning->range_column_count = count;
    return read_hash(parts, wire->hash_schema, wire->n_hash_schema, &partitioning->hash, status);
}

static int order_properties(const void *left, const void *right) {
    return strcmp(((const ny_property *)left)->key, ((const ny_property *)right)->key);
}

static ny_code read_attributes(assembly *parts, const Kudu__Master__GetTableSchemaResponsePB *wire, ny_status *status) {
    ny_table *table = &parts->table;
    ny_arena *arena = &parts->arena;
    if (!ny_id_parse(ny_field_slice(wire->table_id), &table->id))
        return ny_fail(status, NY_INVALID_ARGUMENT, "the table's id is malformed");
    table->replica_count = (uint32_t)wire->num_replicas;
    for (uint32_t i = 0; i < parts->schema.column_count; i++)
        table->next_column_id = NY_MAX(table->next_column_id, parts->schema.columns[i].id + 1);
    ny_property *properties = NULL;
    ny_code code = ny_text_from_wire(wire->table_name, "a table name", arena, &table->name, status);
    if (code == NY_OK) code = ny_text_from_wire(wire->owner, "an owner's name", arena, &table->owner, status);
    if (code == NY_OK) code = ny_text_from_wire(wire->comment, "a comment", arena, &table->comment, status);
    if (code == NY_OK)
        code = ny_properties_from_wire(wire->extra_configs, wire->n_extra_configs, arena, &properties, status);
    if (code != NY_OK) return code;
    qsort(properties, wire->n_extra_configs, sizeof *properties, order_properties);
    table->properties = properties;
    table->property_count = (uint32_t)wire->n_extra_configs;
    return NY_OK;
}

typedef struct {
    ny_id id;
    ny_slice buckets, start, stop;
} tablet_place;

static int order_places(const void *left, const void *right) {
    const tablet_place *a = left, *b = right;
    int order = ny_slice_compare(a->start, b->start);
    return order ? order : ny_slice_compare(a->buckets, b->buckets);
}

static bool read_place(const Kudu__Master__TabletLocationsPB *wire, size_t dimension_count, tablet_place *out) {
    if (!wire->partition) return false;
    ny_reader start = {.rest = ny_field_slice(wire->partition->partition_key_start)};
    ny_reader stop = {.rest = ny_field_slice(wire->partition->partition_key_end)};
    out->buckets = ny_read_bytes(&start, dimension_count * BUCKET_BYTES);
    ny_read_bytes(&stop, dimension_count * BUCKET_BYTES);
    out->start = start.rest;
    out->stop = stop.rest;
    return !start.failed && !stop.failed && ny_id_parse(ny_field_slice(wire->tablet_id), &out->id);
}

/* Groups the tablets into ranges, which have the table's hash schema for now. */
static ny_code read_tablets(assembly *parts, Kudu__Master__TabletLocationsPB *const *wire, uint32_t count,
                            ny_range *ranges, ny_status *status) {
    ny_partitioning *partitioning = &parts->table.partitioning;
    tablet_place *places = ny_arena_alloc(&parts->arena, count * sizeof *places);
    for (uint32_t i = 0; i < count; i++)
        if (!read_place(wire[i], partitioning->hash.dimension_count, &places[i]))
            return ny_fail(status, NY_INVALID_ARGUMENT, "a tablet's id or partition is malformed");
    qsort(places, count, sizeof *places, order_places);
    ny_id *ids = ny_arena_alloc(&parts->arena, count * sizeof *ids);
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = places[i].id;
        if (i == 0 || !ny_slice_equal(places[i - 1].start, places[i].start))
            ranges[partitioning->range_count++] = (ny_range){places[i].start, places[i].stop, partitioning->hash, i};
        else if (!ny_slice_equal(places[i - 1].stop, places[i].stop) || order_places(&places[i - 1], &places[i]) == 0)
            return ny_fail(status, NY_ABORTED, "the table's tablets overlap");
    }
    parts->table.tablet_ids = ids;
    partitioning->ranges = ranges;
    partitioning->tablet_count = count;
    return NY_OK;
}

static void encode_bound(const ny_bound_shape *shape, ny_range_bound bound, ny_buffer *key) {
    for (uint32_t i = 0; bound.kind != NY_UNBOUNDED && i < shape->count; i++) {
        ny_physical physical = shape->layout.columns[shape->positions[i]].physical;
        ny_value value = bound.values[i].is_null ? ny_value_lowest(physical) : bound.values[i];
        ny_key_append_value(key, physical, value, i + 1 == shape->count);
    }
}

static ny_code read_own_hash(assembly *parts, const Kudu__PartitionSchemaPB__RangeWithHashSchemaPB *wire,
                             ny_range *ranges, ny_status *status) {
    ny_range_spec spec;
    ny_code code = ny_range_from_wire(wire->range_bounds, &parts->shape, &parts->arena, &spec, status);
    if (code != NY_OK) return code;
    ny_buffer start = {0};
    ny_buffer_reserve(&start, 0);
    encode_bound(&parts->shape, spec.lower, &start);
    uint32_t at = ny_partitioning_seek(&parts->table.partitioning, ny_buffer_slice(&start));
    bool exists =
        at < parts->table.partitioning.range_count && ny_slice_equal(ranges[at].start, ny_buffer_slice(&start));
    ny_buffer_free(&start);
    if (!exists) return ny_fail(status, NY_ABORTED, "a range partition of the table has no tablets");
    return read_hash(parts, wire->hash_schema, wire->n_hash_schema, &ranges[at].hash, status);
}

static ny_code check_tablet_counts(const ny_partitioning *partitioning, ny_status *status) {
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        const ny_range *range = &partitioning->ranges[i];
        uint32_t end = i + 1 < partitioning->range_count ? range[1].first_tablet : partitioning->tablet_count;
        if (end - range->first_tablet != ny_hash_schema_tablet_count(range->hash))
            return ny_fail(status, NY_ABORTED, "the table's tablets do not match its hash schemas");
    }
    return NY_OK;
}

static ny_code read_partitioning(assembly *parts, const Kudu__PartitionSchemaPB *wire,
                                 Kudu__Master__TabletLocationsPB *const *tablets, size_t count, ny_status *status) {
    if (count > NY_TABLE_TABLETS_MAX)
        return ny_fail(status, NY_NOT_SUPPORTED, "a table may have at most %d tablets", NY_TABLE_TABLETS_MAX);
    ny_range *ranges = ny_arena_alloc(&parts->arena, count * sizeof *ranges);
    ny_code code = read_partition_schema(parts, wire, status);
    if (code == NY_OK) code = read_tablets(parts, tablets, (uint32_t)count, ranges, status);
    for (size_t i = 0; code == NY_OK && i < wire->n_custom_hash_schema_ranges; i++)
        code = read_own_hash(parts, wire->custom_hash_schema_ranges[i], ranges, status);
    return code == NY_OK ? check_tablet_counts(&parts->table.partitioning, status) : code;
}

ny_code ny_table_from_wire(const Kudu__Master__GetTableSchemaResponsePB *description,
                           Kudu__Master__TabletLocationsPB *const *tablets, size_t tablet_count, const ny_table **out,
                           ny_status *status) {
    *out = NULL;
    assembly parts = {0};
    parts.table.schema = &parts.schema;
    ny_code code = ny_schema_from_wire(description->schema, &parts.arena, &parts.schema, status);
    parts.schema.version = description->nyala_schema_version;
    parts.table.is_changes = code == NY_OK && parts.schema.key_count > 2 && describes_companion(description);
    if (parts.table.is_changes) renumber_from_wire(&parts.schema);
    if (code == NY_OK) code = read_attributes(&parts, description, status);
    if (code == NY_OK) code = read_partitioning(&parts, description->partition_schema, tablets, tablet_count, status);
    if (code == NY_OK) code = ny_table_assemble(&parts.table, out, status);
    ny_arena_free(&parts.arena);
    return code;
}
