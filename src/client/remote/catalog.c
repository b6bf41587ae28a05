/* Listing, describing, creating, altering and dropping tables. Nothing is cached: other clients change the catalog. */
#include "catalog/companion.h"
#include "client/remote/state.h"
#include "column/format.h"
#include "rpc/convert/table_parts.h"

uint64_t ny_remote_catalog_version(ny_remote *remote) {
    return atomic_fetch_add(&remote->catalog_version, 1) + 1;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

ny_code ny_remote_list_tables(ny_remote *remote, ny_names *sorted, ny_status *status) {
    Kudu__Master__ListTablesRequestPB message = KUDU__MASTER__LIST_TABLES_REQUEST_PB__INIT;
    ny_master_call call = {.request = {.method = "ListTables",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__list_tables_response_pb__descriptor}};
    ny_rpc_reply *reply = NULL;
    ny_code code = ny_master_ask(remote, call, &reply, status);
    if (code != NY_OK) return code;
    const Kudu__Master__ListTablesResponsePB *wire = reply->message;
    for (size_t i = 0; code == NY_OK && i < wire->n_tables; i++) {
        const char *name = NULL;
        code = ny_text_from_wire(wire->tables[i]->name, "a table name", &reply->arena, &name, status);
        if (code == NY_OK) NY_PUSH(*sorted, ny_strdup(name));
    }
    if (sorted->count) qsort((void *)sorted->items, sorted->count, sizeof *sorted->items, compare_names);
    ny_rpc_reply_free(reply);
    return code;
}

static ny_code id_from_wire(ProtobufCBinaryData wire, ny_id *out, ny_status *status) {
    *out = (ny_id){0};
    if (wire.len == NY_ID_CHARS) memcpy(out->text, wire.data, NY_ID_CHARS);
    if (strlen(out->text) == NY_ID_CHARS) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "the server sent a malformed table id");
}

static ny_code fetch_schema(ny_remote *remote, const char *name, ny_id *id, ny_rpc_reply **out, ny_status *status) {
    Kudu__Master__TableIdentifierPB identifier = KUDU__MASTER__TABLE_IDENTIFIER_PB__INIT;
    NY_SET_FIELD(&identifier, table_name, ny_field_text(name));
    Kudu__Master__GetTableSchemaRequestPB message = KUDU__MASTER__GET_TABLE_SCHEMA_REQUEST_PB__INIT;
    message.table = &identifier;
    ny_master_call call = {.request = {.method = "GetTableSchema",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__get_table_schema_response_pb__descriptor}};
    ny_code code = ny_master_ask(remote, call, out, status);
    if (code != NY_OK) return code;
    const Kudu__Master__GetTableSchemaResponsePB *wire = (*out)->message;
    code = id_from_wire(wire->table_id, id, status);
    if (code == NY_OK) ny_authz_remember(remote, id, wire->authz_token);
    return code;
}

ny_code ny_remote_name_the_table(ny_code code, const char *name, ny_status *status) {
    if (code == NY_NOT_FOUND) ny_status_set(status, code, "table %s does not exist", ny_quote_text(name).text);
    else if (code != NY_OK) ny_status_prefix(status, "table %s", name);
    return code;
}

static ny_code describe(ny_remote *remote, const char *name, const ny_table **out, ny_status *status) {
    ny_rpc_reply *schema = NULL, *locations = NULL;
    ny_id id;
    ny_code code = fetch_schema(remote, name, &id, &schema, status);
    if (code == NY_OK) code = ny_locations_fetch(remote, &id, NY_MASTER_TIMEOUT_MS, &locations, status);
    if (code == NY_OK) {
        const Kudu__Master__GetTableLocationsResponsePB *wire = locations->message;
        code = ny_table_from_wire(schema->message, wire->tablet_locations, wire->n_tablet_locations, out, status);
    }
    ny_rpc_reply_free(locations);
    ny_rpc_reply_free(schema);
    return code;
}

ny_code ny_remote_open_table(ny_remote *remote, const char *name, const ny_table **out, ny_status *status) {
    *out = NULL;
    ny_attempts attempts = ny_attempts_begin(remote, NY_MASTER_TIMEOUT_MS);
    ny_code code = describe(remote, name, out, status);
    while (code == NY_ABORTED && ny_attempts_pause(&attempts, status) == NY_OK)
        code = describe(remote, name, out, status);
    return ny_remote_name_the_table(code, name, status);
}

static bool says_done(const ny_rpc_reply *reply, bool is_alter) {
    return is_alter ? ((const Kudu__Master__IsAlterTableDoneResponsePB *)reply->message)->done
                    : ((const Kudu__Master__IsCreateTableDoneResponsePB *)reply->message)->done;
}

static ny_code wait_until_done(ny_remote *remote, const ny_id *id, bool is_alter, ny_status *status) {
    Kudu__Master__TableIdentifierPB identifier = ny_master_table_id(id);
    Kudu__Master__IsCreateTableDoneRequestPB create = KUDU__MASTER__IS_CREATE_TABLE_DONE_REQUEST_PB__INIT;
    Kudu__Master__IsAlterTableDoneRequestPB alter = KUDU__MASTER__IS_ALTER_TABLE_DONE_REQUEST_PB__INIT;
    create.table = alter.table = &identifier;
    ny_master_call call = {
        .request = {.method = is_alter ? "IsAlterTableDone" : "IsCreateTableDone",
                    .message = is_alter ? &alter.base : &create.base,
                    .reply_type = is_alter ? &kudu__master__is_alter_table_done_response_pb__descriptor
                                           : &kudu__master__is_create_table_done_response_pb__descriptor}};
    ny_attempts attempts = ny_attempts_begin(remote, NY_TABLET_TIMEOUT_MS);
    ny_code code = NY_OK;
    while (code == NY_OK) {
        ny_rpc_reply *reply = NULL;
        code = ny_master_ask(remote, call, &reply, status);
        if (code != NY_OK) break;
        bool is_done = says_done(reply, is_alter);
        ny_rpc_reply_free(reply);
        if (is_done) return NY_OK;
        ny_status_set(status, NY_SERVICE_UNAVAILABLE, "some tablets are not ready");
        code = ny_attempts_pause(&attempts, status);
    }
    ny_status_prefix(status, "the table was %s, but", is_alter ? "altered" : "created");
    return code;
}

