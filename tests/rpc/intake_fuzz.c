/* Feeds a server's intake with a stream in arbitrary pieces, from any point of the login on and with little memory. */
#include "rpc/loopback.h"

static ny_code feed(ny_intake *intake, ny_slice input) {
    ny_status status;
    ny_code code = NY_OK;
    while (code == NY_OK && input.size > 0) {
        ny_inbound_request request;
        ny_buffer out = {0};
        code = ny_intake_feed(intake, &input, &request, &out, &status);
        NY_ASSERT(code == NY_OK || (out.size > 0 && !request.header));
        NY_ASSERT(intake->budget->used_bytes <= intake->budget->limit_bytes);
        if (request.header) NY_ASSERT(intake->login.identity.user[0] && request.header->remote_method->method_name);
        ny_inbound_request_free(&request, intake->budget);
        ny_buffer_free(&out);
    }
    return code;
}

/* Sizes that agree are rare by chance, so some pieces get their framing from here. */
static void put_framed(ny_buffer *out, ny_reader *input, bool in_login) {
    ny_buffer header = {0};
    if (in_login) put_hex(&header, "18dfffffffffffffffff01");
    ny_slice extra = ny_read_bytes(input, ny_read_u8(input) % 64), body = ny_read_bytes(input, ny_read_u8(input) % 128);
    ny_put_bytes(&header, extra.data, extra.size);
    ny_put_u32(out, __builtin_bswap32((uint32_t)(2 + header.size + body.size)));
    ny_put_u8(out, (uint8_t)header.size);
    ny_put_bytes(out, header.data, header.size);
    ny_put_u8(out, (uint8_t)body.size);
    ny_put_bytes(out, body.data, body.size);
    ny_buffer_free(&header);
}

static ny_code take_packet(void *context, ny_slice packet, ny_status *status) {
    (void)context;
    return packet.size > 0 && packet.data[packet.size - 1] == 0xff ? ny_fail(status, NY_CORRUPTION, "refused") : NY_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const starts[] = {"", HEX_PREAMBLE, HEX_PREAMBLE HEX_NEGOTIATE,
                                         HEX_PREAMBLE HEX_NEGOTIATE HEX_SASL, HEX_LOGIN};
    ny_reader input = {.rest = {data, size}};
    ny_budget budget = {.limit_bytes = (size_t)ny_read_u8(&input) * 16};
    ny_intake intake;
    ny_intake_init(&intake, NY_MIB, &budget);
    ny_buffer piece = {0};
    intake.sink.receive = take_packet;
    intake.packet_budget = &budget;
    uint8_t start = ny_read_u8(&input);
    put_hex(&piece, starts[start % NY_COUNT(starts)]);
    if (start >= 128) ny_packets_put_opening(&piece);
    while (feed(&intake, ny_buffer_slice(&piece)) == NY_OK && !input.failed) {
        uint8_t choice = ny_read_u8(&input);
        piece.size = 0;
        if (choice == 0) {
            ny_inbox_drop_frame(&intake.inbox);
        } else if (choice >= 128) {
            put_framed(&piece, &input, intake.login.step != NY_LOGIN_DONE);
        } else {
            ny_slice bytes = ny_read_bytes(&input, NY_MIN((size_t)choice * choice, input.rest.size));
            ny_put_bytes(&piece, bytes.data, bytes.size);
        }
    }
    ny_buffer_free(&piece);
    ny_intake_destroy(&intake);
    NY_ASSERT(budget.used_bytes == 0);
    return 0;
}
