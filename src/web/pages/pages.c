#include "web/pages/pages.h"

#include <strings.h>

#include "web/pages/assets.h"
#include "web/pages/page.h"
#include "web/web.h"

#define FACTS_PATH "/api/"

/* Nothing inline, nothing from elsewhere, and no script may turn text into markup. */
#define POLICY                                                                                                         \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "   \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

enum {
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_UNAVAILABLE = 503
};

const ny_page *const ny_pages[] = {
    // clang-format off
    &ny_dashboard_page,
    &ny_servers_page,
    &ny_masters_page,
    &ny_tables_page,
    &ny_table_page,
    &ny_tablets_page,
    &ny_tablet_page,
    &ny_raft_page,
    &ny_consensus_page,
    &ny_disks_page,
    &ny_scans_page,
    &ny_maintenance_page,
    &ny_memory_page,
    &ny_trackers_page,
    &ny_threads_page,
    &ny_flags_page,
    &ny_logs_page,
    &ny_tracing_page,
    NULL,
    // clang-format on
};

static const ny_server *server_of(void *context) {
    return ((const ny_web *)context)->server;
}

static ny_code get_facts(const ny_server *server, const ny_http_request *request, const char *topic, json_t **out,
                         ny_status *status) {
    json_t *arguments = json_object();
    ny_json_set_text(arguments, "id", ny_http_parameter(request, "id"));
    ny_code code = ny_facts_get(server, topic, arguments, out, status);
    json_decref(arguments);
    return code;
}

static ny_code find_page(const char *path, const ny_page **out, ny_status *status) {
    static const ny_page missing = {.path = "/", .title = "Not found"};
    for (const ny_page *const *page = ny_pages; *page; page++) {
        *out = *page;
        if (strcmp((*page)->path, path) == 0) return NY_OK;
    }
    *out = &missing;
    return ny_fail(status, NY_NOT_FOUND, "there is no such page");
}

static unsigned http_code_of(ny_code code) {
    if (code == NY_NOT_FOUND) return HTTP_NOT_FOUND;
    return code == NY_INVALID_ARGUMENT ? HTTP_BAD_REQUEST : HTTP_UNAVAILABLE;
}

static ny_code serve_page(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    const ny_server *server = server_of(context);
    const ny_page *page = NULL;
    json_t *facts = NULL;
    ny_code code = find_page(ny_http_path(request), &page, status);
    if (code == NY_OK && page->topic) code = get_facts(server, request, page->topic, &facts, status);
    if (code != NY_OK) reply->code = http_code_of(code);
    json_t *servers = json_incref(json_object_get(facts, "servers"));
    if (!servers) servers = ny_facts_list_servers(server);
    ny_html html = {
        .out = &reply->body,
        .request = request,
        .server = server,
        .servers = servers,
        .subject = page->traits & NY_PAGE_SUBJECT ? ny_json_get_text(facts, "id") : NULL,
        .is_behind_knox = ny_http_header(request, "X-Forwarded-Context") != NULL,
    };
    ny_page_put(&html, page, facts, code == NY_OK ? NULL : status);
    reply->content_type = NY_HTTP_HTML;
    ny_http_set_header(request, "Content-Security-Policy", POLICY);
    json_decref(servers);
    json_decref(facts);
    return NY_OK;
}

/* Kudu's /varz?raw, which scripts read. */
static ny_code serve_flags(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    if (!ny_http_parameter(request, "raw")) return serve_page(context, request, reply, status);
    json_t *facts = NULL;
    ny_code code = ny_facts_get(server_of(context), "flags", NULL, &facts, status);
    const json_t *flags = json_object_get(facts, "flags");
    for (size_t i = 0; i < json_array_size(flags); i++)
        ny_put_format(&reply->body, "--%s=%s\n", ny_json_get_text(json_array_get(flags, i), "name"),
                      ny_json_get_text(json_array_get(flags, i), "value"));
    json_decref(facts);
    return code;
}

static ny_code serve_asset(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)context;
    const ny_asset *asset = ny_assets;
    while (asset->name && strcmp(asset->name, ny_http_path(request) + strlen(NY_ASSETS_PATH)) != 0) asset++;
    if (!asset->name) return ny_fail(status, NY_NOT_FOUND, "there is no such file");
    const char *version = ny_http_parameter(request, "v");
    if (version && strcmp(version, ny_assets_version) == 0)
        ny_http_set_header(request, "Cache-Control", "max-age=31536000, immutable");
    reply->content_type = asset->content_type;
    ny_put_bytes(&reply->body, asset->bytes.data, asset->bytes.size);
    return NY_OK;
}

/* Another site can make a browser send JSON only after asking for leave, which this server never gives. */
static bool may_be_forged(const ny_http_request *request) {
    const char *type = ny_http_header(request, "Content-Type"), *site = ny_http_header(request, "Sec-Fetch-Site");
    bool is_json = type && strcspn(type, "; ") == strlen(NY_HTTP_JSON) &&
                   strncasecmp(type, NY_HTTP_JSON, strlen(NY_HTTP_JSON)) == 0;
    return !is_json || (site && strcmp(site, "same-origin") != 0);
}

static ny_code post_change(const ny_server *server, const ny_http_request *request, const char *topic, json_t **out,
                           ny_status *status) {
    json_error_t error = {.text = "it is something else"};
    ny_slice body = ny_http_body(request);
    json_t *arguments = json_loadb(body.size ? (const char *)body.data : "", body.size, 0, &error);
    ny_code code = json_is_object(arguments)
                       ? ny_facts_get(server, topic, arguments, out, status)
                       : ny_fail(status, NY_INVALID_ARGUMENT, "the body must be a JSON object: %s", error.text);
    json_decref(arguments);
    return code;
}

static ny_code refuse(ny_http_reply *reply, unsigned code, const char *why) {
    reply->code = code;
    ny_put_text(&reply->body, why);
    return NY_OK;
}

static ny_code serve_facts(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    const char *topic = ny_http_path(request) + strlen(FACTS_PATH);
    bool is_change = ny_facts_is_change(topic);
    if (is_change != ny_http_is_post(request)) {
        ny_http_set_header(request, "Allow", is_change ? "POST" : "GET, HEAD");
        return refuse(reply, HTTP_BAD_METHOD, is_change ? "a change takes POST\n" : "only a change takes POST\n");
    }
    if (is_change && may_be_forged(request))
        return refuse(reply, HTTP_FORBIDDEN, "a change must be sent as " NY_HTTP_JSON ", and not by another site\n");
    json_t *facts = NULL;
    ny_code code = (is_change ? post_change : get_facts)(server_of(context), request, topic, &facts, status);
    if (code != NY_OK) return code;
    reply->content_type = NY_HTTP_JSON;
    ny_json_put(&reply->body, facts);
    json_decref(facts);
    return NY_OK;
}

const ny_http_route ny_page_routes[] = {
    {NY_ASSETS_PATH "*", serve_asset, NY_HTTP_QUICK},
    {FACTS_PATH "*", serve_facts, NY_HTTP_POST},
    {"/varz", serve_flags, 0},
    {"*", serve_page, 0},
    {0},
};
