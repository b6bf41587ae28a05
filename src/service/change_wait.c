#include "service/change_wait.h"

#include "catalog/companion.h"
#include "node/change_wait.h"
#include "proto/nyala.pb-c.h"
#include "service/permit.h"

static void reply(ny_call *call, bool has_tablets, ny_timestamp end) {
    Nyala__AwaitChangeResponsePB response = NYALA__AWAIT_CHANGE_RESPONSE_PB__INIT;
    response.has_tablets = has_tablets;
    response.end = end;
    ny_call_reply(call, &response.base);
}

static void answer(ny_change_wait *wait) {
    reply(wait->context, true, wait->end);
}

/* Whoever sees only some changes must poll, or the answers would tell of the others. */
static bool sees_every_change(ny_node *node, ny_call *call, const ny_permit *permit) {
    const Nyala__AwaitChangeRequestPB *request = ny_call_request(call);
    bool sees = true;
    for (size_t i = 0; permit->is_limited && sees && i < request->n_tablet_ids; i++) {
        ny_status status;
        const ny_table *table = NULL;
        uint32_t tablet = 0;
        ny_table_view view;
        ny_arena arena = {0};
        sees = ny_node_find_tablet(node, ny_field_slice(request->tablet_ids[i]), &table, &tablet, &status) == NY_OK &&
               ny_permit_view(permit, table, &arena, &view, &status) == NY_OK && view.is_whole;
        ny_arena_free(&arena);
        ny_table_release(table);
    }
    return sees;
}

static void await_change(void *server, ny_call *call) {
    ny_node *node = ((const ny_server *)server)->node;
    const Nyala__AwaitChangeRequestPB *request = ny_call_request(call);
    ny_permit permit;
    if (!ny_permit_obtain(server, call, request->authz_token, &permit)) return;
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
    ny_code code = sees_every_change(node, call, &permit) ? ny_node_await_change(node, wait, &status) : NY_NOT_FOUND;
    if (code == NY_NOT_FOUND) reply(call, false, 0);
    else if (code != NY_OK) ny_call_fail(call, NY_RPC_TOO_BUSY, "%s", status.message);
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method method = {"AwaitChange", &nyala__await_change_request_pb__descriptor, await_change,
                                         false, NY_FOR_USERS};
    *out = (ny_rpc_service){.name = "nyala.NyalaService", .methods = &method, .method_count = 1, .context = server};
    return NY_OK;
}

const ny_service ny_change_wait_service = {.start = start};
