/* Keeps an issuer's keys fresh, and checks tokens against them. */
#include "auth/http_get.h"
#include "auth/jwt/token.h"
#include "os/file.h"
#include "os/lock.h"
#include "runtime/log.h"

/* Anyone can send a token with an unknown key, so that must not flood the issuer. */
enum { UNKNOWN_KEY_GAP_MS = 5000, FIRST_READ_GAP_MS = 1000 };

struct ny_jwt_verifier {
    ny_os *os;
    ny_arena texts;
    ny_jwt_settings settings; /* No text is NULL. */
    ny_mutex reading;         /* Held by the one thread that reads the keys. Taken before `mutex`. */

    ny_mutex mutex; /* For the rest. */
    ny_jwks *keys;  /* NULL until a read succeeds. */
    uint64_t read_count, read_micros;
    bool is_failing;
};

static ny_code fetch(const ny_jwt_settings *settings, ny_buffer *text, ny_status *status) {
    ny_http_get_request request = {.url = settings->url,
                                   .timeout_ms = settings->timeout_ms,
                                   .body_bytes_max = NY_JWKS_BYTES_MAX,
                                   .ca_file = settings->ca_file,
                                   .trusts_any_certificate = !settings->verifies_certificate};
    long answer = 0;
    ny_code code = ny_http_get(&request, &answer, text, status);
    if (code == NY_OK && answer != 200) return ny_fail(status, NY_REMOTE_ERROR, "HTTP status %ld", answer);
    return code;
}

static ny_code read_keys(ny_jwt_verifier *verifier, ny_status *status) {
    const char *file = verifier->settings.file;
    ny_buffer text = {0};
    ny_jwks *keys = NULL;
    ny_code code = file[0] ? ny_path_read_all(verifier->os, file, NY_JWKS_BYTES_MAX, &text, status)
                           : fetch(&verifier->settings, &text, status);
    if (code == NY_OK) code = ny_jwks_parse(ny_buffer_slice(&text), file[0] != '\0', &keys, status);
    if (code != NY_OK) ny_status_prefix(status, "reading the JWKS of %s", file[0] ? "--jwks_file_path" : "--jwks_url");
    ny_buffer_free(&text);

    ny_mutex_lock(&verifier->mutex);
    ny_jwks *old = keys ? verifier->keys : NULL;
    if (keys) verifier->keys = keys;
    verifier->read_count++;
    verifier->read_micros = ny_os_monotonic_micros(verifier->os);
    verifier->is_failing = code != NY_OK;
    ny_mutex_unlock(&verifier->mutex);
    ny_jwks_drop(old);
    return code;
}

static bool is_due(ny_jwt_verifier *verifier, uint64_t gap_ms) {
    ny_mutex_lock(&verifier->mutex);
    uint64_t age_ms = (ny_os_monotonic_micros(verifier->os) - verifier->read_micros) / 1000;
    bool is = verifier->read_count == 0 || age_ms >= (verifier->keys ? gap_ms : FIRST_READ_GAP_MS);
    ny_mutex_unlock(&verifier->mutex);
    return is;
}

/* Checks wait for fresh keys; but while the issuer is failing, only the one that tries it again does. */
static bool start_reading(ny_jwt_verifier *verifier) {
    ny_mutex_lock(&verifier->mutex);
    bool is_failing = verifier->is_failing;
    ny_mutex_unlock(&verifier->mutex);
    if (is_failing) return pthread_mutex_trylock(&verifier->reading) == 0;
    ny_mutex_lock(&verifier->reading);
    return true;
}

/* Reads them first, unless that was tried within `gap_ms`. The caller drops the result, which may be NULL. */
static ny_jwks *take_keys(ny_jwt_verifier *verifier, uint64_t gap_ms) {
    if (is_due(verifier, gap_ms) && start_reading(verifier)) {
        ny_status status;
        if (is_due(verifier, gap_ms) && read_keys(verifier, &status) != NY_OK)
            ny_log(NY_LOG_WARNING, "%s", status.message);
        ny_mutex_unlock(&verifier->reading);
    }
    ny_mutex_lock(&verifier->mutex);
    ny_jwks *keys = ny_jwks_take(verifier->keys);
    ny_mutex_unlock(&verifier->mutex);
    return keys;
}

