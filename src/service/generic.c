/* GenericService and Ping, which both roles answer. */
#include "service/generic.h"

#include "proto/tserver.pb-c.h"
#include "runtime/log.h"
#include "service/identity.h"

Kudu__HostPortPB **ny_addresses_to_wire(const ny_addresses *addresses, ny_arena *arena) {
    Kudu__HostPortPB **list = ny_arena_alloc(arena, addresses->count * sizeof(void *));
    for (size_t i = 0; i < addresses->count; i++) list[i] = ny_address_to_wire(&addresses->items[i], arena);
    return list;
}

Kudu__NodeInstancePB *ny_server_instance(const ny_server *server, ny_server_role role, ny_arena *arena) {
    Kudu__NodeInstancePB *instance = ny_message_new(arena, &kudu__node_instance_pb__descriptor);
    instance->permanent_uuid = ny_field_text(server->roles[role].uuid.text);
    instance->instance_seqno = server->instance_seqno;
    return instance;
}

Kudu__ServerRegistrationPB *ny_server_registration(const ny_server *server, ny_server_role role, ny_arena *arena) {
    Kudu__ServerRegistrationPB *registration = ny_message_new(arena, &kudu__server_registration_pb__descriptor);
    registration->rpc_addresses = ny_addresses_to_wire(&server->roles[role].advertised, arena);
    registration->n_rpc_addresses = server->roles[role].advertised.count;
    registration->n_http_addresses = server->web.advertised.port != 0;
    registration->http_addresses = ny_address_to_wire_list(&server->web.advertised, arena);
    NY_SET_FIELD(registration, https_enabled, server->web.is_https);
    registration->software_version = (char *)server->version;
    NY_SET_FIELD(registration, start_time, server->started_micros / 1000000);
    return registration;
}

Kudu__Server__ServerStatusPB *ny_server_status(const ny_server *server, ny_server_role role, ny_arena *arena) {
    Kudu__Server__ServerStatusPB *status = ny_message_new(arena, &kudu__server__server_status_pb__descriptor);
    status->node_instance = ny_server_instance(server, role, arena);
    status->bound_rpc_addresses = ny_addresses_to_wire(&server->roles[role].bound, arena);
    status->n_bound_rpc_addresses = server->roles[role].bound.count;
    status->n_bound_http_addresses = server->web.bound.port != 0;
    status->bound_http_addresses = ny_address_to_wire_list(&server->web.bound, arena);
    status->version_info = ny_message_new(arena, &kudu__version_info_pb__descriptor);
    status->version_info->version_string = (char *)server->version;
    return status;
}

static void get_status(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    Kudu__Server__GetStatusResponsePB reply = KUDU__SERVER__GET_STATUS_RESPONSE_PB__INIT;
    reply.status = ny_server_status(identity->server, identity->role, ny_call_arena(call));
    ny_call_reply(call, &reply.base);
}

static bool lists(char *const *texts, size_t count, const char *text) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(texts[i], text) == 0) return true;
    return false;
}

/* NULL for none. */
static const char *tag_of(const ny_flag_report *flag) {
    if (!flag->help) return "ignored";
    return flag->is_live ? "runtime" : NULL;
}

static bool is_asked_for(const Kudu__Server__GetFlagsRequestPB *request, const ny_flag_report *flag) {
    const char *tag = tag_of(flag);
    if (request->n_tags > 0 && !(tag && lists(request->tags, request->n_tags, tag))) return false;
    if (request->n_flags > 0) return lists(request->flags, request->n_flags, flag->name);
    return request->all_flags || !flag->is_default;
}

