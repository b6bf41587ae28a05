/* The HTTP server, on a free port of loopback, with clients that are slow, greedy or wrong. */
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include "testing.h"
#include "web/http.h"

enum { PATIENCE_MS = 60000, SHORT_MS = 100, LINES = 20000 }; /* The first only ends a test that would hang. */

typedef struct {
    ny_http_server *server;
    atomic_uint handled_count, stream_count;
} rig;

static ny_code echo(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    ((rig *)context)->handled_count++;
    const char *word = ny_http_parameter(request, "word");
    if (word && strcmp(word, "bad") == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "<b>ad");
    if (word) ny_http_set_header(request, "X-Word", word);
    ny_put_format(&reply->body, "[%s|%s|%s|%zu]", ny_http_path(request), ny_http_query(request), word ? word : "none",
                  ny_http_body(request).size);
    return NY_OK;
}

static ny_code linger(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)reply, (void)status;
    ((rig *)context)->handled_count++;
    (void)ny_http_pause(request, (uint64_t)10 * PATIENCE_MS);
    return NY_OK;
}

typedef struct {
    rig *rig;
    uint64_t next, end;
} counting;

static bool count_on(void *state, ny_buffer *out) {
    counting *self = state;
    for (int i = 0; i < 1000; i++) ny_put_format(out, "%llu\n", (unsigned long long)self->next++);
    return self->next < self->end;
}

static void end_counting(void *state) {
    ((counting *)state)->rig->stream_count--;
    free(state);
}

static ny_code count(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)status;
    counting self = {context, 0, ny_http_parameter(request, "endless") ? UINT64_MAX : LINES};
    reply->stream = (ny_http_stream){count_on, end_counting, ny_memdup(&self, sizeof self), 20 * NY_MIB};
    self.rig->stream_count++;
    self.rig->handled_count++;
    return NY_OK;
}

static const ny_http_route routes[] = {
    {"/echo*", echo, NY_HTTP_POST}, {"/quick", echo, NY_HTTP_QUICK},     {"/linger", linger, 0},
    {"/count", count, 0},           {"/metrics", echo, NY_HTTP_METRICS}, {0}};

static ny_http_limits patient_limits(void) {
    ny_http_limits limits = ny_http_default_limits();
    limits.request_ms = limits.reply_ms = (uint64_t)10 * PATIENCE_MS;
    return limits;
}

static void start(rig *self, ny_http_limits limits) {
    ny_status status;
    *self = (rig){0};
    assert_ok(ny_http_start(ny_os_real(), &(ny_address){"127.0.0.1", 0}, &limits, &(ny_http_protection){0},
                            &self->server, &status));
    ny_http_add_routes(self->server, routes, self);
}

