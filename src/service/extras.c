/* The service that Kudu does not have, for Nyala's own client. See proto/nyala.proto. */
#include "service/extras.h"

#include "node/whole_table.h"
#include "proto/nyala.pb-c.h"
#include "rpc/convert/schema.h"
#include "service/master/access.h"

#define SERVICE "nyala.NyalaService"

static void put_note(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Nyala__NotePB *note = ((const Nyala__PutNoteRequestPB *)ny_call_request(call))->note;
    const char *key = NULL, *value = NULL;
    ny_status status;
    ny_code code = ny_text_from_wire(note->key, "a note", ny_call_arena(call), &key, &status);
    if (code == NY_OK && note->has_value)
        code = ny_text_from_wire(note->value, "a note", ny_call_arena(call), &value, &status);
    if (code == NY_OK) code = ny_master_check_note_change(self, call, key, value, &status);
    if (code == NY_OK) code = ny_master_put_note(self->master, key, value, &status);
    Nyala__PutNoteResponsePB reply = NYALA__PUT_NOTE_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    ny_call_reply(call, &reply.base);
}

static void list_notes(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Nyala__ListNotesRequestPB *request = ny_call_request(call);
    const char *prefix = NULL;
    ny_names keys = {0}, values = {0};
    ny_status status;
    ny_code code = ny_text_from_wire(request->prefix, "a note", ny_call_arena(call), &prefix, &status);
    if (code == NY_OK) code = ny_master_list_notes(self->master, prefix, &keys, &values, &status);
    Nyala__ListNotesResponsePB reply = NYALA__LIST_NOTES_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    reply.notes = (Nyala__NotePB **)ny_message_new_list(ny_call_arena(call), &nyala__note_pb__descriptor, keys.count);
    ny_asker asker = ny_asker_begin(self, call);
    for (size_t i = 0; i < keys.count; i++) {
        if (!ny_asker_sees_note(&asker, keys.items[i], values.items[i])) continue;
        Nyala__NotePB *note = reply.notes[reply.n_notes++];
        note->key = ny_field_text(keys.items[i]);
        NY_SET_FIELD(note, value, ny_field_text(values.items[i]));
    }
    ny_asker_end(&asker);
    ny_call_reply(call, &reply.base);
    ny_names_free(&keys);
    ny_names_free(&values);
}

static ny_node *node_of(const ny_master_state *self) {
    return self->server->node;
}

static ny_code find_definition(ny_node *node, ProtobufCBinaryData id, const ny_table **out, ny_status *status) {
    ny_tables tables = {0};
    ny_node_get_tables(node, &tables);
    for (size_t i = 0; i < tables.count && !*out; i++)
        if (ny_slice_equal(ny_slice_of(tables.items[i]->id.text), ny_field_slice(id)))
            *out = ny_table_retain(tables.items[i]);
    ny_tables_free(&tables);
    return *out ? NY_OK : ny_fail(status, NY_NOT_FOUND, "the table has been dropped");
}

static ny_code find_table(ny_node *node, ProtobufCBinaryData id, const ny_table **out, ny_status *status) {
    if (ny_node_is_alone(node)) return find_definition(node, id, out, status);
    return ny_fail(status, NY_NOT_SUPPORTED, "only a server that is in no cluster can do that for a whole table");
}

static void measure_table(void *context, ny_call *call) {
    ny_node *node = node_of(context);
    const Nyala__MeasureTableRequestPB *request = ny_call_request(call);
    const ny_table *table = NULL;
    ny_table_stats stats = {0};
    ny_status status;
    ny_code code = find_table(node, request->table_id, &table, &status);
    if (code == NY_OK) code = ny_master_check_counts(context, call, table, &status);
    if (code == NY_OK) code = ny_node_table_stats(node, table, &stats, &status);
    ny_table_release(table);
    Nyala__MeasureTableResponsePB reply = NYALA__MEASURE_TABLE_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    NY_SET_FIELD(&reply, live_rows, stats.live_rows);
    NY_SET_FIELD(&reply, disk_bytes, stats.disk_bytes);
    NY_SET_FIELD(&reply, history_bytes, stats.history_bytes);
    NY_SET_FIELD(&reply, horizon, stats.horizon);
    ny_call_reply(call, &reply.base);
}

static void measure_column(void *context, ny_call *call) {
    ny_node *node = node_of(context);
    const Nyala__MeasureColumnRequestPB *request = ny_call_request(call);
    const ny_table *table = NULL;
    ny_column_stats stats = {0};
    ny_status status;
    ny_code code = find_table(node, request->table_id, &table, &status);
    ny_asker asker = ny_asker_begin(context, call);
    if (code == NY_OK) code = ny_asker_check_values(&asker, table, request->column_id, &status);
    ny_asker_end(&asker);
    if (code == NY_OK) code = ny_node_table_column_stats(node, table, request->column_id, &stats, &status);
    ny_table_release(table);
    Nyala__MeasureColumnResponsePB reply = NYALA__MEASURE_COLUMN_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    NY_SET_FIELD(&reply, never_null, stats.never_null);
    NY_SET_FIELD(&reply, longest_cell, stats.longest_cell);
    NY_SET_FIELD(&reply, distinct_estimate, stats.distinct_estimate);
    reply.has_min = reply.has_max = stats.has_range;
    reply.min = (ProtobufCBinaryData){sizeof stats.min, (uint8_t *)&stats.min};
    reply.max = (ProtobufCBinaryData){sizeof stats.max, (uint8_t *)&stats.max};
    ny_call_reply(call, &reply.base);
}

