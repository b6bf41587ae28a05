/* A schema as the log, manifests and the catalog store it: see docs/formats/catalog.md. */
#include "column/schema.h"

#include "column/changes.h"
#include "column/retype.h"
#include "column/utf8.h"

enum { VERSION_PLAIN = 1, VERSION_WITH_SEQUENCE = 2, VERSION_WITH_CHANGES = 3, COLUMN_BYTES_MIN = 26 };
enum { NULLABLE = 1, IMMUTABLE = 2, AUTO_INCREMENTING = 4, SEQUENCE = 8, CHANGED = 16, GUARDED = 32, KNOWN_FLAGS = 63 };

static void encode_type(ny_type type, ny_buffer *out) {
    ny_put_u8(out, (uint8_t)type.kind);
    ny_put_u8(out, type.precision);
    ny_put_u8(out, type.scale);
    ny_put_u16(out, type.length);
}

static void encode_shapes(const ny_column_shape *shapes, uint32_t count, ny_buffer *out) {
    for (uint32_t i = 0; i < count; i++) {
        encode_type(shapes[i].type, out);
        ny_put_u8(out, shapes[i].nullable);
        ny_put_u32(out, shapes[i].version);
    }
}

static void encode_column(const ny_column *column, ny_buffer *out) {
    ny_put_u32(out, column->id);
    encode_type(column->type, out);
    ny_put_u8(out,
              (uint8_t)((column->nullable ? NULLABLE : 0) | (column->immutable ? IMMUTABLE : 0) |
                        (column->auto_incrementing ? AUTO_INCREMENTING : 0) | (column->is_sequence ? SEQUENCE : 0) |
                        (column->generation ? CHANGED : 0) | (column->guard ? GUARDED : 0)));
    ny_put_u8(out, (uint8_t)column->encoding);
    ny_put_u8(out, (uint8_t)column->compression);
    ny_put_u32(out, (uint32_t)column->block_size);
    ny_put_sized(out, ny_slice_of(column->name));
    ny_put_sized(out, ny_slice_of(column->comment ? column->comment : ""));
    ny_value_encode(ny_type_physical(column->type), ny_column_read_default(column), out);
    ny_value_encode(ny_type_physical(column->type), ny_column_write_default(column), out);
    if (column->generation) ny_put_u8(out, (uint8_t)column->generation);
    encode_shapes(column->earlier, column->generation, out);
    if (column->guard) encode_shapes(column->guard, 1, out);
}

static uint8_t format_of(const ny_schema *schema) {
    if (ny_schema_has_changed_types(schema)) return VERSION_WITH_CHANGES;
    return ny_schema_sequence(schema) ? VERSION_WITH_SEQUENCE : VERSION_PLAIN;
}

void ny_schema_encode(const ny_schema *schema, ny_buffer *out) {
    ny_put_u8(out, format_of(schema));
    ny_put_u32(out, schema->version);
    ny_put_u32(out, schema->key_count);
    ny_put_u32(out, schema->column_count);
    for (uint32_t i = 0; i < schema->column_count; i++) encode_column(&schema->columns[i], out);
}

static ny_type decode_type(ny_reader *reader) {
    ny_type type = {.kind = (ny_type_kind)ny_read_u8(reader)};
    type.precision = ny_read_u8(reader);
    type.scale = ny_read_u8(reader);
    type.length = ny_read_u16(reader);
    return type;
}

static const ny_column_shape *decode_shapes(ny_reader *reader, uint32_t count, ny_arena *arena) {
    ny_column_shape *shapes = ny_arena_alloc(arena, count * sizeof *shapes);
    reader->failed |= count == 0;
    for (uint32_t i = 0; i < count; i++) {
        ny_type type = decode_type(reader);
        uint8_t nullable = ny_read_u8(reader);
        reader->failed |= nullable > 1;
        shapes[i] = (ny_column_shape){type, nullable, ny_read_u32(reader)};
    }
    return shapes;
}

static ny_code decode_column(ny_reader *reader, ny_arena *arena, ny_column *column, ny_status *status) {
    *column = (ny_column){.id = ny_read_u32(reader)};
    column->type = decode_type(reader);
    uint8_t flags = ny_read_u8(reader);
    if (flags & ~KNOWN_FLAGS) reader->failed = true;
    column->nullable = flags & NULLABLE;
    column->immutable = flags & IMMUTABLE;
    column->auto_incrementing = flags & AUTO_INCREMENTING;
    column->is_sequence = flags & SEQUENCE;
    column->encoding = (ny_encoding_hint)ny_read_u8(reader);
    column->compression = (ny_compression_hint)ny_read_u8(reader);
    column->block_size = (int32_t)ny_read_u32(reader);
    column->name = ny_read_text(reader, arena);
    column->comment = ny_read_text(reader, arena);
    if (reader->failed) return NY_OK; /* The caller reports it. */
    ny_code code = ny_type_check(column->type, status);
    if (code != NY_OK) return code;
    column->read_default = ny_value_decode(ny_type_physical(column->type), reader);
    column->write_default = ny_value_decode(ny_type_physical(column->type), reader);
    column->has_read_default = !column->read_default.is_null;
    column->has_write_default = !column->write_default.is_null;
    if (flags & CHANGED) {
        column->generation = ny_read_u8(reader);
        column->earlier = decode_shapes(reader, column->generation, arena);
    }
    if (flags & GUARDED) column->guard = decode_shapes(reader, 1, arena);
    return NY_OK;
}

static ny_code decode_draft(ny_reader *reader, ny_arena *arena, ny_schema *draft, ny_status *status) {
    draft->version = ny_read_u32(reader);
    draft->key_count = ny_read_u32(reader);
    draft->column_count = ny_read_count(reader, COLUMN_BYTES_MIN);
    if (draft->column_count > NY_CHANGES_COLUMNS_MAX) return ny_fail(status, NY_CORRUPTION, "too many columns");
    ny_column *columns = ny_arena_alloc(arena, draft->column_count * sizeof *columns);
    draft->columns = columns;
    for (uint32_t i = 0; i < draft->column_count && !reader->failed; i++) {
        ny_code code = decode_column(reader, arena, &columns[i], status);
        if (code != NY_OK) return code;
    }
    return reader->failed ? ny_fail(status, NY_CORRUPTION, "a field is cut short or malformed") : NY_OK;
}

ny_code ny_schema_decode(ny_reader *reader, const ny_schema **out, ny_status *status) {
    *out = NULL;
    uint8_t format = ny_read_u8(reader);
    if (!reader->failed && (format < VERSION_PLAIN || format > VERSION_WITH_CHANGES))
        return ny_fail(status, NY_NOT_SUPPORTED, "schema format %d; this build reads 1 to %d", format,
                       VERSION_WITH_CHANGES);
    ny_arena arena = {0};
    ny_schema draft = {0};
    ny_code code = decode_draft(reader, &arena, &draft, status);
    if (code == NY_OK) code = ny_schema_create(&draft, out, status);
    ny_arena_free(&arena);
    if (code == NY_OK && format != format_of(*out)) {
        ny_schema_release(*out);
        *out = NULL;
        code = ny_fail(status, NY_CORRUPTION, "its format, %d, disagrees with its columns", format);
    }
    return code == NY_OK ? NY_OK : ny_fail(status, NY_CORRUPTION, "damaged schema: %s", status->message);
}
