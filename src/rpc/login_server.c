/* The server's side of a login. */
#include <stdio.h>

#include "column/utf8.h"
#include "rpc/negotiation.h"

/* One step's surroundings. */
typedef struct {
    ny_login *login;
    ny_arena arena;
    ny_buffer *out;
    ny_status *status;
} turn;

static bool is_on(const ny_login *login) {
    return login->security && ny_security_is_on(login->security);
}

static const ny_security_settings *settings_of(const ny_login *login) {
    static const ny_security_settings off = {.authentication = NY_DISABLED, .encryption = NY_DISABLED};
    return is_on(login) ? ny_security_settings_of(login->security) : &off;
}

static bool is_from_trusted_subnet(const ny_login *login) {
    return !is_on(login) || ny_security_trusts_host(login->security, login->peer_host);
}

static int64_t now_sec(void) {
    return ny_os_wall_micros(ny_os_real()) / 1000000;
}

static ny_code answer(turn *self, const ny_negotiation *message) {
    ny_put_reply_frame(self->out, NY_CALL_ID_NEGOTIATION, &message->base);
    return NY_OK;
}

/* Whether a name may be taken on trust. */
static ny_code check_claim(const ny_login *login, ny_status *status) {
    if (settings_of(login)->authentication == NY_REQUIRED && !NY_PLANTED("accept_claimed_names"))
        return ny_fail(status, NY_NOT_AUTHORIZED, "this server requires authentication, and the client has none");
    if (is_from_trusted_subnet(login)) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED,
                   "unauthenticated connections from %s are prohibited: it is not in --trusted_subnets",
                   login->peer_host);
}

static ny_code admit(turn *self, ny_slice user, ny_login_kind how, bool is_proven) {
    ny_login *login = self->login;
    if (!is_proven && check_claim(login, self->status) != NY_OK) return self->status->code;
    if (user.size == 0 || user.size > NY_USER_BYTES_MAX || !ny_utf8_is_valid(user))
        return ny_fail(self->status, NY_NOT_AUTHORIZED, "a user's name must be 1 to %d bytes of UTF-8",
                       NY_USER_BYTES_MAX);
    ny_identity *identity = &login->identity;
    *identity = (ny_identity){.how = how,
                              .is_proven = is_proven,
                              .is_encrypted = login->will_encrypt,
                              .is_confidential = login->will_encrypt || login->is_local};
    memcpy(identity->user, user.data, user.size);
    identity->member_of = is_on(login) ? ny_security_audiences(login->security, identity->user, how) : NY_FOR_ALL;
    login->step = NY_LOGIN_AWAITING_CONTEXT;
    return NY_OK;
}

static unsigned own_mechanisms(const ny_login *login) {
    ny_demand authentication = settings_of(login)->authentication;
    bool has_kerberos = authentication != NY_DISABLED && ny_security_kerberos(login->security);
    return (has_kerberos ? NY_WAY(NY_BY_KERBEROS) : 0) | (authentication != NY_REQUIRED ? NY_WAY(NY_BY_PLAIN) : 0);
}

/* The ways but SASL need TLS, and a certificate that the client can verify. */
static ny_login_kind choose_way(const ny_login *login, unsigned ways, bool has_tls) {
    ny_security *security = login->security;
    if (has_tls && settings_of(login)->authentication != NY_DISABLED && ny_security_has_certificate(security)) {
        if (ways & NY_WAY(NY_BY_CERTIFICATE)) return NY_BY_CERTIFICATE;
        if (ways & NY_WAY(NY_BY_TOKEN) && ny_token_keys_are_known(ny_security_token_keys(security))) return NY_BY_TOKEN;
        if (ways & NY_WAY(NY_BY_JWT) && ny_security_jwt_verifier(security)) return NY_BY_JWT;
    }
    return ways & NY_WAY(NY_BY_PLAIN) && own_mechanisms(login) ? NY_BY_PLAIN : NY_BY_NOTHING;
}

static ny_code refuse_ways(const ny_login *login, ny_offer theirs, ny_status *status) {
    if (!is_on(login)) return ny_fail(status, NY_NOT_AUTHORIZED, "this server offers only SASL PLAIN");
    bool is_early = theirs.ways & NY_WAY(NY_BY_TOKEN) ||
                    (theirs.ways & ~NY_WAY(NY_BY_PLAIN) && !ny_security_has_certificate(login->security));
    if (is_early && theirs.has_tls && settings_of(login)->authentication == NY_REQUIRED)
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "this server does not have its certificate and keys yet");
    return ny_fail(status, NY_NOT_AUTHORIZED,
                   "this server requires authentication, and the client has no credentials that it accepts");
}

