/* `kudu master authz_cache refresh`, which the tool sends to every master. */
#include "service/master/state.h"

static void reply_to_refresh(void *context, const ny_status *status) {
    ny_call *call = context;
    Kudu__Master__RefreshAuthzCacheResponsePB *reply = NY_MASTER_REPLY(call, refresh_authz_cache);
    if (status->code != NY_OK) reply->error = ny_master_error(call, NY_MASTER_ERROR(UNKNOWN_ERROR), status);
    ny_call_reply(call, &reply->base);
}

void ny_handle_refresh_policies(void *context, ny_call *call) {
    const ny_master_state *self = context;
    if (self->server->ranger) ny_ranger_refresh(self->server->ranger, reply_to_refresh, call);
    else reply_to_refresh(call, &(ny_status){0});
}
