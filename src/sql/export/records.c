#include "sql/export/records.h"

#include <math.h>

#include "column/format.h"
#include "sql/json_text.h"
#include "sql/text/words.h"

static bool could_split_or_shrink(ny_slice text) {
    static const bool special[256] = {['"'] = true, [','] = true, [';'] = true, ['|'] = true};
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || special[text.data[i]]) return true;
    return text.size == 0 || text.data[0] == ' ' || text.data[text.size - 1] == ' ';
}

static void put_csv_field(ny_buffer *out, ny_slice text, bool in_quotes) {
    if (!in_quotes) {
        ny_put_bytes(out, text.data, text.size);
        return;
    }
    uint8_t *end = ny_buffer_reserve(out, 2 * text.size + 2);
    *end++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') *end++ = '"';
        *end++ = text.data[i];
    }
    *end++ = '"';
    out->size = (size_t)(end - out->data);
}

/* Bare text could also be taken for NULL, a number, a comment or a byte order mark. */
void ny_records_put_csv_text(ny_buffer *out, ny_slice text) {
    put_csv_field(out, text,
                  could_split_or_shrink(text) || !ny_text_is_letter(text.data[0]) || ny_text_is_marker(text));
}

/* A timestamp says that it is UTC, so that no reader takes it for local time. */
static void put_plain_value(ny_buffer *out, ny_type type, ny_value value) {
    size_t start = out->size;
    ny_put_value(out, type, value);
    if (type.kind != NY_UNIXTIME_MICROS) return;
    uint8_t *space = memchr(out->data + start, ' ', out->size - start);
    if (space) *space = 'T';
    ny_put_u8(out, 'Z');
}

static void put_text(ny_buffer *out, ny_type type, ny_value value, void (*put)(ny_buffer *, ny_slice),
                     ny_buffer *scratch) {
    if (type.kind == NY_STRING || type.kind == NY_VARCHAR) {
        put(out, value.bytes);
        return;
    }
    scratch->size = 0;
    put_plain_value(scratch, type, value);
    put(out, ny_buffer_slice(scratch));
}

static bool is_json_literal(ny_type type, ny_value value) {
    switch (type.kind) {
    case NY_FLOAT: return isfinite(value.f32);
    case NY_DOUBLE: return isfinite(value.f64);
    case NY_DATE:
    case NY_UNIXTIME_MICROS: return false;
    default: return ny_type_physical(type) != NY_BYTES;
    }
}

void ny_records_put_json_value(ny_buffer *out, ny_type type, ny_value value, ny_buffer *scratch) {
    if (value.is_null) ny_put_text(out, "null");
    else if (is_json_literal(type, value)) ny_put_value(out, type, value);
    else put_text(out, type, value, ny_put_json_string, scratch);
}

static void put_json_row(ny_buffer *out, const ny_schema *schema, const ny_vector *columns, uint32_t row,
                         ny_buffer *scratch) {
    for (uint32_t i = 0; i < schema->column_count; i++) {
        ny_put_u8(out, i == 0 ? '{' : ',');
        ny_put_json_string(out, ny_slice_of(schema->columns[i].name));
        ny_put_u8(out, ':');
        ny_records_put_json_value(out, schema->columns[i].type, ny_vector_get(&columns[i], row), scratch);
    }
    ny_put_text(out, "}\n");
}

static uint8_t delimiter_of(ny_export_format format) {
    return format == NY_EXPORT_TSV ? '\t' : ',';
}

void ny_records_put_header(ny_buffer *out, ny_export_format format, const ny_schema *schema) {
    for (uint32_t i = 0; format != NY_EXPORT_JSONL && i < schema->column_count; i++) {
        ny_slice name = ny_slice_of(schema->columns[i].name);
        put_csv_field(out, name, could_split_or_shrink(name));
        ny_put_u8(out, i + 1 < schema->column_count ? delimiter_of(format) : '\n');
    }
}

void ny_records_put_row(ny_buffer *out, ny_export_format format, const ny_schema *schema, const ny_vector *columns,
                        uint32_t row, ny_buffer *scratch) {
    if (format == NY_EXPORT_JSONL) {
        put_json_row(out, schema, columns, row, scratch);
        return;
    }
    for (uint32_t i = 0; i < schema->column_count; i++) {
        ny_value value = ny_vector_get(&columns[i], row);
        ny_type type = schema->columns[i].type;
        if (!value.is_null && columns[i].physical == NY_BYTES)
            put_text(out, type, value, ny_records_put_csv_text, scratch);
        else if (!value.is_null) put_plain_value(out, type, value);
        ny_put_u8(out, i + 1 < schema->column_count ? delimiter_of(format) : '\n');
    }
}
