/* A server's security, as its flags ask for it. */
#include <strings.h>

#include "auth/authority.h"
#include "auth/security_state.h"
#include "auth/tls_context.h"
#include "os/command.h"

enum { PASSWORD_BYTES_MAX = 4096, PASSWORD_TIMEOUT_MS = 30000 };

/* The flags that switch security on, each with the values besides its default that do not. */
static const struct {
    const char *name, *harmless[2];
} switches[] = {
    {"credentials", {NULL}},
    {"enable_jwt_token_auth", {NULL}},
    {"keytab_file", {NULL}},
    {"ranger_config_path", {NULL}},
    {"ranger_policy_file", {NULL}},
    {"rpc_authentication", {"optional", "disabled"}},
    {"rpc_ca_certificate_file", {NULL}},
    {"rpc_certificate_file", {NULL}},
    {"rpc_encrypt_loopback_connections", {NULL}},
    {"rpc_encryption", {"optional", "disabled"}},
    {"rpc_private_key_file", {NULL}},
    {"rpc_tls_min_protocol", {"TLSv1", "TLSv1.1"}},
    {"superuser_acl", {"*"}},
    {"trusted_subnets", {"0.0.0.0/0"}},
    {"tserver_enforce_access_control", {NULL}},
    {"user_acl", {NULL}},
};

static bool switches_on(const ny_flag_report *flag) {
    for (size_t i = 0; i < NY_COUNT(switches) && flag->help && !flag->is_default; i++) {
        if (strcmp(switches[i].name, flag->name) != 0) continue;
        for (size_t j = 0; j < NY_COUNT(switches[i].harmless); j++)
            if (switches[i].harmless[j] && strcasecmp(switches[i].harmless[j], flag->value) == 0) return false;
        return true;
    }
    return false;
}

typedef struct {
    bool is_on, has_credentials;
} flag_survey;

static flag_survey survey_flags(ny_flags *flags) {
    ny_arena arena = {0};
    ny_flag_reports reports = {0};
    ny_flags_report(flags, &arena, &reports);
    flag_survey survey = {0};
    for (size_t i = 0; i < reports.count; i++) {
        if (!switches_on(&reports.items[i])) continue;
        survey.is_on = true;
        survey.has_credentials |= strcmp(reports.items[i].name, "credentials") == 0;
    }
    free(reports.items);
    ny_arena_free(&arena);
    return survey;
}

/* An empty value leaves *out as it is. */
static ny_code read_demand(const char *name, const char *value, ny_demand *out, ny_status *status) {
    static const char *const words[] = {
        [NY_OPTIONAL] = "optional", [NY_REQUIRED] = "required", [NY_DISABLED] = "disabled"};
    for (size_t i = 0; i < NY_COUNT(words); i++) {
        if (strcasecmp(value, words[i]) != 0) continue;
        *out = (ny_demand)i;
        return NY_OK;
    }
    if (!value[0]) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be optional, required or disabled, not '%.100s'", name,
                   value);
}

static ny_code read_settings(const ny_flags *flags, flag_survey survey, ny_security_settings *out, ny_status *status) {
    ny_demand usual = survey.has_credentials ? NY_REQUIRED : NY_OPTIONAL;
    /* Calls that go in clear after the handshake can be read, and taken over, by whoever holds a local port. */
    bool encrypts_loopback = flags->rpc_encrypt_loopback_connections || survey.has_credentials;
    *out = (ny_security_settings){.is_on = survey.is_on,
                                  .has_credentials = survey.has_credentials,
                                  .authentication = usual,
                                  .encryption = usual,
                                  .encrypts_loopback = encrypts_loopback,
                                  .user_acl = flags->user_acl,
                                  .superuser_acl = flags->superuser_acl,
                                  .trusted_subnets = flags->trusted_subnets,
                                  .tls_min_protocol = flags->rpc_tls_min_protocol,
                                  .tls_ciphers = flags->rpc_tls_ciphers,
                                  .tls_ciphersuites = flags->rpc_tls_ciphersuites,
                                  .tls_excluded_protocols = flags->rpc_tls_excluded_protocols};
    ny_code code = read_demand("rpc_authentication", flags->rpc_authentication, &out->authentication, status);
    if (code == NY_OK) code = read_demand("rpc_encryption", flags->rpc_encryption, &out->encryption, status);
    if (code != NY_OK || out->encryption != NY_DISABLED) return code;
    if (out->authentication == NY_REQUIRED || flags->rpc_certificate_file[0])
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "certificates and required authentication need TLS, but --rpc_encryption is disabled");
    return NY_OK;
}

