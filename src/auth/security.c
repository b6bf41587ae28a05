#include <stdio.h>

#include "auth/authority.h"
#include "auth/security_state.h"
#include "auth/tls_context.h"
#include "base/list.h"
#include "os/socket.h"

static void own_text(ny_security *self, const char **text, const char *otherwise) {
    const char *value = *text ? *text : otherwise;
    *text = ny_arena_text(&self->texts, value, strlen(value));
}

static void own_texts(ny_security *self) {
    ny_security_settings *settings = &self->settings;
    if (settings->user) (void)snprintf(self->self.user, sizeof self->self.user, "%s", settings->user);
    else ny_process_user(self->self.user, sizeof self->self.user);
    own_text(self, &settings->user, self->self.user);
    own_text(self, &settings->user_acl, "*");
    own_text(self, &settings->superuser_acl, "");
    own_text(self, &settings->trusted_subnets, "private");
    own_text(self, &settings->tls_min_protocol, "TLSv1.2");
    own_text(self, &settings->tls_ciphers, "");
    own_text(self, &settings->tls_ciphersuites, "");
    own_text(self, &settings->tls_excluded_protocols, "");
}

ny_code ny_security_create(const ny_security_settings *settings, ny_security **out, ny_status *status) {
    ny_security *self = NY_NEW(ny_security);
    self->settings = *settings;
    self->self.how = NY_BY_PLAIN;
    ny_mutex_init(&self->mutex);
    own_texts(self);
    self->token_keys = ny_token_keys_create();
    self->tls = ny_tls_context_create(&self->settings);
    ny_code code =
        settings->is_on ? ny_subnets_parse(self->settings.trusted_subnets, &self->trusted_subnets, status) : NY_OK;
    if (code != NY_OK) {
        ny_status_prefix(status, "--trusted_subnets");
        ny_security_free(self);
    }
    *out = code == NY_OK ? self : NULL;
    return code;
}

ny_security *ny_security_create_default(void) {
    ny_security *self = NULL;
    ny_status status;
    NY_ASSERT(ny_security_create(&(ny_security_settings){0}, &self, &status) == NY_OK);
    return self;
}

void ny_security_free(ny_security *self) {
    if (!self) return;
    ny_tls_context_free(self->tls);
    ny_token_keys_free(self->token_keys);
    ny_kerberos_free(self->kerberos);
    ny_jwt_verifier_free(self->jwt_verifier);
    ny_secret_free(&self->token);
    ny_secret_free(&self->jwt);
    free(self->trusted_subnets.items);
    ny_arena_free(&self->texts);
    ny_mutex_destroy(&self->mutex);
    free(self);
}

bool ny_security_is_on(const ny_security *self) {
    return self->settings.is_on;
}

const ny_security_settings *ny_security_settings_of(const ny_security *self) {
    return &self->settings;
}

static bool acl_admits(const char *acl, const char *user) {
    return strcmp(acl, "*") == 0 || ny_list_has(acl, user);
}

/* A token or a JWT can be copied to anywhere, so neither makes a server. And whoever issues JWTs names the users of
 * many systems, one of whom may happen to have the servers' name. */
ny_audience ny_security_audiences(ny_security *self, const char *user, ny_login_kind how) {
    const ny_security_settings *settings = &self->settings;
    if (!settings->is_on) return NY_FOR_ALL;
    if (how == NY_BY_NOTHING) return 0;
    /* With credentials the account that runs the server means nothing, and a user may be issued that name. */
    bool is_issued = settings->has_credentials && how == NY_BY_TOKEN;
    if (is_issued && strcmp(user, NY_CREDENTIALS_SERVICE_USER) == 0) return NY_FOR_USERS | NY_FOR_ADMINS;
    ny_identity own = ny_security_self(self);
    bool is_own_user = strcmp(user, own.user) == 0 && how != NY_BY_JWT && !(is_issued && !own.is_proven);
    ny_audience audiences = is_own_user || acl_admits(settings->user_acl, user) ? NY_FOR_USERS : 0;
    if (settings->superuser_acl[0] ? acl_admits(settings->superuser_acl, user) : is_own_user)
        audiences |= NY_FOR_USERS | NY_FOR_ADMINS;
    if (is_own_user && (how != NY_BY_TOKEN || NY_PLANTED("token_makes_a_server"))) audiences |= NY_FOR_SERVERS;
    return audiences;
}

