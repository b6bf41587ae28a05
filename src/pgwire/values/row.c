#include "pgwire/values/row.h"

#include "base/hash.h"
#include "column/format.h"
#include "pgwire/message.h"

enum { ROW_BYTES_MAX = 128 << 20 };

static ny_fetch_form choose_form(const ny_result_column *column, ny_pg_type type) {
    if (type.kind == NY_PG_JSON) return NY_FETCH_JSON;
    /* A timestamp with nanoseconds is to fail, rather than lose them. */
    if (column->fit == NY_FIT_CHECKED && type.kind == NY_PG_TIMESTAMPTZ) return NY_FETCH_VALUES;
    return column->fit == NY_FIT_EXACT ? NY_FETCH_ANY_VALUES : NY_FETCH_TEXT;
}

bool ny_pg_columns_create(const ny_result_column *columns, uint32_t count, ny_arena *arena, ny_pg_columns *out,
                          ny_pg_error *error) {
    if (count > INT16_MAX) return ny_pg_fail(error, NY_PG_OVER_LIMIT, "a result has at most %d columns", INT16_MAX);
    *out = (ny_pg_columns){ny_arena_alloc(arena, count * sizeof *out->items),
                           ny_arena_alloc(arena, count * sizeof *out->forms), count};
    for (uint32_t i = 0; i < count; i++) {
        const ny_result_column *column = &columns[i];
        ny_pg_type type = ny_pg_type_of_result(column);
        ny_fetch_form form = out->forms[i] = choose_form(column, type);
        bool is_printed = form == NY_FETCH_TEXT || form == NY_FETCH_JSON;
        out->items[i] = (ny_pg_column){.name = ny_arena_text(arena, column->name, strlen(column->name)),
                                       .type = type,
                                       .modifier = is_printed ? -1 : ny_pg_modifier(column->type),
                                       .stored = column->type,
                                       .is_printed = is_printed};
    }
    return true;
}

uint64_t ny_pg_columns_shape(const ny_pg_columns *columns) {
    uint64_t shape = 0;
    for (uint32_t i = 0; i < columns->count; i++) {
        uint32_t oid = ny_pg_type_oid(columns->items[i].type);
        shape = ny_checksum((ny_slice){(const uint8_t *)&oid, sizeof oid}, shape);
    }
    return shape | 1;
}

void ny_pg_put_row_description(ny_buffer *out, const ny_pg_columns *columns, ny_slice formats) {
    size_t start = ny_pg_begin(out, NY_PG_ROW_DESCRIPTION);
    ny_pg_put_u16(out, (uint16_t)columns->count);
    for (uint32_t i = 0; i < columns->count; i++) {
        const ny_pg_column *column = &columns->items[i];
        ny_pg_put_text(out, column->name);
        ny_pg_put_u32(out, 0); /* The table and the column that it comes from are not known. */
        ny_pg_put_u16(out, 0);
        ny_pg_put_u32(out, ny_pg_type_oid(column->type));
        ny_pg_put_u16(out, (uint16_t)(column->type.is_array ? -1 : ny_pg_facts(column->type.kind)->size));
        ny_pg_put_u32(out, (uint32_t)column->modifier);
        ny_pg_put_u16(out, ny_pg_is_binary(formats, i));
    }
    ny_pg_end(out, start);
}

static bool put_cell(ny_buffer *out, const ny_pg_column *column, bool is_binary, ny_value value,
                     ny_pg_scratch *scratch) {
    if (value.is_null) {
        ny_pg_put_u32(out, UINT32_MAX);
        return true;
    }
    size_t start = ny_pg_begin_cell(out);
    if (!column->is_printed) ny_pg_put_value(out, column->type.kind, is_binary, column->stored, value, scratch);
    else if (!ny_pg_put_printed(out, column->type, is_binary, value.bytes, scratch)) return false;
    ny_pg_end_cell(out, start);
    return true;
}

bool ny_pg_put_row(ny_buffer *out, const ny_pg_columns *columns, ny_slice formats, const ny_vector *vectors,
                   uint32_t row, ny_pg_scratch *scratch, ny_pg_error *error) {
    size_t before = out->size, start = ny_pg_begin(out, NY_PG_DATA_ROW);
    ny_pg_put_u16(out, (uint16_t)columns->count);
    for (uint32_t i = 0; i < columns->count; i++) {
        ny_value value = ny_vector_get(&vectors[i], row);
        size_t more = vectors[i].physical == NY_BYTES && !value.is_null ? value.bytes.size : 0;
        if (out->size - start + more <= ROW_BYTES_MAX &&
            put_cell(out, &columns->items[i], ny_pg_is_binary(formats, i), value, scratch))
            continue;
        out->size = before;
        return ny_pg_fail(error, NY_PG_OVER_LIMIT, "column %s has a value too large to send; a row may have %d MiB",
                          ny_quote_text(columns->items[i].name).text, ROW_BYTES_MAX >> 20);
    }
    ny_pg_end(out, start);
    return true;
}
