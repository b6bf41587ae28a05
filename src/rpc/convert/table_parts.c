#include "rpc/convert/table_parts.h"

#include "catalog/definition.h"
#include "column/changes.h"
#include "column/format.h"

enum { BOUND_ROWS_MAX = 2 * NY_TABLE_TABLETS_MAX, PROPERTIES_MAX = 1024 };

static bool names_column(const ny_wire_column_name *name, const ny_column *column) {
    if (name->identifier_case == KUDU__PARTITION_SCHEMA_PB__COLUMN_IDENTIFIER_PB__IDENTIFIER_ID)
        return (uint32_t)name->id == column->id;
    return ny_slice_equal(ny_field_slice(name->name), ny_slice_of(column->name));
}

ny_code ny_positions_from_wire(ny_wire_column_name *const *names, size_t count, const ny_schema *schema,
                               ny_arena *arena, uint32_t **out, ny_status *status) {
    *out = NULL;
    if (count > schema->column_count)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the partition schema names more columns than the table has");
    *out = ny_arena_alloc(arena, count * sizeof **out);
    for (size_t i = 0; i < count; i++) {
        const ny_wire_column_name *name = names[i];
        bool is_named = name->identifier_case == KUDU__PARTITION_SCHEMA_PB__COLUMN_IDENTIFIER_PB__IDENTIFIER_NAME;
        if (!name->identifier_case)
            return ny_fail(status, NY_INVALID_ARGUMENT, "a partition column has neither a name nor an id");
        uint32_t at = 0;
        while (at < schema->key_count && !names_column(name, &schema->columns[at])) at++;
        if (at == schema->key_count && is_named)
            return ny_fail(status, NY_INVALID_ARGUMENT, "partition column %s is not part of the primary key",
                           ny_quote(ny_field_slice(name->name)).text);
        if (at == schema->key_count) return ny_fail(status, NY_INVALID_ARGUMENT, "no key column has id %d", name->id);
        (*out)[i] = at;
    }
    return NY_OK;
}

const char *const *ny_names_at(const ny_column *columns, const uint32_t *positions, size_t count, ny_arena *arena) {
    const char **names = ny_arena_alloc(arena, count * sizeof *names);
    for (size_t i = 0; i < count; i++) names[i] = columns[positions[i]].name;
    return names;
}

ny_wire_column_name **ny_column_names_to_wire(const char *const *names, uint32_t count, ny_arena *arena) {
    ny_wire_column_name **wire =
        ny_message_new_list(arena, &kudu__partition_schema_pb__column_identifier_pb__descriptor, count);
    for (uint32_t i = 0; i < count; i++) {
        wire[i]->identifier_case = KUDU__PARTITION_SCHEMA_PB__COLUMN_IDENTIFIER_PB__IDENTIFIER_NAME;
        wire[i]->name = ny_field_text(names[i]);
    }
    return wire;
}

/* The catalog would refuse these hash schemas too. Here they get Kudu's messages, which applications compare whole. */
ny_code ny_hashes_from_wire(ny_wire_hash *const *wire, size_t count, const ny_schema *schema, const ny_column *renamed,
                            ny_arena *arena, const ny_hash_spec **out, ny_status *status) {
    ny_hash_spec *hashes = ny_arena_alloc(arena, count * sizeof *hashes);
    bool is_used[NY_CHANGES_COLUMNS_MAX] = {0};
    *out = hashes;
    for (size_t i = 0; i < count; i++) {
        uint32_t *positions = NULL;
        ny_code code = ny_positions_from_wire(wire[i]->columns, wire[i]->n_columns, schema, arena, &positions, status);
        if (code != NY_OK) return code;
        if (wire[i]->num_buckets < 2)
            return ny_fail(status, NY_INVALID_ARGUMENT, "must have at least two hash buckets");
        if (wire[i]->n_columns == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "must have at least one hash column");
        for (size_t j = 0; j < wire[i]->n_columns; j++) {
            if (is_used[positions[j]])
                return ny_fail(status, NY_INVALID_ARGUMENT,
                               "hash bucket schema components must not contain columns in common");
            is_used[positions[j]] = true;
        }
        hashes[i] = (ny_hash_spec){ny_names_at(renamed, positions, wire[i]->n_columns, arena),
                                   (uint32_t)wire[i]->n_columns, (uint32_t)wire[i]->num_buckets, wire[i]->seed};
    }
    return NY_OK;
}

