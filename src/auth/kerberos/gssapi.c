/* SASL GSSAPI, through Cyrus SASL. It is given no mutexes: MIT Kerberos needs none, and Cyrus would hold one for the
 * whole process while a client waits for the KDC. */
#include <sasl/sasl.h>

#include "auth/kerberos/internal.h"

#define MECHANISM "GSSAPI"
#define AS_CALLBACK(function) ((int (*)(void))(void (*)(void))(function))

enum { STEPS_MAX = 8, WRAPPED_BYTES_MAX = 64 << 10 };

struct ny_gssapi {
    ny_kerberos *kerberos;
    sasl_conn_t *connection;
    gss_cred_id_t credential;
    bool is_server, is_done, has_failed;
    unsigned step_count;
    sasl_callback_t callbacks[3]; /* The rest is a server's. */
    char *cause;
    ny_buffer proven_name;
    ny_kerberos_name client;
};

/* Why a ticket was refused is only logged, and by default to syslog. */
static int note_cause(void *context, int level, const char *message) {
    ny_gssapi *exchange = context;
    if (exchange && !exchange->cause && level <= SASL_LOG_FAIL) exchange->cause = ny_strdup(message);
    return SASL_OK;
}

/* The other mechanisms and their libraries stay out of the process, and so do settings meant for other programs. */
static int choose_file(void *context, const char *path, sasl_verify_type_t type) {
    (void)context;
    return type == SASL_VRFY_PLUGIN && strstr(path, "/libgssapiv2") ? SASL_OK : SASL_CONTINUE;
}

/* The ticket's principal, before Cyrus trims it. SASL_USERNAME would be the name that the client asks to act as. */
static int note_name(sasl_conn_t *connection, void *context, const char *name, unsigned size, unsigned flags,
                     const char *realm, char *out, unsigned out_size_max, unsigned *out_size) {
    (void)connection, (void)realm;
    ny_gssapi *exchange = context;
    if (size == 0) size = (unsigned)strlen(name);
    if (size >= out_size_max) return SASL_BUFOVER;
    if (flags & SASL_CU_AUTHID) {
        exchange->proven_name.size = 0;
        ny_put_bytes(&exchange->proven_name, name, size);
    }
    memmove(out, name, size);
    out[size] = '\0';
    *out_size = size;
    return SASL_OK;
}

static int start_result;

static void start_library(void) {
    static const sasl_callback_t callbacks[] = {{SASL_CB_LOG, AS_CALLBACK(note_cause), NULL},
                                                {SASL_CB_VERIFYFILE, AS_CALLBACK(choose_file), NULL},
                                                {SASL_CB_LIST_END, NULL, NULL}};
    start_result = sasl_client_init(callbacks);
    if (start_result == SASL_OK) start_result = sasl_server_init(callbacks, "nyala");
}

static ny_code fail(ny_gssapi *exchange, int result, ny_status *status) {
    exchange->has_failed = true;
    if (result == SASL_NOMECH)
        return ny_fail(status, NY_NOT_AUTHORIZED,
                       "Kerberos needs the GSSAPI module of Cyrus SASL: install libsasl2-modules-gssapi-mit");
    const char *detail = exchange->cause;
    if (!detail && exchange->connection) (void)sasl_getprop(exchange->connection, SASL_PLUGERR, (const void **)&detail);
    if (!detail || !detail[0]) detail = sasl_errstring(result, NULL, NULL);
    return ny_fail(status, NY_NOT_AUTHORIZED, "Kerberos: %s", detail);
}

static ny_code refuse(ny_gssapi *exchange, const char *cause, ny_status *status) {
    exchange->has_failed = true;
    return ny_fail(status, NY_NOT_AUTHORIZED, "Kerberos: %s", cause);
}

