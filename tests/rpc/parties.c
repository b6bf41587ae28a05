#include "rpc/parties.h"

#include <openssl/evp.h>
#include <openssl/x509.h>
#include <time.h>

#include "rpc/reply.h"

enum { HOUR_SEC = 3600, TURNS_MAX = 16 };

realm realm_create(void) {
    ny_status status;
    realm self = {.key = {.sequence = 1, .can_sign = true, .expires_sec = INT64_MAX / 2},
                  .keys = ny_token_keys_create()};
    NY_ASSERT(ny_authority_create(time(NULL), (int64_t)1000 * HOUR_SEC, &self.authority, &status) == NY_OK);
    NY_ASSERT(ny_key_generate(&self.key.key, &status) == NY_OK);
    ny_token_keys_replace(self.keys, &self.key, 1);
    return self;
}

void realm_free(realm *self) {
    ny_authority_free(&self->authority);
    ny_token_keys_free(self->keys);
    EVP_PKEY_free(self->key.key);
}

ny_security *party_create(ny_security_settings settings) {
    ny_status status;
    ny_security *party = NULL;
    if (!settings.user) settings.user = SERVICE_USER;
    NY_ASSERT(ny_security_create(&settings, &party, &status) == NY_OK);
    return party;
}

ny_security *party_trust(ny_security *party, const realm *issuer) {
    ny_status status;
    ny_buffer der = {0};
    ny_certificate_encode(issuer->authority.certificate, &der);
    NY_ASSERT(ny_security_trust(party, ny_buffer_slice(&der), &status) == NY_OK);
    ny_buffer_free(&der);
    return party;
}

ny_security *party_certify(ny_security *party, const realm *issuer, const char *user) {
    ny_status status;
    EVP_PKEY *key = NULL;
    X509 *certificate = NULL;
    ny_certificate_spec spec = {.user = user, .validity_sec = (int64_t)100 * HOUR_SEC};
    NY_ASSERT(ny_key_generate(&key, &status) == NY_OK);
    NY_ASSERT(ny_certificate_issue(&issuer->authority, key, &spec, time(NULL), &certificate, &status) == NY_OK);
    NY_ASSERT(ny_security_set_certificate(party_trust(party, issuer), certificate, key, &status) == NY_OK);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return party;
}

ny_security *party_enrol(ny_security *party, const realm *cluster, const char *user) {
    ny_security_trust_cluster(party, &cluster->authority.certificate, 1);
    ny_token_keys_replace(ny_security_token_keys(party), &cluster->key, 1);
    return party_certify(party, cluster, user);
}

ny_security *party_give_token(ny_security *party, const realm *cluster, const char *user, bool is_proven,
                              int64_t age_sec) {
    ny_status status;
    ny_arena arena = {0};
    ny_buffer bytes = {0};
    Kudu__Security__SignedTokenPB *token = NULL;
    NY_ASSERT(ny_token_sign_authn(cluster->keys, user, is_proven, time(NULL) - age_sec, HOUR_SEC, &arena, &token,
                                  &status) == NY_OK);
    ny_message_encode(&token->base, &bytes);
    ny_security_set_token(party, ny_buffer_slice(&bytes));
    ny_buffer_free(&bytes);
    ny_arena_free(&arena);
    return party;
}

typedef struct {
    meeting plan;
    ny_login client, server;
    unsigned message_count;
    outcome result;
} conversation;

/* Takes one frame off the wire, without its size. */
static ny_code take_frame(const ny_login *receiver, ny_slice *wire, ny_buffer *frame, ny_status *status) {
    ny_tls *cipher = ny_login_cipher(receiver);
    ny_reader reader = {.rest = *wire};
    ny_buffer plain = {0};
    ny_code code = NY_OK;
    if (cipher) {
        code = ny_tls_open(cipher, wire, ny_buffer_reserve(&plain, wire->size), wire->size, &plain.size, status);
        reader.rest = ny_buffer_slice(&plain);
    }
    ny_slice bytes = ny_read_bytes(&reader, __builtin_bswap32(ny_read_u32(&reader)));
    ny_put_bytes(frame, bytes.data, bytes.size);
    if (!cipher) *wire = reader.rest;
    ny_buffer_free(&plain);
    return code == NY_OK && reader.failed ? ny_fail(status, NY_INVALID_ARGUMENT, "the sides are out of step") : code;
}

