/* libcurl brings some thirty libraries with it, which would slow the start of every command if it were linked. */
#include "auth/http_get.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>

#define LIBRARY "libcurl.so.4"
#define FUNCTIONS(X)                                                                                                   \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror) X(easy_cleanup)

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    FUNCTIONS(DECLARE)
    bool is_loaded;
} curl;

static void load_library(void) {
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library) return;
#define FIND(name)                                                                                                     \
    curl.name = (__typeof__(curl.name))dlsym(library, "curl_" #name);                                                  \
    if (!curl.name) return;
    FUNCTIONS(FIND)
    curl.is_loaded = curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

/* Where the host begins, after the scheme and any login. NULL if an "@" may be a login's or a query's. */
static const char *find_host(const char *url, size_t *scheme_size) {
    size_t letters = strspn(url, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    *scheme_size = strncmp(url + letters, "://", 3) == 0 ? letters + 3 : 0;
    const char *at = strrchr(url, '@');
    if (!at) return url + *scheme_size;
    return at < url + *scheme_size + strcspn(url + *scheme_size, "/?#") ? at + 1 : NULL;
}

char *ny_url_shown(const char *url) {
    size_t scheme_size;
    const char *host = find_host(url, &scheme_size);
    if (!host) host = "...";
    return ny_format("%.*s%.*s", (int)scheme_size, url, (int)strcspn(host, "?#"), host);
}

static ny_code put_negotiate_header(const ny_http_get_request *request, ny_buffer *header, ny_status *status) {
    size_t scheme_size;
    const char *start = find_host(request->url, &scheme_size);
    if (!start) return ny_fail(status, NY_INVALID_ARGUMENT, "write '@' after the host as %%40");
    bool is_ipv6 = *start == '[';
    char *host = ny_format("%.*s", (int)strcspn(start + is_ipv6, is_ipv6 ? "]" : ":/?#"), start + is_ipv6);
    ny_put_text(header, "Authorization: Negotiate ");
    ny_code code = ny_spnego_initiate(request->kerberos, host, header, status);
    free(host);
    return code;
}

typedef struct {
    ny_buffer *body;
    size_t room_bytes;
    char error[CURL_ERROR_SIZE];
} transfer;

static size_t take_body(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    transfer *self = context;
    if (size > self->room_bytes) return 0;
    self->room_bytes -= size;
    ny_put_bytes(self->body, bytes, size);
    return size;
}

static int should_stop(void *stop, curl_off_t down_total, curl_off_t down, curl_off_t up_total, curl_off_t up) {
    (void)down_total, (void)down, (void)up_total, (void)up;
    return atomic_load((const atomic_bool *)stop);
}

/* False if the library refuses any, so that none is silently missing. */
static bool set_options(CURL *handle, const ny_http_get_request *request, struct curl_slist *headers, transfer *self) {
#define SET(option, value) (curl.easy_setopt(handle, CURLOPT_##option, value) == CURLE_OK)
    bool is_set = SET(ERRORBUFFER, self->error) && SET(URL, request->url) && SET(PROTOCOLS_STR, "http,https") &&
                  SET(NOSIGNAL, 1L) && SET(TIMEOUT_MS, (long)NY_MAX(request->timeout_ms, 1U)) &&
                  SET(USERAGENT, "nyala") && SET(ACCEPT_ENCODING, "gzip") && SET(HTTPHEADER, headers) &&
                  SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, self);
    if (request->ca_file && request->ca_file[0])
        is_set = is_set && SET(CAINFO, request->ca_file) && SET(CAPATH, (char *)NULL);
    if (request->trusts_any_certificate) is_set = is_set && SET(SSL_VERIFYPEER, 0L) && SET(SSL_VERIFYHOST, 0L);
    if (request->user)
        is_set = is_set && SET(USERNAME, request->user) && SET(PASSWORD, request->password ? request->password : "");
    if (request->stop)
        is_set =
            is_set && SET(XFERINFOFUNCTION, should_stop) && SET(XFERINFODATA, request->stop) && SET(NOPROGRESS, 0L);
    return is_set;
}

static ny_code code_of(CURLcode result) {
    switch (result) {
    case CURLE_OPERATION_TIMEDOUT: return NY_TIMED_OUT;
    case CURLE_ABORTED_BY_CALLBACK: return NY_ABORTED;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT: return NY_INVALID_ARGUMENT;
    default: return NY_NETWORK_ERROR;
    }
}

static ny_code perform(const ny_http_get_request *request, struct curl_slist *headers, long *http_status,
                       ny_buffer *body, ny_status *status) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    NY_ASSERT(pthread_once(&once, load_library) == 0);
    CURL *handle = curl.is_loaded ? curl.easy_init() : NULL;
    if (!handle) return ny_fail(status, NY_NOT_SUPPORTED, "cannot load " LIBRARY ": install libcurl4");
    transfer self = {.body = body, .room_bytes = request->body_bytes_max};
    CURLcode result = set_options(handle, request, headers, &self) ? curl.easy_perform(handle) : CURLE_UNKNOWN_OPTION;
    if (result == CURLE_OK) result = curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, http_status);
    curl.easy_cleanup(handle);
    if (result == CURLE_OK) return NY_OK;
    if (result == CURLE_WRITE_ERROR)
        return ny_fail(status, NY_REMOTE_ERROR, "the answer is larger than %zu bytes", request->body_bytes_max);
    return ny_fail(status, code_of(result), "%s", self.error[0] ? self.error : curl.easy_strerror(result));
}

ny_code ny_http_get(const ny_http_get_request *request, long *http_status, ny_buffer *body, ny_status *status) {
    *http_status = 0;
    ny_buffer login = {0};
    ny_code code = request->kerberos ? put_negotiate_header(request, &login, status) : NY_OK;
    struct curl_slist negotiate = {.data = (char *)ny_buffer_text(&login)};
    struct curl_slist headers = {.data = "Accept: application/json, */*", .next = login.size ? &negotiate : NULL};
    if (code == NY_OK) code = perform(request, &headers, http_status, body, status);
    ny_buffer_free(&login);
    if (code == NY_OK) return NY_OK;
    char *shown = ny_url_shown(request->url);
    ny_status_prefix(status, "%.300s", shown);
    free(shown);
    return code;
}
