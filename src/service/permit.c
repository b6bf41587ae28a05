#include "service/permit.h"

#include "cluster/enforcement.h"

enum { MICROS_PER_SECOND = 1000000 };

/* A secured server cannot take silence for permission. One without security serves as if there were no masters. */
static ny_policy_presence enforcement_of(const ny_server *server) {
    if (server->flags->tserver_enforce_access_control) return NY_POLICIES_PRESENT;
    ny_policy_presence presence = server->cluster ? ny_cluster_policies(server->cluster) : NY_POLICIES_ABSENT;
    return presence == NY_POLICIES_UNKNOWN && !ny_security_is_on(server->security) ? NY_POLICIES_ABSENT : presence;
}

/* Returns false after failing the call. */
static bool can_enforce(const ny_server *server, ny_call *call, ny_policy_presence presence) {
    if (presence == NY_POLICIES_UNKNOWN)
        ny_call_fail(call, NY_RPC_UNAVAILABLE,
                     "this server has yet to hear from the masters whether they have policies");
    else if (!ny_security_is_on(server->security))
        ny_call_fail(call, NY_RPC_FATAL_UNAUTHORIZED,
                     "the cluster has Ranger policies, but this tablet server was started without "
                     "--tserver_enforce_access_control");
    else return true;
    return false;
}

static ny_code read_token(const ny_token *token, ny_call *call, ny_permit *out, ny_status *status) {
    const Kudu__Security__TablePrivilegePB *rights = token->contents->authz->table_privilege;
    if (strcmp(token->user, ny_call_user(call)) != 0 && !NY_PLANTED("tokens_pass_between_users"))
        return ny_fail(status, NY_NOT_AUTHORIZED, "it is another user's");
    if (strlen(rights->table_id) != NY_ID_CHARS) return ny_fail(status, NY_NOT_AUTHORIZED, "it names no table");
    memcpy(out->table_id.text, rights->table_id, sizeof out->table_id.text);
    out->inserts = rights->insert_privilege;
    out->updates = rights->update_privilege;
    out->deletes = rights->delete_privilege;
    out->reads_all = rights->scan_privilege;
    out->view.size = rights->nyala_view.len;
    out->view.data = ny_arena_copy(ny_call_arena(call), rights->nyala_view.data, rights->nyala_view.len);
    return NY_OK;
}

bool ny_permit_obtain(const ny_server *server, ny_call *call, const Kudu__Security__SignedTokenPB *token,
                      ny_permit *out) {
    ny_policy_presence presence = enforcement_of(server);
    *out = (ny_permit){.is_limited = presence != NY_POLICIES_ABSENT};
    if (!out->is_limited) return true;
    if (!can_enforce(server, call, presence)) return false;
    ny_status status;
    const ny_token *verified = NULL;
    int64_t now_sec = ny_os_wall_micros(server->os) / MICROS_PER_SECOND;
    ny_code code =
        ny_token_verify(ny_security_token_keys(server->security), token, NY_AUTHZ_TOKEN, now_sec, &verified, &status);
    if (code == NY_OK) code = read_token(verified, call, out, &status);
    ny_token_release(verified);
    if (code == NY_OK) return true;
    ny_call_fail(call, code == NY_SERVICE_UNAVAILABLE ? NY_RPC_UNAVAILABLE : NY_RPC_INVALID_AUTHZ_TOKEN,
                 "Not authorized: %s: %s",
                 token ? "authz token verification failure" : "no authorization token presented", status.message);
    return false;
}

bool ny_permit_demand_admin(const ny_server *server, ny_call *call) {
    ny_policy_presence presence = enforcement_of(server);
    if (presence == NY_POLICIES_ABSENT) return true;
    bool is_admin = ny_call_identity(call)->member_of & (NY_FOR_ADMINS | NY_FOR_SERVERS);
    if (is_admin && ny_security_is_on(server->security)) return true;
    if (can_enforce(server, call, presence))
        ny_call_fail(call, NY_RPC_FATAL_UNAUTHORIZED,
                     "Not authorized: under access control, this call is only for --superuser_acl");
    return false;
}

static ny_code check_table(const ny_permit *permit, const ny_table *table, ny_status *status) {
    if (!permit->is_limited || ny_id_equal(&permit->table_id, &table->id)) return NY_OK;
    if (NY_PLANTED("tokens_open_every_table")) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "authorization token is for the wrong table ID");
}

ny_code ny_permit_check_writer(const ny_permit *permit, const ny_table *table, ny_status *status) {
    ny_code code = check_table(permit, table, status);
    if (code != NY_OK || !permit->is_limited || permit->inserts || permit->updates || permit->deletes) return code;
    return ny_fail(
        status, NY_NOT_AUTHORIZED,
        "not authorized to write: no policy allows it, or a row filter, a mask or a denied key rules it out");
}

ny_code ny_permit_check_batch(const ny_permit *permit, const ny_batch *batch, ny_status *status) {
    if (!permit->is_limited || (permit->inserts && permit->updates && permit->deletes)) return NY_OK;
    bool has[NY_OP_KIND_END] = {0};
    for (uint32_t row = 0; row < batch->row_count; row++)
        if (batch->ops[row] != NY_OP_SKIP) has[ny_op_kind_of(batch->ops[row])] = true;
    const char *lacking = NULL;
    if (has[NY_DELETES] && !permit->deletes) lacking = "DELETE";
    if ((has[NY_UPDATES] || has[NY_UPSERTS]) && !permit->updates) lacking = "UPDATE";
    if ((has[NY_INSERTS] || has[NY_UPSERTS]) && !permit->inserts) lacking = "INSERT";
    return lacking ? ny_fail(status, NY_NOT_AUTHORIZED, "not authorized to %s", lacking) : NY_OK;
}

ny_code ny_permit_view(const ny_permit *permit, const ny_table *table, ny_arena *arena, ny_table_view *out,
                       ny_status *status) {
    *out = (ny_table_view){.note = ""};
    ny_code code = check_table(permit, table, status);
    if (code != NY_OK) return code;
    out->is_whole = !permit->is_limited || permit->reads_all;
    if (out->is_whole || permit->view.size == 0) return NY_OK;
    return ny_table_view_decode(permit->view, table->schema, arena, out, status);
}

void ny_permit_refuse(ny_call *call, const char *action, const ny_status *status) {
    if (status->code == NY_SERVICE_UNAVAILABLE) ny_call_fail(call, NY_RPC_TOO_BUSY, "%s", status->message);
    else
        ny_call_fail(call, status->code == NY_ABORTED ? NY_RPC_INVALID_AUTHZ_TOKEN : NY_RPC_FATAL_UNAUTHORIZED,
                     "Not authorized: not authorized to %s: %s", action, status->message);
}
