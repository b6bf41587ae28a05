/* Without --credentials the leader of the masters keeps a keyring in the catalog. Its followers read their own
 * replicas, so that they take tokens before any election, and every other server asks all the masters, each round. A
 * master gets the whole keyring and certifies itself. A tablet server gets the public keys and a certificate. */
#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/x509.h>

#include "cluster/master/keyring_row.h"
#include "runtime/log.h"
#include "service/keeper/state.h"

static ny_master *master_of(const ny_keeper *keeper) {
    return ny_cluster_master(keeper->server->cluster);
}

static ny_keyring_passwords passwords_of(ny_keeper *keeper) {
    return (ny_keyring_passwords){ny_buffer_text(&keeper->authority_password),
                                  ny_buffer_text(&keeper->signing_password)};
}

static ny_keyring_terms terms_of(const ny_flags *flags) {
    int64_t authn_sec = flags->authn_token_validity_seconds, authz_sec = flags->authz_token_validity_seconds;
    return (ny_keyring_terms){.authority_sec = flags->ipki_ca_cert_expiration_seconds,
                              .rotation_sec = flags->tsk_rotation_seconds,
                              .token_sec = NY_MAX(authn_sec, authz_sec)};
}

/* Replicas and grants may lag, so an older keyring is passed over. But the leader's replica is the truth. */
static ny_code adopt(ny_keeper *keeper, ny_slice bytes, bool is_truth, ny_status *status) {
    if (bytes.size == 0 || ny_slice_equal(bytes, ny_buffer_slice(&keeper->source))) return NY_OK;
    if (!is_truth && ny_keyring_peek_revision(bytes) <= keeper->ring.revision) return NY_OK;
    ny_keyring_passwords passwords = passwords_of(keeper);
    ny_keyring fresh;
    ny_code code = ny_keyring_decode(bytes, master_of(keeper) ? &passwords : NULL, &fresh, status);
    if (code != NY_OK) {
        ny_keyring_free(&fresh);
        return code;
    }
    ny_keyring_free(&keeper->ring);
    keeper->ring = fresh;
    ny_secret_free(&keeper->source);
    ny_put_bytes(&keeper->source, bytes.data, bytes.size);
    ny_keeper_trust(keeper, &fresh.authority, 1);
    ny_token_keys_replace(ny_security_token_keys(keeper->server->security), fresh.keys.items, fresh.keys.count);
    return NY_OK;
}

/* Nothing is signed with a key until the catalog has committed it. */
static ny_code advance(ny_keeper *keeper, ny_slice stored, ny_status *status) {
    ny_keyring_terms terms = terms_of(keeper->server->flags);
    int64_t now_sec = ny_keeper_now_sec(keeper);
    if (stored.size > 0 && !ny_keyring_is_due(&keeper->ring, &terms, now_sec)) return NY_OK;
    ny_keyring_passwords passwords = passwords_of(keeper);
    ny_keyring next = {0};
    ny_buffer bytes = {0};
    ny_code code = stored.size > 0 ? ny_keyring_decode(stored, &passwords, &next, status) : NY_OK;
    if (code == NY_OK) code = ny_keyring_advance(&next, &terms, now_sec, status);
    if (code == NY_OK) {
        ny_keyring_encode(&next, &passwords, &bytes);
        code = ny_master_replace_keyring(master_of(keeper), stored, ny_buffer_slice(&bytes), status);
    }
    if (code == NY_OK) {
        ny_log(NY_LOG_INFO, "%s; the newest key for tokens is number %" PRId64,
               stored.size > 0 ? "renewed the cluster's keyring" : "made the cluster's certificate authority",
               next.keys.items[next.keys.count - 1].sequence);
        code = adopt(keeper, ny_buffer_slice(&bytes), true, status);
    }
    ny_secret_free(&bytes);
    ny_keyring_free(&next);
    return code;
}

static ny_code follow_own_replica(ny_keeper *keeper, bool leads, ny_status *status) {
    ny_buffer stored = {0};
    ny_code code = ny_master_read_keyring(master_of(keeper), &stored, status);
    if (code == NY_OK) code = adopt(keeper, ny_buffer_slice(&stored), leads, status);
    if (code == NY_OK && leads) code = advance(keeper, ny_buffer_slice(&stored), status);
    ny_secret_free(&stored);
    bool is_passing = code == NY_ILLEGAL_STATE || code == NY_SERVICE_UNAVAILABLE || code == NY_ABORTED;
    return is_passing ? NY_OK : code;
}

static void send_message(ny_keeper *keeper, ny_peer *to, const ny_key_message *message) {
    if (ny_peer_version(to) < NY_PACKET_VERSION_OF_KEYS) return;
    ny_buffer bytes = {0};
    ny_key_message_encode(message, &bytes);
    ny_peer_post(to, NY_CHANNEL_KEYS, ny_buffer_slice(&bytes), NULL, 0);
    ny_peers_flush(ny_node_peers(keeper->server->node));
    ny_secret_free(&bytes);
}

