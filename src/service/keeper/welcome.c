/* What a keeper gives to clients. */
#include "service/keeper/state.h"

/* Keys that take longer are not coming, as when the leader of the masters has its security off. */
#define PATIENCE_MICROS (UINT64_C(3) * 1000 * 1000)

bool ny_keeper_is_awaited(ny_keeper *keeper) {
    if (!keeper || keeper->has_keys) return false;
    uint64_t now = ny_os_monotonic_micros(keeper->server->os), first = 0;
    return atomic_compare_exchange_strong(&keeper->first_awaited_micros, &first, now) || now < first + PATIENCE_MICROS;
}

static void list_trusted(ny_security *security, ny_arena *arena, Kudu__Master__ConnectToMasterResponsePB *reply) {
    NY_ARRAY(ProtobufCBinaryData) trusted = {0};
    ny_buffer der = {0};
    for (; ny_security_trusted(security, trusted.count, &der); der.size = 0)
        NY_PUSH(trusted, (ProtobufCBinaryData){der.size, ny_arena_copy(arena, der.data, der.size)});
    reply->n_ca_cert_der = trusted.count;
    if (trusted.count) reply->ca_cert_der = ny_arena_copy(arena, trusted.items, trusted.count * sizeof *trusted.items);
    ny_buffer_free(&der);
    free(trusted.items);
}

void ny_keeper_welcome(ny_keeper *keeper, ny_call *call, Kudu__Master__ConnectToMasterResponsePB *reply) {
    if (!keeper) return;
    ny_security *security = keeper->server->security;
    list_trusted(security, ny_call_arena(call), reply);
    /* One token must not buy the next, or none would ever expire. A certificate is better than any. */
    const ny_identity *caller = ny_call_identity(call);
    if (!caller->is_confidential || caller->how == NY_BY_TOKEN || caller->how == NY_BY_CERTIFICATE) return;
    /* Clients prefer a token, so it must not change their standing: a JWT's subject may have the servers' name. */
    if (ny_security_audiences(security, caller->user, NY_BY_TOKEN) !=
        (caller->member_of & ~(ny_audience)NY_FOR_SERVERS))
        return;
    ny_status ignored; /* The client goes on logging in as it did. */
    if (ny_token_sign_authn(ny_security_token_keys(security), caller->user, caller->is_proven,
                            ny_keeper_now_sec(keeper), keeper->server->flags->authn_token_validity_seconds,
                            ny_call_arena(call), &reply->authn_token, &ignored) != NY_OK)
        reply->authn_token = NULL;
}

bool ny_keeper_authority(ny_keeper *keeper, ny_buffer *der) {
    if (!keeper) return false;
    ny_mutex_lock(&keeper->mutex);
    size_t size = keeper->authority.size;
    ny_put_bytes(der, keeper->authority.data, size);
    ny_mutex_unlock(&keeper->mutex);
    return size > 0;
}