ny_code ny_password_of_command(const char *flag_name, const char *command, ny_buffer *password, ny_status *status) {
    NY_ARRAY(char *) words = {0};
    char *copy = ny_strdup(command), *rest = NULL;
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) NY_PUSH(words, word);
    NY_PUSH(words, NULL);
    ny_buffer output = {0};
    bool has_run = words.count > 1 &&
                   ny_command_run(words.items, PASSWORD_TIMEOUT_MS, PASSWORD_BYTES_MAX, &output, status) == NY_OK;
    if (has_run) {
        const char *text = ny_buffer_text(&output);
        ny_put_bytes(password, text, strcspn(text, "\r\n"));
    }
    ny_secret_free(&output);
    free(words.items);
    free(copy);
    /* The cause would quote the command, which may hold the password. */
    return has_run ? NY_OK : ny_fail(status, NY_RUNTIME_ERROR, "the command of --%s has failed", flag_name);
}

static ny_code load_authorities(ny_security *self, const char *path, ny_status *status) {
    ny_buffer text = {0};
    ny_code code = ny_pem_read_file(path, &text, status);
    if (code == NY_OK) code = ny_security_trust(self, ny_buffer_slice(&text), status);
    if (code != NY_OK) ny_status_prefix(status, "--rpc_ca_certificate_file");
    ny_buffer_free(&text);
    return code;
}

static ny_code load_own_certificate(ny_security *self, const ny_flags *flags, ny_status *status) {
    ny_certificate_flags files = {"rpc", flags->rpc_certificate_file, flags->rpc_private_key_file,
                                  flags->rpc_private_key_password_cmd, flags->allow_world_readable_credentials};
    ny_certified_key given;
    if (ny_certified_key_load(&files, &given, status) != NY_OK) return status->code;
    ny_code code = ny_tls_context_take_certificate(self->tls, given, status);
    if (code != NY_OK) ny_status_prefix(status, "--rpc_certificate_file");
    return code;
}

static ny_code load_certificates(ny_security *self, const ny_flags *flags, ny_status *status) {
    int given_count = (flags->rpc_certificate_file[0] != 0) + (flags->rpc_private_key_file[0] != 0) +
                      (flags->rpc_ca_certificate_file[0] != 0);
    if (given_count == 0) return NY_OK;
    if (given_count != 3)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "give all of --rpc_certificate_file, --rpc_private_key_file and --rpc_ca_certificate_file, or "
                       "none");
    ny_code code = load_authorities(self, flags->rpc_ca_certificate_file, status);
    if (code == NY_OK) code = load_own_certificate(self, flags, status);
    if (code != NY_OK) return code;
    self->has_given_certificate = true;
    ny_tls_facts facts = ny_tls_context_facts(self->tls);
    if (facts.user[0]) ny_security_set_self(self, facts.user, "", NY_BY_CERTIFICATE);
    return NY_OK;
}

static ny_code load_realm(ny_security *self, ny_os *os, const ny_flags *flags, ny_status *status) {
    ny_kerberos *kerberos = NULL;
    ny_jwt_verifier *verifier = NULL;
    ny_code code = ny_kerberos_of_flags(flags, &kerberos, status);
    if (kerberos) ny_security_set_kerberos(self, kerberos);
    if (code == NY_OK) code = ny_jwt_verifier_of_flags(os, flags, &verifier, status);
    if (verifier) ny_security_set_jwt_verifier(self, verifier);
    return code;
}

static ny_code switch_on(ny_security *self, ny_os *os, const ny_flags *flags, flag_survey survey, ny_status *status) {
    ny_code code = ny_tls_context_check(self->tls, status);
    if (code == NY_OK) code = load_certificates(self, flags, status);
    if (code == NY_OK) code = load_realm(self, os, flags, status);
    if (code != NY_OK || self->settings.authentication != NY_REQUIRED) return code;
    if (survey.has_credentials || self->has_given_certificate || self->kerberos || self->jwt_verifier) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "--rpc_authentication=required would let nobody in: give --credentials, --keytab_file, "
                   "--rpc_certificate_file or --enable_jwt_token_auth");
}

ny_code ny_security_of_flags(ny_os *os, ny_flags *flags, ny_security **out, ny_status *status) {
    *out = NULL;
    flag_survey survey = survey_flags(flags);
    ny_security_settings settings;
    ny_code code = read_settings(flags, survey, &settings, status);
    if (code == NY_OK) code = ny_security_create(&settings, out, status);
    if (code == NY_OK && survey.is_on) code = switch_on(*out, os, flags, survey, status);
    if (code == NY_OK) return NY_OK;
    ny_security_free(*out);
    *out = NULL;
    return code;
}
