#include "service/master/access.h"

#include "catalog/companion.h"
#include "catalog/unfinished.h"
#include "cluster/enforcement.h"

enum { MICROS_PER_SECOND = 1000000 };

ny_asker ny_asker_begin(const ny_master_state *self, ny_call *call) {
    ny_ranger *ranger = self->server->ranger;
    return (ny_asker){self->server, call,
                      ranger ? ny_inquiry_begin(ranger, ny_call_user(call), ny_call_remote_host(call)) : NULL};
}

void ny_asker_end(ny_asker *asker) {
    ny_inquiry_end(asker->inquiry);
    asker->inquiry = NULL;
}

bool ny_asker_is_admin(const ny_asker *asker) {
    return ny_call_identity(asker->call)->member_of & (NY_FOR_ADMINS | NY_FOR_SERVERS);
}

/* A master that was left without the policies must not open what its fellows protect. */
ny_code ny_asker_check_master(const ny_asker *asker, ny_status *status) {
    if (asker->inquiry || ny_cluster_policies(asker->server->cluster) != NY_POLICIES_PRESENT) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED,
                   "Unauthorized action: another master has Ranger policies, but the leading one has none; give all "
                   "masters the same Ranger flags");
}

/* In Ranger a request for `all` passes a deny of one access. Here it does not, or a rename would escape the deny. */
static bool allows(ny_inquiry *inquiry, ny_access access, const char *name, unsigned options) {
    if (!ny_inquiry_allows(inquiry, access, name, options)) return false;
    unsigned plain = options & ~(unsigned)NY_ASK_DELEGATE_ADMIN;
    for (ny_access part = NY_ACCESS_SELECT; access == NY_ACCESS_ALL && part < NY_ACCESS_ALL; part++)
        if (!ny_inquiry_allows(inquiry, part, name, plain | NY_ASK_QUIETLY)) {
            (void)ny_inquiry_allows(inquiry, part, name, plain); /* For the audit log. */
            return false;
        }
    return true;
}

ny_code ny_asker_check_name(const ny_asker *asker, ny_access access, const char *name, unsigned options,
                            ny_status *status) {
    if (!asker->inquiry) return ny_asker_check_master(asker, status);
    char *base_name = ny_companion_base_name(name);
    bool is_allowed = allows(asker->inquiry, access, base_name ? base_name : name, options);
    free(base_name);
    return is_allowed ? NY_OK : ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action");
}

static unsigned as_owner(const ny_asker *asker, const ny_table *table) {
    return strcmp(table->owner, ny_call_user(asker->call)) == 0 ? NY_ASK_AS_OWNER : 0;
}

/* Rows that are being imported must not escape the policies of their table. Their importer has them anyway. */
const char *ny_asker_policy_name(const ny_asker *asker, const ny_table *table) {
    const char *name = ny_table_stored(table)->name;
    return as_owner(asker, table) ? name : ny_unfinished_final_name(name, ny_call_arena(asker->call));
}

ny_code ny_asker_check(const ny_asker *asker, ny_access access, const ny_table *table, unsigned options,
                       ny_status *status) {
    return ny_asker_check_name(asker, access, ny_asker_policy_name(asker, table), options | as_owner(asker, table),
                               status);
}

ny_code ny_asker_check_counts(const ny_asker *asker, const ny_table *table, unsigned options, ny_status *status) {
    ny_code code = ny_asker_check(asker, NY_ACCESS_SELECT, table, options, status);
    if (code != NY_OK || !asker->inquiry) return code;
    ny_filter filter;
    code = ny_inquiry_row_filter(asker->inquiry, ny_asker_policy_name(asker, table),
                                 as_owner(asker, table) | NY_ASK_QUIETLY, ny_call_arena(asker->call), &filter, status);
    if (code != NY_OK || (filter.count == 0 && !filter.matches_nothing)) return code;
    return ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action: statistics would count rows that a filter hides");
}

