#include "auth/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <strings.h>
#include <time.h>

#include "auth/authority.h"
#include "os/lock.h"

/* AES-128 comes first because it is the cheapest where the CPU helps. */
#define CIPHERS "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE+AESGCM:ECDHE+CHACHA20"
#define CIPHERSUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define SELF_SIGNED_VALIDITY_SEC (INT64_C(10) * 365 * 86400)

typedef struct {
    X509 *certificate;
    bool is_of_cluster;
} trusted_authority;

typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
    ny_certificates *intermediates; /* Or NULL. */
    int64_t expiry_sec;             /* 0 if no authority has signed it. */
    char user[NY_USER_BYTES_MAX + 1];
} own_certificate;

struct ny_tls_context {
    const ny_security_settings *settings;
    ny_mutex mutex; /* Guards the rest. */
    SSL_CTX *shared;
    NY_ARRAY(trusted_authority) authorities;
    own_certificate own;
};

ny_code ny_tls_fail(ny_status *status, ny_code code, const char *what) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return ny_fail(status, code, "%s%s%s", what, reason ? ": " : "", reason ? reason : "");
}

ny_tls_context *ny_tls_context_create(const ny_security_settings *settings) {
    ny_tls_context *self = NY_NEW(ny_tls_context);
    self->settings = settings;
    ny_mutex_init(&self->mutex);
    return self;
}

static void free_own(own_certificate *own) {
    X509_free(own->certificate);
    EVP_PKEY_free(own->key);
    sk_X509_pop_free(own->intermediates, X509_free);
    *own = (own_certificate){0};
}

void ny_tls_context_free(ny_tls_context *self) {
    free_own(&self->own);
    for (size_t i = 0; i < self->authorities.count; i++) X509_free(self->authorities.items[i].certificate);
    free(self->authorities.items);
    SSL_CTX_free(self->shared);
    ny_mutex_destroy(&self->mutex);
    free(self);
}

static int version_named(const char *name, size_t size) {
    static const char *const names[] = {"TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"};
    for (size_t i = 0; i < NY_COUNT(names); i++)
        if (strlen(names[i]) == size && strncasecmp(names[i], name, size) == 0) return TLS1_VERSION + (int)i;
    return 0;
}

/* Nothing older than 1.2 is spoken, whatever the flags allow. */
static ny_code read_versions(const ny_security_settings *settings, int *least, int *most, ny_status *status) {
    *least = version_named(settings->tls_min_protocol, strlen(settings->tls_min_protocol));
    if (*least == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--rpc_tls_min_protocol must be TLSv1.2 or TLSv1.3, not '%.100s'",
                       settings->tls_min_protocol);
    *least = NY_MAX(*least, TLS1_2_VERSION);
    *most = TLS1_3_VERSION;
    for (const char *list = settings->tls_excluded_protocols; *list; list += *list == ',') {
        size_t size = strcspn(list, ",");
        int version = version_named(list, size);
        if (version == 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "--rpc_tls_excluded_protocols: '%.*s' is not such as TLSv1.3",
                           (int)NY_MIN(size, 100), list);
        if (version == TLS1_2_VERSION) *least = TLS1_3_VERSION;
        if (version == TLS1_3_VERSION) *most = TLS1_2_VERSION;
        list += size;
    }
    if (*least <= *most) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--rpc_tls_excluded_protocols leaves no version of TLS");
}

static ny_code configure(SSL_CTX *shared, const ny_security_settings *settings, ny_status *status) {
    int least = 0, most = 0;
    if (read_versions(settings, &least, &most, status) != NY_OK) return status->code;
    if (!SSL_CTX_set_min_proto_version(shared, least) || !SSL_CTX_set_max_proto_version(shared, most))
        return ny_tls_fail(status, NY_RUNTIME_ERROR, "cannot set the versions of TLS");
    if (!SSL_CTX_set_cipher_list(shared, settings->tls_ciphers[0] ? settings->tls_ciphers : CIPHERS))
        return ny_tls_fail(status, NY_INVALID_ARGUMENT, "--rpc_tls_ciphers");
    if (!SSL_CTX_set_ciphersuites(shared, settings->tls_ciphersuites[0] ? settings->tls_ciphersuites : CIPHERSUITES))
        return ny_tls_fail(status, NY_INVALID_ARGUMENT, "--rpc_tls_ciphersuites");
    /* Kudu's negotiation has no place for tickets, and its clients never resume a session. */
    (void)SSL_CTX_set_num_tickets(shared, 0);
    (void)SSL_CTX_set_session_cache_mode(shared, SSL_SESS_CACHE_OFF);
    (void)SSL_CTX_set_options(shared, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION |
                                          SSL_OP_CIPHER_SERVER_PREFERENCE);
    (void)SSL_CTX_set_mode(shared, SSL_MODE_RELEASE_BUFFERS); /* An idle connection then holds no records. */
    return NY_OK;
}