static ny_code deliver(conversation *self, ny_login *receiver, ny_slice *wire, ny_buffer *answer) {
    ny_status *status = &self->result.status;
    bool is_server = receiver == &self->server;
    ny_buffer frame = {0}, message = {0};
    ny_arena arena = {0};
    ProtobufCMessage *header = NULL;
    ny_frame_body body = {0};
    ny_code code = take_frame(receiver, wire, &frame, status);
    ny_reader reader = {.rest = ny_buffer_slice(&frame)};
    const ProtobufCMessageDescriptor *type =
        is_server ? &kudu__rpc__request_header__descriptor : &kudu__rpc__response_header__descriptor;
    if (code == NY_OK) code = ny_read_frame_header(&reader, type, &arena, &header, status);
    if (code == NY_OK) code = ny_read_frame_body(&reader, NULL, 0, &arena, &body, status);
    ny_put_bytes(&message, body.message.data, body.message.size);
    if (self->plan.meddle) self->plan.meddle(self->plan.context, self->message_count++, &message);
    ny_slice bytes = ny_buffer_slice(&message);
    if (code == NY_OK && is_server)
        code = ny_login_serve(receiver, ((Kudu__Rpc__RequestHeader *)header)->call_id, bytes, answer, status);
    else if (code == NY_OK) code = ny_login_continue(receiver, bytes, answer, status);
    ny_buffer_free(&frame);
    ny_buffer_free(&message);
    ny_arena_free(&arena);
    return code;
}

static ny_code serve_all(conversation *self, ny_slice wire, ny_buffer *answers) {
    ny_code code = NY_OK;
    while (code == NY_OK && wire.size > 0 && self->server.step != NY_LOGIN_DONE) {
        ny_tls *cipher = ny_login_cipher(&self->server);
        ny_buffer plain = {0};
        code = deliver(self, &self->server, &wire, cipher ? &plain : answers);
        if (code == NY_OK && plain.size > 0)
            code = ny_tls_seal(cipher, ny_buffer_slice(&plain), answers, &self->result.status);
        ny_buffer_free(&plain);
    }
    if (code == NY_NOT_AUTHORIZED)
        self->result.error = self->server.refusal ? self->server.refusal : NY_RPC_FATAL_UNAUTHORIZED;
    return code;
}

outcome meet(meeting plan) {
    conversation self = {
        .plan = plan,
        .client = {.security = plan.client, .peer_host = "localhost", .is_local = plan.is_local},
        .server = {.security = plan.server,
                   .peer_host = plan.client_host ? plan.client_host : "10.1.2.3",
                   .is_local = plan.is_local},
    };
    ny_buffer *sent = &self.result.wire, answers = {0};
    ny_login_start(&self.client, sent);
    size_t served = NY_RPC_PREAMBLE_BYTES;
    ny_code code = NY_OK;
    for (unsigned turn = 0; code == NY_OK; turn++) {
        answers.size = 0;
        code = serve_all(&self, (ny_slice){sent->data + served, sent->size - served}, &answers);
        served = sent->size;
        if (code != NY_OK || self.server.step == NY_LOGIN_DONE) break;
        ny_slice wire = ny_buffer_slice(&answers);
        if (wire.size == 0 || turn == TURNS_MAX || self.client.step == NY_LOGIN_DONE)
            code = ny_fail(&self.result.status, NY_TIMED_OUT, "each side waits for the other");
        else code = deliver(&self, &self.client, &wire, sent);
    }
    self.result.status.code = code;
    if (code == NY_OK) self.result.identity = self.server.identity;
    ny_login_destroy(&self.client);
    ny_login_destroy(&self.server);
    ny_buffer_free(&answers);
    return self.result;
}