ny_code ny_check_dimension_count(size_t of_range, size_t of_table, ny_status *status) {
    if (of_range == of_table) return NY_OK;
    return ny_fail(status, NY_NOT_SUPPORTED, "varying number of hash dimensions per range is not yet supported");
}

ny_wire_hash **ny_hashes_to_wire(const ny_hash_spec *hashes, uint32_t count, ny_arena *arena) {
    ny_wire_hash **wire =
        ny_message_new_list(arena, &kudu__partition_schema_pb__hash_bucket_schema_pb__descriptor, count);
    for (uint32_t i = 0; i < count; i++) {
        wire[i]->n_columns = hashes[i].column_count;
        wire[i]->columns = ny_column_names_to_wire(hashes[i].columns, hashes[i].column_count, arena);
        wire[i]->num_buckets = (int32_t)NY_MIN(hashes[i].bucket_count, INT32_MAX);
        NY_SET_FIELD(wire[i], seed, hashes[i].seed);
    }
    return wire;
}

ny_bound_shape ny_bound_shape_of(const ny_schema *schema, const uint32_t *positions, uint32_t count, ny_arena *arena) {
    return (ny_bound_shape){schema, ny_row_layout_of(schema->columns, schema->column_count, arena), positions, count};
}

ny_bound_shape ny_bound_shape_of_table(const ny_table *table, const ny_schema *schema, ny_arena *arena) {
    uint32_t count = table->partitioning.range_column_count;
    uint32_t *positions = ny_arena_alloc(arena, count * sizeof *positions);
    for (uint32_t i = 0; i < count; i++)
        positions[i] = (uint32_t)ny_schema_find_id(table->schema, table->partitioning.range_column_ids[i]);
    return ny_bound_shape_of(schema, positions, count, arena);
}

static ny_code bound_from_row(const ny_bound_row *row, bool is_inclusive, const ny_bound_shape *shape, ny_arena *arena,
                              ny_range_bound *out, ny_status *status) {
    ny_value *values = ny_arena_alloc(arena, shape->count * sizeof *values);
    uint32_t range_cells = 0, all_cells = 0;
    for (uint32_t i = 0; i < shape->count; i++) {
        values[i] = row->values[shape->positions[i]];
        range_cells += !values[i].is_null;
    }
    for (uint32_t i = 0; i < shape->layout.column_count; i++) all_cells += !row->values[i].is_null;
    *out = (ny_range_bound){is_inclusive ? NY_INCLUSIVE : NY_EXCLUSIVE, values};
    if (all_cells <= range_cells) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "split rows and range bounds may only set range partition columns");
}

static bool sets_nothing(ny_range_bound bound, const ny_bound_shape *shape) {
    for (uint32_t i = 0; i < shape->count; i++)
        if (!bound.values[i].is_null) return false;
    return true;
}

static bool is_empty_string(ny_range_bound bound, const ny_bound_shape *shape) {
    return shape->count == 1 && shape->layout.columns[shape->positions[0]].physical == NY_BYTES &&
           bound.values[0].bytes.size == 0;
}

