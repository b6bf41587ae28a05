#include "sql/query_rows.h"

static void put_rows(ny_buffer *text, ny_rows rows, uint32_t column_count) {
    for (uint32_t row = 0; row < rows.count; row++) {
        for (uint32_t i = 0; i < column_count; i++) {
            const ny_vector *column = &rows.columns[i];
            ny_slice cell = ny_vector_is_null(column, row) ? ny_slice_of("NULL") : ny_vector_bytes(column, row);
            ny_put_bytes(text, cell.data, cell.size);
            ny_put_u8(text, i + 1 < column_count ? '|' : '\n');
        }
    }
}

ny_code query_text(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_fetch_form form, ny_buffer *text,
                   ny_status *status) {
    text->size = 0;
    ny_result *result = NULL;
    ny_code code = ny_engine_query(engine, sql, snapshot, &result, status);
    ny_rows rows;
    while (code == NY_OK && (code = ny_result_next(result, form, &rows, status)) == NY_OK && rows.count)
        put_rows(text, rows, ny_result_column_count(result));
    ny_result_close(result);
    return code;
}

static ny_code send_rows(ny_result *result, ny_writer *writer, const ny_schema *schema, ny_op op, ny_status *status) {
    uint8_t ops[NY_SCAN_ROWS_MAX];
    memset(ops, (int)op, sizeof ops);
    ny_batch batch = {.schema_version = schema->version, .ops = ops, .column_count = ny_result_column_count(result)};
    batch.columns = NY_NEW_ARRAY(ny_batch_column, batch.column_count);
    for (uint32_t i = 0; i < batch.column_count; i++) {
        int index = ny_schema_find_name(schema, ny_result_columns(result)[i].name);
        NY_ASSERT(index >= 0);
        batch.columns[i].id = schema->columns[index].id;
    }
    ny_rows rows;
    ny_code code = NY_OK;
    while (code == NY_OK && (code = ny_result_next(result, NY_FETCH_VALUES, &rows, status)) == NY_OK && rows.count) {
        batch.row_count = rows.count;
        for (uint32_t i = 0; i < batch.column_count; i++) batch.columns[i].values = rows.columns[i];
        code = ny_writer_send(writer, &batch, status);
    }
    free(batch.columns);
    return code;
}

static ny_code write_result(ny_result *result, ny_client *client, const char *name, ny_op op, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_client_open_table(client, name, &table, status);
    if (code != NY_OK) return code;
    ny_writer *writer = ny_writer_open(client, table, NULL, NULL);
    ny_write_summary summary = {0};
    code = send_rows(result, writer, table->schema, op, status);
    if (code == NY_OK) code = ny_writer_wait(writer, &summary, status);
    if (code == NY_OK && summary.failed_rows) code = ny_fail(status, NY_INVALID_ARGUMENT, "%s refused rows", name);
    ny_writer_close(writer);
    ny_table_release(table);
    return code;
}

ny_code query_write(ny_engine *engine, const char *sql, ny_client *client, const char *table, ny_op op,
                    ny_status *status) {
    ny_result *result = NULL;
    ny_code code = ny_engine_query(engine, sql, 0, &result, status);
    if (code == NY_OK) code = write_result(result, client, table, op, status);
    ny_result_close(result);
    return code;
}

ny_code query_create_table(ny_engine *engine, const char *sql, ny_client *client, ny_table_spec spec,
                           ny_status *status) {
    ny_result *result = NULL;
    ny_code code = ny_engine_query(engine, sql, 0, &result, status);
    if (code != NY_OK) return code;
    spec.column_count = ny_result_column_count(result);
    ny_column *columns = NY_NEW_ARRAY(ny_column, spec.column_count);
    for (uint32_t i = 0; i < spec.column_count; i++) {
        const ny_result_column *given = &ny_result_columns(result)[i];
        columns[i] = (ny_column){.name = given->name, .type = given->type, .nullable = i >= spec.key_count};
    }
    spec.columns = columns;
    code = ny_client_create_table(client, &spec, status);
    if (code == NY_OK) code = write_result(result, client, spec.name, NY_OP_INSERT, status);
    free(columns);
    ny_result_close(result);
    return code;
}
