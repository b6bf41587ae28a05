/* Reads the input as a frame from a server. */
#include "proto/tserver.pb-c.h"
#include "rpc/reply.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_status status;
    ny_rpc_reply *reply = NY_NEW(ny_rpc_reply);
    ny_put_bytes(&reply->frame, data, size);
    ny_reply_envelope envelope;
    if (ny_reply_open(reply, &envelope, &status) == NY_OK) {
        size_t body_bytes = envelope.message.size;
        for (size_t i = 0; i < reply->sidecar_count; i++) body_bytes += reply->sidecars[i].size;
        NY_ASSERT(body_bytes < size);
        ny_reply_decode(reply, &envelope, &kudu__tserver__scan_response_pb__descriptor);
        NY_ASSERT((reply->message != NULL) == (reply->status.code == NY_OK));
    }
    ny_rpc_reply_free(reply);
    return 0;
}
