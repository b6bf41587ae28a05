/* A keeper's life and its rounds. */
#include <errno.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "runtime/log.h"
#include "service/keeper/state.h"

enum {
    ROUND_MS = 1000,
    EAGER_ROUND_MS = 20,
    EAGER_SEC = 30,
    QUIET_SEC = 60,
    INBOX_BYTES_MAX = 8 << 20,
    MICROS_PER_SEC = 1000000
};

typedef struct {
    ny_keeper *keeper;
    ny_peer *from;
    ny_arena arena;
    ny_key_message message;
} letter;

int64_t ny_keeper_now_sec(const ny_keeper *keeper) {
    return ny_os_wall_micros(keeper->server->os) / MICROS_PER_SEC;
}

static bool follows_file(const ny_keeper *keeper) {
    return *keeper->server->flags->credentials;
}

void ny_keeper_complain(ny_keeper *keeper, const ny_status *failure) {
    uint64_t trouble = ny_hash(ny_slice_of(failure->message));
    uint64_t now = ny_os_monotonic_micros(keeper->server->os);
    if (trouble == keeper->trouble && now < keeper->quiet_until_micros) return;
    ny_log(NY_LOG_WARNING, "this server keeps the keys that it has: %s", failure->message);
    keeper->trouble = trouble;
    keeper->quiet_until_micros = now + (uint64_t)QUIET_SEC * MICROS_PER_SEC;
}

void ny_keeper_trust(ny_keeper *keeper, const ny_authority *authorities, size_t count) {
    X509 *certificates[NY_AUTHORITIES_MAX];
    for (size_t i = 0; i < count; i++) certificates[i] = authorities[i].certificate;
    ny_security_trust_cluster(keeper->server->security, certificates, count);
    ny_mutex_lock(&keeper->mutex);
    keeper->authority.size = 0;
    ny_certificate_encode(authorities[0].certificate, &keeper->authority);
    ny_mutex_unlock(&keeper->mutex);
}

bool ny_keeper_wants_certificate(const ny_keeper *keeper, const ny_authority *authority) {
    if (ny_security_has_given_certificate(keeper->server->security)) return false;
    return !keeper->certificate || ny_certificate_is_due(keeper->certificate, ny_keeper_now_sec(keeper)) ||
           X509_NAME_cmp(X509_get_issuer_name(keeper->certificate), X509_get_subject_name(authority->certificate)) != 0;
}

ny_code ny_keeper_certify(const ny_keeper *keeper, const ny_authority *authority, EVP_PKEY *key,
                          const char *const *hosts, size_t host_count, X509 **out, ny_status *status) {
    ny_identity self = ny_security_self(keeper->server->security);
    ny_certificate_spec spec = {.user = follows_file(keeper) ? NY_CREDENTIALS_SERVICE_USER : self.user,
                                .hosts = hosts,
                                .host_count = host_count,
                                .validity_sec = keeper->server->flags->ipki_server_cert_expiration_seconds};
    return ny_certificate_issue(authority, key, &spec, ny_keeper_now_sec(keeper), out, status);
}

ny_code ny_keeper_install(ny_keeper *keeper, X509 *certificate, ny_status *status) {
    ny_code code = ny_security_set_certificate(keeper->server->security, certificate, keeper->next_key, status);
    if (code != NY_OK) {
        X509_free(certificate);
        return code;
    }
    ny_log(NY_LOG_INFO, "this server has %s certificate from its cluster", keeper->certificate ? "a new" : "a");
    X509_free(keeper->certificate);
    keeper->certificate = certificate;
    EVP_PKEY_free(keeper->next_key);
    keeper->next_key = NULL;
    return NY_OK;
}

ny_code ny_keeper_renew_own(ny_keeper *keeper, const ny_authority *authority, ny_status *status) {
    if (!ny_keeper_wants_certificate(keeper, authority)) return NY_OK;
    X509 *certificate = NULL;
    ny_code code = keeper->next_key ? NY_OK : ny_key_generate(&keeper->next_key, status);
    if (code == NY_OK)
        code = ny_keeper_certify(keeper, authority, keeper->next_key, keeper->hosts, keeper->host_count, &certificate,
                                 status);
    return code == NY_OK ? ny_keeper_install(keeper, certificate, status) : code;
}

