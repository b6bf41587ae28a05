/* Any bytes, as a client's messages: each is decoded or refused, its values too, and a refusal is itself well formed.
 */
#include "column/utf8.h"
#include "pgwire/conversation.h"
#include "pgwire/values/parameter.h"

enum { MESSAGE_BYTES_MAX = 1 << 16, STATE_CHARS = 5 };

static void check_refusal(const ny_pg_error *error) {
    NY_ASSERT(strlen(error->state) == STATE_CHARS && error->status.message[0]);
    ny_buffer reply = {0};
    ny_pg_frame frame;
    ny_pg_put_error(&reply, error, false);
    NY_ASSERT(ny_pg_frame_peek(ny_buffer_slice(&reply), true, SIZE_MAX, &frame, &(ny_pg_error){0}));
    NY_ASSERT(frame.is_whole && frame.size == reply.size && ny_utf8_is_valid(frame.body));
    ny_buffer_free(&reply);
}

static void read_greeting(ny_slice body) {
    ny_pg_greeting greeting;
    ny_pg_error error;
    if (!ny_pg_greeting_decode(body, &greeting, &error)) {
        check_refusal(&error);
        return;
    }
    ny_arena arena = {0};
    NY_ASSERT(ny_utf8_is_valid(ny_slice_of(ny_pg_greeting_find(&greeting, "user"))));
    const char *login = ny_pg_greeting_option(&greeting, NY_PG_LOGIN_OPTION, &arena);
    NY_ASSERT(!login || strlen(login) < body.size);
    ny_arena_free(&arena);
}

static void read_values(const ny_pg_request *request, uint8_t first_kind) {
    ny_arena arena = {0};
    ny_reader values = {.rest = request->values};
    for (uint32_t i = 0; i < request->count; i++) {
        uint32_t oid = ny_pg_type_oid((ny_pg_type){(first_kind + i) % NY_PG_KIND_COUNT, i % 2});
        ny_parameter parameter;
        ny_pg_error error;
        if (!ny_pg_parameter_decode(oid, ny_pg_is_binary(request->value_formats, i), ny_pg_read_cell(&values), &arena,
                                    &parameter, &error))
            check_refusal(&error);
    }
    NY_ASSERT(!values.failed && values.rest.size == 0); /* Bind reads them without checking again. */
    ny_arena_free(&arena);
}

static void read_request(const ny_pg_frame *frame) {
    ny_pg_request request;
    ny_pg_error error;
    if (!ny_pg_request_decode(frame, &request, &error)) {
        check_refusal(&error);
        return;
    }
    NY_ASSERT(strlen(request.name) + strlen(request.sql) + strlen(request.statement) <= frame->body.size);
    if (frame->type == NY_PG_BIND) read_values(&request, (uint8_t)request.name[0]);
}

static void read_stream(ny_slice bytes, bool has_type) {
    for (ny_reader stream = {.rest = bytes};; has_type = true) {
        ny_pg_frame frame;
        ny_pg_error error;
        if (!ny_pg_frame_peek(stream.rest, has_type, MESSAGE_BYTES_MAX, &frame, &error)) check_refusal(&error);
        if (!frame.is_whole) return;
        if (has_type) read_request(&frame);
        else read_greeting(frame.body);
        (void)ny_read_bytes(&stream, frame.size);
        NY_ASSERT(!stream.failed && frame.size > frame.body.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_stream((ny_slice){data, size}, false);
    read_stream((ny_slice){data, size}, true);
    /* Sizes that agree are rare by chance, so the input is also taken as the body of one message. */
    read_greeting((ny_slice){data, size});
    if (size) read_request(&(ny_pg_frame){.type = (char)data[0], .is_whole = true, .body = {data + 1, size - 1}});
    return 0;
}
