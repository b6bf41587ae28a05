#include "rpc/intake.h"

enum { LOGIN_FRAME_BYTES_MAX = 8 << 10, MAGIC_BYTES = 4 };

void ny_intake_init(ny_intake *intake, size_t frame_bytes_max, ny_budget *budget) {
    *intake = (ny_intake){
        .frame_bytes_max = frame_bytes_max, .budget = budget, .inbox.frame_bytes_max = LOGIN_FRAME_BYTES_MAX};
}

void ny_intake_destroy(ny_intake *intake) {
    ny_inbox_clear(&intake->inbox);
}

void ny_inbound_request_free(ny_inbound_request *request, ny_budget *budget) {
    ny_budget_release(budget, request->frame.charged_bytes);
    ny_buffer_free(&request->frame.bytes);
    ny_arena_free(&request->arena);
    *request = (ny_inbound_request){0};
}

void ny_intake_put_farewell(const ny_intake *intake, ny_rpc_error error, const char *reason, ny_buffer *out) {
    Kudu__Rpc__ErrorStatusPB message = ny_error_message(error, reason);
    ny_put_error_frame(out, intake->login.step == NY_LOGIN_DONE ? NY_CALL_ID_NONE : NY_CALL_ID_NEGOTIATION, &message);
}

static ny_code read_preamble(ny_intake *intake, ny_slice *input, ny_status *status) {
    ny_reader reader = {.rest = *input};
    for (; intake->preamble_bytes < NY_RPC_PREAMBLE_BYTES && reader.rest.size > 0; intake->preamble_bytes++) {
        size_t at = intake->preamble_bytes;
        uint8_t byte = ny_read_u8(&reader), expected = (uint8_t)NY_RPC_PREAMBLE[at];
        if (at < MAGIC_BYTES && byte != expected)
            return ny_fail(status, NY_INVALID_ARGUMENT, "this port speaks only Kudu's RPC protocol");
        if (at == MAGIC_BYTES && byte != expected)
            return ny_fail(status, NY_NOT_SUPPORTED, "RPC version %u; this server speaks %u", byte, expected);
    }
    *input = reader.rest;
    return NY_OK;
}

static ny_code parse(ny_inbound_request *request, ny_status *status) {
    ny_reader reader = {.rest = ny_buffer_slice(&request->frame.bytes)};
    ProtobufCMessage *header = NULL;
    ny_code code =
        ny_read_frame_header(&reader, &kudu__rpc__request_header__descriptor, &request->arena, &header, status);
    request->header = (const Kudu__Rpc__RequestHeader *)header;
    if (code != NY_OK || request->frame.dropped) return code;
    ny_frame_body body;
    code = ny_read_frame_body(&reader, request->header->sidecar_offsets, request->header->n_sidecar_offsets,
                              &request->arena, &body, status);
    request->message = body.message;
    return code;
}

static ny_code log_in(ny_intake *intake, const ny_inbound_request *request, ny_buffer *out, ny_status *status) {
    ny_code code = ny_login_serve(&intake->login, request->header->call_id, request->message, out, status);
    if (intake->login.step == NY_LOGIN_DONE)
        intake->inbox = (ny_inbox){.frame_bytes_max = intake->frame_bytes_max,
                                   .budget = intake->budget,
                                   .kept_bytes_max = intake->request_bytes_max};
    return code;
}

static ny_code check_call(const Kudu__Rpc__RequestHeader *header, ny_status *status) {
    if (header->call_id < 0) return ny_fail(status, NY_INVALID_ARGUMENT, "call id %d is negative", header->call_id);
    if (!header->remote_method) return ny_fail(status, NY_INVALID_ARGUMENT, "call %d names no method", header->call_id);
    return NY_OK;
}

static void open_packets(ny_intake *intake, ny_buffer *out) {
    intake->carries_packets = true;
    intake->inbox = (ny_inbox){.frame_bytes_max = NY_PACKET_BYTES_MAX + NY_PACKET_FRAMING_BYTES_MAX,
                               .budget = intake->packet_budget};
    ny_packets_put_acceptance(out);
}

static ny_code take_packet(const ny_intake *intake, ny_slice frame, ny_status *status) {
    ny_slice packet;
    ny_code code = ny_packets_unframe(frame, &packet, status);
    return code == NY_OK ? intake->sink.receive(intake->sink.context, packet, status) : code;
}

static ny_code read_packet(ny_intake *intake, ny_slice *input, ny_status *status) {
    ny_reader reader = {.rest = *input};
    ny_slice whole = ny_read_bytes(&reader, __builtin_bswap32(ny_read_u32(&reader)));
    if (!reader.failed && !ny_inbox_is_amid_frame(&intake->inbox)) {
        *input = reader.rest;
        return take_packet(intake, whole, status);
    }
    ny_inbound_frame frame;
    bool complete = false;
    ny_code code = ny_inbox_feed(&intake->inbox, input, &frame, &complete, status);
    if (code != NY_OK || !complete) return code;
    if (frame.dropped) code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "no memory is left for packets");
    else code = take_packet(intake, ny_buffer_slice(&frame.bytes), status);
    ny_budget_release(intake->packet_budget, frame.charged_bytes);
    ny_buffer_free(&frame.bytes);
    return code;
}

static ny_code read_frame(ny_intake *intake, ny_slice *input, ny_inbound_request *request, ny_buffer *out,
                          ny_status *status) {
    if (intake->carries_packets) return read_packet(intake, input, status);
    bool complete = false, is_call = intake->login.step == NY_LOGIN_DONE;
    ny_code code = ny_inbox_feed(&intake->inbox, input, &request->frame, &complete, status);
    if (code != NY_OK || !complete) return code;
    code = parse(request, status);
    if (code == NY_OK) code = is_call ? check_call(request->header, status) : log_in(intake, request, out, status);
    if (code == NY_OK && is_call) {
        if (!intake->has_had_call && intake->sink.receive && ny_packets_is_opening(request->header))
            open_packets(intake, out);
        intake->has_had_call = true;
    }
    if (code != NY_OK || !is_call || intake->carries_packets) ny_inbound_request_free(request, intake->budget);
    return code;
}

static ny_rpc_error fatal_error_of(ny_code code) {
    if (code == NY_NOT_AUTHORIZED) return NY_RPC_FATAL_UNAUTHORIZED;
    return code == NY_NOT_SUPPORTED ? NY_RPC_FATAL_VERSION_MISMATCH : NY_RPC_FATAL_INVALID_HEADER;
}

ny_code ny_intake_feed(ny_intake *intake, ny_slice *input, ny_inbound_request *request, ny_buffer *out,
                       ny_status *status) {
    *request = (ny_inbound_request){0};
    ny_code code = intake->preamble_bytes < NY_RPC_PREAMBLE_BYTES ? read_preamble(intake, input, status)
                                                                  : read_frame(intake, input, request, out, status);
    if (code != NY_OK) ny_intake_put_farewell(intake, fatal_error_of(code), status->message, out);
    return code;
}
