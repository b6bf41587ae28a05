/* What the master says about tables. */
#include "catalog/companion.h"
#include "column/format.h"
#include "rpc/convert/table.h"
#include "service/master/access.h"

typedef Kudu__Master__ListTablesResponsePB__TableInfo table_info;

/* That a table does not exist is told only to whoever could have used it. The one alter of a companion sets holds,
 * which have rules of their own. */
static ny_code check_access(const ny_master_state *self, ny_call *call, ny_access access, const ny_table *table,
                            const char *name, ny_status *status) {
    if (access == NY_ACCESS_ALTER && (table ? table->is_changes : ny_name_is_reserved(name)))
        access = NY_ACCESS_METADATA;
    ny_asker asker = ny_asker_begin(self, call);
    ny_code code =
        table ? ny_asker_check(&asker, access, table, 0, status) : ny_asker_check_name(&asker, access, name, 0, status);
    ny_asker_end(&asker);
    return code;
}

const ny_table *ny_master_named_table(const ny_master_state *self, ny_call *call,
                                      const Kudu__Master__TableIdentifierPB *name, ny_access access,
                                      Kudu__Master__MasterErrorPB **error) {
    ny_status status;
    ny_id id;
    const char *text = NULL;
    const ny_table *table = NULL;
    ny_code code = NY_OK;
    if (!name->has_table_id && !name->has_table_name)
        code = ny_fail(&status, NY_INVALID_ARGUMENT, "the request has neither a table id nor a table name");
    else if (name->has_table_id && !ny_id_parse(ny_field_slice(name->table_id), &id))
        code = ny_fail(&status, NY_NOT_FOUND, "the table does not exist: %s",
                       ny_quote(ny_field_slice(name->table_id)).text);
    else if (name->has_table_name)
        code = ny_text_from_wire(name->table_name, "a table name", ny_call_arena(call), &text, &status);
    if (code == NY_OK)
        code = ny_master_find_table(self->master, name->has_table_id ? &id : NULL, text, &table, &status);
    if (table && table->dropped_micros && access != NY_ACCESS_DROP) { /* It can only be recalled or purged. */
        code = ny_fail(&status, NY_NOT_FOUND, "the table does not exist: %s", table->id.text);
        ny_table_release(table);
        table = NULL;
    }
    bool has_looked = table || (text && (code == NY_NOT_FOUND || code == NY_INVALID_ARGUMENT));
    if (has_looked && check_access(self, call, access, table, text, &status) != NY_OK) code = status.code;
    if (code == NY_OK) return table;
    *error = ny_master_failure(call, NY_MASTER_ERROR(TABLE_NOT_FOUND), &status);
    ny_table_release(table);
    return NULL;
}

void ny_handle_is_create_done(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__IsCreateTableDoneRequestPB *request = ny_call_request(call);
    Kudu__Master__IsCreateTableDoneResponsePB *reply = NY_MASTER_REPLY(call, is_create_table_done);
    const ny_table *table = ny_master_named_table(self, call, request->table, NY_ACCESS_METADATA, &reply->error);
    if (table) NY_SET_FIELD(reply, done, ny_master_is_created(self->master, table));
    ny_call_reply(call, &reply->base);
    ny_table_release(table);
}

void ny_handle_is_alter_done(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__IsAlterTableDoneRequestPB *request = ny_call_request(call);
    Kudu__Master__IsAlterTableDoneResponsePB *reply = NY_MASTER_REPLY(call, is_alter_table_done);
    const ny_table *table = ny_master_named_table(self, call, request->table, NY_ACCESS_METADATA, &reply->error);
    if (table) {
        NY_SET_FIELD(reply, schema_version, table->schema->version);
        NY_SET_FIELD(reply, done, ny_master_is_settled(self->master, table));
    }
    ny_call_reply(call, &reply->base);
    ny_table_release(table);
}

static void refuse_schema(ny_call *call, Kudu__Master__MasterErrorPB *error) {
    Kudu__Master__GetTableSchemaResponsePB *reply = NY_MASTER_REPLY(call, get_table_schema);
    reply->error = error;
    ny_call_reply(call, &reply->base);
}

/* `now` is for a companion. */
static void reply_with_schema(const ny_master_state *self, ny_call *call, const ny_table *found, ny_timestamp now) {
    ny_status status;
    Kudu__Security__SignedTokenPB *token = NULL;
    const char *holds_of = NULL;
    if (ny_master_issue_token(self, call, found, &token, &holds_of, &status) != NY_OK) {
        refuse_schema(call, ny_master_outcome(call, status.code, &status));
        return;
    }
    const ny_table *table =
        found->is_changes ? ny_companion_with_state_for(found, now, holds_of) : ny_table_retain(found);
    const ny_schema *schema = ny_master_settled_schema(self->master, table);
    Kudu__Master__GetTableSchemaResponsePB *reply = ny_table_to_wire(table, schema, ny_call_arena(call));
    reply->authz_token = token;
    ny_call_reply(call, &reply->base);
    ny_schema_release(schema);
    ny_table_release(table);
}

/* The time is fixed first, so that the definition is at least as new. */
static void describe_companion(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__GetTableSchemaRequestPB *request = ny_call_request(call);
    ny_status status;
    ny_timestamp now = 0;
    Kudu__Master__MasterErrorPB *error =
        ny_master_outcome(call, ny_master_feed_now(self->master, &now, &status), &status);
    const ny_table *companion =
        error ? NULL : ny_master_named_table(self, call, request->table, NY_ACCESS_METADATA, &error);
    if (companion) reply_with_schema(self, call, companion, now);
    else refuse_schema(call, error);
    ny_table_release(companion);
}

