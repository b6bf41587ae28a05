/* What a handler sees of a request, and how its reply is sent. */
#define ZLIB_CONST
#include <netinet/in.h>
#include <strings.h>
#include <zlib.h>

#include "web/http_state.h"

enum { COMPRESS_FROM_BYTES = 4096, PIECE_BYTES = 32 << 10, GZIP_WINDOW = MAX_WBITS + 16, GZIP_MEMORY_LEVEL = 8 };

static const ny_http_field usual_fields[] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
    {"Vary", "Accept-Encoding"},
};

const char *ny_http_path(const ny_http_request *request) {
    return request->path;
}

const char *ny_http_query(const ny_http_request *request) {
    return request->query;
}

const char *ny_http_parameter(const ny_http_request *request, const char *name) {
    const char *value = NULL;
    if (!MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name), &value, NULL))
        return NULL;
    return value ? value : "";
}

const char *ny_http_header(const ny_http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool ny_http_is_post(const ny_http_request *request) {
    return request->is_post;
}

bool ny_http_is_private(const ny_http_request *request) {
    if (request->server->protection.certificate_pem) return true;
    const struct sockaddr *client =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (client->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)client)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const struct in6_addr *host = &((const struct sockaddr_in6 *)client)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(host) || (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET);
}

ny_slice ny_http_body(const ny_http_request *request) {
    return ny_buffer_slice(&request->body);
}

ny_arena *ny_http_arena(ny_http_request *request) {
    return &request->arena;
}

void ny_http_set_header(ny_http_request *request, const char *name, const char *value) {
    NY_PUSH(request->fields, (ny_http_field){ny_arena_text(&request->arena, name, strlen(name)),
                                             ny_arena_text(&request->arena, value, strlen(value))});
}

static void clear_reply(ny_http_request *request) {
    ny_http_reply *reply = &request->reply;
    if (reply->stream.free) reply->stream.free(reply->stream.state);
    ny_buffer_free(&reply->body);
    *reply = (ny_http_reply){.code = MHD_HTTP_OK, .content_type = NY_HTTP_TEXT};
    request->fields.count = 0;
}

void ny_http_clear(ny_http_request *request) {
    clear_reply(request);
    ny_buffer_free(&request->body);
    ny_arena_free(&request->arena);
    request->path = NULL;
    request->query = "";
    request->server->held_bytes -= request->held_bytes;
    request->held_bytes = 0;
}

void ny_http_refuse(ny_http_request *request, unsigned code, const char *reason) {
    clear_reply(request);
    request->reply.code = code;
    ny_put_format(&request->reply.body, "%s\n", reason);
}