typedef struct {
    ny_scan_spec spec;
    uint64_t rows;
} trial_scan;

static ny_code sum_row_bounds(ny_node *node, const ny_table *table, void *context, ny_status *status) {
    trial_scan *trial = context;
    trial->rows = 0;
    ny_code code = ny_node_secure_snapshot(node, trial->spec.snapshot, status);
    for (uint32_t i = 0; code == NY_OK && i < table->partitioning.tablet_count; i++) {
        ny_scan *scan = NULL;
        code = ny_node_open_scan(node, table, i, &trial->spec, &scan, status);
        if (code == NY_OK) trial->rows += ny_scan_row_bound(scan);
        ny_scan_close(scan);
    }
    return code;
}

static void bound_rows(void *context, ny_call *call) {
    ny_node *node = node_of(context);
    const Nyala__BoundRowsRequestPB *request = ny_call_request(call);
    const ny_table *table = NULL;
    trial_scan trial = {.spec.snapshot = NY_MIN(request->snapshot, NY_TIMESTAMP_MAX)};
    ny_status status;
    ny_code code = find_table(node, request->table_id, &table, &status);
    if (code == NY_OK) code = ny_master_check_counts(context, call, table, &status);
    if (code == NY_OK) code = ny_node_with_table(node, table, sum_row_bounds, &trial, &status);
    ny_table_release(table);
    Nyala__BoundRowsResponsePB reply = NYALA__BOUND_ROWS_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    NY_SET_FIELD(&reply, row_bound, trial.rows);
    ny_call_reply(call, &reply.base);
}

#define TYPES(name) &nyala__##name##_request_pb__descriptor, &nyala__##name##_response_pb__descriptor

static ny_code start_quick(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_master_method methods[] = {
        {"PutNote", TYPES(put_note), put_note, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_USERS},
        {"ListNotes", TYPES(list_notes), list_notes, NY_BY_LEADER, NY_ON_WORKERS, NY_FOR_USERS},
        {"MeasureTable", TYPES(measure_table), measure_table, NY_BY_THIS_MASTER, NY_ON_WAITERS, NY_FOR_USERS},
        {"MeasureColumn", TYPES(measure_column), measure_column, NY_BY_THIS_MASTER, NY_ON_WAITERS, NY_FOR_USERS},
        {"BoundRows", TYPES(bound_rows), bound_rows, NY_BY_THIS_MASTER, NY_ON_WAITERS, NY_FOR_USERS},
        {"GetClusterStatus", TYPES(get_cluster_status), ny_handle_cluster_status, NY_BY_LEADER, NY_ON_WORKERS,
         NY_FOR_USERS},
        {"Decommission", TYPES(decommission), ny_handle_decommission, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_ADMINS},
        {"Forget", TYPES(forget), ny_handle_forget, NY_BY_LEADER, NY_ON_CHANGES, NY_FOR_ADMINS},
    };
    ny_master_state_create(server, SERVICE, methods, NY_COUNT(methods), out);
    return NY_OK;
}

const ny_service ny_extras_service = {start_quick, ny_master_state_stop, ny_master_state_free};

/* A compaction takes long, so it has a thread of its own and holds up no other call. */
typedef struct {
    ny_node *node;
    ny_pool *thread;
} maintainer;

static void maintain(void *context, ny_call *call) {
    ny_node *node = ((const maintainer *)context)->node;
    const Nyala__MaintainRequestPB *request = ny_call_request(call);
    const ny_table *table = NULL;
    ny_status status;
    ny_code code = find_definition(node, request->table_id, &table, &status);
    if (code == NY_OK) code = ny_node_maintain_table(node, table, request->compact, &status);
    if (code == NY_NOT_FOUND && !ny_node_is_alone(node)) code = NY_OK; /* Its replicas have moved away. */
    ny_table_release(table);
    Nyala__MaintainResponsePB reply = NYALA__MAINTAIN_RESPONSE_PB__INIT;
    reply.error = ny_master_outcome(call, code, &status);
    ny_call_reply(call, &reply.base);
}

static ny_code start_maintainer(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method method = {"Maintain", &nyala__maintain_request_pb__descriptor, maintain, true,
                                         NY_FOR_ADMINS | NY_FOR_SERVERS};
    maintainer *self = NY_NEW(maintainer);
    *self = (maintainer){server->node, ny_pool_create_waiting(server->os, "maintain", 1)};
    *out =
        (ny_rpc_service){.name = SERVICE, .methods = &method, .method_count = 1, .context = self, .pool = self->thread};
    return NY_OK;
}

static void free_maintainer(void *context) {
    ny_pool_free(((maintainer *)context)->thread);
    free(context);
}

const ny_service ny_maintenance_service = {.start = start_maintainer, .free = free_maintainer};
