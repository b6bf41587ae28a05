#include "library/read.h"

#include "column/format.h"
#include "library/arrow/schema.h"

ny_scan_spec ny_read_spec(const ny_read *read) {
    return (ny_scan_spec){.snapshot = read->snapshot,
                          .column_ids = read->column_ids.items,
                          .column_count = (uint32_t)read->column_ids.count,
                          .allow_dictionaries = true};
}

void ny_read_init_builder(const ny_read *read, ny_arrow_builder *builder) {
    ny_arrow_builder_init(builder, read->columns.items, (uint32_t)read->columns.count);
}

void ny_read_free(ny_read *read) {
    ny_table_release(read->table);
    free(read->columns.items);
    free(read->column_ids.items);
}

ny_code ny_reserved_check(const uint64_t reserved[4], ny_status *status) {
    if ((reserved[0] | reserved[1] | reserved[2] | reserved[3]) == 0) return NY_OK;
    return ny_fail(status, NY_NOT_SUPPORTED, "the options' reserved part is not zero: it needs a later library than %s",
                   nyala_version());
}

static void add_column(ny_read *read, const ny_column *column) {
    NY_PUSH(read->columns, *column);
    NY_PUSH(read->column_ids, column->id);
}

static ny_code choose_columns(ny_read *read, const char *const *names, ny_status *status) {
    const ny_schema *schema = read->table->schema;
    for (uint32_t i = 0; !names && i < schema->column_count; i++) add_column(read, &schema->columns[i]);
    for (; names && *names; names++) {
        int index = ny_column_name_find(schema->columns, schema->column_count, *names);
        if (index < 0)
            return ny_fail(status, NY_NOT_FOUND, "table %s has no column %s", read->table->name,
                           ny_quote_text(*names).text);
        for (size_t i = 0; i < read->column_ids.count; i++)
            if (read->column_ids.items[i] == schema->columns[index].id)
                return ny_fail(status, NY_INVALID_ARGUMENT, "column %s is listed twice", ny_quote_text(*names).text);
        add_column(read, &schema->columns[index]);
    }
    return NY_OK;
}

static ny_code choose_snapshot(ny_call *call, const ny_table *table, const char *as_of, ny_timestamp *out) {
    nyala_connection *connection = call->connection;
    if (as_of) return ny_snapshot_find(connection->client, table->name, as_of, out, &call->status);
    *out = connection->options.as_of;
    if (!*out) *out = ny_sql_transaction_snapshot(ny_session_transaction(connection->session), connection->client);
    return NY_OK;
}

static void choose_client(ny_read *read, bool is_past) {
    ny_session *session = read->connection->session;
    if (!is_past) read->staged_at = ny_client_latest_staged(ny_session_client(session), read->table);
    read->client = read->staged_at ? ny_session_client(session) : read->connection->client;
}

/* Uncommitted rows have no history, so a tablet that is read later would show later writes. */
static ny_code next_unless_changed(ny_source *source, struct ArrowArray *out, ny_status *status) {
    ny_read *read = (ny_read *)source;
    ny_mutex_lock(&read->connection->turn);
    ny_code code =
        ny_client_latest_staged(read->client, read->table) == read->staged_at
            ? read->next_unguarded(source, out, status)
            : ny_fail(status, NY_ILLEGAL_STATE,
                      "these rows include uncommitted ones, and their transaction has since ended or written "
                      "to table %s again; read them first",
                      read->table->name);
    ny_mutex_unlock(&read->connection->turn);
    return code;
}

static nyala_code finish(ny_call *call, ny_code code, ny_source *source, struct ArrowArrayStream *rows,
                         nyala_error *error) {
    ny_read *read = (ny_read *)source;
    if (read && read->staged_at) {
        read->next_unguarded = source->next;
        source->next = next_unless_changed;
    }
    return ny_call_end_with_stream(call, ny_call_settle(call, code), source, rows, error);
}

/* After a failure there is nothing to free. */
static ny_code prepare(ny_call *call, const char *table, const nyala_read_options *options, ny_read *read,
                       ny_table_name *name) {
    *read = (ny_read){.connection = call->connection};
    ny_code code = ny_reserved_check(options->reserved, &call->status);
    if (code == NY_OK && !options->filter && options->parameter_count)
        code = ny_fail(&call->status, NY_INVALID_ARGUMENT, "there are parameters, but no filter");
    if (code == NY_OK) code = ny_call_admit(call, false);
    if (code == NY_OK) code = ny_call_open_table(call, table, &read->table, name);
    if (code == NY_OK) code = choose_columns(read, options->columns, &call->status);
    if (code == NY_OK) code = choose_snapshot(call, read->table, options->as_of, &read->snapshot);
    if (code == NY_OK) choose_client(read, options->as_of != NULL);
    if (code == NY_OK) ny_arrow_schema_of(read->columns.items, (uint32_t)read->columns.count, &read->source.schema);
    else ny_read_free(read);
    return code;
}

static const nyala_read_options everything;

nyala_code nyala_scan(nyala_connection *connection, const char *table, const nyala_read_options *options,
                      struct ArrowArrayStream *rows, nyala_error *error) {
    if (!options) options = &everything;
    ny_call call;
    ny_read read;
    ny_table_name name;
    ny_source *source = NULL;
    ny_code code = ny_call_begin_with_stream(&call, connection, rows);
    if (code == NY_OK) code = prepare(&call, table, options, &read, &name);
    if (code == NY_OK)
        code = options->filter ? ny_filtered_scan_open(&call, &read, name, options, &source)
                               : ny_whole_scan_open(&call, &read, &source);
    return finish(&call, code, source, rows, error);
}

nyala_code nyala_get(nyala_connection *connection, const char *table, const nyala_value *keys, size_t value_count,
                     const nyala_read_options *options, struct ArrowArrayStream *rows, nyala_error *error) {
    if (!options) options = &everything;
    ny_call call;
    ny_read read;
    ny_source *source = NULL;
    ny_code code = ny_call_begin_with_stream(&call, connection, rows);
    if (code == NY_OK && options->filter)
        code = ny_fail(&call.status, NY_INVALID_ARGUMENT, "only a scan takes a filter");
    if (code == NY_OK) code = prepare(&call, table, options, &read, NULL);
    if (code == NY_OK) code = ny_lookups_open(&call, &read, keys, value_count, &source);
    return finish(&call, code, source, rows, error);
}
