#include <netinet/in.h>
#include <pthread.h>
#include <unistd.h>

#include "auth/http_get.h"
#include "testing.h"

/* Takes one request, sends `answer`, and waits for the client to leave. */
typedef struct {
    const char *answer;
    char request[4096];
    int listener;
    long http_status;
    char body[64];
    ny_status status;
} stub;

static void *answer_once(void *context) {
    stub *self = context;
    int connection = accept(self->listener, NULL, NULL);
    if (connection < 0) return NULL;
    if (read(connection, self->request, sizeof self->request - 1) > 0 &&
        send(connection, self->answer, strlen(self->answer), MSG_NOSIGNAL) >= 0)
        for (char rest; read(connection, &rest, 1) > 0;) continue;
    close(connection);
    return NULL;
}

static ny_code get(stub *self, ny_http_get_request request) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    self->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(self->listener >= 0 && bind(self->listener, (struct sockaddr *)&address, size) == 0);
    assert_true(listen(self->listener, 1) == 0 && getsockname(self->listener, (struct sockaddr *)&address, &size) == 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, answer_once, self), 0);
    char *url = ny_format("http://127.0.0.1:%d/keys?key=hush", ntohs(address.sin_port));
    request.url = url;
    if (!request.timeout_ms) request.timeout_ms = 120000;
    if (!request.body_bytes_max) request.body_bytes_max = sizeof self->body - 1;
    ny_buffer body = {0};
    ny_code code = ny_http_get(&request, &self->http_status, &body, &self->status);
    memcpy(self->body, ny_buffer_text(&body), body.size);
    ny_buffer_free(&body);
    free(url);
    shutdown(self->listener, SHUT_RDWR);
    pthread_join(thread, NULL);
    close(self->listener);
    assert_null(strstr(self->status.message, "hush"));
    return code;
}

#define HELLO "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"

static void it_gives_the_status_and_the_body(void **state) {
    (void)state;
    stub self = {.answer = HELLO};
    assert_int_equal(get(&self, (ny_http_get_request){.user = "a", .password = "b", .body_bytes_max = 5}), NY_OK);
    assert_int_equal(self.http_status, 200);
    assert_string_equal(self.body, "hello");
    assert_non_null(strstr(self.request, "GET /keys?key=hush "));
    assert_non_null(strstr(self.request, "Authorization: Basic YTpi\r\n"));

    self = (stub){.answer = "HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n"};
    assert_int_equal(get(&self, (ny_http_get_request){0}), NY_OK);
    assert_int_equal(self.http_status, 302);
    assert_null(strstr(self.request, "Authorization"));
}

static void it_keeps_its_limits(void **state) {
    (void)state;
    assert_int_equal(get(&(stub){.answer = HELLO}, (ny_http_get_request){.body_bytes_max = 4}), NY_REMOTE_ERROR);
    assert_int_equal(get(&(stub){.answer = ""}, (ny_http_get_request){.timeout_ms = 50}), NY_TIMED_OUT);
    atomic_bool stop = true;
    assert_int_equal(get(&(stub){.answer = ""}, (ny_http_get_request){.stop = &stop}), NY_ABORTED);
    ny_status status;
    long http_status;
    ny_buffer body = {0};
    ny_http_get_request request = {.url = "file:///dev/null", .timeout_ms = 120000};
    assert_int_equal(ny_http_get(&request, &http_status, &body, &status), NY_INVALID_ARGUMENT);
}

static void urls_are_shown_without_secrets(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"https://host:1/a/b", "https://host:1/a/b"},
                                           {"https://me:hush@host/a?key=hush#hush", "https://host/a"},
                                           {"https://me:hu@sh@host", "https://host"},
                                           {"me:hush@host/a", "host/a"},
                                           {"https://me:hu/sh@host/a", "https://..."},
                                           {"https://host/a?me=a@b&key=hush", "https://..."},
                                           {"", ""}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        char *shown = ny_url_shown(cases[i][0]);
        assert_string_equal(shown, cases[i][1]);
        free(shown);
    }
}

int main(void) {
    setenv("no_proxy", "*", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_gives_the_status_and_the_body),
        cmocka_unit_test(it_keeps_its_limits),
        cmocka_unit_test(urls_are_shown_without_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
