#include "rpc/convert/heartbeat.h"

#include <stdio.h>

#include "catalog/definition.h"
#include "column/utf8.h"

enum { HEARTBEAT_VERSION = 1 };

Kudu__NodeInstancePB *ny_instance_to_wire(const ny_server_info *info, ny_arena *arena) {
    Kudu__NodeInstancePB *wire = ny_message_new(arena, &kudu__node_instance_pb__descriptor);
    wire->permanent_uuid = ny_field_text(info->id.text);
    wire->instance_seqno = info->instance_seqno;
    return wire;
}

Kudu__HostPortPB **ny_addresses_of_server(const ny_server_info *info, ny_arena *arena) {
    Kudu__HostPortPB **wire = ny_message_new_list(arena, &kudu__host_port_pb__descriptor, 1);
    wire[0]->host = (char *)info->address.host;
    wire[0]->port = info->address.port;
    return wire;
}

Kudu__ServerRegistrationPB *ny_registration_to_wire(const ny_server_info *info, ny_arena *arena) {
    Kudu__ServerRegistrationPB *wire = ny_message_new(arena, &kudu__server_registration_pb__descriptor);
    wire->n_rpc_addresses = 1;
    wire->rpc_addresses = ny_addresses_of_server(info, arena);
    wire->software_version = (char *)info->version;
    NY_SET_FIELD(wire, start_time, info->start_time_sec);
    return wire;
}

Nyala__HeartbeatRequestPB *ny_report_to_wire(const ny_report *report, ny_arena *arena) {
    Nyala__HeartbeatRequestPB *wire = ny_message_new(arena, &nyala__heartbeat_request_pb__descriptor);
    wire->version = HEARTBEAT_VERSION;
    wire->instance = ny_instance_to_wire(&report->server, arena);
    wire->registration = ny_registration_to_wire(&report->server, arena);
    wire->number = report->number;
    NY_SET_FIELD(wire, cluster_id, ny_field_text(report->cluster_id.text));
    wire->n_tables = report->tables.count;
    wire->tables = ny_message_new_list(arena, &nyala__heartbeat_request_pb__table__descriptor, wire->n_tables);
    for (size_t i = 0; i < wire->n_tables; i++) {
        wire->tables[i]->id = ny_field_text(report->tables.items[i].id.text);
        wire->tables[i]->revision = report->tables.items[i].revision;
    }
    wire->n_tablets = report->tablets.count;
    wire->tablets = ny_message_new_list(arena, &nyala__heartbeat_request_pb__tablet__descriptor, wire->n_tablets);
    for (size_t i = 0; i < wire->n_tablets; i++) {
        const ny_tablet_report *tablet = &report->tablets.items[i];
        wire->tablets[i]->id = ny_field_text(tablet->id.text);
        NY_SET_FIELD(wire->tablets[i], has_failed, tablet->has_failed);
        NY_SET_FIELD(wire->tablets[i], live_rows, tablet->live_rows);
        NY_SET_FIELD(wire->tablets[i], size_bytes, tablet->size_bytes);
    }
    return wire;
}

/* Clients get this text, and some fail the whole reply if it is not UTF-8. */
static bool copy_text(char *to, size_t capacity, const char *text) {
    return (size_t)snprintf(to, capacity, "%s", text ? text : "") < capacity && ny_utf8_is_valid(ny_slice_of(to));
}

static bool read_server(const Nyala__HeartbeatRequestPB *wire, ny_server_info *out) {
    const Kudu__ServerRegistrationPB *registration = wire->registration;
    if (registration->n_rpc_addresses == 0 || registration->rpc_addresses[0]->port > UINT16_MAX) return false;
    out->instance_seqno = wire->instance->instance_seqno;
    out->start_time_sec = registration->start_time;
    out->address.port = (uint16_t)registration->rpc_addresses[0]->port;
    return ny_id_parse(ny_field_slice(wire->instance->permanent_uuid), &out->id) &&
           copy_text(out->address.host, sizeof out->address.host, registration->rpc_addresses[0]->host) &&
           copy_text(out->version, sizeof out->version, registration->software_version);
}

