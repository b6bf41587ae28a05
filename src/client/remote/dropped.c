/* Dropping, recalling and purging tables. Servers that do not know Nyala's fields ignore them. */
#include "client/remote/dropped.h"

#include "client/remote/state.h"
#include "column/format.h"
#include "rpc/convert/schema.h"

static ny_code ask_to_delete(ny_remote *remote, Kudu__Master__DeleteTableRequestPB *message, ny_rpc_reply **out,
                             ny_status *status) {
    ny_master_call call = {.request = {.method = "DeleteTable",
                                       .message = &message->base,
                                       .reply_type = &kudu__master__delete_table_response_pb__descriptor},
                           .is_change = true};
    return ny_master_ask(remote, call, out, status);
}

static ny_code delete_named(ny_remote *remote, const char *name, Kudu__Master__DeleteTableRequestPB message,
                            ny_rpc_reply **out, ny_status *status) {
    Kudu__Master__TableIdentifierPB identifier = KUDU__MASTER__TABLE_IDENTIFIER_PB__INIT;
    NY_SET_FIELD(&identifier, table_name, ny_field_text(name));
    message.table = &identifier;
    return ny_remote_name_the_table(ask_to_delete(remote, &message, out, status), name, status);
}

ny_code ny_remote_drop_table(ny_remote *remote, const char *name, ny_status *status) {
    Kudu__Master__DeleteTableRequestPB message = KUDU__MASTER__DELETE_TABLE_REQUEST_PB__INIT;
    NY_SET_FIELD(&message, reserve_seconds, 0);
    return delete_named(remote, name, message, NULL, status);
}

ny_code ny_remote_drop_and_keep(ny_remote *remote, const char *name, ny_drop_outcome *out, ny_status *status) {
    Kudu__Master__DeleteTableRequestPB message = KUDU__MASTER__DELETE_TABLE_REQUEST_PB__INIT;
    NY_SET_FIELD(&message, nyala_keeps, true);
    ny_rpc_reply *reply = NULL;
    ny_code code = delete_named(remote, name, message, &reply, status);
    if (code != NY_OK) return code;
    const Kudu__Master__DeleteTableResponsePB *wire = reply->message;
    *out = (ny_drop_outcome){NY_MAX(wire->nyala_purge_micros, 0), !wire->has_nyala_purge_micros};
    ny_rpc_reply_free(reply);
    return NY_OK;
}

ny_code ny_remote_purge_table(ny_remote *remote, const ny_id *id, ny_status *status) {
    Kudu__Master__TableIdentifierPB identifier = ny_master_table_id(id);
    Kudu__Master__DeleteTableRequestPB message = KUDU__MASTER__DELETE_TABLE_REQUEST_PB__INIT;
    message.table = &identifier;
    NY_SET_FIELD(&message, reserve_seconds, 0);
    NY_SET_FIELD(&message, nyala_only_if_deleted, true);
    return ask_to_delete(remote, &message, NULL, status);
}

ny_code ny_remote_recall_table(ny_remote *remote, const ny_id *id, const char *name, ny_status *status) {
    Kudu__Master__TableIdentifierPB identifier = ny_master_table_id(id);
    Kudu__Master__RecallDeletedTableRequestPB message = KUDU__MASTER__RECALL_DELETED_TABLE_REQUEST_PB__INIT;
    message.table = &identifier;
    if (name) NY_SET_FIELD(&message, new_table_name, ny_field_text(name));
    ny_master_call call = {.request = {.method = "RecallDeletedTable",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__recall_deleted_table_response_pb__descriptor},
                           .is_change = true};
    ny_code code = ny_master_ask(remote, call, NULL, status);
    return code == NY_OK ? ny_remote_await_alters(remote, &(ny_table){.id = *id}, status) : code;
}

static ny_code take_dropped(const Kudu__Master__ListTablesResponsePB__TableInfo *wire, ny_arena *arena,
                            ny_dropped_tables *out, ny_status *status) {
    ny_dropped_table table = {.dropped_micros = wire->nyala_dropped_micros, .purge_micros = wire->nyala_purge_micros};
    const char *name = NULL;
    if (!ny_id_parse(ny_field_slice(wire->id), &table.id))
        return ny_fail(status, NY_CORRUPTION, "the server sent a malformed table id");
    ny_code code = ny_text_from_wire(wire->name, "a table name", arena, &name, status);
    if (code != NY_OK) return code;
    table.name = ny_strdup(name);
    NY_PUSH(*out, table);
    return NY_OK;
}

ny_code ny_remote_list_dropped(ny_remote *remote, ny_dropped_tables *unsorted, ny_status *status) {
    Kudu__Master__ListTablesRequestPB message = KUDU__MASTER__LIST_TABLES_REQUEST_PB__INIT;
    NY_SET_FIELD(&message, show_soft_deleted, true);
    NY_SET_FIELD(&message, nyala_shows_dropped, true);
    ny_master_call call = {.request = {.method = "ListTables",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__list_tables_response_pb__descriptor}};
    ny_rpc_reply *reply = NULL;
    ny_code code = ny_master_ask(remote, call, &reply, status);
    if (code != NY_OK) return code;
    const Kudu__Master__ListTablesResponsePB *wire = reply->message;
    for (size_t i = 0; code == NY_OK && i < wire->n_tables; i++)
        code = take_dropped(wire->tables[i], &reply->arena, unsorted, status);
    ny_rpc_reply_free(reply);
    return code;
}