static ny_code ask_masters(ny_keeper *keeper, ny_status *status) {
    ny_key_message message = {.kind = NY_KEYS_ASK,
                              .ask = {.revision = keeper->ring.revision, .is_master = master_of(keeper) != NULL}};
    ny_buffer key = {0};
    if (!message.ask.is_master && ny_keeper_wants_certificate(keeper, &keeper->ring.authority)) {
        if (!keeper->next_key && ny_key_generate(&keeper->next_key, status) != NY_OK) return status->code;
        ny_key_encode(keeper->next_key, false, &key);
        message.ask.key = ny_buffer_slice(&key);
        message.ask.host_count = keeper->host_count;
        memcpy((void *)message.ask.hosts, (const void *)keeper->hosts, sizeof keeper->hosts);
    }
    ny_node *node = keeper->server->node;
    ny_id self = ny_node_server_id(node);
    ny_master_list masters;
    ny_cluster_list_masters(keeper->server->cluster, &masters);
    for (uint32_t i = 0; i < masters.count; i++)
        if (!ny_id_equal(&masters.items[i].id, &self))
            send_message(keeper, ny_peers_get(ny_node_peers(node), &masters.items[i].id), &message);
    ny_buffer_free(&key);
    return NY_OK;
}

static ny_code use_keyring(ny_keeper *keeper, ny_status *status) {
    const ny_authority *authority = &keeper->ring.authority;
    ny_code code = authority->key ? ny_keeper_renew_own(keeper, authority, status) : NY_OK;
    keeper->has_keys = authority->certificate != NULL;
    return code;
}

ny_code ny_keeper_follow_catalog(ny_keeper *keeper, ny_status *status) {
    ny_master *master = master_of(keeper);
    bool leads = master && ny_master_check_leader(master, status) == NY_OK;
    ny_code code = master ? follow_own_replica(keeper, leads, status) : NY_OK;
    ny_status failure; /* Whatever is wrong with the replica, the others may help, and what it has is still good. */
    if ((!leads && ask_masters(keeper, &failure) != NY_OK) || use_keyring(keeper, &failure) != NY_OK)
        return (*status = failure).code;
    return code;
}

static ny_code certify_asker(const ny_keeper *keeper, const ny_key_message *asked, ny_buffer *der, ny_status *status) {
    EVP_PKEY *key = NULL;
    X509 *certificate = NULL;
    ny_code code = ny_key_decode(asked->ask.key, false, &key, status);
    if (code == NY_OK)
        code = ny_keeper_certify(keeper, &keeper->ring.authority, key, asked->ask.hosts, asked->ask.host_count,
                                 &certificate, status);
    if (code == NY_OK) ny_certificate_encode(certificate, der);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return code;
}

/* Packets come only from servers, any of which could as well copy the catalog. */
static ny_code hear_ask(ny_keeper *keeper, ny_peer *from, const ny_key_message *asked, ny_status *status) {
    if (!keeper->ring.authority.key) return NY_OK;
    ny_key_message answer = {.kind = NY_KEYS_GRANT};
    ny_buffer public_ring = {0}, certificate = {0};
    if (asked->ask.revision < keeper->ring.revision) {
        if (!asked->ask.is_master) ny_keyring_encode(&keeper->ring, NULL, &public_ring);
        answer.grant.keyring = ny_buffer_slice(asked->ask.is_master ? &keeper->source : &public_ring);
    }
    ny_code code = asked->ask.key.size > 0 ? certify_asker(keeper, asked, &certificate, status) : NY_OK;
    answer.grant.certificate = ny_buffer_slice(&certificate);
    if (answer.grant.keyring.size > 0 || certificate.size > 0) send_message(keeper, from, &answer);
    ny_buffer_free(&public_ring);
    ny_buffer_free(&certificate);
    return code;
}

/* Every master answers, so all but the first certificate are for a key that is no longer the next. */
static ny_code take_certificate(ny_keeper *keeper, ny_slice der, ny_status *status) {
    X509 *certificate = NULL;
    if (der.size == 0 || !keeper->next_key || !keeper->ring.authority.certificate) return NY_OK;
    ny_code code = ny_certificate_decode(der, &certificate, status);
    if (code == NY_OK && X509_check_private_key(certificate, keeper->next_key) == 1)
        return ny_keeper_install(keeper, certificate, status);
    ERR_clear_error();
    X509_free(certificate);
    return code;
}

ny_code ny_keeper_hear(ny_keeper *keeper, ny_peer *from, const ny_key_message *message, ny_status *status) {
    if (message->kind == NY_KEYS_ASK) return hear_ask(keeper, from, message, status);
    ny_code code = adopt(keeper, message->grant.keyring, false, status);
    if (code == NY_OK) code = take_certificate(keeper, message->grant.certificate, status);
    return code == NY_OK ? use_keyring(keeper, status) : code;
}