/* With the mutex. */
static ny_code prepare(ny_tls_context *self, ny_status *status) {
    if (self->shared) return NY_OK;
    SSL_CTX *shared = SSL_CTX_new(TLS_method());
    if (!shared) return ny_tls_fail(status, NY_RUNTIME_ERROR, "cannot set up TLS");
    if (configure(shared, self->settings, status) != NY_OK) {
        SSL_CTX_free(shared);
        return status->code;
    }
    for (size_t i = 0; i < self->authorities.count; i++)
        (void)X509_STORE_add_cert(SSL_CTX_get_cert_store(shared), self->authorities.items[i].certificate);
    self->shared = shared;
    return NY_OK;
}

ny_code ny_tls_context_check(ny_tls_context *self, ny_status *status) {
    int least = 0, most = 0;
    if (!self->settings->tls_ciphers[0] && !self->settings->tls_ciphersuites[0])
        return read_versions(self->settings, &least, &most, status);
    ny_mutex_lock(&self->mutex);
    ny_code code = prepare(self, status);
    ny_mutex_unlock(&self->mutex);
    return code;
}

/* With the mutex. */
static trusted_authority *find_authority(const ny_tls_context *self, const X509 *certificate) {
    for (size_t i = 0; i < self->authorities.count; i++)
        if (X509_cmp(self->authorities.items[i].certificate, certificate) == 0) return &self->authorities.items[i];
    return NULL;
}

/* With the mutex. */
static void add_authority(ny_tls_context *self, X509 *certificate, bool is_of_cluster) {
    trusted_authority *known = find_authority(self, certificate);
    if (known) {
        known->is_of_cluster |= is_of_cluster;
    } else {
        (void)X509_up_ref(certificate);
        NY_PUSH(self->authorities, (trusted_authority){certificate, is_of_cluster});
        if (self->shared) (void)X509_STORE_add_cert(SSL_CTX_get_cert_store(self->shared), certificate);
    }
}

ny_code ny_tls_context_trust(ny_tls_context *self, ny_slice authorities, ny_status *status) {
    ny_certificates *list = NULL;
    if (ny_certificates_decode(authorities, &list, status) != NY_OK) return status->code;
    ny_mutex_lock(&self->mutex);
    for (int i = 0; i < sk_X509_num(list); i++) add_authority(self, sk_X509_value(list, i), false);
    ny_mutex_unlock(&self->mutex);
    sk_X509_pop_free(list, X509_free);
    return NY_OK;
}

/* A store cannot forget, so the next connection makes a new context. Those that are open keep theirs. */
void ny_tls_context_trust_cluster(ny_tls_context *self, X509 *const *authorities, size_t count) {
    ny_mutex_lock(&self->mutex);
    SSL_CTX_free(self->shared);
    self->shared = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < self->authorities.count; i++) {
        trusted_authority known = self->authorities.items[i];
        if (known.is_of_cluster) X509_free(known.certificate);
        else self->authorities.items[kept++] = known;
    }
    self->authorities.count = kept;
    for (size_t i = 0; i < count; i++) add_authority(self, authorities[i], true);
    ny_mutex_unlock(&self->mutex);
}

bool ny_tls_context_trusted(ny_tls_context *self, size_t index, ny_buffer *der) {
    ny_mutex_lock(&self->mutex);
    bool exists = index < self->authorities.count;
    if (exists) ny_certificate_encode(self->authorities.items[index].certificate, der);
    ny_mutex_unlock(&self->mutex);
    return exists;
}

bool ny_tls_context_is_cluster_authority(ny_tls_context *self, const X509 *authority) {
    ny_mutex_lock(&self->mutex);
    const trusted_authority *known = find_authority(self, authority);
    bool is_of_cluster = known && known->is_of_cluster;
    ny_mutex_unlock(&self->mutex);
    return is_of_cluster;
}

