#include "web/web.h"

#include <errno.h>
#include <stdio.h>

#include "os/socket.h"
#include "runtime/log.h"
#include "service/startup.h"
#include "web/health.h"
#include "web/metrics/metrics.h"
#include "web/pages/pages.h"
#include "web/protection/routes.h"
#include "web/tracing/tracing.h"

enum { MASTER_WEB_PORT = 8051, TABLET_SERVER_WEB_PORT = 8050, RPC_TO_WEB_PORT = MASTER_WEB_PORT - NY_MASTER_PORT };

/* The flag that asks for protection which the pages cannot give, or NULL. */
static const char *find_unmet_demand(const ny_flags *flags) {
    if (*flags->webserver_password_file) return "webserver_password_file; use SPNEGO or tokens";
    return flags->webserver_require_spnego && !*ny_guard_keytab(flags) ? "webserver_require_spnego without a keytab"
                                                                       : NULL;
}

/* Nodes on 7051, 7053 and 7055 get 8051, 8053 and 8055. */
static uint16_t usual_port(ny_server_role role, uint16_t rpc_port) {
    if (rpc_port == 0) return 0;
    if (rpc_port / RPC_TO_WEB_PORT == NY_MASTER_PORT / RPC_TO_WEB_PORT) return rpc_port + RPC_TO_WEB_PORT;
    return role == NY_MASTER_ROLE ? MASTER_WEB_PORT : TABLET_SERVER_WEB_PORT;
}

static ny_code read_first(const char *list, uint16_t default_port, const char *what, ny_address *out,
                          ny_status *status) {
    ny_addresses all = {0};
    ny_code code = ny_addresses_parse(list, default_port, what, &all, status);
    if (code == NY_OK) *out = all.items[0];
    free(all.items);
    return code;
}

static ny_code choose_address(const ny_flags *flags, ny_server_role role, const char *rpc_list, ny_address *out,
                              ny_status *status) {
    ny_address wanted;
    uint16_t rpc_port = role == NY_MASTER_ROLE ? NY_MASTER_PORT : NY_TABLET_SERVER_PORT;
    ny_code code = read_first(rpc_list, rpc_port, "where to listen", &wanted, status);
    if (code != NY_OK) return code;
    wanted.port = flags->webserver_port < 0 ? usual_port(role, wanted.port) : (uint16_t)flags->webserver_port;
    if (flags->webserver_interface[0])
        (void)snprintf(wanted.host, sizeof wanted.host, "%s", flags->webserver_interface);
    ny_address_list found;
    code = ny_address_resolve(&wanted, &found, status);
    if (code == NY_OK) *out = found.items[0];
    return code;
}

/* Pages are no reason to leave the data unserved, so a port that is taken is only a warning. */
static ny_code listen_near(ny_address address, ny_web *web, ny_status *status) {
    ny_http_protection protection = {
        .admit = ny_guard_admit, .add_headers = ny_guard_add_headers, .context = &web->guard};
    if (web->addresses.is_https) {
        protection.certificate_pem = ny_buffer_text(&web->https.certificate_pem);
        protection.key_pem = ny_buffer_text(&web->https.key_pem);
        protection.priorities = ny_buffer_text(&web->https.priorities);
    }
    ny_http_limits limits = ny_http_default_limits();
    ny_code code = ny_http_start(ny_os_real(), &address, &limits, &protection, &web->http, status);
    if (code != NY_OK && status->posix_code == EADDRINUSE) {
        ny_log(NY_LOG_WARNING, "the web port, %s, is taken, so a free one is used", ny_address_format(&address).text);
        address.port = 0;
        code = ny_http_start(ny_os_real(), &address, &limits, &protection, &web->http, status);
    }
    if (code != NY_OK) ny_status_prefix(status, "cannot listen on %s", ny_address_format(&address).text);
    return code;
}

/* Unless told otherwise, it is reached by the same name as the role beside it. */
static ny_code advertise(const ny_flags *flags, ny_role_addresses rpc, ny_web_addresses *addresses, ny_status *status) {
    ny_server_identity identity = {0};
    NY_PUSH(identity.bound, addresses->bound);
    const char *list = flags->webserver_advertised_addresses;
    bool shares_name = !list[0] && !flags->webserver_interface[0];
    ny_code code = ny_startup_advertise(&identity, list, status);
    if (code == NY_OK) addresses->advertised = identity.advertised.items[0];
    if (code == NY_OK && shares_name && rpc.advertised[0]) {
        code = read_first(rpc.advertised, 0, "where to advertise", &addresses->advertised, status);
        addresses->advertised.port = addresses->bound.port;
    }
    free(identity.advertised.items);
    free(identity.bound.items);
    return code;
}

/* Before the port is open, so the name that it will be reached by is worked out for any port. */
static ny_code protect(const ny_flags *flags, ny_role_addresses rpc, ny_address address, ny_web *web,
                       ny_status *status) {
    ny_web_addresses planned = {.bound = address};
    planned.bound.port = MASTER_WEB_PORT;
    ny_code code = advertise(flags, rpc, &planned, status);
    const char *hosts[] = {planned.advertised.host, address.host, "localhost", NY_LOOPBACK, "::1"};
    if (code == NY_OK) code = ny_guard_init(flags, &web->guard, status);
    if (code == NY_OK) code = ny_https_load(flags, hosts, NY_COUNT(hosts), &web->https, status);
    web->addresses.is_https = web->guard.is_https = web->https.certificate_pem.size > 0;
    return code;
}

ny_code ny_web_open(ny_flags *flags, const ny_role_addresses roles[NY_SERVER_ROLE_COUNT], ny_web **out,
                    ny_status *status) {
    *out = NULL;
    if (!flags->webserver_enabled) return NY_OK;
    const char *demand = find_unmet_demand(flags);
    if (demand) {
        ny_log(NY_LOG_WARNING, "there is no web server, since it cannot give the protection of --%s", demand);
        return NY_OK;
    }
    ny_server_role role = roles[NY_MASTER_ROLE].bind ? NY_MASTER_ROLE : NY_TABLET_SERVER_ROLE;
    ny_web *web = NY_NEW(ny_web);
    ny_address address;
    ny_code code = choose_address(flags, role, roles[role].bind, &address, status);
    if (code == NY_OK) code = protect(flags, roles[role], address, web, status);
    if (code == NY_OK) code = listen_near(address, web, status);
    if (code == NY_OK) {
        ny_http_add_routes(web->http, ny_starting_routes, NULL);
        web->addresses.bound = ny_http_address(web->http);
        code = advertise(flags, roles[role], &web->addresses, status);
    }
    if (code != NY_OK) {
        ny_status_prefix(status, "web server");
        ny_web_close(web);
        return code;
    }
    *out = web;
    return NY_OK;
}

void ny_web_attach(ny_web *web, ny_server *server) {
    static const ny_http_route *const tables[] = {
        ny_page_routes, /* First, since it ends with the route for what no other table has. */
        ny_health_routes, ny_metric_routes, ny_tracing_routes, ny_rpcz_routes, ny_protection_routes,
    };
    if (!web) return;
    web->guard.server = web->server = server;
    for (size_t i = 0; i < NY_COUNT(tables); i++) ny_http_add_routes(web->http, tables[i], web);
    ny_log(NY_LOG_INFO, "pages and metrics are at %s://%s", ny_web_scheme(&web->addresses),
           ny_address_format(&web->addresses.advertised).text);
}

void ny_web_close(ny_web *web) {
    if (!web) return;
    ny_http_stop(web->http);
    ny_guard_free(&web->guard);
    ny_https_free(&web->https);
    free(web);
}