void ny_handle_table_schema(void *context, ny_call *call) {
    ny_master_state *self = context;
    const Kudu__Master__GetTableSchemaRequestPB *request = ny_call_request(call);
    Kudu__Master__MasterErrorPB *error = NULL;
    const ny_table *table = ny_master_named_table(self, call, request->table, NY_ACCESS_METADATA, &error);
    if (!table) refuse_schema(call, error);
    else if (table->is_changes) ny_call_continue_on(call, self->server->waiters, describe_companion, self);
    else reply_with_schema(self, call, table, 0);
    ny_table_release(table);
}

void ny_handle_table_statistics(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__GetTableStatisticsRequestPB *request = ny_call_request(call);
    Kudu__Master__GetTableStatisticsResponsePB *reply = NY_MASTER_REPLY(call, get_table_statistics);
    const ny_table *table = ny_master_named_table(self, call, request->table, NY_ACCESS_SELECT, &reply->error);
    ny_status status;
    if (table) reply->error = ny_master_outcome(call, ny_master_check_counts(self, call, table, &status), &status);
    uint64_t live_rows = 0, size_bytes = 0;
    if (table && !reply->error && ny_master_table_size(self->master, table, &live_rows, &size_bytes)) {
        if (!table->is_changes) NY_SET_FIELD(reply, live_row_count, (int64_t)live_rows); /* Nobody counts changes. */
        NY_SET_FIELD(reply, on_disk_size, (int64_t)size_bytes);
    }
    ny_call_reply(call, &reply->base);
    ny_table_release(table);
}

static bool is_listed(const Kudu__Master__ListTablesRequestPB *request, const ny_table *table) {
    bool wants_user_tables = request->n_type_filter == 0;
    for (size_t i = 0; i < request->n_type_filter && !wants_user_tables; i++)
        wants_user_tables = request->type_filter[i] == KUDU__TABLE_TYPE_PB__DEFAULT_TABLE;
    ProtobufCBinaryData part = request->name_filter;
    return wants_user_tables && (table->purge_micros != 0) == (request->show_soft_deleted != 0) &&
           (!table->dropped_micros || request->nyala_shows_dropped) &&
           (part.len == 0 || memmem(table->name, strlen(table->name), part.data, part.len));
}

static table_info *describe(const ny_master_state *self, const ny_asker *asker, const ny_table *table,
                            bool with_tablets) {
    ny_arena *arena = ny_call_arena(asker->call);
    table_info *info = ny_message_new(arena, &kudu__master__list_tables_response_pb__table_info__descriptor);
    uint32_t tablet_count = table->partitioning.tablet_count;
    info->id = ny_field_text(table->id.text);
    info->name = ny_field_text(table->name);
    NY_SET_FIELD(info, num_tablets, (int32_t)tablet_count);
    NY_SET_FIELD(info, num_replicas, (int32_t)table->replica_count);
    if (table->dropped_micros) NY_SET_FIELD(info, nyala_dropped_micros, table->dropped_micros);
    if (table->purge_micros) NY_SET_FIELD(info, nyala_purge_micros, table->purge_micros);
    uint64_t live_rows = 0, size_bytes = 0;
    ny_status ignored;
    if (ny_asker_check_counts(asker, table, NY_ASK_QUIETLY, &ignored) == NY_OK &&
        ny_master_table_size(self->master, table, &live_rows, &size_bytes))
        NY_SET_FIELD(info, live_row_count, live_rows);
    if (!with_tablets) return info;
    info->n_tablet_with_partition = tablet_count;
    info->tablet_with_partition = ny_message_new_list(
        arena, &kudu__master__list_tables_response_pb__tablet_with_partition__descriptor, tablet_count);
    for (uint32_t i = 0; i < tablet_count; i++) {
        info->tablet_with_partition[i]->tablet_id = (char *)table->tablet_ids[i].text;
        info->tablet_with_partition[i]->partition = ny_partition_to_wire(table, i, arena);
    }
    return info;
}

void ny_handle_list_tables(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__ListTablesRequestPB *request = ny_call_request(call);
    ny_arena *arena = ny_call_arena(call);
    ny_tables tables = {0};
    ny_status status;
    Kudu__Master__ListTablesResponsePB *reply = NY_MASTER_REPLY(call, list_tables);
    reply->error = ny_master_outcome(call, ny_master_get_tables(self->master, &tables, &status), &status);
    reply->tables = ny_arena_alloc(arena, tables.count * sizeof(void *));
    ny_asker asker = ny_asker_begin(self, call);
    if (!reply->error) reply->error = ny_master_outcome(call, ny_asker_check_master(&asker, &status), &status);
    for (size_t i = 0; i < tables.count; i++)
        if (is_listed(request, tables.items[i]) &&
            ny_asker_check(&asker, NY_ACCESS_METADATA, tables.items[i], 0, &status) == NY_OK)
            reply->tables[reply->n_tables++] =
                describe(self, &asker, tables.items[i], request->list_tablet_with_partition);
    ny_asker_end(&asker);
    ny_call_reply(call, &reply->base);
    ny_tables_free(&tables);
}
