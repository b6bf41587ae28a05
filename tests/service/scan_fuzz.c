/* Whatever the scan service's methods are sent, each call is answered. */
#include "scan_rig.h"

static scan_rig *rig;

static void free_rig(void) {
    scan_rig_free(rig);
}

static void prepare(void) {
    rig = scan_rig_create(ny_os_real(), 256 * NY_MIB);
    rig->flags.scanner_ttl_ms = 50;
    scan_rig_write(rig, NY_OP_INSERT, 0, 1500, 0);
    scan_rig_flush(rig);
    scan_rig_write(rig, NY_OP_UPSERT, 1400, 200, 1);
    scan_rig_write(rig, NY_OP_DELETE, 10, 20, 0);
    NY_ASSERT(atexit(free_rig) == 0);
}

static void *decode(const ProtobufCMessageDescriptor *type, ny_slice bytes) {
    ny_status status;
    ProtobufCMessage *message = NULL;
    return ny_message_decode(type, bytes, &rig->arena, &message, &status) == NY_OK ? message : NULL;
}

static const void *send_request(const char *method, const void *request, const ProtobufCMessageDescriptor *reply_type) {
    if (!request) return NULL;
    const ny_rpc_reply *reply = scan_rig_call(rig, method, request, reply_type);
    /* An odd unknown field can be read once, and yet be refused when it has been written again. */
    NY_ASSERT(reply->status.code == NY_OK || reply->error == NY_RPC_APPLICATION || reply->error == NY_RPC_TOO_BUSY ||
              reply->error == NY_RPC_INVALID_REQUEST);
    return reply->message;
}

/* Protobuf merges messages that follow each other, so the input amends a request that names the real tablet. */
static void *amend(const ProtobufCMessage *sound, ny_slice input) {
    ny_buffer bytes = {0};
    ny_message_encode(sound, &bytes);
    ny_put_bytes(&bytes, input.data, input.size);
    void *request =
        decode(sound->descriptor, (ny_slice){ny_arena_copy(&rig->arena, bytes.data, bytes.size), bytes.size});
    ny_buffer_free(&bytes);
    return request;
}

static void scan(uint8_t choices, ny_slice input) {
    Kudu__Tserver__ScanRequestPB *request = scan_rig_request(rig);
    if (choices & 8) request->new_scan_request->n_projected_columns = 0;
    request->new_scan_request = amend(&request->new_scan_request->base, input);
    NY_SET_FIELD(request, batch_size_bytes, (choices >> 4U) * 999U);
    for (uint32_t number = 1; number < 4; number++) {
        const Kudu__Tserver__ScanResponsePB *reply =
            send_request("Scan", request, &kudu__tserver__scan_response_pb__descriptor);
        if (!reply || reply->error || !reply->has_more_results) return;
        NY_ASSERT((reply->data != NULL) != (reply->columnar_data != NULL));
        request->new_scan_request = NULL;
        NY_SET_FIELD(request, scanner_id, reply->scanner_id);
        NY_SET_FIELD(request, call_seq_id, number);
        NY_SET_FIELD(request, close_scanner, number == 2);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!rig) prepare();
    ny_reader input = {.rest = {data, size}};
    uint8_t choices = ny_read_u8(&input);
    Kudu__Tserver__ChecksumRequestPB sum = KUDU__TSERVER__CHECKSUM_REQUEST_PB__INIT;
    Kudu__Tserver__SplitKeyRangeRequestPB split = KUDU__TSERVER__SPLIT_KEY_RANGE_REQUEST_PB__INIT;
    if (choices & 8) sum.new_request = scan_rig_request(rig)->new_scan_request;
    split.tablet_id = ny_field_text(rig->table->tablet_ids[0].text);
    switch (choices % 8) {
    case 0:
        send_request("Scan", decode(&kudu__tserver__scan_request_pb__descriptor, input.rest),
                     &kudu__tserver__scan_response_pb__descriptor);
        break;
    case 1:
        send_request("ScannerKeepAlive", decode(&kudu__tserver__scanner_keep_alive_request_pb__descriptor, input.rest),
                     &kudu__tserver__scanner_keep_alive_response_pb__descriptor);
        break;
    case 2:
        send_request("Checksum", amend(&sum.base, input.rest), &kudu__tserver__checksum_response_pb__descriptor);
        break;
    case 3:
        send_request("SplitKeyRange", amend(&split.base, input.rest),
                     &kudu__tserver__split_key_range_response_pb__descriptor);
        break;
    default: scan(choices, input.rest);
    }
    scan_rig_forget(rig);
    return 0;
}
