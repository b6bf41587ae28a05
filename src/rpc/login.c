#include "rpc/login.h"

#include "column/utf8.h"

typedef Kudu__Rpc__NegotiatePB negotiation;
#define STEP(name) KUDU__RPC__NEGOTIATE_PB__NEGOTIATE_STEP__##name

static negotiation *new_step(ny_arena *arena, Kudu__Rpc__NegotiatePB__NegotiateStep step) {
    negotiation *message = ny_message_new(arena, &kudu__rpc__negotiate_pb__descriptor);
    message->step = step;
    return message;
}

/* The first message of either side. */
static negotiation *new_offer(ny_arena *arena) {
    const Kudu__Rpc__RpcFeatureFlag feature = KUDU__RPC__RPC_FEATURE_FLAG__APPLICATION_FEATURE_FLAGS;
    negotiation *message = new_step(arena, STEP(NEGOTIATE));
    message->n_supported_features = 1;
    message->supported_features = ny_arena_copy(arena, &feature, sizeof feature);
    message->n_authn_types = 1;
    message->authn_types = ny_message_new_list(arena, &kudu__rpc__authentication_type_pb__descriptor, 1);
    message->authn_types[0]->sasl = ny_message_new(arena, &kudu__rpc__authentication_type_pb__sasl__descriptor);
    return message;
}

static negotiation *with_plain(negotiation *message, ny_arena *arena) {
    message->n_sasl_mechanisms = 1;
    message->sasl_mechanisms = ny_message_new_list(arena, &kudu__rpc__negotiate_pb__sasl_mechanism__descriptor, 1);
    message->sasl_mechanisms[0]->mechanism = "PLAIN";
    return message;
}

static bool lists_plain(const negotiation *message) {
    for (size_t i = 0; i < message->n_sasl_mechanisms; i++)
        if (strcmp(message->sasl_mechanisms[i]->mechanism, "PLAIN") == 0) return true;
    return false;
}

static bool allows_sasl(const negotiation *message) {
    for (size_t i = 0; i < message->n_authn_types; i++)
        if (message->authn_types[i]->sasl) return true;
    return message->n_authn_types == 0;
}

static const negotiation *decode_step(ny_slice bytes, Kudu__Rpc__NegotiatePB__NegotiateStep step, ny_arena *arena,
                                      ny_status *status) {
    ProtobufCMessage *decoded = NULL;
    if (ny_message_decode(&kudu__rpc__negotiate_pb__descriptor, bytes, arena, &decoded, status) != NY_OK) return NULL;
    const negotiation *message = (const negotiation *)decoded;
    if (message->step == step) return message;
    ny_status_set(status, NY_NOT_AUTHORIZED, "expected step %d of the negotiation, but got step %d", (int)step,
                  (int)message->step);
    return NULL;
}

/* The token is a role, the user and a password, with a NUL between them. As in Kudu, only the user counts. */
static ny_code read_user(ny_login *login, ny_slice token, ny_status *status) {
    const uint8_t *before = token.size > 0 ? memchr(token.data, 0, token.size) : NULL;
    const uint8_t *after = before ? memchr(before + 1, 0, (size_t)(token.data + token.size - before - 1)) : NULL;
    if (!after) return ny_fail(status, NY_NOT_AUTHORIZED, "the SASL PLAIN token is malformed");
    ny_slice user = {before + 1, (size_t)(after - before - 1)};
    if (user.size == 0 || user.size > NY_USER_BYTES_MAX || !ny_utf8_is_valid(user))
        return ny_fail(status, NY_NOT_AUTHORIZED, "a user's name must be 1 to %d bytes of UTF-8", NY_USER_BYTES_MAX);
    memcpy(login->user, user.data, user.size + 1);
    return NY_OK;
}

static ny_code serve_offer(ny_slice bytes, ny_arena *arena, ny_buffer *out, ny_status *status) {
    const negotiation *offer = decode_step(bytes, STEP(NEGOTIATE), arena, status);
    if (!offer) return status->code;
    if (!allows_sasl(offer)) return ny_fail(status, NY_NOT_AUTHORIZED, "this server offers only SASL PLAIN");
    ny_put_reply_frame(out, NY_CALL_ID_NEGOTIATION, &with_plain(new_offer(arena), arena)->base);
    return NY_OK;
}

