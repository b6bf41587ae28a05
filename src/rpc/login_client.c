/* The client's side of a login. */
#include "auth/authority.h"
#include "rpc/negotiation.h"

/* One step's surroundings. */
typedef struct {
    ny_login *login;
    const ny_security_settings *settings;
    ny_arena arena;
    ny_buffer *out;
    ny_status *status;
} turn;

static void put_request(ny_buffer *out, int32_t call_id, const ProtobufCMessage *message) {
    Kudu__Rpc__RequestHeader header = KUDU__RPC__REQUEST_HEADER__INIT;
    header.call_id = call_id;
    ny_put_frame(out, &header.base, message, 0);
}

static ny_code send_frame(turn *self, int32_t call_id, const ProtobufCMessage *message) {
    ny_tls *cipher = ny_login_cipher(self->login);
    ny_buffer frame = {0};
    put_request(cipher ? &frame : self->out, call_id, message);
    ny_code code = cipher ? ny_tls_seal(cipher, ny_buffer_slice(&frame), self->out, self->status) : NY_OK;
    ny_secret_free(&frame);
    return code;
}

static ny_code send_step(turn *self, const ny_negotiation *message) {
    return send_frame(self, NY_CALL_ID_NEGOTIATION, &message->base);
}

static bool skips_encryption(const ny_login *login) {
    return login->is_local && !ny_security_settings_of(login->security)->encrypts_loopback;
}

/* A token or a JWT is shown only to a server that can be verified. */
static unsigned own_ways(ny_security *security) {
    const ny_security_settings *settings = ny_security_settings_of(security);
    ny_tls_facts facts = ny_tls_context_facts(ny_security_tls(security));
    unsigned ways = NY_WAY(NY_BY_PLAIN);
    if (!facts.has_authorities || settings->encryption == NY_DISABLED || settings->authentication == NY_DISABLED)
        return ways;
    ny_buffer secret = {0};
    /* A server with a keytab may have been given a certificate in some other name, only to encrypt with. */
    bool names_another =
        ny_security_has_given_certificate(security) && strcmp(facts.user, ny_security_self(security).user) != 0;
    if (facts.user[0] && !names_another) ways |= NY_WAY(NY_BY_CERTIFICATE);
    if (ny_security_token(security, &secret)) ways |= NY_WAY(NY_BY_TOKEN);
    if (ny_security_jwt(security, &secret)) ways |= NY_WAY(NY_BY_JWT);
    ny_secret_free(&secret);
    return ways;
}

void ny_login_start(ny_login *login, ny_buffer *out) {
    ny_arena arena = {0};
    login->offered = own_ways(login->security);
    ny_offer offer = {.has_tls = ny_security_settings_of(login->security)->encryption != NY_DISABLED,
                      .skips_encryption = skips_encryption(login),
                      .ways = login->offered};
    ny_put_bytes(out, NY_RPC_PREAMBLE, NY_RPC_PREAMBLE_BYTES);
    put_request(out, NY_CALL_ID_NEGOTIATION, &ny_offer_to_wire(offer, &arena)->base);
    ny_arena_free(&arena);
}

static ny_code send_context(turn *self, ProtobufCBinaryData wrapped_nonce) {
    Kudu__Rpc__ConnectionContextPB context = KUDU__RPC__CONNECTION_CONTEXT_PB__INIT;
    if (wrapped_nonce.len > 0) NY_SET_FIELD(&context, encoded_nonce, wrapped_nonce);
    self->login->step = NY_LOGIN_DONE;
    return send_frame(self, NY_CALL_ID_CONTEXT, &context.base);
}

static ny_code start_sasl(turn *self) {
    ny_login *login = self->login;
    ny_buffer token = {0};
    ny_code code = NY_OK;
    if (login->way == NY_BY_KERBEROS) {
        code = ny_gssapi_initiate(ny_security_kerberos(login->security), login->peer_host, &login->gssapi, &token,
                                  self->status);
    } else {
        ny_put_u8(&token, 0);
        ny_put_text(&token, ny_security_self(login->security).user);
        ny_put_u8(&token, 0);
    }
    ny_negotiation *message = ny_negotiation_new(NY_STEP(SASL_INITIATE), &self->arena);
    ny_negotiation_set_mechanisms(message, NY_WAY(login->way), &self->arena);
    NY_SET_FIELD(message, token, ny_field_of_buffer(&token, &self->arena));
    return code == NY_OK ? send_step(self, message) : code;
}

static ny_code show_token(turn *self) {
    ny_buffer bytes = {0};
    if (!ny_security_token(self->login->security, &bytes))
        return ny_fail(self->status, NY_NETWORK_ERROR, "the token was dropped during the login");
    ProtobufCMessage *token = NULL;
    ny_slice encoded = ny_field_slice(ny_field_of_buffer(&bytes, &self->arena));
    if (ny_message_decode(&kudu__security__signed_token_pb__descriptor, encoded, &self->arena, &token, self->status) !=
        NY_OK)
        return ny_fail(self->status, NY_NOT_AUTHORIZED, "the authentication token is malformed");
    ny_negotiation *message = ny_negotiation_new(NY_STEP(TOKEN_EXCHANGE), &self->arena);
    message->authn_token = (Kudu__Security__SignedTokenPB *)token;
    return send_step(self, message);
}