static ny_code check_clear_text(const ny_login *login, ny_status *status) {
    if (settings_of(login)->encryption == NY_REQUIRED && !NY_PLANTED("serve_clear_text"))
        return ny_fail(status, NY_NOT_AUTHORIZED, "this server requires TLS encryption, which the client lacks");
    /* Without TLS, whoever is between could take the connection over once the login is done. */
    if (settings_of(login)->authentication == NY_REQUIRED)
        return ny_fail(status, NY_NOT_AUTHORIZED, "this server requires authentication, and TLS with it");
    if (is_from_trusted_subnet(login)) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED,
                   "unencrypted connections from %s are prohibited: it is not in --trusted_subnets", login->peer_host);
}

static ny_code serve_offer(turn *self, ny_slice bytes) {
    ny_login *login = self->login;
    const ny_negotiation *message = ny_negotiation_expect(bytes, NY_STEP(NEGOTIATE), &self->arena, self->status);
    if (!message) return self->status->code;
    const ny_security_settings *settings = settings_of(login);
    ny_offer theirs = ny_offer_from_wire(message);
    ny_offer own = {.has_tls = settings->encryption != NY_DISABLED,
                    .skips_encryption = login->is_local && !settings->encrypts_loopback};
    bool has_tls = own.has_tls && theirs.has_tls;
    if (!has_tls && check_clear_text(login, self->status) != NY_OK) return self->status->code;
    login->way = choose_way(login, theirs.ways, has_tls);
    if (login->way == NY_BY_NOTHING) return refuse_ways(login, theirs, self->status);
    own.ways = NY_WAY(login->way);
    own.mechanisms = login->way == NY_BY_PLAIN ? own_mechanisms(login) : 0;
    login->will_encrypt = has_tls && !(own.skips_encryption && theirs.skips_encryption);
    login->step = has_tls ? NY_LOGIN_HANDSHAKING : NY_LOGIN_AUTHENTICATING;
    return answer(self, ny_offer_to_wire(own, &self->arena));
}

static ny_code admit_certificate(turn *self) {
    ny_tls_peer peer = ny_tls_verified_peer(self->login->tls);
    if (!peer.user[0])
        return ny_fail(self->status, NY_NOT_AUTHORIZED, "the client's certificate names no user: it needs one UID");
    ny_code code = admit(self, ny_slice_of(peer.user), NY_BY_CERTIFICATE, true);
    /* The servers of one cluster may run as different users. */
    if (code == NY_OK && peer.is_of_cluster)
        self->login->identity.member_of |= ny_security_audiences(
            self->login->security, ny_security_self(self->login->security).user, NY_BY_CERTIFICATE);
    return code;
}

static ny_code serve_handshake(turn *self, ny_slice bytes) {
    ny_login *login = self->login;
    const ny_negotiation *message = ny_negotiation_expect(bytes, NY_STEP(TLS_HANDSHAKE), &self->arena, self->status);
    if (!message) return self->status->code;
    bool verifies = login->way == NY_BY_CERTIFICATE;
    if (!login->tls &&
        ny_tls_create(ny_security_tls(login->security), true, verifies, &login->tls, self->status) != NY_OK)
        return self->status->code;
    ny_buffer flight = {0};
    ny_code code = ny_tls_handshake(login->tls, ny_field_slice(message->tls_handshake), &flight, self->status);
    ny_negotiation *reply = ny_negotiation_new(NY_STEP(TLS_HANDSHAKE), &self->arena);
    NY_SET_FIELD(reply, tls_handshake, ny_field_of_buffer(&flight, &self->arena));
    if (code != NY_OK) return code;
    bool is_established = ny_tls_is_established(login->tls), has_flight = reply->tls_handshake.len > 0;
    if (!is_established && !has_flight) return ny_fail(self->status, NY_NOT_AUTHORIZED, "a TLS flight is cut short");
    if (has_flight) (void)answer(self, reply); /* Under TLS 1.3 the client's last flight gets no frame. */
    if (!is_established) return NY_OK;
    login->step = NY_LOGIN_AUTHENTICATING;
    return verifies ? admit_certificate(self) : NY_OK;
}