static unsigned http_code_of(ny_code code) {
    switch (code) {
    case NY_INVALID_ARGUMENT: return MHD_HTTP_BAD_REQUEST;
    case NY_NOT_FOUND: return MHD_HTTP_NOT_FOUND;
    case NY_SERVICE_UNAVAILABLE:
    case NY_TIMED_OUT: return MHD_HTTP_SERVICE_UNAVAILABLE;
    default: return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

bool ny_http_is_guarded(const ny_http_request *request) {
    return request->server->protection.admit && !(request->route->traits & NY_HTTP_PUBLIC);
}

void ny_http_run_handler(ny_http_request *request) {
    const ny_http_protection *protection = &request->server->protection;
    ny_status status;
    clear_reply(request);
    if (ny_http_is_guarded(request) &&
        !protection->admit(protection->context, request, request->route->traits, &request->reply))
        return;
    ny_code code = request->route->handle(request->context, request, &request->reply, &status);
    if (code != NY_OK) ny_http_refuse(request, http_code_of(code), status.message);
}

/* A body that is made or compressed as the client takes it. */
typedef struct {
    ny_buffer piece;
    size_t taken_bytes;
    ny_http_stream stream;
    bool has_more, compresses, has_ended;
    z_stream gzip;
} flow;

static size_t take_compressed(flow *self, char *out, size_t room) {
    size_t offered = NY_MIN(self->piece.size - self->taken_bytes, (size_t)UINT32_MAX);
    bool is_last = !self->has_more && self->taken_bytes + offered == self->piece.size;
    self->gzip.next_in = offered ? self->piece.data + self->taken_bytes : NULL;
    self->gzip.avail_in = (uInt)offered;
    self->gzip.next_out = (Bytef *)out;
    self->gzip.avail_out = (uInt)room;
    self->has_ended = deflate(&self->gzip, is_last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_END;
    self->taken_bytes += offered - self->gzip.avail_in;
    return room - self->gzip.avail_out;
}

static size_t take_plain(flow *self, char *out, size_t room) {
    size_t size = NY_MIN(room, self->piece.size - self->taken_bytes);
    if (size) memcpy(out, self->piece.data + self->taken_bytes, size);
    self->taken_bytes += size;
    self->has_ended = !self->has_more && self->taken_bytes == self->piece.size;
    return size;
}

static ssize_t read_flow(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    flow *self = context;
    while (!self->has_ended) {
        if (self->has_more && self->taken_bytes == self->piece.size) {
            self->piece.size = self->taken_bytes = 0;
            self->has_more = self->stream.produce(self->stream.state, &self->piece);
        }
        size_t size = self->compresses ? take_compressed(self, out, room) : take_plain(self, out, room);
        if (size > 0) return (ssize_t)size;
    }
    return MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_flow(void *context) {
    flow *self = context;
    if (self->compresses) (void)deflateEnd(&self->gzip);
    if (self->stream.free) self->stream.free(self->stream.state);
    ny_buffer_free(&self->piece);
    free(self);
}

static bool takes_gzip(const ny_http_request *request) {
    const char *accepted = ny_http_header(request, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    const char *gzip = accepted ? strcasestr(accepted, "gzip") : NULL;
    if (!gzip) return false;
    const char *weight = memchr(gzip, '=', strcspn(gzip, ","));
    return !weight || strtod(weight + 1, NULL) > 0;
}

/* Takes the body and the stream. */
static struct MHD_Response *respond(ny_http_request *request) {
    ny_http_reply taken = request->reply;
    request->reply.body = (ny_buffer){0};
    request->reply.stream = (ny_http_stream){0};
    bool compresses = (taken.stream.produce || taken.body.size >= COMPRESS_FROM_BYTES) && takes_gzip(request);
    if (!compresses && !taken.stream.produce)
        return MHD_create_response_from_buffer_with_free_callback(taken.body.size, taken.body.data, free);

    flow *self = NY_NEW(flow);
    *self = (flow){.piece = taken.body, .stream = taken.stream, .has_more = taken.stream.produce != NULL};
    self->compresses = compresses && deflateInit2(&self->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
                                                  Z_DEFAULT_STRATEGY) == Z_OK;
    if (self->compresses) ny_http_set_header(request, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_BYTES, read_flow, self, free_flow);
}

/* The library refuses a value with a line break in it. Only challenges repeat. */
static void add_fields(struct MHD_Response *response, const ny_http_field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!MHD_get_response_header(response, fields[i].name) ||
            strcmp(fields[i].name, MHD_HTTP_HEADER_WWW_AUTHENTICATE) == 0)
            (void)MHD_add_response_header(response, fields[i].name, fields[i].value);
}

enum MHD_Result ny_http_send(ny_http_request *request) {
    struct MHD_Response *response = respond(request);
    NY_ASSERT(response);
    ny_http_set_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, request->reply.content_type);
    const ny_http_protection *protection = &request->server->protection;
    if (protection->add_headers) protection->add_headers(protection->context, request);
    add_fields(response, request->fields.items, request->fields.count);
    add_fields(response, usual_fields, NY_COUNT(usual_fields));
    enum MHD_Result result = MHD_queue_response(request->connection, request->reply.code, response);
    MHD_destroy_response(response);
    return result;
}
