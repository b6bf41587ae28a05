#include "web/protection/guard.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "auth/authority.h"
#include "auth/subnets.h"
#include "auth/tokens.h"
#include "base/base64.h"
#include "base/list.h"
#include "runtime/log.h"
#include "service/exposure.h"

enum { HTTP_UNAUTHORIZED = 401, HTTP_FORBIDDEN = 403, HTTP_UNAVAILABLE = 503 };

typedef struct {
    char user[NY_USER_BYTES_MAX + 1];
    ny_login_kind how;
    bool is_collector; /* It has the token for metrics, and no name. */
} visitor;

const char *ny_guard_keytab(const ny_flags *flags) {
    if (*flags->spnego_keytab_file) return flags->spnego_keytab_file;
    if (*flags->keytab_file) return flags->keytab_file;
    const char *inherited = flags->webserver_require_spnego ? getenv("KRB5_KTNAME") : NULL;
    return inherited ? inherited : "";
}

ny_code ny_guard_init(const ny_flags *flags, ny_guard *out, ny_status *status) {
    *out = (ny_guard){.flags = flags};
    const char *demand = flags->webserver_authentication;
    bool is_disabled = strcasecmp(demand, "disabled") == 0;
    if (!is_disabled && strcasecmp(demand, "auto") != 0 && strcasecmp(demand, "required") != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--webserver_authentication must be auto, required or disabled, not '%.200s'", demand);
    if (is_disabled && (flags->webserver_require_spnego || *flags->webserver_acl))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s needs a login, which --webserver_authentication disables",
                       *flags->webserver_acl ? "webserver_acl" : "webserver_require_spnego");
    if (!*flags->webserver_prometheus_token_cmd) return NY_OK;
    ny_code code = ny_password_of_command("webserver_prometheus_token_cmd", flags->webserver_prometheus_token_cmd,
                                          &out->metrics_token, status);
    if (code == NY_OK && out->metrics_token.size == 0)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "--webserver_prometheus_token_cmd printed nothing");
    return code;
}

void ny_guard_free(ny_guard *guard) {
    ny_secret_free(&guard->metrics_token);
}

void ny_guard_add_headers(void *context, ny_http_request *request) {
    const ny_guard *self = context;
    int64_t age_sec = self->flags->webserver_hsts_max_age_seconds;
    if (!self->is_https || age_sec < 0) return;
    char *value = ny_format("max-age=%lld%s", (long long)age_sec,
                            self->flags->webserver_hsts_include_sub_domains ? "; includeSubDomains" : "");
    ny_http_set_header(request, "Strict-Transport-Security", value);
    free(value);
}

/* What follows the scheme in an Authorization header, or NULL if it has another. */
static const char *after_scheme(const char *header, const char *scheme) {
    size_t size = strlen(scheme);
    if (strncasecmp(header, scheme, size) != 0 || header[size] != ' ') return NULL;
    return header + size + strspn(header + size, " ");
}

/* A browser has no way to send a bearer token but as the password that it asks for. The name means nothing. */
static const char *password_of(const char *base64, ny_arena *arena) {
    ny_buffer text = {0};
    const char *colon = ny_read_base64(ny_slice_of(base64), &text) ? strchr(ny_buffer_text(&text), ':') : NULL;
    const char *password = colon ? ny_arena_text(arena, colon + 1, strlen(colon + 1)) : "";
    ny_secret_free(&text);
    return password;
}

static void name_visitor(visitor *who, const char *user, ny_login_kind how) {
    (void)snprintf(who->user, sizeof who->user, "%s", user);
    who->how = how;
}

static ny_code log_in_by_spnego(const ny_guard *self, ny_http_request *request, const char *token, visitor *who,
                                ny_status *status) {
    const char *keytab = ny_guard_keytab(self->flags);
    if (!*keytab) return ny_fail(status, NY_NOT_AUTHORIZED, "this server has no keytab");
    ny_kerberos_name client;
    ny_buffer answer = {0};
    ny_put_text(&answer, "Negotiate ");
    size_t empty_size = answer.size;
    ny_code code = ny_spnego_accept(keytab, self->flags->use_system_auth_to_local, token, &client, &answer, status);
    if (code == NY_OK) name_visitor(who, client.user, NY_BY_KERBEROS);
    if (code == NY_OK && answer.size > empty_size)
        ny_http_set_header(request, "WWW-Authenticate", ny_buffer_text(&answer));
    ny_buffer_free(&answer);
    return code;
}

static ny_code log_in_by_cluster_token(const ny_server *server, ny_slice text, visitor *who, ny_status *status) {
    if (!ny_server_needs_login(server))
        return ny_fail(status, NY_NOT_AUTHORIZED,
                       "the cluster's tokens prove nothing while anyone can get one: see --rpc_authentication");
    const ny_token *token = NULL;
    int64_t now_sec = ny_os_wall_micros(server->os) / 1000000;
    ny_code code = ny_token_verify_bearer(ny_security_token_keys(server->security), text, now_sec, &token, status);
    if (code == NY_OK) name_visitor(who, token->user, NY_BY_TOKEN);
    ny_token_release(token);
    return code;
}