/* The token is a role, the user and a password, with a NUL between them. As in Kudu, only the user counts. */
static ny_code serve_plain(turn *self, ny_slice token) {
    const uint8_t *before = token.size > 0 ? memchr(token.data, 0, token.size) : NULL;
    const uint8_t *after = before ? memchr(before + 1, 0, (size_t)(token.data + token.size - before - 1)) : NULL;
    if (!after) return ny_fail(self->status, NY_NOT_AUTHORIZED, "the SASL PLAIN token is malformed");
    ny_code code = admit(self, (ny_slice){before + 1, (size_t)(after - before - 1)}, NY_BY_PLAIN, false);
    return code == NY_OK ? answer(self, ny_negotiation_new(NY_STEP(SASL_SUCCESS), &self->arena)) : code;
}

static ny_code bind_to_channel(turn *self, ny_negotiation *success) {
    ny_buffer bindings = {0}, wrapped = {0};
    ny_code code = ny_tls_channel_bindings(self->login->tls, &bindings, self->status);
    if (code == NY_OK) code = ny_gssapi_wrap(self->login->gssapi, ny_buffer_slice(&bindings), &wrapped, self->status);
    NY_SET_FIELD(success, channel_bindings, ny_field_of_buffer(&wrapped, &self->arena));
    ny_buffer_free(&bindings);
    return code;
}

/* The bindings show the client that nobody is between, and the nonce shows the server that this is no replay. */
static ny_code finish_kerberos(turn *self) {
    ny_login *login = self->login;
    ny_negotiation *success = ny_negotiation_new(NY_STEP(SASL_SUCCESS), &self->arena);
    ny_os_random_bytes(ny_os_real(), login->nonce, sizeof login->nonce);
    NY_SET_FIELD(success, nonce, ny_field_bytes((ny_slice){login->nonce, sizeof login->nonce}));
    const ny_kerberos_name *client = ny_gssapi_client(login->gssapi);
    ny_code code = login->tls ? bind_to_channel(self, success) : NY_OK;
    if (code == NY_OK) code = admit(self, ny_slice_of(client->user), NY_BY_KERBEROS, true);
    if (code != NY_OK) return code;
    (void)snprintf(login->identity.principal, sizeof login->identity.principal, "%s", client->principal);
    return answer(self, success);
}

static ny_code serve_kerberos(turn *self, ny_slice token) {
    ny_buffer bytes = {0};
    ny_code code = ny_gssapi_step(self->login->gssapi, token, &bytes, self->status);
    ny_negotiation *challenge = ny_negotiation_new(NY_STEP(SASL_CHALLENGE), &self->arena);
    NY_SET_FIELD(challenge, token, ny_field_of_buffer(&bytes, &self->arena));
    if (code != NY_OK) return code;
    return ny_gssapi_is_done(self->login->gssapi) ? finish_kerberos(self) : answer(self, challenge);
}

static ny_code serve_sasl(turn *self, ny_slice bytes) {
    ny_login *login = self->login;
    ny_negotiation_step step = login->gssapi ? NY_STEP(SASL_RESPONSE) : NY_STEP(SASL_INITIATE);
    const ny_negotiation *message = ny_negotiation_expect(bytes, step, &self->arena, self->status);
    if (!message) return self->status->code;
    ny_slice token = ny_field_slice(message->token);
    if (login->gssapi) return serve_kerberos(self, token);
    unsigned mechanism = message->n_sasl_mechanisms == 1 ? ny_offer_from_wire(message).mechanisms : 0;
    if (mechanism == NY_WAY(NY_BY_PLAIN)) return serve_plain(self, token);
    if (!(mechanism & own_mechanisms(login)))
        return ny_fail(self->status, NY_NOT_AUTHORIZED, "this server offers only SASL %s",
                       own_mechanisms(login) & NY_WAY(NY_BY_KERBEROS) ? "mechanisms that it has listed" : "PLAIN");
    ny_code code = ny_gssapi_accept(ny_security_kerberos(login->security), &login->gssapi, self->status);
    return code == NY_OK ? serve_kerberos(self, token) : code;
}