void ny_certificate_user(const X509 *certificate, char user[NY_USER_BYTES_MAX + 1]) {
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int at = X509_NAME_get_index_by_NID(subject, NID_userId, -1);
    user[0] = 0;
    if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_userId, at) >= 0) return;
    unsigned char *text = NULL;
    int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    if (size > 0 && size <= NY_USER_BYTES_MAX && !memchr(text, 0, (size_t)size)) {
        memcpy(user, text, (size_t)size);
        user[size] = 0;
    }
    OPENSSL_free(text);
}

/* With the mutex. */
static ny_code check_own(const ny_tls_context *self, const own_certificate *own, ny_status *status) {
    if (X509_check_private_key(own->certificate, own->key) != 1)
        return ny_tls_fail(status, NY_INVALID_ARGUMENT, "the key is not the certificate's");
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    NY_ASSERT(store && check);
    for (size_t i = 0; i < self->authorities.count; i++)
        (void)X509_STORE_add_cert(store, self->authorities.items[i].certificate);
    ny_code code = NY_OK;
    if (!X509_STORE_CTX_init(check, store, own->certificate, own->intermediates) || X509_verify_cert(check) != 1)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "the certificate cannot be verified: %s",
                       X509_verify_cert_error_string(X509_STORE_CTX_get_error(check)));
    X509_STORE_CTX_free(check);
    X509_STORE_free(store);
    ERR_clear_error();
    return code;
}

/* Takes it over. */
static ny_code adopt(ny_tls_context *self, own_certificate own, ny_status *status) {
    own.expiry_sec = ny_certificate_expiry_sec(own.certificate);
    ny_certificate_user(own.certificate, own.user);
    ny_mutex_lock(&self->mutex);
    ny_code code = check_own(self, &own, status);
    free_own(code == NY_OK ? &self->own : &own);
    if (code == NY_OK) self->own = own;
    ny_mutex_unlock(&self->mutex);
    return code;
}

ny_code ny_tls_context_set_certificate(ny_tls_context *self, X509 *certificate, EVP_PKEY *key, ny_status *status) {
    (void)X509_up_ref(certificate);
    (void)EVP_PKEY_up_ref(key);
    return adopt(self, (own_certificate){.certificate = certificate, .key = key}, status);
}

ny_code ny_tls_context_take_certificate(ny_tls_context *self, ny_certified_key given, ny_status *status) {
    own_certificate own = {.certificate = given.certificate, .key = given.key, .intermediates = given.intermediates};
    return adopt(self, own, status);
}

ny_tls_facts ny_tls_context_facts(ny_tls_context *self) {
    ny_mutex_lock(&self->mutex);
    ny_tls_facts facts = {self->authorities.count > 0, self->own.expiry_sec > time(NULL), {0}};
    if (facts.has_certificate) memcpy(facts.user, self->own.user, sizeof facts.user);
    ny_mutex_unlock(&self->mutex);
    return facts;
}

/* With the mutex. */
static ny_code sign_own(ny_tls_context *self, ny_status *status) {
    ny_certificate_spec spec = {.user = self->settings->user, .validity_sec = SELF_SIGNED_VALIDITY_SEC};
    own_certificate *own = &self->own;
    ny_code code = ny_key_generate(&own->key, status);
    if (code == NY_OK) code = ny_certificate_issue(NULL, own->key, &spec, time(NULL), &own->certificate, status);
    if (code != NY_OK) free_own(own);
    return code;
}

ny_code ny_tls_context_connect(ny_tls_context *self, bool is_server, SSL **out, ny_status *status) {
    const own_certificate *own = &self->own;
    ny_mutex_lock(&self->mutex);
    ny_code code = prepare(self, status);
    if (code == NY_OK && is_server && !own->certificate) code = sign_own(self, status);
    *out = code == NY_OK ? SSL_new(self->shared) : NULL;
    if (code == NY_OK && !*out) code = ny_tls_fail(status, NY_RUNTIME_ERROR, "cannot start TLS");
    if (code == NY_OK && own->certificate &&
        !SSL_use_cert_and_key(*out, own->certificate, own->key, own->intermediates, 1))
        code = ny_tls_fail(status, NY_RUNTIME_ERROR, "cannot use this process's certificate");
    ny_mutex_unlock(&self->mutex);
    if (code == NY_OK) return NY_OK;
    SSL_free(*out);
    *out = NULL;
    return code;
}