static ny_code serve_sasl(ny_login *login, ny_slice bytes, ny_arena *arena, ny_buffer *out, ny_status *status) {
    const negotiation *sasl = decode_step(bytes, STEP(SASL_INITIATE), arena, status);
    if (!sasl) return status->code;
    if (sasl->n_sasl_mechanisms != 1 || !lists_plain(sasl))
        return ny_fail(status, NY_NOT_AUTHORIZED, "this server offers only SASL PLAIN");
    if (read_user(login, ny_field_slice(sasl->token), status) != NY_OK) return status->code;
    ny_put_reply_frame(out, NY_CALL_ID_NEGOTIATION, &new_step(arena, STEP(SASL_SUCCESS))->base);
    return NY_OK;
}

ny_code ny_login_serve(ny_login *login, int32_t call_id, ny_slice message, ny_buffer *out, ny_status *status) {
    int32_t expected = login->step == NY_LOGIN_AWAITING_CONTEXT ? NY_CALL_ID_CONTEXT : NY_CALL_ID_NEGOTIATION;
    if (call_id != expected)
        return ny_fail(status, NY_INVALID_ARGUMENT, "expected call id %d in the negotiation, but got %d", expected,
                       call_id);
    ny_arena arena = {0};
    ny_code code = NY_OK;
    if (login->step == NY_LOGIN_NEGOTIATING) code = serve_offer(message, &arena, out, status);
    if (login->step == NY_LOGIN_AUTHENTICATING) code = serve_sasl(login, message, &arena, out, status);
    if (code == NY_OK) login->step++;
    ny_arena_free(&arena);
    return code;
}

static void put_request(ny_buffer *out, int32_t call_id, const ProtobufCMessage *message) {
    Kudu__Rpc__RequestHeader header = KUDU__RPC__REQUEST_HEADER__INIT;
    header.call_id = call_id;
    ny_put_frame(out, &header.base, message, 0);
}

void ny_login_start(ny_login *login, ny_buffer *out) {
    ny_arena arena = {0};
    login->step = NY_LOGIN_NEGOTIATING;
    ny_put_bytes(out, NY_RPC_PREAMBLE, NY_RPC_PREAMBLE_BYTES);
    put_request(out, NY_CALL_ID_NEGOTIATION, &new_offer(&arena)->base);
    ny_arena_free(&arena);
}

static ny_code answer_offer(ny_login *login, ny_slice bytes, ny_arena *arena, ny_buffer *out, ny_status *status) {
    const negotiation *offer = decode_step(bytes, STEP(NEGOTIATE), arena, status);
    if (!offer) return status->code;
    if (!allows_sasl(offer) || !lists_plain(offer))
        return ny_fail(status, NY_NOT_AUTHORIZED, "the server requires authentication, which Nyala does not support");
    uint8_t token[sizeof login->user + 1] = {0};
    size_t user_bytes = strlen(login->user);
    memcpy(token + 1, login->user, user_bytes);
    negotiation *sasl = with_plain(new_step(arena, STEP(SASL_INITIATE)), arena);
    NY_SET_FIELD(sasl, token, ny_field_bytes((ny_slice){token, user_bytes + 2}));
    put_request(out, NY_CALL_ID_NEGOTIATION, &sasl->base);
    login->step = NY_LOGIN_AUTHENTICATING;
    return NY_OK;
}

static ny_code answer_success(ny_login *login, ny_slice bytes, ny_arena *arena, ny_buffer *out, ny_status *status) {
    if (!decode_step(bytes, STEP(SASL_SUCCESS), arena, status)) return status->code;
    put_request(out, NY_CALL_ID_CONTEXT, ny_message_new(arena, &kudu__rpc__connection_context_pb__descriptor));
    login->step = NY_LOGIN_DONE;
    return NY_OK;
}

ny_code ny_login_continue(ny_login *login, ny_slice message, ny_buffer *out, ny_status *status) {
    ny_arena arena = {0};
    ny_code code = login->step == NY_LOGIN_NEGOTIATING ? answer_offer(login, message, &arena, out, status)
                                                       : answer_success(login, message, &arena, out, status);
    ny_arena_free(&arena);
    return code;
}
