/* What only Nyala's servers offer, and what takes its place on Kudu's. */
#include "catalog/companion.h"
#include "client/remote/state.h"
#include "proto/nyala.pb-c.h"
#include "rpc/convert/schema.h"

#define MAINTENANCE_TIMEOUT_MS ((uint64_t)7 * 24 * 3600 * 1000)

/* NY_NOT_SUPPORTED if the server cannot. */
static ny_code ask(ny_remote *remote, ny_rpc_request request, ny_rpc_reply **out, ny_status *status) {
    request.service = "nyala.NyalaService";
    return ny_master_ask(remote, (ny_master_call){.request = request}, out, status);
}

static ny_id stored_id(const ny_table *table) {
    return table->is_changes ? ny_companion_id(&table->id) : table->id;
}

ny_code ny_remote_put_note(ny_remote *remote, const char *key, const char *value, ny_status *status) {
    Nyala__NotePB note = NYALA__NOTE_PB__INIT;
    note.key = ny_field_text(key);
    if (value) NY_SET_FIELD(&note, value, ny_field_text(value));
    Nyala__PutNoteRequestPB message = NYALA__PUT_NOTE_REQUEST_PB__INIT;
    message.note = &note;
    ny_rpc_request request = {
        .method = "PutNote", .message = &message.base, .reply_type = &nyala__put_note_response_pb__descriptor};
    ny_code code = ask(remote, request, NULL, status);
    if (code != NY_NOT_SUPPORTED) return code;
    if (!value) return NY_OK;
    return ny_fail(status, code, "only a Nyala server can keep databases and external tables, and this is not one");
}

ny_code ny_remote_list_notes(ny_remote *remote, const char *prefix, ny_names *keys, ny_names *values,
                             ny_status *status) {
    Nyala__ListNotesRequestPB message = NYALA__LIST_NOTES_REQUEST_PB__INIT;
    message.prefix = ny_field_text(prefix);
    ny_rpc_request request = {
        .method = "ListNotes", .message = &message.base, .reply_type = &nyala__list_notes_response_pb__descriptor};
    ny_rpc_reply *reply = NULL;
    ny_code code = ask(remote, request, &reply, status);
    if (code != NY_OK) return code == NY_NOT_SUPPORTED ? NY_OK : code;
    const Nyala__ListNotesResponsePB *wire = reply->message;
    for (size_t i = 0; i < wire->n_notes; i++) {
        const char *key = NULL, *value = NULL;
        code = ny_text_from_wire(wire->notes[i]->key, "a note", &reply->arena, &key, status);
        if (code == NY_OK) code = ny_text_from_wire(wire->notes[i]->value, "a note", &reply->arena, &value, status);
        if (code == NY_OK && strncmp(key, prefix, strlen(prefix)) != 0)
            code = ny_fail(status, NY_CORRUPTION, "the server sent a note that was not asked for");
        if (code != NY_OK) break;
        NY_PUSH(*keys, ny_strdup(key));
        NY_PUSH(*values, ny_strdup(value));
    }
    ny_rpc_reply_free(reply);
    return code;
}

static ny_code maintain_at(ny_remote *remote, const ny_address *server, const Nyala__MaintainRequestPB *message,
                           ny_status *status) {
    ny_rpc_peer *peer = NULL;
    ny_code code = ny_rpc_client_peer(remote->rpc, server, &peer, status);
    if (code != NY_OK) return code;
    ny_rpc_request request = {.service = "nyala.NyalaService",
                              .method = "Maintain",
                              .message = &message->base,
                              .reply_type = &nyala__maintain_response_pb__descriptor};
    ny_attempts attempts = ny_attempts_begin(remote, MAINTENANCE_TIMEOUT_MS);
    ny_attempts_send(&attempts, peer, request);
    ny_rpc_reply *reply = NULL;
    for (uint64_t seen = 0; !(reply = ny_attempts_take(&attempts));) ny_remote_wait(remote, &seen);
    const Nyala__MaintainResponsePB *wire = reply->message;
    *status = reply->status;
    code = status->code == NY_OK && wire->error ? ny_status_from_wire(wire->error->status, status) : status->code;
    ny_rpc_reply_free(reply);
    if (code != NY_NOT_SUPPORTED) return code;
    return ny_fail(status, code, "only Nyala compacts on request; this server does it in the background");
}

/* A server that fails holds up no other. Followers free history only once their leaders have expired it, which takes a
 * second round. */
ny_code ny_remote_maintain(ny_remote *remote, const ny_table *table, bool compact, ny_status *status) {
    ny_id id = stored_id(table);
    Nyala__MaintainRequestPB message = NYALA__MAINTAIN_REQUEST_PB__INIT;
    message.table_id = ny_field_text(id.text);
    message.compact = compact;
    ny_address *servers = NULL;
    size_t count = 0;
    ny_code code = ny_locations_list_servers(remote, &table->id, &servers, &count, status);
    for (size_t i = 0; i < (compact && count > 1 ? 2 * count : count) && code != NY_ABORTED; i++) {
        ny_status failure;
        const ny_address *server = &servers[i % count];
        if (maintain_at(remote, server, &message, &failure) == NY_OK) continue;
        code = ny_fail(status, failure.code, "server %s:%u: %s", server->host, server->port, failure.message);
    }
    free(servers);
    return code;
}