static void get_flags(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    ny_arena *arena = ny_call_arena(call);
    ny_flag_reports all = {0};
    ny_flags_report(identity->server->flags, arena, &all);
    Kudu__Server__GetFlagsResponsePB reply = KUDU__SERVER__GET_FLAGS_RESPONSE_PB__INIT;
    reply.flags = ny_message_new_list(arena, &kudu__server__get_flags_response_pb__flag__descriptor, all.count);
    for (size_t i = 0; i < all.count; i++) {
        if (!is_asked_for(ny_call_request(call), &all.items[i])) continue;
        Kudu__Server__GetFlagsResponsePB__Flag *flag = reply.flags[reply.n_flags++];
        const char *tag = tag_of(&all.items[i]);
        flag->name = (char *)all.items[i].name;
        flag->value = (char *)all.items[i].value;
        flag->tags = ny_arena_copy(arena, &tag, sizeof tag);
        flag->n_tags = tag != NULL;
        NY_SET_FIELD(flag, is_default_value, all.items[i].is_default);
    }
    free(all.items);
    ny_call_reply(call, &reply.base);
}

static Kudu__Server__SetFlagResponsePB__Code result_of(ny_code code) {
    switch (code) {
    case NY_OK: return KUDU__SERVER__SET_FLAG_RESPONSE_PB__CODE__SUCCESS;
    case NY_NOT_FOUND: return KUDU__SERVER__SET_FLAG_RESPONSE_PB__CODE__NO_SUCH_FLAG;
    default: return KUDU__SERVER__SET_FLAG_RESPONSE_PB__CODE__BAD_VALUE;
    }
}

/* A flag that is read only at the start is refused even with `force`, since nothing would come of it. */
static void set_flag(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    const Kudu__Server__SetFlagRequestPB *request = ny_call_request(call);
    ny_status status;
    const char *old_value = NULL;
    ny_code code = ny_flags_change(identity->server->flags, request->flag, request->value, ny_call_arena(call),
                                   &old_value, &status);
    Kudu__Server__SetFlagResponsePB reply = KUDU__SERVER__SET_FLAG_RESPONSE_PB__INIT;
    reply.result = result_of(code);
    reply.old_value = (char *)old_value;
    if (code == NY_OK) {
        ny_log(NY_LOG_INFO, "%s has set --%s", ny_call_user(call), request->flag);
        ny_server_apply_flags(identity->server);
    } else {
        reply.msg = status.message;
    }
    ny_call_reply(call, &reply.base);
}

static void server_clock(void *context, ny_call *call) {
    const ny_server_identity *identity = context;
    Kudu__Server__ServerClockResponsePB reply = KUDU__SERVER__SERVER_CLOCK_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, timestamp, ny_node_now(identity->server->node));
    ny_call_reply(call, &reply.base);
}

static ny_code start_generic(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)status;
    static const ny_rpc_method methods[] = {
        {"GetStatus", &kudu__server__get_status_request_pb__descriptor, get_status, false, NY_FOR_USERS},
        {"GetFlags", &kudu__server__get_flags_request_pb__descriptor, get_flags, true, NY_FOR_ADMINS},
        {"SetFlag", &kudu__server__set_flag_request_pb__descriptor, set_flag, true, NY_FOR_ADMINS},
        {"ServerClock", &kudu__server__server_clock_request_pb__descriptor, server_clock, false, NY_FOR_USERS},
    };
    *out = (ny_rpc_service){"kudu.server.GenericService", methods, NY_COUNT(methods), .context = &server->roles[role],
                            .pool = server->workers};
    return NY_OK;
}

const ny_service ny_generic_service = {.start = start_generic};

/* Its request and its reply are empty, for a master too. */
static void ping(void *context, ny_call *call) {
    (void)context;
    Kudu__Tserver__PingResponsePB reply = KUDU__TSERVER__PING_RESPONSE_PB__INIT;
    ny_call_reply(call, &reply.base);
}

static ny_code start_ping(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)server, (void)status;
    static const ny_rpc_method method = {"Ping", &kudu__tserver__ping_request_pb__descriptor, ping, false,
                                         NY_FOR_USERS};
    out->name = role == NY_MASTER_ROLE ? "kudu.master.MasterService" : "kudu.tserver.TabletServerService";
    out->methods = &method;
    out->method_count = 1;
    return NY_OK;
}

const ny_service ny_ping_service = {.start = start_ping};