static ny_code range_from_rows(const ny_bound_row *rows, uint32_t count, const ny_bound_shape *shape, ny_arena *arena,
                               ny_range_spec *out, ny_status *status) {
    bool has_inclusive_lower = rows[0].type == KUDU__ROW_OPERATIONS_PB__TYPE__RANGE_LOWER_BOUND;
    bool has_inclusive_upper = count > 1 && rows[1].type == KUDU__ROW_OPERATIONS_PB__TYPE__INCLUSIVE_RANGE_UPPER_BOUND;
    if (count < 2 ||
        (!has_inclusive_lower && rows[0].type != KUDU__ROW_OPERATIONS_PB__TYPE__EXCLUSIVE_RANGE_LOWER_BOUND) ||
        (!has_inclusive_upper && rows[1].type != KUDU__ROW_OPERATIONS_PB__TYPE__RANGE_UPPER_BOUND))
        return ny_fail(status, NY_INVALID_ARGUMENT, "a range partition is a lower bound and then an upper bound");
    *out = (ny_range_spec){0};
    ny_code code = bound_from_row(&rows[0], has_inclusive_lower, shape, arena, &out->lower, status);
    if (code == NY_OK) code = bound_from_row(&rows[1], has_inclusive_upper, shape, arena, &out->upper, status);
    if (code != NY_OK) return code;
    /* To Kudu, an end is open if its key has no bytes. An exclusive lower bound always has some: the least key's. */
    if (has_inclusive_lower && sets_nothing(out->lower, shape)) out->lower.kind = NY_UNBOUNDED;
    if (sets_nothing(out->upper, shape) || (!has_inclusive_upper && is_empty_string(out->upper, shape)))
        out->upper.kind = NY_UNBOUNDED;
    return NY_OK;
}

ny_code ny_bounds_from_wire(const Kudu__RowOperationsPB *wire, const ny_bound_shape *shape, ny_arena *arena,
                            ny_bounds *out, ny_status *status) {
    ny_arena whole_rows = {0};
    ny_bound_row *rows = NULL;
    uint32_t count = 0;
    ny_code code = ny_row_ops_decode_bounds(wire, &shape->layout, BOUND_ROWS_MAX, &whole_rows, &rows, &count, status);
    ny_range_spec *ranges = ny_arena_alloc(arena, (count + 1) / 2 * sizeof *ranges);
    const ny_value **splits = ny_arena_alloc(arena, count * sizeof(void *));
    *out = (ny_bounds){.ranges = ranges, .splits = splits};
    for (uint32_t at = 0; code == NY_OK && at < count; at++) {
        if (rows[at].type == KUDU__ROW_OPERATIONS_PB__TYPE__SPLIT_ROW) {
            ny_range_bound split;
            code = bound_from_row(&rows[at], true, shape, arena, &split, status);
            splits[out->split_count++] = split.values;
        } else {
            code = range_from_rows(rows + at, count - at, shape, arena, &ranges[out->range_count++], status);
            at++;
        }
    }
    ny_arena_free(&whole_rows);
    return code == NY_OK ? NY_OK : (status->code = NY_INVALID_ARGUMENT);
}

