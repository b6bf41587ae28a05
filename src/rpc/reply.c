#include "rpc/reply.h"

static ny_code code_of(const Kudu__Rpc__ErrorStatusPB *error) {
    if (error->n_unsupported_feature_flags > 0) return NY_NOT_SUPPORTED;
    switch ((ny_rpc_error)error->code) {
    case NY_RPC_TOO_BUSY:
    case NY_RPC_UNAVAILABLE:
    case NY_RPC_FATAL_SHUTTING_DOWN: return NY_SERVICE_UNAVAILABLE;
    case NY_RPC_NO_SUCH_METHOD:
    case NY_RPC_NO_SUCH_SERVICE: return NY_NOT_SUPPORTED;
    case NY_RPC_INVALID_AUTHZ_TOKEN:
    case NY_RPC_FATAL_INVALID_AUTHN_TOKEN:
    case NY_RPC_FATAL_INVALID_JWT:
    case NY_RPC_FATAL_UNAUTHORIZED: return NY_NOT_AUTHORIZED;
    default: return NY_REMOTE_ERROR;
    }
}

static ny_code read_error(ny_rpc_reply *reply, ny_slice bytes, ny_status *status) {
    ProtobufCMessage *decoded = NULL;
    ny_code code = ny_message_decode(&kudu__rpc__error_status_pb__descriptor, bytes, &reply->arena, &decoded, status);
    if (code != NY_OK) return code;
    const Kudu__Rpc__ErrorStatusPB *error = (const Kudu__Rpc__ErrorStatusPB *)decoded;
    reply->error = error->code ? (ny_rpc_error)error->code : NY_RPC_FATAL_UNKNOWN;
    ny_status_set(&reply->status, code_of(error), "%s", error->message);
    return NY_OK;
}

ny_code ny_reply_open(ny_rpc_reply *reply, ny_reply_envelope *envelope, ny_status *status) {
    ny_reader reader = {.rest = ny_buffer_slice(&reply->frame)};
    ProtobufCMessage *decoded = NULL;
    ny_code code =
        ny_read_frame_header(&reader, &kudu__rpc__response_header__descriptor, &reply->arena, &decoded, status);
    if (code != NY_OK) return code;
    const Kudu__Rpc__ResponseHeader *header = (const Kudu__Rpc__ResponseHeader *)decoded;
    ny_frame_body body;
    code =
        ny_read_frame_body(&reader, header->sidecar_offsets, header->n_sidecar_offsets, &reply->arena, &body, status);
    if (code != NY_OK) return code;
    reply->sidecars = body.sidecars;
    reply->sidecar_count = header->n_sidecar_offsets;
    *envelope = (ny_reply_envelope){header->call_id, header->is_error, body.message};
    return header->is_error ? read_error(reply, body.message, status) : NY_OK;
}

void ny_reply_decode(ny_rpc_reply *reply, const ny_reply_envelope *envelope, const ProtobufCMessageDescriptor *type) {
    if (envelope->is_error) return;
    ProtobufCMessage *message = NULL;
    if (ny_message_decode(type, envelope->message, &reply->arena, &message, &reply->status) != NY_OK)
        reply->status.code = NY_CORRUPTION;
    reply->message = message;
}

void ny_rpc_reply_free(ny_rpc_reply *reply) {
    if (!reply) return;
    ny_arena_free(&reply->arena);
    ny_buffer_free(&reply->frame);
    free(reply);
}
