#include "service/change_wait.h"

#include "catalog/companion.h"
#include "node/change_wait.h"
#include "proto/nyala.pb-c.h"

static void reply(ny_call *call, bool has_tablets, ny_timestamp end) {
    Nyala__AwaitChangeResponsePB response = NYALA__AWAIT_CHANGE_RESPONSE_PB__INIT;
    response.has_tablets = has_tablets;
    response.end = end;
    ny_call_reply(call, &response.base);
}

static void answer(ny_change_wait *wait) {
    reply(wait->context, true, wait->end);
}

static void await_change(void *node, ny_call *call) {
    const Nyala__AwaitChangeRequestPB *request = ny_call_request(call);
    if (request->n_tablet_ids == 0 || request->n_tablet_ids > NY_TABLE_TABLETS_MAX) {
        ny_call_fail(call, NY_RPC_INVALID_REQUEST, "name 1 to %d tablets", NY_TABLE_TABLETS_MAX);
        return;
    }
    ny_id *ids = ny_arena_alloc(ny_call_arena(call), request->n_tablet_ids * sizeof *ids);
    for (size_t i = 0; i < request->n_tablet_ids; i++) {
        if (!ny_id_parse(ny_field_slice(request->tablet_ids[i]), &ids[i])) {
            ny_call_fail(call, NY_RPC_INVALID_REQUEST, "tablet id %zu is malformed", i);
            return;
        }
        ids[i] = ny_companion_id(&ids[i]);
    }
    qsort(ids, request->n_tablet_ids, sizeof *ids, ny_id_order);
    ny_change_wait *wait = ny_arena_alloc(ny_call_arena(call), sizeof *wait);
    *wait = (ny_change_wait){ids, request->n_tablet_ids, request->since, answer, call, .end = 0};
    ny_status status;
    ny_code code = ny_node_await_change(node, wait, &status);
    if (code == NY_NOT_FOUND) reply(call, false, 0);
    else if (code != NY_OK) ny_call_fail(call, NY_RPC_TOO_BUSY, "%s", status.message);
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method method = {"AwaitChange", &nyala__await_change_request_pb__descriptor, await_change,
                                         false};
    *out =
        (ny_rpc_service){.name = "nyala.NyalaService", .methods = &method, .method_count = 1, .context = server->node};
    return NY_OK;
}

const ny_service ny_change_wait_service = {.start = start};