static ny_code check_signature(ny_jwt_verifier *verifier, const ny_jwt_signed *token, ny_status *status) {
    ny_jwks *keys = take_keys(verifier, verifier->settings.refresh_ms);
    if (!keys) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the server cannot read the keys that check a JWT");
    ny_jwks_verdict verdict = ny_jwks_check(keys, token);
    if (verdict == NY_JWKS_NO_KEY) {
        ny_jwks_drop(keys);
        keys = take_keys(verifier, UNKNOWN_KEY_GAP_MS);
        verdict = ny_jwks_check(keys, token);
    }
    ny_jwks_drop(keys);
    if (verdict == NY_JWKS_SIGNED) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "the JWT %s",
                   verdict == NY_JWKS_NO_KEY ? "is signed by no key that the server knows" : "has a wrong signature");
}

ny_code ny_jwt_verify(ny_jwt_verifier *verifier, ny_slice token, ny_jwt_claims *claims, ny_status *status) {
    ny_jwt parts;
    ny_code code = ny_jwt_parse(token, &parts, status);
    if (code == NY_OK) code = check_signature(verifier, &parts.proof, status);
    if (code == NY_OK)
        code = ny_jwt_check_claims(&parts, verifier->settings.issuer, verifier->settings.audience,
                                   ny_os_wall_micros(verifier->os), claims, status);
    ny_jwt_free(&parts);
    return code;
}

ny_code ny_jwt_verifier_create(ny_os *os, const ny_jwt_settings *settings, ny_jwt_verifier **out, ny_status *status) {
    ny_jwt_verifier *verifier = NY_NEW(ny_jwt_verifier);
    verifier->os = os;
    ny_mutex_init(&verifier->reading);
    ny_mutex_init(&verifier->mutex);
    ny_jwt_settings *own = &verifier->settings;
    *own = *settings;
    const char **texts[] = {&own->file, &own->url, &own->ca_file, &own->issuer, &own->audience};
    for (size_t i = 0; i < NY_COUNT(texts); i++)
        *texts[i] = *texts[i] ? ny_arena_text(&verifier->texts, *texts[i], strlen(*texts[i])) : "";
    ny_code code = NY_OK;
    if (!own->file[0] == !own->url[0])
        code = ny_fail(status, NY_INVALID_ARGUMENT,
                       "--enable_jwt_token_auth needs exactly one of --jwks_file_path and --jwks_url");
    else if (own->file[0]) code = read_keys(verifier, status);
    *out = code == NY_OK ? verifier : NULL;
    if (code != NY_OK) ny_jwt_verifier_free(verifier);
    return code;
}

ny_code ny_jwt_verifier_of_flags(ny_os *os, const ny_flags *flags, ny_jwt_verifier **out, ny_status *status) {
    *out = NULL;
    if (!flags->enable_jwt_token_auth) return NY_OK;
    ny_jwt_settings settings = {.file = flags->jwks_file_path,
                                .url = flags->jwks_url,
                                .verifies_certificate = flags->jwks_verify_server_certificate,
                                .ca_file = flags->trusted_certificate_file,
                                .issuer = flags->jwt_issuer,
                                .audience = flags->jwt_audience,
                                .refresh_ms = (uint64_t)flags->jwks_update_frequency_s * 1000,
                                .timeout_ms = (uint64_t)flags->jwks_pulling_timeout_s * 1000};
    return ny_jwt_verifier_create(os, &settings, out, status);
}

void ny_jwt_verifier_free(ny_jwt_verifier *verifier) {
    if (!verifier) return;
    ny_jwks_drop(verifier->keys);
    ny_mutex_destroy(&verifier->mutex);
    ny_mutex_destroy(&verifier->reading);
    ny_arena_free(&verifier->texts);
    free(verifier);
}