static ny_code follow(ny_keeper *keeper, ny_status *status) {
    return follows_file(keeper) ? ny_keeper_follow_file(keeper, status) : ny_keeper_follow_catalog(keeper, status);
}

/* Clients come as soon as a new server is listed, so its first keys cannot wait for a round. */
static uint64_t pause_ms(const ny_keeper *keeper) {
    int64_t age_sec = ny_keeper_now_sec(keeper) - keeper->server->started_micros / MICROS_PER_SEC;
    if (!keeper->has_keys && age_sec >= 0 && age_sec < EAGER_SEC) return EAGER_ROUND_MS;
    return (uint64_t)NY_MAX(NY_MIN(keeper->server->flags->heartbeat_interval_ms, ROUND_MS), EAGER_ROUND_MS);
}

static void run_round(void *context) {
    ny_keeper *keeper = context;
    ny_status status;
    if (follow(keeper, &status) != NY_OK) ny_keeper_complain(keeper, &status);
    ny_mutex_lock(&keeper->mutex);
    if (keeper->timer) ny_timer_start(keeper->timer, pause_ms(keeper));
    ny_mutex_unlock(&keeper->mutex);
}

static void on_timer(void *context) {
    ny_keeper *keeper = context;
    ny_pool_post(keeper->thread, run_round, keeper);
}

static void discard(letter *arrived) {
    ny_arena_free(&arrived->arena);
    free(arrived);
}

static void read_letter(void *context) {
    letter *arrived = context;
    ny_keeper *keeper = arrived->keeper;
    ny_status status;
    if (ny_keeper_hear(keeper, arrived->from, &arrived->message, &status) != NY_OK) ny_keeper_complain(keeper, &status);
    ny_mutex_lock(&keeper->mutex);
    keeper->inbox_bytes -= arrived->arena.total_bytes;
    ny_mutex_unlock(&keeper->mutex);
    discard(arrived);
}

/* Servers ask again every round, so what finds the inbox full is dropped. */
static ny_code receive(void *context, ny_peer *from, ny_slice bytes, ny_status *status) {
    ny_keeper *keeper = context;
    letter *arrived = ny_memdup(&(letter){.keeper = keeper, .from = from}, sizeof *arrived);
    if (bytes.size <= INBOX_BYTES_MAX)
        bytes.data = (const uint8_t *)ny_arena_text(&arrived->arena, bytes.data, bytes.size);
    ny_code code = ny_key_message_decode(bytes, &arrived->arena, &arrived->message, status);
    ny_mutex_lock(&keeper->mutex);
    bool is_taken = code == NY_OK && keeper->timer && keeper->inbox_bytes < INBOX_BYTES_MAX;
    if (is_taken) {
        keeper->inbox_bytes += arrived->arena.total_bytes;
        ny_pool_post(keeper->thread, read_letter, arrived);
    }
    ny_mutex_unlock(&keeper->mutex);
    if (!is_taken) discard(arrived);
    return code;
}

static void add_host(ny_keeper *keeper, const char *host) {
    for (size_t i = 0; i < keeper->host_count; i++)
        if (strcmp(keeper->hosts[i], host) == 0) return;
    if (*host && keeper->host_count < NY_CERTIFIED_HOSTS_MAX) keeper->hosts[keeper->host_count++] = host;
}

static ny_code read_password(const char *flag, const char *command, ny_buffer *out, ny_status *status) {
    ny_code code = *command ? ny_password_of_command(flag, command, out, status) : NY_OK;
    if (code == NY_OK && *command && !*ny_buffer_text(out))
        return ny_fail(status, NY_INVALID_ARGUMENT, "the command of --%s prints no password", flag);
    return code;
}

