#include "rpc/loopback.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000, PING_ID = 1 << 30 };

void pause_ms(unsigned ms) {
    (void)usleep(ms * 1000);
}

void pause_or_fail(unsigned waited_ms, const char *condition) {
    if (waited_ms > PATIENCE_MS) fail_msg("never true: %s", condition);
    pause_ms(1);
}

void toy_answer(ny_call *call) {
    const Kudu__Tserver__WriteRequestPB *request = ny_call_request(call);
    Kudu__Tserver__ScanResponsePB reply = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, scanner_id, request->tablet_id);
    ny_slice sidecars[3] = {0};
    if (request->row_operations) {
        sidecars[0] = ny_field_slice(request->row_operations->rows);
        sidecars[2] = ny_field_slice(request->row_operations->indirect_data);
    }
    ny_call_reply_with_sidecars(call, &reply.base, sidecars, NY_COUNT(sidecars));
}

static void echo(void *context, ny_call *call) {
    ((toy_server *)context)->echo_count++;
    toy_answer(call);
}

static void fill(void *context, ny_call *call) {
    (void)context;
    size_t size = (size_t)((const Kudu__Tserver__WriteRequestPB *)ny_call_request(call))->txn_id;
    uint8_t *bytes = ny_alloc_zeroed(size);
    Kudu__Tserver__ScanResponsePB reply = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
    ny_call_reply_with_sidecars(call, &reply.base, &(ny_slice){bytes, size}, 1);
    free(bytes);
}

static void hold(void *context, ny_call *call) {
    toy_server *toy = context;
    ny_mutex_lock(&toy->mutex);
    NY_PUSH(toy->held, call);
    ny_mutex_unlock(&toy->mutex);
}

static void who(void *context, ny_call *call) {
    (void)context;
    const Kudu__Rpc__RequestIdPB *id = ny_call_request_id(call);
    ny_buffer text = {0};
    ny_put_format(&text, "%s at %s", ny_call_user(call), ny_call_local_host(call));
    if (id) ny_put_format(&text, ", %.*s#%" PRId64, (int)id->client_id.len, id->client_id.data, id->seq_no);
    if (ny_call_deadline_micros(call) != UINT64_MAX) ny_put_text(&text, ", in a hurry");
    Kudu__Tserver__ScanResponsePB reply = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
    NY_SET_FIELD(&reply, scanner_id, ny_field_bytes(ny_buffer_slice(&text)));
    ny_call_reply(call, &reply.base);
    ny_buffer_free(&text);
}

static void ping(void *context, ny_call *call) {
    (void)context;
    ny_call_reply(call, ny_message_new(ny_call_arena(call), &kudu__tserver__ping_response_pb__descriptor));
}

toy_server *toy_start(ny_rpc_server_options options, uint16_t port_number) {
    static const ny_rpc_method methods[] = {
        {"Ping", &kudu__tserver__ping_request_pb__descriptor, ping, false},
        {"Echo", &kudu__tserver__write_request_pb__descriptor, echo, true},
        {"Fill", &kudu__tserver__write_request_pb__descriptor, fill, false},
        {"Hold", &kudu__tserver__write_request_pb__descriptor, hold, false},
        {"Who", &kudu__tserver__write_request_pb__descriptor, who, false},
    };
    toy_server *toy = NY_NEW(toy_server);
    ny_mutex_init(&toy->mutex);
    toy->pool = ny_pool_create(ny_os_real(), "toy", 1);
    toy->server = ny_rpc_server_create(ny_os_real(), &options);
    ny_status status;
    ny_rpc_port *port = NULL;
    assert_ok(ny_rpc_server_listen(toy->server, &(ny_address){"127.0.0.1", port_number}, false, &port, &status));
    toy->address = *ny_rpc_port_address(port);
    ny_rpc_service halves[] = {
        {TOY_SERVICE, methods, 2, NY_RPC_FEATURE(TOY_FEATURE), toy, toy->pool, false, NULL},
        {TOY_SERVICE, methods + 2, NY_COUNT(methods) - 2, NY_RPC_FEATURE(TOY_SECOND_FEATURE), toy, NULL, false, NULL},
    };
    ny_rpc_port_serve(port, halves, NY_COUNT(halves));
    return toy;
}

void toy_stop(toy_server *toy) {
    ny_rpc_server_free(toy->server);
    ny_pool_free(toy->pool);
    ny_mutex_destroy(&toy->mutex);
    free(toy->held.items);
    free(toy);
}