/* Kudu's figures lag by a heartbeat or more. A table that they call empty is counted, which then costs little. */
static ny_code estimate_table(ny_remote *remote, const ny_table *table, ny_table_stats *out, ny_status *status) {
    ny_id id = stored_id(table);
    Kudu__Master__TableIdentifierPB identifier = ny_master_table_id(&id);
    Kudu__Master__GetTableStatisticsRequestPB message = KUDU__MASTER__GET_TABLE_STATISTICS_REQUEST_PB__INIT;
    message.table = &identifier;
    ny_master_call call = {.request = {.method = "GetTableStatistics",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__get_table_statistics_response_pb__descriptor}};
    ny_rpc_reply *reply = NULL;
    ny_code code = ny_master_ask(remote, call, &reply, status);
    if (code != NY_OK) return code;
    const Kudu__Master__GetTableStatisticsResponsePB *wire = reply->message;
    out->live_rows = (uint64_t)NY_MAX(wire->live_row_count, 0);
    out->disk_bytes = (uint64_t)NY_MAX(wire->on_disk_size, 0);
    ny_rpc_reply_free(reply);
    return out->live_rows > 0 || table->is_changes ? NY_OK
                                                   : ny_remote_count_rows(remote, table, &out->live_rows, status);
}

ny_code ny_remote_table_stats(ny_remote *remote, const ny_table *table, ny_table_stats *out, ny_status *status) {
    *out = (ny_table_stats){0};
    ny_id id = stored_id(table);
    Nyala__MeasureTableRequestPB message = NYALA__MEASURE_TABLE_REQUEST_PB__INIT;
    message.table_id = ny_field_text(id.text);
    ny_rpc_request request = {.method = "MeasureTable",
                              .message = &message.base,
                              .reply_type = &nyala__measure_table_response_pb__descriptor};
    ny_rpc_reply *reply = NULL;
    ny_code code = ask(remote, request, &reply, status);
    if (code != NY_OK) return code == NY_NOT_SUPPORTED ? estimate_table(remote, table, out, status) : code;
    const Nyala__MeasureTableResponsePB *wire = reply->message;
    *out = (ny_table_stats){wire->live_rows, wire->disk_bytes, wire->history_bytes, wire->horizon};
    ny_rpc_reply_free(reply);
    return NY_OK;
}

/* A planner can do without statistics, and a user who may read only part of a table gets none. */
static bool is_withheld(ny_code code) {
    return code == NY_NOT_SUPPORTED || code == NY_NOT_AUTHORIZED;
}

/* A planner casts the bounds to the column's type. */
static bool range_is_sound(const ny_column_stats *stats, ny_physical physical) {
    if (stats->min > stats->max) return false;
    if (physical == NY_BYTES) return stats->min >= 0 && stats->max <= UINT8_MAX;
    if (!ny_physical_is_integer(physical)) return false;
    ny_int128 lowest = ny_value_lowest(physical).integer;
    return stats->min >= lowest && stats->max <= -(lowest + 1);
}

ny_code ny_remote_column_stats(ny_remote *remote, const ny_table *table, uint32_t column_id, ny_column_stats *out,
                               ny_status *status) {
    *out = (ny_column_stats){0};
    int index = ny_schema_find_id(table->schema, column_id);
    if (index < 0) return ny_fail(status, NY_INVALID_ARGUMENT, "column id %u does not exist", column_id);
    if (table->is_changes) return NY_OK;
    Nyala__MeasureColumnRequestPB message = NYALA__MEASURE_COLUMN_REQUEST_PB__INIT;
    message.table_id = ny_field_text(table->id.text);
    message.column_id = column_id;
    ny_rpc_request request = {.method = "MeasureColumn",
                              .message = &message.base,
                              .reply_type = &nyala__measure_column_response_pb__descriptor};
    ny_rpc_reply *reply = NULL;
    ny_code code = ask(remote, request, &reply, status);
    if (code != NY_OK) return is_withheld(code) ? NY_OK : code;
    const Nyala__MeasureColumnResponsePB *wire = reply->message;
    out->never_null = wire->never_null;
    out->distinct_estimate = wire->distinct_estimate;
    out->longest_cell = wire->longest_cell;
    if (wire->min.len == sizeof out->min && wire->max.len == sizeof out->max) {
        memcpy(&out->min, wire->min.data, sizeof out->min);
        memcpy(&out->max, wire->max.data, sizeof out->max);
        out->has_range = range_is_sound(out, ny_type_physical(table->schema->columns[index].type));
    }
    ny_rpc_reply_free(reply);
    return NY_OK;
}

ny_code ny_remote_row_bound(ny_remote *remote, const ny_table *table, ny_timestamp snapshot, uint64_t *bound,
                            ny_status *status) {
    *bound = NY_ROW_BOUND_UNKNOWN;
    if (table->is_changes) return NY_OK;
    Nyala__BoundRowsRequestPB message = NYALA__BOUND_ROWS_REQUEST_PB__INIT;
    message.table_id = ny_field_text(table->id.text);
    message.snapshot = snapshot;
    ny_rpc_request request = {
        .method = "BoundRows", .message = &message.base, .reply_type = &nyala__bound_rows_response_pb__descriptor};
    ny_rpc_reply *reply = NULL;
    ny_code code = ask(remote, request, &reply, status);
    if (code != NY_OK) return is_withheld(code) ? NY_OK : code;
    *bound = NY_MIN(((const Nyala__BoundRowsResponsePB *)reply->message)->row_bound, NY_ROW_BOUND_UNKNOWN);
    ny_rpc_reply_free(reply);
    return NY_OK;
}
