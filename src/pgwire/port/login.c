#include "pgwire/port/login.h"

#include <stdio.h>

#include "auth/subnets.h"
#include "auth/user_name.h"
#include "base/ascii.h"
#include "column/format.h"
#include "pgwire/conversation.h"

enum { LOGIN_OK = 0, SEND_PASSWORD = 3, SEND_TICKET = 7, TICKET_ANSWER = 8 };

static void put_request(ny_buffer *out, uint32_t what, ny_slice more) {
    size_t start = ny_pg_begin(out, NY_PG_AUTHENTICATION);
    ny_pg_put_u32(out, what);
    ny_put_bytes(out, more.data, more.size);
    ny_pg_end(out, start);
}

static const char *claimed_user(const ny_pg_login *self) {
    return ny_pg_greeting_find(self->greeting, "user");
}

/* Unlike Kudu's, these clients cannot offer a choice. So where a user can be proven at all, they must be. */
bool ny_pg_takes_claims(ny_security *security) {
    const ny_security_settings *settings = ny_security_settings_of(security);
    if (!ny_security_is_on(security) || settings->authentication == NY_DISABLED) return true;
    return settings->authentication == NY_OPTIONAL && !settings->has_credentials && !ny_security_kerberos(security) &&
           !ny_security_jwt_verifier(security) && !ny_security_has_given_certificate(security);
}

static bool admit(ny_pg_login *self, const char *user, const char *principal, ny_login_kind how, ny_buffer *out,
                  ny_pg_error *error) {
    if (strcmp(claimed_user(self), user) != 0 && strcmp(claimed_user(self), principal) != 0)
        return ny_pg_fail(error, NY_PG_LOGIN_REFUSED, "the login is that of %s, so it cannot be used as %s",
                          ny_quote_text(user).text, ny_quote_text(claimed_user(self)).text);
    ny_identity *identity = &self->identity;
    *identity = (ny_identity){.how = how,
                              .is_proven = how != NY_BY_PLAIN,
                              .is_encrypted = self->tls != NULL,
                              .is_confidential = self->tls || ny_host_is_loopback(self->peer_host),
                              .member_of = ny_security_audiences(self->security, user, how)};
    (void)snprintf(identity->user, sizeof identity->user, "%s", user);
    (void)snprintf(identity->principal, sizeof identity->principal, "%s", principal);
    if (!(identity->member_of & NY_FOR_USERS))
        return ny_pg_fail(error, NY_PG_LOGIN_REFUSED, "%s is not in --user_acl", ny_quote_text(user).text);
    self->step = NY_PG_ADMITTED;
    put_request(out, LOGIN_OK, (ny_slice){0});
    return true;
}

/* Without TLS, whoever is between could read a token, or take the connection over once the login is done. */
static bool check_clear_text(const ny_pg_login *self, ny_pg_error *error) {
    const ny_security_settings *settings = ny_security_settings_of(self->security);
    if (self->tls || !ny_security_is_on(self->security)) return true;
    bool is_allowed = ny_host_is_loopback(self->peer_host)
                          ? !settings->encrypts_loopback
                          : settings->encryption != NY_REQUIRED && ny_pg_takes_claims(self->security);
    return is_allowed ||
           ny_pg_fail(error, NY_PG_LOGIN_REFUSED, "this server needs TLS; connect with sslmode=verify-full");
}

/* The protocol lets a server ask for one thing only, so a client says beforehand if it has the other. */
static bool ask_for_proof(ny_pg_login *self, ny_buffer *out, ny_pg_error *error) {
    ny_arena arena = {0};
    const char *wish = ny_pg_greeting_option(self->greeting, NY_PG_LOGIN_OPTION, &arena);
    bool is_understood = !wish || strcmp(wish, "password") == 0;
    bool wants_ticket = !wish && ny_security_kerberos(self->security);
    ny_arena_free(&arena);
    if (!is_understood)
        return ny_pg_fail(error, NY_PG_BAD_VALUE, "the option " NY_PG_LOGIN_OPTION " can only be 'password'");
    self->step = wants_ticket ? NY_PG_ASKED_FOR_TICKET : NY_PG_ASKED_FOR_PASSWORD;
    put_request(out, wants_ticket ? SEND_TICKET : SEND_PASSWORD, (ny_slice){0});
    return true;
}