ny_call *toy_take_held(toy_server *toy) {
    for (unsigned waited_ms = 0;; waited_ms++) {
        ny_mutex_lock(&toy->mutex);
        ny_call *call = toy->held.count > 0 ? toy->held.items[--toy->held.count] : NULL;
        ny_mutex_unlock(&toy->mutex);
        if (call) return call;
        pause_or_fail(waited_ms, "a call is held");
    }
}

void put_hex(ny_buffer *out, const char *hex) {
    for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " "))
        ny_put_u8(out, (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16));
}

void put_call(ny_buffer *out, toy_call call) {
    Kudu__Rpc__RemoteMethodPB method = KUDU__RPC__REMOTE_METHOD_PB__INIT;
    method.service_name = TOY_SERVICE;
    method.method_name = (char *)call.method;
    Kudu__Rpc__RequestHeader header = KUDU__RPC__REQUEST_HEADER__INIT;
    header.call_id = call.id;
    header.remote_method = &method;
    if (call.timeout_ms) NY_SET_FIELD(&header, timeout_millis, call.timeout_ms);
    Kudu__RowOperationsPB rows = KUDU__ROW_OPERATIONS_PB__INIT;
    NY_SET_FIELD(&rows, rows, ((ProtobufCBinaryData){call.row_bytes, ny_alloc_zeroed(call.row_bytes)}));
    Kudu__Tserver__WriteRequestPB request = KUDU__TSERVER__WRITE_REQUEST_PB__INIT;
    request.row_operations = &rows;
    NY_SET_FIELD(&request, txn_id, call.fill_bytes);
    ny_put_frame(out, &header.base, &request.base, 0);
    free(rows.rows.data);
}

int raw_connect(const ny_address *address) {
    int client = socket(AF_INET, SOCK_STREAM, 0);
    NY_ASSERT(client >= 0);
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    assert_int_equal(setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    struct sockaddr_in native = {
        .sin_family = AF_INET, .sin_port = htons(address->port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    assert_int_equal(connect(client, (struct sockaddr *)&native, sizeof native), 0);
    return client;
}

int raw_log_in(const ny_address *address) {
    int client = raw_connect(address);
    raw_send_hex(client, HEX_LOGIN);
    raw_expect_reply(client, NY_CALL_ID_NEGOTIATION, NY_RPC_NO_ERROR, "");
    raw_expect_reply(client, NY_CALL_ID_NEGOTIATION, NY_RPC_NO_ERROR, "");
    return client;
}

bool raw_send(int socket, ny_slice bytes) {
    return send(socket, bytes.data, bytes.size, MSG_NOSIGNAL) == (ssize_t)bytes.size;
}

void raw_send_hex(int socket, const char *hex) {
    ny_buffer bytes = {0};
    put_hex(&bytes, hex);
    assert_true(raw_send(socket, ny_buffer_slice(&bytes)));
    ny_buffer_free(&bytes);
}

void raw_send_call(int socket, toy_call call) {
    ny_buffer bytes = {0};
    put_call(&bytes, call);
    assert_true(raw_send(socket, ny_buffer_slice(&bytes)));
    ny_buffer_free(&bytes);
}

static bool read_exactly(int socket, void *bytes, size_t size) {
    ssize_t count = recv(socket, bytes, size, MSG_WAITALL);
    if (count < 0 && errno != ECONNRESET) fail_msg("neither bytes nor the end came: errno %d", errno);
    return count == (ssize_t)size;
}

bool raw_read_frame(int socket, ny_buffer *frame) {
    uint32_t size = 0;
    frame->size = 0;
    return read_exactly(socket, &size, sizeof size) &&
           read_exactly(socket, ny_buffer_extend(frame, ntohl(size)), ntohl(size));
}

void raw_expect_reply(int socket, int32_t call_id, ny_rpc_error error, const char *text) {
    ny_rpc_reply *reply = NY_NEW(ny_rpc_reply);
    if (!raw_read_frame(socket, &reply->frame)) fail_msg("closed, instead of answering %d with '%s'", call_id, text);
    ny_status status;
    ny_reply_envelope envelope;
    assert_ok(ny_reply_open(reply, &envelope, &status));
    if (envelope.call_id != call_id || reply->error != error || !strstr(reply->status.message, text))
        fail_msg("call %d got error %d, '%s'; expected call %d, error %d, '%s'", envelope.call_id, reply->error,
                 reply->status.message, call_id, error, text);
    ny_rpc_reply_free(reply);
}

void raw_expect_end(int socket) {
    uint8_t byte = 0;
    assert_false(read_exactly(socket, &byte, 1));
    (void)close(socket);
}

void raw_ping(int socket) {
    raw_send_call(socket, (toy_call){.id = PING_ID, .method = "Ping"});
    raw_expect_reply(socket, PING_ID, NY_RPC_NO_ERROR, "");
}