static bool send_text(int client, const char *text) {
    return send(client, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

static int open_with(const rig *self, const char *text) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(ny_http_address(self->server).port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    if (client < 0 || connect(client, (struct sockaddr *)&address, sizeof address) != 0) abort();
    (void)send_text(client, text);
    return client;
}

static bool has_news(int client, int wait_ms) {
    return poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, wait_ms) == 1;
}

static ny_buffer read_to_end(int client) {
    ny_buffer all = {0};
    for (ssize_t size = 1; size > 0; all.size += (size_t)NY_MAX(size, 0)) {
        assert_true(has_news(client, PATIENCE_MS));
        size = recv(client, ny_buffer_reserve(&all, 64 * NY_KIB), 64 * NY_KIB, 0);
    }
    (void)close(client);
    return all;
}

static void expect(int client, const char *part) {
    ny_buffer reply = read_to_end(client);
    if (part ? !strstr(ny_buffer_text(&reply), part) : reply.size > 0)
        fail_msg("%s is not in %s", part, ny_buffer_text(&reply));
    ny_buffer_free(&reply);
}

static void await_value(const atomic_uint *value, unsigned wanted) {
    for (int waited_ms = 0; *value != wanted; waited_ms++) {
        assert_true(waited_ms < PATIENCE_MS);
        (void)usleep(1000);
    }
}

static void requests_reach_their_routes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"GET /echo/a%20b?word=x+%2By&z HTTP/1.0\r\n\r\n", "[/echo/a b|word=x+%2By&z|x +y|0]"},
        {"GET /quick?word HTTP/1.0\r\n\r\n", "[/quick|word||0]"},
        {"POST /echo HTTP/1.0\r\nContent-Length: 3\r\n\r\nabc", "|none|3]"},
        {"GET /echo?a HTTP/1.1\r\nHost: h\r\n\r\nGET /echo HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n",
         "[/echo||"},
        {"HEAD /count HTTP/1.0\r\n\r\n", " 200 "},
        {"GET /echo?word=bad HTTP/1.0\r\n\r\n", " 400 "},
        {"GET /echo?word=bad HTTP/1.0\r\n\r\n", "Content-Type: text/plain"},
        {"GET /quick/more HTTP/1.0\r\n\r\n", " 404 "},
        {"POST /quick HTTP/1.0\r\n\r\n", " 405 "},
        {"DELETE /echo HTTP/1.0\r\n\r\n", "Allow: GET, HEAD, POST"},
        {"GET /echo?word=a%0d%0aX-Forged:+1 HTTP/1.0\r\n\r\n", "GMT\r\nConnection: close\r\nContent-Type"},
        {"POST /echo HTTP/1.0\r\nContent-Length: 99999999999\r\n\r\n", " 413 "},
    };
    rig self;
    start(&self, patient_limits());
    for (size_t i = 0; i < NY_COUNT(cases); i++) expect(open_with(&self, cases[i][0]), cases[i][1]);
    ny_http_stop(self.server);
    assert_int_equal(self.stream_count, 0);
}

static void a_stream_arrives_whole_with_or_without_gzip(void **state) {
    (void)state;
    ny_buffer wanted = {0};
    for (int i = 0; i < LINES; i++) ny_put_format(&wanted, "%d\n", i);
    rig self;
    start(&self, patient_limits());
    expect(open_with(&self, "GET /count HTTP/1.0\r\nAccept-Encoding: gzip;q=0\r\n\r\n"), ny_buffer_text(&wanted));
    ny_buffer reply = read_to_end(open_with(&self, "GET /count HTTP/1.0\r\nAccept-Encoding: br, gzip\r\n\r\n"));
    assert_non_null(strstr(ny_buffer_text(&reply), "Content-Encoding: gzip"));
    size_t head_bytes = (size_t)(strstr(ny_buffer_text(&reply), "\r\n\r\n") + 4 - ny_buffer_text(&reply));
    uint8_t *plain = ny_alloc(wanted.size);
    z_stream gzip = {.next_in = reply.data + head_bytes,
                     .avail_in = (uInt)(reply.size - head_bytes),
                     .next_out = plain,
                     .avail_out = (uInt)wanted.size};
    assert_int_equal(inflateInit2(&gzip, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&gzip, Z_FINISH), Z_STREAM_END);
    assert_memory_equal(plain, wanted.data, wanted.size);
    (void)inflateEnd(&gzip);
    free(plain);
    ny_buffer_free(&reply);
    ny_buffer_free(&wanted);
    ny_http_stop(self.server);
}

static void oversized_requests_reach_no_handler(void **state) {
    (void)state;
    static const char *const beginnings[] = {
        "GET /echo?", "GET /echo HTTP/1.1\r\nX-Long: ",
        "POST /echo HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n"};
    char filler[4096] = {0};
    memset(filler, 'a', sizeof filler - 1);
    rig self;
    start(&self, patient_limits());
    for (size_t i = 0; i < NY_COUNT(beginnings); i++) {
        int client = open_with(&self, beginnings[i]);
        for (size_t sent = 0; !has_news(client, 0) && send_text(client, filler); sent += sizeof filler)
            assert_true(sent < 64 * NY_MIB);
        expect(client, "");
    }
    assert_int_equal(self.handled_count, 0);
    expect(open_with(&self, "GET /echo HTTP/1.0\r\n\r\n"), " 200 ");
    ny_http_stop(self.server);
}

