#include "service/identity.h"

#include "column/format.h"

char *ny_id_to_wire(const ny_id *id, ny_arena *arena) {
    return ny_arena_text(arena, id->text, strlen(id->text));
}

ny_code ny_server_id_from_wire(ProtobufCBinaryData wire, ny_id *out, ny_status *status) {
    if (ny_id_parse(ny_field_slice(wire), out)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s is not the id of a server, which has %d lower-case hex digits",
                   ny_quote(ny_field_slice(wire)).text, NY_ID_CHARS);
}

Kudu__HostPortPB *ny_address_to_wire(const ny_address *address, ny_arena *arena) {
    Kudu__HostPortPB *wire = ny_message_new(arena, &kudu__host_port_pb__descriptor);
    wire->host = ny_arena_text(arena, address->host, strlen(address->host));
    wire->port = address->port;
    return wire;
}

Kudu__HostPortPB **ny_address_to_wire_list(const ny_address *address, ny_arena *arena) {
    Kudu__HostPortPB *only = ny_address_to_wire(address, arena);
    return ny_arena_copy(arena, &only, sizeof(void *));
}

ny_code ny_address_from_wire(const Kudu__HostPortPB *wire, ny_address *out, ny_status *status) {
    if (!wire) return ny_fail(status, NY_INVALID_ARGUMENT, "the request has no address");
    size_t size = strlen(wire->host);
    if (size >= sizeof out->host || wire->port == 0 || wire->port > UINT16_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s, port %u, is no address", ny_quote_text(wire->host).text,
                       wire->port);
    ny_address given = {.port = (uint16_t)wire->port};
    memcpy(given.host, wire->host, size);
    return ny_address_parse(ny_address_format(&given).text, given.port, out, status);
}

Kudu__NodeInstancePB *ny_instance_to_wire(const ny_server_info *info, ny_arena *arena) {
    Kudu__NodeInstancePB *wire = ny_message_new(arena, &kudu__node_instance_pb__descriptor);
    wire->permanent_uuid = ny_field_text(ny_id_to_wire(&info->id, arena));
    wire->instance_seqno = info->instance_seqno;
    return wire;
}

Kudu__ServerRegistrationPB *ny_registration_to_wire(const ny_server_info *info, const ny_address *address,
                                                    bool is_https, ny_arena *arena) {
    Kudu__ServerRegistrationPB *wire = ny_message_new(arena, &kudu__server_registration_pb__descriptor);
    wire->n_rpc_addresses = 1;
    wire->rpc_addresses = ny_address_to_wire_list(address, arena);
    wire->n_http_addresses = info->web_address.port != 0;
    wire->http_addresses = ny_address_to_wire_list(&info->web_address, arena);
    NY_SET_FIELD(wire, https_enabled, is_https);
    wire->software_version = (char *)info->version;
    NY_SET_FIELD(wire, start_time, info->start_time_sec);
    return wire;
}