bool ny_pg_login_begin(ny_pg_login *self, ny_buffer *out, ny_pg_error *error) {
    const char *user = claimed_user(self);
    if (!ny_is_user_name(ny_slice_of(user)))
        return ny_pg_fail(error, NY_PG_LOGIN_REFUSED, "give a user's name, of at most %d bytes", NY_USER_BYTES_MAX);
    if (!check_clear_text(self, error)) return false;
    ny_tls_peer peer = self->tls ? ny_tls_verified_peer(self->tls) : (ny_tls_peer){0};
    if (*peer.user) return admit(self, peer.user, "", NY_BY_CERTIFICATE, out, error);
    if (!ny_pg_takes_claims(self->security)) return ask_for_proof(self, out, error);
    if (ny_security_trusts_host(self->security, self->peer_host)) return admit(self, user, "", NY_BY_PLAIN, out, error);
    return ny_pg_fail(error, NY_PG_LOGIN_REFUSED,
                      "%s is not in --trusted_subnets, and this server has no way to log in", self->peer_host);
}

static bool refuse(ny_pg_error *error, const char *state) {
    error->state = error->status.code == NY_SERVICE_UNAVAILABLE ? NY_PG_NOT_YET : state;
    error->routine = NULL;
    return false;
}

static bool check_token(ny_pg_login *self, ny_slice text, ny_buffer *out, ny_pg_error *error) {
    const ny_token *token = NULL;
    int64_t now_sec = ny_os_wall_micros(ny_os_real()) / 1000000;
    if (ny_token_verify_bearer(ny_security_token_keys(self->security), text, now_sec, &token, &error->status) != NY_OK)
        return refuse(error, NY_PG_BAD_PASSWORD);
    bool is_admitted = admit(self, token->user, "", NY_BY_TOKEN, out, error);
    ny_token_release(token);
    return is_admitted;
}

static bool check_password(ny_pg_login *self, ny_slice body, ny_buffer *out, ny_pg_error *error) {
    ny_slice password = ny_slice_of(ny_pg_read_text(&(ny_reader){.rest = body}));
    if (ny_text_starts_with(password, NY_BEARER_PREFIX)) return check_token(self, password, out, error);
    ny_jwt_verifier *verifier = ny_security_jwt_verifier(self->security);
    if (!verifier)
        return ny_pg_fail(error, NY_PG_BAD_PASSWORD,
                          "the password must be a token, as 'nyala credentials show FILE --bearer' prints it");
    ny_jwt_claims claims;
    if (ny_jwt_verify(verifier, password, &claims, &error->status) != NY_OK) return refuse(error, NY_PG_BAD_PASSWORD);
    return admit(self, claims.subject, "", NY_BY_JWT, out, error);
}

static bool check_ticket(ny_pg_login *self, ny_slice ticket, ny_buffer *out, ny_pg_error *error) {
    ny_kerberos_name client;
    ny_buffer answer = {0};
    ny_code code = ny_kerberos_accept_ticket(ny_security_kerberos(self->security), "postgres", ticket, &client, &answer,
                                             &error->status);
    if (code == NY_OK && answer.size) put_request(out, TICKET_ANSWER, ny_buffer_slice(&answer));
    ny_buffer_free(&answer);
    if (code != NY_OK) return refuse(error, NY_PG_LOGIN_REFUSED);
    return admit(self, client.user, client.principal, NY_BY_KERBEROS, out, error);
}

bool ny_pg_login_continue(ny_pg_login *self, const ny_pg_frame *frame, ny_buffer *out, ny_pg_error *error) {
    if (frame->type != NY_PG_PASSWORD) return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "this server needs a login");
    return (self->step == NY_PG_ASKED_FOR_TICKET ? check_ticket : check_password)(self, frame->body, out, error);
}