static void a_request_that_trickles_or_never_comes_is_cut_off(void **state) {
    (void)state;
    static const char *const beginnings[] = {"GET /echo HTTP/1.1\r\nX-Slow: ",
                                             "POST /echo HTTP/1.0\r\nContent-Length: 99999\r\n\r\n"};
    ny_http_limits limits = patient_limits();
    limits.request_ms = SHORT_MS;
    rig self;
    start(&self, limits);
    int silent = open_with(&self, "");
    for (size_t i = 0; i < NY_COUNT(beginnings); i++) {
        int client = open_with(&self, beginnings[i]);
        for (int waited_ms = 0; !has_news(client, 5) && send_text(client, "a"); waited_ms += 5)
            assert_true(waited_ms < PATIENCE_MS);
        expect(client, NULL);
    }
    expect(silent, NULL);
    assert_int_equal(self.handled_count, 0);
    ny_http_stop(self.server);
}

static void a_reply_that_is_not_taken_is_dropped(void **state) {
    (void)state;
    ny_http_limits limits = patient_limits();
    limits.reply_ms = SHORT_MS;
    rig self;
    start(&self, limits);
    int client = open_with(&self, "GET /count?endless HTTP/1.0\r\n\r\n");
    await_value(&self.handled_count, 1);
    await_value(&self.stream_count, 0);
    (void)close(client);
    ny_http_stop(self.server);
}

static void handlers_wait_while_replies_hold_too_much(void **state) {
    (void)state;
    rig self;
    start(&self, patient_limits());
    int stalled[2];
    for (size_t i = 0; i < NY_COUNT(stalled); i++) {
        stalled[i] = open_with(&self, "GET /count?endless HTTP/1.0\r\n\r\n");
        assert_true(has_news(stalled[i], PATIENCE_MS));
    }
    int waiting = open_with(&self, "GET /echo HTTP/1.0\r\n\r\n");
    expect(open_with(&self, "GET /quick HTTP/1.0\r\n\r\n"), " 200 ");
    assert_false(has_news(waiting, SHORT_MS));
    (void)close(stalled[0]);
    expect(waiting, " 200 ");
    ny_http_stop(self.server);
    (void)close(stalled[1]);
    assert_int_equal(self.stream_count, 0);
}

static void silent_connections_keep_nobody_out(void **state) {
    (void)state;
    ny_http_limits limits = patient_limits();
    limits.connections_max = 4;
    rig self;
    start(&self, limits);
    int silent[60];
    for (size_t i = 0; i < NY_COUNT(silent); i++) silent[i] = open_with(&self, "");
    expect(open_with(&self, "GET /echo HTTP/1.0\r\n\r\n"), " 200 ");
    size_t open_count = 0;
    for (size_t i = 0; i < NY_COUNT(silent); i++) open_count += !has_news(silent[i], 0);
    assert_true(open_count < limits.connections_max);
    for (size_t i = 0; i < NY_COUNT(silent); i++) (void)close(silent[i]);
    ny_http_stop(self.server);
}

static void busy_handlers_hold_up_no_quick_route_no_scrape_and_no_stop(void **state) {
    (void)state;
    ny_http_limits limits = patient_limits();
    limits.threads_max = 2;
    rig self;
    start(&self, limits);
    int clients[5];
    for (size_t i = 0; i < NY_COUNT(clients); i++) clients[i] = open_with(&self, "GET /linger HTTP/1.0\r\n\r\n");
    await_value(&self.handled_count, limits.threads_max);
    expect(open_with(&self, "GET /quick HTTP/1.0\r\n\r\n"), " 200 ");
    expect(open_with(&self, "GET /metrics HTTP/1.0\r\n\r\n"), " 200 ");
    ny_http_stop(self.server);
    assert_int_equal(self.handled_count, limits.threads_max + 2);
    for (size_t i = 0; i < NY_COUNT(clients); i++) expect(clients[i], "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_reach_their_routes),
        cmocka_unit_test(a_stream_arrives_whole_with_or_without_gzip),
        cmocka_unit_test(oversized_requests_reach_no_handler),
        cmocka_unit_test(a_request_that_trickles_or_never_comes_is_cut_off),
        cmocka_unit_test(a_reply_that_is_not_taken_is_dropped),
        cmocka_unit_test(handlers_wait_while_replies_hold_too_much),
        cmocka_unit_test(silent_connections_keep_nobody_out),
        cmocka_unit_test(busy_handlers_hold_up_no_quick_route_no_scrape_and_no_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