static ny_code show_jwt(turn *self) {
    ny_buffer bytes = {0};
    (void)ny_security_jwt(self->login->security, &bytes);
    ny_negotiation *message = ny_negotiation_new(NY_STEP(JWT_EXCHANGE), &self->arena);
    message->jwt_raw = ny_message_new(&self->arena, &kudu__security__jwt_raw_pb__descriptor);
    NY_SET_FIELD(message->jwt_raw, jwt_data, ny_field_of_buffer(&bytes, &self->arena));
    return send_step(self, message);
}

/* An authority that is not the cluster's may certify users too, and a server must not take one for its like. */
static ny_code check_fellow_server(turn *self) {
    ny_security *security = self->login->security;
    ny_tls_peer peer = ny_tls_verified_peer(self->login->tls);
    if (peer.is_of_cluster || ny_security_audiences(security, peer.user, NY_BY_CERTIFICATE) & NY_FOR_SERVERS)
        return NY_OK;
    return ny_fail(self->status, NY_NOT_AUTHORIZED, "its certificate is for the user '%s', not for '%s'", peer.user,
                   ny_security_self(security).user);
}

static ny_code authenticate(turn *self) {
    ny_login_kind way = self->login->way;
    self->login->step = NY_LOGIN_AUTHENTICATING;
    if (way == NY_BY_TOKEN) return show_token(self);
    if (way == NY_BY_JWT) return show_jwt(self);
    if (way != NY_BY_CERTIFICATE) return start_sasl(self);
    if (self->settings->is_on && check_fellow_server(self) != NY_OK) return self->status->code;
    return send_context(self, (ProtobufCBinaryData){0});
}

static ny_code shake_hands(turn *self, ny_slice input) {
    ny_buffer flight = {0};
    ny_code code = ny_tls_handshake(self->login->tls, input, &flight, self->status);
    ny_negotiation *message = ny_negotiation_new(NY_STEP(TLS_HANDSHAKE), &self->arena);
    NY_SET_FIELD(message, tls_handshake, ny_field_of_buffer(&flight, &self->arena));
    if (code == NY_OK && message->tls_handshake.len > 0) code = send_step(self, message);
    if (code != NY_OK) return code;
    if (ny_tls_is_established(self->login->tls)) return authenticate(self);
    return message->tls_handshake.len > 0 ? NY_OK
                                          : ny_fail(self->status, NY_NOT_AUTHORIZED, "a TLS flight is cut short");
}

/* Only TLS binds a Kerberos login to its connection. Without it, a false server could pass the login on to a real one.
 */
static ny_code choose_mechanism(turn *self, unsigned mechanisms, bool has_tls) {
    ny_login *login = self->login;
    ny_kerberos *kerberos = ny_security_kerberos(login->security);
    bool has_plain = mechanisms & NY_WAY(NY_BY_PLAIN), has_kerberos = mechanisms & NY_WAY(NY_BY_KERBEROS);
    bool may_use_kerberos = has_kerberos && has_tls && self->settings->authentication != NY_DISABLED;
    if (may_use_kerberos && kerberos && ny_kerberos_can_log_in(kerberos)) login->way = NY_BY_KERBEROS;
    else if (has_plain && (self->settings->authentication != NY_REQUIRED || NY_PLANTED("fall_back_to_plain")))
        login->way = NY_BY_PLAIN;
    else if (has_plain)
        return ny_fail(self->status, NY_NOT_AUTHORIZED,
                       "authentication is required here, but the server has not proven who it is");
    else if (!has_tls)
        return ny_fail(self->status, NY_NOT_AUTHORIZED,
                       "the server asks for authentication without TLS, so someone may be between");
    else
        return ny_fail(self->status, NY_NOT_AUTHORIZED, "the server requires authentication, but %s",
                       has_kerberos ? "there is no Kerberos ticket: run kinit" : "by no means that Nyala knows");
    return NY_OK;
}

static ny_code take_choice(turn *self, ny_offer theirs, bool has_tls) {
    unsigned ways = theirs.ways & self->login->offered;
    if (ways & NY_WAY(NY_BY_PLAIN)) return choose_mechanism(self, theirs.mechanisms, has_tls);
    if (ways == 0 || !has_tls)
        return ny_fail(self->status, NY_NOT_AUTHORIZED,
                       "the server requires authentication in a way that was not offered, or without TLS");
    self->login->way = (ny_login_kind)__builtin_ctz(ways);
    return NY_OK;
}

