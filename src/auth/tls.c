/* OpenSSL reads from the caller's slice and writes to the caller's buffer, through a BIO that keeps nothing. */
#include "auth/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

enum { RECORD_OVERHEAD_BYTES = 32, UNSENT_BYTES_MAX = 4096 };

struct ny_tls {
    SSL *ssl;
    ny_tls_context *context;
    ny_slice input;
    ny_buffer *output; /* Where records go: the caller's during a call that sends, else `unsent`. */
    ny_buffer unsent;  /* Alerts that reading gave rise to. They go before the next records. */
    bool has_run_dry, has_had_input;
};

static int read_input(BIO *bio, char *bytes, size_t size, size_t *done) {
    ny_tls *self = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *done = NY_MIN(size, self->input.size);
    self->has_run_dry = *done == 0;
    if (self->has_run_dry) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, self->input.data, *done);
    self->input = (ny_slice){self->input.data + *done, self->input.size - *done};
    return 1;
}

static int write_output(BIO *bio, const char *bytes, size_t size, size_t *done) {
    ny_tls *self = BIO_get_data(bio);
    ny_put_bytes(self->output, bytes, size);
    *done = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *slice_method;

static void create_slice_method(void) {
    slice_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "slices");
    NY_ASSERT(slice_method && BIO_meth_set_read_ex(slice_method, read_input) &&
              BIO_meth_set_write_ex(slice_method, write_output) && BIO_meth_set_ctrl(slice_method, control));
}

ny_code ny_tls_create(ny_tls_context *context, bool is_server, bool verifies, ny_tls **out, ny_status *status) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *out = NULL;
    SSL *ssl = NULL;
    if (ny_tls_context_connect(context, is_server, &ssl, status) != NY_OK) return status->code;
    NY_ASSERT(pthread_once(&once, create_slice_method) == 0);
    ny_tls *self = NY_NEW(ny_tls);
    *self = (ny_tls){.ssl = ssl, .context = context, .output = &self->unsent};
    BIO *bio = BIO_new(slice_method);
    NY_ASSERT(bio);
    BIO_set_data(bio, self);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_set_verify(ssl, verifies ? SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT : SSL_VERIFY_NONE, NULL);
    if (is_server) SSL_set_accept_state(ssl);
    else SSL_set_connect_state(ssl);
    *out = self;
    return NY_OK;
}

void ny_tls_free(ny_tls *self) {
    if (!self) return;
    SSL_free(self->ssl);
    ny_buffer_free(&self->unsent);
    free(self);
}

SSL *ny_tls_native(ny_tls *self) {
    return self->ssl;
}

static bool verifies_peer(const ny_tls *self) {
    return SSL_get_verify_mode(self->ssl) != SSL_VERIFY_NONE;
}

static ny_code fail_handshake(const ny_tls *self, ny_status *status) {
    long result = SSL_get_verify_result(self->ssl);
    if (!verifies_peer(self) || result == X509_V_OK)
        return ny_tls_fail(status, NY_NOT_AUTHORIZED, "the TLS handshake failed");
    ERR_clear_error();
    return ny_fail(status, NY_NOT_AUTHORIZED, "the %s's certificate is not trusted: %s",
                   SSL_is_server(self->ssl) ? "client" : "server", X509_verify_cert_error_string(result));
}

ny_code ny_tls_handshake(ny_tls *self, ny_slice input, ny_buffer *output, ny_status *status) {
    ERR_clear_error();
    self->input = input;
    self->output = output;
    int result = SSL_do_handshake(self->ssl);
    bool has_leftovers = self->input.size > 0;
    self->input = (ny_slice){0};
    self->output = &self->unsent;
    if (result != 1 && SSL_get_error(self->ssl, result) != SSL_ERROR_WANT_READ) return fail_handshake(self, status);
    if (has_leftovers) return ny_fail(status, NY_NOT_AUTHORIZED, "bytes follow the end of the TLS handshake");
    return NY_OK;
}