static ny_code open_connection(ny_gssapi *exchange, const char *host, ny_status *status) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    NY_ASSERT(pthread_once(&once, start_library) == 0);
    const char *service = exchange->kerberos->service;
    int result = start_result;
    if (result == SASL_OK && exchange->is_server) {
        exchange->callbacks[0] = (sasl_callback_t){SASL_CB_CANON_USER, AS_CALLBACK(note_name), exchange};
        exchange->callbacks[1] = (sasl_callback_t){SASL_CB_LOG, AS_CALLBACK(note_cause), exchange};
        result = sasl_server_new(service, host, NULL, NULL, NULL, exchange->callbacks, 0, &exchange->connection);
    } else if (result == SASL_OK) {
        result = sasl_client_new(service, host, NULL, NULL, NULL, 0, &exchange->connection);
    }
    sasl_security_properties_t integrity = {.min_ssf = 1, .max_ssf = 1, .maxbufsize = WRAPPED_BYTES_MAX};
    if (result == SASL_OK) result = sasl_setprop(exchange->connection, SASL_SEC_PROPS, &integrity);
    if (result == SASL_OK) result = sasl_setprop(exchange->connection, SASL_GSS_CREDS, exchange->credential);
    return result == SASL_OK ? NY_OK : fail(exchange, result, status);
}

static ny_code finish(ny_gssapi *exchange, ny_status *status) {
    const sasl_ssf_t *strength = NULL;
    int result = sasl_getprop(exchange->connection, SASL_SSF, (const void **)&strength);
    if (result != SASL_OK) return fail(exchange, result, status);
    if (*strength == 0) return refuse(exchange, "the other side did not agree to integrity protection", status);
    if (exchange->is_server) {
        ny_code code = ny_kerberos_name_of_text(ny_buffer_text(&exchange->proven_name),
                                                exchange->kerberos->uses_auth_to_local, &exchange->client, status);
        exchange->has_failed = code != NY_OK;
        if (code != NY_OK) return code;
    }
    exchange->is_done = true;
    return NY_OK;
}

static ny_code hand_over(ny_gssapi *exchange, ny_code code, ny_gssapi **out) {
    *out = code == NY_OK ? exchange : NULL;
    if (code != NY_OK) ny_gssapi_free(exchange);
    return code;
}

static ny_code start_client(ny_gssapi *exchange, const char *host, ny_buffer *token, ny_status *status) {
    /* The ticket is fetched first, because Cyrus cannot tell a KDC that is down from one that refuses. */
    ny_buffer unused = {0};
    ny_code code = ny_kerberos_first_token(exchange->credential, gss_mech_krb5, exchange->kerberos->service, host,
                                           &unused, status);
    ny_buffer_free(&unused);
    if (code == NY_OK) code = open_connection(exchange, host, status);
    if (code != NY_OK) return code;
    const char *first = NULL;
    unsigned size = 0;
    int result = sasl_client_start(exchange->connection, MECHANISM, NULL, &first, &size, NULL);
    if (result != SASL_CONTINUE) return fail(exchange, result, status);
    ny_put_bytes(token, first, size);
    return NY_OK;
}

ny_code ny_gssapi_initiate(ny_kerberos *kerberos, const char *host, ny_gssapi **out, ny_buffer *token,
                           ny_status *status) {
    ny_gssapi *exchange = NY_NEW(ny_gssapi);
    exchange->kerberos = kerberos;
    ny_code code = ny_kerberos_initiator(kerberos, gss_mech_krb5, &exchange->credential, status);
    if (code == NY_OK) code = start_client(exchange, host, token, status);
    return hand_over(exchange, code, out);
}

ny_code ny_gssapi_accept(ny_kerberos *kerberos, ny_gssapi **out, ny_status *status) {
    NY_ASSERT(kerberos->keytab);
    ny_gssapi *exchange = NY_NEW(ny_gssapi);
    exchange->kerberos = kerberos;
    exchange->is_server = true;
    ny_code code =
        ny_kerberos_acceptor(kerberos->keytab, kerberos->service, gss_mech_krb5, false, &exchange->credential, status);
    /* The credential decides which hosts' tickets are good. A name here only keeps Cyrus from looking one up. */
    if (code == NY_OK) code = open_connection(exchange, "localhost", status);
    return hand_over(exchange, code, out);
}