static ny_table_rights rights_of(const ny_asker *asker, const ny_table *table, unsigned options) {
    if (!asker->inquiry) return (ny_table_rights){.view = {.is_whole = true, .note = ""}, .may_write = true};
    return ny_table_rights_of(asker->inquiry, ny_table_stored(table), ny_asker_policy_name(asker, table),
                              options | as_owner(asker, table), ny_call_arena(asker->call));
}

ny_table_rights ny_asker_rights(const ny_asker *asker, const ny_table *table) {
    return rights_of(asker, table, NY_ASK_QUIETLY);
}

ny_code ny_asker_check_values(const ny_asker *asker, const ny_table *table, uint32_t column_id, ny_status *status) {
    if (!asker->inquiry) return ny_asker_check_master(asker, status);
    ny_table_view view = ny_asker_rights(asker, table).view;
    const ny_column_run *run = ny_table_view_find(&view, column_id);
    if (run && run->mask == NY_MASK_NONE && view.filter_count == 0) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action");
}

ny_code ny_master_check_counts(const ny_master_state *self, ny_call *call, const ny_table *table, ny_status *status) {
    ny_asker asker = ny_asker_begin(self, call);
    ny_code code = ny_asker_check_counts(&asker, table, NY_ASK_QUIETLY, status);
    ny_asker_end(&asker);
    return code;
}

static bool may_write(const ny_asker *asker, const ny_table *table, const ny_table_rights *rights, ny_access access) {
    ny_status ignored;
    if (!asker->inquiry) return true;
    return rights->may_write && !table->is_changes && ny_asker_check(asker, access, table, 0, &ignored) == NY_OK;
}

static ny_code sign(const ny_server *server, ny_call *call, Kudu__Security__TablePrivilegePB *privileges,
                    Kudu__Security__SignedTokenPB **out, ny_status *status) {
    Kudu__Security__AuthzTokenPB authz = KUDU__SECURITY__AUTHZ_TOKEN_PB__INIT;
    authz.username = (char *)ny_call_user(call);
    authz.table_privilege = privileges;
    Kudu__Security__TokenPB contents = KUDU__SECURITY__TOKEN_PB__INIT;
    contents.authz = &authz;
    int64_t now_sec = ny_os_wall_micros(server->os) / MICROS_PER_SECOND;
    NY_SET_FIELD(&contents, expire_unix_epoch_seconds, now_sec + server->flags->authz_token_validity_seconds);
    return ny_token_sign(ny_security_token_keys(server->security), &contents, now_sec, ny_call_arena(call), out,
                         status);
}

/* Under policies no token says "all columns", since the next column may be one that they deny. */
ny_code ny_master_issue_token(const ny_master_state *self, ny_call *call, const ny_table *table,
                              Kudu__Security__SignedTokenPB **out, const char **holds_of, ny_status *status) {
    *out = NULL;
    *holds_of = NULL;
    if (!ny_security_is_on(self->server->security)) return NY_OK;
    ny_asker asker = ny_asker_begin(self, call);
    ny_table_rights rights = rights_of(&asker, table, 0);
    Kudu__Security__TablePrivilegePB privileges = KUDU__SECURITY__TABLE_PRIVILEGE_PB__INIT;
    privileges.table_id = (char *)table->id.text;
    NY_SET_FIELD(&privileges, insert_privilege, may_write(&asker, table, &rights, NY_ACCESS_INSERT));
    NY_SET_FIELD(&privileges, update_privilege, may_write(&asker, table, &rights, NY_ACCESS_UPDATE));
    NY_SET_FIELD(&privileges, delete_privilege, may_write(&asker, table, &rights, NY_ACCESS_DELETE));
    NY_SET_FIELD(&privileges, scan_privilege, asker.inquiry == NULL);
    ny_buffer view = {0};
    if (asker.inquiry) {
        ny_table_view_encode(&rights.view, ny_table_stored(table)->schema, &view);
        NY_SET_FIELD(&privileges, nyala_view, ny_field_bytes(ny_buffer_slice(&view)));
        if (!ny_table_view_shows_all_keys(&rights.view, table->schema)) *holds_of = ny_call_user(call);
    }
    ny_asker_end(&asker);
    ny_code code = sign(self->server, call, &privileges, out, status);
    ny_buffer_free(&view);
    return code;
}
