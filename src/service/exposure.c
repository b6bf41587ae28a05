#include "service/exposure.h"

#include <strings.h>

#include "auth/subnets.h"
#include "runtime/log.h"
#include "service/facts.h"

bool ny_server_needs_login(const ny_server *server) {
    return ny_security_is_on(server->security) &&
           ny_security_settings_of(server->security)->authentication == NY_REQUIRED;
}

bool ny_web_needs_login(const ny_server *server) {
    const ny_flags *flags = server->flags;
    if (flags->webserver_require_spnego || *flags->webserver_acl) return true;
    if (strcasecmp(flags->webserver_authentication, "auto") == 0) return ny_server_needs_login(server);
    return strcasecmp(flags->webserver_authentication, "disabled") != 0;
}

/* By the advertised host, since a dashboard shows the rows of all servers, which may all be bound to 0.0.0.0. */
static void add_if_exposed(json_t *rows, const char *kind, const ny_address *bound, const ny_address *advertised,
                           const char *outcome) {
    if (ny_host_is_loopback(bound->host)) return;
    ny_address named = *advertised;
    named.port = bound->port;
    json_t *row = ny_json_add_row(rows);
    char *text = ny_format("whoever can reach %s can %s", ny_address_format(&named).text, outcome);
    ny_json_set_text(row, "kind", kind);
    ny_json_set_text(row, "address", ny_address_format(bound).text);
    ny_json_set_text(row, "text", text);
    free(text);
}

json_t *ny_server_exposures(const ny_server *server) {
    json_t *rows = json_array();
    const char *outcome = ny_security_is_on(server->security) ? "claim to be any user, from a trusted subnet"
                                                              : "read and change everything";
    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT && !ny_server_needs_login(server); role++) {
        const ny_server_identity *identity = &server->roles[role];
        for (size_t i = 0; i < identity->bound.count; i++)
            add_if_exposed(rows, "rpc", &identity->bound.items[i], &identity->advertised.items[0], outcome);
    }
    if (server->web.bound.port && !ny_web_needs_login(server))
        add_if_exposed(rows, "web", &server->web.bound, &server->web.advertised,
                       "see names, flags and the log, and change dashboards");
    return rows;
}

void ny_server_log_exposures(const ny_server *server) {
    json_t *rows = ny_server_exposures(server);
    for (size_t i = 0; i < json_array_size(rows); i++)
        ny_log(NY_LOG_WARNING, "%s", ny_json_get_text(json_array_get(rows, i), "text"));
    json_decref(rows);
}
