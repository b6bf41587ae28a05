/* The shape of rows: from our own columns, or from a client's schema. */
#include "column/format.h"
#include "column/retype.h"
#include "rpc/convert/projection.h"
#include "rpc/convert/row_ops.h"
#include "rpc/convert/schema.h"

static ny_row_column row_column(const ny_column *column) {
    return (ny_row_column){column->id, ny_type_physical(column->type), column->nullable, 0};
}

/* A writer goes on through a change of type, in the type that it knows. */
static ny_code match_column(const Kudu__ColumnSchemaPB *wire, const ny_column *column, ny_row_column *out,
                            ny_status *status) {
    *out = row_column(column);
    ny_code code = ny_column_check_wire_type(wire, column, status);
    ny_column_shape shape = {.nullable = wire->is_nullable};
    ny_status ignored;
    if (code == NY_OK || ny_type_from_wire(wire, &shape.type, &ignored) != NY_OK) return code;
    int generation = ny_column_find_shape(column, shape);
    if (generation < 0) return code;
    *out = (ny_row_column){column->id, ny_type_physical(shape.type), shape.nullable,
                           (uint8_t)(column->generation - (uint32_t)generation)};
    return NY_OK;
}

ny_row_layout ny_row_layout_of(const ny_column *columns, uint32_t column_count, ny_arena *arena) {
    ny_row_column *list = ny_arena_alloc(arena, column_count * sizeof *list);
    ny_row_layout layout = {.columns = list, .column_count = column_count};
    for (uint32_t i = 0; i < column_count; i++) {
        list[i] = row_column(&columns[i]);
        layout.has_null_bitmap |= columns[i].nullable;
    }
    return layout;
}

static ny_code check_form(const Kudu__SchemaPB *client, ny_status *status) {
    if (client->n_columns > NY_COLUMNS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the request's schema has over %d columns", NY_COLUMNS_MAX);
    for (size_t i = 0; i < client->n_columns; i++) {
        const Kudu__ColumnSchemaPB *column = client->columns[i];
        if (column->has_id) return ny_fail(status, NY_INVALID_ARGUMENT, "User requests should not have Column IDs");
        if (i > 0 && column->is_key && !client->columns[i - 1]->is_key)
            return ny_fail(status, NY_INVALID_ARGUMENT, "the key column %s follows one that is not in the key",
                           ny_quote(ny_field_slice(column->name)).text);
    }
    return NY_OK;
}

static ny_code check_required(const ny_schema *schema, const bool *is_given, ny_status *status) {
    for (uint32_t i = 0; i < schema->column_count; i++) {
        const ny_column *column = &schema->columns[i];
        if (!is_given[i] && !column->nullable && !column->has_write_default)
            return ny_fail(status, NY_INVALID_ARGUMENT, "Client missing required column %s",
                           ny_quote_text(column->name).text);
    }
    return NY_OK;
}

ny_code ny_row_layout_match(const Kudu__SchemaPB *client, const ny_schema *schema, ny_arena *arena, ny_row_layout *out,
                            bool *is_malformed, ny_status *status) {
    *is_malformed = check_form(client, status) != NY_OK;
    if (*is_malformed) return status->code;
    ny_row_column *columns = ny_arena_alloc(arena, client->n_columns * sizeof *columns);
    bool *is_given = memset(ny_arena_alloc(arena, schema->column_count), 0, schema->column_count);
    *out = (ny_row_layout){.columns = columns, .column_count = (uint32_t)client->n_columns};
    int index = -1;
    for (size_t i = 0; i < client->n_columns; i++) {
        ny_slice name = ny_field_slice(client->columns[i]->name);
        index = ny_column_by_wire_name(schema, name, (uint32_t)(index + 1));
        if (index < 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "Client provided column %s %s %s not present in tablet",
                           ny_wire_name_label(name).text, ny_wire_type_name((int)client->columns[i]->type),
                           client->columns[i]->is_nullable ? "NULLABLE" : "NOT NULL");
        *is_malformed = is_given[index];
        if (*is_malformed) return ny_fail(status, NY_INVALID_ARGUMENT, "Duplicate column name %s", ny_quote(name).text);
        const ny_column *column = &schema->columns[index];
        ny_code code = match_column(client->columns[i], column, &columns[i], status);
        if (code != NY_OK) return code;
        is_given[index] = true;
        out->has_null_bitmap |= columns[i].nullable;
    }
    return check_required(schema, is_given, status);
}

ny_code ny_row_layout_retype(const ny_row_layout *layout, const ny_schema *schema, ny_batch *batch, ny_arena *arena,
                             ny_status *status) {
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < layout->column_count; i++) {
        const ny_row_column *sent = &layout->columns[i];
        const ny_batch_column *given = sent->generations_behind ? ny_batch_find(batch, sent->id) : NULL;
        if (!given) continue;
        const ny_column *column = &schema->columns[ny_schema_find_id(schema, sent->id)];
        code = ny_retype_given(column, column->generation - sent->generations_behind,
                               &batch->columns[given - batch->columns], arena, status);
    }
    return code;
}