bool ny_tls_is_established(const ny_tls *self) {
    return SSL_is_init_finished(self->ssl);
}

ny_tls_peer ny_tls_verified_peer(const ny_tls *self) {
    ny_tls_peer peer = {0};
    STACK_OF(X509) *chain = SSL_get0_verified_chain(self->ssl);
    if (!verifies_peer(self) || SSL_get_verify_result(self->ssl) != X509_V_OK || sk_X509_num(chain) <= 0) return peer;
    ny_certificate_user(sk_X509_value(chain, 0), peer.user);
    peer.is_of_cluster =
        ny_tls_context_is_cluster_authority(self->context, sk_X509_value(chain, sk_X509_num(chain) - 1));
    return peer;
}

ny_code ny_tls_channel_bindings(const ny_tls *self, ny_buffer *out, ny_status *status) {
    X509 *certificate =
        SSL_is_server(self->ssl) ? SSL_get_certificate(self->ssl) : SSL_get0_peer_certificate(self->ssl);
    int name = NID_undef;
    if (certificate) (void)X509_get_signature_info(certificate, &name, NULL, NULL, NULL);
    const EVP_MD *hash = EVP_get_digestbynid(name == NID_md5 || name == NID_sha1 ? NID_sha256 : name);
    unsigned size = 0;
    if (!hash || !X509_digest(certificate, hash, ny_buffer_reserve(out, EVP_MAX_MD_SIZE), &size))
        return ny_tls_fail(status, NY_NOT_AUTHORIZED, "Kerberos cannot bind to a certificate that is signed this way");
    out->size += size;
    return NY_OK;
}

size_t ny_tls_sealed_bytes(size_t plain_bytes) {
    return plain_bytes + (plain_bytes / NY_TLS_RECORD_BYTES + 1) * RECORD_OVERHEAD_BYTES;
}

ny_code ny_tls_seal(ny_tls *self, ny_slice plain, ny_buffer *out, ny_status *status) {
    ny_put_bytes(out, self->unsent.data, self->unsent.size);
    self->unsent.size = 0;
    size_t written = 0;
    self->output = out;
    bool is_sealed = plain.size == 0 || SSL_write_ex(self->ssl, plain.data, plain.size, &written);
    self->output = &self->unsent;
    return is_sealed ? NY_OK : ny_tls_fail(status, NY_NETWORK_ERROR, "TLS has failed");
}

/* Under TLS 1.3 a client has finished before the server has seen its certificate, and so hears of a refusal only now.
 * The refusal is a frame of Kudu's, whose first byte no record has. */
static bool is_refusal(ny_tls *self, ny_slice sealed) {
    bool is_first = !self->has_had_input && sealed.size > 0;
    self->has_had_input |= is_first;
    return is_first && !SSL_is_server(self->ssl) && sealed.data[0] == 0;
}

ny_code ny_tls_open(ny_tls *self, ny_slice *sealed, uint8_t *plain, size_t size, size_t *opened, ny_status *status) {
    *opened = 0;
    if (is_refusal(self, *sealed))
        return ny_fail(status, NY_NOT_AUTHORIZED, "the server has refused the TLS handshake; its log says why");
    self->input = *sealed;
    bool has_read = true;
    while (has_read && *opened < size) {
        size_t count = 0;
        self->has_run_dry = false;
        has_read = SSL_read_ex(self->ssl, plain + *opened, size - *opened, &count);
        *opened += has_read ? count : 0;
    }
    *sealed = self->input;
    self->input = (ny_slice){0};
    if (self->unsent.size > UNSENT_BYTES_MAX) return ny_fail(status, NY_NETWORK_ERROR, "it keeps renegotiating TLS");
    if (has_read || self->has_run_dry) return NY_OK;
    bool is_closed = SSL_get_shutdown(self->ssl) & SSL_RECEIVED_SHUTDOWN;
    return ny_tls_fail(status, NY_NETWORK_ERROR, is_closed ? "the connection was closed" : "a TLS record is bad");
}