void ny_gssapi_free(ny_gssapi *exchange) {
    if (!exchange) return;
    sasl_dispose(&exchange->connection);
    ny_gss_release_credential(&exchange->credential);
    ny_buffer_free(&exchange->proven_name);
    free(exchange->cause);
    free(exchange);
}

ny_code ny_gssapi_step(ny_gssapi *exchange, ny_slice token, ny_buffer *answer, ny_status *status) {
    if (exchange->has_failed || exchange->is_done || exchange->step_count == STEPS_MAX)
        return refuse(exchange, "the exchange is over", status);
    if (token.size > NY_KERBEROS_TOKEN_BYTES_MAX) return refuse(exchange, "the token is larger than 128 KiB", status);
    bool is_first = exchange->step_count++ == 0;
    /* Given nothing, Cyrus would start again, and a client might wait for the KDC. */
    if (token.size == 0 && (is_first || !exchange->is_server)) return refuse(exchange, "the token is empty", status);
    const char *in = token.size ? (const char *)token.data : "", *out = NULL;
    unsigned in_size = (unsigned)token.size, out_size = 0;
    int result;
    if (!exchange->is_server) result = sasl_client_step(exchange->connection, in, in_size, NULL, &out, &out_size);
    else if (is_first) result = sasl_server_start(exchange->connection, MECHANISM, in, in_size, &out, &out_size);
    else result = sasl_server_step(exchange->connection, in, in_size, &out, &out_size);
    if (result != SASL_OK && result != SASL_CONTINUE) return fail(exchange, result, status);
    ny_put_bytes(answer, out, out_size);
    return result == SASL_OK ? finish(exchange, status) : NY_OK;
}

bool ny_gssapi_is_done(const ny_gssapi *exchange) {
    return exchange->is_done && !exchange->has_failed;
}

const ny_kerberos_name *ny_gssapi_client(const ny_gssapi *exchange) {
    return &exchange->client;
}

typedef int coder(sasl_conn_t *connection, const char *in, unsigned in_size, const char **out, unsigned *out_size);

/* *out is the connection's, until its next call. */
static ny_code code_bytes(ny_gssapi *exchange, coder *run, ny_slice in, ny_slice *out, ny_status *status) {
    if (!ny_gssapi_is_done(exchange)) return refuse(exchange, "the exchange is not complete", status);
    if (in.size == 0 || in.size > WRAPPED_BYTES_MAX) return refuse(exchange, "it is missing or too large", status);
    const char *bytes = NULL;
    unsigned size = 0;
    int result = run(exchange->connection, (const char *)in.data, (unsigned)in.size, &bytes, &size);
    *out = (ny_slice){(const uint8_t *)bytes, size};
    return result == SASL_OK ? NY_OK : fail(exchange, result, status);
}

ny_code ny_gssapi_wrap(ny_gssapi *exchange, ny_slice plain, ny_buffer *wrapped, ny_status *status) {
    ny_slice bytes = {0};
    ny_code code = code_bytes(exchange, sasl_encode, plain, &bytes, status);
    if (code == NY_OK) ny_put_bytes(wrapped, bytes.data, bytes.size);
    return code;
}

ny_code ny_gssapi_check_wrapped(ny_gssapi *exchange, ny_slice wrapped, ny_slice expected, ny_status *status) {
    ny_slice plain = {0};
    ny_code code = code_bytes(exchange, sasl_decode, wrapped, &plain, status);
    if (code != NY_OK || NY_PLANTED("wrapped_value_is_not_compared")) return code;
    /* Cyrus takes a part of a token for the start of one, and gives nothing. */
    if (plain.size > 0 && ny_slice_equal(plain, expected)) return NY_OK;
    return refuse(exchange, "the other side signed another value", status);
}
