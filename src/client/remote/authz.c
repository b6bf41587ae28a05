/* The authorization tokens of the tables in use. One that is missing is not fetched until a server asks for it. */
#include "client/remote/state.h"

/* With the mutex. */
static ny_table_token *find_token(ny_remote *remote, const ny_id *table_id) {
    for (size_t i = 0; i < NY_LOCATED_TABLES_MAX; i++)
        if (ny_id_equal(&remote->tokens[i].table_id, table_id)) return &remote->tokens[i];
    return NULL;
}

void ny_authz_remember(ny_remote *remote, const ny_id *table_id, const Kudu__Security__SignedTokenPB *token) {
    if (!token) return;
    ny_mutex_lock(&remote->mutex);
    ny_table_token *kept = find_token(remote, table_id);
    if (!kept) kept = &remote->tokens[remote->token_count++ % NY_LOCATED_TABLES_MAX];
    kept->table_id = *table_id;
    kept->fetched_micros = ny_os_monotonic_micros(remote->os);
    kept->bytes.size = 0;
    ny_message_encode(&token->base, &kept->bytes);
    ny_mutex_unlock(&remote->mutex);
}

Kudu__Security__SignedTokenPB *ny_authz_token(ny_remote *remote, const ny_id *table_id, ny_arena *arena) {
    ny_mutex_lock(&remote->mutex);
    const ny_table_token *kept = remote->token_count ? find_token(remote, table_id) : NULL;
    ny_slice bytes = {0};
    if (kept) bytes = (ny_slice){ny_arena_copy(arena, kept->bytes.data, kept->bytes.size), kept->bytes.size};
    ny_mutex_unlock(&remote->mutex);
    ny_status ignored;
    ProtobufCMessage *token = NULL;
    if (!kept ||
        ny_message_decode(&kudu__security__signed_token_pb__descriptor, bytes, arena, &token, &ignored) != NY_OK)
        return NULL;
    return (Kudu__Security__SignedTokenPB *)token;
}

ny_table_view ny_authz_view(ny_remote *remote, const ny_table *table, ny_arena *arena) {
    ny_table_view whole = {.is_whole = true, .selects_table = true, .note = ""}, view;
    const Kudu__Security__SignedTokenPB *token = ny_authz_token(remote, &table->id, arena);
    ny_status ignored;
    ProtobufCMessage *contents = NULL;
    if (!token || ny_message_decode(&kudu__security__token_pb__descriptor, ny_field_slice(token->token_data), arena,
                                    &contents, &ignored) != NY_OK)
        return whole;
    const Kudu__Security__AuthzTokenPB *authz = ((const Kudu__Security__TokenPB *)contents)->authz;
    if (!authz || !authz->table_privilege) return whole;
    ny_slice bytes = ny_field_slice(authz->table_privilege->nyala_view);
    return ny_table_view_decode(bytes, table->schema, arena, &view, &ignored) == NY_OK ? view : whole;
}

bool ny_authz_masks_key(const ny_table_view *view, const ny_schema *schema, uint32_t column_id) {
    const ny_column_run *run = ny_table_view_find(view, column_id);
    return run && run->mask != NY_MASK_NONE && (uint32_t)ny_schema_find_id(schema, column_id) < schema->key_count;
}

bool ny_remote_can_prune(ny_remote *remote, const ny_table *table, const ny_scan_spec *spec) {
    ny_arena arena = {0};
    ny_table_view view = ny_authz_view(remote, table, &arena);
    bool can = true;
    for (uint32_t i = 0; can && i < spec->predicate_count; i++)
        can = !ny_authz_masks_key(&view, table->schema, spec->predicates[i].column_id);
    ny_arena_free(&arena);
    return can;
}

bool ny_remote_filters_or_masks(ny_remote *remote, const ny_table *table) {
    ny_arena arena = {0};
    ny_table_view view = ny_authz_view(remote, table, &arena);
    bool does = view.filter_count > 0;
    for (uint32_t i = 0; i < view.run_count; i++) does |= view.runs[i].mask != NY_MASK_NONE;
    ny_arena_free(&arena);
    return does;
}

static bool has_token_since(ny_remote *remote, const ny_id *table_id, uint64_t micros) {
    ny_mutex_lock(&remote->mutex);
    const ny_table_token *kept = find_token(remote, table_id);
    bool has = kept && kept->fetched_micros > micros;
    ny_mutex_unlock(&remote->mutex);
    return has;
}

ny_code ny_authz_renew(const ny_attempts *refused, const ny_id *table_id, ny_status *status) {
    ny_remote *remote = refused->remote;
    if (has_token_since(remote, table_id, refused->sent_micros)) return NY_OK;
    Kudu__Master__TableIdentifierPB identifier = ny_master_table_id(table_id);
    Kudu__Master__GetTableSchemaRequestPB message = KUDU__MASTER__GET_TABLE_SCHEMA_REQUEST_PB__INIT;
    message.table = &identifier;
    ny_master_call call = {.request = {.method = "GetTableSchema",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__get_table_schema_response_pb__descriptor,
                                       .timeout_ms = NY_MIN(ny_attempts_left_ms(refused), NY_MASTER_TIMEOUT_MS)}};
    ny_rpc_reply *reply = NULL;
    ny_code code = ny_master_ask(remote, call, &reply, status);
    if (code != NY_OK) return code;
    const Kudu__Master__GetTableSchemaResponsePB *wire = reply->message;
    if (wire->authz_token) ny_authz_remember(remote, table_id, wire->authz_token);
    else
        code =
            ny_fail(status, NY_NOT_AUTHORIZED,
                    "the tablet server demands an authorization token, but the master has security off and gives none");
    ny_rpc_reply_free(reply);
    return code;
}
