#include "rpc/convert/projection.h"

#include "column/changes.h"
#include "column/format.h"
#include "column/key.h"
#include "rpc/convert/schema.h"

int ny_column_by_wire_name(const ny_schema *schema, ny_slice name, uint32_t guess) {
    for (uint32_t tried = 0, at = guess; tried < schema->column_count; tried++, at++) {
        if (at >= schema->column_count) at = 0;
        if (ny_slice_equal(name, ny_slice_of(schema->columns[at].name))) return (int)at;
    }
    return -1;
}

static ny_code check_form(Kudu__ColumnSchemaPB *const *columns, size_t count, ny_status *status) {
    bool has_is_deleted = false;
    if (count > NY_CHANGES_COLUMNS_MAX + 1)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%zu columns are more than a table can have", count);
    for (size_t i = 0; i < count; i++) {
        const Kudu__ColumnSchemaPB *column = columns[i];
        bool is_virtual = column->type == KUDU__DATA_TYPE__IS_DELETED;
        const char *fault = NULL;
        if (column->has_id) fault = "requests must not have column ids";
        else if (i > 0 && column->is_key && !columns[i - 1]->is_key) fault = "it is a key after a column that is not";
        else if (is_virtual && (column->is_nullable || !column->has_read_default_value))
            fault = "IS_DELETED must have a read default and must not be nullable";
        else if (is_virtual && has_is_deleted) fault = "IS_DELETED is given twice";
        if (fault)
            return ny_fail(status, NY_INVALID_ARGUMENT, "column %s: %s", ny_quote(ny_field_slice(column->name)).text,
                           fault);
        has_is_deleted |= is_virtual;
    }
    return NY_OK;
}

static bool has_type(const Kudu__ColumnSchemaPB *wire, ny_type type) {
    const Kudu__ColumnTypeAttributesPB *attributes = wire->type_attributes;
    if ((int)wire->type != (int)type.kind) return false;
    if (type.kind == NY_VARCHAR) return attributes && attributes->length == type.length;
    return !ny_type_is_decimal(type) ||
           (attributes && attributes->precision == type.precision && attributes->scale == type.scale);
}

ny_code ny_column_check_wire_type(const Kudu__ColumnSchemaPB *wire, const ny_column *column, ny_status *status) {
    if (has_type(wire, column->type) && (wire->is_nullable != 0) == column->nullable) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "The column %s must have type %s %s", ny_quote_text(column->name).text,
                   ny_type_name(column->type).text, column->nullable ? "NULL" : "NOT NULL");
}

static ny_code match_column(const Kudu__ColumnSchemaPB *wire, const ny_schema *schema, int *index, ny_status *status) {
    ny_slice name = ny_field_slice(wire->name);
    *index = ny_column_by_wire_name(schema, name, (uint32_t)(*index + 1));
    if (*index < 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "Some columns are not present in the current schema: %s",
                       ny_wire_name_label(name).text);
    return ny_column_check_wire_type(wire, &schema->columns[*index], status);
}

ny_code ny_projection_from_wire(Kudu__ColumnSchemaPB *const *columns, size_t count, const ny_schema *schema,
                                ny_arena *arena, ny_projection *out, bool *is_mismatch, ny_status *status) {
    *is_mismatch = false;
    ny_code code = check_form(columns, count, status);
    if (code != NY_OK) return code;
    *out = (ny_projection){.results = ny_arena_alloc(arena, count * sizeof(ny_reply_column)),
                           .result_count = (uint32_t)count,
                           .is_deleted_at = -1,
                           .column_ids = ny_arena_alloc(arena, count * sizeof(uint32_t))};
    uint64_t seen[NY_CHANGES_COLUMNS_MAX / 64 + 1] = {0};
    int index = -1;
    for (size_t i = 0; i < count; i++) {
        if (columns[i]->type == KUDU__DATA_TYPE__IS_DELETED) {
            out->is_deleted_at = (int)i;
            out->results[i] = (ny_reply_column){.type.kind = NY_BOOL};
            continue;
        }
        code = match_column(columns[i], schema, &index, status);
        *is_mismatch = code != NY_OK;
        if (code != NY_OK) return code;
        const ny_column *column = &schema->columns[index];
        if (ny_bit(seen, (size_t)index))
            return ny_fail(status, NY_INVALID_ARGUMENT, "Duplicate column name: %s", ny_quote_text(column->name).text);
        ny_bit_set(seen, (size_t)index);
        out->results[i] = (ny_reply_column){column->type, column->nullable};
        out->column_ids[out->column_count++] = column->id;
    }
    return NY_OK;
}

ny_code ny_key_from_wire(const char *what, ny_slice key, const ny_schema *schema, ny_arena *arena, ny_value *cells,
                         ny_status *status) {
    ny_reader reader = {.rest = key};
    for (uint32_t c = 0; c < schema->key_count; c++) {
        const ny_column *column = &schema->columns[c];
        ny_value cell = ny_key_read_value(&reader, ny_type_physical(column->type), c + 1 == schema->key_count, arena);
        if (reader.failed)
            return ny_fail(status, NY_INVALID_ARGUMENT, "%s is malformed at column %s", what,
                           ny_quote_text(column->name).text);
        if (cells) cells[c] = cell;
    }
    return NY_OK;
}