static ny_code read_passwords(ny_keeper *keeper, ny_status *status) {
    const ny_flags *flags = keeper->server->flags;
    if (!keeper->server->roles[NY_MASTER_ROLE].is_played) return NY_OK;
    ny_code code = read_password("ipki_private_key_password_cmd", flags->ipki_private_key_password_cmd,
                                 &keeper->authority_password, status);
    if (code != NY_OK) return code;
    return read_password("tsk_private_key_password_cmd", flags->tsk_private_key_password_cmd, &keeper->signing_password,
                         status);
}

ny_code ny_keeper_open(ny_server *server, ny_keeper **out, ny_status *status) {
    *out = NULL;
    if (!ny_security_is_on(server->security)) return NY_OK;
    ny_keeper *keeper = *out = NY_NEW(ny_keeper);
    keeper->server = server;
    keeper->thread = ny_pool_create_waiting(server->os, "keys", 1);
    ny_mutex_init(&keeper->mutex);
    add_host(keeper, "localhost");
    add_host(keeper, server->web.advertised.host);
    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT; role++)
        for (size_t i = 0; i < server->roles[role].advertised.count; i++)
            add_host(keeper, server->roles[role].advertised.items[i].host);
    if (!follows_file(keeper)) return read_passwords(keeper, status);
    if (ny_security_has_given_certificate(server->security))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--credentials gives this server its certificate, so leave out --rpc_certificate_file");
    return ny_keeper_follow_file(keeper, status);
}

/* Whoever can read the files needs no login, and in a catalog's finds the keys to log in as anyone. */
static void shut_out_other_users(const char *directory) {
    struct stat facts;
    if (stat(directory, &facts) != 0 || !(facts.st_mode & (S_IRWXG | S_IRWXO))) return;
    if (chmod(directory, facts.st_mode & S_IRWXU) == 0)
        ny_log(NY_LOG_INFO, "%s is now closed to this machine's other users", directory);
    else ny_log(NY_LOG_WARNING, "this machine's other users may read %s: %s", directory, strerror(errno));
}

void ny_keeper_attach(ny_keeper *keeper) {
    if (!keeper) return;
    ny_node *node = keeper->server->node;
    const ny_disk *disk = ny_node_disk(node);
    for (size_t i = 0; i < ny_disk_root_count(disk); i++)
        if (ny_root_get_state(ny_disk_root(disk, i)) != NY_ROOT_FAILED)
            shut_out_other_users(ny_root_path(ny_disk_root(disk, i)));
    if (!follows_file(keeper))
        ny_peers_listen(ny_node_peers(node), NY_CHANNEL_KEYS,
                        &(ny_peer_listener){.receive = receive, .context = keeper});
}

/* Only a wrong password stops the start: anything else may pass, or be mended by another master. */
ny_code ny_keeper_start(ny_keeper *keeper, ny_status *status) {
    if (!keeper) return NY_OK;
    if (follow(keeper, status) == NY_NOT_AUTHORIZED) return NY_NOT_AUTHORIZED;
    ny_mutex_lock(&keeper->mutex);
    keeper->timer = ny_timer_create(keeper->server->timer_loop, on_timer, keeper);
    ny_timer_start(keeper->timer, pause_ms(keeper));
    ny_mutex_unlock(&keeper->mutex);
    return NY_OK;
}

void ny_keeper_stop(ny_keeper *keeper) {
    if (!keeper) return;
    ny_mutex_lock(&keeper->mutex);
    keeper->timer = NULL;
    ny_mutex_unlock(&keeper->mutex);
}

void ny_keeper_free(ny_keeper *keeper) {
    if (!keeper) return;
    ny_pool_free(keeper->thread);
    ny_secret_free(&keeper->authority_password);
    ny_secret_free(&keeper->signing_password);
    ny_secret_free(&keeper->source);
    ny_credentials_free(&keeper->credentials);
    ny_keyring_free(&keeper->ring);
    EVP_PKEY_free(keeper->next_key);
    X509_free(keeper->certificate);
    ny_buffer_free(&keeper->authority);
    ny_mutex_destroy(&keeper->mutex);
    free(keeper);
}
