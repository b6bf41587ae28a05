#include "rpc/convert/schema.h"

#include <ctype.h>

#include "column/changes.h"
#include "column/format.h"

ny_code ny_text_from_wire(ProtobufCBinaryData wire, const char *what, ny_arena *arena, const char **out,
                          ny_status *status) {
    *out = ny_arena_text(arena, wire.data, wire.len);
    if (strlen(*out) == wire.len) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s must not contain null characters: %s", what,
                   ny_quote(ny_field_slice(wire)).text);
}

ny_code ny_cell_from_wire(ProtobufCBinaryData wire, ny_type type, ny_value *out, ny_status *status) {
    ny_physical physical = ny_type_physical(type);
    if (physical != NY_BYTES && wire.len != ny_physical_width(physical))
        return ny_fail(status, NY_INVALID_ARGUMENT, "a value of type %s has %zu bytes, not %zu",
                       ny_type_name(type).text, ny_physical_width(physical), wire.len);
    *out = physical == NY_BYTES ? (ny_value){.bytes = ny_field_slice(wire)} : ny_value_load(physical, wire.data);
    return NY_OK;
}

ProtobufCBinaryData ny_cell_to_wire(ny_value value, ny_type type, ny_arena *arena) {
    ny_physical physical = ny_type_physical(type);
    if (physical == NY_BYTES) return ny_field_bytes(value.bytes);
    ProtobufCBinaryData wire = {ny_physical_width(physical), ny_arena_alloc(arena, ny_physical_width(physical))};
    ny_value_store(physical, value, wire.data);
    return wire;
}

ny_code ny_type_from_wire(const Kudu__ColumnSchemaPB *wire, ny_type *out, ny_status *status) {
    *out = (ny_type){.kind = (ny_type_kind)wire->type};
    const Kudu__ColumnTypeAttributesPB *attributes = wire->type_attributes;
    if (attributes && ny_type_is_decimal(*out)) {
        if ((uint32_t)attributes->precision > UINT8_MAX || (uint32_t)attributes->scale > UINT8_MAX)
            return ny_fail(status, NY_INVALID_ARGUMENT, "no decimal has precision %d and scale %d",
                           attributes->precision, attributes->scale);
        out->precision = (uint8_t)attributes->precision;
        out->scale = (uint8_t)attributes->scale;
    } else if (attributes && out->kind == NY_VARCHAR) {
        if ((uint32_t)attributes->length > UINT16_MAX)
            return ny_fail(status, NY_INVALID_ARGUMENT, "no VARCHAR has length %d", attributes->length);
        out->length = (uint16_t)attributes->length;
    }
    return ny_type_check(*out, status);
}

ny_code ny_column_from_wire(const Kudu__ColumnSchemaPB *wire, ny_arena *arena, ny_column *out, ny_status *status) {
    *out = (ny_column){
        .id = wire->id,
        .nullable = wire->is_nullable,
        .immutable = wire->immutable,
        .auto_incrementing = wire->is_auto_incrementing,
        .has_read_default = wire->has_read_default_value,
        .has_write_default = wire->has_write_default_value,
        .encoding = (ny_encoding_hint)wire->encoding,
        .compression = (ny_compression_hint)wire->compression,
        .block_size = wire->cfile_block_size,
    };
    ny_code code = ny_text_from_wire(wire->name, "a column name", arena, &out->name, status);
    if (code != NY_OK) return code;
    code = ny_type_from_wire(wire, &out->type, status);
    if (code == NY_OK && wire->comment.len)
        code = ny_text_from_wire(wire->comment, "a comment", arena, &out->comment, status);
    if (code == NY_OK && out->has_read_default)
        code = ny_cell_from_wire(wire->read_default_value, out->type, &out->read_default, status);
    if (code == NY_OK && out->has_write_default)
        code = ny_cell_from_wire(wire->write_default_value, out->type, &out->write_default, status);
    if (code != NY_OK) ny_status_prefix(status, "column %s", ny_quote_text(out->name).text);
    return code;
}

