/* Who makes a call, and whether the method is for them. */
#include <stdio.h>

#include "rpc/server_state.h"

/* The other server vouches for who it is. What that user may do is for this one to say. */
static ny_code take_caller(ny_call *call, const Kudu__Rpc__CallerPB *caller, ny_status *status) {
    const ny_identity *relay = call->identity;
    if (!(relay->member_of & NY_FOR_SERVERS) && !NY_PLANTED("let_users_relay"))
        return ny_fail(status, NY_NOT_AUTHORIZED, "user '%s' is not a server, and may not act for another",
                       relay->user);
    if (!caller->user[0] || strlen(caller->user) > NY_USER_BYTES_MAX || caller->how > NY_BY_CERTIFICATE)
        return ny_fail(status, NY_NOT_AUTHORIZED, "the call's user is malformed");
    ny_identity identity = {.how = (ny_login_kind)caller->how,
                            .is_proven = caller->is_proven && relay->is_proven,
                            .is_encrypted = caller->is_encrypted && relay->is_encrypted,
                            .is_confidential = caller->is_confidential && relay->is_confidential,
                            .member_of = relay->member_of};
    (void)snprintf(identity.user, sizeof identity.user, "%s", caller->user);
    (void)snprintf(identity.principal, sizeof identity.principal, "%s", caller->principal ? caller->principal : "");
    ny_security *security = call->connection->intake.login.security;
    if (security && !caller->is_server)
        identity.member_of = ny_security_audiences(security, identity.user, identity.how);
    call->identity = ny_arena_copy(ny_call_arena(call), &identity, sizeof identity);
    return NY_OK;
}

ny_code ny_call_authorize(ny_call *call, const ny_rpc_method *method, ny_status *status) {
    const Kudu__Rpc__CallerPB *caller = call->inbound.header->on_behalf_of;
    if (caller && take_caller(call, caller, status) != NY_OK) return status->code;
    if (call->identity->member_of & method->audience || NY_PLANTED("ignore_audiences")) return NY_OK;
    const char *lack = method->audience & NY_FOR_USERS    ? "is not in --user_acl"
                       : method->audience & NY_FOR_ADMINS ? "is not in --superuser_acl"
                                                          : "is not one of the servers";
    return ny_fail(status, NY_NOT_AUTHORIZED, "unauthorized access to method: %s: user '%s' %s", method->name,
                   call->identity->user, lack);
}
