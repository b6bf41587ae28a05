#include <ctype.h>

#include "auth/credentials.h"
#include "client/remote/state.h"

#define AUTHORITIES_BYTES_MAX (4 * NY_MIB)

static const char *setting(ny_remote_login *login, const char *given, const char *variable) {
    const char *text = given ? given : getenv(variable);
    return text && text[0] ? ny_arena_text(&login->texts, text, strlen(text)) : NULL;
}

static ny_code load_authorities(const char *path, ny_security *security, ny_status *status) {
    ny_buffer text = {0};
    ny_code code = ny_path_read_all(ny_os_real(), path, AUTHORITIES_BYTES_MAX, &text, status);
    if (code == NY_OK) {
        code = ny_security_trust(security, ny_buffer_slice(&text), status);
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    ny_buffer_free(&text);
    return code;
}

static ny_code load_jwt(const char *path, ny_security *security, ny_status *status) {
    ny_buffer text = {0};
    ny_code code = ny_path_read_all(ny_os_real(), path, NY_JWT_BYTES_MAX, &text, status);
    while (text.size > 0 && isspace(text.data[text.size - 1])) text.size--;
    if (code == NY_OK && text.size == 0) code = ny_fail(status, NY_INVALID_ARGUMENT, "%s holds no JWT", path);
    if (code == NY_OK) ny_security_set_jwt(security, ny_buffer_slice(&text));
    text.size = 0;
    if (code == NY_OK && !ny_security_trusted(security, 0, &text))
        code = ny_fail(status, NY_INVALID_ARGUMENT,
                       "a JWT is shown only to a server that proves itself: give the cluster's authority with "
                       "--ca-file; a master's web port has it at /ipki-ca-cert");
    ny_buffer_free(&text);
    return code;
}

/* Whoever brings credentials means to use them, and would not want a server to talk the client out of that. */
static ny_code create_security(const ny_login_options *options, ny_security **out, ny_status *status) {
    bool is_demanding = options->requires_security || options->credentials_file || options->jwt_file;
    ny_security_settings settings = {.authentication = is_demanding ? NY_REQUIRED : NY_OPTIONAL,
                                     .encryption = is_demanding ? NY_REQUIRED : NY_OPTIONAL,
                                     .encrypts_loopback = is_demanding};
    ny_code code = ny_security_create(&settings, out, status);
    if (code != NY_OK) return code;
    ny_security_set_kerberos(*out,
                             ny_kerberos_open_cache(options->kerberos_service ? options->kerberos_service : "kudu"));
    if (options->ca_file) code = load_authorities(options->ca_file, *out, status);
    if (code == NY_OK && options->credentials_file)
        code = ny_credentials_load_client(options->credentials_file, *out, status);
    if (code == NY_OK && options->jwt_file) code = load_jwt(options->jwt_file, *out, status);
    return code;
}

ny_code ny_remote_login_open(ny_remote_login *login, const ny_login_options *options, ny_status *status) {
    /* One that is named on the command line is not to lose to one that the environment names. */
    bool is_named = options->credentials_file || options->jwt_file;
    const char *none = is_named ? "" : NULL;
    login->options = (ny_login_options){
        .credentials_file =
            setting(login, options->credentials_file ? options->credentials_file : none, "NYALA_CREDENTIALS"),
        .jwt_file = setting(login, options->jwt_file ? options->jwt_file : none, "NYALA_JWT_FILE"),
        .ca_file = setting(login, options->ca_file, "NYALA_CA_FILE"),
        .kerberos_service = setting(login, options->kerberos_service, "NYALA_KERBEROS_SERVICE"),
        .requires_security = options->requires_security};
    return create_security(&login->options, &login->security, status);
}

void ny_remote_login_close(ny_remote_login *login) {
    ny_security_free(login->security);
    ny_arena_free(&login->texts);
}

void ny_remote_login_adopt(ny_security *security, const ny_rpc_reply *answer) {
    /* SASL PLAIN proves nothing of the server, whose authority could then be anyone's. */
    if (answer->how == NY_BY_PLAIN) return;
    const Kudu__Master__ConnectToMasterResponsePB *wire = answer->message;
    for (size_t i = 0; i < wire->n_ca_cert_der; i++) {
        ny_status status;
        if (ny_security_trust(security, ny_field_slice(wire->ca_cert_der[i]), &status) != NY_OK) return;
    }
    if (!wire->authn_token) return;
    ny_buffer token = {0};
    ny_message_encode(&wire->authn_token->base, &token);
    ny_security_set_token(security, ny_buffer_slice(&token));
    ny_buffer_free(&token);
}

static void copy_credentials(ny_security *from, ny_security *to) {
    ny_buffer bytes = {0};
    ny_status status = {0};
    for (size_t i = 0; status.code == NY_OK && ny_security_trusted(from, i, &bytes); i++, bytes.size = 0)
        status.code = ny_security_trust(to, ny_buffer_slice(&bytes), &status);
    if (ny_security_jwt(from, &bytes)) ny_security_set_jwt(to, ny_buffer_slice(&bytes));
    bytes.size = 0;
    (void)ny_security_token(from, &bytes);
    ny_security_set_token(to, ny_buffer_slice(&bytes));
    ny_buffer_free(&bytes);
}

/* A master gives no token to a connection that came by one, so this takes new ones. The files are read again, since
 * whatever keeps them fresh may have replaced them. */
static ny_code log_in_afresh(ny_remote *remote, ny_status *status) {
    ny_security *fresh = NULL;
    ny_code code = create_security(&remote->login.options, &fresh, status);
    if (code == NY_OK) code = ny_master_log_in(remote, fresh, status);
    if (code == NY_OK) copy_credentials(fresh, remote->login.security);
    ny_security_free(fresh);
    return code;
}

void ny_remote_login_renew(ny_remote *remote, ny_status *refusal) {
    if (remote->on_behalf_of) return;
    ny_status status;
    ny_code code = NY_OK;
    if (!atomic_exchange(&remote->login.is_renewing, true)) {
        code = log_in_afresh(remote, &status);
        atomic_store(&remote->login.is_renewing, false);
    }
    if (code != NY_OK) *refusal = status;
    if (code == NY_OK || ny_code_is_passing(code)) refusal->code = NY_SERVICE_UNAVAILABLE;
    else if (!remote->login.options.credentials_file) ny_status_prefix(refusal, "logging in again");
}