ny_code ny_report_from_wire(const Nyala__HeartbeatRequestPB *wire, ny_report *out, ny_status *status) {
    *out = (ny_report){.number = wire->number};
    if (wire->version != HEARTBEAT_VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED, "heartbeat version %u; this master speaks %d", wire->version,
                       HEARTBEAT_VERSION);
    bool is_sound = read_server(wire, &out->server) &&
                    (wire->cluster_id.len == 0 || ny_id_parse(ny_field_slice(wire->cluster_id), &out->cluster_id));
    for (size_t i = 0; is_sound && i < wire->n_tables; i++) {
        ny_table_report table = {.revision = wire->tables[i]->revision};
        is_sound = ny_id_parse(ny_field_slice(wire->tables[i]->id), &table.id);
        NY_PUSH(out->tables, table);
    }
    for (size_t i = 0; is_sound && i < wire->n_tablets; i++) {
        const Nyala__HeartbeatRequestPB__Tablet *from = wire->tablets[i];
        ny_tablet_report tablet = {
            .has_failed = from->has_failed, .live_rows = from->live_rows, .size_bytes = from->size_bytes};
        is_sound = ny_id_parse(ny_field_slice(from->id), &tablet.id);
        NY_PUSH(out->tablets, tablet);
    }
    return is_sound ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "an id or address in the heartbeat is malformed");
}

Nyala__HeartbeatResponsePB *ny_orders_to_wire(const ny_orders *orders, ny_arena *arena) {
    Nyala__HeartbeatResponsePB *wire = ny_message_new(arena, &nyala__heartbeat_response_pb__descriptor);
    NY_SET_FIELD(wire, cluster_id, ny_field_text(orders->cluster_id.text));
    wire->n_definitions = orders->tables.count;
    wire->definitions = ny_arena_alloc(arena, wire->n_definitions * sizeof(ProtobufCBinaryData));
    ny_buffer encoded = {0};
    for (size_t i = 0; i < wire->n_definitions; i++) {
        encoded.size = 0;
        ny_table_encode(orders->tables.items[i], &encoded);
        wire->definitions[i] = (ProtobufCBinaryData){encoded.size, ny_arena_copy(arena, encoded.data, encoded.size)};
    }
    ny_buffer_free(&encoded);
    wire->tablets_to_create = ny_arena_alloc(arena, orders->errands.count * sizeof(ProtobufCBinaryData));
    wire->tablets_to_drop = ny_arena_alloc(arena, orders->errands.count * sizeof(ProtobufCBinaryData));
    for (size_t i = 0; i < orders->errands.count; i++) {
        ProtobufCBinaryData id = ny_field_text(orders->errands.items[i].tablet_id.text);
        if (orders->errands.items[i].kind == NY_ERRAND_DROP) wire->tablets_to_drop[wire->n_tablets_to_drop++] = id;
        else wire->tablets_to_create[wire->n_tablets_to_create++] = id;
    }
    return wire;
}

static bool read_errands(const ProtobufCBinaryData *ids, size_t count, ny_errand_kind kind, ny_errands *out) {
    for (size_t i = 0; i < count; i++) {
        ny_errand errand = {.kind = kind};
        if (!ny_id_parse(ny_field_slice(ids[i]), &errand.tablet_id)) return false;
        NY_PUSH(*out, errand);
    }
    return true;
}

ny_code ny_orders_from_wire(const Nyala__HeartbeatResponsePB *wire, ny_orders *out, ny_status *status) {
    *out = (ny_orders){0};
    if (wire->error) return ny_status_from_wire(wire->error, status);
    if (!ny_id_parse(ny_field_slice(wire->cluster_id), &out->cluster_id) ||
        !read_errands(wire->tablets_to_create, wire->n_tablets_to_create, NY_ERRAND_CREATE, &out->errands) ||
        !read_errands(wire->tablets_to_drop, wire->n_tablets_to_drop, NY_ERRAND_DROP, &out->errands))
        return ny_fail(status, NY_CORRUPTION, "an id in the master's answer is malformed");
    ny_errands_sort(&out->errands);
    for (size_t i = 0; i < wire->n_definitions; i++) {
        const ny_table *table = NULL;
        ny_code code = ny_table_decode(ny_field_slice(wire->definitions[i]), &table, status);
        if (code != NY_OK) return code;
        NY_PUSH(out->tables, table);
    }
    return NY_OK;
}