ny_code ny_range_from_wire(const Kudu__RowOperationsPB *wire, const ny_bound_shape *shape, ny_arena *arena,
                           ny_range_spec *out, ny_status *status) {
    ny_bounds bounds;
    ny_code code = ny_bounds_from_wire(wire, shape, arena, &bounds, status);
    if (code != NY_OK) return code;
    if (bounds.range_count != 1 || bounds.split_count != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a range partition has exactly one lower and one upper bound");
    *out = bounds.ranges[0];
    return NY_OK;
}

/* NULL `values` set nothing. `cells` is room for a whole row. */
static void put_row(ny_row_ops *ops, const ny_bound_shape *shape, Kudu__RowOperationsPB__Type type,
                    const ny_value *values, ny_value *cells) {
    for (uint32_t i = 0; i < shape->layout.column_count; i++) cells[i] = (ny_value){.is_null = true};
    for (uint32_t i = 0; values && i < shape->count; i++) cells[shape->positions[i]] = values[i];
    ny_row_ops_put_bound(ops, &shape->layout, (ny_bound_row){type, cells});
}

static ProtobufCBinaryData keep_bytes(const ny_buffer *buffer, ny_arena *arena) {
    return (ProtobufCBinaryData){buffer->size, ny_arena_copy(arena, buffer->data, buffer->size)};
}

Kudu__RowOperationsPB *ny_bounds_to_wire(const ny_bounds *bounds, const ny_bound_shape *shape, ny_arena *arena) {
    ny_row_ops ops = {0};
    ny_value *cells = NY_NEW_ARRAY(ny_value, shape->layout.column_count);
    for (uint32_t i = 0; i < bounds->split_count; i++)
        put_row(&ops, shape, KUDU__ROW_OPERATIONS_PB__TYPE__SPLIT_ROW, bounds->splits[i], cells);
    for (uint32_t i = 0; i < bounds->range_count; i++) {
        ny_range_bound lower = bounds->ranges[i].lower, upper = bounds->ranges[i].upper;
        put_row(&ops, shape,
                lower.kind == NY_EXCLUSIVE ? KUDU__ROW_OPERATIONS_PB__TYPE__EXCLUSIVE_RANGE_LOWER_BOUND
                                           : KUDU__ROW_OPERATIONS_PB__TYPE__RANGE_LOWER_BOUND,
                lower.kind == NY_UNBOUNDED ? NULL : lower.values, cells);
        put_row(&ops, shape,
                upper.kind == NY_INCLUSIVE ? KUDU__ROW_OPERATIONS_PB__TYPE__INCLUSIVE_RANGE_UPPER_BOUND
                                           : KUDU__ROW_OPERATIONS_PB__TYPE__RANGE_UPPER_BOUND,
                upper.kind == NY_UNBOUNDED ? NULL : upper.values, cells);
    }
    Kudu__RowOperationsPB *wire = ny_message_new(arena, &kudu__row_operations_pb__descriptor);
    NY_SET_FIELD(wire, rows, keep_bytes(&ops.rows, arena));
    NY_SET_FIELD(wire, indirect_data, keep_bytes(&ops.indirect, arena));
    ny_row_ops_free(&ops);
    free(cells);
    return wire;
}

ny_code ny_check_fits(const ny_column *column, ny_value value, ny_status *status) {
    if (value.is_null || !ny_physical_is_integer(ny_type_physical(column->type))) return NY_OK;
    ny_limits limits = ny_type_limits(column->type);
    if (value.integer >= limits.min && value.integer <= limits.max) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the value %s does not fit column %s of type %s",
                   ny_quote_value(column->type, value).text, ny_quote_text(column->name).text,
                   ny_type_name(column->type).text);
}

ny_code ny_column_unify_defaults(ny_column *column, ny_status *status) {
    if (!column->has_read_default) return NY_OK;
    if (column->has_write_default &&
        !ny_value_identical(ny_type_physical(column->type), column->read_default, column->write_default))
        return ny_fail(status, NY_INVALID_ARGUMENT, "column %s has different read and write defaults",
                       ny_quote_text(column->name).text);
    column->has_write_default = true;
    column->write_default = column->read_default;
    return NY_OK;
}

ny_code ny_properties_from_wire(Kudu__Master__ExtraConfigPB *const *wire, size_t count, ny_arena *arena,
                                ny_property **out, ny_status *status) {
    *out = NULL;
    if (count > PROPERTIES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a request may set at most %d properties", PROPERTIES_MAX);
    ny_property *properties = *out = ny_arena_alloc(arena, count * sizeof **out);
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < count; i++) {
        code = ny_text_from_wire(wire[i]->key, "a property's name", arena, &properties[i].key, status);
        if (code == NY_OK)
            code = ny_text_from_wire(wire[i]->value, "a property's value", arena, &properties[i].value, status);
    }
    return code;
}

Kudu__Master__ExtraConfigPB **ny_properties_to_wire(const ny_property *properties, size_t count, ny_arena *arena) {
    Kudu__Master__ExtraConfigPB **wire = ny_message_new_list(arena, &kudu__master__extra_config_pb__descriptor, count);
    for (size_t i = 0; i < count; i++) {
        NY_SET_FIELD(wire[i], key, ny_field_text(properties[i].key));
        NY_SET_FIELD(wire[i], value, ny_field_text(properties[i].value ? properties[i].value : ""));
    }
    return wire;
}