bool ny_security_trusts_host(const ny_security *self, const char *numeric_host) {
    return !self->settings.is_on || ny_subnets_contain(&self->trusted_subnets, numeric_host);
}

ny_identity ny_security_self(ny_security *self) {
    ny_mutex_lock(&self->mutex);
    ny_identity own = self->self;
    ny_mutex_unlock(&self->mutex);
    return own;
}

void ny_security_set_self(ny_security *self, const char *user, const char *principal, ny_login_kind how) {
    ny_identity own = {.how = how, .is_proven = true};
    (void)snprintf(own.user, sizeof own.user, "%s", user);
    (void)snprintf(own.principal, sizeof own.principal, "%s", principal);
    ny_mutex_lock(&self->mutex);
    self->self = own;
    ny_mutex_unlock(&self->mutex);
}

ny_tls_context *ny_security_tls(ny_security *self) {
    return self->tls;
}

ny_code ny_security_trust(ny_security *self, ny_slice authorities, ny_status *status) {
    return ny_tls_context_trust(self->tls, authorities, status);
}

bool ny_security_trusted(ny_security *self, size_t index, ny_buffer *der) {
    return ny_tls_context_trusted(self->tls, index, der);
}

void ny_security_trust_cluster(ny_security *self, X509 *const *authorities, size_t count) {
    ny_tls_context_trust_cluster(self->tls, authorities, count);
}

ny_code ny_security_set_certificate(ny_security *self, X509 *certificate, EVP_PKEY *key, ny_status *status) {
    return ny_tls_context_set_certificate(self->tls, certificate, key, status);
}

bool ny_security_has_certificate(ny_security *self) {
    return ny_tls_context_facts(self->tls).has_certificate;
}

bool ny_security_has_given_certificate(ny_security *self) {
    return self->has_given_certificate;
}

ny_token_keys *ny_security_token_keys(ny_security *self) {
    return self->token_keys;
}

void ny_security_set_kerberos(ny_security *self, ny_kerberos *kerberos) {
    const ny_kerberos_name *name = ny_kerberos_own_name(kerberos);
    if (name->user[0]) ny_security_set_self(self, name->user, name->principal, NY_BY_KERBEROS);
    ny_mutex_lock(&self->mutex);
    NY_ASSERT(!self->kerberos);
    self->kerberos = kerberos;
    ny_mutex_unlock(&self->mutex);
}

ny_kerberos *ny_security_kerberos(ny_security *self) {
    ny_mutex_lock(&self->mutex);
    ny_kerberos *kerberos = self->kerberos;
    ny_mutex_unlock(&self->mutex);
    return kerberos;
}

void ny_security_set_jwt_verifier(ny_security *self, ny_jwt_verifier *verifier) {
    ny_mutex_lock(&self->mutex);
    NY_ASSERT(!self->jwt_verifier);
    self->jwt_verifier = verifier;
    ny_mutex_unlock(&self->mutex);
}

ny_jwt_verifier *ny_security_jwt_verifier(ny_security *self) {
    ny_mutex_lock(&self->mutex);
    ny_jwt_verifier *verifier = self->jwt_verifier;
    ny_mutex_unlock(&self->mutex);
    return verifier;
}

static void set_secret(ny_security *self, ny_buffer *secret, ny_slice value) {
    ny_mutex_lock(&self->mutex);
    ny_secret_free(secret);
    ny_put_bytes(secret, value.data, value.size);
    ny_mutex_unlock(&self->mutex);
}

static bool get_secret(ny_security *self, const ny_buffer *secret, ny_buffer *out) {
    ny_mutex_lock(&self->mutex);
    bool exists = secret->size > 0;
    ny_put_bytes(out, secret->data, secret->size);
    ny_mutex_unlock(&self->mutex);
    return exists;
}

void ny_security_set_token(ny_security *self, ny_slice signed_token) {
    set_secret(self, &self->token, signed_token);
}

bool ny_security_token(ny_security *self, ny_buffer *out) {
    return get_secret(self, &self->token, out);
}

void ny_security_set_jwt(ny_security *self, ny_slice jwt) {
    set_secret(self, &self->jwt, jwt);
}

bool ny_security_jwt(ny_security *self, ny_buffer *out) {
    return get_secret(self, &self->jwt, out);
}
