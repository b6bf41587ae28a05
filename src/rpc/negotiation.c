#include "rpc/negotiation.h"

#include "auth/authority.h"
#include "auth/subnets.h"

#define FEATURE(name) KUDU__RPC__RPC_FEATURE_FLAG__##name

static const struct {
    ny_login_kind kind;
    const char *name;
} mechanism_names[] = {{NY_BY_KERBEROS, "GSSAPI"}, {NY_BY_PLAIN, "PLAIN"}};

void ny_login_destroy(ny_login *login) {
    ny_tls_free(login->tls);
    ny_gssapi_free(login->gssapi);
    login->tls = NULL;
    login->gssapi = NULL;
}

bool ny_connection_is_local(const ny_address *local, const ny_address *remote) {
    return ny_host_is_loopback(remote->host) || (remote->host[0] && strcmp(local->host, remote->host) == 0);
}

ny_negotiation *ny_negotiation_new(ny_negotiation_step step, ny_arena *arena) {
    ny_negotiation *message = ny_message_new(arena, &kudu__rpc__negotiate_pb__descriptor);
    message->step = step;
    return message;
}

void ny_negotiation_set_mechanisms(ny_negotiation *message, unsigned mechanisms, ny_arena *arena) {
    message->sasl_mechanisms =
        ny_message_new_list(arena, &kudu__rpc__negotiate_pb__sasl_mechanism__descriptor, NY_COUNT(mechanism_names));
    for (size_t i = 0; i < NY_COUNT(mechanism_names); i++)
        if (mechanisms & NY_WAY(mechanism_names[i].kind))
            message->sasl_mechanisms[message->n_sasl_mechanisms++]->mechanism = (char *)mechanism_names[i].name;
}

static void set_ways(ny_negotiation *message, unsigned ways, ny_arena *arena) {
    message->n_authn_types = (size_t)__builtin_popcount(ways);
    message->authn_types =
        ny_message_new_list(arena, &kudu__rpc__authentication_type_pb__descriptor, message->n_authn_types);
    Kudu__Rpc__AuthenticationTypePB **next = message->authn_types;
    void *chosen = ny_message_new(arena, &kudu__rpc__authentication_type_pb__chosen__descriptor);
    if (ways & NY_WAY(NY_BY_PLAIN)) (*next++)->sasl = chosen;
    if (ways & NY_WAY(NY_BY_TOKEN)) (*next++)->token = chosen;
    if (ways & NY_WAY(NY_BY_CERTIFICATE)) (*next++)->certificate = chosen;
    if (ways & NY_WAY(NY_BY_JWT)) (*next)->jwt = chosen;
}

ny_negotiation *ny_offer_to_wire(ny_offer offer, ny_arena *arena) {
    static const Kudu__Rpc__RpcFeatureFlag features[] = {FEATURE(APPLICATION_FEATURE_FLAGS), FEATURE(TLS),
                                                         FEATURE(TLS_AUTHENTICATION_ONLY)};
    ny_negotiation *message = ny_negotiation_new(NY_STEP(NEGOTIATE), arena);
    message->n_supported_features = !offer.has_tls ? 1 : offer.skips_encryption ? 3 : 2;
    message->supported_features = ny_arena_copy(arena, features, sizeof features);
    set_ways(message, offer.ways, arena);
    ny_negotiation_set_mechanisms(message, offer.mechanisms, arena);
    return message;
}

ny_offer ny_offer_from_wire(const ny_negotiation *message) {
    ny_offer offer = {.ways = message->n_authn_types == 0 ? NY_WAY(NY_BY_PLAIN) : 0};
    for (size_t i = 0; i < message->n_supported_features; i++) {
        offer.has_tls |= message->supported_features[i] == FEATURE(TLS);
        offer.skips_encryption |= message->supported_features[i] == FEATURE(TLS_AUTHENTICATION_ONLY);
    }
    for (size_t i = 0; i < message->n_authn_types; i++) {
        const Kudu__Rpc__AuthenticationTypePB *type = message->authn_types[i];
        offer.ways |= (type->sasl ? NY_WAY(NY_BY_PLAIN) : 0) | (type->token ? NY_WAY(NY_BY_TOKEN) : 0) |
                      (type->certificate ? NY_WAY(NY_BY_CERTIFICATE) : 0) | (type->jwt ? NY_WAY(NY_BY_JWT) : 0);
    }
    for (size_t i = 0; i < message->n_sasl_mechanisms; i++)
        for (size_t j = 0; j < NY_COUNT(mechanism_names); j++)
            if (strcmp(message->sasl_mechanisms[i]->mechanism, mechanism_names[j].name) == 0)
                offer.mechanisms |= NY_WAY(mechanism_names[j].kind);
    return offer;
}

const ny_negotiation *ny_negotiation_decode(ny_slice bytes, ny_arena *arena, ny_status *status) {
    ProtobufCMessage *decoded = NULL;
    if (ny_message_decode(&kudu__rpc__negotiate_pb__descriptor, bytes, arena, &decoded, status) != NY_OK) return NULL;
    return (const ny_negotiation *)decoded;
}

const ny_negotiation *ny_negotiation_expect(ny_slice bytes, ny_negotiation_step step, ny_arena *arena,
                                            ny_status *status) {
    const ny_negotiation *message = ny_negotiation_decode(bytes, arena, status);
    if (!message || message->step == step) return message;
    ny_status_set(status, NY_NOT_AUTHORIZED, "expected step %d of the negotiation, but got step %d", (int)step,
                  (int)message->step);
    return NULL;
}

ProtobufCBinaryData ny_field_of_buffer(ny_buffer *buffer, ny_arena *arena) {
    ProtobufCBinaryData field = {buffer->size, buffer->size ? ny_arena_copy(arena, buffer->data, buffer->size) : NULL};
    ny_secret_free(buffer);
    return field;
}
