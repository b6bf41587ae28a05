/* SplitKeyRange, by which clients cut a tablet into scans of like size. */
#include "rpc/convert/projection.h"
#include "service/scan_call.h"

typedef Kudu__Tserver__SplitKeyRangeRequestPB split_request;

static ny_code read_request(const split_request *wire, const ny_schema *schema, ny_arena *arena, ny_scan_spec *spec,
                            ny_tablet_error *error, ny_status *status) {
    *error = NY_TABLET_ERROR(UNKNOWN_ERROR);
    spec->start_key = ny_field_slice(wire->start_primary_key);
    spec->stop_key = ny_field_slice(wire->stop_primary_key);
    ny_code code = NY_OK;
    if (wire->has_start_primary_key)
        code = ny_key_from_wire("the start key", spec->start_key, schema, arena, NULL, status);
    if (code == NY_OK && wire->has_stop_primary_key)
        code = ny_key_from_wire("the stop key", spec->stop_key, schema, arena, NULL, status);
    if (code != NY_OK) return code;
    if (wire->has_stop_primary_key && ny_slice_compare(spec->start_key, spec->stop_key) > 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the start key lies after the stop key");
    if (wire->target_chunk_size_bytes == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "the target size is 0");

    *error = NY_TABLET_ERROR(INVALID_SCHEMA);
    ny_projection projection;
    bool is_mismatch = false;
    code = ny_projection_from_wire(wire->columns, wire->n_columns, schema, arena, &projection, &is_mismatch, status);
    if (code != NY_OK) return code;
    spec->column_ids = projection.column_ids;
    spec->column_count = projection.column_count;
    return NY_OK;
}

static void reply_with_ranges(ny_call *call, const ny_key_splits *splits) {
    const split_request *request = ny_call_request(call);
    Kudu__Tserver__SplitKeyRangeResponsePB reply = KUDU__TSERVER__SPLIT_KEY_RANGE_RESPONSE_PB__INIT;
    bool is_empty = request->has_stop_primary_key && request->stop_primary_key.len == 0;
    uint32_t cut_count = is_empty ? 0 : splits->cuts.count;
    reply.n_ranges = (size_t)cut_count + 1;
    reply.ranges = ny_message_new_list(ny_call_arena(call), &kudu__key_range_pb__descriptor, reply.n_ranges);
    if (request->has_start_primary_key) NY_SET_FIELD(reply.ranges[0], start_primary_key, request->start_primary_key);
    if (request->has_stop_primary_key)
        NY_SET_FIELD(reply.ranges[cut_count], stop_primary_key, request->stop_primary_key);
    for (uint32_t i = 0; i < cut_count; i++) {
        ProtobufCBinaryData cut = ny_field_bytes(ny_vector_bytes(&splits->cuts, i));
        NY_SET_FIELD(reply.ranges[i], stop_primary_key, cut);
        NY_SET_FIELD(reply.ranges[i + 1], start_primary_key, cut);
    }
    for (uint32_t i = 0; i <= cut_count; i++) reply.ranges[i]->size_bytes_estimates = splits->sizes.items[i];
    ny_call_reply(call, &reply.base);
}

static void refuse(ny_call *call, ny_tablet_error error, const ny_status *status) {
    Kudu__Tserver__SplitKeyRangeResponsePB refusal = KUDU__TSERVER__SPLIT_KEY_RANGE_RESPONSE_PB__INIT;
    ny_scan_refuse(call, &refusal.base, &refusal.error, error, status);
}

/* Where cuts would show hidden keys or sizes, the answer is the range that was asked for, so that clients go on. */
static void split(ny_node *node, ny_call *call, const ny_table *table, uint32_t tablet, const ny_table_view *view) {
    const split_request *request = ny_call_request(call);
    ny_status status;
    ny_scan_spec spec = {0};
    ny_key_splits splits = {.cuts.physical = NY_BYTES};
    ny_tablet_error error;
    bool may_cut = false;
    if (read_request(request, table->schema, ny_call_arena(call), &spec, &error, &status) != NY_OK) {
        refuse(call, error, &status);
    } else if (ny_table_view_check_split(view, table->schema, &spec, &may_cut, &status) != NY_OK) {
        ny_permit_refuse(call, "SplitKeyRange", &status);
    } else if (!may_cut) {
        NY_PUSH(splits.sizes, 0);
        reply_with_ranges(call, &splits);
    } else if (ny_node_split_keys(node, table, tablet, &spec, request->target_chunk_size_bytes, &splits, &status) !=
               NY_OK) {
        refuse(call, ny_tablet_error_of(&status, NY_TABLET_ERROR(UNKNOWN_ERROR)), &status);
    } else {
        reply_with_ranges(call, &splits);
    }
    ny_key_splits_free(&splits);
}

void ny_split_key_range(void *server, ny_call *call) {
    ny_node *node = ((const ny_server *)server)->node;
    const split_request *request = ny_call_request(call);
    ny_permit permit;
    if (!ny_permit_obtain(server, call, request->authz_token, &permit)) return;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_status status;
    ny_table_view view;
    if (ny_node_find_tablet(node, ny_field_slice(request->tablet_id), &table, &tablet, &status) != NY_OK)
        refuse(call, NY_TABLET_ERROR(TABLET_NOT_FOUND), &status);
    else if (ny_permit_view(&permit, table, ny_call_arena(call), &view, &status) != NY_OK)
        ny_permit_refuse(call, "SplitKeyRange", &status);
    else split(node, call, table, tablet, &view);
    ny_table_release(table);
}