static ny_code log_in_by_token(const ny_guard *self, const char *text, visitor *who, ny_status *status) {
    ny_slice token = ny_slice_of(text), known = ny_buffer_slice(&self->metrics_token);
    who->is_collector =
        known.size && token.size == known.size && CRYPTO_memcmp(token.data, known.data, known.size) == 0;
    if (who->is_collector) return NY_OK;
    if (strncmp(text, NY_BEARER_PREFIX, strlen(NY_BEARER_PREFIX)) == 0)
        return log_in_by_cluster_token(self->server, token, who, status);
    ny_jwt_verifier *verifier = ny_security_jwt_verifier(self->server->security);
    if (!verifier) return ny_fail(status, NY_NOT_AUTHORIZED, "that is no token of this cluster's");
    ny_jwt_claims claims;
    ny_code code = ny_jwt_verify(verifier, token, &claims, status);
    if (code == NY_OK) name_visitor(who, claims.subject, NY_BY_JWT);
    return code;
}

static ny_code log_in(const ny_guard *self, ny_http_request *request, visitor *who, ny_status *status) {
    const char *header = ny_http_header(request, "Authorization");
    if (!header) return ny_fail(status, NY_NOT_AUTHORIZED, "this page needs a login, by Kerberos or with a token");
    const char *ticket = after_scheme(header, "Negotiate"), *basic = after_scheme(header, "Basic");
    if (ticket) return log_in_by_spnego(self, request, ticket, who, status);
    const char *token = basic ? password_of(basic, ny_http_arena(request)) : after_scheme(header, "Bearer");
    if (!token) return ny_fail(status, NY_NOT_AUTHORIZED, "Authorization must be Negotiate, Bearer or Basic");
    if (!ny_http_is_private(request))
        return ny_fail(status, NY_NOT_AUTHORIZED, "tokens are taken only over HTTPS, or from the server's machine");
    return log_in_by_token(self, token, who, status);
}

/* Hadoop's client, which Knox uses, looks only at the last. Nobody is asked for a token that others could read. */
static void challenge(const ny_guard *self, ny_http_request *request) {
    bool has_keytab = *ny_guard_keytab(self->flags);
    if (ny_http_is_private(request) && !self->flags->webserver_require_spnego)
        ny_http_set_header(request, "WWW-Authenticate", "Basic realm=\"Nyala: any name, and a token as the password\"");
    if (ny_http_is_private(request) || !has_keytab)
        ny_http_set_header(request, "WWW-Authenticate", "Bearer realm=\"Nyala\"");
    if (has_keytab) ny_http_set_header(request, "WWW-Authenticate", "Negotiate");
}

/* Pages show all tables and all servers, which they ask as the service, so no ordinary user's rights would do. */
static ny_code check_rights(const ny_guard *self, const visitor *who, unsigned traits, ny_status *status) {
    if (who->is_collector)
        return traits & NY_HTTP_METRICS ? NY_OK : ny_fail(status, NY_NOT_AUTHORIZED, "that token is only for metrics");
    if (ny_list_has(self->flags->webserver_acl, who->user) || ny_list_has(self->flags->webserver_acl, "*"))
        return NY_OK;
    ny_security *security = self->server->security;
    bool has_admins = ny_security_is_on(security); /* Else all are, which a list of viewers must not come to mean. */
    if (has_admins ? ny_security_audiences(security, who->user, who->how) & NY_FOR_ADMINS
                   : !*self->flags->webserver_acl)
        return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "%s is in neither --superuser_acl nor --webserver_acl", who->user);
}

/* A browser adds its user's login even to the requests that another site's page makes. */
static bool comes_from_another_site(const ny_http_request *request) {
    const char *site = ny_http_header(request, "Sec-Fetch-Site");
    return site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
}

/* A site can point its own name at 127.0.0.1, and its pages then count as ours in a browser on this machine. */
static bool has_foreign_name(const ny_guard *self, const ny_http_request *request) {
    const ny_web_addresses *web = &self->server->web;
    const char *host = ny_http_header(request, "Host");
    if (!host || *host == '[' || !ny_host_is_loopback(web->bound.host)) return false;
    size_t size = strcspn(host, ":");
    if (strspn(host, "0123456789.") == size) return false;
    char machine[sizeof web->bound.host] = {0};
    (void)gethostname(machine, sizeof machine - 1);
    const char *names[] = {"localhost", machine, web->advertised.host, self->flags->webserver_interface};
    for (size_t i = 0; i < NY_COUNT(names); i++)
        if (strlen(names[i]) == size && strncasecmp(host, names[i], size) == 0) return false;
    return true;
}

static bool refuse(ny_http_reply *reply, unsigned code, const char *why) {
    reply->code = code;
    ny_put_format(&reply->body, "%s\n", why);
    return false;
}

bool ny_guard_admit(void *context, ny_http_request *request, unsigned traits, ny_http_reply *reply) {
    const ny_guard *self = context;
    if (traits & NY_HTTP_ACTS && comes_from_another_site(request))
        return refuse(reply, HTTP_FORBIDDEN, "another site may not ask for this");
    bool has_own_token = traits & NY_HTTP_METRICS && self->metrics_token.size > 0;
    if (!has_own_token && !ny_web_needs_login(self->server))
        return !has_foreign_name(self, request) ||
               refuse(reply, HTTP_FORBIDDEN,
                      "this port does not go by that name; give it one with --webserver_advertised_addresses");

    visitor who = {0};
    ny_status status;
    ny_code code = log_in(self, request, &who, &status);
    if (code == NY_OK)
        return check_rights(self, &who, traits, &status) == NY_OK || refuse(reply, HTTP_FORBIDDEN, status.message);
    ny_log(NY_LOG_DEBUG, "a login to the web port has failed: %s", status.message);
    if (code == NY_SERVICE_UNAVAILABLE) return refuse(reply, HTTP_UNAVAILABLE, status.message);
    challenge(self, request);
    return refuse(reply, HTTP_UNAUTHORIZED, status.message);
}