static ny_code serve_token(turn *self, ny_slice bytes) {
    const ny_negotiation *message = ny_negotiation_expect(bytes, NY_STEP(TOKEN_EXCHANGE), &self->arena, self->status);
    if (!message) return self->status->code;
    const ny_token *token = NULL;
    ny_code code = ny_token_verify(ny_security_token_keys(self->login->security), message->authn_token, NY_AUTHN_TOKEN,
                                   now_sec(), &token, self->status);
    if (code == NY_OK) code = admit(self, ny_slice_of(token->user), NY_BY_TOKEN, !token->contents->authn->is_unproven);
    ny_token_release(token);
    if (code == NY_NOT_AUTHORIZED) self->login->refusal = NY_RPC_FATAL_INVALID_AUTHN_TOKEN;
    return code == NY_OK ? answer(self, ny_negotiation_new(NY_STEP(TOKEN_EXCHANGE), &self->arena)) : code;
}

static ny_code serve_jwt(turn *self, ny_slice bytes) {
    const ny_negotiation *message = ny_negotiation_expect(bytes, NY_STEP(JWT_EXCHANGE), &self->arena, self->status);
    if (!message) return self->status->code;
    ny_slice jwt = message->jwt_raw ? ny_field_slice(message->jwt_raw->jwt_data) : (ny_slice){0};
    ny_jwt_claims claims;
    ny_code code = ny_jwt_verify(ny_security_jwt_verifier(self->login->security), jwt, &claims, self->status);
    if (code == NY_OK) code = admit(self, ny_slice_of(claims.subject), NY_BY_JWT, true);
    if (code == NY_NOT_AUTHORIZED) self->login->refusal = NY_RPC_FATAL_INVALID_JWT;
    return code == NY_OK ? answer(self, ny_negotiation_new(NY_STEP(JWT_EXCHANGE), &self->arena)) : code;
}

static ny_code check_nonce(turn *self, ny_slice bytes) {
    ProtobufCMessage *decoded = NULL;
    ny_code code =
        ny_message_decode(&kudu__rpc__connection_context_pb__descriptor, bytes, &self->arena, &decoded, self->status);
    if (code != NY_OK) return code;
    ny_slice wrapped = ny_field_slice(((const Kudu__Rpc__ConnectionContextPB *)decoded)->encoded_nonce);
    code = ny_gssapi_check_wrapped(self->login->gssapi, wrapped, (ny_slice){self->login->nonce, NY_LOGIN_NONCE_BYTES},
                                   self->status);
    if (code != NY_OK) ny_status_prefix(self->status, "the client did not return the nonce");
    return code;
}

static ny_code serve_context(turn *self, ny_slice bytes) {
    ny_login *login = self->login;
    if (login->gssapi && check_nonce(self, bytes) != NY_OK) return self->status->code;
    ny_gssapi_free(login->gssapi);
    login->gssapi = NULL;
    if (!login->will_encrypt) ny_login_destroy(login);
    login->step = NY_LOGIN_DONE;
    return NY_OK;
}

static ny_code take_turn(turn *self, ny_slice message) {
    ny_login_step step = self->login->step;
    if (step == NY_LOGIN_NEGOTIATING) return serve_offer(self, message);
    if (step == NY_LOGIN_HANDSHAKING) return serve_handshake(self, message);
    if (step == NY_LOGIN_AWAITING_CONTEXT) return serve_context(self, message);
    if (self->login->way == NY_BY_TOKEN) return serve_token(self, message);
    return self->login->way == NY_BY_JWT ? serve_jwt(self, message) : serve_sasl(self, message);
}

ny_code ny_login_serve(ny_login *login, int32_t call_id, ny_slice message, ny_buffer *out, ny_status *status) {
    int32_t expected = login->step == NY_LOGIN_AWAITING_CONTEXT ? NY_CALL_ID_CONTEXT : NY_CALL_ID_NEGOTIATION;
    if (call_id != expected)
        return ny_fail(status, NY_INVALID_ARGUMENT, "expected call id %d in the negotiation, but got %d", expected,
                       call_id);
    turn self = {.login = login, .out = out, .status = status};
    ny_code code = take_turn(&self, message);
    ny_arena_free(&self.arena);
    return code;
}

ny_step_cost ny_login_cost_of_serving(const ny_login *login) {
    if (login->step == NY_LOGIN_HANDSHAKING) return NY_STEP_COMPUTES;
    if (login->step != NY_LOGIN_AUTHENTICATING) return NY_STEP_IS_QUICK;
    if (login->way == NY_BY_JWT) return NY_STEP_MAY_WAIT;
    bool may_read_keytab = login->way == NY_BY_PLAIN && own_mechanisms(login) & NY_WAY(NY_BY_KERBEROS);
    return may_read_keytab ? NY_STEP_COMPUTES : NY_STEP_IS_QUICK;
}