ny_code ny_remote_await_alters(ny_remote *remote, const ny_table *table, ny_status *status) {
    return wait_until_done(remote, &table->id, true, status);
}

/* A request is first tried on a copy here, so that its faults get the same codes and words from every server. */
static void next_trial_id(void *context, uint8_t bytes[NY_ID_CHARS / 2]) {
    ny_os_random_bytes(context, bytes, NY_ID_CHARS / 2);
}

ny_code ny_remote_create_table(ny_remote *remote, const ny_table_spec *spec, ny_status *status) {
    ny_arena arena = {0};
    const ny_table *trial = NULL;
    Kudu__Master__CreateTableRequestPB *message = NULL;
    ny_rpc_reply *reply = NULL;
    ny_id id;
    ny_master_call call = {
        .request = {.method = "CreateTable", .reply_type = &kudu__master__create_table_response_pb__descriptor},
        .is_change = true};
    ny_code code = ny_table_create(spec, (ny_id_source){next_trial_id, remote->os}, 0, &trial, status);
    if (code == NY_OK) code = ny_create_to_wire(spec, &arena, &message, &call.request.features, status);
    if (code == NY_OK) {
        call.request.message = &message->base;
        code = ny_master_ask(remote, call, &reply, status);
    }
    if (code == NY_ALREADY_PRESENT)
        ny_status_set(status, code, "table %s already exists", ny_quote_text(spec->name).text);
    if (code == NY_OK)
        code = id_from_wire(((const Kudu__Master__CreateTableResponsePB *)reply->message)->table_id, &id, status);
    if (code == NY_OK) code = wait_until_done(remote, &id, false, status);
    ny_rpc_reply_free(reply);
    ny_table_release(trial);
    ny_arena_free(&arena);
    return code;
}

/* Consumers do this often, so it asks for no description first. It may be repeated when its answer is lost. */
ny_code ny_remote_alter_holds(ny_remote *remote, const char *name, const ny_id *known_id, const ny_alter_step *steps,
                              uint32_t step_count, ny_status *status) {
    ny_code code = ny_hold_steps_check(name, steps, step_count, status);
    if (code != NY_OK) return code;
    ny_arena arena = {0};
    ny_property *properties = ny_arena_alloc(&arena, step_count * sizeof *properties);
    for (uint32_t i = 0; i < step_count; i++) properties[i] = (ny_property){steps[i].name, steps[i].text};
    Kudu__Master__TableIdentifierPB identifier = KUDU__MASTER__TABLE_IDENTIFIER_PB__INIT;
    if (known_id) NY_SET_FIELD(&identifier, table_id, ny_field_text(known_id->text));
    else NY_SET_FIELD(&identifier, table_name, ny_field_text(name));
    Kudu__Master__AlterTableRequestPB message = KUDU__MASTER__ALTER_TABLE_REQUEST_PB__INIT;
    message.table = &identifier;
    message.n_new_extra_configs = step_count;
    message.new_extra_configs = ny_properties_to_wire(properties, step_count, &arena);
    ny_master_call call = {.request = {.method = "AlterTable",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__alter_table_response_pb__descriptor}};
    ny_rpc_reply *reply = NULL;
    ny_id id;
    code = ny_master_ask(remote, call, &reply, status);
    if (code == NY_OK)
        code = id_from_wire(((const Kudu__Master__AlterTableResponsePB *)reply->message)->table_id, &id, status);
    if (code == NY_OK) code = wait_until_done(remote, &id, true, status);
    ny_rpc_reply_free(reply);
    ny_arena_free(&arena);
    return code == NY_NOT_FOUND ? ny_remote_name_the_table(code, name, status) : code;
}

ny_code ny_remote_alter_table(ny_remote *remote, const char *name, const ny_alter_step *steps, uint32_t step_count,
                              ny_status *status) {
    if (ny_name_is_reserved(name)) return ny_remote_alter_holds(remote, name, NULL, steps, step_count, status);
    ny_arena arena = {0};
    const ny_table *table = NULL, *trial = NULL;
    Kudu__Master__AlterTableRequestPB *message = NULL;
    ny_master_call call = {
        .request = {.method = "AlterTable", .reply_type = &kudu__master__alter_table_response_pb__descriptor},
        .is_change = true};
    ny_code code = ny_remote_open_table(remote, name, &table, status);
    if (code != NY_OK) return code;
    code = ny_table_alter(table, steps, step_count, (ny_id_source){next_trial_id, remote->os}, &trial, status);
    if (code == NY_OK)
        code = ny_alter_to_wire(table, steps, step_count, &arena, &message, &call.request.features, status);
    if (code == NY_OK) {
        call.request.message = &message->base;
        code = ny_master_ask(remote, call, NULL, status);
    }
    if (code == NY_OK) code = wait_until_done(remote, &table->id, true, status);
    ny_table_release(trial);
    ny_table_release(table);
    ny_arena_free(&arena);
    return code;
}
