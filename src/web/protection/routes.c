#include "web/protection/routes.h"

#include <openssl/x509.h>

#include "auth/authority.h"
#include "auth/pem.h"
#include "service/exposure.h"
#include "service/facts.h"
#include "service/keeper.h"
#include "web/pages/page.h"
#include "web/web.h"

static ny_code get_authority(const ny_web *web, ny_buffer *der, ny_status *status) {
    if (ny_keeper_authority(web->server->keeper, der)) return NY_OK;
    if (!ny_security_is_on(web->server->security))
        return ny_fail(status, NY_NOT_FOUND, "a cluster has an authority only if it is secured");
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "this server does not know its cluster's authority yet");
}

static ny_code serve_der(void *web, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)request;
    reply->content_type = "application/octet-stream";
    return get_authority(web, &reply->body, status);
}

static ny_code serve_pem(void *web, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)request;
    ny_buffer der = {0};
    X509 *certificate = NULL;
    ny_code code = get_authority(web, &der, status);
    if (code == NY_OK) code = ny_certificate_decode(ny_buffer_slice(&der), &certificate, status);
    if (code == NY_OK) ny_put_certificate_pem(&reply->body, certificate);
    X509_free(certificate);
    ny_buffer_free(&der);
    return code;
}

static void add_path(json_t *rows, const char *prefix, const char *name, unsigned traits) {
    json_t *row = ny_json_add_row(rows);
    char *path = ny_format("%s%s", prefix, name);
    ny_json_set_text(row, "path", path);
    ny_json_set_text(row, "for",
                     traits & NY_HTTP_PUBLIC    ? "anyone"
                     : traits & NY_HTTP_METRICS ? "collectors"
                                                : "admins");
    free(path);
}

/* Two routes stand for many paths, which are listed as well. */
static void add_routes(const ny_web *web, json_t *rows) {
    ny_http_routes routes = {0};
    ny_http_list_routes(web->http, &routes);
    for (const ny_http_route *route = routes.items; route < routes.items + routes.count; route++) {
        add_path(rows, "", route->path, route->traits);
        if (strcmp(route->path, "/api/*") == 0)
            for (size_t i = 0; ny_facts_topic_name(i); i++)
                add_path(rows, "/api/", ny_facts_topic_name(i), route->traits);
        if (strcmp(route->path, "*") != 0) continue;
        for (const ny_page *const *page = ny_pages; *page; page++) add_path(rows, "", (*page)->path, route->traits);
        break; /* No later route is ever tried. */
    }
    free(routes.items);
}

static void add_methods(const ny_rpc_service *service, const char *port, json_t *rows) {
    for (const ny_rpc_method *method = service->methods; method < service->methods + service->method_count; method++) {
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "port", port);
        ny_json_set_text(row, "service", service->name);
        ny_json_set_text(row, "method", method->name);
        json_t *audience = ny_json_add_array(row, "for");
        if (method->audience & NY_FOR_USERS) json_array_append_new(audience, json_string("users"));
        if (method->audience & NY_FOR_ADMINS) json_array_append_new(audience, json_string("admins"));
        if (method->audience & NY_FOR_SERVERS) json_array_append_new(audience, json_string("servers"));
    }
}

static ny_code serve_access(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)request, (void)status;
    const ny_web *web = context;
    json_t *facts = json_object();
    ny_json_set_flag(facts, "rpcs_need_login", ny_server_needs_login(web->server));
    ny_json_set_flag(facts, "routes_need_login", ny_web_needs_login(web->server));
    add_routes(web, ny_json_add_array(facts, "routes"));
    json_t *rows = ny_json_add_array(facts, "rpcs");
    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT; role++) {
        size_t count = 0;
        const ny_rpc_service *services = ny_server_services(web->server, role, &count);
        for (size_t i = 0; i < count; i++)
            add_methods(&services[i], role == NY_MASTER_ROLE ? "master" : "tserver", rows);
    }
    reply->content_type = NY_HTTP_JSON;
    ny_json_put(&reply->body, facts);
    json_decref(facts);
    return NY_OK;
}

/* Every client is shown the authority in any case, and one that has only a JWT needs it before it can log in. */
const ny_http_route ny_protection_routes[] = {
    {"/ipki-ca-cert", serve_pem, NY_HTTP_PUBLIC},
    {"/ipki-ca-cert-pem", serve_pem, NY_HTTP_PUBLIC},
    {"/ipki-ca-cert-der", serve_der, NY_HTTP_PUBLIC},
    {"/api/access", serve_access, 0},
    {0},
};
