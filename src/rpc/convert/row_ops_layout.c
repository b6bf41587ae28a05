/* The shape of rows: from our own columns, or from a client's schema. */
#include "column/format.h"
#include "rpc/convert/projection.h"
#include "rpc/convert/row_ops.h"
#include "rpc/convert/schema.h"

static ny_row_column row_column(const ny_column *column) {
    return (ny_row_column){column->id, ny_type_physical(column->type), column->nullable};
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
        ny_code code = ny_column_check_wire_type(client->columns[i], column, status);
        if (code != NY_OK) return code;
        is_given[index] = true;
        columns[i] = row_column(column);
        out->has_null_bitmap |= column->nullable;
    }
    return check_required(schema, is_given, status);
}
