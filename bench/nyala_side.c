/* Nyala's side: the session that `nyala sql` uses, with its default settings. */
#include <stdio.h>

#include "column/format.h"
#include "serve.h"
#include "sql/session.h"

static ny_code fetch_all(ny_result *result, ny_vector *columns, ny_status *status) {
    for (;;) {
        ny_rows rows;
        ny_code code = ny_result_next(result, NY_FETCH_VALUES, &rows, status);
        if (code != NY_OK || rows.count == 0) return code;
        for (uint32_t i = 0; i < ny_result_column_count(result); i++)
            ny_vector_append_range(&columns[i], &rows.columns[i], 0, rows.count);
    }
}

static json_t *rows_as_text(const ny_vector *columns, const ny_type *types, uint32_t column_count) {
    json_t *rows = json_array();
    ny_buffer text = {0};
    for (uint32_t row = 0; column_count && row < columns[0].count; row++) {
        json_t *cells = json_array();
        for (uint32_t i = 0; i < column_count; i++) {
            ny_value value = ny_vector_get(&columns[i], row);
            text.size = 0;
            ny_put_value(&text, types[i], value);
            json_array_append_new(cells, value.is_null ? json_null() : json_string(ny_buffer_text(&text)));
        }
        json_array_append_new(rows, cells);
    }
    ny_buffer_free(&text);
    return rows;
}

/* As on DuckDB's side, the clock runs until every row is in memory, and stops before they become text. */
static json_t *run_statement(void *session, const char *sql) {
    ny_sql_outcome outcome;
    ny_status status;
    double start = bench_seconds();
    if (ny_session_run(session, (ny_sql_text){ny_slice_of(sql), {1, 1}}, &outcome, &status) != NY_OK)
        return bench_error(status.message);
    uint32_t column_count = outcome.rows ? ny_result_column_count(outcome.rows) : 0;
    ny_vector *columns = NY_NEW_ARRAY(ny_vector, column_count);
    ny_type *types = NY_NEW_ARRAY(ny_type, column_count);
    for (uint32_t i = 0; i < column_count; i++) {
        types[i] = ny_result_columns(outcome.rows)[i].type;
        columns[i].physical = ny_type_physical(types[i]);
    }
    ny_code code = outcome.rows ? fetch_all(outcome.rows, columns, &status) : NY_OK;
    ny_session_end_statement(session);
    double seconds = bench_seconds() - start;
    json_t *reply =
        code == NY_OK ? bench_rows(seconds, rows_as_text(columns, types, column_count)) : bench_error(status.message);
    for (uint32_t i = 0; i < column_count; i++) ny_vector_free(&columns[i]);
    free(columns);
    free(types);
    return reply;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        (void)fputs("usage: bench_nyala DIRECTORY [SOCKET]\n", stderr);
        return EXIT_FAILURE;
    }
    ny_client *client = NULL;
    ny_status status;
    if (ny_client_open(argv[1], &(ny_client_options){0}, &client, &status) != NY_OK) {
        (void)fprintf(stderr, "bench_nyala: %s\n", status.message);
        return EXIT_FAILURE;
    }
    ny_session *session = ny_session_open(&(ny_session_options){.client = client});
    ny_session *second = argv[2] ? ny_session_open(&(ny_session_options){.client = client}) : NULL;
    bench_serve(run_statement, session, argv[2], second);
    ny_session_close(second);
    ny_session_close(session);
    ny_client_close(client);
    return EXIT_SUCCESS;
}
