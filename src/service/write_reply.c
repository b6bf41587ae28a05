#include "service/write_reply.h"

#include "rpc/convert/schema.h"
#include "rpc/message.h"

static Kudu__Tserver__ResourceMetricsPB *metrics_to_wire(const ny_write_counts *counts, ny_arena *arena) {
    Kudu__Tserver__ResourceMetricsPB *metrics = ny_message_new(arena, &kudu__tserver__resource_metrics_pb__descriptor);
    NY_SET_FIELD(metrics, successful_inserts, counts->by_kind[NY_INSERTS].succeeded);
    NY_SET_FIELD(metrics, insert_ignore_errors, counts->by_kind[NY_INSERTS].errors_ignored);
    NY_SET_FIELD(metrics, successful_upserts, counts->by_kind[NY_UPSERTS].succeeded);
    NY_SET_FIELD(metrics, upsert_ignore_errors, counts->by_kind[NY_UPSERTS].errors_ignored);
    NY_SET_FIELD(metrics, successful_updates, counts->by_kind[NY_UPDATES].succeeded);
    NY_SET_FIELD(metrics, update_ignore_errors, counts->by_kind[NY_UPDATES].errors_ignored);
    NY_SET_FIELD(metrics, successful_deletes, counts->by_kind[NY_DELETES].succeeded);
    NY_SET_FIELD(metrics, delete_ignore_errors, counts->by_kind[NY_DELETES].errors_ignored);
    NY_SET_FIELD(metrics, upserts_that_inserted, (int64_t)counts->inserted - counts->by_kind[NY_INSERTS].succeeded);
    if (counts->late) NY_SET_FIELD(metrics, late_rows, (int64_t)counts->late);
    return metrics;
}

/* Applications know the error about an immutable column in Kudu's words. */
static void describe(ny_row_error error, const ny_schema *schema, ny_status *status) {
    ny_row_error_describe(error, schema, status);
    int index = error.fault == NY_ROW_IMMUTABLE ? ny_schema_find_id(schema, (uint32_t)error.column_id) : -1;
    if (index < 0) return;
    const ny_column *column = &schema->columns[index];
    ny_status_set(status, status->code, "UPDATE not allowed for immutable column: %s %s %s IMMUTABLE",
                  ny_wire_name_label(ny_slice_of(column->name)).text, ny_wire_type_name((int)column->type.kind),
                  column->nullable ? "NULLABLE" : "NOT NULL");
}

/* Rows that fail alike share one status. */
typedef struct {
    Kudu__AppStatusPB *status;
    int32_t column_id;
} latest_status;

static Kudu__AppStatusPB *row_status(ny_row_error error, bool is_worded, latest_status *latest, const ny_schema *schema,
                                     ny_arena *arena) {
    if (latest->status && (!is_worded || latest->column_id == error.column_id)) return latest->status;
    ny_status status;
    describe(error, schema, &status);
    *latest = (latest_status){ny_status_to_wire(&status, arena), error.column_id};
    if (!is_worded) latest->status->message = NULL;
    return latest->status;
}

Kudu__Tserver__WriteResponsePB *ny_write_reply_to_wire(const ny_reply *reply, const ny_schema *schema,
                                                       ny_arena *arena) {
    Kudu__Tserver__WriteResponsePB *wire = ny_message_new(arena, &kudu__tserver__write_response_pb__descriptor);
    NY_SET_FIELD(wire, timestamp, reply->timestamp);
    wire->resource_metrics = metrics_to_wire(&reply->counts, arena);
    wire->n_per_row_errors = reply->errors.count;
    wire->per_row_errors = ny_message_new_list(arena, &kudu__tserver__write_response_pb__per_row_error_pb__descriptor,
                                               reply->errors.count);
    latest_status latest[2][NY_ROW_FAULT_END] = {0};
    for (size_t i = 0; i < reply->errors.count; i++) {
        ny_row_error error = reply->errors.items[i];
        bool is_worded = i < NY_WORDED_ROW_ERRORS_MAX;
        wire->per_row_errors[i]->row_index = (int32_t)error.row;
        wire->per_row_errors[i]->error = row_status(error, is_worded, &latest[is_worded][error.fault], schema, arena);
    }
    return wire;
}