ny_code ny_schema_from_wire(const Kudu__SchemaPB *wire, ny_arena *arena, ny_schema *draft, ny_status *status) {
    *draft = (ny_schema){0};
    if (!wire) return ny_fail(status, NY_INVALID_ARGUMENT, "the schema is missing");
    if (wire->n_columns > NY_CHANGES_COLUMNS_MAX) /* A draft is checked again, against its own limit. */
        return ny_fail(status, NY_INVALID_ARGUMENT, "number of columns %zu is greater than the permitted maximum %d",
                       wire->n_columns, NY_COLUMNS_MAX);
    ny_column *columns = ny_arena_alloc(arena, wire->n_columns * sizeof *columns);
    *draft = (ny_schema){.column_count = (uint32_t)wire->n_columns, .columns = columns};
    for (uint32_t i = 0; i < draft->column_count; i++) {
        ny_code code = ny_column_from_wire(wire->columns[i], arena, &columns[i], status);
        if (code != NY_OK) return code;
        if (!wire->columns[i]->has_id) columns[i].id = i;
        if (wire->columns[i]->is_key && draft->key_count++ != i)
            return ny_fail(status, NY_INVALID_ARGUMENT, "Got out-of-order key column %s: the key comes first",
                           ny_quote_text(columns[i].name).text);
    }
    return NY_OK;
}

static Kudu__ColumnTypeAttributesPB *attributes_to_wire(ny_type type, ny_arena *arena) {
    if (!ny_type_is_decimal(type) && type.kind != NY_VARCHAR) return NULL;
    Kudu__ColumnTypeAttributesPB *wire = ny_message_new(arena, &kudu__column_type_attributes_pb__descriptor);
    if (type.kind == NY_VARCHAR) {
        NY_SET_FIELD(wire, length, type.length);
    } else {
        NY_SET_FIELD(wire, precision, type.precision);
        NY_SET_FIELD(wire, scale, type.scale);
    }
    return wire;
}

Kudu__ColumnSchemaPB *ny_column_to_wire(const ny_column *column, bool is_key, ny_column_form form, ny_arena *arena) {
    Kudu__ColumnSchemaPB *wire = ny_message_new(arena, &kudu__column_schema_pb__descriptor);
    wire->name = ny_field_text(column->name);
    wire->type = (Kudu__DataType)column->type.kind;
    wire->type_attributes = attributes_to_wire(column->type, arena);
    if (is_key) NY_SET_FIELD(wire, is_key, true);
    if (column->nullable) NY_SET_FIELD(wire, is_nullable, true);
    if (column->immutable) NY_SET_FIELD(wire, immutable, true);
    if (column->auto_incrementing) NY_SET_FIELD(wire, is_auto_incrementing, true);
    if (form == NY_COLUMN_BARE) return wire;

    NY_SET_FIELD(wire, encoding, (Kudu__EncodingType)column->encoding);
    NY_SET_FIELD(wire, compression, (Kudu__CompressionType)column->compression);
    NY_SET_FIELD(wire, cfile_block_size, column->block_size);
    if (column->comment) NY_SET_FIELD(wire, comment, ny_field_text(column->comment));
    if (form == NY_COLUMN_STORED) NY_SET_FIELD(wire, id, column->id);
    ny_value written = ny_column_write_default(column);
    ny_value read = form == NY_COLUMN_STORED ? ny_column_read_default(column) : written;
    if (!written.is_null) NY_SET_FIELD(wire, write_default_value, ny_cell_to_wire(written, column->type, arena));
    if (!read.is_null) NY_SET_FIELD(wire, read_default_value, ny_cell_to_wire(read, column->type, arena));
    return wire;
}

Kudu__SchemaPB *ny_schema_to_wire(const ny_schema *schema, ny_column_form form, ny_arena *arena) {
    Kudu__SchemaPB *wire = ny_message_new(arena, &kudu__schema_pb__descriptor);
    wire->n_columns = schema->column_count;
    wire->columns = ny_arena_alloc(arena, wire->n_columns * sizeof(void *));
    for (uint32_t i = 0; i < schema->column_count; i++)
        wire->columns[i] = ny_column_to_wire(&schema->columns[i], i < schema->key_count, form, arena);
    return wire;
}

ny_label ny_wire_name_label(ny_slice name) {
    ny_label label = {0};
    if (name.size == 0 || name.size >= sizeof label.text) return ny_quote(name);
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum(name.data[i]) && name.data[i] != '_') return ny_quote(name);
    memcpy(label.text, name.data, name.size);
    return label;
}

const char *ny_wire_type_name(int kind) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(&kudu__data_type__descriptor, kind);
    return value ? value->name : "UNKNOWN_DATA";
}