static ny_code answer_offer(turn *self, ny_slice bytes) {
    ny_login *login = self->login;
    const ny_negotiation *message = ny_negotiation_expect(bytes, NY_STEP(NEGOTIATE), &self->arena, self->status);
    if (!message) return self->status->code;
    ny_offer theirs = ny_offer_from_wire(message);
    bool has_tls = theirs.has_tls && self->settings->encryption != NY_DISABLED;
    if (!has_tls && (self->settings->encryption == NY_REQUIRED || self->settings->authentication == NY_REQUIRED))
        return ny_fail(self->status, NY_NOT_AUTHORIZED, "TLS is required here, but the server does not offer it");
    if (take_choice(self, theirs, has_tls) != NY_OK) return self->status->code;
    if (!has_tls) return authenticate(self);
    login->will_encrypt = !(theirs.skips_encryption && skips_encryption(login));
    login->step = NY_LOGIN_HANDSHAKING;
    bool verifies = login->way != NY_BY_PLAIN && login->way != NY_BY_KERBEROS && !NY_PLANTED("trust_any_server");
    ny_code code = ny_tls_create(ny_security_tls(login->security), false, verifies, &login->tls, self->status);
    return code == NY_OK ? shake_hands(self, (ny_slice){0}) : code;
}

static ny_code check_channel(turn *self, ny_slice wrapped) {
    ny_buffer bindings = {0};
    ny_code code = ny_tls_channel_bindings(self->login->tls, &bindings, self->status);
    if (code == NY_OK)
        code = ny_gssapi_check_wrapped(self->login->gssapi, wrapped, ny_buffer_slice(&bindings), self->status);
    if (code != NY_OK) ny_status_prefix(self->status, "the channel bindings do not match, so someone may be between");
    ny_buffer_free(&bindings);
    return code;
}

static ny_code finish_kerberos(turn *self, const ny_negotiation *success) {
    ny_login *login = self->login;
    if (success->step != NY_STEP(SASL_SUCCESS) || !ny_gssapi_is_done(login->gssapi))
        return ny_fail(self->status, NY_NOT_AUTHORIZED, "the server has cut the Kerberos exchange short");
    ny_code code = check_channel(self, ny_field_slice(success->channel_bindings));
    ny_buffer wrapped = {0};
    if (code == NY_OK && success->has_nonce)
        code = ny_gssapi_wrap(login->gssapi, ny_field_slice(success->nonce), &wrapped, self->status);
    ProtobufCBinaryData nonce = ny_field_of_buffer(&wrapped, &self->arena);
    return code == NY_OK ? send_context(self, nonce) : code;
}

static ny_code continue_kerberos(turn *self, ny_slice bytes) {
    const ny_negotiation *message = ny_negotiation_decode(bytes, &self->arena, self->status);
    if (!message) return self->status->code;
    if (message->step != NY_STEP(SASL_CHALLENGE)) return finish_kerberos(self, message);
    ny_buffer token = {0};
    ny_code code = ny_gssapi_step(self->login->gssapi, ny_field_slice(message->token), &token, self->status);
    ny_negotiation *response = ny_negotiation_new(NY_STEP(SASL_RESPONSE), &self->arena);
    NY_SET_FIELD(response, token, ny_field_of_buffer(&token, &self->arena));
    return code == NY_OK ? send_step(self, response) : code;
}

static ny_code take_turn(turn *self, ny_slice bytes) {
    const ny_login *login = self->login;
    if (login->step == NY_LOGIN_NEGOTIATING) return answer_offer(self, bytes);
    if (login->gssapi) return continue_kerberos(self, bytes);
    bool is_handshaking = login->step == NY_LOGIN_HANDSHAKING;
    ny_negotiation_step step = is_handshaking              ? NY_STEP(TLS_HANDSHAKE)
                               : login->way == NY_BY_TOKEN ? NY_STEP(TOKEN_EXCHANGE)
                               : login->way == NY_BY_JWT   ? NY_STEP(JWT_EXCHANGE)
                                                           : NY_STEP(SASL_SUCCESS);
    const ny_negotiation *message = ny_negotiation_expect(bytes, step, &self->arena, self->status);
    if (!message) return self->status->code;
    if (is_handshaking) return shake_hands(self, ny_field_slice(message->tls_handshake));
    return send_context(self, (ProtobufCBinaryData){0});
}

ny_code ny_login_continue(ny_login *login, ny_slice message, ny_buffer *out, ny_status *status) {
    turn self = {.login = login, .settings = ny_security_settings_of(login->security), .out = out, .status = status};
    ny_code code = take_turn(&self, message);
    ny_arena_free(&self.arena);
    return code;
}

bool ny_login_continues_quickly(const ny_login *login, ny_slice message) {
    if (login->step != NY_LOGIN_NEGOTIATING) return login->step != NY_LOGIN_HANDSHAKING;
    ny_arena arena = {0};
    ny_status status;
    const ny_negotiation *decoded = ny_negotiation_decode(message, &arena, &status);
    ny_offer offer = decoded ? ny_offer_from_wire(decoded) : (ny_offer){0};
    ny_arena_free(&arena);
    return !offer.has_tls && !(offer.mechanisms & NY_WAY(NY_BY_KERBEROS));
}
